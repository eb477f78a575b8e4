"""What happened when a schedule ran."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from tornado_py.core.graph import Choices
from tornado_py.core.placement_file import write_placement
from tornado_py.core.power import Energy, EnergyFigures, Source

if TYPE_CHECKING:
    from rich.table import Table


class Event(NamedTuple):
    """Times are seconds since the runtime began."""

    kind: str  # task, transfer, compile, fault; on a simulated board also switch, reconfigure
    name: str  # of the task
    device: str
    start: float
    end: float
    bytes: int = 0
    detail: str = ""
    cores: int | None = None
    frequency: float | None = None  # MHz
    watts: float | None = None  # above idle; known only on a simulated board

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Gauge(Protocol):
    """Works out a report's energy when it is asked for, so that running pays nothing for it."""

    time_source: Source

    def energy_of(self, report: Report) -> Energy: ...


@dataclass(repr=False)
class Report(EnergyFigures):
    """`plan` is where the tasks really ran. `start` is in seconds since the runtime began."""

    name: str
    seconds: float = 0.0
    bytes_moved: int = 0
    plan: dict[str, Choices] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    events: Sequence[Event] = ()
    start: float = 0.0
    gauge: Gauge | None = field(default=None, compare=False)
    inner_plans: dict[str, dict[str, Choices]] = field(default_factory=dict)
    """The plans of the schedules that this one called, under their own task names."""
    over_budget: bool = False
    """A task did not fit in a power budget, or the peak was above one."""
    missed_deadline: bool = False
    """It took longer than its `Deadline`."""

    @cached_property
    def time_source(self) -> Source:
        """`"measured"` or `"simulated"`."""
        return self.gauge.time_source if self.gauge else "measured"

    @cached_property
    def energy(self) -> Energy:
        """All its figures of energy."""
        return self.gauge.energy_of(self) if self.gauge else Energy(0, 0, 0, "modelled")

    @property
    def task_joules(self) -> dict[str, float]:
        """What each task added to the idle energy."""
        return dict(self.energy.by_task)

    def __getstate__(self) -> dict[str, Any]:
        settled = {"energy": self.energy, "time_source": self.time_source}
        return {**vars(self), **settled, "events": list(self.events), "gauge": None}

    @property
    def placement(self) -> dict[str, tuple[str, ...]]:
        """The ids of the devices that each task ran on."""
        return {name: tuple(c.device for c in choices) for name, choices in self.plan.items()}

    @property
    def faults(self) -> list[str]:
        """A sentence for each time that a device failed and was set aside."""
        return [event.detail for event in self.events if event.kind == "fault"]

    def to_dict(self) -> dict[str, Any]:
        """Plain data that `json` can write."""
        return {
            "name": self.name,
            "seconds": self.seconds,
            "time_source": self.time_source,
            "joules": self.joules,
            "mean_watts": self.mean_watts,
            "peak_watts": self.peak_watts,
            "task_joules": self.task_joules,
            "energy_source": self.energy_source,
            "over_budget": self.over_budget,
            "missed_deadline": self.missed_deadline,
            "bytes_moved": self.bytes_moved,
            "placement": {name: list(devices) for name, devices in self.placement.items()},
            "values": {name: _plain(value) for name, value in self.values.items()},
            "faults": self.faults,
            "events": [event._asdict() for event in self.events],
        }

    def save_trace(self, path: str | Path) -> None:
        """Writes a trace for Perfetto or chrome://tracing."""
        tracks: dict[str, int] = {}
        slices = []
        for event in self.events:
            track = event.device + " transfers" * (event.kind == "transfer")
            slices.append(
                {
                    "ph": "X",
                    "name": event.name if event.kind == "task" else f"{event.kind} {event.name}",
                    "cat": event.kind,
                    "pid": 1,
                    "tid": tracks.setdefault(track, len(tracks) + 1),
                    "ts": event.start * 1e6,
                    "dur": event.seconds * 1e6,
                    "args": {"bytes": event.bytes, "detail": event.detail, **_setting(event)},
                }
            )
        names = [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": {"name": track}}
            for track, number in tracks.items()
        ]
        trace = {"traceEvents": names + slices, "otherData": {"time_source": self.time_source}}
        Path(path).write_text(json.dumps(trace), encoding="utf-8")

    def save_plan(self, path: str | Path) -> None:
        """Writes a placement file that `Fixed` replays."""
        write_placement(Path(path), self.inner_plans | {self.name: self.plan})

    def __rich__(self) -> Table:
        from rich.table import Table
        from rich.text import Text

        caption = [
            f"{self.seconds * 1e3:.3f} ms ({self.time_source}), {self.bytes_moved:,} bytes moved"
        ]
        caption.append(str(self.energy))
        caption += ["Over its power budget"] * self.over_budget
        caption += ["Missed its deadline"] * self.missed_deadline
        if self.time_source == "simulated":
            caption.append("Python between tasks costs a fixed time for each call")
        table = Table(
            title=Text(self.name), caption=Text("\n".join(caption + self.faults)), min_width=56
        )
        for heading in ("task", "device", "ms", "mJ above idle", "bytes moved"):
            table.add_column(heading, justify="left" if heading in ("task", "device") else "right")
        seconds, moved = defaultdict[str, dict[str, float]](dict), Counter[str]()
        for event in self.events:
            moved[event.name] += event.bytes
            if event.kind == "task":
                by_device = seconds[event.name]
                by_device[event.device] = by_device.get(event.device, 0) + event.seconds
        for name, devices in self.placement.items():
            table.add_row(
                Text(name),
                Text(" + ".join(devices)),
                f"{max(seconds[name].values(), default=0) * 1e3:.3f}",  # parts run side by side
                f"{self.energy.by_task.get(name, 0) * 1e3:.3f}",
                f"{moved[name]:,}",
            )
        return table

    def _render(self) -> Any:
        import io

        from rich.console import Console

        console = Console(file=io.StringIO(), record=True, width=120, force_jupyter=False)
        console.print(self)
        return console

    def __repr__(self) -> str:
        return str(self._render().export_text()).rstrip()

    def _repr_html_(self) -> str:
        return str(self._render().export_html(inline_styles=True, code_format="<pre>{code}</pre>"))


def _setting(event: Event) -> dict[str, float]:
    known = {"cores": event.cores, "MHz": event.frequency, "simulated watts": event.watts}
    return {name: value for name, value in known.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value if isinstance(value, bool | int | float | str | None) else repr(value)
