"""An OpenCL device. Importing this module loads the drivers."""

from __future__ import annotations

from typing import Any

import pyopencl as cl

from tornado_py.core.graph import Choice
from tornado_py.core.hardware import DeviceInfo, Speeds
from tornado_py.devices.device import Device, ForeignSource, lacking
from tornado_py.devices.memory import DeviceFaultError, Journal, Use, borrowed
from tornado_py.devices.opencl.driver import Driver
from tornado_py.devices.opencl.generated import GeneratedCode, kernel_texts
from tornado_py.devices.opencl.handwritten import HandwrittenCode
from tornado_py.jit.ir import MEMORY_OPS
from tornado_py.jit.pipeline import for_accelerator
from tornado_py.jit.program import Program
from tornado_py.jit.types import F64

_GPU_LANES = 32  # in each compute unit; most have more
_CPU_DRIVER_HANDICAP = 4  # against our own code on the same cores


class OpenCLDevice(Device):
    def __init__(self, info: DeviceInfo, device: Any) -> None:
        super().__init__(info)
        self.driver = Driver(info.id, device)
        self.extensions = set(device.extensions.split())
        self.has_int64 = device.profile == "FULL_PROFILE" or "cles_khr_int64" in self.extensions
        self.largest_buffer = int(device.max_mem_alloc_size)
        self.capacity = int(device.global_mem_size)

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
        for kernel in kernel_texts(for_accelerator(program)):
            for extension, node in kernel.extensions.items():
                if extension not in self.extensions:
                    is_double = extension == "cl_khr_fp64"
                    return lacking("float64" if is_double else "64-bit atomics", node)
        return ""

    def fits(self, sizes: list[int]) -> bool:
        return max(sizes, default=0) < self.largest_buffer - 8 and sum(sizes) < self.capacity

    def source(self, program: Program) -> str:
        return "\n".join(kernel.text for kernel in kernel_texts(for_accelerator(program)))

    def build(self, program: Program, source: ForeignSource | None = None) -> Any:
        if source:
            return HandwrittenCode(program, source, self.driver)
        return GeneratedCode(for_accelerator(program), self.driver)

    def run(
        self, code: Any, args: tuple[Any, ...], uses: list[Use], choice: Choice, journal: Journal
    ) -> Any:
        driver = self.driver
        touched: list[Use] = []
        with borrowed(uses, journal):
            storages = [use.storage for use in uses if use.storage]
            try:
                for storage in storages:
                    storage.on(driver, journal)
                try:
                    with journal.timing("task", self.id):
                        result = code.run(driver, args, uses, touched, journal)
                        driver.finish()
                except BaseException:
                    driver.finish()
                    raise
            except DeviceFaultError:
                # What a kernel may have half written is void. Any older copy elsewhere still holds.
                for use in touched:
                    assert use.storage
                    use.storage.forget(self.id)
                touched.clear()
                raise
            finally:
                for use in touched:
                    assert use.storage
                    use.storage.written(self.id, use.array)
        return result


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
    on_cpu, clock = (
        bool(device.type & cl.device_type.CPU),
        max(device.max_clock_frequency, 300) * 1e6,
    )
    if on_cpu:
        ours = cpu.speeds.parallel, cpu.speeds.serial, cpu.speeds.memory
        parallel, serial, memory = (speed / _CPU_DRIVER_HANDICAP for speed in ours)
    else:
        parallel, serial = device.max_compute_units * _GPU_LANES * clock, clock / 8
        memory = cpu.speeds.memory * (1 if device.host_unified_memory else 15)
    speeds = Speeds(
        parallel,
        serial,
        memory,
        launch_seconds=2e-4,
        compile_seconds=1.0,
        transfer=6e9,
        transfer_seconds=4e-5,
    )
    name = f"{device.name.strip()} ({device.platform.name.strip()})"
    hardware = cpu.hardware if on_cpu else frozenset()
    is_gpu = bool(device.type & cl.device_type.GPU)
    return DeviceInfo(id, "opencl", name, device.max_compute_units, speeds, id, hardware, is_gpu)
