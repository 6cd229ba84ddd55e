"""Compiles a scene to MuJoCo twice: coarse for planning, and fine as the plant."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from prism_core.pose import Floats
from prism_core.robot import tools
from prism_core.robot.kinematics import Chain
from prism_core.robot.ur import JOINT_NAMES, JOINT_RANGE, JOINTS, LINKS, MAX_TORQUE, SIDES
from prism_core.settings.shapes import Obstacle, Shape
from prism_core.spline import PERIOD, TICK
from prism_planner.scene import hull
from prism_planner.scene.scene import Scene

BOX, SPHERE, CAPSULE = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CAPSULE
SLIDE, SITE = mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtObj.mjOBJ_SITE
FINGERS = ("finger_a", "finger_b")
FINGER_LENGTH, FINGER_THICKNESS, PAD_THICKNESS = 0.05, 0.01, 0.02
FINGER_COLOUR = (0.6, 0.6, 0.62, 1)
# Boxes that, with the pad, contain a 2F-85's finger: size (m), y and z from the fingertip (m), and tilt about x (rad).
FINGER_BACK_2F85 = (
    ("back", (0.029, 0.0105, 0.056), (0.0187, -0.035), 0.4795),
    ("knuckle", (0.036, 0.023, 0.029), (0.0125, -0.0435), 0),
)

# A joint this heavy with a deadbeat servo follows its command exactly, and the contact solver sees an arm that does
# not yield, even at a 50 ms step. Stiff servos under `implicitfast` drop a ball that the plant holds.
PLANNING_ARMATURE = 1e4
SERVO_GAIN = (1500.0, 1500.0, 1500.0, 300.0, 300.0, 300.0)  # N m s/rad, the plant's velocity loops
ROTOR_INERTIA = (1.0, 1.0, 1.0, 0.1, 0.1, 0.1)  # kg m², as seen at the joint; an estimate, since UR gives none
# MuJoCo's default contact is as soft as the lighter body makes it, which would add to the pad's own spring.
STIFF = {"solref": (2 * TICK, 1), "solimp": (0.98, 0.99, 0.001, 0.5, 2)}
ROLLING_FRICTION = 0.001  # m; under 1% of a 0.11 m ball's weight
# Rigid boxes a milliradian out of line touch at one point, on which a payload would swing. Rubber pads lie flat.
FINGER_TORSION = 0.003  # m of torsional friction; a 20 mm square patch has about 0.007
LOCK_STIFFNESS = 5e5  # N/m, of a gripper's gearing against an outside force
RIDER_MASS = 0.04
SOFT_DAMPING = 30.0  # N s/m


class Physics(NamedTuple):
    """What an episode draws and the planner does not know.

    Attributes:
        base_errors: (2, 3) m.
        delays: (2,) how many ticks late each arm gets its commands.
        scale: The payload's true size over its declared one.
    """

    mass: float
    friction: float
    centre_of_mass: Floats
    pad_stiffness: float
    base_errors: Floats
    delays: tuple[int, ...]
    scale: float


def planning_model(scene: Scene) -> mujoco.MjModel:
    """Arms that track their command, and the payload's contacts with the tools and the table.

    No other contact is simulated: `clearance` measures those, and a rollout that makes one is invalid.
    """
    mass, friction = float(np.mean(scene.payload.mass)), float(np.mean(scene.payload.friction))
    spec = _spec(PERIOD, mujoco.mjtIntegrator.mjINT_EULER, friction)
    spec.option.iterations, spec.option.ls_iterations = 10, 12
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_EULERDAMP | mujoco.mjtDisableBit.mjDSBL_ISLAND
    spec.default.geom.contype, spec.default.geom.solref = 0, (2 * PERIOD, 1)
    # The pad is rigid here, and its contact takes the place of the foam: stiffness = mass / ((1 − d) τ²).
    compliance = 1 / np.mean(tools.PAD_STIFFNESS) if scene.tools.grip else scene.compliance.mean()
    impedance = np.clip(1 - mass * compliance / (2 * PERIOD) ** 2, 0.9, 0.998)
    spec.default.geom.solimp = (impedance, impedance, 0.001, 0.5, 2)
    _add_table(spec, scene.cell.fixtures)

    for arm, (side, tool) in enumerate(zip(SIDES, scene.tools.each, strict=True)):
        bodies = _add_arm(spec, side, scene.chain.arm(arm))
        for body in bodies[1:]:
            body.mass, body.inertia = 1e-3, (1e-6,) * 3  # so that gravity needs no compensating
            body.first_joint().armature = PLANNING_ARMATURE
            _add_servo(spec, body.first_joint().name, PLANNING_ARMATURE / PERIOD)
        tip = _add_tip(bodies[-1], side, tool)
        _add_pose_sensors(spec, f"{side}_tip")
        for part in _add_fingers(tip, side, tool) if scene.tools.grip else [_add_pad(tip, side, tool, axis=(0, 0, 1))]:
            for joint in part.joints:
                joint.armature = PLANNING_ARMATURE  # it stays where the rollout's start puts it

    payload = _add_payload(spec, scene, mass, contype=1, conaffinity=0)
    payload.add_site(name="payload")
    _add_pose_sensors(spec, "payload")
    return spec.compile()


def plant_model(scene: Scene, obstacles: Sequence[Obstacle], physics: Physics) -> mujoco.MjModel:
    """Gravity, the UR5e's inertias and torque limits, sprung pads, and collisions everywhere.

    The controls are 12 joint velocities, then for each gripper a finger's velocity and the two stops that lock it.
    """
    spec = _spec(TICK, mujoco.mjtIntegrator.mjINT_DISCRETE, physics.friction)
    spec.worldbody.add_light(pos=(0.3, -1, 2.5), dir=(-0.1, 0.4, -1))
    _add_table(spec, scene.cell.fixtures)
    for obstacle in obstacles:
        holder = spec.worldbody.add_body(name=f"obstacle/{obstacle.name}", mocap=obstacle.velocity is not None)
        holder.pos, holder.quat = obstacle.xyz, obstacle.pose.wxyz
        holder.add_geom(name=f"obstacle/{obstacle.name}", rgba=(0.75, 0.3, 0.25, 1), **_shape(obstacle))

    flanges = [
        _add_plant_arm(spec, side, scene.chain._replace(base=scene.bases.shifted(physics.base_errors)).arm(arm))
        for arm, side in enumerate(SIDES)
    ]
    tips = [
        _add_plant_tool(spec, flange, side, tool, physics.pad_stiffness)
        for side, flange, tool in zip(SIDES, flanges, scene.tools.each, strict=True)
    ]

    payload = _add_payload(spec, scene, physics.mass)
    if scene.payload.stiffness:
        for bodies in tips:
            _soften(spec, bodies, scene, physics)
    if scene.payload.is_round:  # with no rolling resistance at all, a ball that is put down would never come to rest
        rolling = (physics.friction, physics.friction, 0.005, ROLLING_FRICTION, ROLLING_FRICTION)
        for floor in spec.worldbody.geoms:
            pair = spec.add_pair(geomname1=floor.name, geomname2=payload.first_geom().name, condim=6, friction=rolling)
            pair.solimp[:2] = 0.99  # at the default, a slow ball meets little of that resistance and rolls on
    if physics.centre_of_mass.any():
        even = spec.compile().body("payload")
        payload.explicitinertial, payload.mass, payload.inertia = True, physics.mass, even.inertia
        payload.ipos, payload.iquat = even.ipos + physics.centre_of_mass, even.iquat
    if scene.payload.rider:
        rider = spec.worldbody.add_body(name="rider")
        rider.add_freejoint(name="rider")
        rider.add_geom(name="rider", mass=RIDER_MASS, rgba=(0.2, 0.6, 0.3, 1), **_shape(scene.payload.rider))
    return spec.compile()


def _spec(timestep: float, integrator: Any, friction: float) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.timestep, spec.option.integrator = timestep, integrator
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10  # default friction creeps
    spec.default.geom.friction[0] = friction
    return spec


def _add_table(spec: mujoco.MjSpec, fixtures: Sequence[Shape]) -> None:
    spec.worldbody.add_geom(
        name="table", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(1, 0.7, 0.1), rgba=(0.8, 0.8, 0.75, 1)
    )
    for fixture in fixtures:
        look = {"pos": fixture.xyz, "quat": fixture.pose.wxyz, "rgba": (0.55, 0.55, 0.52, 1), **_shape(fixture)}
        spec.worldbody.add_geom(name=f"fixture/{fixture.name}", **look)


def _soften(spec: mujoco.MjSpec, tips: Sequence[Any], scene: Scene, physics: Physics) -> None:
    """Make one tool's contacts with the payload a spring of its stiffness, whatever its mass."""
    impedance = 0.5  # a higher one adds inertia to the contact, and a light ball then rattles between the tools
    for part in scene.payload.parts:
        points = (4 if part.size else 1) * (1 if scene.tools.grip else len(tips))  # that share the load
        scale = (1 - impedance) / (physics.mass * points)  # MuJoCo's gains are accelerations of the lighter body
        for geom in (geom for tip in tips for geom in tip.geoms):
            spec.add_pair(
                geomname1=geom.name,
                geomname2=f"payload/{part.name}",
                condim=4,
                friction=(physics.friction, physics.friction, 0.005, 0, 0),
                solimp=(impedance, impedance, 0.001, 0.5, 2),
                solref=-scale * np.array([scene.payload.stiffness, SOFT_DAMPING]),
                solreffriction=STIFF["solref"],  # with the spring's own, the payload would creep out
            )


