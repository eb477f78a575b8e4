"""The ways to run a task: devices or teams of them, cores and frequencies, with their costs."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tornado_py.core.graph import HOST, Choice, Choices, Graph, Node
from tornado_py.core.hardware import CPU, DeviceInfo
from tornado_py.core.plan import Costs, Machine, State
from tornado_py.core.power import engaged
from tornado_py.core.report import Report
from tornado_py.policies.timeline import HANDOVER_SECONDS

_EVERY_COUNT = 12  # of more cores, only some counts are tried
_STEPS_PER_DOUBLING = 8  # times closer than this share a menu
_REMEMBERED = 2048
_UNEVEN = 1.2  # the longest part of a split over the shortest
_ERRATIC = 2.0  # the same, at which a task that was already rebalanced is no longer split
_LESSONS = 8  # for each task, since noise would otherwise refill its menu for ever
_WORTH_A_DRIVER = 2.0  # seconds of work


class Option(NamedTuple):
    seconds: float
    watts: float  # the most above idle
    joules: float  # expected, above idle
    choices: Choices
    units: tuple[int, ...]  # the hardware that it keeps busy
    clocks: tuple[tuple[str, float, float], ...]  # domains, their MHz and the time to set that


class Menu:
    """A task's options, least power first."""

    def __init__(self, options: list[Option]) -> None:
        self.options = sorted(options, key=lambda option: (option.watts, option.seconds))
        self.seconds, self.watts, self.joules = np.array([o[:3] for o in self.options]).T

    @cached_property
    def fronts(self) -> list[tuple[list[float], list[Option]]]:
        """For each set of hardware, the options that beat all those of less power."""
        groups: dict[tuple[int, ...], list[Option]] = {}
        for option in self.options:
            front = groups.setdefault(option.units, [])
            if not front or option.seconds < front[-1].seconds:
                front.append(option)
        return [([option.watts for option in front], front) for front in groups.values()]


def _unbeaten(watts: NDArray[Any], rates: NDArray[Any]) -> NDArray[np.intp]:
    order = np.lexsort((-rates, watts))
    best = np.maximum.accumulate(rates[order])
    kept: NDArray[np.intp] = order[np.r_[True, best[1:] > best[:-1]]]
    return kept


def core_counts(device: DeviceInfo) -> list[int | None]:
    if device.kind != CPU:
        return [None]
    if device.cores <= _EVERY_COUNT:
        return list(range(1, device.cores + 1))
    return list(map(int, np.unique(np.geomspace(1, device.cores, _EVERY_COUNT).round())))


class Menus:
    """Keeps each menu until the task's times change, since filling one asks for every setting."""

    def __init__(self) -> None:
        self._platform: Machine | None = None
        self._revision: Hashable = None
        self._by_call: dict[Hashable, Menu] = {}
        self._by_cost: dict[Hashable, Menu] = {}
        self._units: dict[object, int] = {}
        self._lags: dict[str, dict[str, float]] = {}  # of a task's part on a device, by experience
        self._lessons: Counter[str] = Counter()
        self._erratic: set[str] = set()

    def learn(self, report: Report) -> bool:
        """Rebalances splits whose parts did not end together. Says whether there were any."""
        splits = {name: choices for name, choices in report.plan.items() if len(choices) > 1}
        spent: dict[tuple[str, str], float] = defaultdict(float)
        for event in report.events if splits else ():
            spent[event.name, event.device] += event.seconds * (event.kind == "task")
        learnt = False
        for name, choices in splits.items():
            times = [spent[name, choice.device] for choice in choices]
            if self._lessons[name] and 0 < _ERRATIC * min(times) < max(times):
                # Its work sits in few iterations, or moves, so that no shares are right.
                if name not in self._erratic:
                    self._erratic.add(name)
                    self._by_call, learnt = {}, True
            elif 0 < _UNEVEN * min(times) < max(times) and self._lessons[name] < _LESSONS:
                self._lessons[name] += 1
                balanced = 1 / sum((c.share or 1) / t for c, t in zip(choices, times, strict=True))
                lags = self._lags.setdefault(name, {})
                for choice, time in zip(choices, times, strict=True):
                    lags[choice.device] = lags.get(choice.device, 1) * time / balanced
                self._by_call, learnt = {}, True
        return learnt

    def of(self, graph: Graph, platform: Machine, costs: Costs, state: State) -> list[Menu]:
        if state.busy_seconds > _WORTH_A_DRIVER:
            platform.discover()
        if platform is not self._platform or len(self._by_cost) > _REMEMBERED:
            self._platform, self._by_cost, self._by_call = platform, {}, {}
            self._lags, self._lessons, self._erratic = {}, Counter(), set()
        if state.revision is None or state.revision != self._revision:
            self._revision, self._by_call = state.revision, {}
        known, menus = self._by_call, []
        for node in graph.nodes:
            key = graph.name, node.name, node.work, node.pinned, node.splittable, node.host_only
            menus.append(known.get(key) or known.setdefault(key, self._menu(node, platform, costs)))
        return menus

    def _menu(self, node: Node, platform: Machine, costs: Costs) -> Menu:
        if node.name in self._erratic:
            node = replace(node, splittable=False)
        devices = platform.ready_devices
        times = [costs.seconds(node, device.id) for device in devices]
        able = [device for device, time in zip(devices, times, strict=True) if time < math.inf]
        times += [costs.seconds(node, CPU, 1)]
        rough = [round(_STEPS_PER_DOUBLING * math.log2(min(max(t, 1e-12), 1e12))) for t in times]
        lags = tuple(self._lags.get(node.name, {}).items())
        key = node.work, node.pinned, node.splittable, lags, *(device.id for device in able), *rough
        by_cost = self._by_cost
        if key not in by_cost:
            by_cost[key] = Menu(self.options(node, able, platform, costs))
        return by_cost[key]

    def options(
        self, node: Node, able: list[DeviceInfo], platform: Machine, costs: Costs
    ) -> list[Option]:
        if len(node.pinned) > 1:
            parts = [self.option(node, choice, platform, costs) for choice in node.pinned]
            rate = sum(1 / part.seconds for part in parts) or 1
            # The parts can take turns, so the largest decides whether the task fits.
            watts = max(part.watts for part in parts)
            return [_together(parts, 1 / rate)._replace(choices=node.pinned, watts=watts)]
        pin = node.pinned[0] if node.pinned else None
        devices = [platform.info(pin.device)] if pin else able or [platform.info(CPU)]
        alone = {
            device: [
                self.option(node, choice, platform, costs)
                for choice in _settings(device, pin, devices, platform)
            ]
            for device in devices
        }
        teams = _teams(node, alone, self._lags.get(node.name, {})) if node.splittable else ()
        return [*itertools.chain(*alone.values()), *teams]

    def option(self, node: Node, choice: Choice, platform: Machine, costs: Costs) -> Option:
        device = platform.info(choice.device)
        setting = node, device.id, choice.cores, choice.frequency
        seconds = min(costs.seconds(*setting), 1e12)  # a pin that cannot run is refused later
        joules = seconds * costs.watts(*setting)
        seconds += costs.transfer_seconds(node.work.bytes, HOST, device.memory)
        numbers = self._units
        units = sorted(numbers.setdefault(u, len(numbers)) for u in device.hardware or [device.id])
        clocks = tuple(
            (domain.name, domain.point(choice.frequency).mhz, domain.switch_seconds)
            for domain, _ in engaged(platform.power(device.id).domains, choice.cores)
        )
        watts = costs.most_watts(*setting)
        return Option(max(seconds, 1e-9), watts, joules, (choice,), tuple(units), clocks)


