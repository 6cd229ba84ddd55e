"""The phases that pick, carry and place an object, for a hold and goals that have been chosen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prism_core.pose import Floats, Pose
from prism_core.robot.tools import GRAVITY, GripperCommand, GripperStatus
from prism_planner.costs import terms
from prism_planner.costs.objective import Term
from prism_planner.estimate.load import CLEAR
from prism_planner.guide.strokes import most_tilt
from prism_planner.scene.poses import backed_off, where
from prism_planner.scene.state import State
from prism_planner.tasks import conditions as when
from prism_planner.tasks import moves
from prism_planner.tasks.fitness import closing_force
from prism_planner.tasks.moves import Poses
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.steps import inserting, landing, loads
from prism_planner.tasks.steps.goals import DESCENT, ON_ITS_FLOOR, Goal
from prism_planner.tasks.steps.holds import Hold
from prism_planner.tasks.steps.judges import CLEAR as TOOLS_CLEAR
from prism_planner.tasks.steps.search import Search

SETTLED, SLIPPED = 0.12, (0.018, 0.45)  # by which an object has shifted in the hand as it is lifted: rad, and m and rad
SEATED, WEDGED = 8.0, (24.0, 8.0)  # N, and N short of the guard's force: at first, and after a miss
SLID = 0.005  # m by which fingers close on an object that they held already, if it has slid between them
SHORT = 0.02  # m by which a retreat may end short
CAREFULLY = 0.06  # m of `lookahead`
PATIENCE = 15.0  # s for a carry at the default limits, after which it is planned anew
EASING, BRAKING = 0.45, 0.15  # the share of the way down that is left out of the aim, and s of its speed
DOUBT, FEELING = 4, 0.0015  # within so many times its pose's noise of the floor, the aim leads by no more than this, m
# Near full stretch, posture outweighs so small a lead. So what the object falls behind this speed is added to it.
LEAST_SPEED = 0.004  # m/s
# An object that has slid up between the fingers cannot reach its floor. After so many seconds it may fall so far, m.
HOVERING, FALL = 2.5, 0.0045
CREEP = 0.005  # m/s at which a lift begins, if the object may be too heavy
ONE_GRIPPER = terms.brisk(terms.MOVE_TOOLS)


def carry_terms(search: Search, hold: Hold) -> Sequence[Term]:
    """For the subject in this hold."""
    if not search.scene.tools.grip:
        return terms.BETWEEN_PALMS
    return terms.BETWEEN_GRIPPERS if hold.arms.sum() > 1 else ONE_GRIPPER


def preparing(search: Search, now: State, hold: Hold, parked: Pose | None) -> list[Phase]:
    """Take hold unless the arms have it, and bring an idle arm to where it is `parked` (arms,), if it must move."""
    if not now.holding.any():
        return taking(search, hold, parked or now.tools)
    if not parked:
        return []
    away = moves.move("make_way", lambda now: Aim(where(hold.arms, now.entry.tools, parked)), search.task)
    return [replace(away, until=when.tools_within(0.02, 0.15, speed=0.1))]


def taking(search: Search, hold: Hold, idle: Pose) -> list[Phase]:
    """Take hold, while any other arm goes to its pose in `idle` (arms,). A miss lets go, and backs away."""

    def tips(now: State) -> Pose:
        return where(hold.arms, now.pose @ hold.tools, idle)

    def wedged(now: State, aim: Aim) -> bool:
        """Fingers that close on slanting faces press the object into its floor, ever harder.

        Fingers on a linkage advance as they close, and so press in any grasp. Hence later grasps may press more.
        """
        spare = WEDGED[search.has_missed(now.subject)]
        return bool(now.forces[hold.arms, 2].max() > closing_force(search.task.settings, search.scene.tools) - spare)

    if not search.scene.tools.grip:
        reach, *closing = moves.squeeze_with_palms(tips, hold.run_in)
        closing = [replace(each, missed=when.any_of(each.missed, when.after(12))) for each in closing]
    else:
        reach, *closing = moves.take_with_grippers(tips, lambda now: hold.arms, run_in=hold.run_in)
        # A found grasp may leave only millimetres beside a finger, so the tool lines up first, and comes in slowly.
        reach = _stopping_short(reach, hold)
        closing[0] = replace(closing[0], lookahead=CAREFULLY)
        if hold.arms.sum() > 1:
            closing.append(moves.settle(terms.BETWEEN_GRIPPERS))
        else:
            closing[-1] = replace(closing[-1], missed=when.any_of(closing[-1].missed, wedged))
    return [reach, *(_recovering(each, letting_go(search, hold, hold.run_in)) for each in closing)]


def _stopping_short(reach: Phase, hold: Hold) -> Phase:
    def ready(now: State, aim: Aim) -> bool:
        is_open = all(now.grippers[arm].status == GripperStatus.OPEN for arm in np.flatnonzero(hold.arms))
        return is_open and when.lined_up(0.004, 0.04, 0.025, lambda now: hold.arms)(now, aim)

    return replace(reach, aim=lambda now: reach.aim(now).before_run_in(), until=ready)


def letting_go(search: Search, hold: Hold, metres: float) -> list[Phase]:
    """Open any fingers, and back away by so many metres."""
    return _setting_down(search, hold, lambda now: now.entry.pose, metres)[2:]


def lifting(search: Search, hold: Hold, way: Sequence[Floats], ups: list[Floats]) -> list[Phase]:
    """Lift the subject along a `way`, weigh it, and squeeze to suit. If it slips or is too heavy, put it back."""
    costs, capacity = carry_terms(search, hold), loads.capacity(search, hold.arms)

    def raised(now: State) -> Aim:
        creeping = loads.burden(search, now).most > 0.6 * capacity and now.height < now.entry.height + CLEAR
        share = min(1, CREEP * (now.time - now.entry.time) / way[0][2]) if creeping else 1
        squeeze = loads.squeeze_for(search, now, hold.arms, hold.grasps, ups)
        # A finger that still drags the object, or wedges it against the table, would do so all the harder.
        free = (np.linalg.norm(now.forces[:, :2], axis=1) < SEATED) & (now.forces[:, 2] < SEATED)
        commands = tuple(
            each if unstrained else GripperCommand.KEEP for each, unstrained in zip(squeeze, free, strict=True)
        )
        return Aim(payload=now.entry.pose.shifted(share * way[0]), grippers=commands)

    def high(now: State, aim: Aim) -> bool:
        return bool(now.pose.position[2] - now.entry.pose.position[2] > way[0][2] - min(0.012, 0.4 * way[0][2]))

    def unsafe(now: State, aim: Aim) -> bool:
        if (pulled := now.forces[hold.arms, 2].sum() / GRAVITY[2]) > capacity:
            search.heavier[now.subject] = float(pulled)
        load, arm = loads.burden(search, now), hold.arms.argmax()
        force = loads.needed(
            search, now.subject, hold.grasps, load.least, load.centre, ups, len(hold.grasps.widths) > 1
        )
        overloaded = load.least > capacity or force.max() > 1.2 * loads.strongest(search, now.subject, int(arm))
        return bool(overloaded) or shifted(now, SLIPPED) or when.lost_on_the_table(now, aim) or when.after(12)(now, aim)

    def shifted(now: State, by: tuple[float, float]) -> bool:
        here, before = (each.in_hand.pick(hold.arms.argmax()).inverse() for each in (now, now.entry))
        return here.distance(before) > by[0] or (
            here.angle(before) > by[1] and not search.scene.objects[now.subject].is_round
        )

    def missed(now: State, aim: Aim) -> bool:
        """An object that has only settled between the fingers stays in them, and its way is planned anew."""
        settled = (
            high(now, aim)
            and hold.arms.sum() == 1
            and now.in_hand.pick(hold.arms.argmax()).inverse().angle(hold.tools.pick(hold.arms.argmax())) > SETTLED
        )
        return unsafe(now, aim) or bool(settled and not search.scene.objects[now.subject].is_round)

    def put_back(missed: State) -> list[Phase]:
        if not unsafe(missed, Aim()):
            return []
        spot = missed.entry.pose.shifted((0, 0, -missed.entry.height * (missed.entry.height > ON_ITS_FLOOR)))
        phases = _setting_down(search, hold, lambda now: spot, hold.run_in)[1 if missed.holding.any() else 2 :]
        return [
            replace(
                each,
                missed=when.not_held if each.name == "lower" else each.missed,
                about=missed.subject,
                label=f"setting the {missed.subject} down again",
                touches=(missed.of_subject.over,),
            )
            for each in phases
        ]

    lift = Phase("lift", costs, raised, high, 0, when.lost_in_the_air, missed, recovery=put_back)
    lift = replace(lift, foreseen=lambda now: [Aim(payload=now.pose.shifted(way[0]))])
    if len(way) == 1:
        return [lift]
    return [
        lift,
        _straight(
            "leave", costs, lambda now: Pose(now.entry.pose.position + (way[1] - way[0]), now.entry.pose.rotation)
        ),
    ]


def bringing(search: Search, now: State, hold: Hold, goal: Goal, level: bool) -> list[Phase]:
    """To a goal, and if the subject rests there, let go of it. What `now` has where it is may still move a little."""
    costs, following = carry_terms(search, hold), _following(search, now, goal)

    to = getattr(search.listing.steps[goal.step].given, "to", None)
    rolls = goal.rests and not goal.inserted and hold.arms.sum() == 1 and not (to and to.turned)

    def spot(now: State) -> Pose:
        pose = following(now)
        if rolls and now.holding.any():
            pose = _rolled(search, now, pose, pose @ hold.tools.pick(hold.arms.argmax()))
        return pose.shifted(
            (
                0,
                0,
                goal.rests
                * (not goal.inserted)
                * landing.finger_room(search, now, now.holding, pose, now.in_hand.inverse()),
            )
        )

    patience = PATIENCE / min(1, search.task.limits.rates[0].min(), search.task.limits.tool_speed)
    if not goal.rests:
        return [replace(moves.carry("carry", spot, costs, when.payload_within(0.008, 0.04)), level=level)]
    carry, lower, *leaving = _setting_down(search, hold, spot, goal.retreat)
    touches, entering = (goal.support,) * bool(goal.support), list[Phase]()
    if len(goal.way) > 1 or abs(goal.way[0][2] - DESCENT) > 1e-6:
        carry = moves.carry(
            "carry", lambda now: spot(now).shifted(goal.way[-1]), costs, when.payload_within(0.008, 0.04, 0.08)
        )
        entering = [_straight("enter", costs, lambda now: spot(now).shifted(goal.way[0]))] * (len(goal.way) > 1)
    if goal.inserted:
        down = inserting.press_in(spot, hold.arms, goal.way[0], touches)
        others = {name: at for name, at in now.poses.items() if name not in now.riders}
        leaving *= bool(search.scene.support(goal.pose, now.subject, others)[0] < 0.004)  # or it would fall
    else:
        down = [
            *entering,
            replace(
                _easing(search, lower, spot, 0.002 * (not search.scene.tools.grip)),
                terms=(*lower.terms, terms.CENTRED),
                missed=when.after(patience / 2),
                touches=touches,
                lookahead=CAREFULLY,
            ),
        ]
    if leaving:
        home = search.scene.tips(now.home)
        clear = Phase(
            "clear",
            terms.REACH,
            lambda now: Aim(where(hold.arms, home, now.entry.tools)),
            when.tools_within(0.03, 0.2),
            guided=True,
        )
        # An object that has turned in the fingers leaves the tool another way out than was foreseen.
        undoing = [replace(clear, about=now.subject, label=f"the way from the {now.subject}")]
        leaving[-1] = replace(leaving[-1], missed=when.after(patience / 3), recovery=lambda now: undoing)
        tips = backed_off(goal.pose @ hold.tools, goal.retreat).position[hold.arms]
        leaving += [clear] * bool(search.scene.objects[now.subject].gap(goal.pose, tips).min() < TOOLS_CLEAR + SHORT)
    return [replace(carry, level=level, missed=when.any_of(carry.missed, when.after(patience))), *down, *leaving]


def _setting_down(search: Search, hold: Hold, spot: Poses, retreat: float) -> list[Phase]:
    tool = search.task.tool
    return moves.set_down(
        spot, carry_terms(search, hold), tool, retreat_m=lambda now: retreat, arms=lambda now: hold.arms
    )


def _easing(search: Search, lower: Phase, spot: Poses, foam: float) -> Phase:
    """It aims ever lower: a plan straight to the floor overshoots by millimetres, which fingers cannot give."""
    lag = since = 0.0

    def touchdown(now: State) -> Pose:
        """Where it touches down. While it is still tilted, a corner hangs lower."""
        pose, shape = spot(now), search.scene.objects[now.subject].shape
        dip = shape.lowest(pose) - shape.lowest(Pose(pose.position, now.pose.rotation))
        return pose.shifted((0, 0, max(0, dip - now.of_subject.noise / 4)))

    def aim(now: State) -> Aim:
        nonlocal lag, since
        pose = touchdown(now)
        left, falling = now.pose.position[2] - pose.position[2], max(0, -now.carried_velocity[2])
        short = np.clip(EASING * (left - 0.004), 0, 0.012) + min(BRAKING * falling, max(left, 0) / 3) * (not foam)
        behind = (LEAST_SPEED + now.carried_velocity[2]) * (now.time - since)
        lag, since = max(0, lag + behind) * (now.time > now.entry.time), now.time
        if not foam and left < DOUBT * now.of_subject.noise:  # it may touch at any moment
            short = max(short, left - FEELING - lag)
        return Aim(payload=pose.shifted((0, 0, short - foam)))

    def down(now: State, aim: Aim) -> bool:
        """Lower than `set_down` asks, since the fingers may have to leave it a little above its floor."""
        pose = touchdown(now)
        if now.time - now.entry.time > HOVERING and _can_fall(search, now, spot(now)):
            return True
        low = now.pose.position[2] - pose.position[2] < 0.0012
        supported = (now.forces - now.entry.forces)[now.holding, 2].sum() > moves.SUPPORTED
        if supported and now.forces[now.holding, 2].sum() > 0 and _slid(now):  # the floor bears it all
            return True
        return bool(low or supported) and lower.until(now, Aim(payload=pose.shifted((0, 0, -foam or 0.001))))

    return replace(lower, aim=aim, until=down, foreseen=lambda now: [Aim(payload=spot(now))])


def _slid(now: State) -> bool:
    """The fingers tell of it at once, where the estimate of a held object's pose lags."""
    closed_by = [before.opening - each.opening for each, before in zip(now.grippers, now.entry.grippers, strict=True)]
    return bool((now.holding & (np.array(closed_by) > SLID)).any())


