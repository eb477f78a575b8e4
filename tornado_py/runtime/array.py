"""Arrays that the runtime owns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tornado_py.devices.memory import Storage
from tornado_py.jit.program import NDArray
from tornado_py.jit.types import BY_DTYPE
from tornado_py.runtime.claims import Claim
from tornado_py.runtime.context import host_access

if TYPE_CHECKING:
    _Base = Any  # so that it can be passed where a task's signature says ndarray
else:
    _Base = np.lib.mixins.NDArrayOperatorsMixin


class Array(_Base):  # type: ignore[misc]
    """An array that stays on whichever device has it, until the host asks.

    `Array(data)` copies. Slices are views of the same memory, as in NumPy. Operators and ufuncs
    run in NumPy on the host, and give ndarrays.
    """

    __slots__ = ("__weakref__", "_data", "_storage")

    def __init__(self, data: ArrayLike, dtype: DTypeLike | None = None) -> None:
        if np.ma.isMaskedArray(data):
            raise TypeError("an Array cannot hold a mask; use .filled()")
        self._adopt(np.array(data, dtype, order="C"))

    def _adopt(self, data: NDArray) -> Array:
        element = BY_DTYPE.get(data.dtype.newbyteorder("="))
        if element is None:
            raise TypeError(f"an Array holds bools, integers, float32 or float64, not {data.dtype}")
        self._data = data.astype(element.dtype, copy=False).view(element.dtype)
        self._storage = Storage([self._data], lasts=True)
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return tuple(self._data.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self._data.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._data.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._data.size

    @property
    def nbytes(self) -> int:
        """The size of the elements together."""
        return self._data.nbytes

    def _current(self) -> NDArray:
        journal = host_access(self._storage)
        with Claim([self._storage], [], on_host=True):
            self._storage.to_host(journal)
        self._storage.host_reads += 1
        return self._data

    def numpy(self) -> NDArray:
        """A snapshot."""
        return self._current().copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        if copy is False:
            raise ValueError("an Array can only be read as a copy")
        return np.array(self._current(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "at":  # it would change only a snapshot
            return NotImplemented
        outputs = options.get("out", ())
        if outputs:
            options["out"] = tuple(map(_snapshot, outputs))
        if "where" in options:
            options["where"] = _snapshot(options["where"])
        result = getattr(ufunc, method)(*map(_snapshot, inputs), **options)
        for output, computed in zip(outputs, options.get("out", ()), strict=True):
            if isinstance(output, Array):
                output[...] = computed
        return outputs[0] if len(outputs) == 1 else result

    def __getattr__(self, name: str) -> Any:
        advice = f". Use .numpy().{name}" * hasattr(np.ndarray, name)
        raise AttributeError(f"an Array has no `{name}`{advice}")

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Any]:
        return (self[k] for k in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._current())

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if all(
            part is None
            or part is ...
            or type(part) in (int, slice)
            or isinstance(part, np.integer)
            for part in parts
        ):
            view = self._data[key]
            if isinstance(view, np.ndarray):
                return self._view(view)
        return self._current()[key].copy()

    def _view(self, data: NDArray) -> Array:
        view = Array.__new__(Array)
        view._data, view._storage = data, self._storage
        return view

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        storage = self._storage
        value = _snapshot(value)
        journal = host_access(storage)
        everything = key is ... or (isinstance(key, slice) and key == slice(None))
        with Claim([storage], [storage], on_host=True):
            if storage.is_on_host or not (everything and self._data.nbytes == storage.size):
                storage.to_host(journal)
                storage.overwritten()  # even an assignment that fails may write some elements
            self._data[key] = value
            storage.overwritten()
        storage.host_writes += 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (self.numpy(),)

    def __repr__(self) -> str:
        places = ", ".join(sorted(self._storage.fresh)) or "nowhere"
        return f"Array(shape={self.shape}, dtype={self.dtype}, on {places})"


def _snapshot(value: Any) -> Any:
    return value.numpy() if isinstance(value, Array) else value


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """A new `Array` of zeros."""
    return Array.__new__(Array)._adopt(np.zeros(shape, dtype))
