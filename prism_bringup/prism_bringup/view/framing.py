"""Where a camera should look, in any cell."""

from typing import NamedTuple

import numpy as np

from prism_core.pose import Floats, Pose
from prism_core.robot.robot import Robot

SPAN, REACH = 1.4, 1.04  # m; between the bases and of the arms, in the cell for which the cameras' offsets are given


class Framing(NamedTuple):
    """`centre` lies amid the work, with x across the picture. `scale` is the cell's size against the benchmark's."""

    centre: Pose
    scale: float

    @classmethod
    def of(cls, robot: Robot, goal: Pose) -> "Framing":
        """From the left base to the right one, or with one arm, to the goal."""
        bases = robot.bases.position
        left, right = bases[0, :2], (bases[-1] if len(bases) > 1 else goal.position)[:2]
        centre = Pose.at((*(left + right) / 2, bases[:, 2].mean()), np.arctan2(*(right - left)[::-1]))
        reach = max(arm.model.reach for arm in robot.arms)
        return cls(centre, max(float(np.linalg.norm(right - left)) / SPAN, reach / REACH))

    def point(self, x: float, y: float, z: float) -> Floats:
        """(3,) in the cell's frame, for an offset from the centre that suits the benchmark's cell, m."""
        return self.centre.apply(self.scale * np.array([x, y, z]))
