"""The planner and sim nodes as separate processes. The simulation is slowed, so that load cannot make plans late."""

from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, WrenchStamped
from prism_msgs.action import RunTask
from prism_msgs.msg import BridgeState, JointVelocityPlan
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState

from harness import pose_at
from prism_core import ros_names

SLOW = 0.5  # of real time


@pytest.fixture(scope="module")
def lab(open_lab):
    with open_lab() as lab:
        lab.start("sim", "-m", "prism_bringup.sim", seed=3, real_time_factor=SLOW)
        lab.start("planner", "-m", "prism_planner.node")
        yield lab


@pytest.mark.parametrize(
    ("task", "goal", "reason"),
    [
        ("tray", None, "made for `ball`"),
        ("put_down", None, "hold nothing"),
        ("ball", pose_at(0, 3, 0.3), "out of the arms' reach"),
        ("ball", pose_at(0, np.nan, 0.3), "finite"),
        ("ball", pose_at(0, 0.27, 0.3, frame="map"), "expected the frame 'cell'"),
    ],
)
def test_a_bad_goal_is_refused_with_its_reason_and_no_motion(lab, task, goal, reason):
    result = lab.run(task, goal)
    assert (result.success, lab.state().plan.id) == (False, 0)
    assert reason in result.reason


def test_cancel_brings_the_arms_smoothly_to_rest_and_a_moved_goal_is_reached(lab):
    joints, feedback = lab.listen(JointState, ros_names.JOINT_STATES), []
    handle = lab.begin("ball", on_feedback=feedback.append)
    lab.wait_for_phase("carry", cycles=12)
    assert "cancel it first" in lab.run("home").reason
    handle.cancel_goal_async()
    assert lab.result(handle).reason == "cancelled"
    assert lab.state().at_rest
    assert (
        max(abs(np.array(each.velocity)).max() for each in joints)
        > 0.4
        > 0.01
        > abs(np.array(joints[-1].velocity)).max()
    )
    assert feedback[-1].feedback.phase == "carry"
    assert feedback[-1].feedback.distance_to_go > 0.1

    goals = lab.node.create_publisher(PoseStamped, ros_names.GOAL, 1)
    lab.wait(goals.get_subscription_count)
    handle = lab.begin("ball")
    lab.wait_for_phase("carry", cycles=5)
    goals.publish(pose_at(0.1, 0.3, 0.42))
    assert lab.result(handle).success
    verdict = lab.verdict()
    assert (verdict.success, lab.statuses[-1].goal.position.z) == (True, 0.42)
    assert verdict.limit_use.max() <= 1  # over the cancel too


def test_the_planner_follows_a_played_bag_through_a_jump_and_a_live_bridge_ignores_it(lab):
    """Plays the fixture's own traffic back, as `ros2 bag play --loop` would, to a planner with no bridge."""
    topics = {
        ros_names.BRIDGE_STATE: BridgeState,
        ros_names.JOINT_STATES: JointState,
        ros_names.PLAN: JointVelocityPlan,
    }
    topics |= dict.fromkeys(ros_names.WRENCHES, WrenchStamped) | {"/prism/objects/payload/pose": PoseStamped}
    heard = []
    for topic, kind in topics.items():
        lab.node.create_subscription(kind, topic, lambda message, topic=topic: heard.append((topic, message)), 100)
    handle = lab.begin("ball", pose_at(0, 0.27, 0.3))
    lab.wait(lambda: len(heard) > 200)
    handle.cancel_goal_async()
    lab.result(handle)
    bag = heard[:200]

    lab.call(ros_names.STOP)
    lab.wait(lambda: lab.call(ros_names.ARM).success)
    old_plans = lab.node.create_publisher(JointVelocityPlan, ros_names.PLAN, 100)
    lab.wait(lambda: old_plans.get_subscription_count() > 1)
    old_plans.publish(next(message for topic, message in bag if topic == ros_names.PLAN))
    lab.wait(lambda: "last armed" in lab.state().refusal)
    assert (lab.state().plan.id, lab.state().at_rest) == (0, True)

    lab.end("sim")
    lab.wait(lambda: not lab.node.count_services(ros_names.ARM))
    lab.call(
        "/prism_planner/set_parameters",
        SetParameters,
        parameters=[Parameter("use_sim_time", value=True).to_parameter_msg()],
    )
    players = {
        topic: lab.node.create_publisher(kind, topic, 100) for topic, kind in topics.items() if topic != ros_names.PLAN
    }
    lab.wait(lambda: all(each.get_subscription_count() > 1 for each in players.values()))

    def play():
        for topic, message in bag:
            if topic in players:
                players[topic].publish(message)
                lab.rest(0.004)

    play()
    lab.statuses.clear()
    lab.action.send_goal_async(RunTask.Goal(task="ball", goal=pose_at(0, 0.27, 0.3)))
    for _ in range(3):
        play()
    stamps = [ros_names.seconds(status.header.stamp) for status in lab.statuses]
    assert (np.diff(stamps) < 0).sum() >= 1
    assert {(status.phase, status.failure) for status in lab.statuses} == {("carry", "")}


def test_a_planner_slowed_to_120_ms_a_plan_succeeds_by_the_plants_verdict(open_lab):
    with open_lab() as lab:
        lab.start("sim", "-m", "prism_bringup.sim", seed=4, real_time_factor=SLOW)
        lab.start("planner", Path(__file__).with_name("slow_planner.py"), 0.12 / SLOW)
        assert lab.run("ball").success
        assert lab.verdict().success
        assert lab.verdict().limit_use.max() <= 1
        assert "ticks late" in lab.log("sim")
        assert np.median([status.latency_periods for status in lab.statuses]) >= 3
