"""The 3D half of the live view: the plant, the plan with a fan of samples, and handles for goal and obstacles."""

from typing import Any

import mujoco
import numpy as np
import trimesh
import viser

from prism_core.pose import Floats, Pose
from prism_planner.world.episode import Episode

PLAN_COLOUR, FAN_COLOUR, GOAL_COLOUR = (25, 110, 235), (140, 185, 245), (50, 200, 80)
TABLE_COLOUR = 235, 235, 228


class Picture:
    """Drawn from the plant's own model, on a table that is `scale` times the benchmark's.

    Attributes:
        goal, obstacles: The handles that the user drags.
    """

    def __init__(self, scene: viser.SceneApi, episode: Episode, scale: float) -> None:
        self._scene, model = scene, episode.trial.plant.model
        table = 2.4 * scale, 1.6 * scale
        scene.add_grid("/table", *table, cell_size=0.1, section_size=0.5, plane_opacity=0.6, plane_color=TABLE_COLOUR)
        self._bodies = [scene.add_frame(f"/plant/{body}", show_axes=False) for body in range(model.nbody)]
        self.goal = scene.add_transform_controls("/goal", 0.22, disable_rotations=True, depth_test=False)
        self.obstacles = {
            name: scene.add_transform_controls(f"/handle/{name}", 0.13, disable_rotations=True, depth_test=False)
            for name in episode.trial.plant.origins
        }
        first = episode.planner.task.scene.first * episode.planner.task.has_goal
        self.goal.visible = bool(first)
        for geom in map(model.geom, range(model.ngeom)):
            if geom.type[0] != mujoco.mjtGeom.mjGEOM_PLANE:
                self._add(
                    f"/plant/{geom.bodyid[0]}/{geom.id}", model, geom, tuple(int(255 * each) for each in geom.rgba[:3])
                )
            if first and geom.bodyid[0] == model.body(first).id:
                self._add(f"/goal/{geom.id}", model, geom, GOAL_COLOUR, opacity=0.3)
        self.place_handles(episode)

    def place_handles(self, episode: Episode) -> None:
        """Put each handle where its goal or obstacle is."""
        self.place_goal(episode.trial.goal)
        for name, handle in self.obstacles.items():
            handle.position = episode.trial.plant.origins[name]

    def place_goal(self, goal: Pose) -> None:
        """Move the goal's handle, with its ghost of the object."""
        self.goal.position, self.goal.wxyz = goal.position, goal.wxyz

    def show(self, episode: Episode) -> None:
        """Draw the plant as it stands, and the tips' paths under the plan and the samples."""
        data, planner, plan = episode.trial.plant.data, episode.planner, episode.supervisor.plan
        for frame, position, wxyz in zip(self._bodies, data.xpos, data.xquat, strict=True):
            frame.position, frame.wxyz = position, wxyz
        self._lines("/plan", planner.tip_paths(plan, plan.points[None]), PLAN_COLOUR, 0.008)
        self._lines("/samples", planner.tip_paths(plan, planner.samples), FAN_COLOUR, 0.003)

    def _lines(self, name: str, paths: Floats, colour: tuple[int, int, int], thickness: float) -> None:
        segments = np.stack([paths[:, :-1], paths[:, 1:]], axis=2).reshape(-1, 2, 3)
        self._scene.add_line_segments(name, segments, colour, thickness=thickness)

    def _add(self, name: str, model: mujoco.MjModel, geom: Any, colour: Any, opacity: float | None = None) -> None:
        is_box, (radius, half_length, _) = geom.type[0] == mujoco.mjtGeom.mjGEOM_BOX, geom.size
        if is_box:
            mesh = trimesh.creation.box(2 * geom.size)
        elif geom.type[0] == mujoco.mjtGeom.mjGEOM_CAPSULE:
            mesh = trimesh.creation.capsule(2 * half_length, radius, count=(12, 12))
        elif geom.type[0] == mujoco.mjtGeom.mjGEOM_CYLINDER:
            mesh = trimesh.creation.cylinder(radius, 2 * half_length)
        elif geom.type[0] == mujoco.mjtGeom.mjGEOM_MESH:
            own = model.mesh(geom.dataid[0])
            mesh = trimesh.convex.convex_hull(model.mesh_vert[own.vertadr[0] :][: own.vertnum[0]])
        else:
            mesh = trimesh.creation.icosphere(3, radius)
        look = {
            "color": colour,
            "opacity": opacity,
            "flat_shading": bool(is_box or geom.type[0] == mujoco.mjtGeom.mjGEOM_MESH),
            "cast_shadow": opacity is None,
        }
        self._scene.add_mesh_simple(name, mesh.vertices, mesh.faces, position=geom.pos, wxyz=geom.quat, **look)
