"""The capsules that stand for an arm: the plant collides with them, and the planner keeps them clear."""

from enum import IntEnum
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from prism_core.tools import Tool, Tools
from prism_core.ur5e import A2, A3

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


ARM = (
    Capsule(0, Part.LINKS, (0, 0, 0), (0, 0, 0.02), 0.075),
    Capsule(1, Part.LINKS, (0, 0, -0.06), (0, 0, 0.01), 0.06),
    Capsule(2, Part.LINKS, (0, 0, 0.07), (0, 0, 0.145), 0.06),
    Capsule(2, Part.LINKS, (0, 0, 0.138), (A2, 0, 0.138), 0.054),
    Capsule(3, Part.LINKS, (0, 0, 0.005), (0, 0, 0.145), 0.06),
    Capsule(3, Part.LINKS, (0, 0, 0.007), (A3, 0, 0.007), 0.04),
    Capsule(3, Part.LINKS, (A3, 0, -0.005), (A3, 0, 0.06), 0.045),
    Capsule(4, Part.HAND, (0, 0.015, 0), (0, -0.04, 0), 0.045),
    Capsule(5, Part.HAND, (0, -0.015, 0), (0, 0.035, 0), 0.045),
    Capsule(6, Part.HAND, (0, 0, -0.045), (0, 0, -0.02), 0.04),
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
    if not tool.has_fingers:
        return [Capsule(6, Part.HAND, (0, 0, 0.01), (0, 0, tool.length - 0.065), 0.025)]
    body = [Capsule(6, Part.HAND, (0, 0, 0.01), (0, 0, tool.length - 0.0875), 0.0375)]
    if tool.type == "2f85":  # its linkage spreads to either side
        body.append(Capsule(6, Part.HAND, (0, -0.045, tool.length - 0.08), (0, 0.045, tool.length - 0.08), 0.03))
    return body


def hull(tool: Tool, grips: bool) -> tuple[Capsule, ...]:
    """The arm with its tool. The tips enclose the pad, or each finger: between open and gripping, or else closed."""
    tip = tool.length
    if not tool.has_fingers:
        tips = [Capsule(6, Part.TIPS, (x, -0.02, tip - 0.012), (x, 0.02, tip - 0.012), 0.017) for x in (-0.02, 0.02)]
    else:
        places = np.arange(tool.fingers.stroke / 2 - 0.001, 0.02, -0.018).tolist() if grips else [0.002]
        sides = (sign * y for y in places for sign in (-1, 1))
        tips = [Capsule(6, Part.TIPS, (0, y, tip - 0.045), (0, y, tip - 0.01), 0.017) for y in sides]
    return (*ARM, *tool_body(tool), *tips)


def paired_hulls(tools: Tools) -> list[tuple[Capsule, Capsule]]:
    """The left and the right arm's, part by part. The arm with fewer capsules repeats its last."""
    pairs: list[tuple[Capsule, Capsule]] = []
    for part in Part:
        left, right = ([each for each in hull(tool, tools.grip) if each.part == part] for tool in tools.each)
        pairs += zip_longest(left, right, fillvalue=min(left, right, key=len)[-1])
    return pairs
