"""The front end's entry point."""

from __future__ import annotations

import contextlib
import inspect
from types import FunctionType
from typing import Any

from tornado_py.jit.frontend.context import Context, DeadEnd, Lessons, Restart
from tornado_py.jit.frontend.inputs import Inputs
from tornado_py.jit.frontend.joins import Env, pointers_in, verify_copies
from tornado_py.jit.frontend.objects import NONE, Object, Scalar, Static, Tuple, View, describe
from tornado_py.jit.frontend.reshaping import verify_stand_ins
from tornado_py.jit.frontend.source import Source, source_of
from tornado_py.jit.frontend.statements import Frame
from tornado_py.jit.ir import ZERO, Value
from tornado_py.jit.program import (
    ArraySlot,
    FixedSlot,
    Options,
    Program,
    ScalarSlot,
    Slot,
    TupleSlot,
)

_PYTHON_CLASSES = {"b": bool, "i": int, "f": float}


def translate(function: FunctionType, args: tuple[Any, ...], options: Options) -> Program:
    """The IR of a function, given one argument for each of its parameters in order."""
    source, lessons = source_of(function), Lessons()
    while True:
        ctx = Context(function.__name__, source.locate(source.node), options, lessons)
        with contextlib.suppress(Restart):
            return _attempt(ctx, function, source, args)


def _attempt(
    ctx: Context, function: FunctionType, source: Source, args: tuple[Any, ...]
) -> Program:
    inputs = Inputs(ctx)
    env: Env = {}
    slots = []
    for name, arg in zip(
        inspect.signature(function, follow_wrapped=False).parameters, args, strict=True
    ):
        slot, env[name] = inputs.argument(name, arg)
        slots.append(slot)
    ctx.bind(function, "__code__", function.__code__)
    returned: Object = NONE
    with contextlib.suppress(DeadEnd):
        returned = Frame(ctx, inputs, function, source).run(env)
    verify_stand_ins(ctx, list(pointers_in(returned)))
    values: list[Value] = []
    result = _result_slot(ctx, returned, values)
    verify_copies(ctx)
    ctx.b.yields(values)
    return Program(
        function.__name__,
        source.locate(source.node),
        ctx.options,
        ctx.b.root.block,
        ctx.b.aliasing,
        TupleSlot(tuple, tuple(slots)),
        inputs.global_arrays,
        list(ctx.bindings.values()),
        result,
    )


def _result_slot(ctx: Context, obj: Object, values: list[Value]) -> Slot:
    b = ctx.b
    if isinstance(obj, Static):
        return FixedSlot(obj.obj)
    if isinstance(obj, Scalar):
        if obj.big is not None:
            return FixedSlot(obj.big)
        values.append(obj.value)
        return ScalarSlot(
            _PYTHON_CLASSES[obj.type.kind] if obj.weak else obj.type.dtype.type, obj.value
        )
    if isinstance(obj, Tuple):
        return TupleSlot(obj.cls, tuple(_result_slot(ctx, item, values) for item in obj.items))
    if not isinstance(obj, View):
        ctx.fail(f"{describe(obj)} cannot be returned. Return numbers, arrays or tuples")
    ctx.mutate(obj.pointer)  # the caller may
    offset = ZERO
    for index, stride in zip(obj.origin, obj.strides, strict=True):
        offset = b.add(offset, b.mul(index, stride))
    strides = tuple(
        ZERO if a.base is None else b.mul(a.step, obj.strides[a.base]) for a in obj.axes
    )
    values += [obj.pointer, offset, *obj.shape, *strides]
    return ArraySlot("result", obj.pointer, obj.shape, strides)
