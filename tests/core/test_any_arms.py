"""Settings, limits and the supervisor for other arms than two UR5e."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

from example_files import LAB
from plans import HOME, SWAY, continuing
from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.observation import ArmState, Observation
from prism_core.robot.tools import HAND_E, PALM
from prism_core.safety.commissioning import settings_for, unstated
from prism_core.safety.supervisor import Supervisor
from prism_core.settings import Settings
from prism_core.settings_file import read_stated

SEVEN = "cell: {right: {model: {file: seven.urdf, flange: flange}}}"
ONE = "cell: {right: null}"
BOTH = "cell: {left: {tool: palm}, right: {tool: palm}}"
BODY = """<inertial><mass value="2"/><inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial>
<collision><origin xyz="0 0 .07"/><geometry><cylinder radius=".04" length=".1"/></geometry></collision>"""


def seven_joints():
    """A column of links. The third joint is slow, and the fourth bends one way only."""
    parts = [f'<link name="link_{n}">{BODY}</link>' for n in range(8)]
    for n in range(1, 8):
        limit = f'lower="{0.1 if n == 4 else -2.9}" upper="2.9" effort="100" velocity="{0.2 if n == 3 else 2}"'
        parts.append(
            f'<joint name="a{n}" type="revolute"><parent link="link_{n - 1}"/><child link="link_{n}"/>'
            f'<origin xyz="0 0 .15"/><axis xyz="0 {1 - n % 2} {n % 2}"/><limit {limit}/></joint>'
        )
    parts.append(
        '<link name="flange"/><joint name="mount" type="fixed"><parent link="link_7"/><child link="flange"/>'
        '<origin xyz="0 0 .12"/></joint>'
    )
    return f'<robot name="seven">{"".join(parts)}</robot>'


@pytest.fixture
def load(load, tmp_path):
    (tmp_path / "seven.urdf").write_text(seven_joints())
    return load


def again(load, settings):
    """The same settings by each way that they travel."""
    return [
        load(settings.model_dump_json()),
        load(json.dumps(settings.model_dump(mode="json", exclude_defaults=True))),
        Settings.model_validate_json(settings.model_dump_json()),
        settings.overlaid({"cell": {"left": {}}}),
        pickle.loads(pickle.dumps(settings)),
    ]


def test_an_arm_from_a_file_lies_beside_the_settings_and_travels_without_it(load, tmp_path):
    settings = load(SEVEN)
    named = {"cell": {"right": {"model": {"file": tmp_path / "seven.urdf", "flange": "flange"}}}}
    assert Settings.model_validate(named) == settings
    (tmp_path / "seven.urdf").unlink()
    assert settings.cell.joint_names[5:8] == ["left_wrist_3_joint", "right_a1", "right_a2"]
    for other in again(load, settings):
        assert other == settings
        assert other.cell.robot.flanges(np.zeros(13)).position[1] == pytest.approx([0.7, 0, 7 * 0.15 + 0.12])
        assert Limits.of(other).rates[0].tolist() == [1] * 8 + [0.2] + [1] * 4


def test_a_later_model_replaces_an_earlier_one_whole(load, tmp_path):
    absent = "cell: {right: {model: {file: absent.urdf, flange: flange}}}"
    assert load(absent, "cell: {right: {model: ur10e}}").cell.robot.arms[1].model.name == "ur10e"
    with pytest.raises(InputError, match=r"cell.right.model: expected `file` and `flange`"):
        load(SEVEN, "cell: {right: {model: {file: seven.urdf}}}")
    stored, shorter = load(SEVEN), {"file": str(tmp_path / "seven.urdf"), "flange": "link_7"}
    for settings in (
        stored.overlaid({"cell": {"right": {"model": shorter}}}),
        load(stored.model_dump_json(), assignments=["cell.right.model.flange=link_7"]),
        load(assignments=[f"cell.right.model.{key}={value}" for key, value in shorter.items()]),
    ):
        assert settings.cell.robot.flanges(np.zeros(13)).position[1, 2] == pytest.approx(7 * 0.15)


def test_null_leaves_one_arm_in_any_layer_and_in_stored_settings(load):
    for settings in (
        load(ONE),
        load(BOTH, ONE, "cell:\nseed: 1"),
        load(BOTH, assignments=["cell.right=null"]),
        load(BOTH).overlaid({"cell": {"right": None}}),
        load(ONE, "preset: paper"),
        *again(load, load(ONE)),
    ):
        assert (settings.cell.sides, settings.cell.robot.joints, len(settings.cell.tools(PALM).each)) == (
            ("left",),
            6,
            1,
        )
    assert load(ONE, BOTH).cell.sides == ("left", "right")


@pytest.mark.parametrize("assignment", ["cell.right=", "cell={right: }"])
def test_an_empty_value_removes_no_arm(load, assignment):
    with pytest.raises(InputError, match=r"cell\.right has nothing after it"):
        load(assignments=[assignment])


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (["cell:\n  right:\n  # tool: palm"], "line 2: cell.right has nothing after it"),
        ([BOTH, "cell: {left: null}"], "^cell.left: .* one arm has `left`"),
        (["cell: {left: {model: UR10e}}"], "^cell.left.model: unknown model 'UR10e'; expected ur10e$"),
        (["cell: {left: {model: ur5}}"], "expected ur3e or ur5e or .* or {file: FILE, flange: NAME}"),
        (["cell: {left: {model: {file: absent.urdf, flange: f}}}"], "^cell.left.model: .*absent.urdf"),
        (["cell: {left: {model: {file: seven.urdf, flang: f}}}"], "^cell.left.model: expected `file` and `flange`"),
        ([SEVEN, "limits: {jerk: [1, 1, 1, 1, 1, 1]}"], r"^limits.jerk: expected one value or 13 \(.*\), received 6"),
        ([ONE, f"stop_limits: {{jerk: {[50] * 12}}}"], r"^stop_limits.jerk: expected one value or 6 .* received 12"),
        ([SEVEN, "cell: {right: {home: [0, 0, 0, 1, 0, 0]}}"], "^cell.right.home: expected 7 angles .* received 6"),
        ([SEVEN, "limits: {velocity: 1}"], "^limits.velocity: for right_a3, expected 0.01 to 0.2 rad/s, received 1"),
        (["cell: {right: {model: ur10e}}", "limits: {velocity: 2.5}"], "for right_shoulder_pan_joint, .* to 2.094"),
        ([SEVEN, "limits: {position: [-1, 0]}"], "^limits.position: .* leaves right_a4 no room"),
        (["cell: {left: {model: ur3e, tool: {mass: 4}}}"], "^cell.left.tool.mass: on a ur3e, expected 0.1 to 3 k"),
        (["cell: {left: {model: ur3e, base: {xyz: [-1.6, 0, 0]}}}"], "2.30 m apart, so the arms cannot meet"),
        (["cell: {left: {model: ur20, base: {xyz: [0.35, 0, 0]}}}"], "0.35 m apart, so the arms overlap"),
        (
            [f"cell: {{left: {{model: ur10e, kinematics: {LAB}/left_kinematics.yaml}}}}"],
            "^cell.left.kinematics: its shoulder is 18 mm .* from a ur10e's: it is a ur5e's",
        ),
        ([SEVEN, f"cell: {{right: {{kinematics: {LAB}/left_kinematics.yaml}}}}"], "a calibration is for a UR model"),
    ],
)
def test_what_does_not_suit_the_arms_is_refused(load, layers, message):
    with pytest.raises(InputError, match=message):
        load(*layers)


def test_bigger_arms_stand_further_apart_and_carry_more(load):
    cell = load("cell: {left: {model: ur20, base: {xyz: [-2.5, 0, 0]}, tool: {mass: 12}}, right: {model: ur10e}}").cell
    assert [tool.mass for tool in cell.tools(PALM).each] == [12, 0.4]


def test_values_reach_the_joints_that_they_were_given_for(load):
    limits = Limits.of(load(SEVEN, f"limits: {{jerk: {list(range(1, 14))}, position: 2}}"))
    assert limits.rates[2].tolist() == list(range(1, 14))
    assert limits.lower.tolist() == [-2] * 9 + [0.1] + [-2] * 3
    pair = load(SEVEN, SEVEN.replace("right", "left"), f"limits: {{jerk: {list(range(1, 8))}}}")
    assert Limits.of(pair).rates[2].tolist() == list(range(1, 8)) * 2


def test_real_arms_ask_for_their_own_keys_and_a_first_run_yields_to_a_slow_joint(load, tmp_path):
    (tmp_path / "cell.yaml").write_text(
        "cell:\n  right: null\n  left: {model: {file: seven.urdf, flange: flange}, tool: {type: palm, yaw_deg: 0},\n"
        "    base: {xyz: [0, 0, 0], rpy_deg: [0, 0, 90]}}\nobstacles: []"
    )
    stated = read_stated([tmp_path / "cell.yaml"])
    assert unstated(stated, ()) is None
    assert settings_for("ros2_control", stated).limits.velocity == (0.25, 0.25, 0.2, 0.25, 0.25, 0.25, 0.25)


@pytest.mark.parametrize(
    ("layer", "joints", "last_joint", "last_side"),
    [(ONE, 6, "left_wrist_3_joint", "left"), (SEVEN, 13, "right_a7", "right")],
)
def test_the_supervisor_runs_watches_and_brakes_any_arms(load, layer, joints, last_joint, last_side):
    settings = load(layer)
    arms = len(settings.cell.arms)
    still = ArmState(np.r_[HOME[:6], [0.3] * 7][:joints], np.zeros(joints), np.zeros((arms, 6)))
    Observation(0, still)

    def moving():
        supervisor = Supervisor(settings, settings.cell.tools(HAND_E))
        assert supervisor.arm(still) is None
        assert supervisor.submit(continuing(supervisor.plan, 0, 0.3 * np.eye(joints)[-1])) is None
        return supervisor, [supervisor.command() for _ in range(300)]

    supervisor, commands = moving()
    supervisor.watch(replace(still, position=supervisor.plan.position(0.6) + 0.06 * np.eye(joints)[-1]))
    assert supervisor.fault.startswith(last_joint)

    supervisor, commands = moving()
    pushed = np.outer(np.eye(arms)[-1], [150, 0, 0, 0, 0, 0])
    supervisor.watch(replace(still, position=supervisor.plan.position(0.6), wrenches=pushed))
    commands += [supervisor.command() for _ in range(1500)]
    assert f"the {last_side} wrist" in supervisor.fault
    assert supervisor.at_rest
    assert Limits.for_stopping(settings).use(np.array(commands)).max() <= 1

    supervisor, _ = moving()
    for_two_urs = continuing(
        replace(supervisor.plan, points=np.zeros((12, supervisor.plan.points.shape[1])), origin=HOME), 300, SWAY
    )
    assert f"expected control points of shape ({joints}," in supervisor.submit(for_two_urs)


def test_an_observation_must_agree_with_itself():
    with pytest.raises(InputError, match=r"velocities: expected shape \(13,\), received \(12,\)"):
        Observation(0, ArmState(np.zeros(13), np.zeros(12), np.zeros((2, 6))))
    with pytest.raises(InputError, match=r"wrenches: expected shape \(1, 6\), received \(6,\)"):
        Observation(0, ArmState(np.zeros(7), np.zeros(7), np.zeros(6)))
