"""Jobs that need another grasp, branch or turn are done, and the others are refused before any motion."""

import numpy as np
import pytest

from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.robot import singularity
from prism_planner.guide.reachability import Reachability
from prism_tuning.episode import Episode

SIDE_BY_SIDE = (
    "cell={left: {base: {xyz: [-0.4, -0.5, 0], yaw_deg: 90}}, right: {base: {xyz: [0.4, -0.5, 0], yaw_deg: 90}}}"
)
UPRIGHT = [0, -np.pi / 2, 0, -np.pi / 2, 0, 0] * 2
SWINGS_PAST = [-0.581, 3.92, 2.609, 5.277, -5.157, 1.039, -5.918, -1.9, 1.875, -2.652, 3.011, -2.01]
ELBOWS_DOWN = [0.3, -0.9, -1.2, -0.4, 4.6, 5.5, -5.9, -0.9, -1.2, 5.8, -4.4, 0]


def done(planner, job, seed=0):
    episode = Episode(planner, seed)
    planner.check(episode.observe())
    record = episode.run(job).record
    assert record["failure"] is None
    assert record["peak_force_n"] < 70
    return episode


@pytest.mark.parametrize(("task", "seed"), [("ball", 2), ("box", 0), ("handover", 1)])
def test_arms_side_by_side_do_the_task(planner_for, task, seed):
    done(planner_for(task, SIDE_BY_SIDE), task, seed)


def test_a_cube_that_comes_from_the_side_does_not_strike_the_waiting_gripper(planner_for):
    cell = {
        "left": {"base": {"xyz": [-0.721, 0.073, 0.0], "yaw_deg": 141}},
        "right": {"base": {"xyz": [-0.066, -0.602, 0.0], "yaw_deg": -31}},
    }
    task = {
        "start": {"xyz": [-0.376, 0.199, 0.015], "wxyz": [0.834, 0.0, 0.0, -0.552]},
        "goal": {"xyz": [0.32, -0.319, 0.015], "wxyz": [1.0, 0.0, 0.0, 0.0]},
    }
    done(planner_for("handover", f"cell={cell}", f"task={task}"), "handover", 2087)


def test_a_parcel_is_turned_by_a_quarter(planner_for):
    parcel = (
        "payload: {size: [0.3, 0.2, 0.2], mass: 2}, start: {xyz: [0, 0, 0.1]}, goal: {xyz: [0, 0, 0.25], yaw_deg: 90}"
    )
    done(planner_for("box", f"task={{{parcel}, squeeze_n: 28, time_limit_s: 12}}"), "box")


def test_a_goal_near_a_base_is_reached(planner_for):
    done(planner_for("ball", "task.goal.xyz=[0.26, 0.27, 0.3]"), "ball")


@pytest.mark.parametrize("task", ["ball", "tray"])
@pytest.mark.parametrize("start", [UPRIGHT, ELBOWS_DOWN], ids=["upright", "elbows down and wound"])
def test_a_task_is_done_from_any_start(planner_for, task, start):
    done(planner_for(task, f"task.start_joints={start}"), task)


def test_a_palm_that_swings_past_the_object_does_not_strike_it(planner_for):
    done(planner_for("box", f"task.start_joints={SWINGS_PAST}"), "box", 3)


def test_a_base_that_is_wound_to_its_stop_is_unwound_before_the_grasp(planner_for):
    start = planner_for("ball").home.copy()
    start[0] += 2 * np.pi
    done(planner_for("ball", f"task.start_joints={start.tolist()}"), "ball")


def test_home_flips_elbows_and_wrists_and_passes_the_tool_by_the_forearm(planner_for):
    planner = planner_for("home", "task.scene=tray", f"task.start_joints={ELBOWS_DOWN}")
    angles, arm = done(planner, "home").trial.plant.angles, planner.task.scene.robot.arms[0]
    assert angles == pytest.approx(planner.home, abs=0.01)
    assert singularity.margins(arm, angles[:6])[1] > 0 > singularity.margins(arm, np.array(ELBOWS_DOWN[:6]))[1]


