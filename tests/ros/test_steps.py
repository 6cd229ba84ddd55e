"""A step file through the nodes that the launch file starts."""

import pytest

from harness import pose_at
from prism_bringup import launching, replay
from prism_bringup.bags import Recording
from prism_core import ros_names

MOVE = "steps:\n  - move: {left: {xyz: [-0.3, 0.2, 0.3], rpy_deg: [180, 0, 90]}}\n"
LIMITS = "limits: {velocity: 1, acceleration: 2, jerk: 4, tool_speed: 1}\n"


@pytest.mark.parametrize("hardware", ["sim", "emulated"])
def test_a_step_file_is_launched_run_and_replayed(open_lab, tmp_path, hardware):
    (file := tmp_path / "job.yaml").write_text(LIMITS + MOVE)
    given = {"task": str(file), "hardware": hardware, "real_time_factor": "0.5", "record": str(tmp_path / "bag")}
    with open_lab() as lab:
        for node in launching.nodes(**given):
            if node.package is None:
                parameters = {key: value for key, value in node.parameters.items() if value != ""}
                lab.start(node.name.removeprefix("prism_"), *node.arguments, **parameters)
        lab.state()
        assert hardware == "sim" or lab.call(ros_names.ACTIVATE).success
        assert lab.call(ros_names.ARM).success
        assert "takes no goal" in lab.run(goal=pose_at(0, 0, 0.3)).reason
        assert lab.run().reason == "done"
        assert lab.verdict().success
        assert lab.run("home").reason == "done"
    file.unlink()
    recording = Recording(tmp_path / "bag")
    summary = replay.compare(recording, *replay.set_up(recording, None, [], []), iter)
    assert (summary["differing"], summary["cycles"] > 40) == (0, True)
