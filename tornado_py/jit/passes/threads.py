"""Cuts the outermost parallel loops into blocks for the worker pool.

How a loop is cut depends on its size alone, and partial results are combined in order, so the
number of threads never changes a result.
"""

from __future__ import annotations

from dataclasses import replace

from tornado_py.jit.builder import Scope
from tornado_py.jit.ir import (
    FALSE,
    ONE,
    ZERO,
    Address,
    Block,
    Loop,
    LoopInfo,
    Node,
    Value,
    constant,
    loops_in,
)
from tornado_py.jit.passes.costs import block_cost, likely_trips, node_cost
from tornado_py.jit.passes.reductions import seed
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program
from tornado_py.jit.types import F32, F64, I64

MOST_BLOCKS = 128
_BLOCK_WORK = 2**16  # less than this is done sooner than another thread can be told
_INNERMOST_GRAIN = 64  # whole SIMD registers and cache lines
_ATOMIC_COST = 200
_FEW_TRIPS = 4
_UNKNOWN_TRIPS = 32


def use_threads(program: Program) -> Program:
    return _Threader(program).run()


class _Threader(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._threaded: Loop | None = None
        self._depth = 0

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node.op == "update" and not (self._threaded and self._threaded.info.scatters):
            node = replace(node, attr=replace(node.attr, atomic=False))
        return super().node(node, args)

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if not self._threaded and self._is_worthwhile(loop):
            self._threaded = loop
            results = self._launch(loop, *args)
            self._threaded = None
            return results
        self._depth += 1
        results = super().loop(loop, args)
        self._depth -= 1
        return results

    def _is_worthwhile(self, loop: Loop) -> bool:
        inner = list(loops_in(loop.body))
        if not loop.is_parallel or (self._depth > 1 and not inner and loop.info.kind != "prange"):
            return False
        if loop.most_trips <= _FEW_TRIPS and any(other.is_parallel for other in inner):
            return False
        if loop.info.scatters and _atomics(loop.body) * _ATOMIC_COST > block_cost(
            loop.body, likely_trips
        ):
            return False
        return loop.most_trips * block_cost(loop.body, lambda l: l.most_trips) >= 2 * _BLOCK_WORK

    def _work(self, block: Block, outer: Loop) -> Value:
        """An estimate, from the trip counts that are known before the outer loop starts."""
        b = self.b
        total = constant(sum(map(node_cost, block.nodes)), F32)
        for node in block.nodes:
            for inner in node.blocks:
                work = self._work(inner, outer)
                if node.op == "loop":
                    loop = Loop(node)
                    trips = constant(min(loop.most_trips, _UNKNOWN_TRIPS), F32)
                    if loop.info.kind != "while" and not any(
                        map(outer.body.defines, node.args[:2])
                    ):
                        trips = b.cast(
                            b.op("max", b.op("sub", self[loop.stop], self[loop.start]), ZERO), F32
                        )
                    work = b.mul(work, trips)
                total = b.add(total, work)
        return total

    def _launch(
        self, loop: Loop, start: Value, stop: Value, independent: Value, *initial: Value
    ) -> list[Value]:
        b, ops = self.b, loop.info.reductions
        grain = 1 if any(loops_in(loop.body)) else _INNERMOST_GRAIN
        trips = b.op("max", b.op("sub", stop, start), ZERO)
        grains = b.op("floordiv", b.add(trips, grain - 1), constant(grain))
        share = b.mul(
            b.mul(self._work(loop.body, loop), b.cast(trips, F32)), constant(1 / _BLOCK_WORK, F32)
        )
        wanted = b.op("small_int", b.op("min", constant(MOST_BLOCKS, F32), share), type=I64)
        wanted = b.op(
            "max", b.select(independent, b.op("min", wanted, constant(MOST_BLOCKS)), ONE), ONE
        )
        each = b.op("max", b.op("floordiv", b.add(grains, b.add(wanted, -1)), wanted), ONE)
        count = b.op(
            "min", b.op("floordiv", b.add(grains, b.add(each, -1)), each), constant(MOST_BLOCKS)
        )
        size = b.mul(each, grain)
        partials = [b.alloc(value.type, constant(MOST_BLOCKS), on_stack=True) for value in initial]

        def slot(pointer: Value, index: Value) -> Address:
            return Address(pointer, (index,), (ONE,), (constant(MOST_BLOCKS),))

        scope = Scope(b.scope)
        index = Value(I64, scope.block, (0, MOST_BLOCKS - 1))
        scope.block.params = [index]
        with b.inside(scope):
            begin = b.op("min", b.op("max", b.add(start, b.mul(index, size)), start), stop)
            end = b.add(begin, b.op("min", size, b.op("sub", stop, begin)))
            seeds = [seed(op, value) for op, value in zip(ops, initial, strict=True)]
            results = self.copy_loop(
                loop, [begin, end, independent, *seeds], replace(loop.info, threaded=True)
            )
            for pointer, result in zip(partials, results, strict=True):
                b.store(slot(pointer, index), result)
        b.append("launch", [count], scopes=[scope])
        if not ops:
            return []

        # float32 sums are combined in float64, which keeps long ones exact for much longer.
        wide = [
            F64 if value.type is F32 and op == "add" else value.type
            for op, value in zip(ops, initial, strict=True)
        ]
        scope = b.open_loop(ZERO, count, list(map(b.cast, initial, wide)), written=[])
        with b.inside(scope):
            index, *totals = scope.block.params
            parts = (
                b.cast(b.load(slot(pointer, index)), type)
                for pointer, type in zip(partials, wide, strict=True)
            )
            b.yields([FALSE, *map(b.op, ops, totals, parts)])
        totals = b.close_loop(scope, LoopInfo("internal"))
        return [b.cast(total, value.type) for total, value in zip(totals, initial, strict=True)]


def _atomics(block: Block) -> float:
    return sum(
        (node.op == "update" and node.attr.atomic)
        + sum(map(_atomics, node.blocks)) * (likely_trips(Loop(node)) if node.op == "loop" else 1)
        for node in block.nodes
    )
