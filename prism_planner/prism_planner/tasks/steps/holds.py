"""The ways in which the arms can take hold of an object where it lies, the best first."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from prism_core.cache import remembered
from prism_core.pose import Array, Floats, Pose, turn
from prism_core.robot.tools import PAD_WIDTH
from prism_planner.compiled import environment
from prism_planner.guide import grasps as found
from prism_planner.guide.branches import Fault
from prism_planner.guide.fit import BRANCHES, Fits
from prism_planner.guide.grasps import Grasps
from prism_planner.guide.rrt import Work, finish
from prism_planner.scene.poses import backed_off, where
from prism_planner.scene.state import State
from prism_planner.tasks import moves
from prism_planner.tasks.dry_run import moved
from prism_planner.tasks.steps import loads
from prism_planner.tasks.steps.room import buried, tools_apart
from prism_planner.tasks.steps.search import Search
from prism_planner.tasks.task_base import TaskBase

BATCH, BATCHES = 32, 14  # of candidates, that are fitted to the arms
ALIKE = 0.012, 0.3  # m and rad, within which a grasp is as one that has missed, or that has been offered
MISSED, SLANT, STRAIN = 4.0, 1.0, 3.0  # s that it is worth to avoid such a one, a level tool, and all of a tool's force
# The same for each metre from the centre of mass, about which a heavy object creeps, and for a tool inside something.
LEVERAGE, BURIED = 15.0, 50.0
PAIRED = 20  # of each arm's grasps, for two grippers
HALF_TURN = Pose.at(yaw=np.pi)
PALMS = Pose.stack([Pose(np.zeros(3), turn("x", side * np.pi / 2) @ turn("z", np.pi * (side < 0))) for side in (-1, 1)])


class Hold(NamedTuple):
    """Of one arm or of both.

    Attributes:
        arms: (arms,) those that hold.
        tools: (arms,) their tips in the object's frame.
        grasps: One for each gripper, or one for both palms.
        costs: (BRANCHES, arms) of taking it, s.
        angles: (BRANCHES, k, joints) on the way in.
    """

    arms: Array
    tools: Pose
    grasps: Grasps
    run_in: float
    cost: float
    costs: Floats
    angles: Floats

    @property
    def widths(self) -> Floats:
        """(arms,) of the object between each gripper's fingers, m."""
        return np.resize(self.grasps.widths, len(self.arms))


def present(now: State) -> Hold:
    """The hold that the arms have on the subject."""
    arms, tools = now.holding, now.in_hand.inverse()
    tips, widths = tools.rows(arms), np.array([each.opening for each in now.grippers])[arms]
    grasps = Grasps(tips, tips.apply(np.array([0, 0, -0.012])), widths, 0.015 + 0 * widths, 0 * widths, 0 * widths)
    return Hold(
        arms, tools, grasps, moves.HOVER, 0.0, np.zeros((BRANCHES, len(arms))), np.tile(now.angles, (BRANCHES, 1, 1))
    )


def holding(search: Search, now: State, hold: Hold, pose: Pose | None = None) -> State:
    """The state with the subject in this hold, where it is or at a `pose`."""
    pose = pose or now.pose
    return moved(search.scene, now, where(hold.arms, pose @ hold.tools, now.tools), pose, hold.arms)


def up_in(search: Search | TaskBase, name: str, rotation: Floats) -> Floats:
    """(3,) the vertical in an object's frame, rounded so that a little noise leaves it the same."""
    body, up = search.scene.objects[name], rotation[2]
    if not (body.mounted or body.is_round) and (face := -body.faces[body.face_under(rotation)]) @ up > np.cos(0.15):
        return face
    return (rounded := (up * 5).round() + 0.0) / np.linalg.norm(rounded)


def library(task: TaskBase, kept: dict[Any, Any], name: str, arm: int, up: Floats) -> Work[Grasps]:
    """An object's grasps for an arm's tool: the user's, or those that are found. They are `kept`."""
    scene, tool = task.scene, task.scene.tools.each[arm]
    if (key := _key(task, name, arm, up)) not in kept:
        body, given = (
            scene.objects[name],
            Pose.stack([each.pose for each in task.settings.pose_source(name).grasps or ()]),
        )
        if len(given.position):
            kept[key] = found.as_given(body, tool, given) if scene.tools.grip else found.palms_as_given(given)
        else:
            kept[key] = (
                (yield from found.for_fingers(body, tool, up)) if scene.tools.grip else found.for_palms(body, up)
            )
    return kept[key]


