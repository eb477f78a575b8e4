"""An experiment file, checked, as a space of points that each make a trial."""

from __future__ import annotations

import dataclasses
import inspect
import itertools
import json
import math
import os
import typing
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tornado_py.core.errors import unknown_name
from tornado_py.core.yaml_file import read_yaml
from tornado_py.devices.simulated.board_file import files_of_board
from tornado_py.explore import user_code
from tornado_py.explore.arrivals import read_trace
from tornado_py.explore.built_in import BUILT_IN
from tornado_py.explore.configuration import CompilerOptions, Configuration
from tornado_py.explore.digests import digest_of, package_digest
from tornado_py.explore.errors import ExperimentError, blaming
from tornado_py.explore.goals import Goals
from tornado_py.explore.results import Point
from tornado_py.explore.schema import ApplicationEntry, ExperimentFile, PolicyEntry
from tornado_py.explore.setting import (
    board_file,
    make_platform,
    make_policy,
    needs_budget,
    placement_file,
)
from tornado_py.explore.store import Fingerprint
from tornado_py.explore.trial import PROVIDED, Application, Trial, Workload

MOST_TRIALS = 100_000
_VARIABLES = ("TORNADO_PY_DEVICE", "TORNADO_PY_PLACEMENT", "TORNADO_PY_DISABLE_JIT")
_ONLY_JUDGING = {"name", "objectives", "constraints", "search"}  # no trial depends on these
_LISTS = {"boards", "hardware", "policies", "budgets", "compiler", "seeds"}  # which become axes


def _group(point: Point, prefix: str) -> dict[str, Any]:
    return {key.removeprefix(prefix): v for key, v in point.items() if key.startswith(prefix)}


def _parameters_prefix(application: str) -> str:
    return f"parameters.{application}." if application else "parameters."


