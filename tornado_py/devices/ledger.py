"""The power that tasks under a budget hold, across all schedules and threads of a platform."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from tornado_py.core.limits import Allowance, Hold, earliest_start

_SPARE_STEPS = 1024  # forgotten together


class Draw(NamedTuple):
    """A task's request for power."""

    watts: float  # the most that it can add
    seconds: float  # the longest that it is likely to take
    allowance: Allowance
    scale: float = 1  # real watts for each of the model's
    nested: bool = False  # made by a host task, which holds power itself and must not be waited for


class Ledger:
    """Says when a task may start. Its owner locks it."""

    def __init__(self) -> None:
        self.holds: list[Hold] = []
        # The energy above idle up to each moment. Overlaps are moved later, which errs safely.
        self._times, self._joules = [-1e18], [0.0]
        self._longest = 0.0  # window
        self.since = math.inf  # when a task first asked under one

    def earliest(self, draw: Draw, ready: float, pending_joules: float = 0) -> float:
        """`pending_joules` is what tasks that have not been recorded yet will use."""
        start = earliest_start(self.holds, ready, draw.watts, draw.allowance.peak)
        for window, mean in draw.allowance.means:
            self._longest, self.since = max(self._longest, window), min(self.since, ready)
            if mean > 0:  # otherwise no rest is long enough
                room = max(mean * window - pending_joules, 0)
                start = max(start, self._opening(draw, window, room) + window)
        return start

    def _opening(self, draw: Draw, window: float, room: float) -> float:
        """Where the window may begin as the task starts, if it is never to hold over `room`."""
        times, joules, watts = self._times, self._joules, max(draw.watts, 1e-12)
        low = joules[-1] - room  # this much must have left the window by the task's start
        high = min(low + watts * min(draw.seconds, window), joules[-1])  # and by its end
        corners = range(bisect_right(joules, max(low, 0)), bisect_left(joules, high))
        moments = [(self._when(level), level) for level in (low, high)]
        moments += [(times[k], joules[k]) for k in corners]
        return max(moment - (level - low) / watts for moment, level in moments)

    def _when(self, level: float) -> float:
        times, joules = self._times, self._joules
        k = bisect_left(joules, level)
        if k == 0:
            return times[0]
        share = (level - joules[k - 1]) / (joules[k] - joules[k - 1])
        return times[k - 1] + share * (times[k] - times[k - 1])

    def record(self, start: float, end: float, joules: float, now: float) -> None:
        """Notes what a task used, and forgets what no longer matters."""
        self.holds = [hold for hold in self.holds if hold[1] > now]
        if not self._longest:
            return
        last, total = self._times[-1], self._joules[-1]
        self._times += [max(start, last), max(end, last)]
        self._joules += [total, total + joules]
        old = bisect_left(self._times, now - self._longest) - 1
        if old > _SPARE_STEPS:
            del self._times[:old], self._joules[:old]
