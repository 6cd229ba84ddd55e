"""A job is a list of phases. Each says what to aim at, what it costs to miss, and when it is over."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prism_core.pose import Array, Floats, Pose
from prism_core.robot.tools import GripperCommand, Tools
from prism_planner.costs.objective import Term
from prism_planner.scene.poses import backed_off
from prism_planner.scene.state import State


class Aim(NamedTuple):
    """Where things should go.

    Attributes:
        tools: (arms,) for the tools that do not carry the payload. None: where they were at its entry.
        payload: For the phase's object. None: it should stay where it is, and no tool counts as carrying it.
        pushed: The tools follow their own aim, and move the payload by contact alone.
        run_in: The last stretch to the aim is straight, m: for free tools along their axes, one length or (arms,).
            With the term `funnel`, they enter it without stopping.
        descent: The same for the payload, downward.
        joints: In a phase that goes `by_joints`, the angles (joints,) to end in: NaN for an arm that goes by `tools`.
        any_rotation: In such a phase, whether only the position in `tools` counts: one value or (arms,).
        path: (steps, arms) where the tips should be at each of the `COST_TIMES`, in place of any route.
        tangents: (steps, arms, 3) of that path.
        pusher: The arm whose tool slides the object along before it.
    """

    tools: Pose | None = None
    payload: Pose | None = None
    grippers: tuple[GripperCommand, ...] = (GripperCommand.KEEP, GripperCommand.KEEP)
    pushed: bool = False
    run_in: float | Array = 0.0
    descent: float = 0.0
    joints: Floats | None = None
    any_rotation: bool | Array = False
    path: Pose | None = None
    tangents: Floats | None = None
    pusher: int | None = None

    @property
    def subject(self) -> Pose | None:
        """Where the phase's object should go."""
        return self.payload

    def before_run_in(self) -> "Aim":
        """Toward where the straight stretch begins."""
        tools = self.tools and backed_off(self.tools, self.run_in)
        payload = self.payload and self.payload.shifted((0, 0, self.descent))
        return self._replace(tools=tools, payload=payload, run_in=0.0, descent=0.0)

    def carriers(self, now: State, tools: Tools) -> Array:
        """(arms,) the tools that move with the payload. Palms do before they feel it, which closes them on it."""
        return (now.holding if tools.grip else np.ones_like(now.holding)) & (
            self.payload is not None and not self.pushed
        )


Condition = Callable[[State, Aim], bool]


def never(now: State, aim: Aim) -> bool:
    """The condition that does not come."""
    return False


@dataclass(frozen=True)
class Phase:
    """Phases change on the situation, never on the clock.

    Attributes:
        until: Ends the phase once it has held for `steady_s` seconds. The last phase keeps running after that.
        dropped: Ends the job as a failure.
        missed: Goes back to the phase named `retry_from`, or to the first about its object, to try the grasp again.
        resumes: A job that begins with the payload in hand begins at the last phase for which this holds.
        guided: Whether to search for a way round obstacles, or go straight.
        by_joints: A guided phase that follows a route in joint space to its end, under `terms.TRAVEL`.
        label: What a refusal calls it, if not its name.
        step: In a job of steps, the number of its own, from 1.
        about: The name of its object. By default the one that was held when the job began, or else the task's first.
        lookahead: How far ahead on its route each step aims, m. Less is slower, and keeps closer to the route.
        level: Whether the object must not tilt on the way, beyond what its aim asks.
        touches: The objects and fixtures that its object may touch.
        force_n: The most at a wrist, if that is less than the guard's.
        foreseen: The aims that it passes through and ends at, where `until` waits for what geometry cannot foresee.
        recovery: In a job of steps, the phases that undo a miss, from the state in which it happened.
    """

    name: str
    terms: Sequence[Term]
    aim: Callable[[State], Aim]
    until: Condition
    steady_s: float = 0.0
    dropped: Condition = never
    missed: Condition = never
    retry_from: str | None = None
    resumes: Condition = never
    guided: bool = False
    lookahead: float = 0.12
    about: str | None = None
    by_joints: bool = False
    label: str | None = None
    step: int = 0
    level: bool = False
    touches: tuple[str, ...] = ()
    force_n: float = np.inf
    foreseen: Callable[[State], Sequence[Aim]] | None = None
    recovery: "Callable[[State], Sequence[Phase]] | None" = None