def _settings(
    device: DeviceInfo, pin: Choice | None, devices: list[DeviceInfo], platform: Machine
) -> list[Choice]:
    power, counts = platform.power(device.id), core_counts(device)
    first = power.domains[0]
    if len(power.domains) > 1 and any(other.id == first.name for other in devices):
        counts = [n for n in counts if not n or n > first.cores] or counts  # the rest repeat it
    counts = [pin.cores] if pin and pin.cores is not None else counts
    steps = [pin.frequency] if pin and pin.frequency is not None else power.frequencies or [None]
    return [Choice(device.id, None, cores, mhz) for cores in counts for mhz in steps]


def _together(parts: list[Option], seconds: float) -> Option:
    return Option(
        seconds + HANDOVER_SECONDS,
        sum(part.watts for part in parts),
        sum(part.joules / part.seconds for part in parts) * seconds,
        (),
        tuple(sorted({unit for part in parts for unit in part.units})),
        tuple(clock for part in parts for clock in part.clocks),
    )


def _teams(
    node: Node, alone: dict[DeviceInfo, list[Option]], lags: dict[str, float]
) -> Iterator[Option]:
    """Splits whose parts end together. Rates and watts add up, so fronts merge pair by pair."""
    for size in range(2, len(alone) + 1):
        for team in itertools.combinations(alone, size):
            if any(a.competes_with(b) for a, b in itertools.combinations(team, 2)):
                continue
            watts, rates, members = np.zeros(1), np.zeros(1), np.zeros((1, 0), int)
            for options in map(alone.__getitem__, team):
                watts = np.add.outer(watts, [o.watts for o in options]).ravel()
                rates = np.add.outer(rates, [1 / o.seconds for o in options]).ravel()
                kept = _unbeaten(watts, rates)
                old, new = np.divmod(kept, len(options))
                watts, rates, members = watts[kept], rates[kept], np.c_[members[old], new]
            launches = [device.speeds.launch_seconds * node.work.launches for device in team]
            for row in members.tolist():
                parts = [alone[device][k] for device, k in zip(team, row, strict=True)]
                if split := _split(parts, launches, [lags.get(device.id, 1) for device in team]):
                    yield split


def _split(parts: list[Option], launches: list[float], lags: list[float]) -> Option | None:
    """Each part pays for its launch in full, however small its share."""
    rates = [
        1 / max(p.seconds - fixed, 1e-9) / lag
        for p, fixed, lag in zip(parts, launches, lags, strict=True)
    ]
    seconds = (1 + float(np.dot(rates, launches))) / sum(rates)
    shares = [(seconds - fixed) * rate for rate, fixed in zip(rates, launches, strict=True)]
    if min(shares) < 0.01 or seconds + HANDOVER_SECONDS >= min(part.seconds for part in parts):
        return None
    choices = (replace(p.choices[0], share=share) for p, share in zip(parts, shares, strict=True))
    return _together(parts, seconds)._replace(choices=tuple(choices))
