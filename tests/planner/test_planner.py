from dataclasses import replace

import jax
import numpy as np
import pytest

from prism_core import spline
from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.pose import Pose
from prism_core.solids import Solids
from prism_planner.compiled import Compiled, _loaded
from prism_planner.node.pacer import Pacer
from prism_tuning.episode import Episode

TIGHT = (
    "limits={velocity: [0.3, 0.5, 0.4, 0.9, 0.3, 0.2], acceleration: [0.5, 1, 2, 1, 3, 1], jerk: 1.5, tool_speed: 0.15}"
)


def test_tight_unequal_limits_hold_through_a_whole_task(planner_for):
    planner = planner_for("ball", TIGHT, "planner.latency_periods=2")
    episode = Episode(planner, 0)
    assert episode.run("ball").record["failure"] is None
    commands = np.pad(episode.trace()["command"], ((2, 2), (0, 0)))
    assert 0.7 < Limits.of(planner.settings).use(commands).min() <= Limits.of(planner.settings).use(commands).max() <= 1


def test_every_sample_of_very_wide_noise_keeps_the_limits_and_those_that_collide_are_not_sent(planner_for):
    wide = "planner={optimizer: mppi, samples: 24, iterations: 2, mppi: {noise: 50, noise_floor: 50}}"
    planner = planner_for("ball", wide)
    episode, limits, jerks, gaps = Episode(planner, 0), Limits.of(planner.settings), [], []

    def least_gap(plan):
        angles = plan.origin + spline.travel(plan.points, spline.PERIOD * np.arange(spline.SEGMENTS))
        return planner.survey.gaps(angles, planner.layout.starts, Solids.of(planner.layout.obstacles)).table.min()

    for _ in range(40):
        episode.cycle()
        sent = episode.supervisor.plan
        assert least_gap(sent) > 0
        # The samples themselves, since the last check of a plan would hide a projection that does nothing.
        for points in planner.samples:
            tried = replace(sent, points=points.astype(float))
            assert limits.plan_breach(tried) is None
            jerks.append((abs(spline.derivative_points(points, 2)) / limits.rates[2, :, None]).max())
            gaps.append(least_gap(tried))
    assert np.median(jerks) > 0.9
    assert min(gaps) < 0


def test_a_seed_fixes_the_episode_and_nothing_recompiles(planner_for, caplog):
    planner, traces = planner_for("ball"), []
    with jax.log_compiles():
        for seed in (5, 6, 5):
            episode = Episode(planner, seed)
            planner.set_weights({"carry": {"grip": 5.0}} if seed == 6 else {})
            episode.perform("ball", lambda episode=episode: episode.time > 3)
            traces.append(episode.trace()["command"])
    assert np.array_equal(traces[0], traces[2])
    assert not np.array_equal(traces[0][:1000], traces[1][:1000])
    assert "Compiling" not in caplog.text


def test_the_python_api_runs_in_a_users_own_loop(planner_for):
    episode = Episode(planner_for("ball"), 0)
    planner, trial = episode.planner, episode.trial
    trial.begin(planner.jobs["ball"])
    while not trial.verdict:
        plan = planner.step(episode.observe())
        for _ in range(20):  # not the planner's own period
            trial.step(plan.velocity(episode.time + 0.001), plan.grippers)
    assert trial.verdict.failure is None


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda seen: replace(seen, arms=replace(seen.arms, position=seen.arms.position + 4 * np.eye(12)[2])),
            "left_elbow_joint .* outside",
        ),
        (lambda seen: replace(seen, arms=replace(seen.arms, velocity=np.full(12, 0.3))), "moves at 0.30 rad/s"),
        (lambda seen: replace(seen, arms=replace(seen.arms, position=np.full(12, np.nan))), "finite"),
        (lambda seen: replace(seen, objects={}), "no pose of `payload`"),
        (lambda seen: replace(seen, time=1.0), r"1\.00 s old"),
        (lambda seen: replace(seen, goal=Pose.at((0, 2, 0.3))), "out of the arms' reach"),
    ],
)
def test_a_bad_start_is_refused(planner_for, spoil, message):
    episode = Episode(planner_for("ball"), 0)
    with pytest.raises(InputError, match=message):
        episode.planner.step(spoil(episode.observe()))


def test_with_no_valid_rollout_the_planner_brakes_and_says_so(planner_for, monkeypatch):
    episode = Episode(planner_for("ball", "planner.physics=always"), 0)
    while episode.time < 0.7:
        episode.cycle()
    engine = type(episode.planner.search.backend)
    real = engine.__call__
    monkeypatch.setattr(engine, "__call__", lambda *given: (readings := real(*given))._replace(stable=~readings.stable))
    speed = abs(episode.trial.arms.velocity).max()
    while episode.time < 2.2:
        episode.cycle()
        assert (episode.planner.status.braking, episode.planner.status.invalid) == (True, 48)
    assert abs(episode.trial.arms.velocity).max() < 0.02 < 0.3 < speed


def test_the_pacer_commits_to_more_after_a_late_plan_and_ignores_a_fluke(planner_for):
    episode, pacer, tick = Episode(planner_for("ball"), 0), Pacer(1), 0
    plan, chosen = episode.supervisor.plan, []
    for number, delay in enumerate([10, 10, 60, 10, 10, 60, 60, 10], 1):
        chosen.append(pacer.latency_periods(tick, plan))
        plan = replace(plan, id=number, first_tick=tick, latency_periods=chosen[-1])
        pacer.sent(plan, tick)
        assert not pacer.due(tick + 5, number - 1, tick)
        assert pacer.due(tick + 100, number, tick + delay)
        tick += 100
    assert chosen == [3, 1, 1, 3, 1, 1, 3, 3]


def test_a_stored_program_plans_as_a_fresh_one_and_a_damaged_one_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    traced = []

    def program(factor, matrix):
        traced.append(factor)
        return factor * jax.numpy.linalg.eigvalsh(matrix)

    def call(identity, factor=2):
        return Compiled(program, identity)(factor, np.diag([1.0, 3.0])).tolist()

    assert call("a") == call("a") == call("b") == [2, 6]
    assert (call("a", 3), traced) == ([3, 9], [2, 2, 3])
    for file in (tmp_path / "prism" / "programs").iterdir():
        file.write_bytes(file.read_bytes()[:100])
    _loaded.cache_clear()  # as in a new process
    assert (call("a"), len(traced)) == ([2, 6], 4)
