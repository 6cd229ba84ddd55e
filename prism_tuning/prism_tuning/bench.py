"""Many episodes. A seed gives the same episode in any process and with any number of threads."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache

from prism_core.settings import Settings
from prism_planner.planner import Planner
from prism_tuning.episode import Episode
from prism_tuning.results import Result


def episodes(task: str, settings: Settings, seeds: Sequence[int], workers: int = 1) -> Iterator[Result]:
    """Results in the order of the seeds. Several workers share the cores, so each of their plans takes longer."""
    settings = settings.with_seed(seeds[0])
    if workers == 1:
        planner = Planner(task, settings)
        yield from (Episode(planner, seed).run(task) for seed in seeds)
        return
    threads = settings.planner.threads or max(1, len(os.sched_getaffinity(0)) // workers)
    shared = settings.model_copy(update={"planner": settings.planner.model_copy(update={"threads": threads})})
    executor = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))  # JAX does not survive a fork
    try:
        yield from executor.map(_episode, [task] * len(seeds), [shared.model_dump_json()] * len(seeds), seeds)
    finally:
        executor.shutdown(cancel_futures=True)


def _episode(task: str, settings: str, seed: int) -> Result:
    return Episode(_planner(task, settings), seed).run(task)


@cache
def _planner(task: str, settings: str) -> Planner:
    return Planner(task, Settings.model_validate_json(settings))
