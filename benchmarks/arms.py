"""The tasks on other arms than two UR5e: three pairs with all six UR models, and a seven-joint arm from a URDF.

A goal that the arms cannot reach is drawn again, so the table says how much of each task's range they do reach.
It exits with 1 if a row succeeds in under 95% of its episodes.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from prism_core.errors import InputError
from prism_core.settings import Settings
from prism_core.settings_file import load_settings
from prism_planner.tasks.registry import load_task
from prism_tuning import report, results
from prism_tuning.pool import local_pool
from prism_tuning.worker import Order

FOLDER = Path(__file__).parents[1] / "examples" / "arms"
TASKS = ("ball", "tray", "box")
CELLS = {"ur3e_ur5e": TASKS, "ur10e_ur16e": TASKS, "ur20_ur30": TASKS, "seven": ("box",)}
LEAST_SUCCESS = 0.95
DRAWS = 200


def settings_of(cell: str, task: str, assignments: list[str]) -> Settings:
    """From CELL_TASK.yaml where a task needs the bases elsewhere, and otherwise from CELL.yaml."""
    own = FOLDER / f"{cell}_{task}.yaml"
    return load_settings([own if own.exists() else FOLDER / f"{cell}.yaml"], assignments)


def in_reach(name: str, settings: Settings) -> float:
    """The share of starts and goals, drawn over the task's whole ranges, at which the arms can hold the object."""
    task, rng, held = load_task(name, settings), np.random.default_rng(0), 0
    for _ in range(DRAWS):
        start = task.start_region(rng).draw(rng)
        held += task.can_hold(start, start) and task.can_hold(task.goal_region(start).draw(rng), start)
    return held / DRAWS


def main(
    cell: Annotated[list[str] | None, typer.Option(help=f"Any of {', '.join(CELLS)}. By default all.")] = None,
    task: Annotated[list[str] | None, typer.Option(help="By default each cell's own.")] = None,
    episodes: Annotated[int, typer.Option(min=1)] = 20,
    first_seed: int = 1000,
    workers: Annotated[int | None, typer.Option(min=1, help="By default one a core.")] = None,
    assignments: Annotated[list[str] | None, typer.Option("--set", help="KEY=VALUE, in every cell.")] = None,
) -> None:
    """Prints each episode as it ends, and then the table."""
    if unknown := set(cell or ()) - CELLS.keys():
        raise typer.BadParameter(f"expected any of {', '.join(CELLS)}, received {min(unknown)}", param_hint="--cell")
    try:
        cases = [(c, t, settings_of(c, t, assignments or [])) for c in cell or CELLS for t in task or CELLS[c]]
        shares = [f"{in_reach(name, settings):.1%}" for _, name, settings in cases]
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
    seeds, summaries = range(first_seed, first_seed + episodes), []
    with local_pool(cases[0][2].planner, workers, episodes * len(cases)) as pool:
        # Tolerant, so that an episode that is refused counts as a failure.
        done = pool.run(Order(name, each.with_seed(seed), tolerant=True) for _, name, each in cases for seed in seeds)
        for where, name, _ in cases:
            row = []
            for seed in seeds:
                row.append(next(done))
                print(where, name, seed, row[-1].record["failure"] or "success", flush=True)
            summaries.append(results.pool(f"{where}, {name}", row))
    rows = zip(report.rows_of(summaries, "Cell, task"), ["Range in reach", *shares], strict=True)
    print(report.markdown([[*row, share] for row, share in rows]))
    raise typer.Exit(any(each["successes"] < LEAST_SUCCESS * episodes for each in summaries))


if __name__ == "__main__":
    typer.run(main)
