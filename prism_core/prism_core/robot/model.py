"""An arm as plain data, whether from the UR catalogue or from a file. Lengths are in m, masses in kg, angles in rad."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from prism_core.errors import InputError
from prism_core.pose import Pose

Point = tuple[float, float, float]

JOINT_COUNTS = (6, 7)  # enough for any pose of the tool, and at most one to spare
REACH = 0.1, 5.0  # m; outside this, the lengths are in another unit
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_./-]{0,63}")
# What the simulation and the published URDF add to an arm, under the same prefix as its own links and joints.
RESERVED_NAMES = frozenset(
    name + suffix
    for name in ("base_link", "tool0", "tool", "tip", "pad", "finger_a", "finger_b", "finger_a_arc", "finger_b_arc")
    for suffix in ("", "_joint")
)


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

    def __post_init__(self) -> None:
        if not (np.isfinite(np.hstack(astuple(self))).all() and self.radius > 0 and self.start != self.end):
            raise InputError(f"a capsule needs two different ends and a positive radius, got {astuple(self)}")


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

    def __post_init__(self) -> None:
        for kind, name in ("link", self.name), ("joint", self.joint):
            if not NAME.fullmatch(name):
                raise InputError(f"{kind} {name!r} needs a name of up to 64 of A-Z, a-z, 0-9, _, ., / and -")
            if name in RESERVED_NAMES:
                raise InputError(f"{kind} `{name}` needs another name: PRISM uses that one for the base or the tool")
        positive = np.array([self.upper - self.lower, self.velocity, self.torque, self.mass, *self.inertia[:3]])
        if not (np.isfinite([*positive, *self.centre_of_mass, *self.inertia]).all() and positive.min() > 0):
            raise InputError(f"link `{self.name}` needs a finite, positive range, velocity, torque, mass and inertia")
        if not self.capsules:
            raise InputError(f"link `{self.name}` has no collision shape")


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
        rated_load: What its maker lets the flange carry, kg, if that is known.
    """

    name: str
    base: tuple[Capsule, ...]
    links: tuple[Link, ...]
    flange: Origin
    nested: tuple[tuple[int, int], ...]
    wrist: int
    dh: tuple[float, ...] | None = None
    rated_load: float | None = None

    def __post_init__(self) -> None:
        if len(self.links) not in JOINT_COUNTS:
            raise InputError(f"expected six or seven links, got {len(self.links)}")
        for names in [link.name for link in self.links], [link.joint for link in self.links]:
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"the name `{twice[0]}` is given twice")
        origins = [*(link.origin for link in self.links), self.flange]
        check_size(origins, [*(f"joint `{link.joint}`" for link in self.links), "the flange"])
        if not (self.base and 2 < self.wrist <= len(self.links)):
            raise InputError("expected capsules for the base, and one of the outer links as the wrist")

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


def check_size(origins: Sequence[Origin], names: Sequence[str]) -> None:
    """Raises InputError, which names the longest, unless a chain of these frames is about as long as an arm."""
    lengths = np.linalg.norm([origin.xyz for origin in origins], axis=1)
    if not REACH[0] <= lengths.sum() <= REACH[1]:
        raise InputError(
            f"the arm is {lengths.sum():.4g} m long, with {names[lengths.argmax()]} {lengths.max():.4g} m from the "
            f"joint before: expected {REACH[0]:g} to {REACH[1]:g} m. Is it in millimetres?"
        )
