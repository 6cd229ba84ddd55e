"""What a worker does, in a local process or on a Ray cluster: episodes, with planners that it keeps compiled."""

import signal
import tempfile
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from prism_core import __version__
from prism_core.errors import InputError
from prism_core.settings import Settings
from prism_core.settings.sections import OPTIMIZERS
from prism_planner import Planner
from prism_planner.world import episode
from prism_tuning.episode import Episode
from prism_tuning.results import Result, crashed
from prism_tuning.scoring import Scorer

HUNG = 120  # s of wall time for one cycle, after which the kernel ends the worker


class Order(NamedTuple):
    """One episode, of the seed in its settings.

    Attributes:
        stall_s: Cut it short once nothing has moved for this long.
        tolerant: Record bad input, such as a mistake in a task file, as a crash. Otherwise it is raised.
    """

    task: str
    settings: Settings
    stall_s: float | None = None
    tolerant: bool = False

    @property
    def files(self) -> dict[str, bytes]:
        """The user's Python files that it names."""
        named = self.task, self.settings.task.get("scene"), self.settings.planner.optimizer.rpartition(":")[0]
        return {name: Path(name).read_bytes() for name in named if isinstance(name, str) and name.endswith(".py")}


class Worker:
    """Runs episodes on so many threads, and keeps its last few planners compiled."""

    def __init__(self, threads: int) -> None:
        self._threads, self._planner = threads, lru_cache(maxsize=4)(self._compile)

    def version(self) -> str:
        """Of the PRISM that it runs."""
        return __version__

    def run(self, order: Order, files: Mapping[str, bytes]) -> Result:
        """`files` are the order's, for a host that lacks them."""
        settings, scorer = order.settings, Scorer(order.stall_s)

        def on_cycle(running: episode.Episode) -> None:
            signal.alarm(HUNG)
            scorer(running)

        try:
            planner = self._planner(order.task, _compiled_part(settings), tuple(files.items()))
            planner.retune(settings)
            signal.alarm(HUNG)
            running = Episode(planner, settings.seed, on_cycle)
            result = running.run(order.task)
            return result._replace(record=result.record | {"cost": scorer.cost(running)})
        except Exception as error:
            if isinstance(error, InputError) and not order.tolerant:
                raise
            return crashed(order.task, settings.seed, f"{type(error).__name__}: {error}")
        finally:
            signal.alarm(0)

    def _compile(self, task: str, settings: str, files: tuple[tuple[str, bytes], ...]) -> Planner:
        for name, content in files:
            if not (Path(name).is_file() and Path(name).read_bytes() == content):
                (copy := Path(tempfile.mkdtemp(prefix="prism-")) / Path(name).name).write_bytes(content)
                task, settings = task.replace(name, str(copy)), settings.replace(name, str(copy))
        given = Settings.model_validate_json(settings)
        planner = given.planner.model_copy(update={"threads": given.planner.threads or self._threads})
        return Planner(task, given.model_copy(update={"planner": planner}))


def _compiled_part(settings: Settings) -> str:
    """Without what `Planner.retune` and `Planner.reset` can change."""
    options = {settings.planner.rule_section} if settings.planner.optimizer in OPTIMIZERS else set()
    return settings.model_dump_json(exclude={"seed": True, "weights": True, "planner": options})
