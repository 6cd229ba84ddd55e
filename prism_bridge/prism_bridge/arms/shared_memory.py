"""Memory that the bridge node and the arm processes share.

Each field has one writer, and nobody holds a lock, since any process may die or freeze at any moment. A field is one
aligned word, which the processor moves whole, or else a `Register`.
"""

import mmap
import os
import time
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prism_core.pose import Floats
from prism_core.spline import TICK

NO_STOP = 2**40
RETREATS = 2**20  # a stop is one word, tick × this + retreat ticks, so that all arms always see the same pair
STOP_NOTICE = 4  # ticks between calling a stop and braking, so that every process hears of it in time
JITTER_BINS = np.geomspace(1e-5, 1, 101)  # s

BRIDGE = [("pace", "f8"), ("epoch", "f8"), ("beat", "f8"), ("plan_id", "u8"), ("stop", "i8")]


class Register:
    """A value of many words that is always read whole, as one write left it.

    Writes go to two slots in turn, each with its number and checksum. A writer that stops half way has left the other
    slot good, and nothing depends on the order in which a processor makes its stores seen.
    """

    def __init__(self, slots: np.ndarray) -> None:
        self._slots = slots

    @staticmethod
    def field(name: str, value: np.dtype) -> tuple[str, np.dtype, int]:
        """Its entry in a structured dtype."""
        return name, np.dtype([("checksum", "u8"), ("number", "u8"), ("value", value)]), 2

    def read(self) -> np.ndarray:
        """The value of the last write that was finished."""
        return self._newest()["value"]

    def write(self, value: object) -> None:
        """Only one process may."""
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


ARM = np.dtype(
    [
        ("beat", "f8"),  # when its process last ran
        ("stop", "i8"),
        ("halt", "i8"),  # whether its process has called for every controller to stop its own arm
        ("jitter", "i8", len(JITTER_BINS) + 1),  # a histogram of how far each command period was from 2 ms
        Register.field("trouble", np.dtype("S480")),
    ]
)


def _state(joints: int) -> np.dtype:
    """`measured` is when; like every time here, on the clock of `SharedMemory.now`. It is zero if never."""
    return np.dtype([("measured", "f8"), ("position", "f8", joints), ("velocity", "f8", joints), ("wrench", "f8", 6)])


def _layout(joints: Sequence[int]) -> np.dtype:
    states = [Register.field(f"state_{arm}", _state(count)) for arm, count in enumerate(joints)]
    return np.dtype([*BRIDGE, ("arms", ARM, (len(joints),)), *states])


class Measured(NamedTuple):
    """The state of some arms, at one time.

    Attributes:
        ages: (arms,) since each was measured, s.
        position, velocity: (joints,) rad, carried forward by that age, and rad/s.
        wrenches: (arms, 6) in each flange's frame, without the tool's weight.
    """

    ages: Floats
    position: Floats
    velocity: Floats
    wrenches: Floats


class SharedMemory:
    """A shared file, seen as records.

    Attributes:
        bridge, arms: The node's record, and one for each arm.
        states, troubles: For each arm, its (measured, position, velocity, wrench), and why it has called a stop.
    """

    def __init__(self, joints: Sequence[int], descriptor: int | None = None, pace: float = 1.0) -> None:
        """Make it for arms with these numbers of joints, or open the one that a parent has passed down.

        Only emulators have a `pace` other than 1.
        """
        layout = _layout(joints)
        self.descriptor = os.memfd_create("prism") if descriptor is None else descriptor
        os.ftruncate(self.descriptor, layout.itemsize)
        self.bridge = np.frombuffer(mmap.mmap(self.descriptor, layout.itemsize), layout)[0]
        self.arms = self.bridge["arms"]
        self.states = [Register(self.bridge[f"state_{arm}"]) for arm in range(len(joints))]
        self.troubles = [Register(slots) for slots in self.arms["trouble"]]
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
        """When a tick's command is due, on the clock of `now`."""
        return self._epoch + tick * TICK

    @property
    def stop(self) -> tuple[int, int]:
        """The earliest that anyone has called for: the tick where braking begins, and its `retreat_ticks`."""
        return divmod(int(min(self.bridge["stop"], *self._arm_stops.tolist())), RETREATS)

    @property
    def stop_tick(self) -> int:
        """Where braking begins, or NO_STOP."""
        return self.stop[0]

    @property
    def halting(self) -> bool:
        """Whether any arm's process has called a halt."""
        return any(self._arm_halts.tolist())

    @property
    def plan_id(self) -> int:
        """Of the plan to follow, among those that the arm processes have been sent."""
        return int(self.bridge["plan_id"])

    def measured(self, at: float, arms: Sequence[int] | None = None) -> Measured:
        """These arms, by default all, at a time on this clock."""
        states = [self.states[arm].read() for arm in arms or range(len(self.states))]
        return Measured(
            np.array([at - each["measured"] for each in states]),
            np.concatenate([each["position"] + (at - each["measured"]) * each["velocity"] for each in states]),
            np.concatenate([each["velocity"] for each in states]),
            np.array([each["wrench"] for each in states]),
        )

    def call_stop(self, arm: int, trouble: str) -> None:
        """From this arm's process: have every arm brake. The first reason stays."""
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
        self.states[arm].write(np.zeros((), self.states[arm].read().dtype))
        self.troubles[arm].write(b"")

    def forget_stops(self) -> None:
        """For a new arming, before any process is engaged."""
        self.bridge["stop"] = self.arms["stop"] = NO_STOP * RETREATS
        self._arm_halts[:] = False

    def jitter(self, percentile: float) -> float:
        """Seconds, rounded up to a bin's edge."""
        counts = np.cumsum(self.arms["jitter"].sum(axis=0))
        index = np.searchsorted(counts, counts[-1] * percentile / 100)
        return float(JITTER_BINS[min(index, len(JITTER_BINS) - 1)])
