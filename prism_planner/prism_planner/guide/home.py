"""The home pose: the user's, or the task's, moved if need be to stay clear of obstacles and singularities."""

from itertools import product

import numpy as np

from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.pose import Floats, Pose
from prism_core.robot.inverse import turn_within
from prism_core.solids import Solids
from prism_planner.guide.posture import joint_angles, singularity_distance
from prism_planner.guide.reachability import TOUCHING, Reachability
from prism_planner.scene.scene import Layout, Scene
from prism_planner.scene.state import AWAY

ROOM = 0.1  # m from obstacles, where that can be had
FROM_START = 0.15  # m between a tip and the first object
REGULAR = 0.2  # of `singularity_distance`, beyond which more is no gain
SHIFTS = np.array(sorted(product((0, -0.1, 0.1), (0, -0.1, 0.1, -0.2, 0.2), (0, 0.1, 0.2)), key=np.linalg.norm))


def home_angles(
    scene: Scene, limits: Limits, reachability: Reachability, layout: Layout, tips: Pose, posture: Floats
) -> Floats:
    """(joints,) rad: as stated, or near the `tips` (arms,) on the branch of `posture`. Raises InputError for none."""
    tools = Pose(tips.position + SHIFTS[:, None], np.broadcast_to(tips.rotation, (len(SHIFTS), *tips.rotation.shape)))
    angles, reached = joint_angles(scene, limits, tools, posture, any_turn=True)
    gaps = reachability.gaps(angles, layout.starts, Solids.of(layout.obstacles))
    apart = scene.objects[scene.first].distance(layout.start, tools.position.reshape(-1, 3)).reshape(reached.shape)
    usable = reached & (apart >= FROM_START) & (np.minimum(gaps.own_arm, gaps.table.min(axis=-1)) > TOUCHING)
    room = np.where(usable, np.minimum(gaps.obstacles.min(axis=-1), ROOM), -np.inf)
    merit = np.where(room < TOUCHING, -np.inf, room + np.minimum(singularity_distance(scene, angles, posture), REGULAR))

    home = []
    for index, (side, arm) in enumerate(zip(scene.robot.sides, scene.cell.arms, strict=True)):
        if not arm.home and room[:, index].max() < TOUCHING:
            raise InputError(
                f"the {side} arm has no home pose within reach and limits that is clear: set cell.{side}.home"
            )
        home.append(arm.home or angles[merit[:, index].argmax(), scene.robot.slices[index]])
    if breach := limits.position_breach(np.concatenate(home)):
        raise InputError(f"cell.{breach.partition('_')[0]}.home: {breach}")
    return np.concatenate(home)


def check_clear(home: Floats, scene: Scene, reachability: Reachability, layout: Layout, start_stated: bool) -> None:
    """Raises InputError, which names what an arm would touch at home."""
    obstacles, count = Solids.of(layout.obstacles), len(layout.obstacles)
    # One state for each obstacle, with the others lifted out of the way, tells which is at fault.
    lifted = obstacles.pose.position + (1 - np.eye(max(count, 1), count))[..., None] * (0, 0, AWAY)
    alone = obstacles._replace(pose=Pose(lifted, obstacles.pose.rotation))
    gaps = reachability.gaps(np.tile(home, (len(lifted), 1)), {scene.first: layout.start}, alone)
    by_arm = {
        "the table or a fixture" if scene.cell.fixtures else "the table": gaps.table[0].min(axis=-1),
        "itself": gaps.own_arm[0],
        **{f"the obstacle `{each.name}`": gaps.obstacles[n].min(axis=-1) for n, each in enumerate(layout.obstacles)},
    }
    if start_stated:  # a start that is drawn says nothing of a real cell
        by_arm[f"the {scene.first} at task.start"] = gaps.subject[0].min(axis=-1)
    for what, gap in by_arm.items():
        if gap.min() < TOUCHING:
            side = scene.robot.sides[gap.argmin()]
            raise InputError(f"cell.{side}.home: there the {side} arm collides with {what}")
    if gaps.other_arm[0].min() < TOUCHING:
        raise InputError("cell.left.home and cell.right.home: there each arm collides with the other arm")


def on_the_turn_of(angles: Floats, home: Floats, scene: Scene, limits: Limits) -> Floats:
    """A derived home, moved by whole turns to where the arms stand: going there must not wind a joint round."""
    stated = np.array([arm.home is not None for arm in scene.cell.arms])[scene.robot.arm_of]
    return np.where(stated, home, turn_within(home, angles, limits.lower, limits.upper))
