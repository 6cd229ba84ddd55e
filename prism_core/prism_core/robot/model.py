"""An arm as plain data, whether from the UR catalogue or from a file. Lengths are in m, masses in kg, angles in rad."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prism_core.pose import Pose

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Origin:
    """A frame in its parent's."""

    xyz: Point = (0, 0, 0)
    wxyz: tuple[float, float, float, float] = (1, 0, 0, 0)

    @classmethod
    def of(cls, pose: Pose) -> "Origin":
        """The same as plain numbers."""
        return cls(tuple(pose.position.tolist()), tuple(pose.wxyz.tolist()))

    @property
    def pose(self) -> Pose:
        """The same as arrays."""
        return Pose.from_wxyz(self.xyz, self.wxyz)


@dataclass(frozen=True)
class Capsule:
    """All points within `radius` of a segment, in its link's frame."""

    start: Point
    end: Point
    radius: float


@dataclass(frozen=True)
class Link:
    """A link, with the joint that turns it about its own z.

    Attributes:
        origin: Its frame in its parent's, at angle zero.
        velocity, torque: The joint's limits, rad/s and N m.
        inertia: About the centre of mass, in the link's axes: xx, yy, zz, xy, xz and yz, kg m².
        capsules: Together they contain it.
    """

    name: str
    joint: str
    origin: Origin
    lower: float
    upper: float
    velocity: float
    torque: float
    mass: float
    centre_of_mass: Point
    inertia: tuple[float, float, float, float, float, float]
    capsules: tuple[Capsule, ...]


@dataclass(frozen=True)
class Model:
    """A chain of revolute joints. Where links are numbered, the base is 0 and `links` count from 1.

    Attributes:
        name: Its key in the UR catalogue, or its file's name.
        base: The capsules of the part that is bolted down.
        flange: In the last link's frame, with z along the tool.
        nested: Pairs of links, the lower first, that are no neighbours and yet cannot collide, or always overlap.
        wrist: The number of the first link that comes as near to things as a tool does.
        dh: A UR arm's Denavit-Hartenberg lengths d1, a2, a3, d4, d5 and d6, for its closed-form inverse kinematics.
    """

    name: str
    base: tuple[Capsule, ...]
    links: tuple[Link, ...]
    flange: Origin
    nested: tuple[tuple[int, int], ...]
    wrist: int
    dh: tuple[float, ...] | None = None

    @cached_property
    def origins(self) -> Pose:
        """(joints,) each link's frame in its parent's, at angle zero."""
        return Pose.stack([link.origin.pose for link in self.links])

    @property
    def reach(self) -> float:
        """No flange position is further than this from the first link's frame."""
        return float(np.linalg.norm([*self.origins.position[1:], self.flange.xyz], axis=1).sum())

    def can_touch(self, first: int, second: int) -> bool:
        """Whether two links, the first nearer the base, can collide."""
        return second - first >= 2 and (first, second) not in self.nested
