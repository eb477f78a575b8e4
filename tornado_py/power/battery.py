"""Batteries: as meters of the whole machine, and how full they are."""

from __future__ import annotations

from pathlib import Path

from tornado_py.power.meter import Meter
from tornado_py.power.sysfs import number, text


class Batteries(Meter):
    """A laptop with two drains one at a time, so they are read together."""

    name = "battery"
    period = 2.0

    def __init__(self, folders: list[Path]) -> None:
        self._folders = folders

    def watts(self) -> float:
        draining = [folder for folder in self._folders if text(folder / "status") == "Discharging"]
        if not draining:
            raise OSError("it is not discharging")
        return sum(abs(_signed_watts(folder)) for folder in draining)


def _signed_watts(folder: Path) -> float:
    """Drivers disagree on the sign."""
    if (folder / "power_now").exists():
        return number(folder / "power_now") * 1e-6
    return number(folder / "current_now") * number(folder / "voltage_now") * 1e-12


def batteries(root: Path) -> list[Meter]:
    folders = [
        folder
        for folder in sorted(root.glob("sys/class/power_supply/*"))
        if text(folder / "type") == "Battery" and text(folder / "scope") != "Device"  # as a mouse's
    ]
    return [Batteries(folders)] if folders else []


def charge_left() -> float | None:
    """As a share of a full battery."""
    import psutil

    try:
        battery = psutil.sensors_battery()
    except OSError:  # containers can lack the whole folder
        return None
    return battery.percent / 100 if battery else None
