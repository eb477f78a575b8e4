"""Turns what users pass into what compiled code takes, and results back."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from tornado_py.core.errors import DeviceError
from tornado_py.devices.memory import Storage, Use
from tornado_py.jit.program import NDArray
from tornado_py.jit.types import BY_DTYPE
from tornado_py.runtime.array import Array

_PLAIN = frozenset({int, float, bool, type(None), *(dtype.type for dtype in BY_DTYPE)})
_DLPACK_CUDA = 2
_KNOWN_DTYPES = frozenset(id(element.dtype) for element in BY_DTYPE.values())


class Arguments:
    """`values` has a plain ndarray for each array, sharing its memory; `arrays` lists those."""

    __slots__ = ("_convert", "_given", "_stored", "_uses", "arrays", "home", "storages", "values")

    def __init__(self, given: tuple[Any, ...], convert: bool = True) -> None:
        self.arrays: list[NDArray] = []
        self.storages: list[Storage] = []
        self.home = ""  # the device whose memory holds some of them for another library
        self._given: list[Any] = []  # for each of `arrays`
        self._stored: dict[int, Storage] = {}  # by the ids of arrays
        self._uses: dict[int, Use] | None = None
        self._convert = convert
        self.values = tuple(self._plain(given))

    def _plain(self, given: tuple[Any, ...]) -> list[Any]:
        values = []
        for obj in given:
            kind, value = type(obj), obj
            if kind in _PLAIN:
                values.append(obj)
                continue
            if kind is Array:
                value = obj._data
                self.storages.append(obj._storage)
                self._stored[id(value)] = obj._storage
            elif kind is not np.ndarray or id(obj.dtype) not in _KNOWN_DTYPES:
                value = self._unusual(obj)
            values.append(value)
            if isinstance(value, np.ndarray):
                self.arrays.append(value)
                self._given.append(obj)
        return values

    def _unusual(self, obj: Any) -> Any:
        if isinstance(obj, tuple):
            return tuple.__new__(type(obj), self._plain(obj))
        if self._convert and _is_on_a_gpu(obj):
            return self._foreign(obj)
        array = _as_array(obj) if self._convert else obj
        if isinstance(array, np.ndarray):
            return array
        return sys.intern(obj) if type(obj) is str else obj

    def _foreign(self, obj: Any) -> NDArray:
        from tornado_py.runtime.runtime import this_machine

        this_machine().device("cuda")  # or an error that says what to install
        from tornado_py.devices.cuda.foreign import adopt

        array, storage = adopt(obj, this_machine().device)
        if storage:
            self.home, self._stored[id(array)] = storage.home.id, storage
            self.storages.append(storage)
        return array

    def is_managed(self, array: NDArray) -> bool:
        """Whether it stands for anything but a plain ndarray."""
        return id(array) in self._stored

    @property
    def uses(self) -> dict[int, Use]:
        """By the ids of their arrays."""
        if self._uses is None:
            stored = self._stored
            self._uses = {id(a): Use(a, False, stored.get(id(a))) for a in self.arrays}
        return self._uses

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
        for array, given in zip(self.arrays, self._given, strict=True):
            if array is obj:
                return given
        for array in self.arrays if self.home else ():
            storage = self._stored.get(id(array))
            if storage and storage.home and np.may_share_memory(obj, array):
                raise DeviceError(f"a task cannot return a view of an array on `{self.home}`")
        for given in self._given:
            if isinstance(given, Array) and np.may_share_memory(obj, given._data):
                return (
                    given._view(obj)
                    if obj.flags.writeable and obj.dtype is given.dtype
                    else obj.copy()
                )
        return obj


def _is_on_a_gpu(obj: Any) -> bool:
    if isinstance(obj, np.ndarray | type):
        return False
    if hasattr(obj, "__dlpack_device__") and obj.__dlpack_device__()[0] == _DLPACK_CUDA:
        return True
    return hasattr(obj, "__cuda_array_interface__")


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
