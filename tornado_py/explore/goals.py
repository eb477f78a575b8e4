"""Judges results by an experiment's objectives and constraints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import moocore
import numpy as np

from tornado_py.explore.errors import ExperimentError
from tornado_py.explore.results import Result, is_reserved
from tornado_py.explore.schema import ExperimentFile


class Goals:
    """The first objective decides between the points of the front."""

    def __init__(self, file: ExperimentFile) -> None:
        self.objectives, self.constraints = file.objectives, file.constraints
        self.names = list(dict.fromkeys([*self.objectives, *self.constraints]))

    def require_numeric(self, axes: Mapping[str, list[Any]]) -> None:
        """Refuses a column that is no metric, unless it is a setting with numbers."""
        numeric = [
            name
            for name, values in axes.items()
            if any(isinstance(value, int | float) for value in values)
        ]
        for name in filter(is_reserved, self.names):
            if name not in numeric:
                raise ExperimentError(
                    f"`{name}` is an objective or a constraint, but neither a metric nor a "
                    f"setting with numbers. Those settings are: {', '.join(numeric)}"
                )

    def require_known(self, results: Sequence[Result]) -> None:
        """Refuses a metric that none of the successful trials gave."""
        known = {name: None for result in results for name in result.metrics}
        for name in self.names:
            if known and name not in known and not is_reserved(name):
                raise ExperimentError(
                    f"`{name}` is an objective or a constraint, but no trial gave it. "
                    f"Choose a setting such as `budget`, or one of: {', '.join(known)}. "
                    "The finished trials are kept"
                )

    def costs(self, result: Result) -> list[float] | None:
        """Its objectives, signed so that less is better. None if one is missing."""
        costs = []
        for name, direction in self.objectives.items():
            if (value := result.number(name)) is None:
                return None
            costs.append(-value if direction == "max" else value)
        return costs

    def excesses(self, result: Result) -> dict[str, float]:
        """By how much it breaks each constraint; 0 or less if it keeps it, and 1 if unknown."""
        found = {}
        for name, bounds in self.constraints.items():
            value = result.number(name)
            low, high = (-np.inf if bounds.min is None else bounds.min), bounds.max
            high = np.inf if high is None else high
            found[name] = 1.0 if value is None else max(low - value, value - high)
        return found

    def is_feasible(self, result: Result) -> bool:
        """Whether it has all objectives and keeps all constraints."""
        excess = max(self.excesses(result).values(), default=0)
        return self.costs(result) is not None and excess <= 0

    def front(self, results: Sequence[Result]) -> list[int]:
        """The positions of the feasible results that no other beats, best first."""
        feasible = [n for n, result in enumerate(results) if self.is_feasible(result)]
        costs = [self.costs(results[n]) or [] for n in feasible]
        if not feasible:
            return []
        unbeaten = moocore.is_nondominated(np.array(costs), keep_weakly=True)
        ranked = sorted(zip(costs, feasible, unbeaten, strict=True))
        return [n for _, n, is_unbeaten in ranked if is_unbeaten]
