"""Runs several iterations of an outer loop in step, so that they share the vectors they load.

In a matrix product, four rows then use each vector of the second matrix while it is in a register.
On a grid, neighbouring work items take the place of the lanes.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce

from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import (
    FALSE,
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
from tornado_py.jit.passes.lanes import Lanes
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program

_ROWS, _REGISTERS = 4, 2  # eight sums in flight, and room for their operands
_MOST_NODES = 48
_Copies = dict[Value, Value]


def tile_registers(program: Program, target: Target) -> Program:
    tiles: dict[Node, list[Loop]] = {}
    _find(program.body, [], tiles)
    return _Tiler(program, target, tiles).run() if tiles else program


def tile_grids(program: Program) -> Program:
    tiles: dict[Node, list[Loop]] = {}
    for rows in loops_in(program.body):
        for columns in (loop for loop in loops_in(rows.body) if loop.is_parallel):
            for inner in (loop for loop in loops_in(columns.body) if not any(loops_in(loop.body))):
                if _can_tile([rows, columns, inner]) and _shares_vectors(rows, inner, columns):
                    tiles[rows.node] = []
    return _Tiler(program, None, tiles).run() if tiles else program


def _find(block: Block, nest: list[Loop], tiles: dict[Node, list[Loop]]) -> None:
    """Notes each loop to tile, with the nest from the one in lanes, or itself, inwards."""
    for loop in loops_in(block):
        path = [*nest, loop]
        simd = next((other for other in path if other.info.planned_lanes), None)
        if any(loops_in(loop.body)):
            _find(loop.body, path, tiles)
        elif simd:
            for depth in reversed(range(len(nest))):
                if _can_tile(path[depth:]) and _shares_vectors(nest[depth], loop, simd):
                    tiles[nest[depth].node] = path[min(depth, path.index(simd)) :]
                    break


def _can_tile(nest: list[Loop]) -> bool:
    outer, *inner = nest
    return (
        outer.is_parallel
        and not (outer.carried or outer.info.planned_lanes)
        and sum(1 for _ in outer.body.walk()) <= _MOST_NODES
        and sum(node.op == "loop" for node in outer.body.walk()) == len(inner)
        and all(
            loop.node in around.body.nodes
            and loop.leave is FALSE
            and not any(map(outer.body.defines, loop.node.args[:3]))
            for around, loop in zip(nest, inner, strict=False)
        )
    )


def _shares_vectors(outer: Loop, innermost: Loop, simd: Loop) -> bool:
    across, lanes = Lanes(outer), Lanes(simd)
    is_one_sum = len(innermost.carried) == 1 and innermost.carried[0].type.bits >= 32
    for node in innermost.body.nodes:
        if node.op == "update" or (node.op == "load" and is_one_sum):
            place = Address.of(node).args
            if all(across.step(v) == 0 for v in place) and any(lanes.step(v) != 0 for v in place):
                return True
    return False


def _gather(values: list[Value], rows: list[_Copies]) -> list[Value]:
    return [row[value] if value.block else value for row in rows for value in values]


def _is_same(values: list[Value], rows: list[_Copies]) -> bool:
    return all(len(set(_gather([value], rows))) == 1 for value in values)


class _Tiler(Rewriter):
    def __init__(
        self, program: Program, target: Target | None, tiles: dict[Node, list[Loop]]
    ) -> None:
        super().__init__(program)
        self._tiles, self._bits = tiles, target.vector_bits if target else 0
        self._narrowed = {loop.node for nest in tiles.values() for loop in nest}

    def _info(self, loop: Loop) -> LoopInfo:
        info = loop.info
        if loop.node not in self._narrowed:
            return info
        lanes = min(info.planned_lanes, _REGISTERS * self._bits // info.lane_bits)
        return replace(info, planned_lanes=lanes)

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if loop.node not in self._tiles:
            return self.copy_loop(loop, args, self._info(loop))
        b, (start, stop, independent) = self.b, args
        whole = b.op("floordiv", b.op("max", b.op("sub", stop, start), ZERO), constant(_ROWS))
        count = b.select(independent, whole, ZERO)
        scope, outer = b.open_loop(ZERO, count, written=self.written(loop)), self.copies
        with b.inside(scope):
            first = b.add(start, b.mul(scope.block.params[0], _ROWS))
            rows = [b.add(first, row) for row in range(_ROWS)]
            for row in rows:  # as the loop's own counter would be
                b.facts.restrict(row, loop.counter.range)
                b.facts.assume(b.op("lt", row, stop), True)
            copies = [{**outer, loop.counter: row} for row in rows]
            self.copies = copies[0]
            self._in_step(loop.body, copies)
            b.yields([FALSE])
        self.copies, b.where = outer, loop.node.where
        b.close_loop(scope, replace(loop.info, tile=_ROWS), independent)
        rest = [b.add(start, b.mul(count, _ROWS)), stop, FALSE if self._bits else independent]
        return self.copy_loop(loop, rest, replace(loop.info, is_edge=True))

    def _in_step(self, block: Block, rows: list[_Copies]) -> None:
        for node in block.nodes:
            if node.op == "loop":
                self._shared_loop(Loop(node), rows)
            elif node.op == "update" and _is_same(node.args[:-1], rows):
                self.b.where = node.where
                total = reduce(partial(self.b.op, node.attr.op), _gather(node.args[-1:], rows))
                self.b.store(Address.of(node, self.each(node.args[:-1])), total, node.attr)
            else:
                for self.copies in rows:
                    self.visit(node)

    def _shared_loop(self, loop: Loop, rows: list[_Copies]) -> None:
        def scatter(old: list[Value], new: list[Value]) -> None:
            for number, row in enumerate(rows):
                row.update(zip(old, new[number * len(old) :], strict=False))

        b, (start, stop, independent) = self.b, self.each(loop.node.args[:3])
        ranges = [carried.range for carried in loop.carried] * len(rows)
        scope = b.open_loop(start, stop, _gather(loop.initial, rows), ranges, self.written(loop))
        scatter([loop.counter], scope.block.params[:1] * len(rows))
        scatter(loop.carried, scope.block.params[1:])
        with b.inside(scope):
            self._in_step(loop.body, rows)
            b.yields([FALSE, *_gather(loop.next, rows)])
        info = replace(self._info(loop), reductions=loop.info.reductions * len(rows))
        b.where = loop.node.where
        scatter(loop.final, b.close_loop(scope, info, independent))
