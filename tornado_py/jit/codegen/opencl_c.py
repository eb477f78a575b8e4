"""Prints an offloaded block as an OpenCL C 1.2 kernel.

The kernel takes a buffer for each captured pointer, then `in`, `status` and `out`. `in` has a word
for each captured value, which for a pointer is its offset into the buffer, in elements. `out` gets
what the block yields: one set of words, or for a reduction one for each work-group.
A reduction also takes `shared`, with a set of words for each item of a group.
"""

from __future__ import annotations

import enum
import math
from collections import Counter
from collections.abc import Callable

from tornado_py.jit.codegen.widths import storage_type, working_type
from tornado_py.jit.ir import FALSE, Address, Block, Loop, Node, Site, Value
from tornado_py.jit.ops import DIVISIONS, OPS, lowering
from tornado_py.jit.types import BOOL, I32, I64, U32, U64, Type

KERNEL_NAME = "task"
STATUS_HEADER = 3  # words: the site that failed and its two numbers; then a flag for each site
_INTEGER_NAMES = {8: "char", 16: "short", 32: "int", 64: "long"}
_OVERFLOWING = frozenset({"add", "sub", "mul", "neg", "shl"})
_NATIVE_ATOMICS = frozenset({"add", "min", "max", "and", "or", "xor"})
# PoCL does not inline its library, and a call in a loop spills every register.
_INSTRUCTION_MACRO = """#ifdef POCL_DEVICE_ADDRESS_BITS
#define INSTRUCTION(name, suffix) __builtin_##name##suffix
#else
#define INSTRUCTION(name, suffix) name
#endif"""


def _name(type: Type) -> str:
    if type.element:
        return f"__global {_in_memory(type.element)} *"
    if type.is_float:
        return "float" if type.bits == 32 else "double"
    return "bool" if type is BOOL else "u" * (type.kind == "u") + _INTEGER_NAMES[type.bits]


def _in_memory(type: Type) -> str:
    return "uchar" if type is BOOL else _name(type)


def _literal(number: float, type: Type) -> str:
    if not type.is_float:
        fits = I32.holds((int(number),) * 2) and number != I32.range[0]
        return f"({_name(type)})({number if fits else f'{number % 2**64}UL'})"
    if math.isfinite(number):
        return f"({number.hex()}{'f' * (type.bits == 32)})"
    return f"({_name(type)})({'NAN' if math.isnan(number) else '-' * (number < 0) + 'INFINITY'})"


def _word(type: Type, array: str, index: object, space: str) -> str:
    return f"*({space} {_in_memory(type)} *)({array} + {index})"


class Grid(enum.Enum):
    """How the work items relate to the iterations."""

    COVERING = "one each, and some items are spare"
    EXACT = "one each, with none to spare; drivers for CPUs vectorise only this"
    STRIDED = "every n-th, so that a grid of one runs them in order"


