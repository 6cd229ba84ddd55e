"""Watches the contact forces, and says how the arms get back to a safe one."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prism_core.equipment import RESTING
from prism_core.failures import FORCE
from prism_core.robot.tools import GripperCommand, GripperStatus, Tools
from prism_core.settings import Settings
from prism_planner.costs import terms
from prism_planner.estimate.wrench import MAX_BIAS, sensor
from prism_planner.scene.poses import backed_off
from prism_planner.scene.state import State
from prism_planner.tasks import conditions as when
from prism_planner.tasks.fitness import closing_force, guarded_force
from prism_planner.tasks.phase import Aim, Condition, Phase

HISTORY = 30  # cycles
CLEAR, LET_GO = 0.005, 0.02  # m: back from where a free tool last felt nothing, and from the object
PATIENCE = 2.5  # s for each phase
TOGETHER = (*terms.MOVE_TOOLS, *terms.RIGIDLY_TOGETHER)


class ForceGuard:
    """Acts well before the supervisor's limit, and also where no supervisor runs."""

    def __init__(self, settings: Settings, tools: Tools) -> None:
        self._tools, self._limit = tools, guarded_force(settings)
        self._closing_limit = closing_force(settings, tools)
        self._jolted = False
        self._safe: deque[State] = deque(maxlen=HISTORY)

    def overload(self, now: State, aim: Aim, bound: float = np.inf) -> str | None:
        """Names a wrist that feels more than it should, while the arms go for `aim` in a phase with this `bound`, N."""
        is_open = np.array([each.status == GripperStatus.OPEN for each in now.grippers])
        pushing = aim.pushed or aim.pusher is not None or bound < np.inf
        touching = now.busy | (now.near & (pushing or ~is_open if self._tools.grip else True))
        touching |= np.arange(len(is_open)) == aim.pusher
        grasping = self._tools.grip and (not now.held_by_both or when.on_table(now, aim))
        limits = np.where(touching, self._closing_limit if grasping else self._limit, MAX_BIAS).clip(max=bound)
        forces = np.linalg.norm(now.forces, axis=1)
        if (forces < np.where(touching, 0.8, 0.3) * limits).all():
            self._safe.append(now)
        # A pushed object sticks and slips, and strikes the tool for a few milliseconds each time.
        jolt, self._jolted = aim.pusher is not None and not self._jolted, bool((forces > limits).any())
        if jolt or not self._jolted:
            return None
        arm = (forces / limits).argmax()
        why = f"over the guard's {limits[arm]:.0f} N" if touching[arm] else "where nothing should touch the tool"
        return f"{FORCE}: {sensor(arm)} reads {forces[arm]:.0f} N, {why}: is it a collision, or is the sensor wrong?"

    def way_out(self, now: State, retrace: bool, touches: tuple[str, ...] = ()) -> Sequence[Phase]:
        """If `retrace`, back to where the force was safe. Then, let go of an object that is hardly lifted.

        The object may go on touching what the phase let it.
        """
        phases = [self._back_off(now)] if retrace and self._safe else []
        closed = all(each.status != GripperStatus.OPEN for each in now.grippers)
        strained = now.near.sum() > 1 and (closed if self._tools.grip else not now.holding.any())
        if strained and now.height < RESTING and self._safe:
            phases.append(self._let_go())
        return [replace(each, touches=touches) for each in phases]

    def _back_off(self, now: State) -> Phase:
        last = self._safe[-1]
        if now.holding.any():
            aim = Aim(last.tools, last.pose)
        else:
            further = (each for each in reversed(self._safe) if each.tools.distance(last.tools) > CLEAR)
            aim = Aim(next(further, self._safe[0]).tools)
        there = when.all_of(when.tools_within(0.003, 0.03, speed=0.01), when.payload_within(0.004, speed=0.01))
        costs = TOGETHER if now.held_by_both else terms.MOVE_TOOLS
        return Phase("back_off", costs, lambda now: aim, _or_late(there), steady_s=0.1)

    def _let_go(self) -> Phase:
        def aim(now: State) -> Aim:
            if not self._tools.grip:
                return Aim(backed_off(now.entry.tools, LET_GO))
            rests = when.on_table(now, Aim()) and np.linalg.norm(now.carried_velocity) < 0.02
            command = GripperCommand.OPEN if rests else GripperCommand.KEEP
            return Aim(None, now.entry.pose.shifted((0, 0, 0.002 - now.entry.height)), (command,) * len(now.grippers))

        costs = TOGETHER if self._tools.grip else terms.MOVE_TOOLS
        clear = when.all_of(when.not_held, when.tools_within(0.005, 0.1))
        return Phase("let_go", costs, aim, _or_late(clear), steady_s=0.2)


def _or_late(condition: Condition) -> Condition:
    return lambda now, aim: condition(now, aim) or now.time - now.entry.time > PATIENCE
