"""Splits a program between the host and a device with its own memory.

Parallel loops become kernels over a grid. Other code that touches arrays becomes kernels of one
work item. What is left, such as time steps and arithmetic on arguments, stays on the host.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from tornado_py.jit.builder import Scope
from tornado_py.jit.ir import MEMORY_OPS, TRUE, WRITE_OPS, Block, Loop, Node, Offload, Value
from tornado_py.jit.passes.reductions import seed
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program

_MOST_AXES = 3
_FEW_TRIPS = 16


def offload(program: Program) -> Program:
    return _Offloader(program).run()


def _is_kernel(loop: Loop, depth: int) -> bool:
    """Whether a loop under `depth` sequential ones is worth a launch of its own."""
    nested = any(node.op == "loop" for node in loop.body.walk())
    if not loop.is_parallel or (loop.most_trips <= _FEW_TRIPS and not nested):
        return False
    return depth < 2 or nested or loop.info.kind == "prange"


def _needs_host(node: Node, depth: int) -> bool:
    if node.op == "alloc":
        return not node.attr
    if node.op == "loop" and _is_kernel(Loop(node), depth):
        return True
    inner = depth + (node.op == "loop")
    return any(_needs_host(other, inner) for block in node.blocks for other in block.nodes)


class _Offloader(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._uses = Counter(program.body.uses())
        self._on_device = False
        self._axes: dict[Node, int] = {}
        self._shares_elements = False
        self._depth = 0

    def block(self, block: Block) -> list[Value]:
        if self._on_device:
            return super().block(block)
        waiting: list[Node] = []
        pending: set[Value] = set()
        for node in block.nodes:
            alone = Block(nodes=[node])
            if _needs_host(node, self._depth):
                self._single_item(waiting)
                waiting, pending = [], set()
                self.visit(node)
            elif (
                node.op == "alloc"
                or any(n.op in MEMORY_OPS for n in alone.walk())
                or not pending.isdisjoint(alone.uses())
            ):
                waiting.append(node)
                pending.update(node.results)
            else:
                self.visit(node)
        self._single_item(waiting)
        return self.each(block.yields)

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node.op == "alloc" and not self._on_device:
            node = replace(node, attr=False)
        elif node.op == "update" and not self._shares_elements:
            node = replace(node, attr=replace(node.attr, atomic=False))
        return super().node(node, args)

    def _single_item(self, nodes: list[Node]) -> None:
        own_uses = Counter(Block(nodes=nodes).uses())
        kept = [v for node in nodes for v in node.results if self._uses[v] > own_uses[v]]
        for array in [value for value in kept if value.op == "alloc"]:
            assert array.node
            nodes.remove(array.node)
            kept.remove(array)
            self.visit(array.node)
        if any(value.type.kind == "p" for value in kept):
            return self._piecemeal(nodes)
        if not nodes:
            return None
        b, scope = self.b, Scope(self.b.scope)
        self._on_device = True
        with b.inside(scope):
            for node in nodes:
                self.visit(node)
            b.yields(self.each(kept))
        self._on_device = False
        b.where = nodes[0].where
        results = b.append("offload", [TRUE], [v.type for v in kept], Offload(()), [scope]).results
        for old, new in zip(kept, results, strict=True):
            new.range, self.copies[old] = old.range, new
        return None

    def _piecemeal(self, nodes: list[Node]) -> None:
        """Keeps choices between arrays on the host, which alone knows where arrays are."""
        waiting: list[Node] = []
        for node in nodes:
            if node.op != "alloc" and any(value.type.kind == "p" for value in node.results):
                self._single_item(waiting)
                waiting = []
                self.visit(node)
            else:
                waiting.append(node)
        self._single_item(waiting)

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if self._on_device:
            return self.copy_loop(loop, args, replace(loop.info, axis=self._axes.get(loop.node)))
        if _is_kernel(loop, self._depth):
            return self._grid(loop, args)
        self._depth += 1
        results = super().loop(loop, args)
        self._depth -= 1
        return results

    def _grid(self, loop: Loop, args: list[Value]) -> list[Value]:
        b, ops, initial = self.b, loop.info.reductions, args[3:]
        nest = [loop]
        while len(nest) < _MOST_AXES and (inner := self._next_axis(nest[-1], loop)):
            nest.append(inner)
        nest.reverse()  # neighbouring work items take neighbouring iterations of the innermost
        self._axes = {level.node: axis for axis, level in enumerate(nest)}
        sizes = [b.op("sub", self[level.stop], self[level.start]) for level in nest]
        independent = b.all(self[level.independent] for level in nest)
        scope = Scope(b.scope)
        self._on_device, self._shares_elements = True, any(level.info.scatters for level in nest)
        with b.inside(scope):
            b.yields(self.loop(loop, [*args[:3], *map(seed, ops, initial)]))
        self._on_device = self._shares_elements = False
        node = b.append(
            "offload",
            [independent, *sizes],
            [v.type for v in initial],
            Offload(ops, loop.info.is_edge),
            [scope],
        )
        return list(map(b.op, ops, initial, node.results))

    def _next_axis(self, loop: Loop, outermost: Loop) -> Loop | None:
        """The inner loop, if every work item may repeat the code around it."""
        inner = [Loop(node) for node in loop.body.nodes if node.op == "loop"]
        if len(inner) != 1 or not inner[0].is_parallel:
            return None
        candidate = inner[0]
        if any(map(outermost.body.defines, candidate.node.args[:3])):
            return None
        if set(zip(candidate.initial, candidate.final, strict=True)) != set(
            zip(loop.carried, loop.next, strict=True)
        ):
            return None
        around = Block(nodes=[node for node in loop.body.nodes if node is not candidate.node])
        written = {node.args[0] for node in candidate.body.walk() if node.op in WRITE_OPS}
        for node in around.walk():
            private = (
                node.op in MEMORY_OPS
                and node.args[0].op == "alloc"
                and loop.body.defines(node.args[0])
            )
            if node.op == "loop" or (node.op in WRITE_OPS and not private):
                return None
            if node.op in MEMORY_OPS and any(
                self.program.aliasing.may_alias(node.args[0], w) for w in written
            ):
                return None
            if node.op == "alloc" and node.result in written:
                return None
        return candidate
