"""Turns a compiled description into a `Model`: finds the chain, and gives each link a frame that turns about z."""

from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.robot.capsules import Wireframe, as_rows, fit, volume
from prism_core.robot.loading.files import Description
from prism_core.robot.model import JOINT_COUNTS, RESERVED_NAMES, Capsule, Link, Model, Origin, check_size
from prism_core.robot.nesting import nested_links

GEOM, JOINT = mujoco.mjtGeom, mujoco.mjtJoint
DEFAULT_VELOCITY = 1.5  # rad/s, where the file gives none
RATED_LOAD = 5.0  # kg; a joint with no torque limit may exert twice what holds this and the arm outstretched
DENSITY = 700.0  # kg/m³ of its capsules, for a link with no mass
LEAST_MASS = 0.005  # kg; less is a placeholder
NARROWEST = 0.25  # rad; a range of two whole turns in radians, read as degrees, is less
WIDEST, ENDLESS = 20.0, 720.0  # a stop between these is in degrees, and one beyond stands for none
SHAPE_SIZES = 0.002, 3.0  # m, from corner to corner
EMPTY_LINK = Wireframe.of_capsule(0.01, 0)  # at a joint that shares its place with the next


def model_of(description: Description, name: str) -> Model:
    """Raises InputError, which names the link or joint that cannot serve."""
    model, data = description.model, mujoco.MjData(description.model)
    tip, site = _flange(model, description.flange)
    joints = _chain(model, tip, description.flange)
    data.qpos[model.jnt_qposadr[joints]] = 0
    mujoco.mj_kinematics(model, data)
    if len(lost := np.flatnonzero(~np.isfinite(np.c_[data.xpos, data.xmat]).all(axis=1))):
        raise InputError(f"the pose of link `{model.body(lost[0]).name}` is not finite")

    frames = [Pose.at(), *(_joint_frame(model, data, joint) for joint in joints)]
    frames.append(
        _pose(data.xpos[tip], data.xmat[tip]) if site < 0 else _pose(data.site_xpos[site], data.site_xmat[site])
    )
    origins = [Origin.of(parent.inverse() @ child) for parent, child in pairwise(frames)]
    joint_names = [model.joint(joint).name or f"joint_{n}" for n, joint in enumerate(joints, 1)]
    check_size(origins, [*(f"joint `{each}`" for each in joint_names), f"the flange `{description.flange}`"])

    bodies, names = _bodies(model, joints), _link_names(model, joints)
    lengths = [float(np.linalg.norm(origin.xyz)) for origin in origins]
    shapes = [_shapes(model, data, each, frame) for each, frame in zip(bodies, frames, strict=False)]
    for index, found in enumerate(shapes):
        if not found and (description.visible & set(bodies[index]) or (index and lengths[index] > 0.001)):
            culprit = model.body(min(description.visible & set(bodies[index]) or bodies[index] or [0])).name
            raise InputError(f"link `{culprit if bodies[index] else names[index - 1]}` has no collision shape")
    if not any(shapes):
        raise InputError("it has no collision shape")
    shapes = [each or [EMPTY_LINK] for each in shapes]
    base, *capsules = (fit(each) for each in shapes)

    inertials = [_inertial(model, data, *each) for each in zip(bodies[1:], frames[1:], capsules, strict=False)]
    links = []
    for index, joint in enumerate(joints):
        load = RATED_LOAD + sum(mass for mass, *_ in inertials[index:])
        limits = (
            *_stops(model, joint, joint_names[index]),
            description.velocities.get(joint_names[index]) or DEFAULT_VELOCITY,
            _torque(model, joint) or round(2 * 9.81 * load * (0.2 + sum(lengths[index + 1 :]))),
        )
        links.append(
            Link(names[index], joint_names[index], origins[index], *limits, *inertials[index], capsules[index])
        )
    # The last three joints orient the tool, but on most arms the first of their links is the forearm itself.
    wrist = len(joints) - 2 + (lengths[-3] > 0.15 * sum(lengths[1:]))
    arm = Model(name, base, tuple(links), origins[-1], nested=(), wrist=wrist)
    return replace(arm, nested=nested_links(arm, shapes))


def _pose(position: Floats, matrix: Floats) -> Pose:
    return Pose(position.copy(), matrix.reshape(3, 3).copy())


def _flange(model: Any, name: str) -> tuple[int, int]:
    """Its body, and its site or -1. A site goes before a body of the same name."""
    site, body = (mujoco.mj_name2id(model, kind, name) for kind in (mujoco.mjtObj.mjOBJ_SITE, mujoco.mjtObj.mjOBJ_BODY))
    if max(site, body) < 0:
        known = [model.body(n).name for n in range(1, model.nbody)] + [model.site(n).name for n in range(model.nsite)]
        raise InputError(f"the flange `{name}` is none of its bodies and sites: {', '.join(filter(None, known))}")
    return (body if site < 0 else int(model.site_bodyid[site])), site


