"""An OpenCL device. Importing this module loads the drivers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pyopencl as cl

from tornado_py.core.hardware import DeviceInfo
from tornado_py.devices.accelerator.device import Accelerator, gpu_speeds
from tornado_py.devices.accelerator.kernels import kernel_texts
from tornado_py.devices.device import ForeignSource, lacking
from tornado_py.devices.opencl.driver import OpenCLDriver
from tornado_py.devices.opencl.handwritten import HandwrittenCode
from tornado_py.jit.ir import MEMORY_OPS
from tornado_py.jit.pipeline import for_accelerator
from tornado_py.jit.program import Program
from tornado_py.jit.types import F64

_GPU_LANES = 32  # in each compute unit; most have more
_CPU_DRIVER_HANDICAP = 4  # against our own code on the same cores


class OpenCLDevice(Accelerator):
    driver: OpenCLDriver

    def __init__(self, info: DeviceInfo, device: Any) -> None:
        super().__init__(info, OpenCLDriver(info.id, device), int(device.global_mem_size))
        self.extensions = set(device.extensions.split())
        self.has_int64 = device.profile == "FULL_PROFILE" or "cles_khr_int64" in self.extensions
        self.largest_buffer = int(device.max_mem_alloc_size)

    def refusal(self, program: Program) -> str:
        if not self.has_int64:
            return "it has no 64-bit integers"
        if {"cl_khr_fp64", "cl_khr_int64_base_atomics"} <= self.extensions:
            return ""
        used = {node.args[0] for node in program.body.walk() if node.op in MEMORY_OPS}
        if "cl_khr_fp64" not in self.extensions:
            for slot in program.array_slots:
                if slot.element is F64 and slot.pointer in used:
                    return f"it has no float64, which argument `{slot.name}` is"
        divided = for_accelerator(replace(program, host_arrays=frozenset()))
        for kernel in kernel_texts(divided, self.driver.dialect):
            for extension, node in kernel.extensions.items():
                if extension not in self.extensions:
                    is_double = extension == "cl_khr_fp64"
                    return lacking("float64" if is_double else "64-bit atomics", node)
        return ""

    def build(self, program: Program, source: ForeignSource | None = None) -> Any:
        return HandwrittenCode(program, source, self.driver) if source else super().build(program)


def find_opencl(cpu: DeviceInfo) -> list[OpenCLDevice]:
    """GPUs come first."""
    found = []
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return []
    for platform in platforms:
        try:
            found += [d for d in platform.get_devices() if d.available and d.compiler_available]
        except cl.Error:
            continue  # a driver whose hardware is absent
    found.sort(key=lambda device: not device.type & cl.device_type.GPU)
    return [
        OpenCLDevice(_describe(f"opencl:{k}" if k else "opencl", d, cpu), d)
        for k, d in enumerate(found)
    ]


def _describe(id: str, device: Any, cpu: DeviceInfo) -> DeviceInfo:
    units, hertz = device.max_compute_units, max(device.max_clock_frequency, 300) * 1e6
    memory = cpu.speeds.memory * (1 if device.host_unified_memory else 15)
    speeds, hardware = gpu_speeds(units * _GPU_LANES, hertz, memory, 2e-4), frozenset[object]()
    if device.type & cl.device_type.CPU:
        ours = {name: getattr(cpu.speeds, name) for name in ("parallel", "serial", "memory")}
        speeds = replace(
            speeds, **{name: rate / _CPU_DRIVER_HANDICAP for name, rate in ours.items()}
        )
        hardware = cpu.hardware
    elif "cl_nv_device_attribute_query" in device.extensions:  # CUDA may offer the same card
        hardware = frozenset({("pci", device.pci_bus_id_nv)})
    name = f"{device.name.strip()} ({device.platform.name.strip()})"
    is_gpu = bool(device.type & cl.device_type.GPU)
    return DeviceInfo(id, "opencl", name, units, speeds, id, hardware, is_gpu)
