"""The gaps that the look-ahead asks for, as flat `Clearances`, and the words for one that is too small."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_core.robot import nesting
from prism_core.settings.shapes import Obstacle
from prism_core.solids import Solids
from prism_planner.collision.clearance import LEAST_GAP, Clearances
from prism_planner.costs.residuals import FROM_OTHER_ARM, FROM_SUBJECT, FROM_TABLE
from prism_planner.guide.reachability import Reachability
from prism_planner.scene.hull import Part
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import AWAY, State

ANY = -np.inf
LEAST, ROOMY, FROM_OBSTACLES = 0.004, 0.03, 0.04  # m
SUNK = -0.008  # m by which a carried object may seem to be inside what it is set down on
PARTS = ("links", "wrist", "tool", "tool's tip")


class Margins:
    """Of one scene.

    Attributes:
        arm: (gaps,) whose each gap is: -1 for those between the arms, and for the subject's.
        of_tools: (gaps,) those that any grasp narrows.
        within_arm, to_subject: (gaps,) those between one arm's links, and from an arm to the subject.
        beside: (gaps,) those from the subject to the tops and the sides of fixtures.
    """

    def __init__(self, scene: Scene, reachability: Reachability, obstacles: Sequence[Obstacle]) -> None:
        self._scene, self._reachability, self._arms = scene, reachability, len(scene.robot.arms)
        self._names = [f"the obstacle `{each.name}`" for each in obstacles for _ in each.solids.radius]
        each, parts = np.arange(self._arms), np.arange(len(Part))
        by_part = dict.fromkeys(("obstacles", "table", "subject"), each[:, None])
        self.arm = Clearances.filled(self._arms, -1, own_arm=each, **by_part).astype(int)
        self._part = Clearances.filled(self._arms, 0, **dict.fromkeys(by_part, parts)).astype(int)
        self._field = Clearances.filled(self._arms, 0, **{name: n for n, name in enumerate(Clearances._fields)})
        self.of_tools = Clearances.filled(self._arms, 0, table=parts == Part.TIPS, subject=parts >= Part.TOOL) > 0
        self.within_arm = self._field == Clearances._fields.index("own_arm")
        self.to_subject = self._field == Clearances._fields.index("subject")
        self.beside = Clearances.filled(self._arms, 0, subject_tops=1, subject_sides=1) > 0
        self._between = self._field == Clearances._fields.index("other_arm")
        self._least = self._least_gaps(False), self._least_gaps(True)
        holds = product((False, True), repeat=self._arms)
        self._comfortable = {holders: self._comfortable_gaps(np.array(holders)) for holders in holds}

    def least(self, holders: Array, hands_off: bool = False) -> Floats:
        """(gaps,) below these, a pose is ruled out. Tools may touch the subject: with `hands_off`, only its holders."""
        least = self._least[bool(holders.any())]
        return np.where(self.to_subject & ~holders[self.arm], LEAST_GAP, least) if hands_off else least

    def at_start(self, gaps: Floats) -> Floats:
        """(..., gaps) to which a motion from these may keep. A wall that an object rises along becomes a top."""
        return np.where(self.beside, gaps[..., self.beside].min(axis=-1, keepdims=True), gaps)

    def _least_gaps(self, carries: bool) -> Floats:
        carried = dict.fromkeys(("subject_table", "subject_tops", "subject_sides"), SUNK) | {"subject_obstacles": LEAST}
        return Clearances.filled(
            self._arms,
            ANY,
            obstacles=LEAST,
            table=(LEAST, LEAST, LEAST, LEAST_GAP),
            subject=(LEAST_GAP, LEAST_GAP, ANY, ANY),
            own_arm=LEAST_GAP,
            other_arm=(LEAST, LEAST_GAP),
            **(carried if carries else {}),
        )

    def comfortable(self, holders: Array) -> Floats:
        """(gaps,) at these, no cost holds a motion back. Only its `holders` (arms,) may touch the subject."""
        return self._comfortable[tuple(holders.tolist())]

    def on_the_way(self, holders: Array) -> Floats:
        """The same where nothing is meant to touch, so that the subject and the table need the room of an obstacle."""
        comfortable = self.comfortable(holders)
        return np.where((self.to_subject | self.of_tools) & np.isfinite(comfortable), ROOMY, comfortable)

    def _comfortable_gaps(self, holders: Array) -> Floats:
        carried = dict.fromkeys(("subject_obstacles", "subject_table", "subject_tops", "subject_sides"), FROM_OBSTACLES)
        return Clearances.filled(
            self._arms,
            ANY,
            obstacles=FROM_OBSTACLES,
            table=FROM_TABLE,
            subject=np.where(holders[:, None] & (np.arange(len(Part)) >= Part.TOOL), ANY, FROM_SUBJECT),
            own_arm=nesting.CLOSE,
            other_arm=FROM_OTHER_ARM,
            **(carried if holders.any() else {}),
        )

    def owners(self, paired: bool) -> Array:
        """(gaps, arms) which arms a gap concerns. Unless they are `paired`, those between them concern none."""
        shared = (self.arm < 0) & (paired | ~self._between)
        return (self.arm[:, None] == np.arange(self._arms)) | shared[:, None]

    def touch(self, now: State, angles: Floats, pose: Pose, gap: int) -> tuple[str, str]:
        """The two things between which a `gap` lies, with the arms at `angles` and the subject at `pose`."""
        field, subject = Clearances._fields[int(self._field[gap])], f"the {now.subject}"
        arm = f"the {self._scene.robot.sides[self.arm[gap]]} arm"
        mover = subject if field.startswith("subject_") else f"{arm}'s {PARTS[self._part[gap]]}"

        def gap_with(obstacles: Solids | None = None, only: str | None = None) -> float:
            fixtures = None if only is None else self._reachability.surroundings.of(now, only)
            return self._reachability.measure(angles[None], now, pose, None, obstacles, fixtures)[0, gap]

        if field == "own_arm":
            return arm, "itself"
        if field == "other_arm":
            return "the left arm", "the right arm"
        if field == "subject":
            return mover, subject
        if field.endswith("obstacles"):
            nearest = int(np.argmin([*map(gap_with, each_alone(now.obstacles))]))
            place = now.obstacles.pose.position[nearest].round(2).tolist()
            return mover, self._names[nearest] if nearest < len(self._names) else f"what a camera shows at {place}"
        names = ["", *self._reachability.surroundings.names]
        name = names[int(np.argmin([gap_with(only=each) for each in names]))]
        return mover, f"the {name}" if name in now.objects else f"the fixture `{name}`" if name else "the table"


def each_alone(solids: Solids) -> list[Solids]:
    """With all but each one lifted out of the way."""
    lifted = 1 - np.eye(len(solids.radius))
    return [solids._replace(pose=solids.pose.shifted(each[:, None] * (0, 0, AWAY))) for each in lifted]
