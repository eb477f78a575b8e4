"""Indexing, slicing and allocating arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tornado_py.jit.facts import Facts
from tornado_py.jit.frontend.context import Context
from tornado_py.jit.frontend.conversions import as_integer
from tornado_py.jit.frontend.objects import (
    NONE,
    Array,
    Axis,
    Object,
    Scalar,
    Shape,
    Static,
    View,
    describe,
)
from tornado_py.jit.ir import LOCAL_ELEMENTS, ONE, ZERO, Address, Value, constant
from tornado_py.jit.types import BOOL, F64, Type

ELLIPSIS = Static(...)


@dataclass(frozen=True)
class Slice:
    start: Object = NONE
    stop: Object = NONE
    step: Object = NONE


def count_of(ctx: Context, shape: Shape) -> Value:
    count = ONE
    for extent in shape:
        count = ctx.b.mul(count, extent)
    return count


def flat_index(ctx: Context, position: Sequence[Value], shape: Shape) -> Value:
    flat = ZERO
    for index, extent in zip(position, shape, strict=True):
        flat = ctx.b.add(ctx.b.mul(flat, extent), index)
    return flat


def allocate(ctx: Context, type: Type, shape: Shape) -> View:
    b = ctx.b
    ctx.prefer_fixed(shape, 16, LOCAL_ELEMENTS)
    roughly = constant(1, F64)
    for extent in shape:
        ctx.require(b.op("le", ZERO, extent), ValueError, "negative dimensions are not allowed")
        roughly = b.mul(roughly, b.cast(extent, F64))
    shape = tuple(map(b.sharpen, shape))
    count = count_of(ctx, shape)
    if b.facts.range(count)[1] > 2**56:
        ctx.require(b.op("le", roughly, constant(2**56, F64)), ValueError, "array is too big")
    pointer = b.alloc(type, count)
    ctx.born[pointer] = ctx.tick()
    return View.whole(
        pointer, shape, tuple(count_of(ctx, shape[k + 1 :]) for k in range(len(shape)))
    )


def address(ctx: Context, view: View, position: Sequence[Value]) -> Address:
    """Where the element is. The position must be within the view."""
    indices = list(view.origin)
    for axis, index in zip(view.axes, position, strict=True):
        if axis.base is not None:
            indices[axis.base] = ctx.b.add(indices[axis.base], ctx.b.mul(index, axis.step))
    return Address(view.pointer, tuple(indices), view.strides, view.sizes)


def element(ctx: Context, array: Array, position: Sequence[Value]) -> Scalar:
    if isinstance(array, View):
        return Scalar(ctx.b.load(address(ctx, array, position)))
    return array.element(position)


def checked_index(ctx: Context, index: Value, extent: Value, message: str) -> Value:
    b, error = ctx.b, IndexError if ctx.options.boundscheck else None
    if _is_clamped(ctx, index, extent):  # which fails only for an empty axis, the same every time
        ctx.require(b.op("inside", ZERO, extent), error, message, index, extent)
    wrapped = b.op("wrap", index, extent)
    ctx.require(b.op("inside", wrapped, extent), error, message, index, extent)
    return b.sharpen(wrapped)


def _is_clamped(ctx: Context, index: Value, extent: Value) -> bool:
    if index.op not in ("min", "max", "mod", "cast"):
        return False
    facts = Facts(ctx.b.facts)
    facts.restrict(extent, (1, extent.range[1]))
    return facts.at_most(index, extent, 1) and facts.at_most(ZERO, index)


def trip_count(ctx: Context, start: Value, stop: Value, step: Value) -> Value:
    """`len(range(start, stop, step))`."""
    b = ctx.b
    distance = b.select(b.op("lt", step, ZERO), b.op("sub", start, stop), b.op("sub", stop, start))
    stride = b.op("abs", step)
    return b.op("floordiv", b.add(b.op("max", distance, ZERO), b.add(stride, -1)), stride)


def _sliced(ctx: Context, part: Slice, extent: Value) -> tuple[Value, Value, Value]:
    """The first index, the step and the length that a slice selects."""
    b = ctx.b
    step = ONE if part.step == NONE else as_integer(ctx, part.step, "a slice's step")
    ctx.require(b.op("ne", step, ZERO), ValueError, "slice step cannot be zero")
    backwards = b.op("lt", step, ZERO)
    lowest = b.select(backwards, constant(-1), ZERO)
    highest = b.add(extent, lowest)

    def limit(given: Object, forwards_default: Value, backwards_default: Value) -> Value:
        if given == NONE:
            return b.select(backwards, backwards_default, forwards_default)
        index = b.op("wrap", as_integer(ctx, given, "a slice's limit"), extent)
        return b.op("min", b.op("max", index, lowest), highest)

    start, stop = limit(part.start, lowest, highest), limit(part.stop, highest, lowest)
    return start, step, trip_count(ctx, start, stop, step)


def subscript(ctx: Context, view: View, parts: Sequence[Object | Slice]) -> View:
    """Basic indexing. A single element comes back as a view with no axes."""
    b = ctx.b
    given = sum(part not in (NONE, ELLIPSIS) for part in parts)
    if given > len(view.axes) or list(parts).count(ELLIPSIS) > 1:
        ctx.fail(f"too many indices for {describe(view)}")
    origin, remaining, kept = list(view.origin), list(view.axes), []
    for part in parts:
        if part == ELLIPSIS:
            kept += [remaining.pop(0) for _ in range(len(view.axes) - given)]
            continue
        if part == NONE:
            kept.append(Axis(None, ONE, ONE))
            continue
        number, axis = len(view.axes) - len(remaining), remaining.pop(0)
        if isinstance(part, Slice):
            first, step, length = _sliced(ctx, part, axis.extent)
            kept.append(Axis(axis.base, b.mul(axis.step, step), length))
        else:
            if isinstance(part, Array) and part.shape and not part.type.is_float:
                ctx.fail("only the first index can be an array. Write a loop over integers")
            if not isinstance(part, Scalar) or part.type is BOOL:
                ctx.fail(f"{describe(part)} cannot be an index. Write a loop over integers")
            message = f"index {{0}} is out of bounds for axis {number} with size {{1}}"
            first = checked_index(ctx, as_integer(ctx, part, "an index"), axis.extent, message)
        if axis.base is not None:
            origin[axis.base] = b.add(origin[axis.base], b.mul(first, axis.step))
    return replace(view, origin=tuple(origin), axes=(*kept, *remaining))


def row(ctx: Context, view: View, index: Value) -> Object:
    """`view[index]`, for an index that is known to be in range."""
    if len(view.axes) == 1:
        return element(ctx, view, [index])
    origin = address(ctx, view, [index, *[ZERO] * (len(view.axes) - 1)]).indices
    return replace(view, origin=origin, axes=view.axes[1:])
