"""What no weight and no task's author can allow."""

import logging
from dataclasses import replace

import jax
import numpy as np
import pytest

from prism_core.observation import StampedPose
from prism_core.pose import Pose
from prism_core.settings_file import load_settings
from prism_core.solids import Solids
from prism_core.spline import MAX_LATENCY_PERIODS, PERIOD, SEGMENTS
from prism_planner.collision.clearance import LEAST_GAP, Clearance
from prism_planner.costs import residuals, terms
from prism_planner.costs.objective import NO_HEIGHT, Objective, Targets, square
from prism_planner.guide.posture import joint_angles
from prism_planner.optimize import validity
from prism_planner.rollout.simulator import COST_TIMES, Rollouts, Start
from prism_planner.scene.poses import downward
from prism_planner.tasks.jobs import check_weights, jobs_of, terms_by_phase
from prism_planner.tasks.registry import load_task
from prism_planner.tasks.tray import Tray
from prism_tuning.episode import Episode

SHELF = "cell.fixtures=[{name: shelf, shape: box, size: [0.2, 0.2, 0.1], xyz: [0, 0.3, 0.05]}]"
HALF = 0.02  # m, of the cube
FLYING = 0.045  # `Targets.height` in mid-air


def clear(paths, latency=1):
    """Of paths of one gap (samples, steps), the running plan's first."""
    return validity.keeps_clear(np.float32(paths)[..., None], LEAST_GAP, latency, True).tolist()


def path(*corners):
    """Through these (step, mm)."""
    return np.interp(np.arange(SEGMENTS), *np.transpose(corners)) / 1e3


@pytest.mark.parametrize("latency", range(1, MAX_LATENCY_PERIODS + 1))
def test_committed_steps_are_not_held_against_a_plan_and_all_others_are(latency):
    committed = (0, 9), (latency, 1)
    stays, leaves, dips = (path(*committed, (latency + 1, mm), (20, end)) for mm, end in ((1, 1), (1, 9), (0.9, 9)))
    assert clear([stays, leaves, dips], latency) == [True, True, False]
    # Nor is a gap that was small before an excuse, once the committed steps have opened it.
    opened = (0, -5), (latency, 5)
    assert clear([path(*opened), path(*opened, (20, 1))], latency) == [True, False]


@pytest.mark.parametrize("noise_mm", [0, 0.3])
def test_a_greedy_search_cannot_creep_into_a_margin_and_may_always_stand_or_leave(noise_mm):
    rng, gap, losses = np.random.default_rng(0), 1.0, np.array([0, -5, 0.002, 0.01, 0.05, 0.099, 0.5])
    for _ in range(200):
        seen = gap + rng.uniform(-noise_mm, noise_mm)
        allowed = clear([path((1, seen), (2, seen - loss)) for loss in losses])
        assert allowed[:2] == [True, True]
        gap -= losses[allowed].max()
    assert gap == 1


def test_a_gap_that_shrinks_a_little_by_itself_freezes_nothing_but_a_coming_collision_does():
    assert clear([path((1, 1), (29, 0.6)), path((1, 1), (29, 0.4))]) == [True, False]
    assert clear([path((1, 1), (29, -20)), path((1, 1), (29, -10))]) == [False, False]


@pytest.fixture(scope="module")
def moving():
    """moving(from, to, ...): whether the cube may go straight there, while the arms stand well clear of it."""
    task = load_task("handover", load_settings([], [SHELF, f"task.payload.size={2 * HALF}"]))
    scene, clearance = task.scene, Clearance(task.scene)
    angles, _ = joint_angles(scene, task.limits, downward(0.27, z=0.3), task.reference_angles)
    frames = scene.robot.chain.frames(scene.robot.by_arm(np.tile(angles, (1, SEGMENTS, 1))))
    measure = jax.jit(
        lambda pose: clearance(
            clearance.geometry("payload"), frames, pose, Solids.of([]), clearance.surroundings.at({}, "payload")
        )
    )

    def moving(start, end, height, attachment=(1.0, 0.0), entry=None):
        positions = np.linspace(start, end, SEGMENTS - 1)[None, [0, *range(SEGMENTS - 1)]]
        payload = Pose(positions, np.broadcast_to(np.eye(3), (*positions.shape, 3)))
        rollouts = Rollouts(None, None, None, np.zeros((1, SEGMENTS, 2)), None, payload, measure(payload), None)
        began = Start(*[None] * len(Start._fields))
        began = began._replace(attachment=np.array(attachment), at_entry=np.array(entry or start))
        targets = Targets(*[None] * len(Targets._fields))._replace(
            height=np.array(height), tool_speed=1.0, hands_off=np.zeros((len(COST_TIMES), 2))
        )
        return bool(validity.valid(rollouts, began, targets, 1, led_by_best=False)[0])

    moving.flanges, moving.tips = scene.flanges(angles).position, scene.tips(angles).position
    return moving


