"""The description from which the planning model and the plant are both built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prism_core.compound import gap_below
from prism_core.equipment import RESTING, Equipment
from prism_core.pose import Floats, Pose
from prism_core.robot.robot import Robot
from prism_core.robot.tools import PAD_STIFFNESS, Tools
from prism_core.settings.cell import Cell
from prism_core.settings.shapes import Obstacle
from prism_core.solids import Solids
from prism_planner.scene.objects import Body
from prism_planner.scene.state import AWAY, NOTHING, NOWHERE, State

LEANING = 0.15  # rad, beyond which the tilt of a resting object is no noise


class Layout(NamedTuple):
    """One episode's arrangement: where each object starts, the first one's goal, and the obstacles."""

    starts: Mapping[str, Pose]
    goal: Pose
    obstacles: Sequence[Obstacle]

    @property
    def start(self) -> Pose:
        """The first object's."""
        return next(iter(self.starts.values()), NOWHERE)


@dataclass(frozen=True)
class Scene:
    """The cell with its tools, and the objects by name. Obstacles are not part of it: they may differ with the seed.

    Attributes:
        any_objects: Whether programs are compiled with room for any objects, so that a new file compiles nothing.
    """

    cell: Cell
    tools: Tools
    objects: Mapping[str, Body]
    any_objects: bool = False

    @property
    def robot(self) -> Robot:
        """The arms."""
        return self.cell.robot

    @property
    def first(self) -> str:
        """The name of the object that a start and a goal are for."""
        return next(iter(self.objects), NOTHING)

    @property
    def bases(self) -> Pose:
        """(arms,) in the cell's frame."""
        return self.robot.bases

    @cached_property
    def fixtures(self) -> Solids:
        """Risers and further tables."""
        return Solids.of(self.cell.fixtures)

    @cached_property
    def equipment(self) -> Equipment:
        """What the bridge must know of it."""
        parts = {name: body.geoms for name, body in self.objects.items()}
        mounted = tuple(name for name, body in self.objects.items() if body.mounted)
        return Equipment(tools=self.tools, objects=parts, mounted=mounted)

    def compliance(self, name: str) -> Floats:
        """(arms,) how far each tool sinks into an object's outline when it presses on it, m/N."""
        pads = np.array([not tool.has_fingers for tool in self.tools.each]) / np.mean(PAD_STIFFNESS)
        return pads + 1 / (self.objects[name].stiffness or np.inf)

    def height(self, pose: Pose, name: str | None = None, poses: Mapping[str, Pose] | None = None) -> float:
        """The gap between an object at `pose`, by default the first, and what is under it, m."""
        return self.support(pose, name or self.first, poses or {})[0]

    def support(self, pose: Pose, name: str, poses: Mapping[str, Pose], exact: bool = False) -> tuple[float, str]:
        """The same, and the name of what that is: a fixture, one of the objects at `poses`, or "" for the table.

        Unless the poses are `exact`, an object that it reaches deep into is taken to be beside it.
        """
        fixtures = (
            (each.name, each.compound, at, True) for each, at in zip(self.cell.fixtures, self._stands, strict=True)
        )
        others = ((other, self.objects[other].shape, at, exact) for other, at in poses.items() if other != name)
        return gap_below(self.objects[name].shape, pose, (*fixtures, *others))

    def dropped(self, name: str, xy: Sequence[float], rotation: Floats, poses: Mapping[str, Pose]) -> Pose:
        """An object's pose when it is lowered onto whatever is at `xy`, among objects at `poses`."""
        high = Pose(np.array([*xy[:2], AWAY / 2]), rotation)
        return high.shifted((0, 0, -self.support(high, name, poses, exact=True)[0]))

    def with_links(self, roots: Mapping[str, Pose]) -> dict[str, Pose]:
        """The poses of some objects, and those of their moving bodies with each joint at its start."""
        poses = dict(roots)
        for name, body in self.objects.items():
            if body.joint and body.joint.parent in poses:
                poses[name] = poses[body.joint.parent] @ body.joint.pose(body.joint.start)
        return poses

    def settled(self, now: State) -> Pose:
        """The subject's pose. If it lies on something, then level and in contact, whatever the noise."""
        if now.holding.any() or now.height > RESTING or (body := self.objects[now.subject]).mounted:
            return now.pose
        level = Pose(now.pose.position, body.level(now.pose.rotation))
        level = level if level.angle(now.pose) < LEANING else now.pose
        return level.shifted((0, 0, body.shape.lowest(now.pose) - body.shape.lowest(level) - now.height - 1e-4))

    @cached_property
    def _stands(self) -> list[Pose]:
        return [each.pose for each in self.cell.fixtures]

    @cached_property
    def centre(self) -> Pose:
        """On the table midway between two bases, with x toward the right one. With one arm, the cell's origin."""
        if len(self.robot.arms) == 1:
            return Pose.at()
        left, right = self.bases.position[:, :2]
        return Pose.at((*(left + right) / 2, 0), np.arctan2(*(right - left)[::-1]))

    def flanges(self, angles: Floats) -> Pose:
        """(..., arms) for joint angles (..., joints)."""
        return self.robot.flanges(angles)

    def tips(self, angles: Floats) -> Pose:
        """The tools' tips (..., arms), for joint angles (..., joints)."""
        return self.flanges(angles) @ self.tools.tips
