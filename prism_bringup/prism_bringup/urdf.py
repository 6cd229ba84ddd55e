"""The cell as a URDF, from the same figures as the MuJoCo models."""

import warnings
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from scipy.spatial.transform import Rotation

from prism_core import ros_names
from prism_core.limits import Limits
from prism_core.pose import Pose
from prism_core.robot.tools import Tools
from prism_core.robot.ur import LINKS, MAX_TORQUE, SIDES
from prism_core.settings import Settings
from prism_planner.scene.hull import Capsule, Part, hull

COLOURS = {Part.LINKS: "0.75 0.76 0.78 1", Part.HAND: "0.45 0.62 0.78 1", Part.TIPS: "0.95 0.8 0.2 1"}


def urdf(settings: Settings, tools: Tools) -> str:
    """The arms appear as the capsules that the planner keeps clear."""
    robot, cell, limits = Element("robot", name="prism_cell"), settings.cell, Limits.of(settings)
    SubElement(robot, "link", name=ros_names.FRAME)
    for arm, side in enumerate(SIDES):
        names = [f"{side}_base_link", *(f"{side}_{link.name}_link" for link in LINKS)]
        links = [SubElement(robot, "link", name=name) for name in names]
        _joint(robot, f"{side}_base_joint", "fixed", ros_names.FRAME, names[0], cell.bases.pick(arm))
        for index, link in enumerate(LINKS):
            number = 6 * arm + index
            joint = _joint(
                robot,
                cell.joint_names[number],
                "revolute",
                names[index],
                names[index + 1],
                cell.arms[arm].origins.pick(index),
            )
            SubElement(joint, "axis", xyz="0 0 1")
            bounds = limits.lower[number], limits.upper[number], limits.rates[0, number], MAX_TORQUE[index]
            SubElement(
                joint, "limit", dict(zip(("lower", "upper", "velocity", "effort"), map(str, bounds), strict=True))
            )
            inertial, (x, y, z) = SubElement(links[index + 1], "inertial"), map(str, link.inertia)
            _origin(inertial, Pose.at(link.centre_of_mass))
            SubElement(inertial, "mass", value=str(link.mass))
            SubElement(inertial, "inertia", ixx=x, iyy=y, izz=z, ixy="0", ixz="0", iyz="0")
        for name, pose in (("tool0", Pose.at()), ("tip", tools.tips.pick(arm))):
            SubElement(robot, "link", name=f"{side}_{name}")
            _joint(robot, f"{side}_{name}_joint", "fixed", names[-1], f"{side}_{name}", pose)
        for capsule in hull(tools.each[arm], tools.grip):
            _capsule(links[capsule.link], capsule)
    indent(robot)
    return tostring(robot, encoding="unicode")


def _joint(robot: Element, name: str, kind: str, parent: str, child: str, origin: Pose) -> Element:
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    _origin(joint, origin)
    return joint


def _capsule(link: Element, capsule: Capsule) -> None:
    start, end, radius = np.array(capsule.start), np.array(capsule.end), str(capsule.radius)
    middle = Pose((start + end) / 2, Rotation.align_vectors(end - start, (0, 0, 1))[0].as_matrix())
    pieces = [(middle, "cylinder", {"radius": radius, "length": str(np.linalg.norm(end - start))})]
    pieces += [(Pose.at(each), "sphere", {"radius": radius}) for each in (start, end)]
    for pose, shape, size in pieces:
        visual = SubElement(link, "visual")
        _origin(visual, pose)
        SubElement(SubElement(visual, "geometry"), shape, size)
        SubElement(SubElement(visual, "material", name=capsule.part.name.lower()), "color", rgba=COLOURS[capsule.part])


def _origin(parent: Element, pose: Pose) -> None:
    with warnings.catch_warnings(action="ignore"):  # at gimbal lock, any of the equal answers will do
        angles = Rotation.from_matrix(pose.rotation).as_euler("xyz")
    SubElement(parent, "origin", xyz=" ".join(map(str, pose.position)), rpy=" ".join(map(str, angles)))
