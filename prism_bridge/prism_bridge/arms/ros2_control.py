"""Every arm, through ros2_control's forward position controllers: the official UR driver's, or any other arm's.

Those have no timeout. A velocity would last for ever once its publisher had died, and a position holds the arm still.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import WrenchStamped
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray

from prism_bridge.arms.interface import FULL_SPEED, HardwareError, Reading
from prism_core import process, ros_names
from prism_core.joint_reader import JointReader
from prism_core.pose import Floats
from prism_core.settings import Settings
from prism_core.settings.cell import Cell
from prism_core.spline import TICK

CONTROLLER = "forward_position_controller"
COMMANDS = f"{CONTROLLER}/commands"
WRENCH = "force_torque_sensor_broadcaster/wrench"
# These two are the UR driver's own.
SCALING = "speed_scaling_state_broadcaster/speed_scaling"
RUNNING = "io_and_status_controller/robot_program_running"
DISCOVERY = 4.0  # s for each arm's topics and its controller to be found
PROBE = 3e-4  # rad of the last joint: 0.03 mm at 0.1 m from its axis, which is a UR's repeatability
RAMP, PROBE_PATIENCE = 0.1, 1.0  # s
MAX_LEAP = 0.03  # rad by which the commands may catch up at once, after this process was held up
ARRIVED = 0.005  # rad from its last command, within which an arm has followed it


def namespaces(cell: Cell) -> list[str]:
    """Each arm's ROS namespace."""
    return [arm.namespace or f"/{side}" for side, arm in zip(cell.sides, cell.arms, strict=True)]


def command_topics(cell: Cell) -> list[str]:
    """Where each arm's controller takes its positions."""
    return [f"{space}/{COMMANDS}" for space in namespaces(cell)]


