"""Repeats calls that have run on the CPU, without binding, recording or placing them again."""

from __future__ import annotations

import math
from typing import Any

from tornado_py.core.graph import Choices
from tornado_py.devices.cpu.device import CpuDevice
from tornado_py.devices.memory import ONLY_HOST, Journal
from tornado_py.devices.platform import Platform
from tornado_py.runtime.arguments import Arguments
from tornado_py.runtime.claims import Claim
from tornado_py.runtime.compiled import CompiledJob
from tornado_py.runtime.submission import in_flight

# Recording times would cost more than small tasks do, so it waits for a run that is long or slow.
LONG_TASK, _HICCUP = 2e-4, 1e-4  # seconds
_RUNS_TO_LEARN = 5


def is_plain_cpu(choices: Choices, platform: Platform) -> bool:
    """Whether following the choices takes nothing but a native call."""
    cpu = platform.cpu
    return (
        [choice.device for choice in choices] == [cpu.id]
        and type(cpu) is CpuDevice
        and not platform.power(cpu.id).frequencies
    )


class Shortcut:
    """The machine code of a job, for other arguments of the same kinds."""

    def __init__(self, job: CompiledJob, platform: Platform, cores: int | None = None) -> None:
        cpu = platform.cpu
        assert isinstance(cpu, CpuDevice)
        self.version = job.version
        self.executable = job.version.built(cpu, Journal())
        self.pool = cpu.pool(cores).address

    def run(self, arguments: Arguments) -> Any:
        """NotImplemented if they do not fit, or if another device or run has a part in them."""
        if in_flight:
            return NotImplemented
        if storages := arguments.storages:
            with Claim(storages, storages, True):
                for storage in storages:
                    if storage.fresh != ONLY_HOST:
                        return NotImplemented
                result = self.executable.attempt(arguments.values, self.pool)
        else:
            result = self.executable.attempt(arguments.values, self.pool)
        return result if result is None else arguments.result(result)


class Watch:
    """Picks out the runs that the cost table should hear of."""

    def __init__(self, tasks: int = 1) -> None:
        self._long = LONG_TASK * tasks
        self._usual = math.inf  # up to this, a run has nothing new to tell
        self._fastest = math.inf
        self._to_learn = _RUNS_TO_LEARN

    def is_telling(self, seconds: float) -> bool:
        if seconds > self._usual:
            self._to_learn = _RUNS_TO_LEARN
        elif not self._to_learn:
            return False
        self._to_learn -= 1
        self._fastest = min(self._fastest, seconds)
        self._usual = min(2 * self._fastest + _HICCUP, self._long)
        return True
