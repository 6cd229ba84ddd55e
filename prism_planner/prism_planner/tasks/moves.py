"""Phases that tasks are put together from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from prism_core.pose import Array, Pose
from prism_core.robot.tools import GripperCommand, GripperStatus, Tool
from prism_planner.costs import terms
from prism_planner.costs.objective import Term
from prism_planner.scene.poses import backed_off
from prism_planner.scene.state import State
from prism_planner.tasks import conditions as when
from prism_planner.tasks.phase import Aim, Condition, Phase

Poses = Callable[[State], Pose]
Arms = Callable[[State], Array]

STAND_OFF = 0.03  # m between a palm and the payload, before it closes in
HOVER = 0.055  # m between open fingers and their grasp
RETREAT = 0.135  # m
CAREFUL = 0.05  # m of lookahead, on the last centimetres
SETTLED = 24.0  # N between two grippers, below which each has both fingers on the payload
UNLOADED = 0.004  # m above the table, whose friction would hide the force between two grippers
SUPPORTED = 8.0  # N with which the table pushes back on a payload that has landed


def both(now: State) -> Array:
    """Every arm of the cell, (arms,)."""
    return np.ones_like(now.holding)


def squeeze_with_palms(grasps: Poses) -> list[Phase]:
    """Stand off beside the payload, then close in until both palms feel it."""
    return [
        Phase(
            "reach",
            terms.REACH,
            aim=lambda now: Aim(backed_off(grasps(now), STAND_OFF)),
            until=when.tools_within(0.025, 0.1),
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
    grasps: Poses, arms: Arms = both, names: Sequence[str] = ("reach", "approach", "grasp")
) -> list[Phase]:
    """Hover with open fingers, move in, and close until the grippers confirm. A miss begins these phases again.

    An arm that is not among `arms` stays still if it holds the payload, and otherwise goes to its pose in `grasps`.
    """
    arms = _in_this_cell(arms)

    def in_place(now: State) -> Pose | None:
        return now.entry.payload if (now.holding & ~arms(now)).any() else None

    def hover(now: State) -> Aim:
        # After a miss, one gripper may still hold the payload on the table. It lets go before it moves.
        tools = (
            None
            if (now.holding & arms(now)).any()
            else backed_off(grasps(now).first(len(now.holding)), HOVER * arms(now))
        )
        may_open = ~now.holding | when.on_table(now, Aim())
        return Aim(tools, in_place(now), _command(arms(now) & may_open, GripperCommand.OPEN))

    def knocked(now: State, aim: Aim) -> bool:
        return now.payload.distance(now.entry.payload) > 0.03

    (reach, approach, grasp), dropped = names, _lost_by_others(arms)
    over = when.all_of(when.tools_within(0.015, 0.06, arms=arms), _grippers_are(GripperStatus.OPEN, arms))
    return [
        Phase(reach, (*terms.MOVE_TOOLS, terms.HANDS_OFF), hover, over, dropped=dropped, guided=True),
        Phase(
            approach,
            (*terms.MOVE_TOOLS, terms.CENTRED, terms.UNDISTURBED),
            aim=lambda now: Aim(grasps(now), in_place(now)),
            until=when.tools_within(0.003, 0.03, speed=0.025, arms=arms),
            dropped=dropped,
            missed=knocked,
            retry_from=reach,
            lookahead=CAREFUL,
        ),
        Phase(
            grasp,
            terms.MOVE_TOOLS,
            aim=lambda now: Aim(grasps(now.entry), in_place(now), _command(arms(now), GripperCommand.CLOSE)),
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
    """Open these grippers, with both arms still."""
    arms = _in_this_cell(arms)

    def aim(now: State) -> Aim:
        return Aim(grippers=_command(arms(now), GripperCommand.OPEN))

    return Phase(name, terms.MOVE_TOOLS, aim, _grippers_are(GripperStatus.OPEN, arms), dropped=_lost_by_others(arms))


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
    spot: Poses, costs: Sequence[Term], tool: Tool, resumes: Condition = when.held, idle: Poses | None = None
) -> list[Phase]:
    """Carry the payload to just above `spot`, lower it, let go, and back away. An arm that is free goes to `idle`."""

    def over(height: float) -> Callable[[State], Aim]:
        return lambda now: Aim(idle(now) if idle else None, spot(now).shifted((0, 0, height)))

    def lowered(now: State, aim: Aim) -> bool:
        near = when.payload_within(0.012)(now, aim)
        supported = (now.forces - now.entry.forces)[now.holding, 2].sum() > SUPPORTED
        return near and (supported or when.payload_within(0.0025, speed=0.025)(now, aim))

    def retreat(now: State) -> Aim:
        near = np.linalg.norm(now.entry.in_hand.position, axis=1) < 0.35
        return Aim(backed_off(now.entry.tools, RETREAT * near))

    approach = carry("carry", spot, costs, when.payload_within(0.015, 0.08), resumes)
    lower = Phase(
        "lower",
        costs,
        aim=over(0.001 if tool.has_fingers else -0.002),  # foam gives, so palms may press on
        until=lowered,
        dropped=when.lost_in_the_air,
        missed=lambda now, aim: now.goal.distance(now.entry.goal) > 0.02,
        retry_from="carry",
        lookahead=CAREFUL,
    )
    clear = when.all_of(when.not_held, when.tools_within(0.015, 0.1))
    return [
        replace(approach, aim=over(0.05)),
        lower,
        *([release("release", both)] if tool.has_fingers else []),
        Phase("retreat", terms.MOVE_TOOLS, retreat, clear),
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
