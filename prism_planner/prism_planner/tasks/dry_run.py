"""Plays a job's phases through in imagination, where every tool and object is at once where it is aimed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prism_core.pose import Array, Pose
from prism_core.robot.tools import GripperCommand, GripperState, GripperStatus
from prism_planner.costs import residuals
from prism_planner.guide.motion import Motion
from prism_planner.guide.route import turned
from prism_planner.guide.rrt import Work
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import AWAY, State
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.sequencer import aim_of
from prism_planner.tasks.task_base import TaskBase

LATER = 100.0  # s that pass in each phase, for a condition that waits
NEAR = 0.03  # m from an object, within which closing fingers take it
EARLY_ENDS = 0.25, 0.5  # shares of a straight way, at which a phase may be over already


def dry_run(task: TaskBase, phases: Sequence[Phase], first: int, now: State, subject: str) -> Work[list[Motion]]:
    """From the phase `first`, which runs `now`. Phases that name no object are about `subject`.

    It stops at a phase whose end geometry cannot foresee, such as a force. Obstacles that move are left out.
    """
    scene, motions, moving = task.scene, list[Motion](), now.obstacle_velocity.any(axis=1, keepdims=True)
    obstacles = now.obstacles._replace(pose=now.obstacles.pose.shifted(moving * np.array([0, 0, AWAY])))
    objects = {name: each._replace(pose=scene.settled(now.about(name))) for name, each in now.objects.items()}
    at_rest = {name: 0 * getattr(now, name) for name in ("velocity", "tool_velocity", "forces", "obstacle_velocity")}
    now = replace(now, obstacles=obstacles, objects=objects, **at_rest)
    for index, phase in enumerate(phases[first:], first):
        if index > first or now.entry is now:
            now = now.since(replace(now, subject=phase.about or subject, _entry=None))
        try:
            own, after = _imagined(task, phase, index, now)
        except Exception:  # a user's aim may count on what only the real phases before it do
            if index == first or type(task).__module__.startswith("prism_planner."):
                raise
            break
        motions += own
        if after is None:
            break
        now = after
        if index % 2:
            yield
    return motions


def _imagined(task: TaskBase, phase: Phase, index: int, now: State) -> tuple[list[Motion], State | None]:
    """One phase's motions, and the state after them if the phase is then over."""
    scene, motions, count = task.scene, list[Motion](), len(now.holding)
    commands = aim_of(phase, now).grippers
    now = _with_grippers(scene, replace(now, time=now.time + LATER), commands, GripperCommand.OPEN)
    aim = aim_of(phase, now)
    joints = np.full(scene.robot.joints, np.nan) if aim.joints is None else aim.joints
    level = any(term.residual is residuals.tilt for term in phase.terms)

    def go(after: State, routed: bool = False) -> State:
        holders = now.holding & after.holding & (not aim.pushed)
        any_rotation, label = np.resize(aim.any_rotation, count), phase.label or f"the phase `{phase.name}`"
        motion = Motion(index, label, now, after, holders, joints, any_rotation, routed, level, phase.by_joints)
        if not motions or not motion.still.all():
            motions.append(motion)
        return after

    def over(after: State) -> State | None:
        after = _with_grippers(scene, after, commands, GripperCommand.CLOSE)
        return after if phase.until(after, aim_of(phase, after)) else None

    if not scene.tools.grip and aim.carriers(now, scene.tools).any() and not now.holding.all():
        now = go(_changed(scene, now, task.grasp_poses(now), now.pose, np.ones(count, bool)))
    if phase.guided:
        now = go(_at(scene, now, aim.before_run_in()), routed=True)
    if phase.by_joints:
        return motions, now
    end = _at(scene, now, aim)
    if (after := over(end)) is None:
        return motions * phase.guided, None
    if now.tools.distance(end.tools) > 0.05:
        for share in EARLY_ENDS:
            if early := over(_part_way(scene, now, end, share)):
                after = early
                break
    go(after)
    return motions, after


def _at(scene: Scene, now: State, aim: Aim) -> State:
    """With everything where it is aimed. Grippers keep what they hold, and palms do unless they are sent elsewhere."""
    carriers, tools, pose = aim.carriers(now, scene.tools), aim.tools or now.entry.tools, aim.payload or now.pose
    holding = now.holding if scene.tools.grip or not aim.tools else carriers
    if aim.payload is None and holding.any():
        pose = (tools @ now.in_hand).pick(holding.argmax())
    elif aim.payload and not (carriers.any() or aim.pushed):
        pose = now.pose
    return _changed(scene, now, _where(carriers, pose @ now.in_hand.inverse(), tools), pose, holding)


def _part_way(scene: Scene, now: State, end: State, share: float) -> State:
    def between(first: Pose, last: Pose) -> Pose:
        rotation = turned(first, last, np.array([share]))[0]
        return Pose(first.position + share * (last.position - first.position), rotation)

    pose = between(now.pose, end.pose)
    tools = Pose.stack([between(now.tools.pick(arm), end.tools.pick(arm)) for arm in range(len(now.holding))])
    return _changed(scene, now, _where(end.holding, pose @ now.in_hand.inverse(), tools), pose, end.holding)


def _changed(scene: Scene, now: State, tools: Pose, pose: Pose, holding: Array) -> State:
    if not now.objects:
        return replace(now, tools=tools)
    near = scene.objects[now.subject].distance(pose, tools.position) < NEAR
    subject = now.of_subject._replace(pose=pose, height=scene.height(pose, now.subject), near=near, held_by=holding)
    return replace(now, tools=tools, objects={**now.objects, now.subject: subject})


def _with_grippers(scene: Scene, now: State, commands: Sequence[GripperCommand], which: GripperCommand) -> State:
    """After those of the `commands` that are `which`."""
    grippers, holding = list(now.grippers), now.holding.copy()
    if not (told := [arm for arm, each in enumerate(commands[: len(holding)]) if each == which and scene.tools.grip]):
        return now
    for arm in told:
        holding[arm] = which == GripperCommand.CLOSE and now.near[arm]
        if which == GripperCommand.OPEN:
            grippers[arm] = GripperState(GripperStatus.OPEN, scene.tools.each[arm].fingers.stroke)
        else:
            grippers[arm] = GripperState(GripperStatus.HOLDING if holding[arm] else GripperStatus.EMPTY, 0.0)
    return replace(_changed(scene, now, now.tools, now.pose, holding), grippers=tuple(grippers))


def _where(chosen: Array, these: Pose, others: Pose) -> Pose:
    position = np.where(chosen[:, None], these.position, others.position)
    return Pose(position, np.where(chosen[:, None, None], these.rotation, others.rotation))
