"""The wire protocols of one controller. Each class serves one connection: bytes in, bytes out."""

import struct
from typing import Any

from prism_bringup.emulator.controller import EMERGENCY_STOP, Controller
from prism_bringup.emulator.gripper import GripperRegisters

FIRST_WITH_PAYLOAD, FIRST_TO_TELL_REMOTE = (5, 5, 1), (5, 6)
HEADER = struct.Struct(">HB")
LAYOUTS = {"DOUBLE": "d", "INT32": "i", "UINT32": "I", "UINT64": "Q", "VECTOR3D": "3d", "VECTOR6D": "6d"}
LAYOUTS |= {"VECTOR6INT32": "6i"}
# A variable's type, by the first of these that its name holds. Any other is a DOUBLE.
TYPES = (
    ("VECTOR6INT32", ("joint_mode",)),
    ("INT32", ("_int_register_", "_mode")),
    ("UINT64", ("digital_",)),
    ("UINT32", ("_bits", "runtime_state", "_bit_registers")),
    ("VECTOR3D", ("accelerometer", "payload_cog", "elbow_")),
    ("DOUBLE", ("robot_current", "momentum")),
    ("VECTOR6D", ("_q", "_TCP_", "_current", "_moment", "joint_", "wrench", "inertia", "force_torque")),
)


def type_of(name: str) -> str:
    """An RTDE variable's type, as the protocol names it."""
    return next((kind for kind, marks in TYPES if any(mark in name for mark in marks)), "DOUBLE")


class Session:
    """One connection. `greeting` is sent as it opens."""

    greeting = b""

    def __init__(self) -> None:
        self._buffer = b""

    def receive(self, data: bytes) -> bytes:
        """By default, a protocol of lines."""
        *lines, self._buffer = (self._buffer + data).split(b"\n")
        return "".join(self.answer(line.decode(errors="replace")) for line in lines).encode()

    def answer(self, line: str) -> str:
        """The reply to one line."""
        raise NotImplementedError

    def stream(self, outputs: dict[str, Any]) -> bytes:
        """What it sends unasked at each tick."""
        return b""


class Rtde(Session):
    """Port 30004. A frame is its total length, a type byte and a body, big-endian."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._started = controller, False
        self._outputs: list[tuple[str, struct.Struct, bool]] = []
        self._recipes: list[tuple[list[str], struct.Struct]] = []

    def receive(self, data: bytes) -> bytes:
        """The replies to each frame that is now whole."""
        self._buffer += data
        replies = b""
        while len(self._buffer) >= HEADER.size:
            size, kind = HEADER.unpack_from(self._buffer)
            if size < HEADER.size:
                raise ValueError(f"an RTDE frame of {size} bytes")
            if len(self._buffer) < size:
                break
            body, self._buffer = self._buffer[HEADER.size : size], self._buffer[size:]
            if (reply := self._handle(chr(kind), body)) is not None:
                replies += _frame(kind, reply)
        return replies

    def stream(self, outputs: dict[str, Any]) -> bytes:
        """A frame of the variables that the client has asked for, once it has started the stream."""
        if not self._started:
            return b""
        fields = (
            bytes(layout.size)
            if name not in outputs
            else layout.pack(*outputs[name])
            if vector
            else layout.pack(outputs[name])
            for name, layout, vector in self._outputs
        )
        return _frame(ord("U"), b"\x01" + b"".join(fields))

    def _handle(self, kind: str, body: bytes) -> bytes | None:
        if kind == "U":
            names, layout = self._recipes[body[0] - 1]
            # The client sends some commands under recipes longer than their values, and the rest is unread.
            command, *arguments = layout.unpack(body[1:].ljust(layout.size, b"\0")[: layout.size])
            if names[0] == "input_int_register_0":
                self._controller.inputs.append((command, arguments))
            return None
        if kind in "OI":
            names = body[8 * (kind == "O") :].decode().rstrip(",").split(",")
            types = [type_of(name) for name in names]
            if kind == "O" and "payload" in names and self._controller.version < FIRST_WITH_PAYLOAD:
                return b"\0" + ",".join("NOT_FOUND" if name == "payload" else type_of(name) for name in names).encode()
            if kind == "O":
                self._outputs = [
                    (n, struct.Struct(f">{LAYOUTS[t]}"), "VECTOR" in t) for n, t in zip(names, types, strict=True)
                ]
                return b"\x01" + ",".join(types).encode()
            self._recipes.append((names, struct.Struct(">" + "".join(LAYOUTS[each] for each in types))))
            return (
                bytes([len(self._recipes)]) + ",".join(["IN_USE"] if self._controller.inputs_in_use else types).encode()
            )
        if kind in "SP":
            self._started = kind == "S"
        return struct.pack(">4I", *self._controller.version) if kind == "v" else b"\x01"


class Dashboard(Session):
    """Port 29999."""

    greeting = b"Connected: Universal Robots Dashboard Server\n"

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller

    def answer(self, line: str) -> str:
        """Act on a command, or answer a question."""
        controller, request = self._controller, line.strip()
        actions = {"stop": controller.stop_from_dashboard, "pause": controller.pause, "play": controller.resume}
        actions.get(request, str)()
        answers = {
            "stop": "Stopped",
            "pause": "Pausing program",
            "play": "Starting program",
            "PolyscopeVersion": f"URSoftware {'.'.join(map(str, controller.version))} (emulated)",
            "get serial number": "20195500000",
        }
        if controller.version >= FIRST_TO_TELL_REMOTE:
            answers["is in remote control"] = str(controller.remote).lower()
        return answers.get(request, f"could not understand: '{request}'") + "\n"


class Script(Session):
    """Port 30003. The text is not run: any whole program is taken to be ur_rtde's control script."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller

    def answer(self, line: str) -> str:
        """Start the program at its last line. There is no reply."""
        if line.rstrip() == "end":
            self._controller.start_program()
        return ""


class Robotiq(Session):
    """Port 63352."""

    def __init__(self, controller: Controller, registers: GripperRegisters) -> None:
        super().__init__()
        self._controller, self._registers = controller, registers

    def answer(self, line: str) -> str:
        """The gripper has no power during an emergency stop."""
        return self._registers.answer(line, powered=self._controller.safety != EMERGENCY_STOP)


def _frame(kind: int, body: bytes) -> bytes:
    return HEADER.pack(HEADER.size + len(body), kind) + body
