"""The things that arms move."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prism_core.pose import Floats, Pose
from prism_core.settings.shapes import Obstacle
from prism_core.solids import Solids

SIZE_TOLERANCE = 0.1  # by which an object may differ from its declared size

Range = tuple[float, float]


def box(name: str, size: tuple[float, float, float], xyz: tuple[float, float, float] = (0, 0, 0)) -> Obstacle:
    """A box of full extents `size`, m."""
    return Obstacle(name=name, shape="box", size=size, xyz=xyz)


def sphere(name: str, radius: float, xyz: tuple[float, float, float] = (0, 0, 0)) -> Obstacle:
    """A sphere, m."""
    return Obstacle(name=name, shape="sphere", radius=radius, xyz=xyz)


@dataclass(frozen=True)
class Body:
    """A rigid object. The plant draws its mass (kg) and friction; the planner knows the middle of each range.

    Attributes:
        parts: Shapes in its frame.
        centre_of_mass_spread: How far the centre of mass may be off on each axis, m.
        rider: A loose object that stands on it. Only the plant has it.
        thickness: Where fingers grip it, m.
        stiffness: Of a soft one against each tool that presses on it, N/m. None: it is rigid.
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
        """Its parts, in its own frame."""
        return Solids.of(self.parts)

    @property
    def is_round(self) -> bool:
        """Whether its orientation makes no difference."""
        return not (self.solids.half.any() or self.solids.pose.position.any())

    def scaled(self, factor: float) -> "Body":
        """Larger by a factor about its own frame, and as heavy."""

        def scale(shape: Obstacle) -> Obstacle:
            lengths = shape.model_dump(include={"xyz", "size", "radius", "length"}, exclude_none=True)
            return Obstacle(**dict(shape) | {key: np.multiply(factor, each).tolist() for key, each in lengths.items()})

        parts, rider = tuple(map(scale, self.parts)), self.rider and scale(self.rider)
        return replace(self, parts=parts, rider=rider, thickness=factor * self.thickness)

    def distance(self, pose: Pose, points: Floats) -> Floats:
        """From points (n, 3) to the surface of the object at `pose`, m."""
        return self.solids.distance(pose.inverse().apply(points))


SPECK = Body((sphere("speck", 0.01),), (1, 1), (1, 1))
"""Programs have a subject of fixed shape. In a scene with no object they get this, far from everything."""
