"""Turns fits into a board."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from tornado_py.calibration.fit import ClusterFit, fit_cluster, operating_points
from tornado_py.calibration.samples import Sample, averaged
from tornado_py.core.errors import TornadoError
from tornado_py.devices.simulated.board import Board

# What a board needs besides power, where there is neither a base nor a measurement.
PLAIN_CLUSTER = {
    "idle_watts": 0,
    "ops_per_cycle": 2,
    "vector_bits_per_cycle": 128,
    "cache_kib": 2048,
    "gb_per_second": 10,
    "launch_seconds": 5e-6,
}
_PLAIN_BOARD = {
    "version": 1,
    "host_seconds": 30e-6,
    "memory": {"gb_per_second": 10, "idle_watts": 0, "joules_per_gb": 0},
}


@dataclass(frozen=True)
class Calibration:
    board: Board
    notes: list[str]  # where its numbers come from
    errors: dict[str, dict[str, float]]  # mean relative error of the fit, by cluster and quantity


def make_board(name: str, base: Board | None, clusters: Mapping[str, Mapping[str, Any]]) -> Board:
    """`clusters` replace single keys of the base's."""
    data: dict[str, Any] = base.model_dump() if base else {**_PLAIN_BOARD, "clusters": {}}
    for id, keys in clusters.items():
        data["clusters"][id] = {"name": id, **PLAIN_CLUSTER, **data["clusters"].get(id, {}), **keys}
    if not base:
        fastest = max(cluster["gb_per_second"] for cluster in data["clusters"].values())
        data["memory"] = {**data["memory"], "gb_per_second": fastest}
    return Board.model_validate({**data, "name": name})


def rounded(number: float) -> float:
    return float(f"{number:.4g}")


def power_keys(fit: ClusterFit) -> dict[str, Any]:
    domain = fit.domain
    return {
        "points": domain.points,
        "idle_watts": rounded(domain.idle_watts),
        "shared_coefficient": rounded(domain.shared),
        "coefficient": rounded(domain.per_core),
    }


def mean_errors(fit: ClusterFit, samples: Sequence[Sample]) -> dict[str, float]:
    return {quantity: fmean(found) for quantity, found in fit.errors(samples).items() if found}


def by_cluster(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    """Averaged, and with the cluster that has the highest clock first."""
    samples = sorted(averaged(samples), key=lambda sample: -sample.frequency)
    names = dict.fromkeys(sample.cluster for sample in samples)
    return {name: [s for s in samples if s.cluster == name] for name in names}


def fit_board(name: str, samples: Sequence[Sample], base: Board | None) -> Calibration:
    clusters, errors = {}, {}
    for id, own in by_cluster(samples).items():
        if base and id not in base.clusters:
            raise TornadoError(
                f"the samples' cluster `{id}` is not one of {base.name}'s "
                f"({', '.join(base.clusters)}). Name it in a `cluster` column"
            )
        known = base.clusters[id].domain(id) if base else None
        fit = fit_cluster(own, operating_points(own, known))
        clusters[id] = {"cores": (known or fit.domain).cores, **power_keys(fit)}
        errors[id] = mean_errors(fit, own)
    notes = [
        f"Fitted to measurements: points, idle_watts and coefficients of {', '.join(clusters)}.",
        f"The rest is from {base.name}." if base else "The rest is an estimate.",
    ]
    return Calibration(make_board(name, base, clusters), notes, errors)
