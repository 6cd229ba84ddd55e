"""The description from which the planning model and the plant are both built."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prism_core.kinematics import flange_pose
from prism_core.pose import Floats, Pose
from prism_core.settings import Cell, Obstacle
from prism_core.tools import Tool
from prism_planner.world.solids import Solids

Range = tuple[float, float]


def box(name: str, size: tuple[float, float, float], xyz: tuple[float, float, float] = (0, 0, 0)) -> Obstacle:
    return Obstacle(name=name, shape="box", size=size, xyz=xyz)


def sphere(name: str, radius: float, xyz: tuple[float, float, float] = (0, 0, 0)) -> Obstacle:
    return Obstacle(name=name, shape="sphere", radius=radius, xyz=xyz)


@dataclass(frozen=True)
class Payload:
    """The object to move. The plant draws its mass (kg) and friction; the planner knows the middle of each range.

    Attributes:
        parts: Shapes in the payload's frame.
        centre_of_mass_spread: How far the centre of mass may be off on each axis, m.
        rider: A loose object that stands on the payload. Only the plant has it.
        thickness: Where fingers grip it, m.
    """

    parts: tuple[Obstacle, ...]
    mass: Range
    friction: Range
    centre_of_mass_spread: float = 0.0
    rider: Obstacle | None = None
    thickness: float = 0.0

    @cached_property
    def solids(self) -> Solids:
        return Solids.of(self.parts)

    @property
    def is_round(self) -> bool:
        """Whether its orientation makes no difference."""
        return not (self.solids.half.any() or self.solids.pose.position.any())

    def height(self, pose: Pose) -> float:
        """The gap between the table and the payload at `pose`, m."""
        return float(self.solids.carried_by(pose).lowest())

    def distance(self, pose: Pose, points: Floats) -> Floats:
        """From points (n, 3) to the surface of the payload at `pose`, m."""
        return self.solids.distance(pose.inverse().apply(points))


@dataclass(frozen=True)
class Scene:
    """All that is compiled into a planner. Obstacles are not: they are runtime arrays."""

    cell: Cell
    tool: Tool
    payload: Payload

    @cached_property
    def bases(self) -> Pose:
        return self.cell.bases

    @cached_property
    def centre(self) -> Pose:
        """On the table midway between the bases, with x toward the right one."""
        left, right = self.bases.position[:, :2]
        return Pose.at((*(left + right) / 2, 0), np.arctan2(*(right - left)[::-1]))

    def flanges(self, angles: Floats) -> Pose:
        """Both flanges (..., 2) for joint angles (..., 12)."""
        return flange_pose(self.bases, angles.reshape(*angles.shape[:-1], 2, 6))

    def tips(self, angles: Floats) -> Pose:
        """Both tool tips (..., 2) for joint angles (..., 12)."""
        return self.flanges(angles) @ self.tool.tip
