"""Workers on a Ray cluster, on whose nodes the same PRISM is installed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import ray
from ray.exceptions import RayActorError, RayTaskError

from prism_core import __version__
from prism_core.errors import InputError
from prism_core.settings.sections import PlannerSettings
from prism_tuning.pool import Pool, WorkerDied
from prism_tuning.results import Result
from prism_tuning.worker import Order, Worker


class RayHandle:
    """The pool's end of a worker that is a Ray actor."""

    def __init__(self, threads: int, gpus: int) -> None:
        actor: Any = ray.remote(Worker)
        self._actor = actor.options(num_cpus=threads, num_gpus=gpus, scheduling_strategy="SPREAD").remote(threads)

    def wait_until_ready(self) -> None:
        """Raises InputError if its node has no PRISM, or another version."""
        try:
            version = ray.get(self._actor.version.remote())
        except RayActorError as error:
            if "ModuleNotFoundError" in str(error):
                raise InputError("--ray-address: PRISM is not installed on every node of the cluster") from None
            return  # its first episode finds it dead, and replaces it
        if version != __version__:
            raise InputError(f"--ray-address: a node has PRISM {version}, and this is {__version__}")

    def run(self, order: Order) -> Result:
        """One episode, with the user's files sent along. Raises WorkerDied."""
        try:
            return ray.get(self._actor.run.remote(order, order.files))
        except RayActorError:
            raise WorkerDied from None
        except RayTaskError as error:
            raise error.cause from None

    def kill(self) -> None:
        """End the actor at once."""
        ray.kill(self._actor)


@contextmanager
def ray_pool(address: str, settings: PlannerSettings, workers: int | None) -> Iterator[Pool]:
    """By default a worker for each GPU, or else for each `planner.threads` CPUs."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        ray.init(address=address, log_to_driver=False, logging_level="error")
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--ray-address: no cluster answers at {address}: {error}") from None
    try:
        resources, threads = ray.cluster_resources(), settings.threads or 1
        gpus = int(resources.get("GPU", 0)) if settings.backend != "cpu" else 0
        if not (count := gpus or int(resources.get("CPU", 0)) // threads):
            raise InputError(f"--ray-address: the cluster has no GPU, and fewer than {threads} CPUs")
        with Pool([partial(RayHandle, threads, min(gpus, 1))] * min(count, workers or count)) as pool:
            yield pool
    finally:
        ray.shutdown()
