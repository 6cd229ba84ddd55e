"""An arm and its tool as the plant has them: with masses, drives, stops and collision shapes."""

import math
from collections.abc import Sequence

import mujoco
import numpy as np

from prism_core.robot.model import Capsule
from prism_core.robot.robot import Arm
from prism_core.robot.tools import PAD_TRAVEL, Tool
from prism_core.spline import TICK
from prism_planner.scene import hull
from prism_planner.scene.arm_spec import BOX, FINGER_COLOUR, add_arm, add_fingers, add_pad, add_servo, add_tip
from prism_planner.world import servos

# MuJoCo's default contact is as soft as the lighter body makes it, which would add to the pad's own spring.
STIFF = {"solref": (2 * TICK, 1), "solimp": (0.98, 0.99, 0.001, 0.5, 2)}
# Rigid boxes a milliradian out of line touch at one point, on which an object would swing. Rubber pads lie flat.
FINGER_TORSION = 0.003  # m of torsional friction; a 20 mm square patch has about 0.007
LOCK_STIFFNESS = 5e5  # N/m, of a gripper's gearing against an outside force
MOVING_MASS = 0.03  # kg, of a pad or a finger
# Boxes that, with the pad, contain a 2F-85's finger: size (m), y and z from the fingertip (m), and tilt about x (rad).
FINGER_BACK_2F85 = (
    ("back", (0.029, 0.0105, 0.056), (0.0187, -0.035), 0.4795),
    ("knuckle", (0.036, 0.023, 0.029), (0.0125, -0.0435), 0),
)


def add_driven_arm(spec: mujoco.MjSpec, arm: Arm) -> list[mujoco.MjsBody]:
    """Add an arm with a velocity servo on each joint. Returns the base's body and then each link's."""
    model, bodies = arm.model, add_arm(spec, arm)
    drives = servos.rotor_inertias(model), servos.velocity_gains(model)
    for body, link, rotor_inertia, gain in zip(bodies[1:], model.links, *drives, strict=True):
        body.mass, body.fullinertia, body.gravcomp = link.mass, link.inertia, 1
        joint = body.first_joint()
        joint.armature, joint.range = rotor_inertia, (link.lower, link.upper)
        # The motors carry the arm's weight, so it counts against their torque limits.
        joint.actgravcomp, joint.actfrcrange = True, (-link.torque, link.torque)
        add_servo(spec, joint.name, gain)
    for body, capsules in zip(bodies, (model.base, *(link.capsules for link in model.links)), strict=True):
        for capsule in capsules:
            is_tube = math.dist(capsule.start, capsule.end) > 2 * capsule.radius
            _add_capsule(body, capsule, (0.75, 0.76, 0.78, 1) if is_tube else (0.45, 0.62, 0.78, 1))
    for first, second in ((0, 1), *model.nested):  # MuJoCo passes over neighbours, unless one is fixed to the world
        spec.add_exclude(bodyname1=bodies[first].name, bodyname2=bodies[second].name)
    # The link that turns on the base cannot come nearer to what carries it, though its capsules may reach into that.
    spec.add_exclude(bodyname1=spec.worldbody.name, bodyname2=bodies[1].name)
    bodies[-1].add_site(name=f"{arm.side}_tool0", pos=model.flange.xyz, quat=model.flange.wxyz)
    return bodies


