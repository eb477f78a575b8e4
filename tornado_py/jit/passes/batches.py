"""The base of passes that cut an ordered loop into batches, so that lanes can do some of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

from tornado_py.jit.builder import Builder
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import FALSE, ZERO, Block, Loop, Node, Value, loops_in
from tornado_py.jit.passes.costs import likely_trips
from tornado_py.jit.passes.vector_axis import whole_plan
from tornado_py.jit.program import Program
from tornado_py.jit.types import hull, magnitude

_FEWEST = 32  # trips
_GAIN = 0.85  # of the cost as it was
_AMPLE = 2  # gain from the lanes of an outer loop, which batches would not beat
_T = TypeVar("_T")


def ordered_loops(block: Block) -> Iterator[Loop]:
    """Those that can be cut. A nest that is only a fallback is not worth the time to try."""
    for loop in loops_in(block):
        if not loop.info.is_edge:
            yield from [loop] * _can_be_cut(loop)
            yield from ordered_loops(loop.body)


def _can_be_cut(loop: Loop) -> bool:
    is_counted = loop.leave is FALSE and loop.info.kind not in ("while", "internal")
    is_moderate = magnitude(hull(loop.start.range, loop.stop.range)) < 2**60
    return is_counted and is_moderate and not loop.is_parallel and likely_trips(loop) >= _FEWEST


def batch_if_cheaper(
    program: Program,
    target: Target,
    loops: dict[Node, _T],
    rewrite: Callable[[Program, dict[Node, _T]], Program],
) -> Program:
    if not loops:
        return program
    usual, plan = whole_plan(program.body, target)
    served = {
        n for node, info in plan.items() if info.gain >= _AMPLE for n in node.blocks[0].walk()
    }
    served |= {node for node in loops if not plan.keys().isdisjoint(node.blocks[0].walk())}
    if not (loops := {node: found for node, found in loops.items() if node not in served}):
        return program
    changed = rewrite(program, loops)
    return changed if whole_plan(changed.body, target)[0] < _GAIN * usual else program


class Batches:
    def __init__(self, b: Builder, start: Value, stop: Value, size: Value) -> None:
        self._b, self._start, self._stop, self._size = b, start, stop, size
        trips = b.op("max", b.op("sub", stop, start), ZERO)
        self.count = b.op("floordiv", b.add(trips, b.add(size, -1)), size)

    def limits(self, number: Value) -> tuple[Value, Value]:
        b = self._b
        # The clamp changes nothing, but shows that the batch lies within the loop.
        first = b.add(self._start, b.mul(number, self._size))
        first = b.op("max", b.op("min", first, self._stop), self._start)
        return first, b.op("min", b.add(first, self._size), self._stop)
