"""Splits each chosen loop into a SIMD copy for its interior and a scalar copy for the rest."""

from __future__ import annotations

from dataclasses import replace

from tornado_py.jit.ir import FALSE, ZERO, Loop, LoopInfo, Value, constant
from tornado_py.jit.passes.interior import Interior, InteriorRewriter
from tornado_py.jit.passes.reductions import seed
from tornado_py.jit.program import Program


def vectorise(program: Program) -> Program:
    return _Vectoriser(program).run()


class _Vectoriser(InteriorRewriter):
    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        info = replace(loop.info, lanes=loop.info.planned_lanes)
        if not info.lanes:
            return super().loop(loop, args)
        b, ops = self.b, info.reductions
        start, stop, independent, *initial = args
        interior = Interior(loop)
        first, last = self._bounds(interior, info, start, stop, independent)
        inner = [first, last, independent, *map(seed, ops, initial)]
        partials = self.copy_within(loop, inner, info, interior)

        has_edges = b.op("or", b.op("lt", start, first), b.op("lt", last, stop))
        sides = b.open_loop(ZERO, b.select(has_edges, constant(2), ZERO), initial)
        with b.inside(sides):
            side, *totals = sides.block.params
            after = b.op("lt", ZERO, side)
            edge = [b.select(after, last, start), b.select(after, stop, first), FALSE, *totals]
            b.yields([FALSE, *self.copy_loop(loop, edge, replace(loop.info, is_edge=True))])
        return list(map(b.op, ops, b.close_loop(sides, LoopInfo("internal")), partials))

    def _bounds(
        self, interior: Interior, info: LoopInfo, start: Value, stop: Value, usable: Value
    ) -> tuple[Value, Value]:
        b, first, last = self.b, start, stop
        usable = b.all([usable, *self.each(interior.guards)])
        for slope, rest in interior.limits():
            slack = b.evaluate(rest, self.__getitem__)
            if slope == 0:
                usable = b.op("and", usable, b.op("le", ZERO, slack))
                continue
            reach = b.op("floordiv", slack, constant(abs(slope)))
            if slope > 0:
                first = b.op("max", first, b.op("neg", reach))
            else:
                last = b.op("min", last, b.add(reach, 1))
        length = b.op("sub", last, first)
        long_enough = b.op("and", b.op("lt", first, last), b.op("le", constant(info.lanes), length))
        usable = b.op("and", usable, long_enough)
        if not info.has_tail:
            last = b.add(first, b.op("and", length, constant(-info.lanes)))
        return b.select(usable, first, stop), b.select(usable, last, stop)
