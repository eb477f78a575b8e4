"""Holds threads back until their tasks fit in a power budget."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tornado_py.core.report import Event
from tornado_py.devices.ledger import Draw, Ledger
from tornado_py.power.trace import Trace

_POLL = 0.05  # seconds, so that Ctrl-C is noticed on every system


class Gate:
    """First come, first served, so that small tasks cannot starve a large one."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self.ledger = clock, Ledger()
        self.trace = Trace(clock())  # of the watts above idle, by the model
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
                    start = self.ledger.earliest(draw, now, pending)
                if start <= now:
                    return
                self._changed.wait(min(start - now, _POLL))
        finally:
            self._queue.remove(ticket)
            self._changed.notify_all()

    def _extend_trace(self, moment: float) -> None:
        self.trace.extend(moment, sum(draw.watts for draw in self._running))

    @contextmanager
    def admitted(self, draw: Draw, events: Sequence[Event] = ()) -> Iterator[None]:
        """`events` will be the task's, and tell its own time from that of compiling and Python."""
        with self._changed:
            if not draw.nested:
                self._wait(draw)
            start = self._clock()
            hold = start, math.inf, draw.watts, draw.allowance.peak
            self.ledger.holds.append(hold)
            self._extend_trace(start)
            self._running.append(draw)
        try:
            yield
        finally:
            with self._changed:
                end = self._clock()
                if worked := sum(event.seconds for event in events if event.kind != "compile"):
                    start = max(start, end - worked)
                self.ledger.holds.remove(hold)
                self._running.remove(draw)
                self._extend_trace(start)
                self.trace.extend(end, sum(other.watts for other in (draw, *self._running)))
                self.ledger.record(start, end, draw.watts * (end - start), end)
                self._changed.notify_all()
