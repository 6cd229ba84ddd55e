"""The planning model: the scene in MuJoCo, coarse enough to step once a period."""

import mujoco
import numpy as np

from prism_core.robot.robot import Arm
from prism_core.robot.tools import PAD_STIFFNESS, Tool
from prism_core.spline import PERIOD
from prism_planner.scene.arm_spec import add_arm, add_fingers, add_pad, add_servo, add_tip
from prism_planner.scene.objects import SPECK
from prism_planner.scene.scene import Scene
from prism_planner.scene.spec import add_object, add_table, new_spec

# A joint this heavy with a deadbeat servo follows its command exactly, and the contact solver sees an arm that does
# not yield, even at a 50 ms step. Stiff servos under `implicitfast` drop a ball that the plant holds.
ARMATURE = 1e4


def planning_model(scene: Scene) -> mujoco.MjModel:
    """`planning_spec`, compiled."""
    return planning_spec(scene).compile()


def planning_spec(scene: Scene) -> mujoco.MjSpec:
    """Arms that track their command, and the objects' contacts with the tools, the table and each other.

    No other contact is simulated: `clearance` measures those, and a rollout that makes one is invalid. The controls
    are the joint velocities. Each tip and object has the sensors `NAME_position` and `NAME_wxyz`.
    """
    first = scene.objects.get(scene.first, SPECK)
    spec = new_spec(PERIOD, mujoco.mjtIntegrator.mjINT_EULER, float(np.mean(first.friction)))
    spec.option.iterations, spec.option.ls_iterations = 10, 12
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_EULERDAMP | mujoco.mjtDisableBit.mjDSBL_ISLAND
    spec.default.geom.contype, spec.default.geom.solref = 0, (2 * PERIOD, 1)
    if scene.objects:
        spec.default.geom.solimp = _solimp(scene, scene.first)
    add_table(spec, scene.cell.fixtures)
    for arm, tool in zip(scene.robot.arms, scene.tools.each, strict=True):
        _add_tracking_arm(spec, arm, tool, scene.tools.grip)
    for name, body in scene.objects.items():
        # The tools and the table have the first object's friction and impedance. Any other imposes its own.
        own = {"priority": 1, "condim": 3 if scene.tools.grip else 4, "solimp": _solimp(scene, name)}
        mass, friction = float(np.mean(body.mass)), float(np.mean(body.friction))
        add_object(spec, name, body, mass, friction, loose=True, contype=1, **({} if name == scene.first else own))
        spec.body(name).add_site(name=name)
        _add_pose_sensors(spec, name)
    return spec


def _solimp(scene: Scene, name: str) -> tuple[float, ...]:
    """The pad is rigid here, and its contact takes the place of the foam: stiffness = mass / ((1 − d) τ²)."""
    compliance = 1 / np.mean(PAD_STIFFNESS) if scene.tools.grip else scene.compliance(name).mean()
    impedance = np.clip(1 - np.mean(scene.objects[name].mass) * compliance / (2 * PERIOD) ** 2, 0.9, 0.998)
    return impedance, impedance, 0.001, 0.5, 2


def _add_tracking_arm(spec: mujoco.MjSpec, arm: Arm, tool: Tool, grips: bool) -> None:
    _, *links = add_arm(spec, arm)
    for link in links:
        link.mass, link.inertia = 1e-3, (1e-6,) * 3  # so that gravity needs no compensating
        link.first_joint().armature = ARMATURE
        add_servo(spec, link.first_joint().name, ARMATURE / PERIOD)
    tip = add_tip(links[-1], arm, tool)
    _add_pose_sensors(spec, f"{arm.side}_tip")
    for part in add_fingers(tip, arm.side, tool) if grips else [add_pad(tip, arm.side, tool, axis=(0, 0, 1))]:
        for joint in part.joints:
            joint.armature = ARMATURE  # it stays where the rollout's start puts it


def _add_pose_sensors(spec: mujoco.MjSpec, site: str) -> None:
    for kind, name in ((mujoco.mjtSensor.mjSENS_FRAMEPOS, "position"), (mujoco.mjtSensor.mjSENS_FRAMEQUAT, "wxyz")):
        spec.add_sensor(name=f"{site}_{name}", type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site)
