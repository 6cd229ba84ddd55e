"""What is tuned, and between which bounds. The search sees a unit cube, whose axes are logarithmic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from prism_core.errors import InputError
from prism_core.pose import Floats
from prism_core.settings import Settings
from prism_core.settings.schema import merge, nested, unknown
from prism_planner.tasks.jobs import Job, terms_by_phase

SETTING_SPREAD = 4.0
# These guard against collisions, crushing, spills and broken limits. A few episodes seldom show any of those, so the
# search would trade them for speed.
SAFETY_TERMS = {"clearance", "centred", "funnel", "hands_off", "undisturbed", "collision", "payload_collision"}
SAFETY_TERMS |= {"grip", "twist", "coupling", "internal_force", "level", "singularity", "headroom", "tool_headroom"}


@dataclass(frozen=True)
class Axis:
    """One number, which sets all these dotted `keys` of the settings. It is whole if `start` is."""

    name: str
    keys: tuple[str, ...]
    start: float
    low: float
    high: float

    @property
    def guards(self) -> bool:
        """Whether it is a safety term's weight."""
        return self.keys[0].startswith("weights.") and self.keys[0].rpartition(".")[2] in SAFETY_TERMS


class Space:
    """A safety term is searched from its start upward, and is left out if that is the top of its range."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self._floors = {axis.name: axis.start for axis in axes if axis.guards}
        raised = (replace(axis, low=axis.start) if axis.guards else axis for axis in axes)
        self.axes = [axis for axis in raised if axis.low < axis.high]
        if not self.axes:
            raise InputError("there is nothing to tune: every weight is zero, fixed, or a safety term's at its highest")
        self._low, self._high = np.log([(axis.low, axis.high) for axis in self.axes]).T

    @property
    def start(self) -> dict[str, float]:
        """Each axis's value before tuning, by name."""
        return {axis.name: axis.start for axis in self.axes}

    def values(self, point: Floats) -> dict[str, float]:
        """To four digits, so that the saved weights are exactly those that were tried."""
        numbers = zip(self.axes, np.exp(self._low + point * (self._high - self._low)).tolist(), strict=True)
        return self.safe({a.name: round(x) if isinstance(a.start, int) else float(f"{x:.4g}") for a, x in numbers})

    def safe(self, values: dict[str, float]) -> dict[str, float]:
        """With no safety term below its start. Journals of 0.2.0 hold trials that have one."""
        return {name: max(value, self._floors.get(name, value)) for name, value in values.items()}

    def point(self, values: dict[str, float]) -> Floats:
        """(axes,) where these values lie in the unit cube."""
        return (np.log([values[axis.name] for axis in self.axes]) - self._low) / (self._high - self._low)

    def layer(self, values: dict[str, float]) -> dict[str, Any]:
        """As sections of settings."""
        return reduce(merge, (nested(key, values[axis.name]) for axis in self.axes for key in axis.keys), {})

    def settings(self, base: Settings, values: dict[str, float]) -> Settings:
        """`base` with these values."""
        return base.overlaid(self.layer(values))


def space_of(job: Job, settings: Settings, also: Sequence[str], fixed: Sequence[str], per_phase: bool) -> Space:
    """The job's weights but for those that are zero or `fixed`, and the planner's settings that `also` names.

    Unless `per_phase`, a term that has one weight in several phases keeps one. Its declared range is widened to
    include its start.
    """
    groups: dict[tuple[Any, ...], list[str]] = {}
    phases = terms_by_phase({job.name: job})
    names = {name: None for terms in phases.values() for name in terms}
    for name in set(fixed) - names.keys():
        raise InputError(f"--fix: {unknown('term', name, names)}")
    for phase, terms in phases.items():
        for name, term in terms.items():
            start = float(max((settings.weights.get(phase) or {}).get(name, term.default), term.least))
            if start > 0 and name not in fixed and 0 < term.range[0] < term.range[1]:
                groups.setdefault((name, start, *term.range, per_phase and phase), []).append(phase)
    axes = []
    for (name, start, low, high, _), members in groups.items():
        label = name if sum(key[0] == name for key in groups) == 1 else f"{members[0]}.{name}"
        keys = tuple(f"weights.{phase}.{name}" for phase in members)
        axes.append(Axis(label, keys, start, min(low, start), min(max(high, start), 1e6)))
    space = Space(axes + [_setting_axis(text, settings) for text in dict.fromkeys(also)])
    for corner in (0.0, 1.0):
        try:
            space.settings(settings, space.values(np.full(len(space.axes), corner)))
        except InputError as error:
            raise InputError(f"--also: give a range as KEY=LOW:HIGH, since at its end {error}") from None
    return space


def _setting_axis(text: str, settings: Settings) -> Axis:
    key, _, bounds = text.partition("=")
    known = _numbers(settings.planner.model_dump(), "planner")
    if key not in known:
        raise InputError(f"--also: {unknown('setting', key, known)}")
    start = known[key]
    try:
        low, high = map(float, bounds.split(":")) if bounds else (start / SETTING_SPREAD, start * SETTING_SPREAD)
    except ValueError:
        low = high = 0
    if not (0 < low < high < np.inf and start > 0):
        raise InputError(f"--also: expected KEY or KEY=LOW:HIGH with 0 < LOW < HIGH, received {text!r:.80}")
    return Axis(key, (key,), start, min(low, start), max(high, start))


def _numbers(section: dict[str, Any], path: str) -> dict[str, float]:
    found: dict[str, float] = {}
    for key, value in section.items():
        if isinstance(value, dict):
            found |= _numbers(value, f"{path}.{key}")
        elif type(value) in (int, float):
            found[f"{path}.{key}"] = value
    return found
