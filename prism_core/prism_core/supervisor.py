"""The gate between plans and arms: a pure state machine, so that every kind of hardware runs the same one."""

from collections import deque

import numpy as np

from prism_core.kinematics import flange_pose
from prism_core.limits import POSITION_TOLERANCE, Limits
from prism_core.observation import ArmState
from prism_core.plan import Plan
from prism_core.pose import Floats
from prism_core.settings import Settings
from prism_core.spline import MAX_LATENCY_PERIODS, PERIOD, POINTS, SEGMENTS, TICK, TICKS_PER_PERIOD
from prism_core.tools import GripperCommand, Tool
from prism_core.ur5e import JOINT_NAMES, SIDES

WATCH_TICKS = 5  # callers pass the arms' state to `watch` this often
MAX_TRACKING_ERROR = 0.05  # rad
REST_SPEED = 0.02  # rad/s; below this a measured joint counts as still
BRAKING_TIMES = np.geomspace(0.04, 4, 28)  # s, tried in turn


class Supervisor:
    """Checks plans, streams the accepted one a tick at a time, and brakes on a fault.

    It starts stopped. `stop` and every fault latch until the next `arm`, which voids all earlier plans.

    Attributes:
        tick: The bridge's clock: the tick that the next command is for.
        plan: The plan really running.
        fault: Why the arms are stopped, or None while armed.
        grippers: The gripper commands in force.
    """

    def __init__(self, settings: Settings, tool: Tool) -> None:
        self._limits, self._stop_limits = Limits.of(settings), Limits.for_stopping(settings)
        self._bases, self.tool, self._force_limit = settings.cell.bases, tool, settings.limits.force_n
        self._recent = deque([np.zeros(12)] * 2, maxlen=2)
        self._braking: deque[Floats] = deque()
        self._grippers_due: deque[Plan] = deque()
        self.tick = 0
        self.plan = Plan.rest(np.zeros(12), 0)
        self.fault: str | None = "not armed"
        self.grippers: tuple[GripperCommand, ...] = (GripperCommand.KEEP, GripperCommand.KEEP)

    @property
    def at_rest(self) -> bool:
        """Whether every command from now on is zero."""
        return not (self._braking or self.plan.from_tick(self.tick).points.any())

    def arm(self, arms: ArmState) -> str | None:
        """Allow motion from where the arms stand. Returns why not, or None."""
        if self.fault is None:
            return None
        if self._braking or not abs(arms.velocity).max() <= REST_SPEED:
            return "the arms are still moving"
        if refusal := self._limits.position_breach(arms.position) or self._overload(arms):
            return refusal
        self.plan, self.fault = Plan.rest(arms.position, self.tick, self.plan.token + 1), None
        return None

    def stop(self, reason: str) -> None:
        """Brake both arms in step, leave the grippers as they are, and latch."""
        if self.fault is None:
            self.fault = reason
            self._braking = deque(self._brake())
            self.leave_grippers()
            self.plan = Plan.rest(self.plan.position(self.tick * TICK), self.tick, self.plan.token)

    def leave_grippers(self) -> None:
        """Drop the gripper commands of the plans so far."""
        self._grippers_due.clear()
        self.grippers = (GripperCommand.KEEP, GripperCommand.KEEP)

    def submit(self, plan: Plan) -> str | None:
        """Run `plan` from now on. Returns why it was refused, or None. After a refusal the running plan goes on."""
        refusal = self._malformed(plan) or self._unspliceable(plan) or self._limits.plan_breach(plan)
        refusal = refusal or self._unsafe_for_tools(plan)
        if refusal is None:
            self.plan = plan
            self._grippers_due.append(plan)
        return refusal

    def watch(self, arms: ArmState) -> None:
        """Stop if the arms, as measured at this tick, are off their path or overloaded."""
        if self.fault is not None:
            return
        error = abs(arms.position - self.plan.position(self.tick * TICK))
        if not error.max() <= MAX_TRACKING_ERROR:
            self.stop(f"{JOINT_NAMES[error.argmax()]} is {error.max():.3f} rad off its command")
        elif overload := self._overload(arms):
            self.stop(overload)

    def command(self) -> Floats:
        """The 12 joint velocities for this tick, rad/s. Advances the clock."""
        # Sampled at the middle of the tick, the commands add up to the plan's positions.
        velocity = self._braking.popleft() if self._braking else self.plan.velocity((self.tick + 0.5) * TICK)
        if self._grippers_due and self.tick >= self._grippers_due[0].deadline_tick:
            self.grippers = self._grippers_due.popleft().grippers
        self._recent.append(velocity)
        self.tick += 1
        return velocity

    def _overload(self, arms: ArmState) -> str | None:
        flanges = flange_pose(self._bases, arms.position.reshape(2, 6))
        force = np.linalg.norm(self.tool.contact_force(flanges, arms.wrenches[:, :3]), axis=1)
        if force.max() <= self._force_limit:
            return None
        return f"{force.max():.0f} N at the {SIDES[force.argmax()]} wrist is over the limit of {self._force_limit:g} N"

    def _unsafe_for_tools(self, plan: Plan) -> str | None:
        angles = plan.position(plan.start_time + PERIOD * np.arange(SEGMENTS + 1)).reshape(-1, 2, 6)
        tips = flange_pose(self._bases, angles).apply(self.tool.tip.position)
        # A tool that stands too low may still be raised.
        if (under := tips[..., 2] < np.minimum(0, tips[0, :, 2] - 1e-3)).any():
            return f"it takes the {SIDES[under.any(axis=0).argmax()]} tool below the table"
        speed = np.linalg.norm(np.diff(tips, axis=0), axis=-1).max(axis=0) / PERIOD
        if speed.max() > self._limits.tool_speed:
            return f"the {SIDES[speed.argmax()]} tool reaches {speed.max():.2f} m/s, over the limit of {self._limits.tool_speed:g}"
        return None

    @staticmethod
    def _malformed(plan: Plan) -> str | None:
        if plan.points.shape != (12, POINTS) or plan.origin.shape != (12,):
            return f"expected control points of shape {(12, POINTS)}, received {plan.points.shape}"
        if not (np.isfinite(plan.points).all() and np.isfinite(plan.origin).all()):
            return "it holds a number that is not finite"
        if not 1 <= plan.latency_periods <= MAX_LATENCY_PERIODS:
            return f"expected 1 to {MAX_LATENCY_PERIODS} latency periods, received {plan.latency_periods}"
        return "it does not end at rest" if plan.points[:, -2:].any() else None

    def _unspliceable(self, plan: Plan) -> str | None:
        if self.fault is not None:
            return f"the arms are stopped: {self.fault}"
        if plan.token != self.plan.token:
            return "it was made before the arms were last armed"
        if plan.parent != self.plan.id or plan.id <= plan.parent:
            return f"it follows plan {plan.parent} as plan {plan.id}, but plan {self.plan.id} is running"
        if plan.first_tick > self.tick:
            return f"it starts {plan.first_tick - self.tick} ticks in the future"
        if self.tick > plan.deadline_tick:
            return f"it came {self.tick - plan.deadline_tick} ticks late"
        running, committed = self.plan.from_tick(plan.first_tick), plan.latency_periods + 2
        if running.first_tick != plan.first_tick:
            return f"it does not start a whole number of periods ({TICKS_PER_PERIOD} ticks) after its parent"
        if (
            not np.array_equal(plan.points[:, :committed], running.points[:, :committed])
            or abs(plan.origin - running.origin).max() > POSITION_TOLERANCE
        ):
            return "it does not continue the running plan"
        return None

    def _brake(self) -> Floats:
        """Commands (ticks, 12) that slow the running plan's clock to a halt, as fast as the stop limits allow.

        The arms stay on the path that was rolled out, so what they hold together is neither crushed nor dropped.
        """
        now = self.tick * TICK
        for duration in BRAKING_TIMES:
            s = np.minimum((np.arange(round(duration / TICK) + 2) + 0.5) * TICK / duration, 1)
            pace, elapsed = 1 - 3 * s**2 + 2 * s**3, duration * (s - s**3 + s**4 / 2)
            commands = pace[:, None] * self.plan.velocity(now + elapsed)
            if self._stop_limits.use(np.vstack([*self._recent, commands])).max() <= 1:
                return commands
        # Stop limits no higher than the ordinary ones may leave no room to slow down. The plan ends at rest anyway.
        return self.plan.velocity((np.arange(self.tick, self.plan.last_tick) + 0.5) * TICK)
