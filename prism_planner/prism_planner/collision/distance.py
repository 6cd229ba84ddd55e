"""Distances for large batches in JAX. A point's coordinates are its first axis, and the batch is the last."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from prism_core.pose import Array
from prism_core.solids import FAR, Solids, box_distance
from prism_planner.runtime import materialised


def least(values: Array, groups: Sequence[Array] | None = None) -> Array:
    """The minimum over the first axis, or (groups, ...) over each group of its rows. An empty group's is FAR."""
    if groups is None:
        return least(values, [np.arange(len(values))])[0]
    longest = max(map(len, groups))
    rows = np.array([np.resize(each, longest) for each in groups], int).T
    if jax.default_backend() == "cpu":  # there XLA vectorises a loop's body, but not a fused reduction
        far = jnp.full((len(groups), *values.shape[1:]), FAR)
        found = jax.lax.scan(lambda nearest, row: (jnp.minimum(nearest, values[row]), None), far, rows)[0]
    else:
        found = values[rows].min(axis=0)
    return jnp.where(np.array([len(each) > 0 for each in groups])[:, None], found, FAR)


def to_each(points: Array, solid: Solids) -> Array:
    """From points (3, n, batch) to one solid, whose pose may have the batch as its last axis: (n, batch) m."""
    (position, rotation), half, radius = solid
    offsets = [points[axis] - position[axis] for axis in range(3)]
    return box_distance([_dot(offsets, rotation[:, axis]) for axis in range(3)], half, radius)


def to_nearest(points: Array, solids: Solids) -> Array:
    """From points (3, n, batch) to the nearest of the solids, posed (batch, m): (n, batch) m.

    Any at the end whose radius is -FAR or less are not in use, and cost nothing.
    """
    poses = jax.tree.map(lambda each: jnp.moveaxis(each, 0, -1), solids.pose)
    (points, poses), far = materialised((points, poses)), jnp.full(points.shape[1:], FAR)
    count, each_solid = (solids.radius > -FAR).sum(), solids._replace(pose=poses)
    return over_first(count, each_solid, lambda nearest, one: jnp.minimum(nearest, to_each(points, one)), far)


def over_first(count: Array, arrays: Any, step: Callable[[Any, Any], Any], start: Any) -> Any:
    """Folds `step(so far, row)` over the first `count` rows of a tree of arrays."""
    if not len(jax.tree.leaves(arrays)[0]):
        return start
    rows = jax.tree.map(jnp.asarray, arrays)
    return jax.lax.fori_loop(0, jnp.int32(count), lambda n, last: step(last, jax.tree.map(lambda a: a[n], rows)), start)


def beyond_faces(solid: Solids, others: Solids) -> Array:
    """How far `others`, posed (batch, n), lie beyond a face of one solid: exact where they face it, m."""
    (centre, axes), half, radius = solid
    offsets = abs((others.pose.position - centre) @ axes) - half - radius
    reach = (abs(axes.T @ others.pose.rotation) * others.half[:, None]).sum(axis=-1) + others.radius[:, None]
    return (offsets - reach).max(axis=-1).min(axis=-1)


def between_segments(start: Array, end: Array, other_start: Array, other_end: Array) -> Array:
    """The distance between segments, from their ends (3, ...), m."""
    u, v, w = (
        [a[k] - b[k] for k in range(3)] for a, b in ((end, start), (other_end, other_start), (start, other_start))
    )
    uu, uv, vv, uw, vw = _dot(u, u) + 1e-12, _dot(u, v), _dot(v, v) + 1e-12, _dot(u, w), _dot(v, w)
    s = jnp.clip((uv * vw - vv * uw) / (uu * vv - uv**2 + 1e-6 * uu * vv), 0, 1)
    t = jnp.clip((uv * s + vw) / vv, 0, 1)
    s = jnp.clip((uv * t - uw) / uu, 0, 1)
    gap = [w[k] + s * u[k] - t * v[k] for k in range(3)]
    return jnp.sqrt(_dot(gap, gap))


def _dot(first: Array, second: Array) -> Array:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]
