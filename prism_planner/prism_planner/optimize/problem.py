"""What one cycle's search is given, and what it gives back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from prism_core.pose import Array
from prism_planner.costs.objective import Targets
from prism_planner.motion.filters import Filter
from prism_planner.motion.projection import Projection
from prism_planner.rollout.simulator import Start

Sampler = Projection | Filter


class Problem(NamedTuple):
    """One cycle's input.

    Attributes:
        anchor: (joints, POINTS) the running plan, shifted to start now.
        brake: (joints, POINTS) a stop along the anchor's path, still to be projected.
        origin: (joints,) the commanded joint angles, rad.
        periods: Since the last cycle.
        options: The update rule's numbers.
        by_contact: Whether contact decides where the object goes, so that only physics can say.
    """

    anchor: Array
    brake: Array
    origin: Array
    periods: Array
    start: Start
    targets: Targets
    weights: Array
    options: Mapping[str, float]
    by_contact: bool


class Progress(NamedTuple):
    """The best plan so far, or the stop if no candidate was valid, and what the rule has learnt.

    Attributes:
        cost: Infinite while no candidate is valid.
        term_costs: (terms,) of the best plan, unweighted.
        invalid: How many rollouts of this cycle were.
        fan: (FAN, joints, POINTS) some of its last samples, to show.
    """

    points: Array
    cost: Array
    term_costs: Array
    invalid: Array
    fan: Array
    state: Any
    key: Array
