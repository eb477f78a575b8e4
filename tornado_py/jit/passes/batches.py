"""The base of passes that cut an ordered loop into batches, so that lanes can do some of it."""

from __future__ import annotations

from tornado_py.jit.builder import Builder
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import FALSE, ZERO, Loop, Value
from tornado_py.jit.passes.costs import likely_trips
from tornado_py.jit.passes.vector_axis import cheapest_plan
from tornado_py.jit.program import Program

_FEWEST = 32  # trips
_GAIN = 0.85  # of the cost as it was


def can_be_batched(loop: Loop) -> bool:
    is_counted = loop.leave is FALSE and loop.info.kind not in ("while", "internal")
    is_moderate = max(-loop.start.range[0], loop.stop.range[1]) < 2**60
    return is_counted and is_moderate and not loop.is_parallel and likely_trips(loop) >= _FEWEST


def cheaper(changed: Program, original: Program, target: Target) -> Program:
    cost, usual = (cheapest_plan(program.body, target)[0] for program in (changed, original))
    return changed if cost < _GAIN * usual else original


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
