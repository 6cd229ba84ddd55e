"""Tries each part of a user's task, so that a wrong return value is reported where it was written."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from prism_core.pose import Pose
from prism_core.robot.robot import SIDES
from prism_core.robot.tools import Tool
from prism_core.settings import Settings
from prism_core.settings.shapes import Geom, Obstacle, Shape
from prism_planner.costs.objective import Term
from prism_planner.scene.objects import Body
from prism_planner.scene.truth import ObjectTruth, Truth
from prism_planner.tasks.jobs import ERRANDS
from prism_planner.tasks.phase import Phase
from prism_planner.tasks.task import Region, Task
from prism_planner.user_code import blamed, mistake


def vetted(kind: type[Task], settings: Settings) -> Task:
    """The task. Raises InputError, which names the file and line of what is wrong."""
    if inspect.isabstract(kind):
        raise mistake(kind, f"{kind.__name__} must define {', '.join(sorted(kind.__abstractmethods__))}")
    if not isinstance(getattr(kind, "tool", None), Tool):
        raise mistake(kind, f"{kind.__name__} must set `tool` to PALM, HAND_E or ROBOTIQ_2F85")
    if not isinstance(kind.name, str) or kind.name in ERRANDS:
        raise mistake(kind, f"a task cannot be named {kind.name!r}")

    def expect(member: str, value: Any, wanted: str, test: Callable[[Any], bool]) -> Any:
        if not test(value):
            raise mistake(getattr(kind, member, kind), f"`{member}` must give {wanted}, and gave {value!r:.80}")
        return value

    with blamed():
        task, rng = kind.__new__(kind), np.random.default_rng(0)
        try:
            kind.__init__(task, settings)
        finally:  # the constructor trips over a wrong payload
            if hasattr(task, "parameters"):
                expect("payload", task.payload(), "a Payload of shapes, with ranges of mass and friction", _is_body)
                expect("objects", task.objects(), "a dict of them, by names of letters, digits and _", _are_bodies)
        if task.needs_more_arms:
            return task
        others = {*task.scene.objects} - {task.scene.first}
        wanted = f"a Region for each of {sorted(others)}"
        expect("other_starts", task.other_starts(rng), wanted, lambda given: others == {*given} and _regions(given))
        start = expect("start_region", task.start_region(rng), "a Region", _is_region).draw(rng)
        goal = expect("goal_region", task.goal_region(start), "a Region", _is_region).draw(rng)
        expect("obstacles", task.obstacles(rng), "a list of obstacles", lambda given: _all_are(given, Obstacle))
        for member in ("home_tools", "grasps"):
            expect(
                member, getattr(task, member), "a Pose for each tool, as a property", partial(_is_for_each_tool, task)
            )
        phases = expect("phases", task.phases(), "a list of Phase", lambda given: given and _all_are(given, Phase))
        resting = ObjectTruth(start, 0.0, True, frozenset(), tools_clear=1.0, passed=False, rider_on=True)
        truth = Truth(np.zeros(task.scene.robot.joints), dict.fromkeys(task.scene.objects, resting), goal)
        expect("succeeded", task.succeeded(truth), "True or False", lambda given: isinstance(given, bool | np.bool))
    for phase in phases:
        if flaw := _flaw(phase, [each.name for each in phases], [*task.scene.objects]):
            raise mistake(kind.phases, f"the phase `{phase.name}` {flaw}")
    return task


def _flaw(phase: Phase, names: Sequence[str], objects: Sequence[str]) -> str | None:
    if phase.about not in (None, *objects):
        return f"is about `{phase.about}`, which is none of the `objects`"
    if not (phase.terms and _all_are(phase.terms, Term)):
        return "needs a list of Term"
    if not all(map(callable, (phase.aim, phase.until, phase.dropped, phase.missed, phase.resumes))):
        return "needs functions as its aim and conditions"
    if phase.retry_from not in (None, *names):
        return f"retries from `{phase.retry_from}`, which is no phase"
    if not all(name.isidentifier() for name in (phase.name, *(term.name for term in phase.terms))):
        return "and its terms need names of letters, digits and underscores, since they become ROS parameters"
    return "has two terms of one name" if len({term.name for term in phase.terms}) < len(phase.terms) else None


def _all_are(given: Any, kind: Any) -> bool:
    return isinstance(given, list | tuple) and all(isinstance(each, kind) for each in given)


def _is_body(given: Any) -> bool:
    if not (isinstance(given, Body) and given.parts and _all_are(given.parts, Shape | Geom)):
        return False
    return all(np.shape(each) == (2,) and 0 < each[0] <= each[1] for each in (given.mass, given.friction))


def _are_bodies(given: Any) -> bool:
    named = isinstance(given, dict) and all(isinstance(name, str) and name.isidentifier() for name in given)
    return bool(named and given and all(map(_is_body, given.values())))


def _regions(given: Any) -> bool:
    return all(map(_is_region, given.values()))


def _is_region(given: Any) -> bool:
    return isinstance(given, Region) and [np.shape(each) for each in given] == [(3,), (3,), (2,)]


def _is_for_each_tool(task: Task, given: Any) -> bool:
    return isinstance(given, Pose) and np.shape(given.position) in ((len(task.scene.robot.arms), 3), (len(SIDES), 3))
