"""The sim node: the bridge and its supervisor on a MuJoCo plant. python -m prism_bringup.sim"""

import time

from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from prism_bridge.announce import announce
from prism_bridge.server import Bridge, serve
from prism_bringup.stage import Stage
from prism_core import ros_names
from prism_core.errors import InputError
from prism_core.observation import ArmState
from prism_core.plan import Plan
from prism_core.robot.tools import GripperCommand
from prism_core.safety.supervisor import WATCH_TICKS, Supervisor
from prism_core.spline import TICK

START = 1.0  # s on /clock at tick 0, since ROS reads a zero stamp as "none"
MAX_BACKLOG = 0.02  # s; a plant that falls further behind the wall clock slows down, and does not race to catch up


class MujocoDriver:
    simulated = publishes_joints = True

    def __init__(self, node: Node, stage: Stage, real_time_factor: float) -> None:
        self._stage, self._interval = stage, WATCH_TICKS * TICK / real_time_factor
        self._clock = node.create_publisher(Clock, "/clock", 10)
        self._due = time.monotonic()

    def pause(self) -> float:
        return self._due - time.monotonic()

    def advance(self, supervisor: Supervisor) -> tuple[ArmState, float]:
        trial = self._stage.trial
        self._due = max(self._due, time.monotonic() - MAX_BACKLOG) + self._interval
        for _ in range(WATCH_TICKS):
            trial.step(supervisor.command(), supervisor.grippers)
        now = START + trial.tick * TICK
        self._clock.publish(Clock(clock=Time(nanoseconds=round(1e9 * now)).to_msg()))
        self._stage.publish(now)
        return trial.arms, now

    def follow(self, supervisor: Supervisor) -> None:
        if supervisor.fault:
            self._stage.trial.fail(f"supervisor fault: {supervisor.fault}")

    def deliver(self, plan: Plan) -> None:
        return None

    def prepare(self, supervisor: Supervisor) -> None:
        return None

    def activate(self) -> None:
        return None  # simulated grippers are always active

    def grip(self, arm: int, command: GripperCommand) -> None:
        self._stage.trial.plant.grippers[arm].control(command)

    def health(self) -> dict[str, str]:
        return {}

    def close(self) -> None:
        pass


def build(node: Node) -> Bridge:
    factor, stage = ros_names.real_time_factor(node), Stage(node, "sim")
    settings, driver = stage.task.settings, MujocoDriver(node, stage, factor)
    bridge = Bridge(node, settings, stage.task.scene.tools, driver, lenient=not settings.planner.keeps_limits)
    announce(node, "sim")
    if refusal := bridge.arm():
        raise InputError(f"cannot start: {refusal}")
    node.get_logger().info(f"simulating `{stage.task.name}` with seed {stage.task.settings.seed}, armed")
    return bridge


def main() -> None:
    serve("prism_sim", build)


if __name__ == "__main__":
    main()
