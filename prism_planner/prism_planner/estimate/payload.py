"""Where the payload is now, from poses that are noisy, late and sometimes missing."""

from collections import deque

import numpy as np

from prism_core.equipment import RESTING
from prism_core.observation import StampedPose
from prism_core.pose import Array, Pose
from prism_planner.scene.poses import flat
from prism_planner.scene.scene import Scene

GAIN = 0.2  # of each new pose in the estimate
JUMP = 0.012  # m; a pose this far from the estimate is motion and not noise
REPEATED = 0.003  # m
HISTORY = 64  # cycles of tool poses
SIZE_TOLERANCE = 0.1  # by which a payload may differ from its declared size
RESTING_MEMORY = 40  # poses
AIRBORNE = 0.05  # m


class RestingHeight:
    """A payload that nothing has touched rests, however high its pose puts it. A larger one's frame lies higher.

    Attributes:
        offset: How far above the declared shape's place the frame is seen, m.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene, self._count, self.offset = scene, 0, 0.0

    def corrected(self, seen: Pose, untouched: bool) -> Pose:
        if untouched:
            level = Pose(seen.position, flat(seen.rotation))  # noise in the tilt would only ever lower a corner
            height = self._scene.height(level if level.angle(seen) < 0.06 else seen)
            below = -self._scene.payload.solids.carried_by(level._replace(position=np.zeros(3))).lowest()
            if abs(height) < max(RESTING, SIZE_TOLERANCE * below + 0.005):
                self._count = min(self._count + 1, RESTING_MEMORY)
                self.offset += (height - self.offset) / self._count
        return seen.shifted((0, 0, -self.offset))

    def goal(self, given: Pose) -> Pose:
        """A goal in the air is for the real frame. One that rests is for the declared shape."""
        return given.shifted((0, 0, -self.offset * np.clip(self._scene.height(given) / AIRBORNE, 0, 1)))


class PayloadFilter:
    """Smooths the payload's pose in the frame in which it should be still: the table's, or that of what holds it.

    So a held payload follows the arms with no lag, however late its poses come, and while none come at all.
    """

    def __init__(self, first: StampedPose, position_only: bool = False) -> None:
        self._position_only, self._seen = position_only, first
        self.stamp, self._pose, self._count = first.time, first.pose, 1
        self._tools: deque[StampedPose] = deque(maxlen=HISTORY)

    def update(self, time: float, tools: Pose, holding: Array, seen: StampedPose | None) -> Pose:
        if self._tools:
            self._pose = _carried(self._pose, self._tools[-1].pose, tools, holding)
        self._tools.append(StampedPose(time, tools))
        if seen and seen.time > self.stamp and not self._left_behind(seen, tools, holding):
            then, pose = self._tools_at(seen.time), seen.pose
            if self._position_only:
                pose = Pose(pose.position, _carried(self._pose, tools, then, holding).rotation)
            measured = _carried(pose, then, tools, holding)
            self._count = 1 if measured.distance(self._pose) > JUMP else self._count + 1
            self.stamp, self._pose = seen.time, self._pose.toward(measured, max(GAIN, 1 / self._count))
        return self._pose

    def _left_behind(self, seen: StampedPose, tools: Pose, holding: Array) -> bool:
        """Whether a pose repeats exactly though its holders have moved on: the tracker has lost the body."""
        if not (holding.any() and np.array_equal(seen.pose.position, self._seen.pose.position)):
            self._seen = seen
            return False
        moved = _carried(self._seen.pose, self._tools_at(self._seen.time), tools, holding)
        return moved.distance(seen.pose) > REPEATED

    def _tools_at(self, time: float) -> Pose:
        later = self._tools[-1]
        for earlier in reversed(self._tools):
            if earlier.time <= time < later.time:
                return earlier.pose.toward(later.pose, (time - earlier.time) / (later.time - earlier.time))
            if earlier.time <= time:
                return earlier.pose
            later = earlier
        return later.pose


def _carried(payload: Pose, before: Pose, after: Pose, holding: Array) -> Pose:
    """Where the payload goes when the tools move from `before` to `after`."""
    if not holding.any():
        return payload
    moved, holders = after @ before.inverse() @ payload, np.flatnonzero(holding)
    return moved.pick(holders[0]).toward(moved.pick(holders[-1]), 0.5)
