"""`ball` through the planner and sim nodes in real time, at the planner's own speed and slowed to 120 ms a plan."""

import tempfile
import time
from pathlib import Path

import numpy as np
import typer

from harness import Lab

TESTS = Path(__file__).parents[1] / "tests" / "ros"


def main(episodes: int = 3, first_seed: int = 1000) -> None:
    planners = {"as it is": ("-m", "prism_planner.node"), "120 ms": (TESTS / "slow_planner.py", 0.12)}
    for label, planner in planners.items():
        for seed in range(first_seed, first_seed + episodes):
            with tempfile.TemporaryDirectory() as logs, Lab(Path(logs), domain=91) as lab:
                lab.start("sim", "-m", "prism_bringup.sim", seed=seed)
                lab.start("planner", *planner)
                handle = lab.begin("ball")
                tick, began = lab.state().tick, time.monotonic()
                result, verdict = lab.result(handle), lab.verdict()
                pace = (lab.state().tick - tick) * 0.002 / (time.monotonic() - began)
                print(
                    f"planner {label}, seed {seed}: {result.reason}; plant: {verdict.failure or 'success'} in "
                    f"{verdict.task_time_s:.1f} s at {pace:.2f} × real time; median plan "
                    f"{np.median([each.plan_ms for each in lab.statuses]):.0f} ms, latency periods "
                    f"{np.bincount([each.latency_periods for each in lab.statuses])[1:]}; "
                    f"limit use {verdict.limit_use.max():.3f}",
                    flush=True,
                )


if __name__ == "__main__":
    typer.run(main)
