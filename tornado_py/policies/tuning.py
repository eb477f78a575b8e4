"""What the policies share that choose cores and frequencies as well as devices."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from tornado_py.core.errors import BudgetError
from tornado_py.core.graph import Graph
from tornado_py.core.limits import Allowance
from tornado_py.core.plan import Costs, Machine, Plan, State
from tornado_py.core.report import Report
from tornado_py.policies.menus import Menu, Menus
from tornado_py.policies.packing import Packing, Problem, pack
from tornado_py.policies.policy import Policy
from tornado_py.policies.regions import share_regions
from tornado_py.policies.splits import Splits

_WORTH_A_DRIVER = 2.0  # seconds of work
PRICES = (0.0, *np.geomspace(0.01, 1e4, 31).tolist())
"""Of a second, in joules: from the thriftiest plan to the fastest."""


class Tuning(Policy):
    """Picks from each task's menu, within the limits in force."""

    stable = yields = tunes_pinned = True
    _lessons: tuple[str, ...] = "_menus", "_splits", "revision"

    def __init__(self) -> None:
        self._menus, self._splits = Menus(), Splits()

    def plan(self, graph: Graph, platform: Machine, costs: Costs, state: State) -> Plan:
        if state.busy_seconds > _WORTH_A_DRIVER:
            platform.discover()
        menus = self._splits.corrected(graph, self._menus.of(graph, platform, costs))
        _require_feasible(graph, menus, platform.idle_watts, state)
        allowance = Allowance.of(state.limits, platform.idle_watts, state.power_scale)
        menus = share_regions(graph, menus, allowance.peak)
        chosen = self.choose(Problem(graph, menus, allowance, platform)).chosen
        nodes, choices = graph.nodes, self._splits.choices
        return Plan.of({nodes[k].name: choices(graph, nodes[k], o) for k, o in chosen.items()})

    def observe(self, report: Report) -> None:
        self.revision += self._splits.learn(report)

    @abstractmethod
    def choose(self, problem: Problem) -> Packing:
        """An option and a turn for every task."""


def _least_watts(menu: Menu, window: float | None) -> float:
    """Above idle: the peak, or the mean over a window that holds nothing else."""
    if not window:
        return menu.least_power.watts
    return float(np.min(menu.prices.watts * np.minimum(menu.prices.seconds / window, 1)))


def _require_feasible(graph: Graph, menus: list[Menu], idle_watts: float, state: State) -> None:
    for limit in (limit for limit in state.limits if limit.strict and menus):
        for_tasks = [_least_watts(menu, limit.window) for menu in menus]
        lowest = (idle_watts + max(for_tasks)) * state.power_scale
        if lowest > limit.watts + 1e-10:
            task = graph.nodes[int(np.argmax(for_tasks))].name
            idle = idle_watts * state.power_scale
            raise BudgetError(limit.watts, lowest, task, idle, graph.whole)


def trade_offs(problem: Problem, prices: Sequence[float]) -> Iterator[Packing]:
    """The different plans in which each task costs least, in joules and in time at a price."""
    picks = {}
    for menu in set(problem.menus):
        seconds, watts, joules = menu.prices
        fits = problem.allowance.admits(watts, seconds)
        rows = np.where(fits, joules + np.multiply.outer(prices, seconds), np.inf).argmin(axis=1)
        picks[menu] = [menu.option(row) if fits[row] else menu.least_power for row in rows.tolist()]
    last = None
    for k in range(len(prices)):
        turns = [(task, picks[menu][k]) for task, menu in enumerate(problem.menus)]
        if turns != last:
            yield pack(problem, turns)
        last = turns