class Experiment:
    """`data` replaces the data set that the file names."""

    def __init__(self, path: Path, data: Path | None = None) -> None:
        self.folder = path.resolve().parent
        with blaming(f"experiment {path}"):
            self.file = file = ExperimentFile.model_validate(read_yaml(path))
            self.name = file.name or path.stem
            if data and file.mix:
                raise ValueError("--data is for one application; in a mix, give each its `data`")
            self.data = {
                name: data.resolve()
                if data
                else entry.data and (self.folder / entry.data).resolve()
                for name, entry in file.applications.items()
            }
            self._traces = {
                name: read_trace(self.folder / entry.arrivals.trace)
                for name, entry in file.applications.items()
                if entry.arrivals and entry.arrivals.trace
            }
            self._policies = {policy.title: policy for policy in file.policies}
            self.axes = self._axes()
            """The values of each setting."""
            self._check()

    def _axes(self) -> dict[str, list[Any]]:
        """What is computed comes first, so that a grid keeps the trials of a recording together."""
        file, axes = self.file, dict[str, list[Any]]()
        for name, entry in file.applications.items():
            axes |= {_parameters_prefix(name) + key: v for key, v in entry.parameters.items()}
        axes |= {f"compiler.{key}": values for key, values in file.compiler if values}
        axes |= {"seed": file.seeds, "board": file.boards}
        axes |= {f"hardware.{key}": values for key, values in file.hardware.items()}
        return axes | {"policy": list(self._policies), "budget": file.budgets}

    def _check(self) -> None:
        """Finds now what would make every trial fail, or every trial with one of the values."""
        file = self.file
        Goals(file).require_numeric(self.axes)
        for name, entry in file.applications.items():
            with blaming(f"`mix.{name}`" if name else f"workload `{entry.workload}`"):
                self._check_workload(entry, self.data[name] or None)
        for board in file.boards:
            make_platform(board, {}, self.folder)
            for key, values in file.hardware.items():
                for value in values:
                    with blaming(f"`hardware.{key}`"):
                        make_platform(board, {key: value}, self.folder)
        self._budgeted = set()
        for title, policy in self._policies.items():
            with blaming(f"policy `{title}`"):
                if needs_budget(policy, self.folder):
                    self._budgeted.add(title)
                    if not any(file.budgets):
                        raise ValueError("it needs `budgets`")
                make_policy(policy, next(filter(None, file.budgets), None), self.folder)
        for key, value in (item for rule in file.exclude for item in rule.items()):
            if key not in self.axes:
                raise unknown_name("setting to exclude named", key, self.axes)
            if value not in self.axes[key]:
                raise ValueError(f"`exclude`: `{key}` is never {value!r}")
        if baseline := self.baseline():
            with blaming("`search.baseline`"):
                for key in baseline.keys() - self.axes.keys():
                    raise unknown_name("setting", key, self.axes)
                configuration = self.trial(baseline).configuration
                make_policy(configuration.policy, configuration.budget, self.folder)
                configuration.platform()

    def _check_workload(self, entry: ApplicationEntry, data: Path | None) -> None:
        source = self._source(entry)
        function = BUILT_IN[source] if isinstance(source, str) else user_code.load(source)
        signature = inspect.signature(function)
        if data and not data.exists():
            raise ValueError(f"its data, {data}, does not exist")
        if data and "data" not in signature.parameters:
            raise ValueError("it has no parameter `data` to take the data set")
        is_open = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
        known = [name for name in signature.parameters if name not in PROVIDED]
        for name, values in entry.parameters.items():
            if name in PROVIDED or not (is_open or name in known):
                raise unknown_name("parameter", name, known)
            if dataclasses.is_dataclass(function):
                kind = typing.get_type_hints(function, include_extras=True)[name]
                hint = " (a list holds the values to try, so write [[1, 2]] for one list)"
                with blaming(f"`{name}`" + hint * ("tuple" in str(kind))):
                    TypeAdapter(list[kind]).validate_python(values)  # type: ignore[valid-type]
        provided = [n for n in PROVIDED if n in signature.parameters and (data or n != "data")]
        signature.bind(**dict.fromkeys([*entry.parameters, *provided]))

    def _source(self, entry: ApplicationEntry) -> str | user_code.Reference:
        name = entry.workload or ""
        if name not in BUILT_IN and not user_code.reference(name, self.folder):
            raise unknown_name("workload", name, [*BUILT_IN, "FILE.py:FUNCTION"])
        return user_code.reference(name, self.folder) or name

    def allows(self, point: Point) -> bool:
        """False if it is excluded, or has no budget for a policy that needs one."""
        if point["budget"] is None and point["policy"] in self._budgeted:
            return False
        rules = self.file.exclude
        return not any(all(point[key] == value for key, value in rule.items()) for rule in rules)

    @property
    def size(self) -> int:
        """The number of points, with those that are excluded."""
        return math.prod(map(len, self.axes.values()))

    def grid(self) -> list[Point]:
        """Every allowed point."""
        if self.size > MOST_TRIALS:
            raise ExperimentError(
                f"the grid has {self.size:,} points, and a sweep takes up to {MOST_TRIALS:,}. "
                "List fewer values, or search them with `tornado-py explore`"
            )
        rows = itertools.product(*self.axes.values())
        points = [p for row in rows if self.allows(p := dict(zip(self.axes, row, strict=True)))]
        if not points:
            raise ExperimentError("`exclude` leaves no trial")
        return points

    def baseline(self) -> Point | None:
        """The point to compare a search with: what the search varies has its default."""
        if self.file.search.baseline is None:
            return None
        fixed = {key: values[0] for key, values in self.axes.items() if len(values) == 1}
        first = {"seed": self.file.seeds[0], "board": self.file.boards[0]}
        defaults = {"policy": "performance", "budget": None}
        return fixed | first | defaults | self.file.search.baseline

    def trial(self, point: Point) -> Trial:
        """What a worker runs for a point."""
        compiler = CompilerOptions(**_group(point, "compiler."))
        applications = tuple(
            self._application(name, entry, point, compiler)
            for name, entry in self.file.applications.items()
        )
        by_name = {app.name: app.workload.parameters for app in applications}
        configuration = Configuration(
            version=1,
            workload=self.file.workload or "mix",
            parameters=by_name if self.file.mix else by_name[""],
            compiler=compiler,
            board=point["board"],
            hardware=_group(point, "hardware."),
            policy=self._policy(point["policy"]),
            budget=point["budget"],
        )
        return Trial(applications, configuration.located_in(self.folder), point["seed"])

    def _policy(self, title: str) -> PolicyEntry:
        return self._policies.get(title) or PolicyEntry(name=title)

    def _application(
        self, name: str, entry: ApplicationEntry, point: Point, compiler: CompilerOptions
    ) -> Application:
        trace, given = self._traces.get(name, ()), _group(point, _parameters_prefix(name))
        workload = Workload(
            self._source(entry),
            self.data[name] or None,
            {key: value for key, value in given.items() if key in entry.parameters},
            compiler,
            point["seed"],
            entry.warmup,
            min(filter(None, (entry.count, len(trace))), default=None),
        )
        deadline = entry.deadline or (entry.arrivals.period if entry.arrivals else None)
        return Application(name, workload, entry.arrivals, trace, deadline)

    def _tried(self) -> list[tuple[str, Any]]:
        """Each setting with each of its values, also the baseline's."""
        listed = [(key, value) for key, values in self.axes.items() for value in values]
        return [*listed, *(self.baseline() or {}).items()]

    def _code_files(self, name: str) -> list[Path]:
        own = user_code.reference(name, self.folder)
        return list(user_code.local_files(own.file)) if own else []

    def own_files(self) -> list[Path]:
        """The user's code, boards and plans, which every trial reads again."""
        workloads = [entry.workload or "" for entry in self.file.applications.values()]
        files: list[Path | None] = [file for name in workloads for file in self._code_files(name)]
        for key, value in self._tried():
            if key == "policy":
                policy = self._policy(value)
                files += [*self._code_files(policy.name), placement_file(policy, self.folder)]
            elif key == "board" and (own := board_file(value, self.folder)):
                files += files_of_board(own)
        return list(dict.fromkeys(filter(None, files)))

    def fingerprint(self) -> Fingerprint:
        """All that the results depend on, in parts that a message can name.

        A further value brings further parts. So that these cannot matter to the earlier trials,
        each workload and policy lists its modules, and each parameter says if it names a file.
        """

        def text(value: Any) -> str:
            return json.dumps(value, sort_keys=True)

        def modules(name: str) -> list[str]:
            return sorted(os.path.relpath(file, self.folder) for file in self._code_files(name))

        file = self.file
        left_out = {*_ONLY_JUDGING, *_LISTS, *ApplicationEntry.model_fields, "mix"}
        parts = {
            f"`{key}`": text(v) for key, v in file.model_dump(mode="json", exclude=left_out).items()
        }
        parts["the names of its settings"] = text([sorted(file.applications), sorted(self.axes)])
        parts |= {os.path.relpath(own, self.folder): digest_of(own) for own in self.own_files()}
        for name, entry in file.applications.items():
            owner, data = name and f" of `{name}`", self.data[name]
            keys = set(ApplicationEntry.model_fields) - {"data", "parameters"}
            for key, value in entry.model_dump(mode="json", include=keys).items():
                parts[f"`{key}`{owner}"] = text(value)
            parts[f"the modules{owner}"] = text(modules(entry.workload or ""))
            parts[f"the data{owner}"] = digest_of(data) if data else ""
            parts[f"the arrivals{owner}"] = text(self._traces.get(name))
        for key, value in self._tried():
            if key == "policy":
                policy = self._policy(value)
                parts[f"policy `{value}`"] = text([policy.model_dump(), modules(policy.name)])
            elif key.startswith("parameters.") and isinstance(value, str):
                parts[f"the file {value}"] = digest_of(Path(value)) if os.path.isfile(value) else ""
        parts |= {name: os.environ.get(name, "") for name in _VARIABLES}
        parts["the code of tornado-py"] = package_digest()
        lists = {f"`{key}`": set(map(text, values)) for key, values in self.axes.items()}
        return {**parts, **lists}
