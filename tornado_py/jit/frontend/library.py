"""Python's built-in functions and `math`, and the lookup of everything that tasks can call."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Hashable
from functools import partial, reduce
from typing import Any

import numpy as np

from tornado_py.core.loops import prange
from tornado_py.jit.frontend import complex_numbers, numpy_library, sequences
from tornado_py.jit.frontend.arithmetic import (
    COMPARISONS,
    RULES,
    apply_operator,
    apply_ufunc,
    extremum,
)
from tornado_py.jit.frontend.context import Context
from tornado_py.jit.frontend.conversions import as_scalar, common_type, convert, fit, truth
from tornado_py.jit.frontend.elementwise import Position, accumulate, apply, assign_in_place
from tornado_py.jit.frontend.objects import (
    NONE,
    Array,
    Object,
    Scalar,
    Static,
    Tuple,
    integer,
    is_complex,
)
from tornado_py.jit.frontend.views import element
from tornado_py.jit.ir import ZERO, Value, constant
from tornado_py.jit.types import BOOL, BY_DTYPE, F32, I64, PYFLOAT, Type

Builtin = Callable[..., Object]
"""Takes the context, then the call's arguments."""


def operate(ctx: Context, ufunc: np.ufunc, *operands: Object) -> Object:
    """A Python operator on scalars or arrays."""
    if any(map(is_complex, operands)):
        return complex_numbers.operate(ctx, ufunc, *operands)
    scalars = [operand for operand in operands if isinstance(operand, Scalar)]
    if len(scalars) == len(operands):
        return apply_operator(ctx, ufunc, *scalars)
    return apply(ctx, partial(apply_ufunc, ctx, ufunc), *operands)


def _call_ufunc(ufunc: np.ufunc, ctx: Context, *operands: Object, out: Object = NONE) -> Object:
    if len(operands) == ufunc.nin + 1 and out == NONE:
        operands, out = operands[:-1], operands[-1]
    if len(operands) != ufunc.nin:
        ctx.fail(f"np.{ufunc.__name__} takes {ufunc.nin} argument(s), and perhaps an output")
    if any(map(is_complex, operands)) and out == NONE:
        return complex_numbers.operate(ctx, ufunc, *operands, by_numpy=True)
    result = apply(ctx, partial(apply_ufunc, ctx, ufunc), *operands)
    return result if out == NONE else assign_in_place(ctx, out, result)


def _scalar_type(type: Type, ctx: Context, x: Object = integer(ZERO), /) -> Object:  # noqa: B008
    return apply(ctx, lambda item: Scalar(convert(ctx, item, type)), x)


def _to_int(rounding: str | None, ctx: Context, x: Object, /) -> Scalar:
    scalar = as_scalar(ctx, x)
    if scalar.big is not None:
        return scalar
    if not scalar.type.is_float:
        return integer(fit(ctx, scalar, I64))
    value = ctx.b.op(rounding, scalar.value) if rounding else scalar.value
    return integer(fit(ctx, Scalar(value), I64))


def _round(ctx: Context, number: Object, ndigits: Object | None = None) -> Scalar:
    if ndigits is None:
        return _to_int("rint", ctx, number)
    b, x, digits = ctx.b, as_scalar(ctx, number), as_scalar(ctx, ndigits).const
    if digits not in range(23):
        ctx.fail("round(x, n) needs a constant n from 0 to 22. Scale x yourself")
    if not x.type.is_float:
        return x
    scale, half = constant(10.0**digits, x.type), constant(0.5, x.type)
    scaled = b.mul(x.value, scale)
    whole = b.op("rint", scaled)
    if not x.weak:
        return Scalar(b.op("div", whole, scale))
    # Python rounds the true product, so what the multiplication lost decides a seeming tie.
    lost = b.op("exact_fma", x.value, scale, b.op("neg", scaled))
    below = b.op("floor", scaled)
    tied = b.op("and", b.op("eq", b.add(below, half), scaled), b.cast(lost, BOOL))
    upwards = b.op("lt", constant(0, x.type), lost)
    whole = b.select(tied, b.select(upwards, b.op("ceil", scaled), below), whole)
    has_more_digits = b.op("lt", b.op("abs", scaled), constant(2.0**52, x.type))
    return Scalar(b.select(has_more_digits, b.op("div", whole, scale), x.value), weak=True)


def _float(ctx: Context, x: Object, /) -> Scalar:
    if isinstance(x, Static) and str(x.obj).lower().lstrip("+-") in ("inf", "infinity", "nan"):
        return Scalar(constant(float(x.obj), PYFLOAT), weak=True)
    return Scalar(convert(ctx, as_scalar(ctx, x), PYFLOAT), weak=True)


