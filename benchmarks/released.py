"""Step time and first runs, over those of a released commit. It needs the git history, and an idle machine."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from turns import Contestant, serve

ROOT, TASKS = Path(__file__).parents[1], ("ball", "tray", "handover", "box")
# A user's edits of examples/push.py, one after the other.
EDITS = {"a size": ("SIDE = 0.16", "SIDE = 0.15"), "a term": ("terms.GOAL)", "terms.GOAL, terms.LEVEL)")}


def step_times(task: str, seed: int) -> list[float]:
    """Of one episode under either version, s, once the arms move: until then the look-ahead has the whole period."""
    from prism_tuning.episode import Episode

    episode = Episode(planner_for(task), seed)
    episode.perform(task)
    first = next(number for number, (_, status) in enumerate(episode.cycles) if status.costs)
    return [status.plan_s for _, status in episode.cycles[first + 1 :]]


@cache
def planner_for(task: str) -> object:
    from prism_planner import Planner

    return Planner(task)


def environment(checkout: Path, cache_folder: Path) -> dict[str, str]:
    packages = os.pathsep.join(map(str, checkout.glob("prism_*")))
    return os.environ | {"PYTHONPATH": packages, "XDG_CACHE_HOME": str(cache_folder)}


def run_seconds(task: object, variables: dict[str, str]) -> float:
    """Of the whole command."""
    command = sys.executable, "-c", "from prism_bringup.cli import main; main()", "run", str(task), "--seed=1000"
    began = time.perf_counter()
    subprocess.run(command, env=variables, capture_output=True, check=True, cwd=tempfile.gettempdir())
    return time.perf_counter() - began


def steps(checkouts: list[Path], folder: Path, episodes: int) -> None:
    pair = [Contestant(sys.executable, __file__, "--serve", env=environment(each, folder)) for each in checkouts]
    for task in TASKS:
        rounds = [[contestant(task, 1000 + number) for contestant in pair] for number in range(episodes)]
        old, new = (1e3 * np.percentile(np.concatenate(each), (50, 99)) for each in zip(*rounds, strict=True))
        print(
            f"{task}: p50 {new[0]:.1f} ms over {old[0]:.1f} is {new[0] / old[0]:.2f}; "
            f"p99 {new[1]:.1f} ms is {new[1] / new[0]:.2f} times its p50",
            flush=True,
        )


def first_runs(checkouts: list[Path], folder: Path) -> None:
    def compare(what: str, tasks: list[object], caches: list[Path]) -> None:
        old, new = map(run_seconds, tasks, map(environment, checkouts, caches))
        print(f"{what}: {new:.1f} s over {old:.1f} is {new / old:.2f}", flush=True)

    for task in TASKS:
        compare(f"first run of {task}", [task] * 2, [folder / f"{task}{number}" for number in range(2)])
    caches = [folder / f"push{number}" for number in range(2)]
    file = Path(shutil.copy(checkouts[0] / "examples" / "push.py", folder))
    compare("first run of push.py", [file] * 2, caches)
    for what, edit in EDITS.items():
        text = file.read_text()
        assert edit[0] in text
        file.write_text(text.replace(*edit))
        compare(f"push.py after a change of {what}", [file] * 2, caches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="d5d4a32", help="(%(default)s, which is 0.2.0)")
    parser.add_argument("--episodes", type=int, default=5, help="of each task and version (%(default)s)")
    parser.add_argument("--only", choices=("steps", "first-runs"))
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve:
        return serve(step_times)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["git", "archive", given.commit, "--output", folder / "old.zip"], cwd=ROOT, check=True)
        shutil.unpack_archive(folder / "old.zip", folder / "old")
        if given.only != "first-runs":
            steps([folder / "old", ROOT], folder, given.episodes)
        if given.only != "steps":
            first_runs([folder / "old", ROOT], folder)


if __name__ == "__main__":
    main()
