"""The tools that an arm can carry.

A tool points along the flange's z. In the frame of its tip, however it is mounted, a gripper's fingers close along y.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from prism_core.errors import InputError
from prism_core.pose import Array, Floats, Pose, rotate
from prism_core.robot.model import Capsule, Origin

ToolType = Literal["palm", "hand_e", "2f85", "franka_hand", "rigid"]

GRAVITY = np.array([0.0, 0.0, -9.81])

PAD_WIDTH, PAD_TRAVEL = 0.06, 0.015
PAD_STIFFNESS = (2000.0, 4000.0)  # N/m; the planner knows only the middle
FINGER_SPEEDS = (0.02, 0.15)  # m/s of the opening


class Fingers(NamedTuple):
    """A gripper's model: its `stroke` and each finger's `width` in m, and the range of its `forces` in N.

    `shut` is the position that a Robotiq reports when its fingers meet. If they swing, `arc` is the radius of their
    path, and the half opening at which they reach furthest, m. It is no shorter than `shortest`, m.
    """

    stroke: float
    width: float
    forces: tuple[float, float]
    shut: int
    arc: tuple[float, float] | None = None
    shortest: float = 0.12

    def drawn_back(self, opening: Array) -> Array:
        """How far short of the tool's length the fingertips are at this opening, m."""
        if not self.arc:
            return 0 * opening
        radius, furthest = self.arc
        return np.sqrt(radius**2 - furthest**2) - np.sqrt(radius**2 - (opening / 2 - furthest) ** 2)


FINGERS = {
    "hand_e": Fingers(0.05, 0.02, (20, 185), 255),
    "2f85": Fingers(0.085, 0.029, (20, 235), 230, arc=(0.05715, 0.00534)),
    "franka_hand": Fingers(0.08, 0.02, (20, 70), 0, shortest=0.1),
}


@dataclass(frozen=True)
class Tool:
    """Fingers close at `speed` (m/s), with `force` (N) on each.

    Attributes:
        length: From the flange to the tip, with any fingers shut, m.
        yaw_deg: Its turn about the flange's z. At 0 fingers close along the flange's x, as on Robotiq's coupling.
        capsules, own_tip: A rigid tool's shape, and any tip that is not on its axis, in its frame on the flange.
    """

    type: ToolType
    length: float = 0.15
    mass: float = 1.0
    speed: float = 0.04  # the force with which a finger strikes grows with this
    force: float = 20.0
    yaw_deg: float = 0.0
    capsules: tuple[Capsule, ...] = ()
    own_tip: Origin | None = None

    @property
    def has_fingers(self) -> bool:
        """Whether it is a gripper."""
        return self.type in FINGERS

    @property
    def fingers(self) -> Fingers:
        """A gripper's figures."""
        return FINGERS[self.type]

    def force_of(self, command: GripperCommand) -> float:
        """On each finger of a gripper that is told so, N."""
        return min(self.force * 2 ** max(0, command - GripperCommand.CLOSE), self.fingers.forces[1])

    @property
    def tip(self) -> Pose:
        """The middle of the pad's face, or the point where the fingertips meet, in the flange's frame."""
        if self.own_tip:
            return Pose.at(yaw=np.radians(self.yaw_deg)) @ self.own_tip.pose
        return Pose.at((0, 0, self.length), np.radians(self.yaw_deg - 90 * self.has_fingers))


PALM, HAND_E, ROBOTIQ_2F85 = Tool("palm", mass=0.4), Tool("hand_e"), Tool("2f85", length=0.163, mass=0.93)
FRANKA_HAND, RIGID = Tool("franka_hand", length=0.112, mass=0.73), Tool("rigid", length=0.0)


@dataclass(frozen=True)
class Tools:
    """What the arms carry, one tool each.

    Attributes:
        grip: Whether they take an object between their fingers. If not, they press on it, and any gripper is closed.
    """

    each: tuple[Tool, ...]
    grip: bool

    @cached_property
    def tips(self) -> Pose:
        """(arms,) each in its flange's frame."""
        return Pose.stack([tool.tip for tool in self.each])

    def weight(self, flanges: Pose) -> Floats:
        """(..., arms, 3) newtons, in each flange's frame."""
        return rotate(flanges.rotation.mT, np.outer([tool.mass for tool in self.each], GRAVITY))

    def contact_force(self, flanges: Pose, wrist_forces: Floats) -> Floats:
        """What the wrist sensors read, less the tools' own weight."""
        return wrist_forces - self.weight(flanges)


def check_force(tool: Tool, field: str) -> None:
    """Raises InputError, which names `field`, if the gripper cannot grip with its force."""
    least, most = tool.fingers.forces
    if not least <= tool.force <= most:
        raise InputError(f"{field}: a {tool.type} grips with {least:g} to {most:g} N, received {tool.force:g}")


class GripperCommand(IntEnum):
    """What a plan asks of a gripper."""

    KEEP = 0
    OPEN = 1
    CLOSE = 2
    FIRM = 3  # closed, with twice the tool's force: for a load, once both fingers touch it
    HARD = 4  # with four times


CLOSING = (GripperCommand.CLOSE, GripperCommand.FIRM, GripperCommand.HARD)


class GripperStatus(IntEnum):
    """What a gripper reports of itself. A palm is always OPEN."""

    OPEN = 0
    MOVING = 1
    HOLDING = 2  # the fingers met something while closing
    EMPTY = 3  # closed on nothing


class GripperState(NamedTuple):
    """A gripper's status, and the `opening` between its fingers, m."""

    status: GripperStatus = GripperStatus.OPEN
    opening: float = HAND_E.fingers.stroke
