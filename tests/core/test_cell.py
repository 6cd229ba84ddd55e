"""A lab's cell as settings, and the fit of its bases."""

import json

import numpy as np
import pytest

from example_files import LAB, lab_settings
from prism_core.base_fit import fit_base
from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.robot.robot import Arm
from prism_core.robot.ur import MODELS
from prism_core.settings.shapes import Shape
from prism_core.settings_file import load_settings
from prism_core.solids import Solids

UR5E = MODELS["ur5e"]


def test_stored_settings_need_no_calibration_file(tmp_path):
    settings = lab_settings("ball")
    (tmp_path / "stored.yaml").write_text(settings.model_dump_json())
    assert "left_kinematics.yaml" not in settings.model_dump_json()
    assert load_settings([tmp_path / "stored.yaml"]) == settings


@pytest.mark.parametrize("model", MODELS)
def test_universal_robots_nominal_file_suits_its_own_model_alone(shared_data, model):
    def cell(model, file=shared_data / "ur" / "config" / model / "default_kinematics.yaml"):
        arm = json.dumps({"model": model, "kinematics": str(file)})
        return load_settings([], [f"cell.{side}={arm}" for side in ("left", "right")]).cell

    assert cell(model).robot.chain.origins.rotation[1] == pytest.approx(MODELS[model].origins.rotation, abs=1e-6)
    for other in MODELS.keys() - {model}:
        with pytest.raises(InputError, match=f"from a {other}'s: it is a {model}'s"):
            cell(other)


def test_a_calibration_moves_the_links():
    cell = lab_settings("ball").cell
    assert cell.robot.arms[1].model.links[2].origin.xyz[0] == cell.right.kinematics.forearm.x != -0.425


def test_a_calibration_of_no_known_model_is_refused(tmp_path):
    text = (LAB / "left_kinematics.yaml").read_text()
    (tmp_path / "longer.yaml").write_text(text.replace("forearm: {x: -0.42", "forearm: {x: -0.61"))
    with pytest.raises(InputError, match=r"cell.right.kinematics: its forearm is 190 mm .* another robot's"):
        load_settings([], [f"cell.right.kinematics={tmp_path / 'longer.yaml'}"])


def test_only_a_level_box_below_is_a_floor():
    shapes = (
        Shape(name="table", shape="box", size=(0.4, 0.2, 0.1), xyz=(0, 0, 0.05), yaw_deg=90),
        Shape(name="shelf", shape="box", size=(2, 2, 0.02), xyz=(0, 0, 0.6)),
        Shape(name="dome", shape="sphere", radius=0.2, xyz=(0.5, 0, 0)),
    )
    points = np.array([(0, 0.15, 0.3), (0.15, 0, 0.3), (0.5, 0, 0.3), (0, 0, 0.7)])
    assert Solids.of(shapes).floor_under(points) == pytest.approx([0.1, 0, 0, 0.61])


def sightings(rng, spread=0.7):
    base = Pose.from_rpy(rng.uniform(-1, 1, 3), rng.uniform(-1, 1, 3) * (0.05, 0.05, np.pi))
    angles = np.array([0, -1.5, 1.8, -1.9, -1.57, 0]) + rng.uniform(-spread, spread, (8, 6))
    return (
        base,
        angles,
        rng.normal(Arm("left", UR5E, base).chain.forward(angles).apply(rng.uniform(-0.1, 0.1, 3)), 1e-4),
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_base_is_found_anywhere_with_no_first_guess(seed):
    base, angles, seen = sightings(np.random.default_rng(seed))
    fit = fit_base(UR5E, angles, seen)
    assert fit.base.distance(base) < min(0.001, 4 * fit.uncertainty)
    assert fit.base.angle(base) < 0.002


def test_poses_that_disagree_or_are_too_alike_are_refused():
    _, angles, seen = sightings(np.random.default_rng(0))
    seen[3, 0] += 0.02
    with pytest.raises(InputError, match=r"pose 4 is .* off the best fit"):
        fit_base(UR5E, angles, seen)
    with pytest.raises(InputError, match="spread them further"):
        fit_base(UR5E, *sightings(np.random.default_rng(0), spread=0.02)[1:])
