"""The life of an arm process. The bridge node starts it with the descriptors of the board and of a pipe."""

import gc
import os
import signal
import sys
from multiprocessing.connection import Connection

from prism_bridge.arms.board import Board
from prism_bridge.arms.link import Link
from prism_bridge.arms.stream import DEADMAN, Order, Stream, describe
from prism_core.limits import Limits


def connect(order: Order) -> Link:
    if order.address is None:
        from prism_bridge.arms.ros2_control import Ros2ControlLink

        return Ros2ControlLink(order.settings)
    from prism_bridge.arms.rtde import RtdeLink

    acceleration = Limits.for_stopping(order.settings).rates[1].max()
    return RtdeLink(
        order.address, order.settings.cell.arms[order.arms[0]], order.settings.bridge.timeout_s, acceleration
    )


def main() -> None:
    signal.alarm(DEADMAN)
    board, bridge = Board(int(sys.argv[1])), Connection(int(sys.argv[2]))
    order, link = bridge.recv(), None
    signal.signal(signal.SIGTERM, lambda *_: board.call_stop(order.arms[0], "an arm process was told to end"))
    try:
        link = connect(order)
        gc.freeze()
        Stream(order, link, board, bridge).run()
    except Exception as error:  # ur_rtde raises whatever its C++ throws
        board.call_stop(order.arms[0], describe(order.arms, error))
    try:
        signal.alarm(2)
        if link:
            link.release()
    finally:
        os._exit(0)  # the client's destructors may block for minutes


main()
