"""Rigid poses. The methods that do not convert work on NumPy and JAX arrays alike, with any leading axes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

Floats: TypeAlias = NDArray[np.floating]
Array: TypeAlias = Any
"""A NumPy or a JAX array. This package cannot name the latter."""


def rotate(rotation: Array, vector: Array) -> Array:
    """Apply (..., 3, 3) to (..., 3)."""
    if isinstance(rotation, np.ndarray) and isinstance(vector, np.ndarray):
        return (rotation @ vector[..., None])[..., 0]
    # Spelt out because XLA fuses products, but not tiny matmuls.
    return (
        rotation[..., 0] * vector[..., 0:1] + rotation[..., 1] * vector[..., 1:2] + rotation[..., 2] * vector[..., 2:3]
    )


def compose(first: Array, second: Array) -> Array:
    """The product of two stacks of rotations, (..., 3, 3)."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return first @ second
    return sum(first[..., :, k, None] * second[..., None, k, :] for k in range(3))


def rotation_error(rotation: Array, target: Array) -> Array:
    """The turn from `target` to `rotation`, as 2 sin(angle / 2) times its axis, (..., 3): radians when small."""
    turn = compose(rotation, target.mT)
    sine = turn.__array_namespace__().stack(
        [turn[..., j, i] - turn[..., i, j] for i, j in ((1, 2), (2, 0), (0, 1))], axis=-1
    )
    trace = turn[..., 0, 0] + turn[..., 1, 1] + turn[..., 2, 2]
    return sine / (abs(1 + trace[..., None]) + 1e-6) ** 0.5


def turn(axis: str, angle: float) -> Floats:
    """The rotation by `angle` radians about "x", "y" or "z"."""
    return Rotation.from_euler(axis, angle).as_matrix()


class Pose(NamedTuple):
    """A frame: position (..., 3) in metres, and rotation (..., 3, 3) whose columns are its axes."""

    position: Array
    rotation: Array

    @classmethod
    def at(cls, xyz: ArrayLike = (0, 0, 0), yaw: float = 0.0) -> Pose:
        """At `xyz`, turned by `yaw` radians about the vertical."""
        cos, sin = np.cos(yaw), np.sin(yaw)
        return cls(np.array(xyz, float), np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1.0]]))

    @classmethod
    def from_wxyz(cls, xyz: ArrayLike, wxyz: ArrayLike) -> Pose:
        """From a position and a quaternion."""
        return cls(np.array(xyz, float), Rotation.from_quat(np.array(wxyz, float), scalar_first=True).as_matrix())

    @classmethod
    def from_rpy(cls, xyz: ArrayLike, rpy: ArrayLike) -> Pose:
        """Roll, pitch and yaw in radians about the fixed axes, as in a URDF."""
        return cls(np.array(xyz, float), Rotation.from_euler("xyz", rpy).as_matrix())

    @classmethod
    def stack(cls, poses: list[Pose] | tuple[Pose, ...]) -> Pose:
        """(n,) from single poses."""
        positions = np.array([pose.position for pose in poses]).reshape(-1, 3)
        return cls(positions, np.array([pose.rotation for pose in poses]).reshape(-1, 3, 3))

    @classmethod
    def along(cls, poses: Sequence[Pose], axis: int = 0) -> Pose:
        """Stacked on a new leading axis, or with `axis` -1 on the last one before a pose's own."""
        return cls(*(np.stack(each, axis=axis - n * (axis < 0)) for n, each in enumerate(zip(*poses, strict=True), 1)))

    @classmethod
    def joined(cls, several: Iterable[Pose]) -> Pose:
        """One after another, on their first axis."""
        return cls(*map(np.concatenate, zip(*several, strict=True)))

    def rows(self, index: Any) -> Pose:
        """Indexed on the first leading axes."""
        return Pose(self.position[index], self.rotation[index])

    def repeated(self, count: int) -> Pose:
        """(count,) copies of a single pose."""
        return Pose(self.position[None].repeat(count, axis=0), self.rotation[None].repeat(count, axis=0))

    @property
    def wxyz(self) -> Floats:
        """The rotation as a quaternion, (..., 4)."""
        return Rotation.from_matrix(self.rotation).as_quat(canonical=True, scalar_first=True)

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.apply(other.position), compose(self.rotation, other.rotation))

    def apply(self, point: Array) -> Array:
        """A point (..., 3) of this frame, in the parent's."""
        return self.position + rotate(self.rotation, point)

    def inverse(self) -> Pose:
        """The parent's frame in this one."""
        return Pose(-rotate(self.rotation.mT, self.position), self.rotation.mT)

    def pick(self, index: int | np.integer) -> Pose:
        """One pose along the last leading axis: an arm's, for example."""
        return Pose(self.position[..., index, :], self.rotation[..., index, :, :])

    def first(self, count: int) -> Pose:
        """The first `count` poses along the last leading axis."""
        return Pose(self.position[..., :count, :], self.rotation[..., :count, :, :])

    def shifted(self, offset: ArrayLike) -> Pose:
        """Moved by `offset` in the parent frame."""
        return Pose(self.position + np.asarray(offset), self.rotation)

    def toward(self, other: Pose, fraction: float) -> Pose:
        """Part of the way to a nearby pose."""
        left, _, right = np.linalg.svd(self.rotation + fraction * (other.rotation - self.rotation))
        return Pose(self.position + fraction * (other.position - self.position), left @ right)

    def distance(self, other: Pose) -> float:
        """Between two single poses' positions, m."""
        return math.hypot(*(self.position - other.position).ravel().tolist())

    def angle(self, other: Pose) -> float:
        """Between two single poses' rotations, rad."""
        return math.acos(min(max((np.vdot(self.rotation, other.rotation) - 1) / 2, -1), 1))
