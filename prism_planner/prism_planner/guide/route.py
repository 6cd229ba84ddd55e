"""A way from one pose to another, and the point on it to head for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from prism_core.pose import Floats, Pose
from prism_planner.guide.rrt import at_shares, lengths

POINTS = 64
LEVER = 0.35  # m/rad: what a turn counts as along a route


def fractions(positions: Floats, start: Pose, end: Pose) -> Floats:
    """How far along each position (n, 3) is, from 0 to 1, whatever the way."""
    behind, ahead = (np.linalg.norm(positions - pose.position, axis=1) for pose in (start, end))
    return behind / np.maximum(behind + ahead, 1e-9)


def turned(start: Pose, end: Pose, fraction: Floats) -> Floats:
    """Rotations (n, 3, 3) on the shortest turn from `start` to `end`."""
    whole = Rotation.from_matrix(end.rotation @ start.rotation.T, assume_valid=True).as_rotvec()
    return Rotation.from_rotvec(fraction[:, None] * whole).as_matrix() @ start.rotation


@dataclass(frozen=True)
class Route:
    """`poses` (POINTS,) and the distance `along` (POINTS,) to each, in metres."""

    poses: Pose
    along: Floats

    @classmethod
    def through(cls, start: Pose, end: Pose, corners: Floats | None = None) -> Route:
        """Straight, or by way of the positions `corners` (n, 3)."""
        fraction: Floats = np.linspace(0, 1, POINTS)
        positions = start.position + fraction[:, None] * (end.position - start.position)
        if corners is not None:
            positions = at_shares(np.vstack([start.position, corners, end.position]), fraction)
            fraction = fractions(positions, start, end)
        along = lengths(np.c_[positions, LEVER * start.angle(end) * fraction])
        return cls(Pose(positions, turned(start, end, fraction)), along)

    @property
    def end(self) -> Pose:
        """The last pose."""
        return self.poses.pick(-1)

    def locate(self, poses: Pose) -> tuple[Floats, Floats]:
        """For poses (n,): how far along the route's nearest point is, and how far away."""
        squared = ((poses.position[:, None] - self.poses.position) ** 2).sum(axis=-1)
        squared += LEVER**2 * abs(3 - poses.rotation.reshape(-1, 9) @ self.poses.rotation.reshape(-1, 9).T)
        return self.along[squared.argmin(axis=1)], squared.min(axis=1) ** 0.5

    def ahead_of(self, poses: Pose, lookahead: float, end: Pose) -> Pose:
        """For each of `poses` (n,), the route's pose `lookahead` metres further on.

        Each step of the horizon so heads for a point near to it, and none is pulled through an obstacle. `end` is the
        latest estimate of where the route should end.
        """
        index = np.minimum(np.searchsorted(self.along, self.locate(poses)[0] + lookahead), POINTS - 1)
        return Pose(
            self.poses.position[index] + (end.position - self.end.position),
            end.rotation @ self.end.rotation.T @ self.poses.rotation[index],
        )
