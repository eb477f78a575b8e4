"""What is kept of a trial."""

from __future__ import annotations

import json
from typing import Any

from pydantic import BaseModel

from tornado_py.core.errors import BudgetError

FORMAT_VERSION = 1
Point = dict[str, Any]
"""The value of each setting, such as `board` or `parameters.mu`."""

_SETTINGS = ("board", "policy", "budget", "seed")
_GROUPS = ("parameters", "compiler", "hardware", "search", "version")
_COLUMNS = (
    *("trial", "status", "feasible", "pareto", "role", "time_source", "energy_source"),
    *("method", "error", "machine"),
)


def is_reserved(name: str) -> bool:
    """Whether a table of results may have a column of this name that is no metric."""
    group, dot, _ = name.partition(".")
    return group in _GROUPS if dot else name in _SETTINGS + _COLUMNS


def key_of(point: Point) -> str:
    """The same for equal points."""
    return json.dumps(point, sort_keys=True)


def as_text(value: Any) -> str:
    """A setting or a metric for people to read."""
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Result(BaseModel):
    """`error` is empty unless the trial failed."""

    point: Point
    method: str  # replayed, or why it was computed
    metrics: dict[str, bool | int | float | str | None] = {}
    time_source: str = ""
    energy_source: str = ""
    error: str = ""
    traceback: str = ""
    versions: dict[str, str] = {}
    machine: str = ""
    timeline: dict[str, Any] | None = None

    @property
    def status(self) -> str:
        """`ok`, `failed`, or `budget_too_low` if no plan fits its budget."""
        if self.error.startswith(f"{BudgetError.__name__}:"):
            return "budget_too_low"
        return "failed" if self.error else "ok"

    def value(self, name: str) -> Any:
        """Of a metric or a setting, which never share a name."""
        return self.metrics.get(name, self.point.get(name))

    def number(self, name: str) -> float | None:
        """None unless the trial succeeded, and that value is a number."""
        value = self.value(name)
        return float(value) if isinstance(value, int | float) and not self.error else None
