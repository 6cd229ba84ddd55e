"""Steps in Python, as `kit.steps`. Their arguments are a step file's keys, with `with_` for `with`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from prism_core.settings_file import load_settings
from prism_planner.tasks.step_file import OWN_STEPS, StepFile

Step = dict[str, Any]
Place = Sequence[float] | dict[str, Any]
"""Two or three numbers for `xyz`, or that key with a rotation."""


def job(steps: Sequence[Step], **settings: Any) -> StepFile:
    """A task for a `Planner`. `settings` are a step file's other sections, such as `objects` and `cell`."""
    return StepFile(load_settings(base=settings | {"steps": list(steps)}), OWN_STEPS)


def move(left: Place | None = None, right: Place | None = None) -> Step:
    """Each named arm's tip to a pose, or its `joints` to angles."""
    return {"move": {"left": _place(left), "right": _place(right)}}


def home() -> Step:
    """The arms to their home pose."""
    return {"home": {}}


def pick(name: str, **options: Any) -> Step:
    """Hold an object clear of its support."""
    return _step("pick", options, object=name)


def carry(name: str, to: Place, **options: Any) -> Step:
    """Hold an object at a pose."""
    return _step("carry", options, object=name, to=_place(to))


def place(name: str, to: Place | None = None, onto: str | None = None, **options: Any) -> Step:
    """Leave an object at a spot, or anywhere `onto` another."""
    return _step("place", options, object=name, to=_place(to), onto=onto)


def push(name: str, to: Place, **options: Any) -> Step:
    """Slide an object to a spot."""
    return _step("push", options, object=name, to=_place(to))


def actuate(joint: str, to: float, **options: Any) -> Step:
    """Move `OBJECT/JOINT` to a position, m or rad."""
    return _step("actuate", options, joint=joint, to=to)


def insert(name: str, into: str, to: Place, **options: Any) -> Step:
    """Bring an object to a pose in the frame of another."""
    return _step("insert", options, object=name, into=into, to=_place(to))


def _step(kind: str, options: dict[str, Any], **keys: Any) -> Step:
    return {kind: keys | {key.removesuffix("_"): value for key, value in options.items()}}


def _place(given: Place | None) -> dict[str, Any] | None:
    return given if given is None or isinstance(given, dict) else {"xyz": np.asarray(given).tolist()}
