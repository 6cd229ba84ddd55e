"""Ways in which wrist sensors go wrong, and an episode in which one does."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prism_core.pose import turn
from prism_tuning.episode import Episode


def turned(wrenches, rotations):
    return (wrenches.reshape(2, 2, 3) @ np.swapaxes(rotations, -1, -2)).reshape(2, 6)


# Each takes the right wrenches (2, 6), those at the onset, and the flanges' rotations in the controllers' base frames.
WRONG = {
    "zero": lambda right, first, base: 0 * right,
    "frozen": lambda right, first, base: first,
    "noise alone": lambda right, first, base: first + 0.5 * np.sin(1e6 * right),
    "zeroed": lambda right, first, base: right - first,
    "gain 0.1": lambda right, first, base: 0.1 * right,
    "gain 0.5": lambda right, first, base: 0.5 * right,
    "gain 2": lambda right, first, base: 2 * right,
    "sign": lambda right, first, base: -right,
    "base frame": lambda right, first, base: turned(right, base),
    "axes swapped": lambda right, first, base: right[:, [2, 1, 0, 5, 4, 3]],
    "quarter turn": lambda right, first, base: turned(right, turn("z", np.pi / 2)),
    "half turn": lambda right, first, base: turned(right, turn("z", np.pi)),
    "bias +25": lambda right, first, base: right + 25 * np.eye(6)[2],
    "bias -25": lambda right, first, base: right - 25 * np.eye(6)[2],
    "bias 15 across": lambda right, first, base: right + 15 * np.eye(6)[0],
}
WRISTS = {"left": [True, False], "right": [False, True], "both": [True, True]}


class Outcome(NamedTuple):
    failure: str | None
    peak: float
    at_rest: float
    held: bool
    moved: bool


def true_forces(trial):
    """(2,) of contact at the wrists, N."""
    arms, scene = trial.plant.arms(), trial.plant.scene
    return np.linalg.norm(scene.tools.contact_force(scene.flanges(arms.position), arms.wrenches[:, :3]), axis=1)


def outcome_of(episode):
    failure, trial = episode.run(episode.planner.task.name).record["failure"], episode.trial
    moved = bool(episode.trace()["command"].any())
    return Outcome(failure, trial.judge.peak_force, true_forces(trial).max(), trial.judge.airborne, moved)


def with_wrong_reading(planner, seed, wrong, wrists="both", phase="", after=0.0):
    """The reading goes wrong `after` seconds into a phase, or from the start."""
    episode, scene, onset, first = Episode(planner, seed), planner.task.scene, [], []
    sense, chosen = episode.trial.sensors.arms, np.array(WRISTS[wrists])[:, None]

    def read(true):
        arms = sense(true)
        if not onset and phase in ("", planner.status.phase):
            onset.append(episode.time + after)
        if not onset or episode.time < onset[0]:
            return arms
        first.append(first[0] if first else arms.wrenches)
        base = (scene.bases.rotation @ turn("z", np.pi)).mT @ scene.flanges(arms.position).rotation
        return replace(arms, wrenches=np.where(chosen, WRONG[wrong](arms.wrenches, first[0], base), arms.wrenches))

    episode.trial.sensors.arms = read
    episode.trial.arms = read(episode.trial.plant.arms())
    return outcome_of(episode)
