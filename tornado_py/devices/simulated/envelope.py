"""Bounds on what a call can do on any data, from its code and the sizes of its arguments."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable

from tornado_py.devices.simulated.board import Cluster, Gpu, Unit
from tornado_py.devices.simulated.processors import least_cycles
from tornado_py.devices.simulated.profile import Effort, Kernel, Profile, shapes_of
from tornado_py.jit.evaluate import Evaluator
from tornado_py.jit.ir import FALSE, Block
from tornado_py.jit.passes.census import Region, follows

_ENDLESS = 1e12  # trips
_MARGIN = 1.02  # each part of a split repeats what lies outside the loop


def _repeats(region: Region, evaluator: Evaluator) -> tuple[float, float]:
    """How seldom and how often it can run, each time that the region around it does."""
    loop, outside = region.loop, region.parent
    if outside is None:
        return 1, 1
    if loop is None:
        return 0, 1
    ends = loop.start, loop.stop
    start, stop = map(evaluator.value, ends)
    moving = any(follows(end, outer) for end in ends for outer in outside.loops)
    if start is None or stop is None or moving or loop.info.kind == "while":
        return 0, _ENDLESS
    trips = min(max(int(stop) - int(start), 0), _ENDLESS)
    return (trips if loop.leave is FALSE else 0), trips


class Envelope:
    """`least` and `most` count each block as seldom and as often as it can run."""

    def __init__(self, kernel: Kernel, evaluator: Evaluator) -> None:
        self._kernel, shapes = kernel, shapes_of(kernel, evaluator)
        self._repeats = {region: _repeats(region, evaluator) for region in kernel.regions}
        self.least, self.most = (Profile(kernel, self._counts(side), shapes) for side in (0, 1))
        self._bytes: dict[Block, float] = defaultdict(float)
        for sweep in kernel.sweeps.values():
            for block, size in sweep.bytes.items():
                self._bytes[block] += size
        self._densities: dict[tuple[str, float], float] = {}

    def _counts(self, side: int) -> dict[Block, float]:
        counts: dict[Block, float] = {}
        for region, repeats in self._repeats.items():
            counts[region.block] = min(counts.get(region.outer, 1) * repeats[side], _ENDLESS**2)
        return counts

    def bytes_per_cycle(
        self, id: str, unit: Unit, traffic: float, effort: Callable[[Profile, str], Effort]
    ) -> float:
        """The most DRAM traffic that a cycle of the unit can cause, if all of it is `traffic`.

        One bound allows for caches, and is tight if the work is fixed. The other ignores them, and
        is tight if data decides how much work there is, but every access comes with arithmetic.
        """
        if (id, traffic) not in self._densities:
            if isinstance(unit, Cluster | Gpu):
                each = least_cycles(self._kernel, unit)
                cycles = sum(self.least.counts[region.block] * n for region, n in each.items())
                uncached = self._densest(each)
            else:
                cycles, uncached = effort(self.least, id).serial_cycles, math.inf
            self._densities[id, traffic] = _MARGIN * min(traffic / max(cycles, 1e-3), uncached)
        return self._densities[id, traffic]

    def _densest(self, cycles: dict[Region, float]) -> float:
        """The highest ratio of bytes accessed to cycles, by Dinkelbach's method."""

        def worst(region: Region, ratio: float) -> tuple[float, float]:
            """Repeats whatever is denser than `ratio` as often as it can, and the rest seldom."""
            size, spent = self._bytes[region.block], cycles[region]
            for child in region.children:
                more, longer = worst(child, ratio)
                times = self._repeats[child][more > ratio * longer]
                size, spent = size + times * more, spent + times * longer
            return size, spent

        ratio = 0.0
        while True:
            # Asking for a little more keeps an endless loop that ties from hiding denser regions.
            size, spent = worst(self._kernel.root, ratio * 1.001)
            if size <= ratio * 1.001 * spent:
                return ratio * 1.001
            ratio = size / spent
