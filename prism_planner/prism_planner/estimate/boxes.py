"""A few upright boxes that together contain many points. A box is its middle, its yaw and its half extents, (7,)."""

from itertools import product

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from prism_core.pose import Array, Floats, Pose, turn
from prism_core.solids import Solids

YAWS = np.arange(0, np.pi / 2, np.pi / 24)
CUTS = np.array([0.2, 0.35, 0.5, 0.65, 0.8])  # shares of a box's length
ROOM = 0.015  # m by which a box counts as larger, as the arms must keep off it: so a thin sheet has a volume
WORTH = 0.04, 0.0001  # a cut must save this share of a box's volume, and so many m³


def solids_of(boxes: Floats, rounding: float = 0.0) -> Solids:
    """From (n, 7), each grown by so many metres."""
    rotations = np.reshape([turn("z", yaw) for yaw in boxes[:, 3]], (-1, 3, 3))
    return Solids(Pose(boxes[:, :3], rotations), boxes[:, 4:], np.full(len(boxes), rounding))


def clusters(points: Floats, reach: float) -> Array:
    """(n,) the same number for points (n, 3) that are joined by steps of at most `reach` metres."""
    tree = KDTree(points)
    return connected_components(tree.sparse_distance_matrix(tree, reach, output_type="coo_matrix"), directed=False)[1]


def boxes_around(groups: list[Floats], most: int) -> Floats:
    """(n, 7) for groups of points (m, 3): a box each, cut where that saves room, or merged if there are too many."""
    while len(groups) > most:
        middles = np.array([each.mean(axis=0) for each in groups])
        apart, nearest = (each[:, 1] for each in KDTree(middles).query(middles, 2))
        pair = {first := int(apart.argmin()), int(nearest[first])}
        groups = [np.vstack([groups[n] for n in pair]), *(each for n, each in enumerate(groups) if n not in pair)]
    cuts = [_best_cut(each) for each in groups]
    while len(groups) < most and cuts and cuts[best := int(np.argmax([saved for saved, _ in cuts]))][0] > 0:
        group, side = groups.pop(best), cuts.pop(best)[1]
        groups += (halves := [group[side], group[~side]])
        cuts += map(_best_cut, halves)
    return np.reshape([_box(each) for each in groups], (-1, 7))


def _box(points: Floats) -> Floats:
    turned = (points[:, 0] + 1j * points[:, 1]) * np.exp(-1j * YAWS[:, None])
    best = ((np.ptp(turned.real, axis=1) + ROOM) * (np.ptp(turned.imag, axis=1) + ROOM)).argmin()
    within = np.stack([turned[best].real, turned[best].imag, points[:, 2]])
    low, high = within.min(axis=1), within.max(axis=1)
    return np.r_[turn("z", YAWS[best]) @ (low + high) / 2, YAWS[best], (high - low) / 2]


def _best_cut(points: Floats, deep: bool = True) -> tuple[float, Array]:
    """What it saves beyond the least that is worth it, m³, and which points lie on one side.

    With `deep`, one counts that only lets the next one save, as the first cut of an arch does.
    """
    box = _box(points)
    within, whole = (points - box[:3]) @ turn("z", box[3]), float(np.prod(2 * (box[4:] + ROOM)))
    best: tuple[float, Array] = 0.0, np.zeros(len(points), bool)
    for axis in np.flatnonzero(box[4:] > ROOM):
        ordered = within[within[:, axis].argsort(kind="stable")]
        volumes = [
            (np.maximum.accumulate(each) - np.minimum.accumulate(each) + 2 * ROOM).prod(axis=1)
            for each in (ordered, ordered[::-1])
        ]
        for place in (2 * CUTS - 1) * box[4 + axis]:
            count = int(np.searchsorted(ordered[:, axis], place))
            saved = whole - volumes[0][count - 1] - volumes[1][len(points) - count - 1]
            if saved - max(WORTH[0] * whole, WORTH[1]) > best[0]:
                best = saved - max(WORTH[0] * whole, WORTH[1]), within[:, axis] < place
    if deep and not best[0] and whole > 4 * WORTH[1]:
        for axis, sign in product(np.flatnonzero(box[4:] > ROOM), (1, -1)):
            rest = sign * within[:, axis] < box[4 + axis] - ROOM
            best = max(best, (_best_cut(points[rest], deep=False)[0], rest), key=lambda each: each[0])
    return best
