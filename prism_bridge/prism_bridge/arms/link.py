"""What an arm process needs of its connection to the hardware."""

from typing import NamedTuple, Protocol

from prism_core.pose import Floats


class LinkError(RuntimeError):
    """The hardware cannot be used. The message says why, for the operator."""


class ControllerStopError(LinkError):
    """The arm's own controller is stopping it, faster than PRISM may brake."""


class Reading(NamedTuple):
    """One arm's state. `clock` is its controller's, in seconds. The wrench is in the flange's frame, less the tool."""

    clock: float
    position: Floats
    velocity: Floats
    wrench: Floats


class Link(Protocol):
    """Serves one arm, or both."""

    def read(self) -> list[Reading | None]:
        """The newest state of each of its arms. Raises LinkError once the connection is lost."""

    def check(self, engaged: bool) -> None:
        """Raises LinkError if the controller is not fit to move, or has stopped taking commands."""

    def engage(self, tool_masses: list[float]) -> None:
        """Take control, without moving. It may zero the force sensors. The masses are in kg. Raises LinkError."""

    def send(self, velocity: Floats) -> None: ...

    def release(self) -> None:
        """Leave the arms at rest, so that nothing can make them take up an old command. Their controllers stop them."""
