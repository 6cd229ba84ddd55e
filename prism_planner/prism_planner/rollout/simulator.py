"""What plans would do from a state: by geometry alone, or through the planning model's physics."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from prism_core import spline
from prism_core.pose import Array, Pose
from prism_core.robot import singularity
from prism_core.solids import Solids
from prism_core.spline import PERIOD, SEGMENTS
from prism_planner.collision.clearance import Clearance, Clearances, Geometry
from prism_planner.collision.surroundings import Fixtures
from prism_planner.rollout.model import planning_model
from prism_planner.runtime import materialised
from prism_planner.scene.hull import Part
from prism_planner.scene.scene import Scene
from prism_planner.scene.spec import arm_addresses, place_fingers
from prism_planner.scene.state import State

COSTED = slice(1, None, 2)  # gaps are checked at every step, and costs at every other
STEP_TIMES = PERIOD * np.arange(SEGMENTS)
COST_TIMES = STEP_TIMES[COSTED]
TURN = 1e-3  # rad by which a joint is nudged for its slopes
THINNEST = np.array([0.06, 0.045, 0.03, 0.018])  # m, about the least radius of each `Part`
PARKED = 20.0  # m; objects that physics does not move wait out the rollout up here, touching nothing


class Start(NamedTuple):
    """Where every rollout of a cycle begins.

    Attributes:
        qpos, qvel: Of the planning model.
        angles, delays: (joints,) rad, and how late each joint follows its command, s.
        chosen: (objects,) 1 for the subject.
        attachment: (arms,) each tool's share in carrying the subject. All zero: it rests, or physics moves it.
        in_hand: (arms,) the subject's pose in each tool's frame.
        resting: The subject's pose, set down exactly if it lies on the table.
        at_entry: (3,) its position when the running phase began.
        obstacles: Posed (SEGMENTS, n), as predicted for each step.
    """

    qpos: Array
    qvel: Array
    angles: Array
    delays: Array
    chosen: Array
    attachment: Array
    in_hand: Pose
    resting: Pose
    at_entry: Array
    obstacles: Solids
    fixtures: Fixtures
    geometry: Geometry


class Rollouts(NamedTuple):
    """What costs can read, with leading axes (samples, steps). Lengths in m, angles in rad, in the cell's frame.

    Attributes:
        angles, velocity, acceleration: (..., joints).
        tool_speed, tools: (..., arms) of the tips.
        subject: The pose of the object that the phase is about.
        singularity: (..., n) each within ±1 where an arm is too near a singularity.
    """

    angles: Array
    velocity: Array
    acceleration: Array
    tool_speed: Array
    tools: Pose
    subject: Pose
    gaps: Clearances
    singularity: Array

    @property
    def payload(self) -> Pose:
        """As tasks call the subject."""
        return self.subject

    @property
    def passing(self) -> Clearances:
        """The gaps, less what a part may lose between two steps as it passes an edge at its tool's speed."""
        gaps, sag = self.gaps, (PERIOD * self.tool_speed[..., None]) ** 2 / (8 * THINNEST)
        between = sag[..., Part.TOOL :].sum(axis=-2)
        return gaps._replace(obstacles=gaps.obstacles - sag, table=gaps.table - sag, other_arm=gaps.other_arm - between)


