"""Unrolls short loops of fixed length, so that their indices become constants."""

from __future__ import annotations

from tornado_py.jit.ir import FALSE, Loop, Value, constant
from tornado_py.jit.passes.costs import block_cost, fixed_trips
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program

_MOST_TRIPS = 16
_BUDGET = 400
_BUDGET_FOR_SMALL_ARRAYS = 2500  # these move into registers, which gains far more


def unroll_loops(program: Program) -> Program:
    return _Unroller(program).run()


def _trips(loop: Loop) -> int:
    fixed = fixed_trips(loop.start, loop.stop)
    return loop.most_trips if fixed is None else fixed


def _indexes_small_array(loop: Loop) -> bool:
    return any(
        node.op == "update" or (node.op in ("load", "store") and node.args[0].op == "alloc")
        for node in loop.body.walk()
    )


class _Unroller(Rewriter):
    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        start, stop, _, *values = args
        trips = fixed_trips(self.b.sharpen(start), self.b.sharpen(stop))
        if trips is None or trips > _MOST_TRIPS or loop.leave is not FALSE:
            return super().loop(loop, args)
        budget = _BUDGET_FOR_SMALL_ARRAYS if _indexes_small_array(loop) else _BUDGET
        if trips > 1 and trips * block_cost(loop.body, _trips) > budget:
            return super().loop(loop, args)
        self.program.notes.append((loop.node.where, "unrolled"))
        for step in range(trips):
            self.copies.update(
                zip(loop.body.params, [self.b.add(start, step), *values], strict=True)
            )
            values = self.block(loop.body)[1 : 1 + len(values)]
        return values + [constant(0, result.type) for result in loop.exit_results]
