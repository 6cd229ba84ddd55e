"""Gauss-Newton steps whose slopes come from geometry, for phases in which no contact decides where the object goes.

A plan is linear in its control points, and every pose at one step depends on that step's joint angles alone.
So one nudge for each joint gives the slopes along any number of changes to the plan. That buys changes fine enough to
hold two locked grippers within a fraction of a millimetre, and a step that knows the limits, so that no projection
need bend it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from prism_core.pose import Array
from prism_planner.costs.objective import Objective
from prism_planner.motion.projection import Projection
from prism_planner.optimize import validity
from prism_planner.optimize.noise import bumps
from prism_planner.optimize.problem import Problem, Progress
from prism_planner.rollout.simulator import COSTED, Simulator

BUMPS, SKEW = 7, (0.6, 1.0)
RAMP = 10  # control points over which the plan is put off
NUDGE = 3e-3  # rad/s
DAMPING = 0.3  # in cost per (rad/s)² of a bump
LENGTHS = np.array([1, 0.5, 0.15])  # how far along the step to try
BARRIERS = np.geomspace(1e-3, 2e-5, 6)  # in units of cost, one for each step of the interior-point method


class Quadratic(NamedTuple):
    """The cost near a plan, over mixes (joints, n) of changes to it.

    Attributes:
        plan: (joints, POINTS).
        shapes: (joints, n, POINTS) the changes.
        step: The mix of least cost within the limits.
        gain: The cost that `step` would save at its first rate.
        factor: The lower Cholesky factor of the curvature, with that of a barrier at the limits.
    """

    plan: Array
    shapes: Array
    step: Array
    gain: Array
    factor: Array

    def moved(self, mixes: Array) -> Array:
        """Raw plans (samples, joints, POINTS) for `mixes` (samples, joints, n)."""
        return self.plan + jnp.nan_to_num((mixes.swapaxes(0, 1) @ self.shapes).swapaxes(0, 1))


def quadratic(
    simulator: Simulator, objective: Objective, projection: Projection, problem: Problem, plan: Array, key: Array
) -> Quadratic:
    """Around a `plan` that keeps the limits."""
    shapes = _shapes(plan, projection.free, key)
    nudged = simulator.nudged(problem.start, plan, NUDGE * shapes)
    shared, own = objective.rows(*nudged, problem.targets, problem.weights)
    slopes, own = (shared[1:] - shared[0]) / NUDGE, own.transpose(2, 0, 1)
    own_slopes = (own[:, 1:] - own[:, :1]) / NUDGE
    curvature = slopes @ slopes.T + _block_diagonal(own_slopes @ own_slopes.mT)
    gradient = slopes @ shared[0] + (own_slopes * own[:, :1]).sum(axis=-1).ravel()
    step, factor = _step(curvature, gradient, projection.rows_along(shapes), projection.room(plan, problem.origin))
    return Quadratic(plan, shapes, step, -gradient @ step.ravel(), factor)


def improve(
    simulator: Simulator, objective: Objective, projection: Projection, problem: Problem, progress: Progress
) -> Progress:
    """One iteration: the best valid one of the plan so far and steps from it, or else the stop."""
    key, skew_key = jax.random.split(progress.key)
    model = quadratic(simulator, objective, projection, problem, progress.points, skew_key)
    steps = projection.within(model.moved(LENGTHS[:, None, None] * model.step), progress.points, problem.origin)
    points = jnp.concatenate([progress.points[None], steps])
    rollouts = simulator.predicted(problem.start, points)
    valid = validity.valid(rollouts, problem.start, problem.targets, projection.free.argmax() - 2, led_by_best=True)
    term_costs, _ = objective(jax.tree.map(lambda each: each[:, COSTED], rollouts), problem.targets, problem.weights)
    cost = term_costs @ problem.weights
    cost = jnp.where(valid & jnp.isfinite(cost), cost, jnp.inf)
    winner = cost.argmin()

    def stop() -> Array:
        return projection(problem.brake[None], problem.anchor, problem.origin)[0]

    return progress._replace(
        points=jax.lax.cond(jnp.isfinite(cost[winner]), lambda: points[winner], stop),
        cost=cost[winner],
        term_costs=term_costs[winner],
        invalid=progress.invalid + jnp.isinf(cost).sum(),
        fan=jnp.resize(points, progress.fan.shape),
        key=key,
    )


def _shapes(plan: Array, free: Array, key: Array) -> Array:
    """(joints, BUMPS + 1, POINTS) the changes to try on each joint.

    The bumps differ each cycle, so that over a few cycles every shape is within reach. The last change puts the final
    braking off. That runs at the jerk limit, where no smooth bump could move it.
    """
    smooth = bumps(free, BUMPS, jax.random.uniform(key, minval=SKEW[0], maxval=SKEW[1]))
    along = jnp.minimum(jnp.cumsum(free) / RAMP, 1)
    later = -jnp.diff(plan, prepend=plan[:, :1]) * free * along**2 * (3 - 2 * along)
    later /= abs(later).max(axis=1, keepdims=True) + 0.005
    return jnp.concatenate([jnp.broadcast_to(smooth, (len(plan), *smooth.shape)), later[:, None]], axis=1)


def _block_diagonal(blocks: Array) -> Array:
    """From one (n, n) for each joint."""
    joints, n, _ = blocks.shape
    return (jnp.eye(joints)[:, None, :, None] * blocks[:, :, None]).reshape(joints * n, -1)


def _step(curvature: Array, gradient: Array, rows: Array, room: Array) -> tuple[Array, Array]:
    """The mix of shapes (joints, n) of least cost under which `rows` (joints, R, n) keep within their `room`.

    It takes a few steps of a primal-dual interior-point method, whose iterates all keep the limits. The last
    step's factor comes with it.
    """
    curvature, signs = curvature + DAMPING * jnp.eye(len(gradient)), np.array([-1.0, 1.0])[:, None, None]

    def within(values: Array, change: Array) -> Array:
        """The share of a change that leaves all values positive."""
        return 1 / jnp.maximum(1, (-change / values).max() / 0.97)

    def improve(last: tuple[Array, Array, Array], barrier: Array) -> tuple[tuple[Array, Array, Array], Array]:
        mix, slack, price = last
        matrix = curvature + _block_diagonal((rows * (price / slack).sum(axis=0)[..., None]).mT @ rows)
        push = ((signs * barrier / slack).sum(axis=0)[:, None] @ rows).ravel()
        factor = jnp.linalg.cholesky(matrix, symmetrize_input=False), True
        change = jax.scipy.linalg.cho_solve(factor, -(curvature @ mix.ravel() + gradient + push)).reshape(mix.shape)
        freed = -signs * (rows @ change[..., None])[..., 0]
        repriced = (barrier - price * freed) / slack - price
        share = within(slack, freed)
        return (mix + share * change, slack + share * freed, price + within(price, repriced) * repriced), factor[0]

    start = jnp.zeros_like(rows[:, 0]), room, BARRIERS[0] / room
    (mix, _, _), factors = jax.lax.scan(improve, start, BARRIERS)
    return mix, factors[-1]
