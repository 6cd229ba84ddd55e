"""The uniform quadratic B-spline of joint velocity.

Segment k blends control points k, k + 1 and k + 2. The curve and its derivatives stay within the bounds of the control
points and of their differences, so a bound on those holds at every instant.
"""

import numpy as np
from numpy.typing import ArrayLike

from prism_core.pose import Array, Floats

TICK = 0.002  # s, between commands to the arms
TICKS_PER_PERIOD = 25
PERIOD = TICK * TICKS_PER_PERIOD  # s, between control points
SEGMENTS = 30
POINTS = SEGMENTS + 2
MAX_LATENCY_PERIODS = 10
MAX_DELAY = 0.06  # s by which an arm may follow its commands late; a UR takes about half of that


def _blend(s: Floats) -> tuple[Floats, Floats, Floats]:
    return (1 - s) ** 2 / 2, 0.5 + s - s**2, s**2 / 2


TICK_BLENDS = np.stack(_blend((np.arange(TICKS_PER_PERIOD) + 0.5) / TICKS_PER_PERIOD), axis=1)


def _locate(times: ArrayLike) -> tuple[Array, Floats]:
    periods = np.clip(np.asarray(times, float) / PERIOD, 0, SEGMENTS)
    segment = np.minimum(periods.astype(int), SEGMENTS - 1)
    return segment, periods - segment


def velocity(points: Floats, times: ArrayLike) -> Floats:
    """Velocities (..., joints) of control points (joints, POINTS), at seconds from the start."""
    k, s = _locate(times)
    first, second, third = _blend(s)
    return (first * points[:, k] + second * points[:, k + 1] + third * points[:, k + 2]).T


def travel(points: Floats, times: ArrayLike) -> Floats:
    """The integral of `velocity` from the start, (..., joints): a cubic B-spline."""
    k, s = _locate(times)
    weights = ((1 - s) ** 3, 4 - 6 * s**2 + 3 * s**3, 1 + 3 * (s + s**2 - s**3), s**3)
    corners = travel_points(points)
    return np.sum([weight * corners[:, k + i] for i, weight in enumerate(weights)], axis=0).T / 6


def travel_points(points: Floats) -> Floats:
    """Control points (..., POINTS + 1) of `travel`. The plain cumulative sum would be off by up to 0.05 rad."""
    sums = np.cumulative_sum(points, axis=-1, include_initial=True)
    return PERIOD * (sums - (5 * points[..., :1] + points[..., 1:2]) / 6)


def slowing(seconds: Floats, duration: Array) -> tuple[Floats, Floats]:
    """A clock that slows smoothly to a halt over `duration`: its pace from 1 to 0, and the time that it shows."""
    s = np.minimum(seconds / duration, 1)
    return 1 - 3 * s**2 + 2 * s**3, duration * (s - s**3 + s**4 / 2)


def segment_means(points: Array) -> Array:
    """Each segment's mean velocity, (..., SEGMENTS): held for a period, it lands exactly on the curve."""
    return (points[..., :-2] + 4 * points[..., 1:-1] + points[..., 2:]) / 6


def derivative_points(points: Floats, order: int) -> Floats:
    """Control points of velocity (0), acceleration (1) or jerk (2)."""
    return np.diff(points, order, axis=-1) / PERIOD**order


def delayed(points: Array, seconds: Array) -> Array:
    """Control points (..., joints, POINTS) of the same curves, later by `seconds` (joints,): about a period at most.

    Each lies on the parabola through a point and its neighbours, which is exact but for a change of jerk.
    """
    xp, share = points.__array_namespace__(), seconds[:, None] / PERIOD
    first = 3 * (points[..., :1] - points[..., 1:2]) + points[..., 2:3]
    before = xp.concatenate([first, points[..., :-1]], axis=-1)
    after = xp.concatenate([points[..., 1:], points[..., -1:]], axis=-1)
    return points + share * (before - after) / 2 + share**2 * (before - 2 * points + after) / 2
