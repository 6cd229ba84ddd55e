"""Reads an MJCF or URDF file into MuJoCo, without the parts that do not bear on contact."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

import mujoco
import numpy as np
import trimesh

from prism_core.errors import InputError

LARGEST_FILE, LARGEST_MESH = 8, 64  # MB
MESH_FORMATS = (".stl", ".obj", ".ply")


class Description(NamedTuple):
    """A compiled file.

    Attributes:
        model: An MjModel, in which every link is still a body.
        flange: The name of one of its sites or bodies.
        velocities: By joint name, where the file gives them, rad/s.
        visible: The numbers of the bodies that had any geometry in the file, visual or not.
    """

    model: Any
    flange: str
    velocities: dict[str, float]
    visible: set[int]


def read_description(path: Path, flange: str) -> Description:
    """The format is told by the root element. Raises InputError, or MuJoCo's ValueError."""
    root = read_xml(path)
    if root.tag == "robot":
        velocities, visible = _up_to(flange, root)
        spec = urdf_spec(root, path)
        bodies = [spec.body(name) for name in visible]
    else:
        spec, velocities = mjcf_spec(root, path), {}
        bodies = [body for body in spec.bodies if body.geoms]
        drop_visuals(spec)
    model = compiled(spec)
    return Description(model, flange, velocities, {body.id for body in bodies})


def read_xml(path: Path) -> Element:
    """The root element of a URDF or an MJCF file."""
    check_file(path, LARGEST_FILE, "the file")
    root = _xml(path.read_bytes())
    for element in root.iter():
        if element.tag.startswith("xacro:") or any("${" in value for value in element.attrib.values()):
            raise InputError("it is xacro: expand it first, with `xacro FILE > FILE.urdf`")
    if root.tag not in ("robot", "mujoco"):
        raise InputError(f"expected <robot> (URDF) or <mujoco> (MJCF) as its root element, got <{root.tag}>")
    return root


def compiled(spec: Any) -> Any:
    """An MjModel in which every body is kept."""
    spec.compiler.fusestatic = spec.compiler.discardvisual = False
    spec.compiler.balanceinertia = True
    spec.compiler.boundmass = max(spec.compiler.boundmass, 1e-9)  # missing inertias are estimated later
    spec.compiler.boundinertia = max(spec.compiler.boundinertia, 1e-12)
    return spec.compile()


def _xml(content: bytes) -> Element:
    """Without namespaces, since URDFs often use prefixes that they do not declare."""
    parser, builder = expat.ParserCreate(), ElementTree.TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    try:
        parser.Parse(content.lstrip(), True)
    except (expat.ExpatError, LookupError) as error:
        raise InputError(f"expected MJCF or URDF, but it is not well-formed XML ({error})") from None
    return builder.close()


def check_file(path: Path, megabytes: int, what: str) -> None:
    """Raises InputError, which calls it `what`, unless it is a file of that size at most."""
    if not path.is_file():
        raise InputError(f"{what} {'is no regular file' if path.exists() else 'does not exist'}")
    if (size := path.stat().st_size / 1e6) > megabytes:
        raise InputError(f"{what} is too large: {size:.0f} MB, where {megabytes} MB is the most")


def mjcf_spec(root: Element, path: Path) -> Any:
    """An MjSpec, whose meshes have not been read yet."""
    if path.suffix == ".xml":
        spec = mujoco.MjSpec.from_file(str(path))
    else:  # MuJoCo tells a file's format by its suffix
        for include in root.iter("include"):
            include.set("file", str(path.absolute().parent / include.get("file", "")))
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, "unicode"))
        spec.modelfiledir = f"{path.absolute().parent}/"
    return spec


