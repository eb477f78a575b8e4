"""Makes the platform and the policy that a trial or a configuration names."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tornado_py as tp
from tornado_py.core.errors import unknown_name
from tornado_py.explore import user_code
from tornado_py.explore.schema import HOST, PolicyEntry
from tornado_py.runtime.overrides import POLICIES

_POLICIES: dict[str, Callable[..., tp.Policy]] = {
    **POLICIES,
    "powerbudget": tp.PowerBudget,
    "dvfs": tp.Dvfs,
    "deadline": tp.Deadline,
    "fixed": tp.Fixed,
}


def board_file(board: str, folder: Path) -> Path | None:
    """None for the real machine and for a shipped board."""
    return folder / board if Path(board).suffix else None


def make_platform(board: str, hardware: Mapping[str, Any], folder: Path) -> tp.Platform:
    """A fresh one. The keys of `hardware` are dotted paths into the board file."""
    if board == HOST:
        return tp.Platform.detect()
    changes: dict[str, Any] = {}
    for path, value in hardware.items():
        *sections, key = path.split(".")
        place = changes
        for section in sections:
            place[section] = dict(place.get(section) or {})
            place = place[section]
        place[key] = value
    platform = tp.Platform.load(board_file(board, folder) or board, **changes)
    platform.origin = None  # a schedule that names the same board has its own, as when recorded
    return platform


def placement_file(entry: PolicyEntry, folder: Path) -> Path | None:
    """The file that a fixed policy follows, if it does."""
    plan = entry.arguments.get("plan") if entry.name.lower() == "fixed" else None
    return folder / plan if isinstance(plan, str) and Path(plan).suffix else None


def _constructor(entry: PolicyEntry, folder: Path) -> Callable[..., Any]:
    if own := user_code.reference(entry.name, folder):
        return user_code.load(own)  # type: ignore[no-any-return]
    if entry.name.lower() not in _POLICIES:
        raise unknown_name("policy", entry.name, [*_POLICIES, "FILE.py:CLASS"])
    return _POLICIES[entry.name.lower()]


def needs_budget(entry: PolicyEntry, folder: Path) -> bool:
    """Whether it cannot be made without `watts`."""
    watts = inspect.signature(_constructor(entry, folder)).parameters.get("watts")
    return bool(watts and watts.default is watts.empty and "watts" not in entry.arguments)


def make_policy(entry: PolicyEntry, budget: float | None, folder: Path) -> tp.Policy:
    """A fresh one. If its constructor takes `watts`, that is the budget."""
    constructor, arguments = _constructor(entry, folder), entry.arguments
    if budget is not None and "watts" in inspect.signature(constructor).parameters:
        if "watts" in arguments:
            raise ValueError("`watts` comes from the budget, so the policy must not have its own")
        arguments["watts"] = budget
    if plan := placement_file(entry, folder):
        arguments["plan"] = plan
    policy = constructor(**arguments)
    if not isinstance(policy, tp.Policy):
        raise TypeError(f"it gives {policy!r}, which is not a tp.Policy")
    return policy


def govern(runtime: tp.Runtime, policy: tp.Policy, budget: float | None) -> None:
    """A policy that knows no budget still places tasks, and the runtime holds it to one."""
    runtime.policy = policy
    if budget is not None and runtime.budget is None:
        runtime.budget = tp.PowerBudget(budget)
