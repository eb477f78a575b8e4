"""Tests a loop's affine indices once, before it, so that it can run without their checks.

The loop as written is kept for when that test fails.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from tornado_py.jit.ir import FALSE, ZERO, Loop, Value, loops_in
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
        self._is_wanted = is_wanted
        self._is_inside = False

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if self._is_inside or not self._is_wanted(loop):
            outer, self._is_inside = (
                self._is_inside,
                self._is_inside or bool(loop.info.planned_lanes),
            )
            results = super().loop(loop, args)
            self._is_inside = outer
            return results
        b, interior = self.b, Interior(loop, has_borders=False)
        conditions = self.each(interior.guards)
        for slope, rest in interior.limits():
            worst = args[0] if slope > 0 else b.add(args[1], -1)
            slack = b.add(b.mul(worst, slope), b.evaluate(rest, self.__getitem__))
            conditions.append(b.op("le", ZERO, slack))
        in_range = b.op("or", b.all(conditions), b.op("le", args[1], args[0]))
        self._is_inside = True
        if in_range.const is not None:
            self.interior = interior if in_range.const else None
            results = super().loop(loop, args)
        else:
            scopes = b.branch(in_range, True), b.branch(in_range, False)
            for scope, self.interior in zip(scopes, (interior, None), strict=True):
                with b.inside(scope):
                    b.yields(
                        self.copy_loop(loop, args, replace(loop.info, is_edge=not self.interior))
                    )
            results = b.join(in_range, *scopes)
        self._is_inside, self.interior = False, None
        return results
