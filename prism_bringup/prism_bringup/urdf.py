"""The cell as a URDF, from the same figures as the MuJoCo models."""

import warnings
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from scipy.spatial.transform import Rotation

from prism_core import ros_names
from prism_core.limits import Limits
from prism_core.pose import Floats, Pose
from prism_core.robot.model import Link
from prism_core.robot.robot import Arm
from prism_core.robot.tools import Tool, Tools
from prism_core.settings import Settings
from prism_planner.scene.hull import Part, Shell, hull

COLOURS = {
    Part.LINKS: "0.75 0.76 0.78 1",
    Part.WRIST: "0.45 0.62 0.78 1",
    Part.TOOL: "0.45 0.62 0.78 1",
    Part.TIPS: "0.95 0.8 0.2 1",
}
ADDED_FRAMES = ("base_link", "tool0", "tip")


def urdf(settings: Settings, tools: Tools) -> str:
    """The arms appear as the capsules that the planner keeps clear, and with the limits that it keeps."""
    root, robot, limits = Element("robot", name="prism_cell"), settings.cell.robot, Limits.of(settings)
    SubElement(root, "link", name=ros_names.FRAME)
    bounds = np.column_stack([limits.lower, limits.upper, limits.rates[0]])
    for arm, tool, joints in zip(robot.arms, tools.each, robot.slices, strict=True):
        links = _chain(root, arm, tool, settings.cell.joint_names[joints], bounds[joints])
        for shell in hull(arm, tool, tools.grip):
            _capsule(links[shell.link], shell)
    indent(root)
    return tostring(root, encoding="unicode")


def frame_names(arm: Arm) -> list[str]:
    """Of its base, its links, its flange and its tool's tip."""
    links = (link.name + "_moving" * (link.name in ADDED_FRAMES) for link in arm.model.links)  # a file may use any name
    return [f"{ros_names.FRAME_PREFIX}{arm.side}_{name}" for name in (ADDED_FRAMES[0], *links, *ADDED_FRAMES[1:])]


def _chain(root: Element, arm: Arm, tool: Tool, joint_names: Sequence[str], bounds: Floats) -> list[Element]:
    """Add an arm, and return its links from the base on. `bounds` (joints, 3) are lower, upper and velocity."""
    parent, *names, flange, tip = frame_names(arm)
    links = [_link(root, parent, ros_names.FRAME, arm.base)[0]]
    for link, name, joint_name, (lower, upper, velocity) in zip(
        arm.model.links, names, joint_names, bounds, strict=True
    ):
        element, joint = _link(root, name, parent, link.origin.pose, joint_name)
        SubElement(joint, "axis", xyz="0 0 1")
        SubElement(joint, "limit", lower=str(lower), upper=str(upper), velocity=str(velocity), effort=str(link.torque))
        _inertial(element, link)
        links.append(element)
        parent = name
    _link(root, flange, parent, arm.chain.flange)
    _link(root, tip, flange, tool.tip)
    return links


def _link(root: Element, name: str, parent: str, origin: Pose, revolute: str = "") -> tuple[Element, Element]:
    """Add a link and its joint, which is fixed unless `revolute` names it."""
    link = SubElement(root, "link", name=name)
    joint = SubElement(root, "joint", name=revolute or f"{parent}-{name}", type="revolute" if revolute else "fixed")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=name)
    _origin(joint, origin)
    return link, joint


def _inertial(element: Element, link: Link) -> None:
    inertial, keys = SubElement(element, "inertial"), ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
    _origin(inertial, Pose.at(link.centre_of_mass))
    SubElement(inertial, "mass", value=str(link.mass))
    SubElement(inertial, "inertia", dict(zip(keys, map(str, link.inertia), strict=True)))


def _capsule(link: Element, shell: Shell) -> None:
    """URDF has no capsule, so it is two spheres and a cylinder."""
    start, end, radius = np.array(shell.start), np.array(shell.end), str(shell.radius)
    pieces = [(Pose.at(each), "sphere", {"radius": radius}) for each in (start, end)]
    if length := np.linalg.norm(end - start):
        middle = Pose((start + end) / 2, Rotation.align_vectors(end - start, (0, 0, 1))[0].as_matrix())
        pieces.append((middle, "cylinder", {"radius": radius, "length": str(length)}))
    for pose, shape, size in pieces:
        visual = SubElement(link, "visual")
        _origin(visual, pose)
        SubElement(SubElement(visual, "geometry"), shape, size)
        SubElement(SubElement(visual, "material", name=shell.part.name.lower()), "color", rgba=COLOURS[shell.part])


def _origin(parent: Element, pose: Pose) -> None:
    with warnings.catch_warnings(action="ignore"):  # at gimbal lock, any of the equal answers will do
        angles = Rotation.from_matrix(pose.rotation).as_euler("xyz")
    SubElement(parent, "origin", xyz=" ".join(map(str, pose.position)), rpy=" ".join(map(str, angles)))
