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
from prism_bridge.arms.link import ControllerStopError, LinkError, Reading
from prism_core.pose import Floats, Pose
from prism_core.robot.kinematics import Chain
from prism_core.settings.cell import Arm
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
CONTROLLER_BASE = Pose.at(yaw=np.pi).inverse()  # base_link in the controller's own base frame
KINEMATICS_TOLERANCE = 0.006, 0.01  # m and rad; a UR's factory calibration differs from the nominal by a few mm
CALIBRATED_TOLERANCE = 0.0005, 0.001
PAYLOAD_TOLERANCE = 0.1  # kg, which misreads the force by up to 2 N as the tool turns over


class RtdeLink:
    def __init__(self, address: str, arm: Arm, timeout: float, acceleration: float) -> None:
        self._address, self._timeout, self._acceleration = address, timeout, min(acceleration, 40.0)
        self._chain, self._calibrated = Chain(CONTROLLER_BASE, arm.origins), arm.calibrated
        self._version = polyscope.version_of(address)  # any will do for reading, as calibration does
        variables = [*VARIABLES, "payload"] if polyscope.supported(self._version) else VARIABLES
        self._state = RTDEReceiveInterface(address, 1 / TICK, variables, rt_priority=NO_PRIORITY)
        self._control: RTDEControlInterface | None = None

    def read(self) -> list[Reading | None]:
        state = self._state
        if not state.isConnected():
            raise LinkError("the connection has dropped")
        clock, position = state.getTimestamp(), np.array(state.getActualQ())
        wrench = (np.reshape(state.getActualTCPForce(), (2, 3)) @ self._chain.flange(position).rotation).ravel()
        return [Reading(clock, position, np.array(state.getActualQd()), wrench)]

    def check(self, engaged: bool) -> None:
        state = self._state
        if (mode := state.getSafetyMode()) not in (NORMAL, REDUCED):
            raise ControllerStopError(f"it is in {SAFETY_MODES.get(mode, f'safety mode {mode}')}")
        if state.getRobotMode() != RUNNING:
            raise ControllerStopError("it is not powered on with its brakes released")
        if engaged and state.getRuntimeState() != PLAYING:
            raise ControllerStopError("its program was paused or stopped")
        # Two arms that are scaled differently would crush or drop what they hold.
        if (scaling := state.getTargetSpeedFraction() * (state.getSpeedScaling() if engaged else 1)) < 0.995:
            raise LinkError(f"its speed is scaled to {scaling:.0%}: set the slider to 100%, and slow down by `limits`")

    def engage(self, tool_masses: list[float]) -> None:
        polyscope.check(self._address, self._version)
        self.check(engaged=False)
        if not abs((payload := self._state.getPayload()) - tool_masses[0]) <= PAYLOAD_TOLERANCE:
            raise LinkError(
                f"its pendant's payload is {payload:.2f} kg, and its tool.mass {tool_masses[0]:.2f} kg: "
                "set both to the mass of the tool alone, with its coupling"
            )
        if self._state.getRuntimeState() == PLAYING:
            raise LinkError("another program is running on it: stop that first")
        dashboard = self._dashboard()
        if not dashboard.isInRemoteControl():
            raise LinkError("it is in local control: switch the pendant to Remote")
        dashboard.stop()  # a paused program
        # With this flag alone the client uploads nothing when it reconnects, which would remove the watchdog.
        flags = RTDEControlInterface.FLAG_NO_WAIT
        self._control = control = RTDEControlInterface(self._address, 1 / TICK, flags, rt_priority=NO_PRIORITY)
        control.reuploadScript()
        deadline = time.monotonic() + 2
        while not (control.isProgramRunning() and self._state.getRuntimeState() == PLAYING):
            if time.monotonic() > deadline:
                raise LinkError("the control script did not start")
            time.sleep(0.005)
        self._compare_kinematics(control.getTCPOffset())
        if not control.setWatchdog(1 / self._timeout):
            raise LinkError("its watchdog could not be set")

    def send(self, velocity: Floats) -> None:
        assert self._control
        if not self._control.speedJ(velocity.tolist(), self._acceleration, TICK):
            for _ in range(20):  # the reason comes by the other connection, which may be a little behind
                self.check(engaged=True)
                time.sleep(0.001)
            raise ControllerStopError("its program was paused or stopped")

    def release(self) -> None:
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
        ours = self._chain.flange(np.array(self._state.getActualQ())) @ _pose(tcp_offset)
        theirs = _pose(self._state.getActualTCPPose())
        metres, radians = CALIBRATED_TOLERANCE if self._calibrated else KINEMATICS_TOLERANCE
        if ours.distance(theirs) > metres or ours.angle(theirs) > radians:
            off = f"its tool pose is {1e3 * ours.distance(theirs):.1f} mm and {ours.angle(theirs):.3f} rad"
            if self._calibrated:
                raise LinkError(f"{off} from what its `kinematics` give: is that another robot's calibration?")
            raise LinkError(f"{off} from a UR5e's at the same joint angles: is it another model?")


def _pose(values: list[float]) -> Pose:
    return Pose(np.array(values[:3]), Rotation.from_rotvec(values[3:]).as_matrix())
