"""Python's complex numbers, each a pair of floats."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from tornado_py.jit.frontend.context import Context
from tornado_py.jit.frontend.conversions import as_scalar, convert
from tornado_py.jit.frontend.objects import Object, Scalar, Tuple, integer, is_complex
from tornado_py.jit.ir import ZERO, Value, constant
from tornado_py.jit.types import BOOL, F32, F64, PYFLOAT

_Pair = tuple[Value, Value]
_ZERO, _ONE = constant(0, PYFLOAT), constant(1, PYFLOAT)
_LARGEST_POWER = 100  # up to which Python multiplies too


def _scalar(ctx: Context, value: Value, weak: bool) -> Scalar:
    return Scalar(value if weak or value.type is BOOL else ctx.b.cast(value, F64), weak)


def _joined(ctx: Context, parts: Iterable[Value], weak: bool = True) -> Tuple:
    return Tuple(tuple(_scalar(ctx, part, weak) for part in parts), complex)


def _is_pythons(obj: Object) -> bool:
    part = obj.items[0] if isinstance(obj, Tuple) else obj
    return isinstance(part, Scalar) and part.weak


def _parts(ctx: Context, obj: Object) -> _Pair:
    items = obj.items if isinstance(obj, Tuple) and is_complex(obj) else (obj, integer(ZERO))
    real, imaginary = (convert(ctx, as_scalar(ctx, item), PYFLOAT) for item in items)
    return real, imaginary


def construct(ctx: Context, real: Object = integer(ZERO), imag: Object | None = None) -> Tuple:  # noqa: B008
    if imag is None:
        return _joined(ctx, _parts(ctx, real))
    return _joined(ctx, (convert(ctx, as_scalar(ctx, part), PYFLOAT) for part in (real, imag)))


def conjugate(ctx: Context, z: Object) -> Tuple:
    real, imaginary = _parts(ctx, z)
    return _joined(ctx, (real, ctx.b.op("neg", imaginary)), _is_pythons(z))


def _product(ctx: Context, z: _Pair, w: _Pair) -> _Pair:
    b = ctx.b
    real = b.op("sub", b.mul(z[0], w[0]), b.mul(z[1], w[1]))
    return real, b.add(b.mul(z[0], w[1]), b.mul(z[1], w[0]))


def _quotient(ctx: Context, z: _Pair, w: _Pair) -> _Pair:
    """Scaled by the divisor's larger part, so that no square overflows."""
    b = ctx.b
    steep = b.op("lt", b.op("abs", w[0]), b.op("abs", w[1]))
    large, small = b.select(steep, w[1], w[0]), b.select(steep, w[0], w[1])
    ratio = b.op("div", small, large)
    turn = b.select(steep, ratio, _ONE), b.op("neg", b.select(steep, _ONE, ratio))
    real, imaginary = _product(ctx, z, turn)
    scale = b.add(large, b.mul(small, ratio))
    return b.op("div", real, scale), b.op("div", imaginary, scale)


def _power(ctx: Context, z: _Pair, w: _Pair) -> _Pair:
    if w[1].const != 0 or w[0].const not in range(_LARGEST_POWER + 1):
        ctx.fail("a complex number can only be raised to a small constant integer")
    result, remaining = None, int(w[0].const)
    while remaining:
        if remaining % 2:
            result = _product(ctx, result, z) if result else z
        z, remaining = _product(ctx, z, z), remaining // 2
    return result or (_ONE, _ZERO)


def _partwise(op: str) -> Callable[..., tuple[Value, ...]]:
    return lambda ctx, *pairs: tuple(ctx.b.op(op, *parts) for parts in zip(*pairs, strict=True))


_RULES: dict[np.ufunc, Callable[..., tuple[Value, ...]]] = {
    np.add: _partwise("add"),
    np.subtract: _partwise("sub"),
    np.negative: _partwise("neg"),
    np.positive: lambda ctx, z: z,
    np.multiply: _product,
    np.divide: _quotient,
    np.power: _power,
}


def operate(ctx: Context, ufunc: np.ufunc, *operands: Object, by_numpy: bool = False) -> Object:
    """An operator or a ufunc, of which at least one operand is complex."""
    b, pairs = ctx.b, [_parts(ctx, operand) for operand in operands]
    if any(isinstance(operand, Scalar) and operand.type is F32 for operand in operands):
        ctx.fail("a complex number and a float32 make a complex64. Write float(...) around it")
    last = operands[-1]
    is_a_float = isinstance(last, Scalar) and last.type is F64  # Python's complex takes it as one
    weak = not by_numpy and _is_pythons(operands[0]) and (_is_pythons(last) or is_a_float)
    if ufunc is np.absolute:
        return _scalar(ctx, b.op("hypot", *pairs[0]), weak)
    if ufunc in (np.equal, np.not_equal):
        same = b.all(_partwise("eq")(ctx, *pairs))
        return _scalar(ctx, same if ufunc is np.equal else b.op("not", same), weak)
    if ufunc not in _RULES:
        ctx.fail(f"{ufunc.__name__} does not take complex numbers here. Use .real and .imag")
    return _joined(ctx, _RULES[ufunc](ctx, *pairs), weak)
