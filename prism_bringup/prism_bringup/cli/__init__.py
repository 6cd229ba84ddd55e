"""The `prism` command. Each part is imported only once it is needed, so that help and errors come quickly."""

import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from prism_bringup.cli import cell, episodes, studies
from prism_core import __version__
from prism_core.errors import InputError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, no_args_is_help=True)

commands: list[Callable[..., None]] = [episodes.run, episodes.bench, studies.tune, episodes.replay]
commands += [studies.speed, studies.reproduce, cell.calibrate, cell.check]
for command in commands:
    app.command()(command)


@app.callback(invoke_without_command=True)
def root(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Plan contact-rich work for one or two arms, online in MuJoCo."""
    if version:
        print(__version__)
        raise typer.Exit


class _Stderr(logging.Handler):
    """Looks standard error up anew each time, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def main() -> None:
    """Run the command. Bad input ends it with one message and status 2."""
    log = logging.getLogger("prism_planner")
    log.addHandler(_Stderr())
    log.setLevel(logging.INFO)
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
