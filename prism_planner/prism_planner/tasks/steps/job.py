"""A list of steps as a job: which search each step takes, and when it need not be done."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from prism_core.equipment import RESTING
from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.settings.steps import Place, Step
from prism_planner.costs import terms
from prism_planner.guide.lookahead import LookAhead
from prism_planner.guide.reachability import Reachability
from prism_planner.guide.spots import PACKINGS
from prism_planner.scene.state import Choice, State
from prism_planner.scene.truth import Truth
from prism_planner.tasks import moves
from prism_planner.tasks.jobs import Job, made_safe
from prism_planner.tasks.phase import Aim, Phase, never
from prism_planner.tasks.steps import actuating, carrying, errands, handling, moving, pace, pushing, transfers
from prism_planner.tasks.steps.carrying import Errand
from prism_planner.tasks.steps.holds import present
from prism_planner.tasks.steps.judges import frame_of, is_at, judges_of, rests_at
from prism_planner.tasks.steps.listing import Listing
from prism_planner.tasks.steps.search import Search, Ways
from prism_planner.tasks.task_base import TaskBase

PLACED, INSERTED = (0.016, 0.08), (0.003, 0.05)  # m and rad, as the planner sees them
CARRYING = ("lift", "leave", "carry", "enter", "lower", "present", "settle", "rest")


def job_of(name: str, task: TaskBase, listing: Listing, kept: dict[Any, Any]) -> Job:
    """`kept` holds what every run can begin with, as in a `Search`."""
    *milestones, succeeded = judges_of(task, listing)

    def prepare(now: State, reachability: Reachability) -> None:
        for each, found in now.objects.items():
            if not found.held_by.any() and abs(found.height) > RESTING and each not in now.riders:
                raise InputError(
                    f"the {each}'s pose puts it {found.height:.3f} m above what is under it, and nothing holds it"
                )

    stages = partial(_Stages, task, listing, kept=kept)
    return Job(name, _all_phases(task), prepare, succeeded, None, lambda now: [], milestones, stages)


def put_down_job(task: TaskBase, kept: dict[Any, Any]) -> Job:
    """Sets all that is held down, on the nearest clear spots."""

    def prepare(now: State, reachability: Reachability) -> None:
        if not now.held:
            raise InputError("`put_down` is refused: the arms hold nothing")

    def succeeded(truth: Truth, home: Floats) -> bool:
        return all(each.on_table and each.speed < 0.01 and not each.held_by for each in truth.objects.values())

    listing = Listing([Step.model_validate("home")], task.scene, task.limits)
    listing.labels = ["`put_down`"]
    return Job(
        "put_down",
        _all_phases(task),
        prepare,
        succeeded,
        None,
        lambda now: [],
        (),
        partial(_PutDown, task, listing, kept=kept),
    )


def _all_phases(task: TaskBase) -> list[Phase]:
    """One of each name, with every term that it may have: for the weights, and for what is compiled."""
    listed = {"move": terms.TRAVEL, "home": terms.TRAVEL, "make_way": terms.TRAVEL}
    if task.scene.objects:
        held = (
            (*handling.ONE_GRIPPER, *terms.BETWEEN_GRIPPERS)
            if task.scene.tools.grip
            else (*terms.BETWEEN_PALMS, *terms.MOVE_TOOLS)
        )
        free = (*terms.REACH, terms.FUNNEL, terms.CENTRED)
        listed |= dict.fromkeys(CARRYING, (*held, terms.FUNNEL, terms.CENTRED, terms.HANDS_OFF))
        listed |= dict.fromkeys(("reach", "approach", "grasp", "meet", "insert", "take", "give", "part"), free)
        listed |= {"squeeze": (*free, terms.GRIP)} | dict.fromkeys(("release", "retreat", "clear"), free)
        listed |= dict.fromkeys(("push", "actuate", "align", "press"), pace.TERMS)
    return [
        made_safe(Phase(name, each, lambda now: Aim(), never, by_joints=each is terms.TRAVEL))
        for name, each in listed.items()
    ]


class _Stages:
    def __init__(self, task: TaskBase, listing: Listing, lookahead: LookAhead, kept: dict[Any, Any]) -> None:
        self._search, self._listing = Search(task, listing, lookahead, kept), listing

    def first_undone(self, step: int, now: State) -> int:
        while step < len(self._listing.steps) and self._is_done(step, now):
            step += 1
        return step

    def ways(self, step: int, now: State) -> Ways:
        for way in self._ways(step, now):
            yield way._replace(phases=[*map(made_safe, way.phases)]) if isinstance(way, Choice) else way

    def is_crowded(self, step: int) -> bool:
        return step in self._listing.sharing(step)[1:]

    def packings(self) -> Sequence[Floats]:
        return PACKINGS * any(map(self.is_crowded, range(len(self._listing.steps))))

    def pack(self, packing: Floats | None) -> None:
        self._search.packing = PACKINGS[0] if packing is None else packing

    def foresee(self, step: int, after: State) -> None:
        if len(self._listing.sharing(step)) > 1:
            given = self._listing.steps[step].given
            support = after.poses.get(self._listing.owner(given.onto), Pose.at())
            self._search.intended[step] = support.inverse() @ after.poses[given.object]

    def missed(self, choice: Choice, phase: Phase, now: State, step: int) -> int:
        if choice.grasps and phase.about:
            self._search.missed += [(phase.about, choice.grasps.pick(arm)) for arm in range(len(now.holding))]
        if phase.name == "lower" and phase.about:
            self._search.blocked.append((phase.about, now.poses[phase.about]))
        return self._listing.labels.index(phase.label) if phase.label in self._listing.labels else step

    def _ways(self, index: int, now: State) -> Ways:
        search, listing = self._search, self._listing
        if index == len(listing.steps):
            return iter([self._resting(now)])
        if (name := listing.subject(index)) is None:
            return moving.ways(search, index, now)
        step = listing.steps[index]
        kind = pushing.ways if step.push else actuating.ways if step.actuate else errands.ways
        return kind(search, index, now.about(name))

    def _resting(self, now: State) -> Choice:
        held = bool(now.holding.any())
        costs = handling.carry_terms(self._search, present(now)) if held else terms.MOVE_TOOLS
        rest = Phase(
            "rest",
            costs,
            lambda now: Aim(payload=now.entry.pose if held else None),
            lambda now, aim: True,
            label="the job's end",
        )
        return Choice(phases=[rest])

    def _is_done(self, index: int, now: State) -> bool:
        listing, step = self._listing, self._listing.steps[index]
        if (name := listing.subject(index)) is None or step.carry:
            return False
        found, given, joint = now.objects[name], step.given, self._search.scene.objects[name].joint
        if joint:
            return abs(found.position - given.to) < 0.7 * joint.tolerance
        if step.pick:
            arms = listing.arms(given)
            return bool(
                found.held_by.any() and found.height > 0.005 and (arms is None or (arms == found.held_by).all())
            ) and not (given.by and self._held_elsewhere(index, now.about(name)))
        if step.insert:
            frame = frame_of(self._search.task, listing, given.into, now.poses)
            return is_at(frame.inverse() @ found.pose, given.to, given.to.rotation, INSERTED)
        if found.held_by.any():
            return False
        if given.to is None:
            return found.over == listing.owner(given.onto) and self._on_that_body(given, now.about(name))
        return rests_at(
            self._search.scene.objects[name], found.pose, given.to, pushing.NEAR_ENOUGH if step.push else PLACED
        )

    def _held_elsewhere(self, index: int, now: State) -> bool:
        work = Errand(index, index, None, {}, by=self._listing.steps[index].given.by)
        return bool(carrying.elsewhere(self._search, work, now, present(now).grasps).any())

    def _on_that_body(self, given: Place, now: State) -> bool:
        """One of several that are welded together may be meant."""
        assert given.onto
        scene, owner = self._search.scene, self._listing.owner(given.onto)
        if owner == given.onto:
            return True
        under = scene.objects[now.subject].shape.underside(now.pose)
        tops = scene.objects[owner].shape.columns(now.poses[owner], under[:, :2])[1][
            :, scene.objects[owner].welded[given.onto][1]
        ]
        return bool((abs(tops - under[:, 2:]) < RESTING).any())


class _PutDown(_Stages):
    def first_undone(self, step: int, now: State) -> int:
        return int(not now.held)

    def _ways(self, index: int, now: State) -> Ways:
        search = self._search
        if not now.held:
            yield self._resting(now)
            return
        now, body = now.about(now.held[0]), search.scene.objects[now.held[0]]
        if body.joint:
            yield Choice(
                phases=search.of_step(0, handling.letting_go(search, present(now), moves.HOVER), now.subject), then=0
            )
            return
        yield from transfers.setting_down(search, 0, now)
