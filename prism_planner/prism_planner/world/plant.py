"""The simulated arms and objects, stepped a tick at a time. It stands where the hardware would."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import mujoco
import numpy as np

from prism_core.observation import ArmState
from prism_core.pose import Floats, Pose
from prism_core.robot.tools import CLOSING, GripperCommand, GripperState, GripperStatus, Tool
from prism_core.settings.shapes import Obstacle
from prism_core.spline import TICK
from prism_planner.scene.arm_spec import FINGERS
from prism_planner.scene.scene import Scene
from prism_planner.scene.spec import arm_addresses, place_fingers
from prism_planner.world.model import Physics, plant_model, rider_name
from prism_planner.world.servos import POSITION_GAIN

STALL_TICKS = 15  # after which closing fingers that do not move have met something
SHUT = 0.001  # m of opening
BACKLASH = 0.0002  # m at each finger


class Gripper:
    """A gripper's own controller: it runs the fingers at a set speed, and reports why they stopped.

    Its gearing locks: the fingers yield to no outside force against the way that they were last sent.
    """

    def __init__(self, tool: Tool, fingers: Sequence[mujoco.MjData]) -> None:
        self.tool, self._closing, self._stalled, self._effort = tool, False, 0, 1.0
        self._status, self._furthest = GripperStatus.OPEN, tool.fingers.stroke / 2
        self._positions, self._velocity = [finger.qpos for finger in fingers], fingers[0].qvel  # views of the data

    @property
    def state(self) -> GripperState:
        """What it reports."""
        return GripperState(self._status, self._positions[0].item() + self._positions[1].item())

    def control(self, command: GripperCommand) -> tuple[float, float, float]:
        """One tick. Returns the controls: a finger's velocity, m/s, and the positions between which it is locked, m."""
        if command != GripperCommand.KEEP and self._closing != (command in CLOSING):
            self._closing, self._stalled, self._status = not self._closing, 0, GripperStatus.MOVING
        if command != GripperCommand.KEEP:
            self._effort = self.tool.force_of(command) / self.tool.force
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
            return -self._effort * self.tool.speed / 2, -self.tool.fingers.stroke, self._furthest + BACKLASH
        self._furthest = min(max(self._furthest, position), self.tool.fingers.stroke / 2)
        return self.tool.speed / 2, self._furthest - BACKLASH, self.tool.fingers.stroke


class Plant:
    """The plant's model and data.

    Attributes:
        scene: With the objects at their true sizes.
        commanded: (joints,) where the commands sent so far lead, including those still on their way.
        grippers: By the index of each arm that has one.
        origins: Where each obstacle that has a velocity is at time zero. Changing one moves it.
    """

    def __init__(
        self, scene: Scene, obstacles: Sequence[Obstacle], physics: Physics, angles: Floats, starts: Mapping[str, Pose]
    ) -> None:
        robot, scales = scene.robot, np.broadcast_to(physics.scale, len(scene.objects))
        loose = [name for name in starts if not scene.objects[name].mounted]
        stacked = {name: scene.support(starts[name], name, starts)[1] for name in loose}
        jointed = {body.joint.parent for body in scene.objects.values() if body.joint}
        scales = np.where([name in loose and name not in jointed for name in scene.objects], scales, 1)
        true = {name: body.scaled(scale) for (name, body), scale in zip(scene.objects.items(), scales, strict=True)}
        self.scene = scene = replace(scene, objects=true)
        self.model = model = plant_model(scene, obstacles, physics, starts)
        self.data = data = mujoco.MjData(model)
        self._positions, self._velocities = map(np.array, arm_addresses(model, robot))
        self.commanded = np.array(angles)
        at_rest = POSITION_GAIN * self.commanded
        self._on_their_way = [
            (joints, deque([at_rest[joints]] * delay))
            for joints, delay in zip(robot.slices, physics.delays, strict=True)
        ]
        self._moving = [(model.body(f"obstacle/{each.name}").mocapid[0], each) for each in obstacles if each.velocity]
        self.origins = {each.name: np.array(each.xyz) for _, each in self._moving}
        self.grippers = {
            arm: Gripper(tool, [data.joint(f"{robot.sides[arm]}_{each}") for each in FINGERS])
            for arm, tool in enumerate(scene.tools.each)
            if tool.has_fingers
        }
        data.qpos[self._positions] = angles
        for arm, gripper in self.grippers.items():
            place_fingers(model, data.qpos, robot.sides[arm], gripper.tool, gripper.tool.fingers.stroke)
        for joint in (body.joint for body in scene.objects.values() if body.joint):
            data.joint(joint.name).qpos = joint.start
        placed = {name: start for name, start in starts.items() if name not in loose}
        for name in sorted(loose, key=lambda name: scene.objects[name].shape.lowest(starts[name])):
            placed[name] = self._set_down(name, starts[name], {n: at for n, at in placed.items() if n == stacked[name]})
        mujoco.mj_forward(model, data)

    @property
    def angles(self) -> Floats:
        """(joints,) rad."""
        return self.data.qpos[self._positions]

    @property
    def velocity(self) -> Floats:
        """(joints,) rad/s."""
        return self.data.qvel[self._velocities]

    def step(self, command: Floats, grippers: Sequence[GripperCommand]) -> None:
        """Send joint velocities (joints,) in rad/s and a command for each arm's gripper, and run for one tick."""
        data, sent = self.data, command + POSITION_GAIN * self.commanded
        ctrl, count = data.ctrl, len(sent)
        for joints, queue in self._on_their_way:
            queue.append(sent[joints])
            ctrl[joints] = queue.popleft()
        ctrl[:count] -= POSITION_GAIN * self.angles
        ctrl[count:] = [each for arm, gripper in self.grippers.items() for each in gripper.control(grippers[arm])]
        self.commanded += TICK * command
        for index, obstacle in self._moving:
            data.mocap_pos[index] = self.origins[obstacle.name] + data.time * np.array(obstacle.velocity)
        mujoco.mj_step(self.model, data)

    def arms(self) -> ArmState:
        """The arms' true state."""
        arms = len(self.scene.robot.arms)
        # MuJoCo's sensors give what the wrist puts on the tool, and a UR reports the opposite.
        wrenches = -self.data.sensordata.reshape(arms, -1)
        grippers = tuple(self.grippers[arm].state if arm in self.grippers else GripperState() for arm in range(arms))
        return ArmState(self.angles, self.velocity, wrenches, grippers)

    def state(self) -> Floats:
        """All that MuJoCo needs to step on from here."""
        state = np.empty(mujoco.mj_stateSize(self.model, mujoco.mjtState.mjSTATE_INTEGRATION))
        mujoco.mj_getState(self.model, self.data, state, mujoco.mjtState.mjSTATE_INTEGRATION)
        return state

    def pose(self, name: str) -> Pose:
        """The true pose of an object or an obstacle."""
        body = self.data.body(name if name in self.scene.objects else f"obstacle/{name}")
        return Pose(body.xpos.copy(), body.xmat.reshape(3, 3).copy())

    def _set_down(self, name: str, start: Pose, below: Mapping[str, Pose]) -> Pose:
        """Lower an object, at its true size, onto the table, a fixture or the object `below`."""
        start = start.shifted((0, 0, -self.scene.support(start, name, below, exact=True)[0]))
        self._put(name, start)
        if rider := self.scene.objects[name].rider:
            self._put(rider_name(self.scene, name), start @ rider.pose)
        return start

    def _put(self, joint: str, pose: Pose) -> None:
        self.data.joint(joint).qpos = *pose.position, *pose.wxyz
