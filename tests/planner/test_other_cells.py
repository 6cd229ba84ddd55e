"""What robosuite's cells asked for: rigid tools, Franka's hand, tables with edges, relative goals and `by`."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from example_files import EXAMPLES
from prism_core.compound import Compound
from prism_core.errors import InputError
from prism_core.observation import Observation
from prism_core.robot.gripper_watch import GripperWatch
from prism_core.robot.tools import FRANKA_HAND, GripperCommand
from prism_core.settings.shapes import Geom
from prism_core.settings.tool_shape import capsules_around
from prism_planner import Planner
from prism_planner.estimate.occupancy import _from_segments
from prism_planner.guide import spots
from prism_planner.guide.rrt import finish
from prism_planner.tasks.kit import steps
from prism_tuning.episode import Episode

DIE = {"shape": "box", "size": [0.03] * 3, "mass": 0.04, "start": {"xyz": [-0.3, 0.2]}}
ISLANDS = [{"xy": [x, 0], "size": [0.3, 0.8]} for x in (-0.5, 0.5)]
MALLET = """<geom type="box" size=".015 .04 .015" pos=".09 0 0"/>
  <body name="handle"><geom type="box" size=".08 .012 .012" density="300"/></body>"""
RING = "".join(
    f'<geom type="box" size="{x} {y} .01" pos="{at} .15"/>'
    for x, y, at in ((0.02, 0.09, ".07 0"), (0.02, 0.09, "-.07 0"), (0.05, 0.02, "0 .07"), (0.05, 0.02, "0 -.07"))
)


def mjcf(folder, name, geoms):
    (file := folder / f"{name}.xml").write_text(f"<mujoco><worldbody><body>{geoms}</body></worldbody></mujoco>")
    return str(file)


def run(job):
    episode = Episode(Planner(job), 0)
    return episode.run(job.name).record, episode


@pytest.mark.parametrize("seed", range(12))
def test_a_rigid_tools_capsules_contain_it(seed):
    rng = np.random.default_rng(seed)
    radius, length = rng.uniform(0.005, 0.08, 2).tolist()
    shape = [
        {"shape": "box", "size": rng.uniform(0.004, 0.2, 3).tolist()},
        {"shape": "cylinder", "radius": radius, "length": length},
        {"shape": "sphere", "radius": radius},
    ][seed % 3]
    part = Geom(xyz=rng.uniform(-0.2, 0.2, 3).tolist(), wxyz=Rotation.random(rng=rng).as_quat().tolist(), **shape)
    capsules = capsules_around([part])
    ends, radii = np.array([(each.start, each.end) for each in capsules]), [each.radius for each in capsules]
    assert (_from_segments(Compound([part]).dense[0], ends) - radii).min(axis=1).max() < 1e-4


def test_a_rod_on_one_arm_goes_through_a_ring_on_the_other(tmp_path):
    rod = mjcf(tmp_path, "rod", '<geom type="cylinder" size=".015 .1" pos="0 0 .1"/>')
    ring = {"file": mjcf(tmp_path, "ring", RING), "tip": {"xyz": [0, 0, 0.15]}}
    tools = {"left": {"file": rod, "length": 0.2}, "right": ring}
    cell = {side: {"tool": {"type": "rigid", "mass": 0.5, **tool}} for side, tool in tools.items()}
    goals = [{"relative_to": "right", "xyz": [0, 0, z], "rpy_deg": [180, 0, 0]} for z in (0.06, -0.03)]
    record, episode = run(steps.job([*map(steps.move, goals)], cell=cell))
    left, right = (episode.trial.plant.data.site(f"{side}_tip") for side in ("left", "right"))
    assert record["failure"] is None
    assert (left.xpos - right.xpos) @ right.xmat.reshape(3, 3) == pytest.approx((0, 0, -0.03), abs=0.003)
    with pytest.raises(InputError, match="the only steps are `move` and `home`"):
        steps.job([steps.pick("die")], cell=cell, objects={"die": DIE})


def test_nothing_is_set_down_between_two_tables():
    cell = {"tables": ISLANDS, "left": {"base": {"xyz": [-0.85, 0, 0]}}, "right": {"base": {"xyz": [0.85, 0, 0]}}}
    bar = {"bar": DIE | {"size": [0.18, 0.025, 0.025], "start": {"xyz": [-0.5, 0.2]}}}
    record, _ = run(steps.job([steps.place("bar", [0.5, -0.2])], cell=cell, objects=bar))
    names = [each["name"] for each in record["phases"]]
    assert (record["failure"], names.count("give"), names.count("lower")) == (None, 1, 1)
    record, _ = run(steps.job([steps.place("bar", [-0.2, 0])], cell=cell, objects=bar))
    assert "it would topple off the table" in record["failure"]


def test_frankas_hand_takes_an_object_by_the_body_that_is_named(tmp_path):
    mallet = {"mallet": {"file": mjcf(tmp_path, "mallet", MALLET), "start": DIE["start"]}}
    cell = {side: {"tool": "franka_hand"} for side in ("left", "right")}
    record, episode = run(
        steps.job([steps.pick("mallet", by="mallet/handle", with_="left")], cell=cell, objects=mallet)
    )
    tip = episode.trial.plant.pose("mallet").inverse().apply(episode.trial.plant.data.site("left_tip").xpos)
    assert (record["failure"], tip[0] < 0.065) == (None, True)
    with pytest.raises(InputError, match="by: unknown body 'mallet/head'"):
        steps.job([steps.pick("mallet", by="mallet/head")], objects=mallet)


@pytest.mark.parametrize(("stops_at", "status"), [(0.03, "HOLDING"), (0, "EMPTY")])
def test_a_grippers_status_follows_from_its_opening(stops_at, status):
    watch, opening, seen = GripperWatch(FRANKA_HAND), 0.08, []
    watch.command(GripperCommand.CLOSE, at=0.1)
    for time in np.arange(0, 3, 0.05):
        seen.append(watch.state(time, opening).status.name)
        opening = max(stops_at, opening - 0.05 * FRANKA_HAND.speed * watch.closing(time))
    assert [*dict.fromkeys(seen)] == ["OPEN", "MOVING", status]


def test_an_arm_that_reads_a_hair_past_its_limit_starts_and_one_further_out_does_not():
    job = steps.job([steps.home()], limits={"position": [-3, 3]})
    planner = Planner(job)
    episode = Episode(planner, 0)
    plant = episode.trial.plant

    def at(angle):
        return replace(episode.trial.arms, position=np.where(np.arange(12) == 5, angle, plant.angles))

    assert "outside its position limits" in episode.supervisor.unfit(at(3.02))
    assert episode.supervisor.unfit(at(3.003)) is None
    plan = planner.step(Observation(0.0, at(3.003)))
    for time in 0.05 * np.arange(1, 50):
        arms = replace(at(0), position=plan.position(time) + 0.003 * (np.arange(12) == 5), velocity=plan.velocity(time))
        plan = planner.step(Observation(time, arms))
        assert job.limits.plan_breach(plan) is None
    assert (planner.status.failure, plan.origin[5] < 2.5) == (None, True)


def test_a_bins_rim_is_no_place():
    bin_ = {"file": str(EXAMPLES / "steps/things/bin.xml"), "fixed": True, "start": {"xyz": [0, 0.25]}}
    planner = Planner(steps.job([steps.place("die", onto="bin")], objects={"die": DIE, "bin": bin_}))
    scene, now = planner.task.scene, planner._rehearsal("steps", Episode(planner, 0).observe())[1]
    (support,) = spots.things_around(scene, now)
    poses, _ = finish(
        spots.spots_on(scene, now, support, range(len(support.shape.parts)), np.eye(3), spots.PACKINGS[0])
    )
    assert 0 < poses.position[:, 2].max() < 0.03
