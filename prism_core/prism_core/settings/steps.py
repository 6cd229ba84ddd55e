"""The `steps` of a step file."""

from typing import Annotated, Any, Self

from pydantic import model_validator

from prism_core.settings.quantities import Count, Radians, Vector, within
from prism_core.settings.rotations import Orientation
from prism_core.settings.schema import Section, unknown

KINDS = ("move", "home")


class ArmGoal(Orientation):
    """The tip's pose, with z along the tool and any rotation unless one is given, or else the arm's `joints`."""

    xyz: Vector | None = None
    joints: tuple[Radians, ...] | None = None

    @model_validator(mode="after")
    def _pose_or_joints(self) -> Self:
        if (self.xyz is None) == (self.joints is None) or (self.joints is not None and self.turned):
            raise ValueError("expected `xyz`, with a rotation if that matters, or else `joints` alone")
        return self

    @property
    def turned(self) -> bool:
        """Whether it states a rotation."""
        return any(getattr(self, key) is not None for key in Orientation.model_fields)


class Move(Section):
    """An arm that is not named stands still."""

    left: ArmGoal | None = None
    right: ArmGoal | None = None

    @model_validator(mode="after")
    def _names_an_arm(self) -> Self:
        if not (self.left or self.right):
            raise ValueError("expected a goal for `left`, for `right` or for both")
        return self


class Step(Section):
    """One of the `KINDS`. `file` and `line` say where it was written, and are filled in as it is read."""

    move: Move | None = None
    home: Section | None = None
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
            hint = ": indent it further, under its step" if strange[0] in Move.model_fields else ""
            raise ValueError(f"`{strange[0]}` is no step{hint}" if hint else unknown("step", strange[0], KINDS))
        # Stored settings list every kind, and all but one are null.
        if len(kinds := [key for key in named if given[key] is not None] or named) != 1:
            raise ValueError(f"expected one step, received {' and '.join(kinds) or 'none'}: begin each with a dash")
        return given | {kinds[0]: {} if given[kinds[0]] is None else given[kinds[0]]}

    @property
    def kind(self) -> str:
        """Its key."""
        return next(key for key in KINDS if getattr(self, key) is not None)
