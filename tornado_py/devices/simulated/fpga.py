"""Fits a kernel's pipelines into a region of an FPGA, and counts their cycles."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from tornado_py.devices.simulated.board import Fpga
from tornado_py.devices.simulated.fpga_pipelines import Fabric, Pipeline, find_pipelines
from tornado_py.devices.simulated.profile import Effort, Kernel, Profile
from tornado_py.jit.ir import Value
from tornado_py.jit.passes.census import Region

_BRAM_BYTES = 4096
_BRAM_PORTS = 2
_INTERFACE_LUTS = 4000
_STATE_MACHINE_OPERATIONS = 3  # in flight at once, outside pipelines
_ON_CHIP_SHARE = 4  # an array or its line buffers may take one such part of the BRAM


@dataclass(frozen=True)
class Design:
    """A kernel whose parallel loops have `unroll` copies. Unknown sizes count as too large."""

    kernel: Kernel
    fpga: Fpga
    shapes: Mapping[Value, tuple[int, ...]]
    sizes: Mapping[Value, int]
    unroll: int = 1

    @property
    def fabric(self) -> Fabric:
        return Fabric(self.fpga.points[-1][0], self.fpga.hard_float)

    @cached_property
    def parts(self) -> tuple[list[Pipeline], list[Region]]:
        return self.kernel.derive(
            self.fabric, lambda: find_pipelines(self.kernel.root, self.fabric)
        )

    @cached_property
    def room(self) -> dict[str, int]:
        whole = {"LUTs": self.fpga.luts, "DSPs": self.fpga.dsps, "BRAMs": self.fpga.brams}
        return {name: count // self.fpga.regions for name, count in whole.items()}

    def copies(self, region: Region) -> int:
        return self.unroll if region.launch else 1

    def _fits_on_chip(self, brams: float) -> bool:
        return brams * _ON_CHIP_SHARE <= self.room["BRAMs"]

    def _memories(self, pipeline: Pipeline) -> _Memories:
        copies, found = self.copies(pipeline.body), _Memories()
        for stream in pipeline.streams.values():
            shape = self.shapes.get(stream.touch.pointer)
            lines, size = stream.buffered(shape) if shape else (0, 0)
            brams = lines * math.ceil(size / _BRAM_BYTES)
            if shape and self._fits_on_chip(brams):
                found.brams += brams
                found.lines += lines
                found.streamed += stream.bytes
            else:  # each row of the window is fetched anew
                rows = math.prod(high - low + 1 for low, high in stream.reach[: stream.axis])
                found.streamed += stream.bytes * rows
        for pointer, count in pipeline.lookups.items():
            banks = math.ceil(count / _BRAM_PORTS)
            brams = banks * math.ceil(self.sizes.get(pointer, 0) / _BRAM_BYTES)
            if pointer in self.sizes and self._fits_on_chip(brams):
                found.brams += brams * copies
            else:
                found.misses += count
        return found

    @cached_property
    def memories(self) -> list[_Memories]:
        return [self._memories(pipeline) for pipeline in self.parts[0]]

    @cached_property
    def intervals(self) -> list[tuple[int, str]]:
        """Each pipeline's initiation interval, and what sets it."""
        fpga, found = self.fpga, []
        for pipeline, memories in zip(self.parts[0], self.memories, strict=True):
            share = self.copies(pipeline.body) / fpga.ports
            bounds = {
                "": 1,
                "a dependence between iterations": pipeline.recurrence,
                "the ports' width": math.ceil(share * memories.streamed * 8 / fpga.port_bits),
                "random access to DRAM": math.ceil(share * memories.misses * fpga.miss_cycles),
            }
            cause = max(bounds, key=bounds.__getitem__)
            found.append((bounds[cause], cause))
        return found

    @cached_property
    def usage(self) -> dict[str, int]:
        pipelines, around = self.parts
        areas = [(p.body, (p.luts, p.dsps)) for p in pipelines]
        areas += [(region, self.fabric.area(region, shared=True)) for region in around]
        luts, dsps = (sum(self.copies(r) * area[k] for r, area in areas) for k in (0, 1))
        return {
            "LUTs": math.ceil(luts) + _INTERFACE_LUTS,
            "DSPs": math.ceil(dsps),
            "BRAMs": sum(memories.brams for memories in self.memories),
        }

    @property
    def shortage(self) -> str:
        """The first resource that it needs too much of."""
        return next((name for name, count in self.usage.items() if count > self.room[name]), "")

    def cycles(self, profile: Profile) -> float:
        counts, total = profile.counts, 0.0
        for pipeline, (interval, _) in zip(self.parts[0], self.intervals, strict=True):
            body = pipeline.body
            trips, entries = counts[body.block], counts[body.outer]
            # Parallel loops around it are flattened into it, so it drains only when they end.
            flat = body
            while flat.loop and flat.loop.is_parallel and flat.parent and flat.parent.launch:
                flat = flat.parent
            drains = counts[flat.outer] / (1 if flat is body.launch else self.copies(body))
            steps = trips / self.copies(body)
            if entries and body.loop and body.loop.is_parallel:
                steps = entries * math.ceil(steps / entries)
            total += steps * interval + drains * pipeline.depth
        for region in self.parts[1]:
            work = sum(self.fabric.cycles(kind) * n for (kind, _), n in region.ops.items())
            fetches = sum(not touch.is_private for touch in region.touches) * self.fpga.miss_cycles
            each = work / _STATE_MACHINE_OPERATIONS / self.copies(region)
            total += counts[region.block] * (
                each + fetches / min(self.copies(region), self.fpga.ports)
            )
        return total


