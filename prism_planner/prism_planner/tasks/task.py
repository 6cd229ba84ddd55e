"""The base class of tasks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose
from prism_core.robot import kinematics
from prism_core.robot.tools import Tool, Tools, check_force
from prism_core.settings import Settings
from prism_core.settings.schema import validate
from prism_core.settings.shapes import Obstacle
from prism_core.solids import Solids
from prism_planner.costs import terms
from prism_planner.costs.objective import Term
from prism_planner.scene.scene import Payload, Scene
from prism_planner.scene.state import State
from prism_planner.tasks.fitness import check_fitness, finger_force, palm_squeeze
from prism_planner.tasks.parameters import Parameters
from prism_planner.tasks.phase import Phase

# Any angles on the branches that tools work on: elbow up, and for palms wrist 1 above the tool.
PALM_BRANCH, GRIPPER_BRANCH = (0, -1.5, 2.0, -0.5, 1.57, 0), (0, -1.5, 1.8, -1.9, -1.57, 0)
HALF_TURN = Pose.at(yaw=np.pi)
REDRAWS = 200


class Region(NamedTuple):
    """Poses drawn uniformly: `centre` ± `spread` in metres, and a range of yaw in radians."""

    centre: tuple[float, float, float]
    spread: tuple[float, float, float]
    yaw: tuple[float, float] = (0, 0)

    def draw(self, rng: np.random.Generator) -> Pose:
        return Pose.at(self.centre + rng.uniform(-1, 1, 3) * self.spread, rng.uniform(*self.yaw))


class Layout(NamedTuple):
    """One episode's arrangement."""

    start: Pose
    goal: Pose
    obstacles: Sequence[Obstacle]


class Truth(NamedTuple):
    """The plant's true state, on which success is judged. The planner never sees it.

    Attributes:
        speed: Of the payload, m/s.
        tools_clear: The least distance from a tip to the payload, m.
        passed: Whether the payload has gone from one tool alone to the other alone without touching the table.
        rider_on: Whether the loose object, if there is one, is still on the payload.
    """

    angles: Floats
    payload: Pose
    goal: Pose
    speed: float
    on_table: bool
    tools_clear: float
    passed: bool
    rider_on: bool


