"""Commands that run episodes, or plan recorded ones again."""

import json
import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from prism_bringup.cli.common import (
    TASK_HELP,
    Conditions,
    Config,
    Json,
    Out,
    Preset,
    RayAddress,
    Set,
    Task,
    Workers,
    deliver,
    needs,
    progress_bars,
    settings_from,
    stages_on,
    workers_for,
)

INTERRUPTED = "interrupted: by Ctrl-C"
Port = Annotated[int, typer.Option(min=1024, max=65535, help="Of the view, or the next that is free.")]


def run(
    task: Task,
    seed: Annotated[int | None, typer.Option(help="Fixes the whole episode.")] = None,
    out: Out = None,
    view: Annotated[bool, typer.Option("--view", help="Watch and steer it in a browser on this host.")] = False,
    port: Port = 8080,
    video: Annotated[Path | None, typer.Option(metavar="FILE", help="Render it to an .mp4 or a .gif.")] = None,
    config: Config = [],
    assignments: Set = [],
    conditions: Conditions = None,
    preset: Preset = None,
    as_json: Json = False,
) -> None:
    """Run one episode, in lockstep with the plant."""
    if video:  # before the settings, since reading an arm's file imports MuJoCo
        with needs("view"):
            from prism_bringup.view import video as filming
        filming.prepare(video)
    settings = settings_from(config, assignments, task, conditions=conditions, preset=preset, seed=seed)
    if view:
        with needs("view"):
            from prism_bringup.view.live import LiveView, with_movable_obstacles
    from prism_planner import Planner
    from prism_tuning import report, saving
    from prism_tuning.episode import Episode

    with redirect_stdout(sys.stderr), ExitStack() as stack:
        with progress_bars() as progress:
            show = stages_on(progress)
            planner = Planner(task, with_movable_obstacles(task, settings) if view else settings)
            episode = Episode(planner, settings.seed)
            if out:
                saving.prepare_folder(out, ("result.json", "plant.mjb", "trace.npz", "report.html"))
            if video:
                saving.prepare_folder(video.parent, [video.name])
            live = stack.enter_context(LiveView(episode, port)) if view else None

            def on_cycle(_: object) -> None:
                status, limit = planner.status, planner.time_limit
                show(f"{status.phase}, {status.distance_to_go:.2f} m to go", int(episode.time), int(limit))

            episode.on_cycle = live or on_cycle
            with _interruptible(lambda: episode.trial):
                record = episode.run(task).record
                while live and (anew := live.restarted(episode)):
                    episode = anew
                    record = episode.run(task).record
        files: dict[Path, Callable[[], str | bytes]] = {}
        if out:
            from prism_tuning import evidence
            from prism_tuning.pages.episode import episode_page

            files = {
                out / "result.json": lambda: report.as_json(record),
                out / "plant.mjb": lambda: evidence.plant(episode),
                out / "trace.npz": lambda: evidence.trace(episode),
                out / "report.html": lambda: episode_page(episode, record),
            }
        with progress_bars() as progress:
            if video:
                files[video] = partial(filming.render, video, episode, partial(progress.track, description="filming"))
            unsaved = saving.write_all(files)
        if live and record["failure"] != INTERRUPTED:
            with suppress(KeyboardInterrupt):
                live.play_on(episode)
    deliver(report.describe(record), report.as_json(record), as_json, unsaved)
    raise typer.Exit(0 if record["success"] else 1)


