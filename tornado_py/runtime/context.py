"""Which runtime and which schedule the current thread is inside."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tornado_py.devices.memory import Journal, Storage

if TYPE_CHECKING:
    from tornado_py.runtime.body import ScheduleBody
    from tornado_py.runtime.runtime import Runtime
    from tornado_py.runtime.stand_in import StandIn

scopes: list[object] = []
"""All open runtimes and schedule bodies. While there are none, tasks take a shortcut."""
runtimes: list[Runtime] = []
stand_in: StandIn | None = None


class _Thread(threading.local):
    def __init__(self) -> None:
        self.runtimes: list[Runtime] = []
        self.body: ScheduleBody | None = None
        self.in_task = False  # tasks that a host task calls are part of it


thread = _Thread()


@contextmanager
def inside_task() -> Iterator[None]:
    before = thread.body, thread.in_task
    thread.body, thread.in_task = None, True
    try:
        yield
    finally:
        thread.body, thread.in_task = before


def _wait_for_owner(storage: Storage) -> None:
    """Waits until no submitted schedule is using the storage."""
    while storage.owner and not thread.in_task and not storage.owner.done():
        storage.owner.exception()


def host_access(storage: Storage) -> Journal:
    """Completes what is pending. Gives the journal for the transfers that follow."""
    _wait_for_owner(storage)
    if thread.body is None:
        if stand_in:
            stand_in.wait()
        return Journal()
    thread.body.frame.wait()
    return thread.body.frame.journal("host access")
