"""Steps the plant in real time under emulated controllers, and plays the motion capture system."""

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

from prism_bridge.addresses import addresses
from prism_bringup.emulator import faults
from prism_bringup.emulator.controller import Controller
from prism_bringup.emulator.gripper import GripperRegisters
from prism_bringup.emulator.host import Host
from prism_bringup.emulator.operator import Operator
from prism_bringup.sim_world import SimWorld
from prism_core import process, ros_names
from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.observation import ArmState
from prism_core.pose import Floats
from prism_core.robot.tools import GripperCommand
from prism_core.safety.supervisor import WATCH_TICKS
from prism_core.spline import TICK, TICKS_PER_PERIOD

BURST = 2  # ticks at each waking, which costs more than a tick does
TRUE_JOINTS = "/prism/emulator/joints"
HELD = "/prism/emulator/{}_held"  # for each object, by its name
WRIST_FORCE, PEAK_FORCE = "/prism/emulator/wrist_force", "/prism/emulator/peak_force"  # the largest of any arm, N
INJECTED = "/prism/emulator/injected"  # when each fault struck, with its line as the frame


class Emulator:
    """A controller for each arm, on loopback. Raises InputError for an arm that is no UR."""

    def __init__(self, node: Node) -> None:
        self._node, self._world, self._selector = node, SimWorld(node), selectors.SelectSelector()
        self._trial, self._executor = self._world.trial, SingleThreadedExecutor()
        self._executor.add_node(node)
        self._interval = TICK / ros_names.real_time_factor(node)
        grippers = {arm: GripperRegisters(each) for arm, each in self._trial.plant.grippers.items()}
        task, self._robot = self._world.task, self._world.task.scene.robot
        served = addresses(task.settings, "emulated", task.scene.tools)
        self._hosts = [
            Host(served[index], Controller(arm.model, tool.mass), grippers.get(index), self._selector)
            for index, (arm, tool) in enumerate(zip(self._robot.arms, task.scene.tools.each, strict=True))
        ]
        self._limits, self._stop_limits = Limits.of(task.settings), Limits.for_stopping(task.settings)
        self._operator = Operator(node, self._world)
        self._joints = node.create_publisher(JointState, TRUE_JOINTS, 100)
        kinds = {HELD.format(name): Bool for name in task.scene.objects} | {WRIST_FORCE: Float64, PEAK_FORCE: Float64}
        self._truths = {topic: node.create_publisher(kind, topic, 1) for topic, kind in kinds.items()}
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._injected = node.create_publisher(Header, INJECTED, latched)
        node.create_subscription(String, ros_names.EMULATOR_FAULT, self._on_fault, 10)
        node.get_logger().info(f"emulating `{task.name}` on {' and '.join(served)}")

    def run(self) -> None:
        """Step and serve until told to end."""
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
        angles, speeds = trial.plant.angles, trial.plant.velocity
        for host, part in zip(hosts, self._robot.slices, strict=True):
            host.controller.measure(angles[part], speeds[part])
        if trial.tick % WATCH_TICKS == 0 or trial.tick == 1:
            for host, wrench in zip(hosts, self._contact(trial.arms), strict=True):
                host.controller.measure_tool(wrench)
        for host, part in zip(hosts, self._robot.slices, strict=True):
            if not quiet or trial.tick % WATCH_TICKS == 0:  # to catch up, it leaves out what a client would skip
                host.stream()
            # In the order sent. When each arrives is up to the scheduler, and says nothing about the bridge.
            if len(commanded := host.controller.commanded) > TICKS_PER_PERIOD:
                self._judge(np.pad(commanded, ((0, 0), (part.start, self._robot.joints - part.stop))))
                del commanded[:-2]

    def _judge(self, commands: Floats) -> None:
        # The controllers hear of a fault only by its braking, which comes before the planner can give the reason.
        if self._limits.use(commands).max() > 1 >= self._stop_limits.use(commands).max():
            self._trial.fail("stopped: commands were over `limits` and within `stop_limits`, as after a fault")
        self._trial.judge_commands(commands)

    def _publish(self, now: float) -> None:
        self._world.publish(now)
        self._operator.publish(now)
        if self._joints.get_subscription_count():
            arms = self._trial.arms
            names = list(self._robot.joint_names)
            message = JointState(name=names, position=arms.position.tolist(), velocity=arms.velocity.tolist())
            message.header.stamp = Time(nanoseconds=round(1e9 * now)).to_msg()
            self._joints.publish(message)
        if any(each.get_subscription_count() for each in self._truths.values()):
            judge, force = self._trial.judge, self._contact(self._trial.plant.arms())[:, :3]
            for name, each in judge.truth(self._trial.goal).objects.items():
                self._truths[HELD.format(name)].publish(Bool(data=bool(each.held_by) and not each.on_table))
            self._truths[WRIST_FORCE].publish(Float64(data=np.linalg.norm(force, axis=1).max()))
            self._truths[PEAK_FORCE].publish(Float64(data=judge.peak_force))

    def _contact(self, arms: ArmState) -> Floats:
        """(arms, 6) the wrenches less the tools' weight."""
        scene, wrenches = self._world.task.scene, arms.wrenches.copy()
        wrenches[:, :3] = scene.tools.contact_force(scene.flanges(arms.position), wrenches[:, :3])
        return wrenches

    def _on_fault(self, message: String) -> None:
        try:
            faults.inject(message.data, self._hosts, self._world, self._operator)
        except InputError as error:
            self._node.get_logger().error(str(error))
        else:
            self._injected.publish(Header(stamp=Time(nanoseconds=time.time_ns()).to_msg(), frame_id=message.data))


def main() -> None:
    """Run the emulator's node."""
    with process.running(rclpy):
        Emulator(Node("prism_emulator", start_parameter_services=False)).run()