class Simulator:
    """Turns a state into a `Start`, and plans into `Rollouts`.

    Attributes:
        model: The planning model.
        identity: All of the scene that is compiled into a program that calls it.
    """

    def __init__(self, scene: Scene) -> None:
        self.model, self._scene, self._clearance = planning_model(scene), scene, Clearance(scene)
        self._positions, self._velocities = map(np.array, arm_addresses(self.model, scene.robot))
        arms = [arm.model.dh or (arm.model, arm.base) for arm in scene.robot.arms]
        self.identity = repr((self._clearance.identity, arms, scene.tools.tips, len(scene.objects)))

    def start(self, now: State, pusher: int | None = None) -> Start:
        """A held object is attached, and so is one that an arm is the `pusher` of.

        At 50 ms a step, physics misjudges a squeeze, and the search would use that.
        """
        moving = now.holding if pusher is None else np.arange(len(now.holding)) == pusher
        scene, attachment = self._scene, moving / max(1, moving.sum())
        resting = scene.settled(now)  # it must start in contact: one step of free fall is 25 mm
        chosen = np.array([name == now.subject for name in scene.objects], float)
        return Start(
            *self._physical_state(now, resting),
            now.angles,
            now.delays[scene.robot.arm_of],
            chosen,
            attachment,
            now.in_hand,
            resting,
            now.entry.pose.position,
            now.obstacles_after(STEP_TIMES),
            self._clearance.surroundings.of(now),
            self._clearance.geometry(now.subject, self._clearance.cargo(now)),
        )

    def controls(self, start: Start, points: Array) -> Array:
        """(samples, SEGMENTS, joints) velocities under plans (samples, joints, POINTS), each arm as late as it is."""
        return spline.segment_means(spline.delayed(points, start.delays)).mT

    def simulated(self, start: Start, points: Array, sensors: Array, steps: slice = slice(None)) -> Rollouts:
        """From plans and what they made the planning model's sensors read, at some or all of the steps."""
        poses = [self._pose(sensors[:, steps], name) for name in self._scene.objects]
        if poses:
            free = jax.tree.map(lambda *each: sum(start.chosen[n] * one for n, one in enumerate(each)), *poses)
            start = start._replace(resting=free)
        return self.predicted(start, points, steps)

    def predicted(self, start: Start, points: Array, steps: slice = slice(None)) -> Rollouts:
        """With no physics: the subject stays where it rests, or rides on the tools that hold it."""
        motion = [values[:, steps] for values in _joint_motion(start, points)]
        placed = self._placed(start, motion[0], steps)
        return Rollouts._make((*motion, _speed(placed[0], steps), *placed))

    def nudged(self, start: Start, plan: Array, changes: Array) -> tuple[Rollouts, Rollouts]:
        """`predicted` at the costed steps, for a plan and then with small `changes` (joints, n, POINTS).

        Poses and gaps are taken to be linear in the joint angles, so their cost does not grow with n.

        Returns:
            1 + joints × n samples, with one joint changed in each. And 1 + n, with all changed at once: of those, only
            the joints' motion is filled in.
        """
        joints = len(plan)
        # The changes' own motion is worked out apart, since single precision would lose it beside the plan's.
        own = [each[:, COSTED] for each in _joint_motion(start, plan[None])]
        more = [each[:, COSTED] for each in _joint_motion(start._replace(angles=0), changes.swapaxes(0, 1))]
        turns = more[0].transpose(2, 0, 1) / TURN

        def linear(values: Array) -> Array:
            change = (values[1:] - values[:1])[:, None] * turns.reshape(turns.shape + (1,) * (values.ndim - 2))
            return jnp.concatenate([values[:1], values[:1] + change.reshape(-1, *values.shape[1:])])

        def moved(by: list[Array]) -> list[Array]:
            return [jnp.concatenate([first, first + rest]) for first, rest in zip(own, by, strict=True)]

        angles = own[0] + TURN * jnp.eye(joints + 1, joints, -1)[:, None]
        placed = jax.tree.map(linear, materialised(self._placed(start, angles, COSTED)))
        alone = [(jnp.eye(joints)[:, None, None] * each).reshape(-1, *each.shape[1:]) for each in more]
        together = Rollouts._make((*moved(more), *[None] * (len(placed) + 1)))
        return Rollouts._make((*moved(alone), _speed(placed[0], COSTED), *placed)), together

    def _placed(self, start: Start, angles: Array, steps: slice) -> tuple[Pose, Pose, Clearances, Array]:
        """All of `Rollouts` that follows from the joint angles alone."""
        robot, chain = self._scene.robot, start.geometry.chain
        frames = chain.frames(robot.by_arm(angles))
        tools = frames[-1] @ (chain.flange @ self._scene.tools.tips)
        carried = [tools.pick(arm) @ start.in_hand.pick(arm) for arm in range(len(robot.arms))]
        shares = 1 - start.attachment.sum(), *start.attachment
        subject = jax.tree.map(lambda *each: sum(map(jnp.multiply, shares, each)), start.resting, *carried)
        obstacles = start.obstacles._replace(pose=Pose(*(each[steps] for each in start.obstacles.pose)))
        margins = jnp.concatenate([*map(singularity.margins, robot.arms, robot.split(angles))], axis=-1)
        return tools, subject, self._clearance(start.geometry, frames, subject, obstacles, start.fixtures), margins

    def _physical_state(self, now: State, resting: Pose) -> tuple[Array, Array]:
        scene, qpos, qvel = self._scene, np.zeros(self.model.nq), np.zeros(self.model.nv)
        qpos[self._positions], qvel[self._velocities] = now.angles, now.velocity
        for number, name in enumerate(scene.objects):
            loose = name == now.subject and not now.holding.any()
            pose, at = resting if loose else Pose.at((5 * number, 0, PARKED)), self.model.joint(name).qposadr[0]
            qpos[at : at + 3] = pose.position
            mujoco.mju_mat2Quat(qpos[at + 3 : at + 7], pose.rotation.ravel())
        for side, tool, gripper in zip(scene.robot.sides, scene.tools.each, now.grippers, strict=True):
            if scene.tools.grip:
                place_fingers(self.model, qpos, side, tool, gripper.opening)
            else:  # the model's object has the declared size, so its pads make up the difference
                qpos[self.model.joint(f"{side}_pad").qposadr] = -now.of_subject.undersize
        return qpos, qvel

    def _pose(self, sensors: Array, name: str) -> Pose:
        at, turned = (self.model.sensor(f"{name}_{what}").adr[0] for what in ("position", "wxyz"))
        w, x, y, z = (sensors[..., turned + k] for k in range(4))
        rows = (
            (0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
            (x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
            (x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
        )
        return Pose(sensors[..., at : at + 3], 2 * jnp.stack([jnp.stack(row, axis=-1) for row in rows], axis=-2))


def _joint_motion(start: Start, points: Array) -> tuple[Array, Array, Array]:
    """Angles, velocities and accelerations (samples, SEGMENTS, joints) at the start of each step."""
    points = spline.delayed(points, start.delays)
    travel = PERIOD * spline.segment_means(points).mT
    before, after = points[..., :-2].mT, points[..., 1:-1].mT
    return start.angles + jnp.cumsum(travel, axis=1) - travel, (before + after) / 2, (after - before) / PERIOD


def _speed(tools: Pose, steps: slice) -> Array:
    """(samples, steps, arms) m/s."""
    travel = jnp.diff(tools.position, axis=1, append=tools.position[:, -1:])
    return jnp.linalg.norm(travel, axis=-1) / (PERIOD * (steps.step or 1))
