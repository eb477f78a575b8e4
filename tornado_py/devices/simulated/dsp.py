"""Cycles on a VLIW signal processor that works out of a scratchpad."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from tornado_py.devices.simulated.board import Dsp
from tornado_py.devices.simulated.profile import Effort, Kernel, Profile
from tornado_py.jit.ir import FALSE, Node
from tornado_py.jit.passes.census import FLOAT_KINDS, Region, Touch, kind_of
from tornado_py.jit.passes.latency import depth, recurrence

# Relative to one addition of their type.
_ROUTINES = {"fsimple": 0.5, "fdiv": 4, "sqrt": 6, "libm": 20, "idiv": 25}
_LATENCIES = {"imul": 2, "fadd": 4, "fmul": 4}
_LOAD_LATENCY, _BRANCH_DELAY = 5, 6
_REGISTER_BITS, _BUS_BITS = 32, 64


class _Cost(NamedTuple):
    each: float  # cycles each time the region runs
    entering: float = 0  # to fill its pipeline


def _latency(node: Node) -> float:
    kind = kind_of(node)
    return _LOAD_LATENCY * (node.op in ("load", "update")) + _LATENCIES.get(kind, bool(kind))


def _called(region: Region, dsp: Dsp) -> float:
    """The cycles in library routines, which is how a fixed-point core does floats."""
    total = 0.0
    for (kind, bits), count in region.ops.items():
        if kind in FLOAT_KINDS and (dsp.float_cycles > 1 or _ROUTINES.get(kind, 0) > 1):
            total += count * _ROUTINES.get(kind, 1) * dsp.float_cycles * max(bits / 32, 1)
        elif kind == "idiv":
            total += count * _ROUTINES[kind]
    return total


def _issue_cycles(regions: list[Region], dsp: Dsp, packed: bool) -> float:
    """What the busiest kind of slot needs. Narrow integers can be packed into one register."""
    slots = Counter[str]()
    for region in regions:
        for (kind, bits), count in region.ops.items():
            width = bits if packed else max(bits, _REGISTER_BITS)
            slots["multiply" if kind.endswith("mul") else "alu"] += count * width
        for touch in region.touches:
            wide = packed and touch.is_sequential(region.loops[-1])
            slots["memory"] += 8 * touch.bytes if wide else _BUS_BITS
    return max(
        slots["alu"] / _REGISTER_BITS / dsp.alu_slots,
        slots["multiply"] / _REGISTER_BITS / dsp.multiply_slots,
        slots["memory"] / _BUS_BITS / dsp.memory_slots,
    )


def _costs(region: Region, dsp: Dsp) -> dict[Region, _Cost]:
    """An innermost loop without calls or early exits is pipelined, with its branches predicated."""
    loop, within = region.loop, list(region.walk())
    plain = not any(r.loop for r in within[1:]) and not any(_called(r, dsp) for r in within)
    if loop and plain and loop.leave is FALSE:
        interval = max(_issue_cycles(within, dsp, loop.is_parallel), recurrence(loop, _latency))
        return {region: _Cost(interval, depth(loop, _latency))}
    waits = _BRANCH_DELAY + _LOAD_LATENCY * bool(region.touches)
    costs = {
        region: _Cost(math.ceil(_issue_cycles([region], dsp, False)) + waits + _called(region, dsp))
    }
    for child in region.children:
        costs |= _costs(child, dsp)
    return costs


def _unpredictable(kernel: Kernel) -> list[tuple[Region, Touch]]:
    """The accesses that DMA cannot fetch ahead."""
    return [
        (region, touch)
        for region in kernel.regions
        for touch in region.touches
        if not touch.is_private and not all(map(touch.is_regular, region.loops[-1:]))
    ]


def on_dsp(profile: Profile, dsp: Dsp) -> Effort:
    kernel, counts = profile.kernel, profile.counts
    key = "dsp", dsp.alu_slots, dsp.multiply_slots, dsp.memory_slots, dsp.float_cycles
    costs = kernel.derive(key, lambda: _costs(kernel.root, dsp))
    cycles = sum(counts[r.block] * c.each + counts[r.outer] * c.entering for r, c in costs.items())
    tile = dsp.scratchpad_kib * 1024 / 2  # one half fills while the other is worked on
    for region, touch in kernel.derive("unpredictable", lambda: _unpredictable(kernel)):
        if profile.sizes.get(touch.pointer, math.inf) > tile:
            cycles += counts[region.block] * dsp.miss_cycles
    traffic = profile.traffic(tile)
    return Effort(0, cycles, traffic, fixed_seconds=math.ceil(traffic / tile) * dsp.dma_seconds)
