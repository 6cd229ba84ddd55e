"""The example lab through the nodes and the emulator: its prefixes, grippers, calibrations and turned tracker."""

import json
import os

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64

from cell import PACE, STILL, Cell
from command import start
from example_files import EXAMPLES, LAB, lab_files, lab_settings
from prism_bringup.emulator.node import PEAK_FORCE
from prism_bringup.emulator.operator import MARKERS
from prism_core import ros_names
from prism_core.settings_file import load_settings


def prism(lab, *arguments):
    files = [f"--config={file}" for file in lab_files("ball")]
    with (lab.logs / "prism.log").open("w") as log:
        return start(*arguments, *files, env=os.environ | {"ROS_DOMAIN_ID": str(lab.domain)}, stderr=log)


class TestLab:
    @pytest.fixture(scope="class")
    @classmethod
    def cell(cls, open_lab):
        with open_lab() as lab:
            (noisy := lab.logs / "noisy.yaml").write_text("conditions: rough")
            cell = Cell(lab, pace=PACE, launch={}, files=[*lab_files("ball"), noisy])
            cell.activate()
            yield cell

    def test_a_tracker_that_repeats_its_last_pose_stops_the_arms(self, cell):
        cell.arm()
        handle = cell.lab.begin("ball")
        cell.wait_for_motion()
        moment = cell.inject("pose frozen")
        assert "has its tracker lost it" in cell.lab.result(handle).reason
        assert cell.stop_after(moment)[0] < 0.65
        cell.inject("clear")

    def test_closed_grippers_carry_the_soft_ball(self, cell):
        joints = cell.lab.listen(JointState, ros_names.JOINT_STATES)
        cell.arm()
        assert cell.lab.run("ball").success
        assert cell.lab.verdict().success
        assert joints[-1].name[5:7] == ["alice_wrist_3_joint", "bob_shoulder_pan_joint"]


class TestCommissioning:
    """In real time, since `prism` knows no other. No bridge runs, and the grippers are not active."""

    PATIENT = "--set=bridge.timeout_s=0.5"

    @pytest.fixture(scope="class")
    @classmethod
    def cell(cls, open_lab):
        with open_lab() as lab:
            yield Cell(lab, files=lab_files("ball"))

    def test_check_passes_and_moves_nothing(self, cell):
        check = prism(cell.lab, "check", "--hardware=emulated", self.PATIENT)
        cell.lab.wait(lambda: check.poll() is not None)
        assert "is in remote control" in check.stdout.read(), cell.lab.log("prism")
        assert abs(cell.since(0)[2]).max() < STILL

    def test_check_refuses_the_other_arms_calibration(self, cell):
        swapped = [
            f"--set=cell.{a}.kinematics={LAB}/{b}_kinematics.yaml" for a, b in (("left", "right"), ("right", "left"))
        ]
        check = prism(cell.lab, "check", "--hardware=emulated", self.PATIENT, *swapped)
        cell.lab.wait(lambda: check.poll() is not None)
        assert check.returncode == 2
        assert "another robot's calibration" in cell.lab.log("prism")

    def test_calibrate_recovers_misplaced_bases(self, cell, tmp_path):
        lab, true = cell.lab, lab_settings("ball").cell
        wrong = [
            "--set=cell.left.base={xyz: [-0.648, 0.064, 0.12], yaw_deg: 92}",
            "--set=cell.right.base={xyz: [0.72, -0.034, 0.012], pitch_deg: 2}",
        ]
        markers = [f"--marker={topic}" for topic in MARKERS]
        out = tmp_path / "bases.yaml"
        process = prism(
            lab, "calibrate", "--hardware=emulated", "--poses=6", "--json", self.PATIENT, "--out", out, *markers, *wrong
        )
        for side in ("left", "right"):
            lab.wait(lambda side=side: f"{side} arm: fix" in lab.log("prism"))
            cell.wait_for_rest()
            for number in range(1, 7):
                cell.inject(f"{side} guide")
                lab.wait(lambda side=side, number=number: f"{side} arm: pose {number} " in lab.log("prism"))
        assert lab.next(Float64, PEAK_FORCE).data == 0  # the hand has pushed no tool into anything
        lab.wait(lambda: process.poll() is not None)
        found = json.loads(process.stdout.read())
        bases = load_settings([out]).cell.bases
        assert np.linalg.norm(bases.position - true.bases.position, axis=1).max() < 0.002
        for arm, side in enumerate(("left", "right")):
            assert bases.pick(arm).angle(true.bases.pick(arm)) < 0.002
            assert (found[side]["moved_mm"], found[side]["turned_deg"]) == pytest.approx((20, 2), rel=0.1)
            assert found[side]["residual_mm"] < 1


def test_a_users_task_runs_in_the_nodes(open_lab):
    with open_lab() as lab:
        lab.start("sim", "-m", "prism_bringup.sim", task=EXAMPLES / "push.py", real_time_factor=PACE)
        lab.start("planner", "-m", "prism_planner.node", task=EXAMPLES / "push.py")
        assert lab.run("push").success
        assert lab.verdict().success
