"""From point clouds to a few boxes around all that they show besides the arms and what is known.

What a camera has seen is remembered while something hides it, and forgotten once the camera sees through that place.
"""

from bisect import bisect
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from prism_core.errors import InputError
from prism_core.observation import Occupancy
from prism_core.pose import Array, Floats, Pose
from prism_core.settings import Settings
from prism_core.solids import Solids
from prism_planner.estimate.boxes import boxes_around, clusters, solids_of
from prism_planner.estimate.obstacles import GROWN, MOST_BOXES
from prism_planner.scene.hull import hull
from prism_planner.scene.scene import Layout, Scene

VOXEL, ON_TABLE = 0.02, 0.02  # m: a voxel's edge, and the height up to which a point is the table's
LEAST_POINTS, LEAST_VOXELS = 2, 4  # in a voxel, and of a thing: fewer are a camera's speckle
SPARSE = 20_000  # points; a cloud with fewer has been thinned out already, so that one makes a voxel
ADJOINING = 2.2 * VOXEL
SHADOW = 0.02  # m behind a surface, which no camera sees and which are taken to be solid
BINS = 360, 180  # of directions from a camera
THROUGH = 0.04  # m by which a camera must see past a voxel
UNSEEN_FOR = 30.0  # s after which a voxel is forgotten that neither shows nor is hidden
OUTSIDE, GONE = 0.006, 0.1  # the boxes are fitted anew when a voxel is so far outside, m, or this share has gone
HISTORY = 400  # moments
BLIND = 0.01  # of its points, that a cloud must have finite


class _Moment(NamedTuple):
    time: float
    angles: Floats
    poses: Mapping[str, Pose]


class _Voxels(NamedTuple):
    """n of them: each one's index in the grid, the mean of its points, its shadow's end, and when it was seen."""

    keys: Array
    points: Floats
    shadows: Floats
    seen: Floats

    def rows(self, index: Array) -> "_Voxels":
        return _Voxels(*(each[index] for each in self))


NONE = _Voxels(np.zeros(0, int), np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0))


