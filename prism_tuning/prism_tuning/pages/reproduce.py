"""The page of `prism reproduce`: each experiment beside what the paper says of it."""

from typing import Any

import numpy as np

from prism_core.spline import PERIOD
from prism_tuning.pages.bench import compare
from prism_tuning.pages.page import PLAIN, Page, plain_log

PAPER_SUCCESS = {"ball": (75, 100), "tray": (45, 90), "handover": (60, 95), "box": (45, 80)}  # hand-set and tuned, %


def coverage_rows(results: dict[str, Any]) -> list[list[str]]:
    """The table of what each sampler can explore, headings first."""
    ours = results["coverage"][0]
    heading = [
        "Sampler",
        "Noise, rad/s",
        "Within limits",
        "RMS velocity",
        "RMS reach",
        "The projection's are larger by",
    ]
    return [heading] + [
        [
            each["sampler"],
            f"{each['noise']:.3g}",
            f"{each['within_limits']:.1%}",
            f"{each['radius']:.3g} rad/s",
            f"{each['reach']:.3g} rad",
            f"{ours['radius'] / each['radius']:.0f}× and {ours['reach'] / each['reach']:.0f}×"
            if each is not ours
            else "",
        ]
        for each in results["coverage"]
    ]


def reproduce_page(results: dict[str, Any], command: str) -> str:
    """The HTML for what `Reproduction.run` gave."""
    page, scale = Page("The experiments of arXiv 2608.25666"), results["scale"]
    page.text(command)

    page.heading("What one joint can explore within its limits")
    page.text(
        f"{results['coverage'][0]['samples']} samples of white noise each. A filter gets the widest noise at which 99% "
        "of its samples keep to the limits. The paper finds the projection's radius 100 times that of raw sampling, "
        "and 45 times that of low-pass."
    )
    page.table(coverage_rows(results))
    with page.figure("Forty samples of each", 1, len(results["coverage"]), 2.4, sharey=True) as plots:
        for axes, each in zip(plots, results["coverage"], strict=True):
            axes.plot(
                PERIOD * np.arange(len(each["some"][0])),
                np.transpose(each["some"]),
                color=PLAIN,
                linewidth=0.5,
                alpha=0.6,
            )
            axes.set(title=each["sampler"], xlabel="s")
        plots[0].set(ylabel="rad/s")

    page.heading("ADMM by iteration")
    page.text("The paper finds 10 to 20 iterations enough. PRISM runs 20 at most, and a ratio test removes the excess.")
    with page.figure("ADMM's residuals", 1, 2) as (excess, distance):
        counts = [each["iterations"] for each in results["admm"]]
        for kind in ("worst", "mean"):
            excess.plot(counts, [100 * each[f"{kind}_excess"] for each in results["admm"]], "o-", label=kind)
        distance.loglog(counts, [each["distance"] for each in results["admm"]], "o-")
        excess.set(xscale="log", xlabel="Iterations", ylabel="Over the limits, %")
        excess.set_yscale("symlog", linthresh=1)
        excess.set_ylim(0, 500)
        excess.legend()
        distance.set(xlabel="Iterations", ylabel="From the converged result, rad/s RMS")
        for axis in (excess.xaxis, excess.yaxis, distance.xaxis, distance.yaxis):
            plain_log(axis)

    for task, found in results["tasks"].items():
        page.heading(f"{task}: update rules and samplers")
        page.text(
            f"Each has {scale['samples']} rollouts a cycle, and its own weights and noise, tuned in {scale['trials']} "
            f"trials of {scale['trial_episodes']} episode(s). All then ran the same unseen seeds. Where no sampler is "
            "named, it is the projection. The others may break the limits, which ends no episode here."
        )
        compare(page, found["methods"], "Method")
        page.heading(f"{task}: hand-set against tuned weights")
        page.text(
            "The paper goes from {}% to {}%, over 20 runs, after 1,000 episodes of tuning.".format(*PAPER_SUCCESS[task])
        )
        compare(page, found["tuning"], "Weights")
        page.heading(f"{task}: batch size")
        page.text("Plan times are those of one worker: one GPU, or its share of the cores.")
        compare(page, found["batch_sizes"], "Method, samples")
    return page.html()
