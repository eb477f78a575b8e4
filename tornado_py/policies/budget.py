"""Policies that hold the platform's power under a budget."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real

from tornado_py.core.graph import Choice, Graph, Node
from tornado_py.core.hardware import CPU, DeviceInfo
from tornado_py.core.limits import Allowance, positive
from tornado_py.core.plan import Costs, Machine, State
from tornado_py.policies.menus import Menu, Menus, Option, core_counts
from tornado_py.policies.packing import Packing, fastest
from tornado_py.policies.tuning import PRICES, Tuning, trade_offs

Watts = float | Callable[[State], float]


class PowerBudget(Tuning):
    """The fastest plan whose total power, idle included, stays within `watts`.

    `watts` is a number or a function of the state, and can be set at any time. With `window`, in
    seconds, it bounds the mean over any such stretch instead, so tasks may sprint and then rest.
    """

    def __init__(self, watts: Watts, window: float | None = None) -> None:
        super().__init__()
        self.watts = watts
        self.window = None if window is None else positive("window", window)
        self.has_run = False

    @property
    def watts(self) -> Watts:
        """The budget. A new one holds from the next task on."""
        return self._watts

    @watts.setter
    def watts(self, watts: Watts) -> None:
        self._watts: Watts = watts if callable(watts) else positive("watts", watts)

    def watts_in(self, state: State) -> float:
        """The budget as a number."""
        watts = self._watts
        value: object = watts(state) if callable(watts) else watts
        if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
            raise TypeError(f"the function for a budget must return watts, not {value!r}")
        return float(value)

    def choose(
        self, graph: Graph, menus: list[Menu], allowance: Allowance, platform: Machine
    ) -> Packing:
        if not allowance.means:
            return fastest(graph, menus, allowance.peak)
        mean = max(min(watts for _, watts in allowance.means), 1e-9)
        plans = trade_offs(graph, menus, allowance, list(PRICES))
        return min(plans, key=lambda plan: max(plan.finish, plan.joules / mean))  # with its rests

    def __repr__(self) -> str:
        window = f", window={self.window:g}" if self.window else ""
        return f"{type(self).__name__}(watts={self.watts!r}{window})"


class _FastestCluster(Menus):
    def options(
        self, node: Node, able: list[DeviceInfo], platform: Machine, costs: Costs
    ) -> list[Option]:
        if node.pinned:
            return super().options(node, able, platform, costs)
        cpus = [device for device in able if device.kind == CPU] or [platform.info(CPU)]
        clusters = [device for device in cpus if device.id != CPU] or cpus
        cluster = min(clusters, key=lambda device: costs.seconds(node, device.id, 1))
        # Cores that a task cannot keep busy draw nothing, and must not cost it frequency.
        slowest = min(platform.power(cluster.id).frequencies, default=None)
        cores = min(core_counts(cluster), key=lambda n: costs.seconds(node, cluster.id, n, slowest))
        return [
            self.option(node, Choice(cluster.id, None, cores, mhz), platform, costs)
            for mhz in platform.power(cluster.id).frequencies or [None]
        ]


class Dvfs(PowerBudget):
    """A baseline: the fastest cluster, all cores that help, and the highest clock that fits."""

    def __init__(self, watts: Watts) -> None:
        super().__init__(watts)
        self._menus = _FastestCluster()
