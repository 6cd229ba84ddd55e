"""What a planner can be asked to do in its task's scene: the task itself, `put_down` and `home`."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from prism_core.equipment import RESTING
from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.settings.schema import unknown
from prism_planner.costs import terms
from prism_planner.costs.objective import Term
from prism_planner.guide.branches import Fault
from prism_planner.guide.lookahead import LookAhead
from prism_planner.guide.reachability import MovingBody, Reachability
from prism_planner.scene.poses import backed_off, swing
from prism_planner.scene.state import Choice, State
from prism_planner.scene.truth import Truth
from prism_planner.tasks import conditions as when
from prism_planner.tasks import moves, paper
from prism_planner.tasks.force_guard import TOGETHER
from prism_planner.tasks.phase import Aim, Phase
from prism_planner.tasks.sequencer import resumable
from prism_planner.tasks.task_base import TaskBase
from prism_planner.tasks.tuned import with_tuned_weights

log = logging.getLogger(__name__)

ERRANDS = ("put_down", "home")
WITHDRAWAL = 0.06  # m
SPOT_ROOM = 0.04  # m from obstacles
SPOTS = np.array(sorted((0.04 * (np.array([x, y, 12]) - 12) for x in range(25) for y in range(25)), key=np.linalg.norm))
SENT = "run_steps"  # the job of steps that were given to a running planner
FOOTPRINT = np.array([(0, 0, 0), *((np.cos(angle), np.sin(angle), 0) for angle in np.arange(8) * np.pi / 4)])
TRAVEL = Phase("travel", terms.TRAVEL, lambda now: Aim(), when.never, guided=True)  # stands in on a joint route
# The least weights of the collision costs. Tuning the paper's is part of its method, so that keeps its range.
COLLISION_COSTS = {terms.CLEARANCE.kind: terms.CLEARANCE.weight, paper.COLLISION.kind: paper.COLLISION.range[0]}


class Stages(Protocol):
    """The ways to do a job's steps. It lasts for one run of the job."""

    def first_undone(self, step: int, now: State) -> int:
        """From this one on. It may be one past the last."""

    def ways(self, step: int, now: State) -> Iterator[Choice | Fault | str | None]:
        """For the stage that begins at this step, the preferred first, among what else `Options` may hold."""

    def is_crowded(self, step: int) -> bool:
        """Whether it places an object where earlier steps have placed others."""

    def packings(self) -> Sequence[Floats]:
        """The ways to fill such places. There is none unless a step is crowded."""

    def pack(self, packing: Floats | None) -> None:
        """From now on fill them so, or with None in the first way."""

    def foresee(self, step: int, after: State) -> None:
        """Take note of how a step ends in the look through the whole job."""

    def missed(self, choice: Choice, phase: Phase, now: State, step: int) -> int:
        """Take note that a stage, which began at `step`, has failed in this phase. Returns the step to go on from."""


class Job(NamedTuple):
    """Phases to run, with their test of success.

    Attributes:
        prepare: Raises InputError if the job cannot begin. May return the goal, for a job that picks its own.
        succeeded: Judges the plant's true state, given the home angles.
        distance_to_go: m. With None, how far the tips are from the end of the running phase.
        choices: Among which the look-ahead picks, the preferred first.
        milestones: Judge as `succeeded` does, and must each have held, in turn, before it.
        stages: For a job of steps, whose `phases` then only list the terms that it may use.
        time_limit_s: If it is not the task's.
    """

    name: str
    phases: Sequence[Phase]
    prepare: Callable[[State, Reachability], Pose | None]
    succeeded: Callable[[Truth, Floats], bool]
    distance_to_go: Callable[[State], float] | None = lambda now: now.pose.distance(now.goal)
    choices: Callable[[State], list[Choice]] = lambda now: [Choice()]
    milestones: Sequence[Callable[[Truth, Floats], bool]] = ()
    stages: Callable[[LookAhead], Stages] | None = None
    time_limit_s: float | None = None


def jobs_of(task: TaskBase) -> dict[str, Job]:
    """By name: the task itself, `put_down` and `home`."""
    if own := task.own_jobs():
        return {job.name: job for job in (*own, _home(task))}
    phases = [] if task.needs_more_arms else task.paper_phases() if task.settings.paper_terms else task.phases()
    phases = with_tuned_weights(phases, type(task), task.settings)

    def prepare(now: State, reachability: Reachability) -> None:
        if task.needs_more_arms:
            raise InputError(task.needs_more_arms)
        if not now.holding.any() and abs(now.height) > RESTING:
            raise InputError(
                f"the {now.subject}'s pose puts it {now.height:.3f} m above the table, and nothing holds it"
            )
        # The first phase opens the grippers.
        if now.holding.any() and not (when.on_table(now, Aim()) or resumable(phases, now)):
            raise InputError(f"`{task.name}` cannot go on from this hold on the {now.subject}: run `put_down` first")

    *milestones, succeeded = task.judges()
    main = Job(task.name, [*map(made_safe, phases)], prepare, succeeded, choices=task.choices, milestones=milestones)
    return {job.name: job for job in (main, _put_down(task), _home(task))}


