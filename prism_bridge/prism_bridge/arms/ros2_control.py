"""Both arms, through the official UR driver's forward position controllers.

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

from prism_bridge.arms.link import LinkError, Reading
from prism_core import process, ros_names
from prism_core.pose import Floats
from prism_core.robot.ur import JOINTS, SIDES
from prism_core.settings import Settings
from prism_core.settings.cell import Cell
from prism_core.spline import TICK

CONTROLLER = "forward_position_controller"
COMMANDS = f"{CONTROLLER}/commands"
WRENCH = "force_torque_sensor_broadcaster/wrench"
SCALING = "speed_scaling_state_broadcaster/speed_scaling"
RUNNING = "io_and_status_controller/robot_program_running"
DISCOVERY = 4.0  # s for each arm's three topics and its controller to be found
MAX_AGE = 0.5  # s, of the wrench and the speed scaling
PROBE = 3e-4  # rad of the last wrist: 0.03 mm at 0.1 m from its axis, which is the arm's repeatability
RAMP, PROBE_PATIENCE = 0.1, 1.0  # s
MAX_LEAP = 0.03  # rad by which the commands may catch up at once, after this process was held up
ARRIVED = 0.005  # rad from its last command, within which an arm has followed it


def namespaces(cell: Cell) -> list[str]:
    return [arm.namespace or f"/{side}" for side, arm in zip(SIDES, cell.arms, strict=True)]


def command_topics(cell: Cell) -> list[str]:
    return [f"{space}/{COMMANDS}" for space in namespaces(cell)]


class Ros2ControlLink:
    def __init__(self, settings: Settings) -> None:
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._node, self._executor = Node("prism_arms", start_parameter_services=False), SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._spaces, self._names = namespaces(settings.cell), settings.cell.joint_names
        if len(set(self._spaces)) < 2:
            raise LinkError(f"cell.left.namespace and cell.right.namespace are the same arm, {self._spaces[0]}")
        self._publishers = [
            self._node.create_publisher(Float64MultiArray, topic, 1) for topic in command_topics(settings.cell)
        ]
        self._newest: dict[str, tuple[float, Any]] = {}
        self._joints: dict[str, tuple[float, float, float]] = {}
        self._joints_came: dict[str, float] = {}
        self._own: set[str] = set()  # the joints that have come in their arm's namespace
        self._commanded: Floats | None = None
        self._timeout, self._sent_at = settings.bridge.timeout_s, 0.0
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        newest, few = (QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT) for depth in (1, 4))
        self._node.create_subscription(JointState, ros_names.JOINT_STATES, self._on_joints, few)
        for arm, space in enumerate(self._spaces):
            self._node.create_subscription(
                JointState, space + ros_names.JOINT_STATES, partial(self._on_own_joints, arm), newest
            )
            for kind, name, qos in (
                (WrenchStamped, WRENCH, newest),
                (Float64, SCALING, newest),
                (Bool, RUNNING, latched),
            ):
                self._node.create_subscription(kind, f"{space}/{name}", partial(self._keep, f"{space}/{name}"), qos)

    def read(self) -> list[Reading | None]:
        process.spin_until_idle(self._executor, TimeoutException)
        return [self._reading(arm) for arm in range(2)]

    def check(self, engaged: bool) -> None:
        for space in self._spaces:
            self._recent(f"{space}/{WRENCH}")
            if not self._recent(f"{space}/{RUNNING}", np.inf).data:
                raise LinkError(f"the external control program of {space} is not running")
            if (scaling := self._recent(f"{space}/{SCALING}").data) < 99.5:
                raise LinkError(f"{space} is stopped or its speed is scaled, to {scaling:.0f}%: PRISM needs 100%")

    def engage(self, tool_masses: list[float]) -> None:
        self._wait(lambda: len(self._newest) == 6 and not self._unheard(), DISCOVERY)
        self.check(engaged=False)
        if topic := self._unheard():
            raise LinkError(f"nothing listens on {topic}: is that controller loaded?")
        if (standing := self._standing()) is None:
            raise LinkError("the arms' joint states are stale")
        # An inactive controller subscribes too, and no topic tells it from an active one. Only the arm's answer does.
        nudged = standing - np.copysign(PROBE, standing) * (np.arange(12) % 6 == 5)
        self._probe(standing, nudged)
        self._probe(nudged, standing)

    def send(self, velocity: Floats) -> None:
        assert self._commanded is not None
        # The arms have stood still meanwhile, and would leap to wherever the missed commands lead.
        pause = time.monotonic() - self._sent_at
        if pause > self._timeout or pause * abs(velocity).max() > MAX_LEAP:
            raise LinkError(f"the arm process was held up for {pause:.2f} s, and the arms have stopped")
        self._command(self._commanded + TICK * velocity)

    def release(self) -> None:
        if (last := self._commanded) is not None:
            self._repeat(last)
            # An arm that was paused or slowed would otherwise go on to the last command when it resumes.
            if (standing := self._standing()) is not None and abs(standing - last).max() > ARRIVED:
                self._repeat(standing)
        self._node.destroy_node()

    def _probe(self, start: Floats, end: Floats) -> None:
        """Command `start`, then ease to `end`. Raises LinkError unless both last wrists follow."""
        began = time.monotonic()

        def behind() -> list[str]:
            off = abs(self._angles() - end)[5::6]
            return [space for space, error in zip(self._spaces, off, strict=True) if not error < PROBE / 3]

        def followed() -> bool:
            share = min((time.monotonic() - began) / RAMP, 1)
            self._command(start + share * (end - start))
            return share == 1 and not behind()

        self._command(start)
        if not self._wait(followed, PROBE_PATIENCE):
            self._command(start)
            names = " and ".join(f"{space}/{CONTROLLER}" for space in behind())
            raise LinkError(f"{names}: it listens, and its arm does not follow. Is it inactive? Activate it")

    def _command(self, position: Floats) -> None:
        self._commanded, self._sent_at = position, time.monotonic()
        for publisher, values in zip(self._publishers, position.reshape(2, 6).tolist(), strict=True):
            publisher.publish(Float64MultiArray(data=values))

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
        return np.array([self._joints[name][1] for name in self._names])

    def _standing(self) -> Floats | None:
        """Where the arms are. None if that is not known well enough to command it."""
        self.read()
        oldest = min(self._joints_came.get(name, -np.inf) for name in self._names)
        fresh = time.monotonic() - oldest <= self._timeout
        return self._angles() if fresh and np.isfinite(self._angles()).all() else None

    def _reading(self, arm: int) -> Reading | None:
        names, topic = self._names[6 * arm : 6 * arm + 6], f"{self._spaces[arm]}/{WRENCH}"
        if topic not in self._newest or not all(name in self._joints for name in names):
            return None
        stamps, position, velocity = np.array([self._joints[name] for name in names]).T
        return Reading(stamps.min(), position, velocity, np.array(ros_names.read_wrench(self._newest[topic][1])))

    def _recent(self, topic: str, max_age: float = MAX_AGE) -> Any:
        if topic not in self._newest or time.monotonic() - self._newest[topic][0] > max_age:
            raise LinkError(f"nothing comes on {topic}")
        return self._newest[topic][1]

    def _on_joints(self, message: JointState) -> None:
        """A lab may merge the namespaced topics into this one, later and under new stamps. Those come first."""
        self._take({name: joint for name, joint in ros_names.read_joints(message).items() if name not in self._own})

    def _on_own_joints(self, arm: int, message: JointState) -> None:
        """In an arm's namespace its joints need no prefix."""
        given, joints = ros_names.read_joints(message), {}
        for name, bare in zip(self._names[6 * arm : 6 * arm + 6], JOINTS, strict=True):
            if joint := given.get(name) or given.get(f"{bare}_joint"):
                joints[name] = joint
        if not joints and given.keys() & set(self._names):  # each arm would be sent the other's angles
            topic = self._spaces[arm] + ros_names.JOINT_STATES
            raise LinkError(f"{topic} holds the {SIDES[1 - arm]} arm's joints: check cell.{SIDES[arm]}.namespace")
        self._own |= joints.keys()
        self._take(joints)

    def _take(self, joints: dict[str, tuple[float, float, float]]) -> None:
        self._joints |= joints
        self._joints_came |= dict.fromkeys(joints, time.monotonic())

    def _keep(self, topic: str, message: Any) -> None:
        self._newest[topic] = time.monotonic(), message
