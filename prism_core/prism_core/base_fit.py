"""Where an arm's base stands, from where a marker on its tool was seen at several joint angles."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.robot.kinematics import Chain
from prism_core.robot.model import Model

MAX_RESIDUAL, MAX_UNCERTAINTY = 0.003, 0.002  # m
LEAST_NOISE = 0.0001  # m; however well the poses fit, a tracker is no better than this


class BaseFit(NamedTuple):
    """All in metres: the `marker` in the flange's frame, each pose's `residuals`, and the base's standard error."""

    base: Pose
    marker: Floats
    residuals: Floats
    uncertainty: float


def fit_base(model: Model, angles: Floats, seen: Floats) -> BaseFit:
    """Least squares over the base's pose and the marker's place, for `angles` (n, joints) and positions `seen` (n, 3).

    It needs no first guess, and five poses for a bad one to show. Raises InputError if the poses
    disagree, or do not pin the base down.
    """
    flanges = Chain(Pose.at(), model.origins, model.flange.pose).forward(angles)

    def base(unknowns: Floats) -> Pose:
        return Pose(unknowns[:3], Rotation.from_rotvec(unknowns[3:6]).as_matrix())

    def errors(unknowns: Floats) -> Floats:
        return (base(unknowns).apply(flanges.apply(unknowns[6:])) - seen).ravel()

    starts = (np.array([0, 0, 0, 0, 0, yaw, 0, 0, 0.1]) for yaw in (-2, 0, 2))
    best = min((least_squares(errors, start) for start in starts), key=lambda solution: solution.cost)
    residuals = np.linalg.norm(best.fun.reshape(-1, 3), axis=1)
    if residuals.max() > MAX_RESIDUAL:
        raise InputError(
            f"pose {residuals.argmax() + 1} is {1e3 * residuals.max():.1f} mm off the best fit: "
            "is the marker firmly on this arm's tool, and are its `kinematics` its own?"
        )
    noise = max(LEAST_NOISE, np.sqrt(2 * best.cost / max(1, best.fun.size - 9)))
    covariance = np.linalg.inv(best.jac.T @ best.jac + 1e-12 * np.eye(9))
    if (uncertainty := float(noise * np.sqrt(np.trace(covariance[:3, :3])))) > MAX_UNCERTAINTY:
        raise InputError(
            f"these poses leave the base uncertain by {1e3 * uncertainty:.0f} mm: spread them further, "
            "and turn the tool about more than one axis"
        )
    return BaseFit(base(best.x), best.x[6:], residuals, uncertainty)
