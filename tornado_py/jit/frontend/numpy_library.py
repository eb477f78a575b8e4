"""The NumPy functions and array methods that tasks can call, other than ufuncs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tornado_py.jit.frontend import array_reductions, reshaping, sequences, views
from tornado_py.jit.frontend.arithmetic import apply_ufunc, extremum
from tornado_py.jit.frontend.context import Context
from tornado_py.jit.frontend.conversions import (
    as_integer,
    as_scalar,
    cast,
    common_type,
    convert,
    truth,
)
from tornado_py.jit.frontend.elementwise import (
    Position,
    apply,
    as_array,
    assign,
    assign_in_place,
    copy,
    filled,
    in_memory,
    pack,
)
from tornado_py.jit.frontend.objects import (
    NONE,
    Array,
    Callee,
    Lazy,
    Object,
    Scalar,
    Shape,
    Static,
    Tuple,
    View,
    describe,
    integer,
)
from tornado_py.jit.ir import ONE, ZERO, constant
from tornado_py.jit.types import BY_DTYPE, F64, I64, Type


def _dtype(ctx: Context, obj: Object, default: Type = F64) -> Type:
    if obj == NONE:
        return default
    if isinstance(obj, Static):
        try:
            return BY_DTYPE[np.dtype(obj.obj)]
        except (TypeError, KeyError):
            pass
    ctx.fail("the dtype must be bool, an integer type, float32 or float64")


def _shape(ctx: Context, obj: Object) -> Shape:
    items = obj.items if isinstance(obj, Tuple) else (obj,)
    return tuple(as_integer(ctx, item, "a size") for item in items)


def _strong(type: Type) -> Type:
    return BY_DTYPE[type.dtype]


def _new(ctx: Context, shape: Shape, type: Type, fill: Object | None) -> View:
    if fill is None:
        return views.allocate(ctx, type, shape)
    return copy(ctx, filled(shape, convert(ctx, as_scalar(ctx, fill), type)))


def _create(fill: Object | None, ctx: Context, shape: Object, dtype: Object = NONE) -> View:
    return _new(ctx, _shape(ctx, shape), _dtype(ctx, dtype), fill)


def _create_like(fill: Object | None, ctx: Context, a: Object, dtype: Object = NONE) -> View:
    array = as_array(ctx, a)
    return _new(ctx, array.shape, _dtype(ctx, dtype, array.type), fill)


def _full(ctx: Context, shape: Object, fill_value: Object, dtype: Object = NONE) -> View:
    type = _dtype(ctx, dtype, _strong(as_scalar(ctx, fill_value).type))
    return _new(ctx, _shape(ctx, shape), type, fill_value)


def _full_like(ctx: Context, a: Object, fill_value: Object, dtype: Object = NONE) -> View:
    return _create_like(fill_value, ctx, a, dtype)


def _eye(ctx: Context, n: Object, m: Object = NONE, /, *, dtype: Object = NONE) -> View:
    b, type = ctx.b, _dtype(ctx, dtype)
    shape = _shape(ctx, Tuple((n, n if m == NONE else m)))
    return copy(ctx, Lazy(shape, type, lambda p: Scalar(b.cast(b.op("eq", *p), type))))


def _concatenate(ctx: Context, arrays: Object, /, axis: Object = integer(ZERO)) -> View:  # noqa: B008
    b = ctx.b
    parts = [in_memory(ctx, part) for part in sequences.unpack(ctx, arrays)]
    ranks, along = {len(part.shape) for part in parts}, as_integer(ctx, axis, "an axis").const
    if len(ranks) != 1 or along not in range(-max(ranks), max(ranks)):
        ctx.fail("joining needs arrays of one rank, and a constant axis of theirs")
    along %= max(ranks)
    shape = list(parts[0].shape)
    ends = list(accumulate((part.shape[along] for part in parts), b.add, initial=ZERO))
    for part in parts:
        for k, (ours, theirs) in enumerate(zip(shape, part.shape, strict=True)):
            if k != along:
                message = "arrays of sizes {0} and {1} cannot be joined along another axis"
                ctx.require(b.op("eq", ours, theirs), ValueError, message, ours, theirs)
    shape[along] = ends[-1]
    type = BY_DTYPE[np.result_type(*(part.type.dtype for part in parts))]
    out = views.allocate(ctx, type, tuple(shape))
    for part, span in zip(parts, pairwise(map(integer, ends)), strict=True):
        key = [views.Slice()] * along + [views.Slice(*span)]
        assign(ctx, views.subscript(ctx, out, key), part)
    return out


def _stack(is_vertical: bool, ctx: Context, arrays: Object, /) -> View:
    parts = [in_memory(ctx, part) for part in sequences.unpack(ctx, arrays)]
    parts = [
        views.subscript(ctx, part, [NONE] * (1 + is_vertical - len(part.shape))) for part in parts
    ]
    is_first = is_vertical or all(len(part.shape) == 1 for part in parts)
    return _concatenate(ctx, Tuple(tuple(parts)), integer(ZERO if is_first else ONE))


def _astype(ctx: Context, a: Object, dtype: Object) -> Object:
    type = _dtype(ctx, dtype, as_array(ctx, a).type)
    return apply(ctx, lambda x: Scalar(cast(ctx, x.value, type)), a)


def _array(ctx: Context, object: Object, dtype: Object = NONE) -> Object:
    if isinstance(object, Array):
        return _astype(ctx, object, dtype)
    return pack(ctx, object, None if dtype == NONE else _dtype(ctx, dtype))


def _asarray(ctx: Context, a: Object, dtype: Object = NONE) -> Object:
    same = isinstance(a, Array) and _dtype(ctx, dtype, a.type) is a.type
    return a if same else _array(ctx, a, dtype)


def _transpose(ctx: Context, a: Object) -> View:
    view = in_memory(ctx, a)
    return replace(view, axes=view.axes[::-1])


def _fill(ctx: Context, a: Object, value: Object) -> Object:
    assign(ctx, in_memory(ctx, a), as_scalar(ctx, value))
    return NONE


def matmul(ctx: Context, a: Object, b: Object) -> Object:
    if isinstance(a, Scalar) or isinstance(b, Scalar):
        ctx.fail("a matrix product needs two arrays. Use * to scale")
    left, right = (in_memory(ctx, as_array(ctx, operand)) for operand in (a, b))
    if not {len(left.shape), len(right.shape)} <= {1, 2}:
        ctx.fail("a matrix product needs vectors or matrices. Write a loop over the other axes")
    inner, other = left.shape[-1], right.shape[0]
    ctx.require(
        ctx.b.op("eq", inner, other), ValueError, "sizes {0} and {1} do not align", inner, other
    )
    type = common_type([Scalar(constant(0, view.type)) for view in (left, right)])[0]
    rows = len(left.shape) - 1

    def entry(position: Position) -> Scalar:
        def term(k: Position) -> Scalar:
            x = views.element(ctx, left, [*position[:rows], *k])
            return apply_ufunc(
                ctx, np.multiply, x, views.element(ctx, right, [*k, *position[rows:]])
            )

        terms = Lazy((other if inner.const is None else inner,), type, term)
        return array_reductions.fold(
            ctx, terms, np.add, constant(-0.0 if terms.shape[0].const else 0, type)
        )

    shape = left.shape[:-1] + right.shape[1:]
    return copy(ctx, Lazy(shape, type, entry)) if shape else entry(())


def as_vector(ctx: Context, obj: Object) -> View:
    view = in_memory(ctx, as_array(ctx, obj))
    if len(view.shape) != 1:
        ctx.fail(f"a vector is needed here, not {describe(view)}")
    return view


def _outer(ctx: Context, a: Object, b: Object) -> Object:
    column = views.subscript(ctx, as_vector(ctx, a), [views.ELLIPSIS, NONE])
    return apply(ctx, partial(apply_ufunc, ctx, np.multiply), column, as_vector(ctx, b))


def _cross(ctx: Context, a: Object, b: Object) -> Object:
    vectors = as_vector(ctx, a), as_vector(ctx, b)
    for size in (vector.shape[0] for vector in vectors):
        message = "np.cross needs vectors of 3 elements, not {0}"
        ctx.require(ctx.b.op("eq", size, constant(3)), ValueError, message, size)
    u, v = ([views.element(ctx, vector, [constant(k)]) for k in range(3)] for vector in vectors)

    def minor(j: int, k: int) -> Scalar:
        products = (apply_ufunc(ctx, np.multiply, u[p], v[q]) for p, q in ((j, k), (k, j)))
        return apply_ufunc(ctx, np.subtract, *products)

    return pack(ctx, Tuple((minor(1, 2), minor(2, 0), minor(0, 1))))


def _where(ctx: Context, condition: Object, x: Object, y: Object, /) -> Object:
    def pick(flag: Scalar, *options: Scalar) -> Scalar:
        type = _strong(common_type(options)[0])
        values = (cast(ctx, option.value, type) for option in options)
        return Scalar(ctx.b.select(truth(ctx, flag), *values))

    return apply(ctx, pick, condition, x, y)


def _clip(ctx: Context, a: Object, a_min: Object, a_max: Object, out: Object = NONE) -> Object:
    def limit(op: str, ufunc: np.ufunc, x: Scalar, bound: Scalar) -> Scalar:
        x = Scalar(ctx.b.cast(x.value, _strong(x.type)))
        if x.type.is_integer and bound.type.is_integer:
            return extremum(ctx, op, x, bound)
        return apply_ufunc(ctx, ufunc, x, bound)

    for op, ufunc, bound in (("max", np.maximum, a_min), ("min", np.minimum, a_max)):
        if bound != NONE:
            a = apply(ctx, partial(limit, op, ufunc), a, bound)
    return a if out == NONE else assign_in_place(ctx, out, a)


def _round(ctx: Context, a: Object) -> Object:
    return apply(ctx, lambda x: apply_ufunc(ctx, np.rint if x.type.is_float else np.positive, x), a)


def _describe_type(function: Callable[[Any], object], ctx: Context, dtype: Object, /) -> Object:
    try:
        return Static(function(_dtype(ctx, dtype).dtype))
    except ValueError as error:
        ctx.fail(str(error))


def _arange(ctx: Context, *bounds: Object, dtype: Object = NONE) -> Object:
    if not 1 <= len(bounds) <= 3:
        ctx.fail("np.arange takes one to three integers")
    steps, type = sequences.range_(ctx, *bounds), _dtype(ctx, dtype, I64)

    def item(position: Position) -> Scalar:
        number = as_scalar(ctx, steps.item(ctx.b.add(steps.start, position[0])))
        return Scalar(cast(ctx, number.value, type))

    return Lazy((sequences.length(ctx, steps),), type, item)


FUNCTIONS: dict[Any, Callable[..., Object]] = {
    **{function: partial(_describe_type, function) for function in (np.dtype, np.iinfo, np.finfo)},
    np.arange: _arange,
    np.empty: partial(_create, None),
    np.zeros: partial(_create, integer(ZERO)),
    np.ones: partial(_create, integer(ONE)),
    np.full: _full,
    np.empty_like: partial(_create_like, None),
    np.zeros_like: partial(_create_like, integer(ZERO)),
    np.ones_like: partial(_create_like, integer(ONE)),
    np.full_like: _full_like,
    np.eye: _eye,
    np.identity: lambda ctx, n, dtype=NONE: _eye(ctx, n, dtype=dtype),
    np.concatenate: _concatenate,
    np.hstack: partial(_stack, False),
    np.vstack: partial(_stack, True),
    np.array: _array,
    np.asarray: _asarray,
    np.copy: lambda ctx, a: copy(ctx, as_array(ctx, a)),
    np.transpose: _transpose,
    np.ravel: reshaping.ravel,
    np.reshape: reshaping.reshape,
    **array_reductions.FUNCTIONS,
    np.dot: matmul,
    np.matmul: matmul,
    np.outer: _outer,
    np.cross: _cross,
    np.where: _where,
    np.clip: _clip,
    np.round: _round,
}

_METHOD_NAMES = "all any argmax argmin clip copy dot max mean min prod round sum transpose"
_METHOD_NAMES += " ravel reshape"
_METHODS: dict[str, Callable[..., Object]] = {
    "astype": _astype,
    "fill": _fill,
    "flatten": reshaping.flatten,
    **{name: FUNCTIONS[getattr(np, name)] for name in _METHOD_NAMES.split()},
}


def array_attribute(ctx: Context, obj: Array | Scalar, name: str) -> Object:
    shape = obj.shape if isinstance(obj, Array) else ()
    if name == "shape":
        return Tuple(tuple(map(integer, shape)))
    if name in ("size", "ndim"):
        return integer(views.count_of(ctx, shape) if name == "size" else constant(len(shape)))
    if name == "dtype":
        return Static(obj.type.dtype)
    if name == "bit_count" and isinstance(obj, Scalar) and obj.type.is_integer:
        return Callee(
            lambda: integer(ctx.b.cast(apply_ufunc(ctx, np.bitwise_count, obj).value, I64))
        )
    if name == "flat" and isinstance(obj, Array):
        return reshaping.ravel(ctx, obj)
    if name == "T":
        return _transpose(ctx, obj)
    if name not in _METHODS:
        ctx.fail(f"`.{name}` is not supported on {describe(obj)}. Write it as a loop")
    return Callee(partial(_METHODS[name], ctx, obj))
