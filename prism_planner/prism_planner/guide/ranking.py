"""A shortest path through a job's layers, for each arm by itself."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Array, Floats
from prism_core.robot.inverse import nearest_turn, turn_within
from prism_core.robot.robot import Robot
from prism_core.robot.singularity import margins
from prism_planner.guide.branches import Layer, whole_turns
from prism_planner.guide.motion import Motion

FLIP = 2.0  # s that a change of branch costs beyond its travel: the other arm waits for it
LADEN = 1.15  # what a second counts with an object in hand, so that an arm flips before it picks one up
# Something may be in a joint's way round. These rows say which of an arm's first joints go the long way.
OTHER_WAYS = np.array([(a, b, 0, c) for a, b, c in product((0, 1), repeat=3)])


class Ranking:
    """Of the `layers` of some `stretches`, for arms that stand at `angles`.

    Attributes:
        seconds: The least cost of the whole job.
        discomfort: The most that any stretch costs at best, s.
    """

    def __init__(
        self, robot: Robot, limits: Limits, stretches: Sequence[Sequence[Motion]], layers: list[Layer], angles: Floats
    ) -> None:
        self._robot, self._limits, self._layers = robot, limits, layers
        self._entries = [stretch[0] for stretch in stretches]
        # Each layer's (n, arms) least cost from there on, whatever the turns.
        self._to_go = [layer.costs.copy() for layer in layers]
        onward = np.zeros((1, len(robot.arms)))
        for number in reversed(range(len(layers))):
            self._to_go[number] += onward
            before = robot.split(layers[number - 1].last if number else angles[None])
            onward = np.stack([self._onward(number, arm, own) for arm, own in enumerate(before)], axis=-1)
        self.seconds = float(onward.sum())
        self.discomfort = max((float(layer.costs.min(axis=0).max()) for layer in layers), default=0)

    def ends(self, number: int, angles: Floats, worse: float) -> list[Floats]:
        """For each arm (k, its joints), where a stretch's free motion may end from `angles`, the best first.

        Ways that cost `worse` seconds more than the best from there on are left out.
        """
        motion, layer, to_go = self._entries[number], self._layers[number], self._to_go[number]
        kept, ends = np.isfinite(motion.joints), []
        nearest = layer.first + whole_turns(self._limits, layer.lowest, layer.highest, angles - layer.first, kept)
        for arm, joints in enumerate(self._robot.slices):
            own, lower, upper = angles[joints], self._limits.lower[joints], self._limits.upper[joints]
            if self._stays(motion)[arm]:
                ends.append(own[None])
                continue
            rows = np.flatnonzero(to_go[:, arm] < to_go[:, arm].min() + worse)
            rows = rows[np.unique(nearest[rows, joints].round(3), axis=0, return_index=True)[1]]
            flips = np.zeros((1 if kept[joints].any() else len(OTHER_WAYS), 1, len(own)))
            flips[:, 0, : OTHER_WAYS.shape[1]] = OTHER_WAYS[: len(flips)]
            ways = nearest[rows, joints] + 2 * np.pi * flips * np.sign(own - nearest[rows, joints])
            lowest, highest, last = (
                ways + (each - layer.first)[rows, joints] for each in (layer.lowest, layer.highest, layer.last)
            )
            usable = ((lowest >= lower - 1e-6) & (highest <= upper + 1e-6)).all(axis=-1)
            seconds = self._seconds(motion, arm, own, ways) + layer.costs[rows, arm]
            if number + 1 < len(self._layers):
                seconds += self._onward(number + 1, arm, last, on_its_turns=True)
            ends.append(ways[usable][seconds[usable].argsort(kind="stable")])
        return ends

    def _onward(self, number: int, arm: int, before: Floats, on_its_turns: bool = False) -> Floats:
        """(...) one arm's least cost from `before` (..., its joints), through a layer and all after it."""
        joints, motion, before = self._robot.slices[arm], self._entries[number], before[..., None, :]
        first = nearest_turn(self._layers[number].first[:, joints], before)
        moves = abs(first - before).max(axis=-1) > 1e-6
        if on_its_turns:
            first = turn_within(first, before, self._limits.lower[joints], self._limits.upper[joints])
        seconds = np.where(moves & self._stays(motion)[arm], np.inf, self._seconds(motion, arm, before, first))
        return (seconds + self._to_go[number][:, arm]).min(axis=-1)

    def _seconds(self, motion: Motion, arm: int, start: Floats, end: Floats) -> Floats:
        """About how long one arm takes between angles (..., its joints), at 1 rad/s if the limits are lower."""
        own, speeds = self._robot.arms[arm], self._limits.rates[0][self._robot.slices[arm]]
        each = abs(end - start) / speeds * min(1, speeds.min())
        seconds = (each.max(axis=-1) + 0.1 * each.sum(axis=-1)) * (LADEN if motion.holders[arm] else 1)
        if own.model.dh and not motion.by_joints:
            seconds += FLIP * (margins(own, start) * margins(own, end) < 0).any(axis=-1)
        return seconds

    def _stays(self, motion: Motion) -> Array:
        """(arms,) those that begin a stretch as they ended the last."""
        given = self._robot.by_arm(np.isfinite(motion.joints)).any(axis=-1)
        return (motion.still & ~given) | (not motion.free)
