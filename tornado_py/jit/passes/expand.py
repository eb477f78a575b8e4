"""Rewrites the operations that no target has as a single instruction."""

from __future__ import annotations

from tornado_py.jit.builder import Builder
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import (
    FALSE,
    FOREVER,
    MEMORY_OPS,
    ONE,
    ZERO,
    Address,
    Loop,
    Node,
    Value,
    constant,
)
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.lanes import Lanes, Step
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.passes.vector_math import has_vector_form, vector_form
from tornado_py.jit.program import Program
from tornado_py.jit.types import I16, meet


def expand_operations(program: Program, target: Target | None = None) -> Program:
    """With a CPU target this is the last pass, after which addresses cannot be analysed."""
    return _Expander(program, target).run()


class _Expander(Rewriter):
    def __init__(self, program: Program, target: Target | None) -> None:
        super().__init__(program)
        self._target = target
        if target:  # one element may now have several addresses
            self.b = Builder(program.aliasing, program.where, reuse_loads=False)
        self._lanes: Lanes | None = None

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        outer = self._lanes
        self._lanes = Lanes(loop) if loop.info.lanes else outer
        results = super().loop(loop, args)
        self._lanes = outer
        return results

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        b = self.b
        if node.op in MEMORY_OPS and self._target and len(Address.of(node).indices) > 1:
            return self._access(node, args)
        if node.op == "mod" and args[0].twin and self._lanes:
            return [_usually_small_modulus(b, args[0], *args[0].twin, args[1])]
        if node.op in ("floordiv", "mod"):
            divide = _float_divmod if node.result.type.is_float else _integer_divmod
            return [divide(b, *args)[node.op == "mod"]]
        if (
            node.op in OPS
            and OPS[node.op].libm
            and self._lanes
            and self._lanes.step(node.result) is None
        ):
            if self._target and has_vector_form(node, self._target):
                return [vector_form(b, node.op, args)]
        if node.op in ("lt", "le", "eq", "ne") and self._lanes and args[0].type.is_integer:
            args = _narrowed(b, args, [self._lanes.step(arg) for arg in node.args])
        return super().node(node, args)

    def _access(self, node: Node, args: list[Value]) -> list[Value]:
        """Sums the leading indices that all lanes share, so that loops need not repeat that."""
        b, old, new = self.b, Address.of(node), Address.of(node, args)
        shared = [
            axis
            for axis, pair in enumerate(zip(old.indices[:-1], old.strides, strict=False))
            if not self._lanes or all(self._lanes.step(value) == 0 for value in pair)
        ]
        row = ZERO
        for axis in shared:
            row = b.add(row, b.mul(new.indices[axis], new.strides[axis]))
        others = [axis for axis in range(len(new.indices)) if axis not in shared]
        parts = (
            (first, *(part[axis] for axis in others))
            for first, part in ((row, new.indices), (ONE, new.strides), (FOREVER, new.sizes))
        )
        address = Address(new.pointer, *parts)
        if node.op == "load":
            return [b.load(address, node.attr)]
        b.store(address, args[-1], node.attr)
        return []


def _narrowed(b: Builder, operands: list[Value], steps: list[Step]) -> list[Value]:
    """A threshold beyond a pixel's range compares as one just beyond it, which 16 bits hold."""
    if set(steps) != {None, 0}:
        return operands
    limit, (low, high) = operands[steps.index(0)], b.facts.range(operands[steps.index(None)])
    reach = meet((low - 1, high + 1), limit.type.range)
    if I16.holds(b.facts.range(limit)) or not I16.holds(reach):
        return operands
    least, most = (constant(end, limit.type) for end in reach)
    return [b.op("min", b.op("max", v, least), most) if v is limit else v for v in operands]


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


def _usually_small_modulus(b: Builder, x: Value, twin: Value, limit: int, y: Value) -> Value:
    """For `int(angle) % bins`, since lanes cannot divide in 64 bits."""
    is_large = b.op("le", constant(limit), b.op("abs", twin))
    (large,) = b.only_if(is_large, lambda: [_integer_divmod(b, x, y)[1]])
    return b.select(is_large, large, _integer_divmod(b, twin, y)[1])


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
