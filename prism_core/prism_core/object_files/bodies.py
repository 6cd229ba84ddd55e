"""The bodies, joints and collision shapes of an object's file."""

import re
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from prism_core.convex import directions
from prism_core.errors import InputError
from prism_core.object_files.splitting import convex_parts
from prism_core.pose import Array, Floats, Pose
from prism_core.robot.loading import files
from prism_core.settings.shapes import MOST_PARTS, BodyContent, Geom, JointContent, Placement

SIZES = 0.003, 4.0  # m across, at the least and at the most
MOST_FACES, MOST_BODIES = 500_000, 64
GEOMS, JOINTS = mujoco.mjtGeom, mujoco.mjtJoint
JOINT_KINDS: dict[int, Any] = {int(JOINTS.mjJNT_HINGE): "hinge", int(JOINTS.mjJNT_SLIDE): "slide"}


def bodies_in(path: Path, scale: float) -> tuple[tuple[BodyContent, ...], float]:
    """The root first, and the friction that the file gives. Raises InputError, or MuJoCo's ValueError."""
    if not scale > 0:
        raise InputError(f"`scale` must be above 0, and is {scale:g}")
    if path.suffix.lower() not in (".xml", ".mjcf", ".urdf", ".xacro"):
        mesh = files.read_mesh(path, "the file")
        _check_size(scale * mesh.extents.max(), scale, len(mesh.faces))
        return (BodyContent(name="", geoms=_hulls(scale * mesh.vertices, mesh.faces)),), 1.0
    model, weighed = _model(path)
    geoms = np.flatnonzero((model.geom_contype | model.geom_conaffinity).astype(bool) & (model.geom_type > 1))
    if not len(geoms):
        raise InputError("it has no shapes")
    if len(geoms) > MOST_PARTS or model.nbody > MOST_BODIES:
        raise InputError(
            f"it has {len(geoms)} shapes in {model.nbody - 1} bodies: {MOST_PARTS} in {MOST_BODIES} is the most"
        )
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    span = np.ptp(data.geom_xpos[geoms], axis=0).max() + 2 * model.geom_aabb[geoms, 3:].max()
    _check_size(scale * span, scale, model.nmeshface)

    root = _root(model, geoms)
    own = [root, *(body for body in range(root + 1, model.nbody) if not root or model.body_rootid[body] == root)]
    names = _names([model.body(body).name for body in own], "body")
    joints = _names([model.joint(joint).name for joint in range(model.njnt)], "joint")
    bodies = []
    for body, name in zip(own, names, strict=True):
        axes, is_root = Pose.from_wxyz((0, 0, 0), model.body_iquat[body]).rotation, body == root
        bodies.append(
            BodyContent(
                name=name,
                parent=None if is_root else names[own.index(model.body_parentid[body])],
                origin=Placement(xyz=(scale * model.body_pos[body]).tolist(), wxyz=model.body_quat[body].tolist()),
                joint=None if is_root else _joint(model, body, joints, scale),
                mass=model.body_mass[body] * (weighed and model.body_mass[body] > 1e-6),
                centre=(scale * model.body_ipos[body]).tolist(),
                inertia=(scale**2 * axes * model.body_inertia[body] @ axes.T).tolist(),
                geoms=tuple(
                    part for geom in geoms[model.geom_bodyid[geoms] == body] for part in _parts(model, geom, scale)
                ),
            )
        )
    if (count := sum(len(each.geoms) for each in bodies)) > MOST_PARTS:
        raise InputError(f"its meshes split into {count} convex parts, and {MOST_PARTS} is the most: simplify them")
    return tuple(bodies), float(np.median(model.geom_friction[geoms, 0]))


