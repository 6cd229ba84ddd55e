"""Walks through a job's phases."""

from collections.abc import Sequence

import numpy as np

from prism_core.pose import Pose
from prism_planner.scene.state import State
from prism_planner.status import DROPPED, NO_GRASP
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.user_code import mistake

MAX_ATTEMPTS = 5
FINAL_HOLD = 0.5  # s for which the last phase's end condition must hold


class Sequencer:
    """Which phase runs, and whether the job is over.

    Attributes:
        entry: The situation in which the running phase began. It is a new object at every change of phase.
        done: Whether the last phase's end condition holds.
        failure: Why the job cannot go on, or None.
    """

    def __init__(self, phases: Sequence[Phase], now: State, final_hold: float = FINAL_HOLD) -> None:
        self._phases, self._final_hold, self._attempts = phases, final_hold, 1
        resumable = [index for index, phase in enumerate(phases) if phase.resumes(now, Aim())]
        self._enter(max(resumable, default=0), now)
        self.done = False
        self.failure: str | None = None

    @property
    def phase(self) -> Phase:
        return self._phases[self._index]

    def advance(self, now: State) -> tuple[State, Aim]:
        """Change phase if it is time to. Returns the situation with its phase's entry, and what to aim at."""
        phase, view = self.phase, now.since(self.entry)
        aim = _aim_of(phase, view)
        if not phase.until(view, aim):
            self._unmet = now.time
        last = phase is self._phases[-1]
        over = self._unmet < now.time - max(phase.steady_s, self._final_hold * last) - 1e-6
        if phase.dropped(view, aim):
            self.failure = f"{DROPPED}: the payload has left the tools"
        elif phase.missed(view, aim):
            self._retry(now)
        elif over and not last:
            self._enter(self._index + 1, now)
        else:
            self.done = over
            return view, aim
        self.done, view = False, now.since(self.entry)
        return view, _aim_of(self.phase, view)

    def _retry(self, now: State) -> None:
        self._attempts += 1
        if self._attempts > MAX_ATTEMPTS:
            self.failure = f"{NO_GRASP}: {MAX_ATTEMPTS} attempts missed"
        else:
            names = [phase.name for phase in self._phases]
            self._enter(names.index(self.phase.retry_from or names[0]), now)

    def _enter(self, index: int, now: State) -> None:
        self._index, self.entry, self._unmet = index, now, now.time


def _aim_of(phase: Phase, now: State) -> Aim:
    def sound(pose: object, shape: tuple[int, ...]) -> bool:
        if not isinstance(pose, Pose):
            return pose is None
        return all(np.shape(part) == shape + (3,) * n and np.isfinite(part).all() for n, part in enumerate(pose, 1))

    aim = phase.aim(now)
    if not (isinstance(aim, Aim) and sound(aim.tools, (2,)) and sound(aim.payload, ())):
        raise mistake(phase.aim, f"`{phase.name}` must give an Aim of finite poses: two for tools, one for the payload")
    return aim
