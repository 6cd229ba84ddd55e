import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from example_files import LAB, lab_settings
from prism_core.pose import Pose, rotation_error
from prism_core.robot import kinematics
from prism_core.robot.robot import SIDES
from prism_core.settings import Settings
from prism_planner.tasks.registry import load_task
from prism_planner.world.disturbances import draw_physics
from prism_planner.world.plant import Plant


@pytest.mark.parametrize("calibrated", [False, True])
def test_flanges_match_universal_robots_description(request, calibrated):
    if calibrated:
        files, settings = [LAB / f"{side}_kinematics.yaml" for side in SIDES], lab_settings("ball")
    else:
        files, settings = [request.getfixturevalue("shared_data") / "ur5e" / "default_kinematics.yaml"] * 2, Settings()
    rng, task = np.random.default_rng(0), load_task("ball", settings)
    for angles in rng.uniform(-3, 3, (20, 12)):
        plant = Plant(task.scene, [], draw_physics(task.scene.payload, False, rng), angles, task.layout(0).start)
        for arm, side in enumerate(SIDES):
            links = yaml.safe_load(files[arm].read_text())["kinematics"]
            expected = task.scene.bases.pick(arm) @ Pose.at(yaw=np.pi)
            for name, angle in zip(
                ("shoulder", "upper_arm", "forearm", "wrist_1", "wrist_2", "wrist_3"), angles[6 * arm :], strict=False
            ):
                link = links[name]
                turn = Rotation.from_euler("xyz", [link["roll"], link["pitch"], link["yaw"]]).as_matrix()
                expected = expected @ Pose(np.array([link[axis] for axis in "xyz"]), turn) @ Pose.at(yaw=angle)
            site = plant.data.site(f"{side}_tool0")
            for flange in (task.scene.flanges(angles).pick(arm), Pose(site.xpos, site.xmat.reshape(3, 3))):
                assert flange.distance(expected) < 1e-6
                assert flange.angle(expected) < 1e-6


def test_inverse_undoes_forward_on_every_branch():
    base, angles = Pose.at((0.3, -0.2, 0.1), yaw=1.0), np.random.default_rng(1).uniform(-3, 3, (500, 6))
    branches = kinematics.branch_of(angles)
    solved, reached = kinematics.inverse(base, kinematics.Chain(base).flange(angles), branches)
    assert len(np.unique(branches, axis=0)) == 8
    assert reached.all()
    assert kinematics.nearest_turn(solved, angles) == pytest.approx(angles, abs=1e-5)


def test_inverse_knows_what_is_out_of_reach():
    assert not kinematics.inverse(Pose.at(), Pose.at((1.2, 0, 0.2)), np.ones(3))[1]


def test_rotation_error_is_the_turn_when_small():
    rng = np.random.default_rng(2)
    target, turn = Rotation.random(50, rng=rng), rng.normal(0, 0.02, (50, 3))
    error = rotation_error((Rotation.from_rotvec(turn) * target).as_matrix(), target.as_matrix())
    assert error == pytest.approx(turn, abs=1e-4)


def test_a_joint_takes_the_nearest_turn_that_its_limits_allow():
    rng = np.random.default_rng(3)
    angles, reference, lower = rng.uniform(-6, 6, (3, 2000))
    upper = lower + rng.uniform(0.5, 12, 2000)
    turns = angles + 2 * np.pi * np.arange(-4, 5)[:, None]
    off = np.where((lower <= turns) & (turns <= upper), abs(turns - reference), np.inf)
    possible = np.isfinite(off.min(axis=0))
    expected = np.take_along_axis(turns, off.argmin(axis=0)[None], axis=0)[0]
    assert kinematics.turn_within(angles, reference, lower, upper)[possible] == pytest.approx(expected[possible])
