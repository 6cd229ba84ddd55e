"""How an object is set down that has turned or slid between the fingers."""

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_planner.scene.hull import tip_corners
from prism_planner.scene.state import State
from prism_planner.tasks.steps.search import Search

UNDER_FINGERS, MOST_DROP = 0.0045, 0.004  # m
ROLLING = 0.0006  # m by which its centre of mass may lie higher in a rotation that is as good a way to rest
MOST_TILT, MOST_ROCKING = 0.5, 0.012  # rad, and m by which its centre of mass sinks as it is let go on an edge
SHARES = np.linspace(0, 1, 7)


def rotation_for(search: Search, now: State, resting: Floats, turned: Floats) -> Floats:
    """Between a `resting` rotation and the one, `turned`, in which the one tool that holds it would stand as planned.

    A pen that has rolled rests as well so. Otherwise it tilts only as far as keeps the fingers off the floor.
    """
    body, ends = search.scene.objects[now.subject], [Pose(np.zeros(3), each) for each in (resting, turned)]

    def height(pose: Pose) -> float:
        return float(pose.apply(body.centre)[2] - body.shape.lowest(pose))

    if body.is_round or not np.cos(MOST_TILT) < resting[2] @ turned[2] < np.cos(0.02):
        return resting
    if height(ends[1]) < height(ends[0]) + ROLLING:
        return turned
    share, tools = 0.0, now.in_hand.inverse()
    lack = _lack(search, now, now.holding, ends[0], tools) - MOST_DROP / 2
    for each in SHARES[1:] if lack > 0 else ():
        pose = ends[0].toward(ends[1], each)
        left = _lack(search, now, now.holding, pose, tools) - MOST_DROP / 2
        if left >= lack or height(pose) > height(ends[0]) + MOST_ROCKING or _topples(search, now, resting, pose):
            break
        share, lack = share + (each - share) * min(1, lack / (lack - left)), left
        if lack <= 0:
            break
    return ends[0].toward(ends[1], share).rotation if share else resting


def finger_room(search: Search, now: State, arms: Array, pose: Pose, tools: Pose) -> float:
    """By how much the subject must stay above a resting `pose`, for the tips of the `arms` to clear its floor, m."""
    return float(np.clip(_lack(search, now, arms, pose, tools), 0, MOST_DROP))


def _lack(search: Search, now: State, arms: Array, pose: Pose, tools: Pose) -> float:
    if not (search.scene.tools.grip and arms.any()):
        return 0.0
    lowest = min(
        (pose @ tools.pick(arm)).apply(tip_corners(search.scene.tools.each[arm], True))[:, 2].min()
        for arm in np.flatnonzero(arms)
    )
    return float(UNDER_FINGERS - lowest + search.scene.objects[now.subject].shape.lowest(pose))


def _topples(search: Search, now: State, resting: Floats, pose: Pose) -> bool:
    """Whether it might tip over, as one does that is taller than wide."""
    points = search.scene.objects[now.subject].shape.outline.vertices @ resting.T
    way = (pose.rotation @ resting[2])[:2]
    return bool(np.ptp(points[:, 2]) * np.linalg.norm(way) > np.ptp(points[:, :2] @ way))
