from dataclasses import replace
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from example_files import LAB, lab_settings
from prism_core.pose import Pose, rotation_error
from prism_core.robot import singularity
from prism_core.robot.inverse import inverse, nearest_turn, solutions, turn_within
from prism_core.robot.loading import load_model
from prism_core.robot.robot import Arm
from prism_core.robot.ur import MODELS
from prism_core.settings_file import load_settings
from prism_planner.tasks.registry import load_task
from prism_planner.world.disturbances import draw_physics
from prism_planner.world.plant import Plant

BASE = Pose.at((0.3, -0.2, 0.1), yaw=1.0)
BENT = np.array([0, 0.6, 0, -1.4, 0, 1.0, 0])


@cache
def seven():
    return Arm("left", load_model(Path(__file__).parents[2] / "examples/arms/seven.urdf", "flange"), BASE)


def described(path):
    class Loader(yaml.SafeLoader):
        pass

    Loader.add_constructor("!degrees", lambda _, node: np.radians(float(node.value)))
    return yaml.load(path.read_text(), Loader)


def assert_flanges_match(settings, files):
    rng, task = np.random.default_rng(0), load_task("ball", settings)
    for angles in rng.uniform(-3, 3, (3, 12)):
        plant = Plant(task.scene, [], draw_physics(task.scene, False, rng), angles, {"payload": Pose.at((0, 3, 0))})
        for index, arm in enumerate(task.scene.robot.arms):
            links, expected = described(files[index])["kinematics"], arm.base @ Pose.at(yaw=np.pi)
            for link, angle in zip(arm.model.links, angles[6 * index :], strict=False):
                at = links[link.name.removesuffix("_link")]
                origin = Pose.from_rpy([at[axis] for axis in "xyz"], [at["roll"], at["pitch"], at["yaw"]])
                expected = expected @ origin @ Pose.at(yaw=angle)
            site = plant.data.site(f"{arm.side}_tool0")
            for flange in (task.scene.flanges(angles).pick(index), Pose(site.xpos, site.xmat.reshape(3, 3))):
                assert flange.distance(expected) < 1e-6
                assert flange.angle(expected) < 1e-6


@pytest.mark.parametrize("pair", [("ur3e", "ur5e"), ("ur10e", "ur16e"), ("ur20", "ur30")])
def test_flanges_match_universal_robots_description(shared_data, pair):
    settings = load_settings([], [f"cell.left.model={pair[0]}", f"cell.right.model={pair[1]}"])
    assert_flanges_match(settings, [shared_data / "ur/config" / name / "default_kinematics.yaml" for name in pair])


def test_flanges_match_each_arms_calibration():
    assert_flanges_match(lab_settings("ball"), [LAB / f"{side}_kinematics.yaml" for side in ("left", "right")])


@pytest.mark.parametrize("name", MODELS)
def test_limits_and_inertias_match_universal_robots_description(shared_data, name):
    limits = described(shared_data / "ur/config" / name / "joint_limits.yaml")["joint_limits"]
    physical = described(shared_data / "ur/config" / name / "physical_parameters.yaml")["inertia_parameters"]
    for link in MODELS[name].links:
        joint, key = limits[link.joint], link.name.removesuffix("_link")
        stops = joint.get("min_position", -2 * np.pi), joint.get("max_position", 2 * np.pi)
        assert (link.lower, link.upper, link.velocity, link.torque) == pytest.approx(
            (*stops, joint["max_velocity"], joint["max_effort"])
        )
        assert link.mass == physical[f"{key}_mass"]
        assert link.centre_of_mass == tuple(physical["center_of_mass"][f"{key}_cog"].values())
        axes = Pose.from_rpy((0, 0, 0), list(physical["rotation"][key].values())).rotation
        tensor = np.array([[physical["tensor"][key][f"i{min(a, b)}{max(a, b)}"] for b in "xyz"] for a in "xyz"])
        assert link.inertia == pytest.approx((axes @ tensor @ axes.T)[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]], abs=1e-7)


