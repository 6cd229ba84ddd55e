"""The simulated arms and objects, stepped a tick at a time. It stands where the hardware would."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import mujoco
import numpy as np

from prism_core.observation import ArmState
from prism_core.pose import Floats, Pose
from prism_core.robot.robot import SIDES
from prism_core.robot.tools import GripperCommand, GripperState, GripperStatus, Tool
from prism_core.settings.shapes import Obstacle
from prism_core.spline import TICK
from prism_planner.scene.scene import Scene
from prism_planner.scene.spec import FINGERS, Physics, arm_addresses, place_fingers, plant_model

POSITION_GAIN = 40.0  # 1/s; a UR controller servoes to the integral of its velocity command
STALL_TICKS = 15  # after which closing fingers that do not move have met something
SHUT = 0.001  # m of opening
BACKLASH = 0.0002  # m at each finger


class Gripper:
    """A gripper's own controller: it runs the fingers at a set speed, and reports why they stopped.

    Its gearing locks: the fingers yield to no outside force against the way that they were last sent.
    """

    def __init__(self, tool: Tool, fingers: Sequence[mujoco.MjData]) -> None:
        self.tool, self._closing, self._stalled = tool, False, 0
        self._status, self._furthest = GripperStatus.OPEN, tool.fingers.stroke / 2
        self._positions, self._velocity = [finger.qpos for finger in fingers], fingers[0].qvel  # views of the data

    @property
    def state(self) -> GripperState:
        return GripperState(self._status, self._positions[0].item() + self._positions[1].item())

    def control(self, command: GripperCommand) -> tuple[float, float, float]:
        """One tick. Returns the controls: a finger's velocity, m/s, and the positions between which it is locked, m."""
        if command != GripperCommand.KEEP and self._closing != (command == GripperCommand.CLOSE):
            self._closing, self._stalled, self._status = not self._closing, 0, GripperStatus.MOVING
        opening, position = self.state.opening, self._positions[0].item()
        self._stalled = self._stalled + 1 if abs(self._velocity.item()) < 0.002 else 0
        if not self._closing:
            self._status = GripperStatus.OPEN if opening > self.tool.fingers.stroke - SHUT else GripperStatus.MOVING
        elif opening < SHUT:
            self._status = GripperStatus.EMPTY
        elif self._stalled >= STALL_TICKS:
            self._status = GripperStatus.HOLDING
        if self._closing:
            self._furthest = min(self._furthest, position)
            return -self.tool.speed / 2, -self.tool.fingers.stroke, self._furthest + BACKLASH
        self._furthest = min(max(self._furthest, position), self.tool.fingers.stroke / 2)
        return self.tool.speed / 2, self._furthest - BACKLASH, self.tool.fingers.stroke


class Plant:
    """The plant's model and data.

    Attributes:
        scene: With the payload at its true size.
        commanded: (12,) where the commands sent so far lead, including those still on their way.
        origins: Where each obstacle that has a velocity is at time zero. Changing one moves it.
    """

    def __init__(
        self, scene: Scene, obstacles: Sequence[Obstacle], physics: Physics, angles: Floats, start: Pose
    ) -> None:
        self.scene = scene = replace(scene, payload=scene.payload.scaled(physics.scale))
        self.model = model = plant_model(scene, obstacles, physics)
        self.data = data = mujoco.MjData(model)
        self._positions, self._velocities = map(np.array, arm_addresses(model))
        self.commanded = np.array(angles)
        at_rest = POSITION_GAIN * self.commanded.reshape(2, 6)
        self._on_their_way = [deque([at_rest[arm]] * delay) for arm, delay in enumerate(physics.delays)]
        self._moving = [(model.body(f"obstacle/{each.name}").mocapid[0], each) for each in obstacles if each.velocity]
        self.origins = {each.name: np.array(each.xyz) for _, each in self._moving}
        self.grippers = {
            arm: Gripper(tool, [data.joint(f"{SIDES[arm]}_{each}") for each in FINGERS])
            for arm, tool in enumerate(scene.tools.each)
            if tool.has_fingers
        }
        data.qpos[self._positions] = angles
        for arm, gripper in self.grippers.items():
            place_fingers(model, data.qpos, SIDES[arm], gripper.tool, gripper.tool.fingers.stroke)
        start = start.shifted((0, 0, -scene.height(start)))
        data.joint("payload").qpos = *start.position, *start.wxyz
        if scene.payload.rider:
            rider = start @ scene.payload.rider.pose
            data.joint("rider").qpos = *rider.position, *rider.wxyz
        mujoco.mj_forward(model, data)

    @property
    def angles(self) -> Floats:
        return self.data.qpos[self._positions]

    @property
    def velocity(self) -> Floats:
        return self.data.qvel[self._velocities]

    def step(self, command: Floats, grippers: Sequence[GripperCommand]) -> None:
        """Send 12 joint velocities, and run for one tick."""
        data, sent = self.data, command + POSITION_GAIN * self.commanded
        left, right = self._on_their_way
        left.append(sent[:6])
        right.append(sent[6:])
        ctrl = data.ctrl
        ctrl[:6], ctrl[6:12] = left.popleft(), right.popleft()
        ctrl[:12] -= POSITION_GAIN * self.angles
        ctrl[12:] = [each for arm, gripper in self.grippers.items() for each in gripper.control(grippers[arm])]
        self.commanded += TICK * command
        for index, obstacle in self._moving:
            data.mocap_pos[index] = self.origins[obstacle.name] + data.time * np.array(obstacle.velocity)
        mujoco.mj_step(self.model, data)

    def arms(self) -> ArmState:
        # MuJoCo's sensors give what the wrist puts on the tool, and a UR reports the opposite.
        wrenches = -self.data.sensordata.reshape(2, 6)
        grippers = tuple(self.grippers[arm].state if arm in self.grippers else GripperState() for arm in range(2))
        return ArmState(self.angles, self.velocity, wrenches, grippers)

    def state(self) -> Floats:
        """All that MuJoCo needs to step on from here."""
        state = np.empty(mujoco.mj_stateSize(self.model, mujoco.mjtState.mjSTATE_INTEGRATION))
        mujoco.mj_getState(self.model, self.data, state, mujoco.mjtState.mjSTATE_INTEGRATION)
        return state

    def pose(self, name: str) -> Pose:
        """The true pose of `payload` or of an obstacle."""
        body = self.data.body(name if name == "payload" else f"obstacle/{name}")
        return Pose(body.xpos.copy(), body.xmat.reshape(3, 3).copy())
