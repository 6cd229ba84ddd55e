"""Commands that run long studies."""

import json
from dataclasses import replace
from typing import Annotated, Literal

import typer

from prism_bringup.cli.common import (
    Conditions,
    Config,
    Folder,
    Json,
    Preset,
    RayAddress,
    Set,
    Task,
    Workers,
    command_line,
    deliver,
    progress_bars,
    settings_from,
    stages_on,
    workers_for,
)
from prism_core.errors import InputError


def tune(
    task: Task,
    out: Folder,
    trials: Annotated[int, typer.Option(min=1, max=10_000, help="Raise it to go on with a finished run.")] = 60,
    episodes: Annotated[int, typer.Option(min=1, max=500, help="For each trial, on the same seeds.")] = 3,
    finalists: Annotated[int, typer.Option(min=1, max=100, help="Trials that meet the start in the final.")] = 3,
    final_episodes: Annotated[int, typer.Option(min=2, max=500, help="For each in the final, on fresh seeds.")] = 20,
    also: Annotated[list[str], typer.Option(metavar="KEY[=LOW:HIGH]", help="Tune a planner setting too.")] = [],
    fix: Annotated[list[str], typer.Option(metavar="TERM", help="Leave this term's weights alone.")] = [],
    per_phase: Annotated[bool, typer.Option("--per-phase", help="Tune a term apart in each phase.")] = False,
    search: Annotated[Literal["bayes", "random"], typer.Option(help="`random` is for comparison.")] = "bayes",
    stall: Annotated[float, typer.Option(min=1, max=3600, help="Seconds without motion that end an episode.")] = 3.0,
    workers: Workers = None,
    ray_address: RayAddress = None,
    config: Config = [],
    assignments: Set = [],
    conditions: Conditions = None,
    preset: Preset = None,
    as_json: Json = False,
) -> None:
    """Tune a task's weights by Bayesian optimisation."""
    settings = settings_from(config, assignments, task, conditions=conditions, preset=preset)
    from prism_tuning import saving, tune
    from prism_tuning.pages.tune import tune_page

    method = tune.Method(search, episodes, final_episodes, stall, tuple(also), tuple(fix), per_phase)
    with progress_bars() as progress:
        show, study = stages_on(progress), tune.Study(task, settings, method)
        with study.ledger(out) as ledger, workers_for(settings, workers, ray_address, trials * episodes) as pool:
            outcome = study.run(ledger, pool, trials, finalists, on_trial=show)
            weights = study.weights_file(outcome, command_line())
            unsaved = saving.write_all(
                {
                    out / tune.WEIGHTS: lambda: weights,
                    out / tune.REPORT: lambda: tune_page(study, outcome, command_line()),
                }
            )
    summary = {"task": study.name, "trials": len(outcome.trials), "winner": outcome.winner, "start": outcome.finals[0]}
    advice = weights if unsaved else f"Use it with --config {out / tune.WEIGHTS}"
    deliver(f"{tune.verdict(outcome)}\n{advice}", json.dumps(summary), as_json, unsaved)


def reproduce(
    out: Folder,
    preset: Annotated[Literal["smoke", "quick", "full"], typer.Option(help="For two cores, or for a GPU.")] = "quick",
    task: Annotated[list[str], typer.Option(help="Only this one of the four. Repeatable.")] = [],
    workers: Workers = None,
    ray_address: RayAddress = None,
    config: Config = [],
    assignments: Set = [],
    conditions: Conditions = None,
    as_json: Json = False,
) -> None:
    """Run the paper's experiments."""
    settings = settings_from(config, assignments, conditions=conditions)
    from prism_core.settings.schema import unknown
    from prism_tuning import report, reproduce, saving
    from prism_tuning.pages.reproduce import coverage_rows, reproduce_page

    for name in set(task) - set(reproduce.TASKS):
        raise InputError(f"--task: {unknown('task', name, reproduce.TASKS)}")
    scale = replace(reproduce.SCALES[preset], tasks=tuple(dict.fromkeys(task)) or reproduce.TASKS)
    with (
        progress_bars() as progress,
        reproduce.ledger_for(out, scale, settings) as ledger,
        workers_for(settings, workers, ray_address, scale.trials * scale.trial_episodes) as pool,
    ):
        results = reproduce.Reproduction(scale, settings, ledger, pool, stages_on(progress)).run(command_line())
        unsaved = saving.write_all(
            {
                out / reproduce.RESULTS: lambda: report.as_json(results),
                out / reproduce.REPORT: lambda: reproduce_page(results, command_line()),
            }
        )
    tables = [report.markdown(coverage_rows(results))]
    tables += [
        report.markdown(report.rows_of(rows, task))
        for task, found in results["tasks"].items()
        for rows in found.values()
    ]
    deliver("\n\n".join(tables), json.dumps(results), as_json, unsaved)


def speed(
    task: Task = "ball",
    samples: Annotated[list[int], typer.Option(min=16, help="Batch sizes. Repeatable.")] = [48, 250, 500, 1250, 5000],
    backend: Annotated[list[str], typer.Option(help="Repeatable. By default all that are installed.")] = [],
    seconds: Annotated[float, typer.Option(min=0.1, help="Of planning for each cell, beyond compiling.")] = 5.0,
    baseline: Annotated[bool, typer.Option(help="Also time the paper's settings.")] = True,
    config: Config = [],
    assignments: Set = [],
    as_json: Json = False,
) -> None:
    """Time whole planning steps, by back end and batch size."""
    settings = settings_from(config, assignments)
    from prism_tuning import speed

    with progress_bars() as progress:
        table = speed.measure(task, settings, backend, sorted(samples), seconds, baseline, stages_on(progress))
    deliver(speed.describe(table), json.dumps(table), as_json)
