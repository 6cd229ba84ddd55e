"""What the searches for each kind of step share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_core.robot.inverse import nearest_turn
from prism_planner.collision.clearance import Clearances
from prism_planner.guide.branches import Fault
from prism_planner.guide.fit import Fit, Fits
from prism_planner.guide.lookahead import LookAhead
from prism_planner.guide.rrt import Work
from prism_planner.guide.spots import PACKINGS
from prism_planner.scene.poses import where
from prism_planner.scene.state import Choice, State
from prism_planner.tasks.phase import Phase
from prism_planner.tasks.steps.listing import Listing
from prism_planner.tasks.task_base import TaskBase

Ways = Iterator[Choice | Fault | str | None]
"""As `Stages.ways` gives them."""

OUT_OF_THE_WAY = 0.07  # m between an idle arm and the other, or what that carries
SWINGS = np.radians([0, 50, -50, 90, -90, 135, -135])  # of an idle arm about its base, from its home pose


class Search:
    """Of one run of a job.

    Attributes:
        kept: Whatever is slow to work out, by any key.
        missed: The object and the tip's pose on it, of each grasp that has missed or slipped.
        blocked: The object and its pose, wherever one could be lowered no further.
        heavier: For an object that could not be lifted, the least that it weighs, kg.
        tilts: By step, its object's rotation before any handover turned it.
        packing: How a support that gets several objects is filled.
        intended: By step, where on such a support the whole job's look put its object, in the support's frame.
    """

    def __init__(self, task: TaskBase, listing: Listing, lookahead: LookAhead, kept: dict[Any, Any]) -> None:
        self.task, self.scene, self.listing, self.fit, self.kept = task, task.scene, listing, Fit(lookahead), dict(kept)
        self._reachability, self._margins = lookahead.reachability, lookahead.margins
        self.surroundings = lookahead.reachability.surroundings
        self.missed, self.blocked, self.heavier = list[tuple[str, Pose]](), list[tuple[str, Pose]](), dict[str, float]()
        self.tilts, self.packing, self.intended = dict[int, Floats](), PACKINGS[0], dict[int, Pose]()

    def fault(self, index: int, why: str | Callable[[], str], progress: float = -0.5) -> Fault:
        """Why a step cannot be done. Of several, the one with most `progress` is told."""
        return Fault(progress, lambda: f"in {self.listing.labels[index]}, {why if isinstance(why, str) else why()}")

    def hindered(self, index: int, lead_in: str, fits: Fits, progress: float) -> Fault:
        """The same, from candidates of which none fits. What is out of reach has got less far."""
        return self.fault(index, lambda: f"{lead_in}: {fits.hindrance()}", progress - 0.1 * (not fits.in_reach))

    def of_step(self, index: int, phases: Iterable[Phase], about: str | None = None) -> list[Phase]:
        """With the step's label, its object, and its bound on the force."""
        about = about or self.listing.subject(index)
        bound = getattr(self.listing.steps[index].given, "force_n", None)
        return [
            replace(each, label=self.listing.labels[index], step=index + 1, about=about, force_n=bound or each.force_n)
            for each in phases
        ]

    def has_missed(self, name: str) -> bool:
        """Whether a grasp of this object has missed or slipped."""
        return any(each == name for each, _ in self.missed)

    def after(self, index: int) -> int | None:
        """The next step, if there is one."""
        return index + 1 if index + 1 < len(self.listing.steps) else None

    def parked(self, now: State, arms: Array, angles: Floats, subject: Pose) -> Work[Pose | None]:
        """(arms,) tips for an idle arm to wait at, or None if it can stay where it is.

        The `arms` (arms,) pass through `angles` (k, joints), with the subject at poses (k,).
        """
        robot, limits = self.scene.robot, self.task.limits
        if not (idle := ~arms & ~now.busy).any():
            return None
        own, index = idle[robot.arm_of], int(idle.argmax())
        stands = np.vstack(
            [now.angles, now.home + SWINGS[:, None] * (np.arange(robot.joints) == robot.slices[index].start)]
        )
        for row in range(1, len(angles)):
            angles[row] = nearest_turn(angles[row], angles[row - 1])
        passed = np.vstack([angles, (angles[1:] + angles[:-1]) / 2])
        rows = np.r_[: len(angles), 1 : len(angles)]
        states = np.where(own, stands[:, None], passed).reshape(-1, robot.joints)
        flat = self._reachability.measure(states, now, subject.rows(np.tile(rows, len(stands))))
        yield
        gaps = Clearances.of(flat.reshape(len(stands), len(passed), -1), len(arms))
        room = np.minimum(gaps.other_arm.min(axis=(1, 2)), gaps.subject[:, :, index].min(axis=(1, 2)))
        clear = (flat >= 0.6 * self._margins.comfortable(arms))[:, self._margins.arm == index].reshape(len(stands), -1)
        usable: Array = clear.all(axis=1) & ((stands > limits.lower) & (stands < limits.upper))[:, own].all(axis=1)
        usable[0] = True
        effort = abs(nearest_turn(stands, now.angles) - now.angles)[:, own].max(axis=1)
        best = np.where(usable, np.minimum(room, OUT_OF_THE_WAY) - 0.003 * effort, -np.inf).argmax()
        return self.scene.tips(stands[best]) if best else None


def waiting_at(tips: Pose, arms: Array, phases: Sequence[Phase]) -> list[Phase]:
    """The phases, with all but the `arms` (arms,) aimed at these `tips` (arms,)."""

    def aim(phase: Phase, now: State) -> Any:
        own = phase.aim(now)
        return own._replace(tools=where(arms, own.tools or now.entry.tools, tips))

    return [replace(each, aim=partial(aim, each)) for each in phases]
