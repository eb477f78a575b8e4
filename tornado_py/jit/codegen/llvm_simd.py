"""SIMD values and masks in LLVM.

A uniform or linear value is held as the scalar of lane 0, and spread out when needed. A varying
integer is held in the narrowest type that fits it. Without mask registers, a varying bool is a lane
of all ones or all zeros, which the blend instructions take as it is.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from tornado_py.jit.codegen.llvm_scalar import ScalarPrinter
from tornado_py.jit.codegen.llvm_text import literal, scalar_type, suffix
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.codegen.widths import storage_type, working_type
from tornado_py.jit.ir import Block, Loop, Node, Value
from tornado_py.jit.ops import DIVISIONS, OPS
from tornado_py.jit.passes.lanes import Lanes
from tornado_py.jit.types import BOOL, F64, I32, I64, Type

_RING_OPS = frozenset({"add", "sub", "mul", "and", "or", "xor"})
_AS_QUICK_IN_64_BITS = frozenset({"add", "sub", "and", "or", "xor", "eq", "ne", "lt", "le"})
_NARROWED_DEPTH = 4


@dataclass(frozen=True)
class Vector:
    text: str
    type: Type


class Simd:
    def __init__(self, scalar: ScalarPrinter, loop: Loop, target: Target) -> None:
        self.scalar, self.f = scalar, scalar.f
        self.lanes = Lanes(loop)
        self.width = loop.info.lanes
        self.target, self.register_bits = target, target.vector_bits
        self.conditions = f"<{self.width} x i1>"
        self._mask_bits = 1 if target.has_mask_registers else loop.info.lane_bits
        self._mask_lane = f"i{self._mask_bits}"
        self._least_bits = min(loop.info.lane_bits, 32)
        self.vectors: dict[Value, Vector] = {}
        self.postponed: set[Value] = set()  # computed anew wherever they are used
        self._loops: list[tuple[Block, list[str], dict[tuple[Value, Type], str]]] = []
        self.mask: str | None = None  # None while all lanes are on; never all off near memory

    def type(self, type: Type) -> str:
        return f"<{self.width} x {self._mask_lane if type is BOOL else scalar_type(type)}>"

    def storage(self, value: Value) -> Type:
        return storage_type(value, self._least_bits)

    def constant(self, number: float, type: Type) -> str:
        if type is BOOL:
            return f"splat ({self._mask_lane} {-int(number)})"
        return f"splat ({scalar_type(type)} {literal(number, type)})"

    def ramp(self, type: Type, step: int = 1) -> str:
        items = (f"{scalar_type(type)} {literal(lane * step, type)}" for lane in range(self.width))
        return f"<{', '.join(items)}>"

    def shuffle(self, type: str, value: str, picks: list[int], other: str = "poison") -> str:
        indices = ", ".join(f"i32 {pick}" for pick in picks)
        return self.f.let(
            f"shufflevector {type} {value}, {type} {other}, <{len(picks)} x i32> <{indices}>"
        )

    def spread(self, scalar: str, type: Type) -> str:
        f, text = self.f, self.type(type)
        lane = self._mask_lane if type is BOOL else scalar_type(type)
        if type is BOOL and lane != "i1":
            scalar = f.let(f"sext i1 {scalar} to {lane}")
        one = f.let(f"insertelement {text} poison, {lane} {scalar}, i32 0")
        return f.let(
            f"shufflevector {text} {one}, {text} poison, <{self.width} x i32> zeroinitializer"
        )

    def get(self, value: Value, type: Type | None = None) -> str:
        """The value in all lanes, as a type of its own kind that is wide enough here."""
        type, step = type or value.type, self.lanes.step(value)
        if value.const is not None:
            return self.constant(value.const, type)
        if step is None:
            if type.is_integer and type.bits <= 32 and self._is_wide_for_nothing(value):
                return self._low_half(cast(Node, value.node), type)
            vector = self.vectors.get(value) or self.operation(cast(Node, value.node))
            return self.f.convert(vector.text, vector.type, type, self.width)
        for body, gap, spread in self._loops:
            if not body.defines(value):
                if (value, type) not in spread:
                    with self.f.filling(gap):
                        spread[value, type] = self._linear(value, type, step)
                return spread[value, type]
        return self._linear(value, type, step)

    @contextmanager
    def looping(self, loop: Loop) -> Iterator[str]:
        """An endless loop, before which values from outside are spread. LLVM would not do that."""
        self._loops.append((loop.body, self.f.gap(), {}))
        with self.f.repeat() as done:
            yield done
        self._loops.pop()

    def _linear(self, value: Value, type: Type, step: int) -> str:
        first = self.spread(self.f.convert(self.scalar[value], value.type, type), type)
        return (
            self.f.let(f"add {self.type(type)} {first}, {self.ramp(type, step)}") if step else first
        )

    def _is_wide_for_nothing(self, value: Value, depth: int = _NARROWED_DEPTH) -> bool:
        """Whether its low bits follow from operands that are narrow already, as in `x * a & m`."""
        if value.op not in _RING_OPS or self.storage(value).bits < 64 or not depth:
            return False
        return all(
            self.lanes.step(arg) is not None
            or self.storage(arg).bits < 64
            or self._is_wide_for_nothing(arg, depth - 1)
            for arg in value.args
        )

    def _low_half(self, node: Node, type: Type) -> str:
        return self.compute(node.op, type, [self.get(arg, type) for arg in node.args])

    # Masks

    def to_conditions(self, mask: str) -> str:
        if self._mask_lane == "i1":
            return mask
        return self.f.let(f"icmp slt {self.type(BOOL)} {mask}, zeroinitializer")

    def to_mask(self, conditions: str) -> str:
        if self._mask_lane == "i1":
            return conditions
        return self.f.let(f"sext {self.conditions} {conditions} to {self.type(BOOL)}")

    def invert(self, mask: str) -> str:
        return self.compute("not", BOOL, [mask])

    def active(self, mask: str) -> str:
        return self.compute("and", BOOL, [self.mask, mask]) if self.mask else mask

    def bits(self, mask: str) -> str:
        return self.f.let(f"bitcast {self.conditions} {self.to_conditions(mask)} to i{self.width}")

    def any(self, mask: str) -> str:
        f, lanes, lane = self.f, self.width, self._mask_lane
        if lane != "i1":  # registers are joined first, where LLVM would pack them together
            while lanes * self._mask_bits > self.register_bits:
                whole, lanes = f"<{lanes} x {lane}>", lanes // 2
                low, high = (self.shuffle(whole, mask, [*range(k, k + lanes)]) for k in (0, lanes))
                mask = f.let(f"or <{lanes} x {lane}> {low}, {high}")
            if lane == "i16":  # x86 collects the signs of bytes, but not of words
                mask = f.let(f"bitcast <{lanes} x i16> {mask} to <{2 * lanes} x i8>")
                lanes, lane = 2 * lanes, "i8"
            mask = f.let(f"icmp slt <{lanes} x {lane}> {mask}, zeroinitializer")
        return f.let(f"call i1 @llvm.vector.reduce.or.v{lanes}i1(<{lanes} x i1> {mask})")

    def blend(self, mask: str | None, type: Type, new: str, old: str) -> str:
        return self.compute("select", type, [mask, new, old]) if mask else new

    @contextmanager
    def masked(self, mask: str | None) -> Iterator[None]:
        outer, self.mask = self.mask, mask
        yield
        self.mask = outer

    def first_lane(self, bits: str) -> str:
        count = self.f.let(
            f"call i{self.width} @llvm.cttz.i{self.width}(i{self.width} {bits}, i1 true)"
        )
        return count if self.width == 64 else self.f.let(f"zext i{self.width} {count} to i64")

    @contextmanager
    def each_active_lane(self) -> Iterator[str]:
        f, text = self.f, f"i{self.width}"
        left = f.slot(text)
        f.store(text, self.bits(self.mask) if self.mask else "-1", left)
        with f.repeat() as done:
            bits = f.load(text, left)
            f.leave_if(f.let(f"icmp eq {text} {bits}, 0"), done)
            yield self.first_lane(bits)
            f.store(text, f.let(f"and {text} {bits}, {f.let(f'add {text} {bits}, -1')}"), left)

    def spill(self, text: str, vector: str) -> str:
        slot = self.f.slot(text)
        self.f.store(text, vector, slot)
        return slot

    def lane_of(self, slot: str, lane_type: str, lane: str) -> str:
        return self.f.load(lane_type, self.f.offset(lane_type, slot, lane))

    # Arithmetic

    def compute(self, op: str, type: Type, operands: list[str]) -> str:
        if op == "select":
            operands = [self.to_conditions(operands[0]), *operands[1:]]
        result = self.f.apply(
            op,
            type.kind,
            operands,
            T=self.type(type),
            S=f"v{self.width}{suffix(type)}",
            B=self.conditions,
            true=self.constant(1, BOOL),
        )
        return self.to_mask(result) if OPS[op].compares else result

    def operation(self, node: Node) -> Vector:
        type, result = working_type(node, self._least_bits), node.result
        if node.op in ("cast", "small_int"):
            return self._conversion(node, type)
        if self._stays_wide(node):
            type = node.args[0].type
        operands = [self.get(arg, BOOL if arg.type is BOOL else type) for arg in node.args]
        if node.op == "bitcast":
            text = self.f.let(
                f"bitcast {self.type(type)} {operands[0]} to {self.type(result.type)}"
            )
            return Vector(text, result.type)
        if OPS[node.op].libm:
            return Vector(self._lane_by_lane(node.op, type, operands), type)
        if node.op in DIVISIONS and (node.args[1].const in (None, 0, -1) or type is I64):
            return Vector(self._divide(node.op, type, *operands), type)
        return Vector(
            self.compute(node.op, type, operands), BOOL if OPS[node.op].compares else type
        )

    def _stays_wide(self, node: Node) -> bool:
        """Among 64-bit masks and operands, narrowing would only add shuffles."""
        held = (self.vectors.get(arg) for arg in node.args if self.lanes.step(arg) is None)
        return (
            self._mask_lane == "i64"
            and node.op in _AS_QUICK_IN_64_BITS
            and all(vector and vector.type.bits == 64 for vector in held)
        )

    def _conversion(self, node: Node, source: Type) -> Vector:
        value, target = node.args[0], self.storage(node.result)
        if value.type.is_integer and target.is_integer:
            held = self.vectors.get(value)
            if held and node.result.exact and held.type.bits <= target.bits:
                return held
            return Vector(self.get(value, target), target)
        if value.type is BOOL:
            one, zero = self.constant(1, target), self.constant(0, target)
            return Vector(self.compute("select", target, [self.get(value), one, zero]), target)
        if source.is_integer and source.bits < 32:
            source = I32
        return Vector(self.f.convert(self.get(value, source), source, target, self.width), target)

    def _lane_by_lane(self, op: str, type: Type, operands: list[str]) -> str:
        f, text, lane_type = self.f, self.type(type), scalar_type(type)
        slots = [self.spill(text, operand) for operand in operands]
        with self.each_active_lane() as lane:
            value = self.scalar.compute(
                op, type, [self.lane_of(slot, lane_type, lane) for slot in slots]
            )
            f.store(lane_type, value, f.offset(lane_type, slots[0], lane))
        return f.load(text, slots[0])

    def _divide(self, op: str, type: Type, x: str, y: str) -> str:
        f, width = self.f, self.width
        y = f.safe_divisor(y, type, self.type(type), self.conditions, self.constant(1, type))
        if type is not I64:
            divide = self._divide_as_floats if I32.holds(type.range) else self.compute
            return divide(op, type, [x, y])
        halves = [f.convert(operand, I64, I32, width) for operand in (x, y)]
        losses = [
            self.compute("ne", I64, [whole, f.convert(half, I32, I64, width)])
            for whole, half in zip((x, y), halves, strict=True)
        ]
        result = f.slot(self.type(I64))
        for is_large in f.either(self.any(self.active(self.compute("or", BOOL, losses)))):
            if is_large:
                value = self.compute(op, I64, [x, y])
            else:
                value = f.convert(self._divide_as_floats(op, I32, halves), I32, I64, width)
            f.store(self.type(I64), value, result)
        return f.load(self.type(I64), result)

    def _divide_as_floats(self, op: str, type: Type, operands: list[str]) -> str:
        """There is no SIMD integer division, but a float64 one is exact for 32-bit operands."""
        f, width, (x, y) = self.f, self.width, operands
        real = (f.convert(operand, type, F64, width) for operand in (x, y))
        ratio = f.let("fdiv {} {}, {}".format(self.type(F64), *real))
        whole = f.convert(f.convert(ratio, F64, I32, width), I32, type, width)
        return (
            whole
            if op == "quotient"
            else self.compute("sub", type, [x, self.compute("mul", type, [whole, y])])
        )

    def reduce(self, op: str, vector: Vector) -> str:
        """Combines the lanes pairwise, in a fixed order."""
        text, type, reach = vector.text, vector.type, self.width // 2
        while reach:
            picks = [lane ^ reach for lane in range(self.width)]
            text = self.compute(op, type, [text, self.shuffle(self.type(type), text, picks)])
            reach //= 2
        if type is BOOL:
            return self.f.let(f"extractelement {self.conditions} {self.to_conditions(text)}, i32 0")
        return self.f.let(f"extractelement {self.type(type)} {text}, i32 0")

    def number_at(self, value: Value, lane: str) -> str:
        return self.f.let(f"extractelement {self.type(I64)} {self.get(value)}, i64 {lane}")
