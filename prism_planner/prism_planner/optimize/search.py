"""One planning cycle's numerical work: propose, project, roll out, score, update."""

import time
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from prism_core import spline
from prism_core.limits import Limits
from prism_core.pose import Array
from prism_core.settings.sections import PlannerSettings
from prism_planner.compiled import Compiled
from prism_planner.costs.objective import Objective
from prism_planner.motion.filters import Filter
from prism_planner.motion.projection import Projection
from prism_planner.optimize import linearised, validity
from prism_planner.optimize.packing import Packing, pack
from prism_planner.optimize.problem import Problem, Progress, Sampler
from prism_planner.optimize.rule import Rule, Scored
from prism_planner.optimize.rules import built_in, load_rule
from prism_planner.optimize.shaped import ShapedMppi
from prism_planner.rollout.backends import Backend, Readings
from prism_planner.rollout.simulator import COSTED, Rollouts, Simulator
from prism_planner.runtime import full_precision
from prism_planner.user_code import mistake

FAN = 8
CHECKED = 12  # of a large batch, the cheapest so many are checked at every step
SHAPED_ITERATIONS = 8  # of ADMM: the shaped covariance knows the limits, so the samples that count are near them
RESERVED = 2  # samples of each iteration that are not the rule's: the best plan so far, and a stop


class Scores(NamedTuple):
    """Of one batch: `term_costs` (samples, terms) unweighted, and `cost` (samples,), infinite where invalid.

    Only those that are `checked` (samples,) at every step may be sent.
    """

    term_costs: Array
    cost: Array
    rows: Array
    stable: Array
    checked: Array


