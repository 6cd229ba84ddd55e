"""Where a step wants its object, and which of those poses a hold can serve."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_planner.guide import spots
from prism_planner.guide.branches import Fault
from prism_planner.guide.fit import Fits
from prism_planner.guide.rrt import Work
from prism_planner.guide.spots import Thing
from prism_planner.guide.strokes import turn_between
from prism_planner.scene.poses import backed_off, swing
from prism_planner.scene.state import State
from prism_planner.tasks.steps import inserting, landing, room
from prism_planner.tasks.steps.holds import Hold, holding
from prism_planner.tasks.steps.judges import AT_SPOT
from prism_planner.tasks.steps.search import Search

YAWS = np.radians(np.arange(-165, 181, 15))
AT_ONCE, ROUNDS, TRIED = 32, 2, 4  # poses that are fitted, how often, and those of them whose way in is
LIFT, DESCENT, HIGHEST = 0.04, 0.05, 0.35  # m
UNDER_A_ROOF, BACK_OUT = 0.015, (0.12, 0.2, 0.32)  # m up, and then sideways
ON_ITS_FLOOR = 0.005  # m over it, within which an object is taken to rest
RETREATS = np.array([0.135, 0.1, 0.075, 0.05])  # m
# m around the tools, for an object that turns in the fingers, and s that it is worth. With less than NO_ROOM, m, they
# plainly touch something.
ROOMY, CRAMPED, NO_ROOM = 0.02, 6.0, -0.004
ALIKE = 0.025  # m within which places of one rotation are one
BLOCKED = 10.0  # s that it is worth to avoid a place into which the object could not be lowered
OUT_OF_REACH = -0.4  # the progress of that fault
INTENDED = 40.0  # s for each metre from where the whole job's look put an object
TILTED = 0.35  # rad from the nearest face, beyond which a stated rotation is no way to rest


class Places(NamedTuple):
    """n poses for the subject, any of which would do.

    Attributes:
        costs: (n,) s.
        rests: Whether it is let go there.
        support: What it rests on there, or goes into, if that is known for all.
        ways_in: For an insertion, (n, 3) from each pose to where it is just outside, m.
    """

    poses: Pose
    costs: Floats
    rests: bool
    support: str | None = None
    ways_in: Floats | None = None


class Goal(NamedTuple):
    """One of those, which a hold serves.

    Attributes:
        step: Its index.
        inserted: Whether it is pressed in, and not set down.
        way: The offsets (3,) from `pose` by which it comes in or goes out straight, the nearest first, m.
        retreat: How far the tools can then back away, m.
        costs, angles: As in a `Hold`, and with those of all before it.
        cost: Its own, s.
    """

    step: int
    pose: Pose
    rests: bool
    support: str
    way: Sequence[Floats]
    retreat: float
    costs: Floats
    angles: Floats
    cost: float
    inserted: bool = False


def places(search: Search, index: int, now: State) -> Work[Places | Fault]:
    """Of a `carry`, a `place` or an `insert`. With its rotation free, the subject keeps its tilt."""
    step, scene, name = search.listing.steps[index], search.scene, now.subject
    body, given = scene.objects[name], step.given
    if step.insert:
        found = yield from inserting.seats(search, index, now)
        return (
            found
            if isinstance(found, Fault)
            else Places(found[0], np.zeros(len(found[1])), True, search.listing.owner(given.into), found[1])
        )
    if not (now.holding.any() and index in search.tilts):
        search.tilts[index] = now.pose.rotation
    kept = search.tilts[index]
    resting = body.level(kept)
    if now.holding.sum() == 1:
        upright = swing(now.tools.rotation[now.holding.argmax(), :, 2] + (1e-9, 0, 0), (0, 0, -1))
        resting = landing.rotation_for(search, now, resting, upright @ now.pose.rotation)
    if step.place and given.onto:
        return (yield from _onto(search, index, now, resting))
    rests = bool(step.place)
    if given.to.turned and not body.is_round:
        rotations = [search.listing.resting_rotation(name, given.to) if rests else given.to.rotation]
        if Pose(0, rotations[0]).angle(Pose(0, given.to.rotation)) > TILTED:
            return search.fault(index, f"the {name} cannot rest in that rotation: it would topple")
    else:
        base = given.to.rotation if given.to.turned else resting if rests else kept
        rotations = [Pose.at(yaw=yaw).rotation @ base for yaw in ([0] if body.is_round else YAWS)]
    things, poses = spots.things_around(scene, now), []
    others = {each.name: each.pose for each in things if each.name in scene.objects}
    for rotation in rotations:
        if len(given.to.xyz) == 2:
            poses.append(scene.dropped(name, given.to.xyz, rotation, others).shifted((0, 0, 0.01 * (not rests))))
            continue
        pose = Pose(np.array(given.to.xyz), rotation)
        height = scene.support(pose, name, others, exact=True)[0]
        if height < -AT_SPOT[0] or (rests and height > AT_SPOT[0]):
            where = np.round(pose.position, 3).tolist()
            return search.fault(
                index,
                f"the {name} would rest at z = {pose.position[2] - height:.3f}, not at {where}: leave z out",
            )
        poses.append(pose.shifted((0, 0, -height if rests else max(0, 0.005 - height))))
    yield
    return Places(Pose.stack(poses), np.zeros(len(poses)), rests)


def served(
    search: Search, index: int, now: State, hold: Hold, start: Pose, options: Places, before: Floats
) -> Work[Goal | Fault]:
    """The best of the `options` for a subject that comes from `start`, with the arms' costs (BRANCHES, arms) so far."""
    scene, name, body = search.scene, now.subject, search.scene.objects[now.subject]
    poses, costs = options.poses, options.costs + _turning(search, hold, start, options.poses)
    for pose in (pose for each, pose in search.blocked if each == name):
        away = np.linalg.norm((poses.apply(body.centre) - pose.apply(body.centre))[:, :2], axis=1)
        costs = costs + BLOCKED * (away < ALIKE) * (abs(np.sin(turn_between(pose.rotation, poses.rotation))) < 0.3)
    if options.rests and options.ways_in is None:
        poses = poses.shifted((0, 0, landing.finger_room(search, now, hold.arms, poses.rows(0), hold.tools)))
    carried, things = holding(search, now, hold), spots.things_around(scene, now)
    carried = replace(carried, touches=(options.support,) if options.ways_in is not None and options.support else ())
    order, fault = np.argsort(costs, kind="stable"), search.fault(index, f"there is no place for the {name}", -0.45)
    if options.rests and options.ways_in is None and things:
        gaps = yield from room.around_tools(search, now, hold.arms, hold.tools, poses, ROOMY)
        costs = costs + CRAMPED * (1 - gaps / ROOMY) ** 2
        order = _spread(poses, np.where(gaps > NO_ROOM, costs, np.inf)) if gaps.max() > NO_ROOM else gaps.argsort()[-4:]

    def refusal(why: Callable[[], str], progress: float) -> Fault:
        new = search.fault(
            index, lambda: f"the {name} cannot be {'put' if options.rests else 'held'} there: {why()}", progress
        )
        return max(fault, new, key=lambda each: each.progress)

    for first in range(0, min(len(order), AT_ONCE * ROUNDS), AT_ONCE):
        rows = order[first : first + AT_ONCE]
        at = poses.rows(np.s_[rows, None])
        fits = yield from search.fit(
            carried, hold.arms, at.rows(np.s_[:, :, None]) @ hold.tools, at, True, before, options.rests
        )
        if not np.isfinite(totals := fits.best + costs[rows]).any():
            fault = refusal(fits.hindrance, -0.3 if fits.in_reach else OUT_OF_REACH)
        for row in np.argsort(totals, kind="stable")[: min(TRIED, np.isfinite(totals).sum())]:
            pose, cost = poses.rows(rows[row]), float(costs[rows[row]])
            if not options.rests:
                return Goal(index, pose, False, "", (), 0.0, fits.costs[row], fits.angles[row], cost)
            others = {each.name: each.pose for each in things if each.name in scene.objects}
            support = options.support or scene.support(pose, name, others, exact=True)[1]
            if options.ways_in is None:
                if thing := spots.in_the_way(body.shape, pose.shifted((0, 0, 0.006)), things, 0.002):
                    fault = refusal(lambda thing=thing: f"it would touch the {thing}", -0.2)  # type: ignore[misc]
                    continue
                if (support or scene.cell.tables) and spots.topples(scene, name, pose, things):
                    fault = refusal(lambda support=support: f"it would topple off the {support or 'table'}", -0.35)  # type: ignore[misc]
                    continue
                ways = ways_out(search, now, hold, pose, DESCENT)
            else:
                out = options.ways_in[rows[row]]
                ways = [[out, out * (1 + LIFT / np.linalg.norm(out))]]
            way = yield from along(search, carried, hold, pose, ways, before)
            if isinstance(way, Fits):
                fault = refusal(way.hindrance, -0.2)
                continue
            retreat, left = yield from retreats(search, holding(search, now, hold, pose), hold, way[1])
            if retreat:
                return Goal(
                    index,
                    options.poses.rows(rows[row]),
                    True,
                    support,
                    way[0],
                    retreat,
                    left.costs[0],
                    way[2],
                    cost + RETREATS[0] - retreat,
                    options.ways_in is not None,
                )
            fault = refusal(lambda left=left: f"as the tools back away, {left.hindrance()}", -0.1)  # type: ignore[misc]
    return fault


