"""Observations in, plans out."""

import gc
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from prism_core import spline
from prism_core.errors import InputError
from prism_core.limits import Limits
from prism_core.observation import ArmState, Observation, StampedPose
from prism_core.plan import Plan
from prism_core.pose import Floats
from prism_core.robot.tools import GripperCommand, GripperState, GripperStatus
from prism_core.safety.supervisor import MAX_TRACKING_ERROR, REST_SPEED
from prism_core.settings import Settings
from prism_core.settings.schema import unknown
from prism_core.settings.sections import PlannerSettings
from prism_core.spline import TICK, TICKS_PER_PERIOD
from prism_planner.costs.objective import Objective
from prism_planner.director import Direction, Director
from prism_planner.estimate.delay import MAX_DELAY
from prism_planner.guide.reachability import Reachability
from prism_planner.motion.braking import exact_stop, hard_stop
from prism_planner.motion.filters import Filter
from prism_planner.motion.projection import Projection
from prism_planner.optimize.problem import Problem, Progress, Sampler
from prism_planner.optimize.search import Search
from prism_planner.rollout import backends
from prism_planner.rollout.simulator import COST_TIMES, Simulator
from prism_planner.status import Status
from prism_planner.tasks.force_guard import TOGETHER
from prism_planner.tasks.jobs import ERRANDS, check_weights, halt, jobs_of
from prism_planner.tasks.registry import TASKS, load_task
from prism_planner.tasks.task import Task
from prism_planner.user_code import blamed

LAST_BRAKING = 0.25  # s
TO_COST_TIMES = spline.travel(np.eye(spline.POINTS), COST_TIMES)
KEEP = (GripperCommand.KEEP, GripperCommand.KEEP)