class Ros2ControlInterface:
    """A `HardwareInterface` to every arm of the cell."""

    def __init__(self, settings: Settings) -> None:
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._node, self._executor = Node("prism_arms", start_parameter_services=False), SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._robot, self._spaces = settings.cell.robot, namespaces(settings.cell)
        self._ur_spaces = [space for space, arm in zip(self._spaces, self._robot.arms, strict=True) if arm.model.dh]
        if len(set(self._spaces)) < len(self._spaces):
            raise HardwareError(f"cell.left.namespace and cell.right.namespace are the same arm, {self._spaces[0]}")
        self._publishers = [
            self._node.create_publisher(Float64MultiArray, topic, 1) for topic in command_topics(settings.cell)
        ]
        self._newest: dict[str, tuple[float, Any]] = {}
        self._joints = JointReader(settings.cell.joint_names)
        self._joints_came: dict[str, float] = {}
        self._shared = {name: name for name in self._joints.names}  # those that have not come in their arm's namespace
        self._last_joints = [each.stop - 1 for each in self._robot.slices]
        self._silent_since: float | None = time.monotonic()  # None once every arm has been read
        self._commanded: Floats | None = None
        self._timeout, self._sent_at = settings.bridge.timeout_s, 0.0
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        newest, few = (QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT) for depth in (1, 4))
        self._node.create_subscription(JointState, ros_names.JOINT_STATES, self._on_joints, few)
        for arm, space, part in zip(self._robot.arms, self._spaces, self._robot.slices, strict=True):
            names = self._joints.names[part]  # in an arm's namespace, its joints need no prefix
            accept = dict(zip([*(link.joint for link in arm.model.links), *names], names * 2, strict=True))
            topic = space + ros_names.JOINT_STATES
            self._node.create_subscription(JointState, topic, partial(self._on_own_joints, arm.side, accept), newest)
        self._topics = {f"{space}/{WRENCH}": (WrenchStamped, newest) for space in self._spaces}
        for space in self._ur_spaces:
            self._topics |= {f"{space}/{SCALING}": (Float64, newest), f"{space}/{RUNNING}": (Bool, latched)}
        for topic, (kind, qos) in self._topics.items():
            self._node.create_subscription(kind, topic, partial(self._keep, topic), qos)

    def read(self) -> list[Reading | None]:
        """The newest state of each arm. Raises HardwareError, with what is missing, if one has never come."""
        process.spin_until_idle(self._executor, TimeoutException)
        arms = list(zip(self._spaces, self._robot.slices, strict=True))
        lacks = [self._lack(*arm) for arm in arms]
        if not any(lacks):
            self._silent_since = None
        elif self._silent_since and time.monotonic() - self._silent_since > 2 * DISCOVERY:
            raise HardwareError(next(filter(None, lacks)))
        return [None if lack else self._reading(*arm) for lack, arm in zip(lacks, arms, strict=True)]

    def check(self, engaged: bool) -> None:
        """Raises HardwareError if a wrench has stopped coming, or a UR is stopped or slowed."""
        max_age = max(ros_names.MAX_AGE, self._timeout)
        for space in self._spaces:
            self._recent(f"{space}/{WRENCH}", max_age)
        for space in self._ur_spaces:
            if not self._recent(f"{space}/{RUNNING}", np.inf).data:
                raise HardwareError(f"the external control program of {space} is not running")
            if (scaling := self._recent(f"{space}/{SCALING}", max_age).data) < 100 * FULL_SPEED:
                raise HardwareError(f"{space} is stopped or its speed is scaled, to {scaling:.0f}%: PRISM needs 100%")

    def engage(self, tool_masses: list[float]) -> None:
        """Test that each controller is active, by turning the last joints a hair's breadth and back."""
        self._wait(lambda: len(self._newest) == len(self._topics) and not self._unheard(), DISCOVERY)
        self.check(engaged=False)
        if topic := self._unheard():
            raise HardwareError(f"nothing listens on {topic}: is that controller loaded?")
        if (standing := self._standing()) is None:
            raise HardwareError("the arms' joint states are stale")
        # An inactive controller subscribes too, and no topic tells it from an active one. Only the arm's answer does.
        nudged, last = standing.copy(), self._last_joints
        nudged[last] += np.copysign(PROBE, self._robot.ranges.mean(axis=0) - standing)[last]  # away from the stops
        self._probe(standing, nudged)
        self._probe(nudged, standing)

    def send(self, velocity: Floats) -> None:
        """Add a tick of (joints,) rad/s to the commanded positions. Raises HardwareError after a pause."""
        assert self._commanded is not None
        # The arms have stood still meanwhile, and would leap to wherever the missed commands lead.
        pause = time.monotonic() - self._sent_at
        if pause > self._timeout or pause * abs(velocity).max() > MAX_LEAP:
            raise HardwareError(f"the arm process was held up for {pause:.2f} s, and the arms have stopped")
        self._command(self._commanded + TICK * velocity)

    def release(self) -> None:
        """Leave each controller with a command to stay where its arm is."""
        if (last := self._commanded) is not None:
            self._repeat(last)
            # An arm that was paused or slowed would otherwise go on to the last command when it resumes.
            if (standing := self._standing()) is not None and abs(standing - last).max() > ARRIVED:
                self._repeat(standing)
        self._node.destroy_node()

    def _probe(self, start: Floats, end: Floats) -> None:
        """Command `start`, then ramp to `end`. Raises HardwareError unless each arm's last joint follows."""
        began = time.monotonic()

        def behind() -> list[str]:
            off = abs(self._angles() - end)[self._last_joints]
            return [space for space, error in zip(self._spaces, off, strict=True) if not error < PROBE / 3]

        def followed() -> bool:
            share = min((time.monotonic() - began) / RAMP, 1)
            self._command(start + share * (end - start))
            return share == 1 and not behind()

        self._command(start)
        if not self._wait(followed, PROBE_PATIENCE):
            self._command(start)
            names = " and ".join(f"{space}/{CONTROLLER}" for space in behind())
            raise HardwareError(f"{names}: it listens, and its arm does not follow. Is it inactive? Activate it")

    def _command(self, position: Floats) -> None:
        self._commanded, self._sent_at = position, time.monotonic()
        for publisher, values in zip(self._publishers, self._robot.split(position), strict=True):
            publisher.publish(Float64MultiArray(data=values.tolist()))

    def _repeat(self, position: Floats) -> None:
        for _ in range(20):  # for long enough that one gets through, and the arms arrive
            self._command(position)
            time.sleep(0.005)

    def _wait(self, condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                return False
            time.sleep(TICK)
            self.read()
        return True

    def _unheard(self) -> str | None:
        return next((each.topic_name for each in self._publishers if not each.get_subscription_count()), None)

    def _angles(self) -> Floats:
        return self._joints.read()[1]

    def _standing(self) -> Floats | None:
        """Where the arms are. None if that is not known well enough to command it."""
        self.read()
        oldest = min(self._joints_came.get(name, -np.inf) for name in self._joints.names)
        fresh = time.monotonic() - oldest <= self._timeout
        return self._angles() if fresh and np.isfinite(self._angles()).all() else None

    def _lack(self, space: str, part: slice) -> str | None:
        """Why an arm cannot be read."""
        if missing := self._joints.missing(part):
            topics = f"{space}{ros_names.JOINT_STATES} or {ros_names.JOINT_STATES}"
            return f"{missing[0]} does not come with a position on {topics}"
        if not (finite := np.isfinite(self._joints.read(part)).all(axis=0)).all():
            return f"the position or velocity of {self._joints.names[part][finite.argmin()]} is not finite"
        return None if f"{space}/{WRENCH}" in self._newest else f"nothing comes on {space}/{WRENCH}"

    def _reading(self, space: str, part: slice) -> Reading:
        stamps, position, velocity = self._joints.read(part)
        return Reading(stamps.min(), position, velocity, ros_names.read_wrench(self._newest[f"{space}/{WRENCH}"][1]))

    def _recent(self, topic: str, max_age: float) -> Any:
        if topic not in self._newest or time.monotonic() - self._newest[topic][0] > max_age:
            raise HardwareError(f"nothing comes on {topic}")
        return self._newest[topic][1]

    def _on_joints(self, message: JointState) -> None:
        """A lab may merge the namespaced topics into this one, later and under new stamps. Those come first."""
        self._joints_came |= dict.fromkeys(self._joints.take(message, self._shared), time.monotonic())

    def _on_own_joints(self, side: str, accept: dict[str, str], message: JointState) -> None:
        taken = self._joints.take(message, accept)
        if not taken and (others := set(message.name) & set(self._joints.names) - accept.keys()):
            # Each arm would be sent the other's angles.
            raise HardwareError(f"the other arm's {min(others)} comes in cell.{side}.namespace: check that")
        for name in taken:
            self._shared.pop(name, None)
        self._joints_came |= dict.fromkeys(taken, time.monotonic())

    def _keep(self, topic: str, message: Any) -> None:
        self._newest[topic] = time.monotonic(), message
