"""Poses and shapes as the settings give them."""

import base64
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from prism_core.compound import Compound
from prism_core.pose import Floats, Pose
from prism_core.settings.quantities import Coordinate, Length, Number, Vector, within
from prism_core.settings.rotations import Orientation
from prism_core.settings.schema import KeyProblem, Section, about, matching, unknown, unstated
from prism_core.solids import Solids

DIMENSIONS = {"box": ["size"], "sphere": ["radius"], "capsule": ["radius", "length"], "cylinder": ["radius", "length"]}
MOST_PARTS = 256  # convex ones, of one file
Name = Annotated[str, matching(r"[A-Za-z][A-Za-z0-9_]{0,63}", "up to 64 of A-Z, a-z, 0-9 and _, a letter first")]
Figure = Annotated[float, within(-1e9, 1e9)]  # of a file, which MuJoCo has checked
Scale = Annotated[Number, within(1e-4, 1e3)]
Speed = Annotated[Number, within(-5, 5, "m/s")]


class _Position(Section):
    xyz: Vector


class Placement(Orientation, _Position):  # in this order `xyz` is dumped first, as the keys of stored journals have it
    """A pose: the position `xyz`, and a rotation."""

    @property
    def pose(self) -> Pose:
        """The same as arrays."""
        return Pose(np.array(self.xyz, float), self.rotation)


class Spot(Orientation):
    """A place for an object. With two numbers in `xyz`, it rests on whatever is there."""

    xyz: Annotated[tuple[Coordinate, ...], Field(min_length=2, max_length=3)]


class Primitive(Section):
    """A box of full extents `size`, a sphere, or along z a cylinder, or a capsule whose straight part is `length`."""

    shape: str | None = None
    size: tuple[Length, Length, Length] | None = None
    radius: Length | None = None
    length: Length | None = None


class Geom(Primitive, Placement):
    """One convex part: a primitive, or the hull of `vertices`, which are single-precision metres in base 64."""

    shape: Literal["box", "sphere", "capsule", "cylinder", "convex"]
    vertices: str | None = unstated()

    @classmethod
    def hull_of(cls, points: Floats) -> Self:
        """From (n, 3)."""
        return cls(xyz=(0, 0, 0), shape="convex", vertices=base64.b64encode(points.astype("<f4").tobytes()).decode())

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.shape != "convex":
            check_dimensions(self)
        elif not (np.isfinite(self.points).all() and np.linalg.matrix_rank(self.points - self.points[:1]) == 3):
            raise ValueError("its vertices are damaged")
        return self

    @property
    def points(self) -> Floats:
        """(n, 3) the `vertices`."""
        return np.frombuffer(base64.b64decode(self.vertices or ""), "<f4").reshape(-1, 3).astype(float)

    def placed(self, frame: Pose, factor: float = 1.0) -> "Geom":
        """Larger by a factor about its frame's origin, and given in the parent of that `frame`."""
        pose = frame @ Pose(factor * self.pose.position, self.pose.rotation)
        if self.shape == "convex":
            return self.hull_of(pose.apply(factor * self.points))
        lengths = {key: np.multiply(factor, getattr(self, key)).tolist() for key in DIMENSIONS[self.shape]}
        return Geom(shape=self.shape, xyz=pose.position.tolist(), wxyz=pose.wxyz.tolist(), **lengths)


class JointContent(BaseModel, frozen=True, allow_inf_nan=False):
    """A hinge or a slide, in its body's frame. `dynamics` are MuJoCo's attributes of those names."""

    name: str
    kind: Literal["hinge", "slide"]
    axis: tuple[Figure, Figure, Figure]
    anchor: tuple[Figure, Figure, Figure]
    range: tuple[Figure, Figure] | None
    dynamics: dict[Literal["ref", "damping", "frictionloss", "stiffness", "springref", "armature"], Figure]


