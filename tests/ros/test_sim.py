"""The planner and sim nodes as separate processes. The simulation is slowed, so that load cannot make plans late."""

import json
import resource
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import PoseStamped, WrenchStamped
from prism_msgs.action import RunTask
from prism_msgs.msg import BridgeState, JointVelocityPlan
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from visualization_msgs.msg import MarkerArray

from example_files import EXAMPLES
from harness import pose_at
from prism_bringup import replay
from prism_bringup.bags import Recording
from prism_bringup.recorder import topics as recorded_topics
from prism_core import ros_names
from prism_core.safety.supervisor import REST_SPEED
from prism_core.settings import Settings
from prism_planner.node import markers
from prism_planner.node.inputs import Inputs
from prism_planner.node.weights import LiveWeights
from prism_planner.scene.objects import Body, box
from prism_planner.tasks.ball import Ball
from prism_planner.tasks.jobs import jobs_of
from prism_planner.tasks.registry import load_task
from prism_planner.tasks.task import Region

SLOW = 0.5  # of real time
WRENCHES = ros_names.wrench_topics(Settings())
SET_PARAMETERS = "/prism_planner/set_parameters"


@pytest.fixture(scope="module")
def lab(open_lab):
    with open_lab() as lab:
        lab.client(SET_PARAMETERS, SetParameters)
        lab.start("sim", "-m", "prism_bringup.sim", seed=3, real_time_factor=SLOW)
        lab.start("planner", "-m", "prism_planner.node")
        yield lab


def speed(lab, joints):
    """Of the fastest joint, by the first joint state that is no older than the bridge's next state."""
    now = ros_names.seconds(lab.state().header.stamp)
    lab.wait(lambda: joints and ros_names.seconds(joints[-1].header.stamp) >= now)
    return abs(np.array(joints[-1].velocity)).max()


def test_the_parameters_show_the_tasks_own_weights_for_a_phase_that_put_down_has_too(lab):
    task, node = load_task("tray", Settings()), rclpy.create_node("weights", context=lab.context)
    jobs = jobs_of(task)
    LiveWeights(node, SimpleNamespace(settings=task.settings, jobs=jobs), journal=None)
    own, put_down = (
        {term.name: term.default for phase in jobs[name].phases if phase.name == "carry" for term in phase.terms}
        for name in ("tray", "put_down")
    )
    assert {name: node.get_parameter(f"weights.carry.{name}").value for name in own} == own != put_down
    node.destroy_node()


class BallAndDie(Ball):
    def objects(self):
        return super().objects() | {"die": Body((box("cube", (0.04, 0.04, 0.04)),), (0.1, 0.1), (1, 1))}

    def other_starts(self, rng):
        return {"die": Region((0.4, -0.4, 0.02), (0, 0, 0))}


def test_a_second_object_is_awaited_drawn_and_recorded(lab):
    task, node = BallAndDie(Settings()), rclpy.create_node("objects", context=lab.context)
    planner = SimpleNamespace(task=task, settings=task.settings, known=task.layout(0), new_map=lambda: None)
    planner.believed = {}
    Inputs(node, planner)
    awaited = {each.topic_name for each in node.subscriptions if each.msg_type is PoseStamped}
    node.destroy_node()
    recorded = {topic for topic, kind in recorded_topics(task).items() if kind is PoseStamped}
    assert awaited == recorded == {"/prism/objects/payload/pose", "/prism/objects/die/pose"}
    (die,) = (each for each in markers.draw(planner, planner.known.starts, None, None, None, "") if each.ns == "die")
    assert (die.pose.position.x, die.pose.position.y, die.scale.z) == (0.4, -0.4, 0.04)


