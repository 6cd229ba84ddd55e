"""The parts of tuning that need no episodes."""

import json
from pathlib import Path

import numpy as np
import pytest

from example_files import ROOT
from prism_core.errors import InputError
from prism_core.settings_file import load_settings
from prism_planner.tasks import tuned
from prism_planner.tasks.jobs import jobs_of, terms_by_phase
from prism_planner.tasks.registry import load_task
from prism_tuning import diagnostics
from prism_tuning.ledger import Ledger
from prism_tuning.space import space_of
from prism_tuning.surrogate import Surrogate
from prism_tuning.tune import winner_of


def bowl(points):
    """Only the first two of eight axes matter."""
    return 8 * (points[:, 0] - 0.7) ** 2 + 4 * (points[:, 1] - 0.2) ** 2


def test_expected_improvement_beats_random_search_through_noise_and_finds_what_matters():
    rng = np.random.default_rng(0)
    points = rng.random((12, 8))
    losses = bowl(points) + rng.normal(0, 0.1, 12)
    while len(points) < 48:
        new = Surrogate(points, losses).suggest(4, rng)
        points, losses = np.vstack([points, new]), np.r_[losses, bowl(new) + rng.normal(0, 0.1, 4)]
    model = Surrogate(points, losses)
    assert np.median(bowl(points[-16:])) < np.median(bowl(rng.random((500, 8)))) / 10
    assert model.importance()[:2].sum() > 0.9
    assert 0.05 < model.noise < 0.2


def test_a_lucky_trial_is_not_believed():
    rng = np.random.default_rng(1)
    points = rng.random((120, 8))
    losses = bowl(points) + rng.normal(0, 0.3, 120)
    lucky = abs(bowl(points) - 1).argmin()
    losses[lucky] = losses.min() - 0.1
    assert bowl(points)[Surrogate(points, losses).expected(points).argmin()] < 0.3 < bowl(points)[losses.argmin()]


def entrant(number, costs, failed=0):
    episodes = [{"cost": cost, "success": index >= failed} for index, cost in enumerate(costs)]
    return {"trial": number, "episodes": episodes, "loss": np.log(costs).mean()}


def test_a_finalist_wins_only_by_more_than_luck_and_with_as_many_successes():
    rng = np.random.default_rng(0)

    def costs(mean):
        return mean * rng.lognormal(0, 0.1, 20)

    start = entrant(0, costs(10))
    assert winner_of([start, entrant(1, costs(12)), entrant(2, costs(8))], 0.05)["trial"] == 2
    assert winner_of([start, entrant(1, costs(5), failed=1)], 0.05) is start
    equals = ([entrant(number, costs(10)) for number in range(4)] for _ in range(300))
    assert np.mean([winner_of(each, 0.05)["trial"] != 0 for each in equals]) < 0.07


def test_the_space_is_logarithmic_holds_its_start_and_leaves_out_what_is_off():
    settings = load_settings([ROOT / "benchmarks" / "box_all_ones.yaml"], ["weights.carry.slip=0"])
    job = jobs_of(load_task("box", settings))["box"]
    space = space_of(job, settings, ["planner.gauss_newton.noise", "planner.samples=48:75"], ["clearance"], False)
    axes = {axis.name: axis for axis in space.axes}
    assert not axes.keys() & {"slip", "clearance"}
    assert (axes["squeeze.smoothness"].low, axes["squeeze.smoothness"].high) == (0.005, 1)
    assert space.values(space.point(space.start)) == space.start
    middle = space.settings(settings, space.values(np.full(len(axes), 0.5)))
    # Each from its start of 1, or the bottom of its range, to ten times its hand-set weight.
    assert (middle.weights["reach"]["tools"], middle.weights["squeeze"]["tools"]) == (10, 20)
    assert middle.planner.samples == 60
    assert middle.planner.gauss_newton.noise == 0.002
    assert {"reach.tools", "squeeze.tools"} <= {axis.name for axis in space_of(job, settings, [], [], True).axes}