def drop_visuals(spec: Any) -> None:
    """Meshes that nothing collides with, and textures, go unread: they are large, and often missing."""
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    for geom in spec.geoms:
        if geom.name in paired:
            geom.contype = 1
        if geom.meshname and not (geom.contype or geom.conaffinity):
            spec.delete(geom)
    for each in (*spec.geoms, *spec.sites, *spec.tendons, *spec.meshes):
        each.material = ""
    used = {each.meshname for each in spec.geoms}
    unused = [mesh for mesh in spec.meshes if (mesh.name or Path(mesh.file).stem) not in used]
    for each in (*unused, *spec.skins, *spec.lights, *spec.materials, *spec.textures, *spec.sensors, *spec.keys):
        spec.delete(each)


def _up_to(flange: str, root: Element) -> tuple[dict[str, float], list[str]]:
    """Cuts a URDF down to an arm. Returns its joints' top speeds, and the links that have any geometry."""
    links = {link.get("name", ""): link for link in root.findall("link")}
    joints = {child.get("link", ""): joint for joint in root.findall("joint") for child in joint.findall("child")}
    if flange not in links:
        raise InputError(f"the flange `{flange}` is none of its links: {', '.join(links)}")
    chain = _ancestry(flange, joints)
    velocities = {joints[name].get("name", ""): _velocity(joints[name]) for name in chain if name in joints}

    # Fingers and other mechanisms on the last link go, so that their meshes need not exist.
    moving = [name for name, joint in joints.items() if joint.get("type") != "fixed"]
    last = next((name for name in chain if name in moving), None)
    for name in list(links):
        above = _ancestry(name, joints)
        if last in above and set(above[: above.index(last)]) & set(moving):
            root.remove(links.pop(name))
            root.remove(joints[name])

    visible = [name for name, link in links.items() if link.find("visual") is not None or link.findall("collision")]
    return velocities, visible


def urdf_spec(root: Element, path: Path) -> Any:
    """An MjSpec without the visuals. Meshes are read here, since MuJoCo finds no ROS package and reads no text STL."""
    links, folder = {link.get("name", ""): link for link in root.findall("link")}, path.absolute().parent
    folders = [folder / each.get("meshdir", "") for each in root.findall("mujoco/compiler")] + [folder]
    meshes: dict[str, Any] = {}
    for name, link in links.items():
        for each in link.findall("visual") + [each for each in link.findall("inertial") if not _has_mass(each, name)]:
            link.remove(each)
        for collision in link.findall("collision"):
            collision.attrib.pop("name", None)  # which URDF lets repeat
        for mesh in link.findall("collision/geometry/mesh"):
            meshes[key := f"mesh{len(meshes)}"] = _read_mesh(mesh.get("filename", ""), folders, name)
            mesh.set("filename", f"{key}.stl")

    spec = _parsed(root)
    for mesh in spec.meshes:
        read = meshes[Path(mesh.file).stem]
        mesh.file, mesh.uservert, mesh.userface = "", read.vertices.ravel(), read.faces.ravel()
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
    return spec


def _parsed(root: Element) -> Any:
    """A URDF as an MjSpec. Each link and joint goes on a line, so that MuJoCo's line number tells which is at fault."""
    parts = [each for each in root if each.tag in ("link", "joint")]
    lines = [" ".join(ElementTree.tostring(each, "unicode").splitlines()) for each in parts]
    try:
        return mujoco.MjSpec.from_string("\n".join(["<robot>", *lines, "</robot>"]))
    except ValueError as error:
        line = re.search(r", line (\d+)", str(error))
        if not line or not 0 <= (index := int(line[1]) - 2) < len(parts):
            raise
        raise InputError(f"{parts[index].tag} `{parts[index].get('name')}`: {str(error)[: line.start()]}") from None


def _ancestry(link: str, joints: dict[str, Element]) -> list[str]:
    """The link, its parent and so on. `joints` are by their child's name."""
    names = [link]
    while names[-1] in joints and (parent := joints[names[-1]].find("parent")) is not None:
        if parent.get("link", "") in names:
            raise InputError(f"joint `{joints[names[-1]].get('name')}` closes a loop")
        names.append(parent.get("link", ""))
    return names


