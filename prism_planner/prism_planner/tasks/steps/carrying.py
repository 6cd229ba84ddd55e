"""`pick`, `carry`, `place` and `insert`, for as many of them in a row as one hold can serve."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_planner.guide.branches import Fault
from prism_planner.guide.fit import Fits
from prism_planner.guide.grasps import Grasps
from prism_planner.guide.rrt import Work
from prism_planner.scene.state import Choice, State
from prism_planner.tasks.steps import goals, handling, loads
from prism_planner.tasks.steps.goals import Goal, Places
from prism_planner.tasks.steps.holds import Hold, holding, holds, present, up_in
from prism_planner.tasks.steps.search import Search, waiting_at

MOST_HOLDS, TOO_FAR = 90, 8  # that are tried against the goals, and in a row by an arm that does not reach them
POOR = 1.6  # s of a grasp's own cost, beyond which a change of hold is the better way
TURNING = 0.018  # kg m, of an object's mass and its lever from one gripper
STRAIGHT = 0.35  # rad
PAD_EDGES = np.array([[-0.012], [0], [0.012]])  # m
KINDS = ("pick", "carry", "place", "insert")


class Errand(NamedTuple):
    """Steps in a row that move one object, from the `first` to the `last`.

    Attributes:
        arms: (arms,) those that they name, if any.
        places: By step, for those that have a goal.
        fussy: Whether to pass over poor grasps, and an arm at full stretch.
        by: The body of the object that they name for the gripper, if any.
    """

    first: int
    last: int
    arms: Array | None
    places: dict[int, Places]
    fussy: bool = False
    by: str | None = None

    @property
    def rotations(self) -> list[Floats]:
        """One for each goal."""
        return [each.poses.rotation[0] for each in self.places.values()]


class Way(NamedTuple):
    """A hold, its way out from where the subject rests unless it is held already, and the goals that it serves."""

    hold: Hold
    lift: Sequence[Floats]
    goals: list[Goal]
    angles: Floats

    @property
    def costs(self) -> Floats:
        """(BRANCHES, arms) s."""
        return (self.goals[-1] if self.goals else self.hold).costs

    @property
    def cost(self) -> float:
        """All that is known against it, s."""
        return (
            self.hold.cost
            + sum(each.cost for each in self.goals)
            + float((self.costs.min(axis=0) - self.hold.costs.min(axis=0)).sum())
        )


def errand(search: Search, index: int, now: State) -> Work[Errand | Fault]:
    """It ends where the subject is let go, or where other arms or another of its bodies are named."""
    listing, arms, by, found = search.listing, None, None, dict[int, Places]()
    for number in range(index, len(listing.steps)):
        step = listing.steps[number]
        if step.kind not in KINDS or listing.subject(number) != now.subject:
            break
        if (named := listing.arms(step.given)) is not None and arms is not None and (named != arms).any():
            break
        if by and step.given.by not in (None, by):
            break
        if not step.pick:
            turned = (
                now.of_subject._replace(pose=Pose(now.pose.position, [*found.values()][-1].poses.rotation[0]))
                if found
                else now.of_subject
            )
            places = yield from goals.places(search, number, replace(now, objects={**now.objects, now.subject: turned}))
            if isinstance(places, Fault):
                return places._replace(progress=np.inf)
            found[number] = places
        arms, by, last = arms if named is None else named, by or step.given.by, number
        if step.place or step.insert:
            break
    return Errand(index, last, arms, found, by=by)


def elsewhere(search: Search, work: Errand, now: State, grasps: Grasps) -> Floats:
    """(n,) infinite for a grasp whose fingers would touch more than the body that the errand names, and else 0."""
    if not work.by:
        return 0 * grasps.costs
    body = search.scene.objects[now.subject]
    edges = grasps.centres[:, None] + PAD_EDGES * grasps.tips.rotation[:, None, :, 0]
    nearest = body.shape.depths(edges.reshape(-1, 3)).argmax(axis=1).reshape(edges.shape[:2])
    return np.where(np.isin(nearest, body.welded[work.by][1]).all(axis=1), 0, np.inf)


def ways_to_do(search: Search, work: Errand, now: State) -> Iterator[Way | Fault | None]:
    """With the hold that the arms have, or else with each that they can take. A way may serve only the first goals."""
    held, tried, short = bool(now.holding.any()), 0, Counter[bytes]()
    if held and work.arms is not None and (work.arms != now.holding).any():
        return
    barred = partial(elsewhere, search, work, now)
    for hold in [present(now)] if held else holds(search, work.first, now, work.arms, work.rotations, barred):
        if not isinstance(hold, Hold):
            yield hold
            continue
        if work.by and (hold.arms.sum() > 1 or barred(hold.grasps).any()):
            continue
        if work.fussy and ((not held and is_poor(search, now, hold)) or short[hold.arms.tobytes()] == TOO_FAR):
            continue
        if hold.arms.sum() == 1 and (tried := tried + 1) > MOST_HOLDS:
            continue
        served, costs, pose = list[Goal](), hold.costs, now.pose
        for index, places in work.places.items():
            goal = yield from goals.served(search, index, now, hold, pose, places, costs)
            too_far = isinstance(goal, Fault) and goal.progress == goals.OUT_OF_REACH and not served
            short[hold.arms.tobytes()] = too_far * (short[hold.arms.tobytes()] + 1)
            if isinstance(goal, Fault):
                yield goal
                break
            served, costs, pose = [*served, goal], goal.costs, goal.pose
        visited = [*([] if held else [hold.angles]), *(each.angles for each in served)]
        if work.fussy and any(_stretched(search, hold, each, costs) for each in visited):
            continue
        if served or work.first not in work.places:
            yield (yield from lifted(search, work.first, now, hold, served))


def is_poor(search: Search, now: State, hold: Hold) -> bool:
    """Whether a change of hold is the better way: the pads meet the subject badly, or it would turn between them."""
    load = loads.burden(search, now)
    lever = np.linalg.norm(np.cross(hold.grasps.centres[0] - load.centre, now.pose.rotation[2]))
    return bool(hold.grasps.costs.max() > POOR or (hold.arms.sum() == 1 and load.least * lever > TURNING))


def _stretched(search: Search, hold: Hold, angles: Floats, costs: Floats) -> bool:
    """Whether a UR arm's elbow is nearly straight on its best branch, where it follows poorly."""
    robot = search.scene.robot
    elbows = (
        angles[costs[:, n].argmin(), :, robot.slices[n].start + 2]
        for n in np.flatnonzero(hold.arms)
        if robot.arms[n].model.dh
    )
    return any(np.cos(each).max() > np.cos(STRAIGHT) for each in elbows)


