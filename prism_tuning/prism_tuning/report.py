"""Results as text."""

import json
from collections.abc import Sequence
from typing import Any


def as_json(value: object) -> str:
    """Indented, and strict: a number that is not finite is an error."""
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def describe(record: dict[str, Any]) -> str:
    """One episode's result in a few lines."""
    outcome = "success in" if record["success"] else "FAILED after"
    use = ", ".join(f"{rate} {share:.0%}" for rate, share in record["limit_use"].items())
    lines = [
        f"{record['task']}, seed {record['seed']}: {outcome} {record['task_time_s']:.2f} s",
        *([f"  cause       {record['failure']}"] if record["failure"] else []),
        f"  phases      {' → '.join(phase['name'] for phase in record['phases'])}",
        f"  plan time   {record['plan_ms']['p50']:.1f} ms at the median, {record['plan_ms']['p99']:.1f} ms at p99"
        f" ({record['optimizer']} on {record['backend']})",
        f"  peak force  {record['peak_force_n']:.0f} N",
        f"  limits used {use}",
    ]
    over = [f"the {rate} limit by {share - 1:.1%}" for rate, share in record["limit_use"].items() if share > 1]
    if (excess := record["peak_force_n"] - record["settings"]["limits"]["force_n"]) > 0:
        over.append(f"the force limit by {excess:.0f} N")
    lines += [f"  exceeded    {', '.join(over)}"] * bool(over)
    return "\n".join(lines)


def rows_of(summaries: Sequence[dict[str, Any]], first_column: str = "Task") -> list[list[str]]:
    """A benchmark's summaries under their headings. A column with nothing to say is left out."""
    rows = [[first_column, "Successes", "95% Wilson", "Median time", "Plan p50 / p99", "Peak force", "Limit use"]]
    rows[0] += ["Time over limits", "Failures"]
    for each in summaries:
        (low, high), median = each["wilson_95"], each["median_task_time_s"]
        rows.append(
            [
                each["task"],
                f"{each['successes']}/{each['episodes']}",
                f"{100 * low:.0f}–{high:.0%}",
                f"{median:.1f} s" if median else "–",
                "{p50:.0f} / {p99:.0f} ms".format(**each["plan_ms"]) if each["plan_ms"]["p50"] else "",
                f"{each['peak_force_n']:.0f} N",
                f"{max(each['limit_use'].values()):.3f}",
                f"{each['time_over_limits']:.1%}" if each["time_over_limits"] else "",
                ", ".join(f"{cause} {number}" for cause, number in each["failures"].items()) or "–",
            ]
        )
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def table(summaries: Sequence[dict[str, Any]]) -> str:
    """A benchmark's summaries as Markdown."""
    return markdown(rows_of(summaries))


def markdown(rows: list[list[str]]) -> str:
    """A table with aligned columns. The first row holds the headings."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
