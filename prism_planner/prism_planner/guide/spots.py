"""Where an object can rest, from the exact shapes of what is there."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import ConvexHull

from prism_core.compound import Compound
from prism_core.pose import Array, Floats, Pose
from prism_planner.guide.rrt import Work
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import State

LEVEL, STEP = 0.985, 0.004  # the cosine of a floor's slope, and m within which two faces are one floor
MOST_FLOORS, CELLS, PLACES = 4, 72, 28  # of one support; and along its longer side, of the map and of the places tried
RIMS = 0.08, 0.2  # m within which a neighbour counts as a rim, and the support itself
HEADROOM = 0.015  # m
LEAST_ROOM, ROOMY = 0.004, 0.035  # m around an object
OVERHANG = 0.012  # m of floor that must lie all around the centre of mass of an object that juts out
CENTRAL = 2.0  # s for each metre from a floor's middle, for the last object that it gets
# For the others, s for each metre that they reach from one corner, along the floor's length and its width.
PACKINGS = [
    weight * np.array([x, y]) * slopes
    for weight, slopes in ((12, (1, 0.5)), (25, (0.5, 1)), (50, (1, 0.25)), (100, (1, 0.6)))
    for x, y in ((1, 1), (-1, -1), (1, -1), (-1, 1))
]


class Thing(NamedTuple):
    """A fixture or an object where it stands."""

    name: str
    shape: Compound
    pose: Pose


def things_around(scene: Scene, now: State) -> list[Thing]:
    """All but the subject and what rides on it."""
    others = [name for name in now.objects if name != now.subject and name not in now.riders]
    fixtures = [Thing(each.name, each.compound, each.pose) for each in scene.cell.fixtures]
    return fixtures + [Thing(name, scene.objects[name].shape, now.poses[name]) for name in others]


def near(shape: Compound, pose: Pose, things: list[Thing], metres: float) -> Iterator[Thing]:
    """Those that may be within so many metres of a shape."""
    centre = pose.apply(shape.ball[0])
    for each in things:
        if np.linalg.norm(each.pose.apply(each.shape.ball[0]) - centre) < shape.ball[1] + each.shape.ball[1] + metres:
            yield each


def in_the_way(shape: Compound, pose: Pose, things: list[Thing], room: float = 0.0) -> str | None:
    """Names one that leaves a shape less `room` than this, m."""
    found = (
        each.name for each in near(shape, pose, things, room) if shape.overlap(pose, each.shape, each.pose) > -room
    )
    return next(found, None)


def rim_height(shape: Compound, pose: Pose, things: list[Thing]) -> float:
    """By how much what stands close around a shape, or what it lies in, rises above its underside, m."""
    centres, lowest, top = pose.apply(shape.corners[0])[:, :2], float(shape.lowest(pose)), 0.0
    for each in near(shape, pose, things, 0.2):
        points, tops = each.pose.apply(each.shape.sparse), each.shape.columns(each.pose, centres.mean(axis=0)[None])[1]
        reach = shape.corners[1].max() + RIMS[bool((abs(tops - lowest) < 2 * STEP).any())]
        close = ((points[:, :2] > centres.min(axis=0) - reach) & (points[:, :2] < centres.max(axis=0) + reach)).all(
            axis=1
        )
        top = points[close, 2].max(initial=top)
    return max(top - lowest, 0.0)


def topples(scene: Scene, name: str, pose: Pose, things: list[Thing]) -> bool:
    """Whether an object that rests at `pose` has no floor on some side of its centre of mass."""
    body = scene.objects[name]
    centre, lowest = pose.apply(body.centre), body.shape.lowest(pose)
    corners = pose.apply(body.shape.outline.vertices)[:, :2]
    rays = np.linspace(centre[:2], corners[ConvexHull(corners).vertices], 8).reshape(-1, 2)
    floors = np.where(scene.cell.on_table(rays) > 0, 0.0, -np.inf)
    for each in near(body.shape, pose, things, 0.01):
        tops = each.shape.columns(each.pose, rays)[1]
        floors = np.maximum(floors, np.where(tops < centre[2], tops, -np.inf).max(axis=1))
    borne = rays[floors > lowest - 0.005] - centre[:2]
    turns = np.sort(np.arctan2(*borne[np.linalg.norm(borne, axis=1) > 1e-6].T))
    return len(turns) < 3 or bool(np.diff(turns, append=turns[0] + 2 * np.pi).max() > np.pi)


def spots_on(
    scene: Scene, now: State, support: Thing, parts: range, rotation: Floats, packing: Floats | None
) -> Work[tuple[Pose, Floats]]:
    """Poses (n,) of the subject on the level faces of some `parts` of a support, and their costs (n,), s.

    It keeps the face down that it has in `rotation`. One of the `PACKINGS` leaves room for more.
    """
    body, things = scene.objects[now.subject], things_around(scene, now)
    frame = _along_its_sides(support)
    footprint = (body.shape.outline.vertices - body.centre) @ rotation.T
    height, own = np.ptp(footprint[:, 2]), _long_side(footprint[:, :2])
    side = np.arctan2(*frame.rotation[1::-1, 0])
    turns = 4 if packing is not None else 8  # the last may lie across a gap
    yaws = np.r_[(side - own + np.arange(turns) * 2 * np.pi / turns + np.pi) % (2 * np.pi) - np.pi, 0]
    rim = footprint[ConvexHull(footprint[:, :2]).vertices] * (1, 1, 0)
    rim = rim[:: len(rim) // 16 + 1]
    rim = np.linspace(rim, np.roll(rim, 1, axis=0), 1 + 24 // len(rim), endpoint=False).reshape(-1, 3)
    footprint = np.vstack([rim, rim[::2] / 2, np.zeros((1, 3))])

    poses, costs, widest = [Pose.stack([])], [np.zeros(0)], 0.0
    for level, corners in _floors(support, parts, frame) if parts else ():
        spacing = max(0.003, (np.ptp(corners, axis=0).max() + 2 * body.shape.ball[1]) / CELLS)
        border = body.shape.ball[1] + spacing
        axes = [np.arange(a - border, b + border, spacing) for a, b in zip(*corners, strict=True)]
        cells = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        xy = frame.apply(np.c_[cells.reshape(-1, 2), np.zeros(cells[..., 0].size)])[:, :2]
        borne = (abs(support.shape.columns(support.pose, xy)[1][:, parts] - level) < STEP).any(axis=1)
        blocked = np.zeros(len(xy), bool)
        for each in things:
            within = np.linalg.norm(xy - each.pose.apply(each.shape.ball[0])[:2], axis=1) < each.shape.ball[1]
            bottoms, tops = each.shape.columns(each.pose, xy[within])
            blocked[within] |= ((tops > level + 1.5 * STEP) & (bottoms < level + height + HEADROOM)).any(axis=1)
            yield
        room, floor = (_distances(mask.reshape(cells.shape[:2]), spacing) for mask in (blocked, ~borne))
        widest = max(widest, floor.max())
        if floor.max() < OVERHANG < widest:  # a bin's rim is no place
            continue
        stride = max(1, round(np.ptp(corners, axis=0).max() / spacing / PLACES))
        places = np.argwhere(floor[::stride, ::stride] > min(OVERHANG, 0.9 * floor.max())) * stride
        for yaw in yaws if len(places) else ():
            offsets = (footprint @ (Pose.at(yaw=yaw).rotation.T @ frame.rotation))[:, :2] / spacing
            under = tuple((places[:, None] + offsets.round().astype(int)).clip(0, np.subtract(room.shape, 1)).T)
            around, inside = room[under].min(axis=0), floor[under].min(axis=0)
            place = cells[tuple(places.T)]
            if packing is None:
                away = CENTRAL * np.linalg.norm(place - corners.mean(axis=0), axis=1)
            else:
                away = place @ packing + spacing * (offsets @ packing).max() - (corners * packing).min(axis=0).sum()
            cost = 2 * (1 - around / ROOMY).clip(0) ** 2 + 0.5 * (1 - inside / 0.015).clip(0) + away + 0.1 * abs(yaw)
            cost += (inside <= 0) * (2 + away.max() * (packing is not None))
            turned, fitting = Pose.at(yaw=yaw).rotation @ rotation, around > LEAST_ROOM
            origin = Pose(-turned @ body.centre, turned)
            positions = frame.apply(np.c_[place[fitting], np.full(fitting.sum(), level - body.shape.lowest(origin))])
            poses.append(Pose(positions + origin.position, np.broadcast_to(turned, (len(positions), 3, 3))))
            costs.append(cost[fitting])
    every = np.concatenate(costs)
    return Pose.joined(poses), every - every.min(initial=np.inf)


def _along_its_sides(support: Thing) -> Pose:
    """A frame on the table under it."""
    points = support.pose.apply(support.shape.outline.vertices)[:, :2]
    return Pose.at((*support.pose.position[:2], 0), _long_side(points))


def _long_side(points: Floats) -> float:
    """The direction of the rectangle of least area around points (n, 2), rad."""
    hull = points[ConvexHull(points).vertices]
    angles = np.arctan2(*(hull - np.roll(hull, 1, axis=0))[:, ::-1].T)
    along, across = (np.ptp(hull @ [np.cos(each), np.sin(each)], axis=0) for each in (angles, angles + np.pi / 2))
    best = (along * across).argmin()
    return float(angles[best] + np.pi / 2 * (across[best] > 1.05 * along[best]) + 0.1) % np.pi - 0.1


def _floors(support: Thing, parts: range, frame: Pose) -> list[tuple[float, Floats]]:
    """The heights of its largest level faces, each with the least and the most x and y (2, 2) in `frame`."""
    hulls, seen = [support.shape.hulls[n] for n in parts], frame.inverse() @ support.pose
    level = np.concatenate([hull.normals @ seen.rotation[2] > LEVEL for hull in hulls])
    triangles = seen.apply(np.vstack([hull.triangles for hull in hulls])[level])
    areas, heights, found = (
        np.concatenate([hull.areas for hull in hulls])[level],
        triangles[..., 2].mean(axis=1),
        list[tuple[float, Floats]](),
    )
    while len(found) < MOST_FLOORS and areas.sum() > 1e-4:
        same = abs(heights - heights[areas.argmax()]) < STEP
        xy = triangles[same, :, :2].reshape(-1, 2)
        found.append(
            (float(np.average(heights[same], weights=areas[same])), np.array([xy.min(axis=0), xy.max(axis=0)]))
        )
        areas = areas * ~same
    return found


def _distances(mask: Array, spacing: float) -> Floats:
    """From each cell to the nearest of those in `mask`, m."""
    return (distance_transform_edt(~mask) - 0.5).clip(0) * spacing if mask.any() else np.ones(mask.shape)
