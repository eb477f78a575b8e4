"""Answers a policy's questions about cost."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace

from tornado_py.core.errors import TornadoWarning
from tornado_py.core.graph import HOST, Choice, Node
from tornado_py.core.hardware import DeviceInfo
from tornado_py.core.power import Demand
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
        return self._demand(task, device, cores, frequency).seconds

    def watts(
        self, task: Node, device: str, cores: int | None = None, frequency: float | None = None
    ) -> float:
        return self._demand(task, device, cores, frequency).watts

    def most_watts(
        self, task: Node, device: str, cores: int | None = None, frequency: float | None = None
    ) -> float:
        demand = self._demand(task, device, cores, frequency)
        bound = self._platform.power(device).watts(cores, frequency, demand.occupancy)
        return max(bound, demand.watts)

    def _demand(self, task: Node, device: str, cores: int | None, mhz: float | None) -> Demand:
        key = task.name, device, cores, mhz
        if key not in self._known:
            step, found = self._steps[task.name], self._platform.device(device)
            power, demand = self._platform.power(device), None
            if not self._can_run(step, found):
                demand = Demand(math.inf, 0)
            self._known[key] = (
                demand
                or step.code.on(found).predict(found, step.node, Choice(found.id, None, cores, mhz))
                or Demand(
                    self._seconds(step, found, cores) * power.slowdown(mhz), power.watts(cores, mhz)
                )
            )
        return self._known[key]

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
            warnings.warn(message, TornadoWarning, stacklevel=2)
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
