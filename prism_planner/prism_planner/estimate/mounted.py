"""Objects that need no tracker: one that is fixed, and a body that moves on a joint."""

from collections.abc import Mapping

import numpy as np

from prism_core.observation import StampedPose
from prism_core.pose import Array, Floats, Pose
from prism_planner.estimate.objects import JUMP, LONG_MEMORY, NEAR, SHORT_MEMORY
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import ObjectState

LEVER = 0.2  # m; a tracker's error in a rotation counts as that in a position at this distance


class Mounted:
    """Has the interface of an `ObjectTracker`. A joint moves with the tool that holds its body, and as that is seen."""

    raised = 0.0

    def __init__(self, scene: Scene, name: str, start: Pose, tracked: bool) -> None:
        self._body, self._start, self._tracked, self._count = scene.objects[name], start, tracked, 0
        self._position = self._body.joint.start if self._body.joint else 0.0
        self._tips: Floats | None = None
        self._recent: list[tuple[float, float]] = []  # how far the tools had moved it in all, at each time
        self.stamp: float | None = None if tracked else 0.0
        self.held_by: Array = np.zeros(len(scene.robot.arms), bool)
        self.distances: Floats = np.full(len(scene.robot.arms), np.inf)

    def update(
        self, time: float, tools: Pose, seen: StampedPose | None, poses: Mapping[str, Pose], watched: bool = True
    ) -> ObjectState:
        """`poses` has its parent's."""
        if not (joint := self._body.joint):
            return ObjectState(self._start, time, 0.0, self.held_by & False, self.held_by)
        parent, moved = poses[joint.parent], 0.0
        if self.held_by.any() and self._tips is not None:
            before, after = self._tips[self.held_by][0], tools.position[self.held_by][0]
            along = joint.velocity(parent @ joint.pose(self._position), (before + after) / 2)
            moved = float((after - before) @ along / max(along @ along, 1e-6))
        self._position, self._tips = self._position + moved, tools.position
        self._recent = [*self._recent[-20:], (time, moved + (self._recent[-1][1] if self._recent else 0))]
        if seen and (self.stamp is None or seen.time > self.stamp):
            then = self._position - self._recent[-1][1] + float(np.interp(seen.time, *np.transpose(self._recent)))
            error = 0.0
            for _ in range(1 if self._count else 6):  # the first pose may be anywhere in its range
                error += joint.step_toward(parent @ joint.pose(then + error), seen.pose, LEVER)
            memory = LONG_MEMORY if self.held_by.any() else 2 * SHORT_MEMORY
            self._count = 1 if abs(error) > JUMP[int(joint.turns)] else min(self._count + 1, memory)
            self._position, self.stamp = self._position + error / self._count, seen.time
        pose = parent @ joint.pose(self._position)
        self.distances = self._body.distance(pose, tools.position)
        stamp, near = (self.stamp or 0.0) if self._tracked else time, self.distances < NEAR
        return ObjectState(pose, stamp, 0.0, near, self.held_by, over=joint.parent, position=self._position)

    def goal(self, given: Pose) -> Pose:
        """As it is."""
        return given
