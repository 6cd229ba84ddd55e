"""A step file through the nodes that the launch file starts."""

import shutil

import pytest
from prism_msgs.msg import JointVelocityPlan

from example_files import EXAMPLES
from harness import pose_at
from prism_bringup import launching, replay
from prism_bringup.bags import Recording
from prism_core import ros_names

MOVE = "steps:\n  - move: {left: {xyz: [-0.3, 0.2, 0.3], rpy_deg: [180, 0, 90]}}\n"
INTO_A_BIN = """
objects:
  bin: {file: things/bin.xml, fixed: true, start: {xyz: [-0.15, 0.2]}}
  bracket: {file: things/bracket.obj, mass: 1.5, start: {xyz: [-0.3, -0.15]}}
steps:
  - place: {object: bracket, onto: bin}
"""
LIMITS = "limits: {velocity: 1, acceleration: 2, jerk: 4, tool_speed: 1}\n"


def launch(lab, file, hardware, **more):
    given = {"task": str(file), "hardware": hardware, "real_time_factor": "0.5", "record": str(file.parent / "bag")}
    for node in launching.nodes(**given | more):
        if node.package is None:
            parameters = {key: value for key, value in node.parameters.items() if value != ""}
            lab.start(node.name.removeprefix("prism_"), *node.arguments, **parameters)
    lab.state()
    assert hardware == "sim" or lab.call(ros_names.ACTIVATE).success
    assert lab.call(ros_names.ARM).success


def assert_replays(file):
    file.unlink()
    recording = Recording(file.parent / "bag")
    summary = replay.compare(recording, *replay.set_up(recording, None, [], []), iter)
    assert (summary["differing"], summary["cycles"] > 40) == (0, True)


@pytest.mark.parametrize("hardware", ["sim", "emulated"])
def test_a_step_file_is_launched_run_and_replayed(open_lab, tmp_path, hardware):
    (file := tmp_path / "job.yaml").write_text(LIMITS + MOVE)
    with open_lab() as lab:
        launch(lab, file, hardware)
        assert "takes no goal" in lab.run(goal=pose_at(0, 0, 0.3)).reason
        assert lab.run().reason == "done"
        assert lab.verdict().success
        assert lab.run("home").reason == "done"
    assert_replays(file)


@pytest.mark.parametrize("hardware", ["sim", "emulated"])
def test_a_heavy_mesh_goes_into_a_bin_and_its_bag_needs_no_file(open_lab, tmp_path, hardware):
    things = shutil.copytree(EXAMPLES / "steps" / "things", tmp_path / "things")
    (file := tmp_path / "job.yaml").write_text(LIMITS + INTO_A_BIN)
    with open_lab() as lab:
        launch(lab, file, hardware)
        plans = lab.listen(JointVelocityPlan, ros_names.PLAN)
        assert lab.run().reason == "done"
        assert lab.verdict().success
        assert max(max(each.grippers) for each in plans) > JointVelocityPlan.CLOSE
    shutil.rmtree(things)
    assert_replays(file)
