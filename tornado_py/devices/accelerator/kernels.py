"""One offload node, compiled for the layouts that its launches call for."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from tornado_py.devices.accelerator.driver import Driver, Shape
from tornado_py.jit.codegen.c_dialects import LARGEST_GROUP, Dialect
from tornado_py.jit.codegen.c_kernel import (
    Grid,
    KernelText,
    Layout,
    scatter_targets,
    takes_words_by_value,
    written_inputs,
)
from tornado_py.jit.codegen.frame import WORD
from tornado_py.jit.codegen.llvm_module import Sites
from tornado_py.jit.ir import Block, Loop, Node, all_loops, kernel_inputs, loops_in
from tornado_py.jit.passes import grids
from tornado_py.jit.passes.costs import block_cost, likely_trips
from tornado_py.jit.program import Program

_CPU_GROUPS = {1: (256,), 2: (64, 4), 3: (64, 4, 1)}
_GROUPS_PER_UNIT = 8  # for reductions, whose work items each take many iterations
_WORTH_AN_EXACT_GRID = 2**16  # work items, since it is another kernel to compile
_REMEMBERED_LAUNCHES = 32
_LONGEST_AXIS = 65535  # in work-groups, on the second and third axes of some GPUs
_WARP, _SMALL_TEAM = 32, 8
_ITEMS_PER_UNIT = 512  # with fewer, a GPU mostly waits
_BYTES_IN_FLIGHT = 32  # that each item has to load at once to keep a GPU's memory busy
_LARGEST_TILE = 8
_FEWEST_BINNED_BYTES, _MOST_BINNED_BYTES = 2**10, 2**14
_ITERATIONS_PER_BINNED_BYTE = 16
_LIGHT = 80  # the cost of an iteration that mostly waits for memory


class Launch(NamedTuple):
    kernel: Any
    shape: Shape
    can_halt: bool
    groups: int  # whose totals a second launch has to gather, or 0
    gathering: Shape
    partial_bytes: int


def usual_layout(node: Node) -> Layout:
    return Layout(Grid.STRIDED if node.attr.reductions else Grid.COVERING)


def kernel_texts(program: Program, dialect: Dialect) -> list[KernelText]:
    sites = Sites(program)
    nodes = (node for node in program.body.walk() if node.op == "offload")
    return [KernelText(n, sites.number, program.aliasing, usual_layout(n), dialect) for n in nodes]


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


class Kernel:
    def __init__(self, node: Node, program: Program, sites: Sites, driver: Driver) -> None:
        self.node, self._program, self._sites, self._driver = node, program, sites, driver
        self._built: dict[Layout, tuple[Any, int]] = {}
        self.launch = lru_cache(_REMEMBERED_LAUNCHES)(self._launch)
        """For the bytes of each scatter target and the node's arguments, which mostly repeat."""
        self.arguments, self.results = len(node.args), len(node.results)
        self.by_value = takes_words_by_value(node, driver.dialect)
        inputs, written = kernel_inputs(node), written_inputs(node)
        slots = {slot.pointer: k for k, slot in enumerate(program.array_slots)}
        self.size = WORD * (self.arguments + len(inputs))
        self.pointers = [
            (word, slots.get(value), value.type.element.bits // 8, value in written)
            for word, value in enumerate(inputs, self.arguments)
            if value.type.element
        ]
        """For each: its word, its slot if it is an argument, its item size and if it is written."""
        self.targets = list(scatter_targets(node, program.aliasing))
        self.target_words = [self.arguments + inputs.index(target) for target in self.targets]
        self._loops = list(all_loops(node.blocks[0]))
        self._nest = [loop for loop in self._loops if loop.info.axis is not None]
        checks = [n for n in Block(nodes=[node]).walk() if n.op == "check" and n.attr.error]
        failing = {check for check in checks if not check.attr.is_warning}
        self.reports, self.can_fail = bool(checks), bool(failing)
        in_grid = self._nest[-1].body.walk() if self._nest else ()
        self._checks_around = set(checks).difference(in_grid)
        in_grid = self._nest[0].body.walk() if self._nest else ()
        self.guards_the_host = bool(program.host_arrays and failing.difference(in_grid))
        """Whether the host's own accesses may rest on one of its checks."""

    def built(self, layout: Layout) -> tuple[Any, int]:
        """The driver's kernel, and the largest work-group that it can have."""
        if layout not in self._built:
            driver, program = self._driver, self._program
            text = KernelText(
                self.node, self._sites.number, program.aliasing, layout, driver.dialect
            )
            kernel = driver.compile(text.text, program.options.fastmath)
            room = driver.limits.shared_bytes // (2 if layout.bins else 1)
            parts = room // (WORD * len(self.node.attr.reductions) + 1)
            limit = min(driver.group_limit(kernel), parts * driver.dialect.warp)
            self._built[layout] = kernel, max(limit, 1)
        return self._built[layout]

    def _launch(
        self, targets: tuple[int, ...], independent: int, trips: int, *sizes: int
    ) -> Launch | None:
        """None if it would do nothing."""
        limits, reductions = self._driver.limits, len(self.node.attr.reductions)
        if min(sizes, default=1) <= 0 and not (reductions or self._checks_around):
            return None
        if not (sizes and independent):
            layout, group, sizes = Layout(Grid.STRIDED if sizes else Grid.COVERING), [1], (1,)
        elif limits.is_cpu:
            layout, group = self._for_cpu(sizes)
        else:
            layout, group = self._for_gpu(sizes, trips)
        if independent and any(bins := self._bins(targets, math.prod(sizes))):
            layout = replace(layout, grid=Grid.STRIDED, bins=bins)
        counts = self._counts(layout, group, sizes)
        too_many = max(counts[1:], default=0) > _LONGEST_AXIS
        too_many |= counts[0] * group[0] * layout.tile >= 2**30
        too_wide = any(map(int.__gt__, group, limits.group_axes))
        if too_many or too_wide or math.prod(group) > self.built(layout)[1]:
            layout, group = Layout(Grid.STRIDED), list(map(min, group, limits.group_axes))
            while math.prod(group) > self.built(layout)[1]:
                group[max(axis for axis, size in enumerate(group) if size > 1)] //= 2
            counts = self._counts(layout, group, sizes)
        if layout.grid is Grid.STRIDED:
            most = _GROUPS_PER_UNIT * limits.units
            for axis in reversed(range(len(counts))):
                counts[axis] = min(counts[axis], most)
                most = max(most // counts[axis], 1)
        items, warp = math.prod(group), self._driver.dialect.warp
        shared = WORD * reductions * (items if items % warp else items // warp)
        groups = math.prod(counts) if reductions and math.prod(counts) > 1 else 0
        return Launch(
            self.built(layout)[0],
            Shape(tuple(counts), tuple(group), shared),
            layout.grid is not Grid.EXACT,
            groups,
            Shape((1,) * len(group), tuple(group), shared),
            WORD * reductions * groups,
        )

    @staticmethod
    def _counts(layout: Layout, group: list[int], sizes: tuple[int, ...]) -> list[int]:
        spans = [group[0] * layout.tile // layout.team, *group[1:]]
        return [max(1, -(-size // span)) for size, span in zip(sizes, spans, strict=True)]

    def _bins(self, targets: tuple[int, ...], iterations: int) -> tuple[int, ...]:
        """Sizes are rounded up, so that few kernels serve them all."""
        room, bins = min(self._driver.limits.shared_bytes // 2, _MOST_BINNED_BYTES), []
        for pointer, size in zip(self.targets, targets, strict=True):
            assert pointer.type.element
            rounded = _power_of_two(max(size, _FEWEST_BINNED_BYTES))
            fits = size and rounded <= min(room, iterations // _ITERATIONS_PER_BINNED_BYTE)
            room -= rounded if fits else 0
            bins.append(rounded * 8 // pointer.type.element.bits if fits else 0)
        return tuple(bins)

    def _for_cpu(self, sizes: tuple[int, ...]) -> tuple[Layout, list[int]]:
        layout, group = usual_layout(self.node), list(_CPU_GROUPS[len(sizes)])
        fits = all(size > 0 and size % width == 0 for size, width in zip(sizes, group, strict=True))
        if layout.grid is Grid.COVERING and fits and math.prod(sizes) >= _WORTH_AN_EXACT_GRID:
            layout = Layout(Grid.EXACT)
        return layout, group

    def _for_gpu(self, sizes: tuple[int, ...], trips: int) -> tuple[Layout, list[int]]:
        iterations = math.prod(max(size, 0) for size in sizes)
        enough = _ITEMS_PER_UNIT * self._driver.limits.units
        team = self._team(iterations, trips, enough)
        # Smaller groups spread a small grid over more units.
        room = LARGEST_GROUP if 2 * iterations * team >= enough else 2 * _WARP
        wanted = [_power_of_two(size) for size in (max(sizes[0], 1) * team, *sizes[1:])]
        widest = max(_WARP // 4 if self._transposes else _WARP, room // math.prod(wanted[1:]), team)
        group = [min(wanted[0], widest, room)]
        for size, most in zip(wanted[1:], self._driver.limits.group_axes[1:], strict=False):
            group.append(min(size, most, room // math.prod(group)))
        group[0] *= max(_WARP // math.prod(group), 1)
        tile = self._tile if iterations >= 8 * enough * self._tile else 1
        while tile > 1 and 4 * tile * group[0] > sizes[0]:  # the end of a row is slower
            tile //= 2
        return Layout(usual_layout(self.node).grid, team, tile, group[0] * (tile > 1)), group

    @cached_property
    def _shared(self) -> list[Loop]:
        """The loops that teams can share on this device."""
        shared = [loop for loop in self._loops if loop.info.shared]
        if shared and self._driver.dialect.warp < _WARP:
            if grids.teams_must_talk(shared, self._nest[0], self._program.aliasing):
                return []
        return shared

    def _team(self, iterations: int, trips: int, enough: int) -> int:
        if not self._shared:
            return 1
        if grids.teams_touch_neighbours(self._shared, self._first_axis):
            return _WARP if trips >= 2 * _WARP else _SMALL_TEAM if trips >= _SMALL_TEAM else 1
        if 2 * iterations >= enough or trips < 4 * _SMALL_TEAM:
            return 1
        return _WARP if iterations * _SMALL_TEAM < enough and trips >= 4 * _WARP else _SMALL_TEAM

    @cached_property
    def _first_axis(self) -> Loop:
        return next(loop for loop in self._nest if loop.info.axis == 0)

    @cached_property
    def _transposes(self) -> bool:
        """Whether some array runs along another axis than the first."""
        return any(
            grids.reach(access, self._first_axis.counter) is grids.Reach.FAR
            and any(grids.reach(access, level.counter) is grids.Reach.NEAR for level in self._nest)
            for access in grids.accesses(self._nest[-1].body)
        )

    @cached_property
    def _tile(self) -> int:
        body = self._first_axis.body
        if any(loops_in(body)) or block_cost(body, likely_trips) > _LIGHT:
            return 1
        loaded = {node.args[0] for node in grids.accesses(body) if node.op != "store"}
        size = sum(pointer.type.element.bits // 8 for pointer in loaded if pointer.type.element)
        return min(_power_of_two(_BYTES_IN_FLIGHT // max(size, 1)), _LARGEST_TILE)
