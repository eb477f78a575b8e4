"""Other shapes for an array's elements. They are copies, and refused where that could be seen."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from tornado_py.jit.frontend import views
from tornado_py.jit.frontend.context import Context, StandIn
from tornado_py.jit.frontend.conversions import as_integer
from tornado_py.jit.frontend.elementwise import Position, as_array, copy, for_each
from tornado_py.jit.frontend.objects import Lazy, Object, Tuple, View
from tornado_py.jit.ir import ONE, ZERO, Value
from tornado_py.jit.types import I64


def flatten(ctx: Context, a: Object) -> View:
    array = as_array(ctx, a)
    flat = views.allocate(ctx, array.type, (views.count_of(ctx, array.shape),))

    def move(position: Position) -> None:
        place = views.address(ctx, flat, [views.flat_index(ctx, position, array.shape)])
        ctx.b.store(place, views.element(ctx, array, position).value)

    for_each(ctx, array.shape, move)
    return flat


def ravel(ctx: Context, a: Object) -> View:
    return _standing_for(ctx, a, flatten(ctx, a))


def reshape(ctx: Context, a: Object, shape: Object, /, *more: Object) -> View:
    b, flat = ctx.b, flatten(ctx, a)
    items = shape.items if isinstance(shape, Tuple) and not more else (shape, *more)
    given = [as_integer(ctx, item, "a size") for item in items]
    unknown = [b.op("lt", extent, ZERO) for extent in given]
    known = views.count_of(ctx, tuple(map(b.select, unknown, [ONE] * len(given), given)))
    rest = b.op("floordiv", flat.shape[0], known)
    extents = tuple(map(b.select, unknown, [rest] * len(given), given))
    missing = reduce(b.add, (b.cast(flag, I64) for flag in unknown), ZERO)
    solvable = b.op("le", missing, b.op("min", known, ONE))
    fits = b.op("and", solvable, b.op("eq", views.count_of(ctx, extents), flat.shape[0]))
    ctx.require(fits, ValueError, "cannot reshape array of size {0} into that shape", flat.shape[0])
    reshaped = Lazy(
        extents, flat.type, lambda p: views.element(ctx, flat, [views.flat_index(ctx, p, extents)])
    )
    return _standing_for(ctx, a, copy(ctx, reshaped))


def _standing_for(ctx: Context, original: Object, view: View) -> View:
    if isinstance(original, View):
        since = ctx.shared_since(original.pointer)
        ctx.stand_ins.append(StandIn(original.pointer, view.pointer, since, ctx.b.where))
    return view


def verify_stand_ins(ctx: Context, returned: Sequence[Value]) -> None:
    def is_returned(pointer: Value) -> bool:
        return any(ctx.b.aliasing.may_alias(pointer, other) for other in returned)

    for original, pointer, since, where in ctx.stand_ins:
        changed = ctx.mutated_since(original, since) or ctx.mutated_since(pointer, since)
        if changed or (
            is_returned(pointer) and (is_returned(original) or original not in ctx.born)
        ):
            ctx.b.where = where
            ctx.fail(
                "a reshaped array cannot share changes with its original in a task. Reshape it "
                "outside and pass that, or use .flatten() for a copy"
            )
