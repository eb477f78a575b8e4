"""The exceptions and warnings that the package raises besides Python's own."""

from __future__ import annotations

import inspect
import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Location:
    """A line of the user's source."""

    file: str
    line: int
    text: str

    def __str__(self) -> str:
        return f'File "{self.file}", line {self.line}\n    {self.text}'


class TornadoError(Exception):
    """Base of all errors that plain Python would not have raised."""


class CompileError(TornadoError):
    """A task uses something outside the kernel language."""


class DeviceError(TornadoError):
    """A device is unknown, absent, broken or unable to run a task."""


class BudgetError(TornadoError):
    """No plan fits a power budget. `lowest_watts` is the least budget that one would.

    In a function's first run, only the call that failed is known, and `is_whole` is false.
    """

    def __init__(
        self, watts: float, lowest_watts: float, task: str, idle_watts: float, is_whole: bool
    ) -> None:
        super().__init__(watts, lowest_watts, task, idle_watts, is_whole)
        self.is_whole = is_whole
        self.lowest_watts = lowest_watts

    def __str__(self) -> str:
        watts, lowest, task, idle, _ = self.args
        return (
            f"task `{task}` cannot run within {watts:g} W: the lowest feasible budget is "
            f"{math.ceil(lowest * 1e3) / 1e3:g} W, of which {idle:.3g} W is idle power (modelled)"
        ) + ". Tasks that are called after it may need more" * (not self.is_whole)


class TornadoWarning(UserWarning):
    """A task gives the right result, but not in the way that was asked for."""


def warn(message: str) -> None:
    """Points at the innermost line outside this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_back and frame.f_globals.get("__name__", "").startswith("tornado_py."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, TornadoWarning, stacklevel=level)


def unknown_name(what: str, name: object, valid: Iterable[str]) -> DeviceError:
    return DeviceError(f"there is no {what} `{name}`. Choose from: {', '.join(valid)}")
