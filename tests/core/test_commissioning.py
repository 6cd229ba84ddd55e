from pathlib import Path

import pytest

from prism_core.errors import InputError
from prism_core.safety.commissioning import notes, refuse_unproven, settings_for, unstated
from prism_core.settings import Settings
from prism_core.settings_file import load_settings, read_stated

ROOT = Path(__file__).parents[2]
BALL = ("task.payload.radius", "task.payload.mass")
WHOLE = {
    "cell.left.base.xyz": "[-0.7, 0, 0]",  # the defaults' own values count, once someone has stated them
    "cell.left.base.yaw_deg": 0,
    "cell.left.tool.type": "palm",
    "cell.left.tool.yaw_deg": 0,
    "cell.right.base.xyz": "[0.7, 0, 0]",
    "cell.right.base.yaw_deg": 180,
    "cell.right.tool.type": "hand_e",
    "cell.right.tool.yaw_deg": 90,
    "obstacles": "[]",
    "task.payload.radius": 0.11,
    "task.payload.mass": 0.2,
}


def stated(*assignments):
    return read_stated([], assignments)


def test_with_nothing_stated_every_key_is_named():
    assert [key for key in WHOLE if key not in unstated({}, BALL)] == []
    assert unstated(stated(*(f"{key}={value}" for key, value in WHOLE.items())), BALL) is None


@pytest.mark.parametrize("left_out", WHOLE)
def test_each_key_that_is_left_out_is_named_alone(left_out):
    refusal = unstated(stated(*(f"{key}={value}" for key, value in WHOLE.items() if key != left_out)), BALL)
    assert [key for key in WHOLE if key in refusal] == [left_out]


def test_the_settings_for_urs_simulators_state_everything():
    assert unstated(read_stated([ROOT / "docker/ursim.yaml"]), BALL) is None


@pytest.mark.parametrize("hardware", ["emulated", "ur_rtde", "ros2_control"])
@pytest.mark.parametrize("given", [(), ("limits=",), ("limits={}",), ("limits.velocity=null",)])
def test_until_limits_are_stated_those_of_a_first_run_apply(hardware, given):
    assert settings_for(hardware, stated(*given)) == load_settings([ROOT / "prism_bringup/config/first_run.yaml"])
    assert settings_for("sim", stated(*given)) == Settings()


def test_stating_one_limit_lifts_no_other():
    given = stated("limits.velocity=1", "limits.position=3", "task.time_limit_s=20")
    settings = settings_for("ur_rtde", given)
    limits = settings.limits
    assert (limits.velocity, limits.acceleration, limits.jerk) == ((1,), (0.5,), (2,))
    assert (limits.tool_speed, limits.force_n, settings.task["time_limit_s"]) == (0.1, 70, 20)
    assert notes("ur_rtde", given, ())[0].endswith(
        "apply: limits.acceleration 0.5, limits.jerk 2, limits.tool_speed 0.1, limits.force_n 70"
    )


def test_with_every_limit_stated_nothing_is_added():
    given = stated("limits={velocity: 1, acceleration: 2, jerk: 4, tool_speed: 1, force_n: 100}")
    assert settings_for("ur_rtde", given) == Settings()


def test_limits_that_are_no_section_are_refused_and_not_replaced():
    with pytest.raises(InputError, match=r"^limits"):
        settings_for("ur_rtde", stated("limits=0.1"))


@pytest.mark.parametrize(
    "assignment",
    [
        *("preset=paper", "planner.guidance=False"),
        *(f"planner.optimizer={name}" for name in ("mppi", "cem", "/rules/mine.py:Rule")),
        *(f"planner.sampler={name}" for name in ("raw", "lowpass", "savgol")),
    ],
)
def test_what_is_not_shown_safe_is_refused_by_name(assignment):
    with pytest.raises(InputError, match=assignment.replace("=", ": ")):
        refuse_unproven(load_settings([], [assignment]))


@pytest.mark.parametrize("preset", ["default", "hand-set"])
def test_the_default_planner_is_allowed(preset):
    refuse_unproven(load_settings([], [f"preset={preset}"]))
