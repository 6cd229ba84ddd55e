"""Poses for tools, and small pieces of geometry that tasks share."""

import numpy as np
from numpy.typing import ArrayLike

from prism_core.pose import Array, Floats, Pose
from prism_core.robot.tools import Tools


def pointing(xyz: ArrayLike, tool_z: ArrayLike, tool_y: ArrayLike) -> Pose:
    """A tip at `xyz`, pointing along `tool_z`, with its fingers closing along `tool_y`."""
    y, z = np.array(tool_y, float), np.array(tool_z, float)
    return Pose(np.array(xyz, float), np.array([np.cross(y, z), y, z]).T)


def facing(half_width: float, y: float = 0, z: float = 0) -> Pose:
    """A left and a right tool that face each other along x."""
    return Pose.stack([pointing((side * half_width, y, z), (-side, 0, 0), (0, 0, 1)) for side in (-1, 1)])


def pressing(tools: Tools, half_width: float, z: float = 0) -> Pose:
    """`facing`, with any gripper on its side: upright, a 2F-85's linkage would meet the table."""
    rolled = Pose.stack([Pose.at(yaw=-np.pi / 2 * tool.has_fingers) for tool in tools.each])
    return facing(half_width, z=z).first(len(tools.each)) @ rolled


def downward(half_width: float, y: float = 0, z: float = 0) -> Pose:
    """A left and a right tool that point down, with their fingers closing along x."""
    return Pose.stack([pointing((side * half_width, y, z), (0, 0, -1), (-side, 0, 0)) for side in (-1, 1)])


def backed_off(tools: Pose, metres: float | Array) -> Pose:
    """Tools moved back along their own axes, all by one distance or each by its own."""
    return Pose(tools.position - np.asarray(metres)[..., None] * tools.rotation[..., 2], tools.rotation)


def rolls(tool: Pose) -> list[Pose]:
    """The tool at each quarter turn about its own axis."""
    return [tool @ Pose.at(yaw=quarter * np.pi / 2) for quarter in range(4)]


def swing(direction: ArrayLike, onto: ArrayLike) -> Floats:
    """The least rotation that takes one unit vector onto another that is not its opposite."""
    start, end = np.array(direction, float), np.array(onto, float)
    skew = np.outer(end, start) - np.outer(start, end)
    return np.eye(3) + skew + skew @ skew / max(1 + start @ end, 1e-9)


def face_toward(rotation: Floats, direction: ArrayLike) -> Floats:
    """The body axis, with its sign, that points most nearly along `direction`."""
    along = np.asarray(direction) @ rotation
    axis = abs(along).argmax()
    return np.sign(along[axis]) * rotation[:, axis]


def flat(rotation: Floats) -> Floats:
    """The nearest rotation in which a box lies on a face."""
    return swing(face_toward(rotation, (0, 0, 1)), (0, 0, 1)) @ rotation


def where(chosen: Array, these: Pose, others: Pose) -> Pose:
    """(arms,) `these` for the `chosen` arms."""
    position = np.where(chosen[:, None], these.position, others.position)
    return Pose(position, np.where(chosen[:, None, None], these.rotation, others.rotation))