def _velocity(joint: Element) -> float:
    """A joint's top speed, or 0. Refuses one that MuJoCo would take for something that it is not."""
    name, kind = joint.get("name"), joint.get("type")
    limit = next(iter(joint.findall("limit")), Element("limit"))
    if kind == "fixed":
        return 0.0
    if kind not in ("revolute", "continuous"):
        raise InputError(f"joint `{name}` is {kind}, and only revolute joints can serve")
    if joint.find("mimic") is not None:
        raise InputError(f"joint `{name}` mimics another, and each must move by itself")
    keys = "lower", "upper", "velocity", "effort"
    lower, upper, velocity, effort = (_number(limit, key, f"joint `{name}`") for key in keys)
    if kind == "revolute" and not lower < upper:
        raise InputError(f"joint `{name}` is revolute, so it needs a <limit> with lower below upper")
    if min(velocity, effort) < 0:
        raise InputError(f"joint `{name}` has a negative velocity or effort limit")
    # A continuous joint's range means nothing, and a missing end of another's is 0.
    limit.attrib = {"effort": str(effort)} | ({"lower": str(lower), "upper": str(upper)} if kind == "revolute" else {})
    return velocity


def _number(element: Element, key: str, owner: str) -> float:
    """An attribute's value, or 0 if it is missing. Infinity, which files give for no limit, becomes a large number."""
    with suppress(ValueError):
        if not np.isnan(value := float(element.get(key, 0))):
            return float(np.clip(value, -1e6, 1e6))
    raise InputError(f"{owner} has {key}={element.get(key)!r} in its <{element.tag}>: expected a number")


def _has_mass(inertial: Element, link: str) -> bool:
    """Whether it gives a mass. A tensor that MuJoCo would refuse is replaced by one that is plainly a placeholder."""
    mass, tensor = inertial.find("mass"), inertial.find("inertia")
    if mass is None or not _number(mass, "value", f"link `{link}`") > 0:
        return False
    if tensor is None:
        tensor = ElementTree.SubElement(inertial, "inertia")
    matrix = np.array([[_number(tensor, f"i{min(a, b)}{max(a, b)}", f"link `{link}`") for b in "xyz"] for a in "xyz"])
    if np.linalg.eigvalsh(matrix)[0] <= 1e-12:
        matrix = 1e-12 * np.eye(3)
    tensor.attrib = {f"i{a}{b}": str(matrix[i, j]) for i, a in enumerate("xyz") for j, b in enumerate("xyz") if i <= j}
    return True


def _read_mesh(name: str, folders: list[Path], link: str) -> Any:
    places = _places(name, folders)
    path = next((each for each in places if each.exists()), places[0])
    return read_mesh(path, f"the collision mesh {name} of link `{link}`")


def read_mesh(path: Path, what: str) -> Any:
    """A Trimesh. Raises InputError, which calls it `what`."""
    if path.suffix.lower() not in MESH_FORMATS:
        raise InputError(f"{what} cannot be read: convert it to STL or OBJ")
    check_file(path, LARGEST_MESH, what)
    try:
        mesh = trimesh.load_mesh(path, skip_materials=True)
    except Exception as error:  # each of trimesh's parsers fails in its own way
        raise InputError(f"{what} cannot be read: {error}") from None
    if len(mesh.vertices) < 4 or np.linalg.matrix_rank(mesh.vertices - mesh.vertices[0]) < 3:
        raise InputError(f"{what} is empty, flat or damaged")
    return mesh


def _places(name: str, folders: list[Path]) -> list[Path]:
    """Where a mesh may be, the likeliest first. The last of `folders` is the URDF's."""
    if not name.startswith("package://"):
        return [folder / name.removeprefix("file://") for folder in folders]
    package, _, rest = name.removeprefix("package://").partition("/")
    above = [folders[-1], *folders[-1].resolve().parents]
    installed = [Path(each, "share") for each in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if each]
    return [folder / package / rest for folder in above + installed] + [
        folder / rest for folder in folders + above[1:3]
    ]