def _add_arm(spec: mujoco.MjSpec, side: str, chain: Chain) -> list[Any]:
    """The bare chain: the base's body and the six links'."""
    bodies = [spec.worldbody.add_body(name=f"{side}_base_link", pos=chain.base.position, quat=chain.base.wxyz)]
    for link, joint, position, wxyz in zip(LINKS, JOINTS, chain.origins.position, chain.origins.wxyz, strict=True):
        body = bodies[-1].add_body(name=f"{side}_{link.name}_link", pos=position, quat=wxyz)
        body.explicitinertial, body.ipos = True, link.centre_of_mass
        body.add_joint(name=f"{side}_{joint}_joint")
        bodies.append(body)
    return bodies


def _add_plant_arm(spec: mujoco.MjSpec, side: str, chain: Chain) -> Any:
    bodies = _add_arm(spec, side, chain)
    for index, (body, link) in enumerate(zip(bodies[1:], LINKS, strict=True)):
        body.mass, body.inertia, body.gravcomp = link.mass, link.inertia, 1
        joint = body.first_joint()
        joint.armature, joint.range = ROTOR_INERTIA[index], (-JOINT_RANGE[index], JOINT_RANGE[index])
        # The motors carry the arm's weight, so it counts against their torque limits.
        joint.actgravcomp, joint.actfrcrange = True, (-MAX_TORQUE[index], MAX_TORQUE[index])
        _add_servo(spec, joint.name, SERVO_GAIN[index])
    for capsule in hull.ARM:
        is_tube = math.dist(capsule.start, capsule.end) > 2 * capsule.radius
        _add_capsule(bodies[capsule.link], capsule, (0.75, 0.76, 0.78, 1) if is_tube else (0.45, 0.62, 0.78, 1))
    for first, second in ((0, 1), *hull.NESTED_LINKS):
        spec.add_exclude(bodyname1=bodies[first].name, bodyname2=bodies[second].name)
    bodies[-1].add_site(name=f"{side}_tool0")
    return bodies[-1]


