import numpy as np
import pytest

from plans import HOME, continuing
from prism_core import spline
from prism_core.observation import StampedPose
from prism_core.plan import Plan
from prism_core.pose import Pose, rotate, turn
from prism_core.robot.tools import GRAVITY, HAND_E, Tools
from prism_core.settings import Settings
from prism_core.settings.shapes import Obstacle
from prism_planner.estimate.objects import PoseFilter
from prism_planner.estimate.obstacles import ObstacleTracker
from prism_planner.estimate.screening import PoseScreen
from prism_planner.estimate.tracking import Tracking
from prism_planner.estimate.wrench import Wrists
from prism_planner.scene.poses import facing

BOTH, NEITHER = np.ones(2, bool), np.zeros(2, bool)


def test_the_wrench_is_zeroed_only_while_free_and_allows_for_the_tools_weight():
    wrists, bias, contact = (
        Wrists(Tools((HAND_E, HAND_E), grip=True)),
        np.array([[4.0, -3, 5], [-5, 0, 2]]),
        np.array([0, 6.0, 0]),
    )

    def forces(angle, load, free):
        flanges = Pose.stack([Pose(np.zeros(3), turn("x", angle))] * 2)
        raw = (
            rotate(flanges.rotation.mT, HAND_E.mass * GRAVITY + load + (0, 0, 6)) + bias
        )  # and 6 N that vary with the tilt
        return wrists.forces(np.full((2, 6), angle), flanges, np.pad(raw, ((0, 0), (0, 3))), free)

    for angle in np.linspace(0.3, 2.0, 30):
        assert forces(angle, 0, BOTH) == pytest.approx(np.zeros((2, 3)), abs=0.5)
    for _ in range(100):
        held = forces(2.0, contact, NEITHER)
    assert held == pytest.approx(np.stack([contact] * 2), abs=0.3)


@pytest.mark.parametrize("lost", ["silent", "repeating"])
def test_a_held_payload_has_no_lag_though_its_poses_are_late_or_lost(lost):
    def tools(time):
        return Pose.stack([Pose.at((side * 0.1, 0.3 * time, 0.2)) for side in (-1, 1)])

    def payload(time):
        return Pose.at((0, 0.3 * time, 0.2))

    estimate = PoseFilter(StampedPose(0, payload(0)))
    for time in np.arange(60) * 0.05:
        if time < 1:
            seen = StampedPose(time - 0.04, payload(time - 0.04))
        else:
            seen = StampedPose(time - 0.04, seen.pose) if lost == "repeating" else None
        assert estimate.update(time, tools(time), BOTH, seen).distance(payload(time)) < 1e-6


@pytest.mark.parametrize("speed", [0.0, 0.1])
def test_an_obstacles_velocity_is_found_through_noise(speed):
    tracker = ObstacleTracker([Obstacle(name="a", shape="sphere", radius=0.1, xyz=(9, 9, 9))], ["a"])
    rng = np.random.default_rng(0)
    for time in np.arange(20) * 0.05:
        seen = Pose.at(rng.normal((speed * (time - 0.04), 0, 0), 0.002))
        solids, velocity = tracker.update(time, {"a": StampedPose(time - 0.04, seen)})
    assert velocity[0] == pytest.approx([speed, 0, 0], abs=0.01)
    assert solids.pose.position[0] == pytest.approx([speed * time, 0, 0], abs=0.006)


def test_with_positions_alone_a_held_payload_turns_with_the_tools():
    def payload(time):
        return Pose.at((0, 0.1 * time, 0.2), yaw=0.3 + 0.5 * time)

    estimate, grasps = PoseFilter(StampedPose(0, payload(0)), position_only=True), facing(0.1)
    for time in np.arange(20) * 0.05:
        found = estimate.update(time, payload(time) @ grasps, BOTH, StampedPose(time, Pose.at(payload(time).position)))
    assert found.angle(payload(time)) < 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_each_arms_delay_is_found_through_noise_and_an_offset(seed):
    rng, tracking = np.random.default_rng(seed), Tracking(Settings().cell.robot)
    plan = continuing(Plan.rest(HOME, 0), 0, rng.uniform(-1, 1, 12))
    delays, offset = rng.uniform(0, 0.04, 2), rng.uniform(-0.01, 0.01, 12)
    for time in np.arange(30) * 0.05:
        late = plan.position(time - delays.repeat(6)).diagonal()
        assert tracking.update(plan, time, rng.normal(late + offset, 2e-5), coupled=False) is None
    assert tracking.delays == pytest.approx(delays, abs=5e-4)


def test_a_delayed_spline_is_the_same_curve_later():
    plan, delays = continuing(Plan.rest(HOME, 0), 0, np.ones(12)), np.linspace(0, 0.05, 12)
    for time in (0.3, 0.7, 1.2):
        late = spline.travel(spline.delayed(plan.points, delays), time)
        assert late == pytest.approx(spline.travel(plan.points, time - delays).diagonal(), abs=2e-4)


def test_a_turn_that_nothing_could_make_is_screened_out_unless_rotation_plays_no_part():
    screen = PoseScreen(unturning={"ball"})
    screen.believable(0, {name: StampedPose(0, Pose.at()) for name in ("ball", "box", "cart")})
    turns = {"ball": np.pi / 2, "box": np.pi / 2, "cart": 0.1}
    passed = screen.believable(0.05, {name: StampedPose(0.05, Pose.at(yaw=yaw)) for name, yaw in turns.items()})
    assert list(passed) == ["ball", "cart"]
    assert screen.flaw == "the pose of `box` jumped 1.57 rad in 0.05 s"
