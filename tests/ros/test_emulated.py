"""Planner node → bridge node → ur_rtde → emulator, started as the launch file would start them."""

import json
import signal
import time

import numpy as np
import psutil
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import WrenchStamped
from prism_msgs.msg import BridgeState
from prism_msgs.srv import SetGripper
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from visualization_msgs.msg import Marker, MarkerArray

from cell import PACE, Cell, gone
from command import prism
from harness import pose_at
from prism_core import ros_names
from prism_core.robot.tools import GripperStatus

WRENCHES = "/prism/left/wrench", "/prism/right/wrench"
SET_PARAMETERS = "/prism_planner/set_parameters"


def set_weight(lab, name, value):
    given = [Parameter(name, value=value).to_parameter_msg()]
    return lab.call(SET_PARAMETERS, SetParameters, parameters=given).results[0]


def wrist_forces(lab):
    """(2, 3) as the bridge next publishes them."""
    return np.array([ros_names.read_wrench(lab.next(WrenchStamped, topic))[:3] for topic in WRENCHES])


class TestBall:
    @pytest.fixture(scope="class")
    @classmethod
    def cell(cls, open_lab, tmp_path_factory):
        with open_lab() as lab:
            lab.client(SET_PARAMETERS, SetParameters)
            bag = tmp_path_factory.mktemp("recording") / "bag"
            cell = Cell(lab, pace=PACE, launch={"record": str(bag)})
            cell.bag = bag
            yield cell

    def test_a_goal_before_arming_is_refused(self, cell):
        assert "not armed" in cell.lab.run("ball").reason

    @pytest.mark.parametrize(
        ("fault", "reason"),
        [("stale", "s old"), ("jump", "jumped"), ("nan", "finite"), ("frame", "expected the frame")],
    )
    def test_a_bad_pose_brakes_the_arms(self, cell, fault, reason):
        cell.arm()
        handle = cell.lab.begin("ball")
        cell.wait_for_motion()
        moment = cell.inject(f"pose {fault}")
        result = cell.lab.result(handle)
        seconds, _ = cell.stop_after(moment)
        cell.inject("clear")
        assert reason in result.reason
        assert reason in cell.lab.state(lambda state: state.fault).fault
        assert seconds < 0.5 + 0.15 * (fault == "stale")  # a pose is stale once 0.15 s old

    def test_a_frozen_planner_leaves_the_arms_to_finish_its_plan(self, cell):
        cell.arm()
        handle = cell.lab.begin("ball")
        cell.wait_for_motion()
        cell.lab.processes["planner"].send_signal(signal.SIGSTOP)
        moment = time.time()
        fault = cell.lab.state(lambda state: state.fault).fault
        seconds, _ = cell.stop_after(moment)
        assert "planner has fallen silent" in fault
        cell.arm()
        cell.lab.processes["planner"].send_signal(signal.SIGCONT)
        assert seconds < 1.6
        assert "armed again" in cell.lab.result(handle).reason  # its old goal does not take the arms up again
        assert cell.lab.state().plan.id == 0

    def test_ball_succeeds_by_the_plants_verdict_and_shows_itself(self, cell):
        lab = cell.lab
        pictures, reports = (
            lab.listen(MarkerArray, ros_names.MARKERS),
            lab.listen(DiagnosticArray, ros_names.DIAGNOSTICS),
        )
        assert not set_weight(lab, "weights.carry.grip", -1.0).successful
        assert set_weight(lab, "weights.carry.posture", 0).successful
        cell.arm()
        assert lab.run("ball").success
        assert lab.verdict().success  # which includes that no command on the wire broke a limit
        carrying = [
            dict(zip(each.terms, each.costs, strict=True))
            for each in lab.statuses
            if each.phase == "carry" and each.terms
        ]
        assert carrying[3]["posture"] == 0 < carrying[3]["goal"]
        picture = next(each for each in pictures if any(one.text == "ball: carry" for one in each.markers))
        shown = {marker.ns: marker for marker in picture.markers if marker.action == Marker.ADD}
        assert set(shown) == {"table", "payload", "goal", "obstacles", "plan", "samples", "route", "grasps", "phase"}
        assert (shown["payload"].scale.x, shown["obstacles"].scale.y) == (0.22, 0.02)
        assert {("prism: bridge", "armed"), ("prism: planner", "ball: carry")} <= {
            (each.status[0].name, each.status[0].message) for each in reports
        }

    def test_the_squeeze_is_read_across_every_zeroing_and_the_carry_resumes(self, cell):
        lab, goal = cell.lab, pose_at(-0.05, -0.27, 0.3)
        handle = lab.begin("ball", goal)
        cell.wait_for_motion(0.15)
        lab.call(ros_names.STOP)
        assert not lab.result(handle).success
        assert not lab.verdict().failure.startswith("limit")  # braking may use `stop_limits`
        cell.wait_for_rest()
        lab.wait(lambda: all(map(gone, cell.arm_processes)))
        squeezing = wrist_forces(lab)
        assert squeezing[:, 2].max() < -8

        cell.arm()
        assert wrist_forces(lab) == pytest.approx(squeezing, abs=1)

        lab.end("bridge")  # the controllers now read zero, and the new bridge has never seen them read otherwise
        cell.start_bridge()
        cell.arm()
        assert wrist_forces(lab) == pytest.approx(squeezing, abs=1)

        assert lab.run("ball", goal).success
        assert lab.verdict().success

    def test_every_socket_is_on_loopback(self, cell):
        roots = [psutil.Process(process.pid) for process in cell.lab.processes.values()]
        family = [each for root in roots for each in (root, *root.children(recursive=True))]
        sockets = [each for process in family for each in process.net_connections()]
        assert len([each for each in sockets if each.raddr]) >= 12
        ends = {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
        assert all(address.startswith("127.") for address in ends), ends

    def test_the_recording_of_a_killed_recorder_plans_again_exactly(self, cell):
        cell.lab.processes["recorder"].kill()
        for name in ("planner", "bridge", "emulator"):
            cell.lab.end(name)
        (file,) = cell.bag.glob("*.mcap")
        file.write_bytes(file.read_bytes()[:-1000])
        summary = json.loads(prism("replay", cell.bag, "--json").stdout)
        assert (summary["differing"], summary["missing_cycles"], summary["cut_short"]) == (0, 0, True)
        assert summary["cycles"] > 40
        assert summary["each_cycle"][-1]["phase"] == "carry"


class TestHandover:
    @pytest.fixture(scope="class")
    @classmethod
    def cell(cls, open_lab):
        with open_lab() as lab:
            lab.listen(BridgeState, ros_names.BRIDGE_STATE, 1000)
            yield Cell(lab, "handover", pace=PACE, launch={})

    def test_only_their_own_request_sweeps_the_grippers_and_no_state_comes_before_they_are_read(self, cell):
        lab, states = cell.lab, cell.lab.heard[ros_names.BRIDGE_STATE]
        lab.state()
        for response in (lab.call(ros_names.ARM), lab.call(ros_names.GRIPPER, SetGripper, side="right", open=False)):
            assert not response.success
            assert f"not active, as after a loss of power: call {ros_names.ACTIVATE}" in response.message
        tick = lab.state().tick
        lab.wait(lambda: states and states[-1].tick > tick + 100)
        assert min(each.opening for state in states for each in state.grippers) > 0.049
        lab.deafen(ros_names.BRIDGE_STATE)
        cell.activate()
        assert [each.status for each in lab.state().grippers] == [GripperStatus.OPEN] * 2

    def test_a_stop_keeps_the_grip_and_the_handover_then_succeeds(self, cell):
        lab = cell.lab

        def holding():
            return [each.status == GripperStatus.HOLDING for each in lab.state().grippers]

        cell.arm()
        handle = lab.begin("handover")
        lab.wait_for_phase("present", cycles=5)
        assert "moving" in lab.call(ros_names.GRIPPER, SetGripper, side="left", open=True).message
        lab.call(ros_names.STOP)
        assert not lab.result(handle).success
        lab.state(lambda state: state.at_rest)
        assert sum(holding()) == 1

        idle = "left" if holding()[1] else "right"
        for opens, status in ((False, GripperStatus.EMPTY), (True, GripperStatus.OPEN)):
            assert lab.call(ros_names.GRIPPER, SetGripper, side=idle, open=opens).success
            lab.state(lambda state, status=status: state.grippers[idle == "right"].status == status)

        cell.arm()
        assert lab.run("handover").success
        assert lab.verdict().success

    def test_a_gripper_that_loses_power_is_a_fault(self, cell):
        cell.arm()
        cell.inject("right gripper_power_cut")
        assert "the right gripper: it is not active" in cell.lab.state(lambda state: state.fault).fault
