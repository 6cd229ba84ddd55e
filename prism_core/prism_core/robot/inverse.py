"""Inverse kinematics: in closed form for a UR arm, by damped least squares for any other."""

from itertools import product

import numpy as np

from prism_core.pose import Array, Floats, Pose, rotation_error
from prism_core.robot.robot import Arm
from prism_core.robot.singularity import jacobian, lever, margins

TOLERANCE = 2e-4  # rad, or that share of `lever`: under 0.1 mm on a UR5e
ITERATIONS = 40
PATIENCE = 4  # iterations in which a pose's error may fail to shrink, before it is given up
LONGEST_STEP = 0.7  # rad, of any joint in one iteration
PULL = 0.3  # the share of the way to the reference that an iteration goes, where that does not move the flange
STARTS = 64  # of the search for all solutions
BRANCHES = np.array(list(product((1.0, -1.0), repeat=3)))  # of a UR arm
DISTINCT = 0.5  # rad; numerical solutions that differ by less in every joint count as one


def inverse(arm: Arm, flange: Pose, reference: Floats) -> tuple[Floats, Array]:
    """Joint angles (..., joints) that put the flange at poses (...) in the cell, and whether each is reached (...).

    A UR arm stays on the branch of `reference` (joints,), and each joint takes the turn nearest to it, whatever the
    stops. The solution is the nominal arm's, so a millimetre or two off for a calibrated one: enough for routes and
    home poses. Any other arm descends from `reference`, within its stops, and so may miss a pose that is far from it.
    """
    if arm.model.dh is None:
        return descend(arm, flange, reference)
    branch = np.where(margins(arm, reference) < 0, -1.0, 1.0)
    angles, reached = _closed_form(arm.model.dh, arm.base.inverse() @ flange, branch)
    return nearest_turn(angles, reference), reached


def on_every_branch(arm: Arm, flange: Pose, starts: int = STARTS) -> tuple[Floats, Array]:
    """Joint angles (..., n, joints) for poses (...), on the turn nearest mid-range, and which of them exist (..., n).

    A UR arm has eight. For any other they are what a fixed set of `starts` finds: for one with a joint to spare, a
    sample of infinitely many.
    """
    (lower, upper), each = arm.ranges, Pose(flange.position[..., None, :], flange.rotation[..., None, :, :])
    middle = (lower + upper) / 2
    if arm.model.dh is None:
        spread = np.random.default_rng(0).uniform(-0.4, 0.4, (starts, arm.joints))
        angles, reached = descend(arm, each, middle + spread * np.minimum(upper - lower, 2.5 * np.pi))
    else:
        angles, reached = _closed_form(arm.model.dh, arm.base.inverse() @ each, BRANCHES)
    return nearest_turn(angles, middle), reached


def solutions(arm: Arm, flange: Pose, starts: int = STARTS) -> Floats:
    """(n, joints) the distinct ones of those that exist, for one pose or for any of several."""
    angles, reached = on_every_branch(arm, flange, starts)
    angles = angles[reached]
    differences = abs(nearest_turn(angles[:, None], angles) - angles).max(axis=-1)
    same = differences < (DISTINCT if arm.model.dh is None else TOLERANCE)
    return angles[~np.tril(same, -1).any(axis=1)]


def nearest_turn(angles: Floats, reference: Floats) -> Floats:
    """The same angles, each moved by whole turns to lie nearest its reference."""
    return reference + (angles - reference + np.pi) % (2 * np.pi) - np.pi


def turn_within(angles: Floats, reference: Floats, lower: Floats, upper: Floats) -> Floats:
    """The same, but on the next turn where only that lies within the limits."""
    nearest = nearest_turn(angles, np.clip(reference, lower, upper))
    other = nearest - 2 * np.pi * np.sign(nearest - np.clip(nearest, lower, upper))
    return np.where((lower <= other) & (other <= upper), other, nearest)


