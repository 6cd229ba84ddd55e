"""Steps the plant in real time under two emulated controllers, and plays the motion capture system."""

import selectors
import time

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Header, String

from prism_bridge.arms.fleet import EMULATED
from prism_bringup.emulator import faults
from prism_bringup.emulator.controller import Controller
from prism_bringup.emulator.gripper import GripperRegisters
from prism_bringup.emulator.host import Host
from prism_bringup.emulator.operator import Operator
from prism_bringup.stage import Stage
from prism_core import process, ros_names
from prism_core.errors import InputError
from prism_core.observation import ArmState
from prism_core.pose import Floats
from prism_core.robot.tools import GripperCommand
from prism_core.robot.ur import JOINT_NAMES
from prism_core.safety.supervisor import WATCH_TICKS
from prism_core.spline import TICK, TICKS_PER_PERIOD

BURST = 2  # ticks at each waking, which costs more than a tick does
TRUE_JOINTS, HELD = "/prism/emulator/joints", "/prism/emulator/payload_held"
WRIST_FORCE, PEAK_FORCE = "/prism/emulator/wrist_force", "/prism/emulator/peak_force"  # the larger of the two, N
INJECTED = "/prism/emulator/injected"  # when each fault struck, with its line as the frame


class Emulator:
    def __init__(self, node: Node) -> None:
        self._node, self._stage, self._selector = node, Stage(node), selectors.SelectSelector()
        self._trial, self._executor = self._stage.trial, SingleThreadedExecutor()
        self._executor.add_node(node)
        self._interval = TICK / ros_names.real_time_factor(node)
        grippers = {arm: GripperRegisters(each) for arm, each in self._trial.plant.grippers.items()}
        tools = self._stage.task.scene.tools.each
        self._hosts = [
            Host(EMULATED[index], Controller(arm.origins, tools[index].mass), grippers.get(index), self._selector)
            for index, arm in enumerate(self._stage.task.settings.cell.arms)
        ]
        self._operator = Operator(node, self._stage)
        self._joints = node.create_publisher(JointState, TRUE_JOINTS, 100)
        kinds = {HELD: Bool, WRIST_FORCE: Float64, PEAK_FORCE: Float64}
        self._truths = {topic: node.create_publisher(kind, topic, 1) for topic, kind in kinds.items()}
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._injected = node.create_publisher(Header, INJECTED, latched)
        node.create_subscription(String, ros_names.EMULATOR_FAULT, self._on_fault, 10)
        node.get_logger().info(f"emulating `{self._stage.task.name}` on {' and '.join(EMULATED)}")

    def run(self) -> None:
        ending, epoch = process.settle_in(), time.monotonic()
        while not ending():
            due = epoch + (self._trial.tick + BURST) * self._interval
            time.sleep(max(0, due - time.monotonic()))
            for key, _ in self._selector.select(0):
                key.data()
            late = int((time.monotonic() - due) / self._interval)
            for ticks_left in reversed(range(BURST)):
                self._step(late + ticks_left, quiet=late > BURST)
                if self._trial.tick % WATCH_TICKS == 0:
                    self._publish(due - ticks_left * self._interval + time.time() - time.monotonic())
                    self._executor.spin_once(timeout_sec=0)
            for host in self._hosts:
                host.flush()

    def _step(self, behind: int, quiet: bool) -> None:
        trial, hosts = self._trial, self._hosts
        velocity = np.concatenate([host.controller.step(behind) for host in hosts]) + self._operator.push()
        grippers = tuple(host.gripper.command() if host.gripper else GripperCommand.KEEP for host in hosts)
        trial.step(velocity, grippers, judged=False)
        for host, angles, speeds in zip(
            hosts, trial.plant.angles.reshape(2, 6), trial.plant.velocity.reshape(2, 6), strict=True
        ):
            host.controller.measure(angles, speeds)
        if trial.tick % WATCH_TICKS == 0 or trial.tick == 1:
            for host, wrench in zip(hosts, self._contact(trial.arms), strict=True):
                host.controller.measure_tool(wrench)
        for arm, host in enumerate(hosts):
            if not quiet or trial.tick % WATCH_TICKS == 0:  # to catch up, it leaves out what a client would skip
                host.stream()
            # In the order sent. When each arrives is up to the scheduler, and says nothing about the bridge.
            if len(commanded := host.controller.commanded) > TICKS_PER_PERIOD:
                trial.judge_commands(np.pad(commanded, ((0, 0), (6 * arm, 6 - 6 * arm))))
                del commanded[:-2]

    def _publish(self, now: float) -> None:
        self._stage.publish(now)
        self._operator.publish(now)
        if self._joints.get_subscription_count():
            arms = self._trial.arms
            message = JointState(name=JOINT_NAMES, position=arms.position.tolist(), velocity=arms.velocity.tolist())
            message.header.stamp = Time(nanoseconds=round(1e9 * now)).to_msg()
            self._joints.publish(message)
        if any(each.get_subscription_count() for each in self._truths.values()):
            judge, force = self._trial.judge, self._contact(self._trial.plant.arms())[:, :3]
            self._truths[HELD].publish(Bool(data=judge.airborne))
            self._truths[WRIST_FORCE].publish(Float64(data=np.linalg.norm(force, axis=1).max()))
            self._truths[PEAK_FORCE].publish(Float64(data=judge.peak_force))

    def _contact(self, arms: ArmState) -> Floats:
        """(2, 6) the wrenches less the tools' weight."""
        scene, wrenches = self._stage.task.scene, arms.wrenches.copy()
        wrenches[:, :3] = scene.tools.contact_force(scene.flanges(arms.position), wrenches[:, :3])
        return wrenches

    def _on_fault(self, message: String) -> None:
        try:
            faults.inject(message.data, self._hosts, self._stage, self._operator)
        except InputError as error:
            self._node.get_logger().error(str(error))
        else:
            self._injected.publish(Header(stamp=Time(nanoseconds=time.time_ns()).to_msg(), frame_id=message.data))


def main() -> None:
    with process.running(rclpy):
        Emulator(Node("prism_emulator", start_parameter_services=False)).run()