@pytest.mark.parametrize(("y", "floor"), [(-0.2, 0), (0.3, 0.1)], ids=["table", "fixture"])
def test_an_attached_payload_meets_what_is_under_it_only_to_be_lifted_or_set_down(moving, y, floor):
    def at(height):
        return 0, y, floor + HALF + height

    assert moving(at(0.06), at(0.003), FLYING)
    assert not moving(at(0.06), at(0.001), FLYING)
    assert moving(at(0.06), at(0.001), FLYING, attachment=(0, 0))  # physics answers for a free one
    for seeming in (-0.006, 0, 0.006):  # a pose that is 4 mm off, and a size that is 10% off
        assert moving(at(seeming), at(0.06), seeming - 0.005)
        assert moving(at(seeming), at(seeming - 0.001), seeming - 0.005)  # as when grippers settle
        assert moving(at(0.05), at(seeming - 0.002), seeming - 0.005)
        assert not moving(at(0.05), at(-0.012), seeming - 0.005)
    assert not moving(at(0.05), at(0), -0.05)  # aimed into it
    assert moving(at(0.05), at(-0.002), NO_HEIGHT)
    assert not moving(at(0.05), at(-0.008), NO_HEIGHT)


def test_an_attached_payload_meets_a_fixtures_side_only_on_its_way_straight_up_or_down(moving):
    def beside(gap, height):
        return 0, 0.2 - HALF - gap, HALF + height

    assert moving(beside(0.1, 0), beside(0.003, 0), -0.005)
    assert not moving(beside(0.1, 0), beside(0.001, 0), -0.005)
    assert moving(beside(0, 0), beside(-0.003, 0.15), -0.005)
    assert moving(beside(0.005, 0.15), beside(-0.003, 0), -0.005)
    assert not moving(beside(0.005, 0.05), beside(-0.012, 0.05), FLYING)


def test_an_attached_payload_may_touch_the_hand_that_holds_it_and_no_other_part_of_an_arm(moving):
    free, (left, right), side = (0, -0.1, 0.4), moving.flanges, np.array([0, -0.045, 0])
    hands = (moving.flanges + moving.tips) / 2 + side
    assert moving(free, hands[0], FLYING)
    assert not moving(free, hands[1], FLYING)
    assert moving(free, moving.tips[1] - (0, 0, 0.015), FLYING)  # to be handed over
    for wrist in (left, right):
        assert not moving(free, np.add(wrist, (0, 0, 0.1)), FLYING)


class Careless(Tray):
    carry_terms = (terms.GOAL, replace(terms.POINTING, name="speed"))

    def phases(self):
        *first, carry = super().phases()
        feeble = replace(terms.CLEARANCE, norm=square(1e3))
        weightless = replace(terms.CLEARANCE, weight=0)
        return [*first, carry, *(replace(carry, name="more", terms=[each]) for each in (feeble, weightless))]

    def paper_phases(self):
        return self.phases()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_every_phase_of_every_job_has_the_safety_terms_whatever_its_author_and_the_weights_say(preset):
    for job in jobs_of(Careless(load_settings([], [f"preset={preset}"]))).values():
        for phase in job.phases:
            objective, names = Objective(phase.terms), [term.name for term in phase.terms]
            assert len(set(names)) == len(names)
            assert job.name == "home" or {term.kind for term in terms.ALWAYS} <= {term.kind for term in phase.terms}
            for given in ({}, dict.fromkeys(names, 0.0)):
                assert objective.weights(phase.terms, given)[objective.slot(terms.CLEARANCE)] == 15


