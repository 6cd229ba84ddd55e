"""Inverse kinematics for all arms at once, and the posture in which each one works."""

import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose
from prism_core.robot import singularity
from prism_core.robot.inverse import inverse, nearest_turn, solutions, turn_within
from prism_planner.collision.clearance import FIRST_FREE_LINK
from prism_planner.scene.hull import Part, hull
from prism_planner.scene.poses import downward, pressing
from prism_planner.scene.scene import Scene

# Any angles on the branches that a UR arm's tools work on: elbow up, and for palms wrist 1 above the tool.
UR_PRESSING, UR_GRIPPING = (0, -1.5, 2.0, -0.5, 1.57, 0), (0, -1.5, 1.8, -1.9, -1.57, 0)
# Where the work may take a tool, from its place over the start, and how far it may turn it: m and rad.
ERRANDS = ((0, 0, -0.17, 0), (0, 0, 0.1, 0), (0, 0.2, 0.1, 0.3), (0, -0.2, 0.1, -0.3))
ROOMY = 0.15  # m between the links and the table, beyond which more is no gain


def joint_angles(
    scene: Scene, limits: Limits, tips: Pose, reference: Floats, any_turn: bool = False, arms: Array | None = None
) -> tuple[Floats, Array]:
    """Angles (..., joints) for tips (..., arms) on the branch and turn of `reference`, and (..., arms) which exist.

    With `any_turn`, a joint takes another turn where its limits demand that. An arm not among `arms` stays.
    """
    robot, flanges = scene.robot, tips @ scene.tools.tips.inverse()
    batch = flanges.position.shape[:-2]
    angles, reached = np.tile(reference, (*batch, 1)), np.ones((*batch, len(robot.arms)), bool)
    for index, (arm, joints) in enumerate(zip(robot.arms, robot.slices, strict=True)):
        if arms is None or arms[index]:
            lower, upper = limits.lower[joints], limits.upper[joints]
            found, exists = inverse(arm, flanges.pick(index), reference[joints])
            angles[..., joints] = found = turn_within(found, reference[joints], lower, upper) if any_turn else found
            reached[..., index] = exists & ((found >= lower) & (found <= upper)).all(axis=-1)
    return angles, reached


def singularity_distance(scene: Scene, angles: Floats, reference: Floats) -> Floats:
    """(..., arms) how far each arm is from a singularity at `angles` (..., joints): about the sine of an angle."""
    robot = scene.robot
    return np.stack([*map(singularity.distance, robot.arms, robot.split(angles), robot.split(reference))], axis=-1)


def working_posture(scene: Scene, limits: Limits, over_start: Pose) -> Floats:
    """(joints,) angles that pick each arm's branch, and each joint's turn: its stated home's, if it has one."""
    usual = UR_GRIPPING if scene.tools.grip else UR_PRESSING
    angles = np.concatenate(
        [
            stated.home or (usual if arm.model.dh else _roomiest(scene, index, over_start))
            for index, (stated, arm) in enumerate(zip(scene.cell.arms, scene.robot.arms, strict=True))
        ]
    )
    outside = (angles < limits.lower) | (angles > limits.upper)
    return np.where(outside, nearest_turn(angles, (limits.lower + limits.upper) / 2), angles)


def lowest_point(scene: Scene, index: int, angles: Floats, parts: tuple[Part, ...]) -> Floats:
    """(...) the height of the lowest point of some parts of one arm, at its `angles` (..., its joints), m."""
    arm = scene.robot.arms[index]
    frames, shells = arm.chain.frames(angles), hull(arm, scene.tools.each[index], scene.tools.grip)
    heights = [
        frames[shell.link - 1].apply(np.array(end))[..., 2] - shell.radius
        for shell in shells
        if shell.part in parts and shell.link >= FIRST_FREE_LINK
        for end in (shell.start, shell.end)
    ]
    return np.min(heights, axis=0)


def _roomiest(scene: Scene, index: int, over_start: Pose) -> Floats:
    """Of an arm's ways to hold its tool over the start, the one that leaves it freest to work from there."""
    arm, to_flange = scene.robot.arms[index], scene.tools.each[index].tip.inverse()
    tip = (downward(0.15, z=0.2) if scene.tools.grip else pressing(scene.tools, 0.12, z=0.2)).pick(index)
    visited = Pose.stack([over_start @ Pose.at(xyz, yaw) @ tip @ to_flange for *xyz, yaw in ERRANDS])

    def merit(posture: Floats) -> float:
        angles, reached = inverse(arm, visited, posture)
        room = np.minimum(lowest_point(scene, index, angles, (Part.LINKS,)), ROOMY) / ROOMY
        freedom = np.minimum(singularity.distance(arm, angles, posture), room)
        return float(reached.sum() + np.where(reached, freedom, 1).min() - 0.02 * abs(angles - posture).max())

    return max(solutions(arm, over_start @ tip @ to_flange), key=merit, default=arm.ranges.mean(axis=0))
