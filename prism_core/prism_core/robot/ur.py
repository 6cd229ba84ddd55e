"""The catalogue of Universal Robots' arms. Lengths are in m, masses in kg, angles in rad.

The figures are from Universal_Robots_ROS2_Description (Universal Robots A/S, BSD-3-Clause), with each inertia turned
into its link's axes. That source gives the UR30 the UR16e's inertia tensors, and lets the UR3e's last joint turn
without end, which here stops at a whole turn like the others'. The rated loads are the data sheets'.
"""

import numpy as np

from prism_core.pose import Pose, turn
from prism_core.robot.model import Link, Model, Origin, Point
from prism_core.robot.ur_capsules import CAPSULES, NESTED

UR_JOINTS = tuple(f"{n}_joint" for n in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"))
UR_LINKS = tuple(f"{n}_link" for n in ("shoulder", "upper_arm", "forearm", "wrist_1", "wrist_2", "wrist_3"))
_STOPS = tuple(np.pi * half_turns for half_turns in (2, 2, 1, 2, 2, 2))

_Body = tuple[float, Point, tuple[float, float, float, float, float, float]]


def _origin(x: float, y: float, z: float, axis: str = "x", degrees: float = 0) -> Origin:
    return Origin.of(Pose(np.array([x, y, z], float), turn(axis, np.radians(degrees))))


def _model(
    name: str,
    rated_load: float,
    dh: tuple[float, ...],
    speeds: tuple[int, ...],
    torques: tuple[float, ...],
    bodies: tuple[_Body, ...],
) -> Model:
    """`speeds` are in degrees a second. A body is a link's mass, centre of mass and inertia."""
    d1, a2, a3, d4, d5, d6 = dh
    # The first origin holds the half turn from ROS's base_link to the controller's base. The last frame is tool0.
    origins = (
        _origin(0, 0, d1, "z", 180),
        _origin(0, 0, 0, "x", 90),
        _origin(a2, 0, 0),
        _origin(a3, 0, d4),
        _origin(0, -d5, 0, "x", 90),
        _origin(0, d6, 0, "x", -90),
    )
    base, *capsules = CAPSULES[name]
    rows = zip(
        UR_LINKS, UR_JOINTS, origins, _STOPS, np.radians(speeds).tolist(), torques, bodies, capsules, strict=True
    )
    links = tuple(
        Link(link, joint, origin, -stop, stop, speed, torque, mass, centre, inertia, shapes)
        for link, joint, origin, stop, speed, torque, (mass, centre, inertia), shapes in rows
    )
    return Model(name, base, links, Origin(), NESTED[name], wrist=4, dh=dh, rated_load=rated_load)


MODELS: dict[str, Model] = {
    "ur3e": _model(
        "ur3e",
        rated_load=3.0,
        dh=(0.15185, -0.24355, -0.2132, 0.13105, 0.08535, 0.0921),
        speeds=(180, 180, 180, 360, 360, 360),
        torques=(54.0, 54.0, 28.0, 9.0, 9.0, 9.0),
        bodies=(
            (1.98, (0, 0, -0.02), (0.0080932, 0.0080932, 0.005625, 0, 0, 0)),
            (3.4445, (-0.11355, 0, 0.1157), (0.0096188, 0.0217285, 0.0217285, 0, 0, 0)),
            (1.437, (-0.1632, 0, 0.0238), (0.0035438, 0.0065446, 0.0065446, 0, 0, 0)),
            (0.871, (0, -0.01, 0), (0.002085, 0.002085, 0.00225, 0, 0, 0)),
            (0.805, (0, 0.01, 0), (0.002085, 0.002085, 0.00225, 0, 0, 0)),
            (0.261, (0, 0, -0.02), (0.000136267, 0.000136267, 0.0001792, 0, 0, 0)),
        ),
    ),
    "ur5e": _model(
        "ur5e",
        rated_load=5.0,
        dh=(0.1625, -0.425, -0.3922, 0.1333, 0.0997, 0.0996),
        speeds=(180, 180, 180, 180, 180, 180),
        torques=(150.0, 150.0, 150.0, 28.0, 28.0, 28.0),
        bodies=(
            (3.761, (0, -0.00193, -0.02561), (0.0102675, 0.0102675, 0.00666, 0, 0, 0)),
            (8.058, (-0.2125, 0, 0.11336), (0.0151074, 0.1338858, 0.1338858, 0, 0, 0)),
            (2.846, (-0.2422, 0, 0.0265), (0.004095, 0.0312094, 0.0312094, 0, 0, 0)),
            (1.37, (0, -0.01634, -0.0018), (0.0025599, 0.0025599, 0.0021942, 0, 0, 0)),
            (1.3, (0, 0.01634, -0.0018), (0.0025599, 0.0025599, 0.0021942, 0, 0, 0)),
            (0.365, (0, 0, -0.001159), (9.8904e-05, 9.8904e-05, 0.000132117, 0, 0, 0)),
        ),
    ),
    "ur10e": _model(
        "ur10e",
        rated_load=12.5,
        dh=(0.1807, -0.6127, -0.57155, 0.17415, 0.11985, 0.11655),
        speeds=(120, 120, 180, 180, 180, 180),
        torques=(330.0, 330.0, 150.0, 54.0, 54.0, 54.0),
        bodies=(
            (7.369, (0.021, -0.027, 0), (0.03408, 0.02156, 0.03529, 0.00425, 2e-05, -8e-05)),
            (13.051, (-0.2327, 0, 0.158), (0.02814, 0.77068, 0.76943, 5e-05, -0.01561, 2e-05)),
            (3.989, (-0.33155, 0, 0.068), (0.01014, 0.30928, 0.30646, 8e-05, 0.00916, 0)),
            (2.1, (0, -0.018, 0.007), (0.00296, 0.00258, 0.00222, 0, -1e-05, 0.00024)),
            (1.98, (0, 0.018, -0.007), (0.00296, 0.00258, 0.00222, 0, 1e-05, 0.00024)),
            (0.615, (0, 0, -0.026), (0.0004, 0.00041, 0.00034, 0, 0, 0)),
        ),
    ),
    "ur16e": _model(
        "ur16e",
        rated_load=16.0,
        dh=(0.1807, -0.4784, -0.36, 0.17415, 0.11985, 0.11655),
        speeds=(120, 120, 180, 180, 180, 180),
        torques=(330.0, 330.0, 150.0, 54.0, 54.0, 54.0),
        bodies=(
            (7.369, (0, -0.03, -0.016), (0.03351, 0.021, 0.03374, 1e-05, 2e-05, -0.00374)),
            (10.45, (-0.1764, 0, 0.16), (0.02796, 0.47558, 0.47635, -0.0001, -0.0072, 3e-05)),
            (4.321, (-0.166, 0, 0.065), (0.01091, 0.1206, 0.11714, 6e-05, 0.01012, 1e-05)),
            (2.18, (0, -0.011, -0.009), (0.00609, 0.00579, 0.00245, 0, -1e-05, -0.00083)),
            (2.033, (0, 0.012, -0.018), (0.00389, 0.00363, 0.00219, 0, 1e-05, 0.00045)),
            (0.907, (0, 0, -0.044), (0.00117, 0.00118, 0.00084, 0, 0, 0)),
        ),
    ),
    "ur20": _model(
        "ur20",
        rated_load=20.0,
        dh=(0.2363, -0.862, -0.7287, 0.201, 0.1593, 0.1543),
        speeds=(120, 120, 150, 210, 210, 210),
        torques=(738.0, 738.0, 433.0, 107.0, 107.0, 107.0),
        bodies=(
            (16.343, (0, -0.0062, -0.061), (0.08866, 0.08418, 0.07632, 0.00011, -0.00011, -0.0072)),
            (29.632, (-0.3394, 0, 0.2098), (0.1467, 4.6659, 4.6348, 0.00019, -0.05163, 4e-05)),
            (7.879, (-0.4053, 0, 0.0604), (0.02612, 0.75763, 0.75327, -5e-05, -0.02898, -1e-05)),
            (3.054, (0, -0.0393, -0.0026), (0.00555, 0.00402, 0.00537, 2e-05, -1e-05, -0.00036)),
            (3.126, (0, 0.0379, -0.0024), (0.00586, 0.00427, 0.00578, -2e-05, 1e-05, 0.00037)),
            (0.926, (0, 0, -0.0293), (0.00092, 0.00091, 0.00117, 0, 0, 0)),
        ),
    ),
    "ur30": _model(
        "ur30",
        rated_load=30.0,
        dh=(0.2363, -0.637, -0.5037, 0.201, 0.1593, 0.1543),
        speeds=(120, 120, 150, 210, 210, 210),
        torques=(738.0, 738.0, 433.0, 107.0, 107.0, 107.0),
        bodies=(
            (16.343, (-0.0001, -0.0069, -0.06), (0.03351, 0.021, 0.03374, 1e-05, 2e-05, -0.00374)),
            (28.542, (-0.2476, 0, 0.2103), (0.02796, 0.47558, 0.47635, -0.0001, -0.0072, 3e-05)),
            (7.156, (-0.278, 0, 0.0629), (0.01091, 0.1206, 0.11714, 6e-05, 0.01012, 1e-05)),
            (3.054, (0, -0.0353, -0.0048), (0.00609, 0.00579, 0.00245, 0, -1e-05, -0.00083)),
            (3.126, (0, 0.0341, -0.0046), (0.00389, 0.00363, 0.00219, 0, -1e-05, 0.00045)),
            (0.926, (0, 0, -0.0293), (0.00117, 0.00118, 0.00084, 0, 0, 0)),
        ),
    ),
}
