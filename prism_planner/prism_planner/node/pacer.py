"""When to plan next, and how much of the running plan to commit to meanwhile."""

import math
from collections import deque

from prism_core.plan import Plan
from prism_core.spline import MAX_LATENCY_PERIODS, TICKS_PER_PERIOD

MEMORY = 12  # plans
FIRST_PERIODS = 3  # before any delay is known. The first plan is also the slowest to make and to send.
PATIENCE = 10  # bridge states to wait for word of a plan


class Pacer:
    """Learns from the bridge how long plans take to reach it, on its clock. That covers planning and transport."""

    def __init__(self, least_periods: int) -> None:
        self._least = least_periods
        self._delays: deque[int] = deque(maxlen=MEMORY)
        self._sent: Plan | None = None
        self._observed_tick, self._waited, self._was_late = 0, 0, False

    @property
    def too_slow(self) -> bool:
        """Whether the last three plans all took longer than a plan can commit to."""
        recent = list(self._delays)[-3:]
        return len(recent) == 3 and min(recent) > MAX_LATENCY_PERIODS * TICKS_PER_PERIOD

    def sent(self, plan: Plan, observed_tick: int) -> None:
        """Note a plan, and the tick of the state that it was made from."""
        self._sent, self._observed_tick, self._waited = plan, observed_tick, 0

    def due(self, tick: int, received_id: int, received_tick: int) -> bool:
        """Whether to plan from this bridge state: the last plan's fate is known, and its committed part has run."""
        if self._sent is None:
            return True
        if self._waited < PATIENCE and received_id == self._sent.id:
            self._delays.append(received_tick - self._observed_tick)
            self._waited, self._was_late = PATIENCE, received_tick > self._sent.deadline_tick
        self._waited += tick > self._sent.deadline_tick
        return self._waited >= PATIENCE and tick >= self._sent.deadline_tick

    def ticks_to_wait(self, tick: int) -> int:
        """Until the last plan's committed part has run."""
        return self._sent.deadline_tick - tick if self._sent else 0

    def latency_periods(self, tick: int, running: Plan) -> int:
        """Enough for all recent delays but the longest, which may be a fluke, unless it has just made a plan late."""
        if not self._delays:
            return max(self._least, FIRST_PERIODS)
        delays = [0, 0, *sorted(self._delays)]
        delay = max(delays[-2], self._delays[-1] if self._was_late or len(self._delays) == 1 else 0)
        into_period = (tick - running.first_tick) % TICKS_PER_PERIOD
        return min(max(self._least, math.ceil((into_period + delay) / TICKS_PER_PERIOD)), MAX_LATENCY_PERIODS)
