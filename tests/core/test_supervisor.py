from dataclasses import replace

import numpy as np
import pytest

from plans import HOME, SWAY, continuing
from prism_core.limits import Limits
from prism_core.observation import ArmState
from prism_core.robot.tools import HAND_E, GripperCommand, Tools
from prism_core.safety.supervisor import Supervisor
from prism_core.settings_file import load_settings
from prism_core.spline import TICK

GRIPPERS = Tools((HAND_E, HAND_E), grip=True)
SLAB = "{name: slab, shape: box, size: [0.5, 0.5, 0.22], xyz: [-0.2, 0, 0.11]}"

STILL = ArmState(HOME, np.zeros(12), np.zeros((2, 6)))
CLOSE, OPEN, KEEP = ((each, each) for each in (GripperCommand.CLOSE, GripperCommand.OPEN, GripperCommand.KEEP))


def armed(*assignments):
    supervisor = Supervisor(load_settings([], assignments), GRIPPERS)
    assert supervisor.arm(STILL) is None
    return supervisor


def run(supervisor, ticks):
    return np.array([supervisor.command() for _ in range(ticks)])


def spoilt(plan, index, value):
    points = plan.points.copy()
    points[index] = value
    return replace(plan, points=points)


def test_nothing_runs_before_arming():
    supervisor = Supervisor(load_settings(), GRIPPERS)
    assert "not armed" in supervisor.submit(continuing(supervisor.plan, 0))
    assert not run(supervisor, 100).any()


def test_commands_add_up_to_the_plan_and_end_at_rest():
    supervisor = armed()
    plan = continuing(supervisor.plan, 0)
    assert supervisor.submit(plan) is None
    commands = run(supervisor, 800)
    assert HOME + TICK * commands.sum(axis=0) == pytest.approx(plan.position(2.0), abs=1e-7)
    assert commands.max() > 0.3
    assert supervisor.at_rest


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda plan: spoilt(plan, (3, 9), np.nan), "not finite"),
        (lambda plan: spoilt(plan, (3, 9), 0.02), "jerk limit"),
        (lambda plan: spoilt(plan, (3, -1), 1e-3), "end at rest"),
        (lambda plan: spoilt(plan, (3, 2), 1e-4), "does not continue"),
        (lambda plan: replace(plan, origin=plan.origin + 0.01), "does not continue"),
        (lambda plan: replace(plan, parent=0), "plan 1 is running"),
        (lambda plan: replace(plan, id=1), "plan 1 is running"),
        (lambda plan: replace(plan, token=0), "last armed"),
        (lambda plan: replace(plan, first_tick=125), "in the future"),
        (lambda plan: replace(plan, first_tick=50), "late"),
        (lambda plan: replace(plan, first_tick=99), "whole number of periods"),
        (lambda plan: replace(plan, latency_periods=0), "latency periods"),
    ],
)
def test_a_bad_plan_is_refused_and_the_good_one_goes_on(spoil, reason):
    supervisor = armed()
    good = continuing(supervisor.plan, 0)
    supervisor.submit(good)
    run(supervisor, 100)
    successor = continuing(good, 100, peak=np.zeros(12))
    assert reason in supervisor.submit(spoil(successor))
    assert supervisor.plan is good
    # Only a late plan, or one from another arming, leaves the planner trusted.
    assert (supervisor.submit(successor) is None) == (reason in ("late", "last armed"))
    assert run(supervisor, 700) == pytest.approx(good.velocity((np.arange(100, 800) + 0.5) * TICK))


def test_a_silent_planner_latches_once_its_plan_is_nearly_run_and_a_stop_still_brakes():
    supervisor = armed()
    supervisor.submit(continuing(supervisor.plan, 0))
    for ticks, fault in ((550, None), (60, "the planner has fallen silent")):
        run(supervisor, ticks)
        supervisor.watch(replace(STILL, position=supervisor.plan.position(supervisor.tick * TICK)))
        assert supervisor.fault == fault
    supervisor.stop("a test")
    run(supervisor, 80)
    assert supervisor.at_rest