def ways_out(search: Search, now: State, hold: Hold, pose: Pose, height: float) -> list[list[Floats]]:
    """From where the subject rests: up, over all that is close around it, or else sideways from under a roof."""
    shape, up = search.scene.objects[now.subject].shape, np.array([0.0, 0, 1])
    rim = spots.rim_height(shape, pose, spots.things_around(search.scene, now))
    ways = [[up * np.clip(rim + 0.02, height, HIGHEST)]]
    if rim + 0.02 > height:
        tips = (pose @ hold.tools).rows(hold.arms)
        if len(tips.position) > 1:
            sides = np.outer((1, -1), np.cross(tips.position[1] - tips.position[0], up))
        else:
            sides = -tips.rotation[:, :, 2] * (1, 1, 0)
        lengths = np.linalg.norm(sides, axis=1, keepdims=True)
        sides = (sides / np.maximum(lengths, 1e-9))[lengths[:, 0] > (0.5 if len(sides) == 1 else 0.01)]
        ways += [[UNDER_A_ROOF * up, UNDER_A_ROOF * up + back * side] for back in BACK_OUT for side in sides]
        ways.append([height * up])
    return [*ways, [UNDER_A_ROOF * up]]


def along(
    search: Search, carried: State, hold: Hold, pose: Pose, ways: list[list[Floats]], before: Floats
) -> Work[tuple[list[Floats], Floats, Floats] | Fits]:
    """The first of the `ways` from `pose` that the arms can follow, with its costs and angles. Or else why none is."""
    offsets = np.array([np.r_[[0 * way[0]], np.linspace(way[0] / (5 - 2 * len(way)), way[-1], 3)] for way in ways])
    at = Pose(pose.position + offsets, np.broadcast_to(pose.rotation, (*offsets.shape, 3)))
    fits = yield from search.fit(carried, hold.arms, at.rows(np.s_[:, :, None]) @ hold.tools, at, True, before)
    if not (possible := np.isfinite(fits.best)).any():
        return fits
    # A way sideways should end in the open, where there is least discomfort.
    first = int(possible.argmax())
    if len(ways[first]) > 1:
        first = max(row for row in np.flatnonzero(possible).tolist() if len(ways[row]) > 1)
    return ways[first], fits.costs[first], fits.angles[first]


