"""Current sensors on boards (INA3221, INA231) and AMD GPUs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

from tornado_py.power.meter import Meter
from tornado_py.power.sysfs import number, text

_WHOLE_BOARD = ("VDD_IN", "POM_5V_IN")
_WITHIN = {"VDDQ_VDD2_1V8AO": "VIN_SYS_5V0"}  # Jetson rails that another one already counts
_ODROID_PERIOD = 0.264


class Sensor(Meter):
    """Power as the product of some files' numbers and a scale."""

    def __init__(self, name: str, files: list[Path], scale: float, period: float) -> None:
        self.name, self.period = name, period
        self._files, self._scale = files, scale

    def watts(self) -> float:
        return math.prod(map(number, self._files)) * self._scale


def _chips(root: Path, *names: str) -> Iterator[tuple[Path, float]]:
    """The folders of these kinds of chip, each with the seconds between its readings."""
    for folder in sorted(root.glob("sys/class/hwmon/hwmon*")):
        if text(folder / "name") in names:
            milliseconds = text(folder / "update_interval")
            yield folder, max(int(milliseconds) / 1e3 if milliseconds.isdigit() else 0.1, 0.002)


def jetson_rails(root: Path) -> list[Meter]:
    """The input rail if there is one, or else the rails that do not overlap."""
    rails: dict[str, Meter] = {}
    for folder, period in _chips(root, "ina3221"):
        for k in (1, 2, 3):  # higher channels are shunt voltages and sums
            label = text(folder / f"in{k}_label")
            if label not in ("", "NC") and text(folder / f"in{k}_enable") != "0":
                files = [folder / f"in{k}_input", folder / f"curr{k}_input"]
                rails[label] = Sensor(f"INA3221 {label}", files, 1e-6, period)
    whole = [rails[label] for label in _WHOLE_BOARD if label in rails]
    return whole[:1] or [rail for label, rail in rails.items() if _WITHIN.get(label) not in rails]


class _VendorSensor(Sensor):
    def watts(self) -> float:
        switch = self._files[0].with_name("enable")
        if not number(switch):  # it would read 0 W
            raise OSError(f"it is switched off; write 1 to {switch}")
        return super().watts()


def odroid_rails(root: Path) -> list[Meter]:
    """Both clusters, the GPU and DRAM, under Hardkernel's kernel or the mainline one."""
    vendor = sorted(root.glob("sys/bus/i2c/drivers/INA231/*/sensor_W"))
    return [_VendorSensor(f"INA231 {f.parent.name}", [f], 1, _ODROID_PERIOD) for f in vendor] or [
        Sensor(f"INA231 {folder.name}", [folder / "power1_input"], 1e-6, period)
        for folder, period in _chips(root, "ina231")
    ]


def amd_gpus(root: Path, integrated: bool) -> list[Meter]:
    """The figure of an integrated one includes the CPU. Only those have a northbridge voltage."""
    found: list[Meter] = []
    for folder, period in _chips(root, "amdgpu"):
        files = [f for kind in ("average", "input") if text(f := folder / f"power1_{kind}")]
        if files and (text(folder / "in1_label") == "vddnb") == integrated:
            found.append(Sensor(f"amdgpu {folder.name}", files[:1], 1e-6, period))
    return found
