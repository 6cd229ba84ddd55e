"""The plant's joint drives. No maker publishes their gains or rotor inertias, so these follow from the arm's model."""

import numpy as np

from prism_core.pose import Floats
from prism_core.robot.model import Model

POSITION_GAIN = 40.0  # 1/s; a UR controller servoes to the integral of its velocity command
# Estimates for a UR5e's small and large joints. Other drives lie on the power law through these two.
TORQUES = (28.0, 150.0)  # N m
GAINS = (300.0, 1500.0)  # N m s/rad
ROTOR_INERTIAS = (0.1, 1.0)  # kg m², as seen at the joint
LARGEST_TORQUE = 1000.0  # N m; a file that gives more means "no limit", and not a larger motor
# 1/s, a velocity loop's gain over the inertia that it drives. Under 4 × POSITION_GAIN, the position would overshoot.
LEAST_BANDWIDTH = 6 * POSITION_GAIN


def rotor_inertias(model: Model) -> Floats:
    """(joints,) kg m², as seen at each joint."""
    return _by_torque(model, ROTOR_INERTIAS)


def velocity_gains(model: Model) -> Floats:
    """(joints,) N m s/rad: what a drive of that torque has, or more where its links would make it sluggish."""
    return np.maximum(_by_torque(model, GAINS), LEAST_BANDWIDTH * (rotor_inertias(model) + _link_inertias(model)))


def _by_torque(model: Model, values: tuple[float, float]) -> Floats:
    torques = np.minimum([link.torque for link in model.links], LARGEST_TORQUE)
    exponent = np.log(values[1] / values[0]) / np.log(TORQUES[1] / TORQUES[0])
    return np.round(values[0] * (torques / TORQUES[0]) ** exponent, 9)


def _link_inertias(model: Model) -> Floats:
    """(joints,) a bound on the inertia that each joint turns, kg m²: all links beyond it, stretched out in a line."""
    masses, own = np.array([(link.mass, max(link.inertia[:3])) for link in model.links]).T
    along = np.cumsum(np.linalg.norm(model.origins.position, axis=1))
    centres = along + np.linalg.norm([link.centre_of_mass for link in model.links], axis=1)
    return np.triu(masses * (centres - along[:, None]) ** 2 + own).sum(axis=1)
