"""Reads settings from YAML files and `dotted.key=value` assignments."""

import os
import re
from collections.abc import Iterable
from functools import reduce
from pathlib import Path
from typing import Any

from prism_core.errors import InputError
from prism_core.robot.robot import SIDES
from prism_core.settings import Settings
from prism_core.settings.arm import ArmFile
from prism_core.settings.schema import MODEL_KEYS, merge, nested, validate, value_at
from prism_core.settings.sections import RULE_IN_FILE
from prism_core.settings.yaml_text import MAX_DEPTH, parse

MAX_BYTES = 100_000


def load_settings(files: Iterable[str | Path] = (), assignments: Iterable[str] = (), base: Any = None) -> Settings:
    """The defaults or `base`, overlaid with each file and then each assignment. Later ones win."""
    return validate(Settings, read_stated(files, assignments, base))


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
    if rule := re.fullmatch(RULE_IN_FILE, text_at("planner", "optimizer")):
        layer = merge(layer, {"planner": {"optimizer": f"{located(rule[1])}:{rule[2]}"}})
    if (scene := text_at("task", "scene")).endswith(".py"):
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
