"""Bayesian tuning: a search on shared seeds, then a final on fresh ones that the starting weights take part in."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import yaml
from scipy.stats import qmc, ttest_rel

from prism_core.errors import InputError
from prism_core.pose import Floats
from prism_core.settings import Settings
from prism_core.settings.schema import merge
from prism_planner import Planner
from prism_planner.tasks.jobs import check_weights, terms_by_phase
from prism_tuning.ledger import DEFINITION, Ledger, comparable
from prism_tuning.pool import Pool
from prism_tuning.scoring import worst_cost
from prism_tuning.space import Axis, Space, space_of
from prism_tuning.surrogate import Surrogate
from prism_tuning.worker import Order

TRIALS, FINALS, WEIGHTS, REPORT = "trials.jsonl", "finals.jsonl", "weights.yaml", "report.html"
OLD_WEIGHTS = "weights-0.2.0.yaml"
FIRST_DESIGN = 12  # trials that fill the space, the start among them, before there is a model
FINAL_SEEDS = 500  # after the search's first seed
KEPT = ("seed", "success", "failure", "cost", "task_time_s", "peak_force_n", "limit_use", "time_over_limits")

Trial = dict[str, Any]
"""A line of a journal: its number `trial`, its `values`, their `episodes`, and the `loss`, their mean log cost."""


@dataclass(frozen=True)
class Method:
    """All that must stay the same when a run is resumed. docs/tuning.md describes each as an option."""

    search: Literal["bayes", "random"] = "bayes"
    episodes: int = 3
    final_episodes: int = 20
    stall_s: float = 3.0
    also: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    per_phase: bool = False


class Outcome(NamedTuple):
    """`finals` begins with the start. `winner` is one of them."""

    trials: list[Trial]
    finals: list[Trial]
    winner: Trial


class Study:
    """Raises InputError for whatever is wrong with the task or the settings, before any folder is touched."""

    def __init__(self, task: str, settings: Settings, method: Method) -> None:
        planner = Planner(task, settings)  # which also leaves its programs on disk for the workers
        self.task, self.name, self.settings, self.method = task, planner.first_job, settings, method
        self.space = space_of(planner.jobs[self.name], settings, method.also, method.fixed, method.per_phase)
        phases = terms_by_phase({self.name: planner.jobs[self.name]})
        self._defaults = {
            phase: {name: term.default for name, term in terms.items()} for phase, terms in phases.items()
        }
        self._jobs = planner.jobs
        self._worst = worst_cost(planner.task.parameters.time_limit_s)

    def ledger(self, folder: Path) -> Ledger:
        """A study that is resumed keeps the space that it began with, whatever the defaults have become since."""
        # Users' files count by content, and the settings without what only says where and how fast to run.
        files = Order(self.task, self.settings).files
        digests = sorted(hashlib.sha256(content).hexdigest() for content in files.values())
        settings = merge({"planner": {}}, comparable(self.settings))
        axes = {axis.name: asdict(axis) for axis in self.space.axes}
        definition = {"task": self.name, "files": digests, "settings": settings, "method": asdict(self.method)}
        ledger = Ledger(folder, definition, (TRIALS, FINALS, WEIGHTS, REPORT), {"axes": axes})
        with ExitStack() as on_error:
            on_error.push(ledger)
            try:
                stored = ledger.definition["axes"].values()
                self.space = Space([Axis(**axis | {"keys": tuple(axis["keys"])}) for axis in stored])
            except (KeyError, TypeError, AttributeError):
                raise InputError(f"{folder / DEFINITION} is damaged: it must hold `axes`") from None
            check_weights(self.space.settings(self.settings, self.space.start).weights, self._jobs)
            on_error.pop_all()
        return ledger

    def run(
        self, ledger: Ledger, pool: Pool, trials: int, finalists: int = 3, risk: float = 0.05,
        on_trial: Callable[[str, int, int], None] = lambda stage, done, total: None,
    ) -> Outcome:  # fmt: skip
        """`risk` is the chance, at most, of recommending weights that are no better than the start."""
        done, first = ledger.read(TRIALS), self.settings.seed
        if [each.get("trial") for each in done] != list(range(len(done))):
            raise InputError(f"{ledger.folder / TRIALS}: expected trials numbered from 0, with none missing")
        batch = max(4, -(-pool.size // self.method.episodes))
        while len(done) < trials:
            on_trial("search", len(done), trials)
            begun = len(done) - len(done) % batch  # a batch that was cut short is chosen again, just as it was
            chosen = list(enumerate(self.choose(done[:begun], batch), begun))[len(done) - begun : trials - begun]
            for trial in self._try(pool, chosen, range(first, first + self.method.episodes)):
                ledger.append(TRIALS, trial)
                done.append(trial)
                on_trial("search", len(done), trials)

        finals = self._finals_so_far(ledger)
        numbers = [0, *[number for number in self.ranking(done) if number][:finalists]]
        waiting = [(number, self.space.safe(done[number]["values"])) for number in numbers if number not in finals]
        seeds = range(first + FINAL_SEEDS, first + FINAL_SEEDS + self.method.final_episodes)
        on_trial("final", len(numbers) - len(waiting), len(numbers))
        for trial in self._try(pool, waiting, seeds):
            ledger.append(FINALS, trial)
            finals[trial["trial"]] = trial
            on_trial("final", len(finals.keys() & numbers), len(numbers))
        entrants = [finals[number] for number in numbers]
        return Outcome(done, entrants, winner_of(entrants, risk))

    def choose(self, done: Sequence[Trial], count: int) -> list[dict[str, float]]:
        """The next trials' values. They follow from the journal alone."""
        space, seed = self.space, self.settings.seed
        rng = np.random.default_rng([seed, len(done)])
        if self.method.search == "random":
            points: Floats = rng.random((count, len(space.axes)))
        elif len(done) < FIRST_DESIGN:
            design = qmc.LatinHypercube(len(space.axes), rng=seed).random(max(FIRST_DESIGN, len(done) + count))
            points = design[len(done) :][:count]
        else:
            points = self.surrogate(done).suggest(count, rng)
        values = [space.values(point) for point in points]
        return values if done else [space.start, *values[1:]]

    def surrogate(self, trials: Sequence[Trial]) -> Surrogate:
        """The model of the loss, fitted to these trials."""
        return Surrogate(self.points(trials), np.array([each["loss"] for each in trials]))

    def points(self, trials: Sequence[Trial]) -> Floats:
        """(trials, axes) in the unit cube."""
        return np.array([self.space.point(each["values"]) for each in trials])

    def ranking(self, trials: Sequence[Trial]) -> list[int]:
        """Best first: by what the model expects of each, where there is a model."""
        losses = np.array([each["loss"] for each in trials])
        if self.method.search == "bayes" and len(trials) > FIRST_DESIGN:
            losses = self.surrogate(trials).expected(self.points(trials))
        return losses.argsort(kind="stable").tolist()

    def weights_file(self, outcome: Outcome, command: str) -> str:
        """Every weight of the task, with the update rule that they belong to unless that is the default."""
        settings, planner = self.settings, self.settings.planner
        layer: dict[str, Any] = {"weights": merge(self._defaults, settings.weights)}
        if settings.paper_terms:
            layer["preset"] = "paper"
        if settings.paper_terms or planner.optimizer != "gauss-newton" or not planner.keeps_limits:
            layer["planner"] = planner.model_dump(exclude={"backend", "threads"})
        layer = merge(layer, self.space.layer(outcome.winner["values"]))
        heading = "".join(f"# {line}\n" for line in (*command.splitlines(), verdict(outcome)))
        return heading + yaml.safe_dump(layer, sort_keys=False, default_flow_style=None, width=110)

    def _finals_so_far(self, ledger: Ledger) -> dict[int, Trial]:
        """A final in which 0.2.0 had weakened a safety term is held again, and what it recommended is kept aside."""
        finals: dict[int, Trial] = {}
        for each in (entries := ledger.read(FINALS)):
            finals = finals | {each["trial"]: each} if self.space.safe(each["values"]) == each["values"] else {}
        weights = ledger.folder / WEIGHTS
        if len(finals) < len(entries) and weights.exists() and not (ledger.folder / OLD_WEIGHTS).exists():
            ledger.write(OLD_WEIGHTS, weights.read_text(encoding="utf-8"))
        return finals

    def _try(self, pool: Pool, candidates: Sequence[tuple[int, dict[str, float]]], seeds: range) -> Iterator[Trial]:
        tried = (self.space.settings(self.settings, values) for _, values in candidates)
        results = pool.run(
            Order(self.task, each.with_seed(seed), self.method.stall_s, tolerant=True)
            for each in tried
            for seed in seeds
        )
        for number, values in candidates:
            records = ({"cost": self._worst} | result.record for result in islice(results, len(seeds)))
            episodes = [{key: record[key] for key in KEPT if key in record} for record in records]
            loss = float(np.mean(_log_costs(episodes)))
            yield {"trial": number, "values": values, "loss": round(loss, 6), "episodes": episodes}