class KernelText:
    """The text of one kernel, and the extensions that it needs."""

    def __init__(self, node: Node, site_number: Callable[[Site], int], grid: Grid) -> None:
        self._site_number = site_number
        self._grid = grid
        self._lines: list[str] = []
        self._depth = 1
        self._names: dict[Value, str] = {}
        self._count = 0
        self.extensions: dict[str, Node] = {}  # each with the first node that needs it
        self._node = node
        body = node.blocks[0]
        self._uses = Counter(body.uses())
        parameters = []
        for word, value in enumerate(body.captures()):
            if value.type.element:
                parameters.append(f"{_name(value.type)}buffer{word}")
                self._define(value, f"buffer{word} + in[{word}]")
            else:
                self._define(value, _word(value.type, "in", word, "__constant"))
        parameters += [
            "__constant long *restrict in",
            "__global long *status",
            "__global long *out",
        ]
        parameters += ["__local long *shared"] * bool(node.attr.reductions)
        results = [self._variable(value.type, "0") for value in body.yields]
        self._block(body)
        for result, value in zip(results, body.yields, strict=True):
            self._line(f"{result} = {self._get(value)};")
        self._line("finished:;")
        self._deliver(results, [value.type for value in body.yields], node.attr.reductions)
        pragmas = [f"#pragma OPENCL EXTENSION {name} : enable" for name in self.extensions]
        header = f"__kernel void {KERNEL_NAME}({', '.join(parameters)})"
        macros = [_INSTRUCTION_MACRO] * any("INSTRUCTION" in line for line in self._lines)
        self.text = "\n".join([*pragmas, *macros, header, "{", *self._lines, "}\n"])

    def _line(self, text: str) -> None:
        self._depth -= text.startswith("}")
        self._lines.append("    " * self._depth + text)
        self._depth += text.endswith("{")

    def _type(self, type: Type) -> str:
        if (type.element or type).is_float and (type.element or type).bits == 64:
            self.extensions.setdefault("cl_khr_fp64", self._node)
        return _name(type)

    def _variable(self, type: Type, initial: str) -> str:
        self._count += 1
        self._line(f"{self._type(type)} v{self._count} = {initial};")
        return f"v{self._count}"

    def _define(self, value: Value, expression: str) -> None:
        self._names[value] = self._variable(storage_type(value, 32), expression)

    def _get(self, value: Value, type: Type | None = None) -> str:
        type = type or value.type
        if value.const is not None:
            self._type(type)
            return _literal(value.const, type)
        name = self._names[value]
        return name if storage_type(value, 32) is type else f"({self._type(type)}){name}"

    def _compute(self, op: str, type: Type, operands: list[str]) -> str:
        if type.is_integer and op in _OVERFLOWING:  # signed overflow is undefined in C
            unsigned = _name(U64 if type.bits == 64 else U32)
            operands = [f"({unsigned}){operand}" for operand in operands]
        return self._apply(op, type, operands)

    def _apply(self, op: str, type: Type, operands: list[str]) -> str:
        return lowering(OPS[op].c, type.kind).format(
            *operands, T=_name(type), F="f" * (type.bits == 32)
        )

    def _operation(self, node: Node) -> str:
        type, result = working_type(node, 32), node.result
        operands = [self._get(arg, BOOL if arg.type is BOOL else type) for arg in node.args]
        if node.op in ("add", "sub") and type.is_float:
            operands = list(map(self._fusable, node.args))
        if node.op == "bitcast":
            return f"as_{_name(result.type)}({operands[0]})"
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
        return f"({_name(type)})({text})" if type.is_integer and not OPS[node.op].compares else text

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
                self._count += 1
                name = self._names[node.result] = f"v{self._count}"
                self._type(node.result.type)
                self._line(
                    f"{_in_memory(node.result.type.element)} {name}[{max(node.args[0].const, 1)}];"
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
        private = node.args[0].op == "alloc" and node.args[0].node and node.args[0].node.attr
        if not node.attr.atomic or private:
            self._line(f"{element} = {self._compute(op, type, [element, value]) if op else value};")
        elif type.is_integer and type.bits == 32 and op in _NATIVE_ATOMICS:
            self._line(f"atomic_{op}(&{element}, {value});")
        else:
            bits, swap = (I32, "atomic_cmpxchg") if type.bits == 32 else (I64, "atom_cmpxchg")
            if bits is I64:
                self.extensions.setdefault("cl_khr_int64_base_atomics", node)
            word = _name(bits)
            seen, expected = self._variable(bits, "0"), self._variable(bits, "0")
            self._line("do {")
            self._line(f"{expected} = {seen};")
            new = self._variable(
                type, self._compute(op, type, [f"as_{_name(type)}({expected})", value])
            )
            self._line(
                f"{seen} = {swap}((__global {word} *)&{element}, {expected}, as_{word}({new}));"
            )
            self._line(f"}} while ({seen} != {expected});")

    def _check(self, node: Node) -> None:
        site = node.attr
        if site.error is None:
            return
        number = self._site_number(site)
        self._line(f"if (!{self._get(node.args[0])}) {{")
        if site.is_warning:
            self._line(f"atomic_or((__global int *)(status + {STATUS_HEADER + number}), 1);")
        else:
            self._line(f"if (atomic_cmpxchg((__global int *)status, 0, {number + 1}) == 0) {{")
            for word, value in enumerate(node.args[1:], 1):
                self._line(f"status[{word}] = {self._get(value)};")
            self._line("}")
            self._line("goto finished;")
        self._line("}")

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
        self._count += 1
        counter, axis = f"v{self._count}", loop.info.axis
        first, test = self._get(loop.start, type), f"{counter} < {self._get(loop.stop, type)}"
        if axis is not None:
            first += f" + ({_name(type)})get_global_id({axis})"
        if loop.info.kind == "while":
            self._line("for (;;) {")
        elif axis is None or self._grid is Grid.STRIDED:
            step = 1 if axis is None else f"({_name(type)})get_global_size({axis})"
            self._line(f"for ({_name(type)} {counter} = {first}; {test}; {counter} += {step}) {{")
        else:
            self._line(f"{_name(type)} {counter} = {first};")
            self._line("{" if self._grid is Grid.EXACT else f"if ({test}) {{")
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
        self._line("}")

    def _deliver(self, results: list[str], types: list[Type], ops: tuple[str, ...]) -> None:
        if not ops:
            for word, (result, type) in enumerate(zip(results, types, strict=True)):
                self._line(f"{_word(type, 'out', word, '__global')} = {result};")
            return
        for name, place, size in (
            ("item", "local_id", "local_size"),
            ("group", "group_id", "num_groups"),
        ):
            rows = f"get_{place}(2) * get_{size}(1) + get_{place}(1)"
            self._line(f"int {name} = ({rows}) * get_{size}(0) + get_{place}(0);")
        self._line("int items = get_local_size(0) * get_local_size(1) * get_local_size(2);")
        for word, (result, type) in enumerate(zip(results, types, strict=True)):
            self._line(f"{_word(type, 'shared', f'{word} * items + item', '__local')} = {result};")
        # One barrier for all: some compilers take time exponential in their number.
        self._line("barrier(CLK_LOCAL_MEM_FENCE);")
        for word, (result, type, op) in enumerate(zip(results, types, ops, strict=True)):
            self._line(f"if (item == {word} % items) {{")
            self._line(f"{result} = {_word(type, 'shared', f'{word} * items', '__local')};")
            self._line("for (int other = 1; other < items; other++) {")
            part = self._variable(type, _word(type, "shared", f"{word} * items + other", "__local"))
            self._line(f"{result} = {self._compute(op, type, [result, part])};")
            self._line("}")
            place = _word(type, "out", f"group * {len(ops)} + {word}", "__global")
            self._line(f"{place} = {result};")
            self._line("}")
