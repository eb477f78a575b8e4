"""Prints IR as statements in the C of GPUs."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter

from tornado_py.jit.codegen.c_dialects import Dialect
from tornado_py.jit.codegen.widths import storage_type, working_type
from tornado_py.jit.ir import FALSE, Address, Block, Loop, Node, Value
from tornado_py.jit.ops import DIVISIONS, OPS, lowering
from tornado_py.jit.passes.grids import is_private
from tornado_py.jit.types import BOOL, F32, I32, I64, U32, U64, Type

_INTEGER_NAMES = {8: "char", 16: "short", 32: "int", 64: "long"}
_OVERFLOWING = frozenset({"add", "sub", "mul", "neg", "shl"})
# A GPU's atomic addition flushes subnormal numbers, which cannot matter next to this.
_SURELY_NORMAL = 2.0**-100


def type_name(type: Type) -> str:
    if type.element:
        return f"__global {in_memory(type.element)} *"
    if type.is_float:
        return "float" if type.bits == 32 else "double"
    return "bool" if type is BOOL else "u" * (type.kind == "u") + _INTEGER_NAMES[type.bits]


def in_memory(type: Type) -> str:
    return "uchar" if type is BOOL else type_name(type)


def literal(number: float, type: Type) -> str:
    if not type.is_float:
        fits = I32.holds((int(number),) * 2) and number != I32.range[0]
        return f"({type_name(type)})({number if fits else f'{number % 2**64}UL'})"
    if math.isfinite(number):
        return f"({number.hex()}{'f' * (type.bits == 32)})"
    return (
        f"({type_name(type)})({'NAN' if math.isnan(number) else '-' * (number < 0) + 'INFINITY'})"
    )


class StatementPrinter(ABC):
    def __init__(self, node: Node, dialect: Dialect) -> None:
        self._dialect = dialect
        self._lines: list[str] = []
        self._depth = 1
        self._names: dict[Value, str] = {}
        self._binned: dict[Value, str] = {}  # pointers to a group's own copy, and the real ones
        self._count = 0
        self.extensions: dict[str, Node] = {}  # of OpenCL, each with the first node that needs it
        self._node = node
        self._uses = Counter(Block(nodes=[node]).uses())

    @abstractmethod
    def _check(self, node: Node) -> None: ...

    def _line(self, text: str) -> None:
        self._depth -= text.startswith("}")
        self._lines.append("    " * self._depth + text)
        self._depth += text.endswith("{")

    def _type(self, type: Type) -> str:
        if (type.element or type).is_float and (type.element or type).bits == 64:
            self.extensions.setdefault("cl_khr_fp64", self._node)
        return type_name(type)

    def _fresh(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def _variable(self, type: Type, initial: str) -> str:
        name = self._fresh()
        self._line(f"{self._type(type)} {name} = {initial};")
        return name

    def _define(self, value: Value, expression: str) -> None:
        self._names[value] = self._variable(storage_type(value, 32), expression)

    def _get(self, value: Value, type: Type | None = None) -> str:
        type = type or value.type
        if value.const is not None:
            self._type(type)
            return literal(value.const, type)
        name = self._names[value]
        return name if storage_type(value, 32) is type else f"({self._type(type)}){name}"

    def _compute(self, op: str, type: Type, operands: list[str]) -> str:
        if type.is_integer and op in _OVERFLOWING:  # signed overflow is undefined in C
            unsigned = type_name(U64 if type.bits == 64 else U32)
            operands = [f"({unsigned}){operand}" for operand in operands]
        return self._apply(op, type, operands)

    def _apply(self, op: str, type: Type, operands: list[str]) -> str:
        return lowering(OPS[op].c, type.kind).format(
            *operands, T=type_name(type), F="f" * (type.bits == 32)
        )

    def _operation(self, node: Node) -> str:
        type, result = working_type(node, 32), node.result
        operands = [self._get(arg, BOOL if arg.type is BOOL else type) for arg in node.args]
        if node.op in ("add", "sub") and type.is_float:
            operands = list(map(self._fusable, node.args))
        if node.op == "bitcast":
            return f"as_{type_name(result.type)}({operands[0]})"
        if node.op in ("cast", "small_int"):
            target = self._type(storage_type(result, 32))
            # Unlike a cast, a conversion is defined for floats that do not fit.
            return (
                f"convert_{target}({operands[0]})" if type.is_float else f"({target}){operands[0]}"
            )
        if node.op in DIVISIONS and node.args[1].const in (None, 0, -1):
            traps = f"{operands[1]} == 0" + f" || {operands[1]} == -1" * (type.kind == "i")
            operands[1] = self._variable(type, f"{traps} ? 1 : {operands[1]}")
        safe = result.exact and all(map(type.holds, node.ranges)) and node.op != "shl"
        text = (self._apply if safe else self._compute)(node.op, type, operands)
        return (
            f"({type_name(type)})({text})"
            if type.is_integer and not OPS[node.op].compares
            else text
        )

    def _fusable(self, value: Value) -> str:
        """Compilers fuse a product with a sum only within one expression."""
        if value.op == "mul" and self._uses[value] == 1 and value.block is self._node.result.block:
            return f"{self._get(value.args[0])} * {self._get(value.args[1])}"
        return self._get(value)

    def _element(self, address: Address) -> str:
        type = I32 if I32.holds(address.pointer.range) else I64
        terms = [
            self._get(index, type) + (f" * {self._get(stride, type)}" if stride.const != 1 else "")
            for index, stride in zip(address.indices, address.strides, strict=True)
        ]
        return f"{self._get(address.pointer)}[{' + '.join(terms) or 0}]"

    def _block(self, block: Block) -> None:
        for node in block.nodes:
            self._node = node
            if node.op in OPS:
                self._define(node.result, self._operation(node))
            elif node.op == "load":
                self._define(node.result, self._element(Address.of(node)))
            elif node.op == "alloc":
                assert node.result.type.element
                name = self._names[node.result] = self._fresh()
                self._type(node.result.type)
                self._line(
                    f"{in_memory(node.result.type.element)} {name}[{max(node.args[0].const, 1)}];"
                )
            elif node.op == "check":
                self._check(node)
            elif node.op == "if":
                self._branches(node)
            elif node.op == "loop":
                self._loop(Loop(node))
            else:
                self._store(node)

    def _store(self, node: Node) -> None:
        op, type = node.attr.op, node.args[-1].type
        element, value = self._element(Address.of(node)), self._get(node.args[-1])
        if not node.attr.atomic or is_private(node.args[0]):
            self._line(f"{element} = {self._compute(op, type, [element, value]) if op else value};")
        else:
            space = "__local" if node.args[0] in self._binned else "__global"
            self._atomically(op, type, space, element, value)

    def _atomically(self, op: str, type: Type, space: str, element: str, value: str) -> None:
        prefix = "atomic" if type.bits == 32 else "atom"
        if type.bits == 64:
            self.extensions.setdefault("cl_khr_int64_base_atomics", self._node)
        bits = type_name(U32 if type.bits == 32 else U64)
        place = f"({space} {bits} *)&{element}"
        if (op, type) not in self._dialect.atomics:
            return self._swap_in(prefix, op, type, place, value)
        word = type_name(U64 if type is I64 and op not in ("min", "max") else type)
        native = f"{prefix}_{op}(({space} {word} *)&{element}, ({word}){value});"
        if type is not F32:
            return self._line(native)
        self._line(f"if (fabs({value}) >= {literal(_SURELY_NORMAL, F32)}) {{")
        self._line(native)
        self._line("} else {")
        self._swap_in(prefix, op, type, place, value)
        self._line("}")

    def _swap_in(self, prefix: str, op: str, type: Type, place: str, value: str) -> None:
        bits = U32 if type.bits == 32 else U64
        word = type_name(bits)
        seen, expected = self._variable(bits, "0"), self._variable(bits, "0")
        self._line("do {")
        self._line(f"{expected} = {seen};")
        old = f"as_{type_name(type)}({expected})"
        new = self._variable(type, self._compute(op, type, [old, value]))
        self._line(f"{seen} = {prefix}_cmpxchg({place}, {expected}, as_{word}({new}));")
        self._line(f"}} while ({seen} != {expected});")

    def _assign(self, targets: list[Value], values: list[Value]) -> None:
        for target, value in zip(targets, values, strict=True):
            self._line(f"{self._names[target]} = {self._get(value, storage_type(target, 32))};")

    def _branches(self, node: Node) -> None:
        for result in node.results:
            self._define(result, "0")
        for opening, block in zip(
            (f"if ({self._get(node.args[0])}) {{", "} else {"), node.blocks, strict=True
        ):
            self._line(opening)
            self._block(block)
            self._assign(node.results, block.yields)
        self._line("}")

    def _loop(self, loop: Loop) -> None:
        for final, value in zip(loop.final, loop.initial, strict=True):
            self._define(final, self._get(value, storage_type(final, 32)))
        for result in loop.exit_results:
            self._define(result, "0")
        ranges = loop.node.ranges[:2]
        type = I32 if all(abs(limit) < 2**30 for pair in ranges for limit in pair) else I64
        self._iterate(loop, type)

    def _iterate(self, loop: Loop, type: Type) -> None:
        self._counted(loop, type, self._get(loop.start, type), "1")

    def _counted(self, loop: Loop, type: Type, first: str, step: str) -> None:
        counter = self._fresh()
        test = f"{counter} < {self._get(loop.stop, type)}"
        head = f"{type_name(type)} {counter} = {first}; {test}; {counter} += {step}"
        self._line("for (;;) {" if loop.info.kind == "while" else f"for ({head}) {{")
        self._iteration(loop, counter)
        self._line("}")

    def _iteration(self, loop: Loop, counter: str) -> None:
        if loop.info.kind != "while":
            self._define(loop.counter, counter)
        for carried, final in zip(loop.carried, loop.final, strict=True):
            self._define(carried, self._names[final])
        self._block(loop.body)
        if loop.leave is not FALSE:
            self._line(f"if ({self._get(loop.leave)}) {{")
            self._assign(loop.exit_results, loop.exits)
            self._line("break;")
            self._line("}")
        self._assign(loop.final, loop.next)
