"""Runs a job of steps in stages. A stage is what one grasp or one stroke does, and is planned from where it begins.

All stages are looked through before the first motion. Each is then taken as it was foreseen if the world has turned
out so. Otherwise, and after a miss or a stall, it is planned anew.
"""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from prism_core.failures import NO_GRASP
from prism_planner.guide import rrt
from prism_planner.guide.branches import Fault
from prism_planner.guide.itinerary import Itinerary
from prism_planner.guide.lookahead import LookAhead, Options
from prism_planner.scene.state import Choice, State
from prism_planner.tasks import conditions as when
from prism_planner.tasks.dry_run import as_reached, at_rest, dry_run
from prism_planner.tasks.jobs import Job, Stages
from prism_planner.tasks.navigator import Navigator, with_cause
from prism_planner.tasks.sequencer import MAX_ATTEMPTS, Sequencer
from prism_planner.tasks.task_base import TaskBase

AS_FORESEEN = 0.007, 0.05, 0.2  # m and rad for each object, and rad for each joint
AT_REST = 15  # pauses that a cycle has time for: each is longer than a plain look-ahead's
STILL = 0.03  # rad/s
SECOND_THOUGHTS = 6  # how often a whole look may go back and do an earlier stage in another way
LONG_LOOK = 600  # pauses of a look that has failed, which count as one more of those
MOST_STROKES, MOST_CHANGES = 24, 2  # of one step, as it is foreseen: of a push, and of the hold
FURTHER_GOES = 4  # as it turns out
UNDOING = 10.0  # s for each phase that undoes a miss, at the default limits
PHASES = 12  # that a stage is taken to have, for the look-ahead's budget


class _Foreseen(NamedTuple):
    step: int
    start: State
    itinerary: Itinerary


@dataclass
class _Look:
    """Through a whole job. One that is `hasty` is `cut_short` by a crowded step that does not go at once."""

    hasty: bool
    cut_short: bool = False
    spare: int = SECOND_THOUGHTS


def _most_goes(choice: Choice) -> int:
    return MOST_STROKES if any(each.name == "push" for each in choice.phases) else MOST_CHANGES


