"""What the bridge node needs of the arms, real or simulated."""

from typing import Protocol

from prism_core.observation import ArmState
from prism_core.plan import Plan
from prism_core.robot.tools import GripperCommand
from prism_core.safety.supervisor import Supervisor


class Driver(Protocol):
    """Runs the supervisor's commands. Methods that can refuse return why, or None.

    Attributes:
        simulated: Whether a simulated plant stands in for the arms.
        publishes_joints: False where another node publishes /joint_states.
    """

    simulated: bool
    publishes_joints: bool

    def pause(self) -> float:
        """Seconds of wall time until `advance` is due."""

    def advance(self, supervisor: Supervisor) -> tuple[ArmState | None, float]:
        """Move the supervisor's clock on, and stop it on any fault. Returns the arms' state, and its ROS time.

        The state is None unless all of it has been read.
        """

    def follow(self, supervisor: Supervisor) -> None:
        """Bring supervisor and arms up to date with each other. Called before and after each change to it."""

    def deliver(self, plan: Plan) -> str | None:
        """Pass on a plan that the supervisor has accepted."""

    def prepare(self, supervisor: Supervisor) -> str | None:
        """Get ready to be armed, without moving an arm."""

    def grip(self, arm: int, command: GripperCommand) -> str | None:
        """An operator's command, which holds until a plan gives another."""

    def activate(self) -> str | None:
        """Activate each gripper that needs it, which sweeps its fingers, and wait for that."""

    def health(self) -> dict[str, str]:
        """For /diagnostics."""

    def close(self) -> None:
        """End its connections. The arms are at rest by now."""