def keep_library(task: TaskBase, kept: dict[Any, Any], name: str, rotation: Floats) -> None:
    """Have them now, for an object that stands in this rotation. They are cached by its content.

    A search within a job is never cached: its pauses are counted, and a bag must replay alike on any host.
    """
    body, up = task.scene.objects[name], up_in(task, name, rotation)

    def search(arm: int) -> list[Floats]:
        grasps = finish(library(task, {}, name, arm, up))
        return [*grasps.tips, *grasps[1:]]

    for arm, tool in enumerate(task.scene.tools.each):
        if (key := _key(task, name, arm, up)) not in kept:
            described = [part.model_dump_json() for part in body.parts], task.settings.pose_source(name).grasps
            inputs = environment(), described, body.centre.tolist(), body.mounted, tool, key[1:]
            position, axes, *rest = remembered("grasps", repr(inputs).encode(), partial(search, arm))
            kept[key] = Grasps(Pose(position, axes), *rest)


def _key(task: TaskBase, name: str, arm: int, up: Floats) -> tuple[Any, ...]:
    return name, task.scene.tools.grip and task.scene.tools.each[arm].type, *up.tolist()


def holds(
    search: Search,
    index: int,
    now: State,
    arms: Array | None,
    later: Sequence[Floats] = (),
    extra: Callable[[Grasps], Floats] = lambda grasps: 0 * grasps.costs,
) -> Iterator[Hold | Fault | None]:
    """On the subject, with these `arms` or any that are free. None is a pause, and a `Fault` says why there are few.

    Args:
        later: The rotations that it is to have, as far as they are known.
        extra: Further costs of each grasp, s.
    """
    free, count = ~now.busy, len(now.busy)
    ups = list(
        {tuple(up): up for up in (up_in(search, now.subject, each) for each in (now.pose.rotation, *later))}.values()
    )
    wanted = free if arms is None else arms
    if not (wanted.any() and free[wanted].all() and (search.scene.tools.grip or free.all())):
        held = " and the ".join(now.held)
        yield search.fault(index, f"no arm is free for the {now.subject}: place the {held} first")
    elif not search.scene.tools.grip:
        yield from _palms(search, index, now, ups)
    else:
        if arms is None or arms.sum() == 1:
            yield from _single(search, index, now, wanted, ups, extra)
        if count > 1 and wanted.all() and not search.scene.objects[now.subject].mounted:
            yield from _pairs(search, index, now, ups, asked=arms is not None)


def _single(
    search: Search,
    index: int,
    now: State,
    arms: Array,
    ups: list[Floats],
    extra: Callable[[Grasps], Floats],
    alone: bool = True,
) -> Iterator[Hold | Fault | None]:
    """With one of the `arms`, which bears the load `alone` or shares it."""
    scene, name, load = search.scene, now.subject, loads.burden(search, now)
    mounted, ranked = scene.objects[name].mounted, []
    for arm in np.flatnonzero(arms).tolist():
        libraries, own = [], np.arange(len(arms)) == arm
        for up in ups:
            libraries.append((yield from library(search.task, search.kept, name, arm, up)))
        if not len((grasps := Grasps.joined(libraries)).widths):
            yield search.fault(index, _no_grasp(search, name, arm), -0.9)
            continue
        tips, costs = now.pose @ grasps.tips, grasps.costs + extra(grasps) + _missed(search, name, grasps.tips)
        costs = costs + BURIED * buried(search, now, arm, tips)
        costs = costs + SLANT * (0.3 if mounted else 1) * np.mean(
            [1 + grasps.tips.rotation[..., 2] @ up for up in ups], axis=0
        )
        if alone and not mounted:
            force = loads.needed(search, name, grasps, 1.0, load.centre, ups) / loads.strongest(search, name, arm)
            costs += (
                LEVERAGE
                * np.interp(load.most, (0, 0.4), (0.7, 3))
                * np.linalg.norm(np.cross(grasps.centres - load.centre, ups[0]), axis=1)
            )
            if why := _unbearable(search, index, now, own, force.min()):
                yield why
                continue
            costs += np.where(
                force * load.least < 0.9,
                STRAIN * np.minimum(force * (load.least + load.most) / 2, 1) + 0.5 * force,
                np.inf,
            )
        # Fingers are symmetric: the wrist takes the nearer half turn, as it comes round with the arm.
        base, tool = scene.bases.position[arm], now.tools.pick(arm)
        swing = np.diff([np.arctan2(*(each - base)[1::-1]) for each in (tool.position, now.pose.position)])[0]
        flipped = tips.rotation[..., 1] @ (Pose.at(yaw=swing) @ tool).rotation[:, 1] < 0
        grasps = grasps._replace(tips=where(flipped, grasps.tips @ HALF_TURN, grasps.tips))
        if (
            np.ptp([search.task.limits.lower, search.task.limits.upper], axis=0)[scene.robot.slices[arm]][-1]
            < 3 * np.pi
        ):
            grasps, costs = (
                Grasps.joined([grasps, grasps._replace(tips=grasps.tips @ HALF_TURN)]),
                np.r_[costs, costs + 0.2],
            )
        rows = _varied(grasps, costs)
        if not len(rows):
            yield search.fault(index, f"no grasp of the {name} is left for the {scene.robot.sides[arm]} arm", -0.9)
        ranked.append((own, grasps.rows(rows), costs[rows]))

    for first in range(0, BATCH * BATCHES, BATCH):
        batch = []
        for own, grasps, costs in ranked:
            if len((some := grasps.rows(np.s_[first : first + BATCH])).widths):
                tools = Pose.along([some.tips] * len(own), -1)
                batch += yield from _fitted(
                    search,
                    index,
                    now,
                    own,
                    tools,
                    some.run_ins,
                    costs[first : first + BATCH],
                    some,
                )
        yield from sorted(batch, key=lambda each: each.cost if isinstance(each, Hold) else -1)