class StageNavigator(Navigator):
    """Its `choice` holds the phases of the running stage."""

    def __init__(self, task: TaskBase, job: Job, lookahead: LookAhead, tracking: bool) -> None:
        super().__init__(task, job, lookahead, tracking)
        assert job.stages
        self._make_stages, self._stages, self._enabled = job.stages, job.stages(lookahead), True
        self._step, self._begun, self._foreseen = 0, False, deque[_Foreseen]()
        self._recovery: Choice | None = None
        self._stages_run, self._misses = Counter[int](), Counter[int]()

    @override
    def ready(self, now: State) -> bool:
        if self._seen is None and not self.failure:
            now = replace(now, choice=Choice(), touches=(), _entry=None)
            self._step = self._step if self._recovery else self._stages.first_undone(self._step, now)
            if itinerary := self._as_foreseen(now):
                self.choice, self._legs, self._seen = itinerary.choice, itinerary.legs, now
            elif self._begun and abs(now.velocity).max() > STILL:
                return False
            else:
                self._seen, self._work = now, self._next(now) if self._begun else self._first(now)
        self._go_on(now, AT_REST, patient=False)
        if self.failure and self._recovery:  # the step may still be done from where the arms stand
            self.failure, self._recovery, self._seen = None, None, None
            return False
        return self._work is None

    @override
    def refusal(self, now: State, sequencer: Sequencer | None) -> str | None:
        found = rrt.finish(self._whole(self._make_stages(self._lookahead), 0, now))
        return with_cause(found) if isinstance(found, str) else None

    @override
    def moves_on(self, now: State, sequencer: Sequencer) -> bool:
        phase, recovering, self._begun = sequencer.phase, self._recovery is not None, True
        if sequencer.failure or not (
            sequencer.missed or self.failure or (sequencer.done and self.choice.then is not None)
        ):
            return False
        self._recovery = None
        if sequencer.missed or self.failure:
            self._step = self._stages.missed(self.choice, phase, now, self._step)
            self._misses[self._step] += 1
            if self._misses[self._step] >= MAX_ATTEMPTS:
                self.failure = self.failure or f"{NO_GRASP}: in {phase.label}, {MAX_ATTEMPTS} attempts missed"
                return False
            if phase.recovery and not recovering and (undoing := phase.recovery(now)):
                overdue = when.after(UNDOING / min(1, self._task.limits.rates[0].min()))
                undoing = [replace(each, missed=when.any_of(each.missed, overdue)) for each in undoing]
                self._recovery = self.choice._replace(phases=undoing, then=self._step)
            self._foreseen.clear()
            self.failure = None
        else:
            assert self.choice.then is not None
            self._step = self.choice.then
            self._stages_run[self._step] += 1
            most = _most_goes(self.choice) + FURTHER_GOES
            if self._stages_run[self._step] > most and self._stages.first_undone(self._step, now) == self._step:
                self.failure = with_cause(f"{phase.label} is not done after {most} goes")
                return False
        self._legs, self._work, self._seen, self._entry = {}, None, None, None
        self._blocked, self._lost, self._retried = np.inf, False, False
        return True

    def _as_foreseen(self, now: State) -> Itinerary | None:
        while self._foreseen and self._foreseen[0].step < self._step:
            self._foreseen.popleft()
        if not self._foreseen or self._foreseen[0].step > self._step:
            return None
        _, start, itinerary = self._foreseen.popleft()
        pairs = [(each, start.objects[name]) for name, each in now.objects.items()]
        same = all(
            a.pose.distance(b.pose) < AS_FORESEEN[0]
            and a.pose.angle(b.pose) < AS_FORESEEN[1]
            and (a.held_by == b.held_by).all()
            for a, b in pairs
        )
        return itinerary if same and abs(now.angles - start.angles).max() < AS_FORESEEN[2] else None

    def _first(self, now: State) -> rrt.Work[Itinerary | str]:
        found = yield from self._whole(self._stages, self._step, now)
        if isinstance(found, str):
            return found
        self._foreseen = deque(found[1:])
        for each in found:
            if each.itinerary.after:
                self._stages.foresee(each.step, each.itinerary.after)
        return found[0].itinerary

    def _next(self, now: State) -> rrt.Work[Itinerary | str]:
        now = at_rest(self._task.scene, now)
        ways = iter([self._recovery]) if self._recovery else self._stages.ways(self._step, now)
        return self._lookahead.search(self._options(ways, now), PHASES, now.angles)

    def _whole(self, stages: Stages, step: int, now: State) -> rrt.Work[list[_Foreseen] | str]:
        """Where several objects go to one place, another packing is found sooner than the first is mended."""
        for packing in stages.packings():
            stages.pack(packing)
            look = _Look(hasty=True)
            if not isinstance(found := (yield from self._through(stages, step, now, look)), str) or not look.cut_short:
                return found
        stages.pack(None)
        return (yield from self._through(stages, step, now, _Look(hasty=False)))

    def _through(
        self, stages: Stages, step: int, now: State, look: _Look, goes: int = 0
    ) -> rrt.Work[list[_Foreseen] | str]:
        """All stages from here. `goes` counts this step's stages."""
        now = at_rest(self._task.scene, replace(now, choice=Choice(), touches=(), _entry=None))
        undone, refusal = stages.first_undone(step, now), None
        step, goes = undone, goes * (undone == step)
        options = iter(self._options(stages.ways(step, now), now))
        hasty = look.hasty and stages.is_crowded(step)
        while isinstance(
            found := (yield from self._lookahead.search(options, PHASES, now.angles, 0, hasty)), Itinerary
        ):
            if (then := found.choice.then) is None or found.after is None:
                return [_Foreseen(step, now, found)]
            if goes > (most := _most_goes(found.choice)):
                label = found.choice.phases[-1].label
                refusal = f"{label} would not be done in {most + 1} goes: is its place too cramped?"
                break
            after = as_reached(self._task.scene, found.after) if found.choice.phases[-1].by_joints else found.after
            later = self._through(stages, then, after, look, (goes + 1) * (then == step))
            rest, pauses = yield from rrt.counted(later)
            if isinstance(rest, list):
                return [_Foreseen(step, now, found), *rest]
            refusal, look.spare = refusal or rest, look.spare - 1 - pauses // LONG_LOOK
            if look.spare < 0 or look.cut_short:
                break
        look.cut_short |= hasty
        return refusal or str(found)

    def _options(self, ways: Iterator[Choice | Fault | str | None], now: State) -> Options:
        for way in ways:
            if isinstance(way, Choice):
                yield way, dry_run(self._task, way.phases, 0, replace(now, choice=way), now.subject)
            else:
                yield way
