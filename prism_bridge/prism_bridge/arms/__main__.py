"""The life of an arm process. The bridge node starts it with the descriptors of shared memory and a pipe."""

import gc
import os
import signal
import sys
from multiprocessing.connection import Connection

from prism_bridge.arms.interface import HardwareInterface
from prism_bridge.arms.shared_memory import SharedMemory
from prism_bridge.arms.stream import DEADMAN, Setup, Stream


def connect(setup: Setup) -> HardwareInterface:
    """Only the library that is needed gets loaded."""
    if setup.address is None:
        from prism_bridge.arms.ros2_control import Ros2ControlInterface

        return Ros2ControlInterface(setup.settings)
    from prism_bridge.arms.rtde import RtdeInterface

    return RtdeInterface(setup.address, setup.settings, setup.arms[0])


def main() -> None:
    """Serve until the first stop, leave the arms at rest, and end."""
    signal.alarm(DEADMAN)
    bridge, hardware = Connection(int(sys.argv[2])), None
    setup: Setup = bridge.recv()
    memory = SharedMemory([arm.joints for arm in setup.settings.cell.robot.arms], int(sys.argv[1]))
    signal.signal(signal.SIGTERM, lambda *_: memory.call_stop(setup.arms[0], "an arm process was told to end"))
    try:
        hardware = connect(setup)
        gc.freeze()
        Stream(setup, hardware, memory, bridge).run()
    except Exception as error:  # ur_rtde raises whatever its C++ throws
        memory.call_stop(setup.arms[0], setup.describe(error))
    try:
        signal.alarm(2)
        if hardware:
            hardware.release()
    finally:
        os._exit(0)  # the client's destructors may block for minutes


main()
