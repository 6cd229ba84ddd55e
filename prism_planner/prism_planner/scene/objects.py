"""The things that arms move."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from prism_core.compound import Compound
from prism_core.pose import Floats, Pose
from prism_core.settings.shapes import Geom, Obstacle, Shape
from prism_core.solids import Solids
from prism_planner.scene.joints import Joint
from prism_planner.scene.poses import swing

SIZE_TOLERANCE = 0.1  # by which an object may differ from its declared size

Range = tuple[float, float]


def box(name: str, size: tuple[float, float, float], xyz: tuple[float, float, float] = (0, 0, 0)) -> Obstacle:
    """A box of full extents `size`, m."""
    return Obstacle(name=name, shape="box", size=size, xyz=xyz)


def sphere(name: str, radius: float, xyz: tuple[float, float, float] = (0, 0, 0)) -> Obstacle:
    """A sphere, m."""
    return Obstacle(name=name, shape="sphere", radius=radius, xyz=xyz)


@dataclass(frozen=True, eq=False)
class Body:
    """A rigid object, or a moving body of a jointed one.

    The plant draws its mass (kg) and friction; the planner knows the middle of each range.

    Attributes:
        parts: Shapes in its frame.
        centre_of_mass_spread: How far the centre of mass may be off on each axis, m.
        rider: A loose object that stands on it. Only the plant has it.
        thickness: Where fingers grip it, m.
        stiffness: Of a soft one against each tool that presses on it, N/m. None: it is rigid.
        inertial: Its centre of mass (3,), and its inertia about that for each kilogram (3, 3). None: as its parts'.
        fixed, joint: Whether it is bolted down, and how it hangs on another body.
        welded: The bodies of its file that move with it, by name: each one's frame, and the indices of its parts.
    """

    parts: tuple[Shape | Geom, ...]
    mass: Range
    friction: Range
    centre_of_mass_spread: float = 0.0
    rider: Obstacle | None = None
    thickness: float = 0.0
    stiffness: float | None = None
    inertial: tuple[Floats, Floats] | None = None
    fixed: bool = False
    joint: Joint | None = None
    welded: Mapping[str, tuple[Pose, range]] = field(default_factory=dict)

    @cached_property
    def geoms(self) -> tuple[Geom, ...]:
        """Its convex parts."""
        return tuple(geom for each in self.parts for geom in (each.parts if isinstance(each, Shape) else [each]))

    @cached_property
    def shape(self) -> Compound:
        """In its own frame."""
        return Compound(self.geoms)

    @property
    def solids(self) -> Solids:
        """Those that contain it, in its own frame."""
        return self.shape.solids

    @property
    def centre(self) -> Floats:
        """(3,) of its mass, as far as that is known."""
        return (self.inertial or self.shape.even_mass)[0]

    @property
    def mounted(self) -> bool:
        """Whether something other than its weight keeps it in place."""
        return self.fixed or self.joint is not None

    @cached_property
    def is_round(self) -> bool:
        """Whether its orientation makes no difference."""
        return not (self.mounted or self.solids.half.any() or self.solids.pose.position.any())

    @cached_property
    def faces(self) -> Floats:
        """(n, 3) the outward normals of the faces on which it can rest, the lowest centre of mass first."""
        normals, offsets = self.shape.outline.planes[:, :3], self.shape.outline.planes[:, 3]
        heights = -(normals @ self.centre + offsets)
        # The centre's foot on a face must not lie beyond any other.
        stable = (heights[:, None] * (normals @ normals.T) <= heights + 1e-7).all(axis=1)
        return normals[stable][heights[stable].argsort(kind="stable")]

    def face_under(self, rotation: Floats) -> int:
        """Which of those points most nearly down."""
        return int((self.faces @ rotation[2]).argmin())

    def level(self, rotation: Floats) -> Floats:
        """The nearest rotation in which it rests on a face."""
        down = rotation @ self.faces[self.face_under(rotation)]
        return rotation if self.is_round else swing(down, (0, 0, -1)) @ rotation

    def scaled(self, factor: float) -> "Body":
        """Larger by a factor, and as heavy: about its centre of mass if that is given, or else its own frame."""
        if factor == 1:
            return self

        def scale(shape: Shape) -> Obstacle:
            lengths = shape.model_dump(include={"xyz", "size", "radius", "length"}, exclude_none=True)
            return Obstacle(**dict(shape) | {key: np.multiply(factor, each).tolist() for key, each in lengths.items()})

        frame = Pose.at((1 - factor) * self.inertial[0]) if self.inertial else Pose.at()
        plain = all(isinstance(each, Shape) and each.shape for each in self.parts)  # these keep their names
        parts = [*map(scale, self.parts)] if plain else [each.placed(frame, factor) for each in self.geoms]  # type: ignore[arg-type]
        rider = self.rider and scale(self.rider)
        return replace(self, parts=tuple(parts), rider=rider, thickness=factor * self.thickness)

    def gap(self, pose: Pose, points: Floats) -> Floats:
        """As `distance`, but nearer to the truth where the solids overstate a mesh."""
        beyond_faces = -self.shape.depths(pose.inverse().apply(points)).max(axis=1) if self.inertial else -np.inf
        return np.maximum(self.distance(pose, points), beyond_faces)

    def distance(self, pose: Pose, points: Floats) -> Floats:
        """From points (n, 3) to the `solids` of the object at `pose`, m."""
        return self.solids.distance(pose.inverse().apply(points))


SPECK = Body((sphere("speck", 0.01),), (1, 1), (1, 1))
"""Programs have a subject of fixed shape. In a scene with no object they get this, far from everything."""
