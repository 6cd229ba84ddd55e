"""Files that earlier releases wrote. Studies are resumed in tests/tuning, and bags replayed in tests/bringup."""

import gzip
import json
import shutil

import pytest
import yaml

from example_files import ROOT
from prism_core.settings.schema import merge
from prism_core.settings_file import load_settings
from prism_planner.tasks.jobs import check_weights, jobs_of
from prism_planner.tasks.registry import load_task
from prism_tuning import report, reproduce
from prism_tuning.pages.reproduce import reproduce_page

DATA = ROOT / "tests" / "data"
SETTINGS = DATA / "settings-0.2.0.yaml"  # with which the benchmark and the reproduction were run


def stored(name):
    content = (DATA / name).read_bytes()
    return json.loads(gzip.decompress(content) if name.endswith(".gz") else content)


def within(now, then):
    """`now`, without the keys that have been added since."""
    if isinstance(now, dict):
        return {key: within(now[key], value) for key, value in then.items()}
    return [within(*pair) for pair in zip(now, then, strict=True)] if isinstance(now, list) else now


@pytest.mark.parametrize("name", ["result-0.1.0.json", "result-0.2.0.json", "episodes-0.2.0.jsonl", "bench-0.2.0.json"])
def test_a_results_settings_load_with_every_value_and_suit_its_task(load, name):
    result = stored(name)[0]["results"][0] if name.startswith("bench") else stored(name)
    settings = load(json.dumps(result["settings"]))
    assert within(settings.model_dump(mode="json"), result["settings"]) == result["settings"]
    assert [arm.model.name for arm in settings.cell.robot.arms] == ["ur5e", "ur5e"]
    assert load_task(result["task"], settings).parameters.time_limit_s == result["settings"]["task"]["time_limit_s"]
    assert f"seed {result['seed']}" in report.describe(result)


def test_brakes_that_a_result_never_stated_are_not_held_against_it(load):
    settings = stored("result-0.2.0.json")["settings"]
    assert settings["limits"]["acceleration"] > settings["stop_limits"]["acceleration"]
    assert not load(json.dumps(settings)).stop_limits.model_fields_set


def test_a_settings_file_means_what_it_meant():
    then, now = stored("episodes-0.2.0.jsonl")["settings"], load_settings([SETTINGS]).model_dump(mode="json")
    for section in ("cell", "limits", "frames", "objects", "obstacles"):
        assert within(now[section], then[section]) == then[section]


def test_every_tuned_weight_still_names_a_term():
    settings = load_settings([file := DATA / "study-0.2.0" / "weights.yaml"])
    check_weights(settings.weights, jobs_of(load_task("ball", settings)))
    assert settings.weights == yaml.safe_load(file.read_text())["weights"]


def test_a_benchmark_and_a_reproduction_can_be_reported_again():
    assert "| ball | 0/1 " in report.table(stored("bench-0.2.0.json"))
    assert "mppi-savgol" in reproduce_page(stored("reproduce-0.2.0/reproduce.json.gz"), "prism reproduce")


def test_a_reproduction_finds_the_benchmarks_that_it_has_run(tmp_path):
    folder = shutil.copytree(DATA / "reproduce-0.2.0", tmp_path / "run")
    then, settings = stored("reproduce-0.2.0/reproduce.json.gz"), load_settings([SETTINGS])
    scale = reproduce.Scale(**then["scale"])
    with reproduce.ledger_for(folder, scale, settings) as ledger:
        resumed = reproduce.Reproduction(scale, settings, ledger, pool=None, show=print)  # so it can run nothing
        found = [
            resumed._bench("ball", name, settings.overlaid(merge(own, {"planner": {"samples": scale.samples}})))
            for name, own in reproduce.METHODS.items()
            if name not in ("gauss-newton", "mppi-shaped")  # one no longer runs with so few samples, and one is new
        ]
    assert found == then["tasks"]["ball"]["methods"][1:]
