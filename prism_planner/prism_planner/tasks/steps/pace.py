"""Slow, exact motion along a path, for where a tool presses on something that does not yield."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from prism_core.limits import Limits
from prism_core.pose import Floats, Pose
from prism_core.spline import PERIOD, SEGMENTS
from prism_planner.costs import terms
from prism_planner.rollout.simulator import COSTED
from prism_planner.scene.poses import where
from prism_planner.scene.state import State
from prism_planner.tasks.phase import Aim

PRECISE = (replace(terms.TOOLS, weight=60), replace(terms.POINTING, weight=25), *terms.ALWAYS)
TERMS = (terms.ON_PATH, *PRECISE)
CLOSING_RATE = 3.5  # 1/s, the speed for each metre that is left
RESTING_BY = np.interp(np.arange(SEGMENTS), (SEGMENTS / 3, SEGMENTS * 0.8), (1, 0))  # as every plan must
SMOOTHING = 0.16  # s, of each of two filters that take the jerk out of the pace
LAG = 0.004, 0.01  # m off its place, at which the path begins to wait for a tool, and stands still
JOINT_SHARE = 0.35  # of a joint's top speed: nearer to its limits, a path bends
# m a cycle for each newton, along the tool's axes. Only across its fingers has it any play, and twice this rings.
COMPLIANCE = np.array([0.5e-6, 1.6e-6, 0.4e-6])
DEADBAND, FURTHEST = 2.5, 0.012  # N that a tool does not give way to, and m by which it may


def top_speeds(angles: Floats, length: float, limits: Limits) -> Floats:
    """(k,) m/s, at which the joints keep up with a path of this `length` through evenly spaced `angles` (k, joints)."""
    rates = np.diff(np.unwrap(angles, axis=0), axis=0) * (len(angles) - 1) / max(length, 1e-3)
    bends = abs(np.gradient(rates, length / len(rates) + 1e-9, axis=0))
    steady = JOINT_SHARE * limits.rates[0] / (abs(rates) + 1e-9)
    turning = np.sqrt(0.25 * JOINT_SHARE * limits.rates[1] / (bends + 1e-9))
    each = np.pad(np.minimum(steady, turning).min(axis=1), 2, mode="edge")
    return sliding_window_view(each, 4).min(axis=1)


class Pace:
    """Runs one arm along a path in time. A phase's aim calls `begin` and then `aim`.

    Attributes:
        given: (3,) how far it has given way, m.
    """

    def __init__(self, arm: int, acceleration: float, smooth: bool = True) -> None:
        """`acceleration` is in m/s². A `smooth` pace suits any speed, but takes longer to stop."""
        self.arm, self.given, self._share = arm, np.zeros(3), PERIOD / (PERIOD + SMOOTHING * smooth)
        self._state = 0.0, 0.0, 0.0, 0.0  # its speed, the distance, and that after each filter
        self._acceleration = acceleration
        self._entry: State | None = None
        self._time = 0.0

    @property
    def gone(self) -> float:
        """How far along it is, m."""
        return self._state[-1]

    def begin(self, now: State) -> float:
        """The seconds since the last call in this phase. They are 0 at its entry, which starts it anew."""
        if now.entry is not self._entry:
            self._entry, self._time, self._state, self.given = now.entry, now.time, (0.0, 0.0, 0.0, 0.0), np.zeros(3)
        seconds, self._time = now.time - self._time, now.time
        return seconds

    def draw_back(self, metres: float) -> None:
        """At once."""
        self._state = 0.0, self.gone - metres, self.gone - metres, self.gone - metres

    def give_way(self, now: State, force: Floats, along: Floats, seconds: float, seating: Floats | float = 0) -> None:
        """To the part of a `force` (3,) that is across the unit vector `along`, and by `seating` (3,) metres more."""
        across, axes = force - along * (along @ force), now.tools.rotation[self.arm]
        step = axes @ (COMPLIANCE * (across @ axes)) * max(0, 1 - DEADBAND / (float(np.linalg.norm(across)) + 1e-9))
        self.given = self.given + (seconds > 0) * (step - along * (along @ step) + seating)
        self.given *= min(1, FURTHEST / max(float(np.linalg.norm(self.given)), 1e-9))

    def aim(
        self, now: State, seconds: float, tips: Callable[[Floats], Pose], length: float, speed: Callable[[float], float]
    ) -> Aim:
        """Along the `tips` (n,) at distances (n,), up to a `length`, at a `speed` that goes by the distance, m/s."""
        off = np.linalg.norm(tips(np.array([self.gone])).position[0] + self.given - now.tools.position[self.arm])
        keeping_up = float(np.interp(off, LAG, (1, 0)))

        def step(state: tuple[float, ...], share: float = 1.0) -> tuple[float, float, float, float]:
            last, ahead, between, gone = state
            left = max(length - ahead, 0)
            most = min(speed(ahead) * keeping_up, CLOSING_RATE * left + 0.003, (self._acceleration * left) ** 0.5)
            new = min(last + self._acceleration * PERIOD, max(share * most, last - 1.2 * self._acceleration * PERIOD))
            ahead = min(ahead + PERIOD * new, length)
            between += self._share * (ahead - between)
            return new, ahead, between, gone + self._share * (between - gone)

        for _ in range(round(seconds / PERIOD)):
            self._state = step(self._state)
        coming = [self._state]
        for share in RESTING_BY[1:].tolist():
            coming.append(step(coming[-1], share))
        gone, own = np.array(coming)[COSTED, -1], np.arange(len(now.holding)) == self.arm
        path, behind = (tips(each).shifted(self.given) for each in (gone, gone + np.where(gone > 1e-3, -1e-3, 1e-3)))
        tangents = own[:, None] * (path.position - behind.position)[:, None]
        return Aim(path=where(own, path.rows(np.s_[:, None]), now.entry.tools), tangents=1e3 * tangents)
