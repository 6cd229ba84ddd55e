"""What a controller's software must be and offer. ur_rtde reports each lack as something else, or not at all."""

import socket
import struct

from prism_bridge.arms.link import LinkError

RTDE = 30004
SERVICES = {RTDE: "RTDE", 29999: "Dashboard Server", 30003: "Real-Time Client Interface"}
OLDEST, FIRST_SWITCHES, POLYSCOPE_X = (5, 6), (5, 10), (10, 0)
TIMEOUT = 1.0  # s
TO_ENABLE = "Settings > Security > Services"


def version_of(address: str) -> tuple[int, int]:
    """Major and minor, by RTDE, which every version has. Raises LinkError."""
    try:
        with socket.create_connection((address, RTDE), TIMEOUT) as connection, connection.makefile("rb") as replies:
            connection.sendall(struct.pack(">HB", 3, ord("v")))
            size, kind = struct.unpack(">HB", replies.read(3))
            while kind != ord("v"):  # a text message may come first
                replies.read(size - 3)
                size, kind = struct.unpack(">HB", replies.read(3))
            return struct.unpack(">2I", replies.read(8))
    except (OSError, struct.error):
        raise LinkError(
            f"RTDE does not answer at {address}:{RTDE}. Check the address and the power. "
            f"From PolyScope 5.10 it is a service that may be switched off: see {TO_ENABLE}"
        ) from None


def supported(version: tuple[int, int]) -> bool:
    return OLDEST <= version < POLYSCOPE_X


def check(address: str, version: tuple[int, int]) -> None:
    """Raises LinkError unless PRISM can take control of this controller."""
    named = "{}.{}".format(*version)
    if version >= POLYSCOPE_X:
        raise LinkError(
            f"it runs PolyScope X ({named}), which has no dashboard server to stop a paused program: "
            "use PolyScope 5, or hardware:=ros2_control"
        )
    if version < OLDEST:
        raise LinkError(f"it runs PolyScope {named}, which cannot say whether it is in remote control: 5.6 is needed")
    if shut := " and ".join(f"{name} (port {port})" for port, name in SERVICES.items() if not _open(address, port)):
        cause = f"enable it under {TO_ENABLE}" if version >= FIRST_SWITCHES else "is a firewall in the way?"
        raise LinkError(f"its PolyScope {named} does not serve the {shut}: {cause}")


def _open(address: str, port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(TIMEOUT)
        return probe.connect_ex((address, port)) == 0
