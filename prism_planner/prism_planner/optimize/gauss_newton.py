"""Gauss-Newton steps with no derivatives: least-squares mixes of the rollouts."""

import jax
import jax.numpy as jnp
import numpy as np

from prism_core.pose import Array
from prism_core.spline import POINTS
from prism_planner.motion.projection import EXACT
from prism_planner.optimize.noise import bumps
from prism_planner.optimize.rule import Scored

BUMPS = 3
# Each mix's damping, in cost per (rad/s)² of a bump, and how far along its step it goes.
MIXES = np.array([(0.03, 1), (0.03, 0.5), (0.3, 1.5), (0.3, 1), (3, 2), (3, 1), (30, 1), (300, 1)])
WIDE_SHARE = 0.04


class GaussNewton:
    """Probes around the best plan, then tries the mixes of the probes that should cancel its residuals.

    With r₀ the best plan's rows and D how each probe changed them, a mix a solves (D Dᵀ + damping) a = −D r₀. The state
    holds those mixes between the two stages. A few wide samples look beyond the probes' neighbourhood, and stay out of
    the fit.
    """

    probing = True

    def __init__(self, samples: int, joints: int, noise: Array, wide_noise: Array) -> None:
        self._joints, self._directions = joints, joints * BUMPS
        self._probe_length, self._wide_noise = noise * self._directions**0.5, wide_noise
        self._wide = max(1, int(WIDE_SHARE * samples))
        self._probes = samples - len(MIXES) - self._wide - 1
        self.batches = (1 + self._probes, len(MIXES) + self._wide)
        # Probes beyond the number of directions repeat them, and are averaged: the solve does not grow with the batch.
        directions = min(self._probes, self._directions)
        rounds = np.arange(self._probes) // directions
        self._repeats = np.eye(directions)[np.arange(self._probes) % directions] * (-1.0) ** rounds[:, None]

    def initial(self) -> Array:
        """No mixes yet."""
        return np.zeros((len(MIXES), self._joints, POINTS), np.float32)

    def shift(self, state: Array, periods: Array) -> Array:
        """Nothing carries over."""
        return state

    def propose(self, stage: int, state: Array, best: Array, free: Array, key: Array) -> Array:
        """The best plan and the probes, then the mixes and the wide samples."""
        if stage == 1:
            wide = jax.random.normal(key, (self._wide, self._joints, BUMPS)) * self._wide_noise
            return jnp.concatenate([state, best + wide @ bumps(free, BUMPS)])
        skew_key, probe_key = jax.random.split(key)
        probes = self._repeats @ jax.random.orthogonal(probe_key, self._directions)[: self._repeats.shape[1]]
        sizes = jnp.concatenate([jnp.zeros((1, self._directions)), probes * self._probe_length])
        # Other bumps each cycle, so that over a few cycles every shape of plan is within reach.
        shapes = bumps(free, BUMPS, jax.random.uniform(skew_key, minval=0.6, maxval=1.2))
        return best + sizes.reshape(-1, self._joints, BUMPS) @ shapes

    def update(self, stage: int, state: Array, scored: Scored) -> Array:
        """Fits the slopes to the probes, and solves for the mixes."""
        if stage == 1:
            return state
        probes = slice(1, 1 + self._probes)
        used = self._repeats.T * scored.sound[probes]
        average = used / jnp.maximum(abs(used).sum(axis=1, keepdims=True), 1) / self._probe_length
        slopes = average @ (scored.rows[probes] - scored.rows[0])
        steps = jnp.tensordot(average, scored.points[probes] - scored.points[0], 1)

        curvature, axes = jnp.linalg.eigh(jnp.matmul(slopes, slopes.T, precision=EXACT))
        gradient = axes.T @ (slopes @ scored.rows[0])
        damping, length = MIXES.T[..., None]
        mixes = -length * (gradient / (jnp.maximum(curvature, 0) + damping)) @ axes.T
        return scored.points[0] + jnp.tensordot(mixes, steps, 1)