@pytest.mark.parametrize(
    ("assignments", "reason"),
    [
        (
            [
                "obstacles=[{name: wall, shape: box, size: [3, 0.02, 2], xyz: [0, 0.13, 1]}]",
                "task.goal.xyz=[0, 0.35, 0.3]",
            ],
            r"in the phase `carry`, the .* would touch the obstacle `wall`: move",
        ),
        (
            [
                "obstacles=[{name: post, shape: box, size: [0.02, 0.9, 0.5], xyz: [0.16, -0.27, 0.25]}]",
                "task.start.xyz=[0, -0.27, 0.11]",
            ],
            r"in the phase `\w+`, the .* would touch the obstacle `post`: move",
        ),
    ],
    ids=["wall", "post"],
)
def test_a_job_that_cannot_be_done_is_refused_before_any_motion(planner_for, assignments, reason):
    episode = Episode(planner := planner_for("ball", *assignments), 0)
    with pytest.raises(InputError, match=f"^no way through: {reason}") as refusal:
        planner.check(episode.observe())
    assert episode.run("ball").record["failure"] == str(refusal.value)
    assert not episode.trace()["command"].any()


def test_a_goal_that_is_moved_behind_an_obstacle_is_refused_and_the_arms_keep_hold(planner_for):
    planner = planner_for(
        "ball",
        "obstacles=[{name: screen, shape: box, size: [3, 0.02, 2], xyz: [0, 0.13, 1]}]",
        "task.goal.xyz=[0, -0.2, 0.25]",
    )
    behind = Pose.at((0, 0.35, 0.3))

    def move_the_goal(episode):
        if episode.trial.plant.pose("payload").position[2] > 0.14 and episode.trial.goal is not behind:
            planner.check_goal(Pose.at((0.05, -0.1, 0.25)))
            with pytest.raises(InputError, match="the obstacle `screen`"):
                planner.check_goal(behind)
            episode.trial.goal = behind

    episode = Episode(planner, 0, move_the_goal)
    assert "the obstacle `screen`" in episode.run("ball").record["failure"]
    assert (-episode.trial.arms.wrenches[:, 2] > 10).all()
    assert episode.trial.plant.pose("payload").position[1] < -0.15
    assert episode.trial.judge.check() is None


def test_a_goal_out_of_reach_names_the_base_to_move_it_toward(planner_for):
    with pytest.raises(InputError, match=r"out of the arms' reach: move it nearer to the left base, which is 1\.4"):
        planner_for("ball").check_goal(Pose.at((0.6, 0.5, 0.3)))


def test_an_obstacle_that_is_put_in_the_way_is_routed_round(planner_for):
    crate = "{name: crate, shape: box, size: [0.5, 0.1, 0.3], xyz: [0, 1.0, 0.15], velocity: [0, 0, 0]}"
    planner = planner_for("ball", f"obstacles=[{crate}]", "task.goal.xyz=[0, 0.3, 0.2]")

    def slide(episode):
        episode.trial.plant.origins["crate"][1] = max(0, 1 - 0.6 * episode.time)

    episode = Episode(planner, 0, slide)
    assert episode.run("ball").record["failure"] is None
    assert episode.trace()["qpos"][:, episode.trial.plant.model.joint("payload").qposadr[0] + 2].max() > 0.41


def test_a_long_look_is_spread_over_cycles_and_gives_the_same_plans_each_time(planner_for, monkeypatch):
    planner, measure, calls = planner_for("handover", SIDE_BY_SIDE), Reachability.measure, []
    monkeypatch.setattr(Reachability, "measure", lambda *given: calls.append(1) or measure(*given))
    counts, traces = [], []
    for _ in range(2):
        episode = Episode(planner, 2, lambda episode: (counts.append(len(calls)), calls.clear()))
        calls.clear()
        episode.perform("handover", lambda episode=episode: episode.time > 2)
        traces.append(episode.trace()["command"])
    assert max(counts) < 35 < sum(counts) / 4
    assert traces[0].any()
    assert (traces[0] == traces[1]).all()


def test_arms_that_make_no_progress_give_up_with_the_phase(planner_for):
    failure = Episode(planner_for("ball", "weights.carry={goal: 0, posture: 0}"), 0).run("ball").record["failure"]
    assert failure.startswith("no way through: the phase `carry` has stalled")
