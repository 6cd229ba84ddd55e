from types import SimpleNamespace

import numpy as np
import pytest

from prism_core import spline
from prism_core.errors import InputError
from prism_core.plan import Plan
from prism_core.spline import PERIOD, POINTS, SEGMENTS, TICK

TIMES = np.arange(0, SEGMENTS * PERIOD, TICK)
NAMES = [f"joint_{number}" for number in range(13)]


@pytest.fixture(params=range(4))
def points(request):
    return np.pad(np.random.default_rng(request.param).normal(size=(13, POINTS - 2)), ((0, 0), (0, 2)))


def test_control_points_bound_every_derivative_at_500_hz(points):
    for order in range(3):
        sampled = abs(np.diff(spline.velocity(points, TIMES), order, axis=0)).max(axis=0) / TICK**order
        assert (sampled <= abs(spline.derivative_points(points, order)).max(axis=1) * (1 + 1e-9)).all()


def test_travel_is_the_integral_and_stays_within_its_control_points(points):
    integral = TICK * np.cumsum(spline.velocity(points, TIMES + TICK / 2), axis=0)
    travel, corners = spline.travel(points, TIMES + TICK), spline.travel_points(points)
    assert travel == pytest.approx(integral, abs=1e-4)
    assert ((corners.min(axis=1) - 1e-12 <= travel) & (travel <= corners.max(axis=1) + 1e-12)).all()


def test_segment_means_land_on_the_curve(points):
    stepped = PERIOD * np.cumsum(spline.segment_means(points), axis=1).T
    assert stepped == pytest.approx(spline.travel(points, PERIOD * np.arange(1, SEGMENTS + 1)))


@pytest.mark.parametrize("tick", [100, 124, 125, 510, 900, 5000])
def test_a_shifted_plan_is_the_same_motion(points, tick):
    plan, times = Plan(points, np.ones(13), first_tick=100), tick * TICK + TIMES
    assert plan.from_tick(tick).velocity(times) == pytest.approx(plan.velocity(times), abs=1e-9)
    assert plan.from_tick(tick).position(times) == pytest.approx(plan.position(times), abs=1e-9)


def test_a_message_may_order_its_joints_freely(points):
    plan, order = Plan(points, np.arange(13.0), 7), np.random.default_rng(0).permutation(13)
    message = SimpleNamespace(**plan.message_fields(NAMES))
    message.joint_names = [message.joint_names[index] for index in order]
    message.origin, message.control_points = plan.origin[order], points[order].ravel()
    read = Plan.from_message(message, NAMES)
    assert np.array_equal(read.points, points)
    assert np.array_equal(read.origin, plan.origin)
    message.joint_names[0] = "elbow"
    with pytest.raises(InputError, match="expected the joints"):
        Plan.from_message(message, NAMES)


def test_a_ticks_command_is_the_velocity_at_its_middle():
    plan = Plan(np.random.default_rng(0).normal(size=(12, POINTS)), np.zeros(12), first_tick=40)
    ticks = np.arange(30, 820)
    assert np.array([plan.command(tick) for tick in ticks]) == pytest.approx(plan.velocity((ticks + 0.5) * TICK))
