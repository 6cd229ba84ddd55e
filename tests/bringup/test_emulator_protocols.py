"""The parsers that the emulator has of its own. The unmodified client tests the rest, in tests/ros."""

import struct

import numpy as np
import pytest

from prism_bringup.emulator.controller import (
    NORMAL,
    PLAYING,
    PROTECTIVE_STOP,
    SET_WATCHDOG,
    SPEED_J,
    STOPPED,
    Controller,
)
from prism_bringup.emulator.protocols import Rtde
from prism_core.robot.ur import MODELS

RECIPE = ",".join(["input_int_register_0", *(f"input_double_register_{index}" for index in range(8))]) + ","


def frame(kind, body):
    return struct.pack(">HB", 3 + len(body), ord(kind)) + body


@pytest.mark.parametrize("seed", range(5))
def test_rtde_frames_may_be_cut_anywhere(seed):
    rng, controller = np.random.default_rng(seed), Controller(MODELS["ur5e"])
    values = rng.normal(size=(20, 8))
    stream = frame("V", b"\0\2") + frame("I", RECIPE.encode())
    stream += b"".join(frame("U", struct.pack(">Bi8d", 1, SPEED_J, *row)) for row in values)
    session, cuts = Rtde(controller), [0, *sorted(rng.integers(0, len(stream), 60)), len(stream)]
    replies = b"".join(session.receive(stream[cuts[index] : cuts[index + 1]]) for index in range(61))
    assert replies == frame("V", b"\1") + frame("I", b"\1INT32" + b",DOUBLE" * 8)
    assert [arguments for _, arguments in controller.inputs] == values.tolist()


@pytest.mark.parametrize(
    ("watchdog", "modes", "speed"), [(10, (STOPPED, PROTECTIVE_STOP), 0), (0.01, (PLAYING, NORMAL), 0.5)]
)
def test_the_last_velocity_persists_unless_the_watchdog_trips(watchdog, modes, speed):
    controller = Controller(MODELS["ur5e"])
    controller.start_program()
    controller.inputs += [(SET_WATCHDOG, [watchdog]), (SPEED_J, [0.5] * 6 + [5, 0.002])]
    velocities = [controller.step(0)[0] for _ in range(200)]
    assert (controller.program, controller.safety) == modes
    assert (max(velocities), velocities[-1]) == (pytest.approx(0.5, abs=0.02), pytest.approx(speed))


def test_each_start_of_a_program_zeroes_the_force():
    controller, wrench = Controller(MODELS["ur5e"]), np.array([0, 0, -20.0, 0, 0, 0])
    for before in (20, 0):
        controller.measure_tool(wrench)
        assert np.linalg.norm(controller.outputs()["actual_TCP_force"]) == pytest.approx(before)
        controller.start_program()


@pytest.mark.parametrize(("model", "degrees"), [("ur5e", 180), ("ur10e", 120)])
def test_no_joint_passes_its_models_top_speed(model, degrees):
    controller = Controller(MODELS[model])
    controller.start_program()
    controller.inputs.append((SPEED_J, [4, 1, 0, 0, 0, 0, 40, 0.002]))
    assert np.degrees([controller.step(0) for _ in range(100)][-1][:2]) == pytest.approx([degrees, degrees / 4])
