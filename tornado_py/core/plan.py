"""What a policy answers, and what it may ask."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from tornado_py.core.errors import DeviceError
from tornado_py.core.graph import Choice, Choices, Node
from tornado_py.core.hardware import DeviceInfo, Overheads
from tornado_py.core.limits import Limit
from tornado_py.core.power import Conditions, Demand, PowerModel, Settings

Placement = str | Choice | Mapping[str, Any] | Sequence[Any]
"""A device id, a `Choice` or its fields, shares by device id, or a list of these."""


def as_choices(placement: Placement) -> Choices:
    if isinstance(placement, Choice):
        return (placement,)
    if isinstance(placement, str):
        return (Choice(placement),)
    if isinstance(placement, Mapping) and "device" in placement:
        try:
            return (Choice(**placement),)
        except TypeError:
            valid = ", ".join(Choice.__dataclass_fields__)
            raise DeviceError(f"{placement} may have only the keys {valid}") from None
    if isinstance(placement, Mapping) and placement:
        return tuple(Choice(device, share) for device, share in placement.items())
    if isinstance(placement, list | tuple) and placement:
        return tuple(choice for item in placement for choice in as_choices(item))
    raise DeviceError(f"{placement!r} is not a device id or a list of them")


class Plan(Mapping[str, Choices]):
    """The choices for each task. Tasks start in this order, as far as their dependences allow.

    `prepare` lists tasks and devices to compile for in the background.
    """

    def __init__(
        self, placements: Mapping[str, Placement], prepare: Sequence[tuple[str, str]] = ()
    ) -> None:
        self._choices = {name: as_choices(placement) for name, placement in placements.items()}
        self.prepare = tuple(prepare)

    @classmethod
    def of(cls, choices: dict[str, Choices], prepare: Sequence[tuple[str, str]] = ()) -> Plan:
        """From choices that need no conversion."""
        plan = cls({}, prepare)
        plan._choices = choices
        return plan

    def __getitem__(self, name: str) -> Choices:
        return self._choices[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._choices)

    def __len__(self) -> int:
        return len(self._choices)

    def __repr__(self) -> str:
        return f"Plan({self._choices})"


class Machine(Protocol):
    """The platform, as a policy sees it."""

    @property
    def devices(self) -> list[DeviceInfo]:
        """All working devices. Asking may have to wait for a driver to load."""

    @property
    def ready_devices(self) -> list[DeviceInfo]:
        """The working devices that have been found so far."""

    def discover(self) -> None:
        """Starts to look for the other devices, without waiting."""

    def info(self, device: str) -> DeviceInfo: ...

    def power(self, device: str) -> PowerModel:
        """The frequencies to choose from, and the most that each choice can draw."""

    @property
    def idle_watts(self) -> float:
        """The whole platform's power with no task running, by its model."""

    @property
    def clocks(self) -> Mapping[str, float]:
        """The MHz that domains are set to, as far as that is known."""

    @property
    def overheads(self) -> Overheads:
        """What running tasks costs besides their own time."""

    @property
    def conditions(self) -> Conditions:
        """Temperature, throttling and battery."""


class Costs(Protocol):
    def seconds(
        self, task: Node, device: str, cores: int | None = None, frequency: float | None = None
    ) -> float:
        """The expected run time, or infinity if the device cannot run the task."""

    def watts(
        self, task: Node, device: str, cores: int | None = None, frequency: float | None = None
    ) -> float:
        """What the task is expected to add to the idle power while it runs."""

    def most_watts(
        self, task: Node, device: str, cores: int | None = None, frequency: float | None = None
    ) -> float:
        """What a budget sets aside for the task: enough for any data that it may be given."""

    def demand(self, task: Node, device: str, settings: Settings) -> Demand:
        """Those three at once, as arrays over the settings of `PowerModel.settings`."""

    def revision(self, task: Node) -> Hashable:
        """Changes whenever the task's costs may have."""

    def compile_seconds(self, task: Node, device: str) -> float:
        """Zero once the task is ready to run there."""

    def transfer_seconds(self, size: int, source: str, target: str) -> float:
        """For `size` bytes between two memories."""


@dataclass(frozen=True)
class State:
    now: float  # seconds since the runtime began
    frames: int  # how often the schedule has run
    busy_seconds: float  # how long that took
    previous: Mapping[str, Choices] = field(default_factory=dict)
    idle_seconds: float = 0  # spent in `Runtime.idle` so far
    platform: Machine | None = field(default=None, repr=False)
    limits: tuple[Limit, ...] = ()  # of the power budgets over the schedule
    power_scale: float = 1  # how many times its model's power the platform was seen to draw

    @property
    def conditions(self) -> Conditions:
        """Temperature, throttling and battery. Sensors are read only if this is asked for."""
        return self.platform.conditions if self.platform else Conditions()
