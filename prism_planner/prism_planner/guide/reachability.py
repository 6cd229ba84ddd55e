"""Asks of many imagined poses at once whether the arms can take them, and how much room they leave."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import jax
import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose
from prism_core.solids import Solids
from prism_planner.collision.clearance import KEPT, LEAST_GAP, Cargo, Clearance, Clearances, Geometry
from prism_planner.collision.surroundings import Fixtures
from prism_planner.compiled import Compiled
from prism_planner.guide.posture import joint_angles, singularity_distance
from prism_planner.guide.tracing import Tracer
from prism_planner.optimize.packing import Packing, pack
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import NOTHING, NOWHERE, State

CHUNK = 128  # states a call, so that one compilation serves every query
TOUCHING = 1.5 * LEAST_GAP  # any gap below this rules a pose out, so that a plan can follow what is found
# The subject needs this much less room from what it will touch: a tool on its way to it, and a fixture.
SUBJECT_ROOM, FIXTURE_ROOM = 0.03, 0.041  # m
CAUTION = 0.3  # s; when something will pass is only a guess, so a moving obstacle counts as larger


class MovingBody(NamedTuple):
    """Something that moves as one body: a free tool, or the subject with the tools that carry it.

    Attributes:
        arms: (arms,) which of them move.
        tools: (arms,) their tips in the body's frame.
    """

    arms: Array
    tools: Pose
    carried: bool


class Reachability:
    """Inverse kinematics and clearances, for routes and home poses.

    Attributes:
        trace: Follows a path of the tools.
    """

    def __init__(self, scene: Scene, limits: Limits) -> None:
        self._scene, self._limits, self._clearance = scene, limits, Clearance(scene)
        self._measure = Compiled(self._clearances, f"{self._clearance.identity}{scene.tools.tips}")
        self._geometry = lru_cache(KEPT)(lambda *subject: jax.device_put(self._clearance.geometry(*subject)))
        self.surroundings = self._clearance.surroundings
        self._around: tuple[State | None, Fixtures, Cargo] = None, self.surroundings.at({}, NOTHING), ()
        self.trace = Tracer(scene, limits)

    def gaps(self, angles: Floats, poses: Mapping[str, Pose], obstacles: Solids) -> Clearances:
        """For n states (n, joints), with the objects at their `poses`, of which the first is the subject.

        The obstacles' poses have n as their leading axis too, or lack it.
        """
        subject = next(iter(poses), NOTHING)
        flat = self._measured(
            angles, (subject, ()), poses.get(subject, NOWHERE), obstacles, self.surroundings.at(poses, subject)
        )
        return Clearances.of(flat, len(self._scene.robot.arms))

    def least_gap(self, angles: Floats, poses: Mapping[str, Pose], obstacles: Solids) -> Floats:
        """(n,) the smallest of those gaps from an arm or a tool to anything, m."""
        gaps = self.gaps(angles, poses, obstacles)
        return gaps._replace(subject_obstacles=gaps.subject.min(axis=(1, 2))).forbidden().min(axis=1)

    def room(self, body: MovingBody, poses: Pose, now: State, seconds: Floats, regular: float = 0.0) -> Floats:
        """The gap to the obstacles (n,), m, with the body at each pose so many seconds from now.

        It is -inf where an arm cannot reach, would touch the table, itself or its partner, or would come nearer to a
        singularity than `regular`, as `singularity_distance` counts.
        """
        tools = Pose(poses.position[:, None], poses.rotation[:, None]) @ body.tools
        angles, reached = joint_angles(self._scene, self._limits, tools, now.angles, arms=body.arms, through_wrist=True)
        possible = reached.all(axis=1)
        if regular:
            possible &= (abs(singularity_distance(self._scene, angles, now.angles)) > regular)[:, body.arms].all(axis=1)
        if body.carried:
            lowest = self._scene.objects[now.subject].shape.lowest(poses)
            possible &= lowest > min(0, now.height) - TOUCHING
        room = np.full(len(possible), -np.inf)
        if not possible.any():
            return room

        subject = Pose(poses.position[possible], poses.rotation[possible]) if body.carried else now.pose
        obstacles = now.obstacles_after(seconds[possible], CAUTION)
        gaps = Clearances.of(self.measure(angles[possible], now, subject, None, obstacles), len(body.arms))
        table, to_subject, to_obstacles = (
            each[:, body.arms].min(axis=(1, 2)) for each in (gaps.table, gaps.subject, gaps.obstacles)
        )
        hard = [table, gaps.own_arm[:, body.arms].min(axis=1)]
        if body.arms.all():
            hard.append(gaps.other_arm.min(axis=1))
        if not body.carried:
            hard.append(to_subject)
            soft = np.minimum(to_obstacles, to_subject + SUBJECT_ROOM)
        else:
            beside = np.minimum(gaps.subject_tops, gaps.subject_sides)
            hard.append(beside - min(0, now.height) + 2 * TOUCHING)  # it may rest on one
            soft = np.min([to_obstacles, gaps.subject_obstacles, gaps.subject_fixtures + FIXTURE_ROOM], axis=0)
        room[possible] = np.where(np.min(hard, axis=0) > TOUCHING, soft, -np.inf)
        return room

    def measure(
        self,
        angles: Floats,
        now: State,
        pose: Pose,
        holder: int | None = None,
        obstacles: Solids | None = None,
        fixtures: Fixtures | None = None,
    ) -> Floats:
        """(n, gaps) flat `Clearances` for states (n, joints), with the subject at `pose` and the rest as it is `now`.

        With a `holder`, `pose` is in that arm's tip's frame. `obstacles` and `fixtures` stand in for the state's.
        """
        if self._around[0] is not now:  # a search asks about one state many times
            self._around = now, self.surroundings.of(now), self._clearance.cargo(now)
        return self._measured(
            angles,
            (now.subject, self._around[2]),
            pose,
            obstacles or now.obstacles,
            fixtures or self._around[1],
            holder,
        )

    def _measured(
        self,
        angles: Floats,
        subject: tuple[str, Cargo],
        pose: Pose,
        obstacles: Solids,
        fixtures: Fixtures,
        holder: int | None = None,
    ) -> Floats:
        count, chunks = len(angles), []
        frame = np.eye(len(self._scene.robot.arms) + 1)[-1 if holder is None else holder]

        def chunk(values: Floats, axes: int, rows: Array) -> Floats:
            return values[rows] if values.ndim > axes else np.broadcast_to(values, (CHUNK, *values.shape))

        for first in range(0, count, CHUNK):
            rows = np.minimum(np.arange(first, first + CHUNK), count - 1)
            carried = Pose(chunk(pose.position, 1, rows), chunk(pose.rotation, 2, rows))
            posed = Pose(chunk(obstacles.pose.position, 2, rows), chunk(obstacles.pose.rotation, 3, rows))
            packing, packed = pack((angles[rows], frame, carried, obstacles._replace(pose=posed), fixtures))
            chunks.append(np.asarray(self._measure(packing, self._geometry(*subject), packed)))
        return np.concatenate(chunks)[:count]

    def _clearances(self, packing: Packing, geometry: Geometry, packed: Array) -> Array:
        """Each count of obstacles has a program of its own."""
        angles, frame, pose, obstacles, fixtures = packing.unpack(packed)
        frames = geometry.chain.frames(self._scene.robot.by_arm(angles))
        tips = frames[-1] @ (geometry.chain.flange @ self._scene.tools.tips)
        in_each = [*(tips.pick(arm) @ pose for arm in range(len(frame) - 1)), pose]
        subject = jax.tree.map(lambda *each: sum(share * one for share, one in zip(frame, each, strict=True)), *in_each)
        return self._clearance(geometry, frames, subject, obstacles, fixtures).flat()
