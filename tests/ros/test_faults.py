"""The fault matrix, through the bridge node, ur_rtde and the emulator. Times are the plant's own, and it is slowed."""

import re
import time

import numpy as np
import psutil
import pytest
from prism_msgs.srv import SetGripper

from cell import STILL, Cell, gone
from fault_matrix import FAULTS, suffering
from plans import continuing
from player import Player, cruise
from prism_core import ros_names
from prism_core.plan import Plan

WRIST_SPEED = 0.25  # rad/s


@pytest.fixture(scope="module")
def cell(open_lab):
    with open_lab() as lab:
        cell = Cell(lab, pace=0.7)
        cell.player, cell.home = Player(lab, cell.scene.robot.joint_names), cell.joints[-1].position
        cell.start_bridge()
        yield cell
        last = psutil.Process(lab.processes["bridge"].pid).children()
    assert all(map(gone, last))


def sway(cell):
    """Returns with the wrists at speed, and both tools swinging the same way, so that their distance hardly changes."""
    now, pans = np.array(cell.joints[-1].position), np.eye(12)[[0, 6]]
    left, right = cell.tools_distance(now + 1e-4 * pans) - cell.tools_distance(now)
    velocity = 0.05 * (right * pans[0] - left * pans[1]) / max(abs(left), abs(right)) * np.sign(right)
    velocity[[5, 11]] = WRIST_SPEED
    cell.player.play(cruise(-velocity if now[5] > cell.home[5] else velocity))
    cell.wait_for_motion(0.9 * WRIST_SPEED)


def refusal_of_a_plan(cell):
    state = cell.lab.state()
    cell.player.send(continuing(Plan.from_message(state.plan, state.plan.joint_names), state.tick, id=77))
    return cell.lab.state(lambda state: state.received_id == 77).refusal


def test_launching_moves_nothing_and_takes_no_plan(cell):
    assert "not armed" in refusal_of_a_plan(cell)
    assert abs(cell.since(0)[2]).max() < STILL
    assert "a palm" in cell.lab.call(ros_names.GRIPPER, SetGripper, side="left", open=True).message


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("left protective_stop", "left arm: it is in a protective stop"),
        ("right local_control", "right arm: it is in local control"),
        ("left inputs_in_use", "disable EtherNet/IP"),
        ("right other_model", "from a ur5e's, and fits a ur3e: set cell.right.model"),
        ("right no_dashboard", "right arm: its PolyScope 5.12 does not serve the Dashboard Server"),
        ("pose stale", "/prism/objects/payload/pose"),
        ("pose high", "above what is under it, and nothing holds it"),
    ],
)
def test_arming_is_refused_with_the_reason(cell, fault, reason):
    cell.inject(fault)
    response = cell.lab.call(ros_names.ARM)
    cell.inject("clear")
    assert not response.success
    assert reason in response.message


def test_a_wrong_payload_on_one_pendant_is_refused_and_leaves_the_other_arm_with_no_protective_stop(cell):
    cell.inject("right wrong_payload")
    answers = [cell.lab.call(ros_names.ARM).message for _ in range(2)]  # the left arm's trouble would be told first
    cell.inject("clear")
    assert all("right arm: its pendant's payload is 0.90 kg, and its tool.mass 0.40 kg" in each for each in answers)


def test_only_a_tripped_watchdog_leaves_a_protective_stop(cell):
    lab = cell.lab
    cell.arm()
    lab.call(ros_names.STOP)  # the dashboard takes longer to end the program than the watchdog waits
    cell.arm()
    cell.arm_processes[0].kill()
    lab.state(lambda state: state.fault and state.at_rest)
    response = lab.call(ros_names.ARM)
    cell.inject("clear")
    assert "protective stop, which its watchdog also makes" in response.message


def test_when_one_controller_stops_its_arm_the_other_does_not_run_on(cell):
    cell.arm()
    sway(cell)
    with suffering(cell, cell.player, FAULTS["protective stop"]):
        positions = cell.since(0)[1]
    # Braking within the stop limits, the left wrist would turn at least 0.012 rad further.
    assert np.ptp(positions[:, 5] - positions[:, 11]) < 0.01


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_brings_both_arms_to_rest_and_latches(cell, name):
    fault = FAULTS[name]
    cell.arm()
    sway(cell)
    with suffering(cell, cell.player, fault) as (seconds, change):
        rested = time.time()
        assert fault.reason is None or re.search(fault.reason, cell.lab.state(lambda state: state.fault).fault)
    assert 0 < seconds < fault.seconds
    assert change < 0.01 or not fault.both_links_work or fault.seconds > 1
    assert "the arms are stopped" in refusal_of_a_plan(cell)
    cell.lab.rest(0.2)  # for a program that was left paused to show itself
    assert np.ptp(cell.since(rested)[1], axis=0).max() < 0.005  # rad; an arm springs back a little from a push


def test_an_old_polyscope_is_named_and_not_taken_for_local_control(cell):
    cell.arm()
    cell.inject("left old_polyscope")
    cell.lab.wait(lambda: all(map(gone, cell.arm_processes)))
    cell.lab.state(lambda state: state.fault and state.at_rest)
    assert "left arm: it runs PolyScope 5.4," in cell.lab.call(ros_names.ARM).message
