"""Where an object is now, from poses that are noisy, late and sometimes missing."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from prism_core.equipment import RESTING
from prism_core.observation import StampedPose
from prism_core.pose import Array, Floats, Pose, rotation_error
from prism_planner.scene.objects import SIZE_TOLERANCE
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import ON_TABLE, ObjectState

SHORT_MEMORY, LONG_MEMORY = (
    5,
    30,
)  # poses in the estimate: while tools may be moving it, and while it rests or is gripped
JUMP = np.array([0.012, 0.08])  # m and rad; a pose this far from the estimate is motion, however noisy the tracker
LEAST_JUMP = np.array([0.0005, 0.005])  # the same, for a tracker with no noise
NOISE_GAIN, BIAS_GAIN = 0.1, 0.3
REPEATED = 0.003  # m
HISTORY = 64  # cycles of tool poses
NEAR = 0.03  # m from the largest object that is accepted, within which a tool may be touching it
RESTING_MEMORY = 40  # poses
AIRBORNE = 0.05  # m
GLANCES, APART = 4, 0.2  # cycles between looks at an idle object, and m from the tools beyond which one is idle


class ObjectTracker:
    """Follows one object. While nothing touches it, it rests, however high its pose puts it.

    Attributes:
        held_by: (arms,) set by the caller.
        distances: (arms,) from each tip, m.
        raised: How far above the declared shape's place its frame is seen, as a larger one's is, m.
    """

    def __init__(self, scene: Scene, name: str, position_only: bool) -> None:
        self._scene, self._name, self._body, self._position_only = scene, name, scene.objects[name], position_only
        self._reach, self._count, self.raised = NEAR + SIZE_TOLERANCE * self._body.shape.ball[1], 0, 0.0
        self._filter: PoseFilter | None = None
        self._last: ObjectState | None = None
        self._scale, self._skipped = 1.0, [*scene.objects].index(name)
        self.held_by: Array = np.zeros(len(scene.robot.arms), bool)
        self.distances: Floats = np.full(len(scene.robot.arms), np.inf)

    @property
    def stamp(self) -> float | None:
        """Of the newest pose that was believed, s."""
        return self._filter.stamp if self._filter else None

    def update(
        self, time: float, tools: Pose, seen: StampedPose | None, poses: Mapping[str, Pose], watched: bool = True
    ) -> ObjectState:
        """Among the other objects at their `poses`. The first call needs a pose.

        An object that is not `watched`, and lies still away from the tools, is looked at in only some cycles.
        """
        self._skipped += 1
        if (last := self._last) and seen and not watched and self._skipped % GLANCES and self._idle(last, seen):
            return last._replace(seen=seen.time)
        untouched = self.distances.min() >= self._reach
        if seen:
            pose = self._upright(seen.pose)
            if untouched and not self._body.mounted:
                self._learn_height(pose, poses)
            seen = StampedPose(seen.time, pose.shifted((0, 0, -self.raised)))
            self._filter = self._filter or PoseFilter(seen, self._position_only)
        assert self._filter
        steady = untouched or self._body.fixed or (self._scene.tools.grip and self.held_by.sum() == 1)
        pose = self._upright(
            self._filter.update(time, tools, self.held_by, seen, LONG_MEMORY if steady else SHORT_MEMORY)
        )
        self.distances = self._body.distance(pose, tools.position)
        height, over = (0.0, "") if self._body.fixed else self._scene.support(pose, self._name, poses)
        near, closing_s = (self.distances < self._reach) & (not self._body.fixed), self._closing_s(tools, pose)
        self._last = ObjectState(
            pose,
            self._filter.stamp,
            height,
            near,
            self.held_by,
            closing_s,
            over=over,
            scale=self._scale,
            noise=self._filter.noise[0],
        )
        return self._last

    def _idle(self, last: ObjectState, seen: StampedPose) -> bool:
        apart = self._body.fixed or self.distances.min() > self._reach + APART
        return bool(apart) and seen.pose.distance(last.pose) < JUMP[0] and seen.time >= last.seen

    def goal(self, given: Pose) -> Pose:
        """A goal in the air is for the real frame. One that rests is for the declared shape."""
        return given.shifted((0, 0, -self.raised * np.clip(self._scene.height(given, self._name) / AIRBORNE, 0, 1)))

    def _closing_s(self, tools: Pose, pose: Pose) -> Floats:
        """A larger object is thicker, and a handle on it is further out too."""
        thickness, each = self._body.thickness, self._scene.tools.each
        if not (self._scene.tools.grip and thickness):
            return np.zeros(len(each))
        off_centre = abs(((pose.position - tools.position) * tools.rotation[..., 1]).sum(axis=1))
        widest = thickness + SIZE_TOLERANCE * (thickness + 2 * off_centre)
        return np.array([(tool.fingers.stroke - width) / tool.speed for tool, width in zip(each, widest, strict=True)])

    def _upright(self, pose: Pose) -> Pose:
        return Pose.at(pose.position) if self._body.is_round else pose

    def _learn_height(self, seen: Pose, poses: Mapping[str, Pose]) -> None:
        level = Pose(seen.position, self._body.level(seen.rotation))  # noise in the tilt would only ever lower a corner
        level = level if level.angle(seen) < 0.06 else seen
        height = self._scene.height(level, self._name, poses)
        below = level.apply(self._body.centre)[2] - self._body.shape.lowest(level)
        if abs(height) < max(RESTING, SIZE_TOLERANCE * below + ON_TABLE):
            self._count = min(self._count + 1, RESTING_MEMORY)
            self.raised += (height - self.raised) / self._count
            self._scale = 1 + float(np.clip(self.raised / max(below, 0.02), -SIZE_TOLERANCE, SIZE_TOLERANCE))


class PoseFilter:
    """Smooths an object's pose in the frame in which it should be still: the table's, or that of what holds it.

    So a held object follows the arms with no lag, however late its poses come, and while none come at all.
    """

    def __init__(self, first: StampedPose, position_only: bool = False) -> None:
        self._position_only, self._seen = position_only, first
        self.stamp, self._pose, self._count = first.time, first.pose, 1
        self.noise = JUMP / 4  # the usual distance of a pose from the estimate
        self._bias = np.zeros((2, 3))
        self._tools: deque[StampedPose] = deque(maxlen=HISTORY)

    def update(
        self, time: float, tools: Pose, holding: Array, seen: StampedPose | None, memory: int = SHORT_MEMORY
    ) -> Pose:
        """The pose at `time`, when the tips (arms,) are at `tools`. It is the mean of some `memory` poses at most."""
        if self._tools:
            self._pose = _carried(self._pose, self._tools[-1].pose, tools, holding)
        self._tools.append(StampedPose(time, tools))
        if seen and seen.time > self.stamp and not self._left_behind(seen, tools, holding):
            then, pose = self._tools_at(seen.time), seen.pose
            if self._position_only:
                pose = Pose(pose.position, _carried(self._pose, tools, then, holding).rotation)
            measured = _carried(pose, then, tools, holding)
            error = np.array([measured.distance(self._pose), measured.angle(self._pose)])
            moved = (error > np.minimum(JUMP, LEAST_JUMP + 4 * self.noise)).any()
            # A slow slip hides in the noise of each pose, but not in that of the last few together.
            offset = np.array(
                [measured.position - self._pose.position, rotation_error(measured.rotation, self._pose.rotation)]
            )
            self._bias += BIAS_GAIN * (offset - self._bias)
            creeping = (np.linalg.norm(self._bias, axis=1) > LEAST_JUMP / 2 + 1.1 * self.noise).any()
            self._count = 1 if moved else min(self._count + 1, SHORT_MEMORY - 1 if creeping else memory)
            self.noise += NOISE_GAIN * (np.minimum(error, JUMP / 3) - self.noise)
            self.stamp, self._pose = seen.time, self._pose.toward(measured, 1 / self._count)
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


def _carried(pose: Pose, before: Pose, after: Pose, holding: Array) -> Pose:
    """Where the object goes when the tools move from `before` to `after`."""
    if not holding.any():
        return pose
    moved, holders = after @ before.inverse() @ pose, np.flatnonzero(holding)
    return moved.pick(holders[0]).toward(moved.pick(holders[-1]), 0.5)
