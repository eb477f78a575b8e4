"""Whole-array operations, as loops that fuse an expression with its destination."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tornado_py.jit.builder import Scope
from tornado_py.jit.frontend import views
from tornado_py.jit.frontend.context import Context
from tornado_py.jit.frontend.conversions import as_scalar, cast, common_type, for_element
from tornado_py.jit.frontend.objects import (
    Array,
    Lazy,
    Object,
    Scalar,
    Shape,
    Tuple,
    View,
    describe,
    fixed_shape,
    is_complex,
    is_fixed_within,
)
from tornado_py.jit.ir import FALSE, ONE, ZERO, LoopInfo, Value, constant
from tornado_py.jit.types import BY_DTYPE, F64, Type

UNROLLED = 64
"""Arrays of up to this many elements are handled element by element, with no loop."""
_ARRAY_LOOP = LoopInfo("array")
Position = Sequence[Value]


def positions(shape: Shape) -> Iterator[tuple[Value, ...]]:
    return itertools.product(*([constant(k) for k in range(extent.const)] for extent in shape))


def for_each(ctx: Context, shape: Shape, action: Callable[[Position], None], *outer: Value) -> None:
    if is_fixed_within(shape, UNROLLED):
        for position in positions(shape):
            ctx.tick()
            action((*outer, *position))
    else:
        with ctx.b.counting(shape[0], _ARRAY_LOOP) as index:
            for_each(ctx, shape[1:], action, *outer, index)


def accumulate(
    ctx: Context,
    shape: Shape,
    total: Value,
    step: Callable[[Value, Position], Value],
    *outer: Value,
) -> Value:
    b = ctx.b
    if is_fixed_within(shape, UNROLLED):
        for position in positions(shape):
            ctx.tick()
            total = step(total, (*outer, *position))
        return total
    scope = b.open_loop(ZERO, shape[0], [total], written=[])
    with b.inside(scope):
        index, carried = scope.block.params
        b.yields([FALSE, accumulate(ctx, shape[1:], carried, step, *outer, index)])
    return b.close_loop(scope, _ARRAY_LOOP)[0]


def as_array(ctx: Context, obj: Object) -> Array:
    """An array as it is, or a number or nested tuple as `np.array` would read it."""
    array = obj if isinstance(obj, Array) else pack(ctx, obj)
    ctx.prefer_fixed(array.shape, 16, UNROLLED)
    if isinstance(array, Lazy) and any(
        ctx.mutated_since(s.pointer, array.time) for s in array.sources
    ):
        ctx.fail("an array changes while this expression is using it. Split the statement in two")
    return array


def pack(ctx: Context, obj: Object, type: Type | None = None) -> View:
    shape, items = _nested_items(ctx, obj)
    if type is None:
        strong = [Scalar(constant(0, BY_DTYPE[item.type.dtype])) for item in items]
        type = common_type(strong)[0] if strong else F64
    view = views.allocate(ctx, type, tuple(map(constant, shape)))
    for position, item in zip(positions(view.shape), items, strict=True):
        ctx.b.store(views.address(ctx, view, position), for_element(ctx, item, type))
    return view


def _nested_items(ctx: Context, obj: Object) -> tuple[tuple[int, ...], list[Scalar]]:
    if isinstance(obj, Array):
        ctx.prefer_fixed(obj.shape, UNROLLED, UNROLLED)
        shape = fixed_shape(obj.shape)
        if shape is None:
            ctx.fail("only arrays of a small fixed size can be stacked. Assign to rows instead")
        return shape, [views.element(ctx, obj, position) for position in positions(obj.shape)]
    if not isinstance(obj, Tuple) or is_complex(obj):
        return (), [as_scalar(ctx, obj)]
    parts = [_nested_items(ctx, item) for item in obj.items]
    if len({shape for shape, _ in parts}) > 1:
        ctx.fail("the rows of an array must all have the same length")
    inner = parts[0][0] if parts else ()
    return (len(parts), *inner), [item for _, items in parts for item in items]


def _require_broadcast(ctx: Context, allowed: Value, a: Value, b: Value) -> None:
    ctx.require(allowed, ValueError, "could not broadcast sizes {0} and {1} together", a, b)


def _broadcast(ctx: Context, first: Shape, second: Shape) -> Shape:
    b, extents = ctx.b, []
    for x, y in itertools.zip_longest(first[::-1], second[::-1], fillvalue=ONE):
        x, y = (y, x) if y.const is not None else (x, y)
        stretches = b.op("eq", x, ONE)
        allowed = b.op("or", b.op("or", stretches, b.op("eq", y, ONE)), b.op("eq", x, y))
        _require_broadcast(ctx, allowed, x, y)
        extents.append(b.select(stretches, y, x))
    return tuple(extents[::-1])


def _stretched(ctx: Context, array: Array, shape: Shape, position: Position) -> Scalar:
    """The element that broadcasting the array to `shape` puts at a position."""
    b = ctx.b
    axes = zip(array.shape[::-1], shape[::-1], position[::-1], strict=False)
    own = [i if n is full else b.op("min", i, b.add(n, -1)) for n, full, i in axes]
    own += [ZERO] * (len(array.shape) - len(own))
    return views.element(ctx, array, own[::-1])


def apply(ctx: Context, function: Callable[..., Scalar], *operands: Object) -> Scalar | Lazy:
    """Applies a function of scalars across any arrays among the operands."""
    items = [o if isinstance(o, Scalar) else as_array(ctx, o) for o in operands]
    shape: Shape = ()
    sources: list[View] = []
    for item in items:
        if isinstance(item, Array):
            shape = _broadcast(ctx, shape, item.shape)
            sources += [item] if isinstance(item, View) else item.sources

    def element(position: Position) -> Scalar:
        return function(
            *(o if isinstance(o, Scalar) else _stretched(ctx, o, shape, position) for o in items)
        )

    if not shape:
        return element(())
    return Lazy(shape, result_type(ctx, function, *items), element, tuple(sources), ctx.tick())


def result_type(ctx: Context, function: Callable[..., Scalar], *items: Scalar | Array) -> Type:
    """Of a function of these scalars and of elements of these arrays."""
    trial = Scope(ctx.b.scope)
    with ctx.b.inside(trial):  # a block that is thrown away
        examples = (
            o if isinstance(o, Scalar) else Scalar(Value(o.type, trial.block)) for o in items
        )
        return function(*examples).type


def filled(shape: Shape, value: Value) -> Lazy:
    return Lazy(shape, value.type, lambda _: Scalar(value))


def copy(ctx: Context, array: Array) -> View:
    array = as_array(ctx, array)
    view = views.allocate(ctx, array.type, array.shape)
    _write(ctx, view, array)
    return view


def in_memory(ctx: Context, obj: Object) -> View:
    array = obj if isinstance(obj, View) else as_array(ctx, obj)
    return copy(ctx, array) if isinstance(array, Lazy) else array


def settle(ctx: Context, obj: Object) -> Object:
    """Computes an array expression that is about to get a name."""
    return copy(ctx, obj) if isinstance(obj, Lazy) else obj


def assign(ctx: Context, target: View, source: Object) -> None:
    """`target[...] = source`."""
    b = ctx.b
    ctx.prefer_fixed(target.shape, 0, UNROLLED)
    if isinstance(source, Scalar):
        array: Array = filled(target.shape, for_element(ctx, source, target.type))
    elif isinstance(source, Tuple):
        array = pack(ctx, source, target.type)
    elif isinstance(source, Array):
        array = as_array(ctx, source)
    else:
        ctx.fail(f"{describe(source)} cannot be stored in an array")
    for have, want in itertools.zip_longest(array.shape[::-1], target.shape[::-1], fillvalue=ONE):
        _require_broadcast(
            ctx, b.op("or", b.op("eq", have, want), b.op("eq", have, ONE)), have, want
        )
    sources = [array] if isinstance(array, View) else array.sources
    if not is_fixed_within(target.shape, UNROLLED) and any(_clash(ctx, target, s) for s in sources):
        array = copy(ctx, array)
    _write(ctx, target, array)
    ctx.mutate(target.pointer)


def assign_in_place(ctx: Context, target: Object, result: Object) -> View:
    """As `out=` and `+=` do, which neither change a number's kind nor stretch the target."""
    if not isinstance(target, View) or not isinstance(result, Array | Scalar):
        ctx.fail(f"{describe(result)} cannot be written in place to {describe(target)}")
    if not np.can_cast(result.type.dtype, target.type.dtype, "same_kind"):
        ctx.fail(f"NumPy cannot store {result.type} in place in {describe(target)}. Cast it")
    if isinstance(result, Scalar):  # a NumPy number, which an assignment would check for range
        result = filled(target.shape, result.value)
    assign(ctx, target, result)
    return target


def _clash(ctx: Context, target: View, source: View) -> bool:
    """Whether writing the target in order could change what the source has yet to give."""
    aliasing = ctx.b.aliasing
    if not aliasing.may_alias(target.pointer, source.pointer):
        return False
    if target.pointer is not source.pointer or aliasing.overlaps_itself(target.pointer):
        return True
    moving = [axis.base for axis in target.axes if axis.base is not None]
    in_step = all(target.origin[base] is source.origin[base] for base in moving)
    return not (in_step and target.axes == source.axes)


def _write(ctx: Context, target: View, source: Array) -> None:
    def value_at(position: Position) -> Value:
        return cast(ctx, _stretched(ctx, source, target.shape, position).value, target.type)

    def store(position: Position, value: Value) -> None:
        ctx.b.store(views.address(ctx, target, position), value)

    if is_fixed_within(target.shape, UNROLLED):
        # Reading everything first makes overlap harmless.
        for position, value in [(p, value_at(p)) for p in positions(target.shape)]:
            ctx.tick()
            store(position, value)
    else:
        for_each(ctx, target.shape, lambda position: store(position, value_at(position)))
