"""The planning model's two ends: from an estimate to a start state, and from sensor readings to rollouts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from prism_core import spline
from prism_core.pose import Array, Pose
from prism_core.robot.robot import SIDES
from prism_core.solids import Solids
from prism_core.spline import PERIOD, SEGMENTS
from prism_planner.collision.clearance import Clearance, Clearances
from prism_planner.scene.poses import flat
from prism_planner.scene.scene import Scene, Stations
from prism_planner.scene.spec import arm_addresses, place_fingers, planning_model
from prism_planner.scene.state import State

COSTED = slice(1, None, 2)  # gaps are checked at every step, and costs at every other
COST_TIMES = PERIOD * np.arange(SEGMENTS)[COSTED]
RESTING = 0.008  # m; a free payload that seems no higher than this lies on the table
TURN = 1e-3  # rad by which a joint is nudged for its slopes
PARKED = (0.0, 0.0, 20.0)  # an attached payload waits out the rollout up here, touching nothing


class Start(NamedTuple):
    """Where every rollout of a cycle begins.

    Attributes:
        delays: (12,) how late each joint follows its command, s.
        attachment: (2,) each tool's share in carrying the payload. All zero: physics moves it.
        in_hand: (2,) the payload's pose in each tool's frame.
        payload: Where it is, and stays unless a tool or physics moves it.
        payload_at_entry: (3,) the payload's position when the running phase began.
        obstacles: Posed (SEGMENTS, n), as predicted for each step.
    """

    qpos: Array
    qvel: Array
    angles: Array
    delays: Array
    attachment: Array
    in_hand: Pose
    payload: Pose
    payload_at_entry: Array
    obstacles: Solids
    stations: Stations


class Rollouts(NamedTuple):
    """What costs can read, with leading axes (samples, steps). Lengths in m, angles in rad, in the cell's frame.

    Attributes:
        angles, velocity, acceleration: (..., 12) of the joints.
        tools, tool_speed: (..., 2) of the tips.
    """

    angles: Array
    velocity: Array
    acceleration: Array
    tools: Pose
    tool_speed: Array
    payload: Pose
    gaps: Clearances


class Simulator:
    def __init__(self, scene: Scene) -> None:
        self.model, self._scene, self._clearance = planning_model(scene), scene, Clearance(scene)
        self._positions, self._velocities = map(np.array, arm_addresses(self.model))
        self._payload = self.model.joint("payload")

    def start(self, now: State) -> Start:
        qpos, qvel = np.zeros(self.model.nq), np.zeros(self.model.nv)
        qpos[self._positions], qvel[self._velocities] = now.angles, now.velocity
        attachment = now.holding / max(1, now.holding.sum())
        at, rate = self._payload.qposadr[0], self._payload.dofadr[0]
        resting = self._settled(now)
        payload = Pose.at(PARKED) if attachment.any() else resting
        qpos[at : at + 3] = payload.position
        mujoco.mju_mat2Quat(qpos[at + 3 : at + 7], payload.rotation.ravel())
        qvel[rate : rate + 3] = now.payload_velocity
        if self._scene.tools.grip:
            for side, tool, gripper in zip(SIDES, self._scene.tools.each, now.grippers, strict=True):
                place_fingers(self.model, qpos, side, tool, gripper.opening)
        else:  # the model's payload has the declared size, so its pads make up the difference
            for side in SIDES:
                qpos[self.model.joint(f"{side}_pad").qposadr] = -now.undersize
        obstacles = now.obstacles_after(PERIOD * np.arange(SEGMENTS))
        held = attachment, now.in_hand, resting, now.entry.payload.position
        return Start(qpos, qvel, now.angles, now.delays.repeat(6), *held, obstacles, self._scene.stations)

    def controls(self, start: Start, points: Array) -> Array:
        """(samples, SEGMENTS, 12) joint velocities under plans (samples, 12, POINTS), each arm as late as it is."""
        return spline.segment_means(spline.delayed(points, start.delays)).mT

    def rollouts(self, start: Start, points: Array, sensors: Array, steps: slice = slice(None)) -> Rollouts:
        """From plans (samples, 12, POINTS) and what they made the sensors read, at some or all of the steps."""
        tips = [self._pose(sensors, f"{side}_tip") for side in SIDES]
        tools = Pose(*(jnp.stack(both, axis=2) for both in zip(*tips, strict=True)))
        motion = *_joint_motion(start, points), tools, _speed(tools, PERIOD), self._pose(sensors, "payload")
        angles, velocity, acceleration, tools, speed, free = jax.tree.map(lambda values: values[:, steps], motion)
        return Rollouts(angles, velocity, acceleration, tools, speed, *self._placed(start, angles, tools, free, steps))

    def predicted(self, start: Start, points: Array) -> Rollouts:
        """The same with no physics: the payload stays where it rests, or rides on the tools that hold it."""
        angles, velocity, acceleration = _joint_motion(start, points)
        tools = self._tips(start, angles)
        placed = self._placed(start, angles, tools, start.payload, slice(None))
        return Rollouts(angles, velocity, acceleration, tools, _speed(tools, PERIOD), *placed)

    def nudged(self, start: Start, plan: Array, changes: Array) -> Rollouts:
        """`predicted` at the costed steps, for a plan and then for each small change (n, POINTS) to each of its joints.

        Poses and gaps are taken to be linear in the joint angles, so their cost does not grow with n.
        """
        joints = len(plan)
        each_joint = (jnp.eye(joints)[:, None, :, None] * changes[:, None]).reshape(-1, *plan.shape)
        # The changes' own motion is worked out apart, since single precision would lose it beside the plan's.
        still = start._replace(angles=0 * start.angles)
        own, more = jax.tree.map(
            lambda values: values[:, COSTED], (_joint_motion(start, plan[None]), _joint_motion(still, each_joint))
        )
        angles = own[0] + TURN * jnp.eye(joints + 1, joints, -1)[:, None]
        tools = self._tips(start, angles)
        turns = more[0].sum(axis=-1).reshape(joints, len(changes), -1) / TURN

        def linear(values: Array) -> Array:
            change = (values[1:] - values[:1])[:, None] * turns.reshape(turns.shape + (1,) * (values.ndim - 2))
            return jnp.concatenate([values[:1], values[:1] + change.reshape(-1, *values.shape[1:])])

        tools, payload, gaps = jax.tree.map(linear, (tools, *self._placed(start, angles, tools, start.payload, COSTED)))
        motion = (jnp.concatenate([first, first + rest]) for first, rest in zip(own, more, strict=True))
        return Rollouts._make((*motion, tools, _speed(tools, PERIOD * COSTED.step), payload, gaps))

    def _tips(self, start: Start, angles: Array) -> Pose:
        (pose, origins), turns = start.stations.chain, angles.reshape(*angles.shape[:-1], 2, 6)
        for joint in range(6):
            origin, cos, sin = origins.pick(joint), jnp.cos(turns[..., joint, None]), jnp.sin(turns[..., joint, None])
            x, y, z = (origin.rotation[..., axis] + 0 * cos for axis in range(3))
            pose = pose @ Pose(origin.position, jnp.stack([cos * x + sin * y, cos * y - sin * x, z], axis=-1))
        return pose @ self._scene.tools.tips

    def _placed(self, start: Start, angles: Array, tools: Pose, free: Pose, steps: slice) -> tuple[Pose, Clearances]:
        """The payload, which is at `free` unless it is attached, and every gap."""
        loose, (left, right) = 1 - start.attachment.sum(), start.attachment
        carried = (tools.pick(arm) @ start.in_hand.pick(arm) for arm in range(2))
        payload = Pose(*(loose * p + left * a + right * b for p, a, b in zip(free, *carried, strict=True)))
        obstacles = start.obstacles._replace(pose=Pose(*(each[steps] for each in start.obstacles.pose)))
        return payload, self._clearance(start.stations, angles, payload, obstacles)

    def _settled(self, now: State) -> Pose:
        """A payload that lies on the table must start in contact with it: one step of free fall is 25 mm."""
        if now.height > (0 if now.holding.any() else RESTING):
            return now.payload
        level = now.payload if now.holding.any() else Pose(now.payload.position, flat(now.payload.rotation))
        return level.shifted((0, 0, -self._scene.height(level) - 1e-4))

    def _pose(self, sensors: Array, site: str) -> Pose:
        at, turned = (self.model.sensor(f"{site}_{name}").adr[0] for name in ("position", "wxyz"))
        w, x, y, z = (sensors[..., turned + k] for k in range(4))
        rows = (
            (0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
            (x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
            (x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
        )
        return Pose(sensors[..., at : at + 3], 2 * jnp.stack([jnp.stack(row, axis=-1) for row in rows], axis=-2))


def _joint_motion(start: Start, points: Array) -> tuple[Array, Array, Array]:
    """Angles, velocities and accelerations (samples, SEGMENTS, 12) at the start of each step."""
    points = spline.delayed(points, start.delays)
    travel = PERIOD * spline.segment_means(points).mT
    before, after = points[..., :-2].mT, points[..., 1:-1].mT
    return start.angles + jnp.cumsum(travel, axis=1) - travel, (before + after) / 2, (after - before) / PERIOD


def _speed(tools: Pose, seconds: float) -> Array:
    """(samples, steps, 2) m/s, for steps that far apart."""
    return jnp.linalg.norm(jnp.diff(tools.position, axis=1, append=tools.position[:, -1:]), axis=-1) / seconds
