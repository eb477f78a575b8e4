"""Marks the loops whose iterations are independent, and the arrays that can live on the stack."""

from __future__ import annotations

from dataclasses import replace

from tornado_py.jit.ir import FALSE, LOCAL_ELEMENTS, ZERO, Address, Loop, Node, Storage, Value
from tornado_py.jit.passes.dead_code import escaping_pointers
from tornado_py.jit.passes.dependence import Dependences
from tornado_py.jit.passes.reductions import find_reductions
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program


def find_parallel_loops(program: Program) -> Program:
    return _Paralleliser(program).run()


class _Paralleliser(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        small = {
            node.result
            for node in program.body.walk()
            if node.op == "alloc" and node.args[0].const in range(LOCAL_ELEMENTS + 1)
        }
        self._stack_arrays = small - escaping_pointers(program.body)
        self._scatters: set[Node] = set()

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node.op == "alloc" and node.result in self._stack_arrays:
            node = replace(node, attr=Storage.STACK)
        elif node in self._scatters:
            self.b.store(Address.of(node, args), args[-1], replace(node.attr, atomic=True))
            return []
        return super().node(node, args)

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if loop.is_parallel:
            return super().loop(loop, args)
        b, reductions = self.b, find_reductions(loop)
        if loop.leave is not FALSE:
            obstacle = "it is a while loop" if loop.info.kind == "while" else "it can end early"
        elif reductions is None:
            obstacle = "a variable carries over from one iteration to the next"
        else:
            verdict = Dependences(self.program, loop, self._stack_arrays).verdict()
            obstacle = verdict.obstacle
        if obstacle or reductions is None:
            return self.copy_loop(loop, args, replace(loop.info, obstacle=obstacle))
        self._scatters |= verdict.scatters
        args[2] = b.all(
            b.op("le", ZERO, b.evaluate(need, self.__getitem__)) for need in verdict.needs
        )
        info = replace(
            loop.info,
            obstacle="iterations may use the same element" if args[2] is FALSE else "",
            reductions=reductions,
            proven=verdict.proven and not verdict.scatters,
            scatters=bool(verdict.scatters),
        )
        return self.copy_loop(loop, args, info)
