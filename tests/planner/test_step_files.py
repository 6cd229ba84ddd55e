"""Jobs from a YAML file, with `move` and `home`."""

import json

import numpy as np
import pytest

from command import prism
from example_files import EXAMPLES
from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.settings import Settings
from prism_core.settings_file import load_settings
from prism_planner import Planner
from prism_planner.tasks.kit import steps
from prism_planner.tasks.registry import load_task
from prism_tuning.episode import Episode

SHELF = EXAMPLES / "steps" / "shelf.yaml"
LEVEL = "steps:\n  - move: {left: {xyz: [-0.25, 0.45, 0.25], rpy_deg: [-90, 0, 0]}}\n"


@pytest.fixture
def write(tmp_path):
    def write(text):
        (file := tmp_path / "job.yaml").write_text(text)
        return str(file)

    return write


def sites(episode, name):
    """The plant's own pose of a site, after each cycle."""
    poses, site = [], episode.trial.plant.data.site(name)
    episode.on_cycle = lambda _: poses.append(Pose(site.xpos.copy(), site.xmat.reshape(3, 3).copy()))
    return poses


@pytest.mark.parametrize("conditions", ["nominal", "rough"])
def test_each_step_of_the_example_is_done_in_turn(conditions):
    episode = Episode(Planner(str(SHELF), Settings(conditions=conditions)), 0)
    left = sites(episode, "left_tip")
    record = episode.run(str(SHELF)).record
    assert (record["failure"], record["goal"]) == (None, None)
    wanted = (
        Pose.from_rpy((-0.3, 0.52, 0.3), (-np.pi / 2, 0, 0)),
        Pose.from_rpy((-0.2, -0.3, 0.15), (np.pi, 0, np.pi / 6)),
    )
    within = 0.003 if conditions == "nominal" else 0.006  # the bases are misplaced
    first, second = ([pose.distance(each) < within and pose.angle(each) < 0.02 for pose in left] for each in wanted)
    assert first.index(True) < second.index(True)
    assert episode.trial.plant.angles == pytest.approx(episode.planner.home, abs=0.01)


def test_an_arm_that_is_not_named_stands_still(write):
    episode = Episode(Planner(file := write(LEVEL)), 0)
    before = episode.trial.plant.angles
    assert episode.run(file).record["failure"] is None
    assert abs(episode.trace()["command"][:, 6:].cumsum(axis=0)).max() * 0.002 < 0.002
    assert abs(episode.trial.plant.angles - before)[:6].max() > 1


def test_a_step_that_is_left_out_fails_the_episode(write):
    planner = Planner(file := write(f"task: {{time_limit_s: 2}}\n{LEVEL}  - home\n"))
    job = planner.jobs[planner.task.name]
    planner.jobs[job.name] = job._replace(stages=steps.job([steps.home()]).own_jobs()[0].stages)
    assert Episode(planner, 0).run(file).record["failure"].startswith("time limit")


def test_another_step_file_of_the_same_name_lends_its_settings_and_not_its_steps(write, tmp_path):
    (other := tmp_path / "other" / "job.yaml").parent.mkdir()
    other.write_text("seed: 7\nsteps: [home]\n")
    task = load_task(write(LEVEL), load_settings([other]))
    assert ([step.kind for step in task.settings.steps], task.settings.seed) == (["move"], 7)


def test_one_arm_of_seven_joints_goes_to_a_pose_and_to_its_limit(write):
    model = f"{{file: {EXAMPLES / 'arms' / 'seven.urdf'}, flange: flange}}"
    cell = f"cell: {{left: {{model: {model}}}, right: null}}\nlimits: {{position: [-2, 2]}}\n"
    episode = Episode(
        Planner(file := write(f"{cell}{LEVEL}  - move: {{left: {{joints: [2, 0.5, 0, -1, 0, 1, 0]}}}}")), 0
    )
    assert episode.run(file).record["failure"] is None
    assert episode.trial.plant.angles == pytest.approx([2, 0.5, 0, -1, 0, 1, 0], abs=0.01)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("left: {xyz: [0.6, 0, 0.3]}", r"\[0.6, 0.0, 0.3\] is out of the left arm's reach, 1.33 m from its base: move"),
        ("right: {xyz: [0.3, 0, -0.02], rpy_deg: [180, 0, 0]}", "the right arm's tool's tip would touch the table"),
        ("right: {xyz: [0.2, 0.3, 0.3]}", "the right arm's .* would touch the obstacle `lamp`"),
        (
            "left: {xyz: [0, 0, 0.3], rpy_deg: [180, 0, 0]}, right: {xyz: [0.02, 0, 0.3], rpy_deg: [180, 0, 0]}",
            "the left arm would touch the right arm",
        ),
    ],
)
def test_a_later_step_that_cannot_be_done_is_refused_before_the_first(write, step, reason):
    lamp = "obstacles: [{name: lamp, shape: sphere, radius: 0.05, xyz: [0.2, 0.3, 0.3]}]\n"
    episode = Episode(planner := Planner(file := write(f"{lamp}{LEVEL}  - move: {{{step}}}")), 0)
    with pytest.raises(InputError, match=rf"in step 2 \(`move`, line 4 of job.yaml\), {reason}") as refusal:
        planner.check(episode.observe())
    assert episode.run(file).record["failure"] == str(refusal.value)
    assert not episode.trace()["command"].any()


