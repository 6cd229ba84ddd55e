"""How a step's time and the process's memory grow with ten times the samples, the horizon or the obstacles."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from prism_core import spline

CYCLES = 12


def spheres(count: int) -> str:
    """In a row behind the arms."""
    each = (f"{{name: s{n}, shape: sphere, radius: 0.02, xyz: [{n / count - 0.5}, 0.8, 0.5]}}" for n in range(count))
    return f"obstacles=[{', '.join(each)}]"


def mppi(samples: int, physics: str = "contact") -> tuple:
    return 30, "planner.optimizer=mppi", f"planner.samples={samples}", f"planner.physics={physics}"


# Each case is the number of steps in the horizon, and then settings.
PAIRS = {
    "horizon, 30 to 300 steps": ((30,), (300,)),
    "obstacles, 6 to 60": ((30, spheres(6)), (30, spheres(60))),
    "mppi's samples, 64 to 640": (mppi(64), mppi(640)),
    "mppi's samples, 640 to 6,400": (mppi(640), mppi(6400)),
    "the same through MuJoCo, 64 to 640": (mppi(64, "always"), mppi(640, "always")),
}


def step(segments: int, *assignments: str) -> tuple[float, float]:
    """The median of the first steps of `ball`, ms, and the peak memory, MB. It needs a process of its own."""
    spline.SEGMENTS, spline.POINTS = segments, segments + 2  # the horizon is no setting, so before all else is imported
    from prism_core.settings_file import load_settings
    from prism_planner import Planner
    from prism_tuning.episode import Episode

    episode, times = Episode(Planner("ball", load_settings([], assignments)), 1000), []
    while len(times) < CYCLES:
        episode.cycle()
        times += [episode.planner.status.plan_s] * bool(episode.planner.status.costs)  # not the look-ahead's cycles
    return 1e3 * float(np.median(times)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        for name, pair in PAIRS.items():
            # Twice, since a first run's memory is the compiler's.
            (time, memory), (more_time, more_memory) = [processes.submit(step, *case).result() for case in pair * 2][2:]
            print(
                f"{name}: {time:.1f} to {more_time:.1f} ms, {more_time / time:.1f}×; "
                f"{memory:.0f} to {more_memory:.0f} MB, {more_memory / memory:.1f}×",
                flush=True,
            )


if __name__ == "__main__":
    main()
