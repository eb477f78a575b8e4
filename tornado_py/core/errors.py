"""The exceptions and warnings that the package raises besides Python's own."""

from __future__ import annotations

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


class TornadoWarning(UserWarning):
    """A task gives the right result, but not in the way that was asked for."""


def unknown_name(what: str, name: object, valid: Iterable[str]) -> DeviceError:
    return DeviceError(f"there is no {what} `{name}`. Choose from: {', '.join(valid)}")
