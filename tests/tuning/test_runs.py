"""`tune`, `bench`, `reproduce` and `speed` with real episodes and real workers. The episodes are kept short."""

import json
import shutil
import time

import jax
import numpy as np
import psutil
import pytest

from command import prism, start
from example_files import EXAMPLES, ROOT
from prism_core.limits import Limits
from prism_core.settings_file import load_settings
from prism_tuning import speed
from prism_tuning.episode import Episode
from prism_tuning.pool import local_pool
from prism_tuning.scoring import Scorer, worst_cost
from prism_tuning.worker import Order

HOSTILE = "<img src=x onerror=alert(1)> $x^$"
TUNE = "--trials=15", "--episodes=1", "--finalists=1", "--final-episodes=2", "--set=task.time_limit_s=0.3"


def test_a_killed_run_with_a_torn_line_resumes_to_the_same_journal_and_refuses_other_settings(tmp_path, open_page):
    (task := tmp_path / "mine.py").write_text(
        (EXAMPLES / "push.py").read_text().replace("    tool, carriers", f"    name = {HOSTILE!r}\n    tool, carriers")
    )
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    process, journal = start("tune", task, *TUNE, "--out", broken), broken / "trials.jsonl"
    while not (journal.exists() and journal.read_text().count("\n") >= 5):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    workers = psutil.Process(process.pid).children()
    process.kill()
    assert not [each for each in psutil.wait_procs(workers, 60)[1] if each.status() != psutil.STATUS_ZOMBIE]
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:5])[:-30])

    finished = [prism("tune", task, *TUNE, "--out", folder, "--json") for folder in (broken, whole)]
    assert [each.returncode for each in finished] == [0, 0], finished[0].stderr
    assert journal.read_text() == (whole / "trials.jsonl").read_text()
    trials = [json.loads(line) for line in journal.read_text().splitlines()]
    assert [(each["format"], each["episodes"][0]["seed"]) for each in trials] == [(1, 0)] * 15
    summary = json.loads(finished[0].stdout)
    assert [each["seed"] for each in summary["start"]["episodes"]] == [500, 501]
    assert load_settings([broken / "weights.yaml"]).weights["push"]["goal"] == summary["winner"]["values"]["goal"]

    page = open_page((broken / "report.html").as_uri())
    assert page.inner_text("h1") == f"Tuning {HOSTILE}"
    assert page.eval_on_selector_all("img", "images => images.map(each => each.naturalWidth > 0)") == [True] * 3

    refused = prism("tune", task, *TUNE, "--out", broken, "--set=limits.velocity=0.5")
    assert (refused.returncode, journal.read_text()) == (2, (whole / "trials.jsonl").read_text())
    assert "made for other settings: settings.limits" in refused.stderr


def test_a_study_of_the_second_release_resumes_and_recommends_no_weakened_safety_term(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "data" / "study-0.2.0", tmp_path / "study")
    before = {file.name: file.read_text() for file in folder.iterdir()}
    options = "--trials=5", "--episodes=1", "--finalists=1", "--final-episodes=2", "--set=task.time_limit_s=0.2"
    finished = prism("tune", "ball", *options, "--workers=1", "--out", folder)
    assert finished.returncode == 0, finished.stderr
    assert (folder / "weights-0.2.0.yaml").read_text() == before["weights.yaml"]
    assert json.loads(before["finals.jsonl"].splitlines()[1])["values"]["hands_off"] < 15
    for journal, count in (("trials.jsonl", 1), ("finals.jsonl", 2)):
        text = (folder / journal).read_text()
        assert text.startswith(before[journal])
        added = [json.loads(line) for line in text.removeprefix(before[journal]).splitlines()]
        assert [each["episodes"][0]["failure"].partition(":")[0] for each in added] == ["time limit"] * count
        assert min(each["values"][term] for each in added for term in ("clearance", "hands_off")) >= 15


