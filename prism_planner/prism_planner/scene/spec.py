"""The MjSpec builders for the table, shapes and objects, which the planning model and the plant share."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from prism_core.pose import Floats
from prism_core.robot.robot import Robot
from prism_core.robot.tools import Tool
from prism_core.settings.shapes import Shape
from prism_planner.scene.arm_spec import FINGERS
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
        look = {"pos": fixture.xyz, "quat": fixture.pose.wxyz, "rgba": (0.55, 0.55, 0.52, 1), **geom_shape(fixture)}
        spec.worldbody.add_geom(name=f"fixture/{fixture.name}", **look)


def add_object(spec: mujoco.MjSpec, name: str, body: Body, mass: float, friction: float, **geom: Any) -> mujoco.MjsBody:
    """Add a body and a free joint `NAME`, with a geom `NAME/PART` for each part. They share `mass` (kg) by volume."""
    free = spec.worldbody.add_body(name=name)
    free.add_freejoint(name=name)
    volumes = (body.solids.half + body.solids.radius[:, None]).prod(axis=1)
    for part, share in zip(body.parts, volumes / volumes.sum(), strict=True):
        look = {"pos": part.xyz, "quat": part.pose.wxyz, "rgba": (0.95, 0.5, 0.15, 1), **geom_shape(part)}
        free.add_geom(name=f"{name}/{part.name}", mass=mass * share, **look, **geom).friction[0] = friction
    return free


def geom_shape(shape: Shape) -> dict[str, Any]:
    """A geom's `type` and `size`."""
    if shape.size:
        return {"type": mujoco.mjtGeom.mjGEOM_BOX, "size": np.array(shape.size) / 2}
    kind = mujoco.mjtGeom.mjGEOM_CAPSULE if shape.length else mujoco.mjtGeom.mjGEOM_SPHERE
    return {"type": kind, "size": (shape.radius, (shape.length or 0) / 2, 0)}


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
