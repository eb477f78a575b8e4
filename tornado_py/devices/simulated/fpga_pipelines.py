"""The pipelines that high-level synthesis would make of a kernel's loops."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tornado_py.jit.ir import Loop, Node, Value
from tornado_py.jit.passes.affine import loop_of_counter
from tornado_py.jit.passes.census import Region, Touch, follows, kind_of
from tornado_py.jit.passes.latency import depth, recurrence, unrolled_trips
from tornado_py.jit.polynomial import Polynomial, index_polynomial
from tornado_py.jit.types import hull, meet

_MOST_COPIES = 256  # of an inner loop's body, when it is unrolled into a pipeline
_TABLE_REACH = 16  # assumed of offsets whose range is not known
_REFERENCE_MHZ = 100
_MEMORY_CYCLES = 2
_DOUBLE_AREA = 3
_CONTROL_LUTS = 150  # for each loop and branch


class Operator(NamedTuple):
    """For 32 bits. Cycles are at the reference clock, where several small ones fit in one."""

    cycles: float
    luts: int
    dsps: int = 0


_OPERATORS = {
    "logic": Operator(0.1, 1),
    "int": Operator(0.25, 32),
    "imul": Operator(1, 40, 3),
    "idiv": Operator(36, 1200),
    "fsimple": Operator(1, 120),
    "fadd": Operator(4, 230, 2),
    "fmul": Operator(3, 130, 3),
    "fdiv": Operator(15, 800),
    "sqrt": Operator(13, 460),
    "libm": Operator(20, 1500, 7),
}
_HARD_OPERATORS = _OPERATORS | {"fadd": Operator(1, 10, 1), "fmul": Operator(1, 10, 1)}


@dataclass(frozen=True)
class Fabric:
    """What synthesis depends on, apart from the room there is."""

    mhz: float
    hard_float: bool

    def operator(self, kind: str) -> Operator:
        return (_HARD_OPERATORS if self.hard_float else _OPERATORS)[kind]

    def cycles(self, kind: str) -> float:
        """A faster clock needs more stages."""
        return self.operator(kind).cycles * math.sqrt(max(self.mhz / _REFERENCE_MHZ, 1))

    def latency(self, node: Node) -> float:
        kind = kind_of(node)
        return _MEMORY_CYCLES * (node.op in ("load", "update")) + (self.cycles(kind) if kind else 0)

    def area(self, region: Region, shared: bool) -> tuple[float, float]:
        """LUTs and DSP slices. Outside pipelines, one operator of each kind is `shared`."""
        luts, dsps = float(_CONTROL_LUTS), 0.0
        for (kind, bits), count in region.ops.items():
            size = (_DOUBLE_AREA if bits > 32 else bits / 32) * (1 if shared else count)
            luts += size * self.operator(kind).luts
            dsps += size * self.operator(kind).dsps
        return luts, dsps


@dataclass
class Stream:
    """Neighbouring elements that arrive by DMA. A window's earlier rows wait in line buffers."""

    touch: Touch
    axis: int
    reach: list[tuple[int, int]]  # the least and greatest offset on each axis

    @property
    def bytes(self) -> int:
        record = math.prod(high - low + 1 for low, high in self.reach[self.axis + 1 :])
        return self.touch.bytes * record

    def buffered(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """How many lines are kept, and the bytes of one."""
        lines = sum(
            (high - low) * math.prod(shape[axis + 1 : self.axis])
            for axis, (low, high) in enumerate(self.reach[: self.axis])
        )
        return lines, self.touch.bytes * math.prod(shape[self.axis :])


@dataclass
class Pipeline:
    body: Region
    depth: int
    recurrence: int
    luts: float = 0
    dsps: float = 0
    streams: dict[object, Stream] = field(default_factory=dict)
    lookups: dict[Value, int] = field(default_factory=lambda: defaultdict(int))  # an iteration


def _unrolled(region: Region, copies: int = 1) -> Iterator[tuple[Region, int]]:
    yield region, copies
    for child in region.children:
        yield from _unrolled(child, copies * (unrolled_trips(child.loop) if child.loop else 1))


def _window(index: Polynomial, loop: Loop) -> tuple[Polynomial, int, int]:
    """An index as a moving part plus a range of offsets, once inner loops are unrolled."""
    low = high = 0
    for value in sorted(set(index.symbols()), key=lambda value: -value.serial):
        inner, line = loop_of_counter(value), index.split(value)
        if not (line and (step := line[0].const) and loop.body.defines(value)):
            continue
        if inner and inner.node is not loop.node:
            index = line[1] + index_polynomial(inner.start) * step
            first, last = 0, unrolled_trips(inner) - 1
        elif not follows(value, loop):  # an offset from a table
            index, (first, last) = line[1], meet((-_TABLE_REACH, _TABLE_REACH), value.range)
        else:
            continue
        low, high = low + min(step * first, step * last), high + max(step * first, step * last)
    return index - index.offset, index.offset + low, index.offset + high


def _connect(pipeline: Pipeline, loop: Loop, touch: Touch, copies: int) -> None:
    if touch.is_private or not touch.axes_moved_by(loop):
        return  # registers
    windows = [_window(index, loop) for index in touch.indices]
    centre = Touch(touch.node, tuple(moving for moving, _, _ in windows))
    if not centre.is_sequential(loop):
        pipeline.lookups[touch.pointer] += copies * (2 if touch.node.op == "update" else 1)
        return
    reach = [(low, high) for _, low, high in windows]
    key = touch.pointer, touch.node.op, centre.indices
    stream = pipeline.streams.setdefault(key, Stream(touch, centre.axes_moved_by(loop)[0], reach))
    stream.reach = list(map(hull, stream.reach, reach))


def _pipeline(body: Region, loop: Loop, fabric: Fabric) -> Pipeline:
    length, wait = (math.ceil(measure(loop, fabric.latency)) for measure in (depth, recurrence))
    pipeline = Pipeline(body, length, wait)
    for region, copies in _unrolled(body):
        luts, dsps = fabric.area(region, shared=False)
        pipeline.luts += luts * copies
        pipeline.dsps += dsps * copies
        for touch in region.touches:
            _connect(pipeline, loop, touch, copies)
    return pipeline


def find_pipelines(region: Region, fabric: Fabric) -> tuple[list[Pipeline], list[Region]]:
    """The outermost loops whose inner loops can all be unrolled, and the regions around them."""
    if region.loop and all(copies <= _MOST_COPIES for _, copies in _unrolled(region)):
        return [_pipeline(region, region.loop, fabric)], []
    parts = [find_pipelines(child, fabric) for child in region.children]
    return (
        [pipeline for pipelines, _ in parts for pipeline in pipelines],
        [region, *(other for _, others in parts for other in others)],
    )