def _add_plant_tool(spec: mujoco.MjSpec, flange: Any, side: str, tool: tools.Tool, pad_stiffness: float) -> list[Any]:
    """Returns the bodies of its pad or fingers."""
    body = flange.add_body(name=f"{side}_tool", gravcomp=1)
    body.add_site(name=f"{side}_wrist")
    spec.add_exclude(bodyname1=f"{side}_wrist_1_link", bodyname2=body.name)
    for kind, name in ((mujoco.mjtSensor.mjSENS_FORCE, "force"), (mujoco.mjtSensor.mjSENS_TORQUE, "torque")):
        spec.add_sensor(name=f"{side}_{name}", type=kind, objtype=SITE, objname=f"{side}_wrist")
    tip = _add_tip(body, side, tool)
    if tool.has_fingers:
        moving = _add_fingers(tip, side, tool)
        _add_drive(spec, moving, side, tool)
        for pad in (finger.first_geom() for finger in moving):
            pad.condim, pad.friction[1] = 4, FINGER_TORSION
        if tool.type == "2f85":
            for finger, sign in zip(moving, (1, -1), strict=True):
                _add_finger_back(finger, sign)
    else:
        moving = [_add_pad(tip, side, tool, axis=(0, 0, -1), range=(0, tools.PAD_TRAVEL))]
        spring = moving[0].first_joint()
        spring.stiffness[0], spring.damping[0] = pad_stiffness, 20
    for part in moving:
        part.gravcomp, part.first_geom().mass, joint = 1, 0.03, part.first_joint()
        joint.solref_limit, joint.solimp_limit = STIFF["solref"], STIFF["solimp"]
        for geom in part.geoms:
            geom.priority, geom.solref, geom.solimp = 1, STIFF["solref"], STIFF["solimp"]
    for capsule in (capsules := hull.tool_body(tool)):
        _add_capsule(body, capsule, (0.2, 0.2, 0.22, 1)).mass = (tool.mass - 0.03 * len(moving)) / len(capsules)
    return moving


