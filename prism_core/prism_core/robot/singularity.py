"""How near an arm is to a singularity, on NumPy and JAX arrays alike, with any leading axes."""

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_core.robot.kinematics import Chain
from prism_core.robot.model import Model
from prism_core.robot.robot import Arm
from prism_core.robot.ur import MODELS

NEAR = 0.25  # the `distance` at which a margin is 1
NEAR_STOP = 0.15  # rad; the same from a stop
LEVER = 0.4  # m; on a UR5e, the length that counts as much as a radian


def lever(model: Model) -> float:
    """The length that counts as much as a radian on an arm of this size, m."""
    return LEVER * (model.reach / MODELS["ur5e"].reach)


def margins(arm: Arm, angles: Array) -> Array:
    """(..., k) for joint angles (..., joints). A value between -1 and 1 is too near a singularity or a stop.

    A UR arm has three, for its shoulder, elbow and wrist, whose signs tell its branch. Any other arm has one for all
    singularities, and one for each joint's stops.
    """
    xp = angles.__array_namespace__()
    if arm.model.dh is None:
        lower, upper = arm.ranges
        stops = xp.maximum(xp.minimum(angles - lower, upper - angles), 0) / NEAR_STOP
        # Near a wrist's or an elbow's singularity, the least singular value is about half of that joint's sine.
        least = _least_singular_value(jacobian(arm.chain, lever(arm.model), angles)[1])
        return xp.concat([2 * least[..., None] / NEAR, stops], axis=-1)
    _, a2, a3, _, d5, _ = arm.model.dh
    lift, elbow, wrist = angles[..., 1], angles[..., 2], angles[..., 3]
    out = -(a2 * xp.cos(lift) + a3 * xp.cos(lift + elbow) + d5 * xp.sin(lift + elbow + wrist))  # the wrist's centre
    return xp.stack([out / lever(arm.model), xp.sin(elbow), xp.sin(angles[..., 4])], axis=-1) / NEAR


def distance(arm: Arm, angles: Floats, reference: Floats) -> Floats:
    """How far `angles` (..., joints) are from the nearest singularity, or stop as in `margins`: about a sine, (...).

    On a UR arm it is negative past the wrist's, where the same signs of branch put wrist 1 on the other side of the
    tool than in `reference` (..., joints).
    """
    away = NEAR * abs(margins(arm, angles))
    if arm.model.dh is not None:
        away[..., 2] *= np.sign(np.cos(angles[..., 1:4].sum(axis=-1) - reference[..., 1:4].sum(axis=-1)))
    return away.min(axis=-1)


def jacobian(chain: Chain, length: Array, angles: Array) -> tuple[Pose, Array]:
    """The flange's pose (...) and its twist by each joint's speed (..., twist, joints), in the cell's frame.

    A twist is a velocity, in units of the arm's `lever` `length`, followed by an angular velocity.
    """
    xp = angles.__array_namespace__()
    frames = chain.frames(angles)
    flange = frames[-1] @ chain.flange
    axes = xp.stack([frame.rotation[..., 2] for frame in frames], axis=-1)
    offsets = xp.stack([flange.position - frame.position for frame in frames], axis=-1) / length
    return flange, xp.concat([xp.linalg.cross(axes, offsets, axis=-2), axes], axis=-2)


def damped_inverse(matrix: Array, damping: float) -> Array:
    """(A Aᵀ + damping I)⁻¹ for A (..., rows, columns).

    It is spelt out as Gauss-Jordan sweeps, because XLA fuses those, but not tiny decompositions.
    """
    units = np.eye(matrix.shape[-2])
    swept = (matrix[..., :, None, :] * matrix[..., None, :, :]).sum(axis=-1) + damping * units
    for index, unit in enumerate(units):
        column = swept[..., index] - unit
        pivot = swept[..., index, index, None, None]
        swept = swept - column[..., :, None] * column[..., None, :] / pivot - 2 * np.diag(unit)
    return -swept


def _least_singular_value(matrix: Array) -> Array:
    """A smooth lower bound (...) for (..., rows, columns), exact near zero: trace((A Aᵀ)⁻¹) to the power of -1/2."""
    return abs(matrix.__array_namespace__().linalg.trace(damped_inverse(matrix, 1e-5))) ** -0.5
