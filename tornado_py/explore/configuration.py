"""One point of an experiment, saved for an application to load."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import PrivateAttr, StrictBool

import tornado_py as tp
from tornado_py.core.errors import unknown_name
from tornado_py.core.yaml_file import read_yaml
from tornado_py.devices.platform import PlatformLike
from tornado_py.devices.simulated.board import Positive, Section
from tornado_py.explore import user_code
from tornado_py.explore.errors import blaming
from tornado_py.explore.schema import HOST, PolicyEntry, Precision, Value
from tornado_py.explore.setting import (
    board_file,
    govern,
    make_platform,
    make_policy,
    placement_file,
)


class CompilerOptions(Section):
    """The arguments of `tp.compiler_options`."""

    precision: Precision | None = None
    fastmath: StrictBool | None = None
    boundscheck: StrictBool | None = None


class Configuration(Section):
    """An application's parameters, and how it is compiled and run.

    For a mix, `workload` is `mix`, and `parameters` has a mapping for each application.
    """

    version: Literal[1]
    workload: str
    parameters: dict[str, Value] = {}
    compiler: CompilerOptions = CompilerOptions()
    board: str = HOST
    hardware: dict[str, Value] = {}
    policy: PolicyEntry = PolicyEntry(name="performance")
    budget: Positive | None = None
    _folder: Path = PrivateAttr(Path())  # that the names of files are relative to

    @property
    def simulated_board(self) -> str | None:
        """None for the real machine."""
        return None if self.board == HOST else self.board

    def located_in(self, folder: Path) -> Configuration:
        """The same, with its files looked for in this folder."""
        located = self.model_copy()
        located._folder = folder
        return located

    def platform(self) -> tp.Platform:
        """A fresh board, with the changes of `hardware`."""
        return make_platform(self.board, self.hardware, self._folder)

    def govern(self, runtime: tp.Runtime) -> None:
        """Gives a runtime a fresh policy, and the budget."""
        with blaming(f"policy `{self.policy.title}`"):
            govern(runtime, make_policy(self.policy, self.budget, self._folder), self.budget)

    @contextmanager
    def applied(
        self, platform: PlatformLike | None = None, policy: tp.Policy | None = None
    ) -> Iterator[tp.Runtime]:
        """A runtime on its board, with its policy, budget and compiler options.

        `platform` replaces the board, and `"host"` is this machine. `policy` replaces the policy
        and the budget.
        """
        platform = platform or (self.platform() if self.simulated_board else HOST)
        runtime = tp.Runtime(None if platform == HOST else platform, policy)
        if policy is None:
            self.govern(runtime)
        with tp.compiler_options(**self.compiler.model_dump()), runtime:
            yield runtime

    def save(self, path: Path, notes: list[str]) -> None:
        """`notes` become comments at the top."""

        def moved(file: Path) -> str:
            return Path(os.path.relpath(file.resolve(), path.resolve().parent)).as_posix()

        data: dict[str, Any] = self.model_dump(mode="json", exclude_defaults=True)
        data |= {"board": self.board, "policy": {"name": self.policy.name, **self.policy.arguments}}
        if file := board_file(self.board, self._folder):
            data["board"] = moved(file)
        if file := placement_file(self.policy, self._folder):
            data["policy"]["plan"] = moved(file)
        if own := user_code.reference(self.policy.name, self._folder):
            data["policy"]["name"] = f"{moved(own.file)}:{own.name}"
        comments = "".join(f"# {line}\n" for note in notes for line in note.splitlines())
        path.write_text(comments + yaml.safe_dump(data, sort_keys=False), encoding="utf-8")


def load_configuration(path: str | Path, workload: str | None = None) -> Configuration:
    """Reads a file that an experiment saved. With `workload`, it must be for that application."""
    from tornado_py.explore.built_in import BUILT_IN  # which loads every application

    with blaming(f"configuration {path}"):
        found = Configuration.model_validate(read_yaml(Path(path)))
        if workload not in (None, found.workload):
            raise ValueError(f"it is for `{found.workload}`, not `{workload}`")
        if found.workload in BUILT_IN:
            checked = BUILT_IN[found.workload](**found.parameters)
            found.parameters.update({name: getattr(checked, name) for name in found.parameters})
        elif found.workload != "mix" and not user_code.reference(found.workload, Path()):
            raise unknown_name("workload", found.workload, [*BUILT_IN, "FILE.py:FUNCTION"])
        return found.located_in(Path(path).resolve().parent)
