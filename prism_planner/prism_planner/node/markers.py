"""What RViz shows besides the arms: table, objects, obstacles, goal, the plan, a fan of samples, and the phase."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from prism_core import ros_names
from prism_core.plan import Plan
from prism_core.pose import Floats, Pose
from prism_core.settings.shapes import Shape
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
    scene, markers = planner.task.scene, list(_shapes("table", [TABLE], [TABLE.pose]))
    markers += _shapes("fixtures", scene.cell.fixtures, [each.pose for each in scene.cell.fixtures])
    bodies = [(name, body, poses.get(name)) for name, body in scene.objects.items()]
    for name, body, frame in (*bodies, *(("goal", body, goal) for _, body, _ in bodies[:1])):
        if frame:
            markers += _shapes(name, body.parts, [frame @ part.pose for part in body.parts])
    obstacles = planner.layout.obstacles
    markers += _shapes("obstacles", obstacles, [poses.get(each.name, each.pose) for each in obstacles])
    if plan:
        for name, points, width in (("plan", plan.points[None], 0.008), ("samples", planner.samples, 0.002)):
            markers.append(_lines(name, planner.tip_paths(plan, points), width))
    markers.append(_marker("phase", Marker.TEXT_VIEW_FACING, Pose.at((0, 0, 1)), (0, 0, 0.06), text=text))
    for number, marker in enumerate(markers, 1):
        marker.id = number
    return MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers])


def _shapes(name: str, shapes: Sequence[Shape], poses: Sequence[Pose]) -> Iterator[Marker]:
    for shape, pose in zip(shapes, poses, strict=True):
        width, length = 2 * (shape.radius or 0), shape.length or 0
        if shape.size:
            yield _marker(name, Marker.CUBE, pose, shape.size)
            continue
        if length:
            yield _marker(name, Marker.CYLINDER, pose, (width, width, length))
        for end in {-length / 2, length / 2}:
            yield _marker(name, Marker.SPHERE, pose @ Pose.at((0, 0, end)), (width, width, width))


def _lines(name: str, paths: Floats, width: float) -> Marker:
    points = [Point(x=x, y=y, z=z) for path in paths.tolist() for ends in pairwise(path) for x, y, z in ends]
    return _marker(name, Marker.LINE_LIST, Pose.at(), (width, 0, 0), points=points)


def _marker(name: str, kind: int, pose: Pose, scale: Sequence[float], **fields: object) -> Marker:
    (x, y, z), (r, g, b, a) = map(float, scale), COLOURS.get(name, OBJECT_COLOUR)
    marker = Marker(ns=name, type=kind, scale=Vector3(x=x, y=y, z=z), color=ColorRGBA(r=r, g=g, b=b, a=a), **fields)
    marker.header.frame_id = ros_names.FRAME
    ros_names.write_pose(pose, marker.pose)
    return marker
