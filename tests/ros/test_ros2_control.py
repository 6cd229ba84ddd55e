"""The ros2_control driver, against a mock of the official UR driver's topics."""

import json
import time

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, WrenchStamped
from prism_msgs.msg import BridgeState, JointVelocityPlan
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray, String

from cell import PATIENT, arm_processes, gone
from example_files import EXAMPLES
from harness import LATCHED, pose_at
from plans import HOME, continuing
from prism_bridge.addresses import addresses
from prism_bridge.arms import ros2_control as names
from prism_core import ros_names
from prism_core.errors import InputError
from prism_core.plan import Plan
from prism_core.robot.tools import PALM
from prism_core.settings import Settings
from prism_core.settings_file import load_settings

STATED = """
cell:
  left: {base: {xyz: [-0.7, 0, 0], yaw_deg: 0}, tool: {type: palm, yaw_deg: 0}}
  right: {base: {xyz: [0.7, 0, 0], yaw_deg: 180}, tool: {type: palm, yaw_deg: 0}}
obstacles: []
task: {payload: {radius: 0.11, mass: 0.2}}
"""
WRISTS = np.sign(np.arange(12) % 6 // 5)
ROBOT = Settings().cell.robot
SEVEN = STATED.replace("right: {", f"right: {{model: {{file: {EXAMPLES / 'arms/seven.urdf'}, flange: flange}}, ")


class MockDriver:
    """Each arm goes to its last command at once, unless its controller is inactive or the arm is paused.

    The left arm's joints come on /joint_states in reverse order, and the right's in its namespace with no prefix.
    Only a UR has the UR driver's own topics.
    """

    def __init__(self, node, robot=ROBOT, position=HOME):
        self.robot, self.position, self.commands = robot, position.copy(), ([], [])
        self.active, self.scaling = [True, True], 100.0
        self._node, self._publishers, self._before = node, {}, (time.time(), self.position.copy())
        for arm, side in enumerate(robot.sides):
            node.create_subscription(
                Float64MultiArray,
                f"/{side}/forward_position_controller/commands",
                lambda message, arm=arm: self._command(arm, message),
                1,
            )
        self._urs = [arm.side for arm in robot.arms if arm.model.dh]
        for side in self._urs:
            self._publish(f"/{side}/{names.RUNNING}", Bool(data=True), LATCHED)
        node.create_timer(0.01, self._report)

    def _command(self, arm, message):
        self.commands[arm].append(np.array(message.data))
        if self.active[arm] and self.scaling:
            self.position[self.robot.slices[arm]] = message.data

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
        left, right = slice(self.robot.arms[0].joints - 1, None, -1), self.robot.slices[1]
        bare = [link.joint for link in self.robot.arms[1].model.links]
        for topic, part, called in (("", left, self.robot.joint_names[left]), ("/right", right, bare)):
            message = JointState(name=called, position=position[part], velocity=velocity[part])
            self._publish(f"{topic}/joint_states", message)
        for side in self.robot.sides:
            self._publish(f"/{side}/{names.WRENCH}", WrenchStamped())
        for side in self._urs:
            self._publish(f"/{side}/{names.SCALING}", Float64(data=self.scaling))


def start_bridge(lab, settings):
    (config := lab.logs / "cell.yaml").write_text(f"{PATIENT}\n{settings}")
    return lab.start("bridge", "-m", "prism_bridge.node", hardware="ros2_control", config=config), config


def arm(lab):
    lab.state(until=lambda state: state.at_rest)
    response = lab.call(ros_names.ARM)
    assert response.success, response.message


def send(lab, peak):
    states = lab.heard[ros_names.BRIDGE_STATE]
    states.clear()
    lab.wait(lambda: lab.plans.get_subscription_count() and states and not states[-1].fault)
    running = states[-1].plan
    plan = continuing(Plan.from_message(running, running.joint_names), states[-1].tick, peak, 10)
    lab.plans.publish(JointVelocityPlan(**plan.message_fields(running.joint_names)))
    return plan


def test_a_seven_joint_arm_from_a_file_follows_a_plan_beside_a_ur_and_only_by_this_driver(open_lab):
    with open_lab() as lab:
        _, config = start_bridge(lab, SEVEN)
        settings = load_settings([config])
        for hardware in ("ur_rtde", "emulated"):
            with pytest.raises(InputError, match=f"cell.right.model is read from seven.urdf, and `{hardware}` speaks"):
                addresses(settings, hardware, settings.cell.tools(PALM))
        lab.listen(BridgeState, ros_names.BRIDGE_STATE, 1)
        lab.plans = lab.node.create_publisher(JointVelocityPlan, ros_names.PLAN, 1)
        driver = MockDriver(lab.node, settings.cell.robot, start := np.array([*HOME[:6], 0, 0.4, 0, -1.2, 0, 1, 0]))
        arm(lab)
        assert np.ptp(driver.commands[1], axis=0) == pytest.approx([0] * 6 + [names.PROBE], abs=1e-4)
        plan = send(lab, np.linspace(-0.03, 0.04, 13))
        assert lab.state(until=lambda state: state.fault and state.at_rest).fault == "the planner has fallen silent"
        lab.rest(0.1)
        assert abs(plan.position(1e9) - start).max() > 0.01
        assert driver.position == pytest.approx(plan.position(1e9), abs=5e-4)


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

    def get_moving(self, lab, driver):
        """Returns the plan and the arm process, with both last wrists a quarter of the way through a turn."""
        arm(lab)
        (process,) = arm_processes(lab.processes["bridge"])
        plan = send(lab, 0.1 * WRISTS)
        lab.wait(lambda: (driver.position[5::6] - plan.origin[5::6]).min() > 0.004, seconds=10)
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
        arm(lab)
        lab.call(ros_names.STOP)
        for commands, home in zip(driver.commands, HOME.reshape(2, 6), strict=True):
            assert commands[0] == pytest.approx(home, abs=5e-5)
            assert abs(np.array(commands) - home).max() < 4e-4
        assert driver.position == pytest.approx(HOME, abs=5e-5)

    def test_a_plan_beyond_a_first_runs_limits_is_refused(self, rig):
        lab, _ = rig
        arm(lab)
        send(lab, 0.4 * WRISTS)
        assert "times its velocity limit" in lab.state(until=lambda state: state.fault or state.plan.id).fault

    def test_a_paused_arm_is_left_with_no_command_to_resume(self, rig):
        lab, driver = rig
        _, process = self.get_moving(lab, driver)
        driver.scaling = 0.0
        driver.position[5::6] -= 0.01  # as far behind its command as a real arm is at speed
        lab.wait(lambda: gone(process), seconds=10)
        driver.scaling = 100.0
        assert np.concatenate([each[-1] for each in driver.commands]) == pytest.approx(driver.position)
        assert "scaled" in lab.state(until=lambda state: state.fault).fault

    def test_a_planner_started_by_hand_takes_the_bridges_limits_and_the_namespaced_joints(self, rig):
        lab, driver = rig
        settings = lab.listen(String, ros_names.SETTINGS, LATCHED)
        lab.node.destroy_publisher(lab.plans)
        lab.start("planner", "-m", "prism_planner.node", config=lab.config)
        lab.wait(lambda: settings)
        arm(lab)
        assert "no default goal" in lab.run("ball").reason
        start, handle = driver.position.copy(), lab.begin("home")
        ended = handle.get_result_async()
        lab.wait(lambda: ended.done() or abs(ROBOT.by_arm(driver.position - start)).max(axis=1).min() > 0.02)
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
        assert driver.position[5] < plan.position(1e9)[5] - 0.005  # the plan was not run out
        assert fault == "both killed" or lab.state(until=lambda state: state.fault)
