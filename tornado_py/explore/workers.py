"""Where trials run: in processes on this machine, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any

from tornado_py.explore.errors import ExperimentError

_CONNECT_SECONDS = 10


class Workers(ABC):
    """Each runs one job at a time."""

    crash: type[BaseException]
    """What a future raises if its job took the worker down."""

    @abstractmethod
    def count(self) -> int:
        """How many jobs can run at once."""

    @abstractmethod
    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        """Only while fewer than `count` are running."""

    @abstractmethod
    def close(self) -> None:
        """Abandons what is running."""


def _serve_until_closed(lifeline: Any) -> None:
    """A worker ends with the command, however that ends, and leaves its stdout alone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


class LocalWorkers(Workers):
    """Each process is a pool of its own, so that a crash costs only the job that caused it."""

    crash = BrokenProcessPool

    def __init__(self, count: int) -> None:
        self._count = count
        self._context = multiprocessing.get_context("spawn")
        self._lifeline, self._held_end = self._context.Pipe(duplex=False)
        self._latest: dict[ProcessPoolExecutor, Future[Any]] = {}

    def count(self) -> int:
        """As many as were asked for. They start when they are needed."""
        return self._count

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        """To an idle process, or else a new one."""
        for pool in [pool for pool, future in self._latest.items() if future.done()]:
            try:
                self._latest[pool] = pool.submit(job)
                return self._latest[pool]
            except BrokenProcessPool:
                del self._latest[pool]
        pool = ProcessPoolExecutor(1, self._context, _serve_until_closed, (self._lifeline,))
        self._latest[pool] = pool.submit(job)
        return self._latest[pool]

    def close(self) -> None:
        """Ends the processes."""
        self._held_end.close()
        for pool in self._latest:
            pool.shutdown()


class DaskWorkers(Workers):
    """The scheduler gives a lost worker's job to another, until it blames the job."""

    def __init__(self, address: str) -> None:
        import distributed

        self.crash = distributed.KilledWorker
        try:
            self._client: Any = distributed.Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise ExperimentError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)

    def count(self) -> int:
        """The workers that there are now. With none, one job waits for the first."""
        return max(len(self._client.nthreads()), 1)

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        """To whichever worker the scheduler chooses."""
        return self._executor.submit(job)  # type: ignore[no-any-return]

    def close(self) -> None:
        """Leaves the cluster running."""
        self._client.close()
