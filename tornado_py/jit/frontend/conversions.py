"""NumPy 2's rules for promoting and converting scalars."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tornado_py.jit.frontend.context import Context
from tornado_py.jit.frontend.objects import Object, Scalar, describe
from tornado_py.jit.ir import FALSE, Value, constant
from tornado_py.jit.simplify import fits_64_bits
from tornado_py.jit.types import BOOL, BY_DTYPE, I32, I64, PYFLOAT, U64, Type

_WEAK_EXAMPLES = {BOOL: False, I64: 0, PYFLOAT: 0.0}
_PYTHON_CLASSES = {I64: int, PYFLOAT: float}


def as_scalar(ctx: Context, obj: Object) -> Scalar:
    if not isinstance(obj, Scalar):
        ctx.fail(f"a number is needed here, not {describe(obj)}")
    return obj


def as_integer(ctx: Context, obj: Object, role: str) -> Value:
    if not isinstance(obj, Scalar) or not (obj.type.is_integer or (obj.weak and obj.type is BOOL)):
        advice = ". Write int(...) around it" if isinstance(obj, Scalar) else ""
        ctx.fail(f"{role} must be an integer, not {describe(obj)}{advice}")
    return fit(ctx, obj, I64)


def truth(ctx: Context, obj: Object) -> Value:
    if not isinstance(obj, Scalar):
        ctx.fail(f"{describe(obj)} cannot be a condition. Compare its length or its elements")
    return ctx.b.cast(obj.value, BOOL) if obj.big is None else constant(1, BOOL)


def common_type(scalars: Sequence[Scalar]) -> tuple[Type, bool]:
    """The type that the scalars promote to, and whether it is Python's own."""
    if all(scalar.weak for scalar in scalars):
        return max((scalar.type for scalar in scalars), key=list(_WEAK_EXAMPLES).index), True
    kinds = (_WEAK_EXAMPLES[s.type] if s.weak else s.type.dtype for s in scalars)
    return BY_DTYPE[np.result_type(*kinds)], False


def ufunc_type(ctx: Context, ufunc: np.ufunc, operands: Sequence[Scalar]) -> Type:
    """The type in which NumPy computes the function for these operands."""
    kinds: list[Any] = [
        _PYTHON_CLASSES.get(s.type, s.type.dtype) if s.weak else s.type.dtype for s in operands
    ]
    described = " and ".join(map(describe, operands))
    try:
        dtype = ufunc.resolve_dtypes((*kinds, None))[0]
    except TypeError:
        ctx.fail(f"{ufunc.__name__} is not defined for {described}. Cast with int(...) first")
    if dtype not in BY_DTYPE:
        ctx.fail(f"{ufunc.__name__} of {described} is a {dtype}. Cast with np.float32(...) first")
    return BY_DTYPE[dtype]


def within(ctx: Context, value: Value, type: Type) -> Value:
    """Whether an integer fits a type."""
    b = ctx.b
    low, high = (
        constant(limit(type.range[k], value.type.range[k]), value.type)
        for k, limit in enumerate((max, min))
    )
    return b.op("and", b.op("le", low, value), b.op("le", value, high))


def fit(ctx: Context, scalar: Scalar, type: Type) -> Value:
    """Converts to an integer type as a Python int does: exactly, or with an exception."""
    if scalar.big is not None:
        if type.holds((scalar.big, scalar.big)):
            return constant(scalar.big, type)
        ctx.require(FALSE, OverflowError, f"Python integer {scalar.big} out of bounds for {type}")
        return constant(0, type)
    b, value = ctx.b, scalar.value
    if value.type.is_float:
        limit = constant(2.0**64 if type is U64 else 2.0**63, value.type)
        in_range = b.op("lt", b.op("abs", value), limit)
        with b.provided(b.op("not", in_range)):
            ctx.require(b.op("eq", value, value), ValueError, "cannot convert float NaN to integer")
            lowest = b.op("eq", value, constant(-(2.0**63), value.type))
            ctx.require(
                lowest, OverflowError, "cannot convert an infinite or huge float to integer"
            )
        if type is U64:
            ctx.require(
                b.op("lt", constant(-1, value.type), value), OverflowError, "negative uint64"
            )
            return cast(ctx, value, U64)
        b.facts.assume(fits_64_bits(b, value), True)
        value = b.cast(value, I64)
    if value.type is not BOOL:
        message = f"Python integer {{0}} out of bounds for {type}"
        shown = b.cast(value, I64)
        ctx.require(within(ctx, value, type), OverflowError, message, shown)
    return b.cast(value, type)


def cast(ctx: Context, value: Value, type: Type) -> Value:
    """Converts as `astype` does, wrapping what does not fit."""
    b = ctx.b
    if not (value.type.is_float and type.is_integer):
        return b.cast(value, type)
    if type is U64:
        half = constant(2.0**63, value.type)
        upper = b.op("xor", b.cast(b.op("sub", value, half), I64), constant(-(2**63)))
        return b.cast(b.select(b.op("lt", value, half), b.cast(value, I64), upper), U64)
    return b.cast(b.cast(value, I32 if I32.holds(type.range) else I64), type)


def convert(ctx: Context, scalar: Scalar, type: Type) -> Value:
    """Converts an operand, or the argument of a NumPy scalar type."""
    if scalar.weak and type.is_integer:
        return fit(ctx, scalar, type)
    if scalar.big is not None:
        return constant(bool(scalar.big) if type is BOOL else float(scalar.big), type)
    return cast(ctx, scalar.value, type)


def for_element(ctx: Context, scalar: Scalar, type: Type) -> Value:
    """Converts as `array[i] = scalar` does, which checks even NumPy scalars for signed arrays."""
    return fit(ctx, scalar, type) if type.kind == "i" else convert(ctx, scalar, type)
