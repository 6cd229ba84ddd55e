"""Conditions for phases."""

from collections.abc import Callable

import numpy as np

from prism_core.pose import Array
from prism_planner.scene.state import State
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
            for arm in np.flatnonzero(arms(now))
        )

    return holds


def payload_within(metres: float, radians: float = np.pi, speed: float = np.inf) -> Condition:
    """The payload is this near its aim, and slower than `speed` m/s."""

    def holds(now: State, aim: Aim) -> bool:
        target = aim.payload or now.entry.payload
        slow = bool(np.linalg.norm(now.payload_velocity) < speed)
        return slow and now.payload.distance(target) < metres and now.payload.angle(target) <= radians

    return holds


def above(metres: float) -> Condition:
    return lambda now, aim: now.height > metres


def all_of(*conditions: Condition) -> Condition:
    return lambda now, aim: all(condition(now, aim) for condition in conditions)


def held_by_both(now: State, aim: Aim) -> bool:
    return bool(now.holding.all())


def held(now: State, aim: Aim) -> bool:
    return bool(now.holding.any())


def not_held(now: State, aim: Aim) -> bool:
    return not now.holding.any()


def on_table(now: State, aim: Aim) -> bool:
    return now.height < 0.005


def lost_in_the_air(now: State, aim: Aim) -> bool:
    """Fewer tools hold the payload than when the phase began, and it has left the table."""
    return bool(now.holding.sum() < now.entry.holding.sum()) and not on_table(now, aim)


def lost_on_the_table(now: State, aim: Aim) -> bool:
    return bool(now.holding.sum() < now.entry.holding.sum()) and on_table(now, aim)
