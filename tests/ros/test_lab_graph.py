"""PRISM in a graph that a lab already runs: its own TF tree, description and joint states, a tracker and a camera."""

import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped
from prism_msgs.action import RunSteps
from rclpy import qos
from rclpy.action import ActionClient
from rclpy.time import Time
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from example_files import EXAMPLES
from harness import LATCHED, pose_at
from prism_bringup import viewing
from prism_core import ros_names
from prism_core.frame_tree import FrameTree
from prism_core.pose import Pose
from prism_core.settings import Settings
from test_steps import LIMITS, assert_replays, launch

ROOM = Pose.at((1, 2, -0.8), np.pi / 2)  # the lab's root frame, in the cell's
FRAMES = "frames: {room: {xyz: [1, 2, -0.8], yaw_deg: 90}}\n"
JOB = """
clouds: [{topic: /camera/points, max_age_s: 2}]
camera: {hides_obstacles: true}
obstacles: [{name: lamp, shape: box, size: [0.3, 0.04, 0.2], xyz: [-0.25, 0.02, 0.1]}]
objects:
  bracket: {file: things/bracket.obj, mass: 0.1, frame: tag_7, start: {xyz: [-0.3, -0.22]}}
steps: [home]
"""


class StandInLab:
    """Its driver's frames have the names that a UR's have. A cart drives through its room."""

    def __init__(self, lab):
        self.lab, self.cart_runs, node = lab, True, lab.node
        self.tree = FrameTree(Settings())
        self.tree.listen(node, TFMessage, qos)
        node.create_publisher(String, "/robot_description", LATCHED).publish(String(data="the lab's own"))
        own = self.transforms(Time().to_msg(), left_base_link=Pose.at((5, 5, 5)), shelf=ROOM.inverse())
        node.create_publisher(TFMessage, ros_names.TF_STATIC, LATCHED).publish(own)
        self._moving = node.create_publisher(TFMessage, ros_names.TF, 10)
        self._joints = node.create_publisher(JointState, ros_names.JOINT_STATES, 10)
        node.create_subscription(JointState, ros_names.JOINT_STATES, self._on_joints, 1)

    @staticmethod
    def transforms(stamp, **poses):
        each = [ros_names.write_transform(at, TransformStamped(), "room", name, stamp) for name, at in poses.items()]
        return TFMessage(transforms=each)

    def _on_joints(self, message):
        if "conveyor" not in message.name and message.header.stamp.nanosec % 50_000_000 < 10_000_000:
            self._joints.publish(JointState(header=message.header, name=["conveyor"], position=[0.3]))
            if self.cart_runs:
                self._moving.publish(self.transforms(message.header.stamp, cart=ROOM.inverse() @ Pose.at((0, 0.2, 0))))


def run_steps(lab, text, on_feedback=None):
    lab.steps = getattr(lab, "steps", None) or ActionClient(lab.node, RunSteps, ros_names.RUN_STEPS)
    lab.wait(lab.steps.server_is_ready)
    lab.heard[ros_names.SIM_VERDICT].clear()
    lab.statuses.clear()
    return lab.answer(lab.steps.send_goal_async(RunSteps.Goal(steps=text), on_feedback))


def test_goals_come_in_a_labs_frames_and_ours_join_its_tree(open_lab, tmp_path):
    (file := tmp_path / "cell.yaml").write_text(LIMITS + FRAMES)
    with open_lab() as lab:
        stand_in = StandInLab(lab)
        launch(lab, file, "sim", task="ball", config=str(file))
        description = ElementTree.fromstring(lab.wait(lambda: lab.listen_once(String, ros_names.DESCRIPTION)).data)
        links = [each.get("name") for each in description.findall("link")]
        lab.wait(lambda: all(stand_in.tree.joins(name, "room") for name in links))
        assert [name for name in links if not name.startswith("prism/")] == ["cell"]
        assert lab.node.count_publishers("/robot_description") == 1
        assert stand_in.tree.pose("room", 0, 1).distance(ROOM) < 1e-9

        assert "received 'attic'" in lab.run(goal=pose_at(0, 0, 0.3, "attic")).reason
        assert lab.run(goal=pose_at(0, 0.07, 0.3, "cart")).reason == "done"
        assert ros_names.read_pose(lab.statuses[-1].goal).position == pytest.approx((0, 0.27, 0.3))
        tips = [stand_in.tree.pose(f"prism/{side}_tip", 0, 1).position for side in ("left", "right")]
        assert np.mean(tips, axis=0) == pytest.approx((0, 0.27, 0.3), abs=0.03)
        stand_in.cart_runs = False
        lab.rest(1.5)
        assert "from 'room' to 'cart' is" in lab.run(goal=pose_at(0, 0.07, 0.3, "cart")).reason


def test_steps_are_sent_among_what_a_camera_shows_and_the_bag_shows_the_cell(open_lab, tmp_path):
    things = shutil.copytree(EXAMPLES / "steps" / "things", tmp_path / "things")
    (file := tmp_path / "job.yaml").write_text(LIMITS + FRAMES + JOB)
    with open_lab() as lab:
        StandInLab(lab)
        faults = lab.node.create_publisher(String, ros_names.EMULATOR_FAULT, 1)
        launch(lab, file, "emulated")
        for text, why in (
            ("- pick: {object: mug}", "unknown object 'mug'"),
            ("- {home: {}, file: /etc/passwd}", "no `file`"),
            ("objects: {a: {file: a.stl}}", "expected a list"),
            ("- !!python/object/apply:os.getcwd []", "steps, line 1"),
        ):
            assert why in lab.result(run_steps(lab, text)).reason

        pictures, feedback = lab.listen(MarkerArray, ros_names.MARKERS), []
        text = "- pick: {object: bracket, with: left}\n- place: {object: bracket, to: {xyz: [-0.3, 0.26]}}"
        assert lab.result(run_steps(lab, text, lambda each: feedback.append(each.feedback))).reason == "done"
        assert lab.verdict().success
        assert [*dict.fromkeys(each.step for each in feedback)] == [0, 1, 2]
        shown = {each.ns: each for picture in pictures for each in picture.markers if each.action == Marker.ADD}
        assert {"route", "grasps", "clouds", "plan"} <= shown.keys()
        assert ("obstacles" in shown, shown["bracket"].type) == (False, Marker.TRIANGLE_LIST)
        assert shown["phase"].scale.x > 0

        client = [sys.executable, EXAMPLES / "send_steps.py", "- home"]
        printed = subprocess.run(client, env=lab.environment, capture_output=True, text=True, timeout=100)
        assert printed.stdout.splitlines()[-1] == "done", printed.stderr
        handle = run_steps(lab, "- move: {left: {xyz: [-0.3, -0.4, 0.5]}}")
        lab.wait_for_phase("move", 8)
        handle.cancel_goal_async()
        assert (lab.result(handle).reason, lab.state().at_rest) == ("cancelled", True)

        handle = run_steps(lab, "- move: {left: {xyz: [-0.3, 0.4, 0.5]}}")
        lab.wait_for_phase("move", 4)
        faults.publish(String(data="pose stale"))
        assert "has the transform to `tag_7` stopped?" in lab.result(handle).reason
    shutil.rmtree(things)
    with AnyReader([tmp_path / "bag"]) as reader:
        assert all(reader.topics[topic].msgcount for topic in viewing.SHOWN)
    assert_replays(file)
