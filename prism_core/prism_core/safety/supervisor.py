"""The gate between plans and arms: a pure state machine, so that every kind of hardware runs the same one."""

from collections import deque
from collections.abc import Callable

import numpy as np

from prism_core.limits import POSITION_TOLERANCE, Limits
from prism_core.observation import ArmState
from prism_core.plan import KEEP_GRIPPERS, Plan
from prism_core.pose import Floats
from prism_core.robot.tools import GripperCommand, Tools
from prism_core.safety.braking import braking_commands
from prism_core.settings import Settings
from prism_core.solids import Solids
from prism_core.spline import MAX_LATENCY_PERIODS, PERIOD, POINTS, SEGMENTS, TICK, TICKS_PER_PERIOD

NOT_ARMED = "not armed"
WATCH_TICKS = 5  # callers pass the arms' state to `watch` this often
MAX_TRACKING_ERROR = 0.05  # rad
REST_SPEED = 0.02  # rad/s; below this a measured joint counts as still
SAFE_SHARE = 0.4  # of the force limit: after an overload, the arms go back to where the force was last under this
RETREAT_TICKS = 25, 150  # added to that for the arms' own delay, and the most in all
SILENT_TICKS = 24 * TICKS_PER_PERIOD  # into a plan that still moves: even the slowest planner has sent the next by now


