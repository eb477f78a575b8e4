"""Intel's and AMD's energy counters."""

from __future__ import annotations

from pathlib import Path

from tornado_py.power.meter import Meter
from tornado_py.power.sysfs import number, text


class Zone(Meter):
    period = 0.002

    def __init__(self, folder: Path, name: str) -> None:
        self.name = f"RAPL {name}"
        self._folder = folder
        self._count: float | None = None
        self._wrapped = 0.0

    def joules(self) -> float:
        count = number(self._folder / "energy_uj")
        if self._count is not None and count < self._count:
            self._wrapped += number(self._folder / "max_energy_range_uj")
        self._count = count
        return (count + self._wrapped) * 1e-6


def rapl_zones(root: Path) -> list[Meter]:
    """Packages and DRAM. `core` and `uncore` lie within a package, and `psys` contains it."""
    zones: dict[str, Meter] = {}
    # The pattern leaves out `intel-rapl-mmio`, which repeats a package.
    for folder in sorted(root.glob("sys/class/powercap/intel-rapl:*")):
        name = text(folder / "name")
        # AMD's dies can mirror their socket's counter, and Intel's are separate.
        if "-die-" in name and "AuthenticAMD" in text(root / "proc/cpuinfo"):
            name = name.partition("-die-")[0]
        zones.setdefault(f"dram {folder.name}" if name == "dram" else name, Zone(folder, name))
    if any(name.startswith("package") for name in zones):
        return [zone for name, zone in zones.items() if name.startswith(("package", "dram"))]
    return [zones["psys"]] if "psys" in zones else []
