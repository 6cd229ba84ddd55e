"""The UR5e's figures, from Universal Robots' ROS 2 description. Lengths in m, masses in kg, angles in rad."""

from typing import NamedTuple

import numpy as np

from prism_core.pose import Pose, turn

SIDES = ("left", "right")
JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
JOINT_NAMES = tuple(f"{side}_{joint}_joint" for side in SIDES for joint in JOINTS)

JOINT_RANGE = np.pi * np.array([2, 2, 1, 2, 2, 2])
MAX_VELOCITY = np.pi
MAX_TORQUE = (150.0, 150.0, 150.0, 28.0, 28.0, 28.0)

# Denavit-Hartenberg lengths.
D1, A2, A3, D4, D5, D6 = 0.1625, -0.425, -0.3922, 0.1333, 0.0997, 0.0996


class Link(NamedTuple):
    """A link turns about its own z. `origin` is its frame in its parent's at angle zero."""

    name: str
    origin: Pose
    mass: float
    centre_of_mass: tuple[float, float, float]
    inertia: tuple[float, float, float]


def _origin(x: float, y: float, z: float, axis: str = "x", degrees: float = 0) -> Pose:
    return Pose(np.array([x, y, z]), turn(axis, np.radians(degrees)))


# The first origin holds the half turn from ROS's base_link to the controller's base. The last frame is tool0.
LINKS = (
    Link("shoulder", _origin(0, 0, D1, "z", 180), 3.761, (0, -0.00193, -0.02561), (0.0102675, 0.0102675, 0.00666)),
    Link("upper_arm", _origin(0, 0, 0, "x", 90), 8.058, (-0.2125, 0, 0.11336), (0.0151074, 0.1338858, 0.1338858)),
    Link("forearm", _origin(A2, 0, 0), 2.846, (-0.2422, 0, 0.0265), (0.004095, 0.0312094, 0.0312094)),
    Link("wrist_1", _origin(A3, 0, D4), 1.37, (0, -0.01634, -0.0018), (0.0025599, 0.0025599, 0.0021942)),
    Link("wrist_2", _origin(0, -D5, 0, "x", 90), 1.3, (0, 0.01634, -0.0018), (0.0025599, 0.0025599, 0.0021942)),
    Link("wrist_3", _origin(0, D6, 0, "x", -90), 0.365, (0, 0, -0.001159), (9.8904e-5, 9.8904e-5, 1.32117e-4)),
)
