"""Other UR models, and one arm alone, through the bridge node, ur_rtde and the emulator."""

from contextlib import closing

import numpy as np
import pytest
from prism_msgs.srv import SetGripper

from cell import PACE, Cell
from player import Player, cruise
from prism_bridge.arms.processes import ArmProcesses
from prism_core import ros_names
from prism_core.settings_file import load_settings

MIXED = """
cell:
  left: {model: ur10e, base: {xyz: [-0.95, 0, 0]}}
  right: {model: ur3e, base: {xyz: [0.45, 0, 0]}}
"""
ALONE = "cell: {left: {model: ur20, base: {xyz: [-1.2, 0, 0]}}, right: null}"


@pytest.mark.parametrize(
    ("stated", "mistaken", "true"), [(MIXED, "ur16e", "ur10e"), (ALONE, "ur30", "ur20")], ids=["mixed", "one arm"]
)
def test_the_wrong_model_is_refused_and_the_right_one_follows_a_plan(open_lab, stated, mistaken, true):
    with open_lab() as lab:
        (file := lab.logs / "cell.yaml").write_text(stated)
        cell = Cell(lab, "home", pace=PACE, files=[file])
        robot, tools, player = cell.scene.robot, cell.scene.tools, Player(lab, cell.scene.robot.joint_names)
        cell.start_bridge()

        wrong = load_settings(cell.files, [f"cell.left.model={mistaken}"])
        with closing(ArmProcesses(wrong, tools, "emulated", PACE)) as processes:
            refusal = processes.connected() or processes.engage([tool.mass for tool in tools.each])
        assert f"from a {mistaken}'s, and fits a {true}: set cell.left.model" in refusal

        cell.arm()
        start, plans = np.array(cell.joints[-1].position), cruise(np.linspace(-0.05, 0.04, robot.joints), count=2)
        player.play(plans)
        cell.wait_for_motion(0.02)
        assert lab.state(lambda state: state.at_rest).fault == "the planner has fallen silent"  # so the last ran out
        cell.wait_for_rest()
        assert cell.joints[-1].position - start == pytest.approx(plans[-1].position(10), abs=1e-3)
        answer = lab.call(ros_names.GRIPPER, SetGripper, side="right", open=True).message
        assert ("expected the side 'left', received" if stated is ALONE else "a palm") in answer
