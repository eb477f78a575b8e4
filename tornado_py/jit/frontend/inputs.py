"""Turns arguments and globals into objects, and records what was assumed about them."""

from __future__ import annotations

import enum
import types
from collections.abc import Hashable
from typing import Any

import numpy as np

from tornado_py.jit.frontend.context import Context
from tornado_py.jit.frontend.objects import Object, Scalar, Static, Tuple, View, literal
from tornado_py.jit.ir import Value, constant
from tornado_py.jit.program import ArraySlot, FixedSlot, NDArray, ScalarSlot, Slot, TupleSlot
from tornado_py.jit.types import BY_DTYPE, I64, Range, Type, pointer_to

# Code is compiled for numbers and arrays within these limits, so that indices fit 32-bit lanes.
# A call beyond them gets a version of its own.
USUAL_NUMBER = 2**28
USUAL_SPAN = 2**31 - 1
_LARGEST = 2**48
_MOST_CHANNELS = 4
_MOST_PARAMETERS = 2000


def is_addressable(array: NDArray) -> bool:
    """Whether kernels can use the array's memory as it lies."""
    moving = (stride for size, stride in zip(array.shape, array.strides, strict=True) if size > 1)
    aligned = array.flags.aligned and all(stride % array.itemsize == 0 for stride in moving)
    return aligned and array.dtype.isnative


def _overlaps_itself(array: NDArray) -> bool:
    reach = array.itemsize
    axes = zip(map(abs, array.strides), array.shape, strict=True)
    for stride, size in sorted(axis for axis in axes if axis[1] > 1):
        if stride < reach:
            return array.size > 0
        reach += stride * (size - 1)
    return False


