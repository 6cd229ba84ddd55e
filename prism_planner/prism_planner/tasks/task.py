"""The base class of tasks in Python: those that take an object from a start to a goal."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.settings.shapes import Obstacle
from prism_core.solids import Solids
from prism_planner.scene.objects import Body
from prism_planner.scene.poses import downward, facing
from prism_planner.scene.scene import Layout
from prism_planner.scene.state import ON_TABLE, Choice, State
from prism_planner.scene.truth import Truth
from prism_planner.tasks.task_base import Judge, TaskBase

PAYLOAD = "payload"  # the name of a task's only object
HALF_TURN = Pose.at(yaw=np.pi)
IN_FRONT = 0.65  # of an arm's reach
REDRAWS = 200
AS_NEAR = 0.5  # of the way between the grasps, within which an object's other side is as good as the nearer one


class Region(NamedTuple):
    """Poses drawn uniformly: `centre` ± `spread` in metres, and a range of yaw in radians."""

    centre: tuple[float, float, float]
    spread: tuple[float, float, float]
    yaw: tuple[float, float] = (0, 0)

    def draw(self, rng: np.random.Generator) -> Pose:
        """One pose."""
        return Pose.at(self.centre + rng.uniform(-1, 1, 3) * self.spread, rng.uniform(*self.yaw))


class Task(TaskBase):
    """An object, the ranges of its episodes, the phases that solve it, and what counts as success."""

    @abstractmethod
    def payload(self) -> Body:
        """The object that has the start and the goal."""

    @override
    def objects(self) -> Mapping[str, Body]:
        """Every object by name, that one first."""
        return {PAYLOAD: self.payload()}

    def other_starts(self, rng: np.random.Generator) -> Mapping[str, Region]:
        """Where a seed puts the further `objects`, in simulation."""
        return {}

    @abstractmethod
    def start_region(self, rng: np.random.Generator) -> Region:
        """Where a seed puts the payload."""

    @abstractmethod
    def goal_region(self, start: Pose) -> Region:
        """Where a seed puts its goal."""

    def obstacles(self, rng: np.random.Generator) -> Sequence[Obstacle]:
        """The task's own, unless the settings list any."""
        return ()

    @property
    @abstractmethod
    def home_tools(self) -> Pose:
        """(arms,) the tips at home."""

    @property
    @abstractmethod
    def grasps(self) -> Pose:
        """(arms,) the tips in the payload's frame, just touching it."""

    def other_grasps(self) -> Sequence[Pose]:
        """Further `grasps`, for where those cannot serve, the preferred first."""
        return ()

    @cached_property
    @override
    def over_start(self) -> Pose:
        """Where the payload usually starts, with x from the left base to the right one: a frame for `home_tools`."""
        given = self.parameters.start
        if self.needs_more_arms:  # the task's own places are for another cell: take one in front of this arm
            arm = self.scene.robot.arms[0]
            x, y, _ = arm.base.apply(np.array([IN_FRONT * arm.model.reach, 0, 0]))
            rest = self.start_region(np.random.default_rng(0)).centre[2]
            return Pose.at((x, y, rest), np.arctan2(*arm.base.rotation[1::-1, 0]))
        xyz = given.xyz if given else self.start_region(np.random.default_rng(0)).centre
        return Pose(np.array(xyz, float), self.scene.centre.rotation)

    @abstractmethod
    def succeeded(self, truth: Truth) -> bool:
        """The verdict, from the plant's true state."""

    @override
    def judges(self) -> Sequence[Judge]:
        return [lambda truth, home: self.succeeded(truth)]

    @override
    def choices(self, now: State) -> list[Choice]:
        if now.holding.any():
            return [Choice()]
        options = self._facing_home(now.objects[self.scene.first].pose, or_crossed=True)
        return [Choice(Pose(*each)) for each in zip(*options, strict=True)]

    def grasps_for(self, payload: Pose, tools: Pose) -> Pose:
        """Of all its grasps, from either side, those that are nearest to `tools`."""
        seen = payload.inverse() @ tools.first(len(self.scene.robot.arms))
        position, rotation = (((own - each) ** 2) for own, each in zip(self._all_grasps, seen, strict=True))
        nearest = (position.sum(axis=(1, 2)) + 1e-3 * rotation.sum(axis=(1, 2, 3))).argmin()
        return Pose(*(each[nearest] for each in self._all_grasps))

    @override
    def grasps_on(self, now: State) -> Pose:
        """Palms that take further objects need their own."""
        return (now.subject == self.scene.first and now.choice.grasps) or self.grasps_for(now.pose, now.tools)

    @override
    def preferred_home(self) -> Pose:
        if self.needs_more_arms:
            return self.over_start @ (downward if self.scene.tools.grip else facing)(0.25, z=0.25).first(1)
        return self.home_tools.first(len(self.scene.robot.arms))

    def can_hold(self, payload: Pose, start: Pose) -> bool:
        """Whether the arms reach the payload at this pose, with a grasp that they also reach at `start`."""
        options = self._facing_home(start)
        for some in (slice(1), slice(1, None)):  # the first nearly always serves
            grasps = Pose(*(each[some] for each in options))
            if (
                len(grasps.position)
                and (self.reaches(start @ grasps) & self.reaches(payload @ grasps)).all(axis=1).any()
            ):
                return True
        return False

    @cached_property
    def _all_grasps(self) -> Pose:
        """(2 n, arms) each one, then the same from the other side. A wrist with less than a turn to spare rolls too."""
        robot, limits = self.scene.robot, self.limits
        short = [(limits.upper - limits.lower)[joints][-1] < 3 * np.pi for joints in robot.slices]
        rolls = [Pose.stack(each) for each in product(*([Pose.at(), HALF_TURN][: 1 + one] for one in short))]
        own = [grasps.first(len(robot.arms)) @ roll for grasps in (self.grasps, *self.other_grasps()) for roll in rolls]
        return Pose(*map(np.array, zip(*(side @ each for each in own for side in (Pose.at(), HALF_TURN)), strict=True)))

    def _facing_home(self, payload: Pose, or_crossed: bool = False) -> Pose:
        """(n, arms) the grasps from the side that is nearer to the tools' home, or from both if neither clearly is.

        With `or_crossed`, all the others follow.
        """
        tips, home = payload.apply(self._all_grasps.position), self.preferred_home().position
        apart = np.linalg.norm(tips - home, axis=(1, 2)).reshape(-1, 2)
        spans = np.linalg.norm(tips[::2] - tips[1::2], axis=(1, 2))
        rows = 2 * np.arange(len(apart))[:, None] + apart.argsort(axis=1, kind="stable")
        kept = np.c_[np.ones(len(apart), bool), np.ptp(apart, axis=1) <= AS_NEAR * spans]
        return Pose(*(each[np.r_[rows[kept], rows[~kept & or_crossed]]] for each in self._all_grasps))

    def check_goal(self, goal: Pose, start: Pose) -> None:
        """Raises InputError for a goal at which this task cannot end, whatever the obstacles."""
        if not self.can_hold(self.upright(goal), start):
            raise InputError(self._out_of_reach("goal", self.upright(goal)))

    @override
    def check_goal_in(self, layout: Layout, goal: Pose) -> None:
        """The same, and for one inside the table, a fixture or one of the layout's obstacles."""
        self._check_outside(_where("goal", goal), goal, layout.obstacles)
        self.check_goal(goal, layout.start)

    def check_on_table(self, what: str, pose: Pose) -> None:
        """Raises InputError unless the payload rests at this pose."""
        if abs(height := self.scene.height(pose)) > ON_TABLE:
            resting = pose.position[2] - height
            raise InputError(f"{_where(what, pose)} does not rest on the table: expected z = {resting:.3f}")

    @override
    def layout(self, seed: int) -> Layout:
        """What the settings give, and for the rest what the seed draws."""
        rng, given = np.random.default_rng([seed, 0]), self.parameters
        drawn_obstacles, drawn_start = self.obstacles(rng), self.start_region(rng).draw(rng)
        obstacles = drawn_obstacles if self.settings.obstacles is None else self.settings.obstacles
        start = self.upright(given.start.pose) if given.start else drawn_start
        others = {
            name: region.draw(rng) for name, region in self.other_starts(np.random.default_rng([seed, 9])).items()
        }
        starts = {name: start if name == self.scene.first else others[name] for name in self.scene.objects}
        if self.needs_more_arms:
            starts[self.scene.first] = start = start if given.start else self.over_start
            return Layout(starts, start, self.settings.obstacles or ())
        with _field("task.start"):
            self._check_outside(_where("start", start), start, obstacles if given.start else ())
            self.check_on_table("start", start)
            if not self.can_hold(start, start):
                raise InputError(self._out_of_reach("start", start))
        if given.goal:
            layout = Layout(starts, self.upright(given.goal.pose), obstacles)
            with _field("task.goal"):
                self.check_goal_in(layout, given.goal.pose)
            return layout
        for _ in range(REDRAWS):
            goal = self.goal_region(start).draw(rng)
            if self.can_hold(goal, start) and self.scene.height(goal) > -ON_TABLE:
                return Layout(starts, goal, obstacles)
        raise InputError(f"the goals of {self.name} are out of the arms' reach in this cell: set task.goal")

    def _out_of_reach(self, what: str, pose: Pose) -> str:
        arms = self.scene.robot.arms
        shares = np.array([pose.distance(arm.base) / arm.model.reach for arm in arms])
        failing = ~self.reaches(pose @ self.grasps_for(pose, self.preferred_home()))
        arm = arms[index := np.where(failing | ~failing.any(), abs(shares - 0.5), -1).argmax()]
        side = "nearer to" if shares[index] > 0.5 else "further from"
        return (
            f"{_where(what, pose)} is out of the arms' reach: move it {side} the {arm.side} base, which is "
            f"{pose.distance(arm.base):.2f} m away, or widen that arm's limits.position"
        )

    def _check_outside(self, where: str, pose: Pose, obstacles: Sequence[Obstacle]) -> None:
        height, below = self.scene.support(pose, self.scene.first, {})
        if height < -ON_TABLE:
            resting, what = pose.position[2] - height, f"fixture `{below}`" if below else "table"
            raise InputError(f"{where} puts the payload inside the {what}: it would rest at z = {resting:.3f}")
        still = [("obstacle", each) for each in obstacles if not self.settings.tracks(each)]
        for kind, shape in [*still, *(("fixture", each) for each in self.scene.cell.fixtures)]:
            centres, radii = self._outline
            if (Solids.of([shape]).distance(pose.apply(centres)) < radii - 0.01).any():
                raise InputError(f"{where} puts the payload inside the {kind} `{shape.name}`")

    @cached_property
    def _outline(self) -> tuple[Floats, Floats]:
        return self.scene.objects[self.scene.first].solids.covering_spheres(0.01)


@contextmanager
def _field(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _where(what: str, pose: Pose) -> str:
    return f"the {what} at {np.round(pose.position, 3).tolist()}"
