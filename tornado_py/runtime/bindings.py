"""Lets a call that has the same `Array`s as an earlier one skip the look at its arguments."""

from __future__ import annotations

import operator
import weakref
from typing import Any

import numpy as np

from tornado_py.devices.accelerator.generated import Script
from tornado_py.devices.memory import Use
from tornado_py.runtime.array import Array
from tornado_py.runtime.compiled import CompiledJob


class Binding:
    """It lets go of everything once one of the arrays is gone."""

    def __init__(self, args: tuple[Any, ...], job: CompiledJob, script: Script) -> None:
        self._script: Script | None = script
        positions = [k for k, arg in enumerate(args) if type(arg) in (Array, np.ndarray)]
        values, self._count = job.arguments.values, len(args)
        slots = list(enumerate(zip(positions, job.slot_uses, strict=False)))
        self._uses: list[Any] = [use if use.storage else None for use in job.slot_uses]
        self._managed = [
            (k, weakref.ref(args[k], self._release), values[k]) for _, (k, u) in slots if u.storage
        ]
        self._plain = [
            (k, slot, use.written, use.array.nbytes) for slot, (k, use) in slots if not use.storage
        ]
        self._numbers = [None if k in positions else arg for k, arg in enumerate(args)]
        for k, _, value in self._managed:
            self._numbers[k] = value
        self.defers = job.can_be_deferred
        if len(values) != len(args) or len(positions) != len(job.slot_uses):
            self._release(None)  # some arrays are in tuples, defaults or globals

    def _release(self, _: object) -> None:
        self._count, self._script = -1, None
        self._uses, self._managed, self._numbers = [], [], []

    def match(
        self, args: tuple[Any, ...]
    ) -> tuple[tuple[Any, ...], list[Use], Script | None] | None:
        """The call's values, its uses, and the script if all values are the very same."""
        managed, uses, numbers = self._managed, self._uses, self._numbers
        if len(args) != self._count:
            return None
        values = list(args)
        for position, array, value in managed:
            if values[position] is not array():
                return None
            values[position] = value
        if not self._plain:
            is_same = all(map(operator.is_, values, numbers))
            return tuple(values), uses, self._script if is_same else None
        uses = uses.copy()
        for position, slot, written, size in self._plain:
            given = values[position]
            if type(given) is not np.ndarray or given.nbytes != size:
                return None
            uses[slot] = Use(given, written)
        return tuple(values), uses, None
