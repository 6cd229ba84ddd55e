"""The ros2_control driver, against a mock of the official UR driver's topics. Like the real one, it has no timeout."""

import time

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, WrenchStamped
from prism_msgs.msg import BridgeState, JointVelocityPlan
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray

from cell import arm_processes, gone
from harness import LATCHED, pose_at
from plans import HOME, continuing
from prism_bridge.arms import ros2_control as names
from prism_core import ros_names
from prism_core.plan import Plan
from prism_core.ur5e import JOINT_NAMES, SIDES


class MockDriver:
    def __init__(self, node):
        self.position, self.velocity, self.scaling = HOME.reshape(2, 6).copy(), np.zeros((2, 6)), 100.0
        self._node, self._time, self._publishers = node, time.time(), {}
        for arm, side in enumerate(SIDES):
            node.create_subscription(
                Float64MultiArray, f"/{side}/{names.COMMANDS}", lambda message, arm=arm: self._command(arm, message), 1
            )
            self._publish(f"/{side}/{names.RUNNING}", Bool(data=True), LATCHED)
        node.create_timer(0.01, self._report)

    def _advance(self):
        before, self._time = self._time, time.time()
        self.position += (self._time - before) * self.velocity

    def _command(self, arm, message):
        self._advance()
        self.velocity[arm] = message.data

    def _publish(self, topic, message, qos=1, publisher=None):
        key = publisher or topic
        if key not in self._publishers:
            self._publishers[key] = self._node.create_publisher(type(message), topic, qos)
        if isinstance(message, JointState | PoseStamped):
            message.header.stamp = self._node.get_clock().now().to_msg()
        self._publishers[key].publish(message)

    def _report(self):
        self._advance()
        self._publish("/prism/objects/payload/pose", pose_at(0, -0.27, 0.11))
        for arm, side in enumerate(SIDES):  # one message an arm, in reverse order
            joints = JointState(name=JOINT_NAMES[6 * arm : 6 * arm + 6][::-1])
            joints.position, joints.velocity = self.position[arm, ::-1].tolist(), self.velocity[arm, ::-1].tolist()
            self._publish(ros_names.JOINT_STATES, joints, publisher=side)
            self._publish(f"/{side}/{names.WRENCH}", WrenchStamped())
            self._publish(f"/{side}/{names.SCALING}", Float64(data=self.scaling))


@pytest.fixture(scope="module")
def rig(open_lab, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "patient.yaml"
    config.write_text("bridge: {timeout_s: 0.3}")  # the mock shares its thread with the test
    with open_lab() as lab:
        bridge = lab.start("bridge", "-m", "prism_bridge.node", hardware="ros2_control", config=config)
        lab.listen(BridgeState, ros_names.BRIDGE_STATE, 1)
        yield lab, bridge, MockDriver(lab.node), lab.node.create_publisher(JointVelocityPlan, ros_names.PLAN, 1)


@pytest.mark.parametrize("fault", ["speed scaled", "arm process killed", "arm process frozen", "bridge killed"])
def test_the_controllers_are_left_at_zero(rig, fault):
    lab, bridge, driver, plans = rig
    driver.scaling = 100.0
    response = lab.call(ros_names.ARM)
    assert response.success, response.message
    (process,), states = arm_processes(bridge), lab.heard[ros_names.BRIDGE_STATE]
    lab.wait(lambda: plans.get_subscription_count() and states and not states[-1].fault)
    plan = continuing(Plan.from_message(states[-1].plan), states[-1].tick, 0.3 * np.sign(np.arange(12) % 6 // 5), 6)
    plans.publish(JointVelocityPlan(**plan.message_fields()))
    lab.wait(lambda: driver.velocity[:, 5].min() > 0.1, seconds=10)
    {
        "speed scaled": lambda: setattr(driver, "scaling", 50.0),
        "arm process killed": process.kill,
        "arm process frozen": process.suspend,
        "bridge killed": bridge.kill,
    }[fault]()
    lab.wait(lambda: gone(process) and not driver.velocity.any(), seconds=10)
    assert driver.position[0, 5] < plan.position(1e9)[5] - 0.01  # it braked, and did not just run the plan out
    assert driver.position[0, 5] == pytest.approx(driver.position[1, 5], abs=0.02)
