"""The final command: the plan's velocity, and a gentle correction toward the plan's position."""

import numpy as np

from prism_core.limits import PLAN_SHARE, Limits
from prism_core.plan import Plan
from prism_core.pose import Floats
from prism_core.safety.braking import braking_commands
from prism_core.spline import TICK

GAIN = 0.5  # 1/s, from position error to correction
SMOOTHING, FADING = 0.5, 0.1  # s: time constants of the correction's filter, while following and while braking
MAX_LAG = 0.03  # s
LAG_MEMORY = 0.99  # a measurement


class Follower:
    """A UR controller follows velocities, so lost or late commands would let the arms drift apart for good.

    The correction is an input within ±u passed through two lags of time constant τ. Its size, slope and curvature are
    then at most u, 2u/τ and 4u/τ², and u is chosen so that these fit in the share of each limit that plans leave.
    """

    def __init__(self, limits: Limits, stop_limits: Limits, plan: Plan, joints: slice) -> None:
        self._stop_limits, self._joints = stop_limits, joints
        self.follow(plan)
        spare = 0.99 * (1 - PLAN_SHARE) * limits.rates[:, joints]
        self._largest = (spare * np.array([[1], [SMOOTHING / 2], [SMOOTHING**2 / 4]])).min(axis=0)
        self._wanted, self._halfway, self._correction = np.zeros((3, len(self._largest)))
        self._lag_sums = np.array([0.0, 1e-3])
        self._braking: tuple[int, Floats] | None = None

    def follow(self, plan: Plan) -> None:
        """Take up the running plan's successor."""
        self.plan = plan

    def measure(self, seconds: float, position: Floats, velocity: Floats) -> None:
        """Take in where these joints were at a time on the plan's clock."""
        error = self.plan.position(seconds)[self._joints] - position
        # An arm trails its command by a few milliseconds. That is no drift, and chasing it would bend the path.
        self._lag_sums = LAG_MEMORY * self._lag_sums + (error @ velocity, velocity @ velocity + 1e-6)
        lag = min(max(self._lag_sums[0] / self._lag_sums[1], 0), MAX_LAG)
        self._wanted = np.clip(GAIN * (error - lag * velocity), -self._largest, self._largest)

    def command(self, tick: int, stop_tick: int, retreat_ticks: int = 0) -> Floats | None:
        """rad/s for this tick. Call it once for every tick. None once the arms have braked to rest."""
        if self._braking is None and tick >= stop_tick:
            self._braking = stop_tick, braking_commands(self.plan, stop_tick, self._stop_limits, retreat_ticks)
        if self._braking is None:
            planned, wanted, rate = self.plan.command(tick), self._wanted, TICK / SMOOTHING
        else:
            index, commands = tick - self._braking[0], self._braking[1]
            if index >= len(commands) and abs(self._correction).max() < 1e-4:
                return None
            planned, wanted, rate = commands[min(index, len(commands) - 1)], 0 * self._wanted, TICK / FADING
        self._halfway += rate * (wanted - self._halfway)
        self._correction += rate * (self._halfway - self._correction)
        return planned[self._joints] + self._correction
