"""Writes the text of one LLVM function."""

from __future__ import annotations

import itertools
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from tornado_py.jit.ir import Value
from tornado_py.jit.ops import OPS, lowering
from tornado_py.jit.types import BOOL, Type

UNLIKELY = '!prof !{!"branch_weights", i32 1, i32 100000}'
# A short loop that straddles two cache lines can take twice as long.
ALIGNED_LOOP = '!0 = distinct !{!0, !{!"llvm.loop.align", i32 64}}'
_CALL = re.compile(r"call (.+?) (@[\w.]+)\((.*)\)")


def scalar_type(type: Type) -> str:
    if type.is_float:
        return "float" if type.bits == 32 else "double"
    return {"b": "i1", "p": "ptr"}.get(type.kind, f"i{type.bits}")


def memory_type(type: Type) -> str:
    return "i8" if type is BOOL else scalar_type(type)


def suffix(type: Type) -> str:
    return f"{'f' if type.is_float else 'i'}{type.bits}"


def literal(number: float, type: Type) -> str:
    if type.is_float:
        return "0x" + struct.pack(">d", number).hex()
    if type.kind in "bp":
        return "null" if type.kind == "p" else "true" if number else "false"
    half = 2 ** (type.bits - 1)
    return str((number + half) % (2 * half) - half)


def conversion(source: Type, target: Type) -> str | None:
    """The instruction that converts a number, if it takes one."""
    if source.is_float and target.is_float:
        return (
            None
            if source.bits == target.bits
            else "fpext"
            if source.bits < target.bits
            else "fptrunc"
        )
    if source.is_float:
        return "fptosi"
    if target.is_float:
        return "sitofp" if source.kind == "i" else "uitofp"
    if source is BOOL or source.bits < target.bits:
        return None if target is BOOL else "sext" if source.kind == "i" else "zext"
    return "trunc" if source.bits > target.bits else None


class Function:
    """Variables are stack slots, which LLVM turns into registers."""

    def __init__(self, header: str, declarations: dict[str, str], float_flags: str) -> None:
        self._header = header
        self._declarations = declarations
        self._float_flags = float_flags
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._parts = [self._lines]
        self._numbers = itertools.count()
        self.names: dict[Value, str] = {}

    def text(self) -> str:
        return "\n".join([self._header + " {", *self._slots, *itertools.chain(*self._parts), "}\n"])

    def gap(self) -> list[str]:
        """A place here, for instructions that are written later."""
        gap, self._lines = self._lines, []
        self._parts.append(self._lines)
        return gap

    @contextmanager
    def filling(self, gap: list[str]) -> Iterator[None]:
        here, self._lines = self._lines, gap
        yield
        self._lines = here

    def do(self, instruction: str) -> None:
        if call := _CALL.match(instruction):
            result, name, operands = call.groups()
            types = [operand.rpartition(" ")[0] for operand in operands.split(", ") if operand]
            types = [type.partition(" splat")[0] for type in types]
            self._declarations[name] = f"declare {result} {name}({', '.join(types)})"
        self._lines.append(instruction)

    def let(self, instruction: str) -> str:
        self.do(instruction)
        name = f"%v{next(self._numbers)}"
        self._lines[-1] = f"{name} = {instruction}"
        return name

    def slot(self, type: str, cleared: bool = False) -> str:
        name = f"%s{next(self._numbers)}"
        self._slots.append(f"{name} = alloca {type}, align 32")
        if cleared:
            self._slots.append(f"store {type} zeroinitializer, ptr {name}")
        return name

    def load(self, type: str, pointer: str) -> str:
        return self.let(f"load {type}, ptr {pointer}")

    def store(self, type: str, value: str, pointer: str) -> None:
        self.do(f"store {type} {value}, ptr {pointer}")

    def offset(self, type: str, pointer: str, index: str | int) -> str:
        return self.let(f"getelementptr {type}, ptr {pointer}, i64 {index}")

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def begin(self, label: str) -> None:
        self._lines.append(f"{label}:")

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: str, then: str, otherwise: str, rare: bool = False) -> None:
        self.do(f"br i1 {condition}, label %{then}, label %{otherwise}" + f", {UNLIKELY}" * rare)

    def leave_if(self, condition: str, label: str, rare: bool = False) -> None:
        onwards = self.label()
        self.branch(condition, label, onwards, rare)
        self.begin(onwards)

    @contextmanager
    def when(self, condition: str, rare: bool = False) -> Iterator[None]:
        then, after = self.label(), self.label()
        self.branch(condition, then, after, rare)
        self.begin(then)
        yield
        self.jump(after)
        self.begin(after)

    def either(self, condition: str, rare: bool = False) -> Iterator[bool]:
        """Iterate over it to write the two sides of a branch."""
        then, otherwise, after = self.label(), self.label(), self.label()
        self.branch(condition, then, otherwise, rare)
        for label in (then, otherwise):
            self.begin(label)
            yield label is then
            self.jump(after)
        self.begin(after)

    @contextmanager
    def repeat(self, aligned: bool = False) -> Iterator[str]:
        """An endless loop. Gives the label that ends it."""
        head, after = self.label(), self.label()
        self.jump(head)
        self.begin(head)
        yield after
        self.do(f"br label %{head}" + ", !llvm.loop !0" * aligned)
        self.begin(after)

    def apply(self, op: str, kind: str, operands: list[str], **fields: str) -> str:
        """Writes an operation from its template."""
        results = ["", ""]
        for step in lowering(OPS[op].llvm, kind).split("; "):
            if step.startswith("freeze") and not operands[-1].startswith("%"):
                continue  # a constant count is in range, and LLVM knows idioms only without this
            earlier = {"last": results[-1], "before": results[-2]}
            results.append(
                self.let(step.format(*operands, flags=self._float_flags, **earlier, **fields))
            )
        return results[-1]

    def convert(self, value: str, source: Type, target: Type, lanes: int = 0) -> str:
        instruction = conversion(source, target)
        if instruction is None:
            return value
        old, new = (
            f"<{lanes} x {scalar_type(t)}>" if lanes else scalar_type(t) for t in (source, target)
        )
        result = self.let(f"{instruction} {old} {value} to {new}")
        return self.let(f"freeze {new} {result}") if instruction == "fptosi" else result

    def safe_divisor(self, divisor: str, type: Type, text: str, condition: str, one: str) -> str:
        probe = self.let(f"add {text} {divisor}, {one}") if type.kind == "i" else divisor
        traps = self.let(f"icmp ule {text} {probe}, {one}")
        return self.let(f"select {condition} {traps}, {text} {one}, {text} {divisor}")
