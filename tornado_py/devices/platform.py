"""The set of devices that a runtime can use."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tornado_py.core.errors import DeviceError, unknown_name
from tornado_py.core.hardware import CPU, KINDS, DeviceInfo, Overheads
from tornado_py.core.power import Conditions, PowerModel
from tornado_py.devices.cpu.device import find_cpus
from tornado_py.devices.device import Device
from tornado_py.devices.environment import Environment
from tornado_py.devices.real_environment import RealEnvironment
from tornado_py.power.frequency import FrequencyControl
from tornado_py.power.meter import Meter

if TYPE_CHECKING:
    from tornado_py.devices.simulated.board import Board

OPENCL_ADVICE = (
    "Install your GPU vendor's OpenCL driver, or run OpenCL on the CPU with "
    'pip install "pyopencl[pocl]" (Linux x86-64) or the system package pocl-opencl-icd.'
)
CUDA_ADVICE = (
    "It needs NVIDIA's driver and "
    'pip install "tornado-py[cuda]", or "tornado-py[cuda12]" where that driver is for CUDA 12.'
)
_BOARD_ADVICE = (
    "Simulated boards have other devices: name one in tp.Runtime or TORNADO_PY_PLATFORM. "
    "tp.Platform.boards() lists them"
)
_discovery = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_discovery.acquire,
        after_in_parent=_discovery.release,
        after_in_child=_discovery.release,
    )


@cache
def _accelerators() -> list[Device]:
    """All platforms share these, so that they also share compiled code and buffers."""
    found: list[Device] = []
    with suppress(ImportError):
        from tornado_py.devices.cuda.device import find_cuda

        found += find_cuda()
    with suppress(ImportError):
        from tornado_py.devices.opencl.device import find_opencl

        found += find_opencl(find_cpus(Path("/"), None)[0].info)
    return found


class Platform:
    """A machine's devices. GPU drivers are loaded only once something needs them."""

    def __init__(
        self,
        cpus: Sequence[Device],
        accelerators: Sequence[Device] | None = None,
        environment: Environment | None = None,
    ) -> None:
        self.cpu = cpus[0]
        self.environment = environment or RealEnvironment(self.cpu.info)
        self.origin: str | Path | None = None  # the board that it was loaded from, unchanged
        self.faults: dict[str, str] = {}  # the devices that have been set aside, and why
        self._devices: dict[str, Device] = {
            device.id: device for device in (*cpus, *(accelerators or ()))
        }
        self._discovered = accelerators is not None
        self._searching = False
        self.default_runtime: Any = None  # serves the schedules that name this platform

    @classmethod
    def detect(
        cls,
        model: str | Path | None = None,
        *,
        meter: Meter | None = None,
        set_frequencies: bool = False,
        clusters: Mapping[str, Iterable[int]] | None = None,
        root: str | Path = "/",
    ) -> Platform:
        """This machine.

        `model` is a board whose power model it shares. `meter` replaces the meters that would be
        found. `set_frequencies` lets plans choose clocks, which are restored afterwards.
        `clusters`, such as `{"big": [4, 5], "little": [0, 1]}`, replaces what was detected. `root`
        is where `sys` and `proc` are found.
        """
        if not (meter is None or isinstance(meter, Meter)):
            raise TypeError(f"meter must be an instance of a tp.Meter, not {meter!r}")
        cpus, board = find_cpus(Path(root), clusters), None
        if model is not None:
            from tornado_py.devices.simulated.board_file import read_board

            board = read_board(model)
        control = FrequencyControl(root) if set_frequencies else None
        return cls(cpus, None, RealEnvironment(cpus[0].info, Path(root), board, meter, control))

    @classmethod
    def load(cls, board: str | Path, /, **changes: Any) -> Platform:
        """A simulated board, by name or from a YAML file. Keywords replace keys of the file."""
        from tornado_py.devices.simulated.board_file import read_board

        platform = cls.simulate(read_board(board, changes))
        platform.origin = None if changes else board
        return platform

    @classmethod
    def simulate(cls, board: Board) -> Platform:
        """A simulated board, from a description that has already been read."""
        from tornado_py.devices.simulated.assembly import assemble

        devices, simulation = assemble(board, find_cpus(Path("/"), None)[0])
        return cls(devices[:1], devices[1:], simulation)

    @staticmethod
    def boards() -> dict[str, Path]:
        """The shipped boards, and their files."""
        from tornado_py.devices.simulated.board_file import SHIPPED

        return dict(SHIPPED)

    @property
    def is_simulated(self) -> bool:
        """Whether its times and energies are simulated."""
        return self.environment.time_source == "simulated"

    @property
    def idle_watts(self) -> float:
        """Its power with no task running, by its model."""
        return self.environment.idle_watts

    @property
    def clocks(self) -> Mapping[str, float]:
        """The MHz that domains are set to, as far as that is known."""
        return self.environment.frequencies

    @property
    def overheads(self) -> Overheads:
        """What running tasks costs besides their own time."""
        return self.environment.overheads

    @property
    def conditions(self) -> Conditions:
        """Temperature, throttling and battery."""
        return self.environment.conditions()

    def power(self, device: str) -> PowerModel:
        """A device's frequencies, and the most that it can draw at each."""
        return self.environment.power(self.info(device))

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
    def version(self) -> tuple[int, int, int]:
        """Changes when a device is found, set aside, throttled or reconfigured."""
        self._adopt_found()
        return len(self._devices), len(self.faults), self.environment.version

    def discover(self) -> None:
        """Starts to look for CUDA and OpenCL devices, without waiting."""
        if not (self._discovered or self._searching):
            self._searching = True
            threading.Thread(target=self._load_drivers, name="tornado-py discovery").start()

    def _adopt_found(self) -> None:
        """Takes up the devices that another platform has already loaded the drivers for."""
        if not self._discovered and _accelerators.cache_info().currsize:
            self._load_drivers()

    def _load_drivers(self) -> None:
        if not self._discovered:
            with _discovery:
                self._devices = self._devices | {device.id: device for device in _accelerators()}
                self._discovered = True

    def device(self, id: str) -> Device:
        """The device itself, for the runtime. Raises `DeviceError` with the valid ids."""
        if id in self._devices:
            return self._devices[id]
        if not str(id).startswith(CPU):
            self._load_drivers()
        others = [
            device for device in self._devices.values() if device.info.kind != self.cpu.info.kind
        ]
        gpus = [device for device in others if device.info.is_gpu]
        known = self._devices | ({"gpu": gpus[0]} if gpus else {})
        shown = list(known)
        known |= {f"{first}:0": known[first] for first in ("opencl", "cuda") if first in known}
        if id in known:
            return known[id]
        kind, error = str(id).partition(":")[0], unknown_name("device", id, shown)
        if self.is_simulated or kind not in KINDS:
            raise error
        if kind == "cuda" and kind not in known:
            raise DeviceError(f"`{id}` needs a CUDA device, and none was found. {CUDA_ADVICE}")
        if kind == "opencl" and kind not in known:
            raise DeviceError(f"`{id}` needs an OpenCL device, and none was found. {OPENCL_ADVICE}")
        driver = "A GPU needs its vendor's OpenCL driver, or the `cuda` extra. " * (kind == "gpu")
        raise DeviceError(f"{error}. {driver}{_BOARD_ADVICE}")

    def info(self, device: str) -> DeviceInfo:
        """A device's description."""
        return self.device(device).info

    def __repr__(self) -> str:
        return f"Platform({', '.join(self._devices)})"


PlatformLike = Platform | str | Path
"""A name or a path means `Platform.load`."""
