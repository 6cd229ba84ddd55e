"""Routes in joint space, for arms that hold nothing or that hold an object alone. They may change any branch."""

from collections.abc import Callable, Sequence
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from prism_core.limits import Limits
from prism_core.pose import Array, Floats
from prism_planner.guide import rrt
from prism_planner.guide.margins import ROOMY, Margins
from prism_planner.guide.motion import Motion
from prism_planner.guide.reachability import Reachability
from prism_planner.guide.rrt import Work
from prism_planner.scene.scene import Scene


class Effort(NamedTuple):
    """Of one attempt at a route.

    Attributes:
        share: Of the comfortable gaps, to ask for.
        spacing: Between the states to check, m.
        stray: How far beyond its ends a joint may go, rad.
    """

    share: float
    spacing: float
    rounds: int
    stray: float = 2.5


QUICK = Effort(0.6, 0.08, 8), Effort(0.3, 0.05, 24)
THOROUGH = Effort(0.3, 0.05, 120), Effort(0.15, 0.05, 300, 13), Effort(0.15, 0.025, 900, 5)
FINE = 0.02  # m between the states of the last check
WIDENING = 0.06  # from an end that lacks room, a route must gain so much for each metre
SHORTEST_LEVER, BENT = 0.12, 0.7  # m, and the share of its length that an arm usually spans
WRIST_LEVERS = 0.4, 0.15  # m: below these are all of a wrist's joints, and its last
STEP, WINDOW = 0.025, 160  # rad between a route's points, and how many of them a plan can span
LOOKAHEAD = 0.06, 0.2  # rad: in the narrowest places, and in the open
PUSHED_TO = 0.01  # m
WITHIN_ARM = 0.004  # m; these gaps are exact, and a tool has little more as it swings past the forearm
DELAYS = 0, 0.25  # the shares of a route for which the second arm may wait, before they must move in turn


class JointRoute:
    """A path (n, joints), with the `gaps` (n, gaps) along it, and how far the arms have come."""

    def __init__(self, path: Floats, gaps: Floats, comfortable: Floats) -> None:
        self.points, along = rrt.evenly(path, STEP), rrt.lengths(path)
        rows = np.searchsorted(along, np.linspace(0, along[-1], len(self.points))).clip(max=len(path) - 1)
        self._narrows = minimum_filter1d(minimum_filter1d(gaps, 3, axis=0)[rows], 9, axis=0)
        # A far aim cuts corners, so it needs room.
        asked = np.isfinite(comfortable)
        room = minimum_filter1d(
            (self._narrows[:, asked] / np.maximum(comfortable[asked], ROOMY)).min(axis=1, initial=1).clip(0), 17
        )
        self._ahead, self._reached = np.interp(room**2, (0, 1), LOOKAHEAD) / STEP, 0

    @property
    def end(self) -> Floats:
        """(joints,) rad."""
        return self.points[-1]

    def locate(self, angles: Floats) -> float:
        """Note how far the arms have come. Returns how far off the route they are, rad."""
        self._reached = int(self._nearest(angles[None])[0])
        return float(np.linalg.norm(angles - self.points[self._reached]))

    def ahead_of(self, predicted: Floats, pace: float) -> tuple[Floats, Floats]:
        """For each of the states `predicted` (steps, joints): the point to head for, and the gaps there."""
        nearest = self._nearest(predicted)
        ahead = np.minimum(nearest + np.ceil(pace * self._ahead[nearest]).astype(int), len(self.points) - 1)
        return self.points[ahead], np.minimum(self._narrows[nearest], self._narrows[ahead])

    def _nearest(self, states: Floats) -> Array:
        window = self.points[self._reached : self._reached + WINDOW]
        return self._reached + ((window**2).sum(axis=1) - 2 * states @ window.T).argmin(axis=1)


