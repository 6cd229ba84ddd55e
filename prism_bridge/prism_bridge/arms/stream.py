"""An arm process: it reports its arms' state, and once engaged streams the running plan to them until the first stop.

It needs nobody's help to stop. If the bridge node or the other arm's process dies, it brakes along the plan it holds.
If the other arm's controller stops that arm, it ends its own program at once, so that both arms stop alike.
"""

import signal
import time
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np

from prism_bridge.arms.follower import Follower
from prism_bridge.arms.interface import ControllerStopError, HardwareError, HardwareInterface
from prism_bridge.arms.shared_memory import JITTER_BINS, NO_STOP, SharedMemory
from prism_core.limits import Limits
from prism_core.plan import Plan
from prism_core.safety.supervisor import WATCH_TICKS
from prism_core.settings import Settings
from prism_core.spline import TICK

DEADMAN = 8  # s, after which the kernel ends a process that the client has frozen
CLOCK_DRIFT = 1e-3  # by which a controller's clock may run slower than ours
CONTROLLER_CLOCK_JUMP = 0.5  # s


class Setup(NamedTuple):
    """The first message to an arm process. With an address it serves that UR; without, all by ros2_control."""

    settings: Settings
    arms: list[int]
    address: str | None

    def describe(self, error: Exception | str) -> str:
        """For the operator, naming the arm if the process has only that one."""
        side = self.settings.cell.sides[self.arms[0]]
        if "already in use" in (text := str(error)):
            text = "its RTDE inputs are in use: disable EtherNet/IP, PROFINET and MODBUS in its installation"
        return f"the {side} arm: {text}" if self.address else text


class Engage(NamedTuple):
    """Answered once done. Plans follow, the first of them at rest."""

    tool_masses: list[float]


class Stream:
    """The loop of an arm process."""

    def __init__(self, setup: Setup, hardware: HardwareInterface, memory: SharedMemory, bridge: Connection) -> None:
        self._setup, self._hardware, self._memory, self._bridge = setup, hardware, memory, bridge
        self._settings, self._arms, slices = setup.settings, setup.arms, setup.settings.cell.robot.slices
        self._joints = slice(slices[setup.arms[0]].start, slices[setup.arms[-1]].stop)
        self._records = [memory.arms[arm] for arm in setup.arms]
        self._jitter = self._records[0]["jitter"]
        self._timeout = setup.settings.bridge.timeout_s
        self._clock_offsets: dict[int, tuple[float, float]] = {}
        self._offered: dict[int, Plan] = {}
        self._follower: Follower | None = None
        self._engaged = self._orphaned = False
        self._tick, self._watched, self._sent_at = memory.tick, 0, 0.0

    def run(self) -> None:
        """Return once the arms have braked, or their controllers are to stop them."""
        try:
            self._stream()
        except ControllerStopError as error:
            self._memory.call_halt(self._arms[0], self._setup.describe(error))

    def _stream(self) -> None:
        memory = self._memory
        while True:
            time.sleep(memory.until(self._tick + (1 if self._engaged else WATCH_TICKS)))
            due, plan_id = memory.tick, memory.plan_id  # in this order, a plan that is missed is not yet due
            if due >= self._watched + WATCH_TICKS:
                self._watched = due
                signal.alarm(DEADMAN)
                self._listen()
                self._report()
                self._look_for_trouble()
            if self._engaged and memory.halting:
                return
            if self._follower:
                waiting = self._accepted_since(self._follower.plan, plan_id) if memory.stop_tick > self._tick else []
                # Every tick's command is sent, also after a delay, so that the sequence keeps to the limits.
                for tick in range(self._tick + 1, due + 1):
                    if waiting and tick >= waiting[-1].first_tick and tick <= memory.stop_tick:
                        self._adopt(self._follower, waiting.pop(), tick)
                    if (command := self._follower.command(tick, *memory.stop)) is None:
                        return
                    self._send(command)
            elif self._orphaned or (self._engaged and memory.stop_tick != NO_STOP):
                return
            elif self._engaged:
                self._hardware.send(np.zeros(self._joints.stop - self._joints.start))  # feeds the watchdog
            self._tick = max(self._tick, due)

    def _stop(self, trouble: str) -> None:
        self._memory.call_stop(self._arms[0], trouble)

    def _listen(self) -> None:
        try:
            while not self._orphaned and self._bridge.poll():
                message = self._bridge.recv()
                if isinstance(message, Engage):
                    self._hardware.engage(message.tool_masses)
                    self._engaged = True
                    self._bridge.send(None)
                elif self._follower:
                    self._offered[message.id] = message
                else:
                    limits = Limits.of(self._settings), Limits.for_stopping(self._settings)
                    self._follower = Follower(*limits, message, self._joints)
        except (EOFError, ConnectionError):
            self._orphaned = True

    def _accepted_since(self, running: Plan, plan_id: int) -> list[Plan]:
        """The plans that lead from the running one to the bridge's newest, newest first. After a delay, several."""
        chain: list[Plan] = []
        while plan_id not in (0, running.id):
            if plan_id not in self._offered:
                self._listen()
            chain.append(self._offered[plan_id])
            plan_id = chain[-1].parent
        return chain

    def _adopt(self, follower: Follower, plan: Plan, tick: int) -> None:
        if tick > plan.deadline_tick:
            self._stop("a plan reached it too late")
        elif plan.parent == follower.plan.id:
            self._offered = {number: each for number, each in self._offered.items() if number > plan.id}
            follower.follow(plan)

    def _report(self) -> None:
        readings, now = self._hardware.read(), self._memory.now()
        for arm, record, reading in zip(self._arms, self._records, readings, strict=True):
            record["beat"] = now
            if reading is None:
                continue
            # The least delay seen so far gives the offset between the controller's clock and ours.
            offset, since = self._clock_offsets.get(arm, (now - reading.clock, now))
            if now - reading.clock < offset - CONTROLLER_CLOCK_JUMP:
                if not self._follower:
                    raise HardwareError("its clock has jumped")
                self._stop(self._setup.describe("its clock has jumped"))  # it can still brake in step
            offset = min(offset + CLOCK_DRIFT * (now - since), now - reading.clock)
            self._clock_offsets[arm] = offset, now
            self._memory.states[arm].write((reading.clock + offset, *reading[1:]))
            if now - reading.clock - offset > 10 * self._timeout:
                raise HardwareError("its state has stopped coming, or its clock has jumped")
        if self._follower:
            arms = self._memory.measured(now, self._arms)
            self._follower.measure(now - self._memory.time_of(0), arms.position, arms.velocity)

    def _look_for_trouble(self) -> None:
        if self._follower is None or self._memory.stop_tick != NO_STOP:
            return
        now, memory = self._memory.now(), self._memory
        if self._orphaned or now - memory.bridge["beat"] > self._timeout:
            self._stop("the bridge node has fallen silent")
        for side, state in zip(self._settings.cell.sides, memory.states, strict=True):
            if not now - state.read()["measured"] <= self._timeout:
                # A silent link has tripped that controller's watchdog by now. ros2_control has none.
                call = memory.call_halt if self._setup.address else memory.call_stop
                call(self._arms[0], f"the {side} arm's joint states are stale")
        try:
            self._hardware.check(engaged=True)
        except ControllerStopError:
            raise
        except HardwareError as error:
            self._stop(self._setup.describe(error))

    def _send(self, command: np.ndarray) -> None:
        self._hardware.send(command)
        before, self._sent_at = self._sent_at, self._memory.now()
        if before:
            self._jitter[JITTER_BINS.searchsorted(abs(self._sent_at - before - TICK))] += 1
