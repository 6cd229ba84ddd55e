"""Tells the planner which arms a bridge drives, so that both keep to the same limits."""

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from prism_core import ros_names


def announce(node: Node, hardware: str) -> None:
    """Publish the hardware's name, latched."""
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_publisher(String, ros_names.HARDWARE, latched).publish(String(data=hardware))