def _ancestry(model: Any, body: int) -> list[int]:
    """The body, its parent and so on, up to the world."""
    bodies = [body]
    while bodies[-1]:
        bodies.append(int(model.body_parentid[bodies[-1]]))
    return bodies


def _chain(model: Any, tip: int, flange: str) -> list[int]:
    """The joints between the world and a body, in order."""
    joints = np.flatnonzero(np.isin(model.jnt_bodyid, _ancestry(model, tip))).tolist()
    kinds = {int(JOINT.mjJNT_FREE): "free", int(JOINT.mjJNT_BALL): "a ball joint", int(JOINT.mjJNT_SLIDE): "prismatic"}
    couplings = model.eq_type == mujoco.mjtEq.mjEQ_JOINT
    names = [
        f"`{model.joint(n).name}`" if model.joint(n).name else f"of `{model.body(model.jnt_bodyid[n]).name}`"
        for n in joints
    ]
    for joint, name in zip(joints, names, strict=True):
        if kind := kinds.get(int(model.jnt_type[joint])):
            raise InputError(f"joint {name} is {kind}, and only revolute joints can serve")
        if joint in model.eq_obj1id[couplings]:
            raise InputError(f"joint {name} is bound by an equality, and each must move by itself")
    if len(joints) not in JOINT_COUNTS:
        raise InputError(
            f"{len(joints)} joints lead to the flange `{flange}` ({', '.join(names) or 'none'}): expected six or seven"
        )
    return joints


def _joint_frame(model: Any, data: Any, joint: int) -> Pose:
    """At the joint's anchor: its body's axes, turned the shortest way that puts z along the joint."""
    turn = Rotation.align_vectors(model.jnt_axis[joint], (0, 0, 1))[0].as_matrix()
    rotation = data.xmat[model.jnt_bodyid[joint]].reshape(3, 3) @ turn
    # Where a body has several joints, the later ones have turned it since.
    return Pose(
        data.xanchor[joint].copy(), Rotation.align_vectors(data.xaxis[joint], rotation[:, 2])[0].as_matrix() @ rotation
    )


def _bodies(model: Any, joints: list[int]) -> list[list[int]]:
    """The bodies that count as the base, and as each link.

    What hangs on a link counts with it, as it stands in the file. But what has a joint of its own is left out at
    either end: on the base it is another machine, and on the last link a gripper, for which the settings' tool stands.
    """
    link_of = {int(model.jnt_bodyid[joint]): index for index, joint in enumerate(joints, 1)}
    below = _ancestry(model, min(link_of))[1:]
    link_of |= dict.fromkeys(below[:-1] or below, 0)  # the world is the base only if no body is
    bodies: list[list[int]] = [[] for _ in range(len(joints) + 1)]
    for body in range(model.nbody):
        above = _ancestry(model, body)
        steps = next((n for n, each in enumerate(above) if each in link_of), None)
        if steps is None or (steps and above[steps] == 0):
            continue
        link = link_of[above[steps]]
        if 0 < link < len(joints) or not model.body_jntnum[above[:steps]].any():
            bodies[link].append(body)
    return bodies


def _link_names(model: Any, joints: list[int]) -> list[str]:
    """Their bodies' names, where those are given and free."""
    names = [model.body(model.jnt_bodyid[joint]).name for joint in joints]
    names = [name if name and name not in names[n:] else f"unnamed_{n}" for n, name in enumerate(names, 1)]
    return [name + "_moving" * (name in RESERVED_NAMES) for name in names]


def _shapes(model: Any, data: Any, bodies: list[int], frame: Pose) -> list[Wireframe]:
    """The bodies' collision geoms, in a link's frame."""
    collides = (model.geom_contype | model.geom_conaffinity).astype(bool) & (model.geom_type != GEOM.mjGEOM_PLANE)
    shapes = []
    for geom in np.flatnonzero(np.isin(model.geom_bodyid, bodies) & collides).tolist():
        shape = _wireframe(model, geom, link := model.body(model.geom_bodyid[geom]).name)
        shapes.append(shape.placed(frame.inverse() @ _pose(data.geom_xpos[geom], data.geom_xmat[geom])))
        if not (size := np.linalg.norm(shapes[-1].points, axis=1).max() + shape.radius) <= SHAPE_SIZES[1]:
            raise InputError(f"a collision shape of link `{link}` reaches {size:.0f} m: is it in millimetres?")
    if shapes and np.ptp(np.vstack([s.points for s in shapes]), axis=0).max() + 2 * shapes[0].radius < SHAPE_SIZES[0]:
        raise InputError(f"the collision shapes of link `{link}` are under 2 mm across: is their scale right?")
    return shapes


