"""A Robotiq gripper's registers, over the plant's fingers."""

import numpy as np

from prism_core.robot.tools import CLOSING, GripperCommand, GripperStatus
from prism_planner.world.plant import Gripper

OBJECT = {GripperStatus.MOVING: 0, GripperStatus.HOLDING: 2, GripperStatus.OPEN: 3, GripperStatus.EMPTY: 3}
RESET, ACTIVATING, ACTIVE = 0, 1, 3
NOT_ACTIVATED = 7  # the fault of a gripper that is told to move before it is active
OVERCURRENT = 14  # which lasts until a reset
BUS_TICKS = 10  # between exchanges of registers with the gripper


class GripperRegisters:
    """It starts inactive, as after power-up. The fingers go to either end only, at the plant's speed.

    A SET writes the URCap's copy of the registers. The gripper sees that copy only now and then, so it misses a value
    that is overwritten at once, and its echo lags.
    """

    def __init__(self, fingers: Gripper) -> None:
        self._fingers, self._ticks = fingers, 0
        self.lose_power()

    def lose_power(self) -> None:
        """For a moment. The fingers lock, so what they hold stays held."""
        self._written = dict.fromkeys(("ACT", "GTO", "POS", "SPE", "FOR"), 0)
        self._seen, self._world, self._command = dict(self._written), RESET, GripperCommand.KEEP
        self._fault = 0

    def overload(self) -> None:
        """Raise the fault of an overcurrent."""
        self._fault = OVERCURRENT

    def command(self) -> GripperCommand:
        """For this tick. Activation closes the fingers, and opens them again."""
        self._ticks += 1
        if self._ticks % BUS_TICKS == 0:
            self._exchange()
        return self._command

    def answer(self, request: str, powered: bool) -> str:
        """To one line of GET or SET. Without power, every value is a question mark."""
        verb, *words = request.split() or [""]
        if verb == "GET" and words:
            return f"{words[0]} {self._values().get(words[0], 0) if powered else '?'}\n"
        given = zip(words[::2], words[1::2], strict=False)
        self._written |= {name: int(value) for name, value in given if name in self._written}
        return "ack"

    def _exchange(self) -> None:
        self._seen, status = dict(self._written), self._fingers.state.status
        if not self._seen["ACT"]:
            self._world, self._command, self._fault = RESET, GripperCommand.KEEP, 0
        elif self._world == RESET:
            self._world, self._command = ACTIVATING, GripperCommand.CLOSE
        elif self._world == ACTIVATING and status in (GripperStatus.EMPTY, GripperStatus.HOLDING):
            self._command = GripperCommand.OPEN
        elif self._world == ACTIVATING and (status, self._command) == (GripperStatus.OPEN, GripperCommand.OPEN):
            self._world = ACTIVE
        if self._world == ACTIVE and self._seen["GTO"] and not self._fault:
            tool = self._fingers.tool
            force = np.interp(self._seen["FOR"], (0, 255), tool.fingers.forces)
            closing = min(CLOSING, key=lambda each: abs(tool.force_of(each) - force))
            self._command = closing if self._seen["POS"] > 127 else GripperCommand.OPEN

    def _values(self) -> dict[str, int]:
        (status, opening), model, going = self._fingers.state, self._fingers.tool.fingers, self._seen["GTO"]
        return self._seen | {
            "STA": self._world,
            "PRE": self._seen["POS"],
            "POS": round(model.shut * min(1, max(0, 1 - opening / model.stroke))),
            "OBJ": OBJECT[status] if going and self._world == ACTIVE else 0,
            "FLT": NOT_ACTIVATED if going and self._world == RESET else self._fault,
        }