def _rolled(search: Search, now: State, pose: Pose, tool: Pose) -> Pose:
    """The `pose` for an object that has turned between the fingers, where the `tool` should not tilt to undo that."""
    body, turned = search.scene.objects[now.subject], tool @ now.in_hand.pick(now.holding.argmax())
    level = Pose(pose.position, landing.rotation_for(search, now, pose.rotation, turned.rotation))
    return level.shifted((0, 0, body.shape.lowest(pose) - body.shape.lowest(level)))


def _can_fall(search: Search, now: State, spot: Pose) -> bool:
    """Whether the subject hangs still, so little above a spot that it would land there upright."""
    body = search.scene.objects[now.subject]
    near = now.pose.distance(spot) < 0.012 and now.pose.angle(spot) < 2 * most_tilt(body, spot)
    low = now.height + now.of_subject.noise / 2 < FALL  # of many noisy heights, it is the least that passes
    return near and low and bool(np.linalg.norm(now.carried_velocity) < 0.003)


def _straight(name: str, costs: Sequence[Term], to: Poses) -> Phase:
    there = when.payload_within(0.006, 0.05, 0.06)
    return Phase(
        name,
        (*costs, terms.CENTRED),
        lambda now: Aim(payload=to(now)),
        there,
        0,
        when.lost_in_the_air,
        retry_from=name,
        lookahead=0.07,
    )


def _recovering(phase: Phase, undoing: Sequence[Phase]) -> Phase:
    return replace(
        phase,
        recovery=lambda now: [
            replace(each, about=now.subject, label=f"letting go of the {now.subject}") for each in undoing
        ],
    )


def _following(search: Search, planned: State, goal: Goal) -> Poses:
    """A goal on an object goes with that object, and is higher on one that has turned out larger."""
    if goal.support not in planned.objects:
        return lambda now: goal.pose
    frame, support = planned.poses[goal.support], search.scene.objects[goal.support]
    height = search.scene.objects[planned.subject].shape.lowest(goal.pose) - support.shape.lowest(frame)
    relative = frame.inverse() @ goal.pose

    def spot(now: State) -> Pose:
        pose = search.scene.settled(now.about(goal.support)) @ relative
        return pose.shifted((0, 0, (now.objects[goal.support].scale - 1) * height * (not support.mounted)))

    return spot
