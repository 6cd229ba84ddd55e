"""Looks through a whole job before the arms move.

The job is cut into stretches, each of which begins with a free motion. For each of the task's choices, `Branches` finds
the ways in which each arm can do each stretch, and a shortest path through those layers ranks them. The best are then
routed with both arms together. If none can be, the fault that got furthest is the refusal.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose
from prism_core.robot.inverse import nearest_turn
from prism_planner.guide import rrt
from prism_planner.guide.body_routes import BodyRoutes
from prism_planner.guide.branches import Branches, Fault, Layer, Trace
from prism_planner.guide.joint_routes import JointRoute, JointRoutes
from prism_planner.guide.margins import Margins
from prism_planner.guide.motion import Motion
from prism_planner.guide.reachability import MovingBody, Reachability
from prism_planner.guide.route import Route
from prism_planner.guide.rrt import Work
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import Choice

CONTENT, EACH_CHOICE = 1.0, 0.25  # s of discomfort that is accepted at once, and how that grows with each choice seen
PAIRS, ENDS = (6, 24), 8  # of the arms' ways, so many are tried together, quickly and thoroughly, until so many serve
SECOND_TRIES = 3  # choices that get the thorough search
MOST_PAUSES = 4000
SAME_BRANCH = 0.2  # rad


class Leg(NamedTuple):
    """How to do one phase.

    Attributes:
        subject: Its pose when the phase begins.
        end: (joints,) the angles in which it ends.
        narrows, regular: As in `Targets`.
        route: The subject's, unless that is straight.
        joint_route: Where the tools cannot go straight, the arms follow this first.
    """

    subject: Pose
    end: Floats
    narrows: Floats
    regular: Floats
    route: Route | None
    joint_route: JointRoute | None


class Itinerary(NamedTuple):
    """The choice that serves, and a leg for each phase, by its index, as far as the job can be foreseen."""

    choice: Choice
    legs: dict[int, Leg]


class _Ranked(NamedTuple):
    """A choice with its stretches. `to_go` (n, arms) is each layer's least cost from there on, s."""

    choice: Choice
    stretches: list[list[Motion]]
    layers: list[Layer]
    to_go: Sequence[Floats]
    seconds: float
    discomfort: float


