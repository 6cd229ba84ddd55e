"""Long-lived workers that share episodes out. One that dies is replaced, and its episode is run again."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Protocol, Self

import jax

from prism_core.errors import InputError
from prism_core.settings.sections import PlannerSettings
from prism_tuning.results import Result, crashed
from prism_tuning.worker import Order, Worker

ATTEMPTS = 2


class WorkerDied(Exception):
    """A worker ended before it answered."""


class WorkerHandle(Protocol):
    """The pool's end of one worker."""

    def wait_until_ready(self) -> None:
        """Block until it can take an order."""

    def run(self, order: Order) -> Result:
        """One episode. Raises WorkerDied."""

    def kill(self) -> None:
        """End it at once."""


class Pool:
    """Use it in a `with`. A seed gives the same episode on any worker, with any number of threads."""

    def __init__(self, starters: list[Callable[[], WorkerHandle]]) -> None:
        """Each of `starters` starts one worker, and is called again whenever that has died."""
        self.size, self._handles, self._closed = len(starters), list[WorkerHandle](), False
        self._idle = SimpleQueue[tuple[WorkerHandle, Callable[[], WorkerHandle]] | BaseException]()
        self._threads = ThreadPoolExecutor(self.size)
        for start in starters:
            self._start(start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._idle.put(InterruptedError())
        for handle in self._handles:
            handle.kill()

    def run(self, orders: Iterable[Order]) -> Iterator[Result]:
        """In the order given, each as soon as it and those before it are done."""
        return self._threads.map(self._run_one, orders)

    def _run_one(self, order: Order) -> Result:
        for _ in range(ATTEMPTS):
            if isinstance(idle := self._idle.get(), BaseException):
                self._idle.put(idle)  # for the other threads
                raise idle
            try:
                result = idle[0].run(order)
            except WorkerDied:
                self._start(idle[1])
                continue
            except BaseException:
                self._idle.put(idle)
                raise
            self._idle.put(idle)
            return result
        return crashed(order.task, order.settings.seed, f"its worker died or hung {ATTEMPTS} times")

    def _start(self, start: Callable[[], WorkerHandle]) -> None:
        """No episode waits for a worker that is not ready: on a cluster that has lost a node, it may never be."""

        def queue_when_ready(handle: WorkerHandle) -> None:
            try:
                handle.wait_until_ready()
                self._idle.put((handle, start))
            except Exception as error:
                self._idle.put(error)

        if not self._closed:
            self._handles.append(handle := start())
            threading.Thread(target=queue_when_ready, args=[handle], daemon=True).start()


class LocalHandle:
    """The pool's end of a worker that is a process on this host."""

    def __init__(self, threads: int, gpu: str | None) -> None:
        context = multiprocessing.get_context("spawn")  # JAX does not survive a fork
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, threads, gpu), daemon=True)
        self._process.start()
        theirs.close()

    def wait_until_ready(self) -> None:
        """Returns at once: the pipe holds an order meanwhile."""

    def run(self, order: Order) -> Result:
        """One episode. Raises WorkerDied, or the InputError that the worker met."""
        try:
            self._pipe.send(order)
            answer = self._pipe.recv()
        except (EOFError, OSError):
            raise WorkerDied from None
        if isinstance(answer, InputError):
            raise answer
        return answer

    def kill(self) -> None:
        """End the process at once."""
        self._process.kill()


def _serve(pipe: Connection, threads: int, gpu: str | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # what a user's task prints must not spoil --json
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    worker = Worker(threads)
    with suppress(EOFError, OSError):  # the parent has gone
        while True:
            try:
                pipe.send(worker.run(pipe.recv(), {}))
            except InputError as error:
                pipe.send(error)


def local_pool(settings: PlannerSettings, workers: int | None, episodes: int) -> Pool:
    """By default a worker for each GPU, or else for each core, but no more than there are `episodes` at a time."""
    cores, gpus = len(os.sched_getaffinity(0)), []
    if settings.backend != "cpu" and jax.default_backend() == "gpu":
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else [str(device.id) for device in jax.devices()]
    count = min(workers or len(gpus) or max(1, cores // (settings.threads or 1)), episodes)
    return Pool(
        [partial(LocalHandle, max(1, cores // count), gpus[n % len(gpus)] if gpus else None) for n in range(count)]
    )
