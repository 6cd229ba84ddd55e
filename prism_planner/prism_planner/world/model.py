"""The plant's model: the scene in MuJoCo, fine enough to stand for the real cell."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from prism_core.pose import Floats, Pose
from prism_core.settings.shapes import Obstacle, parts_of
from prism_core.spline import TICK
from prism_planner.scene.scene import Scene
from prism_planner.scene.spec import add_object, add_shape, add_table, new_spec
from prism_planner.world.arm_model import STIFF, add_driven_arm, add_tool

ROLLING_FRICTION = 0.001  # m; under 1% of a 0.11 m ball's weight
TORSIONAL_FRICTION = 0.005  # m, MuJoCo's default
RIDER_MASS = 0.04  # kg
SOFT_DAMPING = 30.0  # N s/m


class Physics(NamedTuple):
    """What an episode draws and the planner does not know. Objects come in the scene's order.

    Attributes:
        mass, friction: (objects,) kg, and the coefficient against whatever each touches.
        centre_of_mass: (objects, 3) off its place at even density, m.
        pad_stiffness: N/m.
        base_errors: (arms, 3) m.
        delays: (arms,) how many ticks late each arm gets its commands.
        scale: Each object's true size over its declared one: (objects,), or one number for all.
    """

    mass: Floats
    friction: Floats
    centre_of_mass: Floats
    pad_stiffness: float
    base_errors: Floats
    delays: tuple[int, ...]
    scale: Floats | float


def plant_model(
    scene: Scene, obstacles: Sequence[Obstacle], physics: Physics, starts: Mapping[str, Pose] | None = None
) -> mujoco.MjModel:
    """Gravity, the arms' inertias and torque limits, sprung pads, and collisions everywhere.

    The controls are the joint velocities, then for each gripper a finger's velocity and the two stops that lock it.
    Fixed objects stand at their `starts`.
    """
    # A contact takes the greater friction of its two geoms, so the table must not be rougher than any object.
    spec = new_spec(TICK, mujoco.mjtIntegrator.mjINT_DISCRETE, min(physics.friction, default=1))
    spec.worldbody.add_light(pos=(0.3, -1, 2.5), dir=(-0.1, 0.4, -1))
    add_table(spec, scene.cell.fixtures)
    for obstacle in obstacles:
        holder = spec.worldbody.add_body(name=f"obstacle/{obstacle.name}", mocap=obstacle.velocity is not None)
        holder.pos, holder.quat = obstacle.xyz, obstacle.pose.wxyz
        add_shape(spec, holder, holder.name, parts_of(obstacle), rgba=(0.75, 0.3, 0.25, 1))

    arms = scene.robot.moved(physics.base_errors).arms
    chains = [add_driven_arm(spec, arm) for arm in arms]  # before any gripper, whose controls come after the joints'
    tips = [add_tool(spec, *each, physics.pad_stiffness) for each in zip(arms, chains, scene.tools.each, strict=True)]

    geoms = {}
    for (name, body), mass, friction, offset in zip(
        scene.objects.items(), physics.mass, physics.friction, physics.centre_of_mass, strict=True
    ):
        geoms[name], free = add_object(spec, name, body, mass, friction), spec.body(name)
        if body.fixed and starts:
            free.pos, free.quat = starts[name].position, starts[name].wxyz
        for moving in tips:
            if body.stiffness:
                _soften(spec, geoms[name], moving, body.stiffness, mass, scene.tools.grip)
            elif friction > physics.friction.min() and not body.fixed:
                _roughen(spec, geoms[name], moving)
        if offset.any():
            even = spec.compile().body(name)
            free.explicitinertial, free.mass, free.inertia = True, mass, even.inertia
            free.ipos, free.iquat = even.ipos + offset, even.iquat
        if body.rider:
            rider = spec.worldbody.add_body(name=rider_name(scene, name))
            rider.add_freejoint(name=rider.name)
            add_shape(spec, rider, rider.name, parts_of(body.rider), mass=RIDER_MASS, rgba=(0.2, 0.6, 0.3, 1))
            rider.first_geom().friction[0] = friction
    rolling = [
        n for n, body in scene.objects.items() if len(body.geoms) == 1 and body.geoms[0].radius and not body.mounted
    ]
    floors = [*spec.worldbody.geoms, *(geom for name in geoms if name not in rolling for geom in geoms[name])]
    for name in rolling:
        _resist_rolling(spec, geoms[name][0], floors)
    return spec.compile()


def rider_name(scene: Scene, name: str) -> str:
    """The body, joint and geom of the loose thing on an object: `rider` on the first, and `rider/NAME` on others."""
    return "rider" if name == scene.first else f"rider/{name}"


def _soften(
    spec: mujoco.MjSpec,
    parts: Sequence[mujoco.MjsGeom],
    moving: Sequence[mujoco.MjsBody],
    stiffness: float,
    mass: float,
    grips: bool,
) -> None:
    """Make an object's contacts with one tool's pad or fingers a spring of `stiffness` (N/m), whatever its mass."""
    impedance = 0.5  # a higher one adds inertia to the contact, and a light ball then rattles between the tools
    for part in parts:
        points = (4 if part.type == mujoco.mjtGeom.mjGEOM_BOX else 1) * (1 if grips else len(moving))  # share the load
        scale = (1 - impedance) / (mass * points)  # MuJoCo's gains are accelerations of the lighter body
        for geom in (geom for body in moving for geom in body.geoms):
            spec.add_pair(
                geomname1=geom.name,
                geomname2=part.name,
                condim=4,
                friction=(part.friction[0], part.friction[0], TORSIONAL_FRICTION, 0, 0),
                solimp=(impedance, impedance, 0.001, 0.5, 2),
                solref=-scale * np.array([stiffness, SOFT_DAMPING]),
                solreffriction=STIFF["solref"],  # with the spring's own, the object would creep out
            )


def _roughen(spec: mujoco.MjSpec, parts: Sequence[mujoco.MjsGeom], moving: Sequence[mujoco.MjsBody]) -> None:
    """Give an object its own friction against one tool, whose priority would impose the most slippery object's."""
    for part in parts:
        for geom in (geom for body in moving for geom in body.geoms):
            friction = (part.friction[0], part.friction[0], geom.friction[1], 0, 0)
            spec.add_pair(geomname1=geom.name, geomname2=part.name, condim=geom.condim, friction=friction, **STIFF)


def _resist_rolling(spec: mujoco.MjSpec, ball: mujoco.MjsGeom, floors: Sequence[mujoco.MjsGeom]) -> None:
    """With no rolling resistance at all, a ball or a cylinder that is put down would never come to rest."""
    friction = (ball.friction[0], ball.friction[0], TORSIONAL_FRICTION, ROLLING_FRICTION, ROLLING_FRICTION)
    for floor in floors:
        pair = spec.add_pair(geomname1=floor.name, geomname2=ball.name, condim=6, friction=friction)
        pair.solimp[:2] = 0.99  # at the default, a slow ball meets little of that resistance and rolls on
