"""Wrong readings, wrong sizes and arms that do not follow: the true force stays safe, and the cause is named."""

from dataclasses import replace

import numpy as np
import pytest

from prism_core.errors import InputError
from prism_core.observation import Observation, StampedPose
from prism_core.pose import Pose
from prism_core.settings_file import load_settings
from prism_planner.scene.objects import box
from prism_planner.tasks.registry import load_task
from prism_planner.world import disturbances
from prism_planner.world.trial import Trial
from prism_tuning.episode import Episode
from wrong_readings import outcome_of, true_forces, with_wrong_reading

SAFE = 60  # N


@pytest.fixture
def plant_with(monkeypatch):
    """Replaces some of what the next episodes draw for their plant."""
    draw = disturbances.draw_physics
    return lambda **true: monkeypatch.setattr(disturbances, "draw_physics", lambda *args: draw(*args)._replace(**true))


def own_loop(planner, robot, share=lambda: 1.0):
    """That of the manual, which has no supervisor. The arms run `share` of each command."""
    while not (planner.status.done or planner.status.failure):
        assert robot.tick < 6000
        plan = planner.step(Observation(robot.tick * 0.002, robot.arms, robot.sensors.objects))
        for _ in range(25):
            robot.step(share() * plan.velocity((robot.tick + 0.5) * 0.002), plan.grippers)
    return planner.status.failure


@pytest.mark.parametrize(
    ("task", "wrong", "wrists", "phase", "after", "named"),
    [
        ("ball", "zero", "both", "", 0, "repeats one reading"),
        ("ball", "frozen", "right", "squeeze", 0.4, "the right wrist's force sensor repeats"),
        ("ball", "frozen", "both", "carry", 1, "repeats one reading"),
        ("ball", "noise alone", "both", "", 0, "feels nothing, though the object moves"),
        ("ball", "gain 0.1", "both", "", 0, "of travel"),
        ("ball", "sign", "left", "", 0, "the left wrist's force sensor"),
        ("ball", "base frame", "both", "", 0, "sign and axes"),
        ("ball", "bias +25", "right", "carry", 1, "the right wrist's force sensor reads -"),
        ("box", "gain 0.1", "left", "", 0, "do not balance"),
        ("tray", "sign", "both", "grasp", 0, "signs and axes"),
        ("tray", "sign", "left", "grasp", 0, "do not balance"),
        ("tray", "noise alone", "both", "", 0, "fingers stall"),
    ],
)
def test_a_wrong_reading_is_named_and_crushes_nothing(
    planner_for, plant_with, task, wrong, wrists, phase, after, named
):
    plant_with(scale=1.03)  # which also strains two grippers
    outcome = with_wrong_reading(planner_for(task), 0, wrong, wrists, phase, after)
    assert outcome.failure.startswith("bad sensor: ")
    assert named in outcome.failure
    assert outcome.peak < SAFE
    assert outcome.held == (phase == "carry")
    assert outcome.at_rest < (25 if outcome.held else 1)


@pytest.mark.parametrize("wrong", ["bias +25", "bias -25"])
def test_a_sensor_that_was_not_zeroed_allows_no_motion(planner_for, wrong):
    outcome = with_wrong_reading(planner_for("ball"), 0, wrong, "right")
    assert outcome.failure.startswith("bad sensor: the right wrist's force sensor reads 25 N on a tool that touches no")
    assert not outcome.moved


@pytest.mark.parametrize(("wrong", "phase"), [("zeroed", "carry"), ("gain 0.5", "")])
def test_the_ball_is_carried_on_travel_where_a_reading_is_wrong_but_harmless(planner_for, wrong, phase):
    outcome = with_wrong_reading(planner_for("ball"), 0, wrong, "both", phase, after=0.7 * bool(phase))
    assert (outcome.failure, outcome.held) == (None, True)
    assert 8 < outcome.at_rest < 40


def test_a_real_drop_is_not_taken_for_a_zeroed_sensor(planner_for):
    episode = Episode(planner_for("ball"), 0)
    while episode.trial.plant.pose("payload").position[2] < 0.25:
        episode.cycle()
    episode.trial.plant.model.geom_friction[:, 0] = 0.001
    for _ in range(8):
        episode.cycle()
    assert episode.planner.status.failure.startswith("dropped")


@pytest.mark.parametrize(
    ("task", "scale"), [("ball", 0.9), ("ball", 1.07), ("ball", 1.1), ("box", 0.9), ("tray", 1.1), ("handover", 0.9)]
)
def test_a_payload_a_tenth_off_its_size_is_carried(planner_for, plant_with, task, scale):
    plant_with(scale=scale)
    outcome = outcome_of(Episode(planner_for(task), 0))
    assert outcome.failure is None
    assert outcome.peak < SAFE


