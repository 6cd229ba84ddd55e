"""The stop on a fault. It depends on a plan and on ticks alone, so separate processes brake the arms in step."""

import numpy as np

from prism_core.limits import PLAN_SHARE, Limits
from prism_core.plan import Plan
from prism_core.pose import Floats
from prism_core.spline import TICK, slowing

DURATIONS = np.geomspace(0.04, 4, 28)  # s, tried in turn
RETREAT_PACE = 0.5  # of the speed at which the arms came, at the most


def braking_commands(plan: Plan, tick: int, stop_limits: Limits, retreat_ticks: int = 0) -> Floats:
    """Commands (ticks, joints) from `tick` on that slow the plan's clock to a halt, as fast as the stop limits allow.

    The arms stay on the path that was rolled out, so what they hold together is neither crushed nor dropped. With
    `retreat_ticks`, the clock then runs back, to that long before `tick`.
    """
    now = tick * TICK
    before = plan.velocity(now - TICK * np.array([1.5, 0.5]))[max(0, 2 + plan.first_tick - tick) :]
    soonest = (abs(plan.velocity(now)) / stop_limits.rates[1]).max()
    for duration in DURATIONS[soonest <= DURATIONS]:
        pace, elapsed = slowing(_ticks_of(duration), duration)
        commands = pace[:, None] * plan.velocity(now + elapsed)
        if stop_limits.use(np.vstack([before, commands])).max() <= PLAN_SHARE:
            if retreat_ticks:
                return np.vstack([commands, _retrace(plan, now + elapsed[-1], now - retreat_ticks * TICK, stop_limits)])
            return commands
    # Stop limits no higher than the ordinary ones may leave no room to slow down. The plan ends at rest anyway.
    return plan.velocity((np.arange(tick, max(tick, plan.last_tick) + 1) + 0.5) * TICK)


def _retrace(plan: Plan, halted: float, earlier: float, limits: Limits) -> Floats:
    """From rest to rest, back along the plan between two of its times. Before its start, its first velocity holds."""
    for duration in DURATIONS[np.searchsorted(DURATIONS, 1.875 * (halted - earlier) / RETREAT_PACE) :]:
        s = np.minimum(_ticks_of(duration) / duration, 1)
        share, rate = s**3 * (10 - 15 * s + 6 * s**2), 30 * (s * (1 - s)) ** 2 / duration  # of least jerk
        commands = (earlier - halted) * rate[:, None] * plan.velocity(halted + (earlier - halted) * share)
        if limits.use(np.vstack([np.zeros((2, len(plan.origin))), commands])).max() <= PLAN_SHARE:
            return commands
    return np.zeros((0, len(plan.origin)))


def _ticks_of(duration: float) -> Floats:
    """The middle of each tick, s, until two past the end."""
    return (np.arange(round(duration / TICK) + 2) + 0.5) * TICK
