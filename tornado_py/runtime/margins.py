"""How far real runs have exceeded the power and the time that were expected of them."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Hashable

from tornado_py.core.graph import Choice

_REMEMBERED_RUNS = 64
_REMEMBERED_CALLS = 4096
_SCALE_STEP = 0.02  # a margin, which also keeps noise from changing plans
_BEYOND_THE_WORST = 1.25
_UNTRIED = 8.0  # a first estimate comes from counts of operations alone


class PowerScale:
    """How many times its model's power a platform draws: the worst of the latest runs."""

    def __init__(self) -> None:
        self.value = 1.0
        self._ratios: deque[float] = deque(maxlen=_REMEMBERED_RUNS)

    def note(self, ratio: float, trusted: bool) -> None:
        """Only a `trusted` ratio may show that the model is too high."""
        self._ratios.append(ratio if trusted else max(ratio, 1))
        worst = max(self._ratios.copy())
        exact = math.isclose(worst, 1, rel_tol=1e-6)
        self.value = 1.0 if exact else (math.floor(worst / _SCALE_STEP) + 1) * _SCALE_STEP


class TimeMargins:
    """How many times its expected time a windowed budget keeps free for a call.

    It keeps times rather than ratios, so that a margin shrinks as soon as a poor estimate improves.
    """

    def __init__(self) -> None:
        self._runs: dict[Hashable, deque[tuple[Choice, float]]] = {}

    def of(self, call: Hashable, expected: Callable[[Choice], float]) -> float:
        longest: dict[Choice, float] = {}
        for choice, seconds in list(self._runs.get(call, ())):
            longest[choice] = max(seconds, longest.get(choice, 0))
        ratios = [seconds / expected(choice) for choice, seconds in longest.items()]
        return _BEYOND_THE_WORST * max(1, *ratios) if ratios else _UNTRIED

    def note(self, call: Hashable, choice: Choice, seconds: float) -> None:
        """Of a run, or of one part of it."""
        if len(self._runs) > _REMEMBERED_CALLS:
            self._runs = {}
        self._runs.setdefault(call, deque(maxlen=_REMEMBERED_RUNS)).append((choice, seconds))
