"""The emulated cell as tests and benchmarks use it: its faults, and its true joints."""

import time
from itertools import count
from pathlib import Path

import numpy as np
import psutil
from rclpy.node import NodeNameNonExistentError
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String

from harness import LATCHED
from prism_bringup.emulator.node import INJECTED, TRUE_JOINTS
from prism_bringup.launching import nodes
from prism_core import ros_names
from prism_core.settings.sections import MotionLimits
from prism_core.settings_file import load_settings
from prism_planner.tasks.registry import load_task

PACE = 0.5  # of real time, in tests
# A busy machine can hold the emulator up for the default timeout, and the bridge then rightly finds its state stale.
# The fault matrix, whose stop times depend on that timeout, has another pace and keeps the default.
PATIENT = "bridge: {timeout_s: 0.3}"
STILL = 0.01  # rad/s
FULL_SPEED = MotionLimits().model_dump_json(exclude={"position"})  # unless stated, hardware gets a first run's limits
BRIDGES = count()


def arm_processes(bridge):
    return [each for each in psutil.Process(bridge.pid).children() if not gone(each)]


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Cell:
    """The emulator, and with `launch` arguments also the other nodes that the launch file would start."""

    def __init__(self, lab, task="ball", pace=1.0, launch=None, files=()):
        self.lab, self.pace, self.joints = lab, pace, []
        # Stamps are on the wall clock, so a slowed plant's poses may be older by as much.
        config = lab.logs / "paced.yaml"
        paced = f"objects: {{payload: {{max_age_s: {0.15 / pace}}}}}\nlimits: {FULL_SPEED}"
        config.write_text(f"{paced}\n{PATIENT}" if pace == PACE else paced)
        self.files = [*files, config]
        self.joint_subscription = lab.node.create_subscription(JointState, TRUE_JOINTS, self.joints.append, 500)
        self._faults = lab.node.create_publisher(String, ros_names.EMULATOR_FAULT, 10)
        self._injected = lab.listen(Header, INJECTED, LATCHED)
        given = {"task": task, "config": ":".join(map(str, self.files)), "real_time_factor": str(pace)}
        specs = nodes(hardware="emulated", **given, **launch or {})
        self._specs = {spec.name.removeprefix("prism_"): spec for spec in specs if spec.package is None}
        for name in self._specs.keys() - {"emulator"} if launch is not None else ():
            lab.start(name, *self._specs[name].arguments, **self._specs[name].parameters)
        self.settings = load_settings(self.files)
        self.scene = load_task(task, self.settings).scene
        self.start_emulator()

    def start_emulator(self):
        self.lab.start("emulator", *self._specs["emulator"].arguments, **self._specs["emulator"].parameters)
        self.catch_up()
        self.lab.wait(self._faults.get_subscription_count)

    def start_bridge(self):
        """Through a wrapper that lets a signal step the system clock, as the bridge sees it."""
        # By a name of its own, since a killed bridge lingers in the graph, and what is sent to that one is lost.
        name, node = f"prism_bridge_{next(BRIDGES)}", self.lab.node
        command = Path(__file__).with_name("clock_jumping_bridge.py"), "--ros-args", "-r", f"__node:={name}", "--"
        self.lab.start("bridge", *command, **self._specs["bridge"].parameters)

        def found():
            try:  # the last that it makes
                return ros_names.ACTIVATE in dict(node.get_service_names_and_types_by_node(name, "/"))
            except NodeNameNonExistentError:
                return False

        self.lab.wait(found)

    def inject(self, fault):
        """Returns once it has struck, with the time at which it did."""
        sent = time.time()
        self._faults.publish(String(data=fault))
        struck = self._injected
        self.lab.wait(lambda: struck and ros_names.seconds(struck[-1].stamp) > sent)
        return ros_names.seconds(struck[-1].stamp)

    def activate(self):
        self.lab.state()
        response = self.lab.call(ros_names.ACTIVATE)
        assert response.success, response.message

    def arm(self):
        self.lab.state(lambda state: state.at_rest)
        self.wait_for_rest()
        response = self.lab.call(ros_names.ARM)
        assert response.success, response.message
        self.arm_processes = arm_processes(self.lab.processes["bridge"])
        del self.joints[:-30]  # or the collector's sweeps would grow long enough to make a plan late

    def catch_up(self):
        """Take the joint states that have piled up while the lab did not spin."""
        now = time.time()
        self.lab.wait(lambda: self.joints and ros_names.seconds(self.joints[-1].header.stamp) > now)

    def speed(self):
        return abs(np.array(self.joints[-1].velocity)).max()

    def wait_for_motion(self, speed=5 * STILL):
        self.catch_up()
        self.lab.wait(lambda: self.speed() > speed)

    def wait_for_rest(self):
        self.catch_up()
        self.lab.wait(
            lambda: len(self.joints) > 15 and abs(np.array([each.velocity for each in self.joints[-15:]])).max() < STILL
        )

    def since(self, moment):
        """The plant's seconds after `moment`, positions and velocities, from the plant itself, up to now."""
        self.catch_up()
        rows = [each for each in self.joints if ros_names.seconds(each.header.stamp) >= moment]
        times = np.array([ros_names.seconds(each.header.stamp) - moment for each in rows])
        return self.pace * times, np.array([each.position for each in rows]), np.array([each.velocity for each in rows])

    def stop_after(self, moment):
        """Wait for rest. Returns how long it took, s, and by how much the tools' distance changed meanwhile, m."""
        self.wait_for_rest()
        times, positions, velocities = self.since(moment)
        moving = times[abs(velocities).max(axis=1) >= STILL]
        return moving.max(initial=0), np.ptp(self.tools_distance(positions))

    def tools_speed(self):
        """Of the slower tip, m/s."""
        position, velocity = np.array([self.joints[-1].position, self.joints[-1].velocity])
        before, after = self.scene.tips(np.array([position, position + 1e-3 * velocity])).position
        return np.linalg.norm(after - before, axis=1).min() / 1e-3

    def tools_distance(self, angles):
        tips = self.scene.tips(angles).position
        return np.linalg.norm(tips[..., 0, :] - tips[..., 1, :], axis=-1)
