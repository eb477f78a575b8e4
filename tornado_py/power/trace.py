"""Power over time."""

from __future__ import annotations

import threading
from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import NamedTuple

_MOST_STEPS = 2**17
_END = attrgetter("end")


class _Step(NamedTuple):
    """A stretch that lasts from the end of the one before. Totals run from the trace's start."""

    end: float
    joules: float
    unknown: float  # seconds without a reading
    peak: float


class Stretch(NamedTuple):
    """The windows that end between two moments. The time before `since` counts as idle."""

    window: float
    start: float
    end: float
    since: float


class Trace:
    """A step function. Old steps are merged, so a long run keeps its totals in bounded memory."""

    def __init__(self, start: float) -> None:
        self._steps = [_Step(start, 0.0, 0.0, 0.0)]
        self._lock = threading.Lock()

    @property
    def end(self) -> float:
        return self._steps[-1].end

    @property
    def joules(self) -> float:
        return self._steps[-1].joules

    def extend(self, end: float, watts: float | None) -> None:
        """Notes the power up to `end`: None if it is not known."""
        with self._lock:
            last, steps = self._steps[-1], self._steps
            seconds = end - last.end
            if seconds <= 0:
                return
            joules = last.joules + seconds * (watts or 0)
            steps.append(_Step(end, joules, last.unknown + seconds * (watts is None), watts or 0))
            if len(steps) > _MOST_STEPS:
                old = steps[1 : _MOST_STEPS // 2 + 1]
                pairs = zip(old[::2], old[1::2], strict=True)
                steps[1 : len(old) + 1] = [b._replace(peak=max(a.peak, b.peak)) for a, b in pairs]

    def over(self, start: float, end: float) -> tuple[float, float] | None:
        """The joules and the peak watts, if all of that time is known."""
        with self._lock:
            steps = self._steps
            if not steps[0].end <= start < end <= steps[-1].end:
                return None
            first = bisect_right(steps, start, key=_END)
            last = bisect_left(steps, end, key=_END)
            if steps[last].unknown > steps[first - 1].unknown:
                return None
            joules = self._until(end, last) - self._until(start, first)
            return joules, max(step.peak for step in steps[first : last + 1])

    def worst_mean(self, stretch: Stretch, idle_watts: float) -> float | None:
        """The highest mean watts of its windows, if all of that time is known."""
        window, start, end, since = stretch
        with self._lock:
            steps = self._steps
            since, end = max(since, steps[0].end), min(end, steps[-1].end)
            start = max(start, since)

            def index(time: float) -> int:
                return max(bisect_left(steps, time, key=_END), 1)

            def mean(until: float) -> float:
                begin = max(until - window, since)
                joules = self._until(until, index(until)) - self._until(begin, index(begin))
                return (joules + idle_watts * (begin - until + window)) / window

            earliest = index(max(start - window, since))
            if start >= end or steps[index(end)].unknown > steps[earliest - 1].unknown:
                return None
            # The mean turns only where one of the window's edges meets a step.
            edges = [step.end for step in steps[index(start) : index(end)]]
            edges += [step.end + window for step in steps[earliest - 1 : index(end - window)]]
            return max(mean(edge) for edge in (end, *edges) if start <= edge <= end)

    def _until(self, time: float, index: int) -> float:
        before, step = self._steps[index - 1 : index + 1]
        share = (time - before.end) / (step.end - before.end)
        return before.joules + share * (step.joules - before.joules)
