"""When an application's frames become due."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator
from pathlib import Path

from tornado_py.apps.files import DataError, data_lines
from tornado_py.explore.schema import MOST_FRAMES, Arrivals


def read_trace(path: Path) -> tuple[float, ...]:
    """One arrival on each line, in seconds from the start."""
    times: list[float] = []
    for place, line in data_lines(path):
        try:
            time = float(line)
        except ValueError:
            time = math.nan
        if not 0 <= time < math.inf:
            raise DataError(f"{place}: expected seconds from the start, as in 0.25, not {line!r}")
        if times and time < times[-1]:
            raise DataError(f"{place}: {line} is earlier than the arrival before it")
        times.append(time)
    if not 0 < len(times) <= MOST_FRAMES:
        raise DataError(f"{path} should list from 1 to {MOST_FRAMES:,} arrivals")
    return tuple(times)


def due_times(arrivals: Arrivals, trace: tuple[float, ...], seed: str) -> Iterator[float]:
    """In seconds from the start. Only a trace has an end."""
    if period := arrivals.period:
        return (n * period for n in itertools.count())
    if rate := arrivals.rate:
        dice = random.Random(seed)
        return itertools.accumulate(dice.expovariate(rate) for _ in itertools.count())
    return iter(trace)
