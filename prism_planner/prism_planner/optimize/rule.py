"""What an update rule sees and must provide."""

from typing import Any, NamedTuple, Protocol

from prism_core.pose import Array


class Scored(NamedTuple):
    """A batch of plans that were projected and rolled out. The first axis is the sample.

    Attributes:
        points: (samples, joints, POINTS) control points, rad/s.
        cost: (samples,) infinite for an invalid rollout.
        rows: (samples, rows) all residuals, weighted so that near the best plan so far the cost is half their square.
        sound: (samples,) whether the physics held. A rollout that collides is invalid but sound: its rows still inform.
    """

    points: Array
    cost: Array
    rows: Array
    sound: Array


class Rule(Protocol):
    """One iteration is a few stages, each of which proposes a batch and learns from it. All methods are pure JAX.

    It is made as `Rule(samples, **options)`. The planner itself keeps the best valid plan, so a rule cannot send one
    that breaks a limit. A rule may set `probing = True` if its first stage only gathers `rows`: those plans are then
    never sent, and are spared the checks of validity.
    """

    @property
    def batches(self) -> tuple[int, ...]:
        """How many samples each stage proposes."""

    def initial(self) -> Any:
        """The state before the first cycle: any tree of arrays."""

    def shift(self, state: Any, periods: Array) -> Any:
        """The warm start, for a plan that begins this many periods later."""

    def propose(self, stage: int, state: Any, best: Array, free: Array, key: Array) -> Array:
        """Raw plans (batch, joints, POINTS), given the best one so far and which points are `free` (POINTS,)."""

    def update(self, stage: int, state: Any, scored: Scored) -> Any:
        """The state after learning how the stage's proposals did, in their order."""
