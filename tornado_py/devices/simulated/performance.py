"""From a call's efforts to its time and power, at a choice of cores and frequency."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from tornado_py.core.power import Demand, Domain, OperatingPoint, roofline
from tornado_py.devices.simulated.board import Board, Unit
from tornado_py.devices.simulated.profile import Effort

_INSTANT = 1e-9


class Part(NamedTuple):
    """The cores of one domain that work on a call."""

    unit: Unit
    domain: Domain
    cores: float
    point: OperatingPoint
    effort: Effort


@dataclass(frozen=True)
class Run:
    """A share of a call, on parts of which the first does whatever is serial."""

    board: Board
    parts: list[Part]
    share: float = 1

    @property
    def traffic(self) -> float:
        return self.parts[0].effort.traffic * self.share

    @property
    def bandwidth(self) -> float:
        return self.board.bandwidth(part.unit for part in self.parts)

    def demand(self, memory_seconds: float | None = None) -> Demand:
        """`memory_seconds` is what its traffic takes, if it has to share the DRAM."""
        first, parallel = self.parts[0], 0.0
        if working := [part for part in self.parts if part.effort.parallel_cycles]:
            rates = (p.cores * p.point.mhz * 1e6 / p.effort.parallel_cycles for p in working)
            parallel = self.share / sum(rates)
        serial = self.share * first.effort.serial_cycles / (first.point.mhz * 1e6)
        memory = self.traffic / self.bandwidth if memory_seconds is None else memory_seconds
        launches = first.effort.launches * first.unit.launch_seconds
        seconds = roofline(parallel + serial, memory) + launches
        seconds = max(seconds + self.share * first.effort.fixed_seconds, _INSTANT)
        computing = (parallel + serial) / seconds
        together = parallel / (parallel + serial) if parallel else 0
        cores = (1 + (first.cores - 1) * together) * first.effort.occupancy
        watts = first.domain.watts(cores, first.point, computing) + together * sum(
            part.domain.watts(part.cores, part.point, computing) for part in self.parts[1:]
        )
        joules_per_byte = self.board.memory.joules_per_gb / 1e9
        return Demand(seconds, watts + self.traffic * joules_per_byte / seconds)
