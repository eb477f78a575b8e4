"""The set of devices that a runtime can use."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from tornado_py.core.errors import DeviceError, unknown_name
from tornado_py.core.hardware import CPU, DeviceInfo
from tornado_py.devices.cpu.device import CpuDevice, find_cpus
from tornado_py.devices.device import Device

OPENCL_ADVICE = (
    "Install your GPU vendor's OpenCL driver, or run OpenCL on the CPU with "
    'pip install "pyopencl[pocl]" (Linux x86-64) or the system package pocl-opencl-icd.'
)
_discovery = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_discovery.acquire,
        after_in_parent=_discovery.release,
        after_in_child=_discovery.release,
    )


@cache
def _opencl_devices() -> list[Device]:
    """All platforms share these, so that they also share compiled code and buffers."""
    try:
        from tornado_py.devices.opencl.device import find_opencl
    except ImportError:
        return []
    return list(find_opencl(find_cpus(Path("/"), None)[0].info))


class Platform:
    """A machine's devices. OpenCL drivers are loaded only once something needs them."""

    def __init__(self, cpus: list[CpuDevice], accelerators: list[Device] | None = None) -> None:
        self.cpu = cpus[0]
        self.faults: dict[str, str] = {}  # the devices that have been set aside, and why
        self._devices: dict[str, Device] = {
            device.id: device for device in (*cpus, *(accelerators or ()))
        }
        self._discovered = accelerators is not None
        self._searching = False
        self.default_runtime: Any = None  # serves the schedules that name this platform

    @classmethod
    def detect(
        cls, *, clusters: Mapping[str, Iterable[int]] | None = None, root: str | Path = "/"
    ) -> Platform:
        """This machine.

        `clusters`, such as `{"big": [4, 5], "little": [0, 1]}`, replaces what was detected. `root`
        is where `sys` and `proc` are found.
        """
        return cls(find_cpus(Path(root), clusters))

    @property
    def devices(self) -> list[DeviceInfo]:
        """All working devices."""
        self._load_drivers()
        return self.ready_devices

    @property
    def ready_devices(self) -> list[DeviceInfo]:
        """The working devices that have been found so far."""
        self._adopt_found()
        return [device.info for device in self._devices.values() if device.id not in self.faults]

    @property
    def version(self) -> tuple[int, int]:
        """Changes when a device is found or set aside."""
        self._adopt_found()
        return len(self._devices), len(self.faults)

    def discover(self) -> None:
        """Starts to look for OpenCL devices, without waiting."""
        if not (self._discovered or self._searching):
            self._searching = True
            threading.Thread(target=self._load_drivers, name="tornado-py discovery").start()

    def _adopt_found(self) -> None:
        """Takes up the devices that another platform has already loaded the drivers for."""
        if not self._discovered and _opencl_devices.cache_info().currsize:
            self._load_drivers()

    def _load_drivers(self) -> None:
        if not self._discovered:
            with _discovery:
                self._devices = self._devices | {device.id: device for device in _opencl_devices()}
                self._discovered = True

    def device(self, id: str) -> Device:
        if id in self._devices:
            return self._devices[id]
        if not str(id).startswith(CPU):
            self._load_drivers()
        others = [
            device for device in self._devices.values() if device.info.kind != self.cpu.info.kind
        ]
        gpus = [device for device in others if device.info.is_gpu]
        known = self._devices | ({"gpu": gpus[0]} if gpus else {})
        if "opencl" in known:
            known["opencl:0"] = known["opencl"]
        if id in known:
            return known[id]
        if not others and str(id).partition(":")[0] in ("opencl", "gpu"):
            raise DeviceError(f"`{id}` needs an OpenCL device, and none was found. {OPENCL_ADVICE}")
        raise unknown_name("device", id, [name for name in known if name != "opencl:0"])

    def info(self, device: str) -> DeviceInfo:
        return self.device(device).info

    def __repr__(self) -> str:
        return f"Platform({', '.join(self._devices)})"