def lifted(search: Search, index: int, now: State, hold: Hold, served: list[Goal]) -> Work[Way | Fault]:
    """With the way out for a subject that rests, or that hangs so low that it would strike its floor as it turns."""
    angles, lift = [hold.angles, *(each.angles for each in served)], list[Floats]()
    if now.height < goals.LIFT / 2:
        ways, costs = goals.ways_out(search, now, hold, now.pose, goals.LIFT), (served[-1] if served else hold).costs
        out = yield from goals.along(search, holding(search, now, hold), hold, now.pose, ways, costs)
        if not isinstance(out, Fits):
            lift, kept = out[0], np.where(np.isfinite(out[1]), costs, np.inf)
            if served:
                served = [*served[:-1], served[-1]._replace(costs=kept)]
            else:
                hold = hold._replace(costs=kept)
        elif now.height < goals.ON_ITS_FLOOR:
            return search.fault(index, lambda: f"the {now.subject} cannot be lifted: {out.hindrance()}", -0.1)
    return Way(hold, lift, served, np.concatenate(angles, axis=1))


def choice(search: Search, index: int, now: State, way: Way, then: int | None, level: bool = True) -> Work[Choice]:
    """Its phases. With `level`, the subject tilts only as far as its goals ask."""
    hold, held, scene = way.hold, bool(now.holding.any()), search.scene
    passed = [now.pose] * hold.angles.shape[1] + [each.pose for each in way.goals for _ in range(each.angles.shape[1])]
    angles = way.angles[way.costs[:, hold.arms.argmax()].argmin()].copy()
    parked = yield from search.parked(now, hold.arms, angles, Pose.stack(passed))
    ups = [up_in(search, now.subject, each.rotation) for each in (now.pose, *(goal.pose for goal in way.goals))]

    phases = handling.preparing(search, now, hold, parked)
    phases = search.of_step(
        index, [*phases, *(handling.lifting(search, hold, way.lift, ups) if way.lift else ())], now.subject
    )
    for goal, before, after in zip(way.goals, ups, ups[1:], strict=False):
        phases += search.of_step(
            goal.step, handling.bringing(search, now, hold, goal, level and bool(before @ after > 0.98)), now.subject
        )
    if parked and not held:  # it may not have got there yet
        phases = [*phases[:3], *waiting_at(parked, hold.arms, phases[3:4]), *phases[4:]]
    grasps = None if held else hold.tools
    return Choice(grasps, None, hold.widths if scene.tools.grip else None, phases, then, way.cost)
