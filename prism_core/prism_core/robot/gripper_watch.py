"""A gripper's status, for one that reports no more than its opening."""

from collections import deque

from prism_core.robot.tools import CLOSING, GripperCommand, GripperState, GripperStatus, Tool

STILL_FOR, STILL = (
    0.15,
    0.1,
)  # s for which fingers that have stopped have had under this share of their speed
NEARLY = 0.003  # m from either end of the stroke


class GripperWatch:
    """Tell it each `command`, and give it the opening in each cycle. The gripper begins by opening.

    Args:
        shut: The opening that it reads when it has closed on nothing, m.
    """

    def __init__(self, tool: Tool, shut: float = 0.0) -> None:
        self._tool, self._shut = tool, shut
        self._closing, self._since = False, -float("inf")
        self._openings = deque[tuple[float, float]]()
        self._holding = False

    def command(self, command: GripperCommand, at: float) -> None:
        """It takes effect `at` a time, s."""
        if command != GripperCommand.KEEP and (command in CLOSING) != self._closing:
            self._closing, self._since = not self._closing, at

    def closing(self, time: float) -> bool:
        """Whether the fingers should be closing, or holding, at this time."""
        return self._closing == (time >= self._since - 1e-6)

    def state(self, time: float, opening: float) -> GripperState:
        """From the `opening` between the fingers, m."""
        if not self._tool.has_fingers:
            return GripperState()
        self._openings.append((time, opening))
        while self._openings[0][0] < time - STILL_FOR - 1e-6:
            self._openings.popleft()
        stroke, closing = self._tool.fingers.stroke, self.closing(time)
        travel = max(abs(each - opening) for _, each in self._openings)
        stopped = travel < STILL * STILL_FOR * self._tool.speed and opening < stroke - NEARLY
        # Springy fingers move under a changing load, and hold for all that.
        self._holding = closing and (self._holding or (stopped and time > self._since + STILL_FOR))
        if not closing:
            status = GripperStatus.OPEN if opening > stroke - NEARLY else GripperStatus.MOVING
        elif opening < self._shut + NEARLY:
            status = GripperStatus.EMPTY
        else:
            status = GripperStatus.HOLDING if self._holding else GripperStatus.MOVING
        return GripperState(status, min(max(opening, 0), stroke))
