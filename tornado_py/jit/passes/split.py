"""Lets a program run just a range of its outermost loop, and says which elements that touches."""

from __future__ import annotations

from dataclasses import dataclass, replace

from tornado_py.jit.evaluate import Evaluator
from tornado_py.jit.ir import MEMORY_OPS, WRITE_OPS, Address, Block, Loop, Node, Value
from tornado_py.jit.passes.dependence import Dependences, Span
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program, ScalarSlot, TupleSlot
from tornado_py.jit.types import I64

_MOST_TRIPS = 2**48


@dataclass(frozen=True)
class Window:
    """Iteration `k`, counting from zero, stays within `low + k*step` to `high + k*step`."""

    axis: int
    step: int
    low: int
    high: int

    def index(self, first: int, last: int) -> tuple[slice, ...]:
        """The part of the array that iterations `first` up to `last` use."""
        near, far = sorted((first * self.step, (last - 1) * self.step))
        return (
            *[slice(None)] * self.axis,
            slice(max(self.low + near, 0), max(self.high + far + 1, 0)),
        )


@dataclass(frozen=True)
class Division:
    """How a call can be divided. Every array that is written has windows, which never meet."""

    trips: int
    windows: dict[Value, Window]


class Splitter:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._spans: dict[Value, list[list[Span | None]]] = {}  # by array, access and axis
        loops = [Loop(node) for node in program.body.nodes if node.op == "loop"]
        self.obstacle = self._find_obstacle(loops)
        if self.obstacle:
            return
        self._loop = loop = loops[0]
        dependences = Dependences(program, loop, set())
        for node in program.body.walk():
            if node.op in MEMORY_OPS and node.args[0].block is None:
                indices = Address.of(node).indices
                self._spans.setdefault(node.args[0], []).append(
                    [dependences.span(i) for i in indices]
                )
        if not program.written & set(self._spans):
            self.obstacle = "it writes no array"

    def _find_obstacle(self, loops: list[Loop]) -> str:
        body = self._program.body
        if self._program.returns_something:
            return "it returns a value"
        if len(loops) != 1:
            return "it is not one loop"
        if not loops[0].is_parallel or not loops[0].info.proven or loops[0].carried:
            return "its iterations may write to the same place"
        for node in Block(nodes=[n for n in body.nodes if n is not loops[0].node]).walk():
            private = node.op in MEMORY_OPS and node.args[0].op == "alloc"
            if not private and (
                node.op in WRITE_OPS
                or (node.op == "load" and node.args[0] in self._program.written)
            ):
                return "it uses its output outside its loop"
        if any(n.op != "alloc" and v.type.kind == "p" for n in body.walk() for v in n.results):
            return "it chooses between arrays"
        return ""

    def divide(self, evaluator: Evaluator) -> Division | None:
        if self.obstacle:
            return None
        start, stop, independent = map(evaluator.value, self._loop.node.args[:3])
        if start is None or stop is None or not independent or int(stop) - int(start) > _MOST_TRIPS:
            return None
        start, stop, windows = int(start), int(stop), {}
        for pointer, accesses in self._spans.items():
            written = pointer in self._program.written
            found = (
                self._window(evaluator, axis, spans, start)
                for axis, spans in enumerate(zip(*accesses, strict=True))
            )
            window = next(
                (w for w in found if w and (not written or abs(w.step) > w.high - w.low)), None
            )
            if window is None and written:
                return None
            if window and not any(pointer in pair for pair in self._program.aliasing.overlaps):
                windows[pointer] = window
            elif written:
                return None
        return Division(max(stop - start, 0), windows)

    def _window(
        self, evaluator: Evaluator, axis: int, spans: tuple[Span | None, ...], start: int
    ) -> Window | None:
        steps, offsets = set(), []
        for span in spans:
            if span is None or any(
                (evaluator.polynomial(need + 1) or 0) <= 0 for need in span.needs
            ):
                return None
            for bound in (span.low, span.high):
                line = bound.split(self._loop.counter)
                step, offset = map(evaluator.polynomial, line) if line else (None, None)
                if not step or offset is None:
                    return None
                steps.add(step)
                offsets.append(offset + step * start)
        return Window(axis, steps.pop(), min(offsets), max(offsets)) if len(steps) == 1 else None

    def ranged(self) -> Program:
        """The program with two more arguments: the first iteration, and the one after the last."""
        limits = [Value(I64, None, (0, _MOST_TRIPS)) for _ in range(2)]
        program = _Ranger(self._program, self._loop.node, *limits).run()
        program.body.params = [*program.body.params, *limits]
        slots = (*program.arguments.items, *(ScalarSlot(int, limit) for limit in limits))
        return replace(program, arguments=TupleSlot(tuple, slots))


class _Ranger(Rewriter):
    def __init__(self, program: Program, outermost: Node, first: Value, last: Value) -> None:
        super().__init__(program)
        self._outermost, self._limits = outermost, (first, last)

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if loop.node is self._outermost:
            start, stop = args[:2]
            args[:2] = (self.b.op("min", self.b.add(start, limit), stop) for limit in self._limits)
        return super().loop(loop, args)
