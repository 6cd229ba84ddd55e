"""Steps on objects from files, judged by the plant. The YCB objects come from the folder that PRISM_YCB names."""

import multiprocessing
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import things
import typer

from prism_core.errors import InputError
from prism_planner import Planner
from prism_tuning import report
from prism_tuning.episode import Episode


class Case(NamedTuple):
    suite: str
    kind: str
    conditions: str
    seed: int


def attempt(case: Case) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        try:
            planner = Planner(
                things.step_file(case.suite, case.kind, case.seed, Path(folder), conditions=case.conditions)
            )
            record = Episode(planner, case.seed).run(planner.task.name).record
        except InputError as error:
            record = {"failure": f"refused: {error}", "peak_force_n": 0, "task_time_s": 0}
    if case.suite == "peg" and record["peak_force_n"] > 40:
        record["failure"] = record["failure"] or f"force: {record['peak_force_n']} N"
    if record["failure"]:
        print(*case, f"at {record['task_time_s']} s:", record["failure"], flush=True)
    return {key: record[key] for key in ("failure", "peak_force_n", "task_time_s")}


def table(cases: list[Case], records: list[dict]) -> str:
    groups = defaultdict(list)
    for case, record in zip(cases, records, strict=True):
        for kind in (case.kind, "all"):
            groups[case.suite, case.conditions, kind].append(record)
    rows = [["Suite", "Conditions", "Kind", "Done", "Median time", "Peak force"]]
    for key, some in sorted(groups.items(), key=lambda group: (*group[0][:2], group[0][2] == "all")):
        times = [each["task_time_s"] for each in some if not each["failure"]]
        peak = max(each["peak_force_n"] for each in some)
        rows.append([*key, f"{len(times)}/{len(some)}", f"{np.median(times or [np.nan]):.1f} s", f"{peak:.0f} N"])
    return report.markdown(rows)


def main(
    suites: list[str],
    count: Annotated[int, typer.Option(min=1, help="Seeds for each kind.")] = 20,
    first_seed: int = 1000,
    conditions: str = "nominal,rough",
    workers: int = 2,
) -> None:
    """Prints each job that fails, and then the table. The suites are ycb, shapes, push, joints, peg and bin."""
    seeds, records = range(first_seed, first_seed + count), []
    kinds = [(suite, kind) for suite in suites for kind in things.SUITES[suite][1]]
    cases = [Case(*kind, each, seed) for kind, each, seed in product(kinds, conditions.split(","), seeds)]
    for first in range(0, len(cases), 100):  # a process never unloads a planner's programs, so workers are renewed
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            records += pool.map(attempt, cases[first : first + 100])
    print(table(cases, records))


if __name__ == "__main__":
    typer.run(main)
