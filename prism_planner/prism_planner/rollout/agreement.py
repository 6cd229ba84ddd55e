"""The batch on which an accelerated back end must agree with CPU MuJoCo before it may plan."""

import mujoco
import numpy as np

from prism_core.pose import Floats

TOLERANCE = 1e-3  # m
LEVER = 0.1  # m; a rotation counts by how far it moves a point at this distance
SAMPLES, STEPS = 8, 6  # few steps, so that an object that topples does not magnify rounding
SLIDING = (0.16, 0.12, 0.0)  # m/s


def sliding(model: mujoco.MjModel) -> tuple[Floats, Floats, Floats]:
    """`qpos`, `qvel` and controls (SAMPLES, STEPS, joints): objects slide on the table, and arms move at random.

    Without contact they would fall by 0.3 m, and without friction they would go 50 mm.
    """
    data, table, rng = mujoco.MjData(model), model.geom("table").id, np.random.default_rng(0)
    mujoco.mj_kinematics(model, data)
    beyond_all = (data.geom_xpos[:, 1] + model.geom_rbound).max()
    for row, joint in enumerate(np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE), 1):
        free, parts = data.joint(joint), np.flatnonzero(model.geom_bodyid == model.jnt_bodyid[joint])
        free.qpos[:3], free.qvel[:3] = (0, beyond_all + 2 * row, 1), SLIDING
        mujoco.mj_kinematics(model, data)
        free.qpos[2] -= min(mujoco.mj_geomDistance(model, data, table, part, 10, None) for part in parts) + 1e-4
    return data.qpos.copy(), data.qvel.copy(), rng.uniform(-1, 1, (SAMPLES, STEPS, model.nu))


def distance(model: mujoco.MjModel, first: Floats, second: Floats) -> float:
    """The largest difference between two sets of the planning model's sensor readings, m."""
    is_quaternion = np.repeat(model.sensor_type == mujoco.mjtSensor.mjSENS_FRAMEQUAT, model.sensor_dim)
    return float((abs(first - second) * np.where(is_quaternion, 2 * LEVER, 1)).max())
