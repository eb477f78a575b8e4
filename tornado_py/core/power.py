"""What policies and reports know about power. Frequencies are in MHz."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, Literal, NamedTuple, cast

import numpy as np

Source = Literal["measured", "modelled", "simulated"]
Amounts = Any
"""A number, or an array with one for each of several settings."""

_REMEMBERED_SETTINGS = 1024
_STALLED = 0.3  # the share of a core's switching that goes on while it waits for memory


class OperatingPoint(NamedTuple):
    mhz: Amounts
    volts: Amounts


@dataclass(frozen=True)
class Domain:
    """Cores that share a clock and a supply: a CPU cluster, or a whole accelerator.

    `shared` and `per_core` are in microwatts per MHz and square volt, as in Linux's device trees.
    """

    name: str
    cores: int
    points: tuple[OperatingPoint, ...]  # slowest first
    idle_watts: float
    shared: float  # caches and clock tree, while any core works
    per_core: float
    switch_seconds: float = 0  # to change the clock

    def point(self, mhz: float | None = None) -> OperatingPoint:
        """The fastest point that is not above `mhz`, or else the slowest."""
        allowed = (p for p in reversed(self.points) if mhz is None or p.mhz <= mhz)
        return next(allowed, self.points[0])

    def watts(self, cores: Amounts, point: OperatingPoint, computing: Amounts = 1.0) -> Amounts:
        """Above idle, while the cores compute for a share of the time and stall for the rest."""
        activity = _STALLED + (1 - _STALLED) * computing
        return (self.shared + self.per_core * cores * activity) * point.volts**2 * point.mhz * 1e-6


def engaged(domains: Sequence[Domain], cores: int | None) -> Iterator[tuple[Domain, int]]:
    """The domains that a number of cores comes from, in order, and how many each gives."""
    wanted = cores or sum(domain.cores for domain in domains)
    for domain in domains:
        if wanted > 0:
            yield domain, min(wanted, domain.cores)
        wanted -= domain.cores


@dataclass(frozen=True)
class PowerModel:
    """Of one device. `frequencies` are those that a `Choice` may name, slowest first."""

    domains: tuple[Domain, ...]
    frequencies: tuple[float, ...] = ()
    memory_watts: float = 0  # with as much traffic as the device can cause

    def slowdown(self, frequency: float | None) -> float:
        """Of pure computation, against the fastest clock."""
        if not (frequency and self.frequencies):
            return 1.0
        steps = self.frequencies
        return steps[-1] / max((step for step in steps if step <= frequency), default=steps[0])

    def watts(self, cores: int | None = None, frequency: float | None = None) -> float:
        """The most that any task adds to the idle power."""
        parts = engaged(self.domains, cores)
        logic: float = sum(d.watts(count, d.point(frequency)) for d, count in parts)
        return self.memory_watts + logic

    @cached_property
    def _settings(self) -> dict[object, Settings]:
        return {}

    def settings(self, counts: tuple[int | None, ...], steps: tuple[float | None, ...]) -> Settings:
        """Each of these numbers of cores at each of these frequencies."""
        known = self._settings
        if (found := known.get((counts, steps))) is None:
            if len(known) > _REMEMBERED_SETTINGS:
                known.clear()
            found = known[counts, steps] = Settings(self, list(product(counts, steps)))
        return found


Clocks = tuple[tuple[str, float, float], ...]
"""Domains, each with its MHz and the seconds that it takes to set them."""


def column(values: Sequence[float]) -> Amounts:
    """A lone value stays a number, with which arithmetic is far quicker."""
    return np.array(values, float) if len(values) > 1 else values[0]


class Settings:
    """Pairs of cores and frequency for one device, held as columns to be priced all at once."""

    def __init__(self, power: PowerModel, pairs: list[tuple[int | None, float | None]]) -> None:
        self.pairs, self._domains = pairs, power.domains
        shares = [list(engaged(power.domains, cores)) for cores, _ in pairs]
        self.cores = [
            column([share[k][1] if k < len(share) else 0 for share in shares])
            for k in range(max(map(len, shares)))
        ]
        """Of each domain that any of the pairs uses."""
        self.clocks: list[Clocks] = [
            tuple((d.name, d.point(mhz).mhz, d.switch_seconds) for d, _ in share)
            for share, (_, mhz) in zip(shares, pairs, strict=True)
        ]
        self.most_watts = column([power.watts(*pair) for pair in pairs])
        self.slowdown = column([power.slowdown(mhz) for _, mhz in pairs])
        self._points: dict[object, list[OperatingPoint]] = {}

    def points(self, caps: Mapping[str, float]) -> list[OperatingPoint]:
        """Of each domain, while throttling holds some under their `caps`."""
        key = tuple(caps.items())
        if key not in self._points:
            self._points[key] = [self._point(d, caps.get(d.name, np.inf)) for d in self._domains]
        return self._points[key]

    def _point(self, domain: Domain, cap: float) -> OperatingPoint:
        points = [domain.point(min(mhz or cap, cap)) for _, mhz in self.pairs]
        return OperatingPoint(*map(column, zip(*points, strict=True)))

    @cached_property
    def rows_by_clock(self) -> dict[float, list[int]]:
        """The positions of the pairs, by the MHz of the first domain."""
        rows: dict[float, list[int]] = {}
        for row, clocks in enumerate(self.clocks):
            rows.setdefault(clocks[0][1], []).append(row)
        return rows


def roofline(computing: float, memory: float) -> float:
    """The time for work that computes and moves data at once. Also takes arrays."""
    return cast("float", np.maximum(computing, memory))


class Demand(NamedTuple):
    """What a task takes on a device. Watts are above idle."""

    seconds: Amounts  # expected
    watts: Amounts  # expected
    most_watts: Amounts  # on any data
    design: Hashable = None  # what it occupies one of the device's regions with
    loading: float = 0  # of the seconds, those for getting that region
    contested: bool = False  # others keep taking the regions, so that loading recurs


@dataclass(frozen=True)
class Conditions:
    """The state of the hardware. What the platform cannot tell is None."""

    celsius: float | None = None
    battery: float | None = None  # the share of a full charge that is left
    frequency_caps: Mapping[str, float] = field(default_factory=dict)  # of throttled domains


@dataclass(frozen=True)
class Energy:
    """What the whole platform used over a stretch of time, idle power included."""

    seconds: float
    joules: float
    peak_watts: float
    source: Source
    by_task: Mapping[str, float] = field(default_factory=dict)  # joules above idle

    @property
    def mean_watts(self) -> float:
        return self.joules / self.seconds if self.seconds else self.peak_watts

    def __str__(self) -> str:
        power = f"mean {self.mean_watts:.3g} W, peak {self.peak_watts:.3g} W"
        return f"{self.joules * 1e3:,.3f} mJ, {power} ({self.source})"


class EnergyFigures(ABC):
    """The names under which reports and measurements give their energy."""

    @property
    @abstractmethod
    def energy(self) -> Energy: ...

    @property
    def joules(self) -> float:
        """Of the whole platform, idle power included."""
        return self.energy.joules

    @property
    def mean_watts(self) -> float:
        """The joules over the time that they cover."""
        return self.energy.mean_watts

    @property
    def peak_watts(self) -> float:
        """The highest power. A meter gives its highest reading."""
        return self.energy.peak_watts

    @property
    def energy_source(self) -> Source:
        """`"measured"`, `"modelled"` or `"simulated"`."""
        return self.energy.source
