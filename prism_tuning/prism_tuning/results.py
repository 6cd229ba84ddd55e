"""What an episode and a benchmark report. docs/command-line.md describes the fields."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from prism_core import __version__
from prism_core.limits import RATES
from prism_planner.planner import Planner
from prism_planner.status import Status
from prism_planner.world.trial import Trial, Verdict

FORMAT = 1


class Result(NamedTuple):
    """`record` is ready for JSON. `plan_ms` holds every cycle's time, so that a benchmark can pool them."""

    record: dict[str, Any]
    plan_ms: list[float]


def crashed(task: str, seed: int, why: str) -> Result:
    """An episode that gave no verdict. It has none of the measured fields."""
    record = {"format": FORMAT, "task": task, "seed": seed, "success": False, "failure": f"crash: {why}"}
    return Result(record | {"version": __version__}, [])


def summarise(
    job: str, seed: int, verdict: Verdict, trial: Trial, planner: Planner, cycles: Sequence[tuple[float, Status]]
) -> Result:
    """A finished job's result. `cycles` holds when each planning cycle began, s, and what it did."""
    statuses = [status for _, status in cycles]
    plan_ms = [1e3 * status.plan_s for status in statuses]
    phases = groupby(cycles, key=lambda cycle: cycle[1].phase)
    goal = {"xyz": trial.goal.position.tolist(), "wxyz": trial.goal.wxyz.tolist()}
    record = {
        "format": FORMAT,
        "task": job,
        "seed": seed,
        "success": verdict.failure is None,
        "failure": verdict.failure,
        "task_time_s": round(verdict.seconds, 3),
        "goal": goal if planner.task.has_goal else None,
        "plan_ms": _percentiles(plan_ms),
        "rollout_ms": _percentiles([1e3 * status.rollout_s for status in statuses]),
        "peak_force_n": round(trial.judge.peak_force, 2),
        "limit_use": dict(zip(RATES, trial.limit_use.round(5).tolist(), strict=True)),
        "time_over_limits": round(trial.time_over_limits, 4),
        "invalid_rollouts": sum(status.invalid for status in statuses),
        "braking_cycles": sum(status.braking for status in statuses),
        "phases": [{"name": name, "began_s": round(next(group)[0] - cycles[0][0], 3)} for name, group in phases],
        "backend": planner.backend,
        "optimizer": planner.settings.planner.optimizer,
        "version": __version__,
        "settings": planner.resolved_settings(job) | {"seed": seed},
    }
    return Result(record, plan_ms)


def pool(task: str, results: Sequence[Result]) -> dict[str, Any]:
    """One task's line of a benchmark."""
    records = [result.record for result in results]
    measured = [record for record in records if "limit_use" in record]
    times = [record["task_time_s"] for record in records if record["success"]]
    from scipy.stats import binomtest  # takes half a second, which `prism run` is spared

    interval = binomtest(len(times), len(records)).proportion_ci(method="wilson")
    return {
        "format": FORMAT,
        "task": task,
        "episodes": len(records),
        "successes": len(times),
        "wilson_95": [round(float(bound), 4) for bound in interval],
        "median_task_time_s": round(float(np.median(times)), 3) if times else None,
        "plan_ms": _percentiles([ms for result in results for ms in result.plan_ms]),
        "peak_force_n": max((record["peak_force_n"] for record in measured), default=0),
        "limit_use": {rate: max((record["limit_use"][rate] for record in measured), default=0) for rate in RATES},
        "time_over_limits": round(float(np.mean([record["time_over_limits"] for record in measured] or [0])), 4),
        "failures": dict(Counter(record["failure"].partition(":")[0] for record in records if record["failure"])),
        "results": records,
    }


def _percentiles(values: Sequence[float]) -> dict[str, float]:
    return {f"p{q}": round(float(np.percentile(values or [0], q)), 2) for q in (50, 99)}