def retreats(search: Search, there: State, hold: Hold, before: Floats) -> Work[tuple[float, Fits]]:
    """How far the tools can back away from the subject, m, or 0, and the fit of that."""
    tips = (there.pose @ hold.tools).rows(np.s_[None])
    lengths = np.maximum(RETREATS, hold.run_in)[:, None]
    way = Pose.along(
        [backed_off(Pose(tips.position, tips.rotation.repeat(len(lengths), 0)), share * lengths) for share in (0.5, 1)],
        1,
    )
    free = replace(
        there, objects={**there.objects, there.subject: there.of_subject._replace(held_by=hold.arms & False)}
    )
    fits = yield from search.fit(
        free, hold.arms, way, Pose.along([there.pose.repeated(len(lengths))] * 2, 1), False, before
    )
    best = int((fits.best + 0.4 * np.arange(len(lengths))).argmin())
    # The way out has cost what the place has, which must not count twice.
    kept = fits._replace(costs=np.where(np.isfinite(fits.costs[best : best + 1]), before, np.inf))
    return float(lengths[best, 0]) * bool(np.isfinite(fits.best[best])), kept


def _spread(poses: Pose, costs: Floats) -> Array:
    """The rows by cost, less those that are ruled out or much like a better one."""
    rows = np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()][: 8 * AT_ONCE * ROUNDS]
    kinds = np.c_[poses.position[rows] / ALIKE, 20 * poses.rotation[rows, :2].reshape(-1, 6)].round() + 0.0
    return rows[np.sort(np.unique(kinds, axis=0, return_index=True)[1])]


