"""Our step over that of judo's MPPI, from the same states of `ball`. It installs judo in an environment of its own.

judo rolls out our planning model, in which only the ball, the palms and the table collide. So it is spared the wall
and the arms, which our step does check.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from turns import Contestant

from prism_core.cache import cache_folder
from prism_core.settings_file import load_settings
from prism_planner import Planner
from prism_planner.rollout.model import planning_spec
from prism_tuning.speed import busiest_cycles, restart

PEER = "judo-rai==0.1.0"
MPPI = "planner.optimizer=mppi", "planner.samples=500"
CASES = (
    ("the default", (), 48),
    ("mppi with 500 samples", MPPI, 500),
    ("the same, all through MuJoCo", (*MPPI, "planner.physics=always"), 500),
)


def peer_python() -> Path:
    folder = cache_folder() / PEER
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", PEER], check=True)
        (folder / "installed").touch()
    return folder / "bin" / "python"


def our_round(planner: Planner, cycles: list) -> tuple[list[float], list[dict]]:
    """Each step's seconds, and its state for judo: there the palms hold the ball by contact."""
    restart(planner, cycles[0])
    seconds, states = [], []
    for observation, running in cycles:
        planner.step(observation, running)
        problem, ball = planner.last_search[1], observation.objects["payload"].pose
        qpos, at = problem.start.qpos.copy(), planner.search.model.joint("payload").qposadr[0]
        qpos[at : at + 7] = *ball.position, *ball.wxyz
        seconds.append(planner.status.plan_s)
        states.append({"state": [*qpos, *problem.start.qvel], "plan": problem.anchor.T.tolist()})
    return seconds, states


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="at 500 rollouts, and four times as many at 48")
    rounds, cycles = parser.parse_args().rounds, busiest_cycles("ball", load_settings([]))
    judo = Contestant(peer_python(), Path(__file__).with_name("judo_mppi.py"))
    for name, assignments, rollouts in CASES:
        planner, medians = Planner("ball", load_settings([], assignments)), []
        xml = re.sub(r' input="\w*"', "", planning_spec(planner.task.scene).to_xml())  # judo's MuJoCo is older
        scene = xml, planner.layout.goal.position.tolist()
        for _ in range(rounds * (4 if rollouts < 100 else 1)):
            ours, states = our_round(planner, cycles)
            medians.append([np.median(ours), np.median(judo(*scene, rollouts, states))])
        (ours, theirs), ratio = 1e3 * np.median(medians, axis=0), np.median(np.divide(*np.transpose(medians)))
        print(f"{name}: {ours:.1f} ms, over judo's {theirs:.1f} with {rollouts} rollouts: {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
