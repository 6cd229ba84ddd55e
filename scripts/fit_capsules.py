"""Fits capsules that contain UR arms' links, and prints their entries for prism_core/robot/ur_capsules.py.

    python scripts/fit_capsules.py DESCRIPTION ur3e ur10e

DESCRIPTION is a folder laid out as Universal_Robots_ROS2_Description is, with config/ and meshes/. The UR20's and the
UR30's meshes are not under its open licence and are never read: their links are the cylinders of `housings`.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
import yaml

from prism_core.pose import Floats, Pose
from prism_core.robot import capsules
from prism_core.robot.capsules import DIRECTIONS, Wireframe
from prism_core.robot.model import Capsule
from prism_core.robot.nesting import nested_links
from prism_core.robot.ur import MODELS

HIDDEN, LOWEST = 0.1, 2.5  # weights for what sticks out: into a neighbouring link, and toward the table under a palm
# For each link: its mesh's roll, pitch and yaw in UR's URDF, in quarter turns; how many capsules it gets; and the
# directions whose weight is not 1.
LINKS = {
    "base": ((0, 0, 0), 1, {(0, 0, -1): HIDDEN, (0, 0, 1): HIDDEN}),
    "shoulder": ((0, 0, 2), 1, {(0, 0, -1): HIDDEN, (0, -1, 0): HIDDEN}),
    "upper_arm": ((1, 0, -1), 1, {}),
    "forearm": ((1, 0, -1), 1, {}),
    "wrist_1": ((1, 0, 0), 2, {(0, 0, -1): HIDDEN, (0, -1, 0): HIDDEN}),
    "wrist_2": ((0, 0, 0), 1, {(0, 0, -1): HIDDEN, (0, 1, 0): HIDDEN, (0, 0, 1): LOWEST}),
    "wrist_3": ((1, 0, 0), 1, {(0, 0, -1): HIDDEN, (0, 0, 1): HIDDEN}),
}
WITHOUT_MESHES = ("ur20", "ur30")
# These get one more: on small arms so that a gripper can swing past the forearm, and on large ones to near the table.
DOUBLED = dict.fromkeys(("ur3e", "ur5e"), ("forearm",)) | dict.fromkeys(WITHOUT_MESHES, ("forearm", "wrist_2"))
LIFT = -np.pi - 0.5, 0.5  # rad; beyond, the upper arm points down through whatever carries the base


def _parameters(description: Path, model: str) -> tuple[dict, dict[str, float]]:
    """Each link's entry for its meshes, and how far along z its mesh's frame is from its own, m."""
    visual, physical = (
        yaml.load((description / "config" / model / f"{name}_parameters.yaml").read_text(), yaml.BaseLoader)
        for name in ("visual", "physical")
    )
    offsets = {"upper_arm": physical["offsets"]["shoulder_offset"], "forearm": physical["offsets"]["elbow_offset"]}
    entries = visual["mesh_files"]
    return entries, {name: float(entries[name].get("visual_offset", offsets.get(name, 0))) for name in LINKS}


def link_meshes(description: Path, model: str) -> list[trimesh.Trimesh]:
    """The base's and each link's collision mesh, in its own frame."""
    (entries, offsets), meshes = _parameters(description, model), []
    for name, (quarters, _, _) in LINKS.items():
        mesh = trimesh.load_mesh(description / entries[name]["collision"]["mesh"]["path"])
        pose = Pose.from_rpy((0, 0, offsets[name]), np.pi / 2 * np.array(quarters))
        mesh.vertices = pose.apply(np.array(mesh.vertices))
        meshes.append(mesh)
    return meshes


def housings(description: Path, model: str) -> list[list[Wireframe]]:
    """Generous cylinders for the base and each link of a UR20 or UR30, from published figures alone.

    The description says where the links meet. A joint's housing is taken for the UR10e's of the same place, grown by
    the cube root of their torques' ratio and by a tenth more. The base's foot is 245 mm across, and the flange 100 mm.
    """
    offsets, arm = _parameters(description, model)[1], MODELS[model]
    d1, a2, a3, d4, d5, d6 = arm.dh
    growth = [1.1 * (a.torque / b.torque) ** (1 / 3) for a, b in zip(arm.links, MODELS["ur10e"].links, strict=True)]
    # A UR10e's housings: the radius, and how far the cap stands beyond the axis that crosses it.
    (large, large_cap), (medium, medium_cap), (small, small_cap) = (
        growth[joint] * np.array(sizes)
        for joint, sizes in ((0, (0.076, 0.094)), (2, (0.059, 0.07)), (3, (0.047, 0.058)))
    )
    upper, fore, first, second, third = (offsets[name] for name in list(LINKS)[2:])

    def cylinder(radius: float, axis: str, start: float, end: float, x: float = 0, z: float = 0) -> Wireframe:
        along = np.eye(3)["xyz".index(axis)]
        pose = Pose(np.array([x, 0, z]) + along * (start + end) / 2, np.roll(np.eye(3), "zxy".index(axis), axis=0))
        return Wireframe.of_cylinder(radius, abs(end - start) / 2).placed(pose)

    side, elbow = upper - large, (upper + fore) / 2  # where the upper arm meets the shoulder, and the forearm
    return [
        [cylinder(0.1225, "z", 0, d1 - large)],
        [cylinder(large, "z", -large, large_cap), cylinder(large, "y", -side, 0)],
        [
            cylinder(large, "z", side, upper + large_cap),
            cylinder(medium, "x", a2, 0, z=upper),
            cylinder(medium, "z", elbow, upper + medium_cap, x=a2),
        ],
        [
            cylinder(medium, "z", fore - medium, elbow),
            cylinder(small, "x", a3, 0, z=fore),
            cylinder(small, "z", fore - small_cap, d4 + first, x=a3),
        ],
        [cylinder(small, "z", first, 0), cylinder(small, "y", -d5 - second, small_cap)],
        [cylinder(small, "z", second, 0), cylinder(small, "y", -small_cap, d6 + third)],
        [cylinder(1.1 * 0.05, "z", third, 0)],
    ]


def link_shapes(description: Path, model: str) -> list[list[Wireframe]]:
    """The base's and each link's, in its own frame."""
    if model in WITHOUT_MESHES:
        return housings(description, model)
    return [[Wireframe.of_mesh(np.array(mesh.vertices), mesh.faces)] for mesh in link_meshes(description, model)]


def fit(shapes: list[Wireframe], count: int, weighted: dict) -> tuple[tuple[Capsule, ...], float]:
    """Capsules that stick out least beyond the shapes, and the most that they do where that shows, m."""
    weights = np.ones(len(DIRECTIONS))
    for direction, weight in weighted.items():
        weights[DIRECTIONS @ direction > 0.7] = weight
    extent = np.max([(shape.points @ DIRECTIONS.T).max(axis=0) for shape in shapes], axis=0)

    def excess(rows: Floats) -> Floats:
        return (np.maximum(rows[:, :3] @ DIRECTIONS.T, rows[:, 3:6] @ DIRECTIONS.T) + rows[:, 6:]).max(axis=0) - extent

    def cost(rows: Floats) -> float:
        # The worst directions count most. The volume keeps the capsules out of hollows, which no direction sees.
        return float(np.linalg.norm(weights * excess(rows), 4)) + 0.3 * capsules.volume(rows) ** (1 / 3)

    ways = capsules.cuts(shapes)
    if count > 1:  # a wrist is two housings, which meet on a slant
        slants = [(0, np.cos(angle), np.sin(angle)) for angle in np.radians(np.arange(0, 180, 22.5))]
        ways += [capsules.slabs(shapes, np.array(axis), (share,)) for axis in slants for share in (0.4, 0.6)]
    fits = [capsules.enclose(pieces, cost) for pieces in ways if len(pieces) == count]
    found = min(fits, key=lambda each: cost(capsules.as_rows(each)))
    return found, float(excess(capsules.as_rows(found))[weights > HIDDEN].max())


def nested(model: str, shapes: list[list[Wireframe]], fitted: list[tuple[Capsule, ...]]) -> tuple[tuple[int, int], ...]:
    """`Model.nested` with these capsules."""
    links = [replace(link, capsules=each) for link, each in zip(MODELS[model].links, fitted[1:], strict=True)]
    links[1] = replace(links[1], lower=LIFT[0], upper=LIFT[1])
    return nested_links(replace(MODELS[model], base=fitted[0], links=tuple(links)), shapes)


def main() -> None:
    """Prints each model's capsules and nested links."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("description", type=Path)
    parser.add_argument("models", nargs="+", choices=MODELS)
    given = parser.parse_args()
    for model in given.models:
        shapes, fitted = link_shapes(given.description, model), []
        print(f'"{model}": (')
        for each, (name, (_, count, weighted)) in zip(shapes, LINKS.items(), strict=True):
            found, excess = fit(each, count + (name in DOUBLED.get(model, ())), weighted)
            fitted.append(found)
            listed = "".join(f"Capsule({each.start}, {each.end}, {each.radius}), " for each in found)
            print(f"    ({listed.strip()}),  # {name}, {1e3 * excess:.0f} mm")
        print(f"),  # nested: {nested(model, shapes, fitted)}")


if __name__ == "__main__":
    main()
