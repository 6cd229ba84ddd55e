"""How a node's process begins, spins and ends. rclpy is passed in, since this package imports no ROS."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prism_core.errors import InputError

RANGE, PROFILE = "ROS_AUTOMATIC_DISCOVERY_RANGE", "FASTRTPS_DEFAULT_PROFILES_FILE"
USERS_OWN = (PROFILE, "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")
MAX_BACKLOG = 100  # callbacks
ENDING = (signal.SIGINT, signal.SIGTERM)


def keep_discovery_on_this_host() -> None:
    """Call before `rclpy.init`. ROS's own set-up script chooses SUBNET, so that value is not taken as the user's."""
    chosen = os.environ.get("PRISM_DISCOVERY_RANGE")
    if not chosen and os.environ.get(RANGE, "") in ("", "SUBNET", "LOCALHOST"):
        chosen = "LOCALHOST"
        fast_dds = "fastrtps" in (os.environ.get("RMW_IMPLEMENTATION") or "fastrtps")
        if fast_dds and not any(map(os.environ.get, USERS_OWN)):
            chosen, os.environ[PROFILE] = "SYSTEM_DEFAULT", str(Path(__file__).with_name("loopback.xml"))
    os.environ[RANGE] = chosen or os.environ[RANGE]


@contextmanager
def running(rclpy: Any) -> Iterator[None]:
    """With rclpy started. Bad input ends the process with one message and status 2."""
    for number in ENDING:  # Python's KeyboardInterrupt can be lost inside a compiler or a finaliser
        signal.signal(number, signal.SIG_DFL)
    keep_discovery_on_this_host()
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    try:
        yield
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        rclpy.try_shutdown()


def settle_in() -> Callable[[], bool]:
    """Call before the main loop. Returns a test of whether Ctrl-C or SIGTERM has come since."""
    # The collector's full sweep would otherwise come in mid-motion, and take longer than the arms wait for a heartbeat.
    gc.collect()
    gc.freeze()
    signals: list[int] = []
    for number in ENDING:
        signal.signal(number, lambda number, _: signals.append(number))
    return lambda: bool(signals)


def spin_until_idle(executor: Any, timeout: type[Exception], patience: float = 0) -> None:
    """Take every message that has piled up, so that what follows starts from the newest.

    A pass of the executor takes one message a topic, and ends in `timeout` whether or not there are more.
    """
    worked = False
    for number in range(MAX_BACKLOG):
        try:
            task, _, _ = executor.wait_for_ready_callbacks(timeout_sec=0 if number else patience)
        except timeout:
            if not worked and number:
                return
            worked = False
        else:
            task()
            task.result()  # raises what the callback raised
            worked = True
