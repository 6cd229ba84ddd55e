"""Steps on objects, judged from the plant's own data."""

import runpy
from dataclasses import replace

import numpy as np
import pytest

from example_files import EXAMPLES
from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.settings import Settings
from prism_planner import Planner
from prism_planner.tasks.kit import steps
from prism_planner.world import disturbances
from prism_planner.world.disturbances import draw_physics
from prism_tuning.episode import Episode

THINGS = EXAMPLES / "steps" / "things"
PALMS = {"left": {"tool": "palm"}, "right": {"tool": "palm"}}


def die(x, y, **more):
    return {"shape": "box", "size": [0.03, 0.03, 0.03], "mass": 0.04, "start": {"xyz": [x, y]}} | more


def run(listed, on_cycle=None, **settings):
    episode = Episode(Planner(job := steps.job(listed, **settings)), 0, on_cycle)
    record = episode.run(job.name).record
    return episode, record["failure"], [each["name"] for each in record["phases"]]


def example(name, conditions="rough", on_cycle=None):
    episode = Episode(
        Planner(file := str(EXAMPLES / "steps" / f"{name}.yaml"), Settings(conditions=conditions)), 1, on_cycle
    )
    assert episode.run(file).record["failure"] is None
    return episode.trial.plant, episode


def test_the_table_is_cleared_into_the_bin():
    plant, _ = example("clear_table")
    for name in ("bracket", "die", "roll"):
        assert (abs(plant.data.body(name).xipos - (0, 0.25, 0.04)) < (0.164, 0.124, 0.035)).all()


def test_two_grippers_put_the_pot_on_the_shelf():
    plant, episode = example("pot")
    assert plant.pose("pot").position[2] == pytest.approx(0.16, abs=0.003)
    assert "settle" in [status.phase for _, status in episode.cycles]


def test_the_drawer_is_opened_filled_and_shut():
    opened = []
    plant, episode = example(
        "drawer", on_cycle=lambda e: opened.append(e.trial.plant.data.joint("chest/slide").qpos[0])
    )
    assert (max(opened), opened[-1]) == pytest.approx((0.16, 0), abs=0.005)
    assert (abs(plant.pose("bracket").position - plant.data.body("chest/drawer").xipos) < (0.1, 0.12, 0.03)).all()
    assert episode.trial.judge.peak_force < 70


def test_the_peg_goes_home_gently():
    plant, episode = example("peg")
    assert plant.pose("peg").position == pytest.approx([-0.15, 0.15, 0.06], abs=0.003)
    assert episode.trial.judge.peak_force < 40


def test_one_arm_holds_a_box_while_the_other_fills_it():
    heights = []
    plant, _ = example(
        "hold_and_fill",
        "nominal",
        lambda e: e.planner.status.phase == "release" and heights.append(e.trial.plant.pose("box").position[2]),
    )
    assert (heights[0], heights[-1]) == pytest.approx((0.12, 0), abs=0.01)
    for name in ("die", "roll"):
        assert (abs((plant.pose("box").inverse() @ plant.pose(name)).position) < (0.11, 0.08, 0.04)).all()


def test_a_pushed_crate_never_leaves_the_table():
    heights = []
    plant, _ = example("push", on_cycle=lambda e: heights.append(e.trial.plant.pose("crate").position[2]))
    assert plant.pose("crate").distance(goal := Pose.at((0.05, 0.1, 0.04), np.pi / 4)) < 0.02
    assert plant.pose("crate").angle(goal) < 0.1
    assert np.ptp(heights) < 0.005


def test_a_drawer_that_nothing_tracks_is_followed_by_the_gripper():
    chest = {"file": str(THINGS / "chest.xml"), "fixed": True, "tracked": False, "start": {"xyz": [-0.15, 0.35]}}
    episode, failure, _ = run(
        [steps.actuate("chest/slide", 0.1), steps.actuate("chest/slide", 0.03)], objects={"chest": chest}
    )
    assert (failure, episode.observe().objects) == (None, {})
    assert episode.trial.plant.data.joint("chest/slide").qpos[0] == pytest.approx(0.03, abs=0.005)


def test_what_neither_arm_can_take_all_the_way_is_set_down_between_them():
    episode, failure, phases = run([steps.place("die", [0.55, -0.3])], objects={"die": die(-0.55, 0.3)})
    assert (failure, phases.count("grasp")) == (None, 2)
    assert episode.trial.plant.pose("die").position == pytest.approx([0.55, -0.3, 0.015], abs=0.02)


