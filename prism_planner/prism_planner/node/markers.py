"""What RViz shows besides the arms: the cell and its things, the goal, grasps and route, the plan, and the phase."""

from collections import Counter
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
from prism_core.settings.cell import Table
from prism_planner.estimate.obstacles import GROWN
from prism_planner.guide.itinerary import FORK
from prism_planner.planner import Planner
from prism_planner.scene.scene import Scene

Colour = tuple[float, float, float, float]
COLOURS: dict[str, Colour] = {
    "table": (0.8, 0.8, 0.75, 1.0),
    "fixtures": (0.55, 0.55, 0.52, 1.0),
    "goal": (0.2, 0.8, 0.3, 0.35),
    "obstacles": (0.75, 0.3, 0.25, 1.0),
    "plan": (0.1, 0.5, 1.0, 1.0),
    "samples": (0.6, 0.8, 1.0, 0.5),
    "route": (0.2, 0.8, 0.3, 0.8),
    "grasps": (0.95, 0.8, 0.2, 1.0),
    "clouds": (0.75, 0.3, 0.25, 0.5),
    "phase": (1.0, 1.0, 1.0, 1.0),
}
OBJECT_COLOUR = (0.95, 0.5, 0.15, 1.0)
WHOLE_EVERY, MOVED = 15, 0.004  # pictures, and m


class Canvas:
    """Leaves out a mesh that has not moved: it is most of a picture's bytes, and of a bag's."""

    def __init__(self) -> None:
        self._shown: dict[tuple[str, int], Pose] = {}
        self._watchers = self._count = 0

    def changes(self, markers: list[Marker], watchers: int) -> MarkerArray:
        """Now and then, and for a new watcher, that is the whole picture."""
        self._count = (self._count + 1) % WHOLE_EVERY * (watchers == self._watchers)
        before, self._watchers, self._shown = self._shown if self._count else {}, watchers, {}
        sent, numbers = [] if before else [Marker(action=Marker.DELETEALL)], Counter[str]()
        for marker in markers:
            marker.id = numbers[marker.ns] = numbers[marker.ns] + 1
            pose, last = ros_names.read_pose(marker.pose), before.get(key := (marker.ns, marker.id))
            still = last and marker.type == Marker.TRIANGLE_LIST and pose.distance(last) + pose.angle(last) / 10 < MOVED
            self._shown[key] = last if last and still else pose
            sent += [] if still else [marker]
        sent += [Marker(ns=name, id=number, action=Marker.DELETE) for name, number in before.keys() - self._shown]
        return MarkerArray(markers=sent)


def draw(
    planner: Planner, poses: Mapping[str, Pose], goal: Pose | None, plan: Plan | None, boxes: Floats | None, text: str
) -> list[Marker]:
    """`poses` are as last seen, and `boxes` (n, 7) are an `Occupancy`'s. An object's name is its namespace."""
    scene, markers = planner.task.scene, list[Marker]()
    for table in scene.cell.tables or [_table_under(scene)]:
        top = Pose.at((*table.xy, -0.01), np.radians(table.yaw_deg))
        markers.append(_marker("table", Marker.CUBE, top, (*table.size, 0.02)))
    for each in scene.cell.fixtures:
        markers += _shapes("fixtures", each.compound, each.pose)
    tracked = planner.settings.tracked(scene.objects, ())
    for name, body in scene.objects.items():
        if frame := poses.get(name) or (name not in tracked and planner.believed.get(name, planner.known.starts[name])):
            markers += _shapes(name, body.shape, frame)
    if goal and planner.task.has_goal:
        markers += _shapes("goal", scene.objects[scene.first].shape, goal)
    for each in planner.known.obstacles:
        markers += _shapes("obstacles", each.compound, poses.get(each.name, each.pose))
    if plan:
        for name, points, width in (("plan", plan.points[None], 0.008), ("samples", planner.samples, 0.002)):
            markers.append(_lines(name, planner.tip_paths(plan, points), width))
        grasps, routes = planner.outlook()
        markers.append(_lines("route", routes, 0.004))
        markers.append(_lines("grasps", [grasps.rows(n).apply(FORK) for n in range(len(grasps.position))], 0.004))
    for box in () if boxes is None else boxes:
        markers.append(_marker("clouds", Marker.CUBE, Pose.at(box[:3], box[3]), 2 * (box[4:] + GROWN)))
    # RViz takes a text's x for the width of a space.
    markers.append(_marker("phase", Marker.TEXT_VIEW_FACING, Pose.at((0, 0, 1)), (0.02, 0.06, 0.06), text=text))
    return [each for each in markers if each.points or each.type != Marker.LINE_LIST]


def _table_under(scene: Scene) -> Table:
    places = scene.bases.position[:, :2]
    return Table(xy=places.mean(axis=0).tolist(), size=np.minimum(np.ptp(places, axis=0) + 1.4, 4).tolist())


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


def _lines(name: str, paths: Sequence[Floats] | Floats, width: float) -> Marker:
    points = [Point(x=x, y=y, z=z) for path in paths for ends in pairwise(path.tolist()) for x, y, z in ends]
    return _marker(name, Marker.LINE_LIST, Pose.at(), (width, 0, 0), points=points)


def _marker(name: str, kind: int, pose: Pose, scale: Sequence[float] | Floats, **fields: object) -> Marker:
    (x, y, z), (r, g, b, a) = map(float, scale), COLOURS.get(name, OBJECT_COLOUR)
    marker = Marker(ns=name, type=kind, scale=Vector3(x=x, y=y, z=z), color=ColorRGBA(r=r, g=g, b=b, a=a), **fields)
    marker.header.frame_id = ros_names.FRAME
    ros_names.write_pose(pose, marker.pose)
    return marker
