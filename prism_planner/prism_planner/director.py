"""The deciding half of a planning cycle: from an observation to what the search should strive for."""

from dataclasses import replace
from typing import NamedTuple

from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.observation import Observation
from prism_core.plan import Plan
from prism_core.pose import Floats, Pose
from prism_core.robot.robot import SIDES
from prism_core.robot.tools import GripperCommand, GripperStatus
from prism_core.spline import TICK
from prism_planner.costs.objective import Targets
from prism_planner.estimate.delay import Tracking
from prism_planner.estimate.estimator import Estimator
from prism_planner.guide.guide import Guide
from prism_planner.guide.home import home_angles, on_the_turn_of
from prism_planner.guide.reachability import Reachability
from prism_planner.scene.state import State
from prism_planner.status import BAD_POSE, FORCE, TRACKING
from prism_planner.tasks.force_guard import ForceGuard
from prism_planner.tasks.jobs import Job, halt
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.sequencer import Sequencer
from prism_planner.tasks.task import Layout, Task


class Direction(NamedTuple):
    now: State
    phase: Phase
    targets: Targets
    grippers: tuple[GripperCommand, ...]
    done: bool
    failure: str | None
    by_contact: bool = False


class Director:
    """Lasts for one layout, so that what it has learnt of the sensors and the grip carries over from job to job."""

    def __init__(self, task: Task, layout: Layout, survey: Reachability, job: Job) -> None:
        self._task, self._layout, self._survey = task, layout, survey
        self._limits = Limits.of(task.settings)
        self.home = home_angles(task, layout, survey)
        scene, tools = task.scene, task.scene.tools
        self._estimator = Estimator(scene, layout.obstacles, task.settings, layout.start, task.squeeze, task.grasps_for)
        self.tracking = Tracking()
        self._guard = ForceGuard(task.settings, tools)
        self._fists = [arm for arm, tool in enumerate(tools.each) if tool.has_fingers and not tools.grip]
        self.begin(job)

    def begin(self, job: Job) -> None:
        self.job = job
        self._estimator.wrists.zero_again()
        self._estimator.grasp.fault = None
        self._guard.restart()
        self.tracking.restart()
        self._sequencer: Sequencer | None = None
        self._aim = Aim()
        self._own_goal: Pose | None = None
        self._checked_goal: Pose | None = None
        self._guide: tuple[State, Guide] | None = None

    def observe(self, observation: Observation, running: Plan, anchor: Plan) -> State:
        """The situation at the start of `anchor`, which is the `running` plan from the present period on."""
        arms, coupled = observation.arms, self._estimator.coupled
        self._strayed = self.tracking.update(running, observation.time, arms.position, coupled)
        # Arms that bend each other are measured where the payload holds them. Their force follows from the commands.
        arms = replace(arms, position=arms.position - self.tracking.bend)
        observation = _at_start_of(anchor, replace(observation, arms=arms))
        self._goal = self._own_goal or self._task.upright(observation.goal or self._layout.goal)
        if self._sequencer is None:
            self._first_goal = self._goal
            self.home = on_the_turn_of(observation.arms.position, self.home, self._task, self._limits)
        return self._estimator.update(observation, self._goal, self._first_goal, self.home, self.tracking.delays)

    def fault(self, now: State) -> str | None:
        """Why the forces, the readings of them, or the arms' tracking allow no further work."""
        overload = self._guard.overload(now, self._aim)
        return self._estimator.force_fault() or overload or (self._strayed and f"{TRACKING}: {self._strayed}")

    def back_off(self, now: State, fault: str) -> bool:
        """Direct the way to a safe force from now on. Returns whether that takes any more than a halt."""
        if not fault.startswith(FORCE):
            self._estimator.grasp.fault = fault
        phases = self._guard.way_out(now, retrace=fault.startswith(FORCE))
        if phases:
            self._sequencer, self._checked_goal = Sequencer(phases, now, final_hold=0), None
        return bool(phases)

    def check(self, now: State) -> None:
        """Raises InputError if the job cannot begin, or its goal cannot be reached."""
        task, goal = self._task, self._goal
        if self.job.name == task.name and not (self._checked_goal and _same(goal, self._checked_goal)):
            task.check_goal_in(self._layout, goal)
            self._checked_goal = goal
        if self._sequencer is None:
            if untrusted := self._estimator.untrusted(now.time):
                raise InputError(untrusted)
            self._own_goal = self.job.prepare(now, self._survey)

    def direct(self, now: State, predicted_angles: Floats) -> Direction:
        task, settings, untrusted = self._task, self._task.settings, self._estimator.untrusted(now.time)
        if self._sequencer is None:
            if closing := self._close_fists(now, predicted_angles):
                return closing
            now = replace(now, goal=self._own_goal or now.goal)
            self._sequencer = Sequencer(self.job.phases, now)

        now, aim = self._sequencer.advance(now)
        phase = self._sequencer.phase
        if self._guide is None or self._guide[0] is not now.entry:
            survey, tracking = self._survey if settings.planner.guidance else None, self._estimator.tracks_obstacles
            self._guide = now.entry, Guide(task.scene, phase, survey, tracking, self._limits)
        guide, self._aim = self._guide[1], aim
        self._estimator.grasp.closing = bool(aim.carriers(now, task.scene.tools).all())
        targets = guide.targets(now, aim, self._estimator.hold(now), predicted_angles)

        failure = f"{BAD_POSE}: {untrusted}" if untrusted else self._sequencer.failure
        if not failure and guide.gave_up(now.time):
            failure = f"no way through: obstacles or the arms' reach block the phase `{phase.name}`"
        return Direction(now, phase, targets, aim.grippers, self._sequencer.done, failure, aim.pushed)

    def _close_fists(self, now: State, predicted_angles: Floats) -> Direction | None:
        """Grippers that serve as palms close before the arms move, since the hull covers them only so."""
        unshut = [arm for arm in self._fists if now.grippers[arm].status != GripperStatus.EMPTY]
        for arm in unshut:
            if now.grippers[arm].status == GripperStatus.HOLDING:
                raise InputError(f"the {SIDES[arm]} gripper must close to serve as a palm, but it holds something")
        if not unshut:
            return None
        still = self.halt(now, predicted_angles)
        grippers = tuple(GripperCommand.CLOSE if arm in unshut else GripperCommand.KEEP for arm in range(2))
        return still._replace(phase=replace(still.phase, name="close"), grippers=grippers)

    def halt(self, now: State, predicted_angles: Floats) -> Direction:
        task, phase = self._task, halt(bool(now.holding.all()))
        self._estimator.grasp.closing, hold = bool(now.holding.all()), self._estimator.hold(now)
        targets = Guide(task.scene, phase, None, False, self._limits).targets(now, Aim(), hold, predicted_angles)
        return Direction(now, phase, targets, Aim().grippers, done=False, failure=None)


def _same(first: Pose, second: Pose) -> bool:
    return first.distance(second) < 1e-6 and first.angle(second) < 1e-6


def _at_start_of(plan: Plan, observation: Observation) -> Observation:
    """Rollouts begin on the plan's grid. An observation from between two of its ticks is taken back along the plan."""
    if abs(observation.time - plan.start_time) < TICK / 2:
        return observation
    arms = observation.arms
    position = arms.position - plan.position(observation.time) + plan.origin
    velocity = arms.velocity - plan.velocity(observation.time) + plan.velocity(plan.start_time)
    return replace(observation, time=plan.start_time, arms=replace(arms, position=position, velocity=velocity))
