"""Plays a job's phases through in imagination, where every tool and object is at once where it is aimed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prism_core.pose import Array, Pose
from prism_core.robot.tools import GripperCommand, GripperState, GripperStatus
from prism_planner.costs import residuals
from prism_planner.estimate.objects import NEAR
from prism_planner.guide.motion import Motion, between
from prism_planner.guide.rrt import Work
from prism_planner.scene.poses import where
from prism_planner.scene.scene import Scene
from prism_planner.scene.state import AWAY, State
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.sequencer import aim_of
from prism_planner.tasks.task_base import TaskBase

LATER = 100.0  # s that pass in each phase, for a condition that waits
EARLY_ENDS = 0.25, 0.5  # shares of a straight way, at which a phase may be over already


def dry_run(task: TaskBase, phases: Sequence[Phase], first: int, now: State, subject: str) -> Work[list[Motion]]:
    """From the phase `first`, which runs `now`. Phases that name no object are about `subject`.

    It stops at a phase whose end geometry cannot foresee, such as a force. Obstacles that move are left out.
    """
    motions, now = list[Motion](), at_rest(task.scene, now)
    for index, phase in enumerate(phases[first:], first):
        if index > first or now.entry is now:
            now = now.since(replace(now, subject=phase.about or subject, touches=phase.touches, _entry=None))
        try:
            own, after = _imagined(task, phase, index, now)
        except Exception:  # a user's aim may count on what only the real phases before it do
            if index == first or not task.source.endswith(".py"):
                raise
            break
        motions += own
        if after is None:
            break
        now = after
        if index % 2:
            yield
    return motions


def at_rest(scene: Scene, now: State) -> State:
    """With the objects settled, nothing moving, and no obstacle that did."""
    moving = now.obstacle_velocity.any(axis=1, keepdims=True)
    obstacles = now.obstacles._replace(pose=now.obstacles.pose.shifted(moving * np.array([0, 0, AWAY])))
    objects = {}
    for name, each in now.objects.items():
        pose = scene.settled(now.about(name))
        objects[name] = each if pose is each.pose else each._replace(pose=pose, height=-1e-4)
    still = {name: 0 * getattr(now, name) for name in ("velocity", "tool_velocity", "forces", "obstacle_velocity")}
    return replace(now, obstacles=obstacles, objects=objects, **still)


def as_reached(scene: Scene, after: State) -> State:
    """With the tools where its angles put them: after a `move` that names no rotation, that is not as was aimed."""
    return _at(scene, after, Aim(scene.tips(after.angles)))


def _imagined(task: TaskBase, phase: Phase, index: int, now: State) -> tuple[list[Motion], State | None]:
    """One phase's motions, and the state after them if the phase is then over."""
    scene, motions, count = task.scene, list[Motion](), len(now.holding)
    foreseen = phase.foreseen(now) if phase.foreseen else []
    commands = (foreseen[0] if foreseen else aim_of(phase, now)).grippers
    now = _with_grippers(scene, replace(now, time=now.time + LATER), commands, GripperCommand.OPEN)
    aim = foreseen[0] if foreseen else aim_of(phase, now)
    joints = np.full(scene.robot.joints, np.nan) if aim.joints is None else aim.joints
    level = phase.level or any(term.residual is residuals.tilt for term in phase.terms)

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
        now = go(moved(scene, now, task.grasp_poses(now), now.pose, np.ones(count, bool)))
    if phase.guided:
        now = go(_at(scene, now, aim.before_run_in()), routed=True)
    if phase.by_joints:
        return motions, now
    if foreseen:
        for each in foreseen:
            now = go(_at(scene, now, each))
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
    return moved(scene, now, where(carriers, pose @ now.in_hand.inverse(), tools), pose, holding)


def _part_way(scene: Scene, now: State, end: State, share: float) -> State:
    shares = np.array([share])
    pose = between(now.pose, end.pose, shares).pick(0)
    tools = Pose.stack([between(now.tools.pick(arm), end.tools.pick(arm), shares) for arm in range(len(now.holding))])
    return moved(scene, now, where(end.holding, pose @ now.in_hand.inverse(), tools), pose, end.holding)


def moved(scene: Scene, now: State, tools: Pose, pose: Pose, holding: Array) -> State:
    """With the tools (arms,) and the subject at these poses, and what rides on that gone along."""
    if not now.objects:
        return replace(now, tools=tools)
    body, objects = scene.objects[now.subject], dict(now.objects)
    subject = now.of_subject._replace(pose=pose, near=body.distance(pose, tools.position) < NEAR, held_by=holding)
    if pose is not now.pose:
        for name in now.riders:
            objects[name] = objects[name]._replace(pose=pose @ now.pose.inverse() @ objects[name].pose)
        if joint := body.joint:
            position = subject.position
            for _ in range(4):
                position += joint.step_toward(now.poses[joint.parent] @ joint.pose(position), pose, 1.0)
            subject = subject._replace(position=position)
        elif not body.fixed:
            height, over = scene.support(
                pose, now.subject, {n: at for n, at in now.poses.items() if n not in now.riders}
            )
            subject = subject._replace(height=height, over=over)
    return replace(now, tools=tools, objects=objects | {now.subject: subject})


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
    return replace(moved(scene, now, now.tools, now.pose, holding), grippers=tuple(grippers))
