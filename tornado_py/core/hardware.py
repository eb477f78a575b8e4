"""What policies know about devices."""

from __future__ import annotations

from dataclasses import dataclass

from tornado_py.core.graph import HOST, Work

CPU = "cpu"
KINDS = CPU, "opencl", "cuda", "gpu", "dsp", "fpga", "fft"


@dataclass(frozen=True)
class Speeds:
    """A rough model of a device, which serves until there are measurements."""

    parallel: float  # operations a second
    serial: float
    memory: float  # bytes a second
    launch_seconds: float
    compile_seconds: float
    transfer: float = float("inf")  # bytes a second, to or from the host
    transfer_seconds: float = 0  # for each transfer, however small

    def seconds(self, work: Work) -> float:
        busy = max(work.parallel / self.parallel, work.bytes / self.memory)
        return work.launches * self.launch_seconds + busy + work.serial / self.serial


@dataclass(frozen=True)
class Overheads:
    """Seconds that a platform spends around its tasks."""

    call: float = 0  # of Python, before each task can start
    handover: float = 1e-4  # for one thread to wake another


@dataclass(frozen=True)
class DeviceInfo:
    id: str
    kind: str  # one of KINDS
    name: str
    cores: int
    speeds: Speeds
    memory: str = HOST  # its own id, if it has a memory of its own
    hardware: frozenset[object] = frozenset()  # devices that share any of it slow each other down
    is_gpu: bool = False
    regions: int = 0  # how many kernels it holds at once, if it has to be reconfigured for each

    def competes_with(self, other: DeviceInfo) -> bool:
        return self.id == other.id or not self.hardware.isdisjoint(other.hardware)
