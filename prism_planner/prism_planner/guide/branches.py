"""On which branches and turns each arm can do a stretch of a job: a free motion, and all up to the next one."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose, turn
from prism_core.robot import singularity
from prism_core.robot.inverse import descend, nearest_turn, solutions, turn_within
from prism_planner.guide import refusals
from prism_planner.guide.margins import Margins
from prism_planner.guide.motion import Motion
from prism_planner.guide.reachability import Reachability
from prism_planner.guide.route import Route
from prism_planner.guide.rrt import Work
from prism_planner.guide.tracing import STARTS
from prism_planner.scene.scene import Scene

OFF_PATH, OFF_END = (0.012, 0.04), (0.008, 0.025)  # m and rad by which a tip may miss
SINGULAR, CRAMPED, DETOUR = 4.0, 2.0, 1.0  # s that it is worth to avoid each
SWING = 0.2  # rad of one joint between two poses of a path
AT_LIMIT = 0.012  # rad; no plan comes to rest nearer to one
FROM_LIMIT = 0.15  # rad to keep, where another turn allows it
# For a tool whose rotation is free: pointing down, and aslant, level and up toward each of six sides.
ROTATIONS = np.array(
    [
        turn("z", yaw * np.pi / 3) @ turn("y", tilt)
        for tilt, yaw in product(np.pi * np.array([1, 0.75, 0.5, 0.1]), range(6))
    ]
)


class Fault(NamedTuple):
    """Why a job cannot be done. `progress` is how far it would get, and `text` words it, which takes time."""

    progress: float
    text: Callable[[], str]


class Trace(NamedTuple):
    """A motion at m poses, from n starts.

    Attributes:
        angles: (m, n, joints).
        subject: (m,).
        gaps: (m, n, gaps).
        missed: (m, n, arms) whether a tip is off its path.
        short: (m, n, gaps) whether a gap is too small.
        singularity: (m, n, k) the size of each margin, up to 1.
    """

    motion: Motion
    route: Route | None
    angles: Floats
    subject: Pose
    gaps: Floats
    missed: Array
    short: Array
    singularity: Floats

    @property
    def swings(self) -> bool:
        """Near a singularity, a wrist may turn far while its tool hardly moves."""
        return bool(abs(np.diff(self.angles, axis=0)).max(initial=0) > SWING)


class Layer(NamedTuple):
    """n ways for each arm to do a stretch. Arms are independent: any row of one goes with any row of the other.

    Attributes:
        first, last, lowest, highest: (n, joints) the angles where the free motion ends, where the stretch does, and
            their range in between.
        costs: (n, arms) s, infinite for a way that fails.
    """

    first: Floats
    last: Floats
    lowest: Floats
    highest: Floats
    costs: Floats


class Branches:
    """Inverse kinematics along motions, with the reason where there is none."""

    def __init__(self, scene: Scene, limits: Limits, reachability: Reachability, margins: Margins) -> None:
        self._scene, self._robot, self._limits = scene, scene.robot, limits
        self._reachability, self._margins = reachability, margins
        each = [singularity.margins(arm, np.zeros(arm.joints)) for arm in scene.robot.arms]
        self._arm_of_margin = np.repeat(np.arange(len(each)), [*map(len, each)])

    def layer(self, stretch: Sequence[Motion], before: Floats) -> Work[Layer | Fault]:
        """`before` (n, joints) are the angles in which the last stretch may have ended."""
        first = before if not stretch[0].free else (yield from self._ends_of(stretch[0], before))
        if isinstance(first, Fault):
            return first
        costs, visited = np.zeros((len(first), len(self._robot.arms))), [first[None]]
        kept = np.isfinite(stretch[0].joints) | (not stretch[0].free)  # those joints' turns are given
        for motion in stretch:
            trace = self.trace(motion, visited[-1][-1])
            yield
            failing = self.failing(trace, paired=False)
            if motion.routed:  # the straight way is only a guess, so only its end counts
                costs += DETOUR * (trace.missed.any(axis=0))
                failing[:-1] = False
            visited.append(trace.angles)
            lowest, highest = np.vstack(visited).min(axis=0), np.vstack(visited).max(axis=0)
            jammed = ~np.isfinite(whole_turns(self._limits, lowest, highest, 0 * first, kept))
            alive = np.isfinite(costs)
            costs += self._discomfort(trace)
            costs[failing.any(axis=0) | self._robot.by_arm(jammed).any(axis=-1)] = np.inf
            if not (possible := np.isfinite(costs).any(axis=0)).all():
                return self._fault_of(trace, failing, jammed, alive, int(possible.argmin()), paired=False)
        return Layer(first, visited[-1][-1], lowest, highest, costs)

    def trace(self, motion: Motion, starts: Floats, route: Route | None = None, whole: bool = False) -> Trace:
        """From `starts` (n, joints). A free motion is at its end already, unless it is traced `whole`."""
        if motion.free and not whole:
            angles, subject = starts[None], motion.after.pose.repeated(1)
            missed: Array = np.zeros((1, len(starts), len(self._robot.arms)), bool)
        else:
            tips, subject = motion.path(route)
            angles, misses = self._reachability.trace(starts, tips)
            missed = (misses > OFF_PATH).any(axis=-1)
            missed[-1] = (misses[-1] > OFF_END).any(axis=-1)
        poses = Pose(*(each.repeat(len(starts), axis=0) for each in subject))
        gaps = self._reachability.measure(angles.reshape(-1, starts.shape[1]), motion.before, poses)
        gaps, least = gaps.reshape(*angles.shape[:2], -1), self._margins.least(motion.holders, motion.by_joints)
        # An arm that stands still may be as near to the cell as it is.
        standing = np.append(motion.still, False)[self._margins.arm] & ~self._margins.to_subject
        least = np.where(standing, -np.inf, least)
        if len(angles) > 1:  # a gap that is too small to begin with may stay so
            least = np.minimum(least, self._margins.at_start(gaps[0]) - 0.001)
        margins = np.concatenate([*map(singularity.margins, self._robot.arms, self._robot.split(angles))], axis=-1)
        return Trace(motion, route, angles, subject, gaps, missed, gaps < least, np.minimum(abs(margins), 1))

    def failing(self, trace: Trace, paired: bool) -> Array:
        """(m, n, arms) where an arm is off its path or touches something: the other arm too, if they are `paired`."""
        return trace.missed | (trace.short @ self._margins.owners(paired))

    def fault(self, trace: Trace) -> Fault | None:
        """Of both arms together from one start, on the turns that they are on."""
        outside = (trace.angles < self._limits.lower - 1e-6) | (trace.angles > self._limits.upper + 1e-6)
        failing = self.failing(trace, paired=True)
        if not (failing.any() or outside.any()):
            return None
        arm = failing.any(axis=(0, 1)).argmax() if failing.any() else self._robot.arm_of[outside.any(axis=(0, 1))][0]
        return self._fault_of(trace, failing, outside.any(axis=0), np.ones(failing.shape[1:], bool), int(arm), True)

    def _ends_of(self, motion: Motion, before: Floats) -> Work[Floats | Fault]:
        """(STARTS, joints) for each arm, the nearest angles that a free motion can end in."""
        before, found = np.resize(before, (STARTS, before.shape[1])), []
        for index, joints in enumerate(self._robot.slices):
            if np.isfinite(motion.joints[joints]).all():
                found.append(motion.joints[None, joints])
            elif motion.still[index]:
                found.append(before[:, joints])
            elif len(angles := self._solutions(motion, index, before[0, joints])):
                found.append(angles)
                yield
            else:
                return Fault(motion.phase, partial(refusals.out_of_reach, motion, self._scene, index))
        if (count := max(map(len, found))) > STARTS:
            rows = np.hstack([np.resize(each, (count, each.shape[1])) for each in found])
            blocked = self.failing(self.trace(motion, rows), paired=False)[0]
            found = [
                each[np.argsort(blocked[: len(each), arm], kind="stable")] if len(each) > STARTS else each
                for arm, each in enumerate(found)
            ]
        return np.hstack([np.resize(each, (STARTS, each.shape[1])) for each in found])

    def _solutions(self, motion: Motion, index: int, near: Floats) -> Floats:
        """(n, the arm's joints), the nearest first."""
        arm, tip = self._robot.arms[index], motion.after.tools.pick(index)
        if motion.any_rotation[index]:
            own = arm.chain.forward(near) @ self._scene.tools.each[index].tip
            tip = Pose(np.tile(tip.position, (len(ROTATIONS) + 1, 1)), np.vstack([own.rotation[None], ROTATIONS]))
        flanges = tip @ self._scene.tools.each[index].tip.inverse()
        angles = solutions(arm, flanges, starts=4 if motion.any_rotation[index] else 40)
        if arm.model.dh is None:
            nearby, reached = descend(arm, flanges, near)
            angles = np.vstack([nearby[reached], angles])
        elif motion.by_joints and len(angles):  # no later phase makes up for a calibration
            ended = arm.chain.forward(angles)
            wanted = ended.shifted(
                tip.position.reshape(-1, 3)[0] - ended.apply(self._scene.tools.each[index].tip.position)
            )
            polished, reached = descend(arm, wanted if motion.any_rotation[index] else flanges, angles)
            angles = polished[reached]
        lower, upper = self._limits.lower[self._robot.slices[index]], self._limits.upper[self._robot.slices[index]]
        turned = turn_within(angles, near, lower + AT_LIMIT, upper - AT_LIMIT)
        angles = angles[~(np.minimum(abs(turned - lower), abs(turned - upper)) < AT_LIMIT).any(axis=1)]
        return angles[abs(nearest_turn(angles, near) - near).max(axis=1, initial=0).argsort(kind="stable")]

    def _discomfort(self, trace: Trace) -> Floats:
        """(n, arms) s."""
        gaps = trace.gaps[-1] if trace.motion.routed else trace.gaps.min(axis=0)
        return self.discomfort(
            gaps, np.maximum(trace.singularity.min(axis=0), trace.motion.by_joints), trace.motion.holders
        )

    def discomfort(self, gaps: Floats, singularity: Floats, holders: Array) -> Floats:
        """(n, arms) s that it is worth to avoid these `gaps` (n, gaps) and margins (n, k), as in a `Trace`."""
        comfortable, arms = self._margins.comfortable(holders), np.arange(len(self._robot.arms))[:, None]
        cramped = np.where((comfortable > 0) & ~self._margins.of_tools, 1 - gaps / comfortable, 0).clip(0, 1)
        cramped = (cramped[:, None] * (self._margins.arm == arms)).max(axis=-1)
        singular = ((1 - singularity)[:, None] * (self._arm_of_margin == arms)).max(axis=-1)
        return CRAMPED * cramped**2 + SINGULAR * singular**2

    def _fault_of(self, trace: Trace, failing: Array, jammed: Array, alive: Array, arm: int, paired: bool) -> Fault:
        """That of the way on which an arm gets furthest."""
        motion, own, poses = trace.motion, failing[..., arm], len(failing)
        short = trace.short & self._margins.owners(paired)[:, arm]
        reached = np.where(own.any(axis=0), own.argmax(axis=0), poses)
        # A way that is followed and only just lacks room says most about what would help.
        followed = ~trace.missed[reached.clip(max=poses - 1), np.arange(len(reached)), arm]
        depths = np.where(short, trace.gaps, 0).min(axis=(0, 2))
        way = int(np.where(alive[:, arm], reached + 0.5 * followed + depths, -np.inf).argmax())
        at, progress = reached[way], motion.phase + 0.5 * (reached[way] + followed[way]) / (poses + 1)
        if at == poses:
            joint = int((jammed[way] & (self._robot.arm_of == arm)).argmax())
            return Fault(progress, partial(refusals.past_limit, motion, self._limits, joint))
        if not followed[way]:
            return Fault(progress, partial(refusals.out_of_reach, motion, self._scene, arm))
        gap = int(np.where(short[at, way], trace.gaps[at, way], np.inf).argmin())
        where = trace.angles[at, way], trace.subject.pick(at), gap
        return Fault(progress, lambda: refusals.collision(motion, *self._margins.touch(motion.before, *where)))


def whole_turns(limits: Limits, lowest: Floats, highest: Floats, wanted: Floats, kept: Array) -> Floats:
    """(n, joints) the whole turns, in rad and nearest to `wanted`, that put a range within the limits, or inf.

    The joints that are `kept` (joints,) take none.
    """
    found = np.full(lowest.shape, np.inf)
    for room in (-1e-6, FROM_LIMIT):
        least = np.ceil((limits.lower + room - lowest) / (2 * np.pi))
        most = np.floor((limits.upper - room - highest) / (2 * np.pi))
        count = np.where(kept, 0, np.clip(np.round(wanted / (2 * np.pi)), least, most))
        found = np.where((least <= count) & (count <= most), 2 * np.pi * count, found)
    return found
