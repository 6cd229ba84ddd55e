"""The judge can say no: each way of failing is brought about on the real plant."""

import numpy as np
import pytest

from posing import angles_for
from prism_core.pose import Pose
from prism_core.robot.tools import GripperCommand
from prism_core.settings import Settings
from prism_planner.scene.truth import ObjectTruth, Truth
from prism_planner.tasks.registry import load_task
from prism_planner.world.disturbances import moved_goal
from prism_planner.world.episode import Episode

KEEP = (GripperCommand.KEEP, GripperCommand.KEEP)


def drive(trial, velocity, seconds=6):
    """Command the plant with no planner or supervisor, ramping up within the limits."""
    for tick in range(int(500 * seconds)):
        trial.step(np.sin(min(tick / 500, 1) * np.pi / 2) ** 2 * velocity, KEEP)
        if trial.verdict:
            break
    return trial.verdict.failure


def begun(planner, until_height=None):
    episode = Episode(planner, seed=0)
    if until_height:
        episode.perform("ball", lambda: episode.trial.plant.pose("payload").position[2] > until_height)
    episode.trial.begin(planner.jobs[planner.task.name])
    return episode.trial


def test_touching_the_table_fails(planner_for):
    assert "table" in drive(begun(planner_for("ball")), 0.3 * np.eye(12)[1] + 0.4 * np.eye(12)[3])


def test_letting_go_in_the_air_fails(planner_for):
    assert drive(begun(planner_for("ball"), 0.15), -0.2 * np.eye(12)[1] - 0.2 * np.eye(12)[7]).startswith("dropped")


def test_crushing_fails(planner_for):
    planner = planner_for("ball")
    trial = begun(planner, 0.15)
    closer = planner.task.scene.tips(trial.plant.angles) @ Pose.at((0, 0, 0.02))
    angles = angles_for(planner.task.scene, closer, trial.plant.angles)
    assert drive(trial, angles - trial.plant.angles).startswith("force")


def test_a_jump_in_the_command_fails(planner_for):
    trial = begun(planner_for("ball"))
    for _ in range(5):
        trial.step(np.full(12, 0.001), KEEP)
    assert "jerk limit" in trial.verdict.failure


def test_doing_nothing_runs_out_of_time(planner_for):
    assert drive(begun(planner_for("ball")), np.zeros(12), 31).startswith("time limit")


def test_a_payload_that_hits_an_obstacle_fails(planner_for):
    trial = begun(planner_for("ball"))
    trial.plant.data.joint("payload").qvel[1] = 0.5
    assert drive(trial, np.zeros(12)) == "collision: payload touched obstacle/wall"


def test_each_clause_of_a_handover_counts():
    task, goal = load_task("handover", Settings()), Pose.at((0.3, -0.3, 0.015))
    done = ObjectTruth(goal, speed=0, on_table=True, held_by=frozenset(), tools_clear=0.11, passed=True, rider_on=True)

    def succeeded(**spoilt):
        return task.succeeded(Truth(np.zeros(12), {"payload": done._replace(**spoilt)}, goal))

    assert succeeded()
    spoilers = {"passed": False, "tools_clear": 0.09, "on_table": False, "speed": 0.05}
    assert not any(succeeded(**{name: value}) for name, value in spoilers.items())
    assert not succeeded(pose=goal.shifted((0.021, 0, 0)))


def test_the_rough_goal_moves_a_tenth_of_a_metre_within_its_range(planner_for):
    task = planner_for("ball").task
    for seed in range(20):
        layout = task.layout(seed)
        moved, region = moved_goal(task, layout, np.random.default_rng(seed)), task.goal_region(layout.start)
        assert moved.distance(layout.goal) == pytest.approx(0.1)
        assert (abs(moved.position - region.centre) <= np.array(region.spread) + 1e-9).all()
