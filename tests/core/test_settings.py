import random

import pytest

from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.schema import validate
from prism_core.settings import Settings
from prism_core.settings_file import load_settings

CLEAN = """\
limits:
  velocity: 0.5
  jerk: [1, 2, 3, 4, 5, 6]
planner: {samples: 64}
obstacles:
  - {name: lamp, shape: sphere, radius: 0.08, xyz: [0, 0.1, 0.6]}
weights: {carry: {grip: 0.001}}
"""


@pytest.fixture
def load(tmp_path):
    def load(*contents, assignments=()):
        paths = [tmp_path / f"{number}.yaml" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(paths, assignments)

    return load


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("0.5", '"0.5"').replace("64", "'64'"),
        CLEAN + "cell:\ntask:\nobjects:\n",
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
        ("limits: {velocity: [1, 2]}", "one value, 6"),
        ("limits: {velocity: yes}", "expected a number"),
        ("limits: {position: [[1, -1]]}", "no room"),
        ("limits: {jerk: 1}\nlimits: {velocity: 1}", "line 2: the key 'limits' stands twice"),
        ("obstacles: [{name: a, shape: box, radius: 1, xyz: [0, 0, 0]}]", "a box takes size"),
        ("objects: {paylod: {}}", "did you mean 'payload'"),
        ("- a list", "expected sections"),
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
        load(content)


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