def test_a_held_bar_goes_to_the_other_arm_in_the_air():
    bar = die(-0.4, 0.2, size=[0.025, 0.22, 0.025])
    episode, failure, phases = run(
        [steps.pick("bar", with_="left"), steps.carry("bar", [0.4, -0.2, 0.3], with_="right")], objects={"bar": bar}
    )
    found = episode.trial.judge.truth(episode.trial.goal).objects["bar"]
    assert (failure, found.passed, found.held_by, "lower" in phases) == (None, True, {"right"}, False)


def test_one_arm_turns_a_block_over_by_way_of_another_face():
    to = {"xyz": [-0.2, -0.2], "rpy_deg": [180, 0, 0]}
    episode, failure, _ = run(
        [steps.place("die", to)], cell={"right": None}, objects={"die": die(-0.2, 0.2, size=[0.036] * 3)}
    )
    assert failure is None
    assert episode.trial.plant.pose("die").rotation[2, 2] < -0.99


def test_palms_place_a_can_and_squeeze_it_by_its_weight(monkeypatch):
    pressing = {}
    for mass in (0.2, 2.8):
        weighing(monkeypatch, mass)
        can = {"shape": "cylinder", "radius": 0.06, "length": 0.16, "mass": [0.1, 3.5], "start": {"xyz": [0, -0.2]}}

        def note(episode, mass=mass):
            if episode.planner.status.phase == "lower":
                pressing.setdefault(mass, -episode.trial.plant.arms().wrenches[:, 2].mean())

        _, failure, _ = run([steps.place("can", [0.05, 0.2])], note, cell=PALMS, objects={"can": can})
        assert failure is None
    assert [*pressing.values()] == pytest.approx([18, 1.8 * 9.81 * 2.8 / 1.6], abs=3)


def weighing(monkeypatch, mass):
    """Whatever the range, the plant's objects have this mass."""
    monkeypatch.setattr(
        disturbances,
        "draw_physics",
        lambda *given: (found := draw_physics(*given))._replace(mass=0 * found.mass + mass),
    )


def test_the_load_is_weighed_and_the_fingers_squeeze_to_suit(monkeypatch):
    commands = {}
    for mass in (0.1, 2.5):
        weighing(monkeypatch, mass)

        def note(episode, mass=mass):
            commands[mass] = max(episode.supervisor.grippers) or commands.get(mass)

        episode, failure, _ = run(
            [steps.pick("die")], note, objects={"die": die(-0.2, 0.2, mass=[0.05, 3], size=[0.035, 0.035, 0.06])}
        )
        assert failure is None
        assert episode.planner._execution._now.objects["die"].load.mass == pytest.approx(mass, abs=0.06)
    assert [each.name for each in commands.values()] == ["CLOSE", "HARD"]


def test_a_centre_of_mass_that_is_off_is_found(tmp_path):
    bar = '<geom type="box" size=".012 .09 .015"/><inertial pos="0 0.02 0" mass="0.5" diaginertia="1 1 1"/>'
    (tmp_path / "bar.xml").write_text(f"<mujoco><worldbody><body>{bar}</body></worldbody></mujoco>")
    job = steps.job(
        [steps.pick("bar")], objects={"bar": {"file": str(tmp_path / "bar.xml"), "start": {"xyz": [-0.2, 0.2]}}}
    )
    episode = Episode(Planner(job), 0)
    episode.trial.plant.model.body("bar").ipos[1] = 0.032
    assert episode.run(job.name).record["failure"] is None
    assert episode.planner._execution._now.objects["bar"].load.centre[:2] == pytest.approx([0, 0.032], abs=0.003)


def test_what_turns_out_too_heavy_is_left_on_the_table(monkeypatch):
    weighing(monkeypatch, 6)
    episode, failure, _ = run(
        [steps.place("die", [-0.2, -0.2])],
        cell={"right": None},
        objects={"die": die(-0.2, 0.2, mass=[0.5, 8], size=[0.035, 0.035, 0.06])},
    )
    assert failure.startswith("too heavy: in step 1 (`place`), the die weighs over")
    found = episode.trial.judge.truth(episode.trial.goal).objects["die"]
    assert (found.on_table, found.held_by, episode.trial.judge.peak_force < 68) == (True, set(), True)


def test_a_grasp_that_misses_is_tried_again():
    def snatch(episode, done=[]):  # noqa: B006
        if episode.planner.status.phase == "grasp" and not done:
            done.append(True)
            episode.trial.plant.data.joint("die").qpos[:2] += (
                0.028 * episode.trial.plant.data.site("left_tip").xmat[[0, 3]]
            )

    _, failure, phases = run([steps.pick("die", with_="left")], snatch, objects={"die": die(-0.2, 0.2)})
    assert (failure, phases.count("grasp")) == (None, 2)


