"""Translates expressions."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tornado_py.jit.frontend import (
    complex_numbers,
    library,
    numpy_library,
    recipes,
    selections,
    sequences,
    views,
)
from tornado_py.jit.frontend.arithmetic import apply_operator
from tornado_py.jit.frontend.context import Context
from tornado_py.jit.frontend.conversions import as_scalar, truth
from tornado_py.jit.frontend.elementwise import in_memory, settle
from tornado_py.jit.frontend.flow import choose
from tornado_py.jit.frontend.inputs import Inputs
from tornado_py.jit.frontend.objects import (
    NONE,
    Array,
    Callee,
    Object,
    Scalar,
    Static,
    Tuple,
    View,
    describe,
    is_complex,
)
from tornado_py.jit.frontend.source import FunctionNode, Source, plain_function
from tornado_py.jit.ir import FALSE, TRUE, Value
from tornado_py.jit.types import BOOL

OPERATORS: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Invert: np.invert,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_LIBRARIES = ("builtins", "math", "numpy", "numba", "random", "scipy", "cv2", "time")
_ADVICE = {
    "print": "Return the values and print them outside, or set TORNADO_PY_DISABLE_JIT=1 to debug",
    "random": "Draw the numbers outside the task and pass them in an array",
}


class Part(NamedTuple):
    """What a subscript names."""

    view: View
    is_scalar: bool
    chosen: View | None  # a mask or indices, for the view's first axes


def _flag(value: Value) -> Scalar:
    return Scalar(value, weak=True)


class Expressions:
    """The part of a function's translation that does not change its variables."""

    def __init__(self, ctx: Context, inputs: Inputs, source: Source) -> None:
        self.ctx = ctx
        self.inputs = inputs
        self.source = source

    def read(self, name: str) -> Object:
        raise NotImplementedError

    def inline(self, function: Any, /, *args: Object, **kwargs: Object) -> Object:
        raise NotImplementedError

    def closure(self, node: FunctionNode) -> Callee:
        raise NotImplementedError

    def evaluate(self, node: ast.expr) -> Object:
        ctx = self.ctx
        ctx.tick()
        outer, ctx.b.where = ctx.b.where, self.source.locate(node)
        translate: Callable[[Any], Object] | None = getattr(self, f"_{type(node).__name__}", None)
        if translate is None:
            ctx.fail(
                f"`{ast.unparse(node)[:40]}` is not in the kernel language. Use loops and arrays"
            )
        result = translate(node)
        ctx.b.where = outer
        return result

    def condition(self, node: ast.expr) -> Value:
        """Only the truth of an expression, so that its operands need no common type."""
        if isinstance(node, ast.BoolOp):
            tests = [partial(self._truth_of, operand) for operand in node.values]
            return truth(self.ctx, self._short_circuit(isinstance(node.op, ast.And), tests))
        obj = self.evaluate(node)
        return FALSE if obj == NONE else truth(self.ctx, obj)

    def _truth_of(self, node: ast.expr) -> Scalar:
        return _flag(self.condition(node))

    def _short_circuit(self, is_and: bool, operands: Sequence[Callable[[], Object]]) -> Object:
        first = operands[0]()
        if len(operands) == 1:
            return first
        test = truth(self.ctx, first)
        decided: Object = first
        if isinstance(first, Scalar) and first.value is test:
            decided = Scalar(FALSE if is_and else TRUE, first.weak)
        arms = partial(self._short_circuit, is_and, operands[1:]), lambda: decided
        return choose(self.ctx, test, *(arms if is_and else arms[::-1]))

    def binary(self, op: ast.operator, left: Object, right: Object) -> Object:
        ctx = self.ctx
        if isinstance(op, ast.MatMult):
            return numpy_library.matmul(ctx, left, right)
        if is_complex(left) or is_complex(right):
            return library.operate(ctx, OPERATORS[type(op)], left, right)
        if isinstance(op, ast.Add) and isinstance(left, Tuple) and isinstance(right, Tuple):
            return Tuple(left.items + right.items, list if left.cls is list else tuple)
        if isinstance(op, ast.Mult) and isinstance(left, Tuple) and isinstance(right, Scalar):
            return sequences.repeat(ctx, left, right)
        if not any(isinstance(operand, Array) for operand in (left, right)):
            left, right = as_scalar(ctx, left), as_scalar(ctx, right)
        return library.operate(ctx, OPERATORS[type(op)], left, right)

    def key(self, node: ast.expr) -> list[Object | views.Slice]:
        """The parts between the brackets of an array subscript."""
        if isinstance(node, ast.Slice):
            limits = (node.lower, node.upper, node.step)
            return [views.Slice(*(self.evaluate(limit) if limit else NONE for limit in limits))]
        if isinstance(node, ast.Tuple):
            return [
                self.key(e)[0] if isinstance(e, ast.Slice) else self.evaluate(e) for e in node.elts
            ]
        obj = self.evaluate(node)
        return list(obj.items) if isinstance(obj, Tuple) and obj.cls is not list else [obj]

    def select(self, array: Object, key: ast.expr) -> Part:
        ctx = self.ctx
        if isinstance(array, Tuple) and array.cls is list:
            ctx.fail("lists cannot be changed. Use a NumPy array, such as np.zeros(3)")
        if not isinstance(array, Array):
            ctx.fail(f"{describe(array)} cannot be indexed like this. Use an array")
        view, parts, chosen = in_memory(ctx, array), self.key(key), None
        if parts and isinstance(parts[0], Array) and parts[0].shape and not parts[0].type.is_float:
            chosen = in_memory(ctx, parts[0])
            parts[:1] = [views.Slice()] * (len(chosen.shape) if chosen.type is BOOL else 1)
        view = views.subscript(ctx, view, parts)
        return Part(view, not view.axes and views.ELLIPSIS not in parts, chosen)

    def content(self, part: Part) -> Object:
        if part.chosen:
            return self.inline(selections.take, part.view, part.chosen)
        return views.element(self.ctx, part.view, ()) if part.is_scalar else part.view

    def _items(self, nodes: list[ast.expr]) -> list[Object]:
        items: list[Object] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += sequences.unpack(self.ctx, self.evaluate(node.value))
            else:
                items.append(self.evaluate(node))
        return items

    def _Constant(self, node: ast.Constant) -> Object:
        return self.inputs.global_object("", node.value)

    def _Name(self, node: ast.Name) -> Object:
        return self.read(node.id)

    def _Lambda(self, node: ast.Lambda) -> Object:
        return self.closure(node)

    def _Tuple(self, node: ast.Tuple | ast.List) -> Object:
        items = tuple(settle(self.ctx, item) for item in self._items(node.elts))
        return Tuple(items, list if isinstance(node, ast.List) else tuple)

    _List = _Tuple

    def _BinOp(self, node: ast.BinOp) -> Object:
        return self.binary(node.op, self.evaluate(node.left), self.evaluate(node.right))

    def _UnaryOp(self, node: ast.UnaryOp) -> Object:
        if isinstance(node.op, ast.Not):
            return _flag(self.ctx.b.op("not", self.condition(node.operand)))
        operand = self.evaluate(node.operand)
        operand = (
            operand
            if isinstance(operand, Array) or is_complex(operand)
            else as_scalar(self.ctx, operand)
        )
        return library.operate(self.ctx, OPERATORS[type(node.op)], operand)

    def _BoolOp(self, node: ast.BoolOp) -> Object:
        operands = [partial(self.evaluate, o) for o in node.values]
        return self._short_circuit(isinstance(node.op, ast.And), operands)

    def _IfExp(self, node: ast.IfExp) -> Object:
        arms = partial(self.evaluate, node.body), partial(self.evaluate, node.orelse)
        return choose(self.ctx, self.condition(node.test), *arms)

    def _Compare(self, node: ast.Compare) -> Object:
        operands = [self.evaluate(node.left)]

        def link(op: ast.cmpop, right: ast.expr) -> Object:
            operands.append(self.evaluate(right))
            return self._relation(op, *operands[-2:])

        pairs = zip(node.ops, node.comparators, strict=True)
        return self._short_circuit(True, [partial(link, *pair) for pair in pairs])

    def _relation(self, op: ast.cmpop, left: Object, right: Object) -> Object:
        ctx, b = self.ctx, self.ctx.b
        has_array = isinstance(left, Array) or isinstance(right, Array)
        if isinstance(op, ast.In | ast.NotIn):
            items = sequences.unpack(ctx, right)
            holds = b.op("not", b.all(b.op("not", self._equal(left, item)) for item in items))
        elif isinstance(op, ast.Is | ast.IsNot):
            if NONE not in (left, right):
                ctx.fail("`is` can only compare with None. Use ==")
            holds = TRUE if left == right else FALSE
        elif is_complex(left) or is_complex(right):
            return library.operate(ctx, OPERATORS[type(op)], left, right)
        elif isinstance(op, ast.Eq | ast.NotEq) and not has_array and not isinstance(left, Scalar):
            holds = self._equal(left, right)
        else:
            operands = (left, right) if has_array else (as_scalar(ctx, o) for o in (left, right))
            return library.operate(ctx, OPERATORS[type(op)], *operands)
        return _flag(holds if isinstance(op, ast.In | ast.Is | ast.Eq) else b.op("not", holds))

    def _equal(self, left: Object, right: Object) -> Value:
        ctx = self.ctx
        if isinstance(left, Static) and isinstance(right, Static):
            return TRUE if left.obj == right.obj else FALSE
        if isinstance(left, Tuple) and isinstance(right, Tuple):
            if len(left.items) != len(right.items) or (left.cls is list) != (right.cls is list):
                return FALSE
            return ctx.b.all(map(self._equal, left.items, right.items))
        return apply_operator(ctx, np.equal, as_scalar(ctx, left), as_scalar(ctx, right)).value

    def _Subscript(self, node: ast.Subscript) -> Object:
        obj = self.evaluate(node.value)
        if isinstance(obj, Tuple):
            part = self.key(node.slice)[0] if isinstance(node.slice, ast.Slice) else None
            return sequences.tuple_item(self.ctx, obj, part or self.evaluate(node.slice))
        return self.content(self.select(obj, node.slice))

    def _Attribute(self, node: ast.Attribute) -> Object:
        obj = self.evaluate(node.value)
        if isinstance(obj, Static):
            return self.inputs.attribute(obj.obj, node.attr)
        if isinstance(obj, Array) and node.attr in recipes.METHODS:
            return Callee(partial(self.inline, recipes.METHODS[node.attr], obj))
        if is_complex(obj) and node.attr == "conjugate":
            return Callee(partial(complex_numbers.conjugate, self.ctx, obj))
        if isinstance(obj, Array | Scalar):
            return numpy_library.array_attribute(self.ctx, obj, node.attr)
        if isinstance(obj, Tuple):
            fields = ("real", "imag") if is_complex(obj) else getattr(obj.cls, "_fields", ())
            if node.attr in fields:
                return obj.items[fields.index(node.attr)]
            member = getattr(obj.cls, node.attr, None)
            if isinstance(member, property):
                return self.inline(member.fget, obj)
            if plain_function(inspect.getattr_static(obj.cls, node.attr, None)):
                return Callee(partial(self.inline, member, obj))
        self.ctx.fail(f"`.{node.attr}` is not supported on {describe(obj)}. Use a NumPy array")

    def _Call(self, node: ast.Call) -> Object:
        ctx = self.ctx
        name = ast.unparse(node.func)
        callee = self.evaluate(node.func)
        call = self._callable(name, callee)
        args = self._items(node.args)
        if callee == Static(np.where) and len(args) == 1:
            call = partial(self.inline, selections.nonzero)
        kwargs = {keyword.arg or "**": self.evaluate(keyword.value) for keyword in node.keywords}
        try:
            inspect.signature(call).bind(*args, **kwargs)
        except TypeError as error:
            ctx.fail(f"this form of `{name}` is not supported: {error}")
        ctx.call_sites.append(node)
        try:
            return call(*args, **kwargs)
        finally:
            ctx.call_sites.pop()

    def _callable(self, name: str, callee: Object) -> Callable[..., Object]:
        ctx = self.ctx
        if isinstance(callee, Callee):
            return callee.call
        if not isinstance(callee, Static):
            ctx.fail(f"{describe(callee)} cannot be called")
        function = callee.obj
        if isinstance(function, Hashable):
            function = recipes.FUNCTIONS.get(function, function)
        builtin = library.lookup(function) or getattr(function, "translate_call", None)
        if builtin:
            return partial(builtin, ctx)
        if (
            isinstance(function, type)
            and issubclass(function, tuple)
            and hasattr(function, "_fields")
        ):
            return partial(self._construct, function)
        module = (getattr(function, "__module__", None) or "").partition(".")[0]
        if plain_function(function) and module not in _LIBRARIES:
            return partial(self.inline, function)
        advice = next(
            (text for word, text in _ADVICE.items() if word in name), "Write it as a loop"
        )
        ctx.fail(f"`{name}` cannot be called in a task. {advice}")

    def _construct(self, cls: Any, /, *args: Object, **kwargs: Object) -> Object:
        try:
            fields = cls(*args, **kwargs)
        except TypeError as error:
            self.ctx.fail(str(error))
        items = (
            settle(self.ctx, item)
            if isinstance(item, Object)
            else self.inputs.global_object(name, item)
            for name, item in zip(cls._fields, fields, strict=True)
        )
        return Tuple(tuple(items), cls)
