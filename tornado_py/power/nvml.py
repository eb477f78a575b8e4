"""NVIDIA GPUs, through their management library."""

from __future__ import annotations

from typing import Any

import pynvml

from tornado_py.power.meter import Meter


def _ask(question: Any, handle: Any) -> float:
    """NVML answers in thousandths."""
    try:
        return float(question(handle)) / 1e3
    except pynvml.NVMLError as error:
        raise OSError(f"NVML: {error}") from None


class Gpu(Meter):
    def __init__(self, index: int) -> None:
        self.name = f"NVML GPU {index}"
        self._handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        try:
            _ask(pynvml.nvmlDeviceGetTotalEnergyConsumption, self._handle)
        except OSError:  # before Volta there is only a power reading
            self._counts = False
        else:
            self._counts = True
        self.period = 0.1

    def watts(self) -> float:
        return _ask(pynvml.nvmlDeviceGetPowerUsage, self._handle)

    def joules(self) -> float:
        if self._counts:
            return _ask(pynvml.nvmlDeviceGetTotalEnergyConsumption, self._handle)
        return super().joules()


def nvidia_gpus() -> list[Meter]:
    try:
        pynvml.nvmlInit()
        return [Gpu(index) for index in range(pynvml.nvmlDeviceGetCount())]
    except pynvml.NVMLError:  # no driver
        return []
