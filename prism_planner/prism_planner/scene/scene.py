"""The description from which the planning model and the plant are both built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prism_core.equipment import RESTING, Equipment
from prism_core.pose import Floats, Pose
from prism_core.robot.robot import Robot
from prism_core.robot.tools import PAD_STIFFNESS, Tools
from prism_core.settings.cell import Cell
from prism_core.settings.shapes import Obstacle
from prism_core.solids import Solids
from prism_planner.scene.objects import Body
from prism_planner.scene.poses import flat
from prism_planner.scene.state import NOTHING, NOWHERE, State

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
    """The cell with its tools, and the objects by name. Obstacles are not part of it: they may differ with the seed."""

    cell: Cell
    tools: Tools
    objects: Mapping[str, Body]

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
        return Equipment(tools=self.tools, objects={name: body.parts for name, body in self.objects.items()})

    def compliance(self, name: str) -> Floats:
        """(arms,) how far each tool sinks into an object's outline when it presses on it, m/N."""
        pads = np.array([not tool.has_fingers for tool in self.tools.each]) / np.mean(PAD_STIFFNESS)
        return pads + 1 / (self.objects[name].stiffness or np.inf)

    def height(self, pose: Pose, name: str | None = None) -> float:
        """The gap between an object at `pose`, by default the first, and the table or fixture under it, m."""
        return self.fixtures.height_of(self.objects[name or self.first].solids, pose)

    def settled(self, now: State) -> Pose:
        """The subject's pose. If it lies on the table, then level and in contact, whatever the noise."""
        if now.holding.any() or now.height > RESTING:
            return now.pose
        level = Pose(now.pose.position, flat(now.pose.rotation))
        level = level if level.angle(now.pose) < LEANING else now.pose
        return level.shifted((0, 0, -self.height(level, now.subject) - 1e-4))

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
