"""A CUDA device. Importing this module needs the `cuda` extra."""

from __future__ import annotations

from typing import Any

from cuda.bindings import driver as cu

from tornado_py.core.hardware import DeviceInfo
from tornado_py.devices.accelerator.device import Accelerator, gpu_speeds
from tornado_py.devices.cuda import compiler
from tornado_py.devices.cuda.driver import CudaDriver, attribute

_LANES = 128  # of a multiprocessor
_OLDEST = 6  # compute capability, for atomic sums of float64


class CudaDevice(Accelerator):
    driver: CudaDriver

    def __init__(self, info: DeviceInfo, device: Any) -> None:
        super().__init__(info, CudaDriver(info.id, device), cu.cuDeviceTotalMem(device)[1])


def find_cuda() -> list[CudaDevice]:
    """Numbered as CUDA numbers them."""
    try:
        (status,) = cu.cuInit(0)
        compiler.version()
    except (RuntimeError, compiler.NvrtcError):  # no driver, or no compiler
        return []
    handles = [cu.cuDeviceGet(k)[1] for k in range(0 if status else cu.cuDeviceGetCount()[1])]
    return [
        CudaDevice(_describe(f"cuda:{k}" if k else "cuda", device), device)
        for k, device in enumerate(handles)
        if attribute(device, "COMPUTE_CAPABILITY_MAJOR") >= _OLDEST
    ]


def _describe(id: str, device: Any) -> DeviceInfo:
    units = attribute(device, "MULTIPROCESSOR_COUNT")
    hertz, memory_hertz = (1e3 * attribute(device, f"{n}CLOCK_RATE") for n in ("", "MEMORY_"))
    memory = 2 * memory_hertz * attribute(device, "GLOBAL_MEMORY_BUS_WIDTH") / 8
    speeds = gpu_speeds(units * _LANES, max(hertz, 3e8), max(memory, 2e10), launch_seconds=2e-5)
    name = cu.cuDeviceGetName(256, device)[1].partition(b"\0")[0].decode()
    card = frozenset({("pci", attribute(device, "PCI_BUS_ID"))})
    return DeviceInfo(id, "cuda", f"{name} (CUDA)", units, speeds, id, card, is_gpu=True)
