"""Fits tasks into time, hardware and a peak of power, as the runtime will admit them."""

from __future__ import annotations

import heapq
import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import product
from operator import attrgetter, itemgetter

from tornado_py.core.graph import Graph
from tornado_py.core.limits import Hold, earliest_start
from tornado_py.policies.menus import Menu, Option

_SEARCHED = 8  # tasks in the largest graph whose orders and overlaps are searched
_FEW_OPTIONS = 16
_SHARES = (1, 0.75, 0.5, 0.25)  # of the power, tried where a menu is longer
_BEAM = 128
_WEIGHTS = (1, 0.1)  # of running what is left in turn, against overlapping it perfectly
_SECONDS = attrgetter("seconds")


class Packing:
    """A plan in the making. Tasks are numbered in program order."""

    __slots__ = ("chosen", "clocks", "ends", "finish", "free", "holds", "peak")

    def __init__(self, peak: float) -> None:
        self.peak, self.finish = peak, 0.0
        self.chosen: dict[int, Option] = {}  # in the order of their starts
        self.ends: dict[int, float] = {}
        self.free: dict[int, float] = {}
        self.clocks: dict[str, float] = {}
        self.holds: list[Hold] = []

    def copy(self) -> Packing:
        other = Packing(self.peak)
        other.finish, other.holds = self.finish, self.holds.copy()
        other.chosen, other.ends = self.chosen.copy(), self.ends.copy()
        other.free, other.clocks = self.free.copy(), self.clocks.copy()
        return other

    def ready(self, before: Sequence[int]) -> float:
        return max([self.ends[k] for k in before]) if before else 0.0

    def span(self, option: Option, start: float) -> tuple[float, float]:
        if start < self.finish:
            for unit in option.units:
                if self.free.get(unit, 0) > start:
                    start = self.free[unit]
            if start < self.finish and self.peak < math.inf:
                start = earliest_start(self.holds, start, option.watts, self.peak)
        switch = 0.0
        for domain, mhz, seconds in option.clocks:
            if seconds > switch and self.clocks.get(domain, mhz) != mhz:
                switch = seconds
        return start, start + switch + option.seconds

    def add(self, task: int, option: Option, start: float, end: float) -> None:
        self.chosen[task], self.ends[task] = option, end
        for unit in option.units:
            self.free[unit] = end
        for domain, mhz, _ in option.clocks:
            self.clocks[domain] = mhz
        self.holds.append((start, end, option.watts, self.peak))
        if len(self.holds) > _SEARCHED:  # merged, so that long graphs cost no more for each task
            edge = max(self.holds[0][1], self.holds[1][1])
            self.holds[:2] = [(0.0, edge, self.peak, self.peak)]
        if end > self.finish:
            self.finish = end

    @property
    def joules(self) -> float:
        return sum(option.joules for option in self.chosen.values())


def dependences(graph: Graph) -> list[list[int]]:
    position = {node.name: k for k, node in enumerate(graph.nodes)}
    return [[position[name] for name in node.after] for node in graph.nodes]


def pack(before: list[list[int]], options: Iterable[Sequence[Option]], peak: float) -> Packing:
    """In program order, each task takes whichever of its options, fastest first, ends first."""
    packing = Packing(peak)
    for task, offered in enumerate(options):
        ready = packing.ready(before[task])
        best, first, last = offered[0], 0.0, math.inf
        for option in offered:
            if ready + option.seconds >= last:
                break
            start, end = packing.span(option, ready)
            if end < last:
                best, first, last = option, start, end
        packing.add(task, best, first, last)
    return packing


def _within(menu: Menu, levels: Iterable[float]) -> list[Option]:
    """The fastest option of each set of hardware under each level of power, fastest first."""
    found = {
        id(front[k - 1]): front[k - 1]
        for level in levels
        for watts, front in menu.fronts
        if (k := bisect_right(watts, level))
    }
    return sorted(found.values(), key=_SECONDS) or menu.options[:1]


def fastest(graph: Graph, menus: list[Menu], peak: float) -> Packing:
    """A task that nothing fits takes its option of least power."""
    before = dependences(graph)
    offers = {menu: _within(menu, [peak]) for menu in set(menus)}
    best = pack(before, map(offers.__getitem__, menus), peak)
    if not 1 < len(menus) <= _SEARCHED:
        return best
    options = [
        _within(menu, [w for w in menu.watts.tolist() if w <= peak])
        if len(menu.options) <= _FEW_OPTIONS
        else _within(menu, [share * peak for share in _SHARES])
        for menu in menus
    ]
    for weight in _WEIGHTS:
        found = _search(before, options, graph.in_order, weight, best)
        best = _polish(before, options, graph.in_order, found)
    return best


def _polish(
    before: list[list[int]], options: list[list[Option]], in_order: bool, best: Packing
) -> Packing:
    """Changes one task's option and turn at a time, for as long as that helps."""
    for own, task in enumerate(best.chosen):
        others = [item for item in best.chosen.items() if item[0] != task]
        for turn, option in product([own] if in_order else range(len(options)), options[task]):
            trial = Packing(best.peak)
            for k, chosen in [*others[:turn], (task, option), *others[turn:]]:
                if trial.finish >= best.finish or not all(j in trial.ends for j in before[k]):
                    break
                trial.add(k, chosen, *trial.span(chosen, trial.ready(before[k])))
            else:
                if trial.finish < best.finish:
                    return _polish(before, options, in_order, trial)
    return best


def _search(
    before: list[list[int]],
    options: list[list[Option]],
    in_order: bool,
    weight: float,
    best: Packing,
) -> Packing:
    """A beam over orders and options, for a plan that beats `best`."""
    count, peak = len(options), best.peak
    least = [offered[0].seconds for offered in options]
    areas = [min(o.seconds * o.watts for o in offered) for offered in options]
    tails = [0.0] * count
    for task in reversed(range(count)):
        for other in before[task]:
            tails[other] = max(tails[other], least[task] + tails[task])
    beam = [(0.0, Packing(peak))]
    for step in range(count):
        children = {}
        for bound, packing in beam:
            done = packing.chosen
            left = sum(least[k] for k in range(count) if k not in done)
            area = sum(
                done[k].seconds * done[k].watts if k in done else areas[k] for k in range(count)
            )
            spans = frozenset((k, id(option), packing.ends[k]) for k, option in done.items())
            for task in [step] if in_order else range(count):
                if task in done or not all(k in done for k in before[task]):
                    continue
                ready = packing.ready(before[task])
                for option in options[task]:
                    start, end = packing.span(option, ready)
                    # No plan is shorter than its watt-seconds at the full peak.
                    filled = (area - areas[task] + option.seconds * option.watts) / max(peak, 1e-9)
                    lowest = max(bound, end + tails[task], filled)
                    if lowest < best.finish:
                        guess = lowest + weight * (max(packing.finish, end) + left - least[task])
                        key = spans | {(task, id(option), end)}
                        children[key] = guess, lowest, packing, (task, option, start, end)
        beam = []
        for _, lowest, parent, move in heapq.nsmallest(_BEAM, children.values(), itemgetter(0)):
            beam.append((lowest, parent.copy()))
            beam[-1][1].add(*move)
    return beam[0][1] if beam else best
