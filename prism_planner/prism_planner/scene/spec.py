"""The MjSpec builders for the table, shapes and objects, which the planning model and the plant share."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import mujoco
import numpy as np

from prism_core.pose import Floats, Pose
from prism_core.robot.robot import Robot
from prism_core.robot.tools import Tool
from prism_core.settings.shapes import Geom, Shape
from prism_planner.scene.arm_spec import FINGERS
from prism_planner.scene.joints import Joint
from prism_planner.scene.objects import Body


def new_spec(timestep: float, integrator: mujoco.mjtIntegrator, friction: float) -> mujoco.MjSpec:
    """An empty world that steps by `timestep` (s). `friction` is that of every geom that sets no other."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.timestep, spec.option.integrator = timestep, integrator
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10  # default friction creeps
    spec.default.geom.friction[0] = friction
    return spec


def add_table(spec: mujoco.MjSpec, fixtures: Sequence[Shape]) -> None:
    """Add the geoms `table` and `fixture/NAME` to the world body."""
    spec.worldbody.add_geom(
        name="table", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(1, 0.7, 0.1), rgba=(0.8, 0.8, 0.75, 1)
    )
    for fixture in fixtures:
        add_shape(spec, spec.worldbody, f"fixture/{fixture.name}", fixture.parts, rgba=(0.55, 0.55, 0.52, 1))


def add_shape(spec: mujoco.MjSpec, body: mujoco.MjsBody, name: str, parts: Sequence[Geom], **geom: Any) -> None:
    """Add a geom for each part. The first has this name, and the others `NAME/1` and so on."""
    for number, part in enumerate(parts):
        add_geom(spec, body, f"{name}/{number}" if number else name, part, **geom)


def add_geom(spec: mujoco.MjSpec, body: mujoco.MjsBody, name: str, part: Geom, **geom: Any) -> mujoco.MjsGeom:
    """Add one part, which is given in the body's frame."""
    if part.shape == "convex":
        geom |= {
            "type": mujoco.mjtGeom.mjGEOM_MESH,
            "meshname": spec.add_mesh(name=name, uservert=part.points.ravel()).name,
        }
    else:
        size = np.divide(part.size, 2) if part.size else (part.radius, (part.length or 0) / 2, 0)
        geom |= {"type": getattr(mujoco.mjtGeom, f"mjGEOM_{part.shape.upper()}"), "size": size}
    return body.add_geom(name=name, pos=part.xyz, quat=part.pose.wxyz, **geom)


def add_object(
    spec: mujoco.MjSpec, name: str, body: Body, mass: float, friction: float, loose: bool = False, **geom: Any
) -> list[mujoco.MjsGeom]:
    """Add a body `NAME` of this `mass` (kg), with its joint or a free one of its own name. Returns its geoms.

    With `loose`, it is free however it is mounted.
    """
    joint, geoms = None if loose else body.joint, []
    made = (spec.body(joint.parent) if joint else spec.worldbody).add_body(name=name)
    if joint:
        _add_joint(made, joint)
    elif loose or not body.fixed:
        made.add_freejoint(name=name)
    homes: dict[int, tuple[mujoco.MjsBody, Pose | None]] = {}
    for other, (frame, indices) in body.welded.items():
        homes |= dict.fromkeys(indices, (made.add_body(name=other, pos=frame.position, quat=frame.wxyz), frame))
    volumes = np.array([hull.volume for hull in body.shape.hulls]) if len(body.geoms) > 1 else np.ones(1)
    shares, labels = volumes / volumes.sum() * (body.inertial is None), [getattr(p, "name", "") for p in body.parts]
    for index, part in enumerate(body.geoms):
        label = (len(labels) == len(shares) and labels[index]) or index
        home, own = homes.get(index, (made, None))
        look = {"mass": mass * shares[index], "rgba": (0.6, 0.5, 0.4, 1) if body.mounted else (0.95, 0.5, 0.15, 1)}
        geoms.append(
            add_geom(spec, home, f"{name}/{label}", part.placed(own.inverse()) if own else part, **look, **geom)
        )
        geoms[-1].friction[0] = friction
    if joint and joint.content.range:  # its stops serve. MuJoCo passes over a body's parent too, unless that is fixed.
        parent = spec.body(joint.parent)
        for first, second in product((parent, *(b for b in parent.bodies if not b.joints)), (made, *made.bodies)):
            spec.add_exclude(bodyname1=first.name, bodyname2=second.name)
    if body.inertial:
        made.explicitinertial, made.mass, made.ipos = True, mass, body.inertial[0]
        made.fullinertia = mass * body.inertial[1][(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)]
    return geoms


def _add_joint(body: mujoco.MjsBody, joint: Joint) -> None:
    body.pos, body.quat, content = joint.origin.position, joint.origin.wxyz, joint.content
    kind = mujoco.mjtJoint.mjJNT_HINGE if joint.turns else mujoco.mjtJoint.mjJNT_SLIDE
    made = body.add_joint(name=joint.name, type=kind, axis=content.axis, pos=content.anchor, **content.dynamics)
    made.range = content.range or (0, 0)


def place_fingers(model: mujoco.MjModel, qpos: Floats, side: str, tool: Tool, opening: float) -> None:
    """Write into `qpos` where a gripper's joints stand at this opening, m."""
    for finger in FINGERS:
        qpos[model.joint(f"{side}_{finger}").qposadr] = opening / 2
        if tool.fingers.arc:
            qpos[model.joint(f"{side}_{finger}_arc").qposadr] = tool.fingers.drawn_back(opening)


def arm_addresses(model: mujoco.MjModel, robot: Robot) -> tuple[list[int], list[int]]:
    """Where the robot's joints stand in `qpos` and in `qvel`."""
    joints = [model.joint(name) for name in robot.joint_names]
    return [joint.qposadr[0] for joint in joints], [joint.dofadr[0] for joint in joints]
