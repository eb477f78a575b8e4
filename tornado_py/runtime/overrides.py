"""Placement from outside the source: the environment, and the file that it names."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path
from typing import Any

from tornado_py.core.errors import DeviceError, unknown_name, warn
from tornado_py.core.graph import Choice, Choices
from tornado_py.core.hardware import CPU
from tornado_py.core.placement_file import ANY, Directions, read_placement
from tornado_py.devices.platform import Platform
from tornado_py.policies.baselines import Eft, Etf, Met, Ondemand
from tornado_py.policies.big_little import BigLittle
from tornado_py.policies.energy import Energy
from tornado_py.policies.fixed import FixedTable
from tornado_py.policies.performance import Latency, Performance
from tornado_py.policies.policy import Policy
from tornado_py.runtime import variables
from tornado_py.runtime.definitions import all_definitions
from tornado_py.runtime.jobs import HostCode, Job

POLICIES: dict[str, Callable[..., Policy]] = {
    "performance": Performance,
    "latency": Latency,
    "energy": Energy,
    "biglittle": BigLittle,
    "ondemand": Ondemand,
    "met": Met,
    "eft": Eft,
    "etf": Etf,
}
DEFAULT_POLICY = Performance()

schedule_names: dict[str, None] = {}  # of those that have been defined, the latest last
_MOST_NAMES = 1000
_NO_DIRECTIONS = Directions()


def note_schedule(name: str) -> None:
    schedule_names[name] = None
    if len(schedule_names) > _MOST_NAMES:
        del schedule_names[next(iter(schedule_names))]


def policy_named(name: Any) -> Policy:
    if not isinstance(name, str) or name.lower() not in POLICIES:
        raise unknown_name("policy", name, POLICIES)
    return POLICIES[name.lower()]()


@lru_cache(maxsize=4)
def _read(path: str, stamp: tuple[int, int]) -> dict[str, Directions]:
    found = read_placement(Path(path))
    try:
        return {
            name: Directions(d.policy and policy_named(d.policy), d.tasks, shared=name == ANY)
            for name, d in found.items()
        }
    except DeviceError as error:
        raise DeviceError(f"placement file {path}: {error}") from None


def _directions(schedule: str, is_schedule: bool) -> Directions:
    path = variables.placement()
    if not path:
        return _NO_DIRECTIONS
    try:
        status = os.stat(path)
    except OSError as error:
        raise DeviceError(
            f"TORNADO_PY_PLACEMENT names a file that cannot be read: {error}"
        ) from None
    entries = _read(path, (status.st_mtime_ns, status.st_size))
    if is_schedule and schedule not in entries:
        for name in entries.keys() - schedule_names.keys() - {ANY}:
            # Only a warning, since the program may define that schedule later.
            warn(f"{path}: {unknown_name('schedule', name, schedule_names)}")
    return entries.get(schedule if is_schedule else ANY) or entries.get(ANY, _NO_DIRECTIONS)


def any_overrides() -> bool:
    return bool(variables.device() or variables.placement() or variables.platform())


class Overrides:
    """From strongest to weakest: the file's tasks, the source's own devices, the file's device,
    a `Fixed` policy, the environment's device, and any other policy."""

    def __init__(self, schedule: str, policy: Policy | None, is_schedule: bool = True) -> None:
        self._schedule = schedule
        self._directions = directions = _directions(schedule, is_schedule)
        self.policy: Policy = directions.policy or policy or DEFAULT_POLICY
        self._tasks = directions.tasks
        device = None if isinstance(self.policy, FixedTable) else variables.device()
        self._default = self._tasks.get(ANY) or ((Choice(device),) if device else ())
        self.key = (directions, device)

    def pinned(self, name: str, job: Job, in_source: Choices, platform: Platform) -> Choices:
        tasks = self._tasks
        named = (tasks.get(name) or tasks.get(name.partition("#")[0])) if tasks else None
        if home := job.arguments.home:
            in_source = in_source or (Choice(home),)
        choices = named or in_source or self._default
        if job.code.host_only and any(choice.device.partition(":")[0] != CPU for choice in choices):
            if not (named or in_source) or (isinstance(job.code, HostCode) and job.code.stands_in):
                return (Choice(CPU),)
        if (
            isinstance(job.code, HostCode)
            and job.code.stands_in
            and isinstance(self.policy, FixedTable)
        ):
            return (Choice(CPU),)
        try:
            for choice in choices if choices is not in_source else ():
                platform.device(choice.device)
        except DeviceError as error:
            origin = f"placement file {variables.placement()}"
            origin = origin if named or ANY in tasks else "TORNADO_PY_DEVICE"
            raise DeviceError(f"{origin}, for task `{name}`: {error}") from None
        return choices

    def check_names(self, calls: Collection[str], complete: bool, own_policy: bool) -> None:
        """Refuses the names of tasks that do not exist.

        A table may name any defined task if it also serves other schedules, or if the calls are
        not `complete`.
        """
        tables = [(self._tasks, complete and not self._directions.shared)]
        if isinstance(self.policy, FixedTable):
            tables.append((self.policy.table(self._schedule), complete and own_policy))
        for table, only_calls in tables:
            others = [] if only_calls or not table else sorted(d.name for d in all_definitions)
            known = dict.fromkeys([*calls, *others])
            for name in table:
                if name != ANY and name not in known and name.partition("#")[0] not in known:
                    raise unknown_name(f"task of schedule `{self._schedule}` named", name, known)
