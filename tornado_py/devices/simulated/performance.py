"""From a call's efforts to its time and power, at one setting or at many."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tornado_py.core.power import Amounts, Domain, OperatingPoint, roofline
from tornado_py.devices.simulated.board import Board, Unit
from tornado_py.devices.simulated.profile import Effort

_INSTANT = 1e-9


class Part(NamedTuple):
    """The cores of one domain that work on a call."""

    unit: Unit
    domain: Domain
    cores: Amounts  # none, in the settings that do without it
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
    def bandwidth(self) -> Amounts:
        units = [part.unit for part in self.parts]
        bandwidth: Amounts = self.board.bandwidth(units[:1])
        for k, part in enumerate(self.parts[1:], 2):
            bandwidth = np.where(part.cores > 0, self.board.bandwidth(units[:k]), bandwidth)
        return bandwidth

    def cost(self, memory_seconds: float | None = None) -> tuple[Amounts, Amounts]:
        """Seconds and watts. `memory_seconds` is for its traffic, if it has to share the DRAM."""
        first, effort = self.parts[0], self.parts[0].effort
        serial = self.share * effort.serial_cycles / 1e6 / first.point.mhz
        parallel = together = 0.0
        if working := [part for part in self.parts if part.effort.parallel_cycles]:
            rates = (p.cores * p.point.mhz * (1e6 / p.effort.parallel_cycles) for p in working)
            parallel = self.share / sum(rates)
            together = parallel / (parallel + serial)
        memory = self.traffic / self.bandwidth if memory_seconds is None else memory_seconds
        fixed = effort.launches * first.unit.launch_seconds + self.share * effort.fixed_seconds
        seconds = np.maximum(roofline(parallel + serial, memory) + fixed, _INSTANT)
        computing = (parallel + serial) / seconds
        cores = (1 + (first.cores - 1) * together) * effort.occupancy
        watts = first.domain.watts(cores, first.point, computing)
        for part in self.parts[1:]:
            watts += (
                together * (part.cores > 0) * part.domain.watts(part.cores, part.point, computing)
            )
        return seconds, watts + self.traffic * self.board.memory.joules_per_gb / 1e9 / seconds