class Task(ABC):
    """A scene, the ranges of its episodes, the phases that solve it, and what counts as success.

    Attributes:
        tool: For arms whose settings name none. With a gripper here the task grips, and with a palm it presses.
        carriers: How many tools bear the payload's weight at the least: 0 if it is never lifted.
        carry_terms: For `put_down`.
        turns_payload: Whether the goal's rotation counts, and not its position alone.
        source: What `load_task` takes to give this task again: its name, or its file.
        squeeze: The force with which palms press, N.
    """

    name: ClassVar[str]
    tool: ClassVar[Tool]
    carriers: ClassVar[int] = 2
    turns_payload: ClassVar[bool] = False
    carry_terms: ClassVar[Sequence[Term]] = (terms.GOAL, terms.ATTITUDE, *terms.TOGETHER, *terms.ALWAYS)
    parameter_type: ClassVar[type[Parameters]] = Parameters

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.parameters: Any = validate(self.parameter_type, settings.task, "task")
        self.source, payload, squeeze = self.name, self.payload(), self.parameters.squeeze_n
        tools = Tools.of(settings.cell, self.tool)
        if tools.grip:
            needed = finger_force(payload, self.carriers, settings)
            forces = (
                squeeze or arm.tool.force or max(tool.force, needed)
                for arm, tool in zip(settings.cell.arms, tools.each, strict=True)
            )
            tools = replace(tools, each=tuple(replace(t, force=f) for t, f in zip(tools.each, forces, strict=True)))
            for tool in tools.each:
                check_force(tool, "task.squeeze_n")
        self.squeeze: float = squeeze or palm_squeeze(payload, self.carriers, settings)
        self.scene = Scene(settings.cell, tools, payload)
        self.check()
        check_fitness(self.scene, settings, self.squeeze, self.carriers, self.parameters.start is not None)

    @abstractmethod
    def payload(self) -> Payload: ...

    @abstractmethod
    def start_region(self, rng: np.random.Generator) -> Region: ...

    @abstractmethod
    def goal_region(self, start: Pose) -> Region: ...

    def obstacles(self, rng: np.random.Generator) -> Sequence[Obstacle]:
        return ()

    @property
    @abstractmethod
    def home_tools(self) -> Pose:
        """(2,) the tips at home."""

    @property
    @abstractmethod
    def grasps(self) -> Pose:
        """(2,) the tips in the payload's frame, just touching it."""

    @abstractmethod
    def phases(self) -> Sequence[Phase]: ...

    def check(self) -> None:  # noqa: B027
        """Raises InputError for parameters with which this task cannot work."""

    @cached_property
    def over_start(self) -> Pose:
        """Where the payload usually starts, with x from the left base to the right one: a frame for `home_tools`."""
        given = self.parameters.start
        xyz = given.xyz if given else self.start_region(np.random.default_rng(0)).centre
        return Pose(np.array(xyz, float), self.scene.centre.rotation)

    def paper_phases(self) -> Sequence[Phase]:
        """For `--preset paper`."""
        return self.phases()

    @abstractmethod
    def succeeded(self, truth: Truth) -> bool: ...

    def violation(self, truth: Truth) -> str | None:
        """Names a rule of this task that has been broken."""
        return None

    def grasps_for(self, payload: Pose, tools: Pose) -> Pose:
        """`grasps`, or the same from the payload's other side if that is nearer to `tools`."""
        sides = self.grasps, HALF_TURN @ self.grasps
        return min(sides, key=lambda grasps: np.linalg.norm(payload.apply(grasps.position) - tools.position))

    def grasp_poses(self, now: State) -> Pose:
        """(2,) the tips' poses on the payload where it is now."""
        return now.payload @ self.grasps_for(now.payload, now.tools)

    @cached_property
    def reference_angles(self) -> Floats:
        """(12,) picks the branch of the inverse kinematics, and the turn of each joint."""
        limits, default = Limits.of(self.settings), GRIPPER_BRANCH if self.tool.has_fingers else PALM_BRANCH
        angles = np.concatenate([arm.home or default for arm in self.scene.cell.arms])
        outside = (angles < limits.lower) | (angles > limits.upper)
        return np.where(outside, kinematics.nearest_turn(angles, (limits.lower + limits.upper) / 2), angles)

    def reaches(self, tools: Pose, from_angles: Floats | None = None) -> Array:
        """(2,) whether each arm can put its tip there within its position limits: on any turn, or on the nearest."""
        limits, branch = Limits.of(self.settings), kinematics.branch_of(self.reference_angles.reshape(2, 6))
        angles, reached = kinematics.inverse(self.scene.bases, tools @ self.scene.tools.tips.inverse(), branch)
        above_lower = (angles.ravel() - limits.lower) % (2 * np.pi)
        if from_angles is not None:
            above_lower = kinematics.nearest_turn(angles.ravel(), from_angles) - limits.lower
        return reached & ((above_lower >= 0) & (above_lower <= limits.upper - limits.lower)).reshape(2, 6).all(axis=1)

    def ease(self, tools: Pose) -> Floats:
        """(..., 2) how far from a singularity each arm is with its tip there; -1 if it cannot reach."""
        reference, flanges = self.reference_angles.reshape(2, 6), tools @ self.scene.tools.tips.inverse()
        angles, reached = kinematics.inverse(self.scene.bases, flanges, kinematics.branch_of(reference))
        return np.where(reached, kinematics.ease(angles, reference), -1)

    def can_hold(self, payload: Pose, start: Pose) -> bool:
        """Whether the arms reach the payload at this pose, having picked it up at `start`."""
        return bool(self.reaches(payload @ self.grasps_for(start, self.home_tools)).all())

    def upright(self, pose: Pose) -> Pose:
        """A ball's pose without its rotation, in which the palms face the bases."""
        return Pose.at(pose.position) if self.scene.payload.is_round else pose

    def check_goal(self, goal: Pose, start: Pose) -> None:
        """Raises InputError for a goal at which this task cannot end, whatever the obstacles."""
        if not self.can_hold(self.upright(goal), start):
            raise InputError(f"{_where('goal', goal)} is out of the arms' reach")

    def check_goal_in(self, layout: Layout, goal: Pose) -> None:
        """The same, and for one inside the table, a fixture or one of the layout's obstacles."""
        self._check_outside(_where("goal", goal), goal, layout.obstacles)
        self.check_goal(goal, layout.start)

    def check_on_table(self, what: str, pose: Pose) -> None:
        if abs(height := self.scene.height(pose)) > 0.005:
            resting = pose.position[2] - height
            raise InputError(f"{_where(what, pose)} does not rest on the table: expected z = {resting:.3f}")

    def layout(self, seed: int) -> Layout:
        """What the settings give, and for the rest what the seed draws."""
        rng, given = np.random.default_rng([seed, 0]), self.parameters
        drawn_obstacles, drawn_start = self.obstacles(rng), self.start_region(rng).draw(rng)
        obstacles = drawn_obstacles if self.settings.obstacles is None else self.settings.obstacles
        start = self.upright(given.start.pose) if given.start else drawn_start
        with _field("task.start"):
            self._check_outside(_where("start", start), start, obstacles if given.start else ())
            self.check_on_table("start", start)
            if not self.can_hold(start, start):
                raise InputError(f"{_where('start', start)} is out of the arms' reach")
        if given.goal:
            layout = Layout(start, self.upright(given.goal.pose), obstacles)
            with _field("task.goal"):
                self.check_goal_in(layout, given.goal.pose)
            return layout
        for _ in range(REDRAWS):
            goal = self.goal_region(start).draw(rng)
            if self.can_hold(goal, start) and self.scene.height(goal) > -0.005:
                return Layout(start, goal, obstacles)
        raise InputError(f"the goals of {self.name} are out of the arms' reach in this cell: set task.goal")

    def _check_outside(self, where: str, pose: Pose, obstacles: Sequence[Obstacle]) -> None:
        if (height := self.scene.height(pose)) < -0.005:
            resting = pose.position[2] - height
            raise InputError(f"{where} puts the payload inside the table: it would rest at z = {resting:.3f}")
        still = [("obstacle", each) for each in obstacles if not self.settings.tracks(each)]
        for kind, shape in [*still, *(("fixture", each) for each in self.scene.cell.fixtures)]:
            centres, radii = self._outline
            if (Solids.of([shape]).distance(pose.apply(centres)) < radii - 0.01).any():
                raise InputError(f"{where} puts the payload inside the {kind} `{shape.name}`")

    @cached_property
    def _outline(self) -> tuple[Floats, Floats]:
        return self.scene.payload.solids.covering_spheres(0.01)


@contextmanager
def _field(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _where(what: str, pose: Pose) -> str:
    return f"the {what} at {np.round(pose.position, 3).tolist()}"
