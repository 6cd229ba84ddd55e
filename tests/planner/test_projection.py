from dataclasses import replace

import jax
import numpy as np
import pytest

from prism_core import spline
from prism_core.limits import Limits
from prism_core.plan import Plan
from prism_core.settings import Settings
from prism_core.spline import POINTS, TICK, TICKS_PER_PERIOD
from prism_planner.motion.braking import exact_stop
from prism_planner.motion.projection import Projection
from reference_qp import reference_projection

DEFAULT, REST = Limits.of(Settings()), np.zeros((12, POINTS))
project = jax.jit(Projection.__call__)


def random_limits(rng):
    rates = np.exp(rng.uniform(np.log([[0.05], [0.05], [0.1]]), np.log([[3], [10], [100]]), (3, 12)))
    return replace(DEFAULT, lower=-rng.uniform(0.02, 1, 12), upper=rng.uniform(0.02, 1, 12), rates=rates)


@pytest.mark.parametrize("limits", [DEFAULT, replace(DEFAULT, lower=np.full(12, -0.05), upper=np.full(12, 0.1))])
def test_admm_agrees_with_osqp(limits):
    rng, projection, origin = np.random.default_rng(0), Projection.factorise(limits, 1), np.zeros(12)
    anchor = np.array(project(projection, rng.normal(size=(1, 12, POINTS)), REST, origin)[0], float)
    anchor = Plan(0.5 * anchor, origin, 0).from_tick(3 * TICKS_PER_PERIOD)  # so that the boundary conditions matter
    raw = rng.normal(size=(4, 12, POINTS))
    exact = reference_projection(raw, anchor.points, anchor.origin, limits, 1)

    def distance(points):
        return np.sqrt(np.mean((points - exact) ** 2))

    assert distance(anchor.points) > 0.08
    assert distance(projection.solve(raw, anchor.points, anchor.origin, iterations=3000, tolerance=0)) < 2e-3
    assert distance(project(projection, raw, anchor.points, anchor.origin)) < 0.04


def test_a_plan_within_the_limits_is_left_alone():
    projection, origin = Projection.factorise(DEFAULT, 1), np.zeros(12)
    inside = 0.8 * project(projection, np.random.default_rng(0).normal(size=(4, 12, POINTS)), REST, origin)
    assert np.asarray(project(projection, inside, REST, origin)) == pytest.approx(np.asarray(inside), abs=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_no_chain_of_plans_breaks_a_limit_at_500_hz(seed):
    """Tight and unequal limits, a start on or beside a joint stop, and noise up to a thousand times too wide."""
    rng = np.random.default_rng(seed)
    limits = random_limits(rng) if seed else DEFAULT
    origin = np.where(rng.random(12) < 0.5, limits.upper, limits.lower + rng.choice([0, 1e-4, 0.01], 12))
    projections = {latency: Projection.factorise(limits, latency) for latency in (1, 3)}
    plan, commands, positions = Plan.rest(origin, 0), [np.zeros((2, 12))], []
    for cycle in range(41):
        latency = rng.choice([1, 1, 3])
        raw = 10 ** rng.uniform(-2, 3) * (rng.normal(size=(1, 12, POINTS)) + rng.normal(size=(1, 12, 1)))
        points = np.array(project(projections[latency], raw, plan.points, plan.origin)[0], float)
        assert np.array_equal(points[:, : latency + 2], plan.points[:, : latency + 2])
        plan = replace(plan, points=points)
        assert limits.plan_breach(plan) is None
        ticks = plan.first_tick + np.arange(TICKS_PER_PERIOD * (latency if cycle < 40 else 31))
        commands.append(plan.velocity((ticks + 0.5) * TICK))
        positions.append(plan.position(ticks * TICK))
        plan = plan.from_tick(ticks[-1] + 1)
    assert 0.9 < limits.use(np.vstack(commands)).max() <= 1
    assert limits.position_breach(np.vstack(positions)) is None
    assert not commands[-1][-1].any()


def test_a_sample_that_is_not_finite_gives_the_anchor():
    raw = np.full((1, 12, POINTS), np.nan)
    assert not np.asarray(project(Projection.factorise(DEFAULT, 1), raw, REST, np.zeros(12))).any()


def test_an_exact_stop_is_sooner_and_keeps_the_joints_in_proportion():
    peak = np.linspace(-0.2, 0.2, 12)
    points = np.outer(peak, np.r_[np.ones(10), np.cos(np.linspace(0, np.pi / 2, 20)) ** 2, 0, 0])
    stop = exact_stop(points, 1, DEFAULT)
    assert DEFAULT.plan_breach(Plan(stop, np.zeros(12), 0)) is None
    assert np.array_equal(stop[:, :3], points[:, :3])
    assert not stop[:, 20:].any()
    travelled = spline.travel(stop, 1.5)
    assert travelled == pytest.approx(peak * travelled[-1] / peak[-1])
