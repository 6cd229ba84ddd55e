"""Whole episodes, judged by the plant."""

from dataclasses import replace

import numpy as np
import pytest

from prism_core.errors import InputError
from prism_core.observation import StampedPose
from prism_core.pose import Pose
from prism_core.robot.tools import GripperCommand, GripperStatus
from prism_tuning.episode import Episode


def phases(record):
    return [phase["name"] for phase in record["phases"]]


@pytest.mark.parametrize("task", ["tray", "box"])
def test_a_task_succeeds_in_rough_conditions_and_is_then_put_down(planner_for, task):
    episode = Episode(planner_for(task, "conditions=rough"), seed=1)
    assert episode.run(task).record["failure"] is None
    assert episode.trial.goal is not episode.planner.layout.goal
    assert episode.perform("put_down").failure is None
    assert episode.trial.limit_use.max() <= 1


@pytest.mark.parametrize(
    ("task", "handle", "height", "spare"), [("tray", 0.156, 0.065, 0.019), ("handover", 0, 0.03, 0.01)]
)
def test_open_fingers_move_in_with_half_their_room_to_spare(planner_for, task, handle, height, spare):
    planner, offsets = planner_for(task), []

    def watch(episode):
        seen = (planner.task.scene.tips(episode.trial.arms.position).inverse() @ planner.layout.start).position
        around = (np.linalg.norm(seen[:, ::2], axis=1) < height) & (planner.status.phase != "lift")
        offsets.extend(abs(abs(seen[around, 1]) - handle))

    for seed in range(4):
        Episode(planner, seed, watch).perform(task, lambda: planner.status.phase == "grasp")
    assert max(offsets) < spare / 2


def test_a_handover_retries_a_missed_grasp_and_gives_only_once_taken(planner_for):
    class Misled(Episode):
        """Sees the cube 5 cm off until the gripper has closed on nothing."""

        missed = False

        def observe(self):
            observation = super().observe()
            self.missed |= any(each.status == GripperStatus.EMPTY for each in observation.arms.grippers)
            time, pose = observation.objects["payload"]
            error = np.array([0, 0.05, 0]) * (not self.missed)
            return replace(observation, objects={"payload": StampedPose(time, pose.shifted(error))})

    def check_release(episode):
        if episode.trial.judge.airborne and episode.planner.status.phase not in ("lower", "release"):
            holding = [each.status == GripperStatus.HOLDING for each in episode.trial.arms.grippers]
            opening = [each == GripperCommand.OPEN for each in episode.supervisor.plan.grippers]
            kept.append(any(held and not opens for held, opens in zip(holding, opening, strict=True)))

    kept = []
    record = Misled(planner_for("handover", "conditions=rough"), 1, check_release).run("handover").record
    assert record["failure"] is None
    assert phases(record).count("grasp") == 2
    assert len(kept) > 100
    assert all(kept)


def test_a_goal_that_jumps_to_the_givers_side_drops_no_cube(planner_for):
    episode = Episode(planner_for("handover", "conditions=rough"), seed=2)
    while episode.planner.status.phase != "meet":
        episode.cycle()
    episode.trial.goal = Pose.at(episode.trial.goal.position * (-1, 1, 1))
    for _ in range(20):
        episode.cycle()
    assert episode.trial.judge.airborne


def test_ball_then_put_down_then_home_which_is_refused_while_holding(planner_for):
    episode = Episode(planner_for("ball"), seed=2)
    assert episode.perform("ball").failure is None
    squeeze = -episode.trial.arms.wrenches[:, 2]
    assert squeeze == pytest.approx([18, 18], abs=3)
    with pytest.raises(InputError, match="run `put_down` first"):
        episode.perform("home")
    assert episode.perform("put_down").failure is None
    with pytest.raises(InputError, match="hold nothing"):
        episode.perform("put_down")
    assert episode.perform("home").failure is None


