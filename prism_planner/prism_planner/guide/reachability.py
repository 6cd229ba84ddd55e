"""Asks of many imagined poses at once whether the arms can take them, and how much room they leave."""

from typing import NamedTuple

import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose
from prism_core.robot import kinematics
from prism_core.solids import Solids
from prism_planner.collision.clearance import Clearance, Clearances
from prism_planner.compiled import Compiled
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import State

CHUNK = 512  # states a call, so that one compilation serves every query
TOUCHING = 0.003  # m; any gap below this rules a pose out
# The payload needs this much less room from what it will touch: a tool on its way to it, and a fixture.
PAYLOAD_ROOM, FIXTURE_ROOM = 0.03, 0.041  # m


class MovingBody(NamedTuple):
    """Something that moves as one body: a free tool, or the payload with the tools that carry it.

    Attributes:
        arms: (2,) which arms move.
        tools: (2,) their tips in the mover's frame.
    """

    arms: Array
    tools: Pose
    is_payload: bool


class Reachability:
    def __init__(self, scene: Scene, limits: Limits) -> None:
        self._scene, self._limits, clearance = scene, limits, Clearance(scene)
        self._clearance = Compiled(lambda obstacle_count, *arguments: clearance(*arguments), scene.identity)

    def angles(self, tools: Pose, reference: Floats, any_turn: bool = False) -> tuple[Floats, Array]:
        """Joint angles (n, 2, 6) for tips (n, 2), on the branch and turn of `reference` (12,); and which exist.

        With `any_turn`, a joint takes another turn where its limits demand that.
        """
        reference = reference.reshape(2, 6)
        flanges = tools @ self._scene.tools.tips.inverse()
        angles, reached = kinematics.inverse(self._scene.bases, flanges, kinematics.branch_of(reference))
        lower, upper = self._limits.lower.reshape(2, 6), self._limits.upper.reshape(2, 6)
        angles = kinematics.nearest_turn(angles, reference)
        if any_turn:
            angles = kinematics.turn_within(angles, reference, lower, upper)
        return angles, reached & ((angles >= lower) & (angles <= upper)).all(axis=-1)

    def gaps(self, angles: Floats, payload: Pose, obstacles: Solids) -> Clearances:
        """For n states (n, 12). The other poses have n as their leading axis too, or lack it."""
        stations, count, chunks = self._scene.stations, len(angles), []

        def chunk(values: Floats, axes: int, rows: Array) -> Floats:
            return np.broadcast_to(values, (count, *values.shape[values.ndim - axes :]))[rows].astype(np.float32)

        for first in range(0, count, CHUNK):
            rows = np.minimum(np.arange(first, first + CHUNK), count - 1)
            carried = Pose(chunk(payload.position, 1, rows), chunk(payload.rotation, 2, rows))
            posed = Pose(chunk(obstacles.pose.position, 2, rows), chunk(obstacles.pose.rotation, 3, rows))
            chunks.append(
                self._clearance(
                    len(obstacles.radius), stations, chunk(angles, 1, rows), carried, obstacles._replace(pose=posed)
                )
            )
        return Clearances(*(np.concatenate(parts)[:count] for parts in zip(*chunks, strict=True)))

    def room(self, mover: MovingBody, poses: Pose, now: State, seconds: Floats) -> Floats:
        """The gap to the obstacles (n,), m, with the mover at each pose so many seconds from now.

        It is -inf where an arm cannot reach, or would touch the table, itself or its partner.
        """
        tools = Pose(poses.position[:, None], poses.rotation[:, None]) @ mover.tools
        angles, reached = self.angles(tools, now.angles)
        possible = reached[:, mover.arms].all(axis=1)
        if mover.is_payload:
            possible &= self._scene.payload.solids.carried_by(poses).lowest() > min(0, now.height) - TOUCHING
        room = np.full(len(possible), -np.inf)
        if not possible.any():
            return room

        payload = Pose(poses.position[possible], poses.rotation[possible]) if mover.is_payload else now.payload
        obstacles = now.obstacles_after(seconds[possible])
        # When the mover will pass is only a guess, so a moving obstacle counts as larger.
        obstacles = obstacles._replace(radius=obstacles.radius + 0.3 * np.linalg.norm(now.obstacle_velocity, axis=1))
        gaps = self.gaps(angles[possible].reshape(-1, 12), payload, obstacles)
        table, to_payload, to_obstacles = (
            each[:, mover.arms].min(axis=(1, 2)) for each in (gaps.table, gaps.payload, gaps.obstacles)
        )
        hard = [table, gaps.own_arm[:, mover.arms].min(axis=1)]
        if mover.arms.all():
            hard.append(gaps.other_arm.min(axis=1))
        if not mover.is_payload:
            hard.append(to_payload)
            soft = np.minimum(to_obstacles, to_payload + PAYLOAD_ROOM)
        else:
            hard.append(gaps.payload_fixtures - min(0, now.height) + 2 * TOUCHING)  # it may rest on one
            soft = np.min([to_obstacles, gaps.payload_obstacles, gaps.payload_fixtures + FIXTURE_ROOM], axis=0)
        room[possible] = np.where(np.min(hard, axis=0) > TOUCHING, soft, -np.inf)
        return room
