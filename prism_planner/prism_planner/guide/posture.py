"""Inverse kinematics for all arms at once, and the posture in which each one works."""

import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose
from prism_core.robot import singularity
from prism_core.robot.inverse import inverse, nearest_turn, on_every_branch, solutions, turn_within
from prism_core.robot.robot import Arm
from prism_planner.collision.clearance import FIRST_FREE_LINK
from prism_planner.scene.hull import Part, hull
from prism_planner.scene.poses import downward, pressing
from prism_planner.scene.scene import Scene

# Any angles on the branches that a UR arm's tools work on: elbow up, and for palms wrist 1 above the tool.
UR_PRESSING, UR_GRIPPING = (0, -1.5, 2.0, -0.5, 1.57, 0), (0, -1.5, 1.8, -1.9, -1.57, 0)
# Where the work may take a tool, from its place over the start, and how far it may turn it: m and rad.
ERRANDS = ((0, 0, -0.17, 0), (0, 0, 0.1, 0), (0, 0.2, 0.1, 0.3), (0, -0.2, 0.1, -0.3))
FEW_STARTS = 8  # of numerical inverse kinematics, where that from the usual posture has failed
ROOMY = 0.15  # m between the links and the table, beyond which more is no gain


def joint_angles(
    scene: Scene,
    limits: Limits,
    tips: Pose,
    reference: Floats,
    any_turn: bool = False,
    arms: Array | None = None,
    through_wrist: bool = False,
) -> tuple[Floats, Array]:
    """Angles (..., joints) for tips (..., arms) on the branch and turn of `reference`, and (..., arms) which exist.

    With `any_turn`, a joint takes another turn where its limits demand that. An arm not among `arms` stays.
    `through_wrist` takes the angles that a UR arm has after its wrist has passed straight through its singularity.
    """
    robot, flanges = scene.robot, tips @ scene.tools.tips.inverse()
    batch = flanges.position.shape[:-2]
    angles, reached = np.tile(reference, (*batch, 1)), np.ones((*batch, len(robot.arms)), bool)
    for index, (arm, joints) in enumerate(zip(robot.arms, robot.slices, strict=True)):
        if arms is None or arms[index]:
            lower, upper = limits.lower[joints], limits.upper[joints]
            found, exists = inverse(arm, flanges.pick(index), reference[joints])
            if arm.model.dh and through_wrist:
                found, exists = _past_the_wrist(arm, flanges.pick(index), reference[joints], found, exists)
            angles[..., joints] = found = turn_within(found, reference[joints], lower, upper) if any_turn else found
            reached[..., index] = exists & ((found >= lower) & (found <= upper)).all(axis=-1)
    return angles, reached


def _past_the_wrist(arm: Arm, flange: Pose, reference: Floats, found: Floats, exists: Array) -> tuple[Floats, Array]:
    """There the signs of the reference's branch would put wrist 1 on the tool's other side."""
    past = np.cos(found[..., 1:4].sum(axis=-1) - reference[1:4].sum()) < -0.5
    if not past.any():
        return found, exists
    other, other_exists = inverse(arm, flange, reference * (1, 1, 1, 1, -1, 1))
    return np.where(past[..., None], nearest_turn(other, reference), found), np.where(past, other_exists, exists)


def regularity(scene: Scene, limits: Limits, tips: Pose, reference: Floats) -> Floats:
    """(..., arms) how far from a singularity each arm is with its tip there, or -1 if it cannot reach.

    That is on the branch of `reference` if possible, and otherwise on the best one.
    """
    angles, reached = joint_angles(scene, limits, tips, reference, any_turn=True)
    best = np.where(reached, abs(singularity_distance(scene, angles, reference)), -1)
    for index, (arm, joints) in enumerate(zip(scene.robot.arms, scene.robot.slices, strict=True)):
        if not reached[..., index].all():
            others, exists = on_every_branch(arm, (tips @ scene.tools.tips.inverse()).pick(index), FEW_STARTS)
            others = turn_within(others, reference[joints], limits.lower[joints], limits.upper[joints])
            exists &= ((others >= limits.lower[joints]) & (others <= limits.upper[joints])).all(axis=-1)
            away = np.where(exists, abs(singularity.distance(arm, others, others)), -1).max(axis=-1)
            best[..., index] = np.where(reached[..., index], best[..., index], away)
    return best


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
