"""One object's poses as a tracker really sends them: of a marker, in its own frame, by its own clock."""

from collections import deque
from statistics import median
from typing import Any

import numpy as np

from prism_core import ros_names
from prism_core.frame_tree import FrameTree
from prism_core.observation import StampedPose
from prism_core.pose import Pose
from prism_core.settings import Settings

WINDOW = 15  # messages
BELIEVED_DELAY = -0.02, 0.05  # s; a delay within this is the pose's true age, and no error of the clock's
MAX_DRIFT = 2e-3  # s/s, twenty times a poor crystal's. A delay that grows faster is a backlog, and counts as age.
SET_BACK = 0.05  # s; stamps that step back by more are not merely out of order
JITTER = 1e-8  # m; a live tracker's poses differ by more than this


class PoseStream:
    """Give it the newest message whenever there is one."""

    def __init__(self, settings: Settings, name: str, frames: FrameTree, now: float | None = None) -> None:
        """`now` is when the tracker's clock is taken to have agreed with ours. By default, at its first message."""
        self._frames, self.source = frames, settings.pose_source(name)
        self._in_marker = _in_marker(settings, name)
        self._delays: deque[float] = deque(maxlen=WINDOW)
        self._steps: deque[float] = deque(maxlen=WINDOW)
        self._behind, self._since = np.inf if self.source.own_clock else 0.0, now
        self._message: Any = None
        self._repeats, self._time = 0, 0.0

    @property
    def frozen(self) -> bool:
        """Whether poses that used to jitter now repeat exactly, as a tracker's do once it has lost the body."""
        steps = self._steps
        lively = sum(step > JITTER for step in steps) > WINDOW // 2 and steps[-1] > JITTER
        return self.source.repeats_mean_lost and lively and self._repeats > 0

    def take(self, message: Any, arrival: float) -> None:
        """A geometry_msgs/PoseStamped, and when it came by our clock."""
        stamp = ros_names.seconds(message.header.stamp)
        if self._message is not None and stamp < ros_names.seconds(self._message.header.stamp) - SET_BACK:
            self._forget_lead()
        self._follow_clock(arrival - stamp, arrival)
        if self._message is not None:
            step = _step(self._message.pose, message.pose)
            if step != 0:
                self._steps.extend([0.0] * min(self._repeats, WINDOW) + [step])
            self._repeats = self._repeats + 1 if step == 0 else 0
        if not self.frozen:
            self._time = min(stamp + self._behind, arrival)
        self._message = message

    def take_frame(self, blank: Any, now: float, silence: float = 0.0) -> bool:
        """For an object that is a frame of TF, into a `blank` PoseStamped. Returns whether there was a new pose.

        Our clock last said `now` a `silence` ago, s. Raises InputError if no transform leads to the frame.
        """
        message = self._frames.fill(blank, self.source.frame or "", now)
        if new := self._message is None or message.header.stamp != self._message.header.stamp:
            self.take(message, now + silence)
        return new

    def resynchronise(self) -> None:
        """Between runs, a clock that is the tracker's own may have been set to anything."""
        if self.source.own_clock:
            self._behind = np.inf

    def newest(self) -> StampedPose | None:
        """The object in the cell's frame, and when it was there by our clock. Raises InputError for a bad message."""
        if self._message is None:
            return None
        marker = self._frames.pose_of(self._message, self.source.max_age_s, self.source.position_only)
        pose = Pose.at(marker.position + self.source.offset) if self.source.position_only else marker @ self._in_marker
        return StampedPose(self._time, pose)

    def _forget_lead(self) -> None:
        """No backlog makes stamps step back. The earlier ones were in the future, and must not age all that follow."""
        if self.source.own_clock and len(self._delays) < 3:  # from three on, the median outvotes one
            self._delays.clear()
            self._behind = np.inf
        elif not self.source.own_clock and self._behind < 0:
            self._delays.clear()
            self._behind = 0.0

    def _follow_clock(self, delay: float, arrival: float) -> None:
        self._delays.append(delay)
        usual = median(self._delays)  # neither a burst nor a lull moves it
        allowed = self._behind + MAX_DRIFT * max(0, arrival - (arrival if self._since is None else self._since))
        self._behind, self._since = min(usual - float(np.clip(usual, *BELIEVED_DELAY)), allowed), arrival


def marker_pose(settings: Settings, name: str, pose: Pose) -> tuple[str, Pose]:
    """The frame and pose that a tracker would send for an object at `pose`."""
    source = settings.pose_source(name)
    marker = pose @ _in_marker(settings, name).inverse()
    if source.position_only:
        marker = Pose.at(pose.position - source.offset)
    return in_trackers_frame(settings, marker)


def in_trackers_frame(settings: Settings, pose: Pose) -> tuple[str, Pose]:
    """A simulated tracker uses the first of `frames`, if there is one."""
    for name, frame in settings.frames.items():
        return name, frame.pose.inverse() @ pose
    return ros_names.FRAME, pose


def _in_marker(settings: Settings, name: str) -> Pose:
    """An object's frame in its marker's."""
    source = settings.pose_source(name)
    return Pose.from_rpy(source.offset, np.radians(source.rpy_deg))


def _step(before: Any, after: Any) -> float:
    """The largest change in any number of two geometry_msgs/Pose."""
    moved = (abs(getattr(before.position, axis) - getattr(after.position, axis)) for axis in "xyz")
    turned = (abs(getattr(before.orientation, axis) - getattr(after.orientation, axis)) for axis in "wxyz")
    return max(*moved, *turned)
