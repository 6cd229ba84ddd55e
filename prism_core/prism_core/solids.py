"""One shape for every clearance but the arms' own: a box grown by a radius. Spheres and capsules are its flat cases."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from prism_core.pose import Array, Floats, Pose

FAR = 10.0  # m, the distance to no solids at all


class Shape(Protocol):
    """As `settings.shapes.Shape`."""

    @property
    def solids(self) -> Solids:
        """Those that contain it where it stands."""


def box_distance(point: Sequence[Array], half: Array, radius: Array) -> Array:
    """Signed distance to a rounded box, from a point's three coordinates in the box's frame. `half` is (..., 3)."""
    xp = point[0].__array_namespace__()
    x, y, z = (abs(point[axis]) - half[..., axis] for axis in range(3))
    outside = xp.sqrt(sum(xp.maximum(each, 0) ** 2 for each in (x, y, z)))
    return outside + xp.minimum(xp.maximum(xp.maximum(x, y), z), 0) - radius


class Solids(NamedTuple):
    """n rounded boxes: `pose` (..., n), `half` (n, 3) extents of the core, and `radius` (n,), in metres."""

    pose: Pose
    half: Array
    radius: Array

    @classmethod
    def of(cls, shapes: Sequence[Shape]) -> Solids:
        """From the settings' shapes, each of which may need several."""
        return cls.joined([cls(Pose.stack([]), np.zeros((0, 3)), np.zeros(0)), *(shape.solids for shape in shapes)])

    @classmethod
    def joined(cls, several: Sequence[Solids]) -> Solids:
        """One after another. The first one's poses may have leading axes."""
        batch = several[0].pose.position.shape[:-2]
        poses = (
            np.concatenate([np.broadcast_to(each, batch + each.shape[-axes:]) for each in part], axis=-axes)
            for axes, part in enumerate(zip(*(each.pose for each in several), strict=True), 2)
        )
        return cls(Pose(*poses), np.vstack([e.half for e in several]), np.concatenate([e.radius for e in several]))

    def carried_by(self, frame: Pose) -> Solids:
        """Posed (..., n) in the parent of `frame` (...), in which they are given."""
        return self._replace(pose=Pose(frame.position[..., None, :], frame.rotation[..., None, :, :]) @ self.pose)

    def distance(self, points: Floats) -> Floats:
        """From points (m, 3) to the nearest of the solids, whose pose has no leading axes; negative inside."""
        local = ((points - self.pose.position[:, None]) @ self.pose.rotation).transpose(2, 0, 1)
        return box_distance(local, self.half[:, None], self.radius[:, None]).min(axis=0, initial=FAR)

    def lowest(self) -> Array:
        """The height of the lowest point, (...)."""
        reach = (abs(self.pose.rotation[..., 2, :]) * self.half).sum(axis=-1) + self.radius
        return (self.pose.position[..., 2] - reach).min(axis=-1)

    def highest(self) -> Array:
        """The height of each solid's top, (n,)."""
        return self.pose.position[:, 2] + (abs(self.pose.rotation[:, 2]) * self.half).sum(axis=-1) + self.radius

    def floor_under(self, points: Floats) -> Floats:
        """The height (...) of what would carry an object at each point (..., 3): a level box's top, or the table."""
        local = abs(self.pose.inverse().apply(points[..., None, :]))
        level = (self.pose.rotation[:, 2, 2] > 0.9999) & (self.radius == 0)
        under = (local <= self.half)[..., :2].all(axis=-1) & (self.pose.position[:, 2] < points[..., 2:])
        return np.where(level & under, self.highest(), 0).max(axis=-1, initial=0)

    def covering_spheres(self, spacing: float) -> tuple[Floats, Floats]:
        """Centres (m, 3) and radii (m,) of spheres at most `spacing` apart that together contain the solids."""
        centres, radii = [], []
        for index, half in enumerate(self.half):
            counts = np.maximum(1, np.ceil(2 * half / spacing)).astype(int)
            axes = [(2 * np.arange(n) + 1 - n) * h / n for h, n in zip(half, counts, strict=True)]
            centres.append(self.pose.pick(index).apply(np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)))
            radii.append(np.full(counts.prod(), np.linalg.norm(half / counts) + self.radius[index]))
        return np.concatenate(centres), np.concatenate(radii)
