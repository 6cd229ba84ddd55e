"""A job that is written as steps in a settings file. It starts from an empty table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from typing_extensions import override

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.robot.robot import SIDES
from prism_core.robot.tools import HAND_E, PALM, Tools
from prism_core.settings import Settings
from prism_core.settings.steps import ArmGoal, Move, Step
from prism_planner.scene.objects import Body
from prism_planner.scene.scene import Layout
from prism_planner.scene.state import State
from prism_planner.scene.truth import Truth
from prism_planner.tasks import moves
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.task_base import Judge, TaskBase

AT_POSE, AT_JOINTS = (0.003, 0.02), 0.01  # m and rad, and rad
SPARE_SECONDS, TRAVEL = 10.0, 4 * np.pi  # the time limit allows each step so many s, and a joint so many rad


class StepFile(TaskBase):
    """Each step is a phase, and is judged in its turn."""

    carriers = 0

    def __init__(self, settings: Settings, source: str) -> None:
        assert settings.steps
        self._steps, self.name = settings.steps, Path(source).name
        # Beside a palm, a gripper is kept shut, as in any task that presses.
        self.tool = PALM if any(arm.tool.type == "palm" for arm in settings.cell.arms) else HAND_E
        super().__init__(settings)
        self.source = source
        if settings.task.get("time_limit_s") is None:
            seconds = SPARE_SECONDS + TRAVEL / min(self.limits.rates[0].min(), 2 * self.limits.tool_speed)
            limit = min(3600, round(SPARE_SECONDS + len(self._steps) * seconds))
            self.parameters = self.parameters.model_copy(update={"time_limit_s": float(limit)})

    @override
    def tools(self) -> Tools:
        cell = self.settings.cell
        named = {
            side: arm.model_copy(update={"tool": arm.tool.model_copy(update={"type": arm.tool.type or HAND_E.type})})
            for side, arm in zip(cell.sides, cell.arms, strict=True)
        }
        return cell.model_copy(update=named).tools(self.tool)

    @override
    def objects(self) -> Mapping[str, Body]:
        return {}

    @override
    def layout(self, seed: int) -> Layout:
        return Layout({}, Pose.at(), self.settings.obstacles or ())

    @override
    def check(self) -> None:
        for key in ("start", "goal", "squeeze_n"):
            if getattr(self.parameters, key):
                raise InputError(f"task.{key}: a step file has no payload, and its steps say where the arms go")
        for index, step in enumerate(self._steps):
            for arm, goal in _goals(step.move).items():
                key, robot = f"steps.{index}.move.{SIDES[arm]}", self.scene.robot
                if arm >= len(robot.arms):
                    raise InputError(f"{key}: there is no such arm, since cell.right is null")
                if goal.joints is not None:
                    if len(goal.joints) != robot.arms[arm].joints:
                        expected = f"expected {robot.arms[arm].joints} angles, received {len(goal.joints)}"
                        raise InputError(f"{key}.joints: {expected}")
                    angles = (self.limits.lower + self.limits.upper) / 2
                    angles[robot.slices[arm]] = goal.joints
                    if breach := self.limits.position_breach(angles):
                        raise InputError(f"{key}.joints: {breach}")

    @override
    def check_goal_in(self, layout: Layout, goal: Pose) -> None:
        if goal is not layout.goal:
            raise InputError(f"`{self.name}` takes no goal: its steps say where the arms go")

    @override
    def phases(self) -> Sequence[Phase]:
        def phase(number: int, step: Step) -> Phase:
            own = moves.move("move", partial(self._aim, step.move), self) if step.move else moves.go_home("home", self)
            where = f", line {step.line} of {step.file}" if step.line else ""
            return replace(own, label=f"step {number} (`{step.kind}`{where})")

        return [phase(number, step) for number, step in enumerate(self._steps, 1)]

    @override
    def judges(self) -> Sequence[Judge]:
        return [partial(self._moved, step.move) if step.move else self.at_home for step in self._steps]

    def _joints(self, move: Move) -> Floats:
        """(joints,) NaN where the step gives none."""
        joints = np.full(self.scene.robot.joints, np.nan)
        for arm, goal in _goals(move).items():
            joints[self.scene.robot.slices[arm]] = goal.joints or np.nan
        return joints

    def _aim(self, move: Move, now: State) -> Aim:
        goals, joints, arms = _goals(move), self._joints(move), range(len(now.holding))
        tools, by_joints = [now.entry.tools.pick(arm) for arm in arms], self.scene.tips(np.nan_to_num(joints))
        for arm, goal in goals.items():
            tools[arm] = Pose(np.array(goal.xyz), goal.rotation) if goal.xyz else by_joints.pick(arm)
        unturned = [arm in goals and not (goals[arm].joints or goals[arm].turned) for arm in arms]
        return Aim(Pose.stack(tools), joints=joints, any_rotation=np.array(unturned))

    def _moved(self, move: Move, truth: Truth, home: Floats) -> bool:
        tips = self.scene.tips(truth.angles)
        for arm, goal in _goals(move).items():
            if goal.xyz:
                tip, wanted = tips.pick(arm), Pose(np.array(goal.xyz), goal.rotation)
                if tip.distance(wanted) > AT_POSE[0] or (goal.turned and tip.angle(wanted) > AT_POSE[1]):
                    return False
        return not (abs(truth.angles - self._joints(move)) > AT_JOINTS).any()


def _goals(move: Move | None) -> dict[int, ArmGoal]:
    """By the index of each arm that it names."""
    return {arm: goal for arm, side in enumerate(SIDES) if move and (goal := getattr(move, side))}
