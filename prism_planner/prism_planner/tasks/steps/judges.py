"""Whether each step has been done, by the plant's true state."""

from functools import partial

import numpy as np

from prism_core.pose import Floats, Pose
from prism_core.settings.shapes import Spot
from prism_core.settings.steps import Move
from prism_planner.scene.objects import Body
from prism_planner.scene.poses import swing
from prism_planner.scene.truth import Truth
from prism_planner.tasks.steps.listing import Listing, arm_goals, stated_joints
from prism_planner.tasks.task_base import Judge, TaskBase

AT_POSE, AT_JOINTS = (0.003, 0.02), 0.01  # m and rad for a tip, and rad
AT_SPOT, INSERTED = (0.02, 0.1), (0.003, 0.05)  # m and rad for an object
ROCKING = 0.25  # rad by which an object may lean on an uneven base, and still rest on the same side
LIFTED = 0.008  # m
AT_REST, CLEAR = 0.01, 0.05  # m/s, and m from every tip


def is_at(pose: Pose, spot: Spot, rotation: Floats, tolerance: tuple[float, float]) -> bool:
    """As far as the spot says: in two or three coordinates, and if it states a rotation, then in this one."""
    near = np.linalg.norm(pose.position[: len(spot.xyz)] - spot.xyz) <= tolerance[0]
    return bool(near) and (not spot.turned or pose.angle(Pose(pose.position, rotation)) <= tolerance[1])


def rests_at(body: Body, pose: Pose, spot: Spot, tolerance: tuple[float, float]) -> bool:
    """The same for an object that rests, whose own base decides how it leans."""
    wanted = body.level(spot.rotation)
    up = pose.rotation @ wanted[2]
    level = Pose(pose.position, swing(up, (0, 0, 1)) @ pose.rotation) if up[2] > np.cos(ROCKING) else pose
    return is_at(level, spot, level.rotation if body.is_round else wanted, tolerance)


def judges_of(task: TaskBase, listing: Listing) -> list[Judge]:
    """One for each step, in turn, and last one for all that should still be as the steps have left it."""
    judges: list[Judge] = [partial(_done, task, listing, index) for index in range(len(listing.steps))]
    last = {listing.subject(index): index for index in range(len(judges))}
    lasting = [
        index
        for name, index in last.items()
        if name and listing.steps[index].kind in ("place", "push", "insert", "actuate")
    ]

    def at_the_end(truth: Truth, home: Floats) -> bool:
        return judges[-1](truth, home) and all(_done(task, listing, index, truth, home, left=True) for index in lasting)

    return [*judges[:-1], at_the_end]


def _done(task: TaskBase, listing: Listing, index: int, truth: Truth, home: Floats, left: bool = False) -> bool:
    """`left` asks only whether an earlier step's object is still where it was left."""
    step, name = listing.steps[index], listing.subject(index)
    if name is None:
        return _moved(task, step.move, truth) if step.move else task.at_home(truth, home)
    given, found, joint = step.given, truth.objects[name], task.scene.objects[name].joint
    if joint:
        return abs(found.position - given.to) <= joint.tolerance
    if step.insert:
        wanted = frame_of(task, listing, given.into, {n: each.pose for n, each in truth.objects.items()}).inverse()
        return is_at(wanted @ found.pose, given.to, given.to.rotation, INSERTED) and found.speed < AT_REST
    if step.pick or step.carry:
        sides = {*np.compress(arms, task.scene.robot.sides)} if (arms := listing.arms(given)) is not None else None
        if not found.held_by or sides not in (None, found.held_by):
            return False
        if step.carry:
            return is_at(found.pose, given.to, given.to.rotation, AT_SPOT)
        return task.scene.height(found.pose, name, {n: each.pose for n, each in truth.objects.items()}) > LIFTED
    if not (found.on_table and not found.held_by and (left or found.speed < AT_REST)):
        return False
    if step.place and not left and found.tools_clear < CLEAR:
        return False
    if given.to is None:
        return given.onto in found.rests_on
    # What it was put on may have been moved since.
    carried_off = left and any(each in found.rests_on and not body.fixed for each, body in task.scene.objects.items())
    return carried_off or rests_at(task.scene.objects[name], found.pose, given.to, AT_SPOT)


def frame_of(task: TaskBase, listing: Listing, name: str, poses: dict[str, Pose]) -> Pose:
    """Of an object, one of its bodies or a fixture, given the objects' `poses`."""
    if (owner := listing.owner(name)) not in poses:
        return next(each.pose for each in task.scene.cell.fixtures if each.name == name)
    return poses[owner] if owner == name else poses[owner] @ task.scene.objects[owner].welded[name][0]


def _moved(task: TaskBase, move: Move, truth: Truth) -> bool:
    tips = task.scene.tips(truth.angles)
    for arm, goal in arm_goals(move).items():
        if goal.xyz:
            tip, wanted = tips.pick(arm), tips.pick(1 - arm) @ goal.pose if goal.relative_to else goal.pose
            if tip.distance(wanted) > AT_POSE[0] or (goal.turned and tip.angle(wanted) > AT_POSE[1]):
                return False
    return not (abs(truth.angles - stated_joints(move, task.scene)) > AT_JOINTS).any()
