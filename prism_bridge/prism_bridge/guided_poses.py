"""Watches an arm being guided by hand, and notes each pose in which it rests. It never takes control of an arm."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy import qos
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from tf2_msgs.msg import TFMessage

from prism_bridge.arms.processes import ArmProcesses
from prism_core import process
from prism_core.errors import InputError
from prism_core.frame_tree import FrameTree
from prism_core.pose import Floats
from prism_core.robot.tools import PALM, Tools
from prism_core.settings import Settings

WANDER, DISTINCT = 0.001, 0.15  # rad: what a resting joint may wander, and how far one must have moved for a new pose
SETTLE, AVERAGE = 0.3, 0.5  # s at rest: for the tracker to catch up, and then over which its poses are averaged
SILENCE = 10.0  # s


class GuidedPoses:
    """Reads the arms' joints and a marker's poses."""

    def __init__(self, node: Node, processes: ArmProcesses, settings: Settings) -> None:
        self._node, self._processes, self._settings, self._executor = (
            node,
            processes,
            settings,
            SingleThreadedExecutor(),
        )
        self._executor.add_node(node)
        self._frames = FrameTree(settings)
        self._frames.listen(node, TFMessage, qos)

    def rests(self, arm: int, topic: str, say: Callable[[str], None]) -> Generator[tuple[Floats, Floats]]:
        """Angles (joints,), and the marker's position (3,) in the cell's frame, each time that the arm rests anew.

        The pose in which it first stands does not count: the marker may not be on it yet.
        """
        repeats_mean_lost = all(self._settings.pose_source(name).repeats_mean_lost for name in self._settings.objects)
        messages: list[PoseStamped] = []
        subscription = self._node.create_subscription(PoseStamped, topic, messages.append, qos_profile_sensor_data)
        taken = [resting := self._angles(arm)]
        say(f"fix the marker of {topic} to the tool. Then guide the arm to one pose after another, and rest in each")
        since = heard = time.monotonic()
        try:
            while True:
                count = len(messages)
                self._executor.spin_once(timeout_sec=0.02)
                angles, now = self._angles(arm), time.monotonic()
                heard = now if len(messages) > count else heard
                if now - heard > SILENCE:
                    raise InputError(f"nothing comes on {topic}: name the marker's topic with --marker")
                if abs(angles - resting).max() > WANDER:
                    resting, since = angles, now
                if now - since < SETTLE or abs(angles - np.array(taken)).max(axis=1).min() < DISTINCT:
                    messages.clear()
                elif now - since > SETTLE + AVERAGE and len(messages) >= 3:
                    seen = [self._frames.pose_of(each, SETTLE, True).position for each in messages]
                    taken.append(angles)
                    if np.ptp(seen, axis=0).any() or not repeats_mean_lost:
                        yield angles, np.median(seen, axis=0)
                    else:
                        say("the tracker repeats one pose, so it has lost the marker here: go on to another pose")
        finally:
            self._node.destroy_subscription(subscription)

    def _angles(self, arm: int) -> Floats:
        self._processes.maintain()
        while (state := self._processes.state(self._processes.memory.now())) is None:
            if trouble := self._processes.connected():
                raise InputError(trouble)
        return state.position[self._settings.cell.robot.slices[arm]]


@contextmanager
def watching(settings: Settings, hardware: str) -> Iterator[GuidedPoses]:
    """Connect to the arms for reading only, and disconnect afterwards."""
    processes = None
    process.keep_discovery_on_this_host()
    rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
    try:
        processes = ArmProcesses(settings, Tools((PALM,) * len(settings.cell.arms), grip=False), hardware, pace=1.0)
        yield GuidedPoses(Node("prism_calibrate"), processes, settings)
    finally:
        if processes:
            processes.close()
        rclpy.try_shutdown()
