"""Tests a loop's affine indices once, before it, so that it can run without their checks.

The loop as written is kept for when that test fails.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from tornado_py.jit.ir import FALSE, ZERO, Block, Loop, Node, Value, loops_in
from tornado_py.jit.passes.interior import Interior, InteriorRewriter
from tornado_py.jit.program import Program


def hoist_kernel_checks(program: Program) -> Program:
    """Out of the outermost parallel loops."""
    return _Hoister(program, lambda loop: loop.is_parallel).run()


def hoist_scalar_checks(program: Program) -> Program:
    """Out of the innermost loops that will not run in SIMD lanes."""

    def is_plain(loop: Loop) -> bool:
        counted = loop.info.kind not in ("while", "internal") and loop.leave is FALSE
        return counted and not (loop.info.planned_lanes or any(loops_in(loop.body)))

    return _Hoister(program, is_plain).run()


class _Hoister(InteriorRewriter):
    def __init__(self, program: Program, is_wanted: Callable[[Loop], bool]) -> None:
        super().__init__(program)
        self._chosen = set(_outermost(program.body, is_wanted))

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if loop.node not in self._chosen:
            return super().loop(loop, args)
        b, interior = self.b, Interior(loop, has_borders=False)
        in_range = self._in_range(interior, *args[:2])
        if in_range.const is not None:
            return self.copy_within(loop, args, loop.info, interior if in_range.const else None)
        fast, slow = b.branch(in_range, True), b.branch(in_range, False)
        with b.inside(fast):
            b.yields(self.copy_within(loop, args, loop.info, interior))
        with b.inside(slow):
            b.yields(self.copy_within(loop, args, replace(loop.info, is_edge=True), None))
        return b.join(in_range, fast, slow)

    def _in_range(self, interior: Interior, start: Value, stop: Value) -> Value:
        b, conditions = self.b, self.each(interior.guards)
        for slope, rest in interior.limits():
            worst = start if slope > 0 else b.add(stop, -1)
            slack = b.add(b.mul(worst, slope), b.evaluate(rest, self.__getitem__))
            conditions.append(b.op("le", ZERO, slack))
        return b.op("or", b.all(conditions), b.op("le", stop, start))


def _outermost(block: Block, is_wanted: Callable[[Loop], bool]) -> Iterator[Node]:
    """Loops in SIMD lanes have an interior of their own."""
    for loop in loops_in(block):
        if is_wanted(loop):
            yield loop.node
        elif not loop.info.planned_lanes:
            yield from _outermost(loop.body, is_wanted)