def test_a_users_own_grasp_is_taken():
    grasp = {"xyz": [0, 0.07, -0.003], "rpy_deg": [180, 0, 90]}
    episode, failure, _ = run(
        [steps.pick("bar", with_="left")], objects={"bar": die(-0.2, 0.2, size=[0.025, 0.2, 0.03], grasps=[grasp])}
    )
    tip = episode.trial.plant.pose("bar").inverse().apply(episode.trial.plant.data.site("left_tip").xpos)
    assert (failure, tip) == (None, pytest.approx(grasp["xyz"], abs=0.004))


@pytest.mark.parametrize(
    ("thing", "step", "reason"),
    [
        ({"size": [0.08] * 3}, steps.pick("die"), "no grasp of the die fits a hand_e"),
        ({"mass": 12}, steps.pick("die"), r"too heavy: .*weighs 12.00 kg, and the \w+ arm may lift 4.00 kg"),
        ({"mass": 2, "friction": 0.05}, steps.pick("die"), "too heavy: .*friction holds 0.7"),
        ({}, steps.place("die", [0, 1.5]), "cannot be put there: it is out of the .* arm's reach"),
        ({}, steps.place("die", [0, 0, 0.2]), "would rest at z = 0.015"),
        ({}, steps.insert("die", "socket", [0, 0, 0.03]), "the die does not fit into the socket"),
        (
            {},
            steps.push("die", {"xyz": [0, 0], "rpy_deg": [90, 0, 0]}),
            "a push leaves the die at its height and on its face",
        ),
    ],
)
def test_a_step_that_cannot_be_done_is_refused_before_any_motion(thing, step, reason):
    socket = {"file": str(THINGS / "socket.xml"), "fixed": True, "start": {"xyz": [0.2, 0.2]}}
    job = steps.job([steps.move(left=[-0.3, 0, 0.4]), step], objects={"die": die(-0.2, 0.2, **thing), "socket": socket})
    episode = Episode(planner := Planner(job), 0)
    with pytest.raises(InputError, match=reason) as refusal:
        planner.check(episode.observe())
    assert "in step 2" in str(refusal.value)
    assert episode.run(job.name).record["failure"] == str(refusal.value)
    assert not episode.trace()["command"].any()


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (steps.pick("dye"), "steps.0.pick.object: unknown object 'dye'; did you mean 'die'"),
        (steps.pick("chest"), "the chest is fixed"),
        (steps.pick("chest/drawer"), "use `actuate` on chest/slide"),
        (steps.place("die"), "expected either `to` or `onto`"),
        (steps.place("die", onto="chest/draw"), "did you mean 'chest/drawer'"),
        (steps.place("die", onto="die"), "cannot go onto itself"),
        (steps.actuate("slide", 0.1), "chest/slide"),
        (steps.actuate("chest/slide", 0.5), "expected 0 to 0.18 metres"),
        (steps.push("die", [0, 0], with_="both"), "takes one arm"),
    ],
)
def test_a_mistake_in_a_step_is_named(step, reason):
    chest = {"file": str(THINGS / "chest.xml"), "fixed": True, "start": {"xyz": [-0.15, 0.35]}}
    with pytest.raises(InputError, match=reason):
        steps.job([step], objects={"die": die(0, 0), "chest": chest})


def test_put_down_and_home_run_among_a_step_files_objects():
    job = steps.job([steps.carry("die", [-0.1, 0, 0.3])], objects={"die": die(-0.3, 0.2)})
    episode = Episode(Planner(job), 0)
    assert episode.run("home").record["failure"] is None
    assert episode.trial.plant.pose("die").position[2] == pytest.approx(0.015, abs=0.001)


def test_a_fixture_and_an_obstacle_from_files():
    cell = {"fixtures": [{"name": "bin", "file": str(THINGS / "bin.xml"), "xyz": [-0.1, 0.25, 0]}]}
    obstacles = [{"name": "post", "file": str(THINGS / "bracket.obj"), "scale": 3, "xyz": [-0.35, -0.05, 0]}]
    episode, failure, _ = run(
        [steps.place("die", onto="bin")], cell=cell, obstacles=obstacles, objects={"die": die(-0.25, -0.25)}
    )
    assert failure is None
    assert episode.trial.plant.pose("die").position[2] == pytest.approx(0.021, abs=0.001)
    assert episode.trial.plant.model.geom("obstacle/post")