@pytest.mark.parametrize("name", MODELS)
def test_inverse_undoes_forward_on_every_branch(name):
    arm, angles = Arm("left", MODELS[name], BASE), np.random.default_rng(1).uniform(-6, 6, (300, 6))
    solved, reached = inverse(arm, arm.chain.forward(angles), angles)
    assert len(np.unique(np.sign(singularity.margins(arm, angles)), axis=0)) == 8
    assert reached.all()
    assert solved == pytest.approx(angles, abs=1e-5)
    assert not inverse(arm, BASE.shifted((1.01 * arm.model.reach, 0, 0.2)), angles[0])[1]


def test_the_numerical_search_finds_a_urs_eight_solutions():
    arm = Arm("left", MODELS["ur10e"], BASE)
    flange = arm.chain.forward(np.array([0.3, -1.5, 1.8, -1.9, -1.3, 0.4]))
    exact, found = solutions(arm, flange), solutions(replace(arm, model=replace(arm.model, dh=None)), flange)
    assert len(exact) == len(found) == 8
    assert abs(nearest_turn(found[:, None], exact) - exact).max(axis=-1).min(axis=0).max() < 2e-3


def test_seven_joints_reach_poses_near_the_reference_and_stay_within_their_stops():
    arm, rng = seven(), np.random.default_rng(0)
    near = np.clip(BENT + rng.uniform(-0.8, 0.8, (200, 7)), *arm.ranges)
    goals = arm.chain.forward(np.stack([near, rng.uniform(-3.1, 3.1, (200, 7))]))
    angles, reached = inverse(arm, goals, BENT)
    found = arm.chain.forward(angles)
    assert reached[0].all()
    assert 0.2 < reached[1].mean() < 0.9
    assert abs(found.position - goals.position)[reached].max() < 2e-4
    assert abs(found.rotation - goals.rotation)[reached].max() < 3e-4
    assert (angles == np.clip(angles, *arm.ranges)).all()
    assert np.linalg.norm(angles[0] - BENT, axis=1).mean() < np.linalg.norm(near - BENT, axis=1).mean()
    assert not inverse(arm, BASE.shifted((2, 0, 0)), BENT)[1]
    assert solutions(arm, BASE.shifted((2, 0, 0))).shape == (0, 7)


def test_half_a_turn_from_the_goal_is_not_taken_for_it():
    arm, reference = seven(), BENT + np.eye(7)[6] * 1.5
    angles, reached = inverse(arm, arm.chain.forward(reference - np.eye(7)[6] * np.pi), reference)
    assert reached
    assert arm.chain.forward(angles).angle(arm.chain.forward(reference)) == pytest.approx(np.pi, abs=1e-2)


def test_a_urs_margins_are_its_wrists_reach_and_two_sines():
    angles = np.array([0.4, -np.pi / 2, 0.1, -0.1 - np.pi / 2, 0.2, 1])
    arm = Arm("left", MODELS["ur5e"], BASE)
    expected = [0.3922 * np.sin(0.1) / 0.1, np.sin(0.1) / 0.25, np.sin(0.2) / 0.25]
    assert singularity.margins(arm, angles) == pytest.approx(expected)
    assert singularity.distance(arm, angles, angles) == pytest.approx(expected[0] / 4)
    assert singularity.distance(arm, angles, angles + np.eye(6)[3] * 2) == pytest.approx(-np.sin(0.2))


def test_any_other_arms_margins_see_a_straight_elbow_and_a_stop_on_numpy_and_jax():
    arm, angles = seven(), np.tile(BENT, (4, 1))
    angles[1, 3], angles[2, 5], angles[3, 5] = -0.05, 2.05, 2.5
    margins = singularity.margins(arm, angles)
    assert np.argwhere(abs(margins) < 1).tolist() == [[1, 0], [2, 6], [3, 6]]
    assert jax.jit(lambda each: singularity.margins(arm, each))(angles) == pytest.approx(margins, abs=2e-3)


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
    assert turn_within(angles, reference, lower, upper)[possible] == pytest.approx(expected[possible])
