"""The plant is as harsh as a real cell: locking fingers, hard stops, late commands, and wrong forces and sizes."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest

from posing import angles_for
from prism_core.pose import Pose
from prism_core.robot.tools import PAD_TRAVEL, GripperCommand, GripperStatus
from prism_core.settings_file import load_settings
from prism_core.spline import TICK
from prism_planner.scene.objects import sphere
from prism_planner.tasks.registry import load_task
from prism_planner.world.disturbances import Sensors, draw_physics
from prism_planner.world.judge import Judge
from prism_planner.world.plant import Plant

KEEP, OPEN, CLOSE, *_ = GripperCommand


class Rig:
    """A task's plant with the tools at their grasps, moved by inverse kinematics with no planner."""

    def __init__(self, name, *assignments, obstacles=(), **physics):
        self.task = task = load_task(name, load_settings([], assignments))
        self.start = Pose.at(task.over_start.position)
        self.tips = self.start @ task.grasps
        self.physics = draw_physics(task.scene, False, np.random.default_rng(0))._replace(**physics)
        self.plant = Plant(task.scene, obstacles, self.physics, self.angles(self.tips), {"payload": self.start})
        self.judge, self.state0, self.controls, self.failure = Judge(self.plant), self.plant.state(), [], None

    def angles(self, tips):
        return angles_for(self.task.scene, tips, self.task.reference_angles)

    def run(self, seconds, gripper=KEEP, velocity=0.0):
        for _ in range(round(seconds / TICK)):
            self.plant.step(velocity + np.zeros(12), (gripper, gripper))
            self.controls.append(self.plant.data.ctrl.copy())
            self.failure = self.judge.check()

    def move(self, tips, seconds=0.5):
        self.run(seconds, velocity=(self.angles(tips) - self.plant.commanded) / seconds)
        self.run(0.2)

    def force_on(self, geom):
        """The sum of its contacts' normal forces, N."""
        model, data, force, total = self.plant.model, self.plant.data, np.zeros(6), 0
        for index in np.flatnonzero((data.contact.geom == model.geom(geom).id).any(axis=1)):
            mujoco.mj_contactForce(model, data, index, force)
            total += force[0]
        return total


def apart(tips, metres):
    return tips.shifted(np.outer([-1, 1], [metres, 0, 0]))


@pytest.mark.parametrize(("tool", "force"), [("hand_e", 20), ("hand_e", 35), ("2f85", 20)])
def test_fingers_close_with_their_force_and_no_pull_opens_them(tool, force):
    rig = Rig("tray", *(f"cell.{side}.tool={{type: {tool}, force: {force}}}" for side in ("left", "right")))
    rig.run(2.8, CLOSE)
    fingers = [f"left_finger_{each}" for each in "ab"]
    assert [rig.force_on(each) for each in fingers] == pytest.approx([force, force], abs=1.5)

    rig.move(apart(rig.tips, 0.004))
    rig.run(2)
    status, opening = rig.plant.arms().grippers[0]
    assert (status, opening) == (GripperStatus.HOLDING, pytest.approx(0.012, abs=0.001))
    assert np.linalg.norm(rig.plant.arms().wrenches[0, :3]) > 120
    assert rig.failure.startswith("force")

    rig.move(rig.tips)
    assert sum(map(rig.force_on, fingers)) == pytest.approx(2 * force, abs=3)
    rig.run(2.8, OPEN)
    assert rig.plant.arms().grippers[0].status == GripperStatus.OPEN


def test_fingers_close_at_their_speed_and_strike_with_little_more_than_their_force():
    for scale in np.linspace(0.97, 1.03, 6):
        rig = Rig("tray", scale=scale)
        rig.run(0.2, CLOSE)
        assert rig.plant.arms().grippers[0].opening == pytest.approx(0.05 - 0.2 * 0.032, abs=5e-4)
        rig.run(1.8, CLOSE)
        assert 39 < rig.judge.peak_force < 50  # one finger of each gripper, with the force of both


def test_open_fingers_are_not_pushed_shut():
    rig = Rig("tray")
    rig.plant.data.qfrc_applied[rig.plant.model.joint("left_finger_b").dofadr] = -150
    rig.run(0.5)
    assert rig.plant.arms().grippers[0].opening == pytest.approx(0.05, abs=0.0015)


def test_plain_mujoco_replays_locked_fingers_and_late_commands(tmp_path):
    rig = Rig("tray", delays=(5, 15))
    mujoco.mj_saveModel(rig.plant.model, str(tmp_path / "plant.mjb"))
    rig.run(1, CLOSE)
    rig.move(apart(rig.tips, 0.003))
    model = mujoco.MjModel.from_binary_path(str(tmp_path / "plant.mjb"))
    data = mujoco.MjData(model)
    mujoco.mj_setState(model, data, rig.state0, mujoco.mjtState.mjSTATE_INTEGRATION)
    for data.ctrl in rig.controls:
        mujoco.mj_step(model, data)
    assert np.array_equal(data.qpos, rig.plant.data.qpos)


def test_a_pad_is_a_spring_and_then_a_hard_stop():
    rig = Rig("ball", pad_stiffness=3000)
    rig.move(rig.tips @ Pose.at((0, 0, 0.01)))
    assert rig.force_on("left_pad") == pytest.approx(30, rel=0.05)
    rig.move(rig.tips @ Pose.at((0, 0, PAD_TRAVEL + 0.003)))
    assert rig.force_on("left_pad") > 200
    assert -rig.plant.arms().wrenches[0, 2] == pytest.approx(rig.force_on("left_pad"), rel=0.02)
    assert rig.plant.data.joint("left_pad").qpos < PAD_TRAVEL + 0.001


