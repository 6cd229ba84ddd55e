"""The mathematics of the search, on cycles of a real episode."""

import jax
import numpy as np
import pytest

from prism_planner.optimize import linearised
from prism_planner.optimize.shaped import ShapedMppi
from prism_planner.rollout.simulator import COSTED
from prism_tuning.episode import Episode


@pytest.fixture(scope="module")
def cycles(planner_for):
    """While the palms reach, and while they carry: the model around the running plan, and a plan's true cost."""
    planner, found = planner_for("ball"), []
    search, episode = planner.search, Episode(planner, 0)

    @jax.jit
    def model(projection, problem):
        return linearised.quadratic(
            search._simulator, search._objective, projection, problem, problem.anchor, jax.random.key(0)
        )

    @jax.jit
    def cost(problem, points):
        rollouts = search._simulator.predicted(problem.start, points, COSTED)
        return search._objective(rollouts, problem.targets, problem.weights)[0] @ problem.weights

    for seconds in (0.3, 3.0):
        while episode.time < seconds:
            episode.cycle()
        projection, problem, _ = planner.last_search
        found.append((projection, problem, model(projection, problem), lambda points, p=problem: cost(p, points)))
    return found


def test_the_model_predicts_how_fast_its_step_lowers_the_cost(cycles):
    for _, _, model, cost in cycles:
        before, after = cost(model.moved(np.array([-0.02, 0.02])[:, None, None] * model.step))
        assert model.gain > 0.01
        assert float(before - after) / 0.04 == pytest.approx(float(model.gain), rel=0.1)


def test_the_step_keeps_the_limits_without_a_projection(cycles):
    for projection, problem, model, _ in cycles:
        stepped = model.moved(model.step[None])
        assert np.allclose(projection.within(stepped, problem.anchor, problem.origin), stepped, atol=1e-4)


def test_shaped_noise_has_no_mean_and_costs_far_less_than_round_noise_as_wide(cycles):
    _, _, model, cost = cycles[1]
    plans = ShapedMppi(65, 12, spread=1, stretch=0, effective_share=0.15).propose(model, jax.random.key(1))
    assert np.allclose(plans.mean(axis=0), model.plan, atol=1e-5)
    round_noise = model.moved(np.random.default_rng(0).normal(size=(65, *model.step.shape))) - model.plan
    round_noise *= np.std(plans - model.plan) / np.std(round_noise)
    shaped, unshaped = cost(plans), cost(model.plan + round_noise)
    assert 0 < (shaped - shaped[0]).mean() < (unshaped - shaped[0]).mean() / 3
