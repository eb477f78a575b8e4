"""Reads Linux's attribute files."""

from __future__ import annotations

from pathlib import Path


def number(path: Path) -> float:
    """Raises `OSError` or `ValueError` if there is none."""
    return float(path.read_text())


def text(path: Path) -> str:
    """Empty if the file cannot be read."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def hottest_zone(root: Path) -> float | None:
    """In degrees Celsius."""
    readings = (text(file) for file in root.glob("sys/class/thermal/thermal_zone*/temp"))
    return max((int(reading) / 1e3 for reading in readings if reading.isdigit()), default=None)
