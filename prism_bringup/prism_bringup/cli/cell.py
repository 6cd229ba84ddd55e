"""Commands that set a cell up."""

import json
import os
import re
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
import yaml

from prism_bringup.cli.common import TASK_HELP, Config, Json, Set, deliver, needs, progress_bars, settings_from
from prism_core.errors import InputError

if TYPE_CHECKING:
    from prism_core.settings import Settings


def check(
    task: Annotated[
        str | None, typer.Argument(help=f"{TASK_HELP} By default the settings alone are checked, for ball.")
    ] = None,
    hardware: Annotated[str | None, typer.Option(help="By default ur_rtde, if the settings give addresses.")] = None,
    config: Config = [],
    assignments: Set = [],
    as_json: Json = False,
) -> None:
    """Validate the settings, and look through the job. With arms, also test what arming tests. Nothing moves."""
    from prism_core.safety import commissioning
    from prism_core.settings_file import naming_lines, read_stated, with_step_file

    with naming_lines(files := with_step_file(task or "", config)):
        stated = read_stated(files, assignments)
        has_address = any(arm.address for arm in commissioning.settings_for("sim", stated).cell.arms)
    hardware = hardware or ("ur_rtde" if has_address else "sim")
    settings = commissioning.settings_for(hardware, stated)
    from prism_bringup import checks
    from prism_planner.tasks.registry import load_task

    with progress_bars() as progress:
        progress.add_task("checking", total=None)
        loaded = load_task(task or ("ball" if settings.cell.right and not settings.steps else "home"), settings)
        passed, notes, seen = checks.check_settings(loaded), list[str](), None
        if hardware != "sim":
            with needs("robot"):
                of_arms, notes, seen = checks.check_hardware(loaded, hardware, stated)
            passed += of_arms
        if task:
            passed += checks.check_job(loaded, task, seen, notes)
    lines = [*(f"ok: {each}" for each in passed), *(f"note: {each}" for each in notes)]
    deliver("\n".join(lines), json.dumps({"passed": passed, "notes": notes}), as_json)


def calibrate(
    marker: Annotated[
        list[str], typer.Option(metavar="TOPIC", help="By default the object's. Twice: left, right.")
    ] = [],
    poses: Annotated[int, typer.Option(min=5, max=100, help="For each arm.")] = 8,
    hardware: Annotated[str, typer.Option(help="ur_rtde, ros2_control or emulated.")] = "ur_rtde",
    out: Annotated[Path, typer.Option(metavar="FILE", help="For the bases, as settings.")] = Path("bases.yaml"),
    config: Config = [],
    assignments: Set = [],
    as_json: Json = False,
) -> None:
    """Fit each base to the pose source, from poses that you guide the arms to by hand. It commands no motion."""
    from prism_core import ros_names
    from prism_core.settings.schema import TOPIC

    settings = settings_from(config, assignments)
    topics = marker or [ros_names.pose_topic(settings, _marked_object(settings))]
    if len(topics) > len(settings.cell.arms) or not all(re.fullmatch(TOPIC, topic) for topic in topics):
        raise InputError(f"--marker: expected one topic, or one for each arm, received {topics}")
    if out.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"--out: cannot write a file at {out}")
    with needs("robot"):
        from prism_bringup import calibrate
    from prism_tuning import saving

    found = calibrate.calibrate(settings, hardware, topics, poses, partial(print, file=sys.stderr))
    bases = yaml.safe_dump(calibrate.as_settings(found), default_flow_style=None, sort_keys=False)
    try:
        saving.prepare_folder(out.parent, [out.name])
        saving.write(out, bases)
    except saving.NotSaved as error:
        deliver(f"{calibrate.describe(found)}\n{bases}", json.dumps(found), as_json, [str(error)])
    calibrate.check_result(settings, found)
    deliver(f"{calibrate.describe(found)}\nGive {out} after your cell's settings.", json.dumps(found), as_json)


def _marked_object(settings: "Settings") -> str:
    """The first object that has a pose source in the settings, or else that of the built-in tasks."""
    obstacles = {each.name for each in settings.obstacles or ()}
    if named := [name for name in settings.objects if name not in obstacles]:
        return named[0]
    from prism_planner.tasks.registry import load_task

    return load_task("ball", settings_from([], [])).scene.first
