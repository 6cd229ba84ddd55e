"""`actuate`: take hold of a drawer or a lid, and move it along its joint, giving way across that."""

from dataclasses import replace

import numpy as np

from prism_core.pose import Floats, Pose
from prism_core.robot.tools import GripperCommand
from prism_planner.estimate.grippers import PLAY, QUICKEST
from prism_planner.guide import spots
from prism_planner.guide.grasps import Grasps
from prism_planner.scene.joints import Joint
from prism_planner.scene.state import Choice, State
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.steps import goals, handling, loads, pace
from prism_planner.tasks.steps.holds import Hold, holding, holds, present
from prism_planner.tasks.steps.search import Search, Ways

POSES = 13  # along the way, that are fitted to an arm
SPEED, LAST_SPEED, LAST_STRETCH = 0.08, 0.012, 0.006  # m/s, and m/s for the last so many metres, where a stop may come
SHORT_OF_STOP = 0.2  # of the joint's tolerance
SEATED, AT_STOP, STUCK = 15.0, 25.0, 42.0  # N: across the fingers to begin, and against the way
SEATING, STIFF = 0.06, 15.0  # the share of the spare opening that it gives in a cycle; N along the way, to grip harder
RAMP, SETTLING = 1.0, 1.5  # s to come to its speed, and for the fingers to seat
SEATED_BY = 0.02  # m along the way: later, an opening comes from a blow, and to give by it would ring
MOST_HOLDS, OFFERED = 200, 24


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
        # Only the fingers' faces cannot slip. They do best facing the way that it goes, or else along a hinge.
        ways = np.array([joint.velocity(Pose.at(), each) for each in grasps.centres]) / (levers[:, None] + 1e-9)
        closing = grasps.tips.rotation[..., 1]
        facing = np.maximum(abs((closing * ways).sum(axis=1)), 0.7 * joint.turns * abs(closing @ joint.content.axis))
        return 2 * (1 - levers / levers.max()) + 1 - facing

    mass = np.mean(body.mass) + sum(np.mean(scene.objects[name].mass) for name in now.riders)
    stays, held = joint.stays(end, parent, body.centre, float(mass)), bool(now.holding.any())
    found, tried = list[Choice](), 0
    for hold in [present(now)] if held else holds(search, index, now, search.listing.arms(given), extra=leverage):
        if not isinstance(hold, Hold):
            yield hold
            continue
        if (tried := tried + 1) > MOST_HOLDS or len(found) == OFFERED:
            break
        at = path.rows(np.s_[None])
        fits = yield from search.fit(
            holding(search, now, hold), hold.arms, at.rows(np.s_[:, :, None]) @ hold.tools, at, True, hold.costs
        )
        if not np.isfinite(fits.best[0]):
            yield search.hindered(index, f"the {now.subject} cannot be moved so far", fits, -0.3)
            continue
        retreat, left = yield from goals.retreats(
            search, holding(search, now, hold, path.pick(-1)), hold, fits.costs[0]
        )
        if stays and not retreat:
            yield search.hindered(index, f"the tool cannot back away from the {now.subject}", left, -0.2)
            continue
        # An arm that has hold already stays on its branch.
        branch = (fits.costs[0] + 10 * held * search.fit.travel(now, fits.angles[0, :, 0]))[:, hold.arms].argmin()
        tip = (now.pose @ hold.tools).position[hold.arms][0]
        length = abs(end - now.of_subject.position) * float(np.linalg.norm(joint.velocity(now.pose, tip)))
        speeds = pace.top_speeds(fits.angles[0, branch], length, search.task.limits).clip(max=SPEED)
        parked = yield from search.parked(now, hold.arms, fits.angles[0, branch].copy(), path)
        phases = handling.preparing(search, now, hold, parked)
        phases.append(_moving(search, hold, joint, end, replace(now, _entry=None), speeds))
        phases += (
            handling.letting_go(search, hold, min(retreat, max(hold.run_in, 0.08))) * stays
        )  # or it would swing back
        cost = hold.cost + float(fits.best[0] - hold.costs.min(axis=0).sum()) + length * float(np.mean(1 / speeds))
        found.append(
            Choice(None if held else hold.tools, None, hold.widths, search.of_step(index, phases), index, cost)
        )
    yield from sorted(found, key=lambda each: each.cost)


def _clash(search: Search, now: State, path: Pose) -> str | None:
    """What lies in a drawer may be too tall for its chest."""
    things = spots.things_around(search.scene, now)
    for name in now.riders:
        for pose in map(path.rows, range(2, POSES, 2)):
            if thing := spots.in_the_way(
                search.scene.objects[name].shape, pose @ now.pose.inverse() @ now.poses[name], things
            ):
                return f"the {name}, which lies in the {now.subject}, would strike the {thing}"
    return None


def _moving(search: Search, hold: Hold, joint: Joint, end: float, planned: State, speeds: Floats) -> Phase:
    timing = pace.Pace(int(hold.arms.argmax()), float(speeds.min()) / RAMP)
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
        # With one finger touching, the force says only which way to give. The spare opening says how far.
        closing, spare = (
            now.tools.rotation[timing.arm, :, 1],
            now.grippers[timing.arm].opening - hold.widths[timing.arm],
        )
        one_sided = abs(force @ closing) > SEATED and spare > PLAY / 2 and timing.gone < SEATED_BY
        timing.give_way(
            now, force, along, seconds, one_sided * np.sign(force @ closing) * closing * min(SEATING * spare, QUICKEST)
        )
        across, whole = float(np.linalg.norm(force - along * (along @ force))), length(now)

        def tips(gone: Floats) -> Pose:
            positions = np.interp(gone, (0, whole + 1e-9), (entry.of_subject.position, end))
            return entry.poses[joint.parent] @ joint.pose(positions) @ entry.in_hand.pick(timing.arm).inverse()

        def speed(gone: float) -> float:
            seated = timing.gone or not one_sided or now.time - entry.time > SETTLING
            free = bool(seated) and -force @ along < STUCK
            return free * min(
                speeds[min(int(gone / (whole + 1e-9) * len(speeds)), len(speeds) - 1)],
                LAST_SPEED + 3 * max(0, whole - gone - LAST_STRETCH),
            )

        grippers = tuple(firm * bool(each and -force @ along > STIFF > across) for each in hold.arms)
        return timing.aim(now, seconds, tips, whole, speed)._replace(grippers=tuple(map(GripperCommand, grippers)))

    def there(now: State, aim: Aim) -> bool:
        left, against = length(now) - timing.gone, -now.forces[timing.arm] @ motion(now)[0]
        return bool(left < 5e-4 or (left < 0.003 and against > AT_STOP)) and bool(
            np.linalg.norm(now.carried_velocity) < 0.008
        )

    def foreseen(now: State) -> list[Aim]:
        count = 2 + int(abs(end - now.of_subject.position) / 0.25) * joint.turns
        positions = np.linspace(now.of_subject.position, end, count)[1:]
        return [Aim(payload=now.poses[joint.parent] @ joint.pose(each)) for each in positions]

    def lost(now: State, aim: Aim) -> bool:
        return not now.holding.any() or now.time - now.entry.time > 8 + 3 * length(now) * np.mean(1 / speeds)

    undoing = [
        replace(each, about=planned.subject, label=f"letting go of the {planned.subject}")
        for each in handling.letting_go(search, hold, hold.run_in)
    ]
    return Phase("actuate", pace.TERMS, aim, there, missed=lost, foreseen=foreseen, recovery=lambda now: undoing)
