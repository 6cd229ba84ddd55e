"""Memory that the bridge node and the arm processes share.

Each field has one writer, and nobody holds a lock, since any process may die or freeze at any moment. A field is one
aligned word, which the processor moves whole, or else a `Register`.
"""

import mmap
import os
import time
import zlib

import numpy as np

from prism_core.spline import TICK

NO_STOP = 2**40
RETREATS = 2**20  # a stop is one word, tick × this + retreat ticks, so that both arms always see the same pair
STOP_NOTICE = 4  # ticks between calling a stop and braking, so that every process hears of it in time
JITTER_BINS = np.geomspace(1e-5, 1, 101)  # s


class Register:
    """A value of many words that is always read whole, as one write left it.

    Writes go to two slots in turn, each with its number and checksum. A writer that stops half way has left the other
    slot good, and nothing depends on the order in which a processor makes its stores seen.
    """

    def __init__(self, slots: np.ndarray) -> None:
        self._slots = slots

    @staticmethod
    def field(name: str, value: np.dtype) -> tuple[str, np.dtype, int]:
        return name, np.dtype([("checksum", "u8"), ("number", "u8"), ("value", value)]), 2

    def read(self) -> np.ndarray:
        return self._newest()["value"]

    def write(self, value: object) -> None:
        self._put(int(self._newest()["number"]) + 1, value)

    def format(self) -> None:
        """For new memory, before anyone else has it. The value is all zeros."""
        self._put(0, self._slots["value"][0])

    def _put(self, number: int, value: object) -> None:
        slot = np.array((0, number, value), self._slots.dtype)
        slot["checksum"] = _checksum(slot)
        self._slots[number % 2] = slot

    def _newest(self) -> np.void:
        while True:  # both are torn only if the writer has gone from one to the other during the copy
            if whole := [slot for slot in self._slots.copy() if slot["checksum"] == _checksum(slot)]:
                return max(whole, key=lambda slot: slot["number"])


def _checksum(slot: np.ndarray) -> int:
    return zlib.crc32(slot.tobytes()[8:])


STATE = np.dtype(
    [
        ("measured", "f8"),  # when; like every time here, on the clock of `Board.now`. Zero if never.
        ("position", "f8", 6),
        ("velocity", "f8", 6),
        ("wrench", "f8", 6),  # in the flange's frame, without the tool's weight
    ]
)
ARM = np.dtype(
    [
        ("beat", "f8"),  # when its process last ran
        ("stop", "i8"),
        ("halt", "i8"),  # whether its process has called for both controllers to stop their own arms
        ("jitter", "i8", len(JITTER_BINS) + 1),  # a histogram of how far each command period was from 2 ms
        Register.field("state", STATE),
        Register.field("trouble", np.dtype("S480")),
    ]
)
BOARD = np.dtype([("pace", "f8"), ("epoch", "f8"), ("beat", "f8"), ("plan_id", "u8"), ("stop", "i8"), ("arms", ARM, 2)])


class Board:
    """A shared file, seen as records.

    Attributes:
        bridge, arms: The node's record, and one for each arm.
        states, troubles: For each arm, its `STATE` and why it has called a stop.
    """

    def __init__(self, descriptor: int | None = None, pace: float = 1.0) -> None:
        """Make a board, or open the one that a parent has passed down. Only emulators have a `pace` other than 1."""
        self.descriptor = os.memfd_create("prism") if descriptor is None else descriptor
        os.ftruncate(self.descriptor, BOARD.itemsize)
        self.bridge = np.frombuffer(mmap.mmap(self.descriptor, BOARD.itemsize), BOARD)[0]
        self.arms = self.bridge["arms"]
        self.states, self.troubles = ([Register(slots) for slots in self.arms[name]] for name in ("state", "trouble"))
        self._arm_stops, self._arm_halts = self.arms["stop"], self.arms["halt"]
        if descriptor is None:
            self.bridge["pace"] = pace
            self.bridge["epoch"] = self.bridge["beat"] = pace * time.monotonic()
            self.forget_stops()
            for register in (*self.states, *self.troubles):
                register.format()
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
    def stop(self) -> tuple[int, int]:
        """The earliest that anyone has called for: the tick where braking begins, and its `retreat_ticks`."""
        return divmod(int(min(self.bridge["stop"], *self._arm_stops.tolist())), RETREATS)

    @property
    def stop_tick(self) -> int:
        return self.stop[0]

    @property
    def halting(self) -> bool:
        return any(self._arm_halts.tolist())

    @property
    def plan_id(self) -> int:
        """Of the plan to follow, among those that the arm processes have been sent."""
        return int(self.bridge["plan_id"])

    def both_states(self) -> np.ndarray:
        """(2,) of `STATE`."""
        return np.array([each.read() for each in self.states], STATE)

    def call_stop(self, arm: int, trouble: str) -> None:
        """From this arm's process: have both arms brake. The first reason stays."""
        if not self.troubles[arm].read():
            self.troubles[arm].write(trouble.encode())
        self._arm_stops[arm] = min(self._arm_stops[arm], (self.tick + STOP_NOTICE) * RETREATS)

    def call_halt(self, arm: int, trouble: str) -> None:
        """From this arm's process, when one controller stops its arm: have the other do so too.

        An arm that braked within `stop_limits` would run on for centimetres, and wrench what both hold.
        """
        self.call_stop(arm, trouble)
        self._arm_halts[arm] = True

    def stop_at(self, tick: int, retreat_ticks: int) -> None:
        """From the bridge node."""
        self.bridge["stop"] = min(self.bridge["stop"], tick * RETREATS + retreat_ticks)

    def forget_arm(self, arm: int) -> None:
        """Only once its process has ended."""
        self.states[arm].write(np.zeros((), STATE))
        self.troubles[arm].write(b"")

    def forget_stops(self) -> None:
        self.bridge["stop"] = self.arms["stop"] = NO_STOP * RETREATS
        self._arm_halts[:] = False

    def jitter(self, percentile: float) -> float:
        """Seconds, rounded up to a bin's edge."""
        counts = np.cumsum(self.arms["jitter"].sum(axis=0))
        index = np.searchsorted(counts, counts[-1] * percentile / 100)
        return float(JITTER_BINS[min(index, len(JITTER_BINS) - 1)])
