import math
import random
from typing import Annotated, get_args, get_origin

import numpy as np
import pytest
from pydantic import BaseModel, TypeAdapter, ValidationError

from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.settings import Settings
from prism_core.settings.schema import nested, validate
from prism_core.settings.shapes import Placement
from prism_planner.tasks.registry import TASKS, load_task

CLEAN = """\
limits:
  velocity: 0.5
  jerk: [1, 2, 3, 4, 5, 6]
planner: {samples: 64}
obstacles:
  - {name: lamp, shape: sphere, radius: 0.08, xyz: [0, 0.1, 0.6]}
weights: {carry: {grip: 0.001}}
"""
BY_THE_ARM = "limits.velocity", "cell.left.tool.mass", "cell.right.tool.mass"  # their types cannot hold their ranges


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("0.5", '"0.5"').replace("64", "'64'"),
        CLEAN + "cell:\ntask:\nobjects:\n",
        CLEAN.replace("\n", "\t# why\n"),
        CLEAN.replace("\n", "\t\n\t\n\t# aside\n"),
        CLEAN.replace(": ", ":\t").replace(", ", ",\t"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("64", "064").replace("0.5", "+.5").replace("5, 6]", "05, 6.]"),
        CLEAN.replace("64", "0x40").replace("0.5", "!!float 5e-1"),
        CLEAN.replace("{samples: 64}", "{<<: {samples: !!int 064}, guidance: yes}"),
    ],
)
def test_a_file_as_people_save_it_loads_like_a_clean_one(load, saved):
    assert load(saved) == load(CLEAN)


def test_later_layers_win_key_by_key(load):
    settings = load(
        CLEAN, "limits: {velocity: 0.7, acceleration: 1}\nobstacles: []", assignments=["limits.acceleration=3"]
    )
    assert Limits.of(settings).rates[:, 7].tolist() == [0.7, 3, 2]
    assert settings.obstacles == ()


def test_the_preset_gives_way_to_what_is_set(load):
    planner = load(assignments=["preset=paper", "planner.samples=500"]).planner
    assert (planner.optimizer, planner.samples) == ("mppi", 500)


