"""Makes a program also return how often each of its blocks ran."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tornado_py.jit.builder import Scope
from tornado_py.jit.evaluate import Evaluator
from tornado_py.jit.ir import FALSE, ZERO, Block, Loop, Node, Value
from tornado_py.jit.passes.costs import likely_trips
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program, ScalarSlot, TupleSlot
from tornado_py.jit.types import I64

Counts = dict[Block, float]
"""How often each block ran in one call."""


def counted_nodes(block: Block) -> list[Node]:
    """The loops and branches. A counter for the first block of each tells all the rest."""
    return [node for node in block.walk() if node.blocks]


def count_blocks(program: Program) -> Program:
    """The same program, but it returns its result and then the counters for `read_counts`.

    The counters are add-reductions, so parallel loops stay parallel.
    """
    counting = _Counter(program).run()
    counters = counting.body.yields[len(program.body.yields) :]
    slots = (program.result, *(ScalarSlot(int, value) for value in counters))
    return replace(counting, result=TupleSlot(tuple, slots))


def read_counts(body: Block, counted: Sequence[Node], counters: Sequence[float]) -> Counts:
    """Of the program that was given to `count_blocks`, with its `counted_nodes`."""
    counts: Counts = {body: 1}
    for node, count in zip(counted, counters, strict=True):
        first, *others = node.blocks
        assert first.parent
        counts[first] = count
        for other in others:
            counts[other] = max(counts[first.parent] - count, 0)
    return counts


def guess_counts(program: Program, evaluator: Evaluator) -> Counts:
    """Before any run. A branch that depends on data takes its longer side."""
    counts: Counts = {program.body: 1}
    for node in counted_nodes(program.body):
        assert node.blocks[0].parent
        entries = counts[node.blocks[0].parent]
        if node.op == "loop":
            start, stop = map(evaluator.value, node.args[:2])
            unknown = start is None or stop is None or node.attr.kind == "while"
            trips = likely_trips(Loop(node)) if unknown else max(int(stop) - int(start), 0)
            counts[node.blocks[0]] = entries * trips
        else:
            then, otherwise = (sum(1 for _ in block.walk()) for block in node.blocks)
            known = evaluator.value(node.args[0])
            taken = bool(then >= otherwise if known is None else known)
            counts.update(zip(node.blocks, (entries * taken, entries * (not taken)), strict=True))
    return counts


class _Counter(Rewriter):
    """The state holds the counters of the innermost loop only, which keeps its SIMD copy light."""

    def block(self, block: Block) -> list[Value]:
        if block is not self.program.body:
            return super().block(block)
        self.state = dict.fromkeys(counted_nodes(block), ZERO)
        return [*super().block(block), *self.state.values()]

    def _bump(self, node: Node, amount: Value | int) -> None:
        self.state[node] = self.b.add(self.state[node], amount)

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node.op == "if":
            self._bump(node, self.b.cast(args[0], I64))
        return super().node(node, args)

    def enter(self, loop: Loop, scope: Scope) -> None:
        if loop.leave is not FALSE:
            self._bump(loop.node, 1)

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        b, inner, info = self.b, counted_nodes(loop.body), loop.info
        if loop.leave is FALSE:
            self._bump(loop.node, b.op("max", b.op("sub", args[1], args[0]), ZERO))
        else:
            inner.append(loop.node)
        if loop.is_parallel or info.reductions:
            info = replace(info, reductions=info.reductions + ("add",) * len(inner))
        outer, self.state = self.state, dict.fromkeys(inner, ZERO)
        results = self.copy_loop(loop, args, info)
        totals, self.state = self.state, outer
        for node in inner:
            self._bump(node, totals[node])
        return results
