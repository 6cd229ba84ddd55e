"""An arm process: it reports its arms' state, and once engaged streams the running plan to them until the first stop.

It needs nobody's help to stop. If the bridge node or the other arm's process dies, it brakes along the plan it holds.
If the other arm's controller stops that arm, it ends its own program at once, so that both arms stop alike.
"""

import signal
import time
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np

from prism_bridge.arms.board import JITTER_BINS, NO_STOP, Board
from prism_bridge.arms.follower import Follower
from prism_bridge.arms.link import ControllerStopError, Link, LinkError
from prism_core.limits import Limits
from prism_core.plan import Plan
from prism_core.robot.robot import SIDES
from prism_core.safety.supervisor import WATCH_TICKS
from prism_core.settings import Settings
from prism_core.spline import TICK

DEADMAN = 8  # s, after which the kernel ends a process that the client has frozen
CLOCK_DRIFT = 1e-3  # by which a controller's clock may run slower than ours
CLOCK_JUMP = 0.5  # s


class Order(NamedTuple):
    """The first message to an arm process. With an address it serves that UR; without, both arms by ros2_control."""

    settings: Settings
    arms: list[int]
    address: str | None


class Engage(NamedTuple):
    """Answered once done. Plans follow, the first of them at rest."""

    tool_masses: list[float]


class Stream:
    def __init__(self, order: Order, link: Link, board: Board, bridge: Connection) -> None:
        self._settings, self._arms, self._link, self._board, self._bridge = (
            order.settings,
            order.arms,
            link,
            board,
            bridge,
        )
        self._records = [board.arms[arm] for arm in order.arms]
        self._jitter = self._records[0]["jitter"]
        self._timeout = order.settings.bridge.timeout_s
        self._clock_offsets: dict[int, tuple[float, float]] = {}
        self._offered: dict[int, Plan] = {}
        self._follower: Follower | None = None
        self._engaged = self._orphaned = False
        self._tick, self._watched, self._sent_at = board.tick, 0, 0.0

    def run(self) -> None:
        try:
            self._stream()
        except ControllerStopError as error:
            self._board.call_halt(self._arms[0], describe(self._arms, error))

    def _stream(self) -> None:
        board = self._board
        while True:
            time.sleep(board.until(self._tick + (1 if self._engaged else WATCH_TICKS)))
            due, plan_id = board.tick, board.plan_id  # in this order, a plan that is missed is not yet due
            if due >= self._watched + WATCH_TICKS:
                self._watched = due
                signal.alarm(DEADMAN)
                self._listen()
                self._report()
                self._look_for_trouble()
            if self._engaged and board.halting:
                return
            if self._follower:
                waiting = self._accepted_since(self._follower.plan, plan_id) if board.stop_tick > self._tick else []
                # Every tick's command is sent, also after a delay, so that the sequence keeps to the limits.
                for tick in range(self._tick + 1, due + 1):
                    if waiting and tick >= waiting[-1].first_tick and tick <= board.stop_tick:
                        self._adopt(self._follower, waiting.pop(), tick)
                    if (command := self._follower.command(tick, *board.stop)) is None:
                        return
                    self._send(command)
            elif self._orphaned or (self._engaged and board.stop_tick != NO_STOP):
                return
            elif self._engaged:
                self._link.send(np.zeros(6 * len(self._arms)))  # feeds the watchdog
            self._tick = max(self._tick, due)

    def stop(self, trouble: str) -> None:
        self._board.call_stop(self._arms[0], trouble)

    def _listen(self) -> None:
        try:
            while not self._orphaned and self._bridge.poll():
                message = self._bridge.recv()
                if isinstance(message, Engage):
                    self._link.engage(message.tool_masses)
                    self._engaged = True
                    self._bridge.send(None)
                elif self._follower:
                    self._offered[message.id] = message
                else:
                    limits = Limits.of(self._settings), Limits.for_stopping(self._settings)
                    self._follower = Follower(*limits, message, slice(6 * self._arms[0], 6 * self._arms[-1] + 6))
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
            self.stop("a plan reached it too late")
        elif plan.parent == follower.plan.id:
            self._offered = {number: each for number, each in self._offered.items() if number > plan.id}
            follower.follow(plan)

    def _report(self) -> None:
        readings, now = self._link.read(), self._board.now()
        for arm, record, reading in zip(self._arms, self._records, readings, strict=True):
            record["beat"] = now
            if reading is None:
                continue
            # The least delay seen so far gives the offset between the controller's clock and ours.
            offset, since = self._clock_offsets.get(arm, (now - reading.clock, now))
            if now - reading.clock < offset - CLOCK_JUMP:
                if not self._follower:
                    raise LinkError("its clock has jumped")
                self.stop(describe(self._arms, LinkError("its clock has jumped")))  # it can still brake in step
            offset = min(offset + CLOCK_DRIFT * (now - since), now - reading.clock)
            self._clock_offsets[arm] = offset, now
            self._board.states[arm].write((reading.clock + offset, *reading[1:]))
            if now - reading.clock - offset > 10 * self._timeout:
                raise LinkError("its state has stopped coming, or its clock has jumped")
        if self._follower:
            arms = self._board.both_states()[self._arms]
            age = now - arms["measured"][:, None]
            position = (arms["position"] + age * arms["velocity"]).ravel()
            self._follower.measure(now - self._board.time_of(0), position, arms["velocity"].ravel())

    def _look_for_trouble(self) -> None:
        if self._follower is None or self._board.stop_tick != NO_STOP:
            return
        now, board = self._board.now(), self._board
        if self._orphaned or now - board.bridge["beat"] > self._timeout:
            self.stop("the bridge node has fallen silent")
        for side, state in zip(SIDES, board.states, strict=True):
            if not now - state.read()["measured"] <= self._timeout:
                # A silent link has tripped that controller's watchdog by now. ros2_control has none.
                call = board.call_halt if len(self._arms) == 1 else board.call_stop
                call(self._arms[0], f"the {side} arm's joint states are stale")
        try:
            self._link.check(engaged=True)
        except ControllerStopError:
            raise
        except LinkError as error:
            self.stop(describe(self._arms, error))

    def _send(self, command: np.ndarray) -> None:
        self._link.send(command)
        before, self._sent_at = self._sent_at, self._board.now()
        if before:
            self._jitter[JITTER_BINS.searchsorted(abs(self._sent_at - before - TICK))] += 1


def describe(arms: list[int], error: Exception) -> str:
    text = str(error)
    if "already in use" in text:
        text = "its RTDE inputs are in use: disable EtherNet/IP, PROFINET and MODBUS in its installation"
    return f"the {SIDES[arms[0]]} arm: {text}" if len(arms) == 1 else text
