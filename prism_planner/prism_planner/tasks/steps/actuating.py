"""`actuate`: take hold of a drawer or a lid, and move it along its joint, giving way across that."""

from dataclasses import replace

import numpy as np

from prism_core.pose import Floats, Pose
from prism_core.robot.tools import GripperCommand
from prism_planner.guide import spots
from prism_planner.guide.grasps import Grasps
from prism_planner.scene.joints import Joint
from prism_planner.scene.state import Choice, State
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.steps import goals, handling, loads, pace
from prism_planner.tasks.steps.holds import Hold, holding, holds, present
from prism_planner.tasks.steps.search import Search, Ways

POSES = 7  # along the way, that are fitted to an arm
SPEED, LAST_SPEED, LAST_STRETCH = 0.1, 0.02, 0.008  # m/s, and m/s for the last so many metres, where a stop may come
SHORT_OF_STOP = 0.2  # of the joint's tolerance
SEATED, STRAINED, STUCK = 10.0, 25.0, 40.0  # N: across the way, to begin and to go on, and along it
MOST_HOLDS, OFFERED = 200, 12


def ways(search: Search, index: int, now: State) -> Ways:
    """With each grasp that the arm can keep all the way."""
    scene, given, body = search.scene, search.listing.steps[index].given, search.scene.objects[now.subject]
    joint = body.joint
    assert joint
    short, parent = SHORT_OF_STOP * joint.tolerance, now.poses[joint.parent]
    end = float(np.clip(given.to, joint.range[0] + short, joint.range[1] - short))
    path = parent @ joint.pose(np.linspace(now.of_subject.position, end, POSES))
    if clash := _clash(search, now, path):
        yield search.fault(index, clash, np.inf)
        return

    def leverage(grasps: Grasps) -> Floats:
        levers = np.array([np.linalg.norm(joint.velocity(Pose.at(), each)) for each in grasps.centres])
        return 2 * (1 - levers / levers.max())

    mass = np.mean(body.mass) + sum(np.mean(scene.objects[name].mass) for name in now.riders)
    stays, held, tried, offered = joint.stays(end, parent, body.centre, float(mass)), bool(now.holding.any()), 0, 0
    for hold in [present(now)] if held else holds(search, index, now, search.listing.arms(given), extra=leverage):
        if not isinstance(hold, Hold):
            yield hold
            continue
        if (tried := tried + 1) > MOST_HOLDS or offered == OFFERED:
            return
        at = path.rows(np.s_[None])
        fits = yield from search.fit(
            holding(search, now, hold), hold.arms, at.rows(np.s_[:, :, None]) @ hold.tools, at, True, hold.costs
        )
        if not np.isfinite(fits.best[0]):
            yield search.fault(
                index,
                lambda fits=fits: f"the {now.subject} cannot be moved so far: {fits.hindrance()}",
                -0.3 if fits.in_reach else -0.4,
            )  # type: ignore[misc]
            continue
        retreat, left = yield from goals.retreats(
            search, holding(search, now, hold, path.pick(-1)), hold, fits.costs[0]
        )
        if stays and not retreat:
            yield search.fault(
                index, lambda left=left: f"as the tool backs away from the {now.subject}, {left.hindrance()}", -0.2
            )  # type: ignore[misc]
            continue
        branch = fits.costs[0][:, hold.arms].argmin()
        parked = None if held else (yield from search.parked(now, hold.arms, fits.angles[0, branch].copy(), path))
        phases = [] if held else handling.taking(search, hold, parked or now.tools)
        phases.append(_moving(search, hold, joint, end, replace(now, _entry=None)))
        phases += (
            handling.letting_go(search, hold, min(retreat, max(hold.run_in, 0.08))) * stays
        )  # or it would swing back
        cost, offered = hold.cost + float(fits.best[0] - hold.costs.min(axis=0).sum()), offered + 1
        yield Choice(None if held else hold.tools, None, hold.widths, search.of_step(index, phases), index, cost)


def _clash(search: Search, now: State, path: Pose) -> str | None:
    """What lies in a drawer may be too tall for its chest."""
    things = spots.things_around(search.scene, now)
    for name in now.riders:
        for pose in map(path.rows, range(1, POSES)):
            if thing := spots.in_the_way(
                search.scene.objects[name].shape, pose @ now.pose.inverse() @ now.poses[name], things
            ):
                return f"the {name}, which lies in the {now.subject}, would strike the {thing}"
    return None


def _moving(search: Search, hold: Hold, joint: Joint, end: float, planned: State) -> Phase:
    timing, slowness = pace.Pace(int(hold.arms.argmax())), min(1, search.task.limits.rates[0].min())
    firm = loads.levels(search, planned.subject, timing.arm)[:2][-1]

    def motion(now: State) -> tuple[Floats, float]:
        """The unit vector in which the tip should go, and its metres for each unit of the joint."""
        velocity = joint.velocity(now.pose, now.tools.position[timing.arm]) * np.sign(
            end - now.entry.of_subject.position
        )
        return velocity / max(lever := float(np.linalg.norm(velocity)), 1e-6), lever

    def length(now: State) -> float:
        return abs(end - now.entry.of_subject.position) * motion(now.entry)[1]

    def aim(now: State) -> Aim:
        entry, seconds, (along, _), force = now.entry, timing.begin(now), motion(now), now.forces[timing.arm]
        timing.give_way(force, along, seconds)
        across, whole = float(np.linalg.norm(force - along * (along @ force))), length(now)

        def tips(gone: Floats) -> Pose:
            positions = np.interp(gone, (0, whole + 1e-9), (entry.of_subject.position, end))
            return entry.poses[joint.parent] @ joint.pose(positions) @ entry.in_hand.pick(timing.arm).inverse()

        def speed(gone: float) -> float:
            free = across < (STRAINED if timing.gone else SEATED) and -force @ along < STUCK
            return free * slowness * min(SPEED, LAST_SPEED + 3 * max(0, whole - gone - LAST_STRETCH))

        grippers = tuple(firm * bool(each and timing.gone) for each in hold.arms)
        return timing.aim(now, seconds, tips, whole, speed)._replace(grippers=tuple(map(GripperCommand, grippers)))

    def there(now: State, aim: Aim) -> bool:
        left, against = length(now) - timing.gone, -now.forces[timing.arm] @ motion(now)[0]
        return (
            bool(left < 3e-4 or (left < 0.003 and against > STRAINED)) and np.linalg.norm(now.carried_velocity) < 0.008
        )

    def foreseen(now: State) -> list[Aim]:
        count = 2 + int(abs(end - now.of_subject.position) / 0.25) * joint.turns
        positions = np.linspace(now.of_subject.position, end, count)[1:]
        return [Aim(payload=now.poses[joint.parent] @ joint.pose(each)) for each in positions]

    def lost(now: State, aim: Aim) -> bool:
        return not now.holding.any() or now.time - now.entry.time > 8 + 3 * length(now) / SPEED / slowness

    undoing = [
        replace(each, about=planned.subject, label=f"letting go of the {planned.subject}")
        for each in handling.letting_go(search, hold, hold.run_in)
    ]
    return Phase("actuate", pace.TERMS, aim, there, missed=lost, foreseen=foreseen, recovery=lambda now: undoing)
