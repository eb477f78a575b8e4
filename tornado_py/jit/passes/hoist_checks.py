"""Tests a parallel loop's affine indices once, before it, so that it can run without checks.

The loop as written is kept for when that test fails. A device compiles it only if it is needed.
"""

from __future__ import annotations

from dataclasses import replace

from tornado_py.jit.ir import ZERO, Loop, Value
from tornado_py.jit.passes.interior import Interior, InteriorRewriter
from tornado_py.jit.program import Program


def hoist_checks(program: Program) -> Program:
    return _Hoister(program).run()


class _Hoister(InteriorRewriter):
    _is_inside = False

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if self._is_inside or not loop.is_parallel:
            return super().loop(loop, args)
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
