"""Cycles on CPU cores and GPUs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tornado_py.devices.device import lacking
from tornado_py.devices.simulated.board import Cluster, Gpu
from tornado_py.devices.simulated.profile import Effort, Kernel, Profile
from tornado_py.jit.ir import Block
from tornado_py.jit.passes.census import FLOAT_KINDS, Region
from tornado_py.jit.types import F64, PYFLOAT

# In issue slots, by kind of operation. What is not listed takes one.
_CPU_SLOTS = {"logic": 0.5, "idiv": 10, "fdiv": 8, "sqrt": 8, "libm": 20}
_GPU_SLOTS = {"logic": 0.5, "idiv": 20, "fdiv": 4, "sqrt": 4, "libm": 8}
_CPU_GATHER, _GPU_GATHER = 3, 4
_ATOMIC = 12
_BRANCH = 2
_CPU_LANES = 8
_LONE_WORK_ITEM = 4  # cycles an operation, with no other threads to hide its latency


def _slots(region: Region, weights: Mapping[str, float]) -> Iterator[tuple[str, int, float]]:
    """Kind, width and issue slots. A multiplication is free if an addition can absorb it."""
    for (kind, bits), count in region.ops.items():
        fused = min(count, region.ops["fadd", bits]) if kind == "fmul" else 0
        yield kind, bits, (count - fused) * weights.get(kind, 1)


class _CpuCost(NamedTuple):
    scalar: float  # issue slots
    vector_bits: float

    def cycles(self, cluster: Cluster) -> float:
        return (
            self.scalar / cluster.ops_per_cycle + self.vector_bits / cluster.vector_bits_per_cycle
        )


def _cpu_cost(kernel: Kernel, region: Region) -> _CpuCost:
    loop, slots = kernel.simd_loops[region], list(_slots(region, _CPU_SLOTS))
    scalar: float = _ATOMIC * sum(touch.node.attr.atomic for touch in region.touches)
    if loop is None:
        return _CpuCost(scalar + sum(n for _, _, n in slots) + len(region.touches) + _BRANCH, 0)
    bits = sum(width * n for _, width, n in slots)
    for touch in region.touches:
        if touch.is_private or touch.is_sequential(loop):
            bits += 8 * touch.bytes
        else:
            scalar += _CPU_GATHER if touch.axes_moved_by(loop) else 1 / _CPU_LANES
    return _CpuCost(scalar + _BRANCH / _CPU_LANES, bits)


def _cpu_costs(kernel: Kernel) -> dict[Region, _CpuCost]:
    return kernel.derive("cpu", lambda: {r: _cpu_cost(kernel, r) for r in kernel.regions})


def _cpu_totals(profile: Profile) -> dict[Region | None, _CpuCost]:
    """By outermost parallel loop."""
    kernel = profile.kernel
    costs = _cpu_costs(kernel)
    lanes: dict[Region | None, float] = kernel.derive(
        "lanes", lambda: {r: _CPU_LANES for r, loop in kernel.simd_loops.items() if loop}
    )
    scalar, bits = (defaultdict[Region | None, float](float) for _ in range(2))
    for region, count in profile.in_lockstep(lanes):
        scalar[region.launch] += count * costs[region].scalar
        bits[region.launch] += count * costs[region].vector_bits
    return {launch: _CpuCost(scalar[launch], bits[launch]) for launch in scalar}


def on_cpu(profile: Profile, cluster: Cluster) -> Effort:
    totals = profile.derive("cpu totals", lambda: _cpu_totals(profile))
    cycles = {launch: cost.cycles(cluster) for launch, cost in totals.items()}
    effort = Effort(0, cycles.pop(None, 0), profile.traffic(cluster.cache_kib * 1024), launches=0)
    launch_cycles = cluster.launch_seconds * cluster.points[-1][0] * 1e6
    for loop, total in cycles.items():
        assert loop
        entries = profile.counts[loop.outer]
        if total > 2 * launch_cycles * entries:
            effort = effort._replace(
                parallel_cycles=effort.parallel_cycles + total,
                launches=effort.launches + entries,
                width=max(effort.width, _work_items(profile, loop)),
            )
        else:
            effort = effort._replace(serial_cycles=effort.serial_cycles + total)
    return effort._replace(launches=max(effort.launches, 1))


def _work_items(profile: Profile, launch: Region) -> float:
    """The iterations of a nest of parallel loops, each time that it starts."""

    def levels() -> list[Block]:
        bodies = (region for region in launch.walk() if region.loop)
        return [r.block for r in bodies if all(a.is_parallel for a in r.loops[len(launch.nest) :])]

    deepest = max(map(profile.counts.__getitem__, profile.kernel.derive(launch, levels)))
    return deepest / max(profile.counts[launch.outer], 1)


def _gpu_cost(region: Region, gpu: Gpu) -> float:
    total = 1.0
    for kind, bits, slots in _slots(region, _GPU_SLOTS):
        is_double = bits == 64 and kind in FLOAT_KINDS and region.launch
        total += slots / (gpu.float64_rate or 1) if is_double else slots
    across = next((loop for loop in reversed(region.loops) if loop.is_parallel), None)
    for touch in region.touches:
        scattered = across and touch.axes_moved_by(across) and not touch.is_sequential(across)
        total += _GPU_GATHER if scattered and not touch.is_private else 1
        total += _ATOMIC * touch.node.attr.atomic
    return total


def _gpu_costs(kernel: Kernel, gpu: Gpu) -> dict[Region, float]:
    key = "gpu", gpu.float64_rate
    return kernel.derive(key, lambda: {r: _gpu_cost(r, gpu) for r in kernel.regions})


def least_cycles(kernel: Kernel, unit: Cluster | Gpu) -> dict[Region, float]:
    """For one run of each region: on one core, or on the whole GPU with no lane idle."""
    if isinstance(unit, Cluster):
        return {region: cost.cycles(unit) for region, cost in _cpu_costs(kernel).items()}
    slots = unit.lanes * unit.ops_per_cycle
    return {region: cost / slots for region, cost in _gpu_costs(kernel, unit).items()}


def on_gpu(profile: Profile, gpu: Gpu) -> Effort:
    kernel = profile.kernel
    costs = _gpu_costs(kernel, gpu)
    slots: dict[Region | None, float] = defaultdict(float)
    for region, count in profile.in_lockstep({r: gpu.warp for r in kernel.regions if r.launch}):
        slots[region.launch] += count * costs[region]
    cycles, launches = slots.pop(None, 0) * _LONE_WORK_ITEM, 0.0
    busy = 0.0  # cycles of the whole GPU that the work would fill
    launch_cycles = gpu.launch_seconds * gpu.points[-1][0] * 1e6
    for loop, total in slots.items():
        assert loop
        entries = profile.counts[loop.outer]
        lanes = min(gpu.lanes * gpu.ops_per_cycle, _work_items(profile, loop) / _LONE_WORK_ITEM)
        if entries > 1 and total * _LONE_WORK_ITEM < entries * launch_cycles:
            cycles += total * _LONE_WORK_ITEM
        elif total:
            cycles, launches = cycles + total / lanes, launches + entries
        busy += total / (gpu.lanes * gpu.ops_per_cycle)
    traffic = profile.traffic(gpu.cache_kib * 1024)
    return Effort(0, cycles, traffic, max(launches, 1), occupancy=min(busy / cycles, 1))


def gpu_refusal(kernel: Kernel, gpu: Gpu) -> str:
    if gpu.float64_rate:
        return ""
    used = {touch.pointer for region in kernel.regions for touch in region.touches}
    for slot in kernel.arrays:
        if slot.element is F64 and slot.pointer in used:
            return f"it has no float64, which argument `{slot.name}` is"
    for region in (region for region in kernel.regions if region.launch):
        for node in region.block.nodes:
            if any(value.type in (F64, PYFLOAT) for value in node.results):
                return lacking("float64", node)
    return ""
