"""What an arm carries, as the settings give it."""

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import model_validator

from prism_core.robot.model import Origin
from prism_core.robot.tools import FRANKA_HAND, HAND_E, PALM, RIGID, ROBOTIQ_2F85, Tool, ToolType
from prism_core.settings.quantities import Degrees, Number, metres, within
from prism_core.settings.rotations import as_angles
from prism_core.settings.schema import KeyProblem, about, unstated
from prism_core.settings.shapes import FromFile, Placement
from prism_core.settings.tool_shape import capsules_around

FIGURES = {"type", "yaw_deg", "length", "mass", "speed", "force"}


class ToolSettings(FromFile):
    """What is left out is the type's own, and a type that is left out is the task's.

    `yaw_deg` turns the tool about tool0's z. At 0, as when it is left out, a gripper closes along tool0's x.
    A `rigid` tool is the shape in a `file`, whose frame is the flange's. Its `tip` is a pose in that frame.
    """

    type: ToolType | None = None
    yaw_deg: Degrees | None = None
    length: Annotated[Number, metres(0.08, 0.4)] | None = None
    mass: Number | None = None  # its range goes by the arm
    speed: Annotated[Number, within(0.02, 0.15, "m/s")] | None = None
    force: Annotated[Number, within(20, 235, "newtons")] | None = None
    tip: Placement | None = unstated()

    @model_validator(mode="before")
    @classmethod
    def _any_rotation(cls, given: Any) -> Any:
        angles = as_angles(given)
        if angles is not given and any([angles.pop("roll_deg"), angles.pop("pitch_deg")]):
            raise ValueError("a tool turns about the flange's z alone: expected no roll and no pitch")
        return angles

    @model_validator(mode="after")
    def _own_shape(self) -> Self:
        if self.type != "rigid":
            if stated := [key for key in ("file", "scale", "tip") if getattr(self, key)]:
                raise KeyProblem(stated[0], "it is for a tool of `type: rigid`")
        elif not (self.content and self.mass):
            raise ValueError("a rigid tool needs its `file`, and its `mass` in kilograms")
        elif self.tip and self.length:
            raise ValueError("give its `tip`, or the `length` to a tip on the flange's z, not both")
        elif any(body.joint for body in self.content.bodies):
            raise KeyProblem("file", "it has a joint, so it is not rigid")
        else:
            with about("file"):
                capsules_around(self.content.parts)
        return self

    def tool(self, default: Tool) -> Tool:
        """In a task whose own is `default`."""
        models = default, PALM, HAND_E, ROBOTIQ_2F85, FRANKA_HAND, RIGID
        model = next(each for each in models if self.type in (None, each.type))
        return replace(
            model,
            **self.model_dump(include=FIGURES, exclude_none=True),
            capsules=capsules_around(self.content.parts) if self.content else (),
            own_tip=Origin.of(self.tip.pose) if self.tip else None,
        )
