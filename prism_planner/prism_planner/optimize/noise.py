"""Smooth random changes to a plan."""

import jax
import jax.numpy as jnp

from prism_core.pose import Array


def bumps(free: Array, count: int, skew: Array | float = 1.0) -> Array:
    """Quadratic B-splines (count, POINTS) across the free points, so that a change starts and ends with no kink.

    A `skew` below 1 narrows the early bumps and widens the late ones.
    """
    along = (free * jnp.cumsum(free) / (free.sum() + 1)) ** skew
    offset = abs((count + 2) * along - 1.5 - jnp.arange(count)[:, None])
    return jnp.where(offset < 0.5, 0.75 - offset**2, jnp.maximum(1.5 - offset, 0) ** 2 / 2) / 0.75


def noise_of(key: Array, samples: int, joints: int, free: Array, white: bool) -> Array:
    """(samples, joints, POINTS) of about unit variance: independent at each point, or else three bumps."""
    if white:
        return jax.random.normal(key, (samples, joints, len(free))) * free
    return jax.random.normal(key, (samples, joints, 3)) @ bumps(free, 3)


def shifted(points: Array, periods: Array, fill: Array) -> Array:
    """Control points (..., POINTS) moved `periods` earlier."""
    source = jnp.arange(points.shape[-1]) + periods
    return jnp.where(source < points.shape[-1], jnp.take(points, source, axis=-1, mode="clip"), fill)
