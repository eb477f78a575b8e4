"""Fits a board to the machine that this runs on."""

from __future__ import annotations

import platform as system
import time
from functools import partial
from typing import Any

import numpy as np
import psutil

from tornado_py.api.measure import Measurement, measure
from tornado_py.api.task import Task
from tornado_py.calibration import probes
from tornado_py.calibration.boards import Calibration, make_board, mean_errors, power_keys, rounded
from tornado_py.calibration.fit import fit_cluster, operating_points
from tornado_py.calibration.samples import IDLE, Sample
from tornado_py.core.graph import Choice
from tornado_py.core.hardware import CPU, DeviceInfo
from tornado_py.core.power import Source
from tornado_py.devices.platform import Platform
from tornado_py.runtime.runtime import Runtime

_CACHED, _UNCACHED = 2**16, 2**24  # elements
_MOST_FREQUENCIES = 5
_NOMINAL_MHZ = 2000
_AMPLE = 1e5
_ROUNDS = 3

_Probe = tuple[Task[..., Any], tuple[Any, ...]]


def _probes() -> dict[str, _Probe]:
    """By the key of a cluster that each one sets."""
    small, large = (np.full((2, size), 0.5, np.float32) for size in (_CACHED, _UNCACHED))
    return {
        "ops_per_cycle": (probes.checksum, (np.arange(2 * _CACHED, dtype=np.int32),)),
        "vector_bits_per_cycle": (probes.polynomials, tuple(small)),
        "gb_per_second": (probes.scale, tuple(large)),
    }


def _run(
    runtime: Runtime, probe: _Probe, choice: Choice, seconds: float
) -> tuple[Measurement, float]:
    """Repeats a probe. Gives the measurement of all calls, and the time of the fastest."""
    call = partial(probe[0].on(choice), *probe[1])
    call()
    start = runtime.now
    with measure() as measurement:
        call()  # at least once, even if the process has stalled for longer than `seconds`
        while runtime.now < start + seconds:
            call()
    events = runtime.report.events
    return measurement, min(e.seconds for e in events if e.kind == "task" and e.start >= start)


def _speeds(cluster: dict[str, Any], times: dict[str, float], found: dict[str, _Probe]) -> None:
    """Adjusts each speed until its probe takes as long in simulation as it really did."""
    cluster.update(dict.fromkeys(times, _AMPLE), launch_seconds=0)
    for step, key in enumerate([*times] * _ROUNDS):
        if step < len(times):
            cluster[key] = 1 / _AMPLE  # so that this speed alone sets the time
        board = make_board("probe", None, {CPU: cluster})
        with Runtime(Platform.simulate(board)) as runtime:
            found[key][0].on(CPU)(*found[key][1])
        cluster[key] = rounded(cluster[key] * runtime.report.events[-1].seconds / times[key])
    del cluster["launch_seconds"]


def _power_samples(
    runtime: Runtime, device: DeviceInfo, probe: _Probe, top: float, seconds: float
) -> list[tuple[Sample, Source]]:
    """Each comes with the source of its power."""
    steps = runtime.platform.power(device.id).frequencies
    chosen = steps[:: -max(len(steps) // (_MOST_FREQUENCIES - 1), 1)] or (None,)
    samples = []
    for mhz in chosen:
        for cores in sorted({1, device.cores}):
            measurement, _ = _run(runtime, probe, Choice(device.id, None, cores, mhz), seconds)
            sample = Sample(cores=cores, frequency=mhz or top, power=measurement.mean_watts)
            samples.append((sample, measurement.energy_source))
    return samples


def calibrate_machine(platform: Platform, seconds: float) -> Calibration:
    """`seconds` is how long each setting is measured for."""
    cpus = [device for device in platform.ready_devices if device.kind == CPU]
    clock, found = psutil.cpu_freq(), _probes()
    reported = round(max(clock.max, clock.current) if clock else 0)
    usual_mhz = reported if reported >= 10 else _NOMINAL_MHZ  # board files refuse less
    clusters, errors, sources, idles = {}, {}, set(), []
    with Runtime(platform) as runtime:
        with measure() as rest:
            time.sleep(seconds)
        for device in cpus[1:] or cpus:
            name, model = device.id.rpartition(":")[2], platform.power(device.id)
            top = max(model.frequencies, default=usual_mhz)
            choice = Choice(device.id, frequency=max(model.frequencies, default=None))
            times = {key: _run(runtime, p, choice, seconds)[1] for key, p in found.items()}
            readings = _power_samples(runtime, device, found["vector_bits_per_cycle"], top, seconds)
            samples = [sample for sample, _ in readings]
            sources |= {rest.energy_source, *(source for _, source in readings)}
            points = operating_points(samples, model.domains[0])
            lowest = points[0].mhz
            samples.append(Sample(workload=IDLE, frequency=lowest, power=rest.mean_watts))
            fit = fit_cluster(samples, points)
            idles.append(fit.domain.idle_watts)
            clusters[name] = {"name": device.name, "cores": device.cores, **power_keys(fit)}
            _speeds(clusters[name], times, found)
            errors[name] = mean_errors(fit, samples)
    for cluster in clusters.values():  # each fit saw the whole machine's idle power
        cluster["idle_watts"] = rounded(min(idles) / len(clusters))
    power = "measured" if sources == {"measured"} else "modelled, for lack of a quick enough meter"
    notes = [
        "Speeds are measured: ops_per_cycle, vector_bits_per_cycle and gb_per_second.",
        f"Power is {power}: idle_watts and both coefficients.",
        "The voltages and the rest are estimates.",
    ]
    return Calibration(make_board(system.node() or "this machine", None, clusters), notes, errors)