def test_resolved_settings_load_again(load):
    settings = load(CLEAN)
    assert validate(Settings, settings.model_dump(mode="json")) == settings


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("limits: {velocty: 1}", "unknown key 'velocty'; did you mean 'velocity'"),
        ("limits: {jerk: .nan}", "limits.jerk"),
        ("limits: {acceleration: -1}", "limits.acceleration"),
        ("limits: {velocity: [1, 2]}", "one value or 6 .* or 12 .* received 2"),
        ("limits: {velocity: yes}", "expected a number"),
        ("limits: {position: [[1, -1]]}", "no room"),
        ("limits: {jerk: 1}\nlimits: {velocity: 1}", "line 2: the key 'limits' stands twice"),
        ("obstacles: [{name: a, shape: box, radius: 1, xyz: [0, 0, 0]}]", "a box takes size"),
        ("objects: {paylod: {}}", "did you mean 'payload'"),
        ("- a list", "expected sections"),
        ("limits:\n\tvelocity: 1", "line 2: .* a tab indents this line"),
        ("limits: {velocity: true}", "expected a number"),
        ("limits: {velocity: 0,5}", "decimal comma"),
        ("limits:\n  velocity: 0,5", "limits.velocity: expected a number with a decimal point"),
        ("bridge: {timeout_s: 100ms}", "with no unit"),
        ("task:\n  time_limit_s: 1:30", "task.time_limit_s: expected a number .* '1:30'"),
        ("cell: {left: {address: 127.0.0.010}}", "cell.left.address: Leading zeros"),
        ("obstacles: [{name: my lamp, shape: sphere, radius: 1, xyz: [0, 0, 2]}]", "name: expected .* a letter first"),
        ("seed: 2026-01-01", "seed: expected a number"),
        ("seed: !!timestamp x", "not valid YAML"),
        ("limits: {position: [3, -3]}", "no room"),
        ("limits: {position: -3}", "no room"),
        ("limits: {position: 90}", r"limits.position: .* received 90: is that degrees \(1.57 radians\)"),
        ("limits: {position: [-180, 180]}", "limits.position.0: .* is that degrees"),
        ("limits: {velocity: 60}", "limits.velocity: .* degrees/s"),
        ("limits: {acceleration: 80}", "limits.acceleration: .* degrees/s²"),
        ("limits: {jerk: 230}", "limits.jerk: .* degrees/s³"),
        ("limits: {tool_speed: 250}", "limits.tool_speed: .* millimetres/s"),
        ("stop_limits: {acceleration: 286}", "stop_limits.acceleration: .* degrees/s²"),
        ("cell: {left: {home: [0, -90, 90, -90, -90, 0]}}", "cell.left.home.1: .* is that degrees"),
        ("cell: {right: {base: {yaw_deg: 3.14159}}}", r"cell.right.base.yaw_deg: .* radians \(180 degrees\)"),
        ("cell: {left: {tool: {yaw_deg: -1.57}}}", r"cell.left.tool.yaw_deg: .* radians \(-90 degrees\)"),
        ("frames: {world: {rpy_deg: [1.5707, 0, 0]}}", "frames.world.rpy_deg.0: .* radians"),
        ("task: {goal: {xyz: [0, 0, 0.3], yaw_deg: 0.524}}", r"task.goal.yaw_deg: .* radians \(30 degrees\)"),
        ("cell: {left: {tool: {mass: 900}}}", r"cell.left.tool.mass: .* grams \(0.9 kilograms\)"),
        ("cell: {left: {tool: {speed: 50}}}", "cell.left.tool.speed: .* millimetres/s"),
        ("objects: {payload: {max_age_s: 200}}", r"max_age_s: .* milliseconds \(0.2 seconds\)"),
        ("bridge: {timeout_s: 100}", "bridge.timeout_s: .* milliseconds"),
        ("planner: {latency_periods: 100}", r"latency_periods: .* milliseconds \(2 periods"),
        ("planner: {cem: {elite_share: 5}}", "elite_share: .* per cent"),
        ("task: {time_limit_s: 30000}", "task.time_limit_s: .* milliseconds"),
        ("task: {payload: {mass: 200}}", "task.payload.mass: .* grams"),
        ("task: {payload: {radius: 11}}", r"task.payload.radius: .* centimetres \(0.11 metres\)"),
        ("task: {payload: {stiffness: 2}}", "task.payload.stiffness: .* N/mm"),
        ("stop_limits: {acceleration: 0.05}", "stop_limits.acceleration is 0.05 .* below its limits.acceleration of 2"),
        ("limits: {jerk: [4, 4, 9, 4, 4, 4]}\nstop_limits: {jerk: 8}", "stop_limits.jerk is 8 for left_elbow_joint"),
        ("limits: {acceleration: 8}\nstop_limits: {acceleration: 5}", "brakes must be at least as strong"),
        ("planner: {samples: 100000000}", "planner.samples: expected 16 to 100000"),
        ("planner: {samples: 50000, iterations: 100}", "5,000,000 rollouts a cycle"),
        ("planner: {samples: 16}", "gauss-newton needs planner.samples of"),
        ("cell: {left: {base: {rpy_deg: [0, 30, 0]}}}", "cell.left.base.pitch_deg: expected -10 to 10"),
        ("cell: {left: {base: {rpy_deg: [0, 0, 1.571]}}}", "cell.left.base.rpy_deg.2: .* radians"),
        ("cell: {left: {base: {rpy_deg: [0, 0, 9], roll_deg: 1}}}", "cell.left.base: roll_deg and pitch_deg go with"),
        ("cell: {left: {tool: {rpy_deg: [90, 0, 0]}}}", "cell.left.tool: a tool turns about the flange's z alone"),
        ("frames: {world: {yaw_deg: 5, rpy_deg: [0, 0, 5]}}", "frames.world: give yaw_deg or rpy_deg, not both"),
        ("limits: {", "not valid YAML"),
        ("task: " + "[" * 50 + "]" * 50, "nested deeper"),
        ("task: &a [*a]", "nested deeper"),
        ("#" * 200_000, "bytes allowed"),
        (b"\x80\x81", "not UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_settings_are_refused_by_name(load, content, message):
    with pytest.raises(InputError, match=message):
        load_task("ball", load(content))


@pytest.mark.parametrize(
    ("typed", "meant"), [("045", 45), ("-010", -10), ("090", 90), ("1_0", 10), ("1e-3", 0.001), ("1.5E2", 150)]
)
def test_a_number_means_what_was_typed(load, typed, meant):
    assert load(f"cell: {{left: {{base: {{yaw_deg: {typed}}}}}}}").cell.left.base.yaw_deg == meant
    settings = load(assignments=[f"task.goal={{xyz: [0, 0, 0.3], yaw_deg: {typed}}}"])
    assert load_task("box", settings).parameters.goal.yaw_deg == meant


@pytest.mark.parametrize("name", ["on", "no", "007", "1", "1_", "1e3", "0x10", "2026-01-01"])
def test_a_name_stays_as_it_was_typed(load, name):
    settings = load(f"cell: {{left: {{joint_prefix: {name}}}}}\nframes: {{{name}: {{}}}}")
    assert [settings.cell.left.joint_prefix, *settings.frames] == [name, name]


def test_on_and_no_are_truth_values_where_one_is_expected(load):
    settings = load("obstacles: [{name: no, tracked: on, shape: sphere, radius: 0.1, xyz: [0, 0, 1]}]\nobjects: {no: }")
    assert (settings.tracked(["payload"]), settings.obstacles[0].tracked) == (["payload", "no"], True)
    assert load("planner: {guidance: no}").planner.guidance is False


def test_parts_of_pi_are_taken_for_radians_and_measured_degrees_are_not(load):
    def yaw(value):
        return load(assignments=[f"cell.left.base.yaw_deg={value}"]).cell.left.base.yaw_deg

    for degrees in (-180, -90, 45, 135, 270, 360):
        for decimals in (2, 3, 5, 15):
            with pytest.raises(InputError, match=rf"radians \({degrees} degrees\)"):
                yaw(round(math.radians(degrees), decimals))
    rng = random.Random(0)
    for value in (0.5, 0.52, 1.5, 1.6, 3, 3.1, 3.2, 1.575, *(round(rng.uniform(-7, 7), 6) for _ in range(100))):
        assert yaw(value) == value


def test_two_numbers_are_one_position_range_for_every_joint(load):
    limits = Limits.of(load("limits: {position: [-3, 2]}"))
    assert (limits.lower.tolist(), limits.upper.tolist()) == ([-3] * 12, [2] * 12)


def test_a_bare_obstacles_key_lists_none_but_wipes_out_none(load):
    assert load_task("ball", load("obstacles:\n# - {name: lamp}\n")).layout(0).obstacles == ()
    assert load(CLEAN, "obstacles:\n").obstacles == load(CLEAN).obstacles
    assert [each.name for each in load_task("ball", load("obstacles: null")).layout(0).obstacles] == ["wall"]


@pytest.mark.parametrize("turn", [{"yaw_deg": 90}, {"rpy_deg": [0, 0, 90]}, {"wxyz": [0.7071068, 0, 0, 0.7071068]}])
@pytest.mark.parametrize("earlier", [{}, {"yaw_deg": 5}, {"rpy_deg": [0, 0, 5]}, {"wxyz": [1, 0, 0, 0]}])
def test_a_rotation_may_be_written_in_any_form_and_replaces_an_earlier_one(load, earlier, turn):
    def everywhere(turn):
        return {
            "cell": {"right": {"base": turn, "tool": turn}},
            "frames": {"world": turn},
            "objects": {"payload": turn},
            "task": {"goal": {"xyz": [0, 0, 0.3]} | turn},
        }

    first = str(everywhere(earlier))
    for settings in (load(first, str(everywhere(turn))), load(first).overlaid(everywhere(turn))):
        goal = Placement.model_validate(settings.task["goal"])
        for each in (settings.cell.right.base, settings.frames["world"], goal):
            assert each.pose.rotation[:, 0] == pytest.approx([0, 1, 0], abs=1e-6)
        assert [settings.cell.right.tool.yaw_deg, *settings.objects["payload"].rpy_deg] == pytest.approx([90, 0, 0, 90])


def test_roll_pitch_and_yaw_turn_about_the_fixed_axes(load):
    (bar,) = load("obstacles: [{name: a, shape: sphere, radius: 1, xyz: [0, 0, 2], rpy_deg: [90, 0, 90]}]").obstacles
    assert bar.pose.rotation == pytest.approx(np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]]))


