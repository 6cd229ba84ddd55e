"""The planning model against the plant, and the three back ends against each other."""

from dataclasses import replace
from itertools import chain, combinations, product

import jax
import mujoco
import numpy as np
import pytest

from example_files import LAB
from prism_core import spline
from prism_core.pose import Pose
from prism_core.robot.ur import UR_LINKS
from prism_core.settings.shapes import Obstacle
from prism_core.settings_file import load_settings
from prism_core.solids import Solids
from prism_core.spline import SEGMENTS, TICKS_PER_PERIOD
from prism_planner import Planner
from prism_planner.guide.reachability import Reachability
from prism_planner.optimize.packing import pack
from prism_planner.optimize.search import Search
from prism_planner.rollout import backends
from prism_planner.rollout.simulator import Simulator
from prism_planner.scene.spec import arm_addresses
from prism_planner.tasks.registry import load_task
from prism_planner.world.disturbances import draw_physics
from prism_planner.world.episode import Episode
from prism_planner.world.plant import Plant

TOLERANCE = 1e-3  # m, between back ends over a whole horizon in contact


@pytest.fixture(scope="module")
def lifting(planner_for):
    """The ball, just after it has left the table: the episode, the rollouts' start, and the running plan's controls."""
    planner = planner_for("ball")
    episode = Episode(planner, seed=0)
    while planner.task.scene.height(episode.trial.plant.pose("payload")) < 0.015:
        episode.cycle()
    simulator = Simulator(planner.task.scene)
    running = episode.supervisor.plan
    now = planner._estimator.update(seen := episode.observe(), running, *planner._execution.intent(seen))
    loose = {"payload": now.objects["payload"]._replace(held_by=np.zeros(2, bool))}  # so that friction carries it
    start = simulator.start(replace(now, objects=loose))
    return episode, simulator, start, spline.segment_means(running.from_tick(episode.trial.tick).points).T


def ball_path(simulator, readings):
    assert np.all(readings.stable)
    address = simulator.model.sensor("payload_position").adr[0]
    return np.asarray(readings.sensors)[..., address : address + 3]


def test_the_planning_model_predicts_the_plant_open_loop(lifting):
    episode, simulator, start, controls = lifting
    predicted = ball_path(simulator, backends.Threaded(simulator.model, 1, 1)(start.qpos, start.qvel, controls[None]))[
        0
    ]
    actual = []
    for _ in range(SEGMENTS):
        actual.append(episode.trial.plant.pose("payload").position)
        for _ in range(TICKS_PER_PERIOD):
            episode.trial.step(episode.supervisor.command(), episode.supervisor.grippers)
    assert actual[-1][2] > 0.25
    assert abs(predicted - actual).max() < 0.005


@pytest.mark.parametrize("name", ["mjx-warp", "mjx-jax"])
def test_back_ends_agree_through_contact(lifting, name):
    _, simulator, start, controls = lifting
    batch = controls + np.random.default_rng(0).normal(0, 0.001, (3, 1, 12))
    expected = ball_path(simulator, backends.Threaded(simulator.model, 3, 2)(start.qpos, start.qvel, batch))
    engine = jax.jit(backends.Mjx(simulator.model, name))
    assert (expected[:, -1, 2] > 0.25).all()  # held by friction alone
    assert abs(ball_path(simulator, engine(start.qpos, start.qvel, batch)) - expected).max() < TOLERANCE


