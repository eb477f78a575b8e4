"""Python's operators and NumPy's ufuncs on scalars."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tornado_py.jit.frontend.context import Context
from tornado_py.jit.frontend.conversions import cast, common_type, convert, fit, ufunc_type, within
from tornado_py.jit.frontend.objects import Scalar, literal
from tornado_py.jit.ir import FALSE, ONE, ZERO, LoopInfo, Site, Value, constant
from tornado_py.jit.ops import OPS
from tornado_py.jit.types import BOOL, BY_DTYPE, I64, PYFLOAT, U8, U64, Type, magnitude

Rule = Callable[..., Value]
"""Computes a ufunc from a context and operands that have been converted to one type."""

_MULTIPLIED_POWERS = 4


def _plain(op: str, on_bools: str | None = None) -> Rule:
    return lambda ctx, *xs: ctx.b.op(on_bools if on_bools and xs[0].type is BOOL else op, *xs)


def _rounding(op: str) -> Rule:
    return lambda ctx, x: ctx.b.op(op, x) if x.type.is_float else x


def _scaled(factor: float) -> Rule:
    return lambda ctx, x: ctx.b.op("mul", x, constant(factor, x.type))


def _absolute(ctx: Context, x: Value) -> Value:
    return x if x.type.kind in "bu" else ctx.b.op("abs", x)


def _invert(ctx: Context, x: Value) -> Value:
    if x.type is BOOL:
        return ctx.b.op("not", x)
    return ctx.b.op("xor", x, constant(-1 if x.type.kind == "i" else x.type.range[1], x.type))


def _bit_count(ctx: Context, x: Value) -> Value:
    unsigned = ctx.b.cast(_absolute(ctx, x), BY_DTYPE[np.dtype(f"u{x.type.bits // 8}")])
    return ctx.b.cast(ctx.b.op("popcount", unsigned), U8)


def _shift(op: str) -> Rule:
    def rule(ctx: Context, x: Value, count: Value) -> Value:
        b, type = ctx.b, x.type
        zero, last = constant(0, type), constant(type.bits - 1, type)
        fits = b.op("and", b.op("le", zero, count), b.op("le", count, last))
        beyond = b.op("shr", x, last) if op == "shr" and type.kind == "i" else zero
        return b.select(fits, b.op(op, x, b.op("min", b.op("max", count, zero), last)), beyond)

    return rule


def _sign(ctx: Context, x: Value) -> Value:
    b, zero = ctx.b, constant(0, x.type)
    rest = b.select(b.op("eq", x, zero), zero, x)
    if x.type.kind != "u":
        rest = b.select(b.op("lt", x, zero), constant(-1, x.type), rest)
    return b.select(b.op("lt", zero, x), constant(1, x.type), rest)


def _extremum(op: str, on_floats: str, on_bools: str) -> Rule:
    def rule(ctx: Context, x: Value, y: Value) -> Value:
        return ctx.b.op({"f": on_floats, "b": on_bools}.get(x.type.kind, op), x, y)

    return rule


def _ignoring_nan(op: str, on_bools: str) -> Rule:
    def rule(ctx: Context, x: Value, y: Value) -> Value:
        return ctx.b.select(_is_nan(ctx, x), y, _extremum(op, op, on_bools)(ctx, x, y))

    return rule


def _is_nan(ctx: Context, x: Value) -> Value:
    return ctx.b.op("ne", x, x) if x.type.is_float else FALSE


def _is_infinite(ctx: Context, x: Value) -> Value:
    b = ctx.b
    return b.op("eq", b.op("abs", x), constant(math.inf, x.type)) if x.type.is_float else FALSE


def _is_finite(ctx: Context, x: Value) -> Value:
    return ctx.b.op("not", ctx.b.op("or", _is_nan(ctx, x), _is_infinite(ctx, x)))


def _fmod(ctx: Context, x: Value, y: Value) -> Value:
    b, zero = ctx.b, constant(0, x.type)
    if x.type.is_float:
        return b.op("fmod", x, y)
    rest = b.op("mod", x, y)
    differ = b.op("and", b.op("ne", rest, zero), b.op("lt", b.op("xor", x, y), zero))
    return b.select(differ, b.op("sub", rest, y), rest)


def _multiply_out(ctx: Context, base: Value, exponent: int) -> Value:
    if exponent < 2:
        return base if exponent else constant(1, base.type)
    half = _multiply_out(ctx, base, exponent // 2)
    square = ctx.b.mul(half, half)
    return ctx.b.mul(square, base) if exponent % 2 else square


def _power(ctx: Context, base: Value, exponent: Value) -> Value:
    b, type, known = ctx.b, base.type, exponent.const
    if type.is_float:
        if known in range(_MULTIPLIED_POWERS + 1):
            return _multiply_out(ctx, base, int(known))
        if known == -1:
            return b.op("div", constant(1, type), base)
        if known == 0.5:
            root = b.op("abs", b.op("sqrt", base))
            return b.select(_is_infinite(ctx, base), constant(math.inf, type), root)
        return b.op("pow", base, exponent)
    message = "integers to negative integer powers are not allowed; make the base a float"
    ctx.require(b.op("le", constant(0, type), exponent), ValueError, message)
    if known is not None:
        return _multiply_out(ctx, base, max(known, 0))
    one = constant(1, type)
    if base.const == 2:
        return _shift("shl")(ctx, one, exponent)
    scope = b.open_loop(ZERO, constant(type.bits + 1), [one, base, exponent], written=[])
    with b.inside(scope):
        _, product, factor, bits = scope.block.params
        odd = b.cast(b.op("and", bits, one), BOOL)
        following = [b.select(odd, b.mul(product, factor), product), b.mul(factor, factor)]
        done = b.op("eq", bits, constant(0, type))
        b.yields([done, *following, b.op("shr", bits, one), product])
    return b.close_loop(scope, LoopInfo("internal"))[-1]


def _logical(op: str) -> Rule:
    return lambda ctx, *xs: ctx.b.op(op, *(ctx.b.cast(x, BOOL) for x in xs))


RULES: dict[np.ufunc, Rule] = {
    np.add: _plain("add", "or"),
    np.subtract: _plain("sub"),
    np.multiply: _plain("mul", "and"),
    np.divide: _plain("div"),
    np.floor_divide: _plain("floordiv"),
    np.remainder: _plain("mod"),
    np.fmod: _fmod,
    np.power: _power,
    np.square: lambda ctx, x: ctx.b.mul(x, x),
    np.negative: _plain("neg"),
    np.positive: lambda ctx, x: x,
    np.absolute: _absolute,
    np.fabs: _absolute,
    np.sign: _sign,
    np.invert: _invert,
    np.bitwise_count: _bit_count,
    np.bitwise_and: _plain("and"),
    np.bitwise_or: _plain("or"),
    np.bitwise_xor: _plain("xor"),
    np.left_shift: _shift("shl"),
    np.right_shift: _shift("shr"),
    np.logical_and: _logical("and"),
    np.logical_or: _logical("or"),
    np.logical_xor: _logical("xor"),
    np.logical_not: _logical("not"),
    np.minimum: _extremum("min", "minimum", "and"),
    np.maximum: _extremum("max", "maximum", "or"),
    np.fmin: _ignoring_nan("min", "and"),
    np.fmax: _ignoring_nan("max", "or"),
    np.isnan: _is_nan,
    np.isinf: _is_infinite,
    np.isfinite: _is_finite,
    np.sqrt: _plain("sqrt"),
    np.copysign: _plain("copysign"),
    **{getattr(np, op): _rounding(op) for op in ("floor", "ceil", "trunc", "rint")},
    **dict.fromkeys((np.radians, np.deg2rad), _scaled(math.pi / 180)),
    **dict.fromkeys((np.degrees, np.rad2deg), _scaled(180 / math.pi)),
    **{
        getattr(np, op): _plain(op)
        for op, rule in OPS.items()
        if rule.libm and hasattr(np, op) and op not in ("pow", "fmod")
    },
}

COMPARISONS: dict[np.ufunc, tuple[str, bool]] = {  # the operation, and whether to swap operands
    np.less: ("lt", False),
    np.less_equal: ("le", False),
    np.greater: ("lt", True),
    np.greater_equal: ("le", True),
    np.equal: ("eq", False),
    np.not_equal: ("ne", False),
}

_PYTHON_OPERATORS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.power: operator.pow,
    np.negative: operator.neg,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
}
_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_WRAPPING = (np.add, np.subtract, np.multiply, np.left_shift, *_BITWISE)
_WARN_ON_WRAP = (np.add, np.subtract, np.multiply, np.negative, np.absolute, np.floor_divide)


def apply_ufunc(ctx: Context, ufunc: np.ufunc, *operands: Scalar) -> Scalar:
    """What calling the ufunc gives: always a NumPy scalar."""
    if ufunc in COMPARISONS:
        return Scalar(_compare(ctx, ufunc, *operands))
    type = ufunc_type(ctx, ufunc, operands)
    return Scalar(RULES[ufunc](ctx, *(convert(ctx, operand, type) for operand in operands)))


def apply_operator(ctx: Context, ufunc: np.ufunc, *operands: Scalar) -> Scalar:
    """What the Python operator that corresponds to the ufunc gives."""
    weak = all(operand.weak for operand in operands)
    if ufunc in COMPARISONS:
        return Scalar(_compare(ctx, ufunc, *operands), weak)
    if weak:
        return _python_operator(ctx, ufunc, *operands)
    type = ufunc_type(ctx, ufunc, operands)
    if not (type.is_integer and type.bits <= 16 and ufunc in _WARN_ON_WRAP):
        return apply_ufunc(ctx, ufunc, *operands)
    b = ctx.b
    wide = RULES[ufunc](ctx, *(b.cast(convert(ctx, operand, type), I64) for operand in operands))
    message = f"overflow encountered in scalar {ufunc.__name__}. Use int(x) to widen {type}"
    b.check(within(ctx, wide, type), Site(RuntimeWarning, message, b.where, is_warning=True))
    return Scalar(b.cast(wide, type))


def _python_operator(ctx: Context, ufunc: np.ufunc, *operands: Scalar) -> Scalar:
    known = [operand.const for operand in operands]
    grows = ufunc in (np.power, np.left_shift)
    if None not in known and ufunc in _PYTHON_OPERATORS and not (grows and known[1] > 1024):
        with contextlib.suppress(ArithmeticError, ValueError, TypeError):
            if folded := literal(_PYTHON_OPERATORS[ufunc](*known)):
                return folded
    type, _ = common_type(operands)
    if type is BOOL and ufunc not in _BITWISE:
        type = I64
    if ufunc is np.divide or (ufunc is np.power and (known[1] or 0) < 0):
        type = PYFLOAT
    if type is PYFLOAT:
        ufunc_type(ctx, ufunc, operands)  # refuses bit operations
    values = [
        ctx.b.cast(operand.value, type)
        if type is I64 and ufunc in _WRAPPING
        else convert(ctx, operand, type)
        for operand in operands
    ]
    if ufunc in (np.left_shift, np.right_shift):
        ctx.require(ctx.b.op("le", ZERO, values[1]), ValueError, "negative shift count")
    return Scalar(RULES[ufunc](ctx, *values), weak=True)


def _compare(ctx: Context, ufunc: np.ufunc, left: Scalar, right: Scalar) -> Value:
    op, swapped = COMPARISONS[ufunc]
    pair = (right, left) if swapped else (left, right)
    b = ctx.b
    if left.type.is_float or right.type.is_float:
        type, _ = common_type(pair)
        rounded = [convert(ctx, operand, type) for operand in pair]
        whole = next((s.value for s in pair if s.type is I64 and s.big is None), ZERO)
        if type is not PYFLOAT or whole.twin or magnitude(b.facts.range(whole)) <= 2**53:
            return b.op(op, *rounded)
        # Python compares an int with a float exactly, also where the int does not fit a float.
        exact = b.op(op, *(cast(ctx, s.value, I64) for s in pair))
        beyond = b.op(op, *(ONE if s.type.is_float else ZERO for s in pair))
        tied = b.select(b.op("lt", rounded[0], constant(2.0**63, type)), exact, beyond)
        return b.select(b.op("eq", *rounded), tied, b.op(op, *rounded))
    # Integers compare by value, whatever their types.
    ranges = [(s.const,) * 2 if s.const is not None else s.type.range for s in pair]
    for type in (left.type, right.type, I64, U64):
        if type is not BOOL and all(map(type.holds, ranges)):
            values = (b.cast(s.value, type) if s.big is None else fit(ctx, s, type) for s in pair)
            return b.op(op, *values)
    tiers = [_tier(ctx, operand) for operand in pair]
    low_bits = b.op(op, *(b.cast(operand.value, U64) for operand in pair))
    return b.select(b.op("eq", *tiers), low_bits, b.op(op, *tiers))


def _tier(ctx: Context, scalar: Scalar) -> Value:
    """An integer divided by 2**64, rounded down; for constants, limited to one step either way."""
    if scalar.big is not None:
        return constant(max(-2, min(1, scalar.big >> 64)))
    if scalar.type.kind != "i":
        return ZERO
    negative = ctx.b.op("lt", scalar.value, constant(0, scalar.type))
    return ctx.b.select(negative, ctx.b.op("neg", ONE), ZERO)


def extremum(ctx: Context, op: str, first: Scalar, second: Scalar) -> Scalar:
    """Python's `min` or `max`."""
    pair = first, second
    type, weak = common_type(pair)
    through: Type = type
    if type is BOOL or (type.is_integer and type is not U64 and (first.weak or second.weak)):
        through = I64  # the Python int may not fit, and that matters only if it is chosen
    chosen = ctx.b.op(op, *(convert(ctx, operand, through) for operand in pair))
    return Scalar(convert(ctx, Scalar(chosen, through is not type), type), weak)
