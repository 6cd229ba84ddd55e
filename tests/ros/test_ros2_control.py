"""The ros2_control driver, against a mock of the official UR driver's topics."""

import json
import time

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, WrenchStamped
from prism_msgs.msg import BridgeState, JointVelocityPlan
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray, String

from cell import arm_processes, gone
from harness import LATCHED, pose_at
from plans import HOME, continuing
from prism_bridge.arms import ros2_control as names
from prism_core import ros_names
from prism_core.plan import Plan
from prism_core.robot.ur import JOINT_NAMES, SIDES

PATIENT = "bridge: {timeout_s: 0.3}"  # the mock shares its thread with the test
STATED = """
cell:
  left: {base: {xyz: [-0.7, 0, 0], yaw_deg: 0}, tool: {type: palm, yaw_deg: 0}}
  right: {base: {xyz: [0.7, 0, 0], yaw_deg: 180}, tool: {type: palm, yaw_deg: 0}}
obstacles: []
task: {payload: {radius: 0.11, mass: 0.2}}
"""
WRISTS = np.sign(np.arange(12) % 6 // 5)


class MockDriver:
    """Each arm goes to its last command at once, unless its controller is inactive or the arm is paused.

    The left arm's joints come on /joint_states in reverse order, and the right's in its namespace with no prefix.
    """

    def __init__(self, node):
        self.position, self.commands = HOME.reshape(2, 6).copy(), ([], [])
        self.active, self.scaling = [True, True], 100.0
        self._node, self._publishers, self._before = node, {}, (time.time(), self.position.copy())
        for arm, side in enumerate(SIDES):
            node.create_subscription(
                Float64MultiArray,
                f"/{side}/forward_position_controller/commands",
                lambda message, arm=arm: self._command(arm, message),
                1,
            )
            self._publish(f"/{side}/{names.RUNNING}", Bool(data=True), LATCHED)
        node.create_timer(0.01, self._report)

    def _command(self, arm, message):
        self.commands[arm].append(np.array(message.data))
        if self.active[arm] and self.scaling:
            self.position[arm] = message.data

    def _publish(self, topic, message, qos=1):
        if topic not in self._publishers:
            self._publishers[topic] = self._node.create_publisher(type(message), topic, qos)
        if isinstance(message, JointState | PoseStamped):
            message.header.stamp = self._node.get_clock().now().to_msg()
        self._publishers[topic].publish(message)

    def _report(self):
        (then, before), self._before = self._before, (time.time(), self.position.copy())
        position, velocity = self.position.tolist(), ((self.position - before) / max(time.time() - then, 0.01)).tolist()
        self._publish("/prism/objects/payload/pose", pose_at(0, -0.27, 0.11))
        left = JointState(name=JOINT_NAMES[5::-1], position=position[0][::-1], velocity=velocity[0][::-1])
        bare = [name.removeprefix("right_") for name in JOINT_NAMES[6:]]
        self._publish("/joint_states", left)
        self._publish("/right/joint_states", JointState(name=bare, position=position[1], velocity=velocity[1]))
        for side in SIDES:
            self._publish(f"/{side}/{names.WRENCH}", WrenchStamped())
            self._publish(f"/{side}/{names.SCALING}", Float64(data=self.scaling))


def start_bridge(lab, settings):
    (config := lab.logs / "cell.yaml").write_text(f"{PATIENT}\n{settings}")
    return lab.start("bridge", "-m", "prism_bridge.node", hardware="ros2_control", config=config), config


def test_unstated_settings_are_named_at_arming_and_nothing_is_commanded(open_lab):
    with open_lab() as lab:
        start_bridge(lab, "obstacles: []")
        driver = MockDriver(lab.node)
        lab.state()
        response = lab.call(ros_names.ARM)
    assert (response.success, driver.commands) == (False, ([], []))
    assert all(key in response.message for key in ("left.base.xyz", "right.tool.yaw_deg", "task.payload.radius"))
    assert "obstacles" not in response.message


class TestStatedCell:
    @pytest.fixture(scope="class")
    @classmethod
    def rig(cls, open_lab):
        with open_lab() as lab:
            _, lab.config = start_bridge(lab, STATED)
            lab.listen(BridgeState, ros_names.BRIDGE_STATE, 1)
            lab.plans = lab.node.create_publisher(JointVelocityPlan, ros_names.PLAN, 1)
            yield lab, MockDriver(lab.node)

    @staticmethod
    def arm(lab):
        lab.state(until=lambda state: state.at_rest)
        response = lab.call(ros_names.ARM)
        assert response.success, response.message

    @staticmethod
    def send(lab, peak):
        states = lab.heard[ros_names.BRIDGE_STATE]
        states.clear()
        lab.wait(lambda: lab.plans.get_subscription_count() and states and not states[-1].fault)
        plan = continuing(Plan.from_message(states[-1].plan), states[-1].tick, peak * WRISTS, 10)
        lab.plans.publish(JointVelocityPlan(**plan.message_fields()))
        return plan

    def get_moving(self, lab, driver):
        """Returns the plan and the arm process, with both last wrists a quarter of the way through a turn."""
        self.arm(lab)
        (process,) = arm_processes(lab.processes["bridge"])
        plan = self.send(lab, 0.1)
        lab.wait(lambda: (driver.position[:, 5] - plan.origin[5::6]).min() > 0.004, seconds=10)
        return plan, process

    def test_an_inactive_controller_is_refused_and_arming_begins_and_ends_where_the_arms_stand(self, rig):
        lab, driver = rig
        driver.active[1] = False
        lab.state()
        response = lab.call(ros_names.ARM)
        driver.active[1] = True
        assert not response.success
        assert response.message.startswith("/right/forward_position_controller: ")
        assert "inactive" in response.message
        self.arm(lab)
        lab.call(ros_names.STOP)
        for commands, home in zip(driver.commands, HOME.reshape(2, 6), strict=True):
            assert commands[0] == pytest.approx(home, abs=5e-5)
            assert abs(np.array(commands) - home).max() < 4e-4
        assert driver.position.ravel() == pytest.approx(HOME, abs=5e-5)

    def test_a_plan_beyond_a_first_runs_limits_is_refused(self, rig):
        lab, _ = rig
        self.arm(lab)
        self.send(lab, 0.4)
        assert "times its velocity limit" in lab.state(until=lambda state: state.fault or state.plan.id).fault

    def test_a_paused_arm_is_left_with_no_command_to_resume(self, rig):
        lab, driver = rig
        _, process = self.get_moving(lab, driver)
        driver.scaling = 0.0
        driver.position[:, 5] -= 0.01  # as far behind its command as a real arm is at speed
        lab.wait(lambda: gone(process), seconds=10)
        driver.scaling = 100.0
        assert np.array([each[-1] for each in driver.commands]) == pytest.approx(driver.position)
        assert "scaled" in lab.state(until=lambda state: state.fault).fault

    def test_a_planner_started_by_hand_takes_the_bridges_limits_and_the_namespaced_joints(self, rig):
        lab, driver = rig
        settings = lab.listen(String, ros_names.SETTINGS, LATCHED)
        lab.node.destroy_publisher(lab.plans)
        lab.start("planner", "-m", "prism_planner.node", config=lab.config)
        lab.wait(lambda: settings)
        self.arm(lab)
        assert "no default goal" in lab.run("ball").reason
        start, handle = driver.position.copy(), lab.begin("home")
        ended = handle.get_result_async()
        lab.wait(lambda: ended.done() or abs(driver.position - start).max(axis=1).min() > 0.02)
        handle.cancel_goal_async()
        assert lab.answer(ended).result.reason == "cancelled"
        lab.call(ros_names.STOP)
        lab.end("planner")
        lab.plans = lab.node.create_publisher(JointVelocityPlan, ros_names.PLAN, 1)
        (recorded,) = (json.loads(each.data)["settings"] for each in settings)
        assert (recorded["limits"]["velocity"], recorded["limits"]["tool_speed"]) == ([0.25], 0.1)

    @pytest.mark.parametrize("fault", ["arm process killed", "arm process frozen", "both frozen", "both killed"])
    def test_the_arms_hold_still(self, rig, fault):
        lab, driver = rig
        plan, process = self.get_moving(lab, driver)
        bridge = process.parent()
        for each in [process, bridge][: 1 + fault.startswith("both")]:
            each.kill() if fault.endswith("killed") else each.suspend()
        lab.rest(0.05)
        held = driver.position.copy()
        if fault == "both frozen":
            lab.rest(0.5)
            process.resume()
            lab.wait(lambda: gone(process), seconds=10)
            bridge.resume()
        lab.wait(lambda: gone(process), seconds=10)
        lab.rest(0.2)
        assert driver.position == pytest.approx(held, abs=5e-4)
        assert driver.position[0, 5] < plan.position(1e9)[5] - 0.005  # the plan was not run out
        assert fault == "both killed" or lab.state(until=lambda state: state.fault)
