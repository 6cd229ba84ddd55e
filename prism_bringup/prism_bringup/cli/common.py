"""The options and helpers that commands share."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from prism_core.errors import InputError

if TYPE_CHECKING:
    from prism_core.settings import Settings
    from prism_tuning.pool import Pool

Config = Annotated[list[Path], typer.Option(metavar="FILE", help="Settings in YAML. Repeatable: later files win.")]
Set = Annotated[
    list[str], typer.Option("--set", metavar="KEY=VALUE", help="One setting, by its dotted key. Repeatable.")
]
Conditions = Annotated[str | None, typer.Option(metavar="nominal|rough", help="The plant's noise, delay and errors.")]
Preset = Annotated[
    str | None,
    typer.Option(metavar="default|hand-set|paper", help="Tuned weights, untuned ones, or the paper's method."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value on standard output.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Save the results here.")]
TASK_HELP = "ball, tray, handover, box, home, put_down, a step file or a Python file."
Task = Annotated[str, typer.Argument(help=TASK_HELP)]
Folder = Annotated[Path, typer.Option(metavar="DIR", help="Work is saved here. The same command resumes it.")]
Workers = Annotated[int | None, typer.Option(min=1, max=4096, help="By default one for each GPU, or else each core.")]
RayAddress = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Run the episodes on this Ray cluster.")]


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turns a missing module into advice on which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"install the `{extra}` extra: pip install '.[{extra}]'"
        if error.name in ("rclpy", "prism_msgs"):
            advice = "source a ROS 2 workspace in which prism_msgs is built"
        raise InputError(f"{error.name} is missing: {advice}") from None


def settings_from(files: list[Path], assignments: list[str], task: str = "", **options: Any) -> "Settings":
    """From a step file, `--config`, then `--set`, then the `options` that were given, each a key of the settings."""
    from prism_core.settings_file import load_settings, with_step_file

    given = [f"{key}={json.dumps(value)}" for key, value in options.items() if value is not None]
    return load_settings(with_step_file(task, files), [*assignments, *given])


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Meanwhile, whatever a user's file prints goes to standard error too."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with redirect_stdout(sys.stderr), Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        yield progress


def workers_for(
    settings: "Settings", workers: int | None, ray_address: str | None, at_a_time: int
) -> AbstractContextManager["Pool"]:
    """No more workers on this machine than there are episodes `at_a_time`."""
    if ray_address:
        with needs("ray"):
            from prism_tuning.cluster import ray_pool
        return ray_pool(ray_address, settings.planner, workers)
    from prism_tuning.pool import local_pool

    return local_pool(settings.planner, workers, at_a_time)


def deliver(summary: str, in_full: str, as_json: bool, unsaved: Sequence[str] = ()) -> None:
    """Print a command's result: its `summary`, or `in_full` as JSON. Then raise for any files that are `unsaved`.

    With those, a summary is followed by the result in full, since that may be nowhere else.
    """
    text = (in_full if as_json else f"{summary}\n{in_full}" if unsaved else summary).rstrip()
    try:
        print(text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
        print(text, file=sys.stderr)
        unsaved = [*unsaved, f"cannot write to standard output: {error.strerror}"]
    if unsaved:
        raise InputError(f"{'; '.join(unsaved)}. The result is printed above")


def command_line() -> str:
    """The command that is running, to be typed again."""
    return shlex.join(["prism", *sys.argv[1:]])


def stages_on(progress: Progress) -> Callable[[str, int, int], None]:
    """One bar, which is told each stage's name, how much of it is done, and of how much."""
    bar = progress.add_task("compiling", total=None)
    return lambda stage, done, total: progress.update(bar, description=stage, completed=done, total=total)
