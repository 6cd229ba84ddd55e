"""Forward and closed-form inverse kinematics of one UR5e, on arrays with any leading axes."""

from typing import NamedTuple

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_core.robot.ur import A2, A3, D1, D4, D5, D6, LINKS

NOMINAL = Pose.stack([link.origin for link in LINKS])


class Chain(NamedTuple):
    """One arm, or several stacked: its `base` (...), and each link's frame in its parent's at angle zero, (..., 6)."""

    base: Pose
    origins: Pose = NOMINAL

    def flange(self, angles: Floats) -> Pose:
        """tool0, for joint angles (..., 6)."""
        cos, sin = np.cos(angles)[..., None], np.sin(angles)[..., None]
        x, y, z = (self.origins.rotation[..., axis] for axis in range(3))
        links = np.zeros((*angles.shape, 4, 4))
        links[..., :3, 0], links[..., :3, 1], links[..., :3, 2] = cos * x + sin * y, cos * y - sin * x, z
        links[..., :3, 3], links[..., 3, 3] = self.origins.position, 1
        pairs = links[..., 0::2, :, :] @ links[..., 1::2, :, :]
        whole = pairs[..., 0, :, :] @ pairs[..., 1, :, :] @ pairs[..., 2, :, :]
        return self.base @ Pose(whole[..., :3, 3], whole[..., :3, :3])

    def arm(self, index: int) -> "Chain":
        return Chain(self.base.pick(index), Pose(self.origins.position[index], self.origins.rotation[index]))


def wrist_reach(angles: Array) -> Array:
    """Signed distance of the wrist centre from the shoulder singularity, along the arm's plane, in metres."""
    xp = angles.__array_namespace__()
    lift, elbow, wrist = angles[..., 1], angles[..., 2], angles[..., 3]
    return -(A2 * xp.cos(lift) + A3 * xp.cos(lift + elbow) + D5 * xp.sin(lift + elbow + wrist))


def ease(angles: Floats, reference: Floats) -> Floats:
    """How far `angles` (..., 6) are from the nearest singularity: about the sine of an angle.

    It is negative past the wrist's, where the same signs of branch put wrist 1 on the other side of the tool than in
    `reference` (..., 6).
    """
    upright = np.cos(angles[..., 1:4].sum(axis=-1) - reference[..., 1:4].sum(axis=-1))
    wrist = abs(np.sin(angles[..., 4])) * np.sign(upright)
    return np.min([abs(wrist_reach(angles)) / 0.4, abs(np.sin(angles[..., 2])), wrist], axis=0)


def branch_of(angles: Floats) -> Floats:
    """Which of the eight inverse solutions `angles` (..., 6) is: signs (..., 3) for shoulder, elbow and wrist."""
    signs = np.stack([wrist_reach(angles), np.sin(angles[..., 2]), np.sin(angles[..., 4])], axis=-1)
    return np.where(signs < 0, -1.0, 1.0)


def inverse(base: Pose, flange: Pose, branch: Array) -> tuple[Array, Array]:
    """Joint angles (..., 6), each known up to whole turns, that put the flange at a pose; and whether it is reached.

    It is for the nominal arm, so a millimetre or two off for a calibrated one: enough for routes and home poses.
    """
    position, axes = base.inverse() @ flange
    shoulder, elbow, wrist = branch[..., 0], branch[..., 1], branch[..., 2]
    centre = position - D6 * axes[..., 2]

    offset = D4 / np.maximum(np.hypot(centre[..., 0], centre[..., 1]), 1e-9)
    pan = np.atan2(centre[..., 1], centre[..., 0]) - np.pi / 2 + shoulder * np.acos(np.minimum(offset, 1))
    cos, sin = np.cos(pan), np.sin(pan)

    def along(vector: Array) -> Array:  # the arm's plane
        return -cos * vector[..., 0] - sin * vector[..., 1]

    def across(vector: Array) -> Array:  # the axis that joints 2 to 4 share
        return cos * vector[..., 1] - sin * vector[..., 0]

    wrist_2 = wrist * np.acos(np.clip(across(axes[..., 2]), -1, 1))
    wrist_3 = np.atan2(-wrist * across(axes[..., 1]), wrist * across(axes[..., 0]))
    pitch = np.atan2(-wrist * axes[..., 2, 2], -wrist * along(axes[..., 2]))

    out, up = along(centre) - D5 * np.sin(pitch), centre[..., 2] - D1 + D5 * np.cos(pitch)
    fold = (out**2 + up**2 - A2**2 - A3**2) / (2 * A2 * A3)
    bend = elbow * np.acos(np.clip(fold, -1, 1))
    lift = np.atan2(-up, -out) - np.atan2(-A3 * np.sin(bend), -A2 - A3 * np.cos(bend))
    angles = np.stack([pan, lift, bend, pitch - lift - bend, wrist_2, wrist_3], axis=-1)
    return angles, (offset <= 1) & (abs(fold) <= 1)


def nearest_turn(angles: Floats, reference: Floats) -> Floats:
    """The same angles, each moved by whole turns to lie nearest its reference."""
    return reference + (angles - reference + np.pi) % (2 * np.pi) - np.pi


def turn_within(angles: Floats, reference: Floats, lower: Floats, upper: Floats) -> Floats:
    """The same, but on the next turn where only that lies within the limits."""
    nearest = nearest_turn(angles, np.clip(reference, lower, upper))
    other = nearest - 2 * np.pi * np.sign(nearest - np.clip(nearest, lower, upper))
    return np.where((lower <= other) & (other <= upper), other, nearest)
