"""What RViz shows besides the arms: table, objects, obstacles, goal, the plan, a fan of samples, and the phase."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from prism_core import ros_names
from prism_core.compound import Compound
from prism_core.plan import Plan
from prism_core.pose import Floats, Pose
from prism_planner.planner import Planner
from prism_planner.scene.objects import box

Colour = tuple[float, float, float, float]
COLOURS: dict[str, Colour] = {
    "table": (0.8, 0.8, 0.75, 1.0),
    "fixtures": (0.55, 0.55, 0.52, 1.0),
    "goal": (0.2, 0.8, 0.3, 0.35),
    "obstacles": (0.75, 0.3, 0.25, 1.0),
    "plan": (0.1, 0.5, 1.0, 1.0),
    "samples": (0.6, 0.8, 1.0, 0.5),
    "phase": (1.0, 1.0, 1.0, 1.0),
}
OBJECT_COLOUR = (0.95, 0.5, 0.15, 1.0)
TABLE = box("table", (2.0, 1.4, 0.02), (0, 0, -0.01))


def draw(planner: Planner, poses: Mapping[str, Pose], goal: Pose | None, plan: Plan | None, text: str) -> MarkerArray:
    """The whole picture, which replaces the last. `poses` are as last seen. An object's name is its namespace."""
    scene, markers = planner.task.scene, list(_shapes("table", TABLE.compound, TABLE.pose))
    for each in scene.cell.fixtures:
        markers += _shapes("fixtures", each.compound, each.pose)
    tracked = planner.settings.tracked(scene.objects, ())
    for name, body in scene.objects.items():
        if frame := poses.get(name) or (name not in tracked and planner.layout.starts[name]):
            markers += _shapes(name, body.shape, frame)
    if goal and planner.task.has_goal:
        markers += _shapes("goal", scene.objects[scene.first].shape, goal)
    for each in planner.layout.obstacles:
        markers += _shapes("obstacles", each.compound, poses.get(each.name, each.pose))
    if plan:
        for name, points, width in (("plan", plan.points[None], 0.008), ("samples", planner.samples, 0.002)):
            markers.append(_lines(name, planner.tip_paths(plan, points), width))
    markers.append(_marker("phase", Marker.TEXT_VIEW_FACING, Pose.at((0, 0, 1)), (0.06, 0.06, 0.06), text=text))
    for number, marker in enumerate(markers, 1):
        marker.id = number
    return MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers])


def _shapes(name: str, compound: Compound, frame: Pose) -> Iterator[Marker]:
    for part in compound.parts:
        pose, width, length = frame @ part.pose, 2 * (part.radius or 0), part.length or 0
        if part.size:
            yield _marker(name, Marker.CUBE, pose, part.size)
        if length:
            yield _marker(name, Marker.CYLINDER, pose, (width, width, length))
        for end in {-length / 2, length / 2} if part.shape in ("sphere", "capsule") else ():
            yield _marker(name, Marker.SPHERE, pose @ Pose.at((0, 0, end)), (width, width, width))
    if points := _triangles(compound):
        yield _marker(name, Marker.TRIANGLE_LIST, frame, (1, 1, 1), points=points)


@lru_cache(256)
def _triangles(compound: Compound) -> list[Point]:
    """Of its convex parts, each wound anticlockwise as seen from outside."""
    points = []
    for hull in (compound.hulls[n] for n, part in enumerate(compound.parts) if part.shape == "convex"):
        outward = (np.cross(*np.diff(hull.triangles, axis=1).swapaxes(0, 1)) * hull.normals).sum(axis=1) > 0
        points += np.where(outward[:, None, None], hull.triangles, hull.triangles[:, ::-1]).reshape(-1, 3).tolist()
    return [Point(x=x, y=y, z=z) for x, y, z in points]


def _lines(name: str, paths: Floats, width: float) -> Marker:
    points = [Point(x=x, y=y, z=z) for path in paths.tolist() for ends in pairwise(path) for x, y, z in ends]
    return _marker(name, Marker.LINE_LIST, Pose.at(), (width, 0, 0), points=points)


def _marker(name: str, kind: int, pose: Pose, scale: Sequence[float], **fields: object) -> Marker:
    (x, y, z), (r, g, b, a) = map(float, scale), COLOURS.get(name, OBJECT_COLOUR)
    marker = Marker(ns=name, type=kind, scale=Vector3(x=x, y=y, z=z), color=ColorRGBA(r=r, g=g, b=b, a=a), **fields)
    marker.header.frame_id = ros_names.FRAME
    ros_names.write_pose(pose, marker.pose)
    return marker
