"""Prints a whole program as an LLVM module."""

from __future__ import annotations

from dataclasses import dataclass

from tornado_py.jit.codegen import frame
from tornado_py.jit.codegen.llvm_scalar import ScalarPrinter
from tornado_py.jit.codegen.llvm_text import ALIGNED_LOOP, Function
from tornado_py.jit.codegen.llvm_vector import VectorPrinter
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import Loop, Node, Site, Storage, Value, kernel_inputs
from tornado_py.jit.passes.neighbours import unwrapped
from tornado_py.jit.program import Program

_EXACT_FLAGS = "contract"
_FAST_FLAGS = "contract reassoc arcp nsz afn"  # not nnan or ninf, which would undo the checks


@dataclass(frozen=True)
class Request:
    """A node that the host object serves, given words that hold `inputs` and take its results.

    An allocation's inputs are its size and the pointers that may still refer to older ones.
    """

    node: Node
    inputs: list[Value]


class Sites:
    """Numbers the checks of a program. Each that only warns also has a word in the frame."""

    def __init__(self, program: Program) -> None:
        found = [node.attr for node in program.body.walk() if node.op == "check"]
        self.all: list[Site] = list(dict.fromkeys(found))
        self.warnings = [site for site in self.all if site.is_warning]
        self.first_result = frame.HEADER + len(program.body.params)
        self.first_warning = self.first_result + len(program.body.yields)
        self.frame_words = self.first_warning + len(self.warnings)
        self._numbers = {site: number for number, site in enumerate(self.all)}

    def number(self, site: Site) -> int:
        return self._numbers[site]

    def warning_word(self, site: Site) -> int:
        return self.first_warning + self.warnings.index(site)


class ModuleText:
    def __init__(self, target: Target, fastmath: bool = False) -> None:
        self._target = target
        self._flags = _FAST_FLAGS if fastmath else _EXACT_FLAGS
        self._declarations: dict[str, str] = {}
        self.functions: list[Function] = []

    def define(self, name: str, parameters: str, linkage: str = "") -> Function:
        header = f"define {linkage} i64 @{name}({parameters}) #0"
        self.functions.append(Function(header, self._declarations, self._flags))
        return self.functions[-1]

    def text(self) -> str:
        bits = self._target.vector_bits
        widths = f'"min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}"'
        # Spilled registers would otherwise straddle cache lines, as chance lays out the stack.
        stack = f'alignstack={bits // 8} "stackrealign"' if bits > 128 else ""
        attributes = f"attributes #0 = {{ nounwind {stack} {widths} }}"
        parts = [f.text() for f in self.functions] + list(self._declarations.values())
        triple = f'target triple = "{self._target.triple}"'
        return "\n".join([triple, *parts, attributes, ALIGNED_LOOP, ""])


def _poll(target: Target) -> str:
    """Saves all registers itself. Otherwise a loop that might poll keeps its values in memory."""
    # LLVM would clear the upper halves of the registers that it has just restored.
    listed = f"{target.features},-vzeroupper".lstrip(",")
    features = f'"target-features"="{listed}"' if target.is_x86 else ""
    return f"""define internal preserve_allcc i64 @poll(ptr %thread) noinline nounwind {features} {{
%status = call i64 @tornado_poll(ptr %thread)
ret i64 %status
}}
declare i64 @tornado_poll(ptr)"""


class TaskModule(ModuleText):
    """The function `main`, and one for each launch."""

    def __init__(self, program: Program, target: Target) -> None:
        super().__init__(target, program.options.fastmath)
        self._aliasing = program.aliasing
        self.sites = Sites(program)
        self.requests: list[Request] = []
        body, written = program.body, program.written
        self._constant_arrays = {
            value
            for value in body.params
            if value.type.kind == "p"
            and not any(program.aliasing.may_alias(value, w) for w in written)
        }
        printer = self._printer(self.define("main", "ptr %thread, ptr %words"))
        self._unpack(printer, "%words", body.params, frame.HEADER)
        printer.block(body)
        self._pack(printer, "%words", body.yields, self.sites.first_result)
        printer.finish()
        if "@poll" in self._declarations:
            self._declarations["@poll"] = _poll(target)

    def _printer(self, f: Function) -> ScalarPrinter:
        return ScalarPrinter(
            f, self.sites.number, self.sites.warning_word, self._constant_arrays, self._special
        )

    @staticmethod
    def _unpack(printer: ScalarPrinter, words: str, values: list[Value], first: int = 0) -> None:
        for word, value in enumerate(values, first):
            printer.f.names[value] = printer.read(value.type, printer.f.offset("i64", words, word))

    @staticmethod
    def _pack(printer: ScalarPrinter, words: str, values: list[Value], first: int = 0) -> None:
        for word, value in enumerate(values, first):
            printer.write(value.type, printer[value], printer.f.offset("i64", words, word))

    def _special(self, printer: ScalarPrinter, node: Node) -> bool:
        if node.op == "loop" and node.attr.lanes:
            VectorPrinter(printer, Loop(node), self._target, self._aliasing).print()
        elif node.op == "launch":
            self._launch(printer, node)
        elif node.op == "offload":
            self._request(printer, node, node.args + kernel_inputs(node))
        elif node.op == "alloc" and node.attr is Storage.HOST:
            carried = [v for loop in printer.open_loops for v in loop.carried if v.type.kind == "p"]
            self._request(printer, node, node.args + carried)
        else:
            return False
        return True

    def _launch(self, printer: ScalarPrinter, node: Node) -> None:
        body, name = node.blocks[0], f"block{len(self.functions)}"
        captures = body.captures()
        # The printers test an index as it was before wrapping.
        captures += [
            raw for v in captures if (raw := unwrapped(v)).const is None and raw not in captures
        ]
        inner = self._printer(self.define(name, "ptr %thread, ptr %words, i64 %index", "internal"))
        self._unpack(inner, "%words", captures)
        inner.f.names[body.params[0]] = "%index"
        inner.block(body)
        inner.finish()
        words = printer.f.slot(f"[{len(captures)} x i64]")
        self._pack(printer, words, captures)
        printer.call_runtime(
            "tornado_launch", f"ptr @{name}", f"ptr {words}", f"i64 {printer[node.args[0]]}"
        )

    def _request(self, printer: ScalarPrinter, node: Node, inputs: list[Value]) -> None:
        words = printer.f.slot(f"[{max(len(inputs), len(node.results))} x i64]")
        self._pack(printer, words, inputs)
        printer.call_runtime("tornado_request", f"i64 {len(self.requests)}", f"ptr {words}")
        self._unpack(printer, words, node.results)
        self.requests.append(Request(node, inputs))
