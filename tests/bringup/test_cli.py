import json
import sys

import mujoco
import numpy as np
import pytest

from command import prism
from prism_bringup import cli
from prism_tuning.report import describe

UPRIGHT, OUTSTRETCHED = "[0,-1.57,0.3,-0.3,1.57,0]", "[-0.19,-0.9,0.5,0.4,1.57,0]"
LAMP, DUCT = (
    f'{{"name":"{name}","shape":"sphere","radius":0.15,"xyz":[{x},0.1,0.7]}}'
    for name, x in (("lamp", 2), ("duct", -0.7))
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "result.json").write_text("an earlier result")
    return prism("run", "ball", "--seed", 7, "--json", "--out", folder), folder


def test_run_prints_and_saves_its_result_and_keeps_the_earlier_one(saved):
    finished, folder = saved
    result = json.loads(finished.stdout)
    assert finished.returncode == 0
    assert (result["task"], result["seed"], result["success"], result["backend"]) == ("ball", 7, True, "cpu")
    assert "back end: cpu" in finished.stderr
    assert json.loads((folder / "result.json").read_text()) == result
    assert (folder / "previous-1" / "result.json").read_text() == "an earlier result"


def test_the_page_of_plots_loads_nothing_from_elsewhere(saved, open_page):
    page = open_page((saved[1] / "report.html").as_uri())
    assert page.inner_text("h1").startswith("ball, seed 7: success")
    assert page.eval_on_selector_all("img", "images => images.map(each => each.naturalWidth > 0)") == [True] * 3
    assert page.elsewhere == []


def test_plain_mujoco_replays_the_evidence(saved):
    finished, folder = saved
    model, trace = mujoco.MjModel.from_binary_path(str(folder / "plant.mjb")), dict(np.load(folder / "trace.npz"))
    data = mujoco.MjData(model)
    mujoco.mj_setState(model, data, trace["state0"], mujoco.mjtState.mjSTATE_INTEGRATION)
    for ctrl, qpos in zip(trace["ctrl"], trace["qpos"], strict=True):
        data.ctrl = ctrl
        mujoco.mj_step(model, data)
        assert np.array_equal(data.qpos, qpos)
        assert model.geom("obstacle/wall").id not in data.contact.geom
    assert np.linalg.norm(data.body("payload").xpos - json.loads(finished.stdout)["goal"]["xyz"]) < 0.03
    assert (model.neq, model.nmocap, model.opt.timestep) == (0, 0, 0.002)
    commands = np.pad(trace["command"], ((2, 2), (0, 0)))
    for order, limit in enumerate((1, 2, 4)):
        assert abs(np.diff(commands, order, axis=0)).max() / 0.002**order <= limit


def test_bench_gives_the_same_episodes_from_a_results_settings_on_other_workers(saved, tmp_path):
    result = json.loads(saved[0].stdout)
    (tmp_path / "again.yaml").write_text(json.dumps(result["settings"]))
    options = "--episodes", 2, "--first-seed", 7, "--workers", 2, "--config", tmp_path / "again.yaml"
    (summary,) = json.loads(prism("bench", "ball", *options, "--json", "--out", tmp_path).stdout)
    assert (summary["episodes"], summary["successes"], summary["wilson_95"]) == (2, 2, [0.3424, 1])
    assert summary["results"][0]["limit_use"] == result["limit_use"]
    assert "2/2" in (tmp_path / "report.md").read_text()
    assert "<td>2/2</td>" in (tmp_path / "report.html").read_text()
    assert len((tmp_path / "episodes.jsonl").read_text().splitlines()) == 2


def test_a_benchmarks_page_sorts_its_episodes_and_says_how_to_run_each_again(tmp_path, open_page):
    prism(
        "bench",
        "ball",
        "--episodes=3",
        "--first-seed=9",
        "--workers=1",
        "--set=task.time_limit_s=0.2",
        "--out",
        tmp_path,
    )
    page = open_page((tmp_path / "report.html").as_uri())
    for seeds in (["9", "10", "11"], ["11", "10", "9"]):
        page.get_by_role("columnheader", name="Seed").click()
        assert page.locator(".sorting td:nth-child(2)").all_inner_texts() == seeds
    assert page.locator(".sorting td").last.inner_text() == "prism run ball --set=task.time_limit_s=0.2 --seed=9"


