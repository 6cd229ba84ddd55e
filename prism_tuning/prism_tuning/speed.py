"""`prism speed`: whole planning steps, all from the same few moments of one episode."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, groupby
from operator import itemgetter
from typing import Any

import jax
import mujoco
import numpy as np

from prism_core import spline
from prism_core.observation import Observation
from prism_core.plan import Plan
from prism_core.pose import Array
from prism_core.settings import Settings
from prism_core.settings.sections import PlannerSettings
from prism_planner import Planner, runtime
from prism_planner.optimize.problem import Problem, Progress, Sampler
from prism_planner.rollout import backends
from prism_planner.tasks.execution import LOOKING
from prism_planner.world.episode import Episode
from prism_tuning.report import markdown

PARTS = ("sampling", "projection", "physics", "costs", "update")
PAPER_STEPS = 15
PAPER = {
    "preset": "paper",
    "planner": {
        "optimizer": "mppi",
        "covariance": "diagonal",
        "backend": "mjx-jax",
        "physics": "always",
        "samples": 500,
    },
}
WINDOW = 20  # cycles, from the moment that the first object moves
OVERRUN = 3  # a cell is left out if one step would take this many times its allowance

Cycle = tuple[Observation, Plan]


def measure(
    task: str, settings: Settings, names: Sequence[str], sizes: Sequence[int], seconds: float, baseline: bool,
    show: Callable[[str, int, int], None],
) -> dict[str, Any]:  # fmt: skip
    """Times are medians in ms. A cell that was left out has its reason under `skipped`."""
    # Each MJX cell compiles for a minute or more, which with no accelerator buys nothing but a slow step.
    only_smallest = not names and jax.default_backend() == "cpu"
    names = names or ["cpu", *["mjx-warp"] * (backends.why_not_warp() is None), "mjx-jax"]
    rolled_out = settings.overlaid({"planner": {"physics": "always"}})
    cells = [rolled_out.overlaid({"planner": {"backend": name, "samples": size}}) for name in names for size in sizes]
    cycles, rows, per_sample = busiest_cycles(task, settings), [], dict[str, float]()
    for number, each in enumerate(cells):
        name, size = each.planner.backend, each.planner.samples
        show(f"{name}, {size} samples", number, len(cells) + baseline)
        row: dict[str, Any] = {"backend": name, "samples": size, "optimizer": each.planner.optimizer}
        if only_smallest and name != "cpu" and size != sizes[0]:
            rows.append(row | {"skipped": "no GPU: name the --backend"})
            continue
        if (expected := per_sample.get(name, 0) * size) > OVERRUN * seconds:
            rows.append(row | {"skipped": f"a step would take about {expected:.0f} s"})
            continue
        rows.append(row | (times := _cell(Planner(task, each), cycles, seconds)))
        per_sample[name] = times["step"] / 1e3 / size
    table = {"task": task, "device": runtime.device().device_kind, "cores": len(os.sched_getaffinity(0)), "cells": rows}
    if baseline:
        show("the paper's settings", len(cells), len(cells) + 1)
        table["baseline"] = _paper(task, settings, cycles, seconds)
    return table


def describe(table: dict[str, Any]) -> str:
    """What `measure` gave, as Markdown."""
    rows = [["Back end", "Samples", "Step", *map(str.capitalize, PARTS), "Bare batch", "Step / physics", "Step / bare"]]
    for cell in table["cells"]:
        if "step" in cell:
            numbers = [f"{cell[key]:.1f}" for key in ("step", *PARTS, "bare")]
            numbers += [f"{cell['step'] / cell[key]:.2f}" for key in ("physics", "bare")]
            rows.append([cell["backend"], str(cell["samples"]), *numbers])
    lines = ["{task} on {device}, {cores} cores; medians in ms".format(**table), "", markdown(rows)]
    skipped = (cell for cell in table["cells"] if "skipped" in cell)
    for (backend, reason), cells in groupby(skipped, itemgetter("backend", "skipped")):
        sizes = ", ".join(str(cell["samples"]) for cell in cells)
        lines += ["", f"Left out: {backend} with {sizes} samples ({reason})."]
    if paper := table.get("baseline"):
        first = table["cells"][0]
        lines += [
            "",
            f"The paper's settings (mppi, mjx-jax, 500 samples of {PAPER_STEPS} steps): {paper['step']:.0f} ms, "
            f"which is {paper['step'] / first['step']:.0f} times the first row.",
        ]
    return "\n".join(lines)


def busiest_cycles(task: str, settings: Settings) -> list[Cycle]:
    """Some cycles from lift-off on."""
    planner = Planner(task, settings.overlaid({"planner": {"backend": "cpu"}}))
    episode, seen, moving = Episode(planner, settings.seed), [], 0

    def begun() -> bool:
        if not planner.task.has_goal:
            return planner.status.phase != LOOKING
        return episode.trial.plant.pose(planner.task.scene.first).distance(planner.layout.start) > 0.01

    episode.trial.begin(planner.jobs[planner.first_job])
    while moving < WINDOW and not episode.trial.verdict:
        seen.append((episode.observe(), episode.supervisor.plan))
        episode.cycle()
        moving += bool(moving or begun())
    return seen[-WINDOW:]


def restart(planner: Planner, first: Cycle) -> None:
    """Begin anew, and get the look-ahead over with: its cycles hold no search."""
    planner.reset(planner.settings.seed)
    while not (planner.status.costs or planner.status.fault):
        planner.step(*first)


def _steps(planner: Planner, cycles: Sequence[Cycle], seconds: float) -> Iterator[None]:
    """Plans these cycles over and over, for about so long."""
    deadline = time.perf_counter() + seconds
    for number, (observation, running) in cycle(enumerate(cycles)):
        if number == 0:
            restart(planner, cycles[0])
        planner.step(observation, running)
        yield
        if time.perf_counter() > deadline:
            return


def _cell(planner: Planner, cycles: Sequence[Cycle], seconds: float) -> dict[str, Any]:
    """The parts run as programs of their own, so they need not add up: the step fuses them, and has the host's work."""
    split, rows = _Split(planner), []
    assert planner.last_search
    split(*planner.last_search)  # compiles, which must not use up the cell's time
    for _ in _steps(planner, cycles, seconds):
        status, parts = planner.status, split(*planner.last_search)
        if not planner.search.backend.traceable:
            parts["physics"] = status.rollout_s
        rows.append(parts | {"step": status.plan_s})
    return {key: round(1e3 * float(np.median([row[key] for row in rows])), 3) for key in rows[0]} | {"steps": len(rows)}