def test_brakes_that_are_left_out_follow_the_limits(load):
    raised = {"limits": {"acceleration": 8, "jerk": 150}}
    for settings in (load(str(raised)), Settings().overlaid(raised), load(load(str(raised)).model_dump_json())):
        assert Limits.for_stopping(settings).rates[1:, 0].tolist() == [8, 150]


def test_a_small_batch_suits_mppi(load):
    assert load("planner: {optimizer: mppi, samples: 16}").planner.samples == 16


def numbers_in(annotation, path):
    """Each number's place in a schema, with its type and all that constrains it."""
    kind = get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
    if kind in (int, float):
        yield path, annotation
    elif isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield from numbers_in(field.rebuild_annotation(), f"{path}.{name}")
    else:
        for each in get_args(kind):
            yield from numbers_in(each, path)


def test_every_number_has_a_range():
    schemas = {"settings": Settings} | {name: task.parameter_type for name, task in TASKS.items()}
    numbers = [each for name, schema in schemas.items() for each in numbers_in(schema, name)]
    assert {"settings.limits.position", "settings.obstacles.velocity", "tray.payload.size"} <= dict(numbers).keys()

    def accepts(annotation, value):
        try:
            TypeAdapter(annotation).validate_python(value)
        except ValidationError:
            return False
        return True

    unbounded = {path for path, kind in numbers if any(accepts(kind, each) for each in (-(10**13), 10**13, "nan"))}
    assert unbounded == {f"settings.{key}" for key in BY_THE_ARM}
    for key in BY_THE_ARM:
        for value in (-(10**13), 10**13, "nan"):
            with pytest.raises(InputError, match=key):
                Settings().overlaid(nested(key, value))


