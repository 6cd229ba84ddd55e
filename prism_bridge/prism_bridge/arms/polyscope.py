"""What a controller's software must be and offer. ur_rtde reports each lack as something else, or not at all."""

import socket
import struct

import numpy as np

from prism_bridge.arms.interface import HardwareError
from prism_core.pose import Pose
from prism_core.robot.kinematics import Chain
from prism_core.robot.model import Model

RTDE = 30004
SERVICES = {RTDE: "RTDE", 29999: "Dashboard Server", 30003: "Real-Time Client Interface"}
OLDEST, FIRST_SWITCHES, POLYSCOPE_X = (5, 6), (5, 10), (10, 0)
TIMEOUT = 1.0  # s
TO_ENABLE = "Settings > Security > Services"


def controller_chain(model: Model) -> Chain:
    """A UR's kinematics as its controller reports them: from a base frame that is half a turn from base_link."""
    return Chain(Pose.at(yaw=np.pi), model.origins, model.flange.pose)


def version_of(address: str) -> tuple[int, int]:
    """Major and minor, by RTDE, which every version has. Raises HardwareError."""
    try:
        with socket.create_connection((address, RTDE), TIMEOUT) as connection, connection.makefile("rb") as replies:
            connection.sendall(struct.pack(">HB", 3, ord("v")))
            size, kind = struct.unpack(">HB", replies.read(3))
            while kind != ord("v"):  # a text message may come first
                replies.read(size - 3)
                size, kind = struct.unpack(">HB", replies.read(3))
            return struct.unpack(">2I", replies.read(8))
    except (OSError, struct.error):
        raise HardwareError(
            f"RTDE does not answer at {address}:{RTDE}. Check the address and the power. "
            f"From PolyScope 5.10 it is a service that may be switched off: see {TO_ENABLE}"
        ) from None


def supported(version: tuple[int, int]) -> bool:
    """Whether PRISM can take control of a controller of this version."""
    return OLDEST <= version < POLYSCOPE_X


def check(address: str, version: tuple[int, int]) -> None:
    """Raises HardwareError unless PRISM can take control of this controller."""
    named = "{}.{}".format(*version)
    if version >= POLYSCOPE_X:
        raise HardwareError(
            f"it runs PolyScope X ({named}), which has no dashboard server to stop a paused program: "
            "use PolyScope 5, or hardware:=ros2_control"
        )
    if version < OLDEST:
        raise HardwareError(
            f"it runs PolyScope {named}, which cannot say whether it is in remote control: 5.6 is needed"
        )
    if shut := " and ".join(f"{name} (port {port})" for port, name in SERVICES.items() if not _open(address, port)):
        cause = f"enable it under {TO_ENABLE}" if version >= FIRST_SWITCHES else "is a firewall in the way?"
        raise HardwareError(f"its PolyScope {named} does not serve the {shut}: {cause}")


def _open(address: str, port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(TIMEOUT)
        return probe.connect_ex((address, port)) == 0