class Search:
    """Pure stages. MJX fuses with them into one program; the CPU back end runs between a few.

    Attributes:
        rollout_seconds: The physics' share of the last cycle. Under MJX, the whole fused step.
    """

    def __init__(
        self,
        simulator: Simulator,
        backend: Backend,
        objective: Objective,
        settings: PlannerSettings,
        limits: Limits,
    ) -> None:
        self.model, self.backend, self._settings, self._limits = simulator.model, backend, settings, limits
        self._simulator, self._objective, self._iterations = simulator, objective, settings.iterations
        self._joints, self._samplers = len(limits.lower), dict[int, Sampler]()
        self._make_rule = built_in(settings, settings.samples - RESERVED, self._joints)
        self.rule = load_rule(settings, settings.samples - RESERVED, self._joints)
        identity = simulator.identity if objective.built_in else None
        self.stages = len(self.rule.batches)
        self._first_judged = int(self.stages > 1 and getattr(self.rule, "probing", False))
        fixed = settings.rule_section, settings.samples, settings.sampler, settings.white_noise, settings.iterations
        name = identity and self._make_rule and f"{identity}{objective}{fixed}"
        self._advance = Compiled(self._between_rollouts, name)
        self.fused = jax.jit(full_precision(self._fused), static_argnums=0)
        self._always_physics = settings.physics == "always"
        if settings.optimizer == "gauss-newton" and settings.keeps_limits:
            self._by_geometry = Compiled(self._linearised, identity and f"{identity}{objective}{settings.iterations}")
        else:
            self._by_geometry = Compiled(self._sampled, name)
        self.rollout_seconds = 0.0

    def sampler(self, latency_periods: int) -> Sampler:
        """What makes raw plans continue the running one: the projection, or a baseline's filter."""
        if latency_periods not in self._samplers:
            self._samplers[latency_periods] = (
                Projection.factorise(self._limits, latency_periods)
                if self._settings.keeps_limits
                else Filter.design(self._settings, latency_periods)
            )
        return self._samplers[latency_periods]

    def initial(self, seed: int, options: Mapping[str, float]) -> Progress:
        """Before the first cycle."""
        points = np.zeros((self._joints, spline.POINTS), np.float32)
        term_costs = np.zeros(len(self._objective), np.float32)
        key, state = np.array([0, seed], np.uint32), self._rule_with(options).initial()
        fan = np.zeros((FAN, *points.shape), np.float32)
        return jax.device_put(Progress(points, np.float32(0), term_costs, np.int32(0), fan, state, key))

    def __call__(self, sampler: Sampler, problem: Problem, last: Progress) -> Progress:
        """One cycle's search, by geometry where no contact decides, and otherwise through the physics."""
        packing, packed = pack(problem)
        by_geometry = not (self._always_physics or problem.by_contact)
        if by_geometry or self.backend.traceable:
            whole = self._by_geometry if by_geometry else self.fused
            began, progress = time.perf_counter(), jax.block_until_ready(whole(packing, sampler, packed, last))
            self.rollout_seconds = time.perf_counter() - began
            return progress
        stages, self.rollout_seconds = [*range(self.stages)] * self._iterations, 0.0
        progress, points, readings = last, None, None
        for done, coming in zip([None, *stages], [*stages, None], strict=True):
            progress, points, controls = self._advance(
                (packing, done, coming), sampler, packed, progress, points, readings
            )
            if coming is not None:
                controls = np.asarray(controls)  # waits for JAX, which must not count as physics
                began = time.perf_counter()
                readings = self.backend(problem.start.qpos, problem.start.qvel, controls)
                self.rollout_seconds += time.perf_counter() - began
        return progress

    def _linearised(self, packing: Packing, projection: Projection, packed: Array, last: Progress) -> Progress:
        problem = packing.unpack(packed)
        improve = partial(linearised.improve, self._simulator, self._objective, projection, problem)
        return jax.lax.fori_loop(0, self._iterations, lambda _, progress: improve(progress), self.begin(problem, last))

    def _fused(self, packing: Packing, sampler: Sampler, packed: Array, last: Progress) -> Progress:
        return self._iterated(self.backend, packing, sampler, packed, last)

    def _sampled(self, packing: Packing, sampler: Sampler, packed: Array, last: Progress) -> Progress:
        return self._iterated(None, packing, sampler, packed, last)

    def _between_rollouts(
        self, where: tuple[Packing, int | None, int | None], sampler: Sampler, packed: Array, progress: Progress,
        points: Array, readings: Readings,
    ) -> tuple[Progress, Array, Array]:  # fmt: skip
        """Learn from the stage that is done, and propose for the coming one."""
        packing, done, coming = where
        problem = packing.unpack(packed)
        if done is None:
            progress = self.begin(problem, progress)
        else:
            scores = self.score(done, sampler, problem, points, readings)
            progress = self.update(done, problem, progress, points, scores)
        if coming is None:
            return progress, None, None
        points = self.project(coming, sampler, problem, progress, self.sample(coming, sampler, problem, progress))
        return progress, points, self._simulator.controls(problem.start, points)

    def _iterated(
        self, physics: Backend | None, packing: Packing, sampler: Sampler, packed: Array, last: Progress
    ) -> Progress:
        problem = packing.unpack(packed)

        def iterate(_: Array, progress: Progress) -> Progress:
            for stage in range(self.stages):
                points = self.project(stage, sampler, problem, progress, self.sample(stage, sampler, problem, progress))
                start = problem.start
                readings = physics(start.qpos, start.qvel, self._simulator.controls(start, points)) if physics else None
                scores = self.score(stage, sampler, problem, points, readings)
                progress = self.update(stage, problem, progress, points, scores)
            return progress

        return jax.lax.fori_loop(0, self._iterations, iterate, self.begin(problem, last))

    def begin(self, problem: Problem, last: Progress) -> Progress:
        """A cycle starts from the running plan."""
        state = self._rule_with(problem.options).shift(last.state, jnp.int32(problem.periods))
        return last._replace(points=problem.anchor, cost=jnp.float32(jnp.inf), invalid=jnp.int32(0), state=state)

    def sample(self, stage: int, sampler: Sampler, problem: Problem, progress: Progress) -> Array:
        """The rule's raw plans for a stage, (batch, joints, POINTS)."""
        rule = self._rule_with(problem.options)
        if isinstance(rule, ShapedMppi):
            assert isinstance(sampler, Projection)
            _, shape_key, noise_key = jax.random.split(progress.key, 3)
            mean = sampler(progress.state[None], problem.anchor, problem.origin)[0]
            model = linearised.quadratic(self._simulator, self._objective, sampler, problem, mean, shape_key)
            return rule.propose(model, noise_key)
        raw = rule.propose(stage, progress.state, progress.points, sampler.free, progress.key)
        if np.shape(raw) != (shape := (rule.batches[stage], self._joints, spline.POINTS)):
            raise mistake(rule.propose, f"`propose` must give the shape {shape}, and gave {np.shape(raw)}")
        return raw

    def project(self, stage: int, sampler: Sampler, problem: Problem, progress: Progress, raw: Array) -> Array:
        """The plans to roll out. The best so far leads the first batch that is judged, and a stop ends the last."""
        if stage == self.stages - 1:
            raw = jnp.concatenate([raw, problem.brake[None]])
        if isinstance(self.rule, ShapedMppi) and isinstance(sampler, Projection):
            points = sampler(raw, problem.anchor, problem.origin, SHAPED_ITERATIONS)
        else:
            points = sampler(raw, problem.anchor, problem.origin)
        return jnp.concatenate([progress.points[None], points]) if stage == self._first_judged else points

    def score(self, stage: int, sampler: Sampler, problem: Problem, points: Array, readings: Readings | None) -> Scores:
        """From a stage's plans and what the physics made of them, or by geometry alone."""
        stable, everyone = jnp.ones(len(points), bool) if readings is None else readings.stable, np.arange(len(points))
        first, judged = stage == self._first_judged, stage >= self._first_judged

        def rollouts_of(some: Array, steps: slice) -> Rollouts:
            if readings is None:
                return self._simulator.predicted(problem.start, points[some], steps)
            sensors = jnp.where(stable[:, None, None], readings.sensors, 0)
            return self._simulator.simulated(problem.start, points[some], sensors[some], steps)

        whole = rollouts_of(everyone, slice(None)) if judged and len(points) <= CHECKED else None
        costed = jax.tree.map(lambda each: each[:, COSTED], whole) if whole else rollouts_of(everyone, COSTED)
        term_costs, rows = self._objective(costed, problem.targets, problem.weights)
        cost = term_costs @ problem.weights
        cost = jnp.where(stable & jnp.isfinite(cost), cost, jnp.inf)
        if not judged:
            return Scores(term_costs, cost, rows, stable, jnp.zeros_like(stable))
        some: Array = everyone
        if whole is None:
            cost = jnp.where(validity.collides(costed).at[0].set(False), jnp.inf, cost)
            some = jnp.append(0, 1 + jax.lax.top_k(-cost[1:], CHECKED - 1)[1])
            whole = rollouts_of(some, slice(None))
        valid = validity.valid(whole, problem.start, problem.targets, sampler.free.argmax() - 2, first)
        cost = cost.at[some].set(jnp.where(valid, cost[some], jnp.inf))
        return Scores(term_costs, cost, rows, stable, jnp.zeros_like(stable).at[some].set(True))

    def update(self, stage: int, problem: Problem, progress: Progress, points: Array, scores: Scores) -> Progress:
        """Tells the rule, and keeps the best valid plan."""
        first, last, cost = stage == self._first_judged, stage == self.stages - 1, scores.cost
        proposed = slice(first, first + self.rule.batches[stage])
        scored = Scored(points[proposed], cost[proposed], scores.rows[proposed], scores.stable[proposed])
        progress = progress._replace(
            invalid=progress.invalid + jnp.isinf(cost).sum(),
            fan=jnp.resize(points[::-1], progress.fan.shape) if last else progress.fan,
            state=self._rule_with(problem.options).update(stage, progress.state, scored),
            key=jax.random.split(progress.key)[0],
        )
        if stage < self._first_judged:
            return progress
        # With nothing valid, the last stage ends on its last sample: the stop.
        cost = jnp.where(scores.checked, cost, jnp.inf)
        winner = jnp.where(jnp.isfinite(cost).any(), cost.argmin(), len(cost) - 1 if last else 0)
        wins = True if first else cost[winner] <= progress.cost
        return progress._replace(
            points=jnp.where(wins, points[winner], progress.points),
            cost=jnp.where(wins, cost[winner], progress.cost),
            term_costs=jnp.where(wins, scores.term_costs[winner], progress.term_costs),
        )

    def _rule_with(self, options: Mapping[str, Array]) -> Rule | ShapedMppi:
        return self._make_rule(**options) if self._make_rule else self.rule
