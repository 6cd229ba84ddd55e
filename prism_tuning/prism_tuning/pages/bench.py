"""The page of a benchmark, and the parts of it that other pages show too."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from prism_core.limits import RATES
from prism_tuning.pages.page import BAD, PLAIN, Page
from prism_tuning.report import rows_of

Summary = dict[str, Any]


def bench_page(summaries: Sequence[Summary], again: Callable[[str, int], str]) -> str:
    """The HTML for each task's summary, as `results.pool` gives it. `again` is the command for a task and a seed."""
    page = Page("Benchmark")
    for each in summaries:
        seeds, last = [record["seed"] for record in each["results"]], each["results"][-1]
        how = (
            f", {last['settings']['conditions']}, {last['optimizer']} on {last['backend']}"
            if "settings" in last
            else ""
        )
        page.text(f"{each['task']}: seeds {min(seeds)} to {max(seeds)}{how}.")
    page.heading("Success and limits")
    compare(page, summaries)
    page.heading("Episodes")
    page.text("Click a heading to sort by it.")
    rows: list[Sequence[object]] = [("Task", "Seed", "Outcome", "Time, s", "Peak force, N", "Limit use", "Command")]
    for task, record in ((each["task"], record) for each in summaries for record in each["results"]):
        use = max(record["limit_use"].values()) if "limit_use" in record else ""
        figures = record.get("task_time_s", ""), record.get("peak_force_n", ""), use
        rows.append((task, record["seed"], record["failure"] or "success", *figures, again(task, record["seed"])))
    page.table(rows, sorts=True)
    return page.html()


def compare(page: Page, summaries: Sequence[Summary], first_column: str = "Task") -> None:
    """Success with its interval, task times, and the use of each limit."""
    page.table(rows_of(summaries, first_column))
    places = np.arange(len(summaries))
    height = 1.3 + 0.35 * len(summaries)
    with page.figure("Success, time and limit use", 1, 3, height, sharey=True) as (success, times, limits):
        for place, each in zip(places, summaries, strict=True):
            success.plot(100 * np.array(each["wilson_95"]), (place, place), color=PLAIN)
            success.plot(100 * each["successes"] / each["episodes"], place, "o", color=PLAIN)
            seconds = [record["task_time_s"] for record in each["results"] if record["success"]]
            times.plot(seconds, [place] * len(seconds), "|", color=PLAIN, markersize=10, alpha=0.5)
        for offset, rate in zip((-0.25, 0, 0.25), RATES, strict=True):
            limits.barh(places + offset, [each["limit_use"][rate] for each in summaries], 0.22, label=rate)
        limits.axvline(1, color=BAD, linewidth=1)
        if max(max(each["limit_use"].values()) for each in summaries) > 3:
            limits.set_xscale("symlog", linthresh=1)
            limits.xaxis.set_major_formatter("{x:g}")
        limits.figure.legend(loc="outside upper right", ncols=3)
        success.set_yticks(places, [each["task"][-40:] for each in summaries])
        success.set(xlim=(-3, 103), ylim=(len(places) - 0.5, -0.5), xlabel="Success, % (95% Wilson)")
        times.set(xlabel="Time of each success, s", xlim=(0, 1.05 * times.get_xlim()[1]))
        limits.set(xlabel="Peak share of each limit")
