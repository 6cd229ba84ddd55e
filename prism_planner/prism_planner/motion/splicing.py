"""Makes each plan continue the one that is running."""

from dataclasses import replace

import numpy as np

from prism_core import spline
from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.observation import Observation
from prism_core.plan import Plan
from prism_core.pose import Floats
from prism_core.robot.tools import GripperCommand
from prism_core.safety.supervisor import MAX_TRACKING_ERROR, REST_SPEED
from prism_core.spline import MAX_DELAY, TICK, TICKS_PER_PERIOD
from prism_planner.motion.braking import exact_stop

LAST_BRAKING = 0.25  # s


class Splicer:
    """Numbers the plans, and remembers the last one and which are stops."""

    def __init__(self, limits: Limits, arms: int, checked: bool) -> None:
        """Unless they are `checked`, plans may break the limits, as the paper's baselines do."""
        self._limits, self._checked, self._keep = limits, checked, (GripperCommand.KEEP,) * arms
        self._last: Plan | None = None
        self._stops: set[int] = set()
        self._slowing_periods = 0

    def restart(self) -> None:
        """For a new job."""
        self._stops, self._slowing_periods = set(), 0

    def assumed_running(self, observation: Observation) -> Plan:
        """The last plan, moved to where the arms have drifted, or rest. Raises InputError if neither fits."""
        arms, tick, last = observation.arms, round(observation.time / TICK), self._last
        if last and last.first_tick <= tick < last.last_tick:
            off = arms.position - last.position(observation.time)
            follows = abs(off).max() <= MAX_TRACKING_ERROR + MAX_DELAY * abs(arms.velocity).max()
            return last if follows else replace(last, origin=last.origin + off)
        if breach := self._limits.position_breach(position := self._limits.on_stops(arms.position)):
            raise InputError(f"cannot start: {breach}")
        if abs(arms.velocity).max() > REST_SPEED:
            raise InputError(f"cannot start: a joint moves at {abs(arms.velocity).max():.2f} rad/s under no known plan")
        if last and tick >= last.last_tick and abs(arms.position - last.position(observation.time)).max() < 1e-3:
            return last
        return Plan.rest(position, tick)

    def anchor(self, running: Plan, tick: int, latency_periods: int) -> Plan:
        """The running plan from the period that holds `tick` on, under the next id."""
        number = max(running.id, self._last.id if self._last else 0) + 1
        fields = {"latency_periods": latency_periods, "id": number, "parent": running.id}
        return replace(running.from_tick(tick), grippers=self._keep, **fields)  # type: ignore[arg-type]

    def periods_until(self, anchor: Plan) -> int:
        """From the start of the last plan."""
        periods = (anchor.first_tick - self._last.first_tick) // TICKS_PER_PERIOD if self._last else 0
        return min(max(periods, 0), spline.POINTS)

    def splice(self, anchor: Plan, points: Floats, grippers: tuple[GripperCommand, ...] | None = None) -> Plan:
        """The search works in single precision. What is sent is exact where it must be, and checked in double."""
        committed, anchor = anchor.latency_periods + 2, replace(anchor, grippers=grippers or self._keep)
        plan = replace(anchor, points=np.hstack([anchor.points[:, :committed], points[:, committed:]]))
        self._last = anchor if self._checked and self._limits.plan_breach(plan) else plan
        return self._last

    def is_stop(self, anchor: Plan) -> bool:
        """Whether the running plan came from `stop`."""
        return anchor.parent in self._stops

    def slow_enough(self, anchor: Plan) -> bool:
        """Call in each cycle of a halt. The search keeps the grip, but never quite gets to zero: `stop` does that."""
        self._slowing_periods += anchor.latency_periods
        return (
            self.is_stop(anchor)
            or self._slowing_periods > spline.SEGMENTS
            or exact_stop(anchor.points, anchor.latency_periods, self._limits, LAST_BRAKING) is not None
        )

    def slow_down(self, anchor: Plan) -> Plan:
        """As `stop`, but the next cycle may slow it further, or take another way."""
        points = exact_stop(anchor.points, anchor.latency_periods, self._limits)
        return self.splice(anchor, anchor.points if points is None else points)

    def stop(self, anchor: Plan) -> Plan:
        """Slows to rest on the running plan's path. Where the limits leave no room for that yet, that plan goes on."""
        stopping = self.is_stop(anchor)
        points = anchor.points if stopping else exact_stop(anchor.points, anchor.latency_periods, self._limits)
        if points is not None:
            self._stops.add(anchor.id)
        return self.splice(anchor, anchor.points if points is None else points)
