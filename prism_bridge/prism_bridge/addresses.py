"""Where each arm's controller is on the network."""

import socket

from prism_core.errors import InputError
from prism_core.robot.tools import Tools
from prism_core.settings import Settings

EMULATED = ("127.0.0.1", "127.0.0.2")


def address_of(settings: Settings, hardware: str, arm: int) -> str:
    """Resolved. The emulator's never come from the settings, so a rehearsal cannot reach a real arm."""
    if hardware == "emulated":
        return EMULATED[arm]
    field, address = f"cell.{settings.cell.sides[arm]}.address", settings.cell.arms[arm].address
    if address is None:
        raise InputError(f"{field} is not set, and has no default")
    try:
        return socket.gethostbyname(address)
    except (OSError, UnicodeError):
        raise InputError(f"{field}: no host is named {address}") from None


def addresses(settings: Settings, hardware: str, tools: Tools) -> list[str]:
    """Those that this hardware needs: under ros2_control, only a gripper's. Raises InputError if it cannot serve."""
    for arm, tool in zip(settings.cell.robot.arms, tools.each, strict=True):
        if tool.type == "franka_hand":
            raise InputError(f"cell.{arm.side}.tool: `{hardware}` speaks only to Robotiq's grippers, not a franka_hand")
        if hardware != "ros2_control" and arm.model.dh is None:
            raise InputError(
                f"cell.{arm.side}.model is read from {arm.model.name}, and `{hardware}` speaks only to UR controllers: "
                "name a UR model, or choose the hardware `ros2_control` or `sim`"
            )
    needed = [arm for arm, tool in enumerate(tools.each) if hardware != "ros2_control" or tool.has_fingers]
    found = [address_of(settings, hardware, arm) for arm in needed]
    if len(set(found)) < len(found):
        raise InputError(f"cell.left.address and cell.right.address are the same arm, {found[0]}")
    return found
