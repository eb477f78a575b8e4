"""Tuples, and the things that a `for` loop can run over."""

from __future__ import annotations

from dataclasses import replace

from tornado_py.jit.frontend import views
from tornado_py.jit.frontend.context import Context, DeadEnd
from tornado_py.jit.frontend.conversions import as_integer
from tornado_py.jit.frontend.elementwise import in_memory, settle
from tornado_py.jit.frontend.flow import choose
from tornado_py.jit.frontend.objects import (
    NONE,
    Array,
    Iteration,
    Object,
    Scalar,
    Tuple,
    describe,
    integer,
)
from tornado_py.jit.ir import ONE, ZERO, Value, constant


def _pick(ctx: Context, items: tuple[Object, ...], index: Value, first: int = 0) -> Object:
    if not items:
        raise DeadEnd
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return choose(
        ctx,
        ctx.b.op("lt", index, constant(first + half)),
        lambda: _pick(ctx, items[:half], index, first),
        lambda: _pick(ctx, items[half:], index, first + half),
    )


def tuple_item(ctx: Context, obj: Tuple, key: Object | views.Slice) -> Object:
    if isinstance(key, views.Slice):
        parts = (key.start, key.stop, key.step)
        if not all(
            part == NONE or (isinstance(part, Scalar) and part.const is not None) for part in parts
        ):
            ctx.fail("a tuple can only be sliced with constants")
        limits = (part.const if isinstance(part, Scalar) else None for part in parts)
        return Tuple(obj.items[slice(*limits)], list if obj.cls is list else tuple)
    index = as_integer(ctx, key, "an index")
    message = "tuple index {0} is out of range for length {1}"
    return _pick(ctx, obj.items, views.checked_index(ctx, index, constant(len(obj.items)), message))


def repeat(ctx: Context, obj: Tuple, times: Scalar) -> Tuple:
    count = as_integer(ctx, times, "a number of repeats").const
    if count is None:
        ctx.fail("a sequence can only be repeated a constant number of times. Use np.full")
    ctx.tick(max(count, 0) * len(obj.items))
    return Tuple(obj.items * count, list if obj.cls is list else tuple)


def iterate(ctx: Context, obj: Object) -> Iteration:
    if isinstance(obj, Iteration):
        return obj
    if isinstance(obj, Tuple):
        return Iteration(ZERO, constant(len(obj.items)), lambda k: _pick(ctx, obj.items, k))
    if not isinstance(obj, Array) or not obj.shape:
        ctx.fail(f"{describe(obj)} is not a sequence")
    view = in_memory(ctx, obj)
    return Iteration(ZERO, view.shape[0], lambda k: views.row(ctx, view, k))


def length(ctx: Context, obj: Object) -> Value:
    if isinstance(obj, Array) and obj.shape:
        return obj.shape[0]
    iteration = iterate(ctx, obj)
    return views.trip_count(ctx, iteration.start, iteration.stop, ONE)


def unpack(ctx: Context, obj: Object, count: int | None = None) -> tuple[Object, ...]:
    """The items of a sequence that must have `count` of them, or else a fixed number."""
    if isinstance(obj, Tuple):
        if count not in (None, len(obj.items)):
            ctx.fail(f"{describe(obj)} cannot be unpacked into {count} variables")
        return obj.items
    iteration = iterate(ctx, settle(ctx, obj))
    size = length(ctx, iteration)
    if count is None:
        ctx.prefer_fixed((size,), 16, 16)
        if size.const is None:
            ctx.fail("the number of items must be small and fixed here. Write it as a loop")
        count = size.const
        ctx.tick(count)
    message = f"expected {count} values to unpack, got {{0}}"
    ctx.require(ctx.b.op("eq", size, constant(count)), ValueError, message, size)
    return tuple(iteration.item(ctx.b.add(iteration.start, k)) for k in range(count))


def range_(
    ctx: Context, first: Object, second: Object | None = None, third: Object | None = None, /
) -> Iteration:
    b = ctx.b
    bounds = [as_integer(ctx, obj, "a range's limit") for obj in (first, second, third) if obj]
    start, stop, step = (*([ZERO] if len(bounds) == 1 else []), *bounds, ONE)[:3]
    if step is ONE:
        return Iteration(start, stop, integer)
    ctx.require(b.op("ne", step, ZERO), ValueError, "range() arg 3 must not be zero")

    def item(k: Value) -> Scalar:
        value = b.add(start, b.mul(k, step))
        if step.const:
            low, high = (value, stop) if step.const > 0 else (stop, value)
            ctx.require(b.op("lt", low, high), None, "")  # true, but hard to prove
        return integer(value)

    return Iteration(ZERO, views.trip_count(ctx, start, stop, step), item)


def prange(
    ctx: Context, first: Object, second: Object | None = None, third: Object | None = None, /
) -> Iteration:
    return replace(range_(ctx, first, second, third), kind="prange")


def ndindex(ctx: Context, *sizes: Object) -> Iteration:
    b = ctx.b
    items = sizes[0].items if len(sizes) == 1 and isinstance(sizes[0], Tuple) else sizes
    shape = tuple(as_integer(ctx, item, "a size") for item in items)
    for extent in shape:
        ctx.require(b.op("le", ZERO, extent), ValueError, "negative dimensions are not allowed")

    def place(k: Value) -> Tuple:
        inner = []
        for extent in shape[:0:-1]:
            inner.append(b.op("mod", k, extent))
            k = b.op("floordiv", k, extent)
        return Tuple(tuple(map(integer, [*inner, k][::-1] if shape else [])))

    return Iteration(ZERO, views.count_of(ctx, shape), place)


def enumerate_(ctx: Context, iterable: Object, start: Object | None = None) -> Iteration:
    inner = iterate(ctx, iterable)
    shift = ctx.b.op("sub", as_integer(ctx, start, "start") if start else ZERO, inner.start)
    return replace(inner, item=lambda k: Tuple((integer(ctx.b.add(k, shift)), inner.item(k))))


def zip_(
    ctx: Context, first: Object, /, *others: Object, strict: Object | None = None
) -> Iteration:
    b = ctx.b
    parts = [iterate(ctx, obj) for obj in (first, *others)]
    shortest = length(ctx, parts[0])
    for part in parts[1:]:
        size = length(ctx, part)
        if strict:
            lenient = b.op("eq", as_integer(ctx, strict, "strict"), ZERO)
            allowed = b.op("or", lenient, b.op("eq", shortest, size))
            ctx.require(allowed, ValueError, "zip() of lengths {0} and {1}", shortest, size)
        shortest = b.op("min", shortest, size)
    return Iteration(
        ZERO, shortest, lambda k: Tuple(tuple(p.item(b.add(k, p.start)) for p in parts))
    )


def reversed_(ctx: Context, sequence: Object, /) -> Iteration:
    inner = iterate(ctx, sequence)
    last = ctx.b.add(inner.stop, -1)
    return Iteration(
        ZERO, length(ctx, inner), lambda k: inner.item(ctx.b.op("sub", last, k)), inner.kind
    )
