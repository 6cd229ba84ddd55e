"""PRISM's own clients of a controller, against the emulator's sockets. The plant steps in a thread, with no ROS."""

import selectors
import socket
import threading
import time
from contextlib import closing

import numpy as np
import pytest

from plans import HOME
from prism_bridge import robotiq
from prism_bridge.arms import polyscope
from prism_bridge.arms.interface import HardwareError
from prism_bringup.emulator.controller import Controller
from prism_bringup.emulator.gripper import GripperRegisters
from prism_bringup.emulator.host import PORTS, Host
from prism_core.robot.tools import HAND_E, GripperCommand, GripperStatus
from prism_core.robot.ur import MODELS
from prism_core.settings import Settings
from prism_planner.tasks.registry import load_task
from prism_planner.world.disturbances import draw_physics
from prism_planner.world.plant import Plant

ADDRESS = "127.0.0.3"  # the tests of the nodes, which may be running, have .1 and .2


class Rig:
    """Hold `lock` to change it. `narrowest` is the least opening so far, m."""

    def __init__(self):
        task, self._selector = load_task("handover", Settings()), selectors.SelectSelector()
        physics = draw_physics(task.scene, False, np.random.default_rng(0))
        self._plant = Plant(task.scene, [], physics, HOME, task.layout(0).starts)
        self.registers, self.narrowest = GripperRegisters(self._plant.grippers[0]), np.inf
        self.host, self.lock = (
            Host(ADDRESS, Controller(MODELS["ur5e"]), self.registers, self._selector),
            threading.Lock(),
        )
        self._running, self._thread = True, threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        while self._running:
            with self.lock:
                for key, _ in self._selector.select(0):
                    key.data()
                self._plant.step(np.zeros(12), (self.registers.command(), GripperCommand.KEEP))
                self.narrowest = min(self.narrowest, self._plant.grippers[0].state.opening)
            time.sleep(0.0003)

    def close(self):
        self._running = False
        self._thread.join()
        for name in PORTS:
            self.host.switch_off(name)


@pytest.fixture
def rig():
    with closing(Rig()) as rig:
        yield rig


@pytest.fixture
def gripper(rig, monkeypatch):
    monkeypatch.setattr(robotiq, "ACTIVATION", 120)  # the plant runs only as fast as a busy machine lets it
    monkeypatch.setattr(robotiq, "TIMEOUT", 120)
    with closing(robotiq.Robotiq(ADDRESS, HAND_E)) as gripper:
        gripper.tried.wait()
        yield gripper


def wait(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def register(name):
    with socket.create_connection((ADDRESS, robotiq.PORT)) as connection:
        return robotiq.Registers(connection).get(name)


def test_a_gripper_from_power_up_through_a_loss_of_power(rig, gripper):
    assert "not active" in gripper.trouble
    gripper.command(GripperCommand.CLOSE)  # dropped, and not kept for after the activation
    assert (gripper.state.status, rig.narrowest) == (GripperStatus.OPEN, pytest.approx(0.05, abs=1e-3))

    gripper.activate().result()
    assert (gripper.trouble, gripper.state.status, rig.narrowest < 0.002) == (None, GripperStatus.OPEN, True)
    assert (register("GTO"), register("OBJ"), register("PRE")) == (0, 0, 0)  # which reads like "still opening"
    gripper.command(GripperCommand.OPEN)
    wait(lambda: register("GTO") == 1 and gripper.state.status == GripperStatus.OPEN)
    gripper.command(GripperCommand.CLOSE)
    wait(lambda: gripper.state.status == GripperStatus.EMPTY)
    assert register("FOR") == 1  # the least force, short of the mode with no regrasp

    gripper.activate().result()
    assert gripper.state.status == GripperStatus.EMPTY  # an active gripper is not swept

    with rig.lock:
        rig.registers.lose_power()
    wait(lambda: gripper.trouble)
    assert "not active" in gripper.trouble


def test_a_major_fault_takes_a_reset_that_the_gripper_has_seen(rig, gripper):
    gripper.activate().result()
    gripper.command(GripperCommand.CLOSE)
    wait(lambda: gripper.state.status == GripperStatus.EMPTY)
    with rig.lock:
        rig.registers.overload()
    wait(lambda: gripper.trouble)
    assert "fault 14, overcurrent: call /prism/activate_grippers" in gripper.trouble
    gripper.activate().result()
    assert (gripper.trouble, gripper.state.status, register("GTO")) == (None, GripperStatus.OPEN, 0)


def test_a_gripper_that_was_never_read_has_no_state(rig):
    with rig.lock:
        rig.host.switch_off("urcap")
    with closing(robotiq.Robotiq(ADDRESS, HAND_E)) as gripper:
        gripper.activate().result()
        assert gripper.state is None
        assert "is Robotiq's URCap installed" in gripper.trouble


@pytest.mark.parametrize(
    ("version", "off", "reason"),
    [
        ((10, 10, 0, 0), "dashboard", r"PolyScope X \(10.10\), which has no dashboard server"),
        ((5, 5, 1, 0), "urcap", "PolyScope 5.5, which cannot say whether it is in remote control"),
        ((3, 15, 0, 0), "urcap", "PolyScope 3.15"),
        ((5, 10, 0, 0), "dashboard", r"PolyScope 5.10 does not serve the Dashboard Server \(port 29999\): enable it"),
        ((5, 21, 0, 0), "script", r"Real-Time Client Interface \(port 30003\): enable it"),
        ((5, 9, 0, 0), "script", "firewall"),
        ((5, 12, 0, 0), "rtde", "RTDE does not answer at 127.0.0.3:30004.* 5.10 it is a service"),
    ],
)
def test_a_controller_that_cannot_be_driven_is_named(rig, monkeypatch, version, off, reason):
    monkeypatch.setattr(polyscope, "TIMEOUT", 120)
    polyscope.check(ADDRESS, polyscope.version_of(ADDRESS))
    with rig.lock:
        rig.host.controller.version = version
        rig.host.switch_off(off)
    with pytest.raises(HardwareError, match=reason):
        polyscope.check(ADDRESS, polyscope.version_of(ADDRESS))
