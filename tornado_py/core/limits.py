"""Limits on power, and what a task holds of them while it runs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

SLACK = 1e-9  # watts, for rounding


class Limit(NamedTuple):
    """On the platform's total power, or on its mean over any `window` of seconds."""

    watts: float
    window: float | None = None
    strict: bool = False  # nothing has run under it yet, so it is an error if it cannot be met


class Allowance(NamedTuple):
    """What limits leave for tasks, in the model's watts above idle."""

    peak: float = math.inf
    means: tuple[tuple[float, float], ...] = ()  # windows, with their watts

    @classmethod
    def of(cls, limits: Sequence[Limit], idle_watts: float, scale: float) -> Allowance:
        """`scale` is how many times its model's power the platform really draws."""
        left = [(limit.window, limit.watts / scale - idle_watts + SLACK) for limit in limits]
        peak = min((watts for window, watts in left if not window), default=math.inf)
        return cls(peak, tuple((window, watts) for window, watts in left if window))

    def admits(self, watts: Any, seconds: Any) -> Any:
        """Whether a task fits if it runs alone. Takes numbers or arrays."""
        fits = watts <= self.peak
        for window, mean in self.means:
            fits = fits & ((watts <= mean) | (watts * seconds <= mean * window))
        return fits


Hold = tuple[float, float, float, float]
"""A task's start and end, its watts, and the most that all tasks may draw meanwhile."""


def earliest_start(holds: Iterable[Hold], ready: float, watts: float, peak: float) -> float:
    """From when on a task fits beside the others for good. One that never would runs alone."""
    later = [hold for hold in holds if hold[1] > ready]
    for _, edge, _, _ in reversed(later):  # the latest tasks tend to settle it
        if edge > ready:
            total, most = watts, peak
            for start, end, taken, ceiling in later:
                if start < edge <= end:
                    total += taken
                    most = ceiling if ceiling < most else most
            if total > most:
                ready = edge
    return ready


def positive(name: str, value: Any) -> float:
    """Checks a policy's argument."""
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be above 0 and finite, not {value!r}")
    return float(value)
