"""Obstacles that only a depth camera shows."""

from dataclasses import replace

import numpy as np
import pytest

from prism_core.errors import InputError
from prism_core.settings_file import load_settings
from prism_planner import Planner
from prism_planner.estimate.boxes import boxes_around, clusters, solids_of
from prism_planner.world.camera import DepthCamera
from prism_tuning.episode import Episode

SEEN = "clouds=[/points]", "camera={hides_obstacles: true}"
POST = "{name: post, shape: box, size: [0.05, 0.05, 0.3], xyz: [0.3, 0.45, 0.15], velocity: [0, 0, 0]}"


@pytest.fixture(scope="module")
def planner():
    return Planner("ball", load_settings([], [*SEEN, "conditions=rough"]))


@pytest.mark.parametrize("seed", range(8))
def test_boxes_contain_their_points_however_few_they_may_be(seed):
    rng = np.random.default_rng(seed)
    groups = [rng.uniform(-1, 1, 3) + rng.normal(0, rng.uniform(0, 0.2, 3), (rng.integers(1, 99), 3)) for _ in range(9)]
    boxes = boxes_around([*groups], most := int(rng.integers(1, 17)))
    assert len(boxes) <= most
    assert solids_of(boxes).distance(np.vstack(groups)).max() < 1e-9


def test_an_arch_is_left_open():
    line = np.linspace(0, 1, 40)[:, None]
    arch = np.vstack([line * (0, 0, 0.5), line * (0.4, 0.4, 0) + (0, 0, 0.5), line * (0, 0, 0.5) + (0.4, 0.4, 0)])
    assert solids_of(boxes_around([arch], 16)).distance(np.array([[0.2, 0.2, 0.2]])) > 0.15


def test_the_ball_goes_over_a_wall_that_only_the_camera_shows(planner):
    episode = Episode(planner, 3)
    (wall,), boxes = planner.layout.obstacles, episode.observe().occupancy.boxes
    assert not planner.known.obstacles
    assert (boxes[:, 2] + boxes[:, 6]).max() == pytest.approx(wall.size[2], abs=0.01)
    assert episode.run("ball").record["failure"] is None
    assert abs(episode.observe().occupancy.boxes[:, 1]).max() < 0.04  # neither arm nor the ball has left a trace


def test_a_cloud_that_stops_coming_stops_the_arms(planner):
    def unplug(episode):
        episode.trial.camera = episode.trial.camera if episode.time < 1 else None

    episode = Episode(planner, 3, unplug)
    record = episode.run("ball").record
    assert "the cloud on /points is 0.5" in record["failure"]
    assert (record["task_time_s"] < 1.6, episode.supervisor.at_rest) == (True, True)
    with pytest.raises(InputError, match="no cloud of /points"):
        planner.check(replace(Episode(planner, 3).observe(), occupancy=None))


def test_a_thing_is_remembered_while_hidden_and_forgotten_once_its_place_is_seen_empty():
    planner = Planner("ball", load_settings([], [*SEEN, f"obstacles=[{POST}]"]))
    trial, mapped = Episode(planner, 0).trial, planner.new_map()
    camera, data = DepthCamera(trial.plant.model, planner.settings.camera, 0), trial.plant.data

    def boxes_after(time, points):
        mapped.note(time, trial.arms.position, {"payload": trial.plant.pose("payload")})
        mapped.take(0, time, points[::2, ::2].reshape(-1, 3), camera.pose)
        middles = mapped.occupancy.boxes[:, :3]  # a thing may have several
        return len(middles) and len(set(clusters(middles, 0.2)))

    with_post, without = (camera.render(data.qpos, data.mocap_pos - (0, 0, down)) for down in (0, 9))
    assert boxes_after(0, with_post) == 1
    assert boxes_after(100, 0.1 * without / without[..., 2:]) == 2  # and a hand before the lens
    with pytest.raises(InputError, match="covered"):
        boxes_after(101, without * np.nan)
    assert boxes_after(102, without) == 0


def test_a_refusal_says_where_the_camera_shows_something():
    lid = "{name: lid, shape: box, size: [0.2, 0.2, 0.02], xyz: [0, 0.3, 0.3]}"
    planner = Planner("ball", load_settings([], [*SEEN, f"obstacles=[{lid}]"]))
    observation = Episode(planner, 0).observe()
    with pytest.raises(InputError, match=r"what a camera shows at \[-?0.0\d?, 0.3\d?, 0.(29|3)\]"):
        planner.check(replace(observation, goal=observation.goal.at((0, 0.3, 0.3))))
