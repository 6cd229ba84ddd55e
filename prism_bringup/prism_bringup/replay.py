"""`prism replay`: each recorded cycle is planned again from its recorded input, and the two plans are compared."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from prism_bringup.bags import Recording
from prism_core import __version__
from prism_core.errors import InputError
from prism_core.plan import Plan
from prism_core.settings import Settings
from prism_core.settings.schema import merge
from prism_core.settings_file import load_settings
from prism_planner.journal import plan_again
from prism_planner.planner import Planner
from prism_planner.tasks.registry import load_task


def set_up(
    recording: Recording, task: str | None, files: Sequence[Path], assignments: Sequence[str]
) -> tuple[str, Settings]:
    """The recorded task and settings, under the user's. A bag may be a stranger's, so it never picks code to run."""
    recorded = recording.made_with
    settings = load_settings(files, assignments, recorded["settings"])
    without_code = merge(recorded["settings"], {"planner": {"optimizer": "mppi"}, "task": {"scene": "ball"}})
    own = load_settings(files, assignments, without_code)
    if task is None and str(recorded["task"]).endswith(".py"):
        raise InputError(f"it was recorded with the task {recorded['task']!r:.200}: name that file with --task")
    for key, used, given in (
        ("planner.optimizer", settings.planner.optimizer, own.planner.optimizer),
        ("task.scene", settings.task.get("scene"), own.task.get("scene")),
    ):
        if ".py" in str(used) and used != given:
            raise InputError(f"it was recorded with {key} {used!r:.200}: name that file with --set")
    task = task or recorded["task"]
    return task, _with_old_grippers(task, settings, recorded["settings"])


def _with_old_grippers(task: str, settings: Settings, recorded: dict[str, Any]) -> Settings:
    """Bags from before `tool.yaw_deg` lack that key. Their grippers closed along the flange's y."""
    for arm, side in enumerate(settings.cell.sides):
        tool = recorded.get("cell", {}).get(side, {}).get("tool")
        old = tool and "yaw_deg" not in tool and settings.cell.arms[arm].tool.yaw_deg is None
        if old and load_task(task, settings).scene.tools.each[arm].has_fingers:
            settings = settings.overlaid({"cell": {side: {"tool": {"yaw_deg": 90}}}})
    return settings


def compare(
    recording: Recording,
    task: str,
    settings: Settings,
    track: Callable[[Iterable[Any]], Iterable[Any]],
    watch: Callable[[Planner, Any, Plan | None, bool], None] | None = None,
) -> dict[str, Any]:
    """Plan every cycle again, and return what replay.json holds. `track` wraps the cycles, to show progress.

    `watch` is given each cycle, its new plan, and whether that is the same.
    """
    planner, rows, missing, expected = Planner(task, settings), [], 0, 1
    for cycle in track(recording.cycles()):
        if cycle.number < expected:  # the node was started again
            planner, expected = Planner(task, settings), 1
        missing, expected = missing + cycle.number - expected, cycle.number + 1
        then = Plan.from_message(cycle.plan[0], settings.cell.robot.joint_names) if cycle.plan else None
        now = plan_again(planner, cycle)
        difference = float(abs(then.points - now.points).max()) if then and now else 0.0
        before, after = (plan and plan.grippers[: len(settings.cell.arms)] for plan in (then, now))  # less the padding
        same = difference == 0 and before == after
        if watch:
            watch(planner, cycle, now, same)
        rows.append({"number": cycle.number, "phase": planner.status.phase, "same": same, "difference": difference})
    differing = [row["number"] for row in rows if not row["same"]]
    return {
        "format": 1,
        "task": recording.made_with["task"],
        "cycles": len(rows),
        "differing": len(differing),
        "first_differing": min(differing, default=None),
        "max_difference": max(row["difference"] for row in rows),
        "missing_cycles": missing,
        "cut_short": recording.cut_short,
        "recorded_with": {key: recording.made_with[key] for key in ("version", "backend")},
        "replayed_with": {"version": __version__, "backend": planner.backend},
        "each_cycle": rows,
    }


def describe(summary: dict[str, Any]) -> str:
    """What `compare` found, in a few lines."""
    lines = ["{task}: {cycles} cycles planned again, and every plan is the same as recorded"]
    if summary["differing"]:
        lines = ["{task}: {differing} of {cycles} plans differ, by up to {max_difference:.3g} rad/s"]
    lines += ["{missing_cycles} cycles are missing from the bag, and later plans depend on them"] * bool(
        summary["missing_cycles"]
    )
    lines += ["the bag was cut short, and has been read up to the cut"] * summary["cut_short"]
    lines += ["recorded with {recorded_with}, replayed with {replayed_with}"] * (
        summary["recorded_with"] != summary["replayed_with"]
    )
    return "\n".join(lines).format(**summary)
