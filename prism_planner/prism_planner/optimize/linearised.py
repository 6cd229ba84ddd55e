"""Gauss-Newton steps whose slopes come from geometry, for phases in which no contact decides where the object goes.

A plan is linear in its control points, and every pose at one step depends on that step's joint angles alone.
So one nudge for each joint gives the slopes along any number of changes to the plan. That buys changes fine enough to
hold two locked grippers within a fraction of a millimetre, and a step that knows the limits, so that the projection
need not bend it.
"""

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
DAMPINGS = np.array([0.3, 2.5])  # in cost per (rad/s)² of a bump
LENGTHS = np.array([[1, 0.5, 0.2], [1.6, 1, 0.3]])  # how far along each damping's step to try
LIMIT_WEIGHT, LIMIT_MARGIN, PASSES = 300.0, 0.03, 4  # on the square of each limit's share that is overstepped


def improve(
    simulator: Simulator, objective: Objective, projection: Projection, problem: Problem, progress: Progress
) -> Progress:
    """One iteration: the best valid one of the plan so far, steps from it, and the stop."""
    key, skew_key = jax.random.split(progress.key)
    shapes = _shapes(progress.points, projection.free, skew_key)
    nudged = simulator.nudged(problem.start, progress.points, NUDGE * shapes)
    _, rows = objective(nudged, problem.targets, problem.weights)
    slopes = (rows[1:] - rows[0]) / NUDGE
    room = projection.room(progress.points, problem.origin)
    mixes = jax.vmap(_step, (0, None, None, None, None))(
        DAMPINGS, slopes @ slopes.T, slopes @ rows[0], projection.rows_along(shapes), room
    )
    steps = (jnp.nan_to_num((mixes[..., None] * shapes).sum(axis=-2))[:, None] * LENGTHS[..., None, None]).reshape(
        -1, *progress.points.shape
    )

    raw = jnp.concatenate([progress.points + steps, problem.brake[None]])
    points = jnp.concatenate([progress.points[None], projection(raw, problem.anchor, problem.origin)])
    rollouts = simulator.predicted(problem.start, points)
    valid = validity.valid(rollouts, problem.start, problem.targets, projection.free.argmax() - 2, led_by_best=True)
    term_costs, _ = objective(jax.tree.map(lambda each: each[:, COSTED], rollouts), problem.targets, problem.weights)
    cost = term_costs @ problem.weights
    cost = jnp.where(valid & jnp.isfinite(cost), cost, jnp.inf)
    winner = jnp.where(jnp.isfinite(cost).any(), cost.argmin(), len(cost) - 1)
    return progress._replace(
        points=points[winner],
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


def _step(damping: Array, curvature: Array, gradient: Array, rows: Array, room: Array) -> Array:
    """The mix of shapes (joints, n) of least cost, penalised where `rows` (joints, R, n) leave their `room`.

    Each pass penalises the rows that the last one overstepped: Newton's method on a piecewise quadratic.
    """
    joints, size = len(rows), len(gradient)
    low, high = room[0] + LIMIT_MARGIN, room[1] - LIMIT_MARGIN

    def solve(_: int, last: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        mix, weight, bound = last
        moved = (rows * mix[:, None]).sum(axis=-1)
        beyond = (moved < low) | (moved > high)
        weight = jnp.where(beyond, LIMIT_WEIGHT, 0.02 * weight)  # letting go at once would make the passes alternate
        bound = jnp.where(beyond, jnp.clip(moved, low, high), bound)
        weighted = rows * weight[..., None]
        blocks = jnp.eye(joints)[:, None, :, None] * (weighted.mT @ rows)[:, :, None]
        factor = jnp.linalg.cholesky(curvature + blocks.reshape(size, size) + damping * jnp.eye(size))
        pull = (weighted * bound[..., None]).sum(axis=1).ravel() - gradient
        return jax.scipy.linalg.cho_solve((factor, True), pull).reshape(joints, -1), weight, bound

    nothing = jnp.zeros_like(low)
    return jax.lax.fori_loop(0, PASSES, solve, (jnp.zeros_like(rows[:, 0]), nothing, nothing))[0]