def winner_of(finals: Sequence[Trial], risk: float) -> Trial:
    """The start, unless a finalist succeeds as often and costs less, seed for seed, by more than luck explains."""
    start, *finalists = finals

    def beats_start(finalist: Trial) -> bool:
        ours, theirs = _log_costs(finalist["episodes"]), _log_costs(start["episodes"])
        if successes(finalist) < successes(start) or len(ours) < 2 or np.ptp(ours - theirs) == 0:
            return False
        return bool(ttest_rel(ours, theirs, alternative="less").pvalue < risk / len(finalists))

    return min(filter(beats_start, finalists), key=lambda each: (-successes(each), each["loss"]), default=start)


def successes(trial: Trial) -> int:
    """How many of its episodes succeeded."""
    return sum(episode["success"] for episode in trial["episodes"])


def verdict(outcome: Outcome) -> str:
    """One sentence on who won the final."""

    def record(trial: Trial) -> str:
        return f"{successes(trial)}/{len(trial['episodes'])} successes at a cost of {np.exp(trial['loss']):.1f}"

    start, winner = outcome.finals[0], outcome.winner
    if winner is start:
        return f"No finalist beat the start on fresh seeds, so its weights stay: {record(start)}."
    return f"On fresh seeds, trial {winner['trial']} has {record(winner)}; the start has {record(start)}."


def _log_costs(episodes: Sequence[dict[str, Any]]) -> Floats:
    return np.log([episode["cost"] for episode in episodes])
