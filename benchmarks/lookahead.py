"""The look-ahead on generated jobs: `check`'s answer and its time, and then the episode, judged by the plant.

`cells` and `starts` run all four tasks for each seed. `moves` are also timed beside OMPL's RRT-Connect.
"""

import multiprocessing
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import Annotated, Literal, NamedTuple

import numpy as np
import problems
import typer
import witness

from prism_core.errors import InputError
from prism_planner import Planner
from prism_tuning import report
from prism_tuning.episode import Episode

Suite = Literal["cells", "starts", "moves", "unsolvable"]


class Outcome(NamedTuple):
    """Times are in seconds: `check_s` of the wall, and `waited_s` of the episode before its first motion."""

    kind: str
    refusal: str | None = None
    failure: str | None = None
    check_s: float = np.nan
    waited_s: float = np.nan
    task_s: float = np.nan
    peak_n: float = 0.0
    ompl_s: float | None = None


def drawn(suite: Suite, seed: int, task: str) -> problems.Problem:
    if suite in ("cells", "starts"):
        return (problems.in_a_cell if suite == "cells" else problems.from_a_start)(seed, task)
    return problems.move(seed) if suite == "moves" else problems.unsolvable(seed)


def attempt(problem: problems.Problem) -> Outcome:
    seed, began = problem.settings.seed, np.nan
    try:
        planner = Planner(problem.load())
        episode = Episode(planner, seed)
        began = time.perf_counter()
        planner.check(episode.observe())
    except InputError as error:
        return Outcome(problem.kind, refusal=str(error), check_s=time.perf_counter() - began)
    check_s = time.perf_counter() - began
    ompl_s = problem.ends and witness.Contacts(planner.task, planner.layout, room=0).connect(*problem.ends, seed)
    record = episode.run(planner.task.name).record
    waited_s = next((each["began_s"] for each in record["phases"] if each["name"] != "look_ahead"), np.nan)
    return Outcome(
        problem.kind, None, record["failure"], check_s, waited_s, record["task_time_s"], record["peak_force_n"], ompl_s
    )


def solve(job: tuple[Suite, int, str]) -> Outcome:
    outcome = attempt(drawn(*job))
    if job[0] == "unsolvable" or outcome.refusal or outcome.failure:
        print(job[1], outcome.kind, outcome.refusal and f"refused: {outcome.refusal}", outcome.failure, flush=True)
    return outcome


def table(outcomes: list[Outcome]) -> str:
    groups = defaultdict(list)
    for each in outcomes:
        for name in (
            *dict.fromkeys(each.kind.split(", ") if each.kind.endswith(problems.TASKS) else [each.kind]),
            "all",
        ):
            groups[name].append(each)
    rows = [
        [
            "",
            "Jobs",
            "Done",
            "Refused",
            "Accepted, then failed",
            "Check, p50 / p90 / most",
            "Wait, p50 / p90",
            "Median time",
            "Peak force",
        ]
    ]
    for name, some in sorted(groups.items(), key=lambda group: group[0] == "all"):
        refused, failed = (sum(bool(getattr(each, key)) for each in some) for key in ("refusal", "failure"))

        def spread(key: str, shares: list[int], some: list[Outcome] = some) -> str:
            values = [getattr(each, key) for each in some if np.isfinite(getattr(each, key))]
            return " / ".join(f"{each:.2f}" for each in np.percentile(values, shares)) + " s" if values else ""

        counts = len(some), len(some) - refused - failed, refused, failed
        times = spread("check_s", [50, 90, 100]), spread("waited_s", [50, 90]), spread("task_s", [50])
        rows.append([name, *map(str, counts), *times, f"{max(each.peak_n for each in some):.0f} N"])
    lines = [report.markdown(rows)]
    if timed := [(each.check_s, each.ompl_s) for each in outcomes if each.ompl_s]:
        for name, (ours, peer) in ("mean", np.mean(timed, axis=0)), ("median", np.median(timed, axis=0)):
            lines.append(
                f"{name} of {len(timed)}: {1e3 * ours:.0f} ms over OMPL's {1e3 * peer:.0f} is {ours / peer:.2f}"
            )
    return "\n".join(lines)


def main(
    suite: Suite, count: Annotated[int, typer.Option(min=1)] = 100, first_seed: int = 1000, workers: int = 2
) -> None:
    """Prints each job that is refused or fails, and then the table."""
    tasks = problems.TASKS if suite in ("cells", "starts") else [""]
    jobs = [(suite, seed, task) for task, seed in product(tasks, range(first_seed, first_seed + count))]
    outcomes: list[Outcome] = []
    for first in range(0, len(jobs), 100):  # a process never unloads a planner's programs, so workers are renewed
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            outcomes += pool.map(solve, jobs[first : first + 100])
    print(table(outcomes))


if __name__ == "__main__":
    typer.run(main)