class Supervisor:
    """Checks plans, streams the accepted one a tick at a time, and brings the arms to rest on a fault.

    It starts stopped. Every fault latches until the next `arm`, which voids all earlier plans. After a fault of the
    planner's, the last good plan runs to its end. After any other, the arms brake, and after too much force they then
    back off along their path.

    Attributes:
        tick: The bridge's clock: the tick that the next command is for.
        plan: The plan really running.
        fault: Why the arms are stopped, or None while armed.
        stop_tick: Where braking began. None while a plan runs.
        retreat_ticks: How long before `stop_tick` the arms were where they come to rest. 0: they only brake.
        grippers: The gripper commands in force.
    """

    def __init__(self, settings: Settings, tools: Tools, first_token: int = 1, lenient: bool = False) -> None:
        """A `lenient` one lets plans break the joint limits. It is for the paper's baselines, on a simulated plant."""
        self._lenient = lenient
        self._limits, self._stop_limits = Limits.of(settings), Limits.for_stopping(settings)
        self._robot, self.tools, self._force_limit = settings.cell.robot, tools, settings.limits.force_n
        self._fixtures = Solids.of(settings.cell.fixtures)
        self._braking: Floats = np.zeros((0, self._robot.joints))
        self._grippers_due: deque[Plan] = deque()
        self.tick = 0
        self.plan = Plan.rest(np.zeros(self._robot.joints), 0, first_token - 1)
        self.fault: str | None = NOT_ARMED
        self.stop_tick: int | None = 0
        self.retreat_ticks = self._safe_tick = 0
        self.grippers: tuple[GripperCommand, ...] = KEEP_GRIPPERS

    @property
    def at_rest(self) -> bool:
        """Whether every command from now on is zero."""
        periods = (self.tick - self.plan.first_tick) // TICKS_PER_PERIOD
        return not (len(self._braking) or self.plan.points[:, periods:].any())

    def arm(self, arms: ArmState) -> str | None:
        """Allow motion from where the arms stand. Returns why not, or None."""
        if self.fault is None:
            return None
        if refusal := self.unfit(arms):
            return refusal
        rest = Plan.rest(self._limits.on_stops(arms.position), self.tick, self.plan.token + 1)
        self.plan, self.fault, self.stop_tick = rest, None, None
        self.retreat_ticks, self._safe_tick = 0, self.tick
        return None

    def unfit(self, arms: ArmState) -> str | None:
        """Why arms in this state could not be armed."""
        if not (self.at_rest and abs(arms.velocity).max() <= REST_SPEED):
            return "the arms are still moving"
        return self._limits.position_breach(self._limits.on_stops(arms.position)) or self._overload(self._forces(arms))

    def finish(self, reason: str) -> None:
        """Take no more plans, let the running one end, leave the grippers as they are, and latch."""
        self.fault = self.fault or reason
        self.leave_grippers()

    def stop(self, reason: str, retreat_ticks: int = 0) -> None:
        """The same, but brake the arms in step now."""
        self.finish(reason)
        if self.stop_tick is None:
            self.stop_tick, self.retreat_ticks = self.tick, retreat_ticks
            self._braking = braking_commands(self.plan, self.tick, self._stop_limits, retreat_ticks)
            self.plan = Plan.rest(self.plan.position(self.tick * TICK), self.tick, self.plan.token)

    def leave_grippers(self) -> None:
        """Drop the gripper commands of the plans so far."""
        self._grippers_due.clear()
        self.grippers = KEEP_GRIPPERS

    def submit(self, plan: Plan, deliver: Callable[[Plan], str | None] = lambda plan: None) -> str | None:
        """Run `plan` from now on. Returns why it was refused, or None. After a refusal the running plan goes on.

        A plan that is only late, or was made under another arming, is no fault. `deliver` hands a valid plan to a
        driver, and may still find it late.
        """
        if self.fault is not None:
            return f"the arms are stopped: {self.fault}"
        if plan.token != self.plan.token:
            return "it was made before the arms were last armed"
        if flaw := self._malformed(plan) or self._out_of_order(plan):
            return self._condemn(flaw)
        if self.tick > plan.deadline_tick:
            return f"it came {self.tick - plan.deadline_tick} ticks late"
        if (
            flaw := self._discontinuous(plan)
            or (not self._lenient and self._limits.plan_breach(plan))
            or self._unsafe_for_tools(plan)
        ):
            return self._condemn(flaw)
        if refusal := deliver(plan):
            return refusal
        self.plan = plan
        self._grippers_due.append(plan)
        return None

    def watch(self, arms: ArmState) -> None:
        """Look for faults in the arms, as measured at this tick."""
        if self.stop_tick is not None:
            return
        error, forces = abs(arms.position - self.plan.position(self.tick * TICK)), self._forces(arms)
        if forces.max() <= SAFE_SHARE * self._force_limit:
            self._safe_tick = self.tick
        if not error.max() <= MAX_TRACKING_ERROR:
            self.stop(f"{self._robot.joint_names[error.argmax()]} is {error.max():.3f} rad off its command")
        elif overload := self._overload(forces):
            self.stop(overload, min(self.tick - self._safe_tick + RETREAT_TICKS[0], RETREAT_TICKS[1]))
        elif self.tick - self.plan.first_tick > SILENT_TICKS and not self.at_rest:
            self.finish("the planner has fallen silent")

    def command(self) -> Floats:
        """The velocities (joints,) for this tick, rad/s. Advances the clock."""
        velocity = self._braking[0] if len(self._braking) else self.plan.command(self.tick)
        self.skip_to(self.tick + 1)
        return velocity

    def skip_to(self, tick: int) -> None:
        """Advance the clock, for a driver that works the commands out for itself."""
        self._braking, self.tick = self._braking[tick - self.tick :], tick
        while self._grippers_due and self._grippers_due[0].deadline_tick < tick:
            self.grippers = self._grippers_due.popleft().grippers

    def _condemn(self, flaw: str) -> str:
        self.finish(f"a plan was refused: {flaw}")
        return flaw

    def _forces(self, arms: ArmState) -> Floats:
        """(arms,) of contact at each wrist, N."""
        flanges = self._robot.flanges(arms.position)
        return np.linalg.norm(self.tools.contact_force(flanges, arms.wrenches[:, :3]), axis=1)

    def _overload(self, forces: Floats) -> str | None:
        if forces.max() <= self._force_limit:
            return None
        side = self._robot.sides[forces.argmax()]
        return f"{forces.max():.0f} N at the {side} wrist's sensor is over the limit of {self._force_limit:g} N"

    def _malformed(self, plan: Plan) -> str | None:
        joints, arms = self._robot.joints, len(self._robot.arms)
        if plan.points.shape != (joints, POINTS) or plan.origin.shape != (joints,):
            return f"expected control points of shape {(joints, POINTS)}, received {plan.points.shape}"
        if len(plan.grippers) < arms:
            return f"expected {arms} gripper commands, received {len(plan.grippers)}"
        if not (np.isfinite(plan.points).all() and np.isfinite(plan.origin).all()):
            return "it holds a number that is not finite"
        if not 1 <= plan.latency_periods <= MAX_LATENCY_PERIODS:
            return f"expected 1 to {MAX_LATENCY_PERIODS} latency periods, received {plan.latency_periods}"
        return "it does not end at rest" if plan.points[:, -2:].any() else None

    def _out_of_order(self, plan: Plan) -> str | None:
        if plan.parent != self.plan.id or plan.id <= plan.parent:
            return f"it follows plan {plan.parent} as plan {plan.id}, but plan {self.plan.id} is running"
        return f"it starts {plan.first_tick - self.tick} ticks in the future" if plan.first_tick > self.tick else None

    def _discontinuous(self, plan: Plan) -> str | None:
        running, committed = self.plan.from_tick(plan.first_tick), plan.latency_periods + 2
        if running.first_tick != plan.first_tick:
            return f"it does not start a whole number of periods ({TICKS_PER_PERIOD} ticks) after its parent"
        if (
            not np.array_equal(plan.points[:, :committed], running.points[:, :committed])
            or abs(plan.origin - running.origin).max() > POSITION_TOLERANCE
        ):
            return "it does not continue the running plan"
        return None

    def _unsafe_for_tools(self, plan: Plan) -> str | None:
        angles = plan.position(plan.start_time + PERIOD * np.arange(SEGMENTS + 1))
        tips = self._robot.flanges(angles).apply(self.tools.tips.position)
        # A tool that stands too low may still be raised.
        if (under := tips[..., 2] < np.minimum(0, tips[0, :, 2] - 1e-3)).any():
            return f"it takes the {self._robot.sides[under.any(axis=0).argmax()]} tool below the table"
        gaps = self._fixtures.distance(tips.reshape(-1, 3)).reshape(tips.shape[:-1])
        if (inside := gaps < np.minimum(0, gaps[0] - 1e-3)).any():
            return f"it takes the {self._robot.sides[inside.any(axis=0).argmax()]} tool into a fixture"
        speed, limit = np.linalg.norm(np.diff(tips, axis=0), axis=-1).max(axis=0) / PERIOD, self._limits.tool_speed
        if speed.max() > limit:
            side = self._robot.sides[speed.argmax()]
            return f"the {side} tool reaches {speed.max():.2f} m/s, over the limit of {limit:g}"
        return None
