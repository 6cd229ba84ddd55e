"""The plan that the planner falls back on: a stop along the path already chosen."""

import numpy as np

from prism_core import spline
from prism_core.limits import Limits
from prism_core.pose import Floats
from prism_core.spline import PERIOD, POINTS


def braking_points(points: Floats, latency_periods: int, limits: Limits) -> Floats:
    """Control points (12, POINTS), still to be projected, that run `points` on a clock that slows to a halt.

    Braking each joint by itself would be quicker, but would change the distance between the tools.
    """
    first = latency_periods + 1
    _, acceleration, jerk = limits.rates
    # The speed that each joint still reaches while its acceleration ramps to zero, and the time to undo that.
    ramp = abs(points[:, first] - points[:, first - 1]) / PERIOD / jerk
    speed = abs(points[:, first]) + jerk * ramp**2 / 2
    duration = max(PERIOD, (ramp + np.maximum(1.5 * speed / acceleration, np.sqrt(6 * speed / jerk))).max())

    s = np.minimum(np.arange(1, POINTS - first) * PERIOD / duration, 1)
    pace, elapsed = 1 - 3 * s**2 + 2 * s**3, duration * (s - s**3 + s**4 / 2)
    ahead = pace * spline.velocity(points, (first - 0.5) * PERIOD + elapsed).T
    return np.hstack([points[:, : first + 1], ahead])
