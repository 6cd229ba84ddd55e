"""What a phase does to tools and objects, with nothing said of joints: the look-ahead's input."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_planner.guide.route import LEVER, POINTS, Route, turned
from prism_planner.scene.state import State

SPACING = 0.03  # m between the poses of a path


@dataclass(frozen=True, eq=False)
class Motion:
    """From one imagined state to the next. Their joint angles mean nothing.

    Attributes:
        phase, label: The index of the phase that it belongs to, and what a refusal calls that.
        holders: (arms,) the tools that move with the subject.
        routed: Whether any way will do. Otherwise it is straight.
        level: Whether the subject must not tilt on the way.
        by_joints: Whether the arms follow a route in joint space to its very end.
        joints: (joints,) where they must end, or NaN.
        any_rotation: (arms,) whether only the position of a tool's aim counts.
    """

    phase: int
    label: str
    before: State
    after: State
    holders: Array
    joints: Floats
    any_rotation: Array
    routed: bool = False
    level: bool = False
    by_joints: bool = False

    @cached_property
    def free(self) -> bool:
        """Whether each arm may change its branch and its turns on the way."""
        return self.routed and self.holders.sum() < (1 if self.level else 2)

    @cached_property
    def lengths(self) -> Floats:
        """(arms,) how far each tool goes, with its turn counted by a lever, m."""
        pairs = [(self.before.tools.pick(arm), self.after.tools.pick(arm)) for arm in range(len(self.holders))]
        return np.array([np.hypot(start.distance(end), LEVER * start.angle(end)) for start, end in pairs])

    @cached_property
    def still(self) -> Array:
        """(arms,) those that the phase gives nowhere to go. They do not make way either."""
        return self.lengths < 1e-6

    def path(self, route: Route | None = None) -> tuple[Pose, Pose]:
        """The tips (m, arms) and the subject (m,): straight, or with the subject on a `route`."""
        before, after, length = self.before, self.after, max(self.lengths.max(), route.along[-1] if route else 0)
        shares = np.linspace(0, 1, min(POINTS, int(length / SPACING) + 2))
        if route:
            rows = np.round(shares * (POINTS - 1)).astype(int)
            subject = route.poses.rows(rows)
        else:
            subject = between(before.pose, after.pose, shares)
        tips = [
            subject @ before.in_hand.pick(arm).inverse()
            if holds
            else between(before.tools.pick(arm), after.tools.pick(arm), shares)
            for arm, holds in enumerate(self.holders)
        ]
        return Pose.along(tips, -1), subject


def between(start: Pose, end: Pose, shares: Floats) -> Pose:
    """(n,) the poses at these `shares` (n,) of the straight way."""
    positions = start.position + shares[:, None] * (end.position - start.position)
    return Pose(positions, turned(start, end, shares) if start.angle(end) > 1e-6 else end.repeated(len(shares))[1])
