"""Finds the links of an arm that need no checking against each other, by sampling its joints' ranges."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.optimize import nnls

from prism_core.pose import Floats, Pose
from prism_core.robot.capsules import DIRECTIONS, Wireframe, as_rows, outermost, outside, principal_axes, slabs
from prism_core.robot.model import Model
from prism_core.robot.robot import Arm

SAMPLES = 600
CLOSE = 0.015  # m; capsules nearer than this hinder the planner
TOUCHING = 0.0005  # m
USUALLY = 0.9  # of the samples


def nested_links(model: Model, shapes: Sequence[Sequence[Wireframe]]) -> tuple[tuple[int, int], ...]:
    """`Model.nested`, given the shapes of the base and of each link, in its own frame.

    A pair is nested if its capsules are close at nearly all angles, so that no plan could part them. It is nested too
    if one link lies between, and the capsules come close at some angles, but the shapes themselves touch at none.
    """
    arm = Arm("left", model, Pose.at())
    lower, upper = arm.ranges
    # Links come nearest at the stops, so some samples lie on them.
    shares = np.clip(np.random.default_rng(0).uniform(-0.05, 1.05, (SAMPLES, arm.joints)), 0, 1)
    frames = [arm.base.repeated(SAMPLES), *arm.chain.frames(lower + shares * (upper - lower))]
    frames = [Pose(np.broadcast_to(each.position, (SAMPLES, 3)), each.rotation) for each in frames]
    rows = [as_rows(each) for each in (model.base, *(link.capsules for link in model.links))]

    nested = []
    for first, second in combinations(range(len(rows)), 2):
        if second - first < 2:
            continue
        relative = frames[first].inverse() @ frames[second]
        close = _gaps(rows[first], rows[second], relative) < CLOSE
        where = Pose(relative.position[close], relative.rotation[close])
        if close.mean() >= USUALLY or (
            second - first == 2 and close.any() and _apart(shapes[first], shapes[second], where)
        ):
            nested.append((first, second))
    return tuple(nested)


def _gaps(fixed: Floats, moved: Floats, poses: Pose) -> Floats:
    """(n,) between two sets of capsules (k, 7), the second at poses (n,) in the first's frame, m."""
    axes = np.linspace(moved[:, :3], moved[:, 3:6], 12)
    points = axes.reshape(-1, 3) @ poses.rotation.mT + poses.position[:, None]
    gaps = outside(points.reshape(-1, 3), fixed).min(axis=0).reshape(len(points), *axes.shape[:2])
    return (gaps - moved[:, 6]).min(axis=(1, 2))


def _apart(fixed: Sequence[Wireframe], moved: Sequence[Wireframe], poses: Pose) -> bool:
    """Whether at each of the poses (n,) no fixed shape touches a moved one."""
    first, second = ([piece for shape in shapes for piece in _pieces(shape)] for shapes in (fixed, moved))
    ends = np.array([(DIRECTIONS @ balls[:, :3].T + balls[:, 3]).max(axis=1) for balls in first])
    for position, rotation in zip(*poses, strict=True):
        for balls in second:
            points, radius = balls[:, :3] @ rotation.T + position, balls[0, 3]
            # Most pairs have a plane between them in one of DIRECTIONS, which is quicker to see.
            gaps = ((DIRECTIONS @ points.T).min(axis=1) - radius - ends).max(axis=1)
            for index in np.flatnonzero(gaps <= TOUCHING):
                if _distance(first[index][:, :3], points) - first[index][0, 3] - radius <= TOUCHING:
                    return False
    return True


def _pieces(shape: Wireframe) -> list[Floats]:
    """Balls (n, 4) for each of a few convex pieces. A mesh is sliced, since its hull may hold the next link."""
    if len(shape.points) < 100:
        return [shape.balls()]
    shares = (0.25, 0.5, 0.75)
    return [outermost(balls) for balls in slabs([shape], principal_axes(shape.balls())[0], shares) if len(balls)]


def _distance(first: Floats, second: Floats) -> float:
    """Between the convex hulls of two sets of points (n, 3): each hull's weights are non-negative and sum to 1."""
    sums = 100 * np.eye(2).repeat([len(first), len(second)], axis=1)
    return float(nnls(np.vstack([np.vstack([first, -second]).T, sums]), [0, 0, 0, 100, 100])[1])
