"""Sifts many candidates for a grasp or a place at once, by a few poses of each, before the look-ahead traces any."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_core.robot import singularity
from prism_core.robot.inverse import descend, nearest_turn, on_every_branch, turn_within
from prism_planner.collision.clearance import LEAST_GAP
from prism_planner.guide.lookahead import LookAhead
from prism_planner.guide.rrt import Work
from prism_planner.scene.state import State

BRANCHES = 8
SPARE = 0.001  # m beyond the least gaps, since the look-ahead traces a little apart from these poses
OVERSTATED, RIPPLE = 0.025, 0.003  # m by which the subject's spheres may seem to be inside its neighbours, and vary
AT_ONCE = 256  # states between pauses


class Fits(NamedTuple):
    """Of n candidates with k poses each.

    Attributes:
        costs: (n, BRANCHES, arms) s of discomfort: infinite where an arm cannot do all k on that branch.
        angles: (n, BRANCHES, k, joints).
        hindrance: Words what stops the candidate that comes nearest to serving.
        in_reach: Whether that is anything but the arms' reach.
    """

    costs: Floats
    angles: Floats
    hindrance: Callable[[], str]
    in_reach: bool = True

    @property
    def best(self) -> Floats:
        """(n,) the cost on each arm's best branch."""
        return self.costs.min(axis=1).sum(axis=-1)


class Fit:
    """Each arm is tried by itself. Whether the two are in each other's way is left to the look-ahead,
    unless the other holds something, and so cannot make way.
    """

    def __init__(self, lookahead: LookAhead) -> None:
        self._scene, self._limits, self._reachability = lookahead.scene, lookahead.limits, lookahead.reachability
        self._margins, self._branches = lookahead.margins, lookahead.branches

    def __call__(
        self,
        now: State,
        arms: Array,
        tips: Pose,
        subject: Pose,
        carried: bool,
        before: Floats | float = 0.0,
        resting: bool = True,
    ) -> Work[Fits]:
        """For the `tips` (n, k, arms) of some `arms`, with the subject at poses (n, k), `carried` by them or not.

        Args:
            before: Costs so far, to which these add: each arm stays on its branch.
            resting: Whether a carried subject rests on something at the first pose, where it may be near to others.
        """
        robot, (count, poses) = self._scene.robot, tips.position.shape[:2]
        angles, costs = (
            np.tile(now.angles, (count, BRANCHES, poses, 1)),
            np.zeros((count, BRANCHES, len(arms))) + before,
        )
        for arm in np.flatnonzero(arms):
            angles[..., robot.slices[arm]], reached = self._solved(int(arm), tips.pick(arm), now.angles)
            costs[~reached, arm] = np.inf
        if not (possible := np.isfinite(costs.min(axis=1).sum(axis=1))).any():
            sides = " and the ".join(np.compress(arms & ~np.isfinite(costs).any(axis=(0, 1)), robot.sides)) or "other"
            yield
            return Fits(costs + np.inf, angles, lambda: f"it is out of the {sides} arm's reach", False)

        costs[~possible] = np.inf
        rows, holders = np.nonzero(np.isfinite(costs[..., arms]).any(axis=-1)), arms & carried
        states = angles[rows].reshape(-1, robot.joints)
        at = Pose(*(each[rows[0]].reshape(len(states), *each.shape[2:]) for each in subject))
        chunks = []
        for some in np.array_split(np.arange(len(states)), len(states) // AT_ONCE + 1):
            chunks.append(self._reachability.measure(states[some], now, at.rows(some)))
            yield
        gaps = np.vstack(chunks).reshape(len(rows[0]), poses, -1)
        least = np.broadcast_to(self._margins.least(holders) + SPARE, gaps.shape).copy()
        if carried:
            first = (gaps[:, :1, self._margins.beside] - RIPPLE).clip(-OVERSTATED, LEAST_GAP)
            least[..., self._margins.beside] = first if resting else LEAST_GAP
        owners = self._margins.owners(paired=bool((now.busy & ~arms).any())) & arms
        short = np.where(owners.any(axis=1), least - gaps, -np.inf)
        margins = np.concatenate([*map(singularity.margins, robot.arms, robot.split(angles[rows]))], axis=-1)
        discomfort = self._branches.discomfort(gaps.min(axis=1), abs(margins).min(axis=1).clip(max=1), holders) * arms
        tried = np.isfinite(costs[rows]) & arms
        costs[rows] += np.where((short > 0).any(axis=1) @ owners, np.inf, discomfort)

        # An arm that has no way, at the state where it lacks least.
        stuck = int((np.isfinite(costs).any(axis=(0, 1)) | ~arms).argmin())
        short = np.where(owners[:, stuck], short, -np.inf)
        row = np.where(tried[:, stuck], short.max(axis=(1, 2)), np.inf).argmin()
        pose, gap = np.unravel_index(short[row].argmax(), short.shape[1:])
        touch = partial(self._margins.touch, now, states[row * poses + pose], at.rows(row * poses + pose), int(gap))
        return Fits(costs, angles, lambda: "{} would touch {}".format(*touch()))

    def travel(self, now: State, angles: Floats) -> Floats:
        """(..., arms) about how long each arm takes from where it stands to `angles` (..., joints), s."""
        each = self._scene.robot.by_arm(abs(nearest_turn(angles, now.angles) - now.angles))
        return each.max(axis=-1) + 0.25 * each.sum(axis=-1)

    def _solved(self, index: int, tips: Pose, standing: Floats) -> tuple[Floats, Array]:
        """Angles (n, BRANCHES, k, its joints), and (n, BRANCHES) whether all k exist."""
        arm, joints = self._scene.robot.arms[index], self._scene.robot.slices[index]
        flanges = tips @ self._scene.tools.each[index].tip.inverse()
        if arm.model.dh:
            angles, reached = on_every_branch(arm, flanges)
        else:  # each pose from the one before, so that a branch means something
            first, found = on_every_branch(arm, flanges.pick(0), BRANCHES)
            first[:, 0], found[:, 0] = descend(arm, flanges.pick(0), standing[joints])
            solved = [(first, found)]
            for pose in range(1, tips.position.shape[1]):
                solved.append(descend(arm, flanges.pick(pose).rows(np.s_[:, None]), solved[-1][0]))
            angles, reached = (np.stack(each, axis=1) for each in zip(*solved, strict=True))
        lower, upper = self._limits.lower[joints], self._limits.upper[joints]
        angles = turn_within(angles, standing[joints], lower, upper)
        reached &= ((angles > lower) & (angles < upper)).all(axis=-1)
        return angles.swapaxes(1, 2), reached.all(axis=1)
