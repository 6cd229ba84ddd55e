"""Keeps the wrists' readings continuous, though a UR zeroes its force sensor whenever a program starts."""

import os
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from prism_core.observation import ArmState
from prism_core.pose import Floats
from prism_core.robot.robot import Robot
from prism_core.robot.tools import Tools

PRESSING = 5.0  # N on a palm that holds something
SAMPLES = 15  # readings in a mean, taken with the arms at rest


class Wrists:
    """What to add to each sensor's reading. It is also kept in a file, for a bridge that starts while the arms hold."""

    def __init__(self, robot: Robot, tools: Tools, cell_name: str) -> None:
        self._robot, self._tools = robot, tools
        self._file = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "prism" / cell_name
        self._offsets: Floats | None = None
        self._due: Floats | None = None
        self._pressed: deque[Floats] = deque(maxlen=SAMPLES)

    @property
    def zeroing(self) -> bool:
        """Whether the readings mean nothing until `settle`."""
        return self._due is not None

    def corrected(self, read: ArmState) -> ArmState:
        """The state with the offsets added to its wrenches."""
        return read if self._offsets is None else replace(read, wrenches=read.wrenches + self._offsets)

    def pressing(self, arms: ArmState) -> bool:
        """Whether all tools press on something."""
        flanges = self._robot.flanges(arms.position)
        return bool((-self._tools.contact_force(flanges, arms.wrenches[:, :3])[:, 2] > PRESSING).all())

    def note_rest(self, arms: ArmState) -> None:
        """Give it the corrected state while the arms are stopped, when anyone may start a program."""
        if self.pressing(arms):
            self._pressed.append(arms.wrenches)

    def recall(self, read: ArmState) -> None:
        """An object is in the air, at a tool. Makes up for a zeroing that this bridge has not brought about."""
        if self._offsets is None:
            with suppress(OSError, ValueError):
                self._offsets = np.loadtxt(self._file).reshape(read.wrenches.shape)
        if self._pressed and not self._tools.grip and not self.pressing(self.corrected(read)):
            self._offsets = np.mean(self._pressed, axis=0) - read.wrenches

    def expect_zeroing(self, arms: ArmState, touching: np.ndarray) -> None:
        """Each arm that is `touching` (arms,) is then to read as in `arms`, and any other its tool's weight alone."""
        weight = self._tools.weight(self._robot.flanges(arms.position))
        self._due = np.where(touching[:, None], arms.wrenches, np.pad(weight, ((0, 0), (0, 3))))
        self._pressed.clear()

    def settle(self, read: ArmState) -> None:
        """From a mean reading after the zeroing. Nothing is assumed of it: some drivers zero nothing."""
        assert self._due is not None
        self._offsets, self._due = self._due - read.wrenches, None
        with suppress(OSError):  # without the file, only a new bridge is refused while the arms hold
            self._file.parent.mkdir(parents=True, exist_ok=True)
            np.savetxt(self._file, self._offsets)
