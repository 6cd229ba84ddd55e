"""The description from which the planning model and the plant are both built."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prism_core.cell import Cell
from prism_core.equipment import Equipment
from prism_core.kinematics import Chain
from prism_core.pose import Floats, Pose
from prism_core.shapes import Obstacle
from prism_core.solids import Solids
from prism_core.tools import PAD_STIFFNESS, Tools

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
        stiffness: Of a soft payload against each tool that presses on it, N/m. None: it is rigid.
    """

    parts: tuple[Obstacle, ...]
    mass: Range
    friction: Range
    centre_of_mass_spread: float = 0.0
    rider: Obstacle | None = None
    thickness: float = 0.0
    stiffness: float | None = None

    @cached_property
    def solids(self) -> Solids:
        return Solids.of(self.parts)

    @property
    def is_round(self) -> bool:
        """Whether its orientation makes no difference."""
        return not (self.solids.half.any() or self.solids.pose.position.any())

    def scaled(self, factor: float) -> "Payload":
        """Larger by a factor about its own frame, and as heavy."""

        def scale(shape: Obstacle) -> Obstacle:
            lengths = shape.model_dump(include={"xyz", "size", "radius", "length"}, exclude_none=True)
            return Obstacle(**dict(shape) | {key: np.multiply(factor, each).tolist() for key, each in lengths.items()})

        parts, rider = tuple(map(scale, self.parts)), self.rider and scale(self.rider)
        return replace(self, parts=parts, rider=rider, thickness=factor * self.thickness)

    def distance(self, pose: Pose, points: Floats) -> Floats:
        """From points (n, 3) to the surface of the payload at `pose`, m."""
        return self.solids.distance(pose.inverse().apply(points))


class Stations(NamedTuple):
    """Where the arms and fixtures stand. Programs take it as arrays, so that moving a base compiles nothing anew."""

    chain: Chain
    fixtures: Solids


@dataclass(frozen=True)
class Scene:
    """The cell with its tools, and the payload. Obstacles are not part of it: they may differ from seed to seed."""

    cell: Cell
    tools: Tools
    payload: Payload

    @cached_property
    def chain(self) -> Chain:
        return self.cell.chain

    @property
    def bases(self) -> Pose:
        return self.chain.base

    @cached_property
    def fixtures(self) -> Solids:
        return Solids.of(self.cell.fixtures)

    @property
    def identity(self) -> str:
        """All of it that is compiled into the planner's programs."""
        tools = [(tool.type, tool.length, tool.yaw_deg) for tool in self.tools.each]
        return repr((tools, self.tools.grip, self.payload.parts, len(self.cell.fixtures)))

    @property
    def stations(self) -> Stations:
        return Stations(self.chain, self.fixtures)

    @property
    def equipment(self) -> Equipment:
        return Equipment(tools=self.tools, payload=self.payload.parts)

    @cached_property
    def compliance(self) -> Floats:
        """(2,) how far each tool sinks into the payload's outline when it presses on it, m/N."""
        pads = np.array([not tool.has_fingers for tool in self.tools.each]) / np.mean(PAD_STIFFNESS)
        return pads + 1 / (self.payload.stiffness or np.inf)

    def height(self, pose: Pose) -> float:
        """The gap between the payload at `pose` and the table or fixture under it, m."""
        return self.fixtures.height_of(self.payload.solids, pose)

    @cached_property
    def centre(self) -> Pose:
        """On the table midway between the bases, with x toward the right one."""
        left, right = self.bases.position[:, :2]
        return Pose.at((*(left + right) / 2, 0), np.arctan2(*(right - left)[::-1]))

    def flanges(self, angles: Floats) -> Pose:
        """Both flanges (..., 2) for joint angles (..., 12)."""
        return self.chain.flange(angles.reshape(*angles.shape[:-1], 2, 6))

    def tips(self, angles: Floats) -> Pose:
        """Both tool tips (..., 2) for joint angles (..., 12)."""
        return self.flanges(angles) @ self.tools.tips
