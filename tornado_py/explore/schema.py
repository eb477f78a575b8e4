"""The format of an experiment file."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    model_validator,
)

from tornado_py.devices.simulated.board import Positive, Section

T = TypeVar("T")
HOST = "host"
"""As a board: the real machine that a trial runs on."""
MOST_FRAMES = 10**6
_MOST_ITEMS = 10_000  # in one value, which YAML's aliases could otherwise make endless
_EXPONENT = re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+")


def _plain(value: Any) -> Any:
    """The value as JSON can hold it. YAML 1.1 takes `1e-4` for text."""
    left = _MOST_ITEMS

    def convert(item: Any) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise ValueError(f"it has over {_MOST_ITEMS:,} items")
        if isinstance(item, list | tuple):
            return list(map(convert, item))
        if isinstance(item, dict):
            return {str(key): convert(inner) for key, inner in item.items()}
        if isinstance(item, str) and _EXPONENT.fullmatch(item):
            return float(item)
        if not isinstance(item, bool | int | float | str | None):
            raise ValueError(f"{item} is neither a number nor text; put it in quotes")
        return item

    return convert(value)


def _distinct(values: list[T]) -> list[T]:
    seen = set()
    for value in values:
        if repr(value) in seen:
            raise ValueError(f"{value!r} is listed twice")
        seen.add(repr(value))
    return values


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Value = Annotated[Any, BeforeValidator(_plain)]
Axis = Annotated[list[T], Field(min_length=1), BeforeValidator(_listed), AfterValidator(_distinct)]
"""One value, or a list of those to try."""
Frames = Annotated[StrictInt, Field(ge=1, le=MOST_FRAMES)]
Seed = Annotated[StrictInt, Field(ge=0, lt=2**32)]
Precision = Literal["exact", "single"]


class PolicyEntry(Section):
    """A built-in policy or `file.py:Class`. Further keys are its arguments."""

    model_config = ConfigDict(extra="allow")
    name: str
    label: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else _plain(given)

    @property
    def arguments(self) -> dict[str, Any]:
        """For its constructor."""
        return dict(self.model_extra or {})

    @property
    def title(self) -> str:
        """What results call it."""
        arguments = ", ".join(f"{key}={value}" for key, value in self.arguments.items())
        return self.label or (f"{self.name}({arguments})" if arguments else self.name)


class Arrivals(Section):
    """When frames become due: every `period` seconds, at a Poisson `rate`, or as a file lists."""

    period: Positive | None = None
    rate: Positive | None = None
    trace: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Arrivals:
        if [self.period, self.rate, self.trace].count(None) != 2:
            raise ValueError("give one of `period`, `rate` and `trace`")
        return self


class ApplicationEntry(Section):
    """A workload, and how it is driven."""

    workload: str | None = None
    data: str | None = None
    parameters: dict[str, Axis[Value]] = {}
    warmup: Annotated[StrictInt, Field(ge=0, le=MOST_FRAMES)] = 0
    count: Frames | None = None
    arrivals: Arrivals | None = None
    deadline: Positive | None = None


class CompilerAxes(Section):
    """Null leaves each task its own option."""

    precision: Axis[Precision | None] | None = None
    fastmath: Axis[StrictBool | None] | None = None
    boundscheck: Axis[StrictBool | None] | None = None


class Bounds(Section):
    """A constraint on a metric."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _allows_something(self) -> Bounds:
        if self.min is None and self.max is None:
            raise ValueError("give `min` or `max`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self


class Search(Section):
    """How `explore` spends its trials."""

    evaluations: Annotated[StrictInt, Field(ge=1, le=10_000)] = 60
    sampler: Literal["gp", "tpe", "random"] = "gp"
    seed: Seed = 0
    batch: Annotated[StrictInt, Field(ge=1, le=1000)] = 4
    baseline: dict[str, Value] | None = None


class ExperimentFile(ApplicationEntry):
    """One application at the top level, or several under `mix`."""

    version: Literal[1]
    name: str | None = None
    mix: dict[str, ApplicationEntry] = {}
    boards: Axis[str]
    hardware: dict[str, Axis[Value]] = {}
    policies: Axis[PolicyEntry] = [PolicyEntry(name="performance")]
    budgets: Axis[Positive | None] = [None]
    compiler: CompilerAxes = CompilerAxes()
    seeds: Axis[Seed] = [0]
    exclude: list[Annotated[dict[str, Value], Field(min_length=1)]] = []
    objectives: Annotated[dict[str, Literal["min", "max"]], Field(min_length=1, max_length=6)] = {
        "seconds_per_frame": "min",
        "joules_per_frame": "min",
    }
    constraints: dict[str, Bounds] = {}
    search: Search = Search()

    @property
    def applications(self) -> dict[str, ApplicationEntry]:
        """By name. A lone one has none."""
        return self.mix or {"": self}

    @model_validator(mode="after")
    def _consistent(self) -> ExperimentFile:
        for key in sorted(self.model_fields_set & set(ApplicationEntry.model_fields)):
            if self.mix:
                raise ValueError(f"with `mix`, `{key}` belongs to each of its applications")
        for name, entry in self.applications.items():
            if not entry.workload:
                raise ValueError(
                    f"`mix.{name}` needs a `workload`" if name else "give a `workload`"
                )
        if self.hardware and HOST in self.boards:
            raise ValueError(f"`hardware` varies simulated boards, and `{HOST}` is real")
        _distinct([policy.title for policy in self.policies])
        return self
