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
from tornado_py.jit.ir import FALSE, Block, Node, Value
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


@dataclass
class _Sweep:
    """The reads or the writes of one array, in one parallel loop or outside all of those."""

    bytes: dict[Block, int] = field(default_factory=lambda: defaultdict(int))
    repeaters: set[Block] = field(default_factory=set)  # loops that go over it in each iteration


def _place(loop: Node) -> Hashable:
    """Names a loop in any copy of its program."""
    return loop.where, loop.blocks[0].depth


class _Memo:
    @cached_property
    def _derived(self) -> dict[Hashable, Any]:
        return {}

    def derive(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remembers what a model works out about it."""
        if key not in self._derived:
            self._derived[key] = compute()
        return cast("T", self._derived[key])


class Kernel(_Memo):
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
        self.sweeps: dict[tuple[Region, Value, bool], _Sweep] = defaultdict(_Sweep)
        for region in self.regions:
            for touch in (touch for touch in region.touches if not touch.is_private):
                self._note(region, touch)

    def _note(self, region: Region, touch: Touch) -> None:
        outermost = region.launch or next(iter(region.nest), None)
        for writes in {"load": [False], "store": [True]}.get(touch.node.op, [False, True]):
            sweep = self.sweeps[region.launch or self.root, touch.pointer, writes]
            sweep.bytes[region.block] += touch.bytes
            if outermost and outermost.loop and not touch.axes_moved_by(outermost.loop):
                sweep.repeaters.add(outermost.block)


_kernels: WeakKeyDictionary[Program, Kernel] = WeakKeyDictionary()


def kernel_of(program: Program) -> Kernel:
    if program not in _kernels:
        _kernels[program] = Kernel(program)
    return _kernels[program]


def adopt_kernel(program: Program, kernel: Kernel) -> None:
    """For a program that another process has analysed."""
    _kernels[program] = kernel


def shapes_of(kernel: Kernel, evaluator: Evaluator) -> dict[Value, tuple[int, ...]]:
    return {slot.pointer: tuple(map(evaluator.value, slot.sizes)) for slot in kernel.arrays}


@dataclass(eq=False)
class Profile(_Memo):
    kernel: Kernel
    counts: Counts
    shapes: Mapping[Value, tuple[int, ...]]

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
        for (region, pointer, writes), sweep in self.kernel.sweeps.items():
            size = self.sizes.get(pointer, math.inf)
            accessed = sum([counts[block] * each for block, each in sweep.bytes.items()])
            passes = counts[region.outer]
            if size > cache_bytes:
                passes = max([passes, *map(counts.__getitem__, sweep.repeaters)])
            moved[pointer, writes] += min(accessed, size * passes) if accessed else 0
        if sum(self.sizes.values()) > cache_bytes:
            return sum(moved.values())
        return sum(
            min(n, self.sizes.get(pointer, cache_bytes)) for (pointer, _), n in moved.items()
        )

    def in_lockstep(self, lanes: Mapping[Region | None, float]) -> Iterator[tuple[Region, float]]:
        """How often each region runs, if at all, counting the lanes that are masked off."""
        counts, padding = self.counts, dict[Region | None, float]()
        for region in self.kernel.regions:
            if count := counts[region.block]:
                factor, width = padding.get(region.parent, 1.0), lanes.get(region.parent, 1)
                if width > 1 and region.loop:
                    factor *= _UNEVEN_TRIPS if region.loop.leave is not FALSE else 1
                elif width > 1:
                    # Neighbours tend to agree, so a group acts like fewer independent lanes.
                    taken = count / max(counts[region.outer], count)
                    factor *= (1 - (1 - taken) ** math.sqrt(width)) / taken
                padding[region] = factor
                yield region, count * factor
