"""Moves loads that give the same in every iteration out of their loops."""

from __future__ import annotations

from collections.abc import Callable

from tornado_py.jit.ir import FALSE, Loop, Node, Value, all_loops
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program


def hoist_offsets(program: Program) -> Program:
    """Integers only. An index such as `corner[0] + x` is then affine."""
    return _Hoister(program, set(program.body.walk()), integers_only=True).run()


def hoist_loads(program: Program, within: Callable[[Loop], bool]) -> Program:
    """Loads of any type, from the loops under those that `within` picks."""
    loops = all_loops(program.body)
    under = {node for loop in filter(within, loops) for node in loop.body.walk()}
    return _Hoister(program, under, integers_only=False).run()


class _Hoister(Rewriter):
    def __init__(self, program: Program, sources: set[Node], integers_only: bool) -> None:
        super().__init__(program)
        self._sources, self._integers_only = sources, integers_only
        self._hoisted: set[Node] = set()

    def visit(self, node: Node) -> None:
        if node not in self._hoisted:
            super().visit(node)

    def _invariant_prefix(self, loop: Loop) -> list[Node]:
        """The loads, with the checks and arithmetic before them that do not vary either."""
        written = loop.body.written()
        found: list[Node] = []
        fixed: set[Value] = set()
        wanted = 0
        for node in loop.body.nodes:
            if any(loop.body.defines(arg) and arg not in fixed for arg in node.args):
                continue
            if node.op == "load" and (node.result.type.is_integer or not self._integers_only):
                if any(self.program.aliasing.may_alias(node.args[0], other) for other in written):
                    continue
                wanted = len(found) + 1
            elif not (node.op in OPS or (node.op == "check" and node.args[0] is not FALSE)):
                continue
            found.append(node)
            fixed.update(node.results)
        return found[:wanted]

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        nodes = self._invariant_prefix(loop) if loop.node in self._sources else []
        results = [result for node in nodes for result in node.results]

        def copy_prefix() -> list[Value]:
            for node in nodes:  # a check that stays behind may stand for a load's own
                (self.load_early if node.op == "load" else self.visit)(node)
            return self.each(results)

        if nodes:
            runs = self.b.op("lt", args[0], args[1])
            self.copies.update(zip(results, self.b.only_if(runs, copy_prefix), strict=True))
            self._hoisted.update(nodes)
        return super().loop(loop, args)