def test_what_sticks_out_of_a_carried_box_is_kept_clear_too():
    def check(height):
        box = {"file": str(THINGS / "box.xml"), "start": {"xyz": [-0.25, -0.15]}}
        rod = {"shape": "box", "size": [0.03, 0.03, height], "mass": 0.03, "start": {"xyz": [-0.22, -0.15]}}
        lamp = {"name": "lamp", "shape": "sphere", "radius": 0.015, "xyz": [-0.17, 0.2, 0.33]}
        listed = [steps.carry("box", to={"xyz": [-0.2, 0.2, 0.1], "yaw_deg": 0}, with_="left")]
        planner = Planner(steps.job(listed, objects={"box": box, "rod": rod}, obstacles=[lamp]))
        planner.check(Episode(planner, 0).observe())

    check(0.03)
    with pytest.raises(InputError, match="the box would touch the obstacle `lamp`"):
        check(0.22)


def test_blocks_are_packed_so_that_the_last_finds_room():
    starts = [(-0.38, -0.12), (-0.2, -0.3), (0, -0.2), (0.2, -0.3), (0.38, -0.12), (-0.4, 0.25), (0.4, 0.25)]
    objects = {f"block{n}": die(*at, size=[0.03, 0.09, 0.04]) for n, at in enumerate(starts)}
    listed = [steps.place(name, onto="bin") for name in objects]
    objects["bin"] = {"file": str(THINGS / "bin.xml"), "fixed": True, "start": {"xyz": [0, 0.2]}}
    episode, failure, _ = run(listed, objects=objects)
    assert failure is None
    for name in objects.keys() - {"bin"}:
        assert (abs(episode.trial.plant.pose(name).position - (0, 0.2, 0.026)) < (0.164, 0.124, 0.004)).all()


def generated(suite, kind, seed, folder, conditions="rough"):
    step_file = runpy.run_path(str(EXAMPLES.parent / "benchmarks" / "things.py"))["step_file"]
    return Episode(Planner(step_file(suite, kind, seed, folder, conditions=conditions)), seed)


def test_a_die_clears_the_rim_of_a_high_and_narrow_drawer(tmp_path):
    episode, forces = generated("joints", "drawer", 4017, tmp_path), []
    episode.on_cycle = lambda e: forces.append((e.planner.status.phase, e.trial.judge.peak_force))
    assert episode.run(episode.planner.task.name).record["failure"] is None
    assert len({peak for phase, peak in forces if phase == "carry"}) == 1


def test_a_wide_gripper_takes_a_low_bar_from_a_little_above(tmp_path):
    episode = generated("joints", "drawer", 4001, tmp_path)
    assert episode.planner.task.scene.tools.each[0].type == "2f85"
    assert episode.run(episode.planner.task.name).record["failure"] is None


def test_fingers_that_wedge_an_object_into_the_table_let_go_and_take_it_anew(tmp_path):
    episode = generated("shapes", "dumbbell", 5003, tmp_path, "nominal")
    record = episode.run(episode.planner.task.name).record
    assert record["failure"] is None
    assert record["peak_force_n"] < 60


def test_a_tall_carton_is_pushed_in_long_strokes_and_stays_upright():
    carton = {"shape": "box", "size": [0.06, 0.15, 0.2], "mass": 0.4, "friction": 0.95, "start": {"xyz": [-0.1, 0]}}
    episode, failure, phases = run([steps.push("carton", [0.08, 0])], objects={"carton": carton}, cell=PALMS)
    assert failure is None
    assert phases.count("push") <= 3
    assert episode.trial.plant.data.body("carton").xmat[8] > 0.999


def test_a_heavy_bar_is_not_carried_by_its_end_to_spare_a_regrasp():
    bar = {"shape": "box", "size": [0.03, 0.3, 0.03], "mass": 0.9, "start": {"xyz": [-0.35, -0.3], "yaw_deg": -45}}
    levers = [0]

    def note(episode):
        if episode.planner.status.phase == "carry":
            plant = episode.trial.plant
            tips = plant.scene.tips(plant.angles).position
            held = [each.opening < 0.04 for each in episode.observe().arms.grippers]
            levers.append(np.linalg.norm(tips[held].mean(axis=0)[:2] - plant.data.body("bar").xipos[:2]))

    _, failure, _ = run([steps.place("bar", [0.35, 0.3])], note, objects={"bar": bar})
    assert failure is None
    assert 0 < max(levers) < 0.03


def test_a_rod_that_seems_to_touch_a_wall_may_rise_along_it():
    wall = {"name": "wall", "shape": "box", "size": [0.4, 0.01, 0.12], "xyz": [-0.15, 0, 0.06]}
    rod = die(-0.15, -0.117, size=[0.03, 0.22, 0.03])
    planner = Planner(steps.job([steps.pick("rod")], objects={"rod": rod}, cell={"fixtures": [wall]}))
    observation = Episode(planner, 0).observe()
    true = observation.objects["rod"]
    seen = replace(observation, objects={"rod": true._replace(pose=true.pose.shifted((0, 0.012, 0)))})
    for _ in range(20):
        planner.step(seen)
    assert (planner.status.failure, planner.status.phase) == (None, "reach")


