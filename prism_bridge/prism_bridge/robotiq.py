"""A Robotiq Hand-E or 2F-85, through the socket that its URCap serves on the arm's controller."""

import socket
import threading
import time
from collections import deque
from concurrent.futures import Future

from prism_core import ros_names
from prism_core.robot.tools import FINGER_SPEEDS, GripperCommand, GripperState, GripperStatus, Tool

PORT = 63352
OPEN, SHUT = 0, 255
END_STOP = 8  # counts of position within which fingers are at either end
RESET, ACTIVE = 0, 3
MOVING, MET_OPENING, MET_CLOSING, ARRIVED = range(4)
FAULTS = {8: "too hot", 9: "no communication", 10: "low voltage", 13: "activation failed", 14: "overcurrent"}
MAJOR_FAULT = 10  # and above: only a reset clears it
POLL, TIMEOUT, ACTIVATION = 0.02, 1.0, 10.0  # s
TO_ACTIVATE = f"call {ros_names.ACTIVATE}, which sweeps its fingers and lets go of anything that they hold"


class Registers:
    """One connection. Raises OSError once it is lost, and ValueError for an answer that makes no sense."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def get(self, name: str) -> int:
        """One register's value."""
        answer = self._ask(f"GET {name}")
        echoed, _, value = answer.partition(" ")
        if echoed != name or not value.isdigit():  # question marks, in an emergency stop
            raise ValueError(f"it answers {answer!r:.40} when asked for {name}")
        return int(value)

    def set(self, values: str) -> None:
        """Write registers, given as names and values in turn."""
        if (answer := self._ask(f"SET {values}")) != "ack":
            raise ValueError(f"it answers {answer!r:.40} to SET {values}")

    def _ask(self, request: str) -> str:
        self._connection.sendall(f"{request}\n".encode())
        return self._connection.recv(256).decode().strip()


class Robotiq:
    """A thread polls the gripper and passes commands on. Nothing moves the fingers but `activate` and `command`.

    Attributes:
        state: As last read. None before the first reading.
        trouble: Why the gripper cannot be relied on, or None.
        merely_inactive: Whether that is only that it awaits activation.
        tried: Set once the first attempt to read it has ended, either way.
    """

    def __init__(self, address: str, tool: Tool) -> None:
        self._address, self._tool, self._fingers = (address, PORT), tool, tool.fingers
        self.state: GripperState | None = None
        self.trouble: str | None = "it has not answered yet"
        self._commands: deque[GripperCommand] = deque(maxlen=1)
        self._activations: deque[Future[None]] = deque()
        self._wanted: int | None = None
        self._force = self._force_register(GripperCommand.CLOSE)
        self._needs_reset = self.merely_inactive = False
        self.tried, self._closed = threading.Event(), threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def command(self, command: GripperCommand) -> None:
        """An inactive gripper drops it."""
        if command != GripperCommand.KEEP:
            self._commands.append(command)

    def activate(self) -> Future[None]:
        """Sweep the fingers, unless it is active and has no fault. Once the future is done, see `trouble`."""
        self._activations.append(future := Future[None]())
        return future

    def close(self) -> None:
        """The fingers stay as they are."""
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                with socket.create_connection(self._address, TIMEOUT) as connection:
                    self._serve(Registers(connection))
            except ConnectionRefusedError:
                self.trouble = f"nothing listens on port {PORT}: is Robotiq's URCap installed?"
            except (OSError, ValueError) as error:
                self.trouble = str(error)
            self.merely_inactive = False
            self.tried.set()
            while self._activations:
                self._activations.popleft().set_result(None)
            time.sleep(0.2)

    def _serve(self, registers: Registers) -> None:
        # A command that is kept through an outage would move the fingers when nobody expects it.
        self._wanted = None
        self._commands.clear()
        while not self._closed.is_set():
            activating = bool(self._activations)
            self._poll(registers)
            self.tried.set()
            if activating:
                if self._needs_reset:
                    self._activate(registers)
                    self._poll(registers)
                self._activations.popleft().set_result(None)
            time.sleep(POLL)

    def _activate(self, registers: Registers) -> None:
        deadline = time.monotonic() + ACTIVATION
        # It acts on ACT's rising edge, so it must have seen the 0. GTO is cleared, or an old request would then run.
        for values, awaited in (("ACT 0 ATR 0 GTO 0", (0, RESET)), ("ACT 1", (1, ACTIVE))):
            registers.set(values)
            while (registers.get("ACT"), registers.get("STA")) != awaited:
                if time.monotonic() > deadline:
                    raise ValueError(f"it did not activate in {ACTIVATION:g} s: is something between its fingers?")
                time.sleep(POLL)
        self._commands.clear()

    def _poll(self, registers: Registers) -> None:
        force = self._force
        if self._commands:
            command = self._commands.popleft()
            self._wanted, force = OPEN if command == GripperCommand.OPEN else SHUT, self._force_register(command)
        active = registers.get("STA") == ACTIVE
        # PRE is 0 after activation, like a request to open, but no request stands until GTO is 1.
        requested = registers.get("PRE") if active and registers.get("GTO") else None
        if active and self._wanted is not None and (self._wanted != requested or force != self._force):
            registers.set(f"POS {self._wanted} SPE {_register(self._tool.speed, FINGER_SPEEDS)} FOR {force} GTO 1")
            self._force = force
        if not active or self._wanted == requested:
            self._wanted = None
        stopped_by, position, fault = (registers.get(name) for name in ("OBJ", "POS", "FLT"))
        opening = self._fingers.stroke * max(0, 1 - position / self._fingers.shut)
        self.state = GripperState(self._status(requested, stopped_by, position), opening)
        self._needs_reset = not active or fault >= MAJOR_FAULT
        faulty = fault in FAULTS or (fault > 0 and active)
        self.merely_inactive = not (active or faulty)
        if faulty:
            named = f"it reports fault {fault}" + (f", {FAULTS[fault]}" if fault in FAULTS else "")
            self.trouble = f"{named}: {TO_ACTIVATE}" if self._needs_reset else named
        else:
            self.trouble = None if active else f"it is not active, as after a loss of power: {TO_ACTIVATE}"

    def _force_register(self, command: GripperCommand) -> int:
        return max(1, _register(self._tool.force_of(command), self._fingers.forces))  # at 0 it does not regrasp

    def _status(self, requested: int | None, stopped_by: int, position: int) -> GripperStatus:
        """MOVING also stands for fingers that are at neither end, and are not known to hold anything."""
        if self._wanted is not None:  # OBJ speaks of the last request until the new one is echoed
            return GripperStatus.MOVING
        if requested is not None and stopped_by != ARRIVED:
            return GripperStatus.HOLDING if stopped_by == MET_CLOSING else GripperStatus.MOVING
        if requested == OPEN or position <= END_STOP:
            return GripperStatus.OPEN
        shut = requested is not None or position >= self._fingers.shut - END_STOP
        return GripperStatus.EMPTY if shut else GripperStatus.MOVING


def _register(value: float, span: tuple[float, float]) -> int:
    return round(255 * (value - span[0]) / (span[1] - span[0]))
