"""Stops along the path already chosen: the plan's own clock slows to a halt.

Braking each joint by itself would be quicker, but would change the distance between the tools and drop what they hold.
"""

import numpy as np

from prism_core import spline
from prism_core.limits import PLAN_SHARE, Limits
from prism_core.pose import Floats
from prism_core.spline import PERIOD, POINTS

DURATIONS = np.geomspace(0.08, 1.2, 12)  # s


def exact_stop(points: Floats, latency_periods: int, limits: Limits, longest: float = np.inf) -> Floats | None:
    """The quickest stop (joints, POINTS) that keeps to the path and the limits. None if the plan leaves no room."""
    stops = _slowed(points, latency_periods, DURATIONS[longest >= DURATIONS])
    use = [abs(spline.derivative_points(stops, order)) / limits.rates[order, :, None] for order in range(3)]
    feasible = np.concatenate(use, axis=-1).max(axis=(1, 2)) <= PLAN_SHARE
    return stops[feasible.argmax()] if feasible.any() else None


def hard_stop(points: Floats, latency_periods: int, limits: Limits) -> Floats:
    """A stop (joints, POINTS) as quick as the fastest joint allows. It is yet to be projected, which may bend it."""
    first = latency_periods + 1
    _, acceleration, jerk = limits.rates
    # The speed that each joint still reaches while its acceleration ramps to zero, and the time to undo that.
    ramp = abs(points[:, first] - points[:, first - 1]) / PERIOD / jerk
    speed = abs(points[:, first]) + jerk * ramp**2 / 2
    duration = max(PERIOD, (ramp + np.maximum(1.5 * speed / acceleration, np.sqrt(6 * speed / jerk))).max())
    return _slowed(points, latency_periods, np.array([duration]))[0]


def _slowed(points: Floats, latency_periods: int, durations: Floats) -> Floats:
    first = latency_periods + 1
    after = np.arange(1, POINTS - first) * PERIOD
    pace, elapsed = spline.slowing(after, durations[:, None])

    def velocity(seconds: Floats) -> Floats:
        return spline.velocity(points, (first - 0.5) * PERIOD + seconds.ravel()).reshape(*seconds.shape, -1).mT

    # Control points lie a little off their curve. Keeping that offset avoids a kink where the slowing begins.
    stops = np.repeat(points[None], len(durations), axis=0)
    stops[..., first + 1 :] = pace[:, None] * (points[:, first + 1 :] + velocity(elapsed) - velocity(after))
    stops[..., -2:] = 0
    return stops
