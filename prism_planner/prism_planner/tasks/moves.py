"""Phases that tasks are put together from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from prism_core.pose import Array, Pose
from prism_core.robot.tools import GripperCommand, GripperStatus, Tool
from prism_planner.costs import terms
from prism_planner.costs.objective import Term
from prism_planner.motion.projection import POSITION_AIM
from prism_planner.scene.poses import backed_off
from prism_planner.scene.state import State
from prism_planner.tasks import conditions as when
from prism_planner.tasks.phase import Aim, Condition, Phase
from prism_planner.tasks.task_base import TaskBase

Poses = Callable[[State], Pose]
Arms = Callable[[State], Array]

AT_POSE, AT_JOINTS = (0.0015, 0.01), 0.002  # m and rad, and rad
STAND_OFF = 0.03  # m between a palm and the payload, until it is lined up
SHORT = 0.08  # of the distance from the payload's middle, by which a palm stays short until it feels its way
HOVER = 0.055  # m between open fingers and their grasp
RETREAT = 0.135  # m
PARTED = 0.022  # m by which fingers have drawn back from a cube's middle when they are clear of it
DESCENT = 0.05  # m
LOOSE = 0.003  # m by which fingers have opened when they may leave
SETTLED = 24.0  # N between two grippers, below which each has both fingers on the payload
UNLOADED = 0.004  # m above the table, whose friction would hide the force between two grippers
SUPPORTED = 8.0  # N with which the table pushes back on a payload that has landed


def both(now: State) -> Array:
    """Every arm of the cell, (arms,)."""
    return np.ones_like(now.holding)


def move(name: str, aim: Callable[[State], Aim], task: TaskBase) -> Phase:
    """Take free arms to the `joints` of an aim, or else to its `tools`, by any way round what is there."""
    robot, limits = task.scene.robot, task.limits

    def there(now: State, aim: Aim) -> bool:
        tools, joints = (
            aim.tools or now.entry.tools,
            np.full(robot.joints, np.nan) if aim.joints is None else aim.joints,
        )
        any_rotation = np.resize(aim.any_rotation, len(now.holding))[:, None, None]
        aim = aim._replace(tools=Pose(tools.position, np.where(any_rotation, now.tools.rotation, tools.rotation)))
        # No plan comes to rest right on a limit.
        short = abs(joints - joints.clip(limits.lower + 0.8 * POSITION_AIM, limits.upper - 0.8 * POSITION_AIM))
        by_pose = robot.by_arm(np.isnan(joints)).any(axis=-1)
        at_rest, at_joints = abs(now.velocity).max() < 0.03, not (abs(now.angles - joints) > AT_JOINTS + short).any()
        return bool(at_rest and at_joints) and when.tools_within(*AT_POSE, arms=lambda now: by_pose)(now, aim)

    return Phase(name, terms.TRAVEL, aim, there, guided=True, by_joints=True)


def go_home(name: str, task: TaskBase) -> Phase:
    """The same, to the home pose."""
    return move(name, lambda now: Aim(task.scene.tips(now.home), joints=now.home), task)


def squeeze_with_palms(grasps: Poses, stand_off: float = STAND_OFF) -> list[Phase]:
    """Come up beside the payload, then close in until both palms feel it."""

    def beside(now: State) -> Aim:
        palms = grasps(now)
        short = SHORT * palms.pick(0).distance(palms.pick(-1)) / 2
        return Aim(backed_off(palms, short), run_in=max(stand_off - short, STAND_OFF / 2))

    return [
        Phase(
            "reach",
            terms.brisk((*terms.REACH, terms.FUNNEL)),
            aim=beside,
            until=when.lined_up(0.02, 0.1, along=0.03),
            guided=True,
        ),
        Phase(
            "squeeze",
            (replace(terms.TOOLS, weight=40), terms.POINTING, *terms.ALWAYS, terms.UNDISTURBED, terms.GRIP),
            aim=lambda now: Aim(payload=now.payload),
            until=when.held_by_both,
            missed=lambda now, aim: now.payload.distance(now.entry.payload) > 0.06,
        ),
    ]


def take_with_grippers(
    grasps: Poses,
    arms: Arms = both,
    names: Sequence[str] = ("reach", "approach", "grasp"),
    held_at: Poses = lambda now: now.entry.payload,
    run_in: float = HOVER,
) -> list[Phase]:
    """Hover with open fingers, move in, and close until the grippers confirm. A miss begins these phases again.

    An arm that is not among `arms` goes to its pose in `grasps`, or if it holds the payload, keeps that `held_at`.
    """
    arms = _in_this_cell(arms)

    def in_place(now: State) -> Pose | None:
        return held_at(now) if (now.holding & ~arms(now)).any() else None

    opened = _grippers_are(GripperStatus.OPEN, arms)

    def hover(now: State) -> Aim:
        may_open = ~now.holding | when.on_table(now, Aim())
        commands = _command(arms(now) & may_open, GripperCommand.OPEN)
        aim = Aim(grasps(now).first(len(now.holding)), in_place(now), commands, run_in=run_in * arms(now))
        # After a miss, one gripper may still hold the payload on the table. It lets go before it moves.
        if (now.holding & arms(now)).any():
            return aim._replace(tools=None)
        return aim if opened(now, aim) else aim.before_run_in()

    def knocked(now: State, aim: Aim) -> bool:
        return now.payload.distance(aim.payload or now.entry.payload) > 0.03

    def in_time(now: State, aim: Aim) -> bool:
        """Whether the fingers, if they begin to close now, meet the payload after the tools have come to rest."""
        assert aim.tools
        ahead = aim.tools.position - now.tools.position
        # A motion that ends at its jerk limit has three times as long to go as it would at its present speed.
        soon = 3 * (ahead**2).sum(axis=1) < 0.8 * now.objects[now.subject].closing_s * (ahead * now.tool_velocity).sum(
            1
        )
        return bool(soon[arms(now)].all()) and when.lined_up(0.004, 0.04, HOVER, arms)(now, aim)

    (reach, approach, grasp), dropped = names, _lost_by_others(arms)
    over = when.all_of(when.lined_up(0.012, 0.06, run_in + 0.015, arms), opened)
    there, moving_in = when.tools_within(0.003, 0.03, speed=0.025, arms=arms), (*terms.MOVE_TOOLS, terms.CENTRED)
    return [
        Phase(
            reach,
            terms.brisk((*terms.MOVE_TOOLS, terms.HANDS_OFF, terms.FUNNEL)),
            hover,
            over,
            dropped=dropped,
            guided=True,
        ),
        Phase(
            approach,
            (*moving_in, terms.FUNNEL, terms.UNDISTURBED),
            aim=lambda now: Aim(grasps(now), in_place(now), run_in=run_in * arms(now)),
            until=lambda now, aim: there(now, aim) or in_time(now, aim),
            dropped=dropped,
            missed=knocked,
            retry_from=reach,
        ),
        Phase(
            grasp,
            moving_in,
            aim=lambda now: Aim(
                grasps(now if in_place(now) else now.entry), in_place(now), _command(arms(now), GripperCommand.CLOSE)
            ),
            until=_grippers_are(GripperStatus.HOLDING, arms),
            dropped=dropped,
            missed=_grippers_are(GripperStatus.EMPTY, arms, any),
            retry_from=reach,
        ),
    ]


def settle(costs: Sequence[Term]) -> Phase:
    """Two grippers give way until they no longer strain against each other: only then have all four fingers hold."""

    def relaxed(now: State, aim: Aim) -> bool:
        return bool(now.holding.all() and np.linalg.norm(now.internal_force) < SETTLED)

    return Phase(
        "settle",
        costs,
        aim=lambda now: Aim(payload=now.entry.payload.shifted((0, 0, UNLOADED * when.on_table(now.entry, Aim())))),
        until=relaxed,
        steady_s=0.1,
        dropped=when.lost_in_the_air,
        missed=when.lost_on_the_table,
        resumes=when.held_by_both,
    )


def release(name: str, arms: Arms) -> Phase:
    """Open these grippers, with both arms still until the fingers are loose."""
    arms = _in_this_cell(arms)

    def aim(now: State) -> Aim:
        return Aim(grippers=_command(arms(now), GripperCommand.OPEN))

    def loose(now: State, aim: Aim) -> bool:
        pairs = ((now.grippers[arm], now.entry.grippers[arm]) for arm in np.flatnonzero(arms(now)))
        return all(
            each.status == GripperStatus.OPEN
            or (each.status == GripperStatus.MOVING and each.opening > first.opening + LOOSE)
            for each, first in pairs
        )

    return Phase(name, terms.MOVE_TOOLS, aim, loose, dropped=_lost_by_others(arms))


def present(to: Poses, waiting: Poses, costs: Sequence[Term]) -> Phase:
    """Carry the payload to where it is handed over, while the free tool comes to its pose in `waiting`."""
    phase = carry("present", to, (*costs, terms.HANDS_OFF), when.payload_within(0.035, 0.2), when.never)
    return replace(phase, aim=lambda now: Aim(waiting(now), to(now)))


def hand_over(
    present: Phase,
    taking: Poses,
    held_at: Poses,
    giver: Arms,
    taker: Arms,
    parting: Callable[[State], Aim],
    run_in: float = HOVER,
    clear: float = PARTED,
) -> list[Phase]:
    """One gripper presents the payload `held_at` a pose, the other takes it at its pose in `taking`, and they part.

    That is done when the giver has drawn back by `clear` metres.
    """

    def parted(now: State, aim: Aim) -> bool:
        arm = giver(now).argmax()
        return now.in_hand.pick(arm).inverse().distance(now.entry.in_hand.pick(arm).inverse()) > clear

    return [
        present,
        *take_with_grippers(taking, taker, ("meet", "insert", "take"), held_at, run_in),
        settle((*terms.MOVE_TOOLS, *terms.RIGIDLY_TOGETHER)),
        release("give", giver),
        Phase("part", (*terms.MOVE_TOOLS, terms.CENTRED), parting, parted, dropped=when.not_held),
    ]


def carry(name: str, to: Poses, costs: Sequence[Term], until: Condition, resumes: Condition = when.held) -> Phase:
    """Take the payload somewhere, by a way round the obstacles."""
    return Phase(
        name,
        costs,
        aim=lambda now: Aim(payload=to(now)),
        until=until,
        dropped=when.lost_in_the_air,
        missed=when.lost_on_the_table,
        resumes=resumes,
        guided=True,
    )


def set_down(
    spot: Poses,
    costs: Sequence[Term],
    tool: Tool,
    resumes: Condition = when.held,
    idle: Poses | None = None,
    retreat_m: Callable[[State], float] = lambda now: RETREAT,
    arms: Arms = both,
) -> list[Phase]:
    """Carry the payload to just above `spot`, lower it, let go, and back away. An arm that is free goes to `idle`.

    Only the `arms` let go, and back away.
    """

    def over(height: float, descent: float = 0.0) -> Callable[[State], Aim]:
        return lambda now: Aim(idle(now) if idle else None, spot(now).shifted((0, 0, height)), descent=descent)

    def above(now: State, aim: Aim) -> bool:
        assert aim.payload
        *across, up = now.payload.position - aim.payload.position
        return np.hypot(*across) < 0.01 and up < DESCENT and now.payload.angle(aim.payload) < 0.08

    def lowered(now: State, aim: Aim) -> bool:
        near = when.payload_within(0.012)(now, aim)
        supported = (now.forces - now.entry.forces)[now.holding, 2].sum() > SUPPORTED
        return near and (supported or when.payload_within(0.0025, speed=0.025)(now, aim))

    def retreat(now: State) -> Aim:
        near = np.linalg.norm(now.entry.in_hand.position, axis=1) < (0.35 if arms is both else np.inf)
        return Aim(backed_off(now.entry.tools, retreat_m(now) * near * arms(now)))

    approach = carry("carry", spot, (*costs, terms.FUNNEL), above, resumes)
    lower = Phase(
        "lower",
        costs,
        aim=over(0.001 if tool.has_fingers else -0.002),  # foam gives, so palms may press on
        until=lowered,
        dropped=when.lost_in_the_air,
        missed=lambda now, aim: now.goal.distance(now.entry.goal) > 0.02,
        retry_from="carry",
    )
    clear = when.all_of(when.not_held, when.tools_within(0.015, 0.1))
    return [
        replace(approach, aim=over(0.01, DESCENT - 0.01)),
        lower,
        *([release("release", arms)] if tool.has_fingers else []),
        Phase("retreat", (*terms.MOVE_TOOLS, terms.CENTRED), retreat, clear),
    ]


def _in_this_cell(arms: Arms) -> Arms:
    """A task that is written for the left of two arms also runs where that is the only one."""
    return lambda now: np.asarray(arms(now))[: len(now.holding)]


def _lost_by_others(arms: Arms) -> Condition:
    return lambda now, aim: bool((now.entry.holding & ~now.holding & ~arms(now)).any())


def _command(arms: Array, what: GripperCommand) -> tuple[GripperCommand, ...]:
    return tuple(what if chosen else GripperCommand.KEEP for chosen in arms)


def _grippers_are(status: GripperStatus, arms: Arms, test: Callable[[Iterable[bool]], bool] = all) -> Condition:
    return lambda now, aim: test(now.grippers[arm].status == status for arm in np.flatnonzero(arms(now)))
