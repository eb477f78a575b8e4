"""Unrolls short loops of fixed length, so that their indices become constants."""

from __future__ import annotations

from tornado_py.jit.ir import FALSE, WRITE_OPS, Address, Block, Loop, Value, constant, loops_in
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.costs import fixed_trips, node_cost
from tornado_py.jit.passes.neighbours import unwrapped
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program

_MOST_TRIPS = 16
_REGISTER_LANES = 8
_BUDGET = 400
_BUDGET_FOR_SMALL_ARRAYS = 2500  # these move into registers, which gains far more


def unroll_loops(program: Program) -> Program:
    return _Unroller(program).run()


def _trips(loop: Loop) -> int:
    fixed = fixed_trips(loop.start, loop.stop)
    return loop.most_trips if fixed is None else fixed


def _remaining_cost(block: Block, known: set[Value]) -> float:
    """The cost of what is left once the values in `known` are constants."""

    def is_known(value: Value) -> bool:
        return value.const is not None or value in known

    total = 0.0
    for node in block.nodes:
        if node.op == "loop":
            loop = Loop(node)
            known.update([loop.counter] * (is_known(loop.start) and is_known(loop.stop)))
            total += _trips(loop) * (
                _remaining_cost(loop.body, known) + (loop.counter not in known)
            )
            continue
        inner = [_remaining_cost(part, known) for part in node.blocks]
        decided = node.op in ("if", "select", "check") and is_known(node.args[0])
        total += max(inner, default=0) if decided else sum(inner)
        sources = [*node.args, *(value for part in node.blocks for value in part.yields)]
        if (node.op in OPS or node.op == "if") and all(map(is_known, sources)):
            known.update(node.results)
        elif not decided:
            total += node_cost(node)
    return total


def _indexes_small_array(loop: Loop) -> bool:
    return any(
        node.op == "update" or (node.op in ("load", "store") and node.args[0].op == "alloc")
        for node in loop.body.walk()
    )


def _fills_registers(loop: Loop, trips: int) -> bool:
    """Whether it writes a row that SIMD lanes could take, as `sums[label, k] += x[i, k]` does."""
    if loop.carried or trips % _REGISTER_LANES or any(loops_in(loop.body)):
        return False
    rows = [Address.of(node) for node in loop.body.nodes if node.op in WRITE_OPS]
    return bool(rows) and all(
        row.pointer.op != "alloc"
        and any(index.const is None for index in row.indices[:-1])
        and unwrapped(row.indices[-1]) is loop.counter
        and row.strides[-1].const == 1
        and row.element.bits >= 32
        for row in rows
    )


class _Unroller(Rewriter):
    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        start, stop, _, *values = args
        trips = fixed_trips(self.b.sharpen(start), self.b.sharpen(stop))
        if trips is None or trips > _MOST_TRIPS or loop.leave is not FALSE:
            return super().loop(loop, args)
        if _fills_registers(loop, trips):
            return super().loop(loop, args)
        budget = _BUDGET_FOR_SMALL_ARRAYS if _indexes_small_array(loop) else _BUDGET
        if trips > 1 and trips * _remaining_cost(loop.body, {loop.counter}) > budget:
            return super().loop(loop, args)
        self.program.notes.append((loop.node.where, "unrolled"))
        for step in range(trips):
            self.copies.update(
                zip(loop.body.params, [self.b.add(start, step), *values], strict=True)
            )
            values = self.block(loop.body)[1 : 1 + len(values)]
        return values + [constant(0, result.type) for result in loop.exit_results]
