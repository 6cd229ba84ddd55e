"""What a UR controller does while it runs ur_rtde's control script, as far as PRISM uses it."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from prism_bridge.arms.polyscope import controller_chain
from prism_core.pose import Floats
from prism_core.robot.model import Model
from prism_core.robot.tools import GRAVITY
from prism_core.spline import TICK

NO_COMMAND, ZERO_WRENCH, SPEED_J, SPEED_STOP, SET_WATCHDOG, GET_TCP_OFFSET, STOP_SCRIPT = 0, 8, 9, 15, 35, 40, 255
READY, DONE = 1, 2
STOPPED, PLAYING, PAUSED = 1, 2, 4
NORMAL, PROTECTIVE_STOP, SAFEGUARD_STOP, EMERGENCY_STOP = 1, 3, 5, 7
SAFETY_BITS = {NORMAL: 1, PROTECTIVE_STOP: 1 << 2, SAFEGUARD_STOP: 1 << 4, EMERGENCY_STOP: 1 << 6 | 1 << 7}
STOP_DECELERATION = 8.0  # rad/s² of the leading joint when the program ends or pauses; an estimate
DASHBOARD_DELAY = 0.15  # s until the dashboard stops a running program; an estimate
VERSION = (5, 12, 0, 0)
TCP_OFFSET = (0.0, 0.0, 0.15, 0.0, 0.0, 0.0)


class Controller:
    """One arm's program state, safety state and velocity.

    Attributes:
        inputs: Register writes that have come and not yet been acted on, each (command, arguments).
        commanded: Every speedJ target of the running program that has not yet been judged, in order.
        payload_error: By how much the pendant's payload is heavier than the tool, kg.
    """

    def __init__(self, model: Model, tool_mass: float = 0.0) -> None:
        self.model, self._tool_mass = model, tool_mass
        self.report_as(model)
        self._top_speeds = np.array([link.velocity for link in model.links])
        self.version, self.payload_error = VERSION, 0.0
        self.program, self.safety, self.slider, self.remote = STOPPED, NORMAL, 1.0, True
        self.inputs_in_use, self.clock = False, 1000.0
        self.inputs: deque[tuple[int, Sequence[float]]] = deque()
        self.commanded: list[Sequence[float]] = []
        self.velocity, self._target, self._acceleration = np.zeros(6), np.zeros(6), STOP_DECELERATION
        self._watchdog, self._fed, self._stop_in = np.inf, 0.0, np.inf
        self._handshake, self._answer = 0, dict[str, float]()
        zeros: Floats = np.zeros(6)
        self._angles = self._speeds = self._wrench = self._zero = zeros
        self._tool: dict[str, Any] = {}

    def report_as(self, model: Model) -> None:
        """Work the tool's pose out from the joint angles as that model's controller would."""
        self._chain = controller_chain(model)

    def start_program(self) -> None:
        """An uploaded script replaces the running one, and its watchdog. The force sensor is zeroed."""
        if self.safety == NORMAL and self.remote:
            self.program, self._handshake, self._watchdog, self._target = PLAYING, READY, np.inf, np.zeros(6)
            self.commanded, self._zero = [(0.0,) * 6] * 2, self._wrench

    def stop_program(self) -> None:
        """The arm then brakes."""
        self.program, self._target, self._stop_in = STOPPED, np.zeros(6), np.inf

    def stop_from_dashboard(self) -> None:
        """That goes by way of PolyScope, which is not real time."""
        if self.program == PLAYING:
            self._stop_in = min(self._stop_in, DASHBOARD_DELAY)
        else:
            self.stop_program()

    def pause(self, safety: int = NORMAL) -> None:
        """The target is kept, as on a real controller: a resume takes up the old velocity."""
        self.program, self.safety = PAUSED if self.program == PLAYING else self.program, safety

    def resume(self) -> None:
        """Only once no safety stop stands."""
        if self.program == PAUSED and self.safety == NORMAL:
            self.program, self._fed = PLAYING, 0.0

    def step(self, ticks_behind: int) -> Floats:
        """One tick. Returns the joint velocities. An emulator that is catching up spreads the waiting inputs out."""
        self.clock += TICK
        self._fed += TICK
        self._stop_in -= TICK
        if self._stop_in <= 0:
            self.stop_program()
        # Only velocities wait their turn: after any other command, the client waits for the answer.
        while self.inputs and (len(self.inputs) > ticks_behind or self.inputs[0][0] != SPEED_J):
            self._execute(*self.inputs.popleft())
        if ticks_behind * TICK > 0.01:
            self._fed = 0.0  # the silence was the emulator's own
        if self.program == PLAYING and self._fed > self._watchdog:
            self.stop_program()
            self.safety = PROTECTIVE_STOP
        playing = self.program == PLAYING
        change = playing * self.slider * self._target - self.velocity
        allowed = TICK * (self._acceleration if playing else STOP_DECELERATION)
        self.velocity = self.velocity + change * allowed / max(abs(change).max(), allowed)
        return self.velocity

    def measure(self, angles: Floats, speeds: Floats) -> None:
        """Take in the plant's joints: (6,) rad and rad/s."""
        self._angles, self._speeds = angles, speeds

    def measure_tool(self, wrench: Floats) -> None:
        """From the contact wrench in the flange's frame. The controller reports along the axes of its own base."""
        flange = self._chain.forward(self._angles)
        self._wrench = wrench = wrench - np.concatenate([self.payload_error * GRAVITY @ flange.rotation, np.zeros(3)])
        position = flange.apply(np.array(TCP_OFFSET[:3]))
        self._tool = {
            "actual_TCP_pose": [*position, *Rotation.from_matrix(flange.rotation, assume_valid=True).as_rotvec()],
            "actual_TCP_force": ((wrench - self._zero).reshape(2, 3) @ flange.rotation.T).ravel().tolist(),
        }

    def outputs(self) -> dict[str, Any]:
        """RTDE's variables by name. Those left out read zero."""
        playing = self.program == PLAYING
        return {
            "timestamp": self.clock,
            "actual_q": self._angles.tolist(),
            "actual_qd": self._speeds.tolist(),
            "target_qd": self.velocity.tolist(),
            "robot_mode": 3 if self.safety == EMERGENCY_STOP else 7,
            "safety_mode": self.safety,
            "runtime_state": self.program,
            "robot_status_bits": 1 | 2 * playing,
            "safety_status_bits": SAFETY_BITS[self.safety],
            "speed_scaling": float(playing),
            "target_speed_fraction": self.slider,
            "payload": self._tool_mass + self.payload_error,
            "output_int_register_0": self._handshake,
            **self._tool,
            **self._answer,
        }

    def _execute(self, command: int, arguments: Sequence[float]) -> None:
        self._fed = 0.0
        if self.program != PLAYING:
            return
        self._handshake = READY if command in (NO_COMMAND, SPEED_J) else DONE
        if command == SPEED_J:
            target, self._acceleration = np.array(arguments[:6]), arguments[6]
            self._target = target / max(1, (abs(target) / self._top_speeds).max())
            self.commanded.append(arguments[:6])
        elif command == SPEED_STOP:
            self._target, self._acceleration = np.zeros(6), arguments[0]
        elif command == SET_WATCHDOG:
            self._watchdog = 1 / arguments[0]
        elif command == GET_TCP_OFFSET:
            self._answer = {f"output_double_register_{index}": value for index, value in enumerate(TCP_OFFSET)}
        elif command == ZERO_WRENCH:
            self._zero = self._wrench
        elif command == STOP_SCRIPT:
            self.stop_program()