def _model(path: Path) -> tuple[Any, bool]:
    """An MjModel, and whether the file gives a mass. Where it has nothing to collide with, what is visible serves."""
    root = files.read_xml(path)
    if root.tag == "mujoco":
        spec = files.mjcf_spec(root, path)
        if not any((each.contype or each.conaffinity) and each.type != GEOMS.mjGEOM_PLANE for each in spec.geoms):
            for each in spec.geoms:
                each.contype = 1
        files.drop_visuals(spec)
        return files.compiled(spec), True
    if root.find("link/collision") is None:
        for visual in root.findall("link/visual"):
            visual.tag = "collision"
    spec = files.urdf_spec(root, path)
    return files.compiled(spec), root.find("link/inertial") is not None


def _check_size(metres: float, scale: float, faces: int) -> None:
    if faces > MOST_FACES:
        raise InputError(f"it has {faces:,} triangles, and {MOST_FACES:,} is the most: simplify it")
    if not SIZES[0] <= metres <= SIZES[1]:
        hint = f"Is it in millimetres? Then give `scale: {scale / 1000:g}`" if metres > 1 else "Is its scale wrong?"
        raise InputError(f"it is {metres:.4g} m across, where {SIZES[0]:g} to {SIZES[1]:g} m is expected. {hint}")


def _root(model: Any, geoms: Array) -> int:
    """The one body that stands in the file's world, or else that world itself."""
    tops = np.unique(model.body_rootid[model.geom_bodyid[geoms]])
    hinged = np.isin(model.jnt_type[model.jnt_bodyid == tops[0]], list(JOINT_KINDS)).sum()
    return int(tops[0]) if len(tops) == 1 and hinged != 1 else 0  # with several joints, it is free in a plane or more


def _names(given: list[str], kind: str) -> list[str]:
    """As they can stand in a topic. One that is missing, or would come twice, is numbered."""
    names: list[str] = []
    for number, name in enumerate(re.sub(r"\W", "_", each, flags=re.ASCII) for each in given):
        names.append(name if name[:1].isalpha() and name not in names else f"{kind}{name and '_'}{name}_{number}")
    return names


def _joint(model: Any, body: int, names: list[str], scale: float) -> JointContent | None:
    if not model.body_jntnum[body]:
        return None
    joint = model.joint(model.body_jntadr[body])
    if model.body_jntnum[body] > 1 or joint.type[0] not in JOINT_KINDS:
        raise InputError(
            f"its body `{model.body(body).name}` is loose, or has several joints: a file holds one object, whose "
            "bodies may each have one hinge or slide"
        )
    kind = JOINT_KINDS[joint.type[0]]
    unit = scale if kind == "slide" else 1
    dynamics: Any = {
        key: np.ravel(getattr(joint, key))[0] for key in ("damping", "frictionloss", "stiffness", "armature")
    }
    return JointContent(
        name=names[joint.id],
        kind=kind,
        axis=joint.axis.tolist(),
        anchor=(scale * joint.pos).tolist(),
        range=(unit * joint.range).tolist() if joint.limited[0] else None,
        dynamics=dynamics | {"ref": unit * joint.qpos0[0], "springref": unit * joint.qpos_spring[0]},
    )


def _parts(model: Any, index: int, scale: float) -> tuple[Geom, ...]:
    geom = model.geom(index)
    kind, size, pose = GEOMS(geom.type[0]), scale * geom.size, Pose.from_wxyz(scale * geom.pos, geom.quat)
    if kind in (GEOMS.mjGEOM_MESH, GEOMS.mjGEOM_SDF):
        mesh = geom.dataid[0]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
        return _hulls(pose.apply(scale * vertices.astype(float)), faces)
    if kind == GEOMS.mjGEOM_ELLIPSOID:
        return (Geom.hull_of(pose.apply(size * directions(128))),)
    shape = kind.name.removeprefix("mjGEOM_").lower()
    lengths = {"size": (2 * size).tolist()} if shape == "box" else {"radius": size[0]}
    lengths |= {"length": 2 * size[1]} if shape in ("capsule", "cylinder") else {}
    return (Geom(shape=shape, xyz=pose.position.tolist(), wxyz=pose.wxyz.tolist(), **lengths),)


def _hulls(vertices: Floats, faces: Array) -> tuple[Geom, ...]:
    return tuple(map(Geom.hull_of, convex_parts(vertices, faces)))