def add_tool(
    spec: mujoco.MjSpec, arm: Arm, bodies: Sequence[mujoco.MjsBody], tool: Tool, pad_stiffness: float
) -> list[mujoco.MjsBody]:
    """Add a tool and the wrist's sensors to an arm's `bodies`. Returns the bodies of its pad or fingers."""
    side, flange = arm.side, arm.model.flange
    body = bodies[-1].add_body(name=f"{side}_tool", gravcomp=1)
    wrist = body.add_site(name=f"{side}_wrist", pos=flange.xyz, quat=flange.wxyz)
    for first, second in arm.model.nested:
        if second == arm.joints:
            spec.add_exclude(bodyname1=bodies[first].name, bodyname2=body.name)
    for kind, name in ((mujoco.mjtSensor.mjSENS_FORCE, "force"), (mujoco.mjtSensor.mjSENS_TORQUE, "torque")):
        spec.add_sensor(name=f"{side}_{name}", type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=wrist.name)
    tip = add_tip(body, arm, tool)
    if tool.has_fingers:
        moving = add_fingers(tip, side, tool)
        _add_finger_drive(spec, moving, side, tool)
        for pad in (finger.first_geom() for finger in moving):
            pad.condim, pad.friction[1] = 4, FINGER_TORSION
        if tool.type == "2f85":
            for finger, sign in zip(moving, (1, -1), strict=True):
                _add_finger_back(finger, sign)
    elif tool.type == "rigid":
        moving = []
    else:
        moving = [add_pad(tip, side, tool, axis=(0, 0, -1), range=(0, PAD_TRAVEL))]
        spring = moving[0].first_joint()
        spring.stiffness[0], spring.damping[0] = pad_stiffness, 20
    for part in moving:
        part.gravcomp, part.first_geom().mass, joint = 1, MOVING_MASS, part.first_joint()
        joint.solref_limit, joint.solimp_limit = STIFF["solref"], STIFF["solimp"]
        for geom in part.geoms:
            geom.priority, geom.solref, geom.solimp = 1, STIFF["solref"], STIFF["solimp"]
    for shell in (shells := hull.tool_body(arm, tool)):
        _add_capsule(body, shell, (0.2, 0.2, 0.22, 1)).mass = (tool.mass - MOVING_MASS * len(moving)) / len(shells)
    return moving


def _add_finger_drive(spec: mujoco.MjSpec, fingers: Sequence[mujoco.MjsBody], side: str, tool: Tool) -> None:
    """One motor and its lock, which both fingers follow."""
    a, b = (finger.first_joint() for finger in fingers)
    spec.add_exclude(bodyname1=a.name, bodyname2=b.name)  # closing on nothing is no collision
    spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=a.name, name2=b.name, **STIFF)
    half_openings = np.linspace(0, tool.fingers.stroke / 2, 20)
    for finger in fingers:
        slide, *swings = finger.joints
        slide.range, slide.armature = (0, tool.fingers.stroke / 2), 0.5  # the gearing's inertia
        for swing in swings:
            swing.armature = 0.5  # a constraint is only as stiff as what it moves is heavy
            arc = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=swing.name, name2=slide.name, **STIFF)
            arc.data[:5] = np.polynomial.polynomial.polyfit(
                half_openings, tool.fingers.drawn_back(2 * half_openings), 4
            )
    # Like a motor, it gives its full force at a stall. A stiffer servo with a force limit would chatter, and strike.
    add_servo(spec, a.name, 2 * tool.force / (tool.speed / 2))
    # Controls and not joint limits, so that the model never changes and a replay needs only the controls.
    for name, pushes in ("narrowest", (0, mujoco.mjMAXVAL)), ("widest", (-mujoco.mjMAXVAL, 0)):
        stop = spec.add_actuator(name=f"{side}_{name}", target=a.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        stop.set_to_position(kp=LOCK_STIFFNESS)
        stop.forcerange = pushes


def _add_finger_back(finger: mujoco.MjsBody, sign: int) -> None:
    for name, size, (y, z), tilt in FINGER_BACK_2F85:
        place = {"pos": (0, sign * y, z), "euler": (sign * tilt, 0, 0), "size": np.array(size) / 2}
        finger.add_geom(name=f"{finger.name}_{name}", type=BOX, mass=0, rgba=FINGER_COLOUR, **place)


def _add_capsule(body: mujoco.MjsBody, capsule: Capsule | hull.Shell, rgba: tuple[float, ...]) -> mujoco.MjsGeom:
    look = {"size": (capsule.radius, 0, 0), "rgba": rgba}
    if math.dist(capsule.start, capsule.end) < 1e-6:  # MuJoCo refuses a capsule of no length
        return body.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, pos=capsule.start, **look)
    return body.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, fromto=(*capsule.start, *capsule.end), **look)