class _Split:
    """Runs one search again, part by part."""

    def __init__(self, planner: Planner) -> None:
        search, settings = planner.search, planner.settings.planner
        self._search, self._iterations = search, settings.iterations
        self._bare = backends.Threaded(planner.search.model, settings.samples, settings.threads)
        self._physics = jax.jit(search.backend) if search.backend.traceable else None
        parts = search.sample, search.project, search.score, search.update
        programs = (jax.jit(runtime.full_precision(part), static_argnums=0) for part in parts)
        self._sample, self._project, self._score, self._update = programs

    def __call__(self, sampler: Sampler, problem: Problem, last: Progress) -> dict[str, float]:
        seconds, start = dict.fromkeys((*PARTS, "bare"), 0.0), problem.start

        def timed(part: str, function: Callable[..., Any], *arguments: Any) -> Any:
            began, result = time.perf_counter(), jax.block_until_ready(function(*arguments))
            seconds[part] += time.perf_counter() - began
            return result

        problem = jax.device_put(problem)
        progress = self._search.begin(problem, last)
        for stage in [*range(self._search.stages)] * self._iterations:
            raw = timed("sampling", self._sample, stage, sampler, problem, progress)
            points = timed("projection", self._project, stage, sampler, problem, progress, raw)
            controls = np.ascontiguousarray(spline.segment_means(np.asarray(points)).mT, float)
            readings = self._bare(start.qpos, start.qvel, controls)
            seconds["bare"] += self._bare.batch_seconds
            if self._physics:
                readings = timed("physics", self._physics, start.qpos, start.qvel, controls)
            scores = timed("costs", self._score, stage, sampler, problem, points, readings)
            progress = timed("update", self._update, stage, problem, progress, points, scores)
        return seconds


def _paper(task: str, settings: Settings, cycles: Sequence[Cycle], seconds: float) -> dict[str, Any]:
    """Whole steps whose physics ends after 15 steps. Its last reading stands for the rest of PRISM's horizon."""
    planner = Planner(task, settings.model_copy(update={"weights": {}}).overlaid(PAPER), _ShortRollouts)
    times = [planner.status.plan_s for _ in _steps(planner, cycles, seconds)]
    return {"step": round(1e3 * float(np.median(times)), 3), "steps": len(times)}


class _ShortRollouts(backends.Mjx):
    def __init__(self, model: mujoco.MjModel, settings: PlannerSettings) -> None:
        super().__init__(model, settings.backend)

    def __call__(self, qpos: Array, qvel: Array, controls: Array) -> backends.Readings:
        sensors, stable = super().__call__(qpos, qvel, controls[:, :PAPER_STEPS])
        return backends.Readings(sensors[:, np.minimum(np.arange(spline.SEGMENTS), PAPER_STEPS - 1)], stable)