@pytest.mark.parametrize(("start", "yaw", "to"), [([-0.15, 0.11], 150, [0, 0.14]), ([0.15, 0.13], 180, [0.16, -0.02])])
def test_a_tool_passes_a_tall_carton_on_its_way_to_push_it(start, yaw, to):
    def until_it_pushes(episode):
        if episode.planner.status.phase == "push":
            episode.trial.fail("interrupted: it has got there")

    carton = {"shape": "box", "size": [0.07, 0.16, 0.21], "mass": 0.4, "start": {"xyz": start, "yaw_deg": yaw}}
    episode, failure, _ = run([steps.push("carton", to)], until_it_pushes, objects={"carton": carton})
    assert (failure, episode.trial.judge.peak_force) == ("interrupted: it has got there", 0)


def test_the_tips_end_clear_of_a_block_that_they_have_held_deep():
    cell = {side: {"base": {"xyz": [x, -0.62, 0], "yaw_deg": 90}} for side, x in (("left", -0.35), ("right", 0.35))}
    cell["fixtures"] = [{"name": "shelf", "shape": "box", "size": [0.26, 0.26, 0.046], "xyz": [-0.213, 0.33, 0.023]}]
    block = {
        "shape": "box",
        "size": [0.028, 0.055, 0.079],
        "mass": 0.06,
        "start": {"xyz": [0.194, -0.195], "yaw_deg": -23},
    }
    _, failure, phases = run(
        [steps.place("block", onto="shelf")], objects={"block": block}, cell=cell, task={"time_limit_s": 20}
    )
    assert (failure, phases.count("clear")) == (None, 1)


def test_a_bar_comes_right_down_though_an_arm_is_stretched_and_its_pose_is_noisy():
    heights = []
    _, failure, _ = run(
        [steps.place("bar", to={"xyz": [0.26, 0.23]}, with_="both")],
        lambda e: e.planner.status.phase == "release" and heights.append(e.trial.plant.pose("bar").position[2]),
        objects={"bar": {"shape": "box", "size": [0.34, 0.03, 0.036], "mass": 0.7, "start": {"xyz": [0, 0]}}},
        conditions="rough",
    )
    assert failure is None
    assert heights[0] < 0.018 + 0.003


@pytest.mark.parametrize(
    ("closed_by", "borne", "phase"), [(0.008, 14, "release"), (0.008, 0, "lower"), (0, 14, "lower")]
)
def test_fingers_open_at_once_on_what_has_slid_through_them_onto_its_floor(closed_by, borne, phase):
    job = steps.job([steps.place("die", [-0.2, -0.2])], objects={"die": die(-0.3, 0) | {"mass": 0.5}})
    episode, lowering = Episode(Planner(job), 0), []
    sense = episode.trial.sensors.arms

    def read(true):  # the tracker has yet to show the slip
        arms = sense(true)
        if episode.planner.status.phase != "lower":
            return arms
        left, right = arms.grippers
        grippers = left._replace(opening=left.opening - closed_by), right
        return replace(arms, grippers=grippers, wrenches=arms.wrenches - borne * np.outer([1, 0], np.eye(6)[2]))

    episode.trial.sensors.arms = read
    episode.on_cycle = lambda e: (lowering or e.planner.status.phase == "lower") and lowering.append(e.time)
    episode.perform(job.name, lambda: len(lowering) > 1)
    assert episode.cycles[-1][1].phase == phase


def test_what_hangs_just_over_the_table_is_lifted_before_it_is_carried_on():
    listed = [steps.carry("die", to={"xyz": [-0.2, 0.1]}), steps.move(right={"xyz": [0.3, 0, 0.3]})]
    _, failure, phases = run([*listed, steps.place("die", to={"xyz": [-0.2, -0.2]})], objects={"die": die(-0.3, 0)})
    assert failure is None
    assert phases[phases.index("move") :].count("lift") == 1


@pytest.mark.parametrize("arm", ["left", "right"])
def test_steps_go_on_from_the_rotation_that_a_move_has_chosen(arm):
    aside = steps.move(**{arm: [0.3 if arm == "right" else -0.3, 0, 0.3]})
    listed = [steps.pick("die"), aside, steps.place("die", [-0.2, -0.2])]
    assert run(listed, objects={"die": die(-0.3, 0)})[1] is None
