"""Routes in joint space, for arms that hold nothing or that hold an object alone. They may change any branch."""

from itertools import permutations

import numpy as np
from scipy.ndimage import minimum_filter1d

from prism_core.limits import Limits
from prism_core.pose import Array, Floats
from prism_planner.guide import rrt
from prism_planner.guide.margins import Margins
from prism_planner.guide.motion import Motion
from prism_planner.guide.reachability import Reachability
from prism_planner.guide.rrt import Work
from prism_planner.scene.scene import Scene

# Each attempt: the share of the comfortable gaps to ask for, m between the states to check, and rounds to spend.
QUICK, THOROUGH = ((0.75, 0.08, 8), (0.3, 0.05, 24)), ((0.3, 0.05, 150), (0.15, 0.025, 250))
FINE = 0.02  # m between the states of the last check
WIDENING = 0.06  # from an end that lacks room, a route must gain so much for each metre
STRAY = 2.5  # rad beyond its ends that a joint may go
SHORTEST_LEVER, BENT = 0.12, 0.7  # m, and the share of its length that an arm usually spans
STEP, WINDOW = 0.025, 160  # rad between a route's points, and how many of them a plan can span
LOOKAHEAD = 0.06, 0.35  # rad: in the narrowest places, and in the open
DELAYS = 0, 0.25, 0.5  # the shares of a route for which the second arm waits. At a half, they move in turn


class JointRoute:
    """A path (n, joints), with the `gaps` (n, gaps) along it, and how far the arms have come."""

    def __init__(self, path: Floats, gaps: Floats, comfortable: Floats) -> None:
        self.points, along = rrt.evenly(path, STEP), rrt.lengths(path)
        rows = np.searchsorted(along, np.linspace(0, along[-1], len(self.points))).clip(max=len(path) - 1)
        self._narrows = minimum_filter1d(minimum_filter1d(gaps, 3, axis=0)[rows], 9, axis=0)
        # A far aim cuts corners, so it needs room.
        asked = np.isfinite(comfortable)
        room = minimum_filter1d((self._narrows[:, asked] / comfortable[asked]).min(axis=1).clip(0, 1), 17)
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
        self._holder = int(motion.holders.argmax()) if motion.holders.any() else None
        self._comfortable, self._least = margins.comfortable(motion), margins.least(motion)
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
        return self._reachability.measure(angles, now.subject, pose, self._motion.obstacles, self._holder)

    def search(self, start: Floats, ends: Floats, thorough: bool, rng: np.random.Generator) -> Work[JointRoute | None]:
        """From `start` to one of the `ends` (k, joints)."""
        first, last = self._levers * start, self._levers * ends
        at_ends = self.gaps(np.vstack([start, ends]))
        for share, spacing, rounds in THOROUGH if thorough else QUICK:
            path = yield from self._attempt(first, last, at_ends, (share, spacing, rounds), rng)
            if path is not None:
                path = rrt.evenly(path, FINE) / self._levers
                gaps = self.gaps(path)
                yield
                if (
                    gaps >= np.minimum(np.maximum(self._least, 0.1 * self._comfortable), gaps[[0, -1]].min(0) - 0.002)
                ).all():
                    return JointRoute(path, gaps, self._comfortable)
        return None

    def _attempt(
        self, start: Floats, ends: Floats, at_ends: Floats, effort: tuple[float, float, int], rng: np.random.Generator
    ) -> Work[Floats | None]:
        """Straight, else with each arm routed by itself, else with both in one space, which is far slower."""
        free = self._free(np.vstack([start, ends]), at_ends, effort[0])
        if free(rrt.evenly(direct := np.array([start, ends[0]]), effort[1])).all():
            return direct
        yield
        moving = np.flatnonzero(self._robot.by_arm(abs(ends - start).max(axis=0)).max(axis=1) > 1e-9)
        for first, _ in permutations(moving, 2):
            own = self._robot.arm_of == first
            halfway = np.where(own, ends, start)
            gaps = self.gaps(halfway / self._levers)
            usable = (gaps >= np.minimum(self._least, at_ends.min(axis=0))).all(axis=1)
            if not usable.any():
                continue
            if (one := (yield from self._connect(start, halfway[usable], effort, rng))) is None:
                continue
            fitting = abs(halfway - one[-1]).max(axis=1) < 1e-6
            if (other := (yield from self._connect(one[-1], ends[fitting], effort, rng))) is None:
                continue
            for delay in DELAYS[:-1]:
                shares = (np.linspace(0, 1, 96) - [[0], [delay]]) / (1 - delay)
                both = np.where(own, *map(rrt.at_shares, (one, other), shares.clip(0, 1)))
                if free(rrt.evenly(both, effort[1])).all():
                    return both
                yield
            return np.vstack([one, other[1:]])
        return (yield from self._connect(start, ends, effort, rng))

    def _connect(
        self, start: Floats, ends: Floats, effort: tuple[float, float, int], rng: np.random.Generator
    ) -> Work[Floats | None]:
        """Only the arms whose ends differ from the start move."""
        (share, spacing, rounds), known = effort, np.vstack([start, ends])
        own = (self._robot.by_arm(np.ptp(known, axis=0)).max(axis=1) > 1e-9)[self._robot.arm_of]
        whole = self._free(known, self.gaps(known / self._levers), share)

        def filled(states: Floats) -> Floats:
            angles = np.tile(start, (len(states), 1))
            angles[:, own] = states
            return angles

        def free(states: Floats) -> Array:
            return whole(filled(states))

        if whole(rrt.evenly(known[:2], spacing)).all():
            return known[:2]
        yield
        beyond = [known.min(axis=0) - STRAY * self._levers, known.max(axis=0) + STRAY * self._levers]
        bounds = np.clip(beyond, *self._ranges)[:, own]
        path = yield from rrt.connect(free, start[own], ends[:, own], bounds, spacing, rounds, rng)
        return None if path is None else filled((yield from rrt.shortened(free, path, spacing, 4, rng)))

    def _free(self, ends: Floats, at_ends: Floats, share: float) -> rrt.Free:
        """A state must keep a `share` of the comfortable gaps, or near one of the `ends`, what that end has."""
        asked = np.maximum(share * self._comfortable, self._least)
        end, gap = np.nonzero(at_ends < asked + 0.001)
        arm = self._margins.arm[gap]
        concerned = (self._robot.arm_of[:, None] == arm) | (arm < 0)

        def free(states: Floats) -> Array:
            needed = np.tile(asked, (len(states), 1))
            if gap.size:
                apart = (((states[:, :, None] - ends[end].T) ** 2) * concerned).sum(axis=1) ** 0.5
                np.minimum.at(needed.T, gap, (at_ends[end, gap] - 0.001 + WIDENING * share * apart).T)
            return (self.gaps(states / self._levers) >= needed).all(axis=1)

        return free