def _pairs(search: Search, index: int, now: State, ups: list[Floats], asked: bool) -> Iterator[Hold | Fault | None]:
    """Two grippers, with the centre of mass near the line between them."""
    load, both, singles = loads.burden(search, now), np.ones(2, bool), list[list[Hold]]()
    for arm in range(2):
        toward = (search.scene.bases.position[arm] - search.scene.bases.position[1 - arm]) @ now.pose.rotation

        def outward(grasps: Grasps, toward: Floats = toward) -> Floats:
            return -8 * (grasps.centres - load.centre) @ toward / np.linalg.norm(toward)

        singles.append([])
        for each in _single(search, index, now, np.arange(2) == arm, ups, outward, alone=False):
            if not isinstance(each, Hold):
                yield each if asked else None
            elif len(singles[-1]) < 3 * PAIRED:
                singles[-1].append(each)
            else:
                break
    if not all(singles):
        return
    apart, pairs = tools_apart(search, *(Pose.stack([hold.tools.pick(0) for hold in each]) for each in singles)), []
    strongest, least = min(loads.strongest(search, now.subject, arm) for arm in range(2)), np.inf
    for number, (a, b) in enumerate(np.argwhere(apart > 0.03)[:: max(1, (apart > 0.03).sum() // 500)]):
        left, right = singles[0][a], singles[1][b]
        grasps = Grasps.joined([left.grasps, right.grasps])
        force = loads.needed(search, now.subject, grasps, 1.0, load.centre, ups, together=True).max() / strongest
        least = min(least, force)
        if force * load.least < 0.9:
            own = np.array([False, True])
            costs, angles = (
                np.where(own, right.costs, left.costs),
                np.where(own[search.scene.robot.arm_of], right.angles, left.angles),
            )
            cost = left.cost + right.cost + STRAIN * force * load.most + 2 * force
            pairs.append(
                Hold(
                    both,
                    where(own, right.tools, left.tools),
                    grasps,
                    max(left.run_in, right.run_in),
                    cost,
                    costs,
                    angles,
                )
            )
        if number % 12 == 0:
            yield None
    if not np.isfinite(least):
        yield search.fault(index, f"the {now.subject} has no room for two grippers", -0.6) if asked else None
    elif why := _unbearable(search, index, now, both, least):
        yield why._replace(progress=why.progress + 0.01)
    else:
        yield from islice(sorted(pairs, key=lambda each: each.cost), PAIRED)


def _palms(search: Search, index: int, now: State, ups: list[Floats]) -> Iterator[Hold | Fault | None]:
    scene, name, load, both = search.scene, now.subject, loads.burden(search, now), np.ones(2, bool)
    if not len((grasps := (yield from library(search.task, search.kept, name, 0, ups[0]))).widths):
        yield search.fault(
            index,
            f"the {name} has no two faces for palms, {found.PALM_HEIGHTS[0] - PAD_WIDTH / 2:g} m or more over its base",
            -0.9,
        )
        return
    force = loads.needed(search, name, grasps, 1.0, load.centre, ups) / loads.strongest(search, name, 0)
    if why := _unbearable(search, index, now, both, force.min()):
        yield why
        return
    # Each from either side. y runs from the left palm to the right one.
    grasps, force = Grasps.joined([grasps, grasps._replace(tips=grasps.tips @ HALF_TURN)]), np.tile(force, 2)
    slant = np.arccos(np.clip((now.pose @ grasps.tips).rotation[..., 1] @ scene.centre.rotation[:, 0], -1, 1))
    costs = grasps.costs + 1.2 * slant**2 + STRAIN * force * load.least + _missed(search, name, grasps.tips)
    rows = np.argsort(costs := np.where((force * load.least < 0.95) & (slant < 1.9), costs, np.inf), kind="stable")
    rows = rows[np.isfinite(costs[rows])]
    rolls = Pose.stack([Pose.at(yaw=-np.pi / 2 * tool.has_fingers) for tool in scene.tools.each])
    for first in range(0, len(rows), BATCH):
        some = grasps.rows(rows[first : first + BATCH])
        tools = backed_off(some.tips.rows(np.s_[:, None]) @ PALMS @ rolls, some.widths[:, None] / 2)
        backs = np.array([0.03, 0.05, 0.08])
        points = np.stack([backed_off(tools, back).position for back in backs], axis=1)
        clear = (
            scene.objects[name].solids.distance(points.reshape(-1, 3)).reshape(points.shape[:-1]).min(axis=-1) > 0.025
        )
        stand_offs = backs[np.where(clear.any(axis=1), clear.argmax(axis=1), -1)]
        batch = yield from _fitted(
            search,
            index,
            now,
            both,
            tools,
            stand_offs,
            costs[rows[first : first + BATCH]],
            some,
        )
        yield from sorted(batch, key=lambda each: each.cost if isinstance(each, Hold) else -1)


def _fitted(
    search: Search,
    index: int,
    now: State,
    arms: Array,
    tools: Pose,
    run_ins: Floats,
    costs: Floats,
    grasps: Grasps,
) -> Work[list[Hold | Fault]]:
    """Those of the candidates `tools` (n, arms) that the arms can come in to."""
    tips = now.pose @ tools
    way_in = Pose.along([backed_off(tips, share * run_ins[:, None]) for share in (1, 0)], 1)
    fits: Fits = yield from search.fit(
        now, arms, way_in, Pose.along([now.pose.repeated(len(costs))] * 2, 1), carried=False
    )
    if not (possible := np.isfinite(fits.best)).any():
        return [search.hindered(index, f"the {now.subject} cannot be taken hold of", fits, -0.7)]
    travel = 0.5 * search.fit.travel(now, fits.angles[:, :, 0]) * arms
    totals = costs + (fits.costs + travel).min(axis=1).sum(axis=-1)
    return [
        Hold(
            arms,
            tools.rows(row),
            grasps.rows([row]),
            float(run_ins[row]),
            float(totals[row]),
            fits.costs[row] + travel[row],
            fits.angles[row],
        )
        for row in np.flatnonzero(possible)
    ]


def _varied(grasps: Grasps, costs: Floats) -> Array:
    """The rows by cost, with one that is much like a better one put back, so that a batch has some of each kind."""
    rows = np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]
    kinds = np.c_[
        grasps.centres / 0.025, 2.5 * grasps.tips.rotation[..., 2], 1.5 * abs(grasps.tips.rotation[..., 1])
    ].round()
    seen = dict[bytes, int]()
    for row in rows:
        kind = (kinds[row] + 0.0).tobytes()
        seen[kind] = seen.get(kind, -1) + 1
        costs[row] += 0.2 * seen[kind]
    return rows[np.argsort(costs[rows], kind="stable")]


def _missed(search: Search, name: str, tips: Pose) -> Floats:
    costs = np.zeros(len(tips.position))
    for tip in (tip for missed, tip in search.missed if missed == name):
        alike = abs((tips.rotation * tip.rotation).sum(axis=1)[:, 1:]).min(axis=1) > np.cos(ALIKE[1])
        costs += MISSED * (alike & (np.linalg.norm(tips.position - tip.position, axis=1) < ALIKE[0]))
    return costs


def _unbearable(search: Search, index: int, now: State, arms: Array, force: float) -> Fault | None:
    """`force` is the share of the tools' strongest squeeze that each kilogram takes, in the best grasp."""
    mass, who = (
        loads.burden(search, now).least,
        "the arms" if arms.sum() > 1 else f"the {search.scene.robot.sides[arms.argmax()]} arm",
    )
    if mass > (most := loads.capacity(search, arms)):
        why = f"{who} may lift {most:.2f} kg, by the rated load and limits.force_n"
    elif mass * force >= 0.9:
        why = f"friction holds {0.9 / force:.2f} kg in the best grasp of {who}"
    else:
        return None
    return Fault(-0.55, lambda: loads.too_heavy(search, index, now, why))


def _no_grasp(search: Search, name: str, arm: int) -> str:
    tool = search.scene.tools.each[arm]
    if search.task.settings.pose_source(name).grasps:
        return f"none of objects.{name}.grasps has the {name} between the fingers"
    widest = 1e3 * (tool.fingers.stroke - 2 * found.SPARE[0])
    advice = "use a wider gripper or palms, or give its `grasps`"
    return f"no grasp of the {name} fits a {tool.type}, which takes {widest:.0f} mm: {advice}"
