"""The page of a tuning run."""

from collections import Counter

import numpy as np

from prism_tuning.pages.bench import compare
from prism_tuning.pages.page import BAD, GOOD, PLAIN, Page, plain_log
from prism_tuning.results import Result, pool
from prism_tuning.tune import Outcome, Study, successes, verdict


def tune_page(study: Study, outcome: Outcome, command: str) -> str:
    """The HTML for a study's final, its convergence, and which weights matter."""
    page, trials = Page(f"Tuning {study.name}"), outcome.trials
    page.text(verdict(outcome))
    page.text(command)

    page.heading("The final, on fresh seeds")
    labels = [
        ("start" if each["trial"] == 0 else f"trial {each['trial']}") + " (chosen)" * (each is outcome.winner)
        for each in outcome.finals
    ]
    finals = ([Result(record, []) for record in each["episodes"]] for each in outcome.finals)
    compare(page, list(map(pool, labels, finals)), "Weights")

    page.heading("Convergence")
    surrogate = study.surrogate(trials)
    page.text(
        f"{len(trials)} trials, on the same {study.method.episodes} seeds. A trial's cost is the geometric mean of "
        f"its episodes'. The model takes a factor of {np.exp(surrogate.noise):.2f} in it for luck."
    )
    costs = np.exp([each["loss"] for each in trials])
    clean = np.array([successes(each) == len(each["episodes"]) for each in trials])
    with page.figure("Cost by trial") as axes:
        axes.plot(np.flatnonzero(clean), costs[clean], "o", color=GOOD, markersize=4, label="every episode succeeded")
        axes.plot(np.flatnonzero(~clean), costs[~clean], "x", color=BAD, markersize=5, label="some failed")
        axes.step(range(len(costs)), np.minimum.accumulate(costs), where="post", color=PLAIN, label="lowest so far")
        axes.set(xlabel="Trial", ylabel="Cost, s", yscale="log")
        axes.set_yticks(np.geomspace(costs.min(), costs.max(), 5).round(1))
        plain_log(axes.yaxis)
        axes.figure.legend(loc="outside upper center", ncols=3)
    causes = Counter(each["failure"].partition(":")[0] for t in trials for each in t["episodes"] if each["failure"])
    page.table([("Failure in the search", "Episodes"), *(causes.most_common() or [("none", 0)])])

    page.heading("Which weights matter")
    page.text("Each one's share in how the modelled cost varies. With few trials, trust only the largest.")
    ranked = sorted(zip(surrogate.importance(), study.space.axes, strict=True), key=lambda pair: -pair[0])
    with page.figure("Importance of each weight", height=0.8 + 0.2 * len(ranked)) as axes:
        axes.barh([axis.name for _, axis in ranked], [100 * share for share, _ in ranked], color=PLAIN)
        axes.set(xlabel="Share, %", ylim=(len(ranked) - 0.5, -0.5))
    rows = [
        (axis.name, f"{axis.start:g}", f"{outcome.winner['values'][axis.name]:g}", f"{axis.low:g} to {axis.high:g}")
        for _, axis in ranked
    ]
    page.table([("Weight", "Start", "Chosen", "Range"), *rows])
    return page.html()
