"""Changes of hold, where no one hold serves: setting the object down to take it anew, or handing it over in the air."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from prism_core.pose import Floats, Pose
from prism_planner.guide.branches import Fault
from prism_planner.guide.grasps import Grasps
from prism_planner.guide.rrt import Work
from prism_planner.scene.poses import backed_off, swing, where
from prism_planner.scene.state import Choice, State
from prism_planner.tasks import moves
from prism_planner.tasks.dry_run import moved
from prism_planner.tasks.phase import Aim
from prism_planner.tasks.steps import carrying, goals, handling, loads
from prism_planner.tasks.steps.carrying import Errand, Way
from prism_planner.tasks.steps.goals import Places
from prism_planner.tasks.steps.holds import Hold, holds, present, up_in
from prism_planner.tasks.steps.room import tools_apart
from prism_planner.tasks.steps.search import Search, Ways

GRID = np.array(list(product(np.arange(-0.6, 0.61, 0.075), repeat=2)))  # m, around where a spot is wanted
SPOTS, YAWS = 10, np.radians([0, 45, -45, 90, -90, 180])
OTHER_FACES, EACH_FACE = 3, 4  # to set it down on, and the ways that are tried for each
EASY_REACH = 0.25, 0.6  # shares of an arm's reach, between which it works with ease
GIVERS, TAKERS, MEETINGS, OFFERED = 8, 2, 8, 6  # grasps of each to try, turns of the object to meet in, and ways
MEETING_PLACES = np.array([(0, 0, 0.3), (0, -0.2, 0.3), (0, 0.2, 0.3), (0, 0, 0.45)])  # m, from between the bases
CREEP = 20.0  # s for each metre from the centre of mass: however light it is, an object turns slowly between pads
ONE_TRY = 8.0  # times more, that a flaw counts in the taker's grasp: a shallow one is not tried on the table first
APART = 0.005  # m between two grippers on one object


def clear_spots(search: Search, now: State, around: Floats, rotation: Floats, by: list[int]) -> Places:
    """On the table or a fixture, near a point (3,), away from other objects, and in easy reach of the arms `by`."""
    scene, body = search.scene, search.scene.objects[now.subject]
    xy, costs = around[:2] + GRID, 2 * np.linalg.norm(GRID, axis=1)
    for arm in by:
        share = np.linalg.norm(xy - scene.bases.position[arm, :2], axis=1) / scene.robot.arms[arm].model.reach
        costs += 15 * abs(share - share.clip(*EASY_REACH))
    costs += 30 * (body.shape.ball[1] / 2 - scene.cell.on_table(xy)).clip(0)
    others = [name for name in now.objects if name != now.subject and name not in now.riders]
    for solids in (now.obstacles, *(scene.objects[name].solids.carried_by(now.poses[name]) for name in others)):
        costs += 30 * (body.shape.ball[1] + 0.08 - solids.distance(np.c_[xy, np.full(len(xy), 0.03)])).clip(0)
    rows, poses = np.argsort(costs, kind="stable")[:SPOTS], []
    for row, yaw in product(rows, [0] if body.is_round else YAWS):
        turned = Pose.at(yaw=yaw).rotation @ rotation
        poses.append(scene.dropped(now.subject, xy[row] - (turned @ body.centre)[:2], turned, {}))
    return Places(Pose.stack(poses), costs[rows].repeat(len(poses) // len(rows)), True)


def regrasps(search: Search, work: Errand, now: State, other_faces: bool) -> Ways:
    """On the face that is down, or on `other_faces`, somewhere from which another hold serves."""
    scene, body, index = search.scene, search.scene.objects[now.subject], work.first
    end = work.places[min(work.places)].poses.position[0] if work.places else now.pose.position
    faces = [body.face_under(now.pose.rotation)]
    if other_faces:
        wanted = [*dict.fromkeys([*faces, *map(body.face_under, work.rotations), *range(len(body.faces))])]
        faces = [] if body.is_round else wanted[1 : 1 + OTHER_FACES]
    nearest = [int(np.linalg.norm(scene.bases.position - each, axis=1).argmin()) for each in (now.pose.position, end)]
    by = [
        int(now.holding.argmax()) if now.holding.any() else nearest[0],
        nearest[1] if work.arms is None else int(work.arms.argmax()),
    ]
    for face in faces:
        down = now.pose.rotation @ body.faces[face]
        halfway = np.eye(3) if down[2] < 0.9 else swing((0, 0, 1), (1, 0, 0))  # no least rotation turns it right over
        rotation = (
            now.pose.rotation if body.is_round else swing(halfway @ down, (0, 0, -1)) @ halfway @ now.pose.rotation
        )
        places, tried = clear_spots(search, now, (now.pose.position + end) / 2, rotation, by), 0
        for way in carrying.ways_to_do(search, Errand(index, index, None, {index: places}, work.fussy), now):
            if not isinstance(way, Way):
                yield None
                continue
            if (yield from _first(carrying.ways_to_do(search, work, _left_at(search, now, way.goals[0].pose)))):
                yield (yield from carrying.choice(search, index, now, way, index))
            if (tried := tried + 1) == EACH_FACE:
                break


def setting_down(search: Search, index: int, now: State, anywhere: bool = False) -> Ways:
    """What the arms hold, on the nearest clear spot. With `anywhere`, whatever is under it will do too."""
    scene, body = search.scene, search.scene.objects[now.subject]
    downward = swing(now.tools.rotation[now.holding.argmax(), :, 2], (0, 0, -1)) @ now.pose.rotation
    rotations = [*map(body.level, (now.pose.rotation, downward)[: 2 if now.holding.sum() == 1 else 1])]
    spots = [clear_spots(search, now, now.pose.position, each, [*np.flatnonzero(now.holding)]) for each in rotations]
    if anywhere:
        others = {name: at for name, at in now.poses.items() if name not in now.riders}
        below = [scene.dropped(now.subject, now.pose.position, each, others) for each in rotations]
        spots.append(Places(Pose.stack(below), np.zeros(len(below)), True))
    for places in spots:
        for way in carrying.ways_to_do(search, Errand(index, index, None, {index: places}), now):
            yield (yield from carrying.choice(search, index, now, way, index)) if isinstance(way, Way) else way


def handovers(search: Search, work: Errand, now: State) -> Ways:
    """From one gripper to the other, whose grasp serves the first goal."""
    if not (
        search.scene.tools.grip and len(now.busy) == 2 and now.holding.sum() < 2 and not (now.busy & ~now.holding).any()
    ):
        return
    index, offered, places = work.first, 0, next(iter(work.places.values()), None)
    ends = (
        [_between_arms(search, now)]
        if places is None
        else [*map(places.poses.rows, range(0, len(places.costs), 1 + len(places.costs) // 3))]
    )
    nearest = np.argsort(np.linalg.norm(search.scene.bases.position - now.pose.position, axis=1))
    for arm in np.flatnonzero(now.holding) if now.holding.any() else nearest:
        own = np.arange(2) == arm
        if work.arms is not None and (work.arms != ~own).any():
            continue
        givers = (
            [present(now)]
            if now.holding.any()
            else _spread((yield from _some(holds(search, index, now, own, work.rotations), 96)))
        )
        pairs = []
        for giver, end in product(givers, ends):
            there = replace(_left_at(search, now, end), touches=(places.support,) if places and places.support else ())
            crowding = partial(_crowding, search, work, now, giver)
            for taker in (yield from _some(holds(search, index, there, ~own, [now.pose.rotation], crowding), TAKERS)):
                new = [taker] if now.holding.any() else [giver, taker]
                if not (work.fussy and any(carrying.is_poor(search, now, each) for each in new)):
                    pairs.append((giver.cost + taker.cost, giver, taker, there))
        for _, giver, taker, there in sorted(pairs, key=lambda each: each[0]):
            if places:
                goal = yield from goals.served(search, min(work.places), there, taker, there.pose, places, taker.costs)
                if isinstance(goal, Fault):
                    continue
            if found := (yield from _meeting(search, index, now, giver, taker)):
                yield found
                if (offered := offered + 1) == OFFERED:
                    return


def _spread(givers: list[Hold]) -> list[Hold]:
    """The best at each of a few places on the object, since the best of all may be where the other gripper must go."""
    kinds = dict[bytes, Hold]()
    for each in givers:
        kind = np.r_[each.grasps.centres[0] / 0.03, 0.8 * each.grasps.tips.rotation[0, :, 2]].round() + 0.0
        kinds.setdefault(kind.tobytes(), each)
    return [*kinds.values()][:GIVERS]


def _crowding(search: Search, work: Errand, now: State, giver: Hold, grasps: Grasps) -> Floats:
    """(n,) s for the other gripper's grasps: infinite where the two would touch, also as either moves in or out."""
    giving, gaps = giver.tools.rows(giver.arms), []
    for one, other in (0, 0), (0, moves.HOVER / 2), (moves.HOVER / 2, 0):
        pair = backed_off(giving, one), backed_off(grasps.tips, other)
        gaps.append(tools_apart(search, *pair[:: 1 if giver.arms[0] else -1]).ravel())
    facing = grasps.tips.rotation[..., 2] @ giving.rotation[0, :, 2]
    levers = np.linalg.norm(grasps.centres - loads.burden(search, now).centre, axis=1)
    costs = 1 + facing + 60 * (0.025 - gaps[0]).clip(0) + CREEP * levers + ONE_TRY * grasps.costs
    return np.where(np.min(gaps, axis=0) > APART, costs, np.inf) + carrying.elsewhere(search, work, now, grasps)


