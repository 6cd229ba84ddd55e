"""The tools that an arm can carry. A tool points along the flange's z; a gripper's fingers close along y."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

from prism_core.pose import Floats, Pose, rotate

GRAVITY = np.array([0.0, 0.0, -9.81])

PAD_WIDTH, PAD_TRAVEL = 0.06, 0.015
PAD_STIFFNESS = (2000.0, 4000.0)  # N/m; the planner knows only the middle
FINGER_WIDTH, FINGER_STROKE = 0.02, 0.05
FINGER_SPEED = 0.06  # m/s of the opening; at 0.1, fingers strike a tray's handle with 90 N
FINGER_FORCE = 20.0  # N on each finger: the Hand-E's gentlest


@dataclass(frozen=True)
class Tool:
    kind: Literal["palm", "hand_e"]
    length: float = 0.15
    mass: float = 1.0

    @property
    def grips(self) -> bool:
        return self.kind != "palm"

    @property
    def tip(self) -> Pose:
        """The middle of the pad's face, or the point between the fingertips, in the flange's frame."""
        return Pose.at((0, 0, self.length))

    def contact_force(self, flange: Pose, wrist_force: Floats) -> Floats:
        """What the wrist sensor reads, less the tool's own weight: (..., 3) newtons, in the flange's frame."""
        return wrist_force - rotate(flange.rotation.mT, self.mass * GRAVITY)


PALM = Tool("palm", mass=0.4)
HAND_E = Tool("hand_e", mass=1.0)


class GripperCommand(IntEnum):
    KEEP = 0
    OPEN = 1
    CLOSE = 2


class GripperStatus(IntEnum):
    """What a gripper reports of itself. A palm is always OPEN."""

    OPEN = 0
    MOVING = 1
    HOLDING = 2  # the fingers met something while closing
    EMPTY = 3  # closed on nothing


class GripperState(NamedTuple):
    status: GripperStatus = GripperStatus.OPEN
    opening: float = FINGER_STROKE