@pytest.mark.parametrize(
    ("assignment", "peak", "reason"),
    [
        ("limits.tool_speed=0.05", SWAY, "over the limit of 0.05"),
        ("limits.position=[[-0.35, -0.25], 6, 3, 6, 6, 6]", SWAY, "position limits"),
        ("cell.left.base.xyz=[-0.7, 0, -0.22]", 0.5 * np.eye(12)[1], "left tool below the table"),
        (f"cell.fixtures=[{SLAB}]", 0.5 * np.eye(12)[1], "left tool into a fixture"),
    ],
)
def test_a_plan_beyond_the_cells_bounds_is_refused(assignment, peak, reason):
    supervisor = armed(assignment)
    assert reason in supervisor.submit(continuing(supervisor.plan, 0, peak))


@pytest.mark.parametrize("tick", [40, 150, 350, 600])
def test_a_stop_keeps_to_the_path_and_the_stop_limits_and_latches(tick):
    supervisor = armed()
    supervisor.submit(continuing(supervisor.plan, 0))
    before = run(supervisor, tick)
    supervisor.stop("a test")
    after = run(supervisor, 200)
    assert supervisor.at_rest
    assert Limits.for_stopping(load_settings()).use(np.vstack([before, after])).max() <= 1
    assert after[:, 0] * SWAY[5] == pytest.approx(after[:, 5] * SWAY[0])
    assert "a test" in supervisor.submit(continuing(supervisor.plan, supervisor.tick))


@pytest.mark.parametrize(
    ("arms", "reason"),
    [
        (replace(STILL, position=HOME + 0.06 * np.eye(12)[7]), "right_shoulder_lift_joint is 0.060 rad off"),
        (replace(STILL, position=HOME * np.nan), "off its command"),
        (replace(STILL, wrenches=np.array([[120.0, 0, 0, 0, 0, 0], [0] * 6])), "left wrist"),
    ],
)
def test_watching_stops_the_arms(arms, reason):
    supervisor = armed()
    supervisor.watch(STILL)
    assert supervisor.fault is None
    supervisor.watch(arms)
    assert reason in supervisor.fault


@pytest.mark.parametrize(
    ("arms", "reason"),
    [(replace(STILL, velocity=SWAY), "still moving"), (replace(STILL, position=HOME + 2), "position limits")],
)
def test_arming_is_refused(arms, reason):
    assert reason in Supervisor(load_settings(), GRIPPERS).arm(arms)


def test_grippers_act_at_each_plans_deadline_though_the_next_has_come():
    supervisor = armed()
    supervisor.submit(continuing(supervisor.plan, 0, grippers=CLOSE))
    run(supervisor, 25)
    assert supervisor.grippers == KEEP
    supervisor.submit(continuing(supervisor.plan, 25, peak=np.zeros(12), grippers=OPEN))
    run(supervisor, 1)
    assert supervisor.grippers == CLOSE
    supervisor.stop("a test")
    run(supervisor, 100)
    assert supervisor.grippers == KEEP  # the opening that was due never happens


@pytest.mark.parametrize("tick", [100, 350, 600])
def test_after_an_overload_the_arms_go_back_along_their_path_to_before_the_force_rose(tick):
    supervisor = armed()
    supervisor.submit(plan := continuing(supervisor.plan, 0))
    before = []
    for ticks, force in ((tick - 20, 10), (10, 70), (10, 130)):
        before.extend(run(supervisor, ticks))
        supervisor.watch(ArmState(plan.position(supervisor.tick * TICK), np.zeros(12), np.eye(2, 6) * force))
    commands = np.vstack([before, run(supervisor, 1000)])
    assert "over the limit" in supervisor.fault
    assert supervisor.at_rest
    assert Limits.for_stopping(load_settings()).use(commands).max() <= 1
    assert HOME + TICK * commands.sum(axis=0) == pytest.approx(plan.position((tick - 45) * TICK), abs=1e-5)
