"""From topics to observations."""

from contextlib import suppress
from functools import partial

import numpy as np
from geometry_msgs.msg import PoseStamped, WrenchStamped
from prism_msgs.msg import BridgeState
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from prism_core import ros_names
from prism_core.errors import InputError
from prism_core.observation import ArmState, Observation, StampedPose
from prism_core.plan import Plan
from prism_core.pose import Pose
from prism_core.ros_names import seconds
from prism_core.settings import Settings
from prism_core.spline import TICK
from prism_core.tools import GripperState, GripperStatus
from prism_core.ur5e import JOINT_NAMES

MAX_AGE = 0.25  # s, of joint states and wrenches
MAX_LEAD = 0.25  # s by which a stamp may be ahead of the bridge's


def newest(depth: int = 1) -> QoSProfile:
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


class Inputs:
    """Keeps the newest of everything. All stamps are put on the bridge's clock, so the node's own plays no part.

    Attributes:
        state: The bridge's, once one has come.
    """

    def __init__(self, node: Node, settings: Settings) -> None:
        self.state: BridgeState | None = None
        self._joints: dict[str, tuple[float, float, float]] = {}
        self._newest: dict[str, PoseStamped | WrenchStamped] = {}
        names = ["payload", *(each.name for each in settings.obstacles or () if settings.tracks(each))]
        self._pose_topics = {name: ros_names.pose_topic(settings, name) for name in names}
        node.create_subscription(BridgeState, ros_names.BRIDGE_STATE, self._on_state, newest())
        node.create_subscription(JointState, ros_names.JOINT_STATES, self._on_joints, newest(4))
        for kind, topics in ((WrenchStamped, ros_names.WRENCHES), (PoseStamped, self._pose_topics.values())):
            for topic in topics:
                node.create_subscription(kind, topic, partial(self._keep, topic), newest())

    def forget(self) -> None:
        self._joints.clear()
        self._newest.clear()

    def missing(self) -> str | None:
        """Names a topic on which nothing has come yet."""
        if self.state is None:
            return f"nothing has come on {ros_names.BRIDGE_STATE}: is the bridge running?"
        if absent := [name for name in JOINT_NAMES if name not in self._joints]:
            return f"{absent[0]} has not come on {ros_names.JOINT_STATES}"
        silent = [topic for topic in (*ros_names.WRENCHES, *self._pose_topics.values()) if topic not in self._newest]
        return f"nothing has come on {silent[0]}" if silent else None

    def poses(self) -> dict[str, Pose]:
        """The objects as last seen, however long ago, for showing."""
        poses = {}
        for name, topic in self._pose_topics.items():
            with suppress(KeyError, InputError):
                poses[name] = ros_names.read_stamped_pose(self._newest[topic])
        return poses

    def observation(self, running: Plan, goal: Pose | None) -> Observation:
        """The world at the tick of the bridge's newest state. Raises InputError for an input that cannot be used."""
        assert self.state
        now, stamp = self.state.tick * TICK, seconds(self.state.header.stamp)

        def when(topic: str, stamped: float, max_age: float = MAX_AGE) -> float:
            if not -MAX_LEAD <= stamp - stamped <= max_age:
                state = f"{stamp - stamped:.2f} s old" if stamped < stamp else f"{stamped - stamp:.2f} s in the future"
                raise InputError(f"the newest message on {topic} is {state}")
            return now + stamped - stamp

        stamps, position, velocity = np.array([self._joints[name] for name in JOINT_NAMES]).T
        times = np.array([when(ros_names.JOINT_STATES, each) for each in stamps])
        position += running.position(now) - running.position(times).diagonal()  # they have moved on since

        wrenches = []
        for topic in ros_names.WRENCHES:
            message = self._newest[topic]
            when(topic, seconds(message.header.stamp))
            wrenches.append(
                [getattr(part, axis) for part in (message.wrench.force, message.wrench.torque) for axis in "xyz"]
            )

        objects = {}
        for name, topic in self._pose_topics.items():
            message = self._newest[topic]
            time = when(topic, seconds(message.header.stamp), np.inf)  # the estimator knows how old is too old
            try:
                objects[name] = StampedPose(time, ros_names.read_stamped_pose(message))
            except InputError as error:
                raise InputError(f"{topic}: {error}") from None

        grippers = tuple(GripperState(GripperStatus(each.status), each.opening) for each in self.state.grippers)
        return Observation(now, ArmState(position, velocity, np.array(wrenches), grippers), objects, goal)

    def _on_state(self, message: BridgeState) -> None:
        self.state = message

    def _on_joints(self, message: JointState) -> None:
        stamp = seconds(message.header.stamp)
        for name, position, velocity in zip(message.name, message.position, message.velocity, strict=False):
            if name in JOINT_NAMES:
                self._joints[name] = stamp, position, velocity

    def _keep(self, topic: str, message: PoseStamped | WrenchStamped) -> None:
        self._newest[topic] = message