def _closed_form(dh: tuple[float, ...], flange: Pose, branch: Floats) -> tuple[Floats, Array]:
    """`flange` is in the base's frame, and `branch` (..., 3) holds signs for shoulder, elbow and wrist."""
    d1, a2, a3, d4, d5, d6 = dh
    position, axes = flange
    shoulder, elbow, wrist = branch[..., 0], branch[..., 1], branch[..., 2]
    centre = position - d6 * axes[..., 2]

    offset = d4 / np.maximum(np.hypot(centre[..., 0], centre[..., 1]), 1e-9)
    pan = np.atan2(centre[..., 1], centre[..., 0]) - np.pi / 2 + shoulder * np.acos(np.minimum(offset, 1))
    cos, sin = np.cos(pan), np.sin(pan)

    def along(vector: Array) -> Array:  # the arm's plane
        return -cos * vector[..., 0] - sin * vector[..., 1]

    def across(vector: Array) -> Array:  # the axis that joints 2 to 4 share
        return cos * vector[..., 1] - sin * vector[..., 0]

    wrist_2 = wrist * np.acos(np.clip(across(axes[..., 2]), -1, 1))
    wrist_3 = np.atan2(-wrist * across(axes[..., 1]), wrist * across(axes[..., 0]))
    pitch = np.atan2(-wrist * axes[..., 2, 2], -wrist * along(axes[..., 2]))

    out, up = along(centre) - d5 * np.sin(pitch), centre[..., 2] - d1 + d5 * np.cos(pitch)
    fold = (out**2 + up**2 - a2**2 - a3**2) / (2 * a2 * a3)
    bend = elbow * np.acos(np.clip(fold, -1, 1))
    lift = np.atan2(-up, -out) - np.atan2(-a3 * np.sin(bend), -a2 - a3 * np.cos(bend))
    angles = np.stack([pan, lift, bend, pitch - lift - bend, wrist_2, wrist_3], axis=-1)
    return angles, (offset <= 1) & (abs(fold) <= 1)


def descend(arm: Arm, flange: Pose, reference: Floats) -> tuple[Floats, Array]:
    """As `inverse`, by Levenberg-Marquardt on any arm's own calibration. A pose drops out when it no longer gains."""
    shape = np.broadcast_shapes(flange.position.shape[:-1], flange.rotation.shape[:-2], reference.shape[:-1])
    positions = np.broadcast_to(flange.position, (*shape, 3)).reshape(-1, 3)
    rotations = np.broadcast_to(flange.rotation, (*shape, 3, 3)).reshape(-1, 3, 3)
    lower, upper = arm.ranges
    references = np.broadcast_to(np.clip(reference, lower, upper), (*shape, arm.joints)).reshape(-1, arm.joints)

    best, least, stalls = references.copy(), np.full(len(positions), np.inf), np.zeros(len(positions))
    active = np.flatnonzero(_within_reach(arm, Pose(positions, rotations)))
    angles = references[active]
    for _ in range(ITERATIONS):
        if not len(active):
            break
        now, slopes = jacobian(arm.chain, lever(arm.model), angles)
        error = _twist(now, Pose(positions[active], rotations[active]), lever(arm.model))
        size = np.linalg.norm(error, axis=-1)
        stalls[active] += size > 0.93 * least[active]
        better = size < least[active]
        best[active[better]], least[active[better]] = angles[better], size[better]
        going = (size > TOLERANCE) & (stalls[active] <= PATIENCE)
        active, angles, slopes, error, size = (each[going] for each in (active, angles, slopes, error, size))

        # The pull fades with the error, or it would keep the flange from settling.
        pull = PULL * np.minimum(size, 1)[:, None] * (references[active] - angles)
        step = _step(slopes, error, pull)
        stopped = ((angles <= lower) & (step < 0)) | ((angles >= upper) & (step > 0))
        if (again := stopped.any(axis=-1)).any():
            free = ~stopped[again]
            step[again] = _step(slopes[again] * free[:, None], error[again], pull[again] * free)
        step /= np.maximum(abs(step).max(axis=-1, keepdims=True) / LONGEST_STEP, 1)
        angles = np.clip(angles + step, lower, upper)
    return best.reshape(*shape, arm.joints), (least <= TOLERANCE).reshape(shape)


def _within_reach(arm: Arm, flange: Pose) -> Array:
    """False where the last link's frame would be further from the first's than the links between are long."""
    origins = arm.chain.origins.position
    span = flange.apply(arm.chain.flange.inverse().position) - arm.base.apply(origins[0])
    return np.linalg.norm(span, axis=-1) <= np.linalg.norm(origins[1:], axis=-1).sum() + TOLERANCE


def _twist(now: Pose, goal: Pose, length: float) -> Floats:
    """(n, twist) from each pose to its goal, with the position in units of `length`."""
    turn = rotation_error(goal.rotation, now.rotation)
    # At half a turn that error vanishes. The axis is then any column of the rotation plus the identity.
    opposite = np.einsum("nij,nij->n", goal.rotation, now.rotation) < -0.9999
    if opposite.any():
        columns = goal.rotation[opposite] @ now.rotation[opposite].mT + np.eye(3)
        turn[opposite] = columns[np.arange(len(columns)), :, np.linalg.norm(columns, axis=1).argmax(axis=1)]
    return np.hstack([(goal.position - now.position) / length, turn])


def _step(slopes: Floats, error: Floats, pull: Floats) -> Floats:
    """(n, joints) the change of angles nearest `pull` that removes `error`, damped more the larger that is."""
    damping = 1e-5 + 0.02 * (error**2).sum(axis=-1)
    normal = slopes @ slopes.mT + damping[:, None, None] * np.eye(error.shape[-1])
    return pull + (slopes.mT @ np.linalg.solve(normal, error[..., None] - slopes @ pull[..., None]))[..., 0]