@contextmanager
def _interruptible(trial: Callable[[], Any]) -> Iterator[None]:
    """A first Ctrl-C ends the episode with a verdict, so that what it has come to is saved."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, before)
        trial().fail(INTERRUPTED)

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def bench(
    tasks: Annotated[list[str], typer.Argument(help=TASK_HELP)],
    episodes: Annotated[int, typer.Option(min=1, max=1_000_000, help="For each task.")] = 20,
    first_seed: Annotated[int, typer.Option(min=0, max=2**31, help="Published figures use seeds from 1000 up.")] = 0,
    workers: Workers = None,
    ray_address: RayAddress = None,
    out: Out = None,
    config: Config = [],
    assignments: Set = [],
    conditions: Conditions = None,
    preset: Preset = None,
    as_json: Json = False,
) -> None:
    """Run many episodes, and report on them."""
    settings = {name: settings_from(config, assignments, name, conditions=conditions, preset=preset) for name in tasks}
    from prism_planner import Planner
    from prism_tuning import report, results, saving
    from prism_tuning.pages.bench import bench_page
    from prism_tuning.worker import Order

    seeds, summaries, unsaved = range(first_seed, first_seed + episodes), [], list[str]()
    with progress_bars() as progress, workers_for(settings[tasks[0]], workers, ray_address, episodes) as pool:
        for name in tasks:  # bad input for the last task should not wait for the others to finish
            Planner(name, settings[name].with_seed(first_seed))
        if out:
            saving.prepare_folder(out, ("episodes.jsonl", "bench.json", "report.md", "report.html"))
        for name in tasks:
            bar, done = progress.add_task(name, total=episodes), []
            for result in pool.run(Order(name, settings[name].with_seed(seed)) for seed in seeds):
                done.append(result)
                failed = sum(not each.record["success"] for each in done)
                progress.update(bar, advance=1, description=f"{name}, {failed} failed")
                if out and not unsaved:  # as they come, so that an interrupted run loses nothing
                    try:
                        saving.append(out / "episodes.jsonl", json.dumps(result.record) + "\n")
                    except saving.NotSaved as error:
                        unsaved.append(str(error))
                        print(f"{error}. The episodes go on", file=sys.stderr)
            summaries.append(results.pool(name, done))

    def again(task: str, seed: int) -> str:
        given: dict[str, list[Any]] = {
            "config": config,
            "set": assignments,
            "conditions": [conditions],
            "preset": [preset],
        }
        options = (f"--{key}={value}" for key, values in given.items() for value in values if value)
        return shlex.join(["prism", "run", task, *options, f"--seed={seed}"])

    if out:
        unsaved += saving.write_all(
            {
                out / "bench.json": lambda: report.as_json(summaries),
                out / "report.md": lambda: report.table(summaries) + "\n",
                out / "report.html": lambda: bench_page(summaries, again),
            }
        )
    deliver(report.table(summaries), report.as_json(summaries), as_json, unsaved)


def replay(
    bag: Annotated[Path, typer.Argument(help="A folder that `record:=` wrote, or its .mcap file.")],
    task: Annotated[str | None, typer.Option(metavar="FILE", help="The task's file, if it was a user's.")] = None,
    view: Annotated[bool, typer.Option("--view", help="Then play it in a browser on this host.")] = False,
    port: Port = 8080,
    out: Out = None,
    config: Config = [],
    assignments: Set = [],
    as_json: Json = False,
) -> None:
    """Plan again from a recording, with its settings or changed ones, and report how the plans differ."""
    with needs("robot"):
        from prism_bringup import bags
    recording = bags.Recording(bag)
    from prism_bringup import replay

    task, settings = replay.set_up(recording, task, config, assignments)
    from prism_tuning import report, saving

    if out:
        saving.prepare_folder(out, ("replay.json",))
    if view:
        with needs("view"):
            from prism_bringup.view.playback import Playback
    playback = Playback() if view else None
    with progress_bars() as progress:
        track = partial(progress.track, total=recording.cycle_count)
        summary = replay.compare(recording, task, settings, track, playback.add if playback else None)
    unsaved = saving.write_all({out / "replay.json": lambda: report.as_json(summary)}) if out else []
    deliver(replay.describe(summary), report.as_json(summary), as_json, unsaved)
    if playback:
        with redirect_stdout(sys.stderr), suppress(KeyboardInterrupt):
            playback.show(port)
