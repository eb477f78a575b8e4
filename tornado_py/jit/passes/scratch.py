"""Lets each thread allocate the arrays that last for one iteration, whatever their size."""

from __future__ import annotations

from tornado_py.jit.ir import Node, Site, Storage, Value, constant, loops_in
from tornado_py.jit.passes.dead_code import escaping_pointers
from tornado_py.jit.passes.parallelise import find_parallel_loops
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program


def allocate_in_threads(program: Program) -> Program:
    nodes = (node for nest in loops_in(program.body) for node in nest.body.walk())
    arrays = {node.result for node in nodes if node.op == "alloc" and node.attr is Storage.HOST}
    arrays -= escaping_pointers(program.body) if arrays else set()
    return find_parallel_loops(_Allocator(program, arrays).run()) if arrays else program


class _Allocator(Rewriter):
    def __init__(self, program: Program, arrays: set[Value]) -> None:
        super().__init__(program)
        self._arrays = arrays

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node.op != "alloc" or node.result not in self._arrays:
            return super().node(node, args)
        b, type = self.b, node.result.type
        assert type.element
        pointer = b.alloc(type.element, args[0], Storage.HEAP)
        site = Site(MemoryError, "cannot allocate an array of {0} elements", node.where)
        b.check(b.op("ne", pointer, constant(0, type)), site, args[0])
        return [pointer]