@pytest.mark.parametrize(
    ("task", "goal", "reason"),
    [
        ("tray", None, "made for `ball`"),
        ("put_down", None, "hold nothing"),
        ("ball", pose_at(0, 3, 0.3), "out of the arms' reach"),
        ("ball", pose_at(0, np.nan, 0.3), "finite"),
        ("ball", pose_at(0, 0.27, 0.3, frame="map"), "expected the frame 'cell'"),
        ("ball", pose_at(0, 0.27, 0.3, frame=""), "an empty frame_id"),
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
    assert max(abs(np.array(each.velocity)).max() for each in joints) > 0.4 > 0.01 > speed(lab, joints)
    lab.deafen(ros_names.JOINT_STATES)
    assert feedback[-1].feedback.phase == "carry"
    assert feedback[-1].feedback.distance_to_go > 0.1

    goals = lab.node.create_publisher(PoseStamped, ros_names.GOAL, 1)
    lab.wait(goals.get_subscription_count)
    handle = lab.begin("ball")
    lab.wait(lambda: lab.statuses)
    goals.publish(pose_at(0, 0.2, 0.35, frame=""))
    lab.wait(lambda: "an empty frame_id" in lab.log("planner").partition(f"{ros_names.GOAL} ignored")[2])
    assert not any(status.goal_given for status in lab.statuses)
    goals.publish(pose_at(0.1, 0.3, 0.42))
    assert lab.result(handle).success
    verdict = lab.verdict()
    assert (verdict.success, lab.statuses[-1].goal.position.z) == (True, 0.42)
    assert verdict.limit_use.max() <= 1  # over the cancel too


def test_a_recorder_that_can_write_no_more_says_so_and_leaves_a_bag_that_opens(lab):
    lab.start("recorder", "-m", "prism_bringup.recorder", record=lab.logs / "bag")
    file = lab.wait(lambda: next(lab.logs.glob("bag/*.mcap"), None))
    lab.wait(lambda: all(mark in file.read_bytes() for mark in (b'["step"]', b'"backend"')))
    recorder = lab.processes.pop("recorder")
    resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (file.stat().st_size + 1000,) * 2)
    try:
        assert recorder.wait(20) == 2
    finally:
        recorder.kill()
    assert lab.log("recorder").splitlines()[-1].startswith("error: cannot record to")
    assert "Traceback" not in lab.log("recorder")
    recording = Recording(file)
    assert (recording.cut_short, recording.made_with["task"]) == (True, "ball")


def test_the_planner_follows_a_played_bag_through_a_jump_and_a_live_bridge_ignores_it(lab):
    """Plays the fixture's own traffic back, as `ros2 bag play --loop` would, to a planner with no bridge."""
    topics = {
        ros_names.BRIDGE_STATE: BridgeState,
        ros_names.JOINT_STATES: JointState,
        ros_names.PLAN: JointVelocityPlan,
    }
    topics |= dict.fromkeys(WRENCHES, WrenchStamped) | {"/prism/objects/payload/pose": PoseStamped}
    heard = []
    recorders = [
        lab.node.create_subscription(kind, topic, lambda message, topic=topic: heard.append((topic, message)), 100)
        for topic, kind in topics.items()
    ]
    joints, handle = lab.listen(JointState, ros_names.JOINT_STATES), lab.begin("ball", pose_at(0, 0.27, 0.3))
    lab.wait(lambda: {topic for topic, _ in heard} == set(topics))
    plan = next(message for topic, message in heard if topic == ros_names.PLAN)
    heard.clear()
    lab.wait(lambda: len(heard) > 250)
    first = [topic for topic, _ in heard].index(ros_names.BRIDGE_STATE)
    bag = heard[first : first + 200]
    handle.cancel_goal_async()
    lab.result(handle)

    lab.call(ros_names.STOP)
    lab.wait(lambda: lab.state().at_rest and speed(lab, joints) < REST_SPEED / 2)
    assert lab.call(ros_names.ARM).success
    old_plans = lab.node.create_publisher(JointVelocityPlan, ros_names.PLAN, 100)
    lab.wait(lambda: old_plans.get_subscription_count() > 1)
    old_plans.publish(plan)
    lab.state(until=lambda state: "last armed" in state.refusal)
    assert (lab.state().plan.id, lab.state().at_rest) == (0, True)

    lab.end("sim")
    for subscription in recorders:
        lab.node.destroy_subscription(subscription)
    lab.deafen(ros_names.JOINT_STATES)
    lab.wait(lambda: not lab.node.count_services(ros_names.ARM))
    lab.call(
        SET_PARAMETERS,
        SetParameters,
        parameters=[Parameter("use_sim_time", value=True).to_parameter_msg()],
    )
    players = {
        topic: lab.node.create_publisher(kind, topic, 100) for topic, kind in topics.items() if topic != ros_names.PLAN
    }
    lab.wait(lambda: all(each.get_subscription_count() for each in players.values()))

    def play():
        for topic, message in bag:
            if topic in players:
                players[topic].publish(message)
                time.sleep(0.004)
                lab.executor.spin_once(timeout_sec=0)

    play()
    lab.statuses.clear()
    lab.action.send_goal_async(RunTask.Goal(task="ball", goal=pose_at(0, 0.27, 0.3)))
    lab.wait(lambda: play() or (np.diff([ros_names.seconds(each.header.stamp) for each in lab.statuses]) < 0).any(), 30)
    assert {(status.phase, status.failure) for status in lab.statuses} == {("carry", "")}


def test_a_planner_slowed_to_120_ms_a_plan_succeeds_by_the_plants_verdict(open_lab):
    with open_lab() as lab:
        lab.start("sim", "-m", "prism_bringup.sim", seed=4)
        lab.start("planner", Path(__file__).with_name("slow_planner.py"), 0.12)
        assert lab.run("ball").success
        assert lab.verdict().success
        assert lab.verdict().limit_use.max() <= 1
        assert lab.statuses[0].latency_periods >= 3  # so that not even the first is late
        assert np.median([status.latency_periods for status in lab.statuses]) >= 3


def test_one_arm_of_seven_joints_goes_home_and_its_bag_is_planned_again_exactly(open_lab):
    arm = {"model": {"file": str(EXAMPLES / "arms/seven.urdf"), "flange": "flange"}, "joint_prefix": "solo/"}
    post = {"name": "post", "shape": "sphere", "radius": 0.03, "xyz": [0.5, 0.5, 0.03], "tracked": True}
    with open_lab() as lab:
        (lab.logs / "cell.yaml").write_text(json.dumps({"cell": {"left": arm, "right": None}, "obstacles": [post]}))
        given = {"task": "home", "config": lab.logs / "cell.yaml"}
        lab.start("planner", "-m", "prism_planner.node", **given)
        lab.start("recorder", "-m", "prism_bringup.recorder", record=lab.logs / "bag", **given)
        lab.wait(lambda: lab.action.server_is_ready() and "recording to" in lab.log("recorder"))
        lab.start("sim", "-m", "prism_bringup.sim", real_time_factor=SLOW, **given)
        assert lab.next(JointState, ros_names.JOINT_STATES).name == [f"solo/joint_{n}" for n in range(1, 8)]
        assert "two arms" in lab.run("ball").reason
        assert "two arms" in lab.verdict().failure
        assert lab.run("home").reason == "done"
        assert lab.verdict().success
        assert {"payload", "obstacles"} < {each.ns for each in lab.next(MarkerArray, ros_names.MARKERS).markers}
    topics = (lab.logs / "bag/metadata.yaml").read_text()
    assert ("/prism/objects/post/pose" in topics, "/prism/right/wrench" in topics) == (True, False)
    recording = Recording(lab.logs / "bag")
    assert list(recording.cycles())[-1].object_names == ["payload", "post"]
    summary = replay.compare(recording, *replay.set_up(recording, None, [], []), iter)
    assert (summary["differing"], summary["missing_cycles"]) == (0, 0)


def deaden(node, topic):
    """Passes a wrench on with no force along the tool, which no weight gives away. Returns the true forces there."""
    publisher, newtons = node.create_publisher(WrenchStamped, topic, 1), []

    def pass_on(message):
        newtons.append(message.wrench.force.z)
        message.wrench.force.z = 0.0
        publisher.publish(message)

    node.create_subscription(WrenchStamped, f"{topic}/true", pass_on, 1)
    return newtons


def test_with_dead_wrists_the_arms_back_off_before_the_result_comes_and_a_cancel_hides_nothing(open_lab):
    with open_lab() as lab:
        remaps = [part for topic in WRENCHES for part in ("-r", f"{topic}:={topic}/true")]
        lab.start("sim", "-m", "prism_bringup.sim", "--ros-args", *remaps, "--", seed=3, real_time_factor=SLOW)
        lab.start("planner", "-m", "prism_planner.node")
        forces = [deaden(lab.node, topic) for topic in WRENCHES]
        handle = lab.begin("ball")
        ended = handle.get_result_async()
        lab.wait(lambda: ended.done() or any(status.phase in ("back_off", "let_go") for status in lab.statuses))
        handle.cancel_goal_async()
        reason = lab.answer(ended).result.reason
        assert lab.state().at_rest
    assert reason.startswith(("force:", "bad sensor:"))
    assert any(status.phase in ("back_off", "let_go") for status in lab.statuses)
    for newtons in forces:
        assert abs(newtons[-1]) < 5 < max(map(abs, newtons)) < 60