def test_a_diverged_rollout_is_unstable_and_spoils_no_other(lifting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file
    _, simulator, start, controls = lifting
    engine, batch = backends.Threaded(simulator.model, 2, 2), np.stack([controls, controls])
    before = engine(start.qpos, start.qvel, batch)
    assert engine(start.qpos, start.qvel, batch * np.array([1, np.nan])[:, None, None]).stable.tolist() == [True, False]
    after = engine(start.qpos, start.qvel, batch)
    assert after.stable.all()
    assert np.array_equal(after.sensors, before.sensors)


@pytest.mark.parametrize("name", ["ball", "handover"])
def test_every_clearance_is_the_plants_distance_or_a_little_less(name):
    turned = ["cell.left.tool.yaw_deg=30"]
    settings = load_settings([LAB / "cell.yaml", LAB / "handover.yaml"] if name == "handover" else [], turned)
    rng, task = np.random.default_rng(0), load_task(name, settings)
    obstacles = [
        Obstacle(name="a", shape="box", size=(0.3, 0.05, 0.3), xyz=(0, 0.2, 0.2), yaw_deg=20),
        Obstacle(name="b", shape="capsule", radius=0.04, length=0.3, xyz=(0.1, -0.1, 0.5), wxyz=(0.8, 0.6, 0, 0)),
    ]
    pans = np.radians([[180 * side - arm.base.yaw_deg, 0, 0, 0, 0, 0] for side, arm in enumerate(task.scene.cell.arms)])
    spread = np.tile([0.4, 0.8, 1.1, 3, 3, 3], 2)
    angles = task.reference_angles + pans.ravel() + spread * rng.uniform(-1, 1, (300, 12))
    angles[::2, [1, 2, 7, 8]] += [0.6, -0.9, 0.6, -0.9]  # stretched out, so that the arms meet
    payload = Pose.at((0, 0, 0.3), yaw=0.4)
    gaps = Reachability(task.scene, task.limits).gaps(angles, {"payload": payload}, Solids.of(obstacles))
    plant = Plant(task.scene, obstacles, draw_physics(task.scene, False, rng), angles[0], {"payload": payload})
    model, data = plant.model, plant.data
    data.joint("payload").qpos = *payload.position, *payload.wxyz

    def geoms(*bodies):
        return [geom for geom, body in enumerate(model.geom_bodyid) if model.body(body).name.startswith(bodies)]

    cases = {"other arm": (gaps.other_arm.min(axis=1), list(product(geoms("left"), geoms("right"))))}
    for arm, side in enumerate(task.scene.robot.sides):
        can_touch = task.scene.robot.arms[arm].model.can_touch
        links = [geoms(f"{side}_{link}") for link in ("base", *UR_LINKS)]
        links[6] += geoms(f"{side}_tool", f"{side}_pad", f"{side}_finger")
        own = [pair for a, b in combinations(range(7), 2) if can_touch(a, b) for pair in product(links[a], links[b])]
        cases[f"{side} itself"] = gaps.own_arm[:, arm], own
        for what, ours, first_link in (
            ("obstacle", gaps.obstacles, 0),
            ("payload", gaps.subject, 0),
            ("world", gaps.table, 2),
        ):
            cases[f"{side} {what}"] = ours[:, arm].min(axis=1), list(product(chain(*links[first_link:]), geoms(what)))

    true = np.empty((len(cases), len(angles)))
    for state, data.qpos[arm_addresses(model, task.scene.robot)[0]] in enumerate(angles):
        mujoco.mj_kinematics(model, data)
        for case, (_, pairs) in enumerate(cases.values()):
            true[case, state] = min(mujoco.mj_geomDistance(model, data, *pair, 2, None) for pair in pairs)
    for (what, (ours, _)), distances in zip(cases.items(), true, strict=True):
        ours, clear = np.asarray(ours), distances > 0
        assert 100 < clear.sum() < len(clear), what  # both outcomes occur, or this would prove nothing
        assert (ours - distances)[clear].min() > -0.02, what
        assert (ours - np.maximum(distances, 0)).max() < 0.004, what


def test_under_mjx_a_cycle_is_one_device_program_with_no_call_to_the_host(monkeypatch):
    class Traced(Exception):
        pass

    def trace(search, sampler, problem, last):
        layout, packed = pack(problem)
        raise Traced(search.fused.lower(layout, sampler, packed, last).as_text())

    monkeypatch.setattr(Search, "__call__", trace)
    with pytest.raises(Traced) as program:
        Planner("ball", load_settings([], ["planner.backend=mjx-warp"]))
    assert "stablehlo.while" in str(program.value)
    assert "callback" not in str(program.value)
