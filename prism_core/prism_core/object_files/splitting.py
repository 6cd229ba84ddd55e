"""Splits a mesh into convex parts, by trimesh's plane cuts.

The cuts run along the mesh's own faces where they can, so the walls of a bin and the bore of a hole stay where they
are. docs/benchmarks.md compares CoACD and V-HACD.
"""

import heapq
from itertools import count
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from prism_core.cache import remembered
from prism_core.pose import Array, Floats

MOST_CUTS, MOST_VERTICES = 40, 128  # of a mesh, and of each part
DRAWN, SCANNED = 0.0001, 0.003  # m by which a hull may stand off the surface: up to `SCAN` triangles, and beyond
SCAN, PROBES = 3000, 400
NEARLY_CONVEX = 0.85  # of its hull's volume, from which a mesh with shallow dents is taken for a simplified hull
FLAT_SHARE = 0.02  # of the area of a hollow, from which a face in it is worth a cut of its own
THICKNESS = 0.001  # m, of a part that is only a patch of surface

Piece = tuple[Floats, Array]  # vertices and faces


def convex_parts(vertices: Floats, faces: Array) -> list[Floats]:
    """The vertices (n, 3) of each. They are cached by the mesh's content."""
    vertices, faces = np.array(vertices, float), np.array(faces, int)
    inputs = vertices.tobytes() + faces.tobytes() + Path(__file__).read_bytes()
    return remembered("meshes", inputs, lambda: _split(vertices, faces))


def _split(vertices: Floats, faces: Array) -> list[Floats]:
    mesh = trimesh.Trimesh(vertices, faces)
    if mesh.volume < 0:
        mesh.invert()
    tolerance, order = DRAWN if len(faces) <= SCAN else SCANNED, count()
    # Shapes that were exported side by side, or that overlap, need no cut between them.
    shells = trimesh.graph.connected_components(mesh.face_adjacency, nodes=np.arange(len(mesh.faces)), engine="scipy")
    closed = mesh.is_watertight and len(shells) <= MOST_CUTS
    waiting: list[tuple[float, int, Piece, Floats, tuple[Floats, Floats] | None]] = []

    def add(piece: Piece) -> None:
        if len(piece[1]) and (examined := _examined(piece, tolerance)):
            depth, hull, cut = examined
            heapq.heappush(waiting, (-depth, next(order), piece, hull, cut))

    for some in shells if closed else [slice(None)]:
        add((np.asarray(mesh.vertices), np.asarray(mesh.faces[some])))
    if (
        len(waiting) == 1
        and -waiting[0][0] < 2 * SCANNED
        and mesh.volume > NEARLY_CONVEX * ConvexHull(waiting[0][3]).volume
    ):
        waiting[0] = (*waiting[0][:-1], None)
    for _ in range(MOST_CUTS if tolerance == DRAWN else MOST_CUTS // 2):
        if (cut := waiting[0][-1]) is None:
            break
        piece = heapq.heappop(waiting)[2]
        for side in (1, -1):
            add(trimesh.intersections.slice_faces_plane(*piece, side * cut[1], cut[0])[:2])
    return [hull[ConvexHull(hull, qhull_options=f"TA{MOST_VERTICES - 4} Qt").vertices] for *_, hull, _ in waiting]


def _examined(piece: Piece, tolerance: float) -> tuple[float, Floats, tuple[Floats, Floats] | None] | None:
    """How deep its deepest hollow is, its hull's vertices, and a point and a normal to cut it by. None for a sliver."""
    triangles = piece[0][piece[1]]
    crossed = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    areas = np.linalg.norm(crossed, axis=1) / 2
    if areas.sum() < 1e-6:
        return None
    points, normals = piece[0][np.unique(piece[1][areas > 1e-11])], crossed / np.maximum(2 * areas, 1e-18)[:, None]
    centred = points - points.mean(axis=0)
    if np.ptp(centred @ (thinnest := np.linalg.eigh(centred.T @ centred)[1][:, 0])) < tolerance / 2:
        points = np.vstack([points, points - THICKNESS * thinnest * np.copysign(1, thinnest @ crossed.sum(axis=0))])
    if np.linalg.matrix_rank(points - points[0], tol=1e-5) < 3:
        return None
    hull, rows = ConvexHull(points), np.flatnonzero(areas > 1e-9)
    if len(rows) > PROBES:
        rows = np.searchsorted(np.cumsum(areas) / areas.sum(), (np.arange(PROBES) + 0.5) / PROBES)
        areas = np.ones_like(areas)
    centres = triangles[rows].mean(axis=1)
    # Along its normal, since a face that meets a cut lies near that side of the hull however hollow it is.
    gaps, rates = -(centres @ hull.equations[:, :3].T + hull.equations[:, 3]), normals[rows] @ hull.equations[:, :3].T
    depths = np.where(rates > 0.3, gaps / np.maximum(rates, 0.3), np.inf).min(axis=1, initial=1)
    if not (hollow := depths > tolerance).any():
        return 0.0, points[hull.vertices], None
    centres, normals, areas, depths = centres[hollow], normals[rows][hollow], areas[rows][hollow], depths[hollow]
    coplanar = (normals @ normals.T > 0.9999) & (abs(normals @ centres.T - (normals * centres).sum(1)[:, None]) < 1e-5)
    curved = ((normals @ normals.T > 0.9) & (normals @ normals.T < 0.9999)).any(axis=1)
    shares = coplanar @ areas / areas.sum() * ~curved
    if shares.max() >= FLAT_SHARE and tolerance == DRAWN:
        cut = centres[shares.argmax()], normals[shares.argmax()]
    else:  # a curved hollow is halved, across the way in which its faces differ most
        weights = areas * depths / (areas @ depths)
        spread = normals - weights @ normals
        cut = weights @ centres, np.linalg.eigh(spread.T * weights @ spread)[1][:, -1]
    return float(depths.max()), points[hull.vertices], cut
