"""A list of steps, checked against a scene, with what its names and spots mean there."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.pose import Array, Floats
from prism_core.robot.robot import SIDES
from prism_core.settings.schema import unknown
from prism_core.settings.shapes import Spot
from prism_core.settings.steps import ArmGoal, Contact, Move, Step
from prism_planner.scene.scene import Scene


class Listing:
    """Raises InputError, which begins with the key at fault, for a step that the scene rules out.

    Attributes:
        labels: What a refusal calls each step.
    """

    def __init__(self, steps: Sequence[Step], scene: Scene, limits: Limits) -> None:
        self.steps, self._scene, self._limits = steps, scene, limits
        self._links = {body.joint.name: name for name, body in scene.objects.items() if body.joint}
        self._owners = {other: name for name, body in scene.objects.items() for other in (name, *body.welded)}
        self._owners |= {each.name: each.name for each in scene.cell.fixtures}
        self.labels = [
            f"step {number} (`{step.kind}`{f', line {step.line} of {Path(step.file or str()).name}' * bool(step.line)})"
            for number, step in enumerate(steps, 1)
        ]
        for index, step in enumerate(steps):
            if step.move:
                self._check_move(f"steps.{index}.move", step.move)
            elif step.kind != "home":
                self._check_contact(f"steps.{index}.{step.kind}", step)

    def sharing(self, index: int) -> list[int]:
        """The steps that place something onto what this one does, itself among them. Empty for any other step."""
        supports = [step.place and step.place.onto for step in self.steps]
        return [n for n, each in enumerate(supports) if each and [each] == supports[index : index + 1]]

    def subject(self, index: int) -> str | None:
        """The object, or the moving body, that a step moves."""
        step = self.steps[index]
        return self._links[step.actuate.joint] if step.actuate else getattr(step.given, "object", None)

    def owner(self, name: str) -> str:
        """The object, moving body or fixture that `onto` or `into` names, or that has a body of that name."""
        return self._owners[name]

    def arms(self, given: Contact) -> Array | None:
        """(arms,) those that a step is to be done `with`."""
        return given.arms and np.array([given.arms in (side, "both") for side in self._scene.robot.sides])

    def resting_rotation(self, name: str, spot: Spot) -> Floats:
        """The nearest to the stated one in which an object can rest."""
        return self._scene.objects[name].level(spot.rotation)

    def _check_contact(self, key: str, step: Step) -> None:
        scene, given = self._scene, step.given
        if any(tool.type == "rigid" for tool in scene.tools.each):
            raise InputError(f"{key}: with a rigid tool in the cell, the only steps are `move` and `home`")
        if given.arms in ("right", "both") and len(scene.robot.arms) < 2:
            raise InputError(f"{key}.with: there is one arm, since cell.right is null")
        if given.arms == "both" and step.kind in ("push", "actuate", "insert"):
            raise InputError(f"{key}.with: `{step.kind}` takes one arm")
        alone = step.kind in ("actuate", "insert") or len(scene.robot.arms) < 2 or given.arms in SIDES
        if alone and not (scene.tools.grip or step.push):
            raise InputError(f"{key}: it needs a gripper on each arm, and cell has a palm")
        if step.actuate:
            if given.joint not in self._links:
                problem = unknown("joint", given.joint, self._links) if self._links else "no object has a joint"
                raise InputError(f"{key}.joint: {problem}")
            joint = scene.objects[self._links[given.joint]].joint
            assert joint
            if not joint.range[0] - joint.tolerance / 2 <= given.to <= joint.range[1] + joint.tolerance / 2:
                unit = "radians" if joint.turns else "metres"
                raise InputError(
                    f"{key}.to: expected {joint.range[0]:g} to {joint.range[1]:g} {unit}, received {given.to:g}"
                )
            return
        if given.object not in scene.objects:
            problem = unknown("object", given.object, scene.objects) if scene.objects else "there are no `objects`"
            raise InputError(f"{key}.object: {problem}")
        if (body := scene.objects[given.object]).mounted:
            how = f"moves on a joint: use `actuate` on {body.joint.name}" if body.joint else "is fixed"
            raise InputError(f"{key}.object: the {given.object} {how}")
        if given.by and (step.push or given.arms == "both" or not scene.tools.grip):
            raise InputError(f"{key}.by: it says where one gripper takes hold")
        if given.by and not (bodies := [name for name, (_, parts) in body.welded.items() if parts]).count(given.by):
            problem = unknown("body", given.by, bodies) if bodies else f"the {given.object} is all one body"
            raise InputError(f"{key}.by: {problem}")
        for field in ("onto", "into"):
            if (name := getattr(given, field, None)) is None:
                continue
            if name not in self._owners:
                raise InputError(f"{key}.{field}: {unknown('object or fixture', name, self._owners)}")
            if name.partition("/")[0] == given.object:
                raise InputError(f"{key}.{field}: the {given.object} cannot go {field} itself")

    def _check_move(self, key: str, move: Move) -> None:
        robot, limits = self._scene.robot, self._limits
        for arm, goal in arm_goals(move).items():
            if arm >= len(robot.arms):
                raise InputError(f"{key}.{SIDES[arm]}: there is no such arm, since cell.right is null")
            if goal.relative_to and (len(robot.arms) < 2 or goal.relative_to == SIDES[arm]):
                raise InputError(f"{key}.{SIDES[arm]}.relative_to: expected the other arm of two")
            if goal.joints is None:
                continue
            if len(goal.joints) != robot.arms[arm].joints:
                expected = f"expected {robot.arms[arm].joints} angles, received {len(goal.joints)}"
                raise InputError(f"{key}.{SIDES[arm]}.joints: {expected}")
            angles = (limits.lower + limits.upper) / 2
            angles[robot.slices[arm]] = goal.joints
            if breach := limits.position_breach(angles):
                raise InputError(f"{key}.{SIDES[arm]}.joints: {breach}")


def arm_goals(move: Move) -> dict[int, ArmGoal]:
    """By the index of each arm that it names."""
    return {arm: goal for arm, side in enumerate(SIDES) if (goal := getattr(move, side))}


def stated_joints(move: Move, scene: Scene) -> Floats:
    """(joints,) NaN where a step gives none."""
    joints = np.full(scene.robot.joints, np.nan)
    for arm, goal in arm_goals(move).items():
        joints[scene.robot.slices[arm]] = goal.joints or np.nan
    return joints