def made_safe(phase: Phase) -> Phase:
    """With the terms that it lacks, and a collision cost that no weight switches off. The paper's phases lack none."""
    needed = terms.TRAVEL if phase.by_joints else terms.ALWAYS
    kinds, names = {term.kind for term in phase.terms}, {term.name for term in phase.terms}
    lacking = [] if paper.COLLISION.kind in kinds else [term for term in needed if term.kind not in kinds]
    added = [replace(term, name=f"always_{term.name}") if term.name in names else term for term in lacking]
    whole = (replace(term, least=COLLISION_COSTS.get(term.kind, term.least)) for term in (*phase.terms, *added))
    return replace(phase, terms=tuple(whole))


def halt(held_by_both: bool) -> Phase:
    """Comes to rest wherever that is quickest, and keeps the grip. Any job may end in it."""
    return Phase(
        "halt", (terms.STILL, terms.CLEARANCE, *terms.RIGIDLY_TOGETHER * held_by_both), lambda now: Aim(), when.never
    )


def all_terms(jobs: Mapping[str, Job]) -> list[Term]:
    """Those of every phase, and of a halt, a joint route and a back-off."""
    return [
        *(term for job in jobs.values() for phase in (halt(True), TRAVEL, *job.phases) for term in phase.terms),
        *TOGETHER,
    ]


def terms_by_phase(jobs: Mapping[str, Job]) -> dict[str, dict[str, Term]]:
    """Phases of one name share their settings. The first of them gives a term's default, so the task's own does."""
    known: dict[str, dict[str, Term]] = {}
    for phase in (phase for job in jobs.values() for phase in job.phases):
        for term in phase.terms:
            known.setdefault(phase.name, {}).setdefault(term.name, term)
    return known


def check_weights(weights: Mapping[str, Mapping[str, float] | None], jobs: Mapping[str, Job]) -> None:
    """Raises InputError for a phase or term that none of the jobs has."""
    known = terms_by_phase(jobs)
    for name, given in weights.items():
        if name not in known:
            raise InputError(f"weights: {unknown('phase', name, known)}")
        for term, weight in (given or {}).items():
            if term not in known[name]:
                raise InputError(f"weights.{name}: {unknown('term', term, known[name])}")
            if weight < (least := known[name][term].least):
                log.warning("weights.%s.%s: %g counts as %g, the least for a collision cost", name, term, weight, least)


def _home(task: TaskBase) -> Job:
    def prepare(now: State, reachability: Reachability) -> None:
        if now.holding.any():
            raise InputError(f"`home` is refused while the arms hold the {now.subject}: run `put_down` first")

    def withdrawn(now: State) -> Aim:
        """Fingers that are around an object leave it best along their axes, unless something is behind them."""
        near = np.any([now.entry.near, *(each.near for each in now.entry.objects.values())], axis=0)
        return Aim(backed_off(now.entry.tools, WITHDRAWAL * near * (not now.choice.option)))

    def distance_to_go(now: State) -> float:
        return float(np.linalg.norm(now.tools.position - task.scene.tips(now.home).position, axis=1).max())

    withdraw = made_safe(Phase("withdraw", terms.REACH, withdrawn, when.tools_within(WITHDRAWAL / 3, 0.4)))
    phases, choices = (
        [withdraw, made_safe(moves.go_home("arrive", task))],
        [Choice(), Choice(option="stay")],
    )
    return Job("home", phases, prepare, task.at_home, distance_to_go, lambda now: choices)


def _put_down(task: TaskBase) -> Job:
    def prepare(now: State, reachability: Reachability) -> Pose:
        """The nearest clear spot on the table or a fixture below."""
        if not now.holding.any():
            raise InputError("`put_down` is refused: the arms hold nothing")
        rotation = now.pose.rotation
        if now.holding.sum() == 1:
            rotation = swing(now.tools.rotation[now.holding.argmax(), :, 2], (0, 0, -1)) @ rotation
        below = Pose(now.pose.position, task.scene.objects[now.subject].level(rotation))
        scene, positions = task.scene, below.position + SPOTS
        floors = scene.fixtures.floor_under(
            positions[:, None] + (scene.equipment.reach(now.subject) + 0.01) * FOOTPRINT
        )
        positions[:, 2] += floors[:, 0] - scene.objects[now.subject].shape.lowest(below)
        positions = positions[np.ptp(floors, axis=1) < 1e-3]  # not across an edge
        spots = Pose(positions, np.broadcast_to(below.rotation, (len(positions), 3, 3)))
        carried = MovingBody(now.holding, now.in_hand.inverse(), carried=True)
        room = np.minimum(reachability.room(carried, spots, now, np.zeros(len(positions))), SPOT_ROOM)
        if room.max(initial=0) < 0.01:
            raise InputError("`put_down` is refused: there is no clear spot on the table within reach")
        return spots.pick(room.argmax())

    def succeeded(truth: Truth, home: Floats) -> bool:
        return all(each.on_table and each.speed < 0.01 and each.tools_clear >= 0.1 for each in truth.objects.values())

    phases = moves.set_down(lambda now: now.goal, task.carry_terms, task.tool)
    return Job("put_down", [*map(made_safe, phases)], prepare, succeeded)
