"""Fits capsules that contain a UR arm's collision meshes, and prints them for `hull.ARM`.

    python scripts/fit_capsules.py DESCRIPTION ur5e

DESCRIPTION is a folder laid out as Universal_Robots_ROS2_Description is, with config/ and meshes/. It needs trimesh.
"""

import argparse
from pathlib import Path

import numpy as np
import trimesh
import yaml
from scipy.optimize import least_squares

from prism_core.pose import Floats, Pose

HIDDEN, LOWEST = 0.1, 2.5  # weights for what sticks out: into a neighbouring link, and toward the table under a palm
# For each link: its mesh's roll, pitch and yaw in UR's URDF, in quarter turns; how many capsules it gets; and the
# directions whose weight is not 1. On a UR5e, a second capsule pays only on wrist 1.
LINKS = {
    "base": ((0, 0, 0), 1, {(0, 0, -1): HIDDEN, (0, 0, 1): HIDDEN}),
    "shoulder": ((0, 0, 2), 1, {(0, 0, -1): HIDDEN, (0, -1, 0): HIDDEN}),
    "upper_arm": ((1, 0, -1), 1, {}),
    "forearm": ((1, 0, -1), 1, {}),
    "wrist_1": ((1, 0, 0), 2, {(0, 0, -1): HIDDEN, (0, -1, 0): HIDDEN}),
    "wrist_2": ((0, 0, 0), 1, {(0, 0, -1): HIDDEN, (0, 1, 0): HIDDEN, (0, 0, 1): LOWEST}),
    "wrist_3": ((1, 0, 0), 1, {(0, 0, -1): HIDDEN, (0, 0, 1): HIDDEN}),
}
DIRECTIONS = trimesh.creation.icosphere(3).vertices.view(np.ndarray)
SHORTEST = 0.01  # m; the distance between segments divides by their lengths
STARTS = 6


def link_meshes(description: Path, model: str) -> list[trimesh.Trimesh]:
    """The base's and each link's collision mesh, in its own frame."""
    visual, physical = (
        yaml.load((description / "config" / model / f"{name}_parameters.yaml").read_text(), yaml.BaseLoader)
        for name in ("visual", "physical")
    )
    offsets = {"upper_arm": physical["offsets"]["shoulder_offset"], "forearm": physical["offsets"]["elbow_offset"]}
    meshes = []
    for name, (quarters, _, _) in LINKS.items():
        entry = visual["mesh_files"][name]
        mesh = trimesh.load_mesh(description / entry["collision"]["mesh"]["path"])
        offset = float(entry.get("visual_offset", offsets.get(name, 0)))
        mesh.vertices = Pose.from_rpy((0, 0, offset), np.pi / 2 * np.array(quarters)).apply(np.array(mesh.vertices))
        meshes.append(mesh)
    return meshes


def outside(points: Floats, capsules: Floats) -> Floats:
    """How far points (n, 3) are outside each of the capsules (k, 7), whose rows are two ends and a radius: (k, n)."""
    offsets, axes = points - capsules[:, None, :3], (capsules[:, 3:6] - capsules[:, :3])[:, None]
    along = np.clip((offsets @ axes.mT) / (axes @ axes.mT), 0, 1)
    return np.linalg.norm(offsets - along * axes, axis=-1) - capsules[:, 6:]


def grown(capsules: Floats, mesh: trimesh.Trimesh) -> Floats:
    """Rounded to 0.1 mm, and just wide enough. A triangle is inside a capsule if its three corners are."""
    capsules, (vertices, faces) = capsules.round(4), trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, 0.004)
    misses = outside(vertices, capsules)[:, faces].max(axis=-1)
    own = np.where(misses == misses.min(axis=0), misses, -np.inf)
    capsules[:, 6] += np.ceil(1e4 * own.max(axis=1)) / 1e4
    return capsules


def fit(mesh: trimesh.Trimesh, count: int, weighted: dict) -> tuple[Floats, float]:
    """Capsules (count, 7) that stick out least beyond the mesh, and the most that they do where that shows, m."""
    points = np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 1500, seed=0)[0]])
    weights, extent = np.ones(len(DIRECTIONS)), (points @ DIRECTIONS.T).max(axis=0)
    for direction, weight in weighted.items():
        weights[DIRECTIONS @ direction > 0.7] = weight

    def excess(capsules: Floats) -> Floats:
        ends = np.maximum(capsules[:, :3] @ DIRECTIONS.T, capsules[:, 3:6] @ DIRECTIONS.T)
        return (ends + capsules[:, 6:]).max(axis=0) - extent

    def residuals(flat: Floats, penalty: float) -> Floats:
        capsules = flat.reshape(-1, 7)
        lengths = np.linalg.norm(capsules[:, 3:6] - capsules[:, :3], axis=1)
        lacking = np.concatenate([outside(points, capsules).min(axis=0), SHORTEST - lengths])
        # Squared once more, so that the worst directions count most.
        return np.concatenate([(weights * excess(capsules)) ** 2 / 0.02, penalty * np.maximum(lacking, 0)])

    reach = (mesh.extents == mesh.extents.max()) * (mesh.extents / 2 - 0.04)
    lengthwise = mesh.bounds.mean(axis=0) + np.outer([-1, 1], reach)
    rng, fits = np.random.default_rng(0), []
    for _ in range(STARTS):
        ends = rng.normal(lengthwise, 0.015, (count, 2, 3))
        flat = np.c_[ends.reshape(count, 6), np.full(count, 0.04)].ravel()
        for penalty in (1, 5, 30):
            flat = least_squares(residuals, flat, args=(penalty,), x_scale=0.01, max_nfev=40).x
        fits.append(grown(flat.reshape(-1, 7), mesh))
    best = min(fits, key=lambda capsules: np.linalg.norm(residuals(capsules.ravel(), 0)))
    return best, float(excess(best)[weights > HIDDEN].max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("description", type=Path)
    parser.add_argument("model")
    given = parser.parse_args()
    for link, (mesh, name) in enumerate(zip(link_meshes(given.description, given.model), LINKS, strict=True)):
        capsules, excess = fit(mesh, *LINKS[name][1:])
        print(f"# {name}: up to {1e3 * excess:.0f} mm beyond the mesh")
        for row in (capsules.round(4) + 0).tolist():
            print(f"Capsule({link}, Part.{'HAND' if link > 3 else 'LINKS'}, {(*row[:3],)}, {(*row[3:6],)}, {row[6]}),")


if __name__ == "__main__":
    main()
