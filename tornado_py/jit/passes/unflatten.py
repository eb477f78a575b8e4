"""Turns a loop that takes its counter apart, as in `y, x = divmod(i, width)`, into two loops.

The division then disappears, and lanes run along a row.
"""

from __future__ import annotations

from dataclasses import replace

from tornado_py.jit.ir import FALSE, ZERO, Loop, Node, Value, all_loops, constant
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program

_SHORTEST_ROW, _FEWEST_ROWS = 16, 8


def unflatten_loops(program: Program) -> Program:
    loops = all_loops(program.body)
    widths = {loop.node: width for loop in loops if (width := _width(loop))}
    return _Unflattener(program, widths).run() if widths else program


def _width(loop: Loop) -> Value | None:
    """A loop that only takes remainders, as of a periodic border, is left alone."""
    if not loop.is_parallel or not 0 <= loop.start.range[0] <= loop.stop.range[1] < 2**60:
        return None
    quotients, remainders = (
        [node.args[1] for node in loop.body.nodes if node.op == op and node.args[0] is loop.counter]
        for op in ("floordiv", "mod")
    )
    for width in remainders + quotients if quotients else ():
        if not loop.body.defines(width) and _SHORTEST_ROW <= width.range[1] < 2**59:
            return width
    return None


class _Unflattener(Rewriter):
    def __init__(self, program: Program, widths: dict[Node, Value]) -> None:
        super().__init__(program)
        self._widths = widths
        self._parts: dict[tuple[object, ...], Value] = {}  # by operation and operands

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        part = self._parts.get((node.op, *node.args))
        return [part] if part else super().node(node, args)

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if loop.node not in self._widths:
            return super().loop(loop, args)
        b, width = self.b, self[self._widths[loop.node]]
        trips = b.op("sub", args[1], args[0])
        is_wide = b.op("le", constant(_SHORTEST_ROW), width)
        is_wide = b.op("and", is_wide, b.op("le", b.mul(width, _FEWEST_ROWS), trips))
        wide, narrow = b.branch(is_wide, True), b.branch(is_wide, False)
        with b.inside(wide):
            b.yields(self._by_rows(loop, args, width))
        with b.inside(narrow):
            b.yields(self.copy_loop(loop, args, replace(loop.info, is_edge=True)))
        return b.join(is_wide, wide, narrow)

    def _by_rows(self, loop: Loop, args: list[Value], width: Value) -> list[Value]:
        b, (start, stop, independent, *initial) = self.b, args
        ranges, written = [carried.range for carried in loop.carried], self.written(loop)
        last = b.op("floordiv", b.add(stop, -1), width)
        rows = b.open_loop(b.op("floordiv", start, width), b.add(last, 1), initial, ranges, written)
        with b.inside(rows):
            y, *totals = rows.block.params
            # The limits change nothing, but show that sums with it cannot wrap around.
            base = b.op("min", b.op("max", b.mul(y, width), ZERO), stop)
            first = b.op("max", b.op("sub", start, base), ZERO)
            end = b.op("min", b.op("sub", stop, base), width)
            row = b.open_loop(first, end, totals, ranges, written)
            with b.inside(row):
                x, *carried = row.block.params
                self.copies |= zip(loop.body.params, [b.add(base, x), *carried], strict=True)
                operands = loop.counter, self._widths[loop.node]
                outer = self._parts
                self._parts = outer | {("floordiv", *operands): y, ("mod", *operands): x}
                b.yields(self.block(loop.body))
                self._parts = outer
            b.where = loop.node.where
            b.yields([FALSE, *b.close_loop(row, loop.info, independent)])
        return b.close_loop(rows, loop.info, independent)
