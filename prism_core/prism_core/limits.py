"""Joint limits, and the two ways of checking motion against them: by control points and by commands."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from prism_core import spline
from prism_core.plan import Plan
from prism_core.pose import Floats
from prism_core.robot.ur import JOINT_NAMES, JOINT_RANGE
from prism_core.settings import Settings

RATES = ("velocity", "acceleration", "jerk")
PLAN_SHARE = 0.98  # of each rate limit; the rest is for a driver's correction toward the plan's positions
POSITION_TOLERANCE = 1e-6  # rad; rounding, for an arm that starts exactly on a stop


@dataclass(frozen=True, eq=False)
class Limits:
    """Bounds on the 12 joints.

    Attributes:
        lower, upper: (12,) rad.
        rates: (3, 12) the largest velocity, acceleration and jerk.
        tool_speed: Of each tip, m/s.
    """

    lower: Floats
    upper: Floats
    rates: Floats
    tool_speed: float

    @classmethod
    def of(cls, settings: Settings) -> Limits:
        given = settings.limits
        stops = np.tile(JOINT_RANGE, 2)
        lower, upper = np.resize(given.position, (12, 2)).T if given.position else (-stops, stops)
        rates = np.array([np.resize(getattr(given, name), 12) for name in RATES])
        return cls(np.maximum(lower, -stops), np.minimum(upper, stops), rates, given.tool_speed)

    @classmethod
    def for_stopping(cls, settings: Settings) -> Limits:
        """The limits for braking on a fault, never below the ordinary ones."""
        ordinary, given = cls.of(settings), settings.stop_limits
        rates = [ordinary.rates[0], np.resize(given.acceleration, 12), np.resize(given.jerk, 12)]
        return replace(ordinary, rates=np.maximum(ordinary.rates, rates))

    def position_breach(self, angles: Floats) -> str | None:
        """Names the first joint of `angles` (..., 12) that lies outside its range."""
        angles = angles.reshape(-1, 12)
        outside = np.maximum(self.lower - angles, angles - self.upper)
        row, joint = np.unravel_index(outside.argmax(), outside.shape)
        if outside[row, joint] <= POSITION_TOLERANCE:
            return None
        return (
            f"{JOINT_NAMES[joint]} at {angles[row, joint]:.3f} rad is outside its position limits "
            f"[{self.lower[joint]:.3f}, {self.upper[joint]:.3f}]"
        )

    def plan_breach(self, plan: Plan) -> str | None:
        """Names a limit that the plan could break at some instant."""
        for order, name in enumerate(RATES):
            use = abs(spline.derivative_points(plan.points, order)).max(axis=1) / self.rates[order]
            if use.max() > PLAN_SHARE:
                joint = JOINT_NAMES[use.argmax()]
                return f"{joint} reaches {use.max():.3f} times its {name} limit, of which plans may use {PLAN_SHARE}"
        return self.position_breach(plan.origin + spline.travel_points(plan.points).T)

    def use(self, commands: Floats) -> Floats:
        """The peak fraction of each rate limit, (3,), in at least three consecutive commands (ticks, 12)."""
        peaks = [abs(np.diff(commands, order, axis=0)).max(axis=0) / spline.TICK**order for order in range(3)]
        return (peaks / self.rates).max(axis=1)