def _extremum(op: str, ctx: Context, first: Object, /, *others: Object) -> Scalar:
    if isinstance(first, Array) and not others:
        vector = numpy_library.as_vector(ctx, first)
        ctx.require(ctx.b.op("lt", ZERO, vector.shape[0]), ValueError, f"{op}() of an empty array")

        def step(best: Value, position: Position) -> Value:
            return extremum(ctx, op, Scalar(best), element(ctx, vector, position)).value

        return Scalar(accumulate(ctx, vector.shape, element(ctx, vector, [ZERO]).value, step))
    items = (first, *others) if others else sequences.unpack(ctx, first)
    if not items:
        ctx.fail(f"{op}() of an empty sequence")
    return reduce(partial(extremum, ctx, op), (as_scalar(ctx, item) for item in items))


def _sum(ctx: Context, iterable: Object, /, start: Object = integer(ZERO)) -> Object:  # noqa: B008
    if not isinstance(iterable, Tuple):
        ctx.fail("sum() takes a tuple. Use np.sum for an array")
    return reduce(partial(operate, ctx, np.add), iterable.items, start)


def _divmod(ctx: Context, x: Object, y: Object, /) -> Tuple:
    pair = as_scalar(ctx, x), as_scalar(ctx, y)
    return Tuple(tuple(apply_operator(ctx, f, *pair) for f in (np.floor_divide, np.remainder)))


def _math(rule: Callable[..., Value], arity: int, ctx: Context, *operands: Object) -> Scalar:
    """A function of floats: float32 if its operands promote to that, else a Python float."""
    if len(operands) != arity:
        ctx.fail(f"this function takes {arity} argument(s), not {len(operands)}")
    scalars = [as_scalar(ctx, operand) for operand in operands]
    type = F32 if common_type(scalars)[0] is F32 else PYFLOAT
    result = rule(ctx, *(convert(ctx, scalar, type) for scalar in scalars))
    return Scalar(result, weak=result.type is not F32)


def _log(ctx: Context, x: Object, base: Object | None = None, /) -> Object:
    logs = [_math(RULES[np.log], 1, ctx, operand) for operand in (x, base) if operand]
    return apply_operator(ctx, np.divide, *logs) if base else logs[0]


def _hypot(ctx: Context, x: Object, y: Object, /, *others: Object) -> Object:
    return reduce(partial(_math, RULES[np.hypot], 2, ctx), (y, *others), x)


def _operation(op: str, ctx: Context, x: Value) -> Value:
    return ctx.b.op(op, x)


_FUNCTIONS: dict[Any, Builtin] = {
    **{
        getattr(math, name): partial(_math, RULES[ufunc], ufunc.nin)
        for name, ufunc in vars(np).items()
        if isinstance(ufunc, np.ufunc)
        and ufunc in RULES
        and hasattr(math, name)
        and name != "remainder"
    },
    math.erf: partial(_math, partial(_operation, "erf"), 1),
    math.erfc: partial(_math, partial(_operation, "erfc"), 1),
    math.log: _log,
    math.hypot: _hypot,
    math.floor: partial(_to_int, "floor"),
    math.ceil: partial(_to_int, "ceil"),
    math.trunc: partial(_to_int, None),
    int: partial(_to_int, None),
    float: _float,
    complex: complex_numbers.construct,
    bool: lambda ctx, x, /: Scalar(truth(ctx, x), weak=True),
    round: _round,
    abs: lambda ctx, x, /: operate(ctx, np.absolute, x),
    pow: lambda ctx, base, exp: operate(ctx, np.power, base, exp),
    min: partial(_extremum, "min"),
    max: partial(_extremum, "max"),
    sum: _sum,
    divmod: _divmod,
    len: lambda ctx, x, /: integer(sequences.length(ctx, x)),
    tuple: lambda ctx, x, /: Tuple(sequences.unpack(ctx, x)),
    range: sequences.range_,
    prange: sequences.prange,
    np.ndindex: sequences.ndindex,
    enumerate: sequences.enumerate_,
    zip: sequences.zip_,
    reversed: sequences.reversed_,
    **{ufunc: partial(_call_ufunc, ufunc) for ufunc in (*RULES, *COMPARISONS)},
    **numpy_library.FUNCTIONS,
}


def lookup(function: Any) -> Builtin | None:
    """The translation of a library function, if there is one."""
    numba = sys.modules.get("numba")
    if numba and function is numba.prange:
        return sequences.prange
    if numba and isinstance(function, numba.types.Number | numba.types.Boolean):
        function = np.dtype(function.name).type
    if isinstance(function, type) and issubclass(function, np.number | np.bool_):
        known = BY_DTYPE.get(np.dtype(function))
        return partial(_scalar_type, known) if known else None
    return _FUNCTIONS.get(function) if isinstance(function, Hashable) else None
