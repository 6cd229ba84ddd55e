"""A MuJoCo model in the browser, with what the planner intends in it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np
import trimesh
import viser

from prism_core.plan import Plan
from prism_core.pose import Floats, Pose
from prism_planner import Planner
from prism_planner.estimate.obstacles import GROWN
from prism_planner.guide.itinerary import FORK

LINES = {  # each kind's colour, and its thickness, m
    "plan": ((25, 110, 235), 0.008),
    "samples": ((140, 185, 245), 0.003),
    "route": ((50, 200, 80), 0.004),
    "grasps": ((230, 170, 20), 0.005),
}
TABLE_COLOUR, SEEN_COLOUR = (235, 235, 228), (190, 75, 65)


class Intent(NamedTuple):
    """Of one cycle: for each kind of LINES some paths (k, 3), and the `boxes` (n, 7) that cameras show."""

    paths: dict[str, Sequence[Floats] | Floats]
    boxes: Floats

    @classmethod
    def of(cls, planner: Planner, plan: Plan, boxes: Floats | None = None) -> "Intent":
        """After its last step."""
        grasps, routes = planner.outlook()
        paths = {
            "plan": planner.tip_paths(plan, plan.points[None]),
            "samples": planner.tip_paths(plan, planner.samples),
            "route": routes,
            "grasps": [grasps.rows(n).apply(FORK) for n in range(len(grasps.position))],
        }
        return cls(paths, np.zeros((0, 7)) if boxes is None else boxes)  # type: ignore[arg-type]


class Drawing:
    """On a table that is `scale` times the benchmark's."""

    def __init__(self, scene: viser.SceneApi, model: mujoco.MjModel, scale: float) -> None:
        self._scene, self._model, table = scene, model, (2.4 * scale, 1.6 * scale)
        scene.add_grid("/table", *table, cell_size=0.1, section_size=0.5, plane_opacity=0.6, plane_color=TABLE_COLOUR)
        self._bodies = [scene.add_frame(f"/plant/{body}", show_axes=False) for body in range(model.nbody)]
        self._boxes: Floats = np.zeros((0, 7))
        self._seen = list[viser.BoxHandle]()
        for geom in map(model.geom, range(model.ngeom)):
            if geom.type[0] != mujoco.mjtGeom.mjGEOM_PLANE:
                self._add(f"/plant/{geom.bodyid[0]}/{geom.id}", geom, tuple(int(255 * each) for each in geom.rgba[:3]))

    def add_ghost(self, parent: str, body: str, colour: tuple[int, int, int]) -> None:
        """Of one of the model's bodies, under a node of the scene."""
        for geom in np.flatnonzero(self._model.geom_bodyid == self._model.body(body).id):
            self._add(f"{parent}/{geom}", self._model.geom(geom), colour, opacity=0.3)

    def show(self, positions: Floats, wxyzs: Floats, intent: Intent) -> None:
        """With the bodies at these places, (bodies, 3) and (bodies, 4)."""
        for frame, position, wxyz in zip(self._bodies, positions, wxyzs, strict=True):
            frame.position, frame.wxyz = position, wxyz
        for name, (colour, thickness) in LINES.items():
            segments = [np.stack([path[:-1], path[1:]], axis=1) for path in intent.paths[name]]
            self._scene.add_line_segments(
                f"/{name}", np.vstack([np.zeros((0, 2, 3)), *segments]), colour, thickness=thickness
            )
        if not np.array_equal(intent.boxes, self._boxes):
            for each in self._seen:
                each.remove()
            self._boxes, self._seen = intent.boxes, []
            for number, box in enumerate(intent.boxes):
                place = {"position": box[:3], "wxyz": Pose.at(yaw=box[3]).wxyz, "opacity": 0.5}
                self._seen.append(self._scene.add_box(f"/seen/{number}", SEEN_COLOUR, 2 * (box[4:] + GROWN), **place))

    def _add(self, name: str, geom: Any, colour: Any, opacity: float | None = None) -> None:
        model = self._model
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
