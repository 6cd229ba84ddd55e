"""Keeps a job's itinerary true: it looks ahead again when the goal or the world changes, or progress stops."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prism_core.failures import NO_WAY, TOO_HEAVY
from prism_core.pose import Floats, Pose
from prism_planner.guide import rrt
from prism_planner.guide.follower import MOVED
from prism_planner.guide.itinerary import Itinerary, Leg
from prism_planner.guide.lookahead import LookAhead
from prism_planner.guide.route import LEVER
from prism_planner.scene.state import Choice, State
from prism_planner.tasks.dry_run import dry_run
from prism_planner.tasks.jobs import Job
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.sequencer import Sequencer, first_phase
from prism_planner.tasks.task_base import TaskBase

AT_REST, IN_MOTION = 22, 4  # pauses of the look-ahead that a cycle has time for
ARRIVED, STRAYED = 0.15, 0.7  # rad: from a joint route's end, where the phase's own terms take over, and from the route
DISPLACED = 0.03, 0.15  # m and rad by which an object or an obstacle may differ from the itinerary
STALL_SECONDS, STALL_ANGLE, MOST_STALLS = 1.5, 0.02, 3  # s in which a joint or a tool must turn so far, at 1 rad/s
THERE = 0.005, 0.02  # m and rad from an aim, where standing still is no stall
PATIENCE, RETRY = 10.0, 1.0  # s for which a tracked obstacle may block the job, and between looks meanwhile


def with_cause(refusal: str) -> str:
    """As a failure."""
    return refusal if refusal.startswith(TOO_HEAVY) else f"{NO_WAY}: {refusal}"


class Navigator:
    """Lasts for one job.

    Attributes:
        choice: The itinerary's.
        goal: The last that it has accepted.
        failure: Why the job cannot be done.
    """

    def __init__(self, task: TaskBase, job: Job, lookahead: LookAhead, tracking: bool) -> None:
        """`tracking` says that obstacles may move."""
        self._task, self._job, self._lookahead, self._tracking = task, job, lookahead, tracking
        self._enabled = task.settings.planner.guidance or any(phase.by_joints for phase in job.phases)
        self._legs: dict[int, Leg] = {}
        self._work: rrt.Work[Itinerary | str] | None = None
        self._seen: State | None = None  # what the last look began from
        self._entry: State | None = None
        self._recent: deque[tuple[float, Floats]] = deque()
        self._stalls, self._blocked, self._lost = 0, np.inf, False
        self._retried = False
        self._wanted: Pose | None = None
        self.choice = Choice()
        self.goal: Pose | None = None
        self.failure: str | None = None

    def want(self, goal: Pose) -> Pose:
        """Take the newest goal. Returns the one to go for: a goal that has moved counts once it is looked through."""
        self._wanted = goal
        self.goal = self.goal or goal
        return self.goal if self._goal_moved(self.goal) and self._enabled else goal

    def ready(self, now: State) -> bool:
        """Before the job's first motion: goes on with the first look, and says whether that has ended."""
        if self._seen is None and self._enabled:
            self._look(now, None)
        self._go_on(now, AT_REST, patient=False)
        return self._work is None

    def refusal(self, now: State, sequencer: Sequencer | None) -> str | None:
        """Why the job cannot be done from `now`, at once. Nothing changes."""
        found = rrt.finish(self._search(now, sequencer, 0)) if self._enabled else None
        return with_cause(found) if isinstance(found, str) else None

    @property
    def phases(self) -> Sequence[Phase]:
        """Those to run."""
        return self.choice.phases or self._job.phases

    def moves_on(self, now: State, sequencer: Sequencer) -> bool:
        """Whether the `phases` are over though the job is not, so that it must be `ready` again."""
        return False

    def leg(self, sequencer: Sequencer) -> Leg | None:
        """The running phase's, if it could be foreseen."""
        return self._legs.get(sequencer.index)

    def legs_from(self, phase: int) -> list[Leg]:
        """Those that have been foreseen, from the phase of this index on."""
        return [leg for index, leg in self._legs.items() if index >= phase]

    def waits(self, sequencer: Sequencer) -> bool:
        """Whether the arms must stand still until a look has ended."""
        return self._lost or (sequencer.phase.by_joints and not self.leg(sequencer))

    def travels(self, sequencer: Sequencer) -> bool:
        """Whether the arms follow a joint route before the phase's own terms apply."""
        leg = self.leg(sequencer)
        return bool(leg and leg.joint_route) and not sequencer.phase.by_joints

    def holds_up(self, sequencer: Sequencer) -> bool:
        """Whether the running phase may not end yet."""
        new_goal = self._enabled and self.goal is not None and self._goal_moved(self.goal)
        return new_goal or self.waits(sequencer) or self.travels(sequencer)

    def follow(self, now: State, aim: Aim, sequencer: Sequencer) -> None:
        """Call in each cycle of the job, once the phase is chosen."""
        if not self._enabled:
            return
        if entered := now.entry is not self._entry:
            self._legs = {index: leg for index, leg in self._legs.items() if index >= sequencer.index}
            self._entry, self._stalls, self._retried = now.entry, int(self._retried), False
            self._recent.clear()
        leg = self.leg(sequencer)
        if leg and leg.joint_route:
            self._lost |= leg.joint_route.locate(now.angles) > STRAYED
            if self.travels(sequencer) and abs(now.angles - leg.joint_route.end).max() < ARRIVED:
                self._legs[sequencer.index] = leg._replace(joint_route=None)
        if (
            leg
            and leg.hint
            and (leg.hint.locate(now.angles) > STRAYED or abs(now.angles - leg.hint.end).max() < ARRIVED)
        ):
            self._legs[sequencer.index] = leg._replace(hint=None)
        if self._work is None and not sequencer.failure:
            if leg and self._stalled(now, aim, sequencer):
                self._after_stall(now, sequencer)
            elif (entered and not leg) or self._outdated(now, sequencer):
                self._look(now, sequencer, self._stalls * entered)
        self._go_on(now, AT_REST if self.waits(sequencer) else IN_MOTION, patient=self._tracking)

    def _goal_moved(self, since: Pose) -> bool:
        assert self._wanted
        return self._wanted.distance(since) > MOVED[0] or self._wanted.angle(since) > MOVED[1]

    def _outdated(self, now: State, sequencer: Sequencer) -> bool:
        seen, leg = self._seen, self.leg(sequencer)
        assert seen
        if self._blocked < np.inf:
            return now.time > seen.time + RETRY
        if self._lost or self._goal_moved(seen.goal):
            return True
        expected = leg.subject if leg and sequencer.phase.guided and not now.holding.any() else now.pose
        if now.pose.distance(expected) > DISPLACED[0] or now.pose.angle(expected) > DISPLACED[1]:
            return True
        if not self._tracking:
            return False
        shifts = np.linalg.norm(now.obstacles.pose.position - seen.obstacles.pose.position, axis=1)
        return bool(((shifts > DISPLACED[0]) & ~now.obstacle_velocity.any(axis=1)).any())

    def _stalled(self, now: State, aim: Aim, sequencer: Sequencer) -> bool:
        if not (sequencer.phase.guided or sequencer.phase.retry_from) or sequencer.met or self._blocked < np.inf:
            self._recent.clear()
            return False
        leg = self.leg(sequencer)
        by_joints = leg and (leg.joint_route or leg.hint)  # otherwise joints may creep while the tools get nowhere
        places = np.r_[now.angles * bool(by_joints), now.tools.position.ravel() / LEVER, now.tools.rotation.ravel()]
        self._recent.append((now.time, places))
        if now.time - self._recent[0][0] < STALL_SECONDS:
            return False
        self._recent.popleft()
        if np.ptp([places for _, places in self._recent], axis=0).max() > STALL_ANGLE * min(
            1, self._task.limits.rates[0].min()
        ):
            return False
        free = np.flatnonzero(~aim.carriers(now, self._task.scene.tools))
        aims = [(now.tools.pick(arm), aim.tools.pick(arm)) for arm in free] if aim.tools else []
        aims += [(now.pose, aim.payload)] if aim.payload else []
        return (
            self.holds_up(sequencer)
            or sequencer.phase.by_joints
            or any(a.distance(b) > THERE[0] or a.angle(b) > THERE[1] for a, b in aims)
        )

    def _after_stall(self, now: State, sequencer: Sequencer) -> None:
        self._recent.clear()
        self._stalls += 1
        if not sequencer.phase.guided:  # a straight move has no other way, so the phases before it must find one
            sequencer.retry(replace(now, _entry=None))
            self._retried = True
        elif self._stalls <= MOST_STALLS + self._tracking * PATIENCE / STALL_SECONDS:
            self._look(now, sequencer, self._stalls)
        elif motions := rrt.finish(dry_run(self._task, self.phases, sequencer.index, now, sequencer.subject)):
            self.failure = (
                f"{NO_WAY}: {motions[0].label} has stalled: {self._lookahead.hindrance(motions[0], now.angles)}"
            )

    def _look(self, now: State, sequencer: Sequencer | None, stalls: int = 0) -> None:
        self._seen = now = replace(now, goal=self._wanted or now.goal)
        self._work = self._search(now, sequencer, stalls)

    def _search(self, now: State, sequencer: Sequencer | None, stalls: int) -> rrt.Work[Itinerary | str]:
        phases, choices = self.phases, self._job.choices(now)
        if sequencer:  # the tools may be around the object already
            choices = [self.choice, *choices * (sequencer.phase.guided and not now.holding.any())]
        index, subject = (sequencer.index, sequencer.subject) if sequencer else (first_phase(phases, now), now.subject)
        options = ((each, dry_run(self._task, phases, index, replace(now, choice=each), subject)) for each in choices)
        return self._lookahead.search(options, len(phases) - index, now.angles, stalls)

    def _go_on(self, now: State, pauses: int, patient: bool) -> None:
        if self._work and (finished := rrt.advance(self._work, pauses)):
            assert self._seen
            self._work, found = None, finished[0]
            if isinstance(found, Itinerary):
                self.choice, self._legs, self.goal = found.choice, found.legs, self._seen.goal
                self._blocked, self._lost = np.inf, False
            else:
                self._blocked = min(self._blocked, now.time)
                if not patient or now.time > self._blocked + PATIENCE:
                    self.failure = with_cause(found)
