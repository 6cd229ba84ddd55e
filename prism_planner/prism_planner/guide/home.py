"""The home pose: the user's, or the task's, moved if need be to stay clear of obstacles and singularities."""

from itertools import product

import numpy as np

from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.pose import Floats, Pose
from prism_core.robot.kinematics import turn_within
from prism_core.robot.robot import SIDES
from prism_core.solids import Solids
from prism_planner.guide.reachability import TOUCHING, Reachability
from prism_planner.tasks.task import Layout, Task

ROOM = 0.1  # m from obstacles, where that can be had
FROM_PAYLOAD = 0.15  # m
EASY = 0.2  # of `kinematics.ease`
AWAY = 100.0  # m
SHIFTS = np.array(sorted(product((0, -0.1, 0.1), (0, -0.1, 0.1, -0.2, 0.2), (0, 0.1, 0.2)), key=np.linalg.norm))


def home_angles(task: Task, layout: Layout, survey: Reachability) -> Floats:
    """(12,) rad."""
    nominal = task.home_tools
    tools = Pose(nominal.position + SHIFTS[:, None], np.broadcast_to(nominal.rotation, (len(SHIFTS), 2, 3, 3)))
    angles, reached = survey.angles(tools, task.reference_angles, any_turn=True)
    gaps = survey.gaps(angles.reshape(-1, 12), layout.start, Solids.of(layout.obstacles))
    apart = task.scene.payload.distance(layout.start, tools.position.reshape(-1, 3)).reshape(-1, 2)
    usable = reached & (apart >= FROM_PAYLOAD) & (np.minimum(gaps.own_arm, gaps.table.min(axis=-1)) > TOUCHING)
    room = np.where(usable, np.minimum(gaps.obstacles.min(axis=-1), ROOM), -np.inf)

    merit = room + np.minimum(task.ease(tools), EASY)

    home = []
    for index, (side, arm) in enumerate(zip(SIDES, task.scene.cell.arms, strict=True)):
        if not arm.home and room[:, index].max() < TOUCHING:
            raise InputError(
                f"the {side} arm has no home pose within reach and limits that is clear: set cell.{side}.home"
            )
        home.append(arm.home or angles[np.where(room < TOUCHING, -np.inf, merit)[:, index].argmax(), index])
    if breach := Limits.of(task.settings).position_breach(np.concatenate(home)):
        raise InputError(f"cell.{breach.partition('_')[0]}.home: {breach}")
    _check_clear(np.concatenate(home), task, layout, survey)
    return np.concatenate(home)


def _check_clear(home: Floats, task: Task, layout: Layout, survey: Reachability) -> None:
    """Raises InputError, which names what an arm would touch at home."""
    obstacles, count = Solids.of(layout.obstacles), len(layout.obstacles)
    # One state for each obstacle, with the others lifted out of the way, tells which is at fault.
    lifted = obstacles.pose.position + (1 - np.eye(max(count, 1), len(obstacles.radius)))[..., None] * (0, 0, AWAY)
    alone = obstacles._replace(pose=Pose(lifted, obstacles.pose.rotation))
    gaps = survey.gaps(np.tile(home, (len(lifted), 1)), layout.start, alone)
    by_arm = {
        "the table or a fixture" if task.scene.cell.fixtures else "the table": gaps.table[0].min(axis=-1),
        "itself": gaps.own_arm[0],
        **{f"the obstacle `{each.name}`": gaps.obstacles[n].min(axis=-1) for n, each in enumerate(layout.obstacles)},
    }
    if task.parameters.start:  # a start that is drawn says nothing of a real cell
        by_arm["the payload at task.start"] = gaps.payload[0].min(axis=-1)
    for what, gap in by_arm.items():
        if gap.min() < TOUCHING:
            side = SIDES[gap.argmin()]
            raise InputError(f"cell.{side}.home: there the {side} arm collides with {what}")
    if gaps.other_arm[0].min() < TOUCHING:
        raise InputError("cell.left.home and cell.right.home: there each arm collides with the other arm")


def on_the_turn_of(angles: Floats, home: Floats, task: Task, limits: Limits) -> Floats:
    """A derived home, moved by whole turns to where the arms stand: going there must not wind a joint round."""
    given = np.repeat([arm.home is not None for arm in task.scene.cell.arms], 6)
    return np.where(given, home, turn_within(home, angles, limits.lower, limits.upper))
