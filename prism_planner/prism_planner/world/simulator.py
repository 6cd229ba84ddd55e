"""The planning model's two ends: from an estimate to a start state, and from sensor readings to rollouts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from prism_core import spline
from prism_core.pose import Array, Pose
from prism_core.solids import Solids
from prism_core.spline import PERIOD, SEGMENTS
from prism_core.ur5e import SIDES
from prism_planner.estimate.situation import Situation
from prism_planner.world.clearance import Clearance, Clearances
from prism_planner.world.models import arm_addresses, place_fingers, planning_model
from prism_planner.world.poses import flat
from prism_planner.world.scene import Scene, Stations

COSTED = slice(1, None, 2)  # gaps are checked at every step, and costs at every other
COST_TIMES = PERIOD * np.arange(SEGMENTS)[COSTED]
RESTING = 0.008  # m; a free payload that seems no higher than this lies on the table
PARKED = (0.0, 0.0, 20.0)  # an attached payload waits out the rollout up here, touching nothing


class Start(NamedTuple):
    """Where every rollout of a cycle begins.

    Attributes:
        attachment: (2,) each gripper's share in carrying the payload. All zero: physics moves it.
        in_hand: (2,) the payload's pose in each tool's frame.
        payload_at_entry: (3,) the payload's position when the running phase began.
        obstacles: Posed (SEGMENTS, n), as predicted for each step.
    """

    qpos: Array
    qvel: Array
    angles: Array
    attachment: Array
    in_hand: Pose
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

    def start(self, now: Situation) -> Start:
        qpos, qvel = np.zeros(self.model.nq), np.zeros(self.model.nv)
        qpos[self._positions], qvel[self._velocities] = now.angles, now.velocity
        attachment = now.holding * self._scene.tools.grip / max(1, now.holding.sum())
        at, rate = self._payload.qposadr[0], self._payload.dofadr[0]
        payload = Pose.at(PARKED) if attachment.any() else self._settled(now)
        qpos[at : at + 3] = payload.position
        mujoco.mju_mat2Quat(qpos[at + 3 : at + 7], payload.rotation.ravel())
        qvel[rate : rate + 3] = now.payload_velocity
        if self._scene.tools.grip:
            for side, tool, gripper in zip(SIDES, self._scene.tools.each, now.grippers, strict=True):
                place_fingers(self.model, qpos, side, tool, gripper.opening)
        obstacles = now.obstacles_after(PERIOD * np.arange(SEGMENTS))
        at_entry = now.entry.payload.position
        return Start(qpos, qvel, now.angles, attachment, now.in_hand, at_entry, obstacles, self._scene.stations)

    def rollouts(self, start: Start, points: Array, sensors: Array, steps: slice = slice(None)) -> Rollouts:
        """From plans (samples, 12, POINTS) and what they made the sensors read, at some or all of the steps."""
        travel = PERIOD * spline.segment_means(points).mT
        angles = start.angles + jnp.cumsum(travel, axis=1) - travel
        before, after = points[..., :-2].mT, points[..., 1:-1].mT
        tips = [self._pose(sensors, f"{side}_tip") for side in SIDES]
        tools = Pose(*(jnp.stack(both, axis=2) for both in zip(*tips, strict=True)))
        payload = self._pose(sensors, "payload")
        if self._scene.tools.grip:
            free, (left, right) = 1 - start.attachment.sum(), start.attachment
            carried = [tip @ start.in_hand.pick(arm) for arm, tip in enumerate(tips)]
            payload = Pose(*(free * p + left * a + right * b for p, a, b in zip(payload, *carried, strict=True)))
        speed = jnp.linalg.norm(jnp.diff(tools.position, axis=1, append=tools.position[:, -1:]), axis=-1) / PERIOD
        motion = angles, (before + after) / 2, (after - before) / PERIOD, tools, speed, payload
        angles, *others, payload = jax.tree.map(lambda values: values[:, steps], motion)
        obstacles = start.obstacles._replace(pose=Pose(*(each[steps] for each in start.obstacles.pose)))
        return Rollouts._make((angles, *others, payload, self._clearance(start.stations, angles, payload, obstacles)))

    def _settled(self, now: Situation) -> Pose:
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
