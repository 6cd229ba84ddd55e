"""The numbers in the settings. Each has a unit and a physical range, and a refusal names the unit likely meant."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

DEGREE = math.pi / 180

# For each unit, those that people type in its place, with their size in it.
MISTAKEN_UNITS: dict[str, dict[str, float]] = {
    "metres": {"millimetres": 1e-3, "centimetres": 1e-2},
    "m/s": {"millimetres/s": 1e-3},
    "radians": {"degrees": DEGREE},
    "rad/s": {"degrees/s": DEGREE},
    "rad/s²": {"degrees/s²": DEGREE},
    "rad/s³": {"degrees/s³": DEGREE},
    "seconds": {"milliseconds": 1e-3},
    "periods of 50 ms": {"milliseconds": 1 / 50, "seconds": 20},
    "kilograms": {"grams": 1e-3},
    "newtons": {"kilograms of force": 9.81},
    "N/m": {"N/mm": 1e3},
    "as a share": {"per cent": 1e-2},
}


def as_typed(value: Any) -> Any:
    """Text such as 045, 1_000 or 0x1f comes from YAML as it was typed, since only the schema knows it for a number."""
    if isinstance(value, bool):  # pydantic would take these for 1 and 0
        raise ValueError(f"expected a number, received {value}")
    if not isinstance(value, str):
        return value
    try:
        return int(value, 0) if re.match("0[xob]", value) else float(value)
    except ValueError:
        advice = "with a decimal point" if re.fullmatch(r"[-+]?\d+,\d+", value) else "in plain digits, with no unit"
        raise ValueError(f"expected a number {advice}, received {value!r:.60}") from None


Number = Annotated[float, BeforeValidator(as_typed)]
Count = Annotated[int, BeforeValidator(as_typed)]


@dataclass(frozen=True)
class Range:
    """A check of one number. Both ends are allowed."""

    least: float
    most: float
    unit: str = ""

    def __call__(self, value: float) -> float:
        """The value itself. Raises ValueError if it lies outside."""
        if self.least <= value <= self.most:
            return value
        likely = [
            f"{name} ({value * size:.3g} {self.unit})"
            for name, size in MISTAKEN_UNITS.get(self.unit, {}).items()
            if abs(value) < 1e12 and self.least <= value * size <= self.most
        ]
        expected = f"{round(self.least, 6):.10g} to {round(self.most, 6):.10g} {self.unit}".rstrip()
        hint = f": is that {' or '.join(likely)}?" if likely else ""
        raise ValueError(f"expected {expected}, received {str(value).removesuffix('.0'):.30}{hint}")


def within(least: float, most: float, unit: str = "") -> AfterValidator:
    """For `Annotated[Number, ...]`. Both ends are allowed."""
    return AfterValidator(Range(least, most, unit))


def metres(least: float, most: float) -> AfterValidator:
    """`within`, for a length."""
    return within(least, most, "metres")


def _not_radians(degrees: float) -> float:
    """Any angle in radians is also one in degrees. What gives it away is a simple part of π, rounded or cut short."""
    decimals = -int(Decimal(repr(degrees)).as_tuple().exponent)
    last_digit = max(10.0**-decimals, 1e-6)
    for step, decimals_needed in ((45, 2), (30, 3)):
        meant = step * round(degrees / DEGREE / step)
        short_by = abs(meant * DEGREE) - abs(degrees)
        if 0 < abs(meant) <= 360 and decimals >= decimals_needed and -last_digit / 2 <= short_by < last_digit:
            raise ValueError(
                f"expected degrees, received {degrees}: is that radians ({meant} degrees)? "
                f"If it is degrees, write {degrees:.1f}"
            )
    return degrees


Degrees = Annotated[Number, within(-360, 360, "degrees"), AfterValidator(_not_radians)]
JOINT_ANGLES = Range(-7, 7, "radians")  # a whole turn, however it is rounded
Radians = Annotated[Number, AfterValidator(JOINT_ANGLES)]
Share = Annotated[Number, within(0.0001, 1, "as a share")]
Coordinate = Annotated[Number, metres(-10, 10)]
Length = Annotated[Number, metres(0.0001, 10)]
Vector = tuple[Coordinate, Coordinate, Coordinate]


def _as_pair(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"expected one number or [least, most], received {list(pair)}")
    return pair


Coefficient = Annotated[Number, within(0.01, 3)]
OneOrRange = BeforeValidator(_as_pair), AfterValidator(_ordered)
Friction = Annotated[tuple[Coefficient, Coefficient], *OneOrRange]
Stiffness = Annotated[Number, within(300, 1e5, "N/m")]
