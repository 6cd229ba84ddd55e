"""`move` and `home`: all in a row together, so that each arm's branch suits those to come."""

from functools import partial
from itertools import product, takewhile

import numpy as np

from prism_core.pose import Floats, Pose
from prism_core.robot.robot import SIDES
from prism_core.settings.steps import Move
from prism_planner.guide.branches import Fault
from prism_planner.guide.rrt import Work
from prism_planner.scene.poses import swing, where
from prism_planner.scene.state import Choice, State
from prism_planner.tasks import moves
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.steps.listing import arm_goals, stated_joints
from prism_planner.tasks.steps.search import Search, Ways
from prism_planner.tasks.task_base import TaskBase

PLACES = np.array(list(product((0, -0.2, 0.2), (0, -0.3, 0.3), (0.35, 0.6))))  # m from between the bases, for a meeting
HEADINGS = Pose.stack([Pose.at(yaw=yaw) for yaw in np.radians([0, 45, -45, 90, -90])]).rotation
ROLLS = Pose.stack([Pose.from_rpy((0, 0, 0), (roll, 0, 0)) for roll in np.arange(4) * np.pi / 2]).rotation
OFFERED = 12


def ways(search: Search, first: int, now: State) -> Ways:
    """One way, or with a goal for one tip in the other's frame, one for each place where they may meet."""
    listing, phases = search.listing, list[Phase]()
    rows = list(takewhile(lambda index: not listing.subject(index), range(first, len(listing.steps))))
    # A meeting begins a stage of its own, so that its place is chosen from where the arms then stand.
    floating = [_floating(listing.steps[index].move) for index in rows]
    rows = rows[: next((n for n in range(1, len(rows)) if floating[n] not in (None, floating[n - 1])), None)]
    for meeting in [None] if floating[0] is None else (yield from _meetings(search, rows, now, floating[0])):
        if isinstance(meeting, Fault):
            yield meeting
            continue
        phases = []
        for index in rows:
            move = listing.steps[index].move
            arms = np.array([not move or floating[index - first] is not None] * len(now.holding))
            arms[[*arm_goals(move)] if move else []] = True
            moved = [name for name in now.held if (now.objects[name].held_by & arms).any()]
            if len(moved) > 1 or any(
                now.objects[name].held_by.sum() > 1 or search.scene.objects[name].joint for name in moved
            ):
                held = " and the ".join(moved)
                yield search.fault(index, f"the arms cannot move freely with the {held}: use `carry`, or `place` first")
                return
            phase = moves.go_home("home", search.task)
            if move:
                aim = partial(_aim, search.task, move, meeting if index == first else None)
                phase = moves.move("move", aim, search.task)
            phases += search.of_step(
                index, [phase], moved[0] if moved else next((n for n in now.objects if n not in now.held), None)
            )
        yield Choice(phases=phases, then=search.after(rows[-1]))


def _floating(move: Move | None) -> int | None:
    """The arm that the other's goal is relative to, if it has no goal of its own."""
    goals = arm_goals(move) if move else {}
    return next((SIDES.index(goal.relative_to) for goal in goals.values() if goal.relative_to and len(goals) < 2), None)


def _meetings(search: Search, rows: list[int], now: State, arm: int) -> Work[list[Pose | Fault]]:
    """Poses for the tip of that `arm`, from which the other can reach its goals: where it stands, and then the best."""
    scene, both, own = search.scene, np.ones(2, bool), np.arange(2) == arm
    steps = takewhile(lambda move: _floating(move) == arm, (search.listing.steps[index].move for index in rows))
    goals = Pose.stack([goal.pose for move in steps if move for goal in arm_goals(move).values()])
    # Each flange should face away from its own base, as nearly as the goal allows.
    flanges = where(own, Pose.at().repeated(2), goals.rows([0, 0])) @ scene.tools.tips.inverse()
    apart: Floats = flanges.rotation[0, :, 2] - flanges.rotation[1, :, 2] + np.diff(flanges.position, axis=0)[0]
    apart = apart / np.linalg.norm(apart)
    half_turn = Pose.at(yaw=np.pi * (apart[0] < 0)).rotation
    facing, middle = swing(half_turn @ apart, (1, 0, 0)) @ half_turn, flanges.position.mean(axis=0)
    candidates = [now.tools.pick(arm)]
    for place, heading, roll in product(PLACES, HEADINGS, ROLLS):
        rotation = scene.centre.rotation @ heading @ roll @ facing
        raised = place + (0, 0, scene.bases.position[:, 2].mean())  # noqa: RUF005 (a sum of vectors)
        candidates.append(Pose(scene.centre.apply(raised) - rotation @ middle, rotation))
    poses, subject = Pose.stack(candidates), now.pose.repeated(len(candidates))
    pairs = where(own, Pose.at().repeated(2), Pose.along([goals] * 2, 1))
    tips = poses.rows(np.s_[:, None, None]) @ pairs
    fits = yield from search.fit(now, both, tips, Pose.along([subject] * len(goals.position), 1), carried=False)
    costs = (fits.costs + search.fit.travel(now, fits.angles[:, :, 0])).min(axis=1).sum(axis=-1)
    if not np.isfinite(costs).any():
        return [search.hindered(rows[0], "the two tips cannot meet so", fits, -0.5)]
    return [poses.rows(row) for row in np.argsort(costs, kind="stable")[: min(OFFERED, np.isfinite(costs).sum())]]


def _aim(task: TaskBase, move: Move, meeting: Pose | None, now: State) -> Aim:
    goals, joints, arms = arm_goals(move), stated_joints(move, task.scene), range(len(now.holding))
    tools = [now.entry.tools.pick(arm) if arm in goals or meeting is None else meeting for arm in arms]
    by_joints = task.scene.tips(np.nan_to_num(joints))
    for arm, goal in sorted(goals.items(), key=lambda each: bool(each[1].relative_to)):
        frame = tools[SIDES.index(goal.relative_to)] if goal.relative_to else Pose.at()
        tools[arm] = frame @ goal.pose if goal.xyz else by_joints.pick(arm)
    unturned = [arm in goals and not (goals[arm].joints or goals[arm].turned) for arm in arms]
    return Aim(Pose.stack(tools), joints=joints, any_rotation=np.array(unturned))
