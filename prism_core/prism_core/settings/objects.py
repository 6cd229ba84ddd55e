"""The `objects` section of the settings: where each one's poses come from, and in a step file what it is."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from prism_core.settings.quantities import Friction, Number, OneOrRange, Stiffness, metres, within
from prism_core.settings.rotations import Angles, as_rpy
from prism_core.settings.schema import KeyProblem, Section, Topic, matching, unknown, unstated
from prism_core.settings.shapes import FromFile, Length, Placement, Spot, parts_of

Offset = Annotated[Number, metres(-0.5, 0.5)]
Spread = Annotated[Number, metres(0, 2)]
Kilograms = Annotated[Number, within(0.001, 50, "kilograms")]


class StoredAsRpy(Section):
    """Takes a rotation in any form."""

    @model_validator(mode="before")
    @classmethod
    def _any_rotation(cls, given: Any) -> Any:
        return as_rpy(given)


class PoseSource(StoredAsRpy):
    """A `topic`, or a `frame` of TF. `offset` and `rpy_deg` place the object in its marker's frame."""

    topic: Topic | None = None
    frame: Annotated[str, matching(r"\S{1,200}", "a frame's name, with no spaces")] | None = unstated()
    offset: tuple[Offset, Offset, Offset] = (0, 0, 0)
    rpy_deg: Angles = (0, 0, 0)
    position_only: bool = False
    max_age_s: Annotated[Number, within(0.005, 10, "seconds")] = 0.15
    own_clock: bool = False
    repeats_mean_lost: bool = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.topic and self.frame:
            raise ValueError("give its `topic` or its `frame`, not both")
        return self


class Start(Spot):
    """In simulation, each seed moves it by up to `spread` in x and y, and turns it by up to `yaw_spread_deg`."""

    spread: tuple[Spread, Spread] = (0, 0)
    yaw_spread_deg: Annotated[Number, within(0, 180, "degrees")] = 0


class ObjectSettings(FromFile, PoseSource):
    """docs/objects.md describes each key. With neither `file` nor `shape`, it is only the source of some poses."""

    shape: str | None = unstated()
    size: tuple[Length, Length, Length] | None = unstated()
    radius: Length | None = unstated()
    length: Length | None = unstated()
    mass: Annotated[tuple[Kilograms, Kilograms], *OneOrRange] | None = unstated()
    friction: Friction | None = unstated()
    stiffness: Stiffness | None = unstated()
    squeeze_n: Annotated[Number, within(10, 235, "newtons")] | None = unstated()
    fixed: bool | None = unstated()
    tracked: bool | None = unstated()
    start: Start | None = unstated()
    joints: dict[str, Annotated[Number, within(-7, 7, "radians")]] | None = unstated()
    grasps: Annotated[tuple[Placement, ...], Field(min_length=1, max_length=64)] | None = unstated()

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if not self.described:
            return self
        parts_of(self)
        bodies = self.content.bodies if self.content else ()
        if not (self.fixed or self.mass or sum(each.mass for each in bodies)):
            raise ValueError(f"{self.file or 'it'} has no mass: give `mass` in kilograms, or say `fixed: true`")
        if self.tracked is False and not self.fixed:
            raise KeyProblem("tracked", "an object that is not `fixed` must be tracked")
        if self.fixed and not (self.start or self.is_tracked):
            raise ValueError("it is `fixed`, so give its `start`, or a `topic` that tracks it")
        known = {each.joint.name: each.joint.range for each in bodies if each.joint}
        for name, value in (self.joints or {}).items():
            if name not in known:
                raise KeyProblem("joints", unknown("joint", name, known) if known else "it has none")
            if (ends := known[name]) and not ends[0] - 1e-6 <= value <= ends[1] + 1e-6:
                raise KeyProblem(f"joints.{name}", f"expected {ends[0]:g} to {ends[1]:g}, received {value:g}")
        return self

    @property
    def described(self) -> bool:
        """Whether it says what the object is."""
        return any(getattr(self, key) is not None for key in type(self).model_fields.keys() - PoseSource.model_fields)

    @property
    def is_tracked(self) -> bool:
        """Whether poses of its root must come."""
        return not self.fixed or bool(self.tracked or self.topic or self.frame)
