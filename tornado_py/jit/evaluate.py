"""Works out, without running a program, the values that follow from its arguments."""

from __future__ import annotations

from typing import Any

from tornado_py.core.graph import Work
from tornado_py.jit.ir import Block, Loop, Value
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.costs import likely_trips, node_cost
from tornado_py.jit.polynomial import Polynomial
from tornado_py.jit.program import ArraySlot, Program, ScalarSlot
from tornado_py.jit.simplify import compute


class Evaluator:
    def __init__(self, program: Program, args: tuple[Any, ...]) -> None:
        self._program = program
        self._known: dict[Value, Any] = {}
        self._bytes = 0
        self._scalars: set[Value] = set()
        self.used_scalars = False  # whether any answer so far needed a scalar argument
        for slot, obj in program.leaves(args):
            if isinstance(slot, ScalarSlot):
                self._known[slot.value] = obj
                self._scalars.add(slot.value)
            elif isinstance(slot, ArraySlot):
                self._known.update(zip(slot.sizes, obj.shape, strict=True))
                self._known.update(
                    zip(slot.strides, (s // obj.itemsize for s in obj.strides), strict=True)
                )
                self._bytes += obj.nbytes

    def value(self, value: Value) -> Any:
        """None if it depends on what the program reads."""
        pending = [value]
        while pending:
            current = pending.pop()
            self.used_scalars |= not self._scalars.isdisjoint((current, *current.args))
            if current in self._known:
                continue
            missing = [arg for arg in current.args if arg not in self._known]
            if current.op not in OPS:
                self._known[current] = current.const
            elif missing:
                pending += [current, *missing]
            else:
                numbers = [self._known[arg] for arg in current.args]
                types = [arg.type for arg in current.args]
                self._known[current] = (
                    None if None in numbers else compute(current.op, numbers, types, current.type)
                )
        return self._known[value]

    def polynomial(self, p: Polynomial) -> int | None:
        if any(self.value(symbol) is None for symbol in p.symbols()):
            return None
        return p.bounds(lambda symbol: (int(self.value(symbol)),) * 2)[0]

    def work(self) -> Work:
        """Takes each loop's middle iteration as typical, and every branch as taken."""
        parallel, serial, launches = self._count(self._program.body)
        return Work(parallel, serial, self._bytes, max(launches, 1))

    def _count(self, block: Block) -> tuple[float, float, float]:
        parallel = serial = launches = 0.0
        for node in block.nodes:
            serial += node_cost(node)
            trips = self._enter(Loop(node)) if node.op == "loop" else 1
            for inner in node.blocks:
                counts = [count * trips for count in self._count(inner)]
                if node.op == "loop" and Loop(node).is_parallel:
                    counts = [counts[0] + counts[1], 0, 1]
                parallel, serial, launches = (
                    parallel + counts[0],
                    serial + counts[1],
                    launches + counts[2],
                )
        return parallel, serial, launches

    def _enter(self, loop: Loop) -> float:
        start, stop = self.value(loop.start), self.value(loop.stop)
        if start is None or stop is None or loop.info.kind == "while":
            return likely_trips(loop)
        self._known[loop.counter] = (int(start) + int(stop)) // 2
        return max(int(stop) - int(start), 0)
