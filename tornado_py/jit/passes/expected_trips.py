"""Tells the planner which loops had few trips in the first call, such as one over four cameras."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tornado_py.jit.evaluate import Evaluator
from tornado_py.jit.ir import Loop, Node, Value, loops_in
from tornado_py.jit.passes.costs import LONG_LOOP, likely_trips
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program

_FEWEST_STEPS = 2**17  # a smaller call may be just a warm-up


def expect_trips(program: Program) -> Program:
    call, found = program.first_call, dict[Node, int]()
    for nest in loops_in(program.body):
        if call and _steps(nest, call) >= _FEWEST_STEPS:
            found.update(_short_ones(nest, call))
    return _Marker(program, found).run() if found else program


def _trips(loop: Loop, call: Evaluator) -> int | None:
    start, stop = call.value(loop.start), call.value(loop.stop)
    return None if None in (start, stop) or loop.info.kind == "while" else int(stop) - int(start)


def _steps(loop: Loop, call: Evaluator) -> float:
    inner = max((_steps(other, call) for other in loops_in(loop.body)), default=1)
    return (_trips(loop, call) or likely_trips(loop)) * inner


def _short_ones(loop: Loop, call: Evaluator) -> Iterator[tuple[Node, int]]:
    if not loop.info.is_edge:  # which the first call does not run
        trips = _trips(loop, call)
        if trips and 0 < trips < LONG_LOOP // 2 and trips != likely_trips(loop):
            yield loop.node, trips
        for inner in loops_in(loop.body):
            yield from _short_ones(inner, call)


class _Marker(Rewriter):
    def __init__(self, program: Program, trips: dict[Node, int]) -> None:
        super().__init__(program)
        self._trips = trips

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        trips = self._trips.get(loop.node, 0)
        return self.copy_loop(loop, args, replace(loop.info, expected_trips=trips))
