"""The bridge's side of the arm processes: it starts, engages, feeds and replaces them."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing import Pipe

from prism_bridge.arms.board import NO_STOP, Board
from prism_bridge.arms.stream import Engage, Order
from prism_core.errors import InputError
from prism_core.observation import ArmState
from prism_core.plan import Plan
from prism_core.robot.robot import SIDES
from prism_core.robot.tools import Tools
from prism_core.settings import Settings

EMULATED = ("127.0.0.1", "127.0.0.2")
RESTART_PAUSE = 1.5  # s between attempts to connect
PATIENCE = 12.0  # s for processes to connect, or to engage


def address_of(settings: Settings, hardware: str, arm: int) -> str:
    """Resolved. The emulator's never come from the settings, so a rehearsal cannot reach a real arm."""
    if hardware == "emulated":
        return EMULATED[arm]
    field, address = f"cell.{SIDES[arm]}.address", settings.cell.arms[arm].address
    if address is None:
        raise InputError(f"{field} is not set, and has no default")
    try:
        return socket.gethostbyname(address)
    except (OSError, UnicodeError):
        raise InputError(f"{field}: no host is named {address}") from None


def addresses(settings: Settings, hardware: str, tools: Tools) -> list[str]:
    """Those that this hardware needs. Under ros2_control, only a gripper does."""
    needed = [arm for arm, tool in enumerate(tools.each) if hardware != "ros2_control" or tool.has_fingers]
    found = [address_of(settings, hardware, arm) for arm in needed]
    if len(set(found)) < len(found):
        raise InputError(f"cell.left.address and cell.right.address are the same arm, {found[0]}")
    return found


class ArmProcess:
    def __init__(self, order: Order, board: Board) -> None:
        self.order, self.began = order, time.monotonic()
        self.pipe, theirs = Pipe()
        descriptors = board.descriptor, theirs.fileno()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "prism_bridge.arms", *map(str, descriptors)],
            pass_fds=descriptors,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the bridge, which then stops the arms in step
        )
        theirs.close()
        self.send(order)

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def send(self, message: object) -> None:
        try:
            self.pipe.send(message)
        except OSError:
            self.process.wait()  # it has just ended, and `alive` will tell


class Fleet:
    """One process an arm for ur_rtde, or one for both under ros2_control.

    Attributes:
        engaged: Whether the processes have taken control. They all end after the next stop, and fresh ones follow.
    """

    def __init__(self, settings: Settings, tools: Tools, hardware: str, pace: float) -> None:
        self.board, self._settings, self._tools, self.engaged = Board(pace=pace), settings, tools, False
        found, orders = addresses(settings, hardware, tools), [Order(settings, [0, 1], None)]
        if hardware != "ros2_control":
            orders = [Order(settings, [arm], address) for arm, address in enumerate(found)]
        self._processes = [ArmProcess(order, self.board) for order in orders]
        self._last_trouble, self._chain, self._engaged_tick = "", settings.cell.chain, 0

    @property
    def all_alive(self) -> bool:
        return all(each.alive for each in self._processes)

    @property
    def ready(self) -> bool:
        """Whether processes that have not yet been engaged report both arms."""
        return not self.engaged and self.all_alive and self.state(self.board.now()) is not None

    def tend(self) -> None:
        """Call often: it is the bridge's heartbeat, and replaces the processes that have ended."""
        board, now = self.board, time.monotonic()
        board.bridge["beat"] = board.now()
        if self.engaged and board.stop_tick != NO_STOP:
            for each in self._processes if board.now() > board.time_of(board.stop_tick) + PATIENCE / 2 else ():
                each.process.kill()  # frozen; its controller's watchdog has long since stopped the arm
            self.engaged = any(each.alive for each in self._processes)
        for index, each in enumerate(self._processes):
            if not (self.engaged or each.alive) and now > each.began + RESTART_PAUSE:
                self._last_trouble = self.trouble() or ""
                for arm in each.order.arms:
                    board.forget_arm(arm)
                each.pipe.close()
                self._processes[index] = ArmProcess(each.order, board)

    def kill_frozen(self) -> None:
        for each in self._processes:
            if self.board.now() - self.board.arms["beat"][each.order.arms[0]] > self._settings.bridge.timeout_s:
                each.process.kill()
                each.process.wait()

    def trouble(self) -> str | None:
        # In this order, since a process gives its reason and then ends.
        ended = [
            f"the {SIDES[each.order.arms[0]]} arm's process has ended" for each in self._processes if not each.alive
        ]
        told = [text.item().decode(errors="replace") for each in self.board.troubles if (text := each.read())]
        return next(iter(told + ended), None)

    def state(self, at: float) -> ArmState | None:
        """Both arms, carried forward to a time on the board's clock. None unless both were measured recently."""
        arms = self.board.both_states()
        age = at - arms["measured"]
        if not (age < self._settings.bridge.timeout_s + 0.02).all():
            return None
        position, wrenches = arms["position"] + age[:, None] * arms["velocity"], arms["wrench"].copy()
        wrenches[:, :3] += self._tools.weight(self._chain.flange(position))
        return ArmState(position.ravel(), arms["velocity"].ravel(), wrenches)

    def connected(self) -> str | None:
        """Wait for both arms' state. Returns why it does not come, or None."""
        self._last_trouble, began = "", time.monotonic()

        def failed_afresh() -> bool:
            return any(each.began > began and not each.alive for each in self._processes)

        self._wait(lambda: self.ready or failed_afresh())
        return None if self.ready else self.trouble() or self._last_trouble or "the arms' state does not come"

    def engage(self, tool_masses: list[float]) -> str | None:
        """Take control of both arms, without moving them. Returns why not, or None."""
        self.board.forget_stops()
        self.board.bridge["plan_id"], self.engaged = 0, True
        for each in self._processes:
            each.send(Engage([tool_masses[arm] for arm in each.order.arms]))
        answered = self._wait(lambda: all(each.pipe.poll() for each in self._processes))
        self._engaged_tick = self.board.tick
        try:
            for each in self._processes if answered else ():
                each.pipe.recv()
        except (EOFError, OSError):
            answered = False
        if (
            answered
            and self._wait(lambda: self.state(self.board.now()) is not None or not self.all_alive)
            and self.all_alive
        ):
            return None
        self.stop_at(self.board.tick)
        return self.trouble() or "an arm did not answer"

    def offer(self, plan: Plan) -> None:
        for each in self._processes:
            each.send(plan)

    def stop_at(self, tick: int, retreat_ticks: int = 0) -> None:
        # After an arming that failed, the supervisor's stop is an old one, and `tend` would take them for frozen.
        self.board.stop_at(max(tick, self._engaged_tick), retreat_ticks)

    def close(self) -> None:
        for each in self._processes:
            each.pipe.close()
        for each in self._processes:
            try:
                each.process.wait(PATIENCE / 3 if self.engaged else 0)
            except subprocess.TimeoutExpired:
                each.process.kill()
                each.process.wait()

    def _wait(self, condition: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                return False
            self.tend()
            time.sleep(0.005)
        return True
