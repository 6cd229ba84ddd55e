"""Publishes the cell's description and its frames, beside a lab's own. python -m prism_bringup.frames"""

import time

import numpy as np
import rclpy
from geometry_msgs.msg import TransformStamped
from rclpy import qos
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from prism_bringup.urdf import frame_names, urdf
from prism_core import process, ros_names
from prism_core.frame_tree import FrameTree
from prism_core.joint_reader import JointReader
from prism_core.pose import Pose
from prism_core.ros_names import FRAME
from prism_core.safety import commissioning
from prism_planner.tasks.registry import load_task

INTERVAL = 0.04  # s
DISCOVERY = 2.0  # s in which the lab's own transforms are heard


class Frames:
    """The arms' links under FRAME_PREFIX, and the transform that joins `cell` to the lab's tree, unless one does."""

    def __init__(self, node: Node) -> None:
        task, stated = ros_names.task_and_stated(node)
        self._settings = settings = commissioning.settings_for(ros_names.parameter(node, "hardware", "sim"), stated)
        tools, self._robot = load_task(task, settings).scene.tools, settings.cell.robot
        latched = qos.QoSProfile(depth=1, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_publisher(String, ros_names.DESCRIPTION, latched).publish(String(data=urdf(settings, tools)))
        self._node, self._moving = node, node.create_publisher(TFMessage, ros_names.TF, 10)
        self._static, self._fixed = node.create_publisher(TFMessage, ros_names.TF_STATIC, latched), []
        for arm, tool in zip(self._robot.arms, tools.each, strict=True):
            base, *_, last, flange, tip = frame_names(arm)
            self._fixed += [(arm.base, FRAME, base), (arm.chain.flange, last, flange), (tool.tip, flange, tip)]
        self._static.publish(_message(self._fixed, 0))

        self._joints, self._stamp = JointReader(settings.cell.joint_names), 0.0
        newest = qos.QoSProfile(depth=1, reliability=qos.ReliabilityPolicy.BEST_EFFORT)
        relayed = ros_names.RELAYED_JOINTS if node.get_parameter("hardware").value == "ros2_control" else None
        node.create_subscription(JointState, relayed or ros_names.JOINT_STATES, self._on_joints, newest)
        self._tree, self._join_at = FrameTree(settings), time.monotonic() + DISCOVERY
        if settings.frames:
            self._tree.listen(node, TFMessage, qos)

    def publish(self) -> None:
        """Whatever is new."""
        if time.monotonic() > self._join_at:
            self._join_at = np.inf
            self._join()
        if self._joints.missing():
            return
        stamps, angles, _ = self._joints.read()
        if stamps.max() == self._stamp or not np.isfinite(angles).all():
            return
        self._stamp, links = stamps.max(), list[tuple[Pose, str, str]]()
        for arm, own in zip(self._robot.arms, self._robot.split(angles), strict=True):
            names = frame_names(arm)
            turned = (link.origin.pose @ Pose.at(yaw=angle) for link, angle in zip(arm.model.links, own, strict=True))
            links += zip(turned, names, names[1:], strict=False)
        self._moving.publish(_message(links, self._stamp))

    def _join(self) -> None:
        """`cell` hangs on the first of `frames`, which keeps any parent of its own."""
        for name, frame in [*self._settings.frames.items()][:1]:
            if not (self._tree.has_parent(FRAME) or self._tree.joins(name, FRAME)):
                self._static.publish(_message([*self._fixed, (frame.pose.inverse(), name.lstrip("/"), FRAME)], 0))
        for subscription in [*self._node.subscriptions]:
            if subscription.msg_type is TFMessage:
                self._node.destroy_subscription(subscription)

    def _on_joints(self, message: JointState) -> None:
        self._joints.take(message)


def _message(links: list[tuple[Pose, str, str]], seconds: float) -> TFMessage:
    stamp = Time(nanoseconds=round(1e9 * seconds)).to_msg()
    transforms = [
        ros_names.write_transform(at, TransformStamped(), parent, child, stamp) for at, parent, child in links
    ]
    return TFMessage(transforms=transforms)


def main() -> None:
    """Run the node until it is told to end."""
    with process.running(rclpy):
        node, executor = Node("prism_frames", start_parameter_services=False), SingleThreadedExecutor()
        frames = Frames(node)
        executor.add_node(node)
        ending = process.settle_in()
        while not ending():
            process.spin_until_idle(executor, TimeoutException)
            frames.publish()
            time.sleep(INTERVAL)


if __name__ == "__main__":
    main()
