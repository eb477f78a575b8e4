"""What the runtime needs from a device."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tornado_py.core.graph import Choice, Node
from tornado_py.core.hardware import DeviceInfo
from tornado_py.core.power import Demand, Settings
from tornado_py.devices.memory import Journal, Use
from tornado_py.jit import ir
from tornado_py.jit.program import Program
from tornado_py.jit.types import PYFLOAT


@dataclass(frozen=True)
class ForeignSource:
    """A task's variant in a device's own language."""

    text: str
    global_size: Callable[..., Any] | None = None


class Device(ABC):
    """Driver failures are raised as `DeviceFaultError`."""

    runs_python = False  # whether it has `call`
    needs_variant = False  # whether it runs only the tasks that have a variant for it

    def __init__(self, info: DeviceInfo) -> None:
        self.info = info
        self.id = info.id

    @property
    def code_key(self) -> object:
        """Devices with the same key can run each other's compiled code."""
        return self

    def refusal(self, program: Program) -> str:
        """Why the device cannot run the program, if it cannot."""
        return ""

    def fits(self, sizes: list[int]) -> bool:
        """Whether it can hold buffers of these many bytes at once."""
        return True

    def explain(self, program: Program, args: tuple[Any, ...]) -> list[str]:
        """What it would make of the program, if there is more to say than that it can run it."""
        return []

    def predict(
        self, what: Program | float | None, node: Node, settings: Settings
    ) -> Demand | None:
        """For a program, or a callable of so many seconds. None leaves that to the cost table."""
        return None

    def call(
        self,
        function: Callable[[], Any],
        uses: list[Use],
        journal: Journal,
        choice: Choice,
        seconds: float | None = None,
    ) -> Any:
        """Runs any callable. `seconds` is what the user says that it takes on a simulated board."""
        raise NotImplementedError

    @abstractmethod
    def source(self, program: Program) -> str: ...

    @abstractmethod
    def build(self, program: Program, source: ForeignSource | None = None) -> Any: ...

    @abstractmethod
    def run(
        self, code: Any, args: tuple[Any, ...], uses: list[Use], choice: Choice, journal: Journal
    ) -> Any:
        """Runs what `build` gave, on current data, and notes the task's event when it is done."""


def lacking(feature: str, node: ir.Node) -> str:
    """Why a device refuses a task that has this node."""
    weak = any(value.type is PYFLOAT for value in node.args + node.results)
    advice = ' (precision="single" would use float32)' * weak
    return f"it has no {feature}, which line {node.where.line} needs{advice}: {node.where.text}"