@pytest.mark.parametrize(("size", "mass"), [([0.068, 0.102, 0.25], 1.131), ([0.3, 0.2, 0.2], 2.0)])
def test_a_heavy_box_is_squeezed_as_its_weight_needs_and_the_softest_pads_allow(planner_for, plant_with, size, mass):
    planner = planner_for("box", f"task.payload={{size: {size}, mass: {mass}}}")
    assert planner.task.squeeze == pytest.approx(1.8 * 9.81 * mass / (2 * 0.5))
    for stiffness in (2000, 4000):
        plant_with(pad_stiffness=stiffness)
        outcome = outcome_of(Episode(planner, 1))
        assert outcome.failure is None
        assert outcome.peak < 50


def test_a_load_that_the_pads_cannot_bear_is_left_on_the_table(planner_for, plant_with):
    plant_with(pad_stiffness=2000)
    outcome = outcome_of(Episode(planner_for("box", "task.payload={size: [0.3, 0.2, 0.2], mass: 4}"), 1))
    assert outcome.failure.startswith("no grasp: the pads are used up at")
    assert (outcome.held, round(outcome.at_rest)) == (False, 0)


def test_fingers_grip_harder_for_a_heavy_payload_unless_their_force_is_stated():
    heavy = ["task.payload.mass=4", "task.payload.friction=0.5", "cell.right.tool.force=22"]
    tools = load_task("tray", load_settings([], heavy)).scene.tools.each
    assert [tool.force for tool in tools] == pytest.approx([1.5 * 9.81 * 4 / (4 * 0.5), 22])


@pytest.mark.parametrize("delays", [(15, 15), (5, 15)])
def test_the_tray_stays_level_and_unstrained_though_commands_come_late(planner_for, plant_with, delays):
    plant_with(delays=delays)
    tilts, forces = [], []

    def watch(episode):
        if episode.trial.plant.pose("payload").position[2] > 0.03:
            tilts.append(np.arccos(min(1, episode.trial.plant.pose("payload").rotation[2, 2])))
            forces.append(true_forces(episode.trial).max())

    assert outcome_of(Episode(planner_for("tray"), 0, watch)).failure is None
    assert max(tilts) < 0.05
    assert max(forces) < 25


@pytest.mark.parametrize("phase", ["reach", "carry"])
def test_the_speed_slider_is_noticed_with_no_supervisor(planner_for, phase):
    planner, slowed = planner_for("ball"), []
    planner.reset(0)
    robot = Trial(planner.task, 0, planner.layout, planner.home, planner.survey)

    def share():
        slowed.append(planner.status.phase == phase or any(slowed[-1:]))
        return 0.5 if slowed[-1] else 1.0

    assert "is the speed slider at 100%?" in own_loop(planner, robot, share)
    assert robot.judge.peak_force < SAFE
    assert abs(robot.arms.velocity).max() < 0.01


def test_a_tool_that_meets_an_unknown_obstacle_backs_off_before_the_loop_ends(planner_for):
    planner = planner_for("ball")
    planner.reset(0)
    x, y, _ = planner.layout.start.position
    post = box("post", (0.01, 0.1, 0.2), (x - 0.135, y, 0.1))
    robot = Trial(planner.task, 0, planner.layout._replace(obstacles=[post]), planner.home, planner.survey)
    assert "the left wrist's force sensor" in own_loop(planner, robot)
    assert robot.judge.peak_force > 20
    assert true_forces(robot).max() < 1


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda seen: StampedPose(1.6e9, seen.pose), "in the future"),
        (lambda seen: StampedPose(seen.time, seen.pose @ Pose.at(yaw=np.pi / 2)), "jumped 1.57 rad"),
    ],
)
def test_one_impossible_pose_of_an_obstacle_stops_the_arms_and_does_not_hide_it(planner_for, spoil, named):
    cart = "{name: cart, shape: box, size: [0.1, 0.2, 0.1], xyz: [0, 0.95, 0.35], velocity: [0, -0.02, 0]}"

    class Spoilt(Episode):
        def observe(self):
            seen = super().observe()
            if 0.2 < self.time < 0.26:
                return replace(seen, objects={**seen.objects, "cart": spoil(seen.objects["cart"])})
            return seen

    episode = Spoilt(planner_for("ball", f"obstacles=[{cart}]"), 0)
    failure = episode.perform("ball").failure
    assert failure.startswith("bad pose: the pose of `cart`")
    assert named in failure
    assert episode.perform("ball").failure is None


def test_a_goal_inside_the_tasks_own_obstacle_is_refused(planner_for):
    with pytest.raises(InputError, match=r"task\.goal: .* inside the obstacle `wall`"):
        load_task("ball", load_settings([], ["task.goal.xyz=[0, 0, 0.15]"])).layout(0)
    episode = Episode(planner_for("ball"), 0)
    episode.trial.goal = Pose.at((0, 0, 0.15))
    with pytest.raises(InputError, match="inside the obstacle `wall`"):
        episode.cycle()


@pytest.mark.parametrize("seed", [19, 44])
def test_two_grippers_close_on_a_tray_without_striking_it(planner_for, seed):
    episode = Episode(planner_for("tray", "conditions=rough"), seed)
    assert episode.perform("tray", lambda: episode.planner.status.phase == "carry") is None
    assert episode.trial.judge.peak_force < 70
