"""Fits capsules that contain a link's shapes. Lengths are in m.

Capsules are rows of seven numbers here: two ends and a radius. A link is cut into pieces by parallel planes, and each
piece's corners are put inside one capsule. That is convex, so it then contains the whole piece.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import ConvexHull

from prism_core.pose import Array, Floats, Pose
from prism_core.robot.model import Capsule

SHORTEST = 0.002  # the distance between segments divides by their lengths
MOST = 3  # capsules for a link
WORTH = 0.8  # every capsule costs the planner time, so one more must shrink the volume to this share
FINEST = 5000  # triangles; a finer mesh counts as its convex hull


def _directions(count: int) -> Floats:
    height, turn = 1 - (2 * np.arange(count) + 1) / count, np.pi * (3 - 5**0.5) * np.arange(count)
    spiral = np.c_[np.sqrt(1 - height**2)[:, None] * np.c_[np.cos(turn), np.sin(turn)], height]
    return np.vstack([np.eye(3), -np.eye(3), spiral])


DIRECTIONS = _directions(250)  # (n, 3) unit vectors: the axes, and others spread evenly


class Wireframe(NamedTuple):
    """A solid, given by its `points` (n, 3) and the `edges` (m, 2) between them, and grown by `radius`."""

    points: Floats
    edges: Array
    radius: float = 0.0

    @classmethod
    def of_mesh(cls, points: Floats, faces: Array | None = None) -> "Wireframe":
        """From triangles (n, 3) of indices, or without them, the points' convex hull."""
        if faces is None or len(faces) > FINEST:
            faces = ConvexHull(points, qhull_options="QJ").simplices
        used, faces = np.unique(faces, return_inverse=True)
        edges = faces.reshape(-1, 3)[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        return cls(np.array(points[used], float), np.unique(np.sort(edges), axis=0))

    @classmethod
    def of_capsule(cls, radius: float, half_length: float) -> "Wireframe":
        """Along z. With no length it is a sphere."""
        return cls(np.outer([-half_length, half_length], [0.0, 0, 1]), np.array([[0, 1]]), radius)

    @classmethod
    def of_cylinder(cls, radius: float, half_length: float, sides: int = 32) -> "Wireframe":
        """The prism round one that lies along z."""
        turn = np.linspace(0, 2 * np.pi, sides, endpoint=False)
        ring = radius / np.cos(np.pi / sides) * np.c_[np.cos(turn), np.sin(turn)]
        return cls.of_mesh(np.vstack([np.c_[ring, np.full(sides, z)] for z in (-half_length, half_length)]))

    @classmethod
    def of_ellipsoid(cls, radii: Floats) -> "Wireframe":
        """A polyhedron round one."""
        return cls.of_mesh(radii * DIRECTIONS / -ConvexHull(DIRECTIONS).equations[:, 3].max())

    def placed(self, pose: Pose) -> "Wireframe":
        """The same in the frame that `pose` is given in."""
        return self._replace(points=pose.apply(self.points))

    def balls(self) -> Floats:
        """(n, 4) centres and radii, whose convex hull contains it."""
        return np.c_[self.points, np.full(len(self.points), self.radius)]

    def slab(self, axis: Floats, low: float, high: float) -> Floats:
        """The same for its part between two planes, at these distances along `axis`."""
        along, balls = self.points @ axis, self.balls()
        kept = [balls[(low <= along) & (along <= high)]]
        for level in low, high:
            above = along > level
            first, second = self.edges[above[self.edges[:, 0]] != above[self.edges[:, 1]]].T
            share = (level - along[first]) / (along[second] - along[first])
            kept.append(balls[first] + share[:, None] * (balls[second] - balls[first]))
        return np.vstack(kept)


def outside(points: Floats, capsules: Floats) -> Floats:
    """How far points (n, 3) are outside each of the capsules (k, 7): (k, n), negative inside."""
    offsets, axes = points - capsules[:, None, :3], (capsules[:, 3:6] - capsules[:, :3])[:, None]
    along = np.clip((offsets @ axes.mT) / (axes @ axes.mT + 1e-18), 0, 1)
    return np.linalg.norm(offsets - along * axes, axis=-1) - capsules[:, 6:]


def as_rows(capsules: Sequence[Capsule]) -> Floats:
    """(k, 7)."""
    return np.array([[*each.start, *each.end, each.radius] for each in capsules])


def volume(capsules: Floats) -> float:
    """Of capsules (k, 7), with overlaps counted twice, m³."""
    lengths, radii = np.linalg.norm(capsules[:, 3:6] - capsules[:, :3], axis=1), capsules[:, 6]
    return float(np.pi * radii**2 @ (lengths + 4 / 3 * radii))


def outermost(balls: Floats) -> Floats:
    """Those of balls (n, 4) that reach furthest in one of DIRECTIONS."""
    return balls[np.unique((DIRECTIONS @ balls[:, :3].T + balls[:, 3]).argmax(axis=1))]


def fit(shapes: Sequence[Wireframe]) -> tuple[Capsule, ...]:
    """A few capsules of small volume that contain the shapes."""
    balls = np.vstack([shape.balls() for shape in shapes])
    reach = 0.5 * np.ptp(balls[:, :3], axis=0).min() + balls[:, 3].max()
    box = balls[:, :3].min(axis=0) - reach, balls[:, :3].max(axis=0) + reach
    probes = np.random.default_rng(0).uniform(*box, (2000, 3))

    def merit(pieces: list[Floats]) -> float:
        rows = np.array([_guess(outermost(piece)) for piece in pieces])
        inside = outside(probes, rows) < 0  # so that overlaps count once
        return volume(rows) * (inside.any(axis=0).sum() + 1) / (inside.sum() + 1) / WORTH ** len(rows)

    return enclose(min(cuts(shapes), key=merit), volume)


def enclose(pieces: list[Floats], cost: Callable[[Floats], float]) -> tuple[Capsule, ...]:
    """A capsule round each piece, given as balls (n, 4). Together they minimise `cost` of rows (k, 7), locally."""
    rows = np.array([_guess(outermost(piece)) for piece in pieces])
    choices = [_containing(each, pieces) for each in (rows, _polished(rows, pieces, cost)) if np.isfinite(each).all()]
    return tuple(Capsule(tuple(row[:3]), tuple(row[3:6]), row[6]) for row in min(choices, key=cost).tolist())


def cuts(shapes: Sequence[Wireframe]) -> list[list[Floats]]:
    """Ways of dividing the shapes into up to MOST pieces, each given as balls (n, 4)."""
    each = [shape.balls() for shape in shapes]
    ways = [[np.vstack(each)]] + [each] * (1 < len(each) <= MOST)
    if 2 < len(each) <= 2 * MOST:
        ways += [[balls, np.vstack(each[:n] + each[n + 1 :])] for n, balls in enumerate(each)]
    for rank, axis in enumerate(principal_axes(outermost(np.vstack(each)))):
        for shares in [(0.5,)] + [(0.25,), (0.75,), (0.25, 0.75), (0.35, 0.65)] * (rank == 0):
            ways.append(slabs(shapes, axis, shares))
    return [pieces for pieces in ways if all(map(len, pieces))]


def slabs(shapes: Sequence[Wireframe], axis: Floats, shares: Sequence[float]) -> list[Floats]:
    """The shapes as pieces, each given as balls (n, 4), when cut at these shares of their extent along `axis`."""
    along = np.concatenate([shape.points @ axis for shape in shapes])
    levels = [-np.inf, *(along.min() + np.ptp(along) * np.array(shares)), np.inf]
    return [np.vstack([shape.slab(axis, *ends) for shape in shapes]) for ends in pairwise(levels)]


def principal_axes(balls: Floats) -> Floats:
    """(3, 3) of balls (n, 4), as rows, the longest first."""
    offsets = balls[:, :3] - balls[:, :3].mean(axis=0)
    return np.linalg.eigh(offsets.T @ offsets)[1].T[::-1]


def _guess(balls: Floats) -> Floats:
    """(7,) the least of a few capsules round balls (n, 4), along their principal axes or the frame's."""
    frames = np.array(
        [np.roll(axes, shift, axis=0) for axes in (principal_axes(balls), np.eye(3)) for shift in (0, 1, 2)]
    )
    local = balls[:, :3] @ frames.mT
    middle = (local.min(axis=1) + local.max(axis=1)) / 2
    along, off = local[..., 0] - middle[:, :1], np.linalg.norm(local[..., 1:] - middle[:, None, 1:], axis=-1)
    radii = np.outer([1, 1.04, 1.1, 1.25], (off + balls[:, 3]).max(axis=1))
    slack = np.sqrt(np.maximum((radii[..., None] - balls[:, 3]) ** 2 - off**2, 0))
    low, high = (along + slack).min(axis=-1), (along - slack).max(axis=-1)
    best = np.unravel_index((radii**2 * (np.maximum(high - low, 0) + 4 / 3 * radii)).argmin(), radii.shape)
    ends = middle[best[1]] + np.outer([low[best], high[best]], [1, 0, 0])
    return np.append(ends @ frames[best[1]], radii[best])


def _polished(rows: Floats, pieces: list[Floats], cost: Callable[[Floats], float]) -> Floats:
    """The capsules at the nearest minimum of `cost` at which each still holds its piece's outermost balls."""
    corners, size, first = [outermost(piece) for piece in pieces], rows[:, 6].max(), cost(rows)

    def room(flat: Floats) -> Floats:
        pairs = zip(corners, size * flat.reshape(-1, 1, 7), strict=True)
        return np.concatenate([-outside(balls[:, :3], row)[0] - balls[:, 3] for balls, row in pairs]) / size

    found = minimize(
        lambda flat: cost(size * flat.reshape(-1, 7)) / first,
        rows.ravel() / size,
        method="SLSQP",
        constraints={"type": "ineq", "fun": room},
        options={"maxiter": 40, "ftol": 1e-4},
    )
    return size * found.x.reshape(-1, 7)


def _containing(rows: Floats, pieces: list[Floats]) -> Floats:
    """Rounded to 0.1 mm, at least SHORTEST long, and each just wide enough for all of its piece."""
    rows = rows.copy()
    for row, balls in zip(rows, pieces, strict=True):
        if np.linalg.norm(row[3:6] - row[:3]) < SHORTEST:
            row[:6] = ((row[:3] + row[3:6]) / 2 + np.outer([-0.5, 0.5], [0, 0, SHORTEST])).ravel()
        row[:] = *row[:6].round(4) + 0, 0
        row[6] = np.ceil(1e4 * (outside(balls[:, :3], row[None])[0] + balls[:, 3]).max()) / 1e4
    return rows
