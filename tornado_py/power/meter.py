"""The interface of a power meter, and the meters that are built from others."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

from tornado_py.core.power import Source

UNREADABLE = (OSError, ValueError)
"""What a meter raises when it has no reading."""


class Meter:
    """A source of power readings. Override `watts`, or `joules` if it counts energy itself.

    One that cannot be read raises `OSError`. That stretch of time is then modelled.
    """

    name = "meter"
    period = 0.02
    """Seconds between fresh readings. Anything shorter cannot be measured."""
    source: Source = "measured"

    _last: tuple[float, float] | None = None
    _total = 0.0

    def watts(self) -> float:
        """The power now."""
        raise NotImplementedError(f"{type(self).__name__} must define watts() or joules()")

    def joules(self) -> float:
        """The energy since any fixed moment. By default, the integral of `watts`."""
        last, self._last = self._last, None  # nothing is integrated across a failure
        watts, now = float(self.watts()), time.perf_counter()
        if not 0 <= watts < math.inf:
            raise ValueError(f"{self.name} read {watts} W")
        if last:
            self._total += (now - last[0]) * (watts + last[1]) / 2
        self._last = now, watts
        return self._total

    def __repr__(self) -> str:
        return f"<meter {self.name}>"


class Rails(Meter):
    """The sum of meters that do not overlap. It has no reading unless all of them have."""

    def __init__(self, meters: Sequence[Meter]) -> None:
        self._meters = meters
        self.name = " + ".join(meter.name for meter in meters)
        self.period = max(meter.period for meter in meters)
        self.source = "measured" if all(m.source == "measured" for m in meters) else "modelled"

    def joules(self) -> float:
        return sum(meter.joules() for meter in self._meters)


class Utilisation(Meter):
    """A stand-in: idle power, plus a fixed power for each core that this process keeps busy."""

    name = "utilisation model"
    source: Source = "modelled"

    def __init__(self, idle_watts: float, core_watts: float) -> None:
        self._idle_watts, self._core_watts = idle_watts, core_watts

    def joules(self) -> float:
        return self._idle_watts * time.perf_counter() + self._core_watts * time.process_time()
