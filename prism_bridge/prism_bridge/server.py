"""The bridge's ROS interface, the same for every driver."""

import secrets
import time
from collections.abc import Callable

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Vector3, Wrench, WrenchStamped
from prism_msgs.msg import BridgeState, GripperState, JointVelocityPlan
from prism_msgs.srv import SetGripper
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from prism_bridge.driver import Driver
from prism_core import process, ros_names
from prism_core.errors import InputError
from prism_core.observation import ArmState
from prism_core.plan import Plan
from prism_core.robot.tools import GripperCommand, Tools
from prism_core.safety.supervisor import NOT_ARMED, Supervisor
from prism_core.settings import Settings


class Bridge:
    """Puts a supervisor and a driver on a node."""

    def __init__(
        self,
        node: Node,
        settings: Settings,
        tools: Tools,
        driver: Driver,
        lenient: bool = False,
        refusal: str | None = None,
    ) -> None:
        """`refusal` says why these arms may never be armed."""
        self.node, self.driver, self._refusal = node, driver, refusal
        # A token that no recording can hold: no replayed plan is ever taken.
        self.supervisor = Supervisor(settings, tools, 1 + secrets.randbits(48), lenient)
        self._grippers_unread = any(tool.has_fingers for tool in tools.each)
        self._planners, self._names = 0, list(settings.cell.joint_names)
        self._sides, self._plan_joints = settings.cell.sides, settings.cell.robot.joint_names
        self._state = BridgeState(simulated=driver.simulated)
        self._published: Plan | None = None
        self._states = node.create_publisher(BridgeState, ros_names.BRIDGE_STATE, 10)
        joints = ros_names.JOINT_STATES if driver.publishes_joints else ros_names.RELAYED_JOINTS
        self._joints = node.create_publisher(JointState, joints, 10)
        self._wrenches = [
            node.create_publisher(WrenchStamped, topic, 10) for topic in ros_names.wrench_topics(settings)
        ]
        node.create_subscription(JointVelocityPlan, ros_names.PLAN, self._on_plan, 4)
        node.create_subscription(String, ros_names.FAULT, lambda message: self.stop(message.data[:500] or "a fault"), 4)
        self._diagnostics = node.create_publisher(DiagnosticArray, ros_names.DIAGNOSTICS, 1)
        node.create_timer(1.0, self._diagnose)
        node.create_service(Trigger, ros_names.ARM, self._on_arm)
        node.create_service(Trigger, ros_names.STOP, self._on_stop)
        node.create_service(SetGripper, ros_names.GRIPPER, self._on_gripper)
        node.create_service(Trigger, ros_names.ACTIVATE, self._on_activate)

    def advance(self) -> None:
        """One cycle: read the arms, let the supervisor watch them, and publish their state."""
        supervisor, state = self.supervisor, self._state
        arms, stamp = self.driver.advance(supervisor)
        if arms:
            supervisor.watch(arms)
        before, self._planners = self._planners, self.node.count_publishers(ros_names.PLAN)
        if self._planners > max(1, before) and not supervisor.at_rest:
            supervisor.finish(f"a second planner publishes {ros_names.PLAN}")
        self.driver.follow(supervisor)
        state.header = Header(stamp=Time(nanoseconds=round(1e9 * stamp)).to_msg(), frame_id=ros_names.FRAME)
        if arms:
            self._publish_arms(arms, state.header)
        if supervisor.fault and not state.fault and self._published:
            self.node.get_logger().error(f"stopped: {supervisor.fault}")
        if supervisor.plan is not self._published:
            self._published = supervisor.plan
            state.plan = JointVelocityPlan(**supervisor.plan.message_fields(self._plan_joints))
        state.tick, state.fault, state.at_rest = supervisor.tick, supervisor.fault or "", supervisor.at_rest
        if not self._grippers_unread:  # the message cannot say "unknown". /diagnostics tells what is amiss
            self._states.publish(state)

    def arm(self) -> str | None:
        """Returns why not, or None."""
        if self._refusal or self.supervisor.fault is None:
            return self._refusal
        if not self.supervisor.at_rest:
            return "the arms are still moving"
        if refusal := self.driver.prepare(self.supervisor):
            return refusal
        arms, _ = self.driver.advance(self.supervisor)
        refusal = self.supervisor.arm(arms) if arms else "the arms' state has stopped coming"
        self.driver.follow(self.supervisor)
        return refusal

    def stop(self, reason: str) -> None:
        """Brake the arms now, and latch."""
        self.driver.follow(self.supervisor)
        self.supervisor.stop(reason)
        self.driver.follow(self.supervisor)

    def _publish_arms(self, arms: ArmState, header: Header) -> None:
        for index, (status, opening) in enumerate(arms.grippers):  # the message has two, however many arms there are
            self._state.grippers[index] = GripperState(status=int(status), opening=opening)
        self._grippers_unread = False
        position, velocity = arms.position.tolist(), arms.velocity.tolist()
        self._joints.publish(JointState(header=header, name=self._names, position=position, velocity=velocity))
        for side, publisher, wrench in zip(self._sides, self._wrenches, arms.wrenches.tolist(), strict=True):
            force, torque = (Vector3(x=x, y=y, z=z) for x, y, z in (wrench[:3], wrench[3:]))
            in_flange = Header(stamp=header.stamp, frame_id=f"{ros_names.FRAME_PREFIX}{side}_tool0")
            publisher.publish(WrenchStamped(header=in_flange, wrench=Wrench(force=force, torque=torque)))

    def _diagnose(self) -> None:
        fault = self.supervisor.fault
        level = (
            DiagnosticStatus.OK
            if not fault
            else DiagnosticStatus.WARN
            if fault == NOT_ARMED
            else DiagnosticStatus.ERROR
        )
        values = [KeyValue(key=key, value=value) for key, value in self.driver.health().items()]
        status = DiagnosticStatus(level=level, name="prism: bridge", message=fault or "armed", values=values)
        self._diagnostics.publish(DiagnosticArray(header=self._state.header, status=[status]))

    def _on_plan(self, message: JointVelocityPlan) -> None:
        self.driver.follow(self.supervisor)
        try:
            refusal = self.supervisor.submit(Plan.from_message(message, self._plan_joints), self.driver.deliver)
        except InputError as error:
            refusal = str(error)
            self.supervisor.finish(f"a plan was refused: {refusal}")
        self.driver.follow(self.supervisor)
        self._state.received_id, self._state.received_tick = message.id, self.supervisor.tick
        self._state.refusal = refusal or ""
        if refusal:
            self.node.get_logger().warning(f"plan {message.id} refused: {refusal}", throttle_duration_sec=1)

    def _on_arm(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        refusal = self.arm()
        response.success, response.message = refusal is None, refusal or "armed"
        return response

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.stop(f"{ros_names.STOP} was called")
        response.success, response.message = True, f"stopped until {ros_names.ARM}"
        return response

    def _on_activate(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self.supervisor.fault is None:  # an inactive gripper is a fault
            refusal = None
        else:
            refusal = self.driver.activate() if self.supervisor.at_rest else "the arms are still moving"
        response.success, response.message = refusal is None, refusal or "every gripper is active"
        return response

    def _on_gripper(self, request: SetGripper.Request, response: SetGripper.Response) -> SetGripper.Response:
        if request.side not in self._sides:
            response.message = f"expected the side {' or '.join(map(repr, self._sides))}, received {request.side!r:.40}"
        elif not self.supervisor.tools.each[self._sides.index(request.side)].has_fingers:
            response.message = f"the {request.side} arm carries a palm or a rigid tool, not a gripper"
        elif not self.supervisor.at_rest:
            response.message = "the arms are moving: stop them first"
        else:
            self.supervisor.leave_grippers()
            command = GripperCommand.OPEN if request.open else GripperCommand.CLOSE
            refusal = self.driver.grip(self._sides.index(request.side), command)
            response.success, response.message = not refusal, refusal or ("opening" if request.open else "closing")
        return response


def serve(name: str, build: Callable[[Node], Bridge]) -> None:
    """Run a bridge node until Ctrl-C or SIGTERM, which brake the arms first."""
    with process.running(rclpy):
        node, executor = Node(name, start_parameter_services=False), SingleThreadedExecutor()
        bridge = build(node)
        executor.add_node(node)
        ending = process.settle_in()
        while not (ending() and bridge.supervisor.at_rest):
            if ending():
                bridge.stop("the bridge is shutting down")
            bridge.advance()
            due = time.monotonic() + bridge.driver.pause()
            executor.spin_once(timeout_sec=max(0, due - time.monotonic()))
            while (left := due - time.monotonic()) > 0:
                executor.spin_once(timeout_sec=left)
        bridge.driver.close()
        node.destroy_node()  # or its services would linger in the graph
