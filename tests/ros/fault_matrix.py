"""Every fault that the bridge must handle, and how to bring it about in the emulated cell."""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from prism_msgs.msg import JointVelocityPlan
from sensor_msgs.msg import JointState

from cell import gone
from prism_core import ros_names

FINISH, BRAKE, BACK_OFF = 1.6, 0.5, 2.0  # s within which the arms must rest


class Fault(NamedTuple):
    """`strike` takes the cell and the player. `reason` is a pattern; None where the bridge is gone."""

    strike: Callable
    reason: str | None
    seconds: float = BRAKE
    both_links_work: bool = True


def emulated(line):
    return lambda cell, player: cell.inject(line)


def signalled(number):
    return lambda cell, player: cell.lab.processes["bridge"].send_signal(number)


def bad_plan(spoil):
    return lambda cell, player: player.spoil_next(spoil)


def with_point(value):
    return lambda plan: replace(plan, points=plan.points + np.pad([[value]], ((0, 11), (12, 19))))


def second_planner(cell, player):
    node = cell.lab.node
    publisher = node.create_publisher(JointVelocityPlan, ros_names.PLAN, 1)
    cell.remedies.callback(node.destroy_publisher, publisher)


def second_joint_publisher(cell, player):
    node = cell.lab.node
    publisher = node.create_publisher(JointState, ros_names.JOINT_STATES, 1)
    names = list(cell.scene.cell.joint_names)
    timer = node.create_timer(0.01, lambda: publisher.publish(JointState(name=names, position=[0.0] * len(names))))
    cell.remedies.callback(node.destroy_publisher, publisher)
    cell.remedies.callback(node.destroy_timer, timer)


def step_system_clock(cell, player):
    step = partial(cell.lab.processes["bridge"].send_signal, signal.SIGUSR1)
    step()
    cell.remedies.callback(step)


def pause_then_resume(cell, player):
    cell.inject("left pause")
    cell.lab.rest(0.15 / cell.pace)
    cell.inject("left resume")


def freeze_bridge(cell, player):
    cell.lab.processes["bridge"].send_signal(signal.SIGSTOP)
    cell.lab.wait(lambda: all(map(gone, cell.arm_processes)))
    cell.lab.processes["bridge"].send_signal(signal.SIGCONT)


def one_arm(line, reason):
    return Fault(emulated(line), reason, both_links_work=False)


FAULTS = {
    "no further plan": Fault(lambda cell, player: player.stop(), "planner has fallen silent", FINISH),
    "plan with NaN": Fault(bad_plan(with_point(np.nan)), "not finite", FINISH),
    "plan beyond limits": Fault(bad_plan(with_point(0.05)), "jerk limit", FINISH),
    "plan out of order": Fault(bad_plan(lambda plan: replace(plan, parent=0)), r"follows plan 0 .* is running", FINISH),
    "plan from the future": Fault(
        bad_plan(lambda plan: replace(plan, first_tick=plan.first_tick + 5000)), "future", FINISH
    ),
    "second planner": Fault(second_planner, "second planner", FINISH),
    "/prism/stop": Fault(lambda cell, player: cell.lab.call(ros_names.STOP), "/prism/stop was called"),
    "Ctrl-C": Fault(signalled(signal.SIGINT), None),
    "bridge killed": Fault(signalled(signal.SIGKILL), None),
    "bridge frozen": Fault(freeze_bridge, "bridge node has fallen silent"),
    "arm process killed": Fault(
        lambda cell, player: cell.arm_processes[0].kill(), "process has ended", both_links_work=False
    ),
    "link dropped": one_arm("right drop_link", "right (arm|gripper)"),
    "link stalled, so joint states stale": one_arm("left stall_link", "left arm's joint states are stale"),
    "protective stop": Fault(emulated("right protective_stop"), "right arm: it is in a protective stop"),
    "safeguard stop": Fault(emulated("left safeguard_stop"), "left arm: it is in a safeguard stop"),
    "emergency stop": Fault(emulated("left emergency_stop"), "left (arm: it is in an emergency stop|gripper)"),
    "pause, then resume": Fault(pause_then_resume, "left arm: its program was paused"),
    "speed slider": Fault(emulated("right slider"), "right arm: its speed is scaled to 90%"),
    "too much force": Fault(emulated("left push"), "N at the left wrist", BACK_OFF),
    "controller's clock jumps": Fault(emulated("right clock_jump"), "right arm: its clock has jumped"),
    "system clock jumps": Fault(step_system_clock, "system clock jumped by 3"),
    "second publisher of the joints": Fault(second_joint_publisher, "second node publishes"),
}


@contextmanager
def suffering(cell, player, fault):
    """Strike arms that move, and wait for rest. Yields as `Cell.stop_after` returns, and then lifts the fault."""
    lab = cell.lab
    try:
        with ExitStack() as cell.remedies:
            moment = time.time()
            fault.strike(cell, player)
            lab.wait(lambda: all(map(gone, cell.arm_processes)))  # they end once they have sent their last command
            yield cell.stop_after(moment)
    finally:
        player.stop()
        cell.inject("clear")
        if fault.reason is None:
            lab.wait(lambda: lab.processes["bridge"].poll() is not None)
            cell.start_bridge()