@dataclass
class _Memories:
    """What one iteration of a pipeline needs."""

    brams: int = 0
    lines: int = 0
    streamed: int = 0  # bytes
    misses: int = 0


def _widest(profile: Profile, fpga: Fpga) -> tuple[Design, str]:
    """Doubles the unrolling for as long as it fits and pays. Also says what stopped that."""
    design = Design(profile.kernel, fpga, profile.shapes, profile.sizes)
    if design.shortage:  # the buffers do not fit together, so it does without
        design = Design(profile.kernel, fpga, {}, {})
    if not any(region.launch for region in profile.kernel.regions):
        return design, "the lack of a parallel loop"
    while 2 * design.unroll <= fpga.most_unroll:
        wider = replace(design, unroll=2 * design.unroll)
        if wider.shortage:
            return design, wider.shortage
        pairs = zip(wider.parts[0], wider.intervals, design.intervals, strict=True)
        slowed = [new[0] >= 2 * old[0] - (old[0] > 1) for p, new, old in pairs if p.body.launch]
        if slowed and all(slowed):
            return design, "ports"
        design = wider
    return design, "most_unroll"


def synthesise(profile: Profile, fpga: Fpga) -> tuple[Design, str]:
    key = fpga.model_dump_json(), *profile.shapes.values()
    return profile.kernel.derive(key, lambda: _widest(profile, fpga))


def on_fpga(profile: Profile, fpga: Fpga) -> Effort:
    design, _ = synthesise(profile, fpga)
    occupancy = max(design.usage["LUTs"] / fpga.luts, design.usage["DSPs"] / fpga.dsps)
    traffic = profile.traffic(design.room["BRAMs"] * _BRAM_BYTES / _ON_CHIP_SHARE)
    return Effort(0, design.cycles(profile), traffic, occupancy=occupancy)


def fpga_refusal(kernel: Kernel, fpga: Fpga) -> str:
    design = Design(kernel, fpga, {}, {})
    if name := design.shortage:
        needed, room = design.usage[name], design.room[name]
        return f"it does not fit: it needs {needed:,} {name}, and a region has {room:,}"
    return ""


def synthesis_report(profile: Profile, fpga: Fpga) -> list[str]:
    design, limit = synthesise(profile, fpga)
    lines = [f"unrolled {design.unroll} times at {design.fabric.mhz:g} MHz, limited by {limit}"]
    for pipeline, (interval, cause), memories in zip(
        design.parts[0], design.intervals, design.memories, strict=True
    ):
        assert pipeline.body.loop
        facts = [f"depth {pipeline.depth}", f"II {interval}" + f" (set by {cause})" * bool(cause)]
        facts += [f"{memories.lines} line buffers"] * bool(memories.lines)
        lines.append(f"line {pipeline.body.loop.node.where.line}: pipelined, {', '.join(facts)}")
    used = (f"{count:,} of {design.room[name]:,} {name}" for name, count in design.usage.items())
    return [*lines, f"one region of {fpga.regions}: {', '.join(used)}"]
