"""Looks through a whole job before the arms move.

The job is cut into stretches, each of which begins with a free motion. For each of the task's choices, `Branches` finds
the ways in which each arm can do each stretch, and `Ranking` orders them. The best are then routed with both arms
together: quickly, and if no choice serves so, thoroughly. Failing that, the fault that got furthest is the refusal.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Floats
from prism_core.robot.inverse import nearest_turn
from prism_core.settings.shapes import Obstacle
from prism_planner.guide import refusals
from prism_planner.guide.body_routes import BodyRoutes
from prism_planner.guide.branches import Branches, Fault, Layer, Trace
from prism_planner.guide.itinerary import Itinerary, Leg
from prism_planner.guide.joint_routes import JointRoute, JointRoutes
from prism_planner.guide.margins import Margins
from prism_planner.guide.motion import Motion
from prism_planner.guide.ranking import Ranking
from prism_planner.guide.reachability import MovingBody, Reachability
from prism_planner.guide.rrt import Work, counted
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import Choice

CONTENT, EACH_CHOICE = 1.0, 0.25  # s of discomfort that is accepted at once, and how that grows with each choice seen
# Quickly and thoroughly: the pairs of the arms' ways to try together, each arm's ends for a joint route, and the
# seconds by which a way may be worse than the best.
PAIRS, ENDS, WORSE = (4, 16), (12, 40), (4.0, 36.0)
SECOND_TRIES = 6  # choices that get the thorough search
MOST_PAUSES, EACH_PHASE = 3500, 100  # before a search gives up, and more for each phase of the job
HASTY = 200  # pauses
SAME_BRANCH = 0.2  # rad

LAST_RESORTS = "last resorts"
Options = Iterable[tuple[Choice, Work[list[Motion]]] | Fault | str | None]
"""Choices with their motions. Among them may stand None for a pause, a `Fault` for why some have been left out, and
`LAST_RESORTS` before those that count only if no earlier one serves."""


class _Candidate(NamedTuple):
    choice: Choice
    stretches: list[list[Motion]]
    ranking: Ranking


class LookAhead:
    """Of one scene. Its searches are seeded and counted, never timed, so a bag replays exactly."""

    def __init__(self, scene: Scene, limits: Limits, reachability: Reachability, obstacles: Sequence[Obstacle]) -> None:
        self.scene, self.limits, self.reachability = scene, limits, reachability
        self.margins = Margins(scene, reachability, obstacles)
        self.branches = Branches(scene, limits, reachability, self.margins)

    def search(
        self, options: Options, phases: int, angles: Floats, stalls: int = 0, hasty: bool = False
    ) -> Work[Itinerary | str]:
        """From `angles`, among the task's choices with their motions, the preferred first. Or else why there is none.

        After `stalls`, the first motion gets another route than it had. A `hasty` search soon gives up.
        """
        search = _Search(self, angles, stalls)
        found, _ = yield from counted(search.among(options), HASTY if hasty else MOST_PAUSES + EACH_PHASE * phases)
        return found or max(search.faults, key=lambda fault: fault.progress).text()

    def hindrance(self, motion: Motion, angles: Floats) -> str:
        """Names what the arms are most pressed against."""
        now, comfortable = motion.before, self.margins.comfortable(motion.holders)
        gaps = self.reachability.measure(angles[None], now, now.pose)[0]
        shares = np.where(np.isfinite(comfortable), gaps / comfortable, np.inf)
        if shares.min() > 1.3:
            return "nothing is near, so look at the weights and the limits"
        return "{} cannot get past {}".format(*self.margins.touch(now, angles, now.pose, int(shares.argmin())))


class _Search:
    """One search, with the `faults` that it has met."""

    def __init__(self, owner: LookAhead, angles: Floats, stalls: int) -> None:
        self._scene, self._limits, self._reachability = owner.scene, owner.limits, owner.reachability
        self._margins, self._branches = owner.margins, owner.branches
        self._angles, self._stalls, self._rng = angles, stalls, np.random.default_rng(stalls)
        self._thorough = False
        self.faults = [Fault(-np.inf, lambda: "the job is too long to look through: split it")]

    def among(self, options: Options) -> Work[Itinerary | None]:
        waiting, tried = list[_Candidate](), list[_Candidate]()

        def quickly(accepted: float) -> Work[Itinerary | None]:
            waiting.sort(key=lambda each: each.ranking.seconds + each.choice.cost)
            for candidate in [each for each in waiting if each.ranking.discomfort <= accepted]:
                waiting[:] = [each for each in waiting if each is not candidate]
                tried.append(candidate)
                if itinerary := (yield from self._routed(candidate)):
                    return itinerary
            return None

        accepted = CONTENT - EACH_CHOICE
        for option in options:
            if option is None:
                yield
            elif isinstance(option, Fault):
                self.faults.append(option)
            elif not isinstance(option, str):
                accepted += EACH_CHOICE
                if candidate := (yield from self._ranked(option[0], (yield from option[1]))):
                    waiting.append(candidate)
            if itinerary := (yield from quickly(np.inf if option is LAST_RESORTS else accepted)):
                return itinerary
        if itinerary := (yield from quickly(np.inf)):
            return itinerary
        self._thorough = True
        for candidate in tried[:SECOND_TRIES]:
            if itinerary := (yield from self._routed(candidate)):
                return itinerary
        return None

    def _ranked(self, choice: Choice, motions: list[Motion]) -> Work[_Candidate | None]:
        stretches, layers = list[list[Motion]](), list[Layer]()
        for motion in motions:
            if motion.free or not stretches:
                stretches.append([])
            stretches[-1].append(motion)
        for stretch in stretches:
            layer = yield from self._branches.layer(stretch, layers[-1].last if layers else self._angles[None])
            if isinstance(layer, Fault):
                self.faults.append(layer)
                return None
            layers.append(layer)
        return _Candidate(choice, stretches, Ranking(self._scene.robot, self._limits, stretches, layers, self._angles))

    def _routed(self, candidate: _Candidate) -> Work[Itinerary | None]:
        """Both arms together, stretch by stretch."""
        angles, traces, joint_routes = self._angles, list[Trace](), dict[int, JointRoute]()
        for number, stretch in enumerate(candidate.stretches):
            ends = candidate.ranking.ends(number, angles, WORSE[self._thorough])
            ends, stalls = [each[: ENDS[self._thorough]] for each in ends], 0 if number else self._stalls
            if not (found := (yield from self._stretch(stretch, angles, ends, stalls))):
                return None
            traces += found[0]
            joint_routes |= {stretch[0].phase: found[1]} if found[1] else {}
            angles = traces[-1].angles[-1, 0]
        phases = groupby(traces, key=lambda trace: trace.motion.phase)
        legs = {phase: Leg.of([*some], joint_routes.get(phase)) for phase, some in phases}
        return Itinerary(candidate.choice, legs, replace(traces[-1].motion.after, angles=angles) if traces else None)

    def _stretch(
        self, stretch: list[Motion], start: Floats, ends: list[Floats], stalls: int
    ) -> Work[tuple[list[Trace], JointRoute | None] | None]:
        """Its traces, and the joint route that leads into it if it needs one."""
        motion, way = stretch[0], (yield from self._best_pair(stretch, ends, stalls))
        if not way or not motion.free:
            return (way, None) if way else None
        first, by_joints = way[0].angles[0, 0], motion.by_joints or stalls or self._thorough
        if not by_joints and (trace := (yield from self._straight(motion, start, first))):
            return [trace, *way[1:]], None
        routes = JointRoutes(self._scene, self._limits, self._reachability, self._margins, motion)
        if route := routes.direct(start, first):
            return way, route
        known = [own[None] for own in self._scene.robot.split(first)]
        ends = [np.vstack([a, b[abs(b - a).max(axis=1) > 1e-6]]) for a, b in zip(known, ends, strict=True)]
        # The end that the search gets to may turn out not to serve. Then it goes to the one that does.
        for some in (ends, known):
            if not (route := (yield from routes.search(start, some, self._thorough, self._rng))):
                break
            same = abs(route.end - first).max() < 1e-6
            if other := way if same else (yield from self._followed(stretch, route.end, stalls)):
                return other, route
        blocked = partial(routes.in_the_way, start, first)
        self.faults.append(Fault(motion.phase + 0.9, lambda: refusals.no_route(motion, *blocked())))
        return None

    def _best_pair(self, stretch: list[Motion], ends: list[Floats], stalls: int) -> Work[list[Trace] | None]:
        """The traces from the first of the arms' `ends` that serve together."""
        tried: list[Floats] = []
        for rank in sorted(product(*(range(len(each)) for each in ends)), key=sum):
            first = np.concatenate([each[row] for each, row in zip(ends, rank, strict=True)])
            if any(abs(nearest_turn(first, each) - each).max() < 1e-6 for each in tried):
                continue
            tried.append(first)
            way = yield from self._followed(stretch, first, stalls)
            if way or len(tried) == PAIRS[self._thorough]:
                return way
        return None

    def _followed(self, stretch: list[Motion], first: Floats, stalls: int) -> Work[list[Trace] | None]:
        """A stretch from where its free motion ends."""
        traces: list[Trace] = []
        for motion in stretch:
            start = traces[-1].angles[-1, 0] if traces else first
            if motion.routed and not motion.free:
                trace = yield from self._carried(motion, start, stalled=stalls > 1 and not traces)
            else:
                trace = self._branches.trace(motion, start[None])
            yield
            fault = self._branches.fault(trace)
            if not (fault or self._thorough) and motion.routed and trace.swings:
                fault = Fault(-1, partial(refusals.swing, motion))
            if fault:
                self.faults.append(fault)
                return None
            traces.append(trace)
        return traces

    def _carried(self, motion: Motion, start: Floats, stalled: bool = False) -> Work[Trace]:
        """On a route for the subject that the arms can follow. If there is none, straight, which shows why."""
        before = replace(motion.before, angles=start)
        body = MovingBody(motion.holders, before.in_hand.inverse(), carried=True)
        routes = BodyRoutes(self._reachability, body, before.pose, motion.after.pose, before)
        turns = not self._scene.objects[before.subject].is_round
        searches = [] if stalled else [routes.plain()]
        if self._thorough or stalled:
            searches.append(routes.turning((turns, turns and not motion.level), self._rng))
        for search in searches:
            if route := (yield from search):
                trace = self._branches.trace(motion, start[None], route, whole=True)
                yield
                if not self._branches.fault(trace):
                    return trace
        return self._branches.trace(motion, start[None], whole=True)

    def _straight(self, motion: Motion, start: Floats, end: Floats) -> Work[Trace | None]:
        """A free motion by the phase's own terms, if they lead to the same angles with ease."""
        if motion.holders.any():
            trace = yield from self._carried(motion, start)
        else:
            trace = self._branches.trace(motion, start[None], whole=True)
        yield
        gaps, regular = trace.gaps[:, 0], trace.singularity[:, 0]
        asked = np.minimum(0.6 * self._margins.on_the_way(motion.holders), gaps[[0, -1]].min(axis=0) - 0.003)
        easy = (gaps >= asked).all() and (regular >= 0.8 * regular[-1].clip(0.3, 0.7)).all()
        arrives = abs(trace.angles[-1, 0] - end).max() < SAME_BRANCH
        return trace if easy and arrives and not self._branches.fault(trace) else None
