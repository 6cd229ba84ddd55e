"""What an episode costs, for tuning. It is read from the plant, in seconds, and owes nothing to the planner's weights.

    cost = ∫ (1 + distance / 0.25 m) dt + peak force / 20 N + pose error + failure

The distance is the first object's from its goal plus the nearest tip's from that object, or 0 with no object. A failed
episode is charged its last rate up to the time limit, so that failing early gains nothing, and then four time limits
more.
"""

from collections import deque

import numpy as np

from prism_planner.rollout.agreement import LEVER
from prism_planner.scene.truth import Truth
from prism_planner.world.episode import Episode

DISTANCE_UNIT, FARTHEST = 0.25, 0.75  # m
FORCE_UNIT = 20.0  # N
POSITION_ERROR, ROTATION_ERROR = 20.0, 2.0  # s/m and s/rad
FAILURE, LEAST_FAILURE = 4.0, 100.0  # time limits, and s
STALLED = 0.008  # m


def worst_cost(time_limit: float) -> float:
    """For an episode that crashed: as much as one that fails without getting anywhere."""
    return time_limit * (1 + FARTHEST / DISTANCE_UNIT) + _failure(time_limit) + POSITION_ERROR * FARTHEST


class Scorer:
    """An episode's `on_cycle`. With `stall_s`, it fails an episode in which nothing has moved for that long."""

    def __init__(self, stall_s: float | None) -> None:
        self._stall_s, self._time, self._dense, self._rate = stall_s, 0.0, 0.0, 0.0
        self._recent: deque[tuple[float, np.ndarray]] = deque()
        self._truth: Truth | None = None
        self._over = False

    def __call__(self, episode: Episode) -> None:
        """Charge the cycle that has just run."""
        trial, scene, has_goal = episode.trial, episode.planner.task.scene, episode.planner.task.has_goal
        elapsed, self._time = episode.time - self._time, episode.time
        if self._over and trial.verdict:  # braking
            return
        self._truth, self._over = (truth := trial.judge.truth(trial.goal)), trial.verdict is not None
        distance = truth.first.pose.distance(truth.goal) + max(0, truth.first.tools_clear) if has_goal else 0
        self._rate = 1 + min(distance, FARTHEST) / DISTANCE_UNIT
        self._dense += elapsed * self._rate
        if self._stall_s:
            tips, objects = scene.tips(truth.angles), [each.pose.position for each in truth.objects.values()]
            self._recent.append((self._time, np.r_[*objects, tips.position.flat, LEVER * tips.rotation.ravel()]))
            if self._time - self._recent[0][0] >= self._stall_s:
                if np.ptp([places for _, places in self._recent], axis=0).max() < STALLED:
                    trial.fail(f"stalled: nothing has moved for {self._stall_s:g} s")
                self._recent.popleft()

    def cost(self, episode: Episode) -> float:
        """Of the episode, once it has a verdict, s."""
        truth, verdict, task = self._truth, episode.trial.verdict, episode.planner.task
        assert truth
        assert verdict
        cost = self._dense + episode.trial.judge.peak_force / FORCE_UNIT
        if task.has_goal:
            cost += POSITION_ERROR * min(truth.first.pose.distance(truth.goal), FARTHEST)
            cost += ROTATION_ERROR * truth.first.pose.angle(truth.goal) * task.turns_payload
        if verdict.failure:
            limit = task.parameters.time_limit_s
            cost += max(0, limit - verdict.seconds) * self._rate + _failure(limit)
        return round(cost, 4)


def _failure(time_limit: float) -> float:
    return max(FAILURE * time_limit, LEAST_FAILURE)
