"""The parts of bringing a cell up that need no running nodes."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
import yaml

from example_files import EXAMPLES, lab_settings
from prism_bridge.requirements import requirements_for
from prism_bringup import launching, replay
from prism_bringup.bags import Recording
from prism_bringup.urdf import urdf
from prism_core import process, ros_names
from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.settings import Settings
from prism_core.settings_file import load_settings
from prism_planner.scene.hull import hull
from prism_planner.tasks.registry import load_task
from prism_planner.tasks.requirements import requirements_of

LAB = load_task("handover", lab_settings("handover"))
SEVEN, DATA = EXAMPLES / "arms/seven.urdf", Path(__file__).parents[1] / "data"


def with_awkward_names(folder):
    """The seven-joint arm, with names that the cell's URDF has uses for, and a flange that is turned."""
    text = SEVEN.read_text().replace('"hand"', '"tip"').replace('"joint_1"', '"base_joint"')
    (folder / "arm.urdf").write_text(text.replace('xyz="0 0 0.046"', 'xyz="0.01 0 0.046" rpy="0.3 0.2 0.1"'))
    return {"file": str(folder / "arm.urdf"), "flange": "flange"}


@pytest.mark.parametrize("cell", ["calibrated", "mixed", "one arm"])
def test_the_urdf_has_the_planners_kinematics_limits_and_capsules(cell, tmp_path):
    settings, tools = LAB.settings, LAB.scene.tools
    if cell != "calibrated":
        right = {"model": "ur10e", "joint_prefix": "big_"} if cell == "mixed" else None
        settings = Settings().overlaid({"cell": {"left": {"model": with_awkward_names(tmp_path)}, "right": right}})
        tools = load_task("home", settings).scene.tools
    robot, limits, text = settings.cell.robot, Limits.of(settings), urdf(settings, tools)
    keep_all = '<mujoco><compiler fusestatic="false" discardvisual="false"/></mujoco></robot>'
    model = mujoco.MjModel.from_xml_string(text.replace("</robot>", keep_all))
    angles = np.random.default_rng(0).uniform(limits.lower, limits.upper)
    assert model.njnt == {"calibrated": 12, "mixed": 13, "one arm": 7}[cell]
    data, flanges = mujoco.MjData(model), robot.flanges(angles)
    for name, angle, *stops in zip(settings.cell.joint_names, angles, limits.lower, limits.upper, strict=True):
        data.joint(name).qpos = angle
        assert model.joint(name).range == pytest.approx(stops)
    speeds = [float(each.get("velocity")) for each in ElementTree.fromstring(text).iter("limit")]
    assert speeds == pytest.approx(limits.rates[0])

    mujoco.mj_kinematics(model, data)
    spheres = np.column_stack([data.geom_xpos, model.geom_size[:, 0]])[model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE]
    for index, (arm, own) in enumerate(zip(robot.arms, robot.split(angles), strict=True)):
        for name, poses in (("tool0", flanges), ("tip", flanges @ tools.tips)):
            assert data.body(f"prism/{arm.side}_{name}").xpos == pytest.approx(poses.position[index], abs=1e-6)
            assert data.body(f"prism/{arm.side}_{name}").xmat == pytest.approx(poses.rotation[index].ravel(), abs=1e-6)
        frames = [arm.base, *arm.chain.frames(own)]
        for shell in hull(arm, tools.each[index], tools.grip):
            for end in frames[shell.link].apply(np.array([shell.start, shell.end])):
                assert abs(spheres - (*end, shell.radius)).max(axis=1).min() < 1e-6


@pytest.mark.skipif(not shutil.which("check_urdf"), reason="needs check_urdf, from liburdfdom-tools")
def test_ros_own_parser_reads_the_urdf(tmp_path):
    (tmp_path / "cell.urdf").write_text(urdf(LAB.settings, LAB.scene.tools))
    assert "root Link: cell has 2 child" in subprocess.check_output(["check_urdf", tmp_path / "cell.urdf"], text=True)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "sim planner frames"),
        (
            {"hardware": "emulated", "record": "bag", "rviz": "true"},
            "recorder emulator bridge planner frames rviz",
        ),
        ({"hardware": "ros2_control"}, "bridge planner frames"),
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
    inherited = requirements_of(load_task(str(tmp_path / "mine.py"), Settings())).required_keys
    assert inherited == ("task.payload.radius", "task.payload.mass")
    assert requirements_of(load_task(str(EXAMPLES / "push.py"), Settings())).required_keys == ()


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


@pytest.mark.parametrize(
    ("hardware", "cell", "message"),
    [
        ("emulated", {"right": {"model": {"file": str(SEVEN), "flange": "flange"}}}, "only to UR controllers"),
        ("sim", {"right": None}, "two arms"),
    ],
)
def test_a_cell_that_cannot_serve_is_refused_before_anything_starts(tmp_path, hardware, cell, message):
    (tmp_path / "cell.yaml").write_text(json.dumps({"cell": cell}))
    with pytest.raises(InputError, match=message):
        launching.nodes(hardware=hardware, task="ball", config=str(tmp_path / "cell.yaml"))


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
    assert requirements_for("handover", LAB.settings).model_dump() == {
        "equipment": LAB.scene.equipment.model_dump(),
        "required_keys": ("task.payload.size", "task.payload.mass"),
    }
    with pytest.raises(InputError, match=r"^cell.left.tool.type: this task needs a gripper"):
        requirements_for("tray", load_settings([], ["cell.left.tool=palm"]))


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
    stored = json.loads((DATA / "result-0.2.0.json").read_text())
    task, settings = replay.set_up(SimpleNamespace(made_with=stored), None, [], [])
    assert load_task(task, settings).scene.tools.tips.rotation == pytest.approx(np.array([np.eye(3)] * 2))
    stored["settings"] = LAB.settings.overlaid({"cell": {"left": {"tool": {"yaw_deg": None}}}}).model_dump(mode="json")
    assert replay.set_up(SimpleNamespace(made_with=stored), None, [], [])[1].cell.left.tool.yaw_deg is None


def test_a_bag_of_0_2_0_opens_whole_and_is_planned_again():
    """Its messages are also those of 0.1.0. replay-0.2.0.json is what that version made of it."""
    recording, then = Recording(DATA / "bag-0.2.0"), json.loads((DATA / "replay-0.2.0.json").read_text())
    cycles = list(recording.cycles())
    assert [(each.number, len(each.position), len(each.plan)) for each in cycles] == [(n, 12, 1) for n in (1, 2, 3, 4)]
    now = replay.compare(recording, *replay.set_up(recording, None, [], []), iter)
    assert now.keys() >= then.keys()
    for key in ("format", "task", "cycles", "missing_cycles", "cut_short", "recorded_with"):
        assert now[key] == then[key]
    # The planner has changed since, but no cycle is refused, and each plan goes much the same way.
    assert [row["phase"] for row in now["each_cycle"]] == ["look_ahead"] * 2 + ["reach"] * 2
    for row, cycle in zip(now["each_cycle"][2:], cycles[2:], strict=True):
        assert row["same"] or 0 < row["difference"] < abs(cycle.plan[0].control_points).max()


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
