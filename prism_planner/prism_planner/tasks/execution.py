"""One job from its beginning to its end: which phase runs, and whether the arms must back off or halt instead."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prism_core.errors import InputError
from prism_core.failures import BAD_POSE, FORCE, NO_WAY
from prism_core.observation import Observation
from prism_core.pose import Floats, Pose
from prism_core.robot.tools import GripperCommand, GripperStatus
from prism_planner.costs.objective import Targets
from prism_planner.estimate.estimator import Estimator
from prism_planner.guide.guide import Goal, Guide
from prism_planner.guide.home import on_the_turn_of
from prism_planner.guide.reachability import Reachability
from prism_planner.scene.scene import Layout
from prism_planner.scene.state import State
from prism_planner.status import Status
from prism_planner.tasks.force_guard import ForceGuard
from prism_planner.tasks.jobs import Job, halt
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.sequencer import Sequencer
from prism_planner.tasks.task import Task


class Step(NamedTuple):
    """What one cycle strives for. `now` is about the phase's object, and knows the phase's entry."""

    now: State
    phase: Phase
    aim: Aim


class Execution:
    """Runs a job's phases, and after a fault those of the way out.

    Attributes:
        status: Its phase, end and failure. The search adds its own figures.
        home: (joints,) the home pose, on the turn where the arms stood when the job began.
    """

    def __init__(
        self, task: Task, job: Job, layout: Layout, home: Floats, estimator: Estimator, reachability: Reachability
    ) -> None:
        self._task, self._job, self._layout, self.home = task, job, layout, home
        self._estimator, self._reachability = estimator, reachability
        self._guard, self._aim = ForceGuard(task.settings, task.scene.tools), Aim()
        self._sequencer: Sequencer | None = None
        self._guide: tuple[State, Guide] | None = None
        self._own_goal: Pose | None = None
        self._checked_goal: Pose | None = None
        self._stopping = self._backing_off = False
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

    def intent(self, observation: Observation) -> tuple[Pose, Pose, Floats]:
        """The goal, the goal when the job began, and the home pose."""
        self._goal = self._own_goal or self._task.upright(observation.goal or self._layout.goal)
        if self._sequencer is None:
            self._first_goal = self._goal
            self.home = on_the_turn_of(observation.arms.position, self.home, self._task.scene, self._task.limits)
        return self._goal, self._first_goal, self.home

    def watch(self, now: State) -> None:
        """On a fault of force, sensors or tracking, end the job and begin the way to a safe force."""
        if self.status.fault:
            return
        estimator, now = self._estimator, now.about(self._sequencer.entry.subject) if self._sequencer else now
        overload = self._guard.overload(now, self._aim)
        if not (fault := estimator.sensor_fault(now) or overload or estimator.tracking_fault()):
            return
        if not fault.startswith(FORCE):
            estimator.distrust_forces(fault)
        if phases := self._guard.way_out(now, retrace=fault.startswith(FORCE)):
            self._sequencer = Sequencer(phases, now, final_hold=0)
        self._stopping, self._backing_off = True, bool(phases)
        self.status = replace(self.status, done=False, fault=fault)

    def advance(self, now: State) -> Step:
        """Raises InputError if the job cannot begin, or its goal cannot be reached."""
        if self.halting:
            return _halt(now)
        if not self._backing_off:
            self._check_goal()
        if self._sequencer is None:
            if untrusted := self._estimator.untrusted(now):
                raise InputError(untrusted)
            self._own_goal = self._job.prepare(now, self._reachability)
            if closing := self._close_grippers(now):
                self.status = Status(closing.phase.name, distance_to_go=self._job.distance_to_go(now))
                return closing
            now = replace(now, goal=self._own_goal or now.goal)
            self._sequencer = Sequencer(self._job.phases, now)

        now, self._aim = self._sequencer.advance(now)
        phase, done, failure = self._sequencer.phase, self._sequencer.done, self._failure(now, self._sequencer)
        if self._backing_off:
            self.status, self._backing_off = replace(self.status, phase=phase.name), not (done or failure)
        else:
            self.status = Status(phase.name, done, failure, self._job.distance_to_go(now), fault=failure)
            self._stopping = failure is not None
        return _halt(now) if self.halting else Step(now, phase, self._aim)

    def may_push(self) -> bool:
        """Whether some phase leaves the object to contact, by its aim from where the job began."""
        assert self._sequencer
        entry = self._sequencer.entry
        try:
            return any(phase.aim(entry.about(phase.about or entry.subject)).pushed for phase in self._job.phases)
        except Exception:  # a user's aim may count on what the phases before it have done
            return True

    def targets(self, step: Step, predicted: Floats) -> Targets:
        """Where things should be at each step, given the angles (steps, joints) of the running plan."""
        (now, phase, aim), task = step, self._task
        if self._guide is None or self._guide[0] is not now.entry:
            searching = self._reachability if phase.guided and task.settings.planner.guidance else None
            guide = Guide(task.scene, task.limits, searching, self._estimator.tracks_obstacles, phase.lookahead)
            self._guide = now.entry, guide
        carriers = aim.carriers(now, task.scene.tools)
        hold = self._estimator.hold(now, pressing=now.held_by_both if self.halting else bool(carriers.all()))
        via = aim.before_run_in()
        tools = Goal(aim.tools, via.tools) if aim.tools and via.tools else None
        subject = Goal(aim.subject, via.subject) if aim.subject and via.subject else None
        return self._guide[1].targets(now, tools, subject, carriers, hold, predicted)

    def _failure(self, now: State, sequencer: Sequencer) -> str | None:
        if untrusted := self._estimator.untrusted(now):
            return f"{BAD_POSE}: {untrusted}"
        if not sequencer.failure and self._guide and self._guide[0] is now.entry and self._guide[1].gave_up(now.time):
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


def _halt(now: State) -> Step:
    return Step(replace(now, _entry=None), halt(now.held_by_both), Aim())
