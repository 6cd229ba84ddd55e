import numpy as np
import pytest

from plans import HOME, continuing
from prism_bridge.arms.follower import Follower
from prism_bridge.arms.shared_memory import NO_STOP, SharedMemory
from prism_core.limits import PLAN_SHARE, Limits
from prism_core.plan import Plan
from prism_core.settings import Settings
from prism_core.spline import POINTS, TICK

LIMITS, STOP_LIMITS, REST = Limits.of(Settings()), Limits.for_stopping(Settings()), Plan.rest(HOME, 0)


def test_the_final_command_keeps_the_limits_though_the_plan_uses_all_its_share():
    points = np.zeros((12, POINTS))
    points[:, 3:-2] = PLAN_SHARE * 4 * 0.05**2 / 2 * (np.arange(POINTS - 5) % 2)
    plan, rng = Plan(points, HOME, 0), np.random.default_rng(0)
    follower, commands = Follower(LIMITS, STOP_LIMITS, plan, slice(0, 12)), []
    for tick in range(800):
        if tick % 100 == 0:
            follower.measure(tick * TICK, HOME + rng.choice([-1, 1], 12), np.zeros(12))
        commands.append(follower.command(tick, NO_STOP))
    assert PLAN_SHARE + 0.002 < LIMITS.use(np.array(commands)).max() <= 1


@pytest.mark.parametrize(("lost", "largest_correction"), [(0.004, 0.003), (0, 2e-4)])
def test_drift_is_corrected_and_mere_lag_is_not(lost, largest_correction):
    plan = continuing(REST, 0)
    follower, position, sent = Follower(LIMITS, STOP_LIMITS, plan, slice(0, 6)), HOME[:6] - lost, [np.zeros(6)] * 4
    for tick in range(5000):
        if tick % 5 == 0:
            follower.measure(tick * TICK, position, sent[-4])
        sent.append(follower.command(tick, NO_STOP))
        position = position + TICK * sent[-5]  # an arm that trails by 8 ms
    assert position == pytest.approx(plan.position(10)[:6], abs=2e-4)
    assert abs(sent[4:] - plan.velocity((np.arange(5000) + 0.5) * TICK)[:, :6]).max() < largest_correction


def test_two_processes_brake_in_step_from_the_same_stop_tick():
    plan = continuing(REST, 0)
    left, right = (Follower(LIMITS, STOP_LIMITS, plan, joints) for joints in (slice(0, 6), slice(6, 12)))
    commands = [(left.command(tick, 350), right.command(tick, 350)) for tick in range(500)]
    moving = np.array([each for each in commands if each[0] is not None])
    assert 380 < len(moving) < 460
    assert moving[:, 0, 0] == pytest.approx(-moving[:, 1, 0])
    assert STOP_LIMITS.use(moving.reshape(-1, 12)).max() <= 1


def test_a_retreat_reaches_the_arms_through_shared_memory_unless_an_arm_has_called_an_earlier_stop():
    plan, memory = continuing(REST, 0), SharedMemory((6, 6))
    memory.stop_at(10**6, 100)
    assert memory.stop == (10**6, 100)
    memory.call_stop(0, "trouble")
    assert memory.stop[1] == 0

    memory.forget_stops()
    memory.stop_at(350, 100)
    follower = Follower(LIMITS, STOP_LIMITS, plan, slice(0, 12))
    commands = [each for tick in range(2000) if (each := follower.command(tick, *memory.stop)) is not None]
    assert HOME + TICK * np.sum(commands, axis=0) == pytest.approx(plan.position(250 * TICK), abs=1e-4)
