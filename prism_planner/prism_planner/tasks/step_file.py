"""A job that is written as steps in a settings file. It starts from an empty table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import override

from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.robot.tools import HAND_E, PALM, RIGID, Tools
from prism_core.settings import Settings
from prism_core.settings.objects import Start
from prism_core.settings.schema import validate
from prism_core.settings.steps import Step
from prism_planner.guide import spots
from prism_planner.scene.described import bodies_of
from prism_planner.scene.objects import Body
from prism_planner.scene.scene import Layout
from prism_planner.scene.state import AWAY, ON_TABLE, Load
from prism_planner.tasks.fitness import check_palms, hardest_squeeze, palm_squeeze
from prism_planner.tasks.jobs import SENT, Job
from prism_planner.tasks.phase import Phase
from prism_planner.tasks.steps import holds, loads
from prism_planner.tasks.steps.job import job_of, put_down_job
from prism_planner.tasks.steps.judges import judges_of
from prism_planner.tasks.steps.listing import Listing
from prism_planner.tasks.task_base import SHARED_SPEED, Judge, TaskBase

SPARE_SECONDS, TRAVEL = 10.0, 4 * np.pi  # the time limit allows each move so many s, and a joint so many rad
MOVES = {"move": 1, "home": 1, "push": 8, "insert": 5}  # that a step counts as: any other, as 4
OWN_STEPS = "steps"  # the name of the task that is no more than its settings' steps
REDRAWS = 50
RESERVED, OWN_ENDS = (
    ("table", "world", "rider", "obstacle", "fixture", "goal"),
    ("_link", "_tool", "_pad", "_joint", "_a", "_b", "_tip"),
)
MOST_PARTS = 1000  # convex ones, of all objects together


class StepFile(TaskBase):
    """Its objects and its steps are the settings'."""

    carriers, has_goal, any_objects = 0, False, True

    def __init__(self, settings: Settings, source: str) -> None:
        assert settings.steps
        self._steps, self.name = settings.steps, Path(source).name
        # Beside a palm, a gripper is kept shut, as in any task that presses.
        types = {arm.tool.type for arm in settings.cell.arms}
        self.tool = next((each for each in (RIGID, PALM) if each.type in types), HAND_E)
        super().__init__(settings)
        self.source, self._kept = source, dict[Any, Any]()
        self.parameters = self.parameters.model_copy(update={"time_limit_s": self._time_limit(self._steps)})

    def _time_limit(self, steps: Sequence[Step]) -> float:
        if self.settings.task.get("time_limit_s") is not None:
            return self.parameters.time_limit_s
        seconds = SPARE_SECONDS + TRAVEL / min(self.limits.rates[0].min(), 2 * self.limits.tool_speed)
        return float(min(3600, round(SPARE_SECONDS + sum(MOVES.get(step.kind, 4) for step in steps) * seconds)))

    @override
    def tools(self) -> Tools:
        cell, named = self.settings.cell, {}
        together = any(getattr(step.given, "arms", None) == "both" for step in self._steps)
        for side, arm in zip(cell.sides, cell.arms, strict=True):
            named[side] = arm.model_copy(
                update={"tool": arm.tool.model_copy(update={"type": arm.tool.type or HAND_E.type})}
            )
        tools = cell.model_copy(update=named).tools(self.tool)
        return (
            replace(tools, each=tuple(replace(tool, speed=SHARED_SPEED) for tool in tools.each)) if together else tools
        )

    @override
    def objects(self) -> Mapping[str, Body]:
        bodies, fixtures = dict[str, Body](), [each.name for each in self.settings.cell.fixtures]
        for name, given in self.settings.objects.items():
            if not (given and given.described):
                continue
            if not (name.isascii() and name.isidentifier() and name[0] != "_" and len(name) <= 64):
                raise InputError(f"objects.{name}: a name is up to 64 of A-Z, a-z, 0-9 and _, a letter first")
            if name in (*fixtures, *RESERVED) or (name.startswith(("left_", "right_")) and name.endswith(OWN_ENDS)):
                raise InputError(f"objects.{name}: the cell has something of that name already")
            bodies |= bodies_of(name, given)
        if (count := sum(len(body.parts) for body in bodies.values())) > MOST_PARTS:
            raise InputError(f"objects: they have {count} convex parts together, and {MOST_PARTS} is the most")
        return bodies

    @override
    def layout(self, seed: int) -> Layout:
        """An object with no `start` has none to give: real arms need none, and simulation says so."""
        rng, scene, poses = np.random.default_rng([seed, 0]), self.scene, dict[str, Pose]()
        roots = [name for name, body in scene.objects.items() if not body.joint]
        for number, name in enumerate(sorted(roots, key=lambda name: not scene.objects[name].fixed)):
            start = self.settings.pose_source(name).start
            poses |= scene.with_links(
                {name: self._drawn(name, start, poses, rng) if start else Pose.at((3 * number, AWAY, 0))}
            )
        return Layout({name: poses[name] for name in scene.objects}, Pose.at(), self.settings.obstacles or ())

    def _drawn(self, name: str, start: Start, poses: dict[str, Pose], rng: np.random.Generator) -> Pose:
        scene, body = self.scene, self.scene.objects[name]
        things = [spots.Thing(other, scene.objects[other].shape, at) for other, at in poses.items()]
        things += [spots.Thing(each.name, each.compound, each.pose) for each in scene.cell.fixtures]
        things += [
            spots.Thing(each.name, each.compound, each.pose)
            for each in self.settings.obstacles or ()
            if not self.settings.tracks(each)
        ]
        drawn, problem = any(start.spread) or start.yaw_spread_deg, ""
        for _ in range(REDRAWS if drawn else 1):
            x, y, yaw = rng.uniform(-1, 1, 3) * (*start.spread, np.radians(start.yaw_spread_deg))
            rotation = Pose.at(yaw=yaw).rotation @ (start.rotation if body.fixed else body.level(start.rotation))
            pose = Pose(np.add([*start.xyz, 0][:3], (x, y, 0)), rotation)
            if len(start.xyz) == 2:  # where it is drawn, it does not land on another that happens to be there
                pose = scene.dropped(
                    name,
                    pose.position,
                    rotation,
                    {n: at for n, at in poses.items() if not drawn or scene.objects[n].mounted},
                )
            if body.fixed:
                return pose
            height = scene.support(pose, name, poses, exact=len(start.xyz) == 3)[0]
            if height < -ON_TABLE:
                problem = f"there it is inside what it stands on, and would rest at z = {pose.position[2] - height:.3f}"
            elif thing := spots.in_the_way(
                body.shape, pose.shifted((0, 0, 0.004 - height)), things, 0.003 * bool(drawn) - 0.001
            ):
                problem = f"there it is inside the {thing}"
            else:
                return pose.shifted((0, 0, -height))
        raise InputError(f"objects.{name}.start: {problem}")

    @override
    def check(self) -> None:
        for key in ("start", "goal"):
            if getattr(self.parameters, key):
                raise InputError(f"task.{key}: a step file has no payload, and its steps say where things go")
        self._listing = self._listed(self._steps)

    def _listed(self, steps: Sequence[Step]) -> Listing:
        listing = Listing(steps, self.scene, self.limits)
        for index, step in enumerate(steps):
            if not self.scene.tools.grip and not step.push and (name := listing.subject(index)):
                check_palms(self.scene, name, self.squeeze_for(name, None), self.settings)
        return listing

    @override
    def job_for(self, steps: Sequence[Any]) -> Job:
        given = validate(Settings, {"steps": steps}).steps or ()
        return job_of(SENT, self, self._listed(given), self._kept)._replace(time_limit_s=self._time_limit(given))

    @override
    def check_goal_in(self, layout: Layout, goal: Pose) -> None:
        if goal is not layout.goal:
            raise InputError(f"`{self.name}` takes no goal: its steps say where things go")

    @override
    def squeeze_for(self, name: str, load: Load | None) -> float:
        body = self.scene.objects[name]
        mass = loads.weighed(body, load).most
        wanted = palm_squeeze(body, 2, self.settings, mass)
        return self.parameters.squeeze_n or min(wanted, hardest_squeeze(body, self.settings, name))

    @override
    def own_jobs(self) -> Sequence[Job]:
        return job_of(self.name, self, self._listing, self._kept), put_down_job(self, self._kept)

    @override
    def warm_up(self, layout: Layout) -> None:
        for shape in (
            *(each.shape for each in self.scene.objects.values()),
            *(each.compound for each in self.scene.cell.fixtures),
        ):
            _ = shape.sparse, shape.outline
        for index, step in enumerate(self._steps):
            if not step.push and (name := self._listing.subject(index)):
                holds.keep_library(self, self._kept, name, layout.starts[name].rotation)

    @override
    def phases(self) -> Sequence[Phase]:
        return self.own_jobs()[0].phases

    @override
    def judges(self) -> Sequence[Judge]:
        return judges_of(self, self._listing)
