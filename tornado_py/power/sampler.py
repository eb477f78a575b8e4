"""Reads a meter in the background, for as long as anyone is interested."""

from __future__ import annotations

import math
import threading
import time

from tornado_py.power.meter import UNREADABLE, Meter
from tornado_py.power.trace import Stretch, Trace

_SHORTEST_INTERVAL = 0.02  # seconds; more often would itself cost power
_PATIENCE = 3  # periods after which a counter that stands still is broken


class Sampler:
    """Times are those of `time.perf_counter`. Uses of it as a context manager can overlap."""

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self._trace = Trace(time.perf_counter())
        self._count: float | None = None  # the meter's, at the end of the trace
        self._interval = max(meter.period, _SHORTEST_INTERVAL)
        self._users = 0
        self._stop = threading.Event()
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._count = None  # it may have wrapped around any number of times since
            try:
                self._sample()
            except BaseException:
                self._users -= 1
                raise
            if self._users == 1:
                self._stop = stop = threading.Event()
                threading.Thread(None, self._watch, "tornado-py meter", [stop], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stop.set()
            self._sample(closing=not self._users)

    def _watch(self, stop: threading.Event) -> None:
        while not stop.wait(self._interval):
            with self._lock:
                if not stop.is_set():
                    self._sample()

    def _sample(self, closing: bool = False) -> None:
        try:
            count: float | None = float(self.meter.joules())
        except UNREADABLE:
            count = None
        now, trace = time.perf_counter(), self._trace
        seconds = now - trace.end
        if count is None or self._count is None or not self._count <= count < math.inf:
            trace.extend(now, None)
        elif count == self._count:
            # A slow counter has not ticked yet, which does not mean 0 W.
            if seconds > _PATIENCE * self._interval:
                trace.extend(now, None)
            elif closing:
                trace.extend(now, self._latest_watts())
        elif seconds >= self.meter.period / 2 or closing:
            trace.extend(now, (count - self._count) / seconds)
        else:
            return  # one tick over so short a time would look like a spike
        self._count = count

    def _latest_watts(self) -> float | None:
        end = self._trace.end
        known = self._trace.over(end - self.meter.period / 2, end)
        return known[1] if known else None

    def worst_mean(self, stretch: Stretch, idle_watts: float) -> float | None:
        """The highest mean watts of the windows that have been read, if the meter is that quick."""
        quick = stretch.window >= self._interval
        # Windows that ended since the last reading are judged with the next stretch.
        reaching = stretch._replace(start=stretch.start - self._interval)
        return self._trace.worst_mean(reaching, idle_watts) if quick else None

    def over(self, start: float, end: float) -> tuple[float, float] | None:
        """The joules and the peak watts, if the meter was read throughout and is quick enough."""
        if end - start < self.meter.period:
            return None
        with self._lock:
            if self._users and self._trace.end < end:
                self._sample()
            reach = min(self._trace.end, end)
            known, latest = self._trace.over(start, reach), self._latest_watts()
        if known is None or reach == end:
            return known
        # The meter has nothing newer yet, so its last reading stands for the rest.
        if latest is None or end - reach > _PATIENCE * self._interval:
            return None
        return known[0] + latest * (end - reach), known[1]
