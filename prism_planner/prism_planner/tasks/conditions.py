"""Conditions for phases."""

from collections.abc import Callable

import numpy as np

from prism_core.pose import Array, rotate
from prism_planner.scene.state import ON_TABLE, State
from prism_planner.tasks.phase import Aim, Condition
from prism_planner.tasks.phase import never as never


def tools_within(
    metres: float, radians: float, speed: float = np.inf, arms: Callable[[State], Array] = lambda now: ~now.holding
) -> Condition:
    """The tools of `arms`, by default the free ones, are this near their aim and slower than `speed` m/s."""

    def holds(now: State, aim: Aim) -> bool:
        targets = aim.tools or now.entry.tools
        return all(
            now.tools.pick(arm).distance(targets.pick(arm)) < metres
            and now.tools.pick(arm).angle(targets.pick(arm)) < radians
            and np.linalg.norm(now.tool_velocity[arm]) < speed
            for arm in np.flatnonzero(arms(now)[: len(now.holding)])
        )

    return holds


def lined_up(
    metres: float, radians: float, along: float, arms: Callable[[State], Array] = lambda now: ~now.holding
) -> Condition:
    """The tools of `arms` are this near the axes of their aim, and at most `along` metres short of it."""

    def holds(now: State, aim: Aim) -> bool:
        targets = aim.tools or now.entry.tools
        offsets = abs(rotate(targets.rotation.mT, now.tools.position - targets.position))
        return all(
            np.hypot(*offsets[arm, :2]) < metres
            and offsets[arm, 2] < along
            and now.tools.pick(arm).angle(targets.pick(arm)) < radians
            for arm in np.flatnonzero(arms(now)[: len(now.holding)])
        )

    return holds


def payload_within(metres: float, radians: float = np.pi, speed: float = np.inf) -> Condition:
    """The payload is this near its aim, and slower than `speed` m/s."""

    def holds(now: State, aim: Aim) -> bool:
        target = aim.payload or now.entry.payload
        slow = bool(np.linalg.norm(now.carried_velocity) < speed)
        return slow and now.payload.distance(target) < metres and now.payload.angle(target) <= radians

    return holds


def above(metres: float) -> Condition:
    """The payload is this high over the table."""
    return lambda now, aim: now.height > metres


def after(seconds: float) -> Condition:
    """The phase has run for so long."""
    return lambda now, aim: now.time - now.entry.time > seconds


def all_of(*conditions: Condition) -> Condition:
    """Each of these holds."""
    return lambda now, aim: all(condition(now, aim) for condition in conditions)


def any_of(*conditions: Condition) -> Condition:
    """One of these holds."""
    return lambda now, aim: any(condition(now, aim) for condition in conditions)


def held_by_both(now: State, aim: Aim) -> bool:
    """Two tools hold the payload."""
    return now.held_by_both


def held(now: State, aim: Aim) -> bool:
    """Some tool holds it."""
    return bool(now.holding.any())


def not_held(now: State, aim: Aim) -> bool:
    """No tool holds it."""
    return not now.holding.any()


def on_table(now: State, aim: Aim) -> bool:
    """It lies on the table or a fixture."""
    return now.height < ON_TABLE


def lost_in_the_air(now: State, aim: Aim) -> bool:
    """Fewer tools hold the payload than when the phase began, and it has left the table."""
    return bool(now.holding.sum() < now.entry.holding.sum()) and not on_table(now, aim)


def lost_on_the_table(now: State, aim: Aim) -> bool:
    """The same, while it still lies on the table."""
    return bool(now.holding.sum() < now.entry.holding.sum()) and on_table(now, aim)
