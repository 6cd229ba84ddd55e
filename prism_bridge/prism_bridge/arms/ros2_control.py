"""Both arms, through the official UR driver's forward velocity controllers."""

import time
from functools import partial
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import WrenchStamped
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray

from prism_bridge.arms.link import LinkError, Reading
from prism_core import process, ros_names
from prism_core.cell import Cell
from prism_core.pose import Floats
from prism_core.ur5e import SIDES

COMMANDS = "forward_velocity_controller/commands"
WRENCH = "force_torque_sensor_broadcaster/wrench"
SCALING = "speed_scaling_state_broadcaster/speed_scaling"
RUNNING = "io_and_status_controller/robot_program_running"
DISCOVERY = 4.0  # s for each arm's three topics and its controller to be found
MAX_AGE = 0.5  # s, of the wrench and the speed scaling


def namespaces(cell: Cell) -> list[str]:
    return [arm.namespace or f"/{side}" for side, arm in zip(SIDES, cell.arms, strict=True)]


def command_topics(cell: Cell) -> list[str]:
    return [f"{space}/{COMMANDS}" for space in namespaces(cell)]


class VelocityTopics:
    """The two controllers' inputs. They have no timeout: whoever commands them last must leave them at zero."""

    def __init__(self, node: Node, cell: Cell) -> None:
        self.publishers: list[Publisher] = [
            node.create_publisher(Float64MultiArray, f"{space}/{COMMANDS}", 1) for space in namespaces(cell)
        ]

    def send(self, velocity: Floats) -> None:
        for publisher, values in zip(self.publishers, velocity.reshape(2, 6).tolist(), strict=True):
            publisher.publish(Float64MultiArray(data=values))


class Ros2ControlLink:
    def __init__(self, cell: Cell) -> None:
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._node, self._executor, self._spaces = (
            Node("prism_arms", start_parameter_services=False),
            SingleThreadedExecutor(),
            namespaces(cell),
        )
        self._executor.add_node(self._node)
        self._topics, self._engaged = VelocityTopics(self._node, cell), False
        self._names = cell.joint_names
        self._newest: dict[str, tuple[float, Any]] = {}
        self._joints: dict[str, tuple[float, float, float]] = {}
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        newest, few = (QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT) for depth in (1, 4))
        self._node.create_subscription(JointState, ros_names.JOINT_STATES, self._on_joints, few)
        for space in self._spaces:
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

    def engage(self, zero_wrench: list[bool]) -> None:
        deadline = time.monotonic() + DISCOVERY
        while time.monotonic() < deadline and (len(self._newest) < 6 or self._unheard()):
            self._executor.spin_once(timeout_sec=0.01)
        self.check(engaged=False)
        if topic := self._unheard():
            raise LinkError(f"nothing listens on {topic}: is that controller loaded?")
        self._engaged = True

    def send(self, velocity: Floats) -> None:
        self._topics.send(velocity)

    def release(self) -> None:
        for _ in range(20 * self._engaged):  # for long enough that one gets through
            self._topics.send(np.zeros(12))
            time.sleep(0.005)
        self._node.destroy_node()

    def _unheard(self) -> str | None:
        return next((each.topic_name for each in self._topics.publishers if not each.get_subscription_count()), None)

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
        self._joints |= ros_names.read_joints(message)

    def _keep(self, topic: str, message: Any) -> None:
        self._newest[topic] = time.monotonic(), message