@pytest.mark.parametrize(("seconds", "failure"), [(2.0, None), (9.0, "bad pose")])
def test_a_held_payload_is_followed_through_a_loss_of_its_pose_for_two_seconds(planner_for, seconds, failure):
    class Hidden(Episode):
        def observe(self):
            observation = super().observe()
            if not 2.8 < self.time < 2.8 + seconds:
                self.objects = observation.objects
            return replace(observation, objects=self.objects)

    episode = Hidden(planner_for("ball"), seed=3)
    verdict = episode.perform("ball")
    assert (verdict.failure and verdict.failure.partition(":")[0]) == failure
    assert episode.trial.judge.airborne


@pytest.mark.parametrize("seconds", [3.0, 3.4, 4.0])
def test_a_stop_keeps_hold_and_the_task_resumes_from_it(planner_for, seconds):
    episode = Episode(planner_for("ball"), seed=4)
    assert episode.perform("ball", lambda: episode.time > seconds) is None
    assert episode.time < seconds + 1.8
    assert episode.trial.judge.airborne
    record = episode.run("ball").record
    assert (record["failure"], phases(record)) == (None, ["carry"])


@pytest.mark.parametrize("seconds", [0.8, 0.95])
def test_a_stop_on_the_way_to_the_payload_does_not_strike_it(planner_for, seconds):
    episode = Episode(planner_for("tray", "conditions=rough"), seed=1000)
    assert episode.perform("tray", lambda: episode.time >= seconds) is None
    assert episode.time < seconds + 1.8
    assert episode.trial.judge.peak_force < 5


def test_the_ball_passes_between_a_block_and_a_beam(planner_for):
    beam = "{name: beam, shape: capsule, radius: 0.02, length: 0.3, xyz: [0, 0, 0.62], wxyz: [0.7071, 0, 0.7071, 0]}"
    block = "{name: block, shape: box, size: [0.6, 0.04, 0.25], xyz: [0, 0, 0.125]}"
    assert Episode(planner_for("ball", f"obstacles=[{beam}, {block}]"), 0).run("ball").record["failure"] is None


def test_an_obstacle_that_crosses_the_path_is_avoided(planner_for):
    wall = "{name: wall, shape: box, size: [0.4, 0.02, 0.22], xyz: [0, 0, 0.11]}"
    moving = "{name: drone, shape: sphere, radius: 0.05, xyz: [-0.25, 0, 0.72], velocity: [0.06, 0, -0.08]}"
    planner = planner_for("ball", f"obstacles=[{wall}, {moving}]")
    assert Episode(planner, 0).run("ball").record["failure"] is None

    class Blind(Episode):
        def observe(self):
            observation = super().observe()
            far = StampedPose(self.time, planner.layout.obstacles[1].pose.shifted((0, 0, 5)))
            return replace(observation, objects={**observation.objects, "drone": far})

    assert "drone" in Blind(planner, 0).run("ball").record["failure"]


@pytest.mark.parametrize("covariance", ["shaped", "diagonal"])
def test_the_papers_method_carries_the_ball(planner_for, covariance):
    record = Episode(planner_for("ball", "preset=paper", f"planner.covariance={covariance}"), 0).run("ball").record
    assert (record["failure"], record["optimizer"], phases(record)) == (None, "mppi", ["pick", "move"])


def test_mppi_with_no_other_setting_keeps_two_locked_grippers_together(planner_for):
    record = Episode(planner_for("tray", "planner.optimizer=mppi"), 1).run("tray").record
    assert (record["failure"], record["optimizer"]) == (None, "mppi")
    assert record["peak_force_n"] < 60


def test_higher_limits_make_a_task_a_third_quicker(planner_for):
    fast = "limits={velocity: 2, acceleration: 8, jerk: 60}"
    slow, quick = (Episode(planner_for("ball", *each), 0).perform("ball") for each in ((), (fast,)))
    assert (slow.failure, quick.failure) == (None, None)
    assert quick.seconds < 0.67 * slow.seconds
