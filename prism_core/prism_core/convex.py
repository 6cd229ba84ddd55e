"""Convex polytopes, and the boxes that contain them."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.spatial import ConvexHull

from prism_core.pose import Floats, Pose

BOX_FACES, BOX_TURNS = 6, np.radians(np.arange(0, 90, 3))  # the faces to lay a box on, and its turns on each
MERGED_VOLUME = 1.2  # how many times the volume of two boxes the one that replaces them may have


def directions(count: int) -> Floats:
    """(count, 3) unit vectors, spread evenly from pole to pole."""
    z, angle = np.linspace(-1, 1, count), np.pi * (3 - 5**0.5) * np.arange(count)
    return np.c_[np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z]


def frames_along(z: Floats) -> Floats:
    """Some rotations (..., 3, 3) whose z axes are these unit vectors (..., 3)."""
    y = np.cross(z, np.eye(3)[abs(z).argmin(axis=-1)])
    y /= np.linalg.norm(y, axis=-1, keepdims=True)
    return np.stack([np.cross(y, z), y, z], axis=-1)


class Convex:
    """The hull of some points (n, 3).

    Attributes:
        vertices: (v, 3) m.
        triangles, normals, areas: (t, 3, 3), (t, 3) outward, and (t,).
        planes: (p, 4) each face's normal and offset, which are negative inside.
        face_of: (t,) each triangle's row of `planes`.
    """

    def __init__(self, points: Floats) -> None:
        hull = ConvexHull(points)
        self.vertices, self.triangles, self.volume = points[hull.vertices], points[hull.simplices], hull.volume
        edges = self.triangles[:, 1:] - self.triangles[:, :1]
        self.normals, self.areas = hull.equations[:, :3], np.linalg.norm(np.cross(*edges.swapaxes(0, 1)), axis=1) / 2
        alike = (hull.equations * (1, 1, 1, 10)).round(4) + 0.0
        _, first, self.face_of = np.unique(alike, axis=0, return_index=True, return_inverse=True)
        self.planes = hull.equations[first]

    @cached_property
    def moments(self) -> Floats:
        """(4, 4) the integral of (x, y, z, 1) times its own transpose, over the volume."""
        inner = np.broadcast_to(self.vertices.mean(axis=0), (len(self.triangles), 1, 3))
        corners = np.pad(np.hstack([self.triangles, inner]), ((0, 0), (0, 0), (0, 1)), constant_values=1)
        sums, volumes = corners.sum(axis=1), abs(np.linalg.det(corners)) / 6
        return np.tensordot(volumes / 20, corners.mT @ corners + sums[:, :, None] * sums[:, None], 1)

    @cached_property
    def box_rotation(self) -> Floats:
        """Of a small box that contains it: on one of its largest faces, or else along the axes."""
        largest = self.planes[np.argsort(-np.bincount(self.face_of, self.areas))[:BOX_FACES], :3]
        cos, sin, zero = np.cos(BOX_TURNS), np.sin(BOX_TURNS), 0 * BOX_TURNS
        turns = np.array([[cos, -sin, zero], [sin, cos, zero], [zero, zero, zero + 1]]).transpose(2, 0, 1)
        # A second face's normal sets the turn exactly, where the polytope is a box or a prism.
        pairs = [
            (a, side / size)
            for a, b in combinations(largest, 2)
            if (size := np.linalg.norm(side := np.cross(a, b))) > 0.5
        ]
        exact = np.array([np.c_[np.cross(y, z), y, z] for z, y in pairs]).reshape(-1, 3, 3)
        turned = (frames_along(largest)[:, None] @ turns).reshape(-1, 3, 3)
        return _tightest(self.vertices, np.vstack([np.eye(3)[None], exact, turned]))[0]


def bounding_boxes(hulls: Sequence[Convex]) -> list[tuple[Pose, Floats]]:
    """A few boxes that together contain the hulls, each as its pose and half extents (3,)."""
    groups = {n: (each.vertices, *_tightest(each.vertices, each.box_rotation[None])) for n, each in enumerate(hulls)}

    def joined(a: int, b: int) -> tuple[float, tuple[Floats, Floats, float]]:
        points = np.vstack([groups[a][0], groups[b][0]])
        rotation, volume = _tightest(points, np.array([np.eye(3), groups[a][1], groups[b][1]]))
        return volume / (groups[a][2] + groups[b][2]), (points, rotation, volume)

    pairs = {pair: joined(*pair) for pair in combinations(groups, 2)}
    while pairs and pairs[best := min(pairs, key=lambda pair: pairs[pair][0])][0] < MERGED_VOLUME:
        groups[best[0]] = pairs[best][1]
        del groups[best[1]]
        pairs = {pair: joined(*pair) if best[0] in pair else pairs[pair] for pair in combinations(groups, 2)}
    return [box_around(points, rotation) for points, rotation, _ in groups.values()]


def box_around(points: Floats, rotation: Floats) -> tuple[Pose, Floats]:
    """The pose and half extents (3,) of the least box of this rotation that contains `points` (n, 3)."""
    lowest, highest = (points @ rotation).min(axis=0), (points @ rotation).max(axis=0)
    return Pose(rotation @ (lowest + highest) / 2, rotation), (highest - lowest) / 2


def _tightest(points: Floats, rotations: Floats) -> tuple[Floats, float]:
    """The rotation whose box has least volume, and that volume. Among near equals, the first."""
    volumes = np.ptp(points @ rotations, axis=1).prod(axis=1)
    best = (volumes < 1.03 * volumes.min()).argmax()
    return rotations[best], float(volumes[best])
