"""Observations in, plans out. `Planner.step` is one whole cycle."""

import gc
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from prism_core import spline
from prism_core.errors import InputError
from prism_core.observation import ArmState, Observation, StampedPose
from prism_core.plan import Plan
from prism_core.pose import Floats, Pose
from prism_core.robot.tools import GripperState, GripperStatus
from prism_core.settings import Settings
from prism_core.settings.schema import unknown
from prism_core.settings.sections import PlannerSettings
from prism_core.spline import TICK
from prism_planner.costs import terms
from prism_planner.costs.objective import Objective
from prism_planner.estimate.estimator import Estimator
from prism_planner.estimate.obstacles import MOST_BOXES
from prism_planner.estimate.occupancy import OccupancyMap
from prism_planner.guide.evasion import evading
from prism_planner.guide.itinerary import Outlook
from prism_planner.guide.reachability import Reachability
from prism_planner.motion.braking import hard_stop
from prism_planner.motion.splicing import Splicer
from prism_planner.optimize.problem import Problem, Progress, Sampler
from prism_planner.optimize.search import Search
from prism_planner.rollout import backends
from prism_planner.rollout.simulator import COST_TIMES, Simulator
from prism_planner.scene.state import State
from prism_planner.status import Status
from prism_planner.tasks.execution import Execution, Step, halt_step
from prism_planner.tasks.jobs import ERRANDS, SENT, all_terms, check_weights, jobs_of
from prism_planner.tasks.registry import load_task
from prism_planner.tasks.task_base import TaskBase
from prism_planner.user_code import blamed

TO_COST_TIMES = spline.travel(np.eye(spline.POINTS), COST_TIMES)
BRISK = 0.3  # rad/s; from a slower motion, a search that stops each joint by itself hardly leaves the path


