"""One goal of either action, from its arrival to its result."""

import time
from dataclasses import dataclass, field

from rclpy.action.server import ServerGoalHandle
from rclpy.task import Future

from prism_core.pose import Pose
from prism_planner.node.pacer import Pacer


@dataclass
class Run:
    """It ends when the arms are at rest, with `failure` or else in success.

    Attributes:
        job: The task's name, `put_down`, `home`, or that of steps that were sent.
        steps: The YAML of those.
        goal: The user's or the settings'. None leaves it to the simulation.
        finished: Gets the failure, or an empty string.
        heard: When a usable bridge state last came, s on the monotonic clock.
        first_tick: The bridge's clock at the first cycle. None until then.
        token: Names the arming that it began under.
        listening: Whether a bridge state has come since the goal did.
        blind: Whether an input cannot be used, so that the arms can only be braked.
    """

    handle: ServerGoalHandle
    job: str
    goal: Pose | None
    pacer: Pacer
    steps: str = ""
    finished: Future = field(default_factory=Future)
    heard: float = field(default_factory=time.monotonic)
    first_tick: int | None = None
    token: int | None = None
    listening: bool = False
    stopping: bool = False
    blind: bool = False
    failure: str | None = None

    @property
    def begun(self) -> bool:
        """Whether the planner has been given its job."""
        return self.first_tick is not None


def in_one_line(*reasons: str | None) -> str | None:
    """The reasons in order, less those that another one quotes."""
    given = list(dict.fromkeys(filter(None, reasons)))
    return "; ".join(each for each in given if sum(each in other for other in given) == 1) or None
