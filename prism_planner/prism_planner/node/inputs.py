"""From topics to observations."""

import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from geometry_msgs.msg import PoseStamped, WrenchStamped
from prism_msgs.msg import BridgeState
from rclpy import qos
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from tf2_msgs.msg import TFMessage

from prism_core import ros_names
from prism_core.errors import InputError
from prism_core.frame_tree import FrameTree
from prism_core.joint_reader import JointReader
from prism_core.observation import ArmState, Observation, StampedPose
from prism_core.plan import Plan
from prism_core.pose import Pose
from prism_core.pose_stream import PoseStream
from prism_core.robot.tools import GripperState, GripperStatus
from prism_core.ros_names import seconds
from prism_core.spline import TICK
from prism_planner.node.clouds import Clouds
from prism_planner.planner import Planner

MAX_LEAD = 0.25  # s by which a stamp may be ahead of the bridge's


def newest(depth: int = 1) -> QoSProfile:
    """For a stream of which only the last few messages matter."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


class Inputs:
    """Keeps the newest of everything. All stamps are put on the bridge's clock, so the node's own plays no part.

    Attributes:
        state: The bridge's, once one has come.
        frames: The lab's TF tree.
        clouds: What its cameras show.
    """

    def __init__(self, node: Node, planner: Planner) -> None:
        self._settings = settings = planner.settings
        self._tracked = settings.tracked(planner.task.scene.objects, planner.known.obstacles)
        self.frames = FrameTree(settings)
        self.frames.listen(node, TFMessage, qos)
        self.clouds = Clouds(node, planner, self.frames)
        self.state: BridgeState | None = None
        self._joints = JointReader(settings.cell.joint_names)
        self._wrench_topics = ros_names.wrench_topics(settings)
        self._pose_topics = ros_names.pose_topics(settings, self._tracked)
        self._wrenches: dict[str, WrenchStamped] = {}
        self._came: dict[str, tuple[PoseStamped, int]] = {}
        self._state_came = 0
        self.forget()
        node.create_subscription(BridgeState, ros_names.BRIDGE_STATE, self._on_state, newest())
        for topic in (ros_names.JOINT_STATES, ros_names.RELAYED_JOINTS):
            node.create_subscription(JointState, topic, self._on_joints, newest(4))
        for topic in self._wrench_topics:
            node.create_subscription(WrenchStamped, topic, self._wrench_keeper(topic), newest())
        for name, topic in self._pose_topics.items():
            node.create_subscription(PoseStamped, topic, self._pose_keeper(name), newest())

    def forget(self) -> None:
        """Drop all that has come but the bridge's state."""
        self._joints.clear()
        self._wrenches.clear()
        self._came.clear()
        self._streams = {name: PoseStream(self._settings, name, self.frames) for name in self._tracked}
        self._unheard = {
            name: f"nothing has come on {self._pose_topics.get(name, ros_names.TF)}" for name in self._tracked
        }

    def take_poses(self) -> None:
        """Call once all waiting messages are in. The middleware says how long after the bridge's state each came."""
        while self.state and self._came:
            name, (message, came) = self._came.popitem()
            self._streams[name].take(message, seconds(self.state.header.stamp) + 1e-9 * (came - self._state_came))
            self._unheard.pop(name, None)
        if self.state is None:
            return
        # The bridge is silent while it arms. Transforms that come meanwhile are not from a clock that is ahead.
        silence = 1e-9 * (time.time_ns() - self._state_came)
        for name in self._streams.keys() - self._pose_topics.keys():
            try:
                self._streams[name].take_frame(PoseStamped(), seconds(self.state.header.stamp), silence)
                self._unheard.pop(name, None)
            except InputError as error:  # once it has come, its pose grows old instead
                self._unheard |= {name: f"objects.{name}.frame: {error}"} if name in self._unheard else {}

    def take_clouds(self) -> None:
        """Call when there is time to spare."""
        if self._settings.clouds and not self._joints.missing() and not self._unheard:
            stamps, position, _ = self._joints.read()
            self.clouds.work(float(stamps.max()), position, self.poses())

    def resynchronise(self) -> None:
        """Between runs, accept whatever each tracker's own clock says."""
        for stream in self._streams.values():
            stream.resynchronise()

    def missing(self) -> str | None:
        """Names a topic on which nothing has come yet."""
        if self.state is None:
            return f"nothing has come on {ros_names.BRIDGE_STATE}: is the bridge running?"
        if absent := self._joints.missing():
            return f"{absent[0]} has not come on {ros_names.JOINT_STATES}"
        if silent := [topic for topic in self._wrench_topics if topic not in self._wrenches]:
            return f"nothing has come on {silent[0]}"
        return next(iter(self._unheard.values()), None) or self.clouds.missing()

    def poses(self) -> dict[str, Pose]:
        """The objects as last seen, however long ago, for showing."""
        poses = {}
        for name, stream in self._streams.items():
            with suppress(InputError):
                if seen := stream.newest():
                    poses[name] = seen.pose
        return poses

    def observation(self, running: Plan, goal: Pose | None) -> Observation:
        """The world at the tick of the bridge's newest state. Raises InputError for an input that cannot be used."""
        assert self.state
        now, stamp = self.state.tick * TICK, seconds(self.state.header.stamp)

        def when(topic: str, stamped: float) -> float:
            if not -MAX_LEAD <= stamp - stamped <= ros_names.MAX_AGE:
                state = f"{stamp - stamped:.2f} s old" if stamped < stamp else f"{stamped - stamp:.2f} s in the future"
                raise InputError(f"the newest message on {topic} is {state}")
            return now + stamped - stamp

        stamps, position, velocity = self._joints.read()
        times = np.array([when(ros_names.JOINT_STATES, each) for each in stamps])
        position += running.position(now) - running.position(times).diagonal()  # they have moved on since

        for topic, message in self._wrenches.items():
            when(topic, seconds(message.header.stamp))
        wrenches = [ros_names.read_wrench(self._wrenches[topic]) for topic in self._wrench_topics]

        objects = {}
        for name, stream in self._streams.items():
            try:
                if seen := stream.newest():  # the estimator knows how old is too old
                    objects[name] = StampedPose(now + seen.time - stamp, seen.pose)
            except InputError as error:
                raise InputError(f"{self._pose_topics.get(name, ros_names.TF)}: {error}") from None

        grippers = tuple(GripperState(GripperStatus(each.status), each.opening) for each in self.state.grippers)
        arms = ArmState(position, velocity, np.array(wrenches), grippers)
        return Observation(now, arms, objects, goal, self.clouds.occupancy(stamp, now))

    def _on_state(self, message: BridgeState, info: dict[str, int]) -> None:
        self.state, self._state_came = message, info["received_timestamp"]

    def _on_joints(self, message: JointState) -> None:
        self._joints.take(message)

    # rclpy counts a callback's parameters to see whether it wants the message's info.
    def _wrench_keeper(self, topic: str) -> Callable[[WrenchStamped], None]:
        return lambda message: self._wrenches.update({topic: message})

    def _pose_keeper(self, name: str) -> Callable[[PoseStamped, dict[str, int]], None]:
        return lambda message, info: self._came.update({name: (message, info["received_timestamp"])})