class BodyContent(BaseModel, frozen=True, allow_inf_nan=False):
    """One body of a file. The first is the root, which has no `parent`.

    Attributes:
        origin: In its parent's frame.
        mass, centre, inertia: kg, its centre, and (3, 3) about that, as the file gives them. No mass is 0.
    """

    name: str
    parent: str | None = None
    origin: Placement = Placement(xyz=(0, 0, 0))
    joint: JointContent | None = None
    mass: Figure = 0.0
    centre: tuple[Figure, Figure, Figure] = (0, 0, 0)
    inertia: tuple[tuple[Figure, Figure, Figure], ...] = ((0, 0, 0),) * 3
    geoms: tuple[Geom, ...] = ()


class Content(BaseModel, frozen=True, allow_inf_nan=False):
    """What was read from a `file` at a `scale`, so that stored settings need no other file."""

    file: str
    scale: Figure
    friction: Figure = 1.0
    bodies: Annotated[tuple[BodyContent, ...], Field(min_length=1)]

    @property
    def frames(self) -> dict[str, Pose]:
        """Each body's in the root's, with the joints as the file leaves them."""
        frames: dict[str, Pose] = {}
        for body in self.bodies:
            frames[body.name] = frames[body.parent] @ body.origin.pose if body.parent is not None else Pose.at()
        return frames

    @property
    def parts(self) -> tuple[Geom, ...]:
        """All of them, in the root's frame."""
        frames = self.frames
        return tuple(geom.placed(frames[body.name]) for body in self.bodies for geom in body.geoms)


class FromFile(Section):
    """MJCF, URDF, STL or OBJ, whose lengths times `scale` are metres."""

    file: str | None = unstated()
    scale: Scale | None = unstated()
    content: Content | None = unstated()

    @model_validator(mode="before")
    @classmethod
    def _read(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("file"), str | Path):
            return given
        with about("scale"):
            file, scale = str(given["file"]), float(given.get("scale") or 1)
        known = dict(content) if isinstance(content := given.get("content"), dict | Content) else {}
        if (known.get("file"), known.get("scale")) == (file, scale):
            return given
        from prism_core.object_files import read_object  # it brings MuJoCo, which a bridge does without

        with about("file"):
            return given | {"file": file, "content": read_object(file, scale)}


def check_dimensions(primitive: Primitive) -> None:
    """Raises ValueError unless it has those of its shape, and no others."""
    if primitive.shape not in DIMENSIONS:
        raise KeyProblem("shape", unknown("shape", primitive.shape, DIMENSIONS))
    needed = DIMENSIONS[primitive.shape]
    if (given := [key for key in ("size", "radius", "length") if getattr(primitive, key) is not None]) != needed:
        raise ValueError(
            f"a {primitive.shape} takes {' and '.join(needed)}, received {' and '.join(given) or 'neither'}"
        )


def parts_of(given: Any) -> tuple[Geom, ...]:
    """Of what is a `Primitive` or `FromFile`, in its own frame. Raises ValueError if it is both, or neither."""
    stated = {key: value for key in Primitive.model_fields if (value := getattr(given, key)) is not None}
    if given.content is None:
        if "shape" not in stated or given.scale:
            raise ValueError("expected a `shape` with its dimensions, or a `file` with any `scale`")
        check_dimensions(given)
        return (Geom(xyz=(0, 0, 0), **stated),)
    if stated:
        raise ValueError(f"give `file` or `{min(stated)}`, not both")
    return given.content.parts


class _Named(Placement):
    name: Name


class Shape(FromFile, Primitive, _Named):
    """A fixture or an obstacle, or a part of a task's object: a primitive, or all that a file holds."""

    @model_validator(mode="after")
    def _has_parts(self) -> Self:
        parts_of(self)
        return self

    @cached_property
    def compound(self) -> Compound:
        """In its own frame."""
        return Compound(parts_of(self))

    @property
    def parts(self) -> list[Geom]:
        """Where it stands."""
        return [part.placed(self.pose) for part in parts_of(self)]

    @property
    def solids(self) -> Solids:
        """Those that contain it where it stands."""
        return self.compound.solids.carried_by(self.pose)


class Obstacle(Shape):
    """If `tracked`, its pose comes from observations. `velocity` (m/s) moves it in simulation, and tracks it."""

    tracked: bool = False
    velocity: tuple[Speed, Speed, Speed] | None = None
