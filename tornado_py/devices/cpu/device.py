"""All cores, or one cluster of them, as a device."""

from __future__ import annotations

import os
import platform
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from tornado_py.core.graph import Choice
from tornado_py.core.hardware import CPU, DeviceInfo, Speeds
from tornado_py.devices.cpu import topology
from tornado_py.devices.cpu.pool import Pool
from tornado_py.devices.device import Device, ForeignSource
from tornado_py.devices.executable import Executable, Host
from tornado_py.devices.memory import Journal, Use, claim_for_host
from tornado_py.jit.codegen.llvm_module import TaskModule
from tornado_py.jit.codegen.target import host_target
from tornado_py.jit.pipeline import for_cpu
from tornado_py.jit.program import Program

_SCALAR_RATE = 4e9
_BYTE_RATE = 1.5e10


@cache
def _pool(threads: int, pinned: frozenset[int]) -> Pool:
    return Pool(threads, partial(os.sched_setaffinity, 0, pinned)) if pinned else Pool(threads)


class CpuDevice(Device):
    runs_python = True

    def __init__(self, info: DeviceInfo, pinned: Iterable[int] = ()) -> None:
        super().__init__(info)
        self._pinned = frozenset(pinned if hasattr(os, "sched_setaffinity") else ())

    @property
    def code_key(self) -> object:
        return CPU

    def pool(self, cores: int | None = None) -> Pool:
        return _pool(cores or self.info.cores, self._pinned)

    def source(self, program: Program) -> str:
        return TaskModule(for_cpu(program, host_target()), host_target()).text()

    def build(self, program: Program, source: ForeignSource | None = None) -> Executable:
        return Executable(for_cpu(program, host_target()))

    def run(
        self, code: Any, args: tuple[Any, ...], uses: list[Use], choice: Choice, journal: Journal
    ) -> Any:
        pool = self.pool(choice.cores).address
        return self.call(partial(code.run, args, Host(code, journal), pool), uses, journal, choice)

    def call(
        self,
        function: Callable[[], Any],
        uses: list[Use],
        journal: Journal,
        choice: Choice,
        seconds: float | None = None,
    ) -> Any:
        """Runs anything that works on arrays in the host's memory."""
        claim_for_host(uses, journal)
        before = os.sched_getaffinity(0) if self._pinned else None
        try:
            if before:  # the calling thread works too
                os.sched_setaffinity(0, self._pinned)
            with journal.timing("task", self.id):
                return function()
        finally:
            if before:
                os.sched_setaffinity(0, before)


def find_cpus(root: Path, declared: Mapping[str, Iterable[int]] | None) -> list[CpuDevice]:
    cpus = topology.usable_cpus(root)
    threads = topology.thread_count(len(cpus), root)
    clusters = (
        topology.declared_clusters(declared, cpus)
        if declared
        else topology.find_clusters(cpus, root)
    )
    target = host_target()

    def describe(id: str, members: Iterable[int], cores: int, capacity: float) -> DeviceInfo:
        serial = _SCALAR_RATE * capacity
        speeds = Speeds(serial * cores * target.vector_bits / 64, serial, _BYTE_RATE, 2e-6, 0.15)
        name = f"{platform.machine()} {target.cpu}, {target.vector_bits}-bit SIMD"
        return DeviceInfo(id, CPU, name, cores, speeds, hardware=frozenset(members))

    mean = (
        sum(c.capacity * len(c.cpus) for c in clusters) / sum(len(c.cpus) for c in clusters)
        if clusters
        else 1.0
    )
    devices = [CpuDevice(describe(CPU, cpus, threads, mean))]
    for cluster in clusters:
        info = describe(
            f"{CPU}:{cluster.name}", cluster.cpus, min(len(cluster.cpus), threads), cluster.capacity
        )
        devices.append(CpuDevice(info, cluster.cpus))
    return devices
