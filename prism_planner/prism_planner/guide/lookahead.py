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
# Quickly and thoroughly: the pairs of the arms' ways that are tried together, and each arm's ends for a joint route.
PAIRS, ENDS = (4, 16), (12, 40)
WORSE = 4.0  # s by which a way may be worse than the best, in a quick search
OTHER_WAYS = np.array([(a, b, 0, c) for a, b, c in product((0, 1), repeat=3)])  # which joints go the long way round
SECOND_TRIES = 6  # choices that get the thorough search
MOST_PAUSES = 4000
SWING = 0.2  # rad of one joint between two poses of a path
PASSING = 0.5  # of a singularity's margin
SAME_BRANCH = 0.2  # rad


class Leg(NamedTuple):
    """How to do one phase.

    Attributes:
        subject: Its pose when the phase begins.
        end: (joints,) the angles in which it ends.
        narrows, regular: As in `Targets`.
        route: The subject's, unless that is straight.
        joint_route: Where the tools cannot go straight, the arms follow this first.
        hint: The joints' way under a held object, where the terms alone would not find it.
    """

    subject: Pose
    end: Floats
    narrows: Floats
    regular: Floats
    route: Route | None
    joint_route: JointRoute | None
    hint: JointRoute | None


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
            changes = self._robot.split(nearest_turn(layer.first, before[:, None]) - before[:, None])
            seconds = np.stack([*map(_seconds, changes, self._robot.split(self._limits.rates[0]))], axis=-1)
            seconds[(seconds > 1e-6) & self._stays(stretch[0])] = np.inf
            to_go.insert(0, (seconds + to_go[0]).min(axis=1))
        discomfort = max((layer.costs.min(axis=0).max() for layer in layers), default=0)
        return _Ranked(choice, stretches, layers, to_go[1:], float(to_go[0].sum()), discomfort)

    def _routed(self, ranked: _Ranked, angles: Floats, thorough: bool) -> Work[Itinerary | None]:
        """Both arms together, stretch by stretch."""
        traces, joint_routes = list[Trace](), dict[int, JointRoute]()
        for stretch, layer, to_go in zip(ranked.stretches, ranked.layers, ranked.to_go, strict=True):
            ends = self._ends(stretch[0], layer, to_go, angles, thorough)
            if not (found := (yield from self._stretch(stretch, angles, ends, thorough, self._stalls * (not traces)))):
                return None
            traces += found[0]
            joint_routes |= {stretch[0].phase: found[1]} if found[1] else {}
            angles = traces[-1].angles[-1, 0]
        phases = groupby(traces, key=lambda trace: trace.motion.phase)
        return Itinerary(ranked.choice, {phase: _leg(list(some), joint_routes.get(phase)) for phase, some in phases})

    def _ends(self, motion: Motion, layer: Layer, to_go: Floats, angles: Floats, thorough: bool) -> list[Floats]:
        """For each arm (k, its joints), the angles in which a stretch's free motion may end, the best first."""
        kept, stays, ends = np.isfinite(motion.joints), self._stays(motion), []
        nearest = layer.first + self._branches.turns(layer.lowest, layer.highest, angles - layer.first, kept)
        for arm, joints in enumerate(self._robot.slices):
            own, rows = (
                angles[joints],
                np.flatnonzero(to_go[:, arm] < to_go[:, arm].min() + (9 if thorough else 1) * WORSE),
            )
            rows = rows[np.unique(nearest[rows, joints].round(3), axis=0, return_index=True)[1]]
            # Something may be in a joint's way round, so each also counts the other way.
            first = nearest[rows, joints]
            flips = np.pad(OTHER_WAYS, ((0, 0), (0, len(own) - OTHER_WAYS.shape[1])))[:, None] * ~kept[joints]
            ways = first + 2 * np.pi * flips * np.sign(own - first)
            spans = (ways + (each - layer.first)[rows, joints] for each in (layer.lowest, layer.highest))
            within = (next(spans) >= self._limits.lower[joints] - 1e-6) & (
                next(spans) <= self._limits.upper[joints] + 1e-6
            )
            usable = within.all(axis=-1) & (flips.any(axis=-1) | (np.arange(len(flips)) == 0)[:, None])
            seconds = _seconds(ways - own, self._limits.rates[0][joints]) + to_go[rows, arm]
            ends.append(own[None] if stays[arm] else ways[usable][seconds[usable].argsort()[: ENDS[thorough]]])
        return ends

    def _stretch(
        self, stretch: list[Motion], start: Floats, ends: list[Floats], thorough: bool, stalls: int
    ) -> Work[tuple[list[Trace], JointRoute | None] | None]:
        """Its traces, and the joint route that leads into it if it needs one."""
        motion, way = stretch[0], None
        ranks = sorted(product(*(range(len(each)) for each in ends)), key=sum)
        tried: list[Floats] = []
        for rank in ranks:
            first = np.concatenate([each[row] for each, row in zip(ends, rank, strict=True)])
            if not any(abs(nearest_turn(first, each) - each).max() < 1e-6 for each in tried):
                tried.append(first)
                if (way := (yield from self._followed(stretch, first, thorough, stalls))) or len(tried) == PAIRS[
                    thorough
                ]:
                    break
        if not way or not motion.free:
            return (way, None) if way else None
        if not (motion.by_joints or stalls or thorough) and (
            trace := (yield from self._straight(motion, start, first))
        ):
            return [trace, *way[1:]], None
        routes, firsts = self._joint_routes(motion), self._robot.split(first)
        if route := routes.direct(start, first):
            return way, route
        ends = [
            np.vstack([own, each[abs(each - own).max(axis=1) > 1e-6]]) for own, each in zip(firsts, ends, strict=True)
        ]
        # The end that the search gets to may turn out not to serve. Then it goes to the one that does.
        for some in (ends, [own[None] for own in firsts]):
            if not (route := (yield from routes.search(start, some, thorough, self._rng))):
                break
            same = abs(route.end - first).max() < 1e-6
            if other := way if same else (yield from self._followed(stretch, route.end, thorough, stalls)):
                return other, route
        self._faults.append(Fault(motion.phase + 0.9, partial(self._no_route, motion, start, first)))
        return None

    def _followed(self, stretch: list[Motion], first: Floats, thorough: bool, stalls: int) -> Work[list[Trace] | None]:
        """A stretch from where its free motion ends."""
        traces: list[Trace] = []
        for motion in stretch:
            start = traces[-1].angles[-1, 0] if traces else first
            if motion.routed and not motion.free:
                trace = yield from self._carried(motion, start, thorough, stalled=stalls > 1 and not traces)
            else:
                trace = self._branches.trace(motion, start[None])
            yield
            if fault := self._branches.fault(trace):
                self._faults.append(fault)
                return None
            if motion.routed and _swings(trace) and not thorough:
                self._faults.append(Fault(-1, lambda: f"in {motion.label}, a wrist would have to swing round"))  # noqa: B023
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

    def _straight(self, motion: Motion, start: Floats, end: Floats) -> Work[Trace | None]:
        """A free motion by the phase's own terms, if they lead to the same angles with ease."""
        if motion.holders.any():
            trace = yield from self._carried(motion, start, thorough=False)
        else:
            trace = self._branches.trace(motion, start[None], whole=True)
        yield
        gaps, regular = trace.gaps[:, 0], trace.singularity[:, 0]
        asked = np.minimum(0.6 * self._margins.comfortable(motion), gaps[[0, -1]].min(axis=0) - 0.003)
        easy = (gaps >= asked).all() and (regular >= 0.8 * regular[-1].clip(0.3, 0.7)).all()
        arrives = abs(trace.angles[-1, 0] - end).max() < SAME_BRANCH
        return trace if easy and arrives and not self._branches.fault(trace) else None

    def _joint_routes(self, motion: Motion) -> JointRoutes:
        return JointRoutes(self._scene, self._limits, self._reachability, self._margins, motion)

    def _stays(self, motion: Motion) -> Array:
        """(arms,) those that begin a stretch as they ended the last."""
        given = self._robot.by_arm(np.isfinite(motion.joints)).any(axis=-1)
        return (motion.still & ~given) | (not motion.free)

    def _no_route(self, motion: Motion, start: Floats, end: Floats) -> str:
        line = rrt.evenly(np.array([start, end]), 0.03)
        shortfalls = self._margins.least(motion) - self._joint_routes(motion).gaps(line)
        row, gap = np.unravel_index(shortfalls.argmax(), shortfalls.shape)
        held = self._scene.tips(line[row]).pick(motion.holders.argmax()) @ motion.before.in_hand.pick(
            motion.holders.argmax()
        )
        mover, thing = self._margins.touch(
            motion, line[row], held if motion.holders.any() else motion.before.pose, int(gap)
        )
        return f"in {motion.label}, no route was found for {mover} past {thing}: clear the way, or add a move before it"