class Planner:
    """Plans a task, and `put_down` and `home` in its scene. It compiles when it is made, and never again.

    Attributes:
        first_job: The job that it was made for.
        layout: The starts, goal and obstacles of the settings, or of the seed where the settings leave them out.
        known: The same, without the obstacles if `camera.hides_obstacles`.
        survey: Tells which poses the arms can take.
        last_search: What `search` was last called with.
    """

    @blamed()
    def __init__(
        self,
        task: TaskBase | str,
        settings: Settings | None = None,
        backend: Callable[[mujoco.MjModel, PlannerSettings], backends.Backend] = backends.create,
    ) -> None:
        self.task = load_task(task, settings or Settings()) if isinstance(task, str) else task
        self.settings, self.jobs = self.task.settings, jobs_of(self.task)
        self.first_job = task if task in ERRANDS else self.task.name
        self.set_weights(self.settings.weights)
        self.task.layout(self.settings.seed)  # refuses a bad start or goal before the wait for the compiler
        # A user's task is compiled with every shared term, so that trying another one compiles nothing anew.
        self._objective = Objective([*terms.SHARED * self.task.source.endswith(".py"), *all_terms(self.jobs)])
        self._simulator = Simulator(self.task.scene)
        self.survey = Reachability(self.task.scene, self.task.limits)
        engine = backend(self._simulator.model, self.settings.planner)
        self.search = Search(self._simulator, engine, self._objective, self.settings.planner, self.task.limits)
        self.last_search: tuple[Sampler, Problem, Progress] | None = None
        self._progress: Progress
        self._compile()
        self.task.warm_up(self.layout)
        self.reset(self.settings.seed)

    @blamed()
    def step(self, observation: Observation, running: Plan | None = None, latency_periods: int | None = None) -> Plan:
        """The next plan. Its first `latency_periods` repeat the running plan, and cover the time to make it.

        Args:
            running: The plan that the arms really run. By default, the one that this planner made last.
            latency_periods: By default, that of the settings.

        Raises:
            InputError: If the job cannot begin from here, or its goal is out of reach. No new motion is planned.
        """
        began, job, splicer = time.perf_counter(), self._execution, self._splicer
        self._check_fits(observation)

        # 1. Continue the plan that is running.
        running, latency = running or splicer.assumed_running(observation), self.settings.planner.latency_periods
        anchor = splicer.anchor(running, round(observation.time / TICK), latency_periods or latency)

        # 2. Estimate the state, and check forces against travel, and joints against their commands.
        now = self._estimator.update(observation, running, *job.intent(observation))
        if not splicer.is_stop(anchor):
            job.watch(now)

        # 3. Choose the phase, once the job has been looked through. Waiting, and most of a halt, need no search.
        step = job.advance(now)
        if plan := self._halting(anchor, step) if step else splicer.splice(anchor, anchor.points):
            job.status = replace(job.status, plan_s=time.perf_counter() - began)
            return plan
        assert step

        # 4. Turn its aim into a target for each step of the horizon, and its terms into weights.
        problem = evading(self._problem(job, step, anchor), step.now, self.survey)

        # 5. Search: propose plans, project them onto the limits, roll them out, and keep the best valid one.
        self.last_search = self.search.sampler(anchor.latency_periods), problem, self._progress
        self._progress = best = self.search(*self.last_search)

        # 6. Splice it onto the running plan, and report.
        points = np.where(job.braced(step)[:, None], anchor.points, np.asarray(best.points))
        plan = splicer.splice(anchor, points, step.aim.grippers[: len(now.grippers)])
        costs = np.asarray(best.term_costs) * problem.weights
        job.status = replace(
            job.status,
            costs={term.name: float(costs[self._objective.slot(term)]) for term in step.phase.terms},
            invalid=int(np.asarray(best.invalid)),
            braking=not np.isfinite(np.asarray(best.cost)),
            rollout_s=self.search.rollout_seconds,
            plan_s=time.perf_counter() - began,
        )
        return plan

    @blamed()
    def check(self, observation: Observation) -> None:
        """Raises InputError, which names the fault, unless the whole job can be done from here. Nothing changes."""
        execution, now = self._rehearsal(self._job, observation)
        execution.check(now)

    @blamed()
    def check_goal(self, goal: Pose) -> None:
        """The same for a new goal, from the last step's state. It takes as long as it needs, so not in real time."""
        self._execution.check_goal(goal)

    def stop(self) -> None:
        """From the next step on, bring the arms to rest within the ordinary limits, keeping hold."""
        self._execution.stop()

    def brake(self, running: Plan, tick: int, latency_periods: int) -> Plan:
        """A plan that stops on the running plan's path. It needs no observation, for when there is none to trust."""
        self._execution.stop(at_once=True)
        self._execution.settle()
        return self._splicer.stop(self._splicer.anchor(running, tick, latency_periods))

    def begin(self, job: str) -> None:
        """Plan this job from the next step on: the task's name, `put_down` or `home`."""
        job = self.job_named(job)
        if job not in self.jobs:
            raise InputError(f"this planner was made for `{self.task.name}`: {unknown('task', job, self.jobs)}")
        self._execution = Execution(self.task, self.jobs[job], self.known, self._home, self._estimator, self.survey)
        self._job = job
        self._splicer.restart()

    def begin_steps(self, steps: Sequence[Any]) -> None:
        """The same for other steps on a step file's objects, as plain data. From then on, that job's name is SENT."""
        self.jobs = self.jobs | {SENT: self.task.job_for(steps)}
        self.begin(SENT)

    @blamed()
    def reset(self, seed: int) -> None:
        """Forget everything, and take this seed's layout and random numbers."""
        task = self.task
        self.layout, camera = task.layout(seed), self.settings.camera
        self.known = self.layout._replace(obstacles=()) if camera and camera.hides_obstacles else self.layout
        self._home = task.home(self.layout, self.survey)
        self._estimator = self._new_estimator()
        self._splicer = Splicer(task.limits, len(task.scene.robot.arms), self.settings.planner.keeps_limits)
        self._progress = self.search.initial(seed, self.settings.planner.rule_options)
        self.begin(self.first_job)

    def set_weights(self, weights: dict[str, dict[str, float] | None]) -> None:
        """Replace the weights that differ from the task's own: by phase, then by term."""
        check_weights(weights, self.jobs)
        self._weights = weights

    def retune(self, settings: Settings) -> None:
        """Take other weights, and other numbers for a built-in update rule. Nothing else of `settings` may differ."""
        self.set_weights(settings.weights)
        self.settings = self.settings.model_copy(update={"weights": settings.weights, "planner": settings.planner})

    @property
    def status(self) -> Status:
        """What the last step did."""
        return self._execution.status

    @property
    def believed(self) -> Mapping[str, Pose]:
        """Where the last step took each object to be."""
        return self._estimator.poses

    @property
    def time_limit(self) -> float:
        """Of the present job, s."""
        return self.jobs[self._job].time_limit_s or self.task.parameters.time_limit_s

    @property
    def home(self) -> Floats:
        """(joints,) the angles of the home pose."""
        return self._execution.home

    @property
    def backend(self) -> str:
        """The name of the engine that rolls plans out."""
        return self.search.backend.name

    @property
    def samples(self) -> Floats:
        """(n, joints, POINTS) a few of the plans that the last step tried."""
        return np.asarray(self._progress.fan)

    def tip_paths(self, plan: Plan, points: Floats) -> Floats:
        """(n × arms, steps, 3) where the tips would go under each of n sets of `points`, from the start of `plan`."""
        tips = self.task.scene.tips(plan.origin + TO_COST_TIMES @ points.mT)
        return tips.position.swapaxes(1, 2).reshape(-1, len(COST_TIMES), 3)

    def new_map(self) -> OccupancyMap:
        """Turns the clouds that the settings list into each observation's `occupancy`. It lasts until `reset`."""
        return OccupancyMap(self.task.scene, self.known, self.settings)

    def outlook(self) -> Outlook:
        """The grasps and the routes that have been chosen, for showing."""
        return self._execution.outlook()

    def job_named(self, name: str) -> str:
        """A user's task or step file also goes by its file."""
        return self.task.name if Path(name).suffix and Path(name).name == Path(self.task.source).name else name

    def resolved_settings(self, job: str) -> dict[str, Any]:
        """The settings as plain data, every default filled in. With `job` as the task they give this planner again."""
        scene = {} if job not in ERRANDS else {"scene": self.task.source}
        return self.settings.model_dump(mode="json") | {"task": self.task.parameters.model_dump(mode="json") | scene}

    def _halting(self, anchor: Plan, step: Step) -> Plan | None:
        """A halt keeps to the path that was checked. Only two arms with one object leave it, for their grip's sake."""
        job, splicer = self._execution, self._splicer
        if job.halting and (splicer.slow_enough(anchor) or job.status.blind):
            if not (plan := splicer.stop(anchor)).points.any():
                job.settle()
            return plan
        waits_at_speed = step.phase.name == "halt" and abs(step.now.velocity).max() > BRISK
        return splicer.slow_down(anchor) if (job.halting or waits_at_speed) and not step.now.held_by_both else None

    def _problem(self, job: Execution, step: Step, anchor: Plan) -> Problem:
        return Problem(
            anchor=anchor.points,
            brake=hard_stop(anchor.points, anchor.latency_periods, self.task.limits),
            origin=anchor.origin,
            periods=self._splicer.periods_until(anchor),
            start=self._simulator.start(step.now, step.aim.pusher),
            targets=job.targets(step, predicted=step.now.angles + TO_COST_TIMES @ anchor.points.T),
            weights=self._objective.weights(step.phase.terms, self._weights.get(step.phase.name) or {}),
            options=self.settings.planner.rule_options,
            by_contact=step.aim.pushed,
        )

    def _new_estimator(self) -> Estimator:
        return Estimator(self.task.scene, self.known, self.settings, self.task.squeeze_for, self.task.grasps_on)

    def _rehearsal(self, job: str, observation: Observation) -> tuple[Execution, State]:
        """A job that is apart from the running one, and its first state, for arms at rest."""
        self._check_fits(observation)
        estimator, rest = self._new_estimator(), Plan.rest(observation.arms.position, round(observation.time / TICK))
        execution = Execution(self.task, self.jobs[job], self.known, self._home, estimator, self.survey)
        return execution, estimator.update(observation, rest, *execution.intent(observation))

    def _check_fits(self, observation: Observation) -> None:
        robot, arms = self.task.scene.robot, observation.arms
        for what, values, count in ("joint", arms.position, robot.joints), ("wrench", arms.wrenches, len(robot.arms)):
            if len(values) != count:
                raise InputError(f"the observation's {what} count: expected {count}, received {len(values)}")
        if (seen := observation.occupancy) and (
            len(seen.times) != len(self.settings.clouds) or len(seen.boxes) > MOST_BOXES
        ):
            expected = f"{len(self.settings.clouds)} stamps, one for each of `clouds`, and {MOST_BOXES} boxes at most"
            raise InputError(f"the observation's occupancy: expected {expected}")

    def _compile(self) -> None:
        """Plan once from an imagined home, so that no real cycle waits for the compiler."""
        self.reset(self.settings.seed)
        scene, layout, count = self.task.scene, self.layout, len(self.task.scene.robot.arms)
        gripper = GripperState() if scene.tools.grip else GripperState(GripperStatus.EMPTY, 0.0)
        weight = scene.tools.weight(scene.flanges(self.home))
        arms = ArmState(self.home, 0 * self.home, np.hstack([weight, 0 * weight]), (gripper,) * count)
        poses = {**layout.starts, **{each.name: each.pose for each in layout.obstacles}}
        imagined = Observation(0.0, arms, {name: StampedPose(0.0, pose) for name, pose in poses.items()})
        job, now = self._rehearsal("home" if self.task.needs_more_arms else self.task.name, imagined)
        anchor = self._splicer.anchor(Plan.rest(self.home, 0), 0, self.settings.planner.latency_periods)
        problem, sampler = self._problem(job, halt_step(now), anchor), self.search.sampler(anchor.latency_periods)
        for by_contact in sorted({False, job.may_push(now)}, reverse=True):
            self.last_search = sampler, problem._replace(by_contact=by_contact), self._progress
            self.search(*self.last_search)
        self.survey.measure(self.home[None], now, now.pose)
        self.survey.trace(self.home[None], Pose(*(each[None] for each in now.tools)))
        # Otherwise the collector sweeps all that the compiler left behind, some time in mid-motion, for 200 ms.
        gc.unfreeze()  # or no earlier planner would ever be freed
        gc.collect()
        gc.freeze()