def test_a_limit_that_was_exceeded_is_said_in_words(saved):
    record = json.loads(saved[0].stdout)
    assert "exceeded" not in describe(record)
    record |= {"peak_force_n": 112, "limit_use": record["limit_use"] | {"jerk": 1.25}}
    assert "exceeded    the jerk limit by 25.0%, the force limit by 12 N" in describe(record)


def exit_status(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["prism", *arguments])
    with pytest.raises(SystemExit) as stopped:
        cli.main()
    return stopped.value.code


def test_a_failed_episode_exits_with_1(monkeypatch, capsys):
    assert exit_status(monkeypatch, "run", "ball", "--set", "task.time_limit_s=0.2") == 1
    assert "time limit" in capsys.readouterr().out


def test_a_cell_with_one_arm_is_checked_with_no_task(monkeypatch, capsys):
    assert exit_status(monkeypatch, "check", "--set", "cell.right=null", "--set", "cell.left.model=ur10e") == 0
    assert "the settings suit `home`" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run bal", "did you mean 'ball'"),
        ("bench ball try", "did you mean 'tray'"),
        ("run ball --set planner.sample=3", "did you mean 'samples'"),
        ("run ball --set task.payload.radus=0.1", "did you mean 'radius'"),
        ("run ball --set weights.carry.grp=1", "did you mean 'grip'"),
        ("run ball --set limits.jerk=.nan", "limits.jerk"),
        ("run ball --set limits.velocity=-1", "limits.velocity"),
        ("run ball --config absent.yaml", "cannot read absent.yaml"),
        ("run ball --conditions wet", "conditions"),
        ("run ball --seed -1", "seed"),
        ("run ball --set planner.samples=100000000", "planner.samples: expected 16 to 100000"),
        ("run ball --set task.goal.xyz=[0,1.5,0.3]", "out of the arms' reach"),
        ("run ball --set task.goal.xyz=[0,0.3,0.02]", "inside the table"),
        ("run ball --set task.start.xyz=[0,-0.3,0.3]", "expected z = 0.110"),
        ("run ball --set task.start.xyz=[0,-0.05,0.11]", "inside the obstacle `wall`"),
        ("run handover --set task.goal.xyz=[0.3,-0.3,0.2]", "does not rest on the table"),
        (
            "check --set cell.left.home=[-1.3,0.5,1,-0.3,0.2,0]",
            "cell.left.home: there the left arm collides with the table",
        ),
        ("run ball --set cell.right.home=[-1.3,-1.57,2.95,-0.3,0.2,0]", "the right arm collides with itself"),
        (f"check --set cell.left.home={UPRIGHT} --set obstacles=[{LAMP},{DUCT}]", "collides with the obstacle `duct`"),
        (f"check --set cell.left.home={OUTSTRETCHED} --set cell.right.home={OUTSTRETCHED}", "with the other arm"),
        ("check ball --set cell.right=null", "two arms"),
        ("run tray --set cell.right=null", "two arms"),
        ("calibrate --set cell.right=null --marker /a --marker /b", "--marker: expected one topic, or one for each"),
        ("run absent.py", "cannot read absent.py"),
        ("run ball --video ball.avi", ".mp4 or .gif"),
        ("run ball --set planner.optimizer=mpi", "did you mean 'mppi'"),
        ("check --hardware emulated --set planner.sampler=raw", "simulation only: planner.sampler: raw"),
        ("check --hardware ur_rtde", "must state cell.left.base.xyz, cell.left.base.yaw_deg, cell.left.tool.type"),
        ("check --hardware ur_rtde", "obstacles ([] for none), task.payload.radius, task.payload.mass"),
        ("tune ball --out unused --also planner.gauss_newton.nose", "did you mean 'planner.gauss_newton.noise'"),
        ("tune ball --out unused --also planner.samples", "give a range"),
        ("tune ball --out unused --fix grp", "did you mean 'grip'"),
        ("run home --set task.scene=table", "task.scene"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(monkeypatch, capsys, arguments, message):
    assert exit_status(monkeypatch, *arguments.split(), "--json") == 2
    printed = capsys.readouterr()
    (line,) = (line for line in printed.err.splitlines() if line.startswith("error: "))
    assert message in line
    assert printed.out == ""
