"""The paper's projection QP, solved by ADMM for every sample and joint at once.

For each joint: minimise ‖c − c_raw‖² over the free control points, subject to lower ≤ G c ≤ upper, where the rows of G
give the control points of velocity, acceleration, jerk and position. The committed points at the start and the two
zeros at the end are the boundary conditions, and are met by leaving them out of the unknowns.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from prism_core import spline
from prism_core.limits import PLAN_SHARE, Limits
from prism_core.pose import Array, Floats
from prism_core.spline import POINTS

ITERATIONS = 20
TOLERANCE = 0.02  # of each limit; a batch of gentle samples is done after a few iterations
PENALTY = 0.5  # ADMM's ρ, for rows divided by their limits
RELAXATION = 1.6
# ADMM aims inside each limit, so that what it leaves unconverged seldom reaches the hard bound.
RATE_AIM, RATE_BOUND = 0.94, PLAN_SHARE - 0.001
POSITION_AIM, POSITION_BOUND = 0.01, 0.001  # rad inside the stops
BEYOND_AIM = 0.15
POSITION_UNIT = 0.25  # s: position rows are divided by what the joint travels in this time at full speed

EXACT = jax.lax.Precision.HIGHEST  # GPUs otherwise multiply with 10-bit mantissas, which would void the bound


def free_points(latency_periods: int) -> Floats:
    """(POINTS,) 1 for the control points that are neither committed nor the final rest."""
    index = np.arange(POINTS)
    return ((index >= latency_periods + 2) & (index < POINTS - 2)).astype(float)


class _Iterate(NamedTuple):
    count_done: Array
    step: Array
    split: Array
    residual: Array


class Projection(NamedTuple):
    """The QP's constants. They are arrays of fixed shape, so new limits or a new latency recompile nothing.

    Attributes:
        free: (POINTS,) 1 for the control points that may change.
        rows: (R, POINTS) G before scaling, the same for every joint.
        scale: (joints, R) one over each row's limit.
        inverse: (joints, POINTS, POINTS) of I + ρ GᵀG on the free points: the one factorisation.
        is_position: (R,) 1 for the rows that the start position adds to.
        aim, bound: (2, joints, R) lower and upper, unscaled.
    """

    free: Array
    rows: Array
    scale: Array
    inverse: Array
    is_position: Array
    aim: Array
    bound: Array

    @classmethod
    def factorise(cls, limits: Limits, latency_periods: int) -> "Projection":
        """For plans whose first `latency_periods` are committed."""
        eye, free = np.eye(POINTS), free_points(latency_periods)
        blocks = [*(spline.derivative_points(eye, order).T for order in range(3)), spline.travel_points(eye).T]
        kind = np.concatenate([np.full(len(block), k) for k, block in enumerate(blocks)])
        rows = np.vstack(blocks)
        units = np.vstack([limits.rates, limits.rates[0] * POSITION_UNIT])[kind].T
        scale = (abs(rows * free).sum(axis=1) > 0) / units
        scaled = scale[..., None] * rows * free

        def box(rate: float, inset: float) -> Floats:
            inset_each = np.minimum(inset, (limits.upper - limits.lower) / 4)
            stops = np.stack([limits.lower + inset_each, limits.upper - inset_each])[..., None]
            return np.where(kind == 3, stops, rate * np.stack([-units, units]))

        inverse = np.linalg.inv(eye + PENALTY * scaled.mT @ scaled) * free
        boxes = box(RATE_AIM, POSITION_AIM), box(RATE_BOUND, POSITION_BOUND)
        return cls(
            *(jax.device_put(array.astype(np.float32)) for array in (free, rows, scale, inverse, kind == 3, *boxes))
        )

    def __call__(self, raw: Array, anchor: Array, origin: Array, iterations: int = ITERATIONS) -> Array:
        """Plans (samples, joints, POINTS) within every limit, near `raw` of the same shape.

        Args:
            anchor: (joints, POINTS) a plan within the limits, which also supplies the fixed points.
            origin: (joints,) the commanded joint angles at the start.
        """
        return self.within(self.solve(raw, anchor, origin, iterations), anchor, origin)  # ADMM alone is no guarantee

    def within(self, points: Array, anchor: Array, origin: Array) -> Array:
        """The ratio test: each joint goes from the `anchor` toward `points` only as far as every bound allows."""
        step = (points - anchor) * self.free
        low, high = self._room(self.bound, anchor, origin)
        change = self._rows_of(step)
        room = jnp.where(change > 0, jnp.maximum(high, 0), jnp.maximum(-low, 0))
        fraction = jnp.where(abs(change) > room, room / abs(change), 1).min(axis=-1, keepdims=True)
        return anchor + jnp.nan_to_num(fraction * step, nan=0, posinf=0, neginf=0)

    def solve(
        self, raw: Array, anchor: Array, origin: Array, iterations: int = ITERATIONS, tolerance: float = TOLERANCE
    ) -> Array:
        """ADMM's answer to the QP, which may still lie a little outside the limits."""
        # In here the joint comes first and the sample second, which spares each iteration three transposes.
        wanted, scale = ((raw - anchor) * self.free).swapaxes(0, 1), self.scale[:, None]
        low, high = self._room(self.aim, anchor, origin)[:, :, None]
        rows_of = self._replace(scale=scale)._rows_of

        def primal(split: Array) -> Array:
            # `split` holds both of ADMM's variables: its part within the box is the slack, the rest the multiplier.
            pull = (2 * jnp.clip(split, low, high) - split) * scale
            target = wanted + PENALTY * self.free * jnp.matmul(pull, self.rows, precision=EXACT)
            return jnp.matmul(target, self.inverse, precision=EXACT)

        def iterate(state: _Iterate) -> _Iterate:
            step = primal(state.split)
            residual = rows_of(step) - jnp.clip(state.split, low, high)
            return _Iterate(state.count_done + 1, step, state.split + RELAXATION * residual, abs(residual).max())

        def unfinished(state: _Iterate) -> Array:
            return (state.count_done < iterations) & (state.residual > tolerance)

        first = _Iterate(0, wanted, jnp.clip(rows_of(wanted), low, high), jnp.inf)
        return anchor + jax.lax.while_loop(unfinished, iterate, first).step.swapaxes(0, 1)

    def room(self, points: Array, origin: Array) -> Array:
        """How far each row of a plan may fall and rise, in shares of its limit: (2, joints, R), all positive.

        That is up to ADMM's aim, and from there on a share of what is left to the bound.
        """
        signs = np.array([-1, 1])[:, None, None]
        to_aim, to_bound = (signs * self._room(box, points, origin) for box in (self.aim, self.bound))
        return jnp.maximum(jnp.maximum(to_aim, BEYOND_AIM * to_bound), 1e-5) + (self.scale == 0)

    def rows_along(self, shapes: Array) -> Array:
        """(joints, R, n) how each row moves when one of its joint's `shapes` (joints, n, POINTS) is added."""
        return self.scale[..., None] * (self.rows @ shapes.mT)

    def _rows_of(self, points: Array) -> Array:
        return jnp.matmul(points, self.rows.T, precision=EXACT) * self.scale

    def _room(self, box: Array, anchor: Array, origin: Array) -> Array:
        """How far each scaled row may move from the anchor, down and up: (2, joints, R)."""
        return (box - origin[:, None] * self.is_position) * self.scale - self._rows_of(anchor)