class Inputs:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._arrays: list[tuple[Value, NDArray]] = []
        self._global_views: dict[int, View] = {}
        self.global_arrays: list[tuple[ArraySlot, NDArray]] = []

    def argument(self, name: str, obj: Any) -> tuple[Slot, Object]:
        if isinstance(obj, np.ndarray):
            return self._array(name, name, obj)
        if isinstance(obj, tuple):
            pairs = [self.argument(f"{name}[{k}]", item) for k, item in enumerate(obj)]
            slot = TupleSlot(type(obj), tuple(slot for slot, _ in pairs))
            return slot, Tuple(tuple(item for _, item in pairs), type(obj))
        scalar = literal(obj)
        if scalar is None:
            if not (obj is None or callable(obj) or isinstance(obj, str | np.dtype)):
                self._ctx.fail(
                    f"argument `{name}` is a {type(obj).__name__}. Pass arrays, numbers, or "
                    "tuples and NamedTuples of them"
                )
            return FixedSlot(obj), Static(obj)
        if scalar.big is not None:
            raise OverflowError(f"argument `{name}` of `{self._ctx.task}` needs over 64 bits")
        if scalar.type.is_integer:
            usual = scalar.type is I64 and abs(scalar.const) <= USUAL_NUMBER
            values = (-USUAL_NUMBER, USUAL_NUMBER) if usual else scalar.type.range
            value = self._integer(name, scalar.const, values, type=scalar.type)
        else:
            value = self._ctx.b.parameter(scalar.type)
        return ScalarSlot(type(obj), value), Scalar(self._ctx.b.sharpen(value), scalar.weak)

    def global_object(self, name: str, obj: Any) -> Object:
        if isinstance(obj, np.ndarray):
            if id(obj) not in self._global_views:
                if type(obj) is not np.ndarray or not is_addressable(obj):
                    self._ctx.fail(f"global `{name}` is not a plain array. Pass it as an argument")
                slot, self._global_views[id(obj)] = self._array(name, id(obj), obj)
                self.global_arrays.append((slot, obj))
            return self._global_views[id(obj)]
        if isinstance(obj, tuple):
            items = (self.global_object(f"{name}[{k}]", item) for k, item in enumerate(obj))
            return Tuple(tuple(items), type(obj))
        if type(obj) is complex:
            parts = (self.global_object(name, part) for part in (obj.real, obj.imag))
            return Tuple(tuple(parts), complex)
        if isinstance(obj, list | dict | set):
            self._ctx.fail(f"`{name}` is a {type(obj).__name__}. Make it a tuple or a NumPy array")
        if hasattr(obj, "__array__") and not isinstance(obj, type | np.generic):
            self._ctx.fail(f"global `{name}` is not a NumPy array. Pass it as an argument")
        return literal(obj) or Static(obj)

    def attribute(self, owner: Any, name: str) -> Object:
        ctx = self._ctx
        if not hasattr(owner, name):
            ctx.fail(f"{getattr(owner, '__name__', type(owner).__name__)} has no `{name}`")
        value = getattr(owner, name)
        home = owner.__name__ if isinstance(owner, types.ModuleType) else type(owner).__module__
        if home.partition(".")[0] not in ("math", "numpy", "numba") and home != "tornado_py":
            if getattr(owner, name) is not value and not isinstance(owner, enum.Enum):
                ctx.fail(
                    f"`.{name}` is a method or a computed attribute. Write a plain function, or "
                    "pass the value as an argument"
                )
            ctx.bind(owner, name, value)
        return self.global_object(name, value)

    def _integer(
        self, key: Hashable, example: int, values: Range, pin: bool = False, type: Type = I64
    ) -> Value:
        ctx = self._ctx
        pin = pin or key in ctx.lessons.pinned
        value = ctx.b.parameter(type, (example, example) if pin else values)
        ctx.examples[value] = key, example
        if len(ctx.examples) > _MOST_PARAMETERS:
            ctx.fail(f"its arguments hold over {_MOST_PARAMETERS} numbers. Pass them in an array")
        return value

    def _array(self, name: str, key: Hashable, array: NDArray) -> tuple[ArraySlot, View]:
        b = self._ctx.b
        element = BY_DTYPE.get(array.dtype)
        if element is None:
            self._ctx.fail(
                f"`{name}` has dtype {array.dtype}. Convert it to bool, an integer type, float32 "
                "or float64"
            )
        steps = [stride // array.itemsize for stride in array.strides]
        span = sum(abs(step) * max(n - 1, 0) for step, n in zip(steps, array.shape, strict=True))
        usual = span < USUAL_SPAN and all(size <= USUAL_NUMBER for size in array.shape)
        reach = USUAL_SPAN if usual else _LARGEST
        pointer = b.parameter(pointer_to(element), (-reach, reach))

        # A short last axis holds coordinates or channels, and is worth compiling in.
        last = array.ndim - 1
        has_channels = last > 0 and 1 <= array.shape[last] <= _MOST_CHANNELS
        extents = (0, USUAL_NUMBER if usual else _LARGEST)
        sizes = tuple(
            self._integer((key, axis), size, extents, pin=has_channels and axis == last)
            for axis, size in enumerate(array.shape)
        )
        packed = 1
        known: dict[int, int] = {}
        for axis in reversed(range(array.ndim)):
            if array.shape[axis] > 1 and steps[axis] != packed:
                break
            known[axis] = packed
            if b.sharpen(sizes[axis]).const is None:
                break
            packed *= array.shape[axis]
        if not known and last > 0 and steps[0] == 1:
            known[0] = 1
        strides = tuple(
            b.parameter(I64, (known[axis],) * 2 if axis in known else (-reach, reach))
            for axis in range(array.ndim)
        )

        if _overlaps_itself(array):
            b.aliasing.overlaps.add(frozenset((pointer,)))
        for other, known_array in self._arrays:
            if np.may_share_memory(array, known_array):
                b.aliasing.overlaps.add(frozenset((pointer, other)))
        self._arrays.append((pointer, array))
        fixed = tuple(constant(known[k]) if k in known else s for k, s in enumerate(strides))
        view = View.whole(pointer, tuple(map(b.sharpen, sizes)), fixed)
        return ArraySlot(name, pointer, sizes, strides), view
