"""What every section of the settings shares: strict keys, finite numbers, and errors that name the field."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from prism_core.errors import InputError
from prism_core.robot.robot import SIDES
from prism_core.settings.quantities import Number as Number
from prism_core.settings.quantities import metres as metres

ANGLE_KEYS = ("roll_deg", "pitch_deg", "yaw_deg")
ROTATION_FORMS = (ANGLE_KEYS, ("rpy_deg",), ("wxyz",))  # the last key of each states a rotation by itself
ARM_KEYS = [("cell", side) for side in SIDES]
MODEL_KEYS = [(*arm, "model") for arm in ARM_KEYS]


class KeyProblem(ValueError):
    """For a section's validator to blame one key, dotted from that section on."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


@contextmanager
def about(key: str, lead_in: str = "") -> Iterator[None]:
    """Blames `key` for a ValueError."""
    try:
        yield
    except ValueError as error:
        raise KeyProblem(key, f"{lead_in}{error}") from None


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that is not among `known`, with the nearest one."""
    choices = list(known)
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"expected one of: {', '.join(choices)}"
    return f"unknown {what} {name!r}; {hint}"


def matching(pattern: str, in_words: str) -> AfterValidator:
    """For `Annotated[str, ...]`."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"expected {in_words}, received {text!r:.80}")
        return text

    return AfterValidator(check)


TOPIC = r"(?a)/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*"
Topic = Annotated[str, matching(TOPIC, "a ROS topic, such as /tracker/pose")]


def unstated() -> Any:
    """The default of a key that is stored only where it is given."""
    return Field(default=None, exclude_if=lambda value: value is None)


class Section(BaseModel):
    """Frozen, with no unknown key. A key that is null takes its default, unless it is in `null_is_a_value`."""

    null_is_a_value: ClassVar[tuple[str, ...]] = ()
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, validate_default=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if str(key).isdigit():  # {mass: 0,5} is two keys
                raise ValueError(f"unknown key {key!r}; is that a decimal comma? Write a point")
            if key not in (known := [field.alias or name for name, field in cls.model_fields.items()]):
                raise ValueError(unknown("key", key, known))
        return {key: value for key, value in given.items() if value is not None or key in cls.null_is_a_value}


SectionT = TypeVar("SectionT", bound=Section)


def validate(section: type[SectionT], given: object, path: str = "") -> SectionT:
    """Build a section from plain data. `path` is where it stands in the settings, for the error."""
    try:
        return section.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        keys = [key for key in (path, *_as_written(first["loc"], given)) if key]
        field = ".".join(keys) or "settings"
        if isinstance(problem := first.get("ctx", {}).get("error"), KeyProblem):
            raise InputError(".".join([*keys, str(problem)])) from None
        if first["type"] == "value_error":
            raise InputError(f"{field}: {problem}") from None
        if first["type"] == "missing":
            raise InputError(f"{field}: this value is required") from None
        expected = "Input should be a section of keys" if first["type"] == "model_type" else first["msg"]
        raise InputError(f"{field}: {expected}, received {first['input']!r:.80}") from None


def _as_written(location: Iterable[str | int], given: Any) -> Iterator[str]:
    """An error's location, without the index of a list that was written as one value."""
    for step in location:
        if isinstance(step, str):
            given = given.get(step) if isinstance(given, dict) else None
        elif not isinstance(given, list | tuple):
            return
        elif step < len(given):
            given = given[step]
        yield str(step)


def merge(earlier: Any, later: Any, at: tuple[str, ...] = ()) -> Any:
    """Lay `later` over `earlier`, which stand `at` these keys of the settings.

    Sections merge key by key, and an empty one changes nothing. Lists, an arm's model and a rotation that is written in
    another form are replaced whole, and an arm that is null is gone.
    """
    if not isinstance(earlier, dict):
        return later
    if later is None:
        return None if at in ARM_KEYS else earlier
    if not isinstance(later, dict) or at in MODEL_KEYS:
        return later
    if forms := [form for form in ROTATION_FORMS if later.get(form[-1]) is not None]:
        outdated = {key for form in ROTATION_FORMS if form not in forms for key in form}
        earlier = {key: value for key, value in earlier.items() if key not in outdated}
    return earlier | {key: merge(earlier.get(key), value, (*at, key)) for key, value in later.items()}


def value_at(settings: Any, *keys: str) -> Any:
    """What plain data holds under these keys, or None."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def nested(dotted_key: str, value: Any) -> Any:
    """("a.b", 1) as {"a": {"b": 1}}."""
    for key in reversed(dotted_key.split(".")):
        value = {key: value}
    return value
