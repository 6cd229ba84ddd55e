"""A job that is cancelled at any moment, in rough conditions: the arms must come to rest and harm nothing."""

import numpy as np
import typer

from prism_core.settings_file import load_settings
from prism_planner import Planner
from prism_tuning import report
from prism_tuning.episode import Episode


def main(jobs: list[str], count: int = 30, first_seed: int = 1000) -> None:
    """Each of the `jobs` is stopped `count` times, at even shares of its usual time, and each time on another seed."""
    rows = [["", "Stops", "With a failure", "Peak force", "At rest after, median / most"]]
    for job in jobs:
        planner = Planner(job, load_settings([], ["conditions=rough"]))
        usual = Episode(planner, first_seed).run(planner.task.name).record["task_time_s"]
        failures, forces, seconds = 0, [], []
        for seed, at in enumerate(usual * (np.arange(count) + 0.5) / count, first_seed):
            episode = Episode(planner, seed)
            verdict = episode.perform(planner.task.name, lambda episode=episode, at=at: episode.time >= at)
            if failure := (verdict and verdict.failure) or planner.status.fault:
                print(job, seed, f"at {at:.2f} s, in {episode.cycles[-1][1].phase}:", failure, flush=True)
            failures += bool(failure)
            forces.append(episode.trial.judge.peak_force)
            seconds.append(episode.time - episode.cycles[-1][0])
        rest = f"{np.median(seconds):.1f} / {max(seconds):.1f} s"
        rows.append([job, str(count), str(failures), f"{max(forces):.0f} N", rest])
    print(report.markdown(rows))


if __name__ == "__main__":
    typer.run(main)
