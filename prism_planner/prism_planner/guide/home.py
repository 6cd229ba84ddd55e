"""The home pose: the user's, or the task's, moved if need be to stay clear of obstacles and singularities."""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose
from prism_core.robot.inverse import turn_within
from prism_core.solids import Solids
from prism_planner.guide.margins import each_alone
from prism_planner.guide.posture import joint_angles, singularity_distance
from prism_planner.guide.reachability import TOUCHING, Reachability
from prism_planner.scene.poses import downward, facing
from prism_planner.scene.scene import Layout, Scene

ROOM, FROM_FIXTURES, APART = 0.1, 0.04, 0.04  # m from obstacles, fixtures and the other arm, where that can be had
DRAWS = 256
PAIRS = 128  # of the two arms' poses, so many are tried together
# Around a base: rad from its x, and shares of the arm's reach outward and up.
PLACES = list(product(np.radians([0, -45, 45, -90, 90, -135, 135, 180]), (0.42, 0.55), (0.3, 0.45)))
FROM_START = 0.15  # m between a tip and the first object
REGULAR = 0.2  # of `singularity_distance`, beyond which more is no gain
SHIFTS = np.array(sorted(product((0, -0.1, 0.1), (0, -0.1, 0.1, -0.2, 0.2), (0, 0.1, 0.2)), key=np.linalg.norm))


def home_angles(
    scene: Scene, limits: Limits, reachability: Reachability, layout: Layout, tips: Pose | None, posture: Floats
) -> Floats:
    """(joints,) rad: as stated, or on the branch of `posture` near the `tips` (arms,), or else wherever it is clear.

    Raises InputError if there is none.
    """
    robot, stated = scene.robot, [arm.home for arm in scene.cell.arms]
    middles = robot.split((limits.lower + limits.upper) / 2)
    if breach := limits.position_breach(np.concatenate([own or mid for own, mid in zip(stated, middles, strict=True)])):
        raise InputError(f"cell.{breach.partition('_')[0]}.home: {breach}")
    ranked: list[list[Floats]] = [[np.array(each)] if each else [] for each in stated]
    for angles, usable in _candidates(scene, limits, tips, posture):
        merit = np.where(usable, _merits(scene, reachability, layout, angles, posture), -np.inf)
        for index in np.flatnonzero([not each for each in stated]):
            best = np.argsort(-merit[:, index], kind="stable")
            ranked[index] += list(angles[best[np.isfinite(merit[best, index])], robot.slices[index]])
        if all(ranked):
            ranks = sorted(product(*(range(len(each)) for each in ranked)), key=sum)[:PAIRS]
            homes = np.array(
                [np.concatenate([each[n] for each, n in zip(ranked, rank, strict=True)]) for rank in ranks]
            )
            apart = reachability.gaps(homes, layout.starts, Solids.of(layout.obstacles)).other_arm.min(axis=1) > APART
            if apart.any():
                return homes[apart.argmax()]
    if not all(ranked):
        side = robot.sides[[bool(each) for each in ranked].index(False)]
        raise InputError(f"the {side} arm has no home pose within reach and limits that is clear: set cell.{side}.home")
    return np.concatenate([each[0] for each in ranked])


def _candidates(scene: Scene, limits: Limits, tips: Pose | None, posture: Floats) -> Iterator[tuple[Floats, Array]]:
    """Ever less particular angles (n, joints), and (n, arms) which of them exist."""
    if tips:
        tools = Pose(tips.position + SHIFTS[:, None], np.tile(tips.rotation, (len(SHIFTS), 1, 1, 1)))
        yield joint_angles(scene, limits, tools, posture, any_turn=True)
    angles, reached = joint_angles(scene, limits, _in_front(scene), posture, any_turn=True)
    yield angles, reached
    room = np.minimum(0.1, (limits.upper - limits.lower) / 2)
    yield angles.clip(limits.lower + room, limits.upper - room), ~reached
    for spread in (0.8, np.pi):  # among clutter, any clear pose is better than a refusal
        drawn = angles[0] + np.random.default_rng(0).uniform(-spread, spread, (DRAWS, len(posture)))
        yield drawn.clip(limits.lower + room, limits.upper - room), np.ones((DRAWS, len(scene.robot.arms)), bool)


def _merits(scene: Scene, reachability: Reachability, layout: Layout, angles: Floats, posture: Floats) -> Floats:
    """(n, arms) how well each of the `angles` (n, joints) serves: -inf if not at all."""
    gaps = reachability.gaps(angles, layout.starts, Solids.of(layout.obstacles))
    obstacles, table, subject = (each.min(axis=-1) for each in (gaps.obstacles, gaps.table, gaps.subject))
    usable = np.min([gaps.own_arm, obstacles, table, subject], axis=0) > 2 * TOUCHING
    if scene.objects:
        apart = scene.objects[scene.first].distance(layout.start, scene.tips(angles).position.reshape(-1, 3))
        usable &= apart.reshape(usable.shape) >= FROM_START
    room = np.minimum(obstacles, ROOM) + np.minimum(table, FROM_FIXTURES)
    return np.where(usable, room + np.minimum(singularity_distance(scene, angles, posture), REGULAR), -np.inf)


def _in_front(scene: Scene) -> Pose:
    """(n, arms) tips that point down, or ahead if they are palms, at each of `PLACES` around their bases."""
    tool = (downward if scene.tools.grip else facing)(0).pick(0)
    tips = [
        [
            arm.base @ Pose.at(yaw=yaw) @ Pose.at(arm.model.reach * np.array([out, 0, up])) @ tool
            for arm in scene.robot.arms
        ]
        for yaw, out, up in PLACES
    ]
    return Pose.along([*map(Pose.stack, tips)])


def check_clear(home: Floats, scene: Scene, reachability: Reachability, layout: Layout, start_stated: bool) -> None:
    """Raises InputError, which names what an arm would touch at home."""
    obstacles, first = Solids.of(layout.obstacles), dict(islice(layout.starts.items(), 1))
    gaps = reachability.gaps(home[None], first, obstacles)
    by_arm = {
        "the table or a fixture" if scene.cell.fixtures else "the table": gaps.table[0].min(axis=-1),
        "itself": gaps.own_arm[0],
    }
    if gaps.obstacles.min() < TOUCHING:
        names = [each.name for each in layout.obstacles for _ in each.solids.radius]
        alone = [reachability.gaps(home[None], first, each).obstacles[0].min(axis=-1) for each in each_alone(obstacles)]
        worst = int(np.min(alone, axis=1).argmin())
        by_arm[f"the obstacle `{names[worst]}`"] = alone[worst]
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
