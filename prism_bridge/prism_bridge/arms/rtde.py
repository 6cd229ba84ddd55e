"""One UR controller, through ur_rtde.

That client hides failures: its getters return stale values, its constructors can freeze the interpreter, and it
reconnects by itself. So it lives in a process that is thrown away after every stop.
"""

import time

import numpy as np
from dashboard_client import DashboardClient
from rtde_control import RTDEControlInterface
from rtde_receive import RTDEReceiveInterface
from scipy.spatial.transform import Rotation

from prism_bridge.arms import polyscope
from prism_bridge.arms.interface import FULL_SPEED, ControllerStopError, HardwareError, Reading
from prism_core.limits import Limits
from prism_core.pose import Floats, Pose
from prism_core.robot.model import Model
from prism_core.robot.ur import MODELS
from prism_core.settings import Settings
from prism_core.spline import TICK

VARIABLES = [
    *("timestamp", "actual_q", "actual_qd", "actual_TCP_pose", "actual_TCP_force"),
    *("robot_mode", "safety_mode", "runtime_state", "speed_scaling", "target_speed_fraction"),
]
NO_PRIORITY = -1  # on a real-time kernel the client's threads would otherwise outrank the loop that feeds them
NORMAL, REDUCED, RUNNING = 1, 2, 7
STOPPED, PLAYING = 1, 2
PROTECTIVE_STOP = "a protective stop, which its watchdog also makes (C207A0): unlock it on the pendant"
SAFETY_MODES = {3: PROTECTIVE_STOP, 4: "recovery mode", 5: "a safeguard stop", 6: "an emergency stop"}
SAFETY_MODES |= {7: "an emergency stop", 8: "a safety violation", 9: "a safety fault"}
KINEMATICS_TOLERANCE = 0.006, 0.01  # m and rad; a UR's factory calibration differs from the nominal by a few mm
CALIBRATED_TOLERANCE = 0.0005, 0.001
PAYLOAD_TOLERANCE = 0.1  # kg, which misreads the force by up to 2 N as the tool turns over
MAX_ACCELERATION = 40.0  # rad/s², the most that the client takes


