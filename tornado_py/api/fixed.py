"""The policy that follows a given plan."""

from __future__ import annotations

import os
from pathlib import Path

from tornado_py.core.errors import DeviceError, unknown_name
from tornado_py.core.graph import Choices
from tornado_py.core.placement_file import ANY, read_placement
from tornado_py.core.plan import Placement
from tornado_py.policies.fixed import FixedTable
from tornado_py.runtime.overrides import schedule_names


class Fixed(FixedTable):
    """Places tasks as told: on one device, by a mapping from tasks or names, or by a file.

    In a mapping, `smooth` also covers `smooth#2`, and `*` covers the rest; else they use the CPU.
    """

    _aims = "_table", "_file"

    def __init__(self, plan: Placement | os.PathLike[str]) -> None:
        self._file = None
        if isinstance(plan, os.PathLike) or (
            isinstance(plan, str) and (Path(plan).suffix or os.sep in plan)
        ):
            self._file = read_placement(Path(plan))
            if any(entry.policy for entry in self._file.values()):
                raise DeviceError(
                    f"{plan} names a policy, but a fixed plan holds only devices. "
                    "Name the file in TORNADO_PY_PLACEMENT instead"
                )
            plan = {}
        super().__init__(plan)

    def table(self, schedule: str) -> dict[str, Choices]:
        if self._file is None:
            return super().table(schedule)
        entry = self._file.get(schedule) or self._file.get(ANY)
        if entry:
            return entry.tasks
        if self._file and self._file.keys().isdisjoint(schedule_names):
            raise unknown_name("schedule", next(iter(self._file)), schedule_names)
        return {}