def _meeting(search: Search, index: int, now: State, giver: Hold, taker: Hold) -> Work[Choice | None]:
    """Where each gripper points away from its own base, as nearly as the two grasps allow."""
    scene, both, centre = search.scene, np.ones(2, bool), search.scene.objects[now.subject].centre
    tools = where(giver.arms, giver.tools, taker.tools)
    apart = tools.rotation[0, :, 2] - tools.rotation[1, :, 2] + 3 * (tools.position[1] - tools.position[0])
    apart = now.pose.rotation @ apart / np.linalg.norm(apart)
    line = scene.centre.rotation[:, 0]
    facing = (
        swing(apart, line) if apart @ line > -0.9 else swing(-apart * (1, 1, -1), line) @ Pose.at(yaw=np.pi).rotation
    )
    rolls = scene.centre.rotation @ np.array(
        [Pose.from_rpy((0, 0, 0), (roll, 0, 0)).rotation for roll in np.arange(MEETINGS) * 2 * np.pi / MEETINGS]
    )
    rotations = rolls @ scene.centre.rotation.T @ facing @ now.pose.rotation
    poses = Pose.stack(
        [Pose(scene.centre.apply(place) - each @ centre, each) for place, each in product(MEETING_PLACES, rotations)]
    )
    tips, at = poses.rows(np.s_[:, None]) @ tools, Pose.along([poses] * 2, 1)
    held = moved(scene, now, now.tools, now.pose, giver.arms)
    fits = yield from search.fit(
        held, both, Pose.along([tips, backed_off(tips, taker.run_in)], 1), at, True, resting=False
    )
    tilt = np.arccos(np.clip(poses.rotation[:, 2] @ now.pose.rotation[2], -1, 1))
    if not np.isfinite(
        costs := fits.best + 0.5 * tilt + 0.3 * np.repeat(np.arange(len(MEETING_PLACES)), MEETINGS)
    ).any():
        return None
    pose, way = poses.rows(costs.argmin()), (yield from carrying.lifted(search, index, now, giver, []))
    if isinstance(way, Fault):
        return None
    waiting, ups = (
        backed_off(pose @ tools, taker.run_in + 0.005),
        [up_in(search, now.subject, each) for each in (now.pose.rotation, pose.rotation)],
    )
    phases = [] if now.holding.any() else handling.taking(search, giver, now.tools)
    phases += handling.lifting(search, giver, way.lift, ups) if way.lift else []

    def parting(now: State) -> Aim:
        return Aim(backed_off(now.entry.tools, giver.run_in + 0.04), now.entry.pose)

    *meeting, give, part = moves.hand_over(
        moves.present(lambda now: pose, lambda now: waiting, handling.ONE_GRIPPER),
        lambda now: now.pose @ tools,
        lambda now: pose,
        lambda now: giver.arms,
        lambda now: taker.arms,
        parting,
        taker.run_in,
        giver.run_in + 0.02,
    )

    def giving(now: State) -> Aim:
        squeeze = loads.squeeze_for(search, now, taker.arms, taker.grasps, [*np.eye(3)])
        return Aim(grippers=tuple(map(max, squeeze, give.aim(now).grippers)))

    phases = search.of_step(index, [*phases, *meeting, replace(give, aim=giving), part], now.subject)
    widths = np.where(giver.arms, giver.widths, taker.widths)
    return Choice(tools, None, widths, phases, index, giver.cost + taker.cost + float(costs.min()))


def _left_at(search: Search, now: State, pose: Pose) -> State:
    return moved(search.scene, now, now.tools, pose, now.holding & False)


def _between_arms(search: Search, now: State) -> Pose:
    return Pose(search.scene.centre.apply(MEETING_PLACES[0]), now.pose.rotation)


def _first(ways: Iterator[Way | Fault | None]) -> Work[Way | None]:
    for way in ways:
        if isinstance(way, Way):
            return way
        yield
    return None


def _some(found: Iterator[Hold | Fault | None], count: int) -> Work[list[Hold]]:
    kept = list[Hold]()
    for each in found:
        if not isinstance(each, Hold):
            yield
        elif len(kept := [*kept, each]) == count:
            break
    return kept
