"""One call of a kernel in numbers, and what the models of devices make of it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

from tornado_py.jit.codegen.target import Target
from tornado_py.jit.evaluate import Evaluator
from tornado_py.jit.ir import FALSE, Node, Value
from tornado_py.jit.passes.census import Region, Touch, take_census
from tornado_py.jit.passes.counting import Counts
from tornado_py.jit.passes.vector_axis import plan_vectors
from tornado_py.jit.pipeline import compiling
from tornado_py.jit.program import Program

T = TypeVar("T")
_NEON = Target("aarch64", "generic", "")
_UNEVEN_TRIPS = 1.3  # lanes wait for the one whose loop is longest


class Effort(NamedTuple):
    """A call's cost on one core of a unit, at any frequency."""

    parallel_cycles: float = 0
    serial_cycles: float = 0
    traffic: float = 0  # bytes to and from DRAM
    launches: float = 1
    width: float = 1  # how many cores it can keep busy
    occupancy: float = 1  # the share of the unit's logic that it uses
    fixed_seconds: float = 0


class _Use(NamedTuple):
    region: Region
    touch: Touch
    repeated_by: Region | None  # its outermost loop, if each iteration uses the same elements


def _place(loop: Node) -> Hashable:
    """Names a loop in any copy of its program."""
    return loop.where, loop.blocks[0].depth


class Kernel:
    """What is known of a program before it runs."""

    def __init__(self, program: Program) -> None:
        with compiling(program.name):
            self.root = take_census(program.body)
            self.regions = list(self.root.walk())
            planned = plan_vectors(program, _NEON).body.walk()
        chosen = {_place(n) for n in planned if n.op == "loop" and n.attr.planned_lanes}
        self.simd_loops = {
            region: next((loop for loop in region.loops if _place(loop.node) in chosen), None)
            for region in self.regions
        }
        self.arrays = program.array_slots
        self.identity = (
            program.where,
            tuple(slot.element for slot in self.arrays),
        )  # also of its parts
        self._derived: dict[Hashable, Any] = {}
        # A sweep is a parallel loop that goes over its arrays once, or all that is outside those.
        self.sweeps: dict[tuple[Region, Value, bool], list[_Use]] = defaultdict(list)
        for region in self.regions:
            sweep = region.launch or self.root
            outermost = region.launch or next(iter(region.nest), None)
            for touch in (touch for touch in region.touches if not touch.is_private):
                moves = outermost and outermost.loop and touch.axes_moved_by(outermost.loop)
                use = _Use(region, touch, None if moves else outermost)
                for writes in {"load": [False], "store": [True]}.get(touch.node.op, [False, True]):
                    self.sweeps[sweep, touch.pointer, writes].append(use)

    def derive(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remembers what a model works out about it."""
        if key not in self._derived:
            self._derived[key] = compute()
        return cast("T", self._derived[key])


_kernels: WeakKeyDictionary[Program, Kernel] = WeakKeyDictionary()


def kernel_of(program: Program) -> Kernel:
    if program not in _kernels:
        _kernels[program] = Kernel(program)
    return _kernels[program]


def shapes_of(kernel: Kernel, evaluator: Evaluator) -> dict[Value, tuple[int, ...]]:
    return {slot.pointer: tuple(map(evaluator.value, slot.sizes)) for slot in kernel.arrays}


@dataclass(eq=False)
class Profile:
    kernel: Kernel
    counts: Counts
    shapes: Mapping[Value, tuple[int, ...]]
    efforts: dict[str, Effort] = field(default_factory=dict)  # by unit, once worked out

    @cached_property
    def sizes(self) -> dict[Value, int]:
        """In bytes, of the arguments and global arrays."""
        return {
            slot.pointer: math.prod(self.shapes[slot.pointer]) * slot.element.bits // 8
            for slot in self.kernel.arrays
        }

    def traffic(self, cache_bytes: float) -> float:
        """Each sweep moves what it uses of an array once, unless that does not stay cached."""
        counts, moved = self.counts, defaultdict[tuple[Value, bool], float](float)
        for (sweep, pointer, writes), uses in self.kernel.sweeps.items():
            size = self.sizes.get(pointer, math.inf)
            accessed = sum(counts[use.region.block] * use.touch.bytes for use in uses)
            passes = counts[sweep.outer]
            if size > cache_bytes:
                passes = max(
                    [passes, *(counts[u.repeated_by.block] for u in uses if u.repeated_by)]
                )
            moved[pointer, writes] += min(accessed, size * passes) if accessed else 0
        if sum(self.sizes.values()) > cache_bytes:
            return sum(moved.values())
        return sum(
            min(n, self.sizes.get(pointer, cache_bytes)) for (pointer, _), n in moved.items()
        )

    def in_lockstep(self, lanes: Mapping[Region, float]) -> Iterator[tuple[Region, float]]:
        """How often each region runs, counting the lanes that are masked off."""
        counts, padding = self.counts, dict[Region | None, float]()
        for region in self.kernel.regions:
            count, factor = counts[region.block], padding.get(region.parent, 1.0)
            width = lanes.get(region.parent, 1) if region.parent else 1
            if count and width > 1 and region.loop:
                factor *= _UNEVEN_TRIPS if region.loop.leave is not FALSE else 1
            elif count and width > 1:
                # Neighbours tend to agree, so a group acts like fewer independent lanes.
                taken = min(count / counts[region.outer], 1)
                factor *= (1 - (1 - taken) ** math.sqrt(width)) / taken
            padding[region] = factor
            yield region, count * factor
