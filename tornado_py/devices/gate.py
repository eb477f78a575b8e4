"""Holds threads back until their tasks fit in a power budget."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tornado_py.devices.ledger import Draw, Ledger

_POLL = 0.05  # seconds, so that Ctrl-C is noticed on every system


class Gate:
    """First come, first served, so that small tasks cannot starve a large one."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._ledger = clock, Ledger()
        self._changed = threading.Condition()
        self._queue: list[object] = []
        self._running: list[Draw] = []

    def _wait(self, draw: Draw) -> None:
        self._queue.append(ticket := object())
        try:
            while True:
                now, start = self._clock(), math.inf
                if self._queue[0] is ticket:
                    pending = sum(other.watts * other.seconds for other in self._running)
                    start = self._ledger.earliest(draw, now, pending)
                if start <= now:
                    return
                self._changed.wait(min(start - now, _POLL))
        finally:
            self._queue.remove(ticket)
            self._changed.notify_all()

    @contextmanager
    def admitted(self, draw: Draw) -> Iterator[None]:
        with self._changed:
            if not draw.nested:
                self._wait(draw)
            start = self._clock()
            hold = start, math.inf, draw.watts, draw.allowance.peak
            self._ledger.holds.append(hold)
            self._running.append(draw)
        try:
            yield
        finally:
            with self._changed:
                end = self._clock()
                self._ledger.holds.remove(hold)
                self._running.remove(draw)
                self._ledger.record(start, end, draw.watts * (end - start), end)
                self._changed.notify_all()
