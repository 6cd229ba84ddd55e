"""One controller's sockets. Nothing here blocks, so that one thread serves every arm and steps the plant."""

import selectors
import socket
import struct
from collections.abc import Callable
from functools import partial

from prism_bringup.emulator import protocols
from prism_bringup.emulator.controller import Controller
from prism_bringup.emulator.gripper import GripperRegisters
from prism_core.errors import InputError

PORTS = {"rtde": 30004, "dashboard": 29999, "script": 30003, "urcap": 63352}


class Host:
    """Serves a controller's ports on one address.

    Attributes:
        stalled: While true, nothing is sent and whatever comes is lost, though the connections stay open.
    """

    def __init__(
        self, address: str, controller: Controller, gripper: GripperRegisters | None, selector: selectors.BaseSelector
    ) -> None:
        self.controller = controller
        self.gripper, self.stalled, self._selector = gripper, False, selector
        self._sessions: dict[socket.socket, protocols.Session] = {}
        self._unsent: dict[socket.socket, bytes] = {}
        self._address, self._listeners = address, dict[str, socket.socket]()
        self._services: dict[str, Callable[[], protocols.Session]] = {
            "rtde": partial(protocols.Rtde, controller),
            "dashboard": partial(protocols.Dashboard, controller),
            "script": partial(protocols.Script, controller),
        }
        if gripper:
            self._services["urcap"] = partial(protocols.Robotiq, controller, gripper)
        self.switch_all_on()

    def switch_all_on(self) -> None:
        """Listen on each of its ports. Raises InputError if one is taken."""
        for name in self._services.keys() - self._listeners.keys():
            try:
                self._listeners[name] = listener = socket.create_server((self._address, PORTS[name]))
            except OSError as error:
                raise InputError(
                    f"cannot listen on {self._address}:{PORTS[name]}: {error.strerror}. Is an emulator running?"
                ) from None
            self._selector.register(listener, selectors.EVENT_READ, partial(self._accept, name))

    def switch_off(self, name: str) -> None:
        """One of PORTS refuses connections from now on, and drops those that it has."""
        if listener := self._listeners.pop(name, None):
            self._selector.unregister(listener)
            listener.close()
        for connection in [each for each in self._sessions if each.getsockname()[1] == PORTS[name]]:
            self._close(connection)

    def stream(self) -> None:
        """Queue this tick's state for each client that has asked for it."""
        outputs = self.controller.outputs()
        for connection, session in self._sessions.items():
            self._unsent[connection] = self._unsent.get(connection, b"") + session.stream(outputs)

    def flush(self) -> None:
        """Send what `stream` has queued."""
        while self._unsent:
            self._send(*self._unsent.popitem())

    def drop_connections(self) -> None:
        """Close every connection. It goes on listening."""
        for connection in list(self._sessions):
            self._close(connection)

    def _accept(self, name: str) -> None:
        connection, _ = self._listeners[name].accept()
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._sessions[connection] = self._services[name]()
        self._selector.register(connection, selectors.EVENT_READ, partial(self._receive, connection))
        self._send(connection, self._sessions[connection].greeting)

    def _receive(self, connection: socket.socket) -> None:
        try:
            if not (data := connection.recv(65536)):
                raise ConnectionResetError
            if not self.stalled:
                self._send(connection, self._sessions[connection].receive(data))
        except (OSError, ValueError, IndexError, struct.error):  # gone, or not speaking the protocol
            self._close(connection)

    def _send(self, connection: socket.socket, data: bytes) -> None:
        try:
            if data and not self.stalled:
                connection.sendall(data)
        except OSError:  # like a real controller, it drops a client that does not keep up
            self._close(connection)

    def _close(self, connection: socket.socket) -> None:
        if self._sessions.pop(connection, None):
            self._selector.unregister(connection)
            connection.close()
