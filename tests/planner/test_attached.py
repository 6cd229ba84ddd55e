"""Whole episodes in which a gripped payload meets the table and a fixture."""

import mujoco
import numpy as np
import pytest

from prism_core.pose import Pose
from prism_core.settings_file import load_settings
from prism_planner import Planner
from prism_planner.tasks import kit
from prism_planner.tasks.kit import moves, terms
from prism_planner.world import disturbances
from prism_tuning.episode import Episode

SIZE, SHELF = (0.02, 0.02, 0.06), "{name: shelf, shape: box, size: [0.2, 0.2, 0.1], xyz: [-0.2, 0.15, 0.05]}"


class Shelve(kit.Task):
    """The left arm stands a bar on the shelf, or with a `detour` heads straight for that point."""

    name, tool, carriers, detour = "shelve", kit.HAND_E, 1, None

    def payload(self):
        return kit.Payload((kit.box("bar", SIZE),), mass=(0.05, 0.05), friction=(1, 1), thickness=SIZE[0])

    def start_region(self, rng):
        return kit.Region((-0.2, -0.15, SIZE[2] / 2), (0, 0, 0))

    def goal_region(self, start):
        return kit.Region((-0.2, 0.15, 0.1 + SIZE[2] / 2), (0, 0, 0))

    home_tools, grasps = kit.downward(0.27, y=-0.15, z=0.25), kit.downward(0, z=0.01)

    def can_hold(self, payload, start):
        return self.reaches(payload @ self.grasps)[0]

    def phases(self):
        def grasp(now):
            return Pose.stack([(now.payload @ self.grasps).pick(0), self.home_tools.pick(1)])

        def rise(now):
            return kit.Aim(payload=now.entry.payload.shifted((0, 0, 0.04)))

        def astray(now):
            return kit.Aim(payload=Pose.at(self.detour or now.entry.payload.position))

        costs = (terms.GOAL, terms.ATTITUDE, terms.TOOLS, terms.POINTING)  # and no collision cost
        return [
            *moves.take_with_grippers(grasp, lambda now: np.array([True, False])),
            kit.Phase("lift", costs, rise, kit.when.above(0.02)),
            kit.Phase("astray", costs, astray, lambda now, aim: not self.detour),
            *moves.set_down(lambda now: now.goal, costs, self.tool),
        ]

    def succeeded(self, truth):
        return truth.on_table and truth.payload.distance(truth.goal) <= 0.015 and truth.tools_clear > 0.05


@pytest.fixture(scope="module")
def planner():
    return Planner(Shelve(load_settings([], [f"cell.fixtures=[{SHELF}]"])))


@pytest.mark.parametrize(("scale", "pose_error"), [(0.9, 0.003), (0.9, -0.003), (1.1, -0.003)])
def test_it_is_lifted_and_set_down_though_its_size_and_pose_are_off(planner, monkeypatch, scale, pose_error):
    draw, see = disturbances.draw_physics, disturbances.Sensors.see
    monkeypatch.setattr(disturbances, "draw_physics", lambda *given: draw(*given)._replace(scale=scale))
    monkeypatch.setattr(
        disturbances.Sensors,
        "see",
        lambda self, time, name, true: see(self, time, name, true.shifted((0, 0, pose_error))),
    )
    record = Episode(planner, 0).run("shelve").record
    assert (record["failure"], record["braking_cycles"]) == (None, 0)


@pytest.mark.parametrize("detour", [(-0.2, -0.15, -0.01), (-0.2, 0.15, 0.06)], ids=["table", "shelf"])
def test_no_aim_and_no_weight_drives_it_into_either(planner, monkeypatch, detour):
    monkeypatch.setattr(planner.task, "detour", detour)
    monkeypatch.setattr(planner, "_weights", {"astray": {"goal": 300, "clearance": 0}})
    gaps = []

    def measure(episode):
        if planner.status.phase == "astray":
            model, data = episode.trial.plant.model, episode.trial.plant.data
            bar, others = model.geom("payload/bar").id, (model.geom(name).id for name in ("table", "fixture/shelf"))
            gaps.append(min(mujoco.mj_geomDistance(model, data, bar, other, 1, None) for other in others))

    Episode(planner, 0, measure).perform("shelve", lambda: len(gaps) > 60)
    assert len(gaps) > 60
    assert 0 < min(gaps) < gaps[0] - 0.005
