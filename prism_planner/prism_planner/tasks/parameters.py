"""What the `task` section of the settings may hold. Each task narrows these to its own."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from prism_core.settings.quantities import Friction as Friction
from prism_core.settings.quantities import Number, OneOrRange, Radians, Stiffness, metres, within
from prism_core.settings.schema import Section
from prism_core.settings.shapes import Placement


def _as_cube(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value, value)


Kilograms = Annotated[Number, within(0.005, 10, "kilograms")]
Mass = Annotated[tuple[Kilograms, Kilograms], *OneOrRange]
Extent = Annotated[Number, metres(0.01, 0.6)]
Size = Annotated[tuple[Extent, Extent, Extent], BeforeValidator(_as_cube)]
Seconds = Annotated[Number, within(0.002, 3600, "seconds")]


class Material(Section):
    """What every payload has. Each task gives its own sizes and defaults."""

    mass: Mass = (0.1, 0.4)
    friction: Friction = (0.8, 1.2)
    stiffness: Stiffness | None = None

    @property
    def material(self) -> dict[str, Any]:
        """As arguments of a `Payload`."""
        return {name: getattr(self, name) for name in Material.model_fields}


class Parameters(Section):
    """A start or goal that is left out is drawn for each seed."""

    start: Placement | None = None
    goal: Placement | None = None
    start_joints: tuple[Radians, ...] | None = None  # in simulation
    time_limit_s: Seconds = 30.0
    squeeze_n: Annotated[Number, within(10, 235, "newtons")] | None = None  # above what counts as holding