def _add_drive(spec: mujoco.MjSpec, fingers: Sequence[Any], side: str, tool: tools.Tool) -> None:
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
    _add_servo(spec, a.name, 2 * tool.force / (tool.speed / 2))
    # Controls and not joint limits, so that the model never changes and a replay needs only the controls.
    for name, pushes in ("narrowest", (0, mujoco.mjMAXVAL)), ("widest", (-mujoco.mjMAXVAL, 0)):
        stop = spec.add_actuator(name=f"{side}_{name}", target=a.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        stop.set_to_position(kp=LOCK_STIFFNESS)
        stop.forcerange = pushes


def _add_tip(flange: Any, side: str, tool: tools.Tool) -> Any:
    """Returns the tip's frame."""
    tip = flange.add_frame(pos=tool.tip.position, quat=tool.tip.wxyz)
    tip.add_site(name=f"{side}_tip")
    return tip


def _add_pad(tip: Any, side: str, tool: tools.Tool, **joint: Any) -> Any:
    """A palm's pad, or what stands for closed fingers in planning, on a sliding joint."""
    face = (tool.fingers.width, 2 * FINGER_THICKNESS) if tool.has_fingers else (tools.PAD_WIDTH, tools.PAD_WIDTH)
    size = np.array([*face, PAD_THICKNESS]) / 2
    pad = tip.add_body(name=f"{side}_pad", pos=(0, 0, -size[2]))
    pad.add_joint(name=pad.name, type=SLIDE, **joint)
    pad.add_geom(name=pad.name, type=BOX, size=size, mass=1e-3, condim=4, rgba=(0.95, 0.8, 0.2, 1))
    return pad


def _add_fingers(tip: Any, side: str, tool: tools.Tool) -> list[Any]:
    """Two parallel fingers. Each one's first joint reads half the opening, and a second how far it has drawn back."""
    size = np.array([tool.fingers.width, FINGER_THICKNESS, FINGER_LENGTH]) / 2
    fingers = []
    for name, sign in zip(FINGERS, (1, -1), strict=True):
        finger = tip.add_body(name=f"{side}_{name}")
        finger.add_joint(name=finger.name, type=SLIDE, axis=(0, sign, 0))
        if tool.fingers.arc:
            finger.add_joint(name=f"{finger.name}_arc", type=SLIDE, axis=(0, 0, -1))
        position = (0, sign * size[1], -size[2])
        finger.add_geom(name=finger.name, type=BOX, size=size, pos=position, mass=1e-3, rgba=FINGER_COLOUR)
        fingers.append(finger)
    return fingers


def _add_finger_back(finger: Any, sign: int) -> None:
    for name, size, (y, z), tilt in FINGER_BACK_2F85:
        place = {"pos": (0, sign * y, z), "euler": (sign * tilt, 0, 0), "size": np.array(size) / 2}
        finger.add_geom(name=f"{finger.name}_{name}", type=BOX, mass=0, rgba=FINGER_COLOUR, **place)


def _add_payload(spec: mujoco.MjSpec, scene: Scene, mass: float, **geom: Any) -> Any:
    body = spec.worldbody.add_body(name="payload")
    body.add_freejoint(name="payload")
    solids = scene.payload.solids
    volumes = (solids.half + solids.radius[:, None]).prod(axis=1)
    for part, share in zip(scene.payload.parts, volumes / volumes.sum(), strict=True):
        look = {"pos": part.xyz, "quat": part.pose.wxyz, "rgba": (0.95, 0.5, 0.15, 1), **_shape(part)}
        body.add_geom(name=f"payload/{part.name}", mass=mass * share, **look, **geom)
    return body


def _shape(shape: Shape) -> dict[str, Any]:
    if shape.size:
        return {"type": BOX, "size": np.array(shape.size) / 2}
    return {"type": CAPSULE if shape.length else SPHERE, "size": (shape.radius, (shape.length or 0) / 2, 0)}


def _add_capsule(body: Any, capsule: hull.Capsule, rgba: tuple[float, ...]) -> Any:
    return body.add_geom(type=CAPSULE, fromto=(*capsule.start, *capsule.end), size=(capsule.radius, 0, 0), rgba=rgba)


def _add_servo(spec: mujoco.MjSpec, joint: str, gain: float) -> Any:
    servo = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_velocity(kv=gain)
    return servo


def _add_pose_sensors(spec: mujoco.MjSpec, site: str) -> None:
    for kind, name in ((mujoco.mjtSensor.mjSENS_FRAMEPOS, "position"), (mujoco.mjtSensor.mjSENS_FRAMEQUAT, "wxyz")):
        spec.add_sensor(name=f"{site}_{name}", type=kind, objtype=SITE, objname=site)


def place_fingers(model: mujoco.MjModel, qpos: Floats, side: str, tool: tools.Tool, opening: float) -> None:
    """Write into `qpos` where a gripper's joints stand at this opening, m."""
    for finger in FINGERS:
        qpos[model.joint(f"{side}_{finger}").qposadr] = opening / 2
        if tool.fingers.arc:
            qpos[model.joint(f"{side}_{finger}_arc").qposadr] = tool.fingers.drawn_back(opening)


def arm_addresses(model: mujoco.MjModel) -> tuple[list[int], list[int]]:
    """Where the 12 joints stand in `qpos` and in `qvel`."""
    joints = [model.joint(name) for name in JOINT_NAMES]
    return [joint.qposadr[0] for joint in joints], [joint.dofadr[0] for joint in joints]
