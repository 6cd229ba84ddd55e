"""A first day on a GPU: the back ends against CPU MuJoCo, the four tasks, and the speed table.

It needs only JAX, NumPy, SciPy, PyYAML, pydantic, mujoco and mujoco-mjx, and runs from a checkout. With no GPU it takes
the MJX back ends' CPU modes; its shortest form is

    python benchmarks/gpu.py --backend mjx-jax --task ball --episodes 1 --samples 48 --seconds 1

It exits with 1 if a back end is refused, an episode fails, or the time runs out.
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parents[1] / each) for each in ("prism_core", "prism_planner", "prism_tuning")]

from prism_core.errors import InputError
from prism_core.settings import Settings
from prism_planner import Planner, runtime
from prism_planner.rollout import agreement, backends
from prism_planner.rollout.model import planning_model
from prism_planner.tasks.registry import TASKS, load_task
from prism_tuning import report, results, speed
from prism_tuning.episode import Episode

FIRST_SEED = 1000


def check(name: str) -> bool:
    model = planning_model(load_task("ball", Settings()).scene)
    metres = backends.deviation(model, backends.create(model, settings_for(name).planner))
    where = runtime.device().device_kind
    print(f"{name} on {where}: {1e3 * metres:.3f} mm from CPU MuJoCo, of {1e3 * agreement.TOLERANCE:g} mm allowed")
    return True


def episodes(task: str, name: str, count: int) -> bool:
    """Its planner runs the check on this task's own model."""
    planner = Planner(task, settings_for(name))
    summary = results.pool(task, [Episode(planner, FIRST_SEED + number).run(task) for number in range(count)])
    print(f"{task} with {name}\n\n{report.table([summary])}")
    return summary["successes"] == count


def step_time(name: str, samples: int, seconds: float) -> bool:
    print(speed.describe(measure(name, samples, seconds)))
    return True


def compile_ahead(name: str, samples: int) -> bool:
    """Leaves a row's programs in JAX's cache, since the rows themselves must have the machine alone."""
    return bool(measure(name, samples, 0))


def measure(name: str, samples: int, seconds: float) -> dict:
    return speed.measure("ball", Settings(), [name], [samples], seconds, False, lambda *progress: None)


def settings_for(name: str) -> Settings:
    return Settings().overlaid({"planner": {"backend": name, "physics": "always"}})


def exit_with(part: Callable[..., bool], *arguments: object) -> None:
    try:
        sys.exit(not part(*arguments))
    except InputError as error:
        sys.exit(str(error))


def run(parts: list[tuple], deadline: float) -> list[bool]:
    """Whether each part passed. They run side by side, each in a process, since a compiler cannot be interrupted."""
    processes = [multiprocessing.get_context("spawn").Process(target=exit_with, args=part) for part in parts]
    for process in processes if time.monotonic() < deadline else ():
        process.start()
    for process, (part, *arguments) in zip(processes, parts, strict=True):
        if process.pid:
            process.join(max(0, deadline - time.monotonic()))
        if process.exitcode != 0:
            print(f"{'OUT OF TIME' if process.exitcode is None else 'FAILED'}: {part.__name__}", *arguments)
        if process.is_alive():
            process.kill()
    print(flush=True)
    return [process.exitcode == 0 for process in processes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backend", nargs="+", choices=backends.ACCELERATED, help="default: all that are usable")
    parser.add_argument("--task", nargs="*", choices=list(TASKS), default=list(TASKS), help="default: all four")
    parser.add_argument("--episodes", type=int, default=2, help="of each task (%(default)s)")
    parser.add_argument("--samples", nargs="*", type=int, default=[48, 1250], help="of the speed table %(default)s")
    parser.add_argument("--seconds", type=float, default=3, help="of planning for each row of it (%(default)s)")
    parser.add_argument("--minutes", type=float, default=9.5, help="after which the rest is left out (%(default)s)")
    given, began = parser.parse_args(), time.monotonic()
    if given.episodes < 1:
        parser.error("--episodes must be 1 or more")
    deadline, names = began + 60 * given.minutes, given.backend or backends.ACCELERATED
    if not given.backend and (reason := backends.why_not_warp()):
        print(f"mjx-warp is left out: {reason}\n", flush=True)
        names = [name for name in names if name != "mjx-warp"]

    passed = run([(check, name) for name in names], deadline)
    names = [name for name, agrees in zip(names, passed, strict=True) if agrees]
    # The tasks take the back end that `auto` would. Most of their time is compiling, so they share the device.
    tasks = [(episodes, task, name, given.episodes) for name in names[:1] for task in given.task]
    at_once = max(1, len(os.sched_getaffinity(0)) // 2)
    # Cores that the last tasks leave free.
    tasks += [(compile_ahead, name, samples) for samples in given.samples for name in names][: -len(tasks) % at_once]
    for first in range(0, len(tasks), at_once):
        passed += run(tasks[first : first + at_once], deadline)
    for samples in given.samples:
        for name in (*names, "cpu"):
            passed += run([(step_time, name, samples, given.seconds)], deadline)
    print(f"{sum(passed)} of {len(passed)} parts passed, in {time.monotonic() - began:.0f} s")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
