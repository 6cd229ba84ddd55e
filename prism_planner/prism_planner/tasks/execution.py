"""One job from its beginning to its end: which phase runs, and whether the arms must back off or halt instead."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prism_core.errors import InputError
from prism_core.failures import BAD_POSE, FORCE, NO_WAY
from prism_core.observation import Observation
from prism_core.pose import Array, Floats, Pose
from prism_core.robot.tools import GripperCommand, GripperStatus
from prism_planner.costs import terms
from prism_planner.costs.objective import Targets
from prism_planner.estimate.estimator import Estimator
from prism_planner.guide.guide import Goal, Guide
from prism_planner.guide.home import on_the_turn_of
from prism_planner.guide.itinerary import Leg, Outlook, routes_of
from prism_planner.guide.lookahead import LookAhead
from prism_planner.guide.reachability import Reachability
from prism_planner.guide.rrt import finish
from prism_planner.scene.scene import Layout
from prism_planner.scene.state import Choice, State
from prism_planner.status import Status
from prism_planner.tasks.dry_run import dry_run
from prism_planner.tasks.force_guard import ForceGuard
from prism_planner.tasks.jobs import TRAVEL, Job, halt
from prism_planner.tasks.navigator import Navigator
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.sequencer import FINAL_HOLD, Sequencer
from prism_planner.tasks.stages import StageNavigator
from prism_planner.tasks.task_base import TaskBase

HINT = replace(terms.JOINTS, name="hint", weight=1.5)
LOOKING = "look_ahead"  # the phase in the status, before a job's first motion


class Step(NamedTuple):
    """What one cycle strives for. `now` is about the phase's object, and knows the phase's entry."""

    now: State
    phase: Phase
    aim: Aim
    leg: Leg | None = None


class Execution:
    """Runs a job's phases, and after a fault those of the way out.

    Attributes:
        status: Its phase, end and failure. The search adds its own figures.
        home: (joints,) the home pose, on the turn where the arms stood when the job began.
    """

    def __init__(
        self, task: TaskBase, job: Job, layout: Layout, home: Floats, estimator: Estimator, reachability: Reachability
    ) -> None:
        self._task, self._job, self._layout, self.home = task, job, layout, home
        self._estimator, self._reachability = estimator, reachability
        self._guard, self._aim = ForceGuard(task.settings, task.scene.tools), Aim()
        self._sequencer: Sequencer | None = None
        lookahead = LookAhead(task.scene, task.limits, reachability, layout.obstacles)
        self._navigator = (StageNavigator if job.stages else Navigator)(
            task, job, lookahead, estimator.tracks_obstacles
        )
        self._guide: tuple[State, Leg | None, Guide] | None = None
        self._now: State | None = None
        self._own_goal: Pose | None = None
        self._checked_goal: Pose | None = None
        self._stopping = self._backing_off = self._begun = False
        self.status = Status()
        estimator.restart()

    @property
    def halting(self) -> bool:
        """Whether all that is left is to come to rest."""
        return self._stopping and not self._backing_off

    def stop(self, at_once: bool = False) -> None:
        """End the job. Unless it is `at_once`, a back-off is finished first."""
        self._stopping, self._backing_off = True, self._backing_off and not at_once

    def settle(self) -> None:
        """The arms will move no more, so a fault can be given as the failure."""
        self.status = replace(self.status, failure=self.status.fault)

    def intent(self, observation: Observation) -> tuple[Pose, Pose, Floats, Choice]:
        """The goal, the goal when the job began, the home pose, and the look-ahead's choice."""
        given = observation.goal if self._task.has_goal and self._job.name == self._task.name else None
        self._goal = self._own_goal or self._task.upright(given or self._layout.goal)
        if self._now is None:
            self._first_goal = self._goal
            self.home = on_the_turn_of(observation.arms.position, self.home, self._task.scene, self._task.limits)
        return self._navigator.want(self._goal), self._first_goal, self.home, self._navigator.choice

    def watch(self, now: State) -> None:
        """On a fault of force, sensors or tracking, end the job and begin the way to a safe force."""
        if self.status.fault:
            return
        estimator, now = self._estimator, now.about(self._sequencer.entry.subject) if self._sequencer else now
        overload = self._guard.overload(now, self._aim, self._sequencer.phase.force_n if self._sequencer else np.inf)
        if not (fault := estimator.sensor_fault(now) or overload or estimator.tracking_fault()):
            return
        if not fault.startswith(FORCE):
            estimator.distrust_forces(fault)
        if phases := self._guard.way_out(
            now, fault.startswith(FORCE), self._sequencer.phase.touches if self._sequencer else ()
        ):
            self._sequencer = Sequencer(phases, now, final_hold=0)
        self._stopping, self._backing_off = True, bool(phases)
        self.status = replace(self.status, done=False, fault=fault)

    def advance(self, now: State) -> Step | None:
        """None while the first look-ahead runs. Raises InputError if the job cannot begin, or its goal is no place."""
        if self.halting:
            return halt_step(now)
        navigator = self._navigator
        if not self._backing_off:
            self._check_goal()
        self._now = now = self._prepared(now) if self._now is None else now
        if self._sequencer is None:
            if untrusted := self._estimator.untrusted(now):  # while it looks ahead, too
                navigator.failure = f"{BAD_POSE}: {untrusted}"
            elif self._estimator.unsure_of_obstacles(now) or not navigator.ready(now):
                self.status = Status(LOOKING, distance_to_go=self._distance_to_go(now, None), step=self.status.step)
                return halt_step(now) if self._begun else None
            if failure := navigator.failure:
                self.status = Status(LOOKING, False, failure, self._distance_to_go(now, None), fault=failure)
                self._stopping = True
                return halt_step(now)
            if closing := self._close_grippers(now):
                self.status = Status(closing.phase.name, distance_to_go=self._distance_to_go(now, None))
                return closing
            now, self._begun = replace(now, choice=navigator.choice), True
            self._sequencer = Sequencer(navigator.phases, now, FINAL_HOLD * (navigator.choice.then is None))

        sequencer = self._sequencer
        now, self._aim = sequencer.advance(now, held_up=not self._backing_off and navigator.holds_up(sequencer))
        if self._backing_off:
            self.status = replace(self.status, phase=sequencer.phase.name)
            self._backing_off = not (sequencer.done or self._failure(now, sequencer))
            return Step(now, sequencer.phase, self._aim) if self._backing_off else halt_step(now)
        navigator.follow(now, self._aim, sequencer)
        if sequencer.entry is not now.entry:  # a stall has sent the job back
            now, self._aim = sequencer.advance(now, held_up=True)
        if navigator.moves_on(now, sequencer):
            self._sequencer, self._aim = None, self._aim._replace(path=None)
            return self.advance(replace(now, _entry=None))
        phase, leg, failure = (
            sequencer.phase,
            navigator.leg(sequencer),
            self._failure(now, sequencer) or navigator.failure,
        )
        done, to_go = sequencer.done and not failure, self._distance_to_go(now, leg)
        self.status = Status(phase.name, done, failure, to_go, fault=failure, step=phase.step or self.status.step)
        self._stopping = failure is not None
        if self.halting or navigator.waits(sequencer):
            return halt_step(now)
        if leg and leg.hint:
            phase = replace(phase, terms=(*phase.terms, HINT))
        return Step(now, TRAVEL if navigator.travels(sequencer) else phase, self._aim, leg)

    def outlook(self) -> Outlook:
        """Of the phases that are still to come in the itinerary."""
        now, sequencer, scene = self._now, self._sequencer, self._task.scene
        if now is None or sequencer is None or self._stopping:
            return Outlook(Pose.stack([]), [])
        now, legs = now.about(sequencer.entry.subject), self._navigator.legs_from(sequencer.index)
        ends = scene.tips(np.array([now.angles, *(leg.end for leg in legs)])) if now.objects else None
        chosen = self._navigator.choice.grasps or (scene.objects and not self._job.stages and self._task.grasps_on(now))
        grasps = now.pose @ chosen.first(len(now.holding)) if chosen and ends else Pose.stack([])
        if ends and chosen:  # an arm that takes no part has a grasp too, which it never comes to
            places = Pose.stack([now.pose, *(leg.subject for leg in legs[1:]), now.pose][: len(ends.position)])
            visited = (places.rows(np.s_[:, None]) @ chosen.first(len(now.holding))).position - ends.position
            grasps = grasps.rows(np.linalg.norm(visited, axis=-1).min(axis=0) < 0.05)
        return Outlook(grasps, routes_of(legs, now, scene))

    def braced(self, step: Step) -> Array:
        """(joints,) of an arm that holds a lid or a drawer still, where a hair's breadth of motion is 100 N."""
        now, scene = step.now, self._task.scene
        moved = now.subject if step.aim.path or self._backing_off else None
        holders = (each.held_by for name, each in now.objects.items() if scene.objects[name].mounted and name != moved)
        return np.any([now.holding & False, *holders], axis=0)[scene.robot.arm_of]

    def check(self, now: State) -> None:
        """Raises InputError unless the whole job can be done from `now`."""
        self._check_goal()
        if refusal := self._navigator.refusal(self._prepared(now), None):
            raise InputError(refusal)

    def check_goal(self, goal: Pose) -> None:
        """Raises InputError unless the rest of the job, or the job anew, can end at this goal."""
        self._task.check_goal_in(self._layout, goal)
        if self._now and self._job.name == self._task.name:
            now, running = (
                replace(self._now, goal=self._task.upright(goal)),
                None if self._stopping else self._sequencer,
            )
            now = now.since(running.entry) if running else replace(now, first_goal=now.goal)
            if refusal := self._navigator.refusal(now, running):
                raise InputError(refusal)

    def may_push(self, entry: State) -> bool:
        """Whether some phase leaves the object to contact, by its aim from `entry`.

        Raises whatever a user's first phase does.
        """
        if self._job.stages:
            return False
        finish(dry_run(self._task, self._job.phases, 0, entry, entry.subject))
        try:
            return any(phase.aim(entry.about(phase.about or entry.subject)).pushed for phase in self._job.phases)
        except Exception:  # a user's aim may count on what the phases before it have done
            return True

    def targets(self, step: Step, predicted: Floats) -> Targets:
        """Where things should be at each step, given the angles (steps, joints) of the running plan."""
        (now, phase, aim, leg), task = step, self._task
        if self._guide is None or self._guide[0] is not now.entry or self._guide[1] is not leg:
            searching = self._reachability if phase.guided and task.settings.planner.guidance else None
            guide = Guide(task.scene, task.limits, searching, self._estimator.tracks_obstacles, phase.lookahead, leg)
            self._guide = now.entry, leg, guide
        carriers, self._estimator.constrained = aim.carriers(now, task.scene.tools), aim.path is not None
        hold = self._estimator.hold(now, pressing=now.held_by_both if phase.name == "halt" else bool(carriers.all()))
        via = aim.before_run_in()
        tools = Goal(aim.tools, via.tools) if aim.tools and via.tools else None
        subject = Goal(aim.subject, via.subject) if aim.subject and via.subject else None
        targets = self._guide[2].targets(now, tools, subject, carriers, hold, predicted)
        return targets._replace(tools=aim.path, run_in=aim.tangents) if aim.path else targets

    def _prepared(self, now: State) -> State:
        """With the goal of a job that picks its own. Raises InputError if the job cannot begin."""
        if untrusted := self._estimator.untrusted(now):
            raise InputError(untrusted)
        self._own_goal = self._job.prepare(now, self._reachability)
        if self._own_goal:
            self._navigator.goal = self._own_goal
            return replace(now, goal=self._navigator.want(self._own_goal))
        return now

    def _distance_to_go(self, now: State, leg: Leg | None) -> float:
        if self._job.distance_to_go:
            return self._job.distance_to_go(now)
        ends = self._task.scene.tips(leg.end if leg else now.angles)
        return float(np.linalg.norm(now.tools.position - ends.position, axis=1).max())

    def _failure(self, now: State, sequencer: Sequencer) -> str | None:
        if untrusted := self._estimator.untrusted(now):
            return f"{BAD_POSE}: {untrusted}"
        if not sequencer.failure and self._guide and self._guide[0] is now.entry and self._guide[2].gave_up(now.time):
            return f"{NO_WAY}: obstacles or the arms' reach block the phase `{sequencer.phase.name}`"
        return sequencer.failure

    def _check_goal(self) -> None:
        if self._job.name != self._task.name:
            return
        goal, checked = self._goal, self._checked_goal
        if not (checked and goal.distance(checked) < 1e-6 and goal.angle(checked) < 1e-6):
            self._task.check_goal_in(self._layout, goal)
            self._checked_goal = goal

    def _close_grippers(self, now: State) -> Step | None:
        """Grippers that serve as palms close before the arms move, since the hull covers them only so."""
        tools = self._task.scene.tools
        statuses = np.array([each.status for each in now.grippers])
        unshut = [tool.has_fingers and not tools.grip for tool in tools.each] & (statuses != GripperStatus.EMPTY)
        if (full := unshut & (statuses == GripperStatus.HOLDING)).any():
            side = self._task.scene.robot.sides[full.argmax()]
            raise InputError(f"the {side} gripper must close to serve as a palm, but it holds something")
        if not unshut.any():
            return None
        grippers = tuple(GripperCommand.CLOSE if each else GripperCommand.KEEP for each in unshut)
        return Step(now, replace(halt(False), name="close"), Aim(grippers=grippers))


def halt_step(now: State) -> Step:
    """Comes to rest, and keeps the grip."""
    return Step(replace(now, _entry=None), halt(now.held_by_both), Aim())
