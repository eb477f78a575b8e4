"""What the front end knows a Python object to be."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tornado_py.jit.ir import ONE, ZERO, Value, constant
from tornado_py.jit.types import BOOL, BY_DTYPE, I64, PYFLOAT, Type

Shape = tuple[Value, ...]


@dataclass(frozen=True)
class Scalar:
    value: Value
    weak: bool = False  # a Python number, not a NumPy one
    big: int | None = None  # the true value of a constant beyond 64 bits

    @property
    def type(self) -> Type:
        return self.value.type

    @property
    def const(self) -> Any:
        known = self.value.const if self.big is None else self.big
        return bool(known) if self.type is BOOL and known is not None else known


@dataclass(frozen=True)
class Tuple:
    items: tuple[Object, ...]
    cls: type = tuple  # or list, a NamedTuple class, or complex


@dataclass(frozen=True, eq=False)
class Static:
    """An object that exists only while compiling: a module, function, dtype, string or None."""

    obj: Any

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Static) or type(self.obj) is not type(other.obj):
            return False
        return self.obj is other.obj or (isinstance(self.obj, str) and self.obj == other.obj)

    def __hash__(self) -> int:
        return hash(type(self.obj))


@dataclass(frozen=True)
class Axis:
    """An axis of a view: it moves along axis `base` of the whole array, if along any."""

    base: int | None
    step: Value
    extent: Value


@dataclass(frozen=True)
class View:
    """Part or all of an array in memory. `origin` holds the indices of its first element."""

    pointer: Value
    sizes: Shape
    strides: Shape
    origin: Shape
    axes: tuple[Axis, ...]

    @staticmethod
    def whole(pointer: Value, sizes: Shape, strides: Shape) -> View:
        axes = tuple(Axis(k, ONE, size) for k, size in enumerate(sizes))
        return View(pointer, sizes, strides, (ZERO,) * len(sizes), axes)

    @property
    def shape(self) -> Shape:
        return tuple(axis.extent for axis in self.axes)

    @property
    def type(self) -> Type:
        assert self.pointer.type.element
        return self.pointer.type.element


@dataclass(frozen=True)
class Lazy:
    """An array expression whose elements are computed where they are needed."""

    shape: Shape
    type: Type
    element: Callable[[Sequence[Value]], Scalar]
    sources: tuple[View, ...] = ()  # read at the same position, after broadcasting
    time: int = 0  # when Python would have computed it


@dataclass(frozen=True)
class Iteration:
    start: Value
    stop: Value
    item: Callable[[Value], Object]
    kind: str = "range"


@dataclass(frozen=True, eq=False)
class Callee:
    """A bound array method, or a function defined inside the task."""

    call: Callable[..., Object]


@dataclass(frozen=True)
class Maybe:
    """A variable that is bound only if `flag` is true."""

    flag: Value
    obj: Object


@dataclass(frozen=True)
class Conflict:
    """A variable that no one type fits. That is an error only once it is read."""

    reason: str


Array = View | Lazy
Object = Scalar | Tuple | Static | View | Lazy | Iteration | Callee | Maybe | Conflict
NONE = Static(None)


def integer(value: Value) -> Scalar:
    return Scalar(value, weak=True)


def literal(number: Any) -> Scalar | None:
    """The constant for a Python or NumPy number of a supported type."""
    if isinstance(number, np.generic):
        type = BY_DTYPE.get(number.dtype)
        return Scalar(constant(number.item(), type)) if type else None
    if isinstance(number, bool | float):
        return Scalar(constant(number, BOOL if isinstance(number, bool) else PYFLOAT), weak=True)
    if isinstance(number, int):
        wrapped = (number + 2**63) % 2**64 - 2**63
        return Scalar(constant(wrapped, I64), True, None if wrapped == number else int(number))
    return None


def is_complex(obj: Object) -> bool:
    return isinstance(obj, Tuple) and obj.cls is complex


def fixed_shape(shape: Shape) -> tuple[int, ...] | None:
    known = tuple(extent.const for extent in shape)
    return None if None in known else known


def is_fixed_within(shape: Shape, limit: int) -> bool:
    known = fixed_shape(shape)
    return known is not None and math.prod(known) <= limit


def describe(obj: Object) -> str:
    """A short phrase for error messages."""
    if isinstance(obj, Scalar):
        name = "int" if obj.weak and obj.type is I64 else obj.type.name
        return f"a Python {name}" if obj.weak else f"a scalar of type {name}"
    if isinstance(obj, Array):
        return f"a {len(obj.shape)}-d {obj.type} array"
    if isinstance(obj, Tuple):
        return (
            "a complex number"
            if obj.cls is complex
            else f"a {obj.cls.__name__} of {len(obj.items)}"
        )
    if isinstance(obj, Static):
        return "None" if obj.obj is None else f"a {type(obj.obj).__name__}"
    return "an iterator" if isinstance(obj, Iteration) else "a function"
