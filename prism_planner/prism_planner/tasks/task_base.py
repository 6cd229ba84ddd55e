"""What a planner needs of any task, whether it is written in Python or as steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose
from prism_core.robot.inverse import nearest_turn
from prism_core.robot.tools import Tool, Tools, check_force
from prism_core.settings import Settings
from prism_core.settings.schema import validate
from prism_planner.costs import terms
from prism_planner.costs.objective import Term
from prism_planner.guide import posture
from prism_planner.guide.home import check_clear, home_angles, on_the_turn_of
from prism_planner.guide.reachability import Reachability
from prism_planner.scene.objects import Body
from prism_planner.scene.scene import Layout, Scene
from prism_planner.scene.state import Choice, Load, State
from prism_planner.scene.truth import Truth
from prism_planner.tasks.fitness import check_fitness, finger_force, palm_squeeze
from prism_planner.tasks.parameters import Parameters
from prism_planner.tasks.phase import Phase

AT_HOME = 0.02  # rad on every joint
SHARED_SPEED = 0.032  # m/s of two grippers that close on one object at once; at 0.04 they strike it with up to 80 N

Judge = Callable[[Truth, Floats], bool]
"""Says whether the plant's true state is as it should be, given the home angles."""


class TaskBase(ABC):
    """A scene, the phases that do a job in it, and what counts as success.

    Attributes:
        tool: For arms whose settings name none. With a gripper here the task grips, and with a palm it presses.
        carriers: How many tools bear the payload's weight at the least: 0 if it is never lifted.
        carry_terms: For `put_down`.
        turns_payload: Whether the goal's rotation counts, and not its position alone.
        arms: How many the cell must have. By default as many as the `carriers`.
        source: What `load_task` takes to give this task again: its name, or its file.
        squeeze: The force with which palms press, N.
        has_goal: Whether its first object has a goal, which observations may move.
        needs_more_arms: Why this cell cannot do the task, though `home` can run in its scene.
    """

    name: str
    tool: Tool
    carriers: ClassVar[int] = 2
    arms: ClassVar[int] = 1
    has_goal: ClassVar[bool] = True
    any_objects: ClassVar[bool] = False  # as in a `Scene`
    turns_payload: ClassVar[bool] = False
    carry_terms: ClassVar[Sequence[Term]] = (terms.GOAL, terms.ATTITUDE, *terms.TOGETHER, *terms.ALWAYS)
    parameter_type: ClassVar[type[Parameters]] = Parameters

    def __init__(self, settings: Settings) -> None:
        self.settings, self.limits, self.source = settings, Limits.of(settings), self.name
        self.parameters: Any = validate(self.parameter_type, settings.task, "task")
        lacking = max(self.arms, self.carriers) > len(settings.cell.arms)
        self.needs_more_arms = f"`{self.name}` needs two arms, and cell.right is null" if lacking else None
        objects, squeeze, tools = self.objects(), self.parameters.squeeze_n, self.tools()
        if tools.grip:
            needed = max((finger_force(body, self.carriers, settings) for body in objects.values()), default=0)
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
        palms = (palm_squeeze(body, self.carriers, settings) for body in objects.values())
        self.squeeze: float = squeeze or max(palms, default=0)
        self.scene = Scene(settings.cell, tools, objects, self.any_objects)
        if not lacking:
            self.check()
        check_fitness(self.scene, settings, self.squeeze, self.carriers * (not lacking), bool(self.parameters.start))

    def tools(self) -> Tools:
        """What the arms carry, before the objects have set the grippers' force."""
        return self.settings.cell.tools(self.tool)

    @abstractmethod
    def objects(self) -> Mapping[str, Body]:
        """Every object by name."""

    @abstractmethod
    def layout(self, seed: int) -> Layout:
        """What the settings give, and for the rest what the seed draws."""

    @abstractmethod
    def phases(self) -> Sequence[Phase]:
        """The steps that solve it."""

    def own_jobs(self) -> Sequence[Any]:
        """The task and `put_down` as `Job`s, if they are not made from its phases."""
        return ()

    def job_for(self, steps: Sequence[Any]) -> Any:
        """A `Job` of other steps in its scene, from plain data. Raises InputError if they cannot be done there."""
        raise InputError(f"`{self.name}` has its own phases: to send steps, start with a step file")

    def warm_up(self, layout: Layout) -> None:  # noqa: B027
        """Work out beforehand what a first cycle would otherwise wait for. It changes no motion."""

    def paper_phases(self) -> Sequence[Phase]:
        """For `--preset paper`."""
        return self.phases()

    @abstractmethod
    def judges(self) -> Sequence[Judge]:
        """Each must hold in turn. The last gives the verdict."""

    def violation(self, truth: Truth) -> str | None:
        """Names a rule of this task that has been broken."""
        return None

    def check(self) -> None:  # noqa: B027
        """Raises InputError for parameters with which this task cannot work."""

    @abstractmethod
    def check_goal_in(self, layout: Layout, goal: Pose) -> None:
        """Raises InputError for a goal that is plainly no place to end. The look-ahead finds the rest."""

    def choices(self, now: State) -> list[Choice]:
        """The ways to do the job from here, the preferred first. Its aims read the chosen one as `now.choice`."""
        return [Choice()]

    def squeeze_for(self, name: str, load: Load | None) -> float:
        """The force with which palms press on an object, given what has been felt of it, N."""
        return self.squeeze

    def grasps_on(self, now: State) -> Pose:
        """(arms,) the tips in the frame of the phase's object."""
        return now.choice.grasps or now.in_hand.inverse()

    def grasp_poses(self, now: State) -> Pose:
        """(arms,) the tips' poses on that object where it is now."""
        return now.pose @ self.grasps_on(now)

    def upright(self, pose: Pose) -> Pose:
        """A ball's pose without its rotation, in which the palms face the bases."""
        first = self.scene.objects.get(self.scene.first)
        return Pose.at(pose.position) if self.has_goal and first and first.is_round else pose

    @property
    def over_start(self) -> Pose:
        """Where the work usually begins."""
        return self.scene.centre

    def preferred_home(self) -> Pose | None:
        """(arms,) the tips at home. With None, or if those cannot serve, each is in front of its base."""
        return None

    @cached_property
    def reference_angles(self) -> Floats:
        """(joints,) picks the branch of the inverse kinematics, and the turn of each joint."""
        return posture.working_posture(self.scene, self.limits, self.over_start)

    def home(self, layout: Layout, reachability: Reachability) -> Floats:
        """(joints,) the home pose among a layout's things. Raises InputError if there is none."""
        home = home_angles(self.scene, self.limits, reachability, layout, self.preferred_home(), self.reference_angles)
        check_clear(home, self.scene, reachability, layout, self.parameters.start is not None)
        return home

    def at_home(self, truth: Truth, home: Floats) -> bool:
        """On whichever turn is nearest, unless the settings state the home pose."""
        return bool(abs(truth.angles - on_the_turn_of(truth.angles, home, self.scene, self.limits)).max() < AT_HOME)

    def reaches(self, tools: Pose, from_angles: Floats | None = None) -> Array:
        """(..., arms) whether each arm can put its tip there within its position limits.

        That is on any branch and turn, or else on the usual branch and the turn nearest to `from_angles`.
        """
        tips, reference = tools.first(len(self.scene.robot.arms)), self.reference_angles
        if from_angles is None:
            return posture.regularity(self.scene, self.limits, tips, reference) >= 0
        angles, reached = posture.joint_angles(self.scene, self.limits, tips, reference, any_turn=True)
        angles = nearest_turn(angles, from_angles)
        outside = (angles < self.limits.lower) | (angles > self.limits.upper)
        return reached & ~self.scene.robot.by_arm(outside).any(axis=-1)

    def singularity_distance(self, tools: Pose) -> Floats:
        """(..., arms) how far from a singularity each arm is with its tip there; -1 if it cannot reach."""
        tips, reference = tools.first(len(self.scene.robot.arms)), self.reference_angles
        angles, reached = posture.joint_angles(self.scene, self.limits, tips, reference, any_turn=True)
        return np.where(reached, posture.singularity_distance(self.scene, angles, reference), -1)
