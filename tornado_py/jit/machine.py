"""Raw memory, atomics and C calls, for the native parts of the runtime.

Those parts are Python functions of 64-bit integers, compiled like tasks. The operations here exist
only in compiled code.
"""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

from tornado_py.jit.codegen.llvm_module import ModuleText
from tornado_py.jit.codegen.llvm_scalar import ScalarPrinter
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.frontend.context import Context
from tornado_py.jit.frontend.conversions import as_integer
from tornado_py.jit.frontend.objects import Object, Static, integer
from tornado_py.jit.frontend.translate import translate
from tornado_py.jit.ir import Node
from tornado_py.jit.passes.dead_code import remove_dead_code
from tornado_py.jit.program import Options
from tornado_py.jit.types import I64

_ANY_WORD = 2**40  # an example argument that lets the compiler assume nothing


class _Operation:
    """`{p}` is the first operand as a pointer. A string operand is a C function's name."""

    def __init__(self, *steps: str) -> None:
        self._steps = steps

    def __call__(self, *operands: int | str) -> int:
        raise RuntimeError("this operation exists only in compiled code")

    def translate_call(self, ctx: Context, *operands: Object) -> Object:
        name = next((o.obj for o in operands if isinstance(o, Static)), "")
        words = [as_integer(ctx, o, "a word") for o in operands if not isinstance(o, Static)]
        return integer(ctx.b.append("extern", words, [I64], (self, name)).result)

    def print(self, printer: ScalarPrinter, name: str, words: list[str], target: Target) -> str:
        f, last = printer.f, "0"
        if self is stack:
            return f.let(f"ptrtoint ptr {f.slot(f'[{words[0]} x i64]')} to i64")
        if self is pause:
            f.do("call void @llvm.x86.sse2.pause()" if target.is_x86 else "fence seq_cst")
            return last
        pointer = f.let(f"inttoptr i64 {words[0]} to ptr") if words else ""
        every, rest = (", ".join(f"i64 {word}" for word in words[k:]) for k in (0, 1))
        for step in self._steps:
            text = step.format(*words, p=pointer, last=last, name=name, every=every, rest=rest)
            if text.startswith("store"):
                f.do(text)
            else:
                last = f.let(text)
        return last


load = _Operation("load i64, ptr {p}")
load_int32 = _Operation("load i32, ptr {p}", "sext i32 {last} to i64")
store = _Operation("store i64 {1}, ptr {p}")
atomic_load = _Operation("load atomic i64, ptr {p} seq_cst, align 8")
atomic_swap = _Operation("atomicrmw xchg ptr {p}, i64 {1} seq_cst")
atomic_add = _Operation("atomicrmw add ptr {p}, i64 {1} seq_cst")
compare_and_swap = _Operation(
    "cmpxchg ptr {p}, i64 {1}, i64 {2} seq_cst seq_cst", "extractvalue {{i64, i1}} {last}, 0"
)
call = _Operation("call i64 {p}({rest})")
call_c = _Operation("call i64 @{name}({every})")
call_c_int = _Operation("call i32 @{name}({every})", "sext i32 {last} to i64")
stack = _Operation()
pause = _Operation()


def native_module(functions: list[Callable[..., int]], target: Target) -> str:
    module = ModuleText(target)

    def special(printer: ScalarPrinter, node: Node) -> bool:
        if node.op == "extern":
            operation, name = node.attr
            words = [printer[arg] for arg in node.args]
            printer.f.names[node.result] = operation.print(printer, name, words, target)
        return node.op == "extern"

    def no_sites(_: Any) -> int:
        raise AssertionError("native code must not contain checks")

    for function in functions:
        examples = (_ANY_WORD,) * function.__code__.co_argcount
        body = translate(cast(FunctionType, function), examples, Options()).body
        remove_dead_code(body)
        names = {value: f"%a{k}" for k, value in enumerate(body.params)}
        f = module.define(function.__name__, ", ".join(f"i64 {name}" for name in names.values()))
        f.names.update(names)
        printer = ScalarPrinter(f, no_sites, no_sites, set(), special, polls=False)
        printer.block(body)
        printer.finish(printer[body.yields[0]])
    return module.text()