class JointRoutes:
    """Finds them for one motion. Joints are scaled by their levers, so that distances are about metres."""

    def __init__(
        self, scene: Scene, limits: Limits, reachability: Reachability, margins: Margins, motion: Motion
    ) -> None:
        self._robot, self._reachability, self._margins, self._motion = scene.robot, reachability, margins, motion
        self._scene = scene
        self._holder = int(motion.holders.argmax()) if motion.holders.any() else None
        self._comfortable, self._least = margins.on_the_way(motion.holders), margins.least(motion.holders)
        levers = []
        for arm, tool, holds in zip(scene.robot.arms, scene.tools.each, motion.holders, strict=True):
            links = np.linalg.norm([*arm.chain.origins.position[1:], arm.chain.flange.position], axis=1)
            beyond = tool.length + (scene.equipment.reach(motion.before.subject) if holds else 0)
            levers.append(BENT * (np.cumsum(links[::-1])[::-1] + beyond))
        self._levers = np.maximum(np.concatenate(levers), SHORTEST_LEVER)
        self._ranges = self._levers * [limits.lower + 1e-3, limits.upper - 1e-3]

    def gaps(self, angles: Floats) -> Floats:
        """(n, gaps) at states (n, joints)."""
        now = self._motion.before
        pose = now.pose if self._holder is None else now.in_hand.pick(self._holder)
        return self._reachability.measure(angles, now, pose, self._holder)

    def direct(self, start: Floats, end: Floats) -> JointRoute | None:
        """The straight line, if it has room."""
        path = rrt.evenly(self._levers * [start, end], 2 * FINE)
        gaps = self.gaps(path / self._levers)
        needed = self._needed(path[[0, -1]], gaps[[0, -1]], QUICK[0].share)
        return self._route(path / self._levers, gaps) if (gaps >= needed(path)).all() else None

    def search(
        self, start: Floats, ends: Sequence[Floats], thorough: bool, rng: np.random.Generator
    ) -> Work[JointRoute | None]:
        """From `start` to any of each arm's `ends` (k, its joints), the preferred first."""
        first, lasts = self._levers * start, [*map(np.multiply, self._robot.split(self._levers), ends)]
        # The costs lift an arm over a small dip in its gap to itself.
        least = np.where(self._margins.within_arm, 0, np.maximum(self._least, 0.1 * self._comfortable))
        for effort in THOROUGH if thorough else QUICK:
            for spacing in (effort.spacing, effort.spacing / 2):  # again, if the path has skipped something
                if (path := (yield from self._attempt(first, lasts, effort._replace(spacing=spacing), rng))) is None:
                    break
                path = rrt.evenly(path, FINE) / self._levers
                gaps = self.gaps(path)
                yield
                if (gaps >= np.minimum(least, gaps[[0, -1]].min(axis=0) - 0.002)).all():
                    return self._route(path, gaps)
        return None

    def in_the_way(self, start: Floats, end: Floats) -> tuple[str, str]:
        """Names the two things that meet worst on the straight line."""
        line, now = rrt.evenly(np.array([start, end]), 0.03), self._motion.before
        shortfalls = self._least - self.gaps(line)
        row, gap = np.unravel_index(shortfalls.argmax(), shortfalls.shape)
        pose = now.pose if self._holder is None else (self._scene.tips(line[row]) @ now.in_hand).pick(self._holder)
        return self._margins.touch(now, line[row], pose, int(gap))

    def _route(self, path: Floats, gaps: Floats) -> JointRoute:
        """Where it comes very near to something before its end, the costs push off: no plan may close such a gap."""
        pushed_to = np.minimum(np.where(self._margins.within_arm, WITHIN_ARM, PUSHED_TO), gaps[-1])
        return JointRoute(path, np.maximum(gaps, pushed_to), self._comfortable)

    def _attempt(
        self, start: Floats, ends: Sequence[Floats], effort: Effort, rng: np.random.Generator
    ) -> Work[Floats | None]:
        """Each arm by itself while the other stands, or else both in one space, which is far slower."""
        moving = [arm for arm, own in enumerate(self._robot.split(start)) if abs(ends[arm] - own).max() > 1e-9]

        def after(before: Floats, arm: int) -> Floats:
            angles = np.tile(before, (len(ends[arm]), 1))
            angles[:, self._robot.slices[arm]] = ends[arm]
            return angles

        if len(moving) < 2:
            return (yield from self._connect(start, after(start, max(moving, default=0)), effort, rng))
        for first, second in permutations(moving):
            if (one := (yield from self._connect(start, after(start, first), effort, rng))) is None:
                continue
            if (other := (yield from self._connect(one[-1], after(one[-1], second), effort, rng))) is None:
                continue
            for delay in DELAYS:
                shares = ((np.linspace(0, 1, 96) - [[0], [delay]]) / (1 - delay)).clip(0, 1)
                both = np.where(self._robot.arm_of == first, *map(rrt.at_shares, (one, other), shares))
                states = rrt.evenly(both, effort.spacing)
                gaps = self.gaps(states / self._levers)
                yield
                between = self._margins.arm < 0  # all else has been checked
                if (gaps >= self._needed(states[[0, -1]], gaps[[0, -1]], effort.share)(states))[:, between].all():
                    return both
            return np.vstack([one, other[1:]])
        pairs = np.array([*map(np.concatenate, product(*(each[:6] for each in ends)))])
        return (yield from self._connect(start, pairs, effort, rng))

    def _connect(self, start: Floats, ends: Floats, effort: Effort, rng: np.random.Generator) -> Work[Floats | None]:
        """Only the arms whose ends differ from the start move."""
        line = rrt.evenly(np.array([start, ends[0]]), min(2 * FINE, effort.spacing / 2))
        on_line, at_ends = np.split(self.gaps(np.vstack([line, ends]) / self._levers), [len(line)])
        yield
        usable = (at_ends >= np.minimum(self._least, on_line[0])).all(axis=1)
        if not usable.any():
            return None
        known = np.vstack([start, ends[usable]])
        needed = self._needed(known, np.vstack([on_line[0], at_ends[usable]]), effort.share)
        if usable[0] and (on_line >= needed(line)).all():
            return known[:2]
        own = (self._robot.by_arm(np.ptp(known, axis=0)).max(axis=1) > 1e-9)[self._robot.arm_of]

        def filled(states: Floats) -> Floats:
            angles = np.tile(start, (len(states), 1))
            angles[:, own] = states
            return angles

        def free(states: Floats) -> Array:
            return (self.gaps((whole := filled(states)) / self._levers) >= needed(whole)).all(axis=1)

        beyond = [known.min(axis=0) - effort.stray * self._levers, known.max(axis=0) + effort.stray * self._levers]
        bounds = np.clip(beyond, *self._ranges)[:, own]
        path = yield from rrt.connect(free, start[own], known[1:, own], bounds, effort.spacing, effort.rounds, rng)
        if path is None:
            return None
        path = yield from rrt.shortened(free, path, effort.spacing, 3, rng)
        # A wrist's detours hardly count by its levers, but take as long as any other joint's.
        for short in (self._levers[own] < lever for lever in WRIST_LEVERS):
            along = rrt.lengths(path)[:, None]
            evened = np.where(short, path[0] + along / along[-1] * (path[-1] - path[0]), path)
            yield
            if free(rrt.evenly(evened, effort.spacing)).all():
                return filled(evened)
        return filled(path)

    def _needed(self, ends: Floats, at_ends: Floats, share: float) -> Callable[[Floats], Floats]:
        """The gaps (n, gaps) for states: a `share` of the comfortable ones, or near one of the `ends`, its own."""
        asked = np.where(self._margins.within_arm, WITHIN_ARM, np.maximum(share * self._comfortable, self._least))
        end, gap = np.nonzero(at_ends < asked + 0.001)
        arm = self._margins.arm[gap]
        concerned = (self._robot.arm_of[:, None] == arm) | (arm < 0)
        centres, lacking = ends[end].T * concerned, at_ends[end, gap] - 0.001

        def needed(states: Floats) -> Floats:
            gaps = np.tile(asked, (len(states), 1))
            if gap.size:
                squares = states**2 @ concerned - 2 * states @ centres + (centres**2).sum(axis=0)
                np.minimum.at(gaps.T, gap, (lacking + WIDENING * share * abs(squares) ** 0.5).T)
            return gaps

        return needed
