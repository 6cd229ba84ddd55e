"""The paper's experiments. Every method gets the same seeds, rollouts and tuning budget."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from prism_core.settings import Settings
from prism_core.settings.schema import merge
from prism_tuning import diagnostics, tune
from prism_tuning.ledger import Ledger, comparable
from prism_tuning.pages.tune import tune_page
from prism_tuning.pool import Pool
from prism_tuning.results import pool as summary_of
from prism_tuning.worker import Order

BENCHMARKS, RESULTS, REPORT = "benchmarks.jsonl", "reproduce.json", "report.html"
FIRST_SEED = 1000
STALL = 3.0  # s
RISK = 0.5  # a comparison wants each method's likeliest best, and not a cautious default


@dataclass(frozen=True)
class Scale:
    """`samples` is every method's rollouts a cycle. The other counts are for each task and method."""

    tasks: tuple[str, ...]
    samples: int
    batch_sizes: tuple[int, ...]
    trials: int
    trial_episodes: int
    finalists: int
    final_episodes: int
    episodes: int


TASKS = ("ball", "tray", "handover", "box")
SCALES = {
    "smoke": Scale(TASKS, 48, (48,), 1, 1, 0, 1, 1),
    "quick": Scale(TASKS, 48, (16, 48, 150), 20, 1, 1, 3, 8),
    "full": Scale(TASKS, 1250, (250, 500, 1250, 2500, 5000), 250, 4, 5, 20, 100),
}


def _diagonal(optimizer: str, sampler: str = "projection", **numbers: float) -> dict[str, Any]:
    planner = {"optimizer": optimizer, "covariance": "diagonal", "sampler": sampler, optimizer: numbers}
    return {"preset": "paper", "planner": planner}


# The filters start from the noise that moves a plan about as far as the projection's smooth noise does.
METHODS = {
    "gauss-newton": {"preset": "hand-set", "planner": {"optimizer": "gauss-newton"}},
    "mppi-shaped": {"preset": "paper", "planner": {"optimizer": "mppi", "covariance": "shaped"}},
    "mppi": _diagonal("mppi"),
    "cem": _diagonal("cem"),
    "mppi-raw": _diagonal("mppi", "raw", noise=0.1, noise_floor=0.06),
    "mppi-lowpass": _diagonal("mppi", "lowpass", noise=0.15, noise_floor=0.09),
    "mppi-savgol": _diagonal("mppi", "savgol", noise=0.15, noise_floor=0.09),
}
MAIN_METHODS = ("gauss-newton", "mppi-shaped", "mppi")
TUNED_NUMBERS = ("noise", "noise_floor", "temperature")


def ledger_for(folder: Path, scale: Scale, settings: Settings) -> Ledger:
    """The folder of a reproduction, which only the same scale and settings may resume. Its tasks may change."""
    definition = {"scale": asdict(scale), "settings": settings.model_dump(mode="json", exclude_defaults=True)}
    return Ledger(folder, definition, (BENCHMARKS, RESULTS, REPORT), ignored="scale.tasks")


class Reproduction:
    """Tunes and benchmarks every method, and skips what the ledger already holds."""

    def __init__(
        self, scale: Scale, settings: Settings, ledger: Ledger, pool: Pool, show: Callable[[str, int, int], None]
    ) -> None:
        self._scale, self._base, self._ledger, self._pool, self._show = scale, settings, ledger, pool, show
        self._done = {entry["name"]: entry["summary"] for entry in ledger.read(BENCHMARKS)}

    def run(self, command: str) -> dict[str, Any]:
        """Under `tasks`, each entry is a benchmark's summary."""
        scale, seed = self._scale, self._base.seed
        results: dict[str, Any] = {"format": 1, "scale": asdict(scale), "tasks": {}}
        results |= {"coverage": diagnostics.coverage(12_000, seed), "admm": diagnostics.admm_convergence(1200, seed)}
        for task in scale.tasks:
            starts = {name: self._base.overlaid(merge(own, _samples(scale.samples))) for name, own in METHODS.items()}
            tuned = {name: self._tuned(task, name, start, command) for name, start in starts.items()}
            results["tasks"][task] = {
                "methods": [self._bench(task, name, settings) for name, settings in tuned.items()],
                "tuning": [
                    self._bench(task, f"{name}, {kind}", settings[name])
                    for name in MAIN_METHODS
                    for kind, settings in (("hand-set", starts), ("tuned", tuned))
                ],
                "batch_sizes": [
                    self._bench(task, f"{name}, {size}", tuned[name].overlaid(_samples(size)))
                    for name in MAIN_METHODS
                    for size in scale.batch_sizes
                    if size >= tuned[name].planner.least_samples
                ],
            }
        return results

    def _tuned(self, task: str, name: str, start: Settings, command: str) -> Settings:
        scale, planner = self._scale, start.planner
        also = tuple(f"planner.{planner.rule_section}.{key}" for key in TUNED_NUMBERS if key in planner.rule_options)
        method = tune.Method("bayes", scale.trial_episodes, scale.final_episodes, STALL, also)
        study = tune.Study(task, start, method)

        def show(stage: str, done: int, total: int) -> None:
            self._show(f"{task}, {name}: {stage}", done, total)

        with study.ledger(self._ledger.folder / f"{task}-{name}") as ledger:
            outcome = study.run(ledger, self._pool, scale.trials, scale.finalists, RISK, show)
            ledger.write(tune.WEIGHTS, study.weights_file(outcome, command))
            ledger.write(tune.REPORT, tune_page(study, outcome, command))
        return start if outcome.winner["trial"] == 0 else study.space.settings(start, outcome.winner["values"])

    def _bench(self, task: str, label: str, settings: Settings) -> dict[str, Any]:
        """Run once for each distinct settings, however many experiments show them."""
        key, episodes = (
            f"{task} {json.dumps(comparable(settings), separators=(',', ':'), ensure_ascii=False)}",
            self._scale.episodes,
        )
        if key not in self._done:
            results = []
            self._show(f"{task}, {label}", 0, episodes)
            for result in self._pool.run(
                Order(task, settings.with_seed(FIRST_SEED + n), STALL) for n in range(episodes)
            ):
                results.append(result)
                self._show(f"{task}, {label}", len(results), episodes)
            self._done[key] = summary_of(task, results)
            self._ledger.append(BENCHMARKS, {"name": key, "summary": self._done[key]})
        return self._done[key] | {"task": label}


def _samples(count: int) -> dict[str, Any]:
    return {"planner": {"samples": count}}
