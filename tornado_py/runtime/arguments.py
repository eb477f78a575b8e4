"""Turns what users pass into what compiled code takes, and results back."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from tornado_py.devices.memory import Use
from tornado_py.jit.program import NDArray
from tornado_py.jit.types import BY_DTYPE
from tornado_py.runtime.array import Array

_PLAIN = frozenset({int, float, bool, type(None)})


class Arguments:
    """`values` has a plain ndarray for each array, sharing its memory. `uses` are by their ids."""

    def __init__(self, given: tuple[Any, ...], convert: bool = True) -> None:
        self.uses: dict[int, Use] = {}
        self._given: dict[int, Any] = {}
        self._convert = convert
        self.values = tuple(map(self._plain, given))

    def _plain(self, obj: Any) -> Any:
        kind = type(obj)
        if kind in _PLAIN:
            return obj
        if kind is Array:
            self.uses[id(obj._data)] = Use(obj._data, False, obj._storage)
            self._given[id(obj._data)] = obj
            return obj._data
        if isinstance(obj, tuple):
            return tuple.__new__(kind, map(self._plain, obj))
        array = _as_array(obj) if self._convert else obj
        if isinstance(array, np.ndarray):
            self.use(array)
            self._given[id(array)] = obj
            return array
        return sys.intern(obj) if kind is str else obj

    def use(self, array: NDArray, written: bool = False) -> Use:
        use = self.uses.get(id(array)) or self.uses.setdefault(id(array), Use(array, False))
        use.written |= written
        return use

    def result(self, obj: Any) -> Any:
        """Gives back the user's own object for an argument, and never an `Array`'s bare memory."""
        if type(obj) in _PLAIN:
            return obj
        if isinstance(obj, tuple):
            return (
                tuple.__new__(type(obj), map(self.result, obj))
                if type(obj) is tuple or hasattr(obj, "_fields")
                else obj
            )
        if type(obj) is list:
            return list(map(self.result, obj))
        if not isinstance(obj, np.ndarray):
            return obj
        if id(obj) in self._given:
            return self._given[id(obj)]
        for given in self._given.values():
            if isinstance(given, Array) and np.may_share_memory(obj, given._data):
                return (
                    given._view(obj)
                    if obj.flags.writeable and obj.dtype is given.dtype
                    else obj.copy()
                )
        return obj


def _as_array(obj: Any) -> Any:
    if isinstance(obj, np.ndarray):
        if type(obj) is not np.ndarray and (isinstance(obj, np.matrix) or hasattr(obj, "mask")):
            raise TypeError(
                f"a {type(obj).__name__} does not behave as an ndarray; convert it first"
            )
        array = np.asarray(obj)
    elif isinstance(obj, np.generic | type):
        return obj
    elif hasattr(obj, "__dlpack__"):
        array = np.from_dlpack(obj)
    else:
        try:
            array = np.asarray(memoryview(obj))
        except TypeError:
            return obj
    element = BY_DTYPE.get(array.dtype)
    # Compiled code knows dtypes by identity, which pickling and aliases lose.
    return array.view(element.dtype) if element and array.dtype is not element.dtype else array
