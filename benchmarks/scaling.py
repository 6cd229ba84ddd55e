"""How a step's time and the process's memory grow with ten times the samples, and with ten times the horizon."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from prism_core import spline

CYCLES = 12


def step(samples: int, segments: int) -> tuple[float, float]:
    """The median of the first steps of `ball`, ms, and the peak memory, MB. It needs a process of its own."""
    spline.SEGMENTS, spline.POINTS = segments, segments + 2  # the horizon is no setting, so before all else is imported
    from prism_core.settings_file import load_settings
    from prism_planner import Planner
    from prism_tuning.episode import Episode

    episode, times = (
        Episode(Planner("ball", load_settings([], [f"planner.samples={samples}", "planner.physics=always"])), 1000),
        [],
    )
    for _ in range(CYCLES):
        episode.cycle()
        times.append(episode.planner.status.plan_s)
    return 1e3 * float(np.median(times)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    cases = (48, 30), (480, 30), (4800, 30), (48, 300)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        # Twice, since a first run's memory is the compiler's.
        found = {case: processes.submit(step, *case).result() for case in cases * 2}
    for small, large in ((0, 1), (1, 2), (0, 3)):
        (time, memory), (more_time, more_memory) = found[cases[small]], found[cases[large]]
        print(
            f"samples and steps {cases[small]} to {cases[large]}: {time:.0f} to {more_time:.0f} ms, "
            f"{more_time / time:.1f}×; {memory:.0f} to {more_memory:.0f} MB, {more_memory / memory:.1f}×"
        )


if __name__ == "__main__":
    main()
