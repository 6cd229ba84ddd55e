"""What arming and `prism check` ask of the cell as ROS shows it."""

import time

from geometry_msgs.msg import PoseStamped
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

from prism_core import process, ros_names
from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.settings import Settings
from prism_core.ur5e import JOINT_NAMES


class Lookout:
    """Listens only when asked, on a node of its own, so that the bridge's loop does not pay for these topics."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._node = settings, Node("prism_lookout", use_global_arguments=False)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._topic, self._poses = ros_names.pose_topic(settings, "payload"), list[PoseStamped]()
        self._node.create_subscription(PoseStamped, self._topic, self._poses.append, qos_profile_sensor_data)

    def payload(self, patience: float) -> Pose:
        """Raises InputError unless a fresh, usable pose comes."""
        max_age, deadline = self._settings.pose_source("payload").max_age_s, time.monotonic() + patience
        trouble = "no pose of the payload comes"
        process.spin_until_idle(self._executor, TimeoutException)
        self._poses.clear()  # these have waited since before the question
        while time.monotonic() < deadline:
            self._executor.spin_once(timeout_sec=0.01)
            if self._poses:
                message = self._poses.pop()
                age = time.time() - ros_names.seconds(message.header.stamp)
                if abs(age) > max_age:
                    trouble = f"the payload's pose is stamped {abs(age):.2f} s {'ago' if age > 0 else 'ahead'}"
                    continue
                try:
                    return ros_names.read_stamped_pose(message)
                except InputError as error:
                    trouble = str(error)
        raise InputError(f"{self._topic}: {trouble}")


class JointPublishers:
    """Tells whether two nodes publish the same joint. Each numbers its own messages, so the numbers then step back."""

    def __init__(self, node: Node) -> None:
        self._node, self._count, self._subscription = node, 0, None
        self._numbers: dict[str, int] = {}
        self._messages = 0
        self._doubled: str | None = None

    def doubled(self) -> str | None:
        """Call often. It listens for a while whenever the number of publishers has changed."""
        count = self._node.count_publishers(ros_names.JOINT_STATES)
        if count != self._count:
            self._count, self._numbers, self._messages, self._doubled = count, {}, 0, None
        listen = count > 1 and self._messages < 300
        if listen and not self._subscription:
            topic = ros_names.JOINT_STATES
            self._subscription = self._node.create_subscription(JointState, topic, self._take, qos_profile_sensor_data)
        elif self._subscription and not listen:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
        return self._doubled and f"a second node publishes {self._doubled} on {ros_names.JOINT_STATES}"

    def _take(self, message: JointState, info: dict[str, int]) -> None:
        number, self._messages = info["publication_sequence_number"], self._messages + 1
        for name in set(message.name) & set(JOINT_NAMES):
            if number <= self._numbers.get(name, -1):
                self._doubled = name
            self._numbers[name] = number
