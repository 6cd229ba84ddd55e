"""Runs episodes of one of robosuite's two-arm tasks, and reports what its own check says of them."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from prism_bringup.view import video
from prism_core.errors import InputError

HERE = Path(__file__).parent
TASKS = {  # each one's step file, and its horizon, s
    "TwoArmLift": ("lift.yaml", 25),
    "TwoArmPegInHole": ("peg_in_hole.yaml", 25),
    "TwoArmHandover": ("handover.yaml", 50),
    "TwoArmTransport": ("transport.yaml", 120),
}
GRIPPERS = {"UR5e": "Robotiq85Gripper", "Panda": "PandaGripper"}


def episode(options: argparse.Namespace, seed: int, watch=lambda planner, observation: None) -> dict:
    from adapter import Robot, cycles  # after `video.prepare`, since it brings MuJoCo

    from prism_core.settings_file import load_settings
    from prism_planner import Planner

    (steps, horizon), film = TASKS[options.env], options.video if seed == options.first_seed else None
    scene = {"name": options.env, "robot": options.robot, "gripper": options.gripper or GRIPPERS[options.robot]}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        request = scene | {"seed": seed, "horizon_s": horizon, "folder": folder, "video": film and str(film)}
        command = [HERE.parents[1] / ".venv/robosuite/bin/python", HERE / "simulator.py", json.dumps(request)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        environment = {"MUJOCO_GL": "disable"} | os.environ | {"PYTHONPATH": "", "OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen(command, text=True, env=environment, **pipes) as simulator:
            failure, forces = None, [0.0]
            try:
                robot = Robot(simulator.stdin, simulator.stdout)
                planner = Planner(str(HERE / steps), load_settings([HERE / steps], [f"seed={seed}"], robot.settings))
                for observation in cycles(planner, robot):
                    watch(planner, observation)
                    forces.append(np.linalg.norm(observation.arms.wrenches[:, :3], axis=1).max())
                    if robot.time > horizon - 0.1:
                        failure = f"timeout: in the phase `{planner.status.phase}`"
                        break
                failure = failure or planner.status.failure
            except InputError as error:
                failure = f"refused: {error}"
            except (json.JSONDecodeError, BrokenPipeError):
                log.seek(0)
                raise RuntimeError(f"robosuite has ended:\n{log.read()}") from None
    if not (failure or robot.readings["success"]):
        failure = "not judged done: PRISM has finished, and robosuite's check does not hold"
    outcome = {"success": not failure, "failure": failure, "task_time_s": round(robot.time, 2)}
    return {"seed": seed, **outcome, "peak_force_n": round(max(forces), 1)}


def main() -> None:
    parser = argparse.ArgumentParser("examples/robosuite/run", description=__doc__)
    parser.add_argument("env", choices=TASKS)
    parser.add_argument("--robot", choices=GRIPPERS, default="UR5e")
    parser.add_argument("--gripper", choices=[*GRIPPERS.values()], help="by default, the robot's own")
    parser.add_argument("--episodes", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--video", type=Path, help="an .mp4 or a .gif of the first episode")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.episodes < 1 or options.first_seed < 0:
        parser.error("expected one episode or more, and a first seed of 0 or more")
    if options.video:
        try:
            video.prepare(options.video)
            options.video.parent.mkdir(parents=True, exist_ok=True)
        except (InputError, OSError) as error:
            parser.error(str(error))

    seeds, results = range(options.first_seed, options.first_seed + options.episodes), []
    with multiprocessing.get_context("spawn").Pool(min(len(seeds), len(os.sched_getaffinity(0))), None, (), 25) as pool:
        for result in pool.imap(partial(episode, options), seeds):
            print(f"seed {result['seed']}: {result['failure'] or 'done'}, {result['task_time_s']} s", file=sys.stderr)
            results.append(result)
    times = [each["task_time_s"] for each in results if each["success"]]
    low, high = binomtest(len(times), len(results)).proportion_ci(method="wilson")
    summary = {"env": options.env, "robot": options.robot, "episodes": len(results), "successes": len(times)}
    summary |= {"wilson_95": [round(low, 4), round(high, 4)], "horizon_s": TASKS[options.env][1]}
    summary |= {"median_task_time_s": round(float(np.median(times)), 2) if times else None, "results": results}
    words = f"{options.env}: {len(times)} of {len(results)} ({low:.0%} to {high:.0%})"
    print(json.dumps(summary) if options.json else words + f", median {summary['median_task_time_s']} s" * bool(times))


if __name__ == "__main__":
    main()
