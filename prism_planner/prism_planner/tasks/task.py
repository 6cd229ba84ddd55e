"""The base class of tasks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose
from prism_core.robot.inverse import nearest_turn
from prism_core.robot.tools import Tool, check_force
from prism_core.settings import Settings
from prism_core.settings.schema import validate
from prism_core.settings.shapes import Obstacle
from prism_core.solids import Solids
from prism_planner.costs import terms
from prism_planner.costs.objective import Term
from prism_planner.guide import posture
from prism_planner.guide.home import check_clear, home_angles
from prism_planner.guide.reachability import Reachability
from prism_planner.scene.objects import Body
from prism_planner.scene.poses import downward, facing
from prism_planner.scene.scene import Layout, Scene
from prism_planner.scene.state import ON_TABLE, State
from prism_planner.scene.truth import Truth
from prism_planner.tasks.fitness import check_fitness, finger_force, palm_squeeze
from prism_planner.tasks.parameters import Parameters
from prism_planner.tasks.phase import Phase

PAYLOAD = "payload"  # the name of a task's only object
HALF_TURN = Pose.at(yaw=np.pi)
IN_FRONT = 0.65  # of an arm's reach
REDRAWS = 200
SHARED_SPEED = 0.032  # m/s of two grippers that close on one object at once; at 0.04 they strike it with up to 80 N


class Region(NamedTuple):
    """Poses drawn uniformly: `centre` ± `spread` in metres, and a range of yaw in radians."""

    centre: tuple[float, float, float]
    spread: tuple[float, float, float]
    yaw: tuple[float, float] = (0, 0)

    def draw(self, rng: np.random.Generator) -> Pose:
        """One pose."""
        return Pose.at(self.centre + rng.uniform(-1, 1, 3) * self.spread, rng.uniform(*self.yaw))


class Task(ABC):
    """A scene, the ranges of its episodes, the phases that solve it, and what counts as success.

    Attributes:
        tool: For arms whose settings name none. With a gripper here the task grips, and with a palm it presses.
        carriers: How many tools bear the payload's weight at the least: 0 if it is never lifted.
        carry_terms: For `put_down`.
        turns_payload: Whether the goal's rotation counts, and not its position alone.
        arms: How many the cell must have. By default as many as the `carriers`.
        source: What `load_task` takes to give this task again: its name, or its file.
        squeeze: The force with which palms press, N.
        needs_more_arms: Why this cell cannot do the task, though `home` can run in its scene.
    """

    name: ClassVar[str]
    tool: ClassVar[Tool]
    carriers: ClassVar[int] = 2
    arms: ClassVar[int] = 1
    turns_payload: ClassVar[bool] = False
    carry_terms: ClassVar[Sequence[Term]] = (terms.GOAL, terms.ATTITUDE, *terms.TOGETHER, *terms.ALWAYS)
    parameter_type: ClassVar[type[Parameters]] = Parameters

    def __init__(self, settings: Settings) -> None:
        self.settings, self.limits, self.source = settings, Limits.of(settings), self.name
        self.parameters: Any = validate(self.parameter_type, settings.task, "task")
        lacking = max(self.arms, self.carriers) > len(settings.cell.arms)
        self.needs_more_arms = f"`{self.name}` needs two arms, and cell.right is null" if lacking else None
        objects, squeeze, tools = self.objects(), self.parameters.squeeze_n, settings.cell.tools(self.tool)
        if tools.grip:
            needed = max(finger_force(body, self.carriers, settings) for body in objects.values())
            # One gripper drags the object toward the other's finger, which then strikes it twice as fast.
            slower = SHARED_SPEED if self.carriers > 1 else None
            each = (
                replace(
                    tool,
                    force=squeeze or arm.tool.force or max(tool.force, needed),
                    speed=arm.tool.speed or slower or tool.speed,
                )
                for arm, tool in zip(settings.cell.arms, tools.each, strict=True)
            )
            tools = replace(tools, each=tuple(each))
            for tool in tools.each:
                check_force(tool, "task.squeeze_n")
        self.squeeze: float = squeeze or max(palm_squeeze(body, self.carriers, settings) for body in objects.values())
        self.scene = Scene(settings.cell, tools, objects)
        if not lacking:
            self.check()
        check_fitness(self.scene, settings, self.squeeze, self.carriers * (not lacking), bool(self.parameters.start))

    @abstractmethod
    def payload(self) -> Body:
        """The object that has the start and the goal."""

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

    @abstractmethod
    def phases(self) -> Sequence[Phase]:
        """The steps that solve it."""

    def check(self) -> None:  # noqa: B027
        """Raises InputError for parameters with which this task cannot work."""

    @cached_property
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

    def paper_phases(self) -> Sequence[Phase]:
        """For `--preset paper`."""
        return self.phases()

    @abstractmethod
    def succeeded(self, truth: Truth) -> bool:
        """The verdict, from the plant's true state."""

    def violation(self, truth: Truth) -> str | None:
        """Names a rule of this task that has been broken."""
        return None

    def grasps_for(self, payload: Pose, tools: Pose) -> Pose:
        """`grasps`, or the same from the payload's other side if that is nearer to `tools`."""
        arms = len(self.scene.robot.arms)
        sides, tips = (self.grasps.first(arms), HALF_TURN @ self.grasps.first(arms)), tools.position[:arms]
        return min(sides, key=lambda grasps: np.linalg.norm(payload.apply(grasps.position) - tips))

    def grasps_on(self, now: State) -> Pose:
        """(arms,) the tips in the frame of the phase's object. Palms that take further objects need their own."""
        return self.grasps_for(now.pose, now.tools)

    def grasp_poses(self, now: State) -> Pose:
        """(arms,) the tips' poses on that object where it is now."""
        return now.pose @ self.grasps_on(now)

    @cached_property
    def reference_angles(self) -> Floats:
        """(joints,) picks the branch of the inverse kinematics, and the turn of each joint."""
        return posture.working_posture(self.scene, self.limits, self.over_start)

    def home(self, layout: Layout, reachability: Reachability) -> Floats:
        """(joints,) the home pose among a layout's things. Raises InputError if there is none."""
        scene, tips = self.scene, self.home_tools.first(len(self.scene.robot.arms))
        if self.needs_more_arms:
            tips = self.over_start @ (downward if scene.tools.grip else facing)(0.25, z=0.25).first(1)
        home = home_angles(scene, self.limits, reachability, layout, tips, self.reference_angles)
        check_clear(home, scene, reachability, layout, self.parameters.start is not None)
        return home

    def reaches(self, tools: Pose, from_angles: Floats | None = None) -> Array:
        """(arms,) whether each arm can put its tip there within its position limits: on any turn, or on the nearest."""
        tips, reference = tools.first(len(self.scene.robot.arms)), self.reference_angles
        angles, reached = posture.joint_angles(self.scene, self.limits, tips, reference, any_turn=True)
        if from_angles is None:
            return reached
        angles = nearest_turn(angles, from_angles)
        outside = (angles < self.limits.lower) | (angles > self.limits.upper)
        return reached & ~self.scene.robot.by_arm(outside).any(axis=-1)

    def singularity_distance(self, tools: Pose) -> Floats:
        """(..., arms) how far from a singularity each arm is with its tip there; -1 if it cannot reach."""
        tips, reference = tools.first(len(self.scene.robot.arms)), self.reference_angles
        angles, reached = posture.joint_angles(self.scene, self.limits, tips, reference, any_turn=True)
        return np.where(reached, posture.singularity_distance(self.scene, angles, reference), -1)

    def can_hold(self, payload: Pose, start: Pose) -> bool:
        """Whether the arms reach the payload at this pose, having picked it up at `start`."""
        return bool(self.reaches(payload @ self.grasps_for(start, self.home_tools)).all())

    def upright(self, pose: Pose) -> Pose:
        """A ball's pose without its rotation, in which the palms face the bases."""
        return Pose.at(pose.position) if self.scene.objects[self.scene.first].is_round else pose

    def check_goal(self, goal: Pose, start: Pose) -> None:
        """Raises InputError for a goal at which this task cannot end, whatever the obstacles."""
        if not self.can_hold(self.upright(goal), start):
            raise InputError(f"{_where('goal', goal)} is out of the arms' reach")

    def check_goal_in(self, layout: Layout, goal: Pose) -> None:
        """The same, and for one inside the table, a fixture or one of the layout's obstacles."""
        self._check_outside(_where("goal", goal), goal, layout.obstacles)
        self.check_goal(goal, layout.start)

    def check_on_table(self, what: str, pose: Pose) -> None:
        """Raises InputError unless the payload rests at this pose."""
        if abs(height := self.scene.height(pose)) > ON_TABLE:
            resting = pose.position[2] - height
            raise InputError(f"{_where(what, pose)} does not rest on the table: expected z = {resting:.3f}")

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
                raise InputError(f"{_where('start', start)} is out of the arms' reach")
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

    def _check_outside(self, where: str, pose: Pose, obstacles: Sequence[Obstacle]) -> None:
        if (height := self.scene.height(pose)) < -ON_TABLE:
            resting = pose.position[2] - height
            raise InputError(f"{where} puts the payload inside the table: it would rest at z = {resting:.3f}")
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