def _seconds(change: Floats, speeds: Floats) -> Floats:
    """About how long one arm's change of angles (..., its joints) takes, at 1 rad/s if its limits are lower."""
    each = abs(change) / speeds * min(1, speeds.min())
    return each.max(axis=-1) + 0.1 * each.sum(axis=-1)


def _swings(trace: Trace) -> bool:
    """Near a singularity, a wrist may turn far while its tool hardly moves."""
    return bool(abs(np.diff(trace.angles, axis=0)).max(initial=0) > SWING)


def _leg(traces: Sequence[Trace], joint_route: JointRoute | None) -> Leg:
    gaps, regular = (np.vstack([getattr(trace, name)[:, 0] for trace in traces]) for name in ("gaps", "singularity"))
    # A gap that is narrow only at the start should widen.
    narrows = np.where(gaps.min(axis=0) < gaps[0] - 1e-3, gaps.min(axis=0), gaps[-1])
    # The cost of a singularity would turn the arms back from one that they must pass.
    regular = np.where(regular.min(axis=0) < PASSING, 0, regular.min(axis=0))
    first, hint = traces[0], None
    far = np.ptp(first.angles, axis=0).max() > np.pi / 2
    if first.motion.routed and not first.motion.free and (_swings(first) or (far and not regular.all())):
        hint = JointRoute(first.angles[:, 0], first.gaps[:, 0], np.full(len(narrows), -np.inf))
    return Leg(first.motion.before.pose, traces[-1].angles[-1, 0], narrows, regular, first.route, joint_route, hint)
