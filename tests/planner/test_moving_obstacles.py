"""Obstacles in motion, judged by the plant."""

import pytest

from prism_planner import planner as planner_module
from prism_tuning.episode import Episode

WALL = "{name: wall, shape: box, size: [0.4, 0.02, 0.22], xyz: [0, 0, 0.11]}"


def with_drone(planner_for, xyz, velocity):
    drone = f"{{name: drone, shape: sphere, radius: 0.05, xyz: {xyz}, velocity: {velocity}}}"
    return planner_for("ball", f"obstacles=[{WALL}, {drone}]")


def test_no_arm_flips_for_an_obstacle_that_is_only_passing(planner_for):
    record = Episode(with_drone(planner_for, [-0.43, 0, 0.39], [0.1, 0, 0]), 1000).run("ball").record
    assert record["failure"] is None
    assert record["task_time_s"] < 8


@pytest.mark.parametrize("evades", [True, False])
def test_an_arm_gets_out_of_the_way_where_a_stop_would_be_struck(planner_for, monkeypatch, evades):
    if not evades:
        monkeypatch.setattr(planner_module, "evading", lambda problem, *_: problem)
    episode = Episode(with_drone(planner_for, [-0.84, 0.13, 0.34], [0.16, -0.017, 0]), 5005)
    verdict = episode.perform("ball", lambda: episode.time > 3)
    assert verdict is None if evades else "drone touched left" in verdict.failure
