"""The lab's TF tree, joined to the frames that the settings place. It reads messages without importing them."""

from bisect import bisect
from collections import deque
from typing import Any, NamedTuple

from prism_core import ros_names
from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.ros_names import FRAME, seconds
from prism_core.settings import Settings

MEMORY, MOST_SAMPLES = 10.0, 5000  # s, as tf2 keeps, and transforms of one frame
MOST_FRAMES = 2000
SET_BACK = 1.0  # s; stamps that step back by more are a clock's, and not merely out of order


class _Link(NamedTuple):
    """A frame in its parent's: geometry_msgs/Transform by their `stamps`, s. A static one has no stamp."""

    parent: str
    stamps: deque[float]
    transforms: deque[Any]


class FrameTree:
    """A frame that `frames` places is there, whatever TF says of it. Any other is found through TF."""

    def __init__(self, settings: Settings) -> None:
        self._placed = {FRAME: Pose.at()} | {name.lstrip("/"): at.pose for name, at in settings.frames.items()}
        self._links: dict[str, _Link] = {}

    def listen(self, node: Any, kind: Any, qos: Any) -> None:
        """Subscribe a node. `kind` is tf2_msgs' TFMessage, and `qos` is rclpy's module of that name."""
        moving = qos.QoSProfile(depth=100, reliability=qos.ReliabilityPolicy.BEST_EFFORT)
        static = qos.QoSProfile(depth=100, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)

        def take_all(message: Any) -> None:
            """A pass of rclpy's executor for each message could not keep up with a driver's 500 Hz."""
            self.take(message, False)
            with subscription.handle:
                for _ in range(moving.depth):
                    if not (taken := subscription.handle.take_message(kind, False)):
                        break
                    self.take(taken[0], False)

        subscription = node.create_subscription(kind, ros_names.TF, take_all, moving)
        node.create_subscription(kind, ros_names.TF_STATIC, lambda message: self.take(message, True), static)

    def take(self, message: Any, static: bool) -> None:
        """A tf2_msgs/TFMessage."""
        for each in message.transforms:
            child, parent = each.child_frame_id.lstrip("/"), each.header.frame_id.lstrip("/")
            link, stamp = self._links.get(child), seconds(each.header.stamp)
            if link is None and len(self._links) >= MOST_FRAMES:  # a tracker may name each body that it sees anew
                moving = {name: one.stamps[-1] for name, one in self._links.items() if one.stamps}
                self._links.pop(min(moving, key=moving.__getitem__, default=next(iter(self._links))))
            if static or not (link and link.parent == parent and link.stamps and stamp > link.stamps[-1] - SET_BACK):
                link = self._links[child] = _Link(parent, deque(), deque())
            index = bisect(link.stamps, stamp) if link.stamps and stamp < link.stamps[-1] else len(link.stamps)
            link.transforms.insert(index, each.transform)
            if not static:
                link.stamps.insert(index, stamp)
                while link.stamps[0] < stamp - MEMORY or len(link.stamps) > MOST_SAMPLES:
                    link.stamps.popleft()
                    link.transforms.popleft()

    def pose(self, frame: str, stamp: float, max_age: float) -> Pose:
        """Of a frame in the cell's, at a `stamp`, s. At 0, it is where it was last.

        Raises InputError, which names the transform, if one is missing, or over `max_age` seconds from that stamp.
        """
        anchor, down, up = self._path(frame)
        pose = self._placed[anchor]
        for child in down:
            pose = pose @ self._at(child, stamp, max_age).inverse()
        for child in reversed(up):
            pose = pose @ self._at(child, stamp, max_age)
        return pose

    def pose_of(self, message: Any, max_age: float, position_only: bool = False) -> Pose:
        """From a geometry_msgs/PoseStamped in any frame, into the cell's."""
        frame = self.pose(message.header.frame_id, seconds(message.header.stamp), max_age)
        return frame @ ros_names.read_pose(message.pose, position_only)

    def newest(self, frame: str) -> float | None:
        """The last stamp that every transform to a frame has reached, s. None if all are static."""
        _, down, up = self._path(frame)
        return min((link.stamps[-1] for link in map(self._links.__getitem__, down + up) if link.stamps), default=None)

    def fill(self, message: Any, frame: str, now: float) -> Any:
        """A geometry_msgs/PoseStamped, with the newest pose of a frame. That of a static one is stamped `now`."""
        stamp = self.newest(frame) or now
        ros_names.write_pose(self.pose(frame, stamp, MEMORY), message.pose)
        message.header.frame_id = FRAME
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(1e9 * stamp), 10**9)
        return message

    def joins(self, first: str, second: str) -> bool:
        """Whether TF has these two frames in one tree."""
        return self._ancestors(first)[-1] == self._ancestors(second)[-1]

    def has_parent(self, frame: str) -> bool:
        """In TF."""
        return frame in self._links

    def _ancestors(self, frame: str) -> list[str]:
        line = [frame.lstrip("/")]
        while (link := self._links.get(line[-1])) and link.parent not in line:
            line.append(link.parent)
        return line

    def _path(self, frame: str) -> tuple[str, list[str], list[str]]:
        """The nearest placed frame, and the children on the ways from it, and from `frame`, to their common parent."""
        own, paths = self._ancestors(frame), []
        for anchor in self._placed if own[0] else ():
            other = self._ancestors(anchor)
            if common := next((each for each in own if each in other), None):
                paths.append((anchor, other[: other.index(common)], own[: own.index(common)]))
        if not paths:
            received = f"{own[0]!r:.60}" if own[0] else "an empty frame_id"
            raise InputError(
                f"expected the frame '{FRAME}', one that `frames` places, or one that a transform on {ros_names.TF} "
                f"joins to those, received {received}" + f", whose tree ends at {own[-1]!r:.60}" * (len(own) > 1)
            )
        return min(paths, key=lambda path: len(path[1]) + len(path[2]))

    def _at(self, child: str, stamp: float, max_age: float) -> Pose:
        parent, stamps, transforms = self._links[child]
        name = f"the transform from {parent!r:.60} to {child!r:.60}"
        later = bisect(stamps, stamp) if stamps and stamp else len(transforms)
        rows = max(later - 1, 0), min(later, len(transforms) - 1)
        if stamps and stamp and (age := min(abs(stamp - stamps[row]) for row in rows)) > max_age:
            raise InputError(f"{name} is {age:.2f} s {'old' if later else 'newer than what it should place'}")
        try:
            first, second = (ros_names.read_transform(transforms[row]) for row in rows)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if rows[0] == rows[1]:
            return first
        return first.toward(second, (stamp - stamps[rows[0]]) / (stamps[rows[1]] - stamps[rows[0]]))
