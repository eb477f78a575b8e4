"""What the policies share that choose cores and frequencies as well as devices."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from tornado_py.core.errors import BudgetError
from tornado_py.core.graph import Graph
from tornado_py.core.limits import Allowance
from tornado_py.core.plan import Costs, Machine, Plan, State
from tornado_py.core.report import Report
from tornado_py.policies.menus import Menu, Menus, Option
from tornado_py.policies.packing import Packing, dependences, pack
from tornado_py.policies.policy import Policy

PRICES = (0.0, *np.geomspace(0.01, 1e4, 31).tolist())
"""Of a second, in joules: from the thriftiest plan to the fastest."""


class Tuning(Policy):
    """Picks from each task's menu, within the limits in force."""

    stable = yields = tunes_pinned = True

    def __init__(self) -> None:
        self._menus = Menus()

    def plan(self, graph: Graph, platform: Machine, costs: Costs, state: State) -> Plan:
        menus = self._menus.of(graph, platform, costs, state)
        _require_feasible(graph, menus, platform.idle_watts, state)
        allowance = Allowance.of(state.limits, platform.idle_watts, state.power_scale)
        chosen = self.choose(graph, menus, allowance, platform).chosen
        return Plan.of({graph.nodes[task].name: option.choices for task, option in chosen.items()})

    def observe(self, report: Report) -> None:
        self.revision += self._menus.learn(report)

    @abstractmethod
    def choose(
        self, graph: Graph, menus: list[Menu], allowance: Allowance, platform: Machine
    ) -> Packing: ...


def _require_feasible(graph: Graph, menus: list[Menu], idle_watts: float, state: State) -> None:
    for watts, window, strict in state.limits:
        for_tasks = [
            float(np.min(m.watts * np.minimum(m.seconds / window, 1) if window else m.watts))
            for m in (menus if strict else ())
        ]
        lowest = (idle_watts + max(for_tasks, default=0)) * state.power_scale
        if for_tasks and lowest > watts + 1e-10:
            task = graph.nodes[int(np.argmax(for_tasks))].name
            raise BudgetError(watts, lowest, task, idle_watts * state.power_scale)


def cheapest(menus: list[Menu], allowance: Allowance, prices: list[float]) -> list[list[Option]]:
    """For each price of time, the option of each task whose joules and time cost least."""
    picks = {}
    for menu in set(menus):
        fits = allowance.admits(menu.watts, menu.seconds)
        totals = menu.joules + np.multiply.outer(prices, menu.seconds)
        # If nothing fits this gives the first option, which draws least.
        picks[menu] = np.where(fits, totals, np.inf).argmin(axis=1).tolist()
    return [[menu.options[picks[menu][k]] for menu in menus] for k in range(len(prices))]


def trade_offs(
    graph: Graph, menus: list[Menu], allowance: Allowance, prices: list[float]
) -> Iterator[Packing]:
    """The different plans that the prices give."""
    before, last = dependences(graph), None
    for options in cheapest(menus, allowance, prices):
        if options != last:
            yield pack(before, zip(options), allowance.peak)
        last = options
