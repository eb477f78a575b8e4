"""An experiment's results, judged and laid out as a table."""

from __future__ import annotations

import csv
import json
from pathlib import Path
from typing import Any

from tornado_py.explore.errors import ExperimentError
from tornado_py.explore.experiment import Experiment
from tornado_py.explore.goals import Goals
from tornado_py.explore.results import FORMAT_VERSION, Point, Result

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Findings:
    """Trials are numbered by their position in `results`, from 0."""

    def __init__(
        self,
        experiment: Experiment,
        results: list[Result],
        baseline: Point | None,
        notes: dict[str, Any],
    ) -> None:
        self.experiment, self.results, self.goals = experiment, results, Goals(experiment.file)
        self.front = self.goals.front(results)
        self.chosen = self.front[0] if self.front else None
        self.baseline = next((n for n, r in enumerate(results) if r.point == baseline), None)
        self.varied = [
            name
            for name in experiment.axes
            if len({repr(result.point.get(name)) for result in results}) > 1
        ]
        """The settings that differ between trials."""
        self.metrics = list({name: None for result in results for name in result.metrics})
        self._notes = notes  # further columns

    def choose(self, number: int) -> None:
        """Puts a trial in the place of the best one."""
        if number not in range(len(self.results)) or self.results[number].error:
            raise ExperimentError(f"there is no successful trial {number} to choose")
        self.chosen = number

    @property
    def sources(self) -> tuple[str, str]:
        """Of the times and of the energies, such as `simulated`."""
        pairs = [(r.time_source, r.energy_source) for r in self.results if not r.error]
        times, energies = (" or ".join(sorted({pair[k] for pair in pairs})) for k in range(2))
        return times, energies

    def row(self, number: int) -> dict[str, Any]:
        """One trial. Every row has the same keys, but for the versions that a crash leaves out."""
        result = self.results[number]
        roles = {"chosen": self.chosen, "baseline": self.baseline}
        return {
            "trial": number,
            "status": result.status,
            **{name: result.point.get(name) for name in self.experiment.axes},
            **{name: result.metrics.get(name) for name in self.metrics},
            "time_source": result.time_source,
            "energy_source": result.energy_source,
            "feasible": self.goals.is_feasible(result),
            "pareto": number in self.front,
            "role": " ".join(role for role, holder in roles.items() if holder == number),
            "method": result.method,
            "error": result.error,
            "machine": result.machine,
            "version.format": FORMAT_VERSION,
            **{f"version.{name}": version for name, version in result.versions.items()},
            **self._notes,
        }

    def write_csv(self, path: Path) -> None:
        """A row for each trial."""
        rows = list(map(self.row, range(len(self.results))))
        columns = list({name: None for row in rows for name in row})
        with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
            writer = csv.writer(file)
            writer.writerow(map(_cell, columns))
            writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    is_risky = isinstance(value, str) and value.lstrip(" \n").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_risky else value
