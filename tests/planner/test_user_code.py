"""Tasks and update rules from users' files, and their mistakes."""

import pytest

from example_files import EXAMPLES
from prism_core.errors import InputError
from prism_core.settings_file import load_settings
from prism_planner import Planner
from prism_tuning.episode import Episode

PUSH, RULE = EXAMPLES / "push.py", EXAMPLES / "my_rule.py"


def spoilt(original, folder, old, new, marker=None):
    """A copy with one mistake, and the number of the line that holds `marker`."""
    text = original.read_text()
    assert old in text
    (file := folder / "mine.py").write_text(text := text.replace(old, new, 1))
    return file, text[: text.index(marker or new)].count("\n") + 1


def test_the_example_task_is_short_and_pushes_the_crate():
    assert len(PUSH.read_text().splitlines()) <= 60
    record = Episode(Planner(str(PUSH)), seed=1).run(str(PUSH)).record
    assert (record["task"], record["failure"]) == ("push", None)


@pytest.mark.parametrize(
    ("old", "new", "marker", "message"),
    [
        ("SIDE = 0.16", "SIDE = = 0.16", None, "SyntaxError"),
        ("import numpy as np", "import nunpy as np", None, "ModuleNotFoundError"),
        ("(SIDE, SIDE, SIDE)", "(SIDE, SIDE, 160)", None, "millimetres"),
        ("mass=(0.2, 0.4)", "mass=0.3", "def payload", "ranges of mass"),
        ("def succeeded", "def succeded", "class Push", "must define succeeded"),
        ("return truth.on_table", "truth.on_table", "def succeeded", "True or False"),
        ("return kit.facing(SIDE / 2)", "return (1, 2)", "@property\n    def grasps", "each tool"),
        ("terms.GOAL", "terms.GAOL", None, "AttributeError"),
        ("lookahead=0.03", "retry_from='raech'", "def phases", "no phase"),
        ("now.entry.payload", "now.entry.paylod", None, "paylod"),
        ("lambda now: Aim(self.behind(now, 0.03))", "lambda now: self.behind(now, 0.03)", None, "must give an Aim"),
        ("terms.GOAL", "kit.Term('flat', lambda r, t: r.angles[0], kit.square(1), 1)", None, "a residual must have"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_mistake_in_a_task_file_is_reported_with_its_name_and_line(tmp_path, old, new, marker, message):
    file, line = spoilt(PUSH, tmp_path, old, new, marker)
    with pytest.raises(InputError, match=rf"mine\.py, line {line}: .*{message}"):
        Planner(str(file))


def test_a_users_rule_plans_with_its_options(tmp_path):
    (tmp_path / "rule.py").write_text(RULE.read_text())
    (tmp_path / "settings.yaml").write_text("planner: {optimizer: rule.py:Rule, options: {noise: 0.03}}")
    planner = Planner("ball", load_settings([tmp_path / "settings.yaml"]))
    episode = Episode(planner, seed=0)
    while not planner.status.costs:
        episode.cycle()
    before = planner.status.costs["tools"]
    episode.perform("ball", lambda: episode.time > 3)
    assert planner.search.rule.noise == 0.03
    assert episode.cycles[-1][1].costs["tools"] < before / 2


@pytest.mark.parametrize(
    ("old", "new", "marker", "message"),
    [
        ("def shift", "def shfit", "class Rule", "must define shift"),
        ("(samples,)", "(10 * samples,)", "class Rule", "add up to 46"),
        ("self.batches[0], len", "5, len", "def propose", "must give the shape"),
        ("self.noise * jax", "self.nose * jax", None, "nose"),
    ],
)
def test_a_mistake_in_a_rule_is_too(tmp_path, old, new, marker, message):
    file, line = spoilt(RULE, tmp_path, old, new, marker)
    with pytest.raises(InputError, match=rf"mine\.py, line {line}: .*{message}"):
        Planner("ball", load_settings([], [f"planner.optimizer={file}:Rule"]))