class LookAhead:
    """Of one scene. Its searches are seeded and counted, never timed, so a bag replays exactly."""

    def __init__(self, scene: Scene, limits: Limits, reachability: Reachability, obstacle_names: Sequence[str]) -> None:
        self._scene, self._robot, self._limits, self._reachability = scene, scene.robot, limits, reachability
        self._margins = Margins(scene, reachability, obstacle_names)
        self._branches = Branches(scene, limits, reachability, self._margins)

    def search(
        self, options: Iterable[tuple[Choice, list[Motion]]], angles: Floats, stalls: int = 0
    ) -> Work[Itinerary | str]:
        """From `angles`, among the task's choices with their motions, the preferred first. Or else why there is none.

        After `stalls`, the first motion gets another route than it had.
        """
        self._faults: list[Fault] = []
        self._rng, self._stalls = np.random.default_rng(stalls), stalls
        work = self._search(options, angles)
        for _ in range(MOST_PAUSES):
            try:
                next(work)
            except StopIteration as finished:
                if finished.value:
                    return finished.value
                break
            yield
        return max(self._faults, key=lambda fault: fault.progress).text()

    def hindrance(self, motion: Motion, angles: Floats) -> str:
        """Names what the arms are most pressed against."""
        gaps = self._reachability.measure(angles[None], motion.before.subject, motion.before.pose, motion.obstacles)[0]
        comfortable = self._margins.comfortable(motion)
        shares = np.where(np.isfinite(comfortable), gaps / abs(comfortable), np.inf)
        if shares.min() > 1.3:
            return "nothing is near, so look at the weights and the limits"
        return "{} is held up by {}".format(
            *self._margins.touch(motion, angles, motion.before.pose, int(shares.argmin()))
        )

    def _search(self, options: Iterable[tuple[Choice, list[Motion]]], angles: Floats) -> Work[Itinerary | None]:
        waiting, tried = list[_Ranked](), list[_Ranked]()

        def quickly(accepted: float) -> Work[Itinerary | None]:
            for ranked in sorted(
                (each for each in waiting if each.discomfort <= accepted), key=lambda each: each.seconds
            ):
                waiting[:] = [each for each in waiting if each is not ranked]
                tried.append(ranked)
                if itinerary := (yield from self._routed(ranked, angles, thorough=False)):
                    return itinerary
            return None

        for seen, (choice, motions) in enumerate(options):
            yield
            if ranked := (yield from self._ranked(choice, motions, angles)):
                waiting.append(ranked)
            if itinerary := (yield from quickly(CONTENT + EACH_CHOICE * seen)):
                return itinerary
        if itinerary := (yield from quickly(np.inf)):
            return itinerary
        for ranked in tried[:SECOND_TRIES]:
            if itinerary := (yield from self._routed(ranked, angles, thorough=True)):
                return itinerary
        return None

    def _ranked(self, choice: Choice, motions: list[Motion], angles: Floats) -> Work[_Ranked | None]:
        """Each arm by itself: the layers, and the shortest path back through them."""
        counts = np.cumsum([motion.free for motion in motions])
        stretches = [
            [each for _, each in group] for _, group in groupby(zip(counts, motions, strict=True), lambda x: x[0])
        ]
        layers: list[Layer] = []
        for stretch in stretches:
            layer = yield from self._branches.layer(stretch, layers[-1].last if layers else angles[None])
            if isinstance(layer, Fault):
                self._faults.append(layer)
                return None
            layers.append(layer)
        befores, to_go = [angles[None], *(layer.last for layer in layers)], [np.zeros((1, len(self._robot.arms)))]
        for stretch, layer, before in reversed(list(zip(stretches, layers, befores, strict=False))):
            to_go[0] = to_go[0] + layer.costs
            seconds = self._seconds(nearest_turn(layer.first, before[:, None]) - before[:, None])
            seconds[(seconds > 1e-6) & self._stays(stretch[0])] = np.inf
            to_go.insert(0, (seconds + to_go[0]).min(axis=1))
        discomfort = max((layer.costs.min(axis=0).max() for layer in layers), default=0)
        return _Ranked(choice, stretches, layers, to_go[1:], float(to_go[0].sum()), discomfort)

    def _routed(self, ranked: _Ranked, angles: Floats, thorough: bool) -> Work[Itinerary | None]:
        """Both arms together, stretch by stretch."""
        traces, joint_routes = list[Trace](), dict[int, JointRoute]()
        for stretch, layer, to_go in zip(ranked.stretches, ranked.layers, ranked.to_go, strict=True):
            motion, ways, way_in = stretch[0], list[list[Trace]](), None
            for first in self._pairs(motion, layer, to_go, angles)[: PAIRS[thorough]]:
                if way := (yield from self._followed(stretch, first, thorough, first_of_job=not traces)):
                    ways.append(way)
                    if not motion.free:
                        break
                    if not thorough:
                        way_in = yield from self._way_in(motion, angles, first, first_of_job=not traces)
                    if way_in or len(ways) == (ENDS if thorough else 2):
                        break
            if ways and motion.free and thorough:
                ends = np.array([way[0].angles[0, 0] for way in ways])
                if way_in := (yield from self._joint_routes(motion).search(angles, ends, True, self._rng)):
                    ways = [ways[abs(ends - way_in.end).max(axis=1).argmin()]]
            if not ways or (motion.free and not way_in):
                if ways:
                    self._faults.append(Fault(motion.phase + 0.9, partial(self._no_route, motion, angles, ways[0][0])))
                return None
            if isinstance(way_in, JointRoute):
                joint_routes[motion.phase] = way_in
            traces += [way_in, *ways[-1][1:]] if isinstance(way_in, Trace) else ways[-1]
            angles = traces[-1].angles[-1, 0]
        phases = groupby(traces, key=lambda trace: trace.motion.phase)
        return Itinerary(ranked.choice, {phase: _leg(list(some), joint_routes.get(phase)) for phase, some in phases})

    def _pairs(self, motion: Motion, layer: Layer, to_go: Floats, angles: Floats) -> list[Floats]:
        """The angles (joints,) in which a stretch's free motion may end, the best first."""
        stays = self._stays(motion)
        kept = np.isfinite(motion.joints)
        first = layer.first + self._branches.turns(layer.lowest, layer.highest, angles - layer.first, kept)
        seconds, each = self._seconds(np.nan_to_num(first - angles, posinf=1e3)) + to_go, []
        for arm, joints in enumerate(self._robot.slices):
            if stays[arm]:
                each.append([(0.0, angles[joints])])
            else:
                _, distinct = np.unique(first[:, joints].round(3), axis=0, return_index=True)
                each.append(
                    [(seconds[row, arm], first[row, joints]) for row in distinct if np.isfinite(seconds[row, arm])]
                )
        ranked = sorted(product(*each), key=lambda pair: sum(cost for cost, _ in pair))
        return [np.concatenate([own for _, own in pair]) for pair in ranked]

    def _followed(
        self, stretch: list[Motion], first: Floats, thorough: bool, first_of_job: bool
    ) -> Work[list[Trace] | None]:
        """A stretch from where its free motion ends."""
        traces: list[Trace] = []
        for motion in stretch:
            start = traces[-1].angles[-1, 0] if traces else first
            if motion.routed and not motion.free:
                trace = yield from self._carried(
                    motion, start, thorough, stalled=first_of_job and not traces and self._stalls > 1
                )
            else:
                trace = self._branches.trace(motion, start[None])
            yield
            if fault := self._branches.fault(trace):
                self._faults.append(fault)
                return None
            traces.append(trace)
        return traces

    def _carried(self, motion: Motion, start: Floats, thorough: bool, stalled: bool = False) -> Work[Trace]:
        """On a route for the subject that the arms can follow. If there is none, straight, which shows why."""
        before = replace(motion.before, angles=start)
        body = MovingBody(motion.holders, before.in_hand.inverse(), carried=True)
        routes = BodyRoutes(self._reachability, body, before.pose, motion.after.pose, before)
        turns = not self._scene.objects[before.subject].is_round
        searches = [routes.plain] * (not stalled) + [
            partial(routes.turning, (turns, turns and not motion.level), self._rng)
        ] * (thorough or stalled)
        for search in searches:
            if route := (yield from search()):
                trace = self._branches.trace(motion, start[None], route, whole=True)
                yield
                if not self._branches.fault(trace):
                    return trace
        return self._branches.trace(motion, start[None], whole=True)

    def _way_in(
        self, motion: Motion, start: Floats, end: Floats, first_of_job: bool
    ) -> Work[Trace | JointRoute | None]:
        """A free motion: by the phase's own terms if that leads to the same angles with ease, and else by joints."""
        if not (motion.by_joints or (first_of_job and self._stalls)):
            if motion.holders.any():
                trace = yield from self._carried(motion, start, thorough=False)
            else:
                trace = self._branches.trace(motion, start[None], whole=True)
            yield
            gaps, regular = trace.gaps[:, 0], trace.singularity[:, 0]
            asked = np.minimum(0.6 * self._margins.comfortable(motion), gaps[[0, -1]].min(axis=0) - 0.003)
            easy = (gaps >= asked).all() and (regular >= 0.8 * np.maximum(regular[-1], 0.3).clip(max=0.7)).all()
            if easy and abs(trace.angles[-1, 0] - end).max() < SAME_BRANCH and not self._branches.fault(trace):
                return trace
        return (yield from self._joint_routes(motion).search(start, end[None], False, self._rng))

    def _joint_routes(self, motion: Motion) -> JointRoutes:
        return JointRoutes(self._scene, self._limits, self._reachability, self._margins, motion)

    def _stays(self, motion: Motion) -> Array:
        """(arms,) those that begin a stretch as they ended the last."""
        given = self._robot.by_arm(np.isfinite(motion.joints)).any(axis=-1)
        return (motion.still & ~given) | (not motion.free)

    def _seconds(self, change: Floats) -> Floats:
        """(..., arms) about how long a change of angles (..., joints) takes. Of two as long, the smaller is better."""
        each = self._robot.by_arm(abs(change) / self._limits.rates[0] * min(1, self._limits.rates[0].min()))
        return each.max(axis=-1) + 0.1 * each.sum(axis=-1)

    def _no_route(self, motion: Motion, start: Floats, end: Trace) -> str:
        line = rrt.evenly(np.array([start, end.angles[0, 0]]), 0.03)
        shortfalls = self._margins.least(motion) - self._joint_routes(motion).gaps(line)
        row, gap = np.unravel_index(shortfalls.argmax(), shortfalls.shape)
        held = self._scene.tips(line[row]).pick(motion.holders.argmax()) @ motion.before.in_hand.pick(
            motion.holders.argmax()
        )
        mover, thing = self._margins.touch(
            motion, line[row], held if motion.holders.any() else motion.before.pose, int(gap)
        )
        return f"in {motion.label}, no route was found for {mover} past {thing}: clear the way, or add a move before it"


def _leg(traces: Sequence[Trace], joint_route: JointRoute | None) -> Leg:
    def narrowest(values: Floats) -> Floats:
        """What is narrow only at the start should widen."""
        return np.where(values.min(axis=0) < values[0] - 1e-3, values.min(axis=0), values[-1])

    gaps, regular = (np.vstack([getattr(trace, name)[:, 0] for trace in traces]) for name in ("gaps", "singularity"))
    first, end = traces[0], traces[-1].angles[-1, 0]
    return Leg(first.motion.before.pose, end, narrowest(gaps), narrowest(regular), first.route, joint_route)