class RtdeInterface:
    """A `HardwareInterface` to the cell's arm of that index."""

    def __init__(self, address: str, settings: Settings, arm: int) -> None:
        robot, self._address, self._timeout = settings.cell.robot, address, settings.bridge.timeout_s
        self._acceleration = min(Limits.for_stopping(settings).rates[1].max(), MAX_ACCELERATION)
        self._arm, self._calibrated = robot.arms[arm], settings.cell.arms[arm].calibrated
        self._chain = polyscope.controller_chain(self._arm.model)
        self._version = polyscope.version_of(address)  # any will do for reading, as calibration does
        variables = [*VARIABLES, "payload"] if polyscope.supported(self._version) else VARIABLES
        self._state = RTDEReceiveInterface(address, 1 / TICK, variables, rt_priority=NO_PRIORITY)
        self._control: RTDEControlInterface | None = None

    def read(self) -> list[Reading | None]:
        """The newest state. Raises HardwareError once the connection has dropped."""
        state = self._state
        if not state.isConnected():
            raise HardwareError("the connection has dropped")
        clock, position = state.getTimestamp(), np.array(state.getActualQ())
        wrench = (np.reshape(state.getActualTCPForce(), (2, 3)) @ self._chain.forward(position).rotation).ravel()
        return [Reading(clock, position, np.array(state.getActualQd()), wrench)]

    def check(self, engaged: bool) -> None:
        """Raises HardwareError if the controller is stopped, paused or slowed."""
        state = self._state
        if (mode := state.getSafetyMode()) not in (NORMAL, REDUCED):
            raise ControllerStopError(f"it is in {SAFETY_MODES.get(mode, f'safety mode {mode}')}")
        if state.getRobotMode() != RUNNING:
            raise ControllerStopError("it is not powered on with its brakes released")
        if engaged and state.getRuntimeState() != PLAYING:
            raise ControllerStopError("its program was paused or stopped")
        # Two arms that are scaled differently would crush or drop what they hold.
        if (scaling := state.getTargetSpeedFraction() * (state.getSpeedScaling() if engaged else 1)) < FULL_SPEED:
            raise HardwareError(
                f"its speed is scaled to {scaling:.0%}: set the slider to 100%, and slow down by `limits`"
            )

    def engage(self, tool_masses: list[float]) -> None:
        """Check the pendant, start the control script, compare kinematics and set the watchdog. Nothing moves."""
        polyscope.check(self._address, self._version)
        self.check(engaged=False)
        if not abs((payload := self._state.getPayload()) - tool_masses[0]) <= PAYLOAD_TOLERANCE:
            raise HardwareError(
                f"its pendant's payload is {payload:.2f} kg, and its tool.mass {tool_masses[0]:.2f} kg: "
                "set both to the mass of the tool alone, with its coupling"
            )
        if self._state.getRuntimeState() == PLAYING:
            raise HardwareError("another program is running on it: stop that first")
        dashboard = self._dashboard()
        if not dashboard.isInRemoteControl():
            raise HardwareError("it is in local control: switch the pendant to Remote")
        dashboard.stop()  # a paused program
        # With this flag alone the client uploads nothing when it reconnects, which would remove the watchdog.
        flags = RTDEControlInterface.FLAG_NO_WAIT
        self._control = control = RTDEControlInterface(self._address, 1 / TICK, flags, rt_priority=NO_PRIORITY)
        control.reuploadScript()
        deadline = time.monotonic() + 2
        while not (control.isProgramRunning() and self._state.getRuntimeState() == PLAYING):
            if time.monotonic() > deadline:
                raise HardwareError("the control script did not start")
            time.sleep(0.005)
        self._compare_kinematics(control.getTCPOffset())
        if not control.setWatchdog(1 / self._timeout):
            raise HardwareError("its watchdog could not be set")

    def send(self, velocity: Floats) -> None:
        """One speedJ command, (6,) rad/s. It feeds the watchdog."""
        assert self._control
        if not self._control.speedJ(velocity.tolist(), self._acceleration, TICK):
            for _ in range(20):  # the reason comes by the other connection, which may be a little behind
                self.check(engaged=True)
                time.sleep(0.001)
            raise ControllerStopError("its program was paused or stopped")

    def release(self) -> None:
        """End the program, whether it runs or is paused."""
        # Within a tick. The dashboard may take longer than the watchdog waits, which would make a protective stop.
        if self._control and self._state.isConnected() and self._state.getRuntimeState() == PLAYING:
            self._control.stopScript()
        # A paused program takes no commands, and would resume at its old velocity.
        if self._control and self._state.getRuntimeState() != STOPPED:
            self._dashboard().stop()

    def _dashboard(self) -> DashboardClient:
        dashboard = DashboardClient(self._address)
        dashboard.connect(1000)
        return dashboard

    def _compare_kinematics(self, tcp_offset: list[float]) -> None:
        angles, theirs = np.array(self._state.getActualQ()), _pose(self._state.getActualTCPPose())

        def error(model: Model) -> Floats:
            ours = polyscope.controller_chain(model).forward(angles) @ _pose(tcp_offset)
            return np.array([ours.distance(theirs), ours.angle(theirs)])

        metres, radians = found = error(self._arm.model)
        if (found <= (CALIBRATED_TOLERANCE if self._calibrated else KINEMATICS_TOLERANCE)).all():
            return
        off, stated = f"its tool pose is {1e3 * metres:.1f} mm and {radians:.3f} rad", self._arm.model.name
        for name, model in MODELS.items():
            if name != stated and (error(model) <= KINEMATICS_TOLERANCE).all():
                raise HardwareError(f"{off} from a {stated}'s, and fits a {name}: set cell.{self._arm.side}.model")
        if self._calibrated:
            raise HardwareError(f"{off} from what its `kinematics` give: is that another robot's calibration?")
        raise HardwareError(
            f"{off} from a {stated}'s at the same joint angles, and fits no other model: give its own `kinematics`"
        )


def _pose(values: list[float]) -> Pose:
    return Pose(np.array(values[:3]), Rotation.from_rotvec(values[3:]).as_matrix())
