"""Cuts the outermost parallel loops into blocks for the worker pool.

How a loop is cut depends only on its size and code, and partial results are combined in order, so
the number of threads never changes a result.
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
    Storage,
    Value,
    constant,
    loops_in,
)
from tornado_py.jit.passes.costs import block_cost, likely_trips, node_cost, spans
from tornado_py.jit.passes.private_copies import (
    MOST_ELEMENTS,
    PrivateCopy,
    element_count,
    shared_arrays,
)
from tornado_py.jit.passes.reductions import seed
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program
from tornado_py.jit.types import F32, F64, I64

MOST_BLOCKS = 128
_BLOCK_WORK = 2**16  # less than this is done sooner than another thread can be told
_INNERMOST_GRAIN = 64  # whole SIMD registers and cache lines
_ATOMIC_COST = 200
_WORK_PER_COPIED_ELEMENT = 1000  # merging is atomic, and all blocks want the same lines
_FEW_TRIPS = 4
_UNKNOWN_TRIPS = 32


def use_threads(program: Program) -> Program:
    return _Threader(program).run()


class _Threader(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._threaded: Loop | None = None
        self._copies: dict[Value, PrivateCopy] = {}
        self._depth = 0
        self._in_lanes = False

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node.op == "update":
            address, copy = Address.of(node, args), self._copies.get(node.args[0])
            if copy:
                address = replace(address, pointer=copy.pointer, strides=copy.strides)
            shared = self._threaded and self._threaded.info.scatters and not copy
            self.b.store(
                address, args[-1], replace(node.attr, atomic=bool(node.attr.atomic and shared))
            )
            return []
        return super().node(node, args)

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if not (self._threaded or self._in_lanes) and self._is_worthwhile(loop):
            self._threaded = loop
            results = self._launch(loop, *args)
            self._threaded, self._copies = None, {}
            return results
        outer = self._depth, self._in_lanes
        self._depth, self._in_lanes = (
            self._depth + 1,
            self._in_lanes or bool(loop.info.planned_lanes),
        )
        results = super().loop(loop, args)
        self._depth, self._in_lanes = outer
        return results

    def _is_worthwhile(self, loop: Loop) -> bool:
        inner = list(loops_in(loop.body))
        if not loop.is_parallel or (self._depth > 1 and not inner and loop.info.kind != "prange"):
            return False
        if loop.most_trips <= _FEW_TRIPS and any(other.is_parallel for other in inner):
            return False
        if _needs_copies(loop) and shared_arrays(loop) is None:
            return False
        most_work = loop.most_trips * block_cost(loop.body, lambda other: other.most_trips)
        return most_work >= 2 * _BLOCK_WORK

    def _work(self, block: Block, outer: Loop) -> Value:
        """An estimate, from the trip counts that are known before the outer loop starts."""
        b = self.b
        total = constant(sum(map(node_cost, block.nodes)), F32)
        for node in block.nodes:
            for inner in node.blocks:
                work = self._work(inner, outer)
                if node.op == "loop":
                    work = b.mul(work, b.cast(self._trips(Loop(node), outer), F32))
                total = b.add(total, work)
        return total

    def _trips(self, loop: Loop, outer: Loop) -> Value:
        b = self.b
        if loop.info.kind != "while" and not any(map(outer.body.defines, loop.node.args[:2])):
            return b.op("max", b.op("sub", self[loop.stop], self[loop.start]), ZERO)
        for span in spans(loop) if loop.info.expected_trips else ():
            if not any(map(outer.body.defines, span.symbols())):
                return b.op("max", b.evaluate(span, self.__getitem__), ZERO)
        return constant(min(loop.most_trips, _UNKNOWN_TRIPS))

    def _block_count(self, loop: Loop, trips: Value, least_work: Value, may_share: Value) -> Value:
        b = self.b
        share = b.op("div", b.mul(self._work(loop.body, loop), b.cast(trips, F32)), least_work)
        # More blocks balance better, but each breaks the stream that the prefetcher follows.
        share = b.op("min", share, b.mul(b.op("sqrt", share), 2))
        wanted = b.op("small_int", b.op("min", constant(MOST_BLOCKS, F32), share), type=I64)
        return b.op(
            "max", b.select(may_share, b.op("min", wanted, constant(MOST_BLOCKS)), ONE), ONE
        )

    def _launch(
        self, loop: Loop, start: Value, stop: Value, independent: Value, *initial: Value
    ) -> list[Value]:
        b, ops = self.b, loop.info.reductions
        updates = (shared_arrays(loop) or []) if _needs_copies(loop) else []
        arrays = [Address.of(node, [self[node.args[0]], *node.args[1:-1]]) for node in updates]
        arrays = [
            Address(a.pointer, (), tuple(self.each(a.strides)), tuple(self.each(a.sizes)))
            for a in arrays
        ]
        least_work, may_share = constant(_BLOCK_WORK, F32), independent
        for size in (element_count(b, array.sizes) for array in arrays):
            least_work = b.add(least_work, b.cast(b.mul(size, _WORK_PER_COPIED_ELEMENT), F32))
            may_share = b.op("and", may_share, b.op("le", size, constant(MOST_ELEMENTS)))

        grain = max(loop.info.planned_lanes, 1 if any(loops_in(loop.body)) else _INNERMOST_GRAIN)
        trips = b.op("max", b.op("sub", stop, start), ZERO)
        grains = b.op("max", b.op("floordiv", trips, constant(grain)), ONE)
        count = b.op("min", self._block_count(loop, trips, least_work, may_share), grains)
        each, spare = (b.op(op, grains, count) for op in ("floordiv", "mod"))
        partials = [b.alloc(value.type, constant(MOST_BLOCKS), Storage.STACK) for value in initial]

        def slot(pointer: Value, index: Value) -> Address:
            return Address(pointer, (index,), (ONE,), (constant(MOST_BLOCKS),))

        def boundary(index: Value) -> Value:
            offset = b.mul(b.add(b.mul(index, each), b.op("min", index, spare)), grain)
            return b.op("min", b.op("max", b.add(start, offset), start), stop)

        scope = Scope(b.scope)
        index = Value(I64, scope.block, (0, MOST_BLOCKS - 1))
        scope.block.params = [index]
        with b.inside(scope):
            following = b.add(index, 1)
            end = b.select(b.op("lt", following, count), boundary(following), stop)
            for node, array in zip(updates, arrays, strict=True):
                self._copies[node.args[0]] = PrivateCopy(
                    b, array, node.attr.op, b.op("lt", ONE, count)
                )
            seeds = [seed(op, value) for op, value in zip(ops, initial, strict=True)]
            results = self.copy_loop(
                loop, [boundary(index), end, independent, *seeds], replace(loop.info, threaded=True)
            )
            for copy in self._copies.values():
                copy.merge()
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


def _needs_copies(loop: Loop) -> bool:
    """Whether atomic updates would cost more than the rest of the work."""
    cost = block_cost(loop.body, likely_trips)
    return loop.info.scatters and _atomics(loop.body) * _ATOMIC_COST > cost


def _atomics(block: Block) -> float:
    return sum(
        (node.op == "update" and node.attr.atomic)
        + sum(map(_atomics, node.blocks)) * (likely_trips(Loop(node)) if node.op == "loop" else 1)
        for node in block.nodes
    )