def test_a_joint_whose_limit_is_in_the_way_is_named(write):
    limits = "limits: {position: [[-0.4, 0.4], 6.28, 3.14, 6.28, 6.28, 6.28]}\n"
    planner = Planner(write(f"{limits}steps: [move: {{left: {{xyz: [-0.7, 0.6, 0.3], rpy_deg: [180, 0, 0]}}}}]"))
    with pytest.raises(InputError, match=r"left_shoulder_pan_joint would leave its position limits \[-0.40, 0.40\]"):
        planner.check(Episode(planner, 0).observe())


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("  - mvoe: {left: {xyz: [0, 0, 0.3]}}", 4, "did you mean 'move'"),
        ("  - move:\n      left:\n        xzy: [0, 0, 0.3]", 6, "did you mean 'xyz'"),
        ("  - move:\n    left: {xyz: [0, 0, 0.3]}", 5, "indent it further"),
        ("  - move: {left: {xyz: [0, 0, 0.3]}}\n    home: {}", 4, "begin each with a dash"),
        ("  - move:\n      left: {xyz: [0, 0]}", 5, "xyz"),
        ("  - move: {left: {xyz: [0, 0, 300]}}", 4, "millimetres"),
        ("  - move: {left: {rpy_deg: [180, 0, 0]}}", 4, "expected `xyz`"),
        ("  - move: {}", 4, "expected a goal"),
        ("  - move: {left: {joints: [0, 1]}}", 4, "expected 6 angles"),
        ("  - move: {left: {joints: [0, -90, 90, 0, 0, 0]}}", 4, "degrees"),
        ("  - move: {left: {joints: [0, 0, 4, 0, 0, 0]}}", 4, "left_elbow_joint at 4.000 rad is outside"),
        ("  - move: {right: {xyz: [0, 0, 0.3]}}\ncell: {right: null}", 4, "no such arm"),
        ("  - home: {fast: true}", 4, "unknown key 'fast'"),
        ("  - 3", 4, "steps.1"),
        ("limits:\n  velocity: 1\n  jerk: -1", 6, "limits.jerk"),
        ("limts: {}", 4, "did you mean 'limits'"),
        ("task: {goal: {xyz: [0, 0, 0.3]}}", 4, "has no payload"),
    ],
)
def test_a_mistake_names_its_line(write, text, line, message):
    with pytest.raises(InputError, match=rf"job\.yaml, line {line}: .*{message}"):
        load_task(write(f"# a job\n{LEVEL}{text}\n"), Settings())


@pytest.mark.parametrize("home", ["home", "home:", "home: {}"])
def test_home_is_read_however_it_is_typed(write, home):
    assert [step.kind for step in load_task(write(f"{LEVEL}  - {home}\n"), Settings()).settings.steps] == [
        "move",
        "home",
    ]


def test_other_settings_win_over_the_file_but_never_bring_other_steps(write):
    task = load_task(
        write(f"seed: 4\nlimits: {{velocity: 0.5, jerk: 3}}\n{LEVEL}"), load_settings([SHELF], ["limits.jerk=2"])
    )
    given = task.settings
    assert (given.seed, given.limits.velocity, given.limits.jerk, len(given.steps)) == (4, (0.5,), (2,), 1)
    assert task.parameters.time_limit_s == 45


def test_a_file_of_settings_is_no_job_and_a_task_takes_no_steps(write):
    with pytest.raises(InputError, match="has no `steps`"):
        load_task(write("seed: 3"), Settings())
    with pytest.raises(InputError, match="`ball` has its own"):
        load_task("ball", load_settings([SHELF]))


def test_an_arm_that_names_no_tool_has_a_hand_e_even_beside_a_palm(write):
    tools = load_task(write(f"cell: {{right: {{tool: palm}}}}\n{LEVEL}"), Settings()).scene.tools
    assert [tool.type for tool in tools.each] == ["hand_e", "palm"]


def test_the_commands_take_a_step_file_and_its_result_needs_no_file(write, tmp_path):
    file = write(LEVEL)
    assert "the look-ahead finds a way" in prism("check", file).stdout
    bench = json.loads(prism("bench", file, "--episodes", 1, "--workers", 1, "--json").stdout)
    tune = prism(
        "tune", file, "--trials", 2, "--episodes", 1, "--final-episodes", 2, "--workers", 1, "--out", tmp_path / "tuned"
    )
    assert (bench[0]["successes"], tune.returncode) == (1, 0), tune.stderr
    assert (
        prism("run", file, "--config", tmp_path / "tuned" / "weights.yaml", "--out", tmp_path / "run").returncode == 0
    )
    refused = prism("check", write(LEVEL.replace("0.45", "1.45")))
    assert (refused.returncode, "line 2 of job.yaml" in refused.stderr) == (2, True)

    (tmp_path / "job.yaml").unlink()
    stored = json.loads((tmp_path / "run" / "result.json").read_text())
    again = Episode(Planner(file, Settings.model_validate(stored["settings"])), 0).run(file).record
    assert again["task_time_s"] == stored["task_time_s"]
