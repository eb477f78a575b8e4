"""Types of IR values."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

Range = tuple[int, int]
"""The least and the greatest value that an integer or a bool can have."""


@dataclass(frozen=True, eq=False)
class Type:
    """A machine scalar or a pointer. Instances are unique, so they compare with `is`."""

    name: str
    kind: str  # NumPy's letters b, i, u and f, or p for a pointer
    bits: int
    element: Type | None = None

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"{self.kind}{self.bits // 8}")

    @cached_property
    def is_float(self) -> bool:
        return self.kind == "f"

    @cached_property
    def is_integer(self) -> bool:
        return self.kind in "iu"

    @cached_property
    def range(self) -> Range:
        if self.kind == "b":
            return 0, 1
        if self.kind == "u":
            return 0, 2**self.bits - 1
        return -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1

    def holds(self, values: Range) -> bool:
        return self.range[0] <= values[0] and values[1] <= self.range[1]

    def __repr__(self) -> str:
        return self.name


BOOL = Type("bool", "b", 8)
I8, I16, I32, I64 = (Type(f"int{bits}", "i", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Type(f"uint{bits}", "u", bits) for bits in (8, 16, 32, 64))
F32, F64 = (Type(f"float{bits}", "f", bits) for bits in (32, 64))
PYFLOAT = Type("float", "f", 64)
"""A Python float: a float64 that `precision="single"` may turn into a float32."""

BY_DTYPE = {t.dtype: t for t in (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64)}


@cache
def pointer_to(element: Type) -> Type:
    return Type(f"{element.name}*", "p", 64, element)


def hull(*ranges: Range) -> Range:
    return min(r[0] for r in ranges), max(r[1] for r in ranges)


def meet(a: Range, b: Range) -> Range:
    """What both allow. They disagree only in code that never runs, where either will do."""
    low, high = max(a[0], b[0]), min(a[1], b[1])
    return (low, high) if low <= high else a


def product_range(a: Range, b: Range) -> Range:
    corners = a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]
    return min(corners), max(corners)


def magnitude(values: Range) -> int:
    return max(-values[0], values[1])


def narrowest(type: Type, values: Range, at_least: int) -> Type:
    """The smallest integer type in which `values` of `type` can be computed."""
    for narrow in (I16, I32):
        if at_least <= narrow.bits < type.bits and narrow.holds(values):
            return narrow
    return type
