"""Finds the links of an arm that need no checking against each other, by sampling its joints' ranges."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from prism_core.pose import Floats, Pose
from prism_core.robot.capsules import DIRECTIONS, Wireframe, as_rows, outermost, outside
from prism_core.robot.model import Model
from prism_core.robot.robot import Arm

SAMPLES = 600
CLOSE = 0.015  # m; capsules nearer than this hinder the planner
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
    """Whether at each of the poses (n,) a plane lies between every fixed shape and every moved one."""
    ends = np.array([(DIRECTIONS @ shape.points.T).max(axis=1) + shape.radius for shape in fixed])
    corners = [outermost(shape.balls()) for shape in moved]
    for position, rotation in zip(*poses, strict=True):
        for balls in corners:
            starts = (DIRECTIONS @ (balls[:, :3] @ rotation.T + position).T - balls[:, 3]).min(axis=1)
            if (starts - ends).max(axis=1).min() <= 0:
                return False
    return True