def _turning(search: Search, hold: Hold, start: Pose, poses: Pose) -> Floats:
    """(n,) s. One arm turns an object most easily as it swings about its base. Two do best in line with their bases."""
    turns = turn_between(start.rotation, poses.rotation)
    if hold.arms.sum() > 1:
        line = poses.rotation @ (hold.tools.position[1] - hold.tools.position[0])
        slant = np.arccos(np.clip(line @ search.scene.centre.rotation[:, 0] / np.linalg.norm(line, axis=1), -1, 1))
        return 0.8 * slant**2 + 0.6 * abs(turns)
    base = search.scene.bases.position[hold.arms.argmax()]
    swings = np.arctan2(*(poses.position - base)[:, 1::-1].T) - np.arctan2(*(start.position - base)[1::-1])
    return 0.4 * abs((turns - swings + np.pi) % (2 * np.pi) - np.pi) + 0.1 * abs(turns)


def _onto(search: Search, index: int, now: State, rotation: Floats) -> Work[Places | Fault]:
    scene, listing, name = search.scene, search.listing, now.subject
    onto, body = listing.steps[index].given.onto, scene.objects[name]
    support: Thing | None = next(
        (each for each in spots.things_around(scene, now) if each.name == listing.owner(onto)), None
    )
    if support is None:
        return search.fault(index, f"the {onto} rests on the {name}, so it cannot bear it")
    parts = range(len(support.shape.parts)) if support.name == onto else scene.objects[support.name].welded[onto][1]
    filling = search.packing if index < listing.sharing(index)[-1] else None
    poses, costs = yield from spots.spots_on(scene, now, support, parts, rotation, filling)
    if len(costs):
        if index in search.intended:  # the later steps count on that place
            intended = now.poses.get(support.name, Pose.at()) @ search.intended[index]
            centre = intended.apply(body.centre)
            away = np.linalg.norm(poses.position + poses.rotation @ body.centre - centre, axis=1)
            costs = 0.3 * costs + INTENDED * (
                away + body.shape.ball[1] * abs(turn_between(intended.rotation, poses.rotation))
            )
        order = np.argsort(costs, kind="stable")
        return Places(poses.rows(order), costs[order], True, support.name)
    # A bowl has no level floor.
    middle = support.pose.apply(support.shape.ball[0])
    turned = [Pose.at(yaw=yaw).rotation @ rotation for yaw in YAWS[2::3]]
    others = {each: at for each, at in now.poses.items() if each not in now.riders}
    dropped = [scene.dropped(name, middle - each @ body.centre, each, others) for each in turned]
    hollow = [each for each in dropped if body.shape.lowest(each) < support.shape.highest(support.pose) - 0.005]
    if not (hollow := [each for each in hollow if scene.support(each, name, others, exact=True)[1] == support.name]):
        return search.fault(index, f"the {onto} has no free level place with room for the {name}")
    return Places(Pose.stack(hollow), np.zeros(len(hollow)), True, support.name)
