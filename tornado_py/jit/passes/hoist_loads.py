"""Moves loads that give the same in every iteration out of their loops."""

from __future__ import annotations

from collections.abc import Callable

from tornado_py.jit.ir import FALSE, WRITE_OPS, Address, Loop, Node, Value, undefined
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program


def hoist_offsets(program: Program) -> Program:
    """Integers only. An index such as `corner[0] + x` is then affine."""
    return _Hoister(program, set(program.body.walk()), integers_only=True).run()


def hoist_loads(program: Program, within: Callable[[Loop], bool]) -> Program:
    """Loads of any type, from the loops under those that `within` picks."""
    loops = (Loop(node) for node in program.body.walk() if node.op == "loop")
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
        written = {node.args[0] for node in loop.body.walk() if node.op in WRITE_OPS}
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
        b, nodes = self.b, self._invariant_prefix(loop) if loop.node in self._sources else []
        if nodes:
            runs = b.op("lt", args[0], args[1])
            then, otherwise = b.branch(runs, True), b.branch(runs, False)
            results = [result for node in nodes for result in node.results]
            with b.inside(then):
                for node in nodes:
                    if node.op == "load":  # a check that stays behind may stand for its own
                        b.where = node.where
                        address = Address.of(node, self.each(node.args))
                        self.copies[node.result] = b.load_early(address)
                    else:
                        self.visit(node)
                b.yields(self.each(results))
            otherwise.block.yields = [undefined(result.type) for result in results]
            self.copies.update(zip(results, b.join(runs, then, otherwise), strict=True))
            self._hoisted.update(nodes)
        return super().loop(loop, args)
