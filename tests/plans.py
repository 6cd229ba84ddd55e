"""Plans made by hand, for testing what runs them."""

from dataclasses import replace

import numpy as np

from prism_core.spline import POINTS

HOME = np.array([-0.3, -1.7, 1.9, -1.77, -1.57, 0] * 2)  # both tools point down, well clear of everything
SWAY = np.array([0.3, 0, 0, 0, 0, 0.5, -0.3, 0, 0, 0, 0, 0.5])


def continuing(running, tick, peak=SWAY, latency_periods=1, **changes):
    """A successor to `running` that adds one smooth bump of joint velocity, with this peak."""
    plan, committed = running.from_tick(tick), latency_periods + 2
    along = np.clip((np.arange(POINTS) - committed + 1) / (POINTS - 1 - committed), 0, 1)
    bump = np.where(along < 1, np.sin(np.pi * along) ** 2, 0)
    points = plan.points + 0.7 * np.outer(peak, bump)
    fields = {"points": points, "id": running.id + 1, "parent": running.id, "latency_periods": latency_periods}
    return replace(plan, **(fields | changes))
