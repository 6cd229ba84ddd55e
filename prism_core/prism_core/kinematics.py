"""Forward and closed-form inverse kinematics of one UR5e, on NumPy or JAX arrays with any leading axes."""

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_core.ur5e import A2, A3, D1, D4, D5, D6, LINKS


def link_poses(base: Pose, angles: Array) -> list[Pose]:
    """The base's frame and the six links' for joint angles (..., 6). The last is the flange, tool0."""
    xp = angles.__array_namespace__()
    cos, sin = xp.cos(angles)[..., None], xp.sin(angles)[..., None]
    poses = [base]
    for joint, link in enumerate(LINKS):
        position, axes = poses[-1] @ link.origin
        x, y, c, s = axes[..., 0], axes[..., 1], cos[..., joint, :], sin[..., joint, :]
        poses.append(Pose(position, xp.stack(xp.broadcast_arrays(c * x + s * y, c * y - s * x, axes[..., 2]), axis=-1)))
    return poses


def flange_pose(base: Pose, angles: Array) -> Pose:
    return link_poses(base, angles)[-1]


def wrist_reach(angles: Array) -> Array:
    """Signed distance of the wrist centre from the shoulder singularity, along the arm's plane, in metres."""
    xp = angles.__array_namespace__()
    lift, elbow, wrist = angles[..., 1], angles[..., 2], angles[..., 3]
    return -(A2 * xp.cos(lift) + A3 * xp.cos(lift + elbow) + D5 * xp.sin(lift + elbow + wrist))


def branch_of(angles: Floats) -> Floats:
    """Which of the eight inverse solutions `angles` (..., 6) is: signs (..., 3) for shoulder, elbow and wrist."""
    signs = np.stack([wrist_reach(angles), np.sin(angles[..., 2]), np.sin(angles[..., 4])], axis=-1)
    return np.where(signs < 0, -1.0, 1.0)


def inverse(base: Pose, flange: Pose, branch: Array) -> tuple[Array, Array]:
    """Joint angles (..., 6), each known up to whole turns, that put the flange at a pose; and whether it is reached."""
    position, axes = base.inverse() @ flange
    xp = position.__array_namespace__()
    shoulder, elbow, wrist = branch[..., 0], branch[..., 1], branch[..., 2]
    centre = position - D6 * axes[..., 2]

    offset = D4 / xp.maximum(xp.hypot(centre[..., 0], centre[..., 1]), 1e-9)
    pan = xp.atan2(centre[..., 1], centre[..., 0]) - np.pi / 2 + shoulder * xp.acos(xp.minimum(offset, 1))
    cos, sin = xp.cos(pan), xp.sin(pan)

    def along(vector: Array) -> Array:  # the arm's plane
        return -cos * vector[..., 0] - sin * vector[..., 1]

    def across(vector: Array) -> Array:  # the axis that joints 2 to 4 share
        return cos * vector[..., 1] - sin * vector[..., 0]

    wrist_2 = wrist * xp.acos(xp.clip(across(axes[..., 2]), -1, 1))
    wrist_3 = xp.atan2(-wrist * across(axes[..., 1]), wrist * across(axes[..., 0]))
    pitch = xp.atan2(-wrist * axes[..., 2, 2], -wrist * along(axes[..., 2]))

    out, up = along(centre) - D5 * xp.sin(pitch), centre[..., 2] - D1 + D5 * xp.cos(pitch)
    fold = (out**2 + up**2 - A2**2 - A3**2) / (2 * A2 * A3)
    bend = elbow * xp.acos(xp.clip(fold, -1, 1))
    lift = xp.atan2(-up, -out) - xp.atan2(-A3 * xp.sin(bend), -A2 - A3 * xp.cos(bend))
    angles = xp.stack([pan, lift, bend, pitch - lift - bend, wrist_2, wrist_3], axis=-1)
    return angles, (offset <= 1) & (abs(fold) <= 1)


def nearest_turn(angles: Floats, reference: Floats) -> Floats:
    """The same angles, each moved by whole turns to lie nearest its reference."""
    return reference + (angles - reference + np.pi) % (2 * np.pi) - np.pi
