"""Bounds on floats that come from small integers and constants, such as a pixel's brightness."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable

from tornado_py.jit.ir import Value

RealRange = tuple[float, float]

_DEPTH = 6
_ROUNDING = 1e-6  # allows for float32, which a Python float may yet become
_LARGEST = 1e30
_MONOTONIC: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "min": min,
    "max": max,
    "sqrt": math.sqrt,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "rint": round,
    "cast": float,
}


def real_range(value: Value, depth: int = _DEPTH) -> RealRange | None:
    """None unless the value is certainly finite."""
    if not value.type.is_float:
        return value.range
    if value.const is not None:
        return _widened(value.const, value.const)
    if not depth or value.op not in (*_MONOTONIC, "abs", "select"):
        return None
    operands = []
    for arg in value.args:
        if (found := real_range(arg, depth - 1)) is None:
            return None
        operands.append(found)
    low, high = operands[-1]
    if value.op == "abs":
        return 0, max(-low, high)
    if value.op == "select":
        return min(low, operands[1][0]), max(high, operands[1][1])
    if (value.op == "div" and low < 1 / _LARGEST and high > -1 / _LARGEST) or (
        value.op == "sqrt" and low < 0
    ):
        return None
    corners = [_MONOTONIC[value.op](*corner) for corner in itertools.product(*operands)]
    return _widened(min(corners), max(corners))


def _widened(low: float, high: float) -> RealRange | None:
    if not -_LARGEST < low <= high < _LARGEST:
        return None
    return _outwards(low, -1), _outwards(high, 1)


def _outwards(limit: float, direction: int) -> float:
    """A tiny value may underflow, but zero is exact."""
    margin = abs(limit) * _ROUNDING + (1 / _LARGEST if limit else 0)
    return limit + direction * margin
