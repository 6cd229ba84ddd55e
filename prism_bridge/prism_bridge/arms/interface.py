"""What an arm process needs of its connection to the hardware."""

from typing import NamedTuple, Protocol

from prism_core.pose import Floats

FULL_SPEED = 0.995  # a speed scaling below this is a fault


class HardwareError(RuntimeError):
    """The hardware cannot be used. The message says why, for the operator."""


class ControllerStopError(HardwareError):
    """The arm's own controller is stopping it, faster than PRISM may brake."""


class Reading(NamedTuple):
    """One arm's state. `clock` is its controller's, in seconds. The wrench is in the flange's frame, less the tool."""

    clock: float
    position: Floats
    velocity: Floats
    wrench: Floats


class HardwareInterface(Protocol):
    """Serves one arm, or all."""

    def read(self) -> list[Reading | None]:
        """The newest state of each of its arms. Raises HardwareError once the connection is lost."""

    def check(self, engaged: bool) -> None:
        """Raises HardwareError if the controller is not fit to move, or has stopped taking commands."""

    def engage(self, tool_masses: list[float]) -> None:
        """Take control, without moving. It may zero the force sensors. The masses are in kg. Raises HardwareError."""

    def send(self, velocity: Floats) -> None:
        """One tick's command for its arms: (joints,) rad/s."""

    def release(self) -> None:
        """Leave the arms at rest, so that nothing can make them take up an old command. Their controllers stop them."""
