"""How much room a tool has, by a few spheres: enough to rank many grasps and places before an arm is fitted to any."""

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_core.solids import Solids
from prism_planner.guide.rrt import Work
from prism_planner.scene.hull import hull
from prism_planner.scene.state import State
from prism_planner.tasks.steps.search import Search

FLOOR = 0.008  # m over an object's underside, up to which a solid is what it rests on
AT_ONCE = 400  # poses between pauses


def tools_apart(search: Search, first: Pose, second: Pose) -> Floats:
    """(n, m) the gaps between the left gripper at poses (n,) and the right one at poses (m,), m."""
    (left, left_radii), (right, right_radii) = _spheres(search, 0), _spheres(search, 1)
    left, right = (pose.position[:, None] + own @ pose.rotation.mT for pose, own in ((first, left), (second, right)))
    apart = np.linalg.norm(left[:, None, :, None] - right[:, None], axis=-1) - left_radii[:, None] - right_radii
    return apart.min(axis=(2, 3))


def buried(search: Search, now: State, arm: int, tips: Pose) -> Array:
    """(n,) whether the gripper would plainly be inside something, as on most of a shut drawer's walls."""
    fixtures, half = search.surroundings.of(now), search.scene.tools.each[arm].fingers.stroke / 2
    solids = _rows(fixtures.solids, np.arange(fixtures.count))
    points = tips.position[:, None] + np.array([(0, half, -0.01), (0, -half, -0.01), (0, 0, -0.08)]) @ tips.rotation.mT
    gaps = np.minimum(solids.distance(points.reshape(-1, 3)).reshape(-1, 3), points[..., 2] + 0.012)
    return (gaps < (0.008, 0.008, 0.035)).any(axis=1)


def around_tools(search: Search, now: State, arms: Array, tools: Pose, poses: Pose, enough: float) -> Work[Floats]:
    """(n,) m between what stands around the subject, as it rests at `poses` (n,), and the `arms`' open tools.

    `tools` (arms,) are in its frame. More than `enough` is not told apart.
    """
    fixtures, room = search.surroundings.of(now), np.full(len(poses.position), enough)
    floor = search.scene.objects[now.subject].shape.lowest(poses.rows(0)) + FLOOR
    standing = np.flatnonzero(fixtures.tops[: fixtures.count] > floor)
    for arm in np.flatnonzero(arms).tolist():
        own, radii = _spheres(search, arm)
        centres = poses.position[:, None] + tools.pick(arm).apply(own) @ poses.rotation.mT
        middle, solids = centres.mean(axis=(0, 1)), _rows(fixtures.solids, standing)
        reach = np.linalg.norm(centres - middle, axis=-1).max() + radii.max() + enough + solids.radius
        near = np.linalg.norm(solids.pose.position - middle, axis=1) < reach + np.linalg.norm(solids.half, axis=1)
        solids = _rows(solids, near)
        for first in range(0, len(room) * near.any(), AT_ONCE):
            rows = np.s_[first : first + AT_ONCE]
            gaps = solids.distance(centres[rows].reshape(-1, 3)).reshape(-1, len(radii)) - radii
            room[rows] = np.minimum(room[rows], gaps.min(axis=1))
            yield
    return room


def _rows(solids: Solids, index: Array) -> Solids:
    return Solids(solids.pose.rows(index), solids.half[index], solids.radius[index])


def _spheres(search: Search, index: int) -> tuple[Floats, Floats]:
    """Centres (n, 3) in the frame of an arm's tip, and radii (n,)."""
    if (key := ("spheres", index)) not in search.kept:
        arm, tool = search.scene.robot.arms[index], search.scene.tools.each[index]
        shells = hull(arm, tool, search.scene.tools.grip)
        shells = tuple(each for each in shells if each.link == arm.joints and not each.between_fingers)
        centres = np.vstack([np.linspace(shell.start, shell.end, 4) for shell in shells])
        radii = np.repeat([shell.radius for shell in shells], 4)
        search.kept[key] = (arm.chain.flange @ tool.tip).inverse().apply(centres), radii
    return search.kept[key]
