"""Rewrites the operations that no target has as a single instruction."""

from __future__ import annotations

from tornado_py.jit.builder import Builder
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import FALSE, Loop, Node, Value, constant
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.lanes import Lanes
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.passes.vector_math import has_vector_form, vector_form
from tornado_py.jit.program import Program


def expand_operations(program: Program, target: Target) -> Program:
    return _Expander(program, target).run()


class _Expander(Rewriter):
    def __init__(self, program: Program, target: Target) -> None:
        super().__init__(program)
        self._target = target
        self._lanes: Lanes | None = None

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        outer = self._lanes
        self._lanes = Lanes(loop) if loop.info.lanes else outer
        results = super().loop(loop, args)
        self._lanes = outer
        return results

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        b = self.b
        if node.op in ("floordiv", "mod"):
            divide = _float_divmod if node.result.type.is_float else _integer_divmod
            return [divide(b, *args)[node.op == "mod"]]
        if (
            node.op in OPS
            and OPS[node.op].libm
            and self._lanes
            and self._lanes.step(node.result) is None
        ):
            if has_vector_form(node, self._target):
                return [vector_form(b, node.op, args)]
        return super().node(node, args)


def _integer_divmod(b: Builder, x: Value, y: Value) -> tuple[Value, Value]:
    type, y = x.type, b.sharpen(y)
    zero = constant(0, type)
    if y.const and y.const > 0 and y.const & (y.const - 1) == 0:
        shift = constant(y.const.bit_length() - 1, type)
        return b.op("shr", x, shift), b.op("and", x, constant(y.const - 1, type))
    by_zero = b.op("eq", y, zero)
    by_minus_one = b.op("eq", y, constant(-1, type)) if type.kind == "i" else FALSE
    whole, rest = b.op("quotient", x, y), b.op("remainder", x, y)
    opposite = b.op("xor", b.op("lt", rest, zero), b.op("lt", y, zero))
    adjust = b.op("and", b.op("ne", rest, zero), opposite)
    whole = b.select(by_minus_one, b.op("neg", x), b.op("sub", whole, b.cast(adjust, type)))
    return b.select(by_zero, zero, whole), b.select(adjust, b.add(rest, y), rest)


def _float_divmod(b: Builder, x: Value, y: Value) -> tuple[Value, Value]:
    """As CPython and NumPy compute it, signed zeros included."""
    zero, half, one = (constant(number, x.type) for number in (0, 0.5, 1))
    rest, ratio = b.op("fmod", x, y), b.op("div", x, y)
    whole = b.op("div", b.op("sub", x, rest), y)
    exact = b.op("eq", rest, zero)
    opposite = b.op("xor", b.op("lt", y, zero), b.op("lt", rest, zero))
    adjust = b.op("and", b.op("not", exact), opposite)
    rest = b.select(exact, b.op("copysign", zero, y), b.select(adjust, b.add(rest, y), rest))
    whole = b.select(adjust, b.op("sub", whole, one), whole)
    floor = b.op("floor", whole)
    floor = b.select(b.op("lt", half, b.op("sub", whole, floor)), b.add(floor, one), floor)
    whole = b.select(b.op("eq", whole, zero), b.op("copysign", zero, ratio), floor)
    return b.select(b.op("eq", y, zero), ratio, whole), rest