def test_the_papers_phases_keep_their_own_terms_and_a_weight_that_is_raised_is_named(caplog):
    jobs = jobs_of(load_task("ball", load_settings([], ["preset=paper"])))
    assert all(term.residual != residuals.clearance for phase in jobs["ball"].phases for term in phase.terms)
    with caplog.at_level(logging.WARNING):
        check_weights({"move": {"collision": 0, "posture": 0}}, jobs)
    assert caplog.messages == ["weights.move.collision: 0 counts as 10, the least for a collision cost"]


def test_the_tasks_own_carry_gives_the_weights_that_are_shown():
    jobs = jobs_of(load_task("tray", load_settings([], ["preset=paper"])))
    own, errand = (
        {term.name: term.default for phase in jobs[job].phases if phase.name == "carry" for term in phase.terms}
        for job in ("tray", "put_down")
    )
    assert {name: terms_by_phase(jobs)["carry"][name].default for name in own} == own
    assert own["posture"] != errand["posture"]


def true_gap(episode):
    plant, planner = episode.trial.plant, episode.planner
    gaps = planner.survey.gaps(plant.angles[None], planner.layout.starts, Solids.of(planner.layout.obstacles))
    return gaps.forbidden().min()


@pytest.mark.parametrize("latency", [1, 4])
def test_arms_that_are_pulled_into_an_obstacle_stay_out_of_its_margin(planner_for, latency):
    plate = "obstacles=[{name: plate, shape: box, size: [0.14, 0.5, 0.01], xyz: [0.2, -0.27, 0.1]}]"
    planner = planner_for("ball", plate, "planner.guidance=false", f"planner.latency_periods={latency}")
    planner.set_weights({"reach": {"clearance": 0, "tools": 1000}})
    gaps = []
    episode = Episode(planner, 0, lambda episode: gaps.append(true_gap(episode)))
    assert episode.perform("ball", lambda: episode.time > 5) is None
    assert LEAST_GAP - 5e-4 < min(gaps) < 0.01


def test_arms_that_begin_inside_a_margin_and_read_noisy_angles_leave_it(planner_for):
    def planner_with(z):
        return planner_for("ball", f"obstacles=[{{name: plate, shape: sphere, radius: 0.05, xyz: [{x}, {y}, {z}]}}]")

    far = planner_for("ball")
    seen, rng = Episode(far, 0).observe(), np.random.default_rng(0)
    x, y, z = far.task.scene.tips(seen.arms.position).position[0]
    above = z + np.arange(0.05, 0.15, 0.0005)
    pose = Pose(np.array([[(x, y, each)] for each in above]), np.eye(3)[None])
    spheres = Solids(pose, np.zeros((1, 3)), np.array([0.05]))
    gaps = far.survey.gaps(np.tile(seen.arms.position, (len(above), 1)), far.layout.starts, spheres).obstacles
    planner = planner_with(above[(gaps.min(axis=(1, 2)) > 0).argmax()])
    planner.reset(0)
    angles, gaps = seen.arms.position, []
    for time in PERIOD * np.arange(30):
        gaps.append(planner.survey.gaps(angles[None], far.layout.starts, Solids.of(planner.layout.obstacles)))
        arms = replace(seen.arms, position=angles + rng.normal(0, 1e-4 * bool(time), 12))
        objects = {name: StampedPose(time, each.pose) for name, each in seen.objects.items()}
        angles = planner.step(replace(seen, time=time, arms=arms, objects=objects)).position(time + PERIOD)
    gaps = [each.obstacles.min() for each in gaps]
    assert 0 < gaps[0] < 0.001
    assert min(gaps) > gaps[0] - 1e-5
    assert gaps[-1] > 0.01


def test_a_running_plan_that_grazes_its_margin_stays_valid_and_none_may_come_nearer():
    grazes, nearer, touches = (path((0, 50), (20, mm)) for mm in (1.8, 1.6, 0.9))
    assert clear([grazes, nearer]) == [True, False]
    assert clear([touches, grazes]) == [False, True]
