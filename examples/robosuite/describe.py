"""A robosuite scene in PRISM's settings, as a lab would write them once for its cell."""

import xml.etree.ElementTree as ET
from pathlib import Path

import mujoco
import numpy as np

# Each gripper's `tool`. robosuite cannot set their force. Its 2F-85 also drives what it grips into the table,
# with up to 80 N, which the force guard allows a closing gripper of 30 N.
TOOLS = {
    "Robotiq85Gripper": {"type": "2f85", "yaw_deg": 90, "length": 0.16, "force": 30},
    "PandaGripper": {"type": "franka_hand", "yaw_deg": 90, "length": 0.1062, "force": 20},
}
UR_FLANGE = -0.0016  # m by which its UR5e's is further out than the maker's
RIGID_TOOLS = ("peg_main", {"xyz": [0, 0, 0.26]}), ("hole_main", {"xyz": [0, 0, 0.17], "rpy_deg": [90, 0, 0]})


def origin_of(model) -> np.ndarray:
    """The cell's frame is on the table's top, or with no table on the floor."""
    return np.array([0, 0, max((top for _, _, top in _tables(model)), default=0)])


def objects_of(model) -> dict[str, int]:
    """Each loose body's index, by a name for it."""
    bodies = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    return {model.body(each).name.removeprefix("transport_").rpartition("_")[0]: int(each) for each in bodies}


def settings_of(env, folder: Path) -> dict:
    """The sections `cell` and `objects`. The files that they name are written into `folder`."""
    model, data, scene = env.sim.model._model, env.sim.data._data, ET.fromstring(env.model.get_xml())
    origin, cell, fixtures = origin_of(model), {}, []
    for index, (side, robot) in enumerate(zip(("left", "right"), env.robots, strict=True)):
        base, gripper = data.body(robot.robot_model.root_body), robot.gripper["right"]
        wrist = model.site(f"{gripper.naming_prefix}ft_frame").bodyid[0]
        if (kind := type(gripper).__name__) in TOOLS:
            tool = TOOLS[kind] | {"speed": 0.15}
            tool["length"] += UR_FLANGE * (robot.name == "UR5e")
        else:
            body, tip = RIGID_TOOLS[index]
            tool = {"type": "rigid", "file": _body_file(scene, body, folder, on_flange=True), "tip": tip}
        cell[side] = {
            "model": "ur5e" if robot.name == "UR5e" else {"file": robot.robot_model.file, "flange": "right_hand"},
            "base": {"xyz": (base.xpos - origin).tolist(), "wxyz": base.xquat.tolist()},
            "tool": tool | {"mass": max(0.1, model.body_subtreemass[wrist])},
        }
        pedestal = f"fixed_mount{index}_pedestal_col"
        (x, y, _), height = data.geom(pedestal).xpos, base.xpos[2] - origin[2]
        shape = {"shape": "cylinder", "radius": model.geom(pedestal).size[0], "length": height}
        fixtures.append({"name": f"{side}_pedestal", "xyz": [x, y, height / 2], **shape})
    tables = [{"xy": xy, "size": size} for xy, size, _ in _tables(model)]
    objects = {
        name: {"file": _body_file(scene, model.body(body).name, folder)} for name, body in objects_of(model).items()
    }
    return {"cell": cell | {"fixtures": fixtures, "tables": tables or None}, "objects": objects}


def _tables(model) -> list[tuple[list[float], list[float], float]]:
    geoms = [each for each in map(model.geom, range(model.ngeom)) if each.name.startswith("table") and each.contype]
    tops = [model.body_pos[each.bodyid[0]] + each.pos + (0, 0, each.size[2]) for each in geoms]
    return [(at[:2].tolist(), (2 * each.size[:2]).tolist(), at[2]) for at, each in zip(tops, geoms, strict=True)]


def _body_file(scene: ET.Element, name: str, folder: Path, on_flange: bool = False) -> str:
    body, root = scene.find(f".//body[@name='{name}']"), ET.Element("mujoco")
    for geom in body.iter("geom"):
        geom.attrib.pop("material", None)
    for geom in body.findall("geom[@group='0']"):  # each in a body of its own, so that a step can name it
        body.remove(geom)
        ET.SubElement(body, "body", name=geom.get("name").removeprefix(name.rpartition("_")[0] + "_")).append(geom)
    root.append(scene.find("compiler"))
    world = ET.SubElement(root, "worldbody")
    (ET.SubElement(world, "body", name="flange") if on_flange else world).append(body)
    ET.ElementTree(root).write(file := folder / f"{name}.xml")
    return str(file)
