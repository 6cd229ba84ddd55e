"""The paper's update rule: a Gaussian over plans, moved by exponentially weighted samples."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from prism_core.pose import Array
from prism_core.settings import MppiSettings
from prism_core.spline import POINTS
from prism_planner.optimize.noise import bumps, shifted
from prism_planner.optimize.rule import Scored

BUMPS = 3


class Gaussian(NamedTuple):
    """`mean` in rad/s and the diagonal `variance`, each (12, POINTS)."""

    mean: Array
    variance: Array


class Mppi:
    """With costs c, temperature λ and step size η:

    w ∝ exp(−(c − min c) / λ),   μ ← (1 − η) μ + η Σ w x,   σ² ← (1 − η) σ² + η (Σ w (x − μ)² + σ²_floor)

    The x are the projected samples. The noise is correlated in time, since the jerk limit would leave little of white
    noise.
    """

    def __init__(self, settings: MppiSettings, samples: int) -> None:
        self._settings, self.batches = settings, (samples,)

    def initial(self) -> Gaussian:
        return Gaussian(jnp.zeros((12, POINTS)), jnp.full((12, POINTS), self._settings.noise**2, float))

    def shift(self, state: Gaussian, periods: Array) -> Gaussian:
        return Gaussian(shifted(state.mean, periods, 0.0), shifted(state.variance, periods, self._settings.noise**2))

    def propose(self, stage: int, state: Gaussian, best: Array, free: Array, key: Array) -> Array:
        noise = jax.random.normal(key, (self.batches[0], 12, BUMPS)) @ bumps(free, BUMPS)
        return state.mean + jnp.sqrt(state.variance) * noise.at[0].set(0)

    def update(self, stage: int, state: Gaussian, scored: Scored) -> Gaussian:
        settings, valid = self._settings, jnp.isfinite(scored.cost)
        weights = jax.nn.softmax(-scored.cost / settings.temperature, where=valid)
        step = settings.step_size * valid.any()
        mean = state.mean + step * (jnp.tensordot(weights, scored.points, 1) - state.mean)
        spread = jnp.tensordot(weights, (scored.points - mean) ** 2, 1) + settings.noise_floor**2
        return Gaussian(mean, state.variance + step * (spread - state.variance))
