"""What policies and reports know about power. Frequencies are in MHz."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Source = Literal["measured", "modelled", "simulated"]

_STALLED = 0.3  # the share of a core's switching that goes on while it waits for memory


class OperatingPoint(NamedTuple):
    mhz: float
    volts: float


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

    def watts(self, cores: float, point: OperatingPoint, computing: float = 1.0) -> float:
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

    def watts(
        self, cores: int | None = None, frequency: float | None = None, occupancy: float = 1
    ) -> float:
        """The most that any task adds to the idle power, if it fills this share of the logic."""
        parts = engaged(self.domains, cores)
        logic = sum(d.watts(count * occupancy, d.point(frequency)) for d, count in parts)
        return self.memory_watts + logic


def roofline(computing: float, memory: float) -> float:
    """The time for work that computes and moves data at once."""
    return max(computing, memory)


class Demand(NamedTuple):
    """What a task is expected to take on a device."""

    seconds: float
    watts: float  # above idle
    occupancy: float = 1  # the share of the device's logic that it can use, whatever its data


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
