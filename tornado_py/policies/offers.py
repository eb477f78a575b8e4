"""The ways to run one task on a device or on a team of them, priced as arrays."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tornado_py.core.graph import HOST, Choice, Choices, Node
from tornado_py.core.hardware import DeviceInfo
from tornado_py.core.plan import Costs
from tornado_py.core.power import Clocks, Settings

_NEVER = 1e12  # seconds
_STEPS_PER_DOUBLING = 8  # times closer than this count as alike
_RUNS_PER_LOAD = 16  # for which a plan is expected to keep a region
_SMALLEST_SHARE = 0.01
_SPLITTING = 1.02  # whole iterations never divide quite evenly


class Prices(NamedTuple):
    """A row for each setting."""

    seconds: NDArray[Any]
    watts: NDArray[Any]  # the most above idle
    joules: NDArray[Any]  # expected, above idle


class Option(NamedTuple):
    """One row of an offer."""

    seconds: float
    watts: float
    joules: float
    clocks: Clocks
    offer: Offer
    row: int


def _unbeaten(watts: NDArray[Any], rates: NDArray[Any]) -> NDArray[np.intp]:
    """The rows that are faster than all those of less power, least power first."""
    order = np.lexsort((-rates, watts))
    best = np.maximum.accumulate(rates[order])
    kept = np.ones(len(order), bool)
    np.greater(best[1:], best[:-1], out=kept[1:])
    return order[kept]


class Offer(ABC):
    """All settings of one set of hardware."""

    devices: tuple[str, ...]
    units: frozenset[object]  # the hardware that it keeps busy
    tenant: Solo | None  # the member that needs a region of its device

    @property
    @abstractmethod
    def prices(self) -> Prices: ...

    @abstractmethod
    def choices(self, row: int) -> Choices: ...

    @abstractmethod
    def clocks(self, row: int) -> Clocks: ...

    def option(self, row: int) -> Option:
        seconds, watts, joules = self.prices
        return Option(
            seconds.item(row), watts.item(row), joules.item(row), self.clocks(row), self, row
        )

    @cached_property
    def front(self) -> NDArray[np.intp]:
        """The rows that are worth their power."""
        return _unbeaten(self.prices.watts, -self.prices.seconds)

    @cached_property
    def _steps(self) -> tuple[list[float], list[Option | None]]:
        """The watts of the front, and those of its options that have been asked for."""
        return self.prices.watts[self.front].tolist(), [None] * len(self.front)

    def fastest(self, watts: float) -> Option | None:
        """Of those that draw no more than this."""
        levels, options = self._steps
        k = bisect_right(levels, watts) - 1
        if k >= 0 and options[k] is None:
            options[k] = self.option(self.front.item(k))
        return options[k] if k >= 0 else None

    @property
    def least_power(self) -> Option:
        return self.option(self.front.item(0))

    def fastest_at(self, clocks: Mapping[str, float], watts: float) -> Option | None:
        """The same, of those that leave the clock as it is. Only a lone device has any."""
        return None


class Solo(Offer):
    """One device does all of the task."""

    def __init__(self, node: Node, device: DeviceInfo, settings: Settings, costs: Costs) -> None:
        self.device, self._settings = device, settings
        self.devices, self.units = (device.id,), device.hardware or frozenset([device.id])
        demand = costs.demand(node, device.id, settings)
        self.design = demand.design
        self.loading = demand.loading / (1 if demand.contested else _RUNS_PER_LOAD)
        self.fixed_seconds = device.speeds.launch_seconds * node.work.launches + self.loading
        self.tenant = self if demand.design else None
        seconds, watts, most = np.atleast_1d(demand.seconds, demand.watts, demand.most_watts)
        seconds = seconds + (self.loading - demand.loading)
        seconds = np.minimum(seconds, _NEVER)  # a pin that cannot run is refused later
        moving = costs.transfer_seconds(node.work.bytes, HOST, device.memory)
        self._prices = Prices(seconds + max(moving, 1e-12), most, seconds * watts)
        self.can_run = seconds.item(0) < _NEVER

    @property
    def likeness(self) -> Hashable:
        """The same for offers that can stand for each other. Their power is exactly alike."""
        seconds, watts, _ = self._prices
        times = seconds.item(0), seconds.item(len(seconds) // 2), seconds.item(-1)
        rough = (round(_STEPS_PER_DOUBLING * math.log2(time)) for time in times)
        return self._settings, self.design, self.loading, watts.tobytes(), *rough

    @property
    def prices(self) -> Prices:
        return self._prices

    def choices(self, row: int, share: float | None = None) -> Choices:
        return (Choice(self.device.id, share, *self._settings.pairs[row]),)

    def clocks(self, row: int) -> Clocks:
        return self._settings.clocks[row]

    def fastest_at(self, clocks: Mapping[str, float], watts: float) -> Option | None:
        rows = self._settings.rows_by_clock.get(clocks.get(self.clocks(0)[0][0], 0), ())
        fitting = [row for row in rows if self._prices.watts.item(row) <= watts]
        return self.option(min(fitting, key=self._prices.seconds.item)) if fitting else None


class _Together(Offer):
    def __init__(self, members: Sequence[Solo], handover: float) -> None:
        self.members, self._handover = members, handover
        self.devices = tuple(member.device.id for member in members)
        self.units = frozenset().union(*(member.units for member in members))
        self.tenant = next((member for member in members if member.tenant), None)


class Pinned(_Together):
    """A split that the user gave, whose members have one setting each."""

    def __init__(self, members: Sequence[Solo], handover: float, choices: Choices) -> None:
        super().__init__(members, handover)
        self._choices = choices

    @cached_property
    def prices(self) -> Prices:
        seconds, watts, joules = np.array([member.prices for member in self.members]).swapaxes(0, 1)
        time = 1 / (1 / seconds).sum(0)
        # The parts can take turns, so the largest decides whether the task fits.
        return Prices(time + self._handover, watts.max(0), time * (joules / seconds).sum(0))

    def choices(self, row: int) -> Choices:
        return self._choices

    def clocks(self, row: int) -> Clocks:
        return sum((member.clocks(0) for member in self.members), ())


class _Splits(NamedTuple):
    prices: Prices
    rows: list[list[int]]  # of each member
    shares: NDArray[Any]


class Team(_Together):
    """Splits whose parts end together. They are priced only once one of them might pay."""

    def _lineups(self) -> list[NDArray[np.intp]]:
        """The members' rows. Rates and watts add up, so fronts merge pair by pair."""
        first, *others = self.members
        rows = [first.front]
        watts, rates = first.prices.watts[rows[0]], 1 / first.prices.seconds[rows[0]]
        for member in others:
            front = member.front
            watts = (watts[:, None] + member.prices.watts[front]).ravel()
            rates = (rates[:, None] + 1 / member.prices.seconds[front]).ravel()
            kept = _unbeaten(watts, rates)
            old, new = np.divmod(kept, len(front))
            watts, rates, rows = watts[kept], rates[kept], [*(r[old] for r in rows), front[new]]
        return rows

    @cached_property
    def _splits(self) -> _Splits:
        """Each part pays for its launch and loading in full, however small its share."""
        rows = np.array(self._lineups())
        whole, watts, joules = (
            np.array([column[row] for column, row in zip(columns, rows, strict=True)])
            for columns in zip(*(member.prices for member in self.members), strict=True)
        )
        launches = np.array([[member.fixed_seconds] for member in self.members])
        rates = 1 / np.maximum(whole - launches, 1e-9)
        time = (1 + (rates * launches).sum(0)) / rates.sum(0)
        shares, seconds = (time - launches) * rates, time * _SPLITTING + self._handover
        pays = (shares.min(0) >= _SMALLEST_SHARE) & (seconds < whole.min(0))
        prices = Prices(seconds[pays], watts.sum(0)[pays], (time * (joules / whole).sum(0))[pays])
        return _Splits(prices, rows.T[pays].tolist(), shares.T[pays])

    @property
    def prices(self) -> Prices:
        return self._splits.prices

    def parts(self, row: int) -> list[tuple[Solo, int]]:
        """The members, and their own rows."""
        return list(zip(self.members, self._splits.rows[row], strict=True))

    def choices(self, row: int) -> Choices:
        parts = zip(self.parts(row), self._splits.shares[row].tolist(), strict=True)
        return sum((member.choices(own, share) for (member, own), share in parts), ())

    def clocks(self, row: int) -> Clocks:
        return sum(map(Solo.clocks, self.members, self._splits.rows[row]), ())

    @cached_property
    def _useful(self) -> tuple[float, float]:
        """From the watts that start all members, to those at which one ends before all begin."""
        floor = max(member.fixed_seconds for member in self.members) + self._handover
        prices = [
            m.prices for m in self.members if m.prices.seconds.item(m.front.item(-1)) <= floor
        ]
        enough = (watts[seconds <= floor].min() for seconds, watts, _ in prices)
        lowest = sum(member.prices.watts.item(member.front.item(0)) for member in self.members)
        return lowest, min(enough, default=math.inf)

    def fastest(self, watts: float) -> Option | None:
        low, high = self._useful
        return super().fastest(watts) if low <= watts < high else None