class Planner:
    """Plans a task, and `put_down` and `home` in its scene. It compiles when it is made, and never again.

    Attributes:
        last_search: What `search` was last called with.
        first_job: The job that it was made for.
        layout: The start, goal and obstacles of the settings, or of the seed where the settings leave them out.
    """

    @blamed()
    def __init__(
        self,
        task: Task | str,
        settings: Settings | None = None,
        backend: Callable[[mujoco.MjModel, PlannerSettings], backends.Backend] = backends.create,
    ) -> None:
        self.task = load_task(task, settings or Settings()) if isinstance(task, str) else task
        self.settings, self.jobs = self.task.settings, jobs_of(self.task)
        self.first_job = task if task in ERRANDS else self.task.name
        self._limits = Limits.of(self.settings)
        self.set_weights(self.settings.weights)
        self.task.layout(self.settings.seed)  # refuses a bad start or goal before the wait for the compiler
        phases = [halt(True), *(phase for job in self.jobs.values() for phase in job.phases)]
        self._objective = Objective([*(term for phase in phases for term in phase.terms), *TOGETHER])
        self._simulator, self.survey = Simulator(self.task.scene), Reachability(self.task.scene, self._limits)
        identity = self.task.scene.identity if type(self.task) in TASKS.values() else None  # users' code may change
        self.search = Search(
            self._simulator,
            backend(self._simulator.model, self.settings.planner),
            self._objective,
            self.settings.planner,
            identity,
        )
        self._samplers: dict[int, Sampler] = {}
        self._options = self.settings.planner.rule_options
        self.last_search: tuple[Sampler, Problem, Progress] | None = None
        self._compile()
        self.reset(self.settings.seed)

    @property
    def backend(self) -> str:
        return self.search.backend.name

    @property
    def home(self) -> Floats:
        """(12,) the joint angles of the home pose."""
        return self._director.home

    @property
    def samples(self) -> Floats:
        """(n, 12, POINTS) a few of the plans that the last step tried."""
        return np.asarray(self._progress.fan)

    def tip_paths(self, plan: Plan, points: Floats) -> Floats:
        """(2 n, steps, 3) where both tips would go under each of n sets of `points`, from the start of `plan`."""
        tips = self.task.scene.tips(plan.origin + TO_COST_TIMES @ points.mT)
        return tips.position.swapaxes(1, 2).reshape(-1, len(COST_TIMES), 3)

    def resolved_settings(self, job: str) -> dict[str, Any]:
        """The settings as plain data, every default filled in. With `job` as the task they give this planner again."""
        scene = {} if job not in ERRANDS else {"scene": self.task.source}
        return self.settings.model_dump(mode="json") | {"task": self.task.parameters.model_dump(mode="json") | scene}

    @blamed()
    def reset(self, seed: int) -> None:
        """Forget everything, and take this seed's layout and random numbers."""
        self.layout = self.task.layout(seed)
        self._director = Director(self.task, self.layout, self.survey, self.jobs[self.first_job])
        self._progress = self.search.initial(seed, self._options)
        self._last: Plan | None = None
        self.begin(self.first_job)

    def begin(self, job: str) -> None:
        """Plan this job from the next step on: the task's name, `put_down` or `home`."""
        job = self.job_named(job)
        if job not in self.jobs:
            raise InputError(f"this planner was made for `{self.task.name}`: {unknown('task', job, self.jobs)}")
        self._director.begin(self.jobs[job])
        self._stopping, self._backing_off, self._halting_periods = False, False, 0
        self._stop_ids: set[int] = set()
        self.status = Status()

    def job_named(self, name: str) -> str:
        """A user's task also goes by its file."""
        return self.task.name if name.endswith(".py") and Path(name).name == Path(self.task.source).name else name

    def stop(self) -> None:
        """From the next step on, bring the arms to rest within the ordinary limits, keeping hold of the payload."""
        self._stopping = True

    def set_weights(self, weights: dict[str, dict[str, float] | None]) -> None:
        """Replace the weights that differ from the task's own: by phase, then by term."""
        check_weights(weights, self.jobs)
        self._weights = weights

    def retune(self, settings: Settings) -> None:
        """Take other weights, and other numbers for a built-in update rule. Nothing else of `settings` may differ."""
        self.set_weights(settings.weights)
        self.settings, self._options = (
            self.settings.model_copy(update={"weights": settings.weights, "planner": settings.planner}),
            settings.planner.rule_options,
        )

    @blamed()
    def step(self, observation: Observation, running: Plan | None = None, latency_periods: int | None = None) -> Plan:
        """The next plan. Its first `latency_periods` repeat the running plan, and cover the time to make it.

        Args:
            running: The plan that the arms really run. By default, the one that this planner made last.
            latency_periods: By default, that of the settings.

        Raises:
            InputError: If the job cannot begin from here, or its goal is out of reach. No new motion is planned.
        """
        began, latency = time.perf_counter(), latency_periods or self.settings.planner.latency_periods
        running, tick = running or self._assumed_running(observation), round(observation.time / TICK)
        anchor = running.from_tick(tick)
        now = self._director.observe(observation, running, anchor)
        predicted = now.angles + TO_COST_TIMES @ anchor.points.T

        if not (self.status.fault or running.id in self._stop_ids) and (fault := self._director.fault(now)):
            self._stopping, self._backing_off = True, self._director.back_off(now, fault)
            self.status = replace(self.status, done=False, fault=fault)
        if self._backing_off:
            direction = self._director.direct(now, predicted)
            self.status = replace(self.status, phase=direction.phase.name)
            self._backing_off = not (direction.done or direction.failure)
        elif not self._stopping:
            self._director.check(now)
            direction = self._director.direct(now, predicted)
            distance, failure = self._director.job.distance_to_go(direction.now), direction.failure
            self.status = Status(direction.phase.name, direction.done, failure, distance, fault=failure)
            self._stopping = failure is not None
        halting = self._stopping and not self._backing_off
        self._halting_periods += latency * halting
        # The optimiser slows the arms down with the grip kept, but never quite to zero. An exact stop does the rest.
        if halting and (
            running.id in self._stop_ids
            or self.status.blind
            or self._halting_periods > spline.SEGMENTS
            or exact_stop(anchor.points, latency, self._limits, LAST_BRAKING) is not None
        ):
            plan = self._stop_on_path(running, tick, latency)
            if not plan.points.any():
                self.status = replace(self.status, failure=self.status.fault)
        else:
            if halting:
                direction = self._director.halt(now, predicted)
            plan = replace(self._successor(anchor, latency), grippers=direction.grippers)
            self._last = plan = self._continued(plan, self._optimise(plan, direction))
        self.status = replace(self.status, plan_s=time.perf_counter() - began)
        return plan

    def brake(self, running: Plan, tick: int, latency_periods: int) -> Plan:
        """A plan that stops on the running plan's path. It needs no observation, for when there is none to trust."""
        self._stopping, self._backing_off = True, False
        self.status = replace(self.status, failure=self.status.fault)
        return self._stop_on_path(running, tick, latency_periods)

    def _stop_on_path(self, running: Plan, tick: int, latency_periods: int) -> Plan:
        plan = self._successor(running.from_tick(tick), latency_periods)
        # Where the limits leave no room to slow down yet, the running plan goes on. It ends at rest too.
        if running.id in self._stop_ids:
            self._stop_ids.add(plan.id)
        elif (points := exact_stop(plan.points, latency_periods, self._limits)) is not None:
            plan = self._continued(plan, points)
            self._stop_ids.add(plan.id)
        self._last = plan
        return plan

    def _successor(self, running: Plan, latency_periods: int) -> Plan:
        """The same motion under the next id."""
        number = max(running.id, self._last.id if self._last else 0) + 1
        return replace(running, latency_periods=latency_periods, id=number, parent=running.id, grippers=KEEP)

    def _assumed_running(self, observation: Observation) -> Plan:
        arms, tick, last = observation.arms, round(observation.time / TICK), self._last
        if last and last.first_tick <= tick < last.last_tick:
            off = arms.position - last.position(observation.time)
            if abs(off).max() <= MAX_TRACKING_ERROR + MAX_DELAY * abs(arms.velocity).max():
                return last
            self._director.tracking.restart()  # a slow drift: a quick one is a fault by now
            return replace(last, origin=last.origin + off)
        if breach := self._limits.position_breach(arms.position):
            raise InputError(f"cannot start: {breach}")
        if abs(arms.velocity).max() > REST_SPEED:
            raise InputError(f"cannot start: a joint moves at {abs(arms.velocity).max():.2f} rad/s under no known plan")
        if last and tick >= last.last_tick and abs(arms.position - last.position(observation.time)).max() < 1e-3:
            return last
        return Plan.rest(arms.position, tick)

    def _optimise(self, anchor: Plan, direction: Direction) -> Floats:
        phase = direction.phase
        weights = self._objective.weights(phase.terms, self._weights.get(phase.name) or {})
        periods = (anchor.first_tick - self._last.first_tick) // TICKS_PER_PERIOD if self._last else 0
        problem = Problem(
            anchor=anchor.points,
            brake=hard_stop(anchor.points, anchor.latency_periods, self._limits),
            origin=anchor.origin,
            periods=min(max(periods, 0), spline.POINTS),
            start=self._simulator.start(direction.now),
            targets=direction.targets,
            weights=weights,
            options=self._options,
            by_contact=direction.by_contact,
        )
        self.last_search = self._sampler(anchor.latency_periods), problem, self._progress
        self._progress = best = self.search(*self.last_search)
        costs = np.asarray(best.term_costs) * weights
        self.status = replace(
            self.status,
            costs={term.name: float(costs[self._objective.slot(term)]) for term in phase.terms},
            invalid=int(np.asarray(best.invalid)),
            braking=not np.isfinite(np.asarray(best.cost)),
            rollout_s=self.search.rollout_seconds,
        )
        return np.asarray(best.points)

    def _continued(self, anchor: Plan, points: Floats) -> Plan:
        """The search works in single precision. What is sent is exact where it must be, and checked in double."""
        committed = anchor.latency_periods + 2
        plan = replace(anchor, points=np.hstack([anchor.points[:, :committed], points[:, committed:]]))
        return anchor if self.settings.planner.keeps_limits and self._limits.plan_breach(plan) else plan

    def _sampler(self, latency_periods: int) -> Sampler:
        if latency_periods not in self._samplers:
            settings = self.settings.planner
            self._samplers[latency_periods] = (
                Projection.factorise(self._limits, latency_periods)
                if settings.keeps_limits
                else Filter.design(settings, latency_periods)
            )
        return self._samplers[latency_periods]

    def _compile(self) -> None:
        """Plan once from an imagined home, so that no real cycle waits for the compiler."""
        self.reset(self.settings.seed)
        poses = {"payload": self.layout.start} | {each.name: each.pose for each in self.layout.obstacles}
        grippers = (GripperState() if self.task.scene.tools.grip else GripperState(GripperStatus.EMPTY, 0.0),) * 2
        arms = ArmState(self.home, np.zeros(12), np.zeros((2, 6)), grippers)
        self.begin(self.task.name)
        objects = {name: StampedPose(0.0, pose) for name, pose in poses.items()}
        self.step(Observation(0.0, arms, objects))
        if self.last_search and type(self.task) not in TASKS.values():  # no built-in task leaves anything to contact
            sampler, problem, progress = self.last_search
            self.search(sampler, problem._replace(by_contact=not problem.by_contact), progress)
        # Otherwise the collector sweeps all that the compiler left behind, some time in mid-motion, for 200 ms.
        gc.collect()
        gc.freeze()