def _wireframe(model: Any, geom: int, link: str) -> Wireframe:
    """In the geom's own frame."""
    size = model.geom_size[geom]
    match GEOM(model.geom_type[geom]):
        case GEOM.mjGEOM_SPHERE:
            return Wireframe.of_capsule(size[0], 0)
        case GEOM.mjGEOM_CAPSULE:
            return Wireframe.of_capsule(*size[:2])
        case GEOM.mjGEOM_CYLINDER:
            return Wireframe.of_cylinder(*size[:2])
        case GEOM.mjGEOM_ELLIPSOID:
            return Wireframe.of_ellipsoid(size)
        case GEOM.mjGEOM_BOX:
            return Wireframe.of_mesh(size * list(product((-1, 1), repeat=3)))
        case GEOM.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
            return Wireframe.of_mesh(points, faces if len(np.unique(faces)) == len(points) else None)
    raise InputError(f"link `{link}` has a collision shape that is neither a primitive nor a mesh")


def _inertial(
    model: Any, data: Any, bodies: list[int], frame: Pose, capsules: tuple[Capsule, ...]
) -> tuple[float, Any, Any]:
    """The bodies' mass, centre of mass and inertia as `Link` has them. What is implausible comes from the capsules."""
    rows = as_rows(capsules)
    ends, radii = rows[:, :6].reshape(-1, 3), rows[:, 6].repeat(2)[:, None]
    low, high = (ends - radii).min(axis=0), (ends + radii).max(axis=0)
    masses = model.body_mass[bodies]
    if (mass := masses.sum()) < LEAST_MASS:
        mass, centre, tensor = max(DENSITY * volume(rows), 10 * LEAST_MASS), (low + high) / 2, np.zeros((3, 3))
    else:
        parts = frame.inverse() @ Pose(data.xipos[bodies], data.ximat[bodies].reshape(-1, 3, 3))
        centre = masses @ parts.position / mass
        offsets = parts.position - centre
        spread = offsets.T * masses @ offsets
        own = (parts.rotation * model.body_inertia[bodies][:, None] @ parts.rotation.mT).sum(axis=0)
        tensor = own + np.trace(spread) * np.eye(3) - spread
    squares = (high - low) ** 2
    gyration = np.linalg.eigvalsh(tensor) / mass
    if gyration[0] < 1e-5 * squares.sum() or gyration[-1] > 2 * squares.sum():
        tensor = np.diag(mass * (squares.sum() - squares) / 12)
    tensor += 1e-6 * np.trace(tensor) * np.eye(3)  # or rounding may make a thin disc's one that MuJoCo refuses
    return float(mass), tuple(centre.tolist()), tuple(tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]].tolist())


def _stops(model: Any, joint: int, name: str) -> tuple[float, float]:
    """A joint without any gets a whole turn either way, rad."""
    lower, upper = model.jnt_range[joint].tolist()
    furthest = max(abs(lower), abs(upper))
    if not model.jnt_limited[joint] or min(-lower, upper) > ENDLESS:
        return -2 * np.pi, 2 * np.pi
    if furthest > WIDEST:
        raise InputError(f"joint `{name}` has a stop at {furthest:g} rad: is that in degrees?")
    if upper - lower < NARROWEST:
        raise InputError(f"joint `{name}` turns only {np.degrees(upper - lower):.1f}°: is its range in the right unit?")
    return lower, upper


def _torque(model: Any, joint: int) -> float:
    """The most that the joint and its actuators allow both ways, N m, or 0 if the file does not say."""
    drives = []
    for n in np.flatnonzero(
        (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (model.actuator_trnid[:, 0] == joint)
    ):
        actuator, most = model.actuator(n), np.inf
        if actuator.forcelimited:
            most = abs(actuator.forcerange).min()
        if actuator.ctrllimited and actuator.biastype == mujoco.mjtBias.mjBIAS_NONE:  # a motor
            most = min(most, abs(actuator.ctrlrange * actuator.gainprm[0]).min())
        drives.append(most * abs(actuator.gear[0]))
    own = abs(model.jnt_actfrcrange[joint]).min() if model.jnt_actfrclimited[joint] else np.inf
    torque = min(own, sum(drives) or np.inf)
    return float(torque) if np.isfinite(torque) else 0.0
