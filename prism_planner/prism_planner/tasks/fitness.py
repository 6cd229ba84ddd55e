"""Whether a cell's tools and trackers can do a task with its body. Each refusal names the setting to change."""

import numpy as np

from prism_core.errors import InputError
from prism_core.robot.tools import GRAVITY, Tools
from prism_core.settings import Settings
from prism_core.settings.schema import unknown
from prism_core.solids import Solids
from prism_planner.scene.objects import Body
from prism_planner.scene.scene import Scene

FINGER_ROOM = 0.01  # m by which open fingers must be wider than what they take
STIFFEST = 6000.0  # N/m at each tool; rigid fingers wedge a rigid object against the table, with over 100 N
FORCE_SHARE = 0.75
CLOSING_MARGIN = 28.0  # N beyond what the finger that touches first can push with, the force of both
HARDEST = 45.0  # N of squeeze; with the object's weight, a wrist then stays under its guard
SQUEEZE = 18.0  # N at the least, which leaves the palms a few millimetres of error before they lose hold
# How many times what friction just needs: for acceleration, and for the torque of a centre of mass that is off.
PALM_MARGIN, FINGER_MARGIN = 1.8, 1.5


def guarded_force(settings: Settings) -> float:
    """The contact force at which the planner backs off, N: well short of the limit at which the arms are stopped."""
    limit = settings.limits.force_n
    return max(0.55 * limit, min(55.0, 0.8 * limit))


def closing_force(settings: Settings, tools: Tools) -> float:
    """The same while fingers close, N."""
    return max(guarded_force(settings), tools.grip * (2 * max(each.force for each in tools.each) + CLOSING_MARGIN))


def palm_squeeze(body: Body, carriers: int, settings: Settings, mass: float | None = None) -> float:
    """The force for the most slippery object, at a `mass` or its heaviest, N, as far as wrists and object bear it."""
    needed = PALM_MARGIN * _holding_force(body, carriers) * (mass or body.mass[1]) / body.mass[1]
    return float(min(max(SQUEEZE, needed), _hardest(settings), max(SQUEEZE, _denting_force(body))))


def hardest_squeeze(body: Body, settings: Settings, name: str) -> float:
    """The most with which palms may press on an object, N."""
    stated = settings.pose_source(name).squeeze_n or np.inf
    return float(min(stated, _hardest(settings), max(SQUEEZE, _denting_force(body))))


def finger_force(body: Body, carriers: int, settings: Settings) -> float:
    """The same on each finger."""
    return min(FINGER_MARGIN * _holding_force(body, 2 * carriers), FORCE_SHARE * settings.limits.force_n / 2)


def _holding_force(body: Body, contacts: int) -> float:
    return float(-GRAVITY[2] * body.mass[1] / body.friction[0] / contacts) if contacts else 0.0


def _hardest(settings: Settings) -> float:
    return min(HARDEST, guarded_force(settings) / 1.2)


def _denting_force(body: Body) -> float:
    return (body.stiffness or np.inf) * np.max(body.solids.half.min(axis=1) + body.solids.radius) / 3


def check_fitness(scene: Scene, settings: Settings, squeeze: float, carriers: int, start_given: bool) -> None:
    """`carriers` tools bear an object's weight. Palms press with `squeeze` newtons."""
    tools = scene.tools
    for name, body in scene.objects.items():
        if tools.grip:
            _check_fingers(scene, name, settings.limits.force_n)
        elif carriers:
            check_palms(scene, name, squeeze, settings)
        normal_force = 2 * min(tool.force for tool in tools.each) if tools.grip else squeeze
        most = carriers * normal_force * body.friction[0] / -GRAVITY[2]
        if carriers and body.mass[1] > most:
            raise InputError(f"task.{name}.mass: friction holds {most:.2f} kg at most, at {normal_force:.0f} N")
        if settings.pose_source(name).position_only and not (body.is_round or (start_given and name == scene.first)):
            if scene.any_objects:
                if settings.pose_source(name).start:
                    continue
                raise InputError(f"objects.{name}.position_only: then its `start` must say how it is turned")
            raise InputError(f"objects.{name}.position_only: then task.start must say how the {name} is turned")

    names = [*scene.objects, *(obstacle.name for obstacle in settings.obstacles or ())]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"two objects are named '{name}': rename the obstacle")
    for name in settings.objects:
        if not scene.any_objects and settings.pose_source(name).described:
            raise InputError(f"objects.{name}: only a step file describes its objects. This task has its own")
        if name not in names:
            raise InputError(f"in objects, {unknown('object', name, names)}")
    for index, obstacle in enumerate(settings.obstacles or ()):
        if not settings.tracks(obstacle) and (gaps := Solids.of([obstacle]).distance(scene.bases.position)).min() <= 0:
            raise InputError(
                f"obstacles.{index}: `{obstacle.name}` touches the {scene.robot.sides[gaps.argmin()]} base. "
                "Sizes are in metres, and what carries a base belongs in cell.fixtures"
            )


def _check_fingers(scene: Scene, name: str, force_limit: float) -> None:
    body = scene.objects[name]
    for side, tool in zip(scene.robot.sides, scene.tools.each, strict=True):
        if body.thickness > (widest := tool.fingers.stroke - FINGER_ROOM) + 1e-9:
            raise InputError(f"task.{name}.size: cell.{side}.tool, a {tool.type}, takes {widest:.3f} m at most")
        # The finger that touches first can push with the force of both.
        if tool.force > (most := max(FORCE_SHARE * force_limit / 2, tool.fingers.forces[0])):
            raise InputError(
                f"cell.{side}.tool.force or task.squeeze_n: over {most:g} N, closing could load a wrist beyond "
                "limits.force_n"
            )
        if body.stiffness and not scene.any_objects and tool.force / body.stiffness > body.thickness / 4:
            raise InputError(f"task.{name}.stiffness: cell.{side}.tool would squash it flat with {tool.force:g} N")


def check_palms(scene: Scene, name: str, squeeze: float, settings: Settings) -> None:
    """Raises InputError unless the tools can press on an object with this force, N."""
    body, hardest, key = scene.objects[name], _hardest(settings), "objects" if scene.any_objects else "task"
    if scene.compliance(name).min() * STIFFEST < 0.999:
        raise InputError(
            f"{key}.{name}.stiffness: a closed gripper has no give, so it can press only on a soft object, "
            f"of {STIFFEST:g} N/m at most. Give that, or set cell.left.tool and cell.right.tool to palm"
        )
    if squeeze > hardest:
        raise InputError(f"task.squeeze_n: under limits.force_n, palms may press with {hardest:.0f} N at most")
    if body.stiffness and squeeze > _denting_force(body):
        raise InputError(f"{key}.{name}.stiffness: task.squeeze_n would dent it by {squeeze / body.stiffness:.3f} m")
