"""The capsules that stand for an arm and its tool: the plant collides with them, and the planner keeps them clear."""

from enum import IntEnum
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from prism_core.pose import Floats, Pose
from prism_core.robot.model import Point
from prism_core.robot.robot import Arm
from prism_core.robot.tools import PAD_WIDTH, Tool


class Part(IntEnum):
    """Parts of an arm that need different room."""

    LINKS = 0
    WRIST = 1
    TOOL = 2  # the last link, and the tool's body
    TIPS = 3  # the pad or the fingers, which are meant to touch things


class Shell(NamedTuple):
    """A capsule on a link, which counts from the base, 0. The ends are in that link's frame, m.

    One that is `between_fingers` covers them only when they are nearly shut. What one `at_tip` covers lies
    within the `tip_corners` too. One that `protrudes` may reach any link of its own arm.
    """

    link: int
    part: Part
    start: Point
    end: Point
    radius: float
    between_fingers: bool = False
    at_tip: bool = False
    protrudes: bool = False


def can_meet(left: Shell, right: Shell) -> bool:
    """Whether to keep these apart. Where tips meet in a handover, what they hold keeps the fingers open."""
    return not (left.part == right.part == Part.TIPS and (left.between_fingers or right.between_fingers))


def can_touch(arm: Arm, first: Shell, second: Shell) -> bool:
    """The same for two of one arm, the first nearer the base. A file's nested links say nothing of a tool's tips."""
    far_tips = (arm.model.dh is None or second.protrudes) and second.part == Part.TIPS and second.link - first.link >= 2
    return far_tips or arm.model.can_touch(first.link, second.link)


def tool_body(arm: Arm, tool: Tool) -> list[Shell]:
    """All of a tool but its pad or fingers."""

    def housing(start: float, end: float, radius: float) -> Shell:
        return _on_tool(arm, tool, Part.TOOL, (0, 0, start - tool.length), (0, 0, end), radius)

    if tool.type == "rigid":
        frame = tool.tip.inverse() @ Pose.at(yaw=np.radians(tool.yaw_deg))
        ends = [(frame.apply(np.array([each.start, each.end])), each.radius) for each in tool.capsules]
        return [_on_tool(arm, tool, Part.TIPS, a, b, radius)._replace(protrudes=True) for (a, b), radius in ends]
    if tool.type == "franka_hand":
        back = _on_tool(arm, tool, Part.TOOL, (0, -0.092, -0.098), (0, 0.092, -0.098), 0.04)
        front = _on_tool(arm, tool, Part.TIPS, (0, -0.09, -0.061), (0, 0.09, -0.061), 0.029)
        return [housing(0.01, -0.095, 0.032), back, front]
    if tool.type == "2f85":  # its linkage spreads to either side, and comes as near to a large object as fingers do
        knuckles = _on_tool(arm, tool, Part.TIPS, (0, -0.037, -0.0679), (0, 0.037, -0.0679), 0.0274)
        sides = [_on_tool(arm, tool, Part.TIPS, (0, y, -0.0664), (0, y, -0.1003), 0.0255) for y in (-0.055, 0.055)]
        return [housing(0, -0.11, 0.042), knuckles, *sides]
    return [housing(0.01, -0.0875, 0.0375) if tool.has_fingers else housing(0.01, -0.065, 0.025)]


def hull(arm: Arm, tool: Tool, grips: bool) -> tuple[Shell, ...]:
    """The arm with its tool. The tips enclose the pad or the fingers, which stay shut unless the task `grips`."""

    def pair(start: Point, end: Point, radius: float) -> list[Shell]:
        sides = np.array([(-1, -1, 1), (1, 1, 1)])
        return [_on_tool(arm, tool, Part.TIPS, side * start, side * end, radius) for side in sides]

    if tool.type == "2f85":
        tips = pair((0, 0.0171, -0.0431), (0, 0.0021, -0.0167), 0.0216)
        if grips:
            tips = [each._replace(between_fingers=True) for each in tips]
            tips += pair((0, 0.044, -0.0497), (0, 0.0272, -0.0196), 0.026)
    elif tool.type == "franka_hand":
        y = grips * tool.fingers.stroke / 2
        tips = pair((0, y + 0.013, -0.04), (0, y + 0.007, -0.008), 0.0165)
    elif tool.type == "rigid":
        tips = []
    elif tool.has_fingers:
        y = 0.024 if grips else 0.002
        tips = pair((0, y, -0.045), (0, y, -0.01), 0.017)
    else:
        tips = pair((0.02, -0.02, -0.012), (0.02, 0.02, -0.012), 0.017)
    return (*_links(arm), *tool_body(arm, tool), *(each._replace(at_tip=True) for each in tips))


def tip_corners(tool: Tool, grips: bool) -> Floats:
    """(8, 3) in the tip's frame. Their hull holds the pad or the fingers, and unlike a capsule ends where they do."""
    if not tool.has_fingers:
        ends = (PAD_WIDTH / 2, PAD_WIDTH / 2, 0), (PAD_WIDTH / 2, PAD_WIDTH / 2, -0.035)
    elif tool.type == "franka_hand":
        y = grips * tool.fingers.stroke / 2
        ends = (0.01, y + 0.0155, 0), (0.0105, y + 0.031, -0.05)
    else:
        x, y = tool.fingers.width / 2, grips * tool.fingers.stroke / 2 + 0.0105
        ends = (
            (x, y + 0.002 * (tool.type == "2f85"), 0),
            (0.018, y + 0.032, -0.08) if tool.type == "2f85" else (x, y, -0.05),
        )
    return np.array([np.multiply(end, (*signs, 1)) for end in ends for signs in product((-1, 1), repeat=2)])


def _links(arm: Arm) -> list[Shell]:
    def part(link: int) -> Part:
        return Part.TOOL if link == arm.joints else Part.WRIST if link >= arm.model.wrist else Part.LINKS

    capsules = arm.model.base, *(link.capsules for link in arm.model.links)
    return [Shell(link, part(link), c.start, c.end, c.radius) for link, some in enumerate(capsules) for c in some]


def _on_tool(arm: Arm, tool: Tool, part: Part, start: ArrayLike, end: ArrayLike, radius: float) -> Shell:
    """From ends in the tip's frame."""
    first, last = (arm.chain.flange @ tool.tip).apply(np.array([start, end])).tolist()
    return Shell(arm.joints, part, tuple(first), tuple(last), radius)
