"""For each task, the offers of all devices and teams, kept for as long as its costs hold."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Mapping
from functools import cache, cached_property
from operator import attrgetter

import numpy as np

from tornado_py.core.graph import Choice, Graph, Node
from tornado_py.core.hardware import CPU, DeviceInfo
from tornado_py.core.plan import Costs, Machine
from tornado_py.core.power import Settings
from tornado_py.policies.offers import Offer, Option, Pinned, Prices, Solo, Team

_EVERY_COUNT = 12  # of more cores, only some counts are tried
_REMEMBERED = 2048
BY_SECONDS = attrgetter("seconds")


class Menu:
    """A task's offers. `slowdowns` are factors on the times of some, by their devices."""

    def __init__(
        self, offers: list[Offer], slowdowns: Mapping[tuple[str, ...], float] | None = None
    ) -> None:
        self.offers, self._slowdowns = offers, slowdowns or {}
        self._fastest: tuple[float, list[Option]] = math.nan, []  # the latest answer

    def _corrected(self, option: Option) -> Option:
        factor = self._slowdowns.get(option.offer.devices)
        return option._replace(seconds=option.seconds * factor) if factor else option

    def fastest(self, watts: float) -> list[Option]:
        """Each offer's fastest option that draws no more than this, fastest first."""
        level, found = self._fastest
        if level != watts:
            found = [option for offer in self.offers if (option := offer.fastest(watts))]
            found = sorted(
                map(self._corrected, found) if self._slowdowns else found, key=BY_SECONDS
            )
            self._fastest = watts, found
        return found

    @cached_property
    def tenant(self) -> Solo | None:
        """The offer that needs a region of its device."""
        return next((offer.tenant for offer in self.offers if offer.tenant), None)

    @cached_property
    def without_regions(self) -> Menu:
        """The offers that need none, if there are any."""
        others = [offer for offer in self.offers if not offer.tenant]
        return Menu(others, self._slowdowns) if others else self

    @cached_property
    def prices(self) -> Prices:
        """Of all options, one offer after another."""
        columns = [
            offer.prices._replace(
                seconds=offer.prices.seconds * self._slowdowns.get(offer.devices, 1)
            )
            for offer in self.offers
        ]
        return Prices(*map(np.concatenate, zip(*columns, strict=True)))

    def option(self, row: int) -> Option:
        """By its position in `prices`."""
        for offer in self.offers:
            if row < len(offer.prices.seconds):
                return self._corrected(offer.option(row))
            row -= len(offer.prices.seconds)
        raise IndexError(row)

    @cached_property
    def least_power(self) -> Option:
        """What a task takes if nothing fits."""
        firsts = (offer.least_power for offer in self.offers if not isinstance(offer, Team))
        return min(firsts, key=attrgetter("watts", "seconds"))


@cache
def _spread(cores: int) -> tuple[int, ...]:
    if cores <= _EVERY_COUNT:
        return tuple(range(1, cores + 1))
    return tuple(map(int, np.unique(np.geomspace(1, cores, _EVERY_COUNT).round())))


def core_counts(device: DeviceInfo) -> tuple[int | None, ...]:
    """Those that are worth trying."""
    return _spread(device.cores) if device.kind == CPU else (None,)


class Menus:
    """Tasks whose times differ by only a few percent share a menu, as does a task over time."""

    def __init__(self) -> None:
        self._platform: Machine | None = None
        self._by_call: dict[Hashable, tuple[Hashable, Menu]] = {}  # with the costs' revision
        self._by_cost: dict[Hashable, Menu] = {}

    def of(self, graph: Graph, platform: Machine, costs: Costs) -> list[Menu]:
        if platform is not self._platform or len(self._by_cost) > _REMEMBERED:
            self._platform, self._by_cost, self._by_call = platform, {}, {}
        menus = []
        for node in graph.nodes:
            call = node.work, node.pinned, node.splittable, node.host_only
            # A lone call is about to run, so its menu must be for exactly these sizes.
            revision = call, graph.whole or node.work.arguments, costs.revision(node)
            known = self._by_call.get((graph.name, node.name))
            if known is None or known[0] != revision:
                solos = self.solos(node, platform, costs)
                key = call, *(solo.likeness for solo in solos)
                if key not in self._by_cost:
                    self._by_cost[key] = Menu(_with_teams(node, solos, platform.overheads.handover))
                known = self._by_call[graph.name, node.name] = revision, self._by_cost[key]
            menus.append(known[1])
        return menus

    def solos(self, node: Node, platform: Machine, costs: Costs) -> list[Solo]:
        """The offers of single devices: those that it is pinned to, or that can run it."""

        def solo(choice: Choice, settings: Settings) -> Solo:
            return Solo(node, platform.info(choice.device), settings, costs)

        if len(node.pinned) > 1:
            return [
                solo(pin, platform.power(pin.device).settings((pin.cores,), (pin.frequency,)))
                for pin in node.pinned
            ]
        others = [] if node.pinned else platform.ready_devices
        choices = node.pinned or [Choice(device.id) for device in others]
        solos = [solo(choice, _settings(choice, others, platform)) for choice in choices]
        return [solo for solo in solos if solo.can_run] or solos[:1]


def _with_teams(node: Node, solos: list[Solo], handover: float) -> list[Offer]:
    if len(node.pinned) > 1:
        return [Pinned(solos, handover, node.pinned)]
    teams = [
        Team(team, handover)
        for size in (range(2, len(solos) + 1) if node.splittable else ())
        for team in itertools.combinations(solos, size)
        if all(a.units.isdisjoint(b.units) for a, b in itertools.combinations(team, 2))
    ]
    return [*solos, *teams]


def _settings(given: Choice, others: list[DeviceInfo], platform: Machine) -> Settings:
    """All that `given` leaves open, without those that repeat one of the other devices."""
    power, counts = platform.power(given.device), core_counts(platform.info(given.device))
    first = power.domains[0]
    if len(power.domains) > 1 and any(other.id == first.name for other in others):
        counts = tuple(n for n in counts if not n or n > first.cores) or counts
    return power.settings(
        counts if given.cores is None else (given.cores,),
        power.frequencies or (None,) if given.frequency is None else (given.frequency,),
    )
