"""Joint limits, and the two ways of checking motion against them: by control points and by commands."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from prism_core import spline
from prism_core.plan import Plan
from prism_core.pose import Floats
from prism_core.settings import Settings

RATES = ("velocity", "acceleration", "jerk")
PLAN_SHARE = 0.98  # of each rate limit; the rest is for a driver's correction toward the plan's positions
HAIR = 0.005  # rad by which a joint may read past a limit at the start, as one does that rests on its stop
POSITION_TOLERANCE = 1e-6  # rad; rounding, for an arm that starts exactly on a stop


@dataclass(frozen=True, eq=False)
class Limits:
    """Bounds on a robot's joints.

    Attributes:
        lower, upper: (joints,) rad.
        rates: (3, joints) the largest velocity, acceleration and jerk.
        tool_speed: Of each tip, m/s.
    """

    lower: Floats
    upper: Floats
    rates: Floats
    tool_speed: float
    joint_names: tuple[str, ...]

    @classmethod
    def of(cls, settings: Settings) -> Limits:
        """The settings' limits, within each joint's stops and top speed."""
        given, robot = settings.limits, settings.cell.robot
        least, most = robot.ranges
        lower, upper = np.resize(given.position, (robot.joints, 2)).T if given.position else (least, most)
        rates = np.array([np.resize(getattr(given, name), robot.joints) for name in RATES])
        rates[0] = np.minimum(rates[0], robot.top_speeds)
        return cls(np.maximum(lower, least), np.minimum(upper, most), rates, given.tool_speed, robot.joint_names)

    @classmethod
    def for_stopping(cls, settings: Settings) -> Limits:
        """The limits for braking on a fault, never below the ordinary ones."""
        ordinary, given = cls.of(settings), settings.stop_limits
        joints = len(ordinary.joint_names)
        rates = [ordinary.rates[0], np.resize(given.acceleration, joints), np.resize(given.jerk, joints)]
        return replace(ordinary, rates=np.maximum(ordinary.rates, rates))

    def on_stops(self, angles: Floats) -> Floats:
        """Measured `angles` (joints,), with any that are a hair past a limit put on it."""
        within = angles.clip(self.lower, self.upper)
        return np.where(abs(within - angles) <= HAIR, within, angles)

    def position_breach(self, angles: Floats) -> str | None:
        """Names the first joint of `angles` (..., joints) that lies outside its range."""
        angles = angles.reshape(-1, len(self.joint_names))
        outside = np.maximum(self.lower - angles, angles - self.upper)
        row, joint = np.unravel_index(outside.argmax(), outside.shape)
        if outside[row, joint] <= POSITION_TOLERANCE:
            return None
        return (
            f"{self.joint_names[joint]} at {angles[row, joint]:.3f} rad is outside its position limits "
            f"[{self.lower[joint]:.3f}, {self.upper[joint]:.3f}]"
        )

    def plan_breach(self, plan: Plan) -> str | None:
        """Names a limit that the plan could break at some instant."""
        for order, name in enumerate(RATES):
            use = abs(spline.derivative_points(plan.points, order)).max(axis=1) / self.rates[order]
            if use.max() > PLAN_SHARE:
                joint = self.joint_names[use.argmax()]
                return f"{joint} reaches {use.max():.3f} times its {name} limit, of which plans may use {PLAN_SHARE}"
        return self.position_breach(plan.origin + spline.travel_points(plan.points).T)

    def use(self, commands: Floats) -> Floats:
        """The peak fraction of each rate limit, (3,), in at least three consecutive commands (ticks, joints)."""
        peaks = [abs(np.diff(commands, order, axis=0)).max(axis=0) / spline.TICK**order for order in range(3)]
        return (peaks / self.rates).max(axis=1)
