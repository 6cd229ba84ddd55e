"""MPPI with a covariance that follows the cost's curvature and the limits.

Two arms that hold one object may move far along six directions, and hardly at all along the others. A diagonal
covariance cannot say that, so nearly all of its samples crush or drop the object. Related work: CoVO-MPC
(arXiv 2401.07369), Gauss-Newton MPPI (2512.04579) and model-guided MPPI (2602.03639).
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

from prism_core.pose import Array
from prism_core.spline import POINTS
from prism_planner.optimize.linearised import Quadratic
from prism_planner.optimize.noise import shifted
from prism_planner.optimize.rule import Scored

LEAST_SPREAD = 2e-6  # of cost that the noise adds along each direction
TEMPERATURES = np.geomspace(1e-5, 10, 40)


class ShapedMppi:
    """The state is the mean, (joints, POINTS). The noise has none, so the exponential weights alone move it.

    With H the curvature of a `Quadratic` around the mean, δ its step and n its size, the covariance is

        spread · (gain / n) · H⁻¹ + stretch² · δ δᵀ

    So it is bold far from the optimum, and fine near it. The temperature is the one at which `effective_share` of the
    samples count, so that no task needs its own.
    """

    def __init__(self, samples: int, joints: int, spread: Array, stretch: Array, effective_share: Array) -> None:
        self.batches, self._shape = (samples,), (joints, POINTS)
        self._spread, self._stretch, self._effective = spread, stretch, jnp.maximum(2, effective_share * samples)

    def initial(self) -> Array:
        """At rest."""
        return np.zeros(self._shape, np.float32)

    def shift(self, state: Array, periods: Array) -> Array:
        """Moved in time."""
        return shifted(state, periods, 0.0)

    def propose(self, model: Quadratic, key: Array) -> Array:
        """The plan of the `model`, which is the mean within the limits, and pairs of opposite noise around it."""
        half = jax.random.normal(key, (self.batches[0] // 2, model.step.size + 1))
        noise = jnp.concatenate([0 * half[:1], half, -half])[: self.batches[0]]
        size = jnp.sqrt(self._spread * jnp.maximum(model.gain, 0) / model.step.size + LEAST_SPREAD)
        across = size * solve_triangular(model.factor, noise[:, 1:].T, lower=True, trans=1).T
        return model.moved(across.reshape(-1, *model.step.shape) + self._stretch * noise[:, :1, None] * model.step)

    def update(self, stage: int, state: Array, scored: Scored) -> Array:
        """The weighted mean of the samples. With none valid, a slower plan."""
        valid = jnp.isfinite(scored.cost)
        tried = jax.nn.softmax(-scored.cost / TEMPERATURES[:, None], where=valid, axis=1)
        weights = tried[abs(1 / ((tried**2).sum(axis=1) + 1e-9) - self._effective).argmin()]
        return jnp.where(valid.any(), jnp.tensordot(weights, scored.points, 1), 0.5 * state)
