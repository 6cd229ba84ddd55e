"""The paper's two experiments that need no episodes: what each sampler can explore, and how ADMM converges."""

from typing import Any

import jax
import numpy as np

from prism_core import spline
from prism_core.limits import Limits
from prism_core.pose import Floats
from prism_core.settings import Settings
from prism_core.settings.schema import validate
from prism_core.settings.sections import PlannerSettings
from prism_core.spline import POINTS
from prism_planner.motion.filters import Filter
from prism_planner.motion.projection import Projection

LIMITS = Limits.of(Settings())  # of the paper's cell, which is the default
JOINTS = len(LIMITS.joint_names)
REST, ORIGIN = np.zeros((JOINTS, POINTS)), np.zeros(JOINTS)
WITHIN = 0.99  # the share of a filter's samples that must keep to the limits
WIDE_NOISE = 10.0  # rad/s, for the projection, whose samples all do
FILTERS: dict[str, dict[str, Any]] = {
    "raw": {"sampler": "raw"},
    **{f"lowpass, {hz:g} Hz": {"sampler": "lowpass", "lowpass": {"cutoff_hz": hz}} for hz in (2, 1, 0.5)},
    "savgol": {"sampler": "savgol"},
}
ITERATIONS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100)


def limit_use(points: Floats) -> Floats:
    """Each joint's peak share of any rate limit, (samples, joints)."""
    use = [abs(spline.derivative_points(points, n)).max(axis=-1) / LIMITS.rates[n] for n in range(3)]
    return np.max(use, axis=0)


def coverage(samples: int, seed: int) -> list[dict[str, Any]]:
    """One joint from rest, under white noise. Each filter gets the widest noise that keeps 99% within the limits.

    Only the projection must end at rest: a filter's jump to rest would otherwise be all that limits it.
    `radius` is the RMS velocity, rad/s, and `reach` the RMS angle at the end of the horizon, rad.
    """
    noise = _white_noise(samples, seed)
    drawn = {"projection": (WIDE_NOISE, np.asarray(Projection.factorise(LIMITS, 1)(WIDE_NOISE * noise, REST, ORIGIN)))}
    for name, given in FILTERS.items():
        points = Filter.design(validate(PlannerSettings, given), 1)(noise, REST, ORIGIN)[..., :-2]
        widest = 1 / float(np.quantile(limit_use(points), WITHIN))
        drawn[name] = widest, widest * points
    return [
        {
            "sampler": name,
            "samples": points[..., 0].size,
            "noise": float(sigma),
            "within_limits": float(np.mean(limit_use(points) <= 1)),
            "radius": float(np.sqrt(np.mean(points**2))),
            "reach": float(np.sqrt(np.mean(spline.travel_points(points)[..., -1] ** 2))),
            "some": points.reshape(-1, points.shape[-1])[:40].round(4).tolist(),
        }
        for name, (sigma, points) in drawn.items()
    ]


def admm_convergence(samples: int, seed: int) -> list[dict[str, float]]:
    """For white noise of 1 rad/s: how far ADMM's own result is over the limits, and from its converged result."""
    raw = _white_noise(samples, seed)
    projection, solve = Projection.factorise(LIMITS, 1), jax.jit(Projection.solve)
    converged, *early = (np.asarray(solve(projection, raw, REST, ORIGIN, count, 0.0)) for count in (2000, *ITERATIONS))
    return [
        {
            "iterations": count,
            "mean_excess": float(np.maximum(limit_use(points) - 1, 0).mean()),
            "worst_excess": float(max(limit_use(points).max() - 1, 0)),
            "distance": float(np.sqrt(np.mean((points - converged) ** 2))),
        }
        for count, points in zip(ITERATIONS, early, strict=True)
    ]


def _white_noise(samples: int, seed: int) -> Floats:
    """(plans, joints, POINTS) of 1 rad/s, in which each joint of each plan is a sample."""
    return np.random.default_rng(seed).normal(size=(-(-samples // JOINTS), JOINTS, POINTS))
