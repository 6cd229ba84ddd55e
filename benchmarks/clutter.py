"""`ball` among generated obstacles, static or moving: guidance on layouts that nobody has written a hint for."""

from itertools import pairwise

import numpy as np
import typer
from scipy.spatial.transform import Rotation

from prism_core.limits import Limits
from prism_core.pose import Floats, Pose
from prism_core.settings import Settings
from prism_core.settings.shapes import Obstacle
from prism_core.solids import Solids
from prism_planner import Planner
from prism_planner.guide.posture import joint_angles
from prism_planner.guide.reachability import Reachability
from prism_planner.tasks.ball import Ball
from prism_tuning import report
from prism_tuning.episode import Episode
from prism_tuning.results import pool

ROOM = 0.03  # m that the way through must leave


def cluttered(settings: Settings, seed: int, survey: Reachability, wall: bool) -> tuple[Obstacle, ...]:
    """One to three obstacles that block the straight line from start to goal, and leave a way through, with any `wall`.

    The way is shown by a witness that owes nothing to the planner's search: a random path with two corners, along
    which the ball and both whole arms keep 3 cm from everything.
    """
    task, rng = Ball(settings), np.random.default_rng([seed, 5])
    layout = task.layout(seed)
    start, goal = layout.start, layout.goal
    number = rng.integers(1, 4)

    def room(solids: Solids, positions: Floats) -> float:
        ball = Pose(positions, np.broadcast_to(np.eye(3), (len(positions), 3, 3)))
        tools = Pose(ball.position[:, None], ball.rotation[:, None]) @ task.grasps
        angles, reached = joint_angles(task.scene, task.limits, tools, task.reference_angles)
        gaps = survey.gaps(angles, {task.scene.first: ball}, solids)
        possible = reached.all() and gaps.forbidden().min() > 0
        return min(gaps.obstacles.min(), gaps.subject_obstacles.min()) if possible else -np.inf

    def path(*corners: Floats) -> Floats:
        return np.vstack([np.linspace(a, b, 40) for a, b in pairwise((start.position, *corners, goal.position))])

    while True:
        obstacles = (*(_shape(rng, index) for index in range(number)), *layout.obstacles * wall)
        solids, ends = (
            Solids.of(obstacles),
            np.stack([start.position, start.shifted((0, 0, 0.25)).position, goal.position]),
        )
        if room(solids, ends) < ROOM or room(solids, path()) > 0:
            continue
        for corners in rng.uniform((-0.3, -0.5, 0.11), (0.3, 0.5, 0.75), (100, 2, 3)):
            if room(solids, path(*corners)) >= ROOM:
                return obstacles


def _shape(rng: np.random.Generator, index: int) -> Obstacle:
    xyz = rng.uniform((-0.25, -0.12, 0.05), (0.25, 0.12, 0.6)).tolist()
    dimensions = (
        {"shape": "box", "size": rng.uniform((0.05, 0.02, 0.05), (0.4, 0.1, 0.35)).tolist()},
        {"shape": "sphere", "radius": rng.uniform(0.04, 0.12)},
        {"shape": "capsule", "radius": rng.uniform(0.02, 0.05), "length": rng.uniform(0.1, 0.5)},
    )[rng.integers(3)]
    wxyz = Rotation.random(rng=rng).as_quat(scalar_first=True).tolist()
    turn = {"wxyz": wxyz} if dimensions["shape"] == "capsule" else {"yaw_deg": rng.uniform(-30, 30)}
    return Obstacle.model_validate({"name": f"clutter_{index}", "xyz": xyz} | dimensions | turn)


def crossing(settings: Settings, seed: int, survey: Reachability) -> tuple[Obstacle, ...]:
    """A sphere at 0.1 m/s, timed to meet the ball on its way over the wall. It comes from above or from a side."""
    task, rng = Ball(settings), np.random.default_rng([seed, 6])
    layout = task.layout(seed)
    start, goal, (wall,) = layout.start, layout.goal, layout.obstacles
    assert wall.size
    meeting = np.array([(start.position[0] + goal.position[0]) / 2, 0, wall.size[2] + 0.17])
    velocity = 0.1 * np.array([(1, 0, 0), (-1, 0, 0), (0.6, 0, -0.8), (-0.6, 0, -0.8)][seed % 4])
    xyz = meeting - velocity * rng.uniform(3.8, 4.6)
    return wall, Obstacle(name="crossing", shape="sphere", radius=0.05, xyz=xyz.tolist(), velocity=velocity.tolist())


def stray(settings: Settings, seed: int) -> tuple[Obstacle, ...]:
    """The same at 0.05 to 0.25 m/s, from any side, through the space where the arms work. It may head for a base."""
    rng = np.random.default_rng([seed, 7])
    heading = rng.normal(size=3)
    heading[2] = -0.4 * abs(heading[2])
    velocity = heading / np.linalg.norm(heading) * rng.uniform(0.05, 0.25)
    xyz = rng.uniform((-0.2, -0.25, 0.3), (0.2, 0.25, 0.5)) - velocity * rng.uniform(2.5, 5.5)
    sphere = Obstacle(name="stray", shape="sphere", radius=0.05, xyz=xyz.tolist(), velocity=velocity.tolist())
    return *Ball(settings).layout(seed).obstacles, sphere


def main(
    episodes: int = 30,
    first_seed: int = 1000,
    moving: bool = False,
    any_course: bool = False,
    wall: bool = False,
    cloud: bool = False,
) -> None:
    """With `wall` the task's own wall stays, among the clutter. With `cloud`, a camera alone tells of the obstacles."""
    seen = {"clouds": ["/points"], "camera": {"hides_obstacles": True}} if cloud else {}
    settings, results = Settings.model_validate(seen), []
    survey = Reachability(Ball(settings).scene, Limits.of(settings))
    for seed in range(first_seed, first_seed + episodes):
        if moving:
            obstacles = stray(settings, seed) if any_course else crossing(settings, seed, survey)
        else:
            obstacles = cluttered(settings, seed, survey, wall)
        laid_out = settings.model_copy(update={"obstacles": obstacles})
        results.append(Episode(Planner("ball", laid_out), seed).run("ball"))
        record = results[-1].record
        print(seed, len(obstacles), record["task_time_s"], record["failure"] or "success", flush=True)
    print(report.table([summary := pool("ball, crossed" if moving else "ball, cluttered", results)]))
    print("a step, ms:", summary["plan_ms"])


if __name__ == "__main__":
    typer.run(main)
