"""Cells, tools and payloads other than the benchmark's."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest

from example_files import LAB, lab_settings
from prism_bringup.checks import check_settings
from prism_core.errors import InputError
from prism_core.settings_file import load_settings
from prism_planner import Planner
from prism_planner.tasks.registry import load_task
from prism_tuning.episode import Episode

SHELF = "cell.fixtures=[{name: shelf, shape: box, size: [0.3, 0.3, 0.1], xyz: [0, 0.3, 0.05]}]"


def test_closed_grippers_carry_a_soft_ball_with_the_squeeze_and_dent_asked_for():
    episode = Episode(Planner("ball", lab_settings("ball")), seed=1)
    record = episode.run("ball").record
    assert (record["failure"], record["phases"][0]["name"]) == (None, "close")
    plant, tips = episode.trial.plant, episode.planner.task.scene.tips(episode.trial.plant.angles)
    squeeze = -episode.trial.arms.wrenches[:, 2].mean()
    assert squeeze == pytest.approx(16, abs=3)
    assert 0.09 - tips.pick(0).distance(tips.pick(1)) / 2 == pytest.approx(squeeze / 2000, rel=0.2)
    assert mujoco.mj_name2id(plant.model, mujoco.mjtObj.mjOBJ_GEOM, "fixture/riser") >= 0
    assert episode.perform("put_down").failure is None


def test_a_hand_e_and_a_2f85_hand_a_cube_over_however_they_are_turned():
    turned = ["cell.left.tool.yaw_deg=35", "cell.right.tool.yaw_deg=-90"]
    planner = Planner("handover", load_settings([LAB / "cell.yaml", LAB / "handover.yaml"], turned))
    assert Episode(planner, seed=0).run("handover").record["failure"] is None


def test_a_palm_and_a_gripper_take_a_ball_from_the_table_and_put_it_down_on_a_fixture(planner_for):
    episode = Episode(
        planner_for(
            "ball", SHELF, "cell.right.tool=2f85", "task.payload.stiffness=3000", "task.goal.xyz=[0, 0.3, 0.33]"
        ),
        seed=0,
    )
    assert episode.perform("ball").failure is None
    assert episode.perform("put_down").failure is None
    assert episode.trial.plant.pose("payload").position[2] == pytest.approx(0.21, abs=0.002)


def test_home_is_on_the_turn_where_the_arms_stand(planner_for):
    episode = Episode(planner_for("ball"), seed=0)
    planner, seen, usual = episode.planner, episode.observe(), episode.planner.home
    turn = -2 * np.pi * np.sign(usual) * np.eye(12)[6]
    planner.begin("home")
    plan = planner.step(replace(seen, arms=replace(seen.arms, position=seen.arms.position + turn)))
    assert planner.home == pytest.approx(usual + turn)
    assert plan.origin == pytest.approx(seen.arms.position + turn)


@pytest.mark.parametrize(
    ("task", "assignments", "message"),
    [
        ("ball", "cell.left.base.xyz=[-700,0,0]", r"cell.left.base.xyz.0: .* millimetres"),
        ("ball", "cell.left.base.xyz=[-7,0,0]", r"cell.left.base and cell.right.base .* cannot meet"),
        ("ball", "cell.left.base.xyz=[0.6,0.1,0]", r"cell.left.base and cell.right.base .* overlap"),
        ("ball", "cell.left.tool.length=150", r"cell.left.tool.length: .* millimetres"),
        ("ball", "task.payload.radius=110", r"task.payload.radius: .* millimetres"),
        ("ball", "objects.payload.offset=[0,0,-50]", r"objects.payload.offset.2: .* millimetres"),
        ("ball", "obstacles=[{name: a, shape: sphere, radius: 8, xyz: [0,0,1]}]", r"obstacles.0: `a` touches"),
        ("ball", "cell.fixtures=[{name: a, shape: box, size: [.2,.2,.1], xyz: [-.7,0,.05]}]", r"left.base is inside"),
        ("ball", "cell.right.joint_prefix=left_", r"joint_prefix are the same"),
        ("ball", f"cell.left.kinematics={LAB}/cell.yaml", r"cell.left.kinematics: .* no section `kinematics`"),
        ("ball", "cell.left.kinematics=absent.yaml", r"cell.left.kinematics: cannot read"),
        (
            "ball",
            ";".join(f"cell.{s}.kinematics={LAB}/left_kinematics.yaml" for s in ("left", "right")),
            "the same cal",
        ),
        ("ball", "task.start.xyz=[0,-0.3,0]", r"task.start: .* inside the table: it would rest at z = 0.110"),
        ("ball", f"{SHELF};task.start.xyz=[0,0.3,0.11]", r"task.start: .* it would rest at z = 0.210"),
        ("ball", f"{SHELF};task.goal.xyz=[0.2,0.3,0.11]", r"task.goal: .* inside the fixture `shelf`"),
        ("ball", "cell.left.home=[0,-1.5,4,0,1,0]", r"cell.left.home: left_elbow_joint"),
        ("ball", "cell.right.tool=2f85", r"task.payload.stiffness: a closed gripper has no give"),
        ("ball", "task.payload.mass=8", r"task.payload.mass: friction holds 7.34 kg"),
        ("ball", "task.payload.radius=0.03", r"task.payload.radius: the wrists cannot get low enough"),
        ("ball", "task.squeeze_n=50", r"task.squeeze_n: .* 45 N at most"),
        ("ball", "cell.left.tool={type: palm, force: 30}", r"cell.left.tool.force: a palm has no fingers"),
        ("box", "objects.payload.position_only=true", r"task.start must say how"),
        ("tray", "cell.right.tool=palm", r"cell.right.tool.type: this task needs a gripper"),
        ("tray", "task.squeeze_n=200", r"task.squeeze_n: a hand_e grips with 20 to 185 N"),
        ("tray", "cell.left.tool.force=60", r"cell.left.tool.force .* over 37.5 N"),
        ("handover", "task.payload.size=0.06", r"task.payload.size: cell.left.tool, a hand_e, takes 0.040 m"),
        ("handover", "task.start.xyz=[-.6,.4,.015];task.goal.xyz=[-.3,-.3,.015]", r"task.start: .* cannot reach"),
    ],
    ids=lambda value: value[:40],
)
def test_settings_that_cannot_be_right_are_refused_by_field(task, assignments, message):
    with pytest.raises(InputError, match=message):
        check_settings(load_task(task, load_settings([], assignments.split(";"))))
