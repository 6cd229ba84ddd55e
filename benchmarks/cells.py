"""`ball` in generated cells: each base moved by up to 0.15 m, perhaps raised on a riser, and turned by any angle."""

import numpy as np
import typer

from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.settings import Settings
from prism_planner import Planner
from prism_planner.guide.posture import joint_angles
from prism_planner.guide.reachability import Reachability
from prism_planner.tasks.ball import Ball
from prism_tuning import report
from prism_tuning.episode import Episode
from prism_tuning.results import pool


def generated(rng: np.random.Generator) -> Settings:
    cell: dict = {"fixtures": []}
    for side, x in (("left", -0.7), ("right", 0.7)):
        distance, bearing = 0.15 * np.sqrt(rng.random()), rng.uniform(-np.pi, np.pi)
        xy, z = [x + distance * np.cos(bearing), distance * np.sin(bearing)], rng.choice([0, rng.uniform(0.02, 0.2)])
        cell[side] = {"base": {"xyz": [*xy, z], "yaw_deg": rng.uniform(-180, 180)}}
        if z:
            cell["fixtures"].append({"name": side, "shape": "box", "size": [0.2, 0.2, z], "xyz": [*xy, z / 2]})
    return Settings.model_validate({"cell": cell})


def reachable(settings: Settings, seed: int) -> bool:
    """By inverse kinematics alone: both palms can be on the ball at its start and goal, with no arm in collision."""
    task = Ball(settings)
    try:
        layout = task.layout(seed)
    except InputError:
        return False
    survey, ends = Reachability(task.scene, task.limits), Pose.stack([layout.start, layout.goal])
    tools = Pose(ends.position[:, None], ends.rotation[:, None]) @ task.grasps
    angles, reached = joint_angles(task.scene, task.limits, tools, task.reference_angles)
    gaps = survey.gaps(angles, {task.scene.first: ends}, task.scene.fixtures)
    return bool(reached.all() and min(gaps.table.min(), gaps.own_arm.min(), gaps.other_arm.min()) > 0)


def main(episodes: int = 30, first_seed: int = 1000) -> None:
    results, redrawn = [], 0
    for seed in range(first_seed, first_seed + episodes):
        rng = np.random.default_rng([seed, 7])
        while not reachable(settings := generated(rng).with_seed(seed), seed):
            redrawn += 1
        results.append(Episode(Planner("ball", settings), seed).run("ball"))
        record = results[-1].record
        print(seed, record["task_time_s"], record["failure"] or "success", flush=True)
    print(report.table([pool("ball, generated cells", results)]))
    print(f"{redrawn} cells were out of reach, and drawn again")


if __name__ == "__main__":
    typer.run(main)
