"""Answers a policy's questions about cost."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property

from tornado_py.core.errors import warn
from tornado_py.core.graph import HOST, Node
from tornado_py.core.hardware import DeviceInfo
from tornado_py.core.power import Demand, Settings, column
from tornado_py.devices.device import Device
from tornado_py.devices.platform import Platform
from tornado_py.runtime.cost_table import CostTable
from tornado_py.runtime.graphs import Step

_SHARED_SLOWDOWN = 2  # how much of a slowdown is put down to the hardware rather than the code
_told: set[tuple[str, str]] = set()


class Estimates:
    """A device's own model; else measurements; else the IR's counts, corrected by other times."""

    def __init__(self, steps: Mapping[str, Step], platform: Platform, table: CostTable) -> None:
        self._steps, self._platform, self._table = steps, platform, table
        self._known: dict[tuple[str, str, int | None, float | None], Demand] = {}

    def seconds(
        self, task: Node, device: str, cores: int | None = None, frequency: float | None = None
    ) -> float:
        return float(self._at(task, device, cores, frequency).seconds)

    def watts(
        self, task: Node, device: str, cores: int | None = None, frequency: float | None = None
    ) -> float:
        return float(self._at(task, device, cores, frequency).watts)

    def most_watts(
        self, task: Node, device: str, cores: int | None = None, frequency: float | None = None
    ) -> float:
        return float(self._at(task, device, cores, frequency).most_watts)

    def _at(self, task: Node, device: str, cores: int | None, mhz: float | None) -> Demand:
        key = task.name, device, cores, mhz
        if key not in self._known:
            settings = self._platform.power(device).settings((cores,), (mhz,))
            self._known[key] = self.demand(task, device, settings)
        return self._known[key]

    def demand(self, task: Node, device: str, settings: Settings) -> Demand:
        step, found, most = (
            self._steps[task.name],
            self._platform.device(device),
            settings.most_watts,
        )
        if not self._can_run(step, found):
            return Demand(math.inf * settings.slowdown, 0 * most, most)
        if predicted := step.code.on(found).predict(found, step.node, settings):
            return predicted
        counts = [cores for cores, _ in settings.pairs]
        times = {cores: self._seconds(step, found, cores) for cores in set(counts)}
        return Demand(column([times[cores] for cores in counts]) * settings.slowdown, most, most)

    @cached_property
    def _era(self) -> tuple[Hashable, list[Device]]:
        platform = self._platform
        devices = [platform.device(info.id) for info in platform.ready_devices]
        return (platform, platform.version, self._table), devices

    def revision(self, task: Node) -> Hashable:
        (era, devices), code = self._era, self._steps[task.name].code
        if self._platform.is_simulated:  # whose devices pay no heed to the table
            return era, code.key, self._platform.environment.revision(task.name)
        return era, code.key, sum([self._table.revisions[code.on(d).key] for d in devices])

    def _seconds(self, step: Step, device: Device, cores: int | None) -> float:
        work, info, task = step.node.work, device.info, step.code.on(device).key
        if measured := self._table.measured(task, info, cores, work):
            return measured[0]
        speeds = replace(
            info.speeds, parallel=info.speeds.parallel * (cores or info.cores) / info.cores
        )
        launches = work.launches * speeds.launch_seconds
        corrections = [
            c
            for other in self._platform.ready_devices
            if (c := self._correction(step, task, other, info))
        ]
        return launches + (speeds.seconds(work) - launches) * min(corrections, default=1.0)

    def _correction(
        self, step: Step, task: str, other: DeviceInfo, wanted: DeviceInfo
    ) -> float | None:
        measured = self._table.measured(task, other, None, step.node.work)
        if not measured:
            return None
        now, best = measured
        alike = other.kind != wanted.kind and other.competes_with(wanted)
        return (min(now, _SHARED_SLOWDOWN * best) if alike else best) / other.speeds.seconds(
            step.node.work
        )

    def _can_run(self, step: Step, device: Device) -> bool:
        if device.id in self._platform.faults:
            return False
        reason = step.code.refusal(device)
        if (
            reason
            and not (step.code.host_only or step.node.pinned or device.needs_variant)
            and (step.code.key, device.id) not in _told
        ):
            _told.add((step.code.key, device.id))
            message = f"task `{step.node.name}` is kept off `{device.id}`, because {reason}"
            warn(message)
        return not reason and (step.node.splittable or device.fits(list(step.sizes)))

    def compile_seconds(self, task: Node, device: str) -> float:
        found = self._platform.device(device)
        return (
            0.0
            if self._steps[task.name].code.is_ready(found)
            else found.info.speeds.compile_seconds
        )

    def transfer_seconds(self, size: int, source: str, target: str) -> float:
        hops = [self._platform.info(memory).speeds for memory in (source, target) if memory != HOST]
        return (
            sum(hop.transfer_seconds + size / hop.transfer for hop in hops)
            if source != target
            else 0.0
        )