@pytest.mark.parametrize("per_phase", [False, True])
@pytest.mark.parametrize(
    ("task", "preset", "guards"),
    [
        ("tray", "default", {"clearance", "centred", "hands_off", "level", "internal_force"}),
        ("ball", "paper", {"collision", "payload_collision"}),
    ],
)
def test_no_point_of_the_space_weakens_a_safety_term(task, preset, guards, per_phase):
    settings = load_settings([], [f"preset={preset}"])
    job = jobs_of(load_task(task, settings))[task]
    space, declared = space_of(job, settings, [], [], per_phase), terms_by_phase({task: job})
    lowest = space.settings(settings, space.values(np.zeros(len(space.axes)))).weights
    tuned = [
        (name, weight < declared[phase][name].default) for phase in lowest for name, weight in lowest[phase].items()
    ]
    assert guards <= dict(tuned).keys()
    weakened = {name for name, lower in tuned if lower}
    assert "posture" in weakened
    assert not weakened & guards


def test_a_journal_cut_at_any_byte_keeps_every_whole_entry_and_goes_on(tmp_path):
    entries, file = [{"trial": number, "note": "é\n"} for number in range(3)], tmp_path / "trials.jsonl"
    with Ledger(tmp_path, {}, ()) as ledger:
        for entry in entries:
            ledger.append(file.name, entry)
        whole = file.read_bytes()
        for size in range(len(whole) + 1):
            file.write_bytes(whole[:size])
            kept = len(ledger.read(file.name))
            assert kept == whole[:size].count(b"}")
            for entry in entries[kept:]:
                ledger.append(file.name, entry)
            assert file.read_bytes() == whole


@pytest.mark.parametrize(("line", "message"), [("{oops", "line 1 is damaged"), ('{"format": 2}', "a newer PRISM")])
def test_a_damaged_or_newer_journal_is_refused_and_left_alone(tmp_path, line, message):
    with Ledger(tmp_path, {}, ()) as ledger:
        (file := tmp_path / "trials.jsonl").write_text(text := f"{line}\n{json.dumps({'format': 1})}\n{{")
        with pytest.raises(InputError, match=message):
            ledger.read(file.name)
    assert file.read_text() == text


def test_a_folder_that_is_in_use_or_somebody_elses_is_refused(tmp_path):
    with Ledger(tmp_path / "a", {}, ()), pytest.raises(InputError, match="in use"):
        Ledger(tmp_path / "a", {}, ())
    (tmp_path / "weights.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"holds a weights\.yaml"):
        Ledger(tmp_path, {}, ("weights.yaml",))


def test_the_coverage_study_keeps_each_sampler_to_the_limits():
    found = {each["sampler"]: each for each in diagnostics.coverage(2400, seed=0)}
    assert found["projection"]["within_limits"] == 1
    assert found["raw"]["within_limits"] == pytest.approx(0.99, abs=0.001)
    # White noise of σ has a jerk of √6 σ / h², and the largest of 27 passes 3.6 of those once in a hundred.
    assert found["raw"]["noise"] == pytest.approx(4 * 0.05**2 / 6**0.5 / 3.6, rel=0.1)
    assert found["raw"]["radius"] < found["lowpass, 2 Hz"]["radius"] < found["lowpass, 0.5 Hz"]["radius"]


@pytest.mark.parametrize("task", ["ball", "tray", "handover", "box"])
def test_shipped_weights_are_the_defaults_only_for_the_rule_that_they_were_tuned_for(task):
    def defaults(*assignments):
        phases = terms_by_phase({task: jobs_of(load_task(task, load_settings([], assignments)))[task]})
        return {
            phase: {name: term.default for name, term in terms.items()}
            for phase, terms in phases.items()
            if phase != "clear"
        }

    shipped = load_settings([Path(tuned.__file__).with_name(f"{task}_paper.yaml")]).weights
    assert defaults("preset=paper") == shipped != defaults("preset=paper-hand-set")
    assert defaults("preset=paper", "planner.covariance=diagonal") == defaults("preset=paper-hand-set")
