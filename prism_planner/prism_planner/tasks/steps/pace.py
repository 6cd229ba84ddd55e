"""Slow, exact motion along a path, for where a tool presses on something that does not yield."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from prism_core.pose import Floats, Pose
from prism_core.spline import PERIOD, SEGMENTS
from prism_planner.costs import terms
from prism_planner.estimate.grippers import GAIN, QUICKEST, STIFFNESS
from prism_planner.rollout.simulator import COSTED
from prism_planner.scene.poses import where
from prism_planner.scene.state import State
from prism_planner.tasks.phase import Aim

TERMS = (replace(terms.TOOLS, weight=80), replace(terms.POINTING, weight=25), *terms.ALWAYS)
ACCELERATION, CLOSING_RATE = 0.15, 3.5  # m/s², and the speed for each metre that is left, 1/s
RESTING_BY = np.interp(np.arange(SEGMENTS), (SEGMENTS / 2, SEGMENTS - 1), (1, 0))  # as every plan must
LAG = 0.008  # m behind its place, at which the path waits for a tool
DEADBAND, FURTHEST = 2.5, 0.012  # N that a tool does not give way to, and m by which it may


class Pace:
    """Runs one arm along a path in time. A phase's aim calls `begin` and then `aim`.

    Attributes:
        gone: How far along it is, m.
        given: (3,) how far it has given way, m.
    """

    def __init__(self, arm: int) -> None:
        self.arm, self.gone, self.given, self._speed = arm, 0.0, np.zeros(3), 0.0
        self._entry: State | None = None
        self._time = 0.0

    def begin(self, now: State) -> float:
        """The seconds since the last call in this phase. They are 0 at its entry, which starts it anew."""
        if now.entry is not self._entry:
            self._entry, self._time, self.gone, self.given, self._speed = now.entry, now.time, 0.0, np.zeros(3), 0.0
        seconds, self._time = now.time - self._time, now.time
        return seconds

    def give_way(self, force: Floats, along: Floats, seconds: float) -> None:
        """To the part of a `force` (3,) that is across the unit vector `along`."""
        across = force - along * (along @ force)
        size = float(np.linalg.norm(across))
        self.given = self.given + (seconds > 0) * across * min(
            GAIN * max(0, size - DEADBAND) / STIFFNESS, QUICKEST
        ) / max(size, 1e-9)
        self.given *= min(1, FURTHEST / max(float(np.linalg.norm(self.given)), 1e-9))

    def aim(
        self, now: State, seconds: float, tips: Callable[[Floats], Pose], length: float, speed: Callable[[float], float]
    ) -> Aim:
        """Along the `tips` (n,) at distances (n,), up to a `length`, at a `speed` that goes by the distance, m/s."""
        lags = np.linalg.norm(tips(np.array([self.gone])).position[0] + self.given - now.tools.position[self.arm]) > LAG

        def step(gone: float, last: float, seconds: float, share: float = 1.0) -> tuple[float, float]:
            left = max(length - gone, 0)
            most = min(speed(gone) * (not lags), CLOSING_RATE * left + 0.002, (ACCELERATION * left) ** 0.5)
            new = min(last + ACCELERATION * seconds, max(share * most, last - 2 * ACCELERATION * seconds))
            return min(gone + seconds * new, length), new

        self.gone, self._speed = step(self.gone, self._speed, seconds)
        coming = [(self.gone, self._speed)]
        for share in RESTING_BY[1:].tolist():
            coming.append(step(*coming[-1], PERIOD, share))
        path, own = tips(np.array(coming)[COSTED, 0]).shifted(self.given), np.arange(len(now.holding)) == self.arm
        return Aim(path=where(own, path.rows(np.s_[:, None]), now.entry.tools))
