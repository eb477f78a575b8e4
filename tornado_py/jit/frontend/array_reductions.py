"""NumPy's sums, extremes and the like, of a whole array or along an axis."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tornado_py.jit.frontend import views
from tornado_py.jit.frontend.arithmetic import RULES, apply_ufunc
from tornado_py.jit.frontend.context import Context
from tornado_py.jit.frontend.conversions import as_integer
from tornado_py.jit.frontend.elementwise import (
    Position,
    accumulate,
    apply,
    as_array,
    copy,
    filled,
    result_type,
)
from tornado_py.jit.frontend.objects import NONE, Array, Lazy, Object, Scalar, integer
from tornado_py.jit.ir import ONE, ZERO, Value, constant
from tornado_py.jit.types import BOOL, F64, I64, U64, Type

_Reduction = Callable[[Context, Object], Scalar]


def fold(ctx: Context, array: Array, ufunc: np.ufunc, first: Value) -> Scalar:
    def step(total: Value, position: Position) -> Value:
        item = views.element(ctx, array, position).value
        return RULES[ufunc](ctx, total, ctx.b.cast(item, first.type))

    return Scalar(accumulate(ctx, array.shape, first, step))


def _total(ufunc: np.ufunc, ctx: Context, a: Object) -> Scalar:
    array = as_array(ctx, a)
    type = {"f": array.type, "u": U64}.get(array.type.kind, I64)
    return fold(ctx, array, ufunc, constant(ufunc.identity, type))


def _quantify(ufunc: np.ufunc, ctx: Context, a: Object) -> Scalar:
    return fold(ctx, as_array(ctx, a), ufunc, constant(ufunc.identity, BOOL))


def _extreme(ufunc: np.ufunc, ctx: Context, a: Object) -> Scalar:
    array = as_array(ctx, a)
    filled_in = ctx.b.all(ctx.b.op("lt", ZERO, extent) for extent in array.shape)
    ctx.require(filled_in, ValueError, f"zero-size array to reduction operation {ufunc.__name__}")
    return fold(ctx, array, ufunc, views.element(ctx, array, [ZERO] * len(array.shape)).value)


def _position_of(ufunc: np.ufunc, ctx: Context, a: Object) -> Scalar:
    """Two passes, since each of them can run in parallel."""
    b, array = ctx.b, as_array(ctx, a)
    best, count = _extreme(ufunc, ctx, array).value, views.count_of(ctx, array.shape)

    def step(first: Value, position: Position) -> Value:
        item = views.element(ctx, array, position).value
        flat = views.flat_index(ctx, position, array.shape)
        found = b.op("or", b.op("eq", item, best), b.op("ne", item, item))
        return b.op("min", first, b.select(found, flat, count))

    return Scalar(accumulate(ctx, array.shape, count, step))


def _real_type(type: Type) -> Type:
    return type if type.is_float else F64


def _mean(ctx: Context, a: Object) -> Scalar:
    array = as_array(ctx, a)
    total = fold(ctx, array, np.add, constant(0, _real_type(array.type)))
    return apply_ufunc(ctx, np.divide, total, integer(views.count_of(ctx, array.shape)))


def _norm(ctx: Context, x: Object) -> Scalar:
    def square(item: Scalar) -> Scalar:
        value = ctx.b.cast(item.value, _real_type(item.type))
        return Scalar(ctx.b.mul(value, value))

    return apply_ufunc(ctx, np.sqrt, _total(np.add, ctx, apply(ctx, square, x)))


def _along(reduction: _Reduction, ctx: Context, a: Object, axis: Object = NONE) -> Object:
    if axis == NONE:
        return reduction(ctx, a)
    array, number = as_array(ctx, a), as_integer(ctx, axis, "an axis").const
    rank = len(array.shape)
    if number not in range(-rank, rank):
        ctx.fail(f"the axis must be a constant from {-rank} to {rank - 1}")
    number %= rank

    def entry(position: Position) -> Scalar:
        def item(k: Position) -> Scalar:
            return views.element(ctx, array, [*position[:number], *k, *position[number:]])

        return reduction(ctx, Lazy((array.shape[number],), array.type, item))

    shape = array.shape[:number] + array.shape[number + 1 :]
    if not shape:
        return entry(())
    type = result_type(ctx, lambda x: reduction(ctx, filled((ONE,), x.value)), array)
    return copy(ctx, Lazy(shape, type, entry))


def _norm_along(ctx: Context, x: Object, *, axis: Object = NONE) -> Object:
    return _along(_norm, ctx, x, axis)


_REDUCTIONS: dict[Any, _Reduction] = {
    np.sum: partial(_total, np.add),
    np.prod: partial(_total, np.multiply),
    np.any: partial(_quantify, np.logical_or),
    np.all: partial(_quantify, np.logical_and),
    **dict.fromkeys((np.min, np.amin), partial(_extreme, np.minimum)),
    **dict.fromkeys((np.max, np.amax), partial(_extreme, np.maximum)),
    np.argmin: partial(_position_of, np.minimum),
    np.argmax: partial(_position_of, np.maximum),
    np.mean: _mean,
}
FUNCTIONS: dict[Any, Callable[..., Object]] = {
    **{function: partial(_along, reduction) for function, reduction in _REDUCTIONS.items()},
    np.linalg.norm: _norm_along,
}
