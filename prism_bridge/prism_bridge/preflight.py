"""What arming and `prism check` ask of the cell as ROS shows it."""

import time
from collections.abc import Sequence

from geometry_msgs.msg import PoseStamped
from rclpy import qos
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from tf2_msgs.msg import TFMessage

from prism_core import process, ros_names
from prism_core.errors import InputError
from prism_core.frame_tree import FrameTree
from prism_core.pose import Pose
from prism_core.pose_stream import PoseStream
from prism_core.settings import Settings


class PoseListener:
    """Listens only when asked, on a node of its own, so that the bridge's loop does not pay for these topics."""

    def __init__(self, settings: Settings, names: Sequence[str]) -> None:
        self._node, self._executor = Node("prism_pose_listener", use_global_arguments=False), SingleThreadedExecutor()
        self._executor.add_node(self._node)
        frames = FrameTree(settings)
        frames.listen(self._node, TFMessage, qos)
        self._streams = {name: PoseStream(settings, name, frames, time.time()) for name in names}
        self._topics = ros_names.pose_topics(settings, names)
        self._messages = {name: list[PoseStamped]() for name in names}
        for name, topic in self._topics.items():
            self._node.create_subscription(PoseStamped, topic, self._messages[name].append, qos_profile_sensor_data)

    def fresh(self, patience: float) -> dict[str, Pose]:
        """Each object's pose, by name. Raises InputError unless a fresh, usable one comes within `patience` seconds."""
        return {name: self._fresh(name, time.monotonic() + patience) for name in self._streams}

    def _fresh(self, name: str, deadline: float) -> Pose:
        stream, messages, trouble = self._streams[name], self._messages[name], f"no pose of `{name}` comes"
        process.spin_until_idle(self._executor, TimeoutException)
        stream.resynchronise()
        messages.clear()  # these have waited since before the question
        while time.monotonic() < deadline:
            self._executor.spin_once(timeout_sec=0.01)
            try:
                if messages:
                    stream.take(messages.pop(), time.time())
                elif name in self._topics or not stream.take_frame(PoseStamped(), time.time()):
                    continue
                seen = stream.newest()
            except InputError as error:
                trouble = str(error)
                continue
            assert seen
            if (age := time.time() - seen.time) <= stream.source.max_age_s:
                return seen.pose
            trouble = (
                f"the pose of `{name}` is stamped {age:.2f} s ago. "
                f"If that is only the tracker's clock, set objects.{name}.own_clock"
            )
        raise InputError(f"{self._topics.get(name) or f'the frame {stream.source.frame}'}: {trouble}")


class JointPublishers:
    """Tells whether two nodes publish the same joint. Each numbers its own messages, so the numbers then step back."""

    def __init__(self, node: Node, settings: Settings) -> None:
        self._names = set(settings.cell.joint_names)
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
        for name in set(message.name) & self._names:
            if number <= self._numbers.get(name, -1):
                self._doubled = name
            self._numbers[name] = number
