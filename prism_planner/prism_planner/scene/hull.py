"""The capsules that stand for an arm: the plant collides with them, and the planner keeps them clear."""

from enum import IntEnum
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from prism_core.robot.tools import Tool, Tools

Point = tuple[float, float, float]


class Part(IntEnum):
    """Parts of an arm that need different room."""

    LINKS = 0
    HAND = 1  # the wrist and the tool's body
    TIPS = 2  # the pad or the fingers, which are meant to touch the payload


class Capsule(NamedTuple):
    """`link` counts from the base, 0, to the flange, 6. The ends are in that link's frame.

    One that is `between_fingers` covers them only when they are nearly shut.
    """

    link: int
    part: Part
    start: Point
    end: Point
    radius: float
    between_fingers: bool = False


# Each link's contain its collision mesh in Universal Robots' description. scripts/fit_capsules.py gives them.
ARM = (
    Capsule(0, Part.LINKS, (0.0, 0.0, 0.047), (0.0, 0.0, 0.0193), 0.078),
    Capsule(1, Part.LINKS, (0.0, -0.0115, -0.0181), (0.0, -0.0151, 0.0035), 0.0834),
    Capsule(2, Part.LINKS, (-0.417, 0.0, 0.1257), (-0.0159, 0.0, 0.1294), 0.0926),
    Capsule(3, Part.LINKS, (-0.3859, 0.0, 0.0093), (-0.0005, 0.0, 0.0286), 0.067),
    Capsule(4, Part.HAND, (0.0, 0.0003, -0.0482), (0.0, -0.0277, -0.0007), 0.0469),
    Capsule(4, Part.HAND, (0.0, 0.0021, -0.0388), (0.0, 0.0204, -0.0026), 0.0483),
    Capsule(5, Part.HAND, (0.0, -0.021, -0.0094), (0.0, 0.0288, -0.0094), 0.0525),
    Capsule(6, Part.HAND, (-0.0003, -0.0016, -0.0325), (0.0, 0.0001, -0.0227), 0.042),
)

# Links two apart whose housings nest, and which no joint angles can bring into contact.
NESTED_LINKS = ((0, 2), (3, 5), (4, 6))


def can_touch(first: int, second: int) -> bool:
    """Whether two links of one arm, the first nearer the base, can collide."""
    return second - first >= 2 and (first, second) not in NESTED_LINKS


def can_meet(left: Capsule, right: Capsule) -> bool:
    """Whether to keep these apart. Where tips meet in a handover, the payload holds the fingers open."""
    return not (left.part == right.part == Part.TIPS and (left.between_fingers or right.between_fingers))


def tool_body(tool: Tool) -> list[Capsule]:
    """All of a tool but its pad or fingers."""

    def housing(start: float, end: float, radius: float) -> Capsule:
        return _on_tool(tool, Part.HAND, (0, 0, start - tool.length), (0, 0, end), radius)

    if tool.type == "2f85":  # its linkage spreads to either side, and comes as near to a large payload as fingers do
        linkage = _on_tool(tool, Part.TIPS, (0, -0.0502, -0.0834), (0, 0.0502, -0.0834), 0.0415)
        return [housing(0, -0.11, 0.042), linkage]
    return [housing(0.01, -0.0875, 0.0375) if tool.has_fingers else housing(0.01, -0.065, 0.025)]


def hull(tool: Tool, grips: bool) -> tuple[Capsule, ...]:
    """The arm with its tool. The tips enclose the pad or the fingers, which stay shut unless the task `grips`."""

    def pair(start: Point, end: Point, radius: float) -> list[Capsule]:
        return [
            _on_tool(tool, Part.TIPS, side * start, side * end, radius) for side in np.array([(-1, -1, 1), (1, 1, 1)])
        ]

    if tool.type == "2f85":
        tips = pair((0, 0.0171, -0.0431), (0, 0.0021, -0.0167), 0.0216)
        if grips:
            tips = [each._replace(between_fingers=True) for each in tips]
            tips += pair((0, 0.044, -0.0497), (0, 0.0272, -0.0196), 0.026)
    elif tool.has_fingers:
        y = 0.024 if grips else 0.002
        tips = pair((0, y, -0.045), (0, y, -0.01), 0.017)
    else:
        tips = pair((0.02, -0.02, -0.012), (0.02, 0.02, -0.012), 0.017)
    return (*ARM, *tool_body(tool), *tips)


def _on_tool(tool: Tool, part: Part, start: ArrayLike, end: ArrayLike, radius: float) -> Capsule:
    """From ends in the tip's frame."""
    first, last = tool.tip.apply(np.array([start, end])).tolist()
    return Capsule(6, part, tuple(first), tuple(last), radius)


def paired_hulls(tools: Tools) -> list[tuple[Capsule, Capsule]]:
    """The left and the right arm's, part by part. The arm with fewer capsules repeats its last."""
    pairs: list[tuple[Capsule, Capsule]] = []
    for part in Part:
        left, right = ([each for each in hull(tool, tools.grip) if each.part == part] for tool in tools.each)
        pairs += zip_longest(left, right, fillvalue=min(left, right, key=len)[-1])
    return pairs
