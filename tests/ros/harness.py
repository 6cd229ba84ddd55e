"""Starts nodes as processes, and talks to them as a user's node would."""

import gc
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack

import rclpy
from geometry_msgs.msg import PoseStamped
from prism_msgs.action import RunTask
from prism_msgs.msg import BridgeState, PlannerStatus, Verdict
from prism_msgs.srv import SetGripper
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger

from prism_core import ros_names
from prism_core.process import PROFILE, keep_discovery_on_this_host

PATIENCE = 150  # s; only a failing test waits this long
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def pose_at(x, y, z, frame="cell"):
    message = PoseStamped()
    message.header.frame_id = frame
    message.pose.position.x, message.pose.position.y, message.pose.position.z = float(x), float(y), float(z)
    return message


class Lab:
    """Some nodes, and a client of theirs, on loopback in a ROS domain of their own."""

    def __init__(self, logs, domain):
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        os.environ.pop(PROFILE, None)
        keep_discovery_on_this_host()
        os.environ["ROS_LOG_DIR"] = os.environ["XDG_STATE_HOME"] = str(logs)
        self.logs, self.domain, self.processes, self.heard = logs, domain, {}, defaultdict(list)
        gc.freeze()  # a full sweep would hold the mocks up for longer than the bridge waits
        self.context = rclpy.Context()
        self.context.init(domain_id=domain)
        self.node = rclpy.create_node("test_client", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.action = ActionClient(self.node, RunTask, ros_names.RUN_TASK)
        self._clients, self._listeners = {}, {}
        for name in (ros_names.ARM, ros_names.STOP, ros_names.ACTIVATE):
            self.client(name)
        self.client(ros_names.GRIPPER, SetGripper)
        self.listen(PlannerStatus, ros_names.PLANNER_STATUS)
        self.listen(Verdict, ros_names.SIM_VERDICT, LATCHED)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        names = sorted(self.processes, key=lambda name: name == "emulator")  # which must outlast the bridge's stop
        for name in set(names) - {"emulator"}:
            self.processes[name].send_signal(signal.SIGCONT)
            self.processes[name].send_signal(signal.SIGINT)
        with ExitStack() as ending:  # so that one that fails to end leaves no other behind, on the fixed ports
            ending.callback(self.context.shutdown)
            for name in reversed(names):
                ending.callback(self.end, name)
        for name in names:
            print(f"--- {name}\n{self.log(name)[-3000:]}")

    @property
    def environment(self):
        return os.environ | {"ROS_DOMAIN_ID": str(self.domain)}

    def listen_once(self, kind, topic):
        """What is latched there, once it has come."""
        heard = self.heard[topic] if topic in self._listeners else self.listen(kind, topic, LATCHED)
        return heard and heard[-1]

    def listen(self, kind, topic, qos=100):
        self._listeners[topic] = self.node.create_subscription(kind, topic, self.heard[topic].append, qos)
        return self.heard[topic]

    def deafen(self, topic):
        self.node.destroy_subscription(self._listeners.pop(topic))
        self.heard[topic].clear()

    def start(self, name, *command, **parameters):
        """`command` follows `python`."""
        arguments = [part for key, value in parameters.items() for part in ("-p", f"{key}:={value}")]
        with (self.logs / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, *map(str, command), "--ros-args", *arguments],
                env=self.environment,
                stdout=log,
                stderr=log,
            )
        return self.processes[name]

    def end(self, name):
        process = self.processes[name]
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGINT)
        try:
            return process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            raise

    def log(self, name):
        return (self.logs / f"{name}.log").read_text()

    def wait(self, condition, seconds=PATIENCE):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            for name, process in self.processes.items():
                assert process.poll() not in (1, 2), f"{name} has failed:\n{self.log(name)}"
            self.executor.spin_once(timeout_sec=0.02)
        return value

    def rest(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end)

    def answer(self, future):
        self.wait(future.done)
        return future.result()

    def client(self, name, kind=Trigger):
        """Best made before its server starts: a server drops its answer to a client that it has not discovered yet."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
        return self._clients[name]

    def call(self, name, kind=Trigger, **request):
        client = self.client(name, kind)
        self.wait(client.service_is_ready)
        return self.answer(client.call_async(kind.Request(**request)))

    def next(self, kind, topic, until=lambda message: True):
        """The next message that meets a condition."""
        messages = []
        subscription = self.node.create_subscription(kind, topic, messages.append, 1)
        self.wait(lambda: messages and until(messages[-1]))
        self.node.destroy_subscription(subscription)
        return messages[-1]

    def state(self, until=lambda state: True):
        return self.next(BridgeState, ros_names.BRIDGE_STATE, until)

    def begin(self, task="", goal=None, on_feedback=None):
        self.state()
        self.wait(self.action.server_is_ready)
        self.heard[ros_names.PLANNER_STATUS].clear()
        self.heard[ros_names.SIM_VERDICT].clear()
        request = RunTask.Goal(task=task, goal=goal or PoseStamped())
        return self.answer(self.action.send_goal_async(request, on_feedback))

    def result(self, handle):
        return self.answer(handle.get_result_async()).result

    def run(self, task="", goal=None):
        return self.result(self.begin(task, goal))

    def verdict(self):
        return self.wait(lambda: self.heard[ros_names.SIM_VERDICT])[-1]

    @property
    def statuses(self):
        return self.heard[ros_names.PLANNER_STATUS]

    def wait_for_phase(self, phase, cycles=1):
        self.wait(lambda: sum(status.phase == phase for status in self.statuses) >= cycles)
