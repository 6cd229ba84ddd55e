"""The sim node: the bridge and its supervisor on a MuJoCo plant. python -m prism_bringup.sim"""

import time

from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from prism_bridge.announce import announce
from prism_bridge.server import Bridge, serve
from prism_bringup.sim_world import SimWorld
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
    """The bridge's `Driver` for a simulated plant, which also keeps the ROS clock."""

    simulated = publishes_joints = True

    def __init__(self, node: Node, world: SimWorld, real_time_factor: float) -> None:
        self._world, self._interval = world, WATCH_TICKS * TICK / real_time_factor
        self._clock = node.create_publisher(Clock, "/clock", 10)
        self._due = time.monotonic()

    def pause(self) -> float:
        """Seconds of wall time until `advance` is due."""
        return self._due - time.monotonic()

    def advance(self, supervisor: Supervisor) -> tuple[ArmState, float]:
        """Step the plant to its next reading. Returns the arms' state, and its ROS time."""
        trial = self._world.trial
        self._due = max(self._due, time.monotonic() - MAX_BACKLOG) + self._interval
        trial.advance(supervisor)
        now = START + trial.time
        self._clock.publish(Clock(clock=Time(nanoseconds=round(1e9 * now)).to_msg()))
        self._world.publish(now)
        return trial.arms, now

    def follow(self, supervisor: Supervisor) -> None:
        """A fault of the supervisor fails the trial."""
        self._world.trial.heed(supervisor)

    def deliver(self, plan: Plan) -> None:
        """Never refuses: the plant runs the supervisor's own commands."""

    def prepare(self, supervisor: Supervisor) -> None:
        """Never refuses: the plant is always ready."""

    def activate(self) -> None:
        """Never refuses: simulated grippers are always active."""

    def grip(self, arm: int, command: GripperCommand) -> None:
        """An operator's command to one gripper."""
        self._world.trial.plant.grippers[arm].control(command)

    def health(self) -> dict[str, str]:
        """Nothing for /diagnostics."""
        return {}

    def close(self) -> None:
        """Nothing to release."""


def build(node: Node) -> Bridge:
    """The bridge on a plant from the node's parameters, armed."""
    factor, world = ros_names.real_time_factor(node), SimWorld(node, "sim")
    settings, driver = world.task.settings, MujocoDriver(node, world, factor)
    bridge = Bridge(node, settings, world.task.scene.tools, driver, lenient=not settings.planner.keeps_limits)
    announce(node, "sim")
    if refusal := bridge.arm():
        raise InputError(f"cannot start: {refusal}")
    node.get_logger().info(f"simulating `{world.task.name}` with seed {world.task.settings.seed}, armed")
    return bridge


def main() -> None:
    """Run the node until it is told to end."""
    serve("prism_sim", build)


if __name__ == "__main__":
    main()
