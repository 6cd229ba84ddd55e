"""Where the payload is now, from poses that are noisy, late and sometimes missing."""

from collections import deque

import numpy as np

from prism_core.observation import StampedPose
from prism_core.pose import Array, Pose

GAIN = 0.2  # of each new pose in the estimate
JUMP = 0.012  # m; a pose this far from the estimate is motion and not noise
HISTORY = 64  # cycles of tool poses


class PayloadFilter:
    """Smooths the payload's pose in the frame in which it should be still: the table's, or that of what holds it.

    So a held payload follows the arms with no lag, however late its poses come, and while none come at all.
    """

    def __init__(self, first: StampedPose) -> None:
        self.stamp, self._pose, self._count = first.time, first.pose, 1
        self._tools: deque[StampedPose] = deque(maxlen=HISTORY)

    def update(self, time: float, tools: Pose, holding: Array, seen: StampedPose | None) -> Pose:
        if self._tools:
            self._pose = _carried(self._pose, self._tools[-1].pose, tools, holding)
        self._tools.append(StampedPose(time, tools))
        if seen and seen.time > self.stamp:
            measured = _carried(seen.pose, self._tools_at(seen.time), tools, holding)
            self._count = 1 if measured.distance(self._pose) > JUMP else self._count + 1
            self.stamp, self._pose = seen.time, self._pose.toward(measured, max(GAIN, 1 / self._count))
        return self._pose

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
