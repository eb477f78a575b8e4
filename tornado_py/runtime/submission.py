"""Runs schedules in the background, in the order of submission wherever they share memory."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

import numpy as np

from tornado_py.core.report import Report
from tornado_py.devices.memory import Use
from tornado_py.runtime import context, threads

in_flight: dict[Future[Report], list[Use]] = {}
_submitting = threading.Lock()


def _conflict(ours: list[Use], theirs: list[Use]) -> bool:
    return any(
        (a.storage and a.storage is b.storage)
        or ((a.written or b.written) and np.may_share_memory(a.array, b.array))
        for a in ours
        for b in theirs
    )


def _earlier_runs(uses: list[Use]) -> list[Future[Report]]:
    return [future for future, theirs in in_flight.copy().items() if _conflict(uses, theirs)]


def wait_for_submitted(uses: list[Use]) -> None:
    """Waits for the runs that own any of these arrays, unless this thread is part of one."""
    if in_flight and not context.thread.in_task:
        wait(_earlier_runs(uses))


def submit(uses: list[Use], run: Callable[[], Report]) -> Future[Report]:
    future: Future[Report] = Future()
    future.set_running_or_notify_cancel()  # it owns its arrays now, so it cannot be withdrawn

    def work(earlier: list[Future[Report]]) -> None:
        wait(earlier)
        try:
            report = run()
        except BaseException as error:
            del in_flight[future]
            future.set_exception(error)
        else:
            del in_flight[future]
            future.set_result(report)

    with _submitting:
        earlier = _earlier_runs(uses)
        in_flight[future] = uses
        for use in uses:
            if use.storage:
                use.storage.owner = future
        threads.crew("schedule").submit(work, earlier)
    return future


def _finish_all() -> None:
    if not context.thread.in_task:
        wait(in_flight.copy())


if hasattr(os, "register_at_fork"):  # a child would wait for them for ever
    os.register_at_fork(before=_finish_all)
