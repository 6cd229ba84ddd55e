"""The searches under the look-ahead, on problems whose answers are known."""

import numpy as np
import pytest

from example_files import EXAMPLES
from prism_core.pose import Pose
from prism_core.settings_file import load_settings
from prism_planner.collision.clearance import Clearances
from prism_planner.guide import rrt
from prism_planner.guide.reachability import Reachability
from prism_planner.tasks.registry import load_task


def slotted_wall(gap):
    """A wall across the first axis, with a hole of this half-width that the straight line misses."""
    return lambda states: (abs(states[:, 0]) > 0.1) | (abs(states[:, 1:3] - 0.6) < gap).all(axis=1)


@pytest.mark.parametrize("size", [3, 6])
@pytest.mark.parametrize("seed", range(5))
def test_a_path_goes_through_the_hole_and_shortcuts_keep_it_free(size, seed):
    free, rng, ends = slotted_wall(0.25), np.random.default_rng(seed), np.outer((-0.8, 0.8), np.eye(size)[0])
    path = rrt.finish(rrt.connect(free, ends[0], ends[1:], np.outer((-1, 1), np.ones(size)), 0.02, 400, rng))
    short = rrt.finish(rrt.shortened(free, path, 0.02, 20, rng))
    for each in (path, short):
        assert each[[0, -1]] == pytest.approx(ends)
        assert slotted_wall(0.27)(rrt.evenly(each, 0.002) * (1.2, *[1] * (size - 1))).all()
    shortest = 0.2 + 2 * np.hypot(0.7, 0.35 * 2**0.5)
    assert shortest - 0.06 < rrt.lengths(short)[-1] <= min(rrt.lengths(path)[-1] + 1e-9, 1.5 * shortest)


def test_a_closed_wall_leaves_no_path():
    ends, rng = np.array([[-0.8, 0, 0], [0.8, 0, 0]]), np.random.default_rng(0)
    assert (
        rrt.finish(rrt.connect(slotted_wall(0), ends[0], ends[1:], np.outer((-1, 1), np.ones(3)), 0.02, 50, rng))
        is None
    )


@pytest.mark.parametrize("seed", range(10))
def test_points_along_a_path_are_evenly_spaced_whatever_its_corners(seed):
    rng = np.random.default_rng(seed)
    path = np.repeat(np.sort(rng.random((5, 1)), axis=0) * rng.normal(size=4), rng.integers(1, 3, 5), axis=0)
    points = rrt.evenly(path, 0.05)
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    assert points[[0, -1]] == pytest.approx(path[[0, -1]])
    assert steps.max() == pytest.approx(steps.min())
    assert steps.max() <= 0.05


@pytest.mark.parametrize("arms", [1, 2])
def test_flat_gaps_keep_their_places(arms):
    flat = np.random.default_rng(0).random((3, len(Clearances.filled(arms, 0))))
    assert (Clearances.of(flat, arms).flat() == flat).all()
    table = Clearances.of(Clearances.filled(arms, 9, table=(1, 2, 3, 4)), arms)
    assert (table.table.tolist(), table.obstacles.min(), table.subject.min()) == ([[1, 2, 3, 4]] * arms, 9, 9)


@pytest.fixture(scope="module", params=[[], [EXAMPLES / "arms" / "seven.yaml"]], ids=["six", "six and seven"])
def task(request):
    return load_task("box", load_settings(request.param))


@pytest.mark.parametrize("seed", range(4))
def test_a_path_that_joints_have_made_is_traced_back(task, seed):
    rng, survey = np.random.default_rng(seed), Reachability(task.scene, task.limits)
    start = task.home(task.layout(0), survey)
    angles = np.linspace(start, start + rng.uniform(-0.3, 0.3, len(start)), 20)
    tips = task.scene.tips(angles)
    traced, misses = survey.trace(start[None], tips)
    assert task.scene.tips(traced[:, 0]).position == pytest.approx(tips.position, abs=0.003)
    assert traced[:, 0, :6] == pytest.approx(angles[:, :6], abs=0.03)
    assert misses.max() < 0.01


def test_a_trace_falls_behind_a_path_that_leaves_the_reach(task):
    survey = Reachability(task.scene, task.limits)
    tips = task.scene.tips(start := task.home(task.layout(0), survey))
    rising = Pose(
        tips.position + np.linspace(0, 1.5, 50)[:, None, None] * (0, 0, 1), np.tile(tips.rotation, (50, 1, 1, 1))
    )
    metres = survey.trace(start[None], rising)[1][:, 0, :, 0]
    assert metres[:4].max() < 0.001
    assert metres[-1].min() > 0.3
