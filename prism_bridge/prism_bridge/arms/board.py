"""Memory that the bridge node and the arm processes share. Each field has one writer, so nobody holds a lock."""

import mmap
import os
import time

import numpy as np

from prism_core.spline import TICK

NO_STOP = 2**62
STOP_NOTICE = 4  # ticks between calling a stop and braking, so that every process hears of it in time
JITTER_BINS = np.geomspace(1e-5, 1, 101)  # s

ARM = np.dtype(
    [
        ("beat", "f8"),  # when its process last ran; like every time here, on the clock of `Board.now`
        ("measured", "f8"),  # when the state below was
        ("position", "f8", 6),
        ("velocity", "f8", 6),
        ("wrench", "f8", 6),  # in the flange's frame, without the tool's weight
        ("stop_tick", "i8"),
        ("trouble", "S240"),
        ("jitter", "i8", len(JITTER_BINS) + 1),  # a histogram of how far each command period was from 2 ms
    ]
)
BOARD = np.dtype(
    [("pace", "f8"), ("epoch", "f8"), ("beat", "f8"), ("plan_id", "u8"), ("stop_tick", "i8"), ("arms", ARM, 2)]
)


class Board:
    """A shared file, seen as records.

    Attributes:
        bridge, arms: The node's record, and one for each arm.
    """

    def __init__(self, descriptor: int | None = None, pace: float = 1.0) -> None:
        """Make a board, or open the one that a parent has passed down. Only emulators have a `pace` other than 1."""
        self.descriptor = os.memfd_create("prism") if descriptor is None else descriptor
        os.ftruncate(self.descriptor, BOARD.itemsize)
        self.bridge = np.frombuffer(mmap.mmap(self.descriptor, BOARD.itemsize), BOARD)[0]
        self.arms = self.bridge["arms"]
        self._arm_stops = self.arms["stop_tick"]
        if descriptor is None:
            self.bridge["pace"] = pace
            self.bridge["epoch"] = self.bridge["beat"] = pace * time.monotonic()
            self.forget_stops()
        self.pace, self._epoch = float(self.bridge["pace"]), float(self.bridge["epoch"])

    def now(self) -> float:
        """Seconds on a monotonic clock that all the processes share."""
        return self.pace * time.monotonic()

    def until(self, tick: int) -> float:
        """Seconds of wall time until this tick is due."""
        return max(0, self.time_of(tick) - self.now()) / self.pace

    @property
    def tick(self) -> int:
        """The tick whose command was due last."""
        return int((self.now() - self._epoch) / TICK)

    def time_of(self, tick: int) -> float:
        return self._epoch + tick * TICK

    @property
    def stop_tick(self) -> int:
        """Where braking begins: the earliest that anyone has called for."""
        return int(min(self.bridge["stop_tick"], *self._arm_stops.tolist()))

    @property
    def plan_id(self) -> int:
        """Of the plan to follow, among those that the arm processes have been sent."""
        return int(self.bridge["plan_id"])

    def forget_stops(self) -> None:
        self.bridge["stop_tick"] = self.arms["stop_tick"] = NO_STOP

    def jitter(self, percentile: float) -> float:
        """Seconds, rounded up to a bin's edge."""
        counts = np.cumsum(self.arms["jitter"].sum(axis=0))
        index = np.searchsorted(counts, counts[-1] * percentile / 100)
        return float(JITTER_BINS[min(index, len(JITTER_BINS) - 1)])
