"""Reads settings from YAML files and `dotted.key=value` assignments."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from prism_core.errors import InputError
from prism_core.robot.robot import SIDES
from prism_core.settings import Settings
from prism_core.settings.arm import ArmFile
from prism_core.settings.schema import MODEL_KEYS, merge, nested, validate, value_at
from prism_core.settings.sections import RULE_IN_FILE
from prism_core.settings.yaml_text import MAX_DEPTH, item_lines, line_of, parse

MAX_BYTES = 100_000


def load_settings(files: Iterable[str | Path] = (), assignments: Iterable[str] = (), base: Any = None) -> Settings:
    """The defaults or `base`, overlaid with each file and then each assignment. Later ones win."""
    files = list(files)
    with naming_lines(files):
        return validate(Settings, read_stated(files, assignments, base))


def read_steps(text: str) -> list[Any]:
    """A list of steps from its YAML, as plain data. It may come from anyone, and no step has a key for a file."""
    if len(text) > MAX_BYTES:
        raise InputError(f"steps: they are over the {MAX_BYTES} bytes allowed")
    steps = parse(text, "steps", ("steps",))
    steps = steps["steps"] if isinstance(steps, dict) and steps.keys() == {"steps"} else steps
    if not (isinstance(steps, list) and steps):
        raise InputError(f"steps: expected a list of them, each after a dash, received {steps!r:.60}")
    if any(isinstance(step, dict) and step.keys() & {"file", "line"} for step in steps):
        raise InputError("steps: a step has no `file` and no `line`")
    return steps


def is_step_file(task: str) -> bool:
    """Whether a task's name is the path of one."""
    return task.lower().endswith((".yaml", ".yml"))


def with_step_file(task: str, files: Iterable[str | Path]) -> list[str | Path]:
    """The settings files for a task. A step file is the first of its own, so that the others win."""
    return [*[Path(task).expanduser()] * is_step_file(task), *files]


def with_steps_of(task: str, settings: Settings) -> Settings:
    """The step file's settings, under those of `settings` that are no defaults, unless these hold its steps already."""
    path = Path(task).expanduser()
    stated = Path(settings.steps[0].file or "") if settings.steps else Path()
    if stated == path.absolute() or (stated.name == path.name and not path.exists()):  # as stored ones may be elsewhere
        return settings
    if not (own := read_stated([path])).get("steps"):
        raise InputError(f"{task} has no `steps`: a step file lists them. Settings alone go with --config")
    changed = _changes(Settings().model_dump(mode="json"), settings.model_dump(mode="json", exclude={"steps"}))
    return validate(Settings, merge(own, changed))


@contextmanager
def naming_lines(files: Sequence[str | Path]) -> Iterator[None]:
    """An InputError about a key that a step file states gets that file's name and line."""
    try:
        yield
    except InputError as error:
        if about := re.match(r"([\w.]+): (?:(?:unknown \w+ '|`)([^'`]*)|(this value is required))?", str(error)):
            keys = about[1].split(".")[: -1 if about[3] else None] * (about[1] != "settings")
            for file in reversed(files):
                with suppress(OSError):
                    text = Path(file).read_bytes()
                    if line := line_of(text, [*keys, about[2]]) or line_of(text, keys):
                        if line_of(text, ["steps"]):
                            raise InputError(f"{file}, line {line}: {error}") from None
                        break
        raise


def read_stated(files: Iterable[str | Path] = (), assignments: Iterable[str] = (), base: Any = None) -> dict[str, Any]:
    """What the user wrote, merged, before any default is filled in. Only the files that it names are checked."""
    layers = [_with_files(_read(Path(file)), Path(file).parent) for file in files]
    stated = reduce(_overlay, layers, base or {})
    for text in assignments:
        stated = _overlay(stated, _with_files(_assignment(text, stated), Path()))
    for keys in MODEL_KEYS:  # last, so that a file is read once, and not at all if a later layer names another model
        if isinstance(model := value_at(stated, *keys), dict):
            field = ".".join(keys)
            stated = merge(stated, nested(field, validate(ArmFile, model, field).model_dump(mode="json")))
    return stated


def _changes(defaults: Any, given: Any) -> Any:
    if not (isinstance(defaults, dict) and isinstance(given, dict)):
        return given
    return {key: _changes(defaults.get(key), value) for key, value in given.items() if value != defaults.get(key)}


def _overlay(earlier: dict[str, Any], layer: dict[str, Any]) -> Any:
    if layer.get("obstacles") == () and earlier.get("obstacles"):  # a bare key must not wipe out an earlier file's
        layer = layer | {"obstacles": earlier["obstacles"]}
    return merge(earlier, layer)


def _with_files(layer: Any, folder: Path) -> Any:
    """Files that a layer names lie beside it. A calibration is read in, so that stored settings need no other file."""

    def text_at(*keys: str) -> str:
        value = value_at(layer, *keys)
        return value if isinstance(value, str) else ""

    def located(name: str) -> Path:
        return (folder / os.path.expanduser(name)).absolute()

    for side in SIDES:
        if (name := text_at("cell", side, "model", "file")) and "content" not in layer["cell"][side]["model"]:
            model = layer["cell"][side]["model"] | {"file": str(located(name))}
            layer = merge(layer, {"cell": {side: {"model": model}}})
        if name := text_at("cell", side, "kinematics"):
            try:
                calibration = _read(located(name)).get("kinematics")
                if not isinstance(calibration, dict):
                    raise InputError(f"{name} has no section `kinematics`: expected a file from ur_calibration")
            except InputError as error:
                raise InputError(f"cell.{side}.kinematics: {error}") from None
            layer = merge(layer, {"cell": {side: {"kinematics": calibration}}})
    objects = value_at(layer, "objects")
    listed = (
        each for each in (value_at(layer, "obstacles"), value_at(layer, "cell", "fixtures")) if isinstance(each, list)
    )
    tools = (value_at(layer, "cell", side, "tool") for side in SIDES)
    for thing in chain(objects.values() if isinstance(objects, dict) else (), tools, *listed):
        if isinstance(name := value_at(thing, "file"), str) and "content" not in thing:
            thing["file"] = str(located(name))
    if rule := re.fullmatch(RULE_IN_FILE, text_at("planner", "optimizer")):
        layer = merge(layer, {"planner": {"optimizer": f"{located(rule[1])}:{rule[2]}"}})
    if (scene := text_at("task", "scene")).endswith(".py") or is_step_file(scene):
        layer = merge(layer, {"task": {"scene": str(located(scene))}})
    return layer


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is over the {MAX_BYTES} bytes allowed for a settings file")
    content = parse(text, str(path))
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: expected sections such as 'limits:', received {content!r:.60}")
    if content and isinstance(steps := content.get("steps"), list):
        for index, (step, line) in enumerate(zip_longest(steps, item_lines(text, "steps"))):
            if isinstance(step := {step: None} if isinstance(step, str) else step, dict):
                steps[index] = step | {"file": str(path.absolute()), "line": line}
    return content or {}


def _assignment(text: str, earlier: dict[str, Any]) -> Any:
    path, equals, value = text.partition("=")
    keys = tuple(path.strip().split("."))
    if not equals or not all(keys) or len(keys) > MAX_DEPTH:
        raise InputError(f"expected dotted.key=value, received {text!r:.80}")
    parsed = parse(value, path, keys)
    if keys[:-1] in MODEL_KEYS and isinstance(model := value_at(earlier, *keys[:-1]), dict):  # its file, or its flange
        return nested(".".join(keys[:-1]), {key: model.get(key) for key in ("file", "flange")} | {keys[-1]: parsed})
    return nested(path.strip(), parsed)
