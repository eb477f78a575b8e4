"""Chooses the meters whose sum is a machine's power, with nothing counted twice."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from tornado_py.power.battery import batteries
from tornado_py.power.hwmon import amd_gpus, jetson_rails, odroid_rails
from tornado_py.power.meter import UNREADABLE, Meter, Rails
from tornado_py.power.rapl import rapl_zones


@dataclass
class Survey:
    meter: Meter | None = None
    problems: list[str] = field(default_factory=list)  # with the meters that cannot be read


def find_meters(root: Path, stand_in: Meter) -> Survey:
    """`stand_in` serves for the CPU where only GPUs have meters; their sum is then modelled."""
    survey = Survey()

    def readable(meters: list[Meter]) -> list[Meter]:
        """All or none, since a part would pass for the whole."""
        for meter in meters:
            try:
                meter.joules()
            except UNREADABLE as error:
                advice = " (reading it needs root)" * isinstance(error, PermissionError)
                survey.problems.append(f"{meter.name}: {error}{advice}")
                return []
        return meters

    def graphics_cards() -> list[Meter]:
        from tornado_py.power.nvml import nvidia_gpus

        nvidia = nvidia_gpus() if root == Path("/") else []
        return readable(nvidia) + readable(amd_gpus(root, integrated=False))

    meters = readable(jetson_rails(root)) or readable(odroid_rails(root))
    if not meters:
        processor = readable(rapl_zones(root)) or readable(amd_gpus(root, integrated=True))
        meters = [] if processor else readable(batteries(root))
        if not meters and ((cards := graphics_cards()) or processor):
            meters = (processor or [stand_in]) + cards
    survey.meter = Rails(meters) if meters else None
    return survey