class OccupancyMap:
    """`note` where arms and objects are in each cycle, and `take` each cloud. All times are on the observations' clock.

    Attributes:
        occupancy: For an `Observation`, once each camera has sent a cloud.
    """

    def __init__(self, scene: Scene, layout: Layout, settings: Settings) -> None:
        self._scene, self._layout, self._clouds = scene, layout, settings.clouds
        self._tracked = settings.tracked(scene.objects, layout.obstacles)
        pairs = zip(scene.robot.arms, scene.tools.each, strict=True)
        self._hulls = [hull(arm, tool, grips=True) for arm, tool in pairs]
        largest = max((body.shape.ball[1] for body in scene.objects.values() if not body.mounted), default=0)
        reach = max(arm.model.reach for arm in scene.robot.arms) + max(each.length for each in scene.tools.each)
        self._low = np.r_[scene.bases.position[:, :2].min(axis=0) - reach - largest, ON_TABLE]
        self._counts = ((scene.bases.position.max(axis=0) + reach + largest - self._low) / VOXEL).astype(int)
        self._moments = deque[_Moment](maxlen=HISTORY)
        self._voxels, self._times = [NONE] * len(self._clouds), np.full(len(self._clouds), np.nan)
        self._boxes: Floats = np.zeros((0, 7))
        self._fitted = 0  # voxels, when the boxes were
        self.occupancy: Occupancy | None = None

    def note(self, time: float, angles: Floats, poses: Mapping[str, Pose]) -> None:
        """The joint `angles` (joints,), and the newest `poses` of what is tracked."""
        if self._moments and time < self._moments[-1].time:
            self._moments.clear()
        if not self._moments or time > self._moments[-1].time:
            self._moments.append(_Moment(time, angles, poses))

    def take(self, camera: int, time: float, points: Floats, frame: Pose) -> None:
        """`points` (n, 3) that the camera of this index in `clouds` took at a `time`, in its `frame`.

        Raises InputError for a cloud that shows nothing, or that is from when the arms' place is not known.
        """
        moments, cloud = self._moments, self._clouds[camera]
        if not moments or not moments[0].time - 0.05 <= time <= moments[-1].time + 0.25:
            raise InputError("its stamp is far from those of the joint states")
        count, ranges = len(points), np.einsum("ij,ij->i", points, points)
        points = points[(ranges > 1e-4) & (ranges < 1e4)]  # some drivers send zeros for no return
        if len(points) <= BLIND * count:
            raise InputError("it shows nothing: is the camera covered?")
        fresh = self._voxelised(points @ frame.rotation.T.astype(np.float32) + frame.position, frame.position, time)
        later = min(bisect(moments, time, key=lambda each: each.time), len(moments) - 1)
        # Poses come late, so an object may be where the next few put it.
        around = [moments[n] for n in sorted({max(later - 1, 0), later, min(later + 2, len(moments) - 1)})]
        fresh = fresh.rows(self._from_known(fresh.points, around[:2], around) > cloud.margin)
        if len(fresh.keys):
            group = clusters(fresh.points, ADJOINING)
            fresh = fresh.rows(np.bincount(group)[group] >= LEAST_VOXELS)

        old = self._voxels[camera]
        old = old.rows(~np.isin(old.keys, fresh.keys))
        if len(old.keys):
            beyond = _depths_behind(frame.inverse().apply(old.points), points[::2])
            old = old._replace(seen=np.where(beyond < THROUGH, time, old.seen))
            gone = (beyond >= THROUGH) & (np.isfinite(beyond) | (old.seen < time - UNSEEN_FOR))
            # Just over a floor, there is nothing far enough behind to see through to.
            low = np.minimum(old.points[:, 2], self._scene.fixtures.distance(old.points)) < THROUGH + 2 * VOXEL
            gone |= low & (beyond > -VOXEL) & (beyond < THROUGH)
            old = old.rows(~gone & (self._from_known(old.points, around[-1:], around[-1:]) > 0))
        self._voxels[camera], self._times[camera] = _Voxels(*map(np.concatenate, zip(fresh, old, strict=True))), time
        self._fit(_Voxels(*map(np.concatenate, zip(*self._voxels, strict=True))))
        if np.isfinite(self._times).all():
            self.occupancy = Occupancy(self._times.copy(), self._boxes)

    def _voxelised(self, points: Floats, origin: Floats, time: float) -> _Voxels:
        least, points = LEAST_POINTS if len(points) > SPARSE else 1, points[points[:, 2] > ON_TABLE]
        cells = np.floor((points - self._low) / VOXEL).astype(int)
        within = ((cells >= 0) & (cells < self._counts)).all(axis=1)
        keys = np.ravel_multi_index(tuple(cells[within].T), tuple(self._counts))
        keys, rows, counts = np.unique(keys, return_inverse=True, return_counts=True)
        means = np.stack([np.bincount(rows, each, len(keys)) for each in points[within].T], axis=1) / counts[:, None]
        shadows = means + SHADOW * (means - origin) / np.linalg.norm(means - origin, axis=1, keepdims=True)
        return _Voxels(keys, means, shadows, np.full(len(keys), time)).rows(counts >= least)

    def _from_known(self, points: Floats, arms: list[_Moment], objects: list[_Moment]) -> Floats:
        """(n,) m to the nearest of the arms, objects, fixtures and obstacles, as they were at some moments."""
        scene, layout = self._scene, self._layout
        things = {name: body.solids for name, body in scene.objects.items()}
        things |= {each.name: each.compound.solids for each in layout.obstacles}
        for name, body in scene.objects.items():
            if body.rider:  # it may have slid a little
                things[name] = Solids.joined([things[name], body.rider.solids._replace(radius=np.array([VOXEL]))])
        stated = {**layout.starts, **{each.name: each.pose for each in layout.obstacles}}
        known = [scene.fixtures, *(things[n].carried_by(stated[n]) for n in things if n not in self._tracked)]
        known += [things[n].carried_by(at) for each in objects for n, at in each.poses.items() if n in things]
        gaps = Solids.joined(known).distance(points)
        for moment in arms:
            for arm, shells, angles in zip(
                scene.robot.arms, self._hulls, scene.robot.split(moment.angles), strict=True
            ):
                frames = [arm.base, *arm.chain.frames(angles)]
                ends = np.array([frames[each.link].apply(np.array([each.start, each.end])) for each in shells])
                radii = np.array([each.radius for each in shells])
                gaps = np.minimum(gaps, (_from_segments(points, ends) - radii).min(axis=1))
        return gaps

    def _fit(self, voxels: _Voxels) -> None:
        """Boxes that still serve are kept, so that noise does not have the job looked through again and again."""
        covered = (solids_of(self._boxes, GROWN).distance(voxels.points) < OUTSIDE - GROWN / 2).all()
        if covered and len(voxels.keys) >= (1 - GONE) * self._fitted and self._each_is_filled(voxels.points):
            return
        group = clusters(voxels.points, ADJOINING) if len(voxels.keys) else np.zeros(0, int)
        groups = [np.vstack([voxels.points[group == n], voxels.shadows[group == n]]) for n in np.unique(group)]
        boxes = boxes_around(groups, MOST_BOXES)
        self._boxes, self._fitted = boxes[np.lexsort(boxes[:, :3].T.round(1))], len(voxels.keys)

    def _each_is_filled(self, points: Floats) -> bool:
        return all((solids_of(box[None]).distance(points) < VOXEL).any() for box in self._boxes)


def _from_segments(points: Floats, ends: Floats) -> Floats:
    """(n, m) from points (n, 3) to segments (m, 2, 3)."""
    start, way = ends[:, 0], ends[:, 1] - ends[:, 0]
    lengths, along = (way**2).sum(axis=1) + 1e-12, points @ way.T - (start * way).sum(axis=1)
    share = (along / lengths).clip(0, 1)
    squared = (points**2).sum(axis=1)[:, None] - 2 * points @ start.T + (start**2).sum(axis=1)
    return np.sqrt((squared - 2 * share * along + share**2 * lengths).clip(0))


def _depths_behind(places: Floats, points: Floats) -> Floats:
    """(n,) how far past `places` (n, 3) a camera sees, by its `points`, m. Infinite where it has no return."""

    def polar(each: Floats) -> tuple[Array, Floats]:
        # The poles lie along y, where neither an optical frame nor a body's frame looks.
        ranges = np.sqrt(np.einsum("ij,ij->i", each, each)) + 1e-9
        around, up = np.arctan2(each[:, 0], each[:, 2]) / (2 * np.pi) + 0.5, np.arccos(each[:, 1] / ranges) / np.pi
        return (around * (BINS[0] - 1)).astype(int) * BINS[1] + (up * (BINS[1] - 1)).astype(int), ranges

    nearest, (bins, ranges) = np.full(BINS[0] * BINS[1], np.inf, points.dtype), polar(places)
    np.minimum.at(nearest, *polar(points))
    return nearest[bins] - ranges
