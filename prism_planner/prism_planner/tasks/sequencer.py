"""Walks through a job's phases."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prism_core.failures import DROPPED, NO_GRASP
from prism_core.pose import Pose
from prism_core.robot.robot import SIDES
from prism_planner.scene.state import State
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.user_code import mistake

MAX_ATTEMPTS = 5
FINAL_HOLD = 0.5  # s for which the last phase's end condition must hold


class Sequencer:
    """Which phase runs, and whether the job is over.

    Attributes:
        index: Of the running phase.
        subject: The object of the phases that name none.
        entry: The state in which the running phase began. It is a new object at every change of phase.
        done: Whether the last phase's end condition holds.
        failure: Why the job cannot go on, or None.
        missed: Whether a stage of a job of steps has had a miss, after which it is planned anew.
    """

    def __init__(self, phases: Sequence[Phase], now: State, final_hold: float = FINAL_HOLD) -> None:
        self._phases, self._final_hold, self._attempts = phases, final_hold, 1
        self._staged, self.missed = phases is now.choice.phases, False
        self.subject, self.done, self._time = now.subject, False, now.time
        self.failure: str | None = None
        self._enter(0 if self._staged else first_phase(phases, now), now)

    @property
    def phase(self) -> Phase:
        """The one that runs."""
        return self._phases[self.index]

    def advance(self, now: State, held_up: bool = False) -> tuple[State, Aim]:
        """Change phase if it is time to, unless it is `held_up`. Returns the state with its entry, and the aim."""
        phase, view, self._time = self.phase, now.since(self.entry), now.time
        aim = aim_of(phase, view)
        if held_up or not phase.until(view, aim):
            self._unmet = now.time
        last = phase is self._phases[-1]
        over = self._unmet < now.time - max(phase.steady_s, self._final_hold * last) - 1e-6
        if phase.dropped(view, aim):
            self.failure = f"{DROPPED}: the {view.subject} has left the tools"
        elif phase.missed(view, aim):
            self.retry(now)
        elif over and not last:
            self._enter(self.index + 1, now)
        else:
            self.done = over
            return view, aim
        self.done, view = False, now.since(self.entry)
        return view, aim_of(self.phase, view)

    @property
    def met(self) -> bool:
        """Whether the running phase's end condition held in the last cycle."""
        return self._unmet < self._time

    def retry(self, now: State) -> None:
        """Go back as after a miss, or fail if that has happened too often."""
        self._attempts += 1
        if self._staged:
            self.missed = True
        elif self._attempts > MAX_ATTEMPTS:
            self.failure = f"{NO_GRASP}: {MAX_ATTEMPTS} attempts missed"
        else:
            # A job that takes several objects has phases of one name: the last before this one is meant.
            phase, before = self.phase, range(self.index + 1)
            own = [n for n in before if self._phases[n].about == phase.about]
            named = [n for n, each in enumerate(self._phases) if each.name == phase.retry_from]
            self._enter(max((n for n in named if n in before), default=(named or own)[0]), now)

    def _enter(self, index: int, now: State) -> None:
        subject = self._phases[index].about or self.subject
        # Only the subject's motion is checked. Steps keep an arm still that holds another object.
        if not self._staged and (others := [name for name in now.held if name != subject]):
            self.failure = f"{NO_GRASP}: `{self._phases[index].name}` is about `{subject}`, but `{others[0]}` is held"
        self.index, self.entry, self._unmet = (
            index,
            replace(now, subject=subject, touches=self._phases[index].touches),
            now.time,
        )


def first_phase(phases: Sequence[Phase], now: State) -> int:
    """The index at which a job begins from here."""
    return max(resumable(phases, now), default=0)


def resumable(phases: Sequence[Phase], now: State) -> list[int]:
    """The indices of the phases at which a job could begin from here."""
    return [n for n, phase in enumerate(phases) if phase.resumes(now.about(phase.about or now.subject), Aim())]


def aim_of(phase: Phase, now: State) -> Aim:
    """The phase's aim for the arms that there are. Raises InputError for one that is no `Aim`."""

    def fits(pose: object, *shapes: tuple[int, ...]) -> bool:
        if not isinstance(pose, Pose):
            return pose is None
        shaped = any(all(np.shape(part) == shape + (3,) * n for n, part in enumerate(pose, 1)) for shape in shapes)
        return shaped and all(np.isfinite(part).all() for part in pose)

    aim, arms = phase.aim(now), len(now.holding)
    if not (isinstance(aim, Aim) and fits(aim.tools, (arms,), (len(SIDES),)) and fits(aim.subject, ())):
        raise mistake(phase.aim, f"`{phase.name}` must give an Aim of finite poses: one a tool, one for the payload")
    return aim._replace(tools=aim.tools and aim.tools.first(arms))
