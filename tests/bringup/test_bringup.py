"""The parts of bringing a cell up that need no running nodes."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
import yaml

from example_files import EXAMPLES, lab_settings
from prism_bridge.outfit import outfit_for
from prism_bringup import launching, replay
from prism_bringup.bags import Recording
from prism_bringup.urdf import urdf
from prism_core import process, ros_names
from prism_core.errors import InputError
from prism_core.robot.robot import SIDES
from prism_core.settings import Settings
from prism_core.settings_file import load_settings
from prism_planner.tasks.outfit import outfit_of
from prism_planner.tasks.registry import load_task

LAB = load_task("handover", lab_settings("handover"))


def test_the_urdf_has_the_planners_kinematics():
    spec = mujoco.MjSpec.from_string(urdf(LAB.settings, LAB.scene.tools))
    spec.compiler.fusestatic = False
    model, angles = spec.compile(), np.random.default_rng(0).uniform(-3, 3, 12)
    data, tips = mujoco.MjData(model), LAB.scene.tips(angles)
    for name, angle in zip(LAB.scene.cell.joint_names, angles, strict=True):
        data.joint(name).qpos = angle
    mujoco.mj_kinematics(model, data)
    for arm, side in enumerate(SIDES):
        assert data.body(f"{side}_tip").xpos == pytest.approx(tips.position[arm], abs=1e-6)
        assert data.body(f"{side}_tip").xmat == pytest.approx(tips.rotation[arm].ravel(), abs=1e-6)


@pytest.mark.skipif(not shutil.which("check_urdf"), reason="needs check_urdf, from liburdfdom-tools")
def test_ros_own_parser_reads_the_urdf(tmp_path):
    (tmp_path / "cell.urdf").write_text(urdf(LAB.settings, LAB.scene.tools))
    assert "root Link: cell has 2 child" in subprocess.check_output(["check_urdf", tmp_path / "cell.urdf"], text=True)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "sim planner robot_state_publisher"),
        (
            {"hardware": "emulated", "record": "bag", "rviz": "true"},
            "recorder emulator bridge planner robot_state_publisher rviz",
        ),
        ({"hardware": "ros2_control"}, "bridge planner robot_state_publisher"),
    ],
)
def test_each_kind_of_hardware_gets_its_nodes(arguments, expected):
    specs = launching.nodes(**arguments)
    assert [spec.name.removeprefix("prism_") for spec in specs] == expected.split()
    assert {spec.parameters["use_sim_time"] for spec in specs} == {not arguments}


@pytest.mark.parametrize("hardware", ["emulated", "ur_rtde", "ros2_control"])
def test_a_planner_that_is_not_shown_safe_is_refused_before_anything_starts(tmp_path, hardware):
    (tmp_path / "cell.yaml").write_text("preset: paper")
    with pytest.raises(InputError, match=r"simulation only: preset: paper, planner.optimizer: mppi"):
        launching.nodes(hardware=hardware, config=str(tmp_path / "cell.yaml"))


def test_a_users_task_states_its_own_payload_unless_it_inherits_one(tmp_path):
    (tmp_path / "mine.py").write_text("from prism_planner.tasks.ball import Ball\nclass Mine(Ball): pass")
    assert outfit_of(load_task(str(tmp_path / "mine.py"), Settings())).payload_keys == ("radius", "mass")
    assert outfit_of(load_task(str(EXAMPLES / "push.py"), Settings())).payload_keys == ()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("", "cell.left.address is not set"),
        ("cell: {left: {address: 127.0.0.1}, right: {address: localhost}}", "the same arm"),
    ],
)
def test_real_arms_need_two_distinct_addresses(tmp_path, config, message):
    (tmp_path / "cell.yaml").write_text(config)
    with pytest.raises(InputError, match=message):
        launching.nodes(hardware="ur_rtde", config=str(tmp_path / "cell.yaml"))


def test_the_rviz_layout_shows_what_is_published():
    view = yaml.safe_load(launching.RVIZ_LAYOUT.read_text())["Visualization Manager"]
    assert view["Global Options"]["Fixed Frame"] == ros_names.FRAME
    assert view["Displays"][1]["Topic"]["Value"] == ros_names.MARKERS


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "SYSTEM_DEFAULT"),
        ({"ROS_AUTOMATIC": "SUBNET"}, "SYSTEM_DEFAULT"),
        ({"ROS_AUTOMATIC": "OFF"}, "OFF"),
        ({"PRISM": "SUBNET"}, "SUBNET"),
    ],
)
def test_discovery_stays_on_this_host_unless_the_user_says_otherwise(monkeypatch, given, expected):
    environment = {f"{name}_DISCOVERY_RANGE": value for name, value in given.items()}
    monkeypatch.setattr(process.os, "environ", environment)
    process.keep_discovery_on_this_host()
    assert environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == expected
    assert environment.get(process.PROFILE, "").endswith("loopback.xml") == (expected == "SYSTEM_DEFAULT")


def test_the_bridge_learns_a_tasks_equipment_or_why_it_cannot_run():
    assert outfit_for("handover", LAB.settings).model_dump() == {
        "equipment": LAB.scene.equipment.model_dump(),
        "payload_keys": ("size", "mass"),
    }
    with pytest.raises(InputError, match=r"^cell.left.tool.type: this task needs a gripper"):
        outfit_for("tray", load_settings([], ["cell.left.tool=palm"]))


@pytest.mark.parametrize(
    ("recorded", "message"),
    [
        ({"task": "theirs.py", "settings": {}}, "--task"),
        ({"task": "ball", "settings": {"planner": {"optimizer": "theirs.py:Rule"}}}, "planner.optimizer"),
        ({"task": "home", "settings": {"task": {"scene": "theirs.py"}}}, "task.scene"),
    ],
)
def test_a_recording_never_picks_code_to_run(recorded, message):
    recording = SimpleNamespace(made_with=recorded)
    with pytest.raises(InputError, match=message):
        replay.set_up(recording, None, [], [])
    task, settings = replay.set_up(recording, "mine.py", [], ["planner.optimizer=/mine.py:Rule", "task.scene=ball"])
    assert (task, settings.planner.optimizer) == ("mine.py", "/mine.py:Rule")


def test_the_grippers_of_an_old_recording_close_along_the_flanges_y_as_they_did():
    stored = json.loads((Path(__file__).parents[1] / "data/result-0.2.0.json").read_text())
    task, settings = replay.set_up(SimpleNamespace(made_with=stored), None, [], [])
    assert load_task(task, settings).scene.tools.tips.rotation == pytest.approx(np.array([np.eye(3)] * 2))
    stored["settings"] = LAB.settings.overlaid({"cell": {"left": {"tool": {"yaw_deg": None}}}}).model_dump(mode="json")
    assert replay.set_up(SimpleNamespace(made_with=stored), None, [], [])[1].cell.left.tool.yaw_deg is None


def test_someone_elses_bag_is_refused_with_the_topics_found_and_missing(shared_data):
    with pytest.raises(
        InputError, match=r"Found: .*joint_states.*Missing: /prism/planner/settings, /prism/planner/cycle"
    ):
        Recording(shared_data / "ur10_bag")


@pytest.mark.parametrize("name", ["noise.mcap", "noise.db3", "absent"])
def test_what_is_no_bag_is_refused(tmp_path, name):
    for file in ("noise.mcap", "noise.db3"):
        (tmp_path / file).write_bytes(np.random.default_rng(0).bytes(5000))
    with pytest.raises(InputError, match=name):
        Recording(tmp_path / name)
