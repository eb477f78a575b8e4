"""What the devices of a platform share: time, power and temperature."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

from tornado_py.core.graph import Choice
from tornado_py.core.hardware import DeviceInfo, Overheads
from tornado_py.core.power import Conditions, Energy, PowerModel, Source
from tornado_py.core.report import Event
from tornado_py.devices.ledger import Draw


class Environment(ABC):
    """Times are readings of `clock`."""

    clock: Callable[[], float]
    time_source: Source
    idle_watts: float
    """With no task running, as far as planners know."""
    overheads = Overheads()
    frequencies: dict[str, float]
    """Of the domains whose clocks have been set."""
    threaded = True
    """Whether devices need threads to work at the same time."""
    version = 0
    """Changes when something happens that a plan should allow for."""

    @abstractmethod
    def wait_until(self, moment: float) -> None:
        """Lets the clock reach a moment."""

    @abstractmethod
    def power(self, device: DeviceInfo) -> PowerModel: ...

    @abstractmethod
    def conditions(self) -> Conditions: ...

    @abstractmethod
    def energy(self, start: float, end: float, events: Sequence[Event], scale: float = 1) -> Energy:
        """Of a stretch of time. `scale` is how much more ran in it than `events` tell of."""

    @abstractmethod
    def worst_mean(self, window: float, start: float, end: float, scale: float) -> float:
        """The highest mean power of the windows under a budget that end between two moments.

        Where only the model can tell, its watts are multiplied by `scale`.
        """

    @abstractmethod
    def stopwatch(self) -> Callable[[], Energy]:
        """Starts to follow whatever the process does. Call the result to stop."""

    @abstractmethod
    def describe(self) -> list[str]:
        """Sentences on where its figures of power come from."""

    def revision(self, task: str) -> int:
        """Changes when its devices' own models learn something new of a call."""
        return 0

    def metering(self) -> AbstractContextManager[object]:
        """Meters are read while it is open, and frequencies are restored when it closes."""
        return nullcontext()

    def admitted(self, draw: Draw, events: Sequence[Event] = ()) -> AbstractContextManager[object]:
        """Opens once a task has its power, unless devices put tasks ahead of the clock instead."""
        return nullcontext()

    def tune(self, device: DeviceInfo, choice: Choice) -> None:  # noqa: B027
        """Sets a device's frequency for the task that is about to run."""


def joules_by_task(events: Iterable[Event], watts: Callable[[Event], float]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for event in events:
        totals[event.name] += event.seconds * watts(event)
    return dict(totals)
