"""A job as the user changes it in the view: what can be dragged, and the settings that say where it is now."""

from typing import Any

import numpy as np
import yaml

from prism_core.pose import Floats
from prism_core.settings import Settings
from prism_core.settings.schema import validate
from prism_planner import Planner
from prism_planner.world.episode import Episode

Key = str | int
"""The name of an object, or the index of a step."""


def places(planner: Planner) -> dict[Key, Floats]:
    """(3,) where each loose object of a step file starts, and each spot to which a step brings one."""
    objects, steps = planner.task.scene.objects, planner.settings.steps
    found: dict[Key, Floats] = {
        n: at.position for n, at in planner.layout.starts.items() if steps and not objects[n].mounted
    }
    for index, step in enumerate(steps or ()):
        if step.kind in ("carry", "place", "push") and step.given.to:
            found[index] = np.array([*step.given.to.xyz, 0][:3], float)
    return found


def moved(planner: Planner, key: Key, position: Floats) -> Planner:
    """With one of the `places` elsewhere. What rested still does. Raises InputError for a place out of range."""
    stated, xyz = planner.settings.model_dump(mode="json"), np.round(position, 3).tolist()
    if isinstance(key, str):
        start = {"xyz": xyz[:2], "wxyz": planner.layout.starts[key].wxyz.round(6).tolist()}
        stated["objects"][key]["start"] = start
    else:
        kind = (planner.settings.steps or ())[key].kind
        to = stated["steps"][key][kind]["to"]
        to["xyz"] = xyz[: len(to["xyz"]) if kind == "carry" else 2]
    return Planner(planner.task.source, validate(Settings, stated))


def as_file(episode: Episode, weights: dict[str, Any]) -> str:
    """YAML of all that differs from the defaults, with the goal and the obstacles where they are now."""
    planner, trial = episode.planner, episode.trial
    stated: dict[str, Any] = planner.settings.model_dump(mode="json", exclude_defaults=True) | {"weights": weights}
    for each in stated.get("obstacles", ()):
        each["xyz"] = trial.plant.origins[each["name"]].round(3).tolist()
        if not any(each["velocity"]):  # the view gave it that, so that it could be dragged
            del each["velocity"]
    if planner.task.has_goal:
        goal = {"xyz": trial.goal.position.round(4).tolist(), "wxyz": trial.goal.wxyz.round(6).tolist()}
        stated["task"] = stated.get("task", {}) | {"goal": goal}
    stated["steps"] = [
        {step.kind: stated["steps"][n][step.kind]} for n, step in enumerate(planner.settings.steps or ())
    ]
    return yaml.safe_dump(_plain(stated), sort_keys=False, default_flow_style=None, width=120)


def _plain(value: Any, top: bool = True) -> Any:
    """Without empty sections, and without what was read from files, which it names."""
    if isinstance(value, list):
        return [_plain(each, False) for each in value]
    if not isinstance(value, dict):
        return value
    kept = (key for key, each in value.items() if not (top and each in ({}, []) and key != "obstacles"))
    return {key: _plain(value[key], False) for key in kept if key != "content" or "file" not in value}