def test_a_damaged_file_loads_or_is_refused_but_never_crashes(load):
    rng, refused = random.Random(0), 0
    for _ in range(300):
        text = list(CLEAN)
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice([*"[]{}:,-&*!'\"\n\t #e.0", "", "null", ".inf", "!!int "])
        try:
            load("".join(text))
        except InputError:
            refused += 1
    assert 100 < refused < 300


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("planner: {optimizer: mppi}", ("default", "shaped", 64)),
        ("planner: {optimizer: mppi, covariance: diagonal}", ("paper", "mppi", 200)),
        ("planner: {optimizer: mppi, mppi: {temperature: 1}, samples: 99}", ("paper", "mppi", 99)),
        ("planner: {optimizer: mppi, sampler: lowpass}", ("paper", "mppi", 200)),
        ("{preset: default, planner: {optimizer: cem}}", ("default", "cem", 200)),
        ("preset: paper", ("paper", "shaped", 64)),
        ("{preset: paper, planner: {mppi: {noise: 0.1}}}", ("paper", "mppi", 200)),
    ],
)
def test_each_rule_has_its_own_defaults_and_keeps_them_when_stored(load, text, expected):
    for settings in (first := load(text)), load(first.model_dump_json()):
        assert (settings.preset, settings.planner.rule_section, settings.planner.samples) == expected


def test_the_shaped_covariance_is_refused_with_a_baseline(load):
    with pytest.raises(InputError, match=r"need planner\.covariance: diagonal"):
        load("planner: {optimizer: mppi, covariance: shaped, sampler: raw}")
