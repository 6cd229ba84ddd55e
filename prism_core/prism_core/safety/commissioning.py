"""What real arms ask of the settings. The defaults describe the benchmark's cell, and say nothing of a lab's.

`stated` is what the user wrote, as plain data with no default filled in. The emulator rehearses real arms, so it gets
their limits and their refusal of other planners. Its cell is built from the settings, so there the defaults are true.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from prism_core.errors import InputError
from prism_core.settings import Settings
from prism_core.settings.cell import Cell
from prism_core.settings.schema import ROTATION_FORMS, merge, unknown, validate, value_at

REAL = ("ur_rtde", "ros2_control")
HARDWARE = ("sim", "emulated", *REAL)
# As in prism_bringup/config/first_run.yaml.
FIRST_RUN_LIMITS = {"velocity": 0.25, "acceleration": 0.5, "jerk": 2.0, "tool_speed": 0.1, "force_n": 70}
FIRST_RUN_TIME_LIMIT = 120  # s
SHOWN_SAFE: dict[str, tuple[Any, ...]] = {
    "preset": ("default", "hand-set"),
    "planner.optimizer": ("gauss-newton",),
    "planner.sampler": ("projection",),
    "planner.physics": ("contact",),
    "planner.guidance": (True,),
}


def settings_for(hardware: str, stated: dict[str, Any]) -> Settings:
    """Off simulation, each limit that is left out is a first run's, and so is the time that such slow arms get."""
    if hardware not in HARDWARE:
        raise InputError(unknown("hardware", hardware, HARDWARE))
    if hardware != "sim" and (limits := inherited_limits(stated)):
        stated = _filled(stated, "limits", limits)
        if "velocity" in limits:  # as any default, it gives way to a slower joint
            top_speeds = validate(Cell, stated.get("cell") or {}, "cell").robot.top_speeds
            if top_speeds.min() < limits["velocity"]:
                stated = _filled(stated, "limits", {"velocity": top_speeds.clip(max=limits["velocity"]).tolist()})
        if limits.keys() != {"force_n"} and _at(stated, "task.time_limit_s") is None and not stated.get("steps"):
            stated = _filled(stated, "task", {"time_limit_s": FIRST_RUN_TIME_LIMIT})
    return validate(Settings, stated)


def inherited_limits(stated: dict[str, Any]) -> dict[str, float]:
    """Those of a first run that still apply. Stating one limit lifts no other."""
    return {key: value for key, value in FIRST_RUN_LIMITS.items() if _at(stated, f"limits.{key}") is None}


def refuse_unproven(settings: Settings) -> None:
    """For whatever drives real or emulated arms. Raises InputError for a way of planning that was not shown safe."""
    values = {key: reduce(getattr, key.split("."), settings) for key in SHOWN_SAFE}
    if found := [f"{key}: {value}" for key, value in values.items() if value not in SHOWN_SAFE[key]]:
        raise InputError(f"not shown to be safe, so it runs in simulation only: {', '.join(found)}")


def unstated(stated: dict[str, Any], required_keys: Sequence[str]) -> str | None:
    """Why real arms may not be armed, with every key that is missing. `required_keys` are the task's."""
    settings, missing = settings_for(REAL[0], stated), []
    if settings.camera and settings.camera.hides_obstacles:
        return "camera.hides_obstacles is for simulation: real arms keep clear of all that you describe"
    for side, arm in zip(settings.cell.sides, settings.cell.arms, strict=True):
        base = f"cell.{side}.base"
        missing += [f"{base}.xyz"] * (_at(stated, f"{base}.xyz") is None)
        missing += [f"{base}.yaw_deg"] * all(_at(stated, f"{base}.{form[-1]}") is None for form in ROTATION_FORMS)
        missing += [f"cell.{side}.tool.{key}" for key in ("type", "yaw_deg") if getattr(arm.tool, key) is None]
    missing += ["obstacles ([] for none)"] * (settings.obstacles is None)
    missing += [key for key in required_keys if _at(stated, key) is None]
    return f"real arms assume nothing, so the settings must state {', '.join(missing)}" if missing else None


def notes(hardware: str, stated: dict[str, Any], required_keys: Sequence[str]) -> list[str]:
    """What an operator should hear before arming."""
    found = []
    if limits := inherited_limits(stated):
        listed = ", ".join(f"limits.{key} {value:g}" for key, value in limits.items())
        found.append(f"until they are stated, a first run's limits apply: {listed}")
    if refusal := unstated(stated, required_keys):
        found.append(refusal if hardware in REAL else f"only the emulator can be armed: {refusal}")
    return found


def _at(stated: Any, dotted_key: str) -> Any:
    return value_at(stated, *dotted_key.split("."))


def _filled(stated: dict[str, Any], section: str, values: dict[str, Any]) -> dict[str, Any]:
    """What is no section stays as it is, to be refused."""
    return merge(stated, {section: values}) if isinstance(stated.get(section), dict | None) else stated