def test_a_crashed_episode_is_recorded_and_the_rest_go_on(tmp_path):
    spoilers = """
    def layout(self, seed):
        if seed == 1:
            __import__("os").abort()
        return super().layout(seed) if seed != 2 else 1 / 0
"""
    (task := tmp_path / "fragile.py").write_text((EXAMPLES / "push.py").read_text() + spoilers)
    settings = load_settings([], ["task.time_limit_s=0.2"])
    with local_pool(settings.planner, 1, 4) as pool:
        results = pool.run(Order(str(task), settings.with_seed(seed), tolerant=True) for seed in range(4))
        failures = [result.record["failure"] for result in results]
    assert [failure.partition(":")[0] for failure in failures] == ["time limit", "crash", "crash", "time limit"]
    assert "worker died" in failures[1]
    assert "fragile.py, line" in failures[2]


def test_the_cost_ignores_the_scale_of_the_weights_and_a_stall_is_cut_short_but_not_cheap(planner_for):
    planner = planner_for("ball", "preset=hand-set")

    def scored(factor, **changed):
        phases = planner.jobs["ball"].phases
        planner.set_weights({p.name: {t.name: changed.get(t.name, factor * t.weight) for t in p.terms} for p in phases})
        episode = Episode(planner, 0, scorer := Scorer(stall_s=1))
        return episode.run("ball").record, scorer.cost(episode)

    (_, usual), (_, doubled), (record, stalled) = scored(1), scored(2), scored(1, tools=0, pointing=0)
    planner.set_weights({})
    assert doubled == pytest.approx(usual, rel=0.1)
    assert record["failure"].startswith("stalled")
    assert record["task_time_s"] < 3
    assert 10 * usual < stalled <= worst_cost(30)


@pytest.mark.parametrize(
    "planner", ["{optimizer: cem, sampler: raw, cem: {noise: 0.1}}", "{optimizer: mppi, sampler: savgol}"]
)
def test_a_baseline_breaks_limits_and_that_is_measured_but_ends_nothing(planner_for, planner):
    episode = Episode(
        planner_for("ball", "preset=paper", f"planner={planner}", "planner.samples=32", "task.time_limit_s=1"), 0
    )
    record = episode.run("ball").record
    assert record["failure"].startswith("time limit")
    assert record["time_over_limits"] > 0.1
    jerk = Limits.of(episode.planner.settings).use(np.pad(episode.trace()["command"], ((2, 0), (0, 0))))[2]
    assert record["limit_use"]["jerk"] == pytest.approx(jerk, rel=1e-4)
    assert jerk > 1


def test_reproduce_runs_every_experiment_once(tmp_path):
    arguments = "reproduce", "--preset=smoke", "--task=ball", "--set=task.time_limit_s=0.2", "--out", tmp_path, "--json"
    first = prism(*arguments)
    assert first.returncode == 0, first.stderr
    found = json.loads(first.stdout)["tasks"]["ball"]
    used = [each["results"][0]["settings"]["planner"] for each in found["methods"]]
    assert {(each["optimizer"], each["sampler"], each["samples"]) for each in used} == {
        *((rule, "projection", 48) for rule in ("gauss-newton", "mppi", "cem")),
        *(("mppi", sampler, 48) for sampler in ("raw", "lowpass", "savgol")),
    }
    tuned = load_settings([tmp_path / "ball-mppi-raw" / "weights.yaml"])
    assert (tuned.preset, tuned.planner.sampler, tuned.planner.samples) == ("paper", "raw", 48)
    assert "mppi-savgol" in (tmp_path / "report.html").read_text()
    assert prism(*arguments).stdout == first.stdout  # plan times and all: nothing ran again


def test_speed_splits_a_step_and_leaves_out_what_would_take_too_long():
    options = "--backend=cpu", "--samples=48", "--samples=100000", "--seconds=0.3", "--no-baseline", "--json"
    small, huge = json.loads(prism("speed", *options).stdout)["cells"]
    assert min(small[part] for part in ("sampling", "projection", "costs", "update", "bare")) > 0
    assert 0 < small["physics"] < small["step"]
    assert "would take" in huge["skipped"]


def test_speed_spends_none_of_a_cells_time_on_compiling(monkeypatch):
    timed_steps = speed._steps

    def untraced_steps(*arguments):
        with jax.no_tracing():
            yield from timed_steps(*arguments)

    monkeypatch.setattr(speed, "_steps", untraced_steps)
    table = speed.measure("ball", load_settings([]), ["cpu"], [48, 100_000], 0.1, False, lambda *_: None)
    assert "Left out: cpu with 100000 samples (a step would take" in speed.describe(table)
