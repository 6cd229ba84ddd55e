"""Both arms, through the official UR driver's forward velocity controllers."""

import time
from functools import partial
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import WrenchStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray

from prism_bridge.arms.link import LinkError, Reading
from prism_core import ros_names
from prism_core.pose import Floats
from prism_core.settings import Cell
from prism_core.ur5e import JOINT_NAMES, SIDES

COMMANDS = "forward_velocity_controller/commands"
WRENCH = "force_torque_sensor_broadcaster/wrench"
SCALING = "speed_scaling_state_broadcaster/speed_scaling"
RUNNING = "io_and_status_controller/robot_program_running"
MAX_AGE = 0.5  # s, of the wrench and the speed scaling


def namespaces(cell: Cell) -> list[str]:
    return [arm.namespace or f"/{side}" for side, arm in zip(SIDES, cell.arms, strict=True)]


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
        self._newest: dict[str, tuple[float, Any]] = {}
        self._joints: dict[str, tuple[float, float, float]] = {}
        self._taken = 0
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        newest, few = (QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT) for depth in (1, 3))
        self._node.create_subscription(JointState, ros_names.JOINT_STATES, self._on_joints, few)
        for space in self._spaces:
            for kind, name, qos in (
                (WrenchStamped, WRENCH, newest),
                (Float64, SCALING, newest),
                (Bool, RUNNING, latched),
            ):
                self._node.create_subscription(kind, f"{space}/{name}", partial(self._keep, f"{space}/{name}"), qos)

    def read(self) -> list[Reading | None]:
        for _ in range(9):  # as many messages as can be waiting
            before = self._taken
            self._executor.spin_once(timeout_sec=0)
            if self._taken == before:
                break
        return [self._reading(arm) for arm in range(2)]

    def check(self, engaged: bool) -> None:
        for space in self._spaces:
            self._recent(f"{space}/{WRENCH}")
            if not self._recent(f"{space}/{RUNNING}", np.inf).data:
                raise LinkError(f"the external control program of {space} is not running")
            if (scaling := self._recent(f"{space}/{SCALING}").data) < 99.5:
                raise LinkError(f"{space} is stopped or its speed is scaled, to {scaling:.0f}%: PRISM needs 100%")

    def engage(self, zero_wrench: list[bool]) -> None:
        self.check(engaged=False)
        for publisher in self._topics.publishers:
            if not publisher.get_subscription_count():
                raise LinkError(f"nothing listens on {publisher.topic_name}: is that controller loaded?")
        self._engaged = True

    def send(self, velocity: Floats) -> None:
        self._topics.send(velocity)

    def release(self) -> None:
        for _ in range(20 * self._engaged):  # for long enough that one gets through
            self._topics.send(np.zeros(12))
            time.sleep(0.005)
        self._node.destroy_node()

    def _reading(self, arm: int) -> Reading | None:
        names, topic = JOINT_NAMES[6 * arm : 6 * arm + 6], f"{self._spaces[arm]}/{WRENCH}"
        if topic not in self._newest or not all(name in self._joints for name in names):
            return None
        stamps, position, velocity = np.array([self._joints[name] for name in names]).T
        wrench = self._newest[topic][1].wrench
        values = [getattr(part, axis) for part in (wrench.force, wrench.torque) for axis in "xyz"]
        return Reading(stamps.min(), position, velocity, np.array(values))

    def _recent(self, topic: str, max_age: float = MAX_AGE) -> Any:
        if topic not in self._newest or time.monotonic() - self._newest[topic][0] > max_age:
            raise LinkError(f"nothing comes on {topic}")
        return self._newest[topic][1]

    def _on_joints(self, message: JointState) -> None:
        stamp, self._taken = ros_names.seconds(message.header.stamp), self._taken + 1
        for name, position, velocity in zip(message.name, message.position, message.velocity, strict=False):
            self._joints[name] = stamp, position, velocity

    def _keep(self, topic: str, message: Any) -> None:
        self._newest[topic], self._taken = (time.monotonic(), message), self._taken + 1