def test_the_judge_measures_force_during_a_collision():
    rig = Rig("ball", obstacles=[sphere("post", 0.03, (-0.2, -0.27, 0.175))])
    rig.move(rig.tips.shifted(np.array([[0, 0, 0.03], [0, 0, 0]])))
    assert rig.failure.startswith("collision")
    assert rig.judge.peak_force > 0.9 * rig.force_on("obstacle/post") > 100


def test_each_arm_follows_as_late_as_its_delay():
    paths = []
    for delays in (0, 0), (5, 15):
        rig = Rig("tray", delays=delays)
        rig.plant = Plant(rig.task.scene, [], rig.physics, rig.task.reference_angles, {"payload": rig.start})
        paths.append([])
        for _ in range(100):
            rig.plant.step(np.full(12, 0.05), (KEEP, KEEP))
            paths[-1].append(rig.plant.angles)
        assert rig.plant.commanded - rig.task.reference_angles == pytest.approx(0.01)  # limits are judged on this
    prompt, late = np.array(paths)
    assert late[5:, :6] == pytest.approx(prompt[:-5, :6], abs=1e-6)
    assert late[15:, 6:] == pytest.approx(prompt[:-15, 6:], abs=1e-6)


def test_only_rough_conditions_draw_delays_and_sizes():
    scene = load_task("box", load_settings([], [])).scene
    nominal, rough = ([draw_physics(scene, each, np.random.default_rng(k)) for k in range(300)] for each in (0, 1))
    assert {(each.delays, *each.scale) for each in nominal} == {((0, 0), 1)}
    delays, scales = TICK * np.array([each.delays for each in rough]), [each.scale[0] for each in rough]
    assert (delays.min(), delays.max()) == pytest.approx((0.01, 0.03))
    assert abs(np.corrcoef(delays.T)[0, 1]) < 0.2
    assert (min(scales), max(scales)) == pytest.approx((0.97, 1.03), abs=0.001)
    assert rough[0].mass == np.random.default_rng(0).uniform(*scene.objects["payload"].mass)


def test_plant_and_judge_take_the_payloads_true_size():
    rig = Rig("ball", scale=0.97)
    assert rig.plant.model.geom("payload/ball").size[0] == pytest.approx(0.1067)
    assert rig.plant.pose("payload").position[2] == pytest.approx(0.1067)
    assert rig.judge.truth(rig.start).tools_clear == pytest.approx(0.0033, abs=1e-4)

    rig = Rig("tray", scale=1.03)
    rig.run(0.3)
    assert rig.plant.model.geom("payload/handle_b").pos[0] == pytest.approx(1.03 * 0.156)
    assert rig.judge.truth(rig.start).rider_on


def test_rough_forces_drift_and_vary_with_orientation():
    plant = Rig("ball").plant
    true = replace(plant.arms(), wrenches=np.zeros((2, 6)))

    def errors(time, wrist_3):
        """(seeds, 2, 3), with the same bias and noise in each call."""
        plant.data.time, plant.data.joint("left_wrist_3_joint").qpos = time, wrist_3
        mujoco.mj_kinematics(plant.model, plant.data)
        sensors = (Sensors(plant, [], True, np.random.default_rng(seed)) for seed in range(200))
        return np.array([each.arms(true).wrenches[:, :3] for each in sensors])

    first = errors(0, 0)
    assert 0.95 < np.linalg.norm(errors(60, 0) - first, axis=-1).max() <= 1
    left, right = np.linalg.norm(errors(0, np.pi) - first, axis=-1).T / 2  # upside down, the error is the opposite
    assert 9.5 < left.max() <= 10
    assert not right.any()
    assert Sensors(plant, [], False, np.random.default_rng(0)).arms(true) is true


def test_rough_poses_are_late_noisy_and_sometimes_lost():
    sensors, seen = Sensors(Rig("ball").plant, ["payload"], True, np.random.default_rng(0)), {}
    for time in np.arange(4000) * 0.01:
        sensors.see(time, "payload", Pose.at())
        if latest := sensors.objects.get("payload"):
            assert latest.time <= time - 0.04 + 1e-6
            seen[latest.time] = latest.pose
    assert len(seen) / 4000 == pytest.approx(0.95, abs=0.015)
    assert np.std([pose.position for pose in seen.values()]) == pytest.approx(0.002, rel=0.05)


def test_a_payload_does_not_swing_on_the_edge_of_a_strained_finger():
    rig = Rig("tray")
    rig.run(1, CLOSE)
    lifted = rig.tips.shifted((0, 0, 0.05))
    rig.move(lifted, 1)
    twisted = Pose.stack([lifted.pick(arm) @ Pose.at(yaw=yaw) for arm, yaw in enumerate((0.02, -0.02))])
    rig.move(apart(twisted, 0.002))
    rig.run(1)
    assert rig.plant.pose("payload").angle(Pose.at()) < 0.03


def test_a_nudged_ball_stops_about_where_its_rolling_friction_says():
    rig = Rig("ball")
    rig.move(rig.tips @ Pose.at((0, 0, -0.03)))
    rig.plant.data.joint("payload").qvel = 0, 0.02, 0, -0.02 / 0.11, 0, 0
    rig.run(5)
    assert 0.003 < rig.plant.pose("payload").distance(rig.start) < 0.008  # 3.1 mm, and MuJoCo's friction creeps
