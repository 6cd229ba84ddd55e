"""The `steps` of a step file."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from prism_core.pose import Pose
from prism_core.settings.quantities import Count, Number, Radians, Vector, within
from prism_core.settings.rotations import Orientation
from prism_core.settings.schema import Section, unknown, unstated
from prism_core.settings.shapes import Placement, Spot

KINDS = ("move", "home", "pick", "carry", "place", "push", "actuate", "insert")
INNER_KEYS = ("left", "right", "object", "to", "onto", "into", "with", "joint")


class ArmGoal(Orientation):
    """The tip's pose, with z along the tool and any rotation unless one is given, or else the arm's `joints`.

    A pose that is `relative_to` the other arm is in the frame of that one's tip.
    """

    xyz: Vector | None = None
    joints: tuple[Radians, ...] | None = None
    relative_to: Literal["left", "right"] | None = unstated()

    @model_validator(mode="after")
    def _pose_or_joints(self) -> Self:
        if (self.xyz is None) == (self.joints is None) or (
            self.joints is not None and (self.turned or self.relative_to)
        ):
            raise ValueError("expected `xyz`, with a rotation if that matters, or else `joints` alone")
        if self.relative_to and not self.turned:
            raise ValueError("a pose that is `relative_to` the other tip needs its rotation")
        return self

    @property
    def pose(self) -> Pose:
        """Of one with `xyz`."""
        return Pose(np.array(self.xyz, float), self.rotation)


class Move(Section):
    """An arm that is not named stands still, unless the other's goal is relative to it and needs it to move."""

    left: ArmGoal | None = None
    right: ArmGoal | None = None

    @model_validator(mode="after")
    def _names_an_arm(self) -> Self:
        if not (self.left or self.right):
            raise ValueError("expected a goal for `left`, for `right` or for both")
        goals = [each for each in (self.left, self.right) if each]
        if (relative := sum(bool(each.relative_to) for each in goals)) > 1:
            raise ValueError("only one arm's goal can be `relative_to` the other")
        if relative and not all(each.turned or each.joints for each in goals):
            raise ValueError("a goal that the other arm's is `relative_to` needs its rotation")
        return self


class Contact(Section):
    """What the steps that touch something share: the arms to do it `with`, and the most force at a wrist, N."""

    model_config = {"serialize_by_alias": True}  # noqa: RUF012

    arms: Literal["left", "right", "both"] | None = Field(default=None, alias="with")
    force_n: Annotated[Number, within(15, 1000, "newtons")] | None = None


class Pick(Contact):
    """Take an `object` clear of what it rests on, with one gripper `by` one of its bodies if that matters."""

    object: str
    by: str | None = unstated()


class Carry(Pick):
    """Hold it at a pose."""

    to: Spot


class Place(Pick):
    """Leave it at a spot, or anywhere `onto` an object, one of its bodies or a fixture."""

    to: Spot | None = None
    onto: str | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.to is None) == (self.onto is None):
            raise ValueError("expected either `to` or `onto`")
        return self


class Push(Pick):
    """Slide it to a spot."""

    to: Spot


class Actuate(Contact):
    """Move a `joint`, named `OBJECT/JOINT`, to a position in metres or radians."""

    joint: str
    to: Radians


class Insert(Pick):
    """Bring it to a pose in the frame of what it goes `into`."""

    into: str
    to: Placement


class Step(Section):
    """One of the `KINDS`. `file` and `line` say where it was written, and are filled in as it is read."""

    move: Move | None = None
    home: Section | None = None
    pick: Pick | None = unstated()
    carry: Carry | None = unstated()
    place: Place | None = unstated()
    push: Push | None = unstated()
    actuate: Actuate | None = unstated()
    insert: Insert | None = unstated()
    file: str | None = None
    line: Annotated[Count, within(1, 10**6)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_kind(cls, given: Any) -> Any:
        given = {given: None} if isinstance(given, str) else given
        if not isinstance(given, dict):
            return given
        named = [key for key in given if key not in ("file", "line")]
        if strange := [key for key in named if key not in KINDS]:
            hint = ": indent it further, under its step" if strange[0] in INNER_KEYS else ""
            raise ValueError(f"`{strange[0]}` is no step{hint}" if hint else unknown("step", strange[0], KINDS))
        # Stored settings list every kind, and all but one are null.
        if len(kinds := [key for key in named if given[key] is not None] or named) != 1:
            raise ValueError(f"expected one step, received {' and '.join(kinds) or 'none'}: begin each with a dash")
        return given | {kinds[0]: {} if given[kinds[0]] is None else given[kinds[0]]}

    @property
    def kind(self) -> str:
        """Its key."""
        return next(key for key in KINDS if getattr(self, key) is not None)

    @property
    def given(self) -> Any:
        """What stands under that key."""
        return getattr(self, self.kind)
