"""The shape of an object, a fixture or an obstacle: a union of convex parts, in its own frame."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from typing import Protocol

import numpy as np

from prism_core.convex import Convex, bounding_boxes, box_around, directions
from prism_core.pose import Array, Floats, Pose
from prism_core.solids import Solids

SIGNS = np.array(list(product((-1.0, 1.0), repeat=3)))
RING = np.array([(np.cos(angle), np.sin(angle), 0) for angle in np.arange(32) * np.pi / 16])
BALL = directions(200)
THIN = 0.015  # m of radius, up to which one box stands for a cylinder
FOOTPRINT = np.array(list(product(np.linspace(0.08, 0.92, 5), repeat=2)))  # shares of the extents, seen from above
NEARBY = 0.05  # m, beyond which a gap is not measured
SUNK = 0.012  # m; an object that seems deeper than this in another is beside it or around it, and not on it


class Part(Protocol):
    """As `settings.shapes.Geom`."""

    @property
    def pose(self) -> Pose:
        """Where it stands."""

    @property
    def points(self) -> Floats:
        """(n, 3) a convex part's vertices."""

    @property
    def shape(self) -> str | None:
        """Its kind."""

    size: tuple[float, float, float] | None
    radius: float | None
    length: float | None


class Compound:
    """Exact but for curved parts, whose polytopes lie within a hundredth of their radius."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts

    @cached_property
    def hulls(self) -> list[Convex]:
        """One for each part."""
        cores = [*map(_core, self.parts)]
        return [Convex((points[:, None] + r * BALL).reshape(-1, 3) if r else points) for points, r in cores]

    @cached_property
    def solids(self) -> Solids:
        """Rounded boxes that contain it, for the planner's clearances. Boxes, spheres and capsules are exact."""
        plain = [each for each in self.parts if each.shape not in ("cylinder", "convex")]
        half = [np.array(each.size or (0, 0, each.length or 0)) / 2 for each in plain]
        boxes = [(each.pose, extents) for each, extents in zip(plain, half, strict=True)]
        for each in self.parts:
            if each.shape == "cylinder" and each.radius and each.length:
                turns, share = (1, 1) if each.radius <= THIN else (3, 0.5)
                extents = np.array([each.radius, share * each.radius, each.length / 2])
                boxes += [(each.pose @ Pose.at(yaw=turn * np.pi / 3), extents) for turn in range(turns)]
        boxes += bounding_boxes([self.hulls[n] for n, each in enumerate(self.parts) if each.shape == "convex"])
        radii = np.r_[[each.radius or 0.0 for each in plain], np.zeros(len(boxes) - len(plain))]
        return Solids(Pose.stack([pose for pose, _ in boxes]), np.reshape([each for _, each in boxes], (-1, 3)), radii)

    @cached_property
    def outline(self) -> Convex:
        """The hull of the whole."""
        return Convex(np.vstack([each.vertices for each in self.hulls]))

    @cached_property
    def bounds(self) -> Solids:
        """One box that contains it."""
        pose, half = box_around(self.outline.vertices, self.outline.box_rotation)
        return self.solids if len(self.solids.radius) == 1 else Solids(pose.repeated(1), half[None], np.zeros(1))

    @cached_property
    def corners(self) -> tuple[Floats, Floats]:
        """Centres (n, 3) and radii (n,) of balls, mostly points, whose hull is its own."""
        cores = [*map(_core, self.parts)]
        sharp = [points for points, radius in cores if not radius]
        cores = [each for each in cores if each[1]] + ([(Convex(np.vstack(sharp)).vertices, 0.0)] if sharp else [])
        return np.vstack([each for each, _ in cores]), np.concatenate([np.full(len(each), r) for each, r in cores])

    def extent(self, pose: Pose) -> Floats:
        """(2, 3) its least and its most x, y and z at a `pose`."""
        centres, radii = pose.apply(self.corners[0]), self.corners[1][:, None]
        return np.array([(centres - radii).min(axis=0), (centres + radii).max(axis=0)])

    @cached_property
    def ball(self) -> tuple[Floats, float]:
        """The centre and radius of a ball that contains it."""
        (centres, radii), centre = self.corners, self.extent(Pose.at()).mean(axis=0)
        return centre, float((np.linalg.norm(centres - centre, axis=1) + radii).max())

    @cached_property
    def even_mass(self) -> tuple[Floats, Floats]:
        """Its centre of mass (3,), and its inertia about that for each kilogram (3, 3), at even density."""
        moments = np.sum([each.moments for each in self.hulls], axis=0)
        centre = moments[3, :3] / moments[3, 3]
        spread = moments[:3, :3] / moments[3, 3] - np.outer(centre, centre)
        return centre, np.trace(spread) * np.eye(3) - spread

    def lowest(self, pose: Pose) -> Array:
        """The height (...) of its lowest point at poses (...)."""
        centres, radii = self.corners
        return pose.position[..., 2] + (pose.rotation[..., 2, :] @ centres.T - radii).min(axis=-1)

    def highest(self, pose: Pose) -> Floats:
        """The same of its top."""
        return -self.lowest(Pose(-pose.position, -pose.rotation))

    def depths(self, points: Floats) -> Floats:
        """(n, parts) how far inside each part the `points` (n, 3) are, m. Outside, it never overstates the gap."""
        planes, firsts = self._planes
        return -np.maximum.reduceat(planes[:, :3] @ points.T + planes[:, 3:], firsts).T

    def spans(self, origins: Floats, direction: Floats) -> tuple[Floats, Floats]:
        """How far along lines each part begins and ends, (n, parts) m: inf and -inf where a line misses it.

        The lines pass through `origins` (n, 3), in one unit `direction` (3,) or each in its own (n, 3).
        """
        planes, firsts = self._planes
        rates = planes[:, :3] @ np.atleast_2d(direction).T
        rates = np.where(abs(rates) < 1e-9, 1e-9, rates)
        meets = -(planes[:, :3] @ origins.T + planes[:, 3:]) / rates
        begins = np.maximum.reduceat(np.where(rates < 0, meets, -np.inf), firsts).T
        ends = np.minimum.reduceat(np.where(rates > 0, meets, np.inf), firsts).T
        return np.where(begins <= ends, begins, np.inf), np.where(begins <= ends, ends, -np.inf)

    def columns(self, pose: Pose, xy: Floats) -> tuple[Floats, Floats]:
        """The heights (n, parts) between which each part lies over the places `xy` (n, 2), with it at `pose`."""
        return self.spans((np.c_[xy, np.zeros(len(xy))] - pose.position) @ pose.rotation, pose.rotation[2])

    def underside(self, pose: Pose) -> Floats:
        """(n, 3) a few points of its underside at `pose`, in from its edges."""
        centres, radii = pose.apply(self.corners[0]), self.corners[1][:, None]
        least, most = (centres - radii).min(axis=0)[:2], (centres + radii).max(axis=0)[:2]
        xy = least + FOOTPRINT * (most - least)
        points = np.c_[xy, self.columns(pose, xy)[0].min(axis=1)]
        lowest = centres[(centres[:, 2] - radii[:, 0]).argmin(), :2]
        inward = lowest + np.clip((least + most) / 2 - lowest, -0.002, 0.002)
        return np.vstack([[*inward, self.lowest(pose)], points[np.isfinite(points[:, 2])]])

    def overlap(self, pose: Pose, other: "Compound", at: Pose) -> float:
        """How deep it is in another shape, m. If they are apart, that is negative, and never overstates the gap."""
        relative, deepest = at.inverse() @ pose, -NEARBY
        for inner, outer, frame in (self, other, relative), (other, self, relative.inverse()):
            points, (centre, radius) = frame.apply(inner.sparse), outer.ball
            near = points[np.linalg.norm(points - centre, axis=1) < radius + NEARBY]
            deepest = outer.depths(near).max(initial=deepest)
        return float(deepest)

    @cached_property
    def sparse(self) -> Floats:
        """(n, 3) some hundreds of points of its surface."""
        return self.surface(max(0.005, (sum(each.areas.sum() for each in self.hulls) / 400) ** 0.5))[0]

    @cached_property
    def dense(self) -> tuple[Floats, Floats]:
        """Its `surface`, fine enough to tell where a finger would touch."""
        return self.surface(max(0.0025, (sum(each.areas.sum() for each in self.hulls) / 30_000) ** 0.5))

    def surface(self, spacing: float) -> tuple[Floats, Floats]:
        """Points (n, 3) about `spacing` apart, on its edges too, and their outward normals: zero on the edges."""
        rng, points, normals = np.random.default_rng(0), [], []
        for hull in self.hulls:
            count = int(hull.areas.sum() / spacing**2) + 1
            rows = np.searchsorted(np.cumsum(hull.areas) / hull.areas.sum(), (np.arange(count) + 0.5) / count)
            edges = _sharp_edges(hull, spacing)
            points += [(rng.dirichlet((1, 1, 1), count)[:, None] @ hull.triangles[rows])[:, 0], edges]
            normals += [hull.normals[rows], 0 * edges]
        every, outward = np.vstack(points), np.vstack(normals)
        chunks = np.array_split(every + 5e-4 * outward, len(every) // 2000 + 1)
        bare = np.concatenate([self.depths(chunk).max(axis=1) < 1e-4 for chunk in chunks])
        return every[bare], outward[bare]

    @cached_property
    def _planes(self) -> tuple[Floats, Array]:
        counts = [len(each.planes) for each in self.hulls]
        return np.vstack([each.planes for each in self.hulls]), np.cumsum(counts) - counts


def gap_below(shape: Compound, pose: Pose, others: Iterable[tuple[str, Compound, Pose, bool]]) -> tuple[float, str]:
    """How far a shape could sink from `pose`, m, and the name of what it would then rest on: "" for the table.

    Each of the `others` is a name, a shape, its pose, and whether that pose is exact.
    """
    gap, support, points = float(shape.lowest(pose)), "", None
    centre, radius = pose.apply(shape.ball[0]), shape.ball[1]
    for name, other, at, exact in others:
        x, y, _ = (at.apply(other.ball[0]) - centre).tolist()
        if x**2 + y**2 > (radius + other.ball[1]) ** 2:
            continue
        points = shape.underside(pose) if points is None else points
        bottoms, tops = other.columns(at, points[:, :2])
        gaps = points[:, 2:] - tops
        beneath = bottoms < 2 * centre[2] - tops if exact else (bottoms < points[:, 2:]) & (gaps > -SUNK)
        if (least := gaps[np.isfinite(gaps) & beneath].min(initial=np.inf)) < gap:
            gap, support = float(least), name
    return gap, support


def _core(part: Part) -> tuple[Floats, float]:
    """Points (n, 3) in the compound's frame, whose hull grown by a radius is the part."""
    ends = np.unique(np.outer((-0.5, 0.5), (0, 0, part.length or 0)) + 0.0, axis=0)
    if part.shape == "cylinder":
        return part.pose.apply((ends[:, None] + RING * (part.radius or 0)).reshape(-1, 3)), 0.0
    points = part.points if part.shape == "convex" else SIGNS * part.size / 2 if part.size else ends
    return part.pose.apply(points), part.radius or 0.0


def _sharp_edges(hull: Convex, spacing: float) -> Floats:
    """(n, 3) the vertices, and points along the edges between two faces."""
    ends = np.stack([hull.triangles, np.roll(hull.triangles, 1, axis=1)], axis=2).reshape(-1, 2, 3)
    middles = ends.mean(axis=1).round(7)
    _, first, edge = np.unique(middles, axis=0, return_index=True, return_inverse=True)
    faces = np.repeat(hull.face_of, 3)
    ends = ends[first[np.unique(edge[faces != faces[first][edge]])]]
    counts = (np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) // spacing).astype(int)
    rows = np.repeat(np.arange(len(ends)), counts)
    shares = (np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows] + 1) / (counts[rows] + 1)
    return np.vstack([hull.vertices, ends[rows, 0] + shares[:, None] * (ends[rows, 1] - ends[rows, 0])])
