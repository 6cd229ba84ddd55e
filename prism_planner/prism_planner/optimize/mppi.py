"""The paper's update rule: a Gaussian over plans, moved by exponentially weighted samples."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from prism_core.pose import Array
from prism_core.spline import POINTS
from prism_planner.optimize.noise import noise_of, shifted
from prism_planner.optimize.rule import Scored


class Gaussian(NamedTuple):
    """`mean` in rad/s and the diagonal `variance`, each (joints, POINTS)."""

    mean: Array
    variance: Array


class Mppi:
    """With costs c, temperature λ and step size η:

    w ∝ exp(−(c − min c) / λ),   μ ← (1 − η) μ + η Σ w x,   σ² ← (1 − η) σ² + η (Σ w (x − μ)² + σ²_floor)

    The x are the projected samples. Unless it is `white`, the noise is correlated in time, since the jerk limit would
    leave little of it.
    """

    def __init__(
        self,
        samples: int,
        joints: int,
        noise: Array,
        noise_floor: Array,
        temperature: Array,
        step_size: Array,
        white: bool = False,
    ) -> None:
        self.batches, self._noise, self._floor = (samples,), noise, noise_floor
        self._shape = joints, POINTS
        self._temperature, self._step_size, self._white = temperature, step_size, white

    def initial(self) -> Gaussian:
        """At rest, with the first noise."""
        return Gaussian(np.zeros(self._shape, np.float32), np.full(self._shape, self._noise**2, np.float32))

    def shift(self, state: Gaussian, periods: Array) -> Gaussian:
        """Moved in time, with the first noise at its end."""
        return Gaussian(shifted(state.mean, periods, 0.0), shifted(state.variance, periods, self._noise**2))

    def propose(self, stage: int, state: Gaussian, best: Array, free: Array, key: Array) -> Array:
        """The mean, and noise around it."""
        return state.mean + jnp.sqrt(state.variance) * noise_of(key, self.batches[0], len(best), free, self._white).at[
            0
        ].set(0)

    def update(self, stage: int, state: Gaussian, scored: Scored) -> Gaussian:
        """Toward the weighted samples, unless none is valid."""
        weights, step = self.weights(scored.cost), self._step_size * jnp.isfinite(scored.cost).any()
        mean = state.mean + step * (jnp.tensordot(weights, scored.points, 1) - state.mean)
        spread = jnp.tensordot(weights, (scored.points - mean) ** 2, 1) + self._floor**2
        return Gaussian(mean, state.variance + step * (spread - state.variance))

    def weights(self, cost: Array) -> Array:
        """(samples,) each one's share in the update: none for an invalid one."""
        return jax.nn.softmax(-cost / self._temperature, where=jnp.isfinite(cost))


class Cem(Mppi):
    """The paper's baseline, the cross-entropy method: the same, but the best `elite_share` of samples count equally."""

    def __init__(
        self,
        samples: int,
        joints: int,
        noise: Array,
        noise_floor: Array,
        elite_share: Array,
        step_size: Array,
        white: bool = False,
    ) -> None:
        super().__init__(samples, joints, noise, noise_floor, None, step_size, white)
        self._elite_share = elite_share

    def weights(self, cost: Array) -> Array:
        """(samples,) equal for the best valid ones."""
        elite = (cost.argsort().argsort() < self._elite_share * len(cost)) & jnp.isfinite(cost)
        return elite / jnp.maximum(elite.sum(), 1)
