"""Fits the simulator's own power and time formulas to the samples of one cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from tornado_py.calibration.samples import Sample
from tornado_py.core.errors import TornadoError
from tornado_py.core.power import Domain, OperatingPoint, roofline

_PRIOR = 1e-2  # a weak pull towards typical values, which settles what the samples leave open
_TYPICAL_SHARED = 0.5  # of one core's coefficient

Setting = tuple[str, int]
"""A workload and its number of busy cores."""


@dataclass(frozen=True)
class ClusterFit:
    """`domain` is for the median workload. Each has its own `switching` relative to that."""

    domain: Domain
    switching: Mapping[str, float]
    timings: Mapping[Setting, tuple[float, float]]  # time at 1 MHz, and time for memory

    def time(self, sample: Sample) -> float:
        cycles, memory = self.timings[sample.workload, sample.busy_cores]
        return roofline(cycles / sample.frequency, memory)

    def power(self, sample: Sample) -> float:
        timing = self.timings.get((sample.workload, sample.busy_cores))
        computing = timing[0] / sample.frequency / self.time(sample) if timing else 1
        cores = sample.busy_cores * self.switching.get(sample.workload, 1)
        point = self.domain.point(sample.frequency)
        return float(self.domain.idle_watts + self.domain.watts(cores, point, computing))

    def errors(self, samples: Sequence[Sample]) -> dict[str, list[float]]:
        """Relative and absolute, of each sample that has the quantity."""
        timed = [s for s in samples if (s.workload, s.busy_cores) in self.timings]
        return {
            "power": [abs(self.power(s) / s.power - 1) for s in samples],
            "time": [abs(self.time(s) / s.time - 1) for s in timed if s.time],
        }


def operating_points(samples: Sequence[Sample], known: Domain | None) -> tuple[OperatingPoint, ...]:
    """Voltages are the samples' own, or else those of a known cluster, or else 1."""
    points = []
    for mhz in sorted({sample.frequency for sample in samples}):
        volts = [s.voltage for s in samples if s.frequency == mhz and s.voltage]
        default = known.point(mhz).volts if known else 1
        points.append(OperatingPoint(mhz, round(fmean(volts), 4) if volts else default))
    return tuple(points)


def _timing(samples: list[Sample]) -> tuple[float, float]:
    """The formula has a corner, so the search starts from both sides of it."""
    pairs = [(s.frequency, s.time) for s in samples if s.time]

    def misfit(logs: Any) -> list[float]:
        cycles, memory = np.exp(logs)
        return [roofline(cycles / mhz, memory) / time - 1 for mhz, time in pairs]

    cycles = min(mhz * time for mhz, time in pairs)
    floors = [min(time for _, time in pairs) * share for share in (1e-3, 1, 1.1)]
    fits = (least_squares(misfit, np.log([cycles, floor])) for floor in floors)
    cycles, memory = np.exp(min(fits, key=lambda fit: round(fit.cost, 9)).x)
    return float(cycles), float(memory)


def fit_cluster(samples: Sequence[Sample], points: tuple[OperatingPoint, ...]) -> ClusterFit:
    name, busy = samples[0].cluster, [sample for sample in samples if sample.busy_cores]
    if not busy or len({(s.frequency, s.busy_cores) for s in samples}) < 2:
        raise TornadoError(
            f"cluster `{name}` needs a workload, and at least two frequencies or numbers of cores"
        )
    workloads = sorted({sample.workload for sample in busy})
    timings = {
        setting: _timing([s for s in busy if (s.workload, s.busy_cores) == setting])
        for setting in {(s.workload, s.busy_cores) for s in busy if s.time}
    }
    unit = Domain(name, max(s.busy_cores for s in busy), points, 0, 0, 1)

    def model(logs: Any) -> ClusterFit:
        idle, shared, *cores = map(float, np.exp(logs))
        domain = replace(unit, idle_watts=idle, shared=shared, per_core=median(cores))
        switching = {w: core / domain.per_core for w, core in zip(workloads, cores, strict=True)}
        return ClusterFit(domain, switching, timings)

    core = median(s.power / unit.watts(s.busy_cores, unit.point(s.frequency)) for s in busy) / 2
    idle = min(sample.power for sample in samples) / 2
    typical = np.log([idle, _TYPICAL_SHARED * core, *[core] * len(workloads)])

    def misfit(logs: Any) -> list[float]:
        fit = model(logs)
        return [*(fit.power(s) / s.power - 1 for s in samples), *(_PRIOR * (logs - typical))]

    return model(least_squares(misfit, typical).x)
