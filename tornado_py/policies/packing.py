"""Fits tasks into time, hardware and a peak of power, as the runtime will admit them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from tornado_py.core.graph import Graph
from tornado_py.core.limits import Allowance, Hold, earliest_start
from tornado_py.core.plan import Machine
from tornado_py.policies.menus import Menu
from tornado_py.policies.offers import Option

_HOLDS = 8  # older ones are merged, so that long graphs cost no more for each task


class Problem:
    """What a plan is sought for. Tasks are numbered in program order."""

    def __init__(
        self, graph: Graph, menus: list[Menu], allowance: Allowance, platform: Machine
    ) -> None:
        self.graph, self.menus, self.allowance = graph, menus, allowance
        self.idle_watts, self.call_seconds = platform.idle_watts, platform.overheads.call
        self.clocks = platform.clocks
        position = {node.name: k for k, node in enumerate(graph.nodes)}
        self.before = [[position[name] for name in node.after] for node in graph.nodes]


def switch_seconds(option: Option, clocks: Mapping[str, float]) -> float:
    """To set its clocks. One that is not among `clocks` is taken to be right."""
    switch = 0.0
    for domain, mhz, seconds in option.clocks:
        if seconds > switch and clocks.get(domain, mhz) != mhz:
            switch = seconds
    return switch


class Packing:
    """A plan in the making, which starts from these `clocks`."""

    __slots__ = ("chosen", "clocks", "ends", "finish", "free", "holds", "peak", "problem")

    def __init__(self, problem: Problem, clocks: Mapping[str, float]) -> None:
        self.problem, self.peak, self.finish = problem, problem.allowance.peak, 0.0
        self.chosen: dict[int, Option] = {}  # in the order in which they are issued
        self.ends: dict[int, float] = {}
        self.free: dict[object, float] = {}
        self.clocks = dict(clocks)
        self.holds: list[Hold] = []

    def copy(self) -> Packing:
        other = Packing(self.problem, self.clocks)
        other.finish, other.holds, other.free = self.finish, self.holds.copy(), self.free.copy()
        other.chosen, other.ends = self.chosen.copy(), self.ends.copy()
        return other

    def ready(self, task: int) -> float:
        """When a task that is issued next has all that it needs."""
        ready = (len(self.ends) + 1) * self.problem.call_seconds
        for other in self.problem.before[task]:
            if self.ends[other] > ready:
                ready = self.ends[other]
        return ready

    def vacant(self, option: Option, ready: float) -> float:
        """When its hardware is free as well."""
        for unit in option.offer.units:
            if self.free.get(unit, 0) > ready:
                ready = self.free[unit]
        return ready

    def start(self, option: Option, ready: float) -> float:
        """When its hardware and its power are free as well."""
        if ready < self.finish and (ready := self.vacant(option, ready)) < self.finish:
            return earliest_start(self.holds, ready, option.watts, self.peak)
        return ready

    def add(self, task: int, option: Option, start: float) -> None:
        end = start + switch_seconds(option, self.clocks) + option.seconds
        self.chosen[task], self.ends[task] = option, end
        for unit in option.offer.units:
            self.free[unit] = end
        for domain, mhz, _ in option.clocks:
            self.clocks[domain] = mhz
        self.holds.append((start, end, option.watts, self.peak))
        if len(self.holds) > _HOLDS:
            edge = max(self.holds[0][1], self.holds[1][1])
            self.holds[:2] = [(0.0, edge, self.peak, self.peak)]
        if end > self.finish:
            self.finish = end

    @property
    def joules(self) -> float:
        return sum(option.joules for option in self.chosen.values())


def pack(problem: Problem, turns: Sequence[tuple[int, Option]], limit: float = math.inf) -> Packing:
    """Issues tasks in this order, in a run that follows one like it. It gives up at `limit`."""
    packing = Packing(problem, {name: mhz for _, o in turns for name, mhz, _ in o.clocks})
    for task, option in turns:
        if packing.finish >= limit:
            break
        packing.add(task, option, packing.start(option, packing.ready(task)))
    return packing
