"""A task together with its arguments, ready to run on some device."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tornado_py.core.graph import Choice, Node, Work
from tornado_py.core.power import Demand, Settings
from tornado_py.devices.device import Device
from tornado_py.devices.memory import Journal, Use
from tornado_py.jit.passes.split import Division
from tornado_py.runtime.arguments import Arguments
from tornado_py.runtime.context import inside_task


class Code(ABC):
    """What planning needs to know of a job. It holds no arguments, so it can outlive them."""

    key: str  # names the task in the cost table
    host_only = False

    def refusal(self, device: Device) -> str:
        """Why the device cannot run it, if it cannot."""
        if device.needs_variant:
            return f"it runs only tasks that have a variant for `{device.id}`"
        return self.obstacle(device)

    @abstractmethod
    def obstacle(self, device: Device) -> str:
        """The same, if it was written for that device."""

    def predict(self, device: Device, node: Node, settings: Settings) -> Demand | None:
        """What the device's own model says, if it has one."""
        return None

    def is_ready(self, device: Device) -> bool:
        return True

    def prepare(self, device: Device, ranged: bool = False) -> None:  # noqa: B027
        """Compiles for the device: the whole task, or the form that runs a share of it."""

    def on(self, device: Device) -> Code:
        """The implementation that the device would run."""
        return self


class Job(ABC):
    code: Code
    arguments: Arguments
    returns = True  # whether it may give a value
    opaque = False  # whether it may reach arrays besides those in `uses`
    division: Division | None = None
    indivisible = "it is not compiled"  # why there is no division

    @property
    def uses(self) -> list[Use]:
        return list(self.arguments.uses.values())

    @property
    def can_be_deferred(self) -> bool:
        """Whether Python cannot see what it does without asking an `Array`."""
        seen = self.returns or self.arguments.home
        return not seen and all(use.storage for use in self.uses)

    def measure(self) -> tuple[Work, bool]:
        """The work, and whether the job is likely to have a division."""
        return Work(bytes=sum(use.array.nbytes for use in self.uses)), False

    def is_current(self) -> bool:
        """Whether the globals that it was compiled with still hold."""
        return True

    @abstractmethod
    def run(self, device: Device, choice: Choice, journal: Journal) -> Any: ...

    def part_uses(self, first: int, last: int) -> list[Use]:
        raise NotImplementedError

    def run_part(
        self, device: Device, choice: Choice, journal: Journal, first: int, last: int
    ) -> None:
        """Runs some iterations. The arrays must be up to date on the host, and are afterwards."""
        raise NotImplementedError


class HostCode(Code):
    """`stands_in` is true if it replaces compiled code, and so ignores where that was to run."""

    host_only = True

    def __init__(
        self, key: str, reason: str, stands_in: bool = False, seconds: float | None = None
    ) -> None:
        self.seconds = seconds  # on a simulated board
        self.key, self.reason, self.stands_in = key, reason, stands_in

    def obstacle(self, device: Device) -> str:
        return "" if device.runs_python else self.reason

    def predict(self, device: Device, node: Node, settings: Settings) -> Demand | None:
        return device.predict(self.seconds, node, settings)


class HostJob(Job):
    """Any Python callable."""

    code: HostCode

    def __init__(
        self,
        code: HostCode,
        function: Callable[[], Any],
        arguments: Arguments,
        opaque: bool,
    ) -> None:
        self.code, self.arguments, self.opaque = code, arguments, opaque
        self._function = function

    def run(self, device: Device, choice: Choice, journal: Journal) -> Any:
        with inside_task():
            return device.call(self._function, self.uses, journal, choice, self.code.seconds)


def written_anywhere(arguments: Arguments) -> Arguments:
    """For code that cannot be analysed."""
    for use in arguments.uses.values():
        use.written |= use.array.flags.writeable
    return arguments


def map_arrays(function: Callable[[Any], Any], obj: Any) -> Any:
    if isinstance(obj, tuple) and (type(obj) is tuple or hasattr(obj, "_fields")):
        return tuple.__new__(type(obj), map(partial(map_arrays, function), obj))
    return function(obj) if isinstance(obj, np.ndarray) else obj
