"""Policies that hold the platform's power under a budget."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real

import numpy as np

from tornado_py.core.graph import Node
from tornado_py.core.hardware import CPU
from tornado_py.core.limits import positive
from tornado_py.core.plan import Costs, Machine, State
from tornado_py.policies.fastest import fastest
from tornado_py.policies.menus import Menus, core_counts
from tornado_py.policies.offers import Solo
from tornado_py.policies.packing import Packing, Problem
from tornado_py.policies.tuning import PRICES, Tuning, trade_offs

Watts = float | Callable[[State], float]


class PowerBudget(Tuning):
    """The fastest plan whose total power, idle included, stays within `watts`.

    `watts` is a number or a function of the state, and can be set at any time. With `window`, in
    seconds, it bounds the mean over any such stretch instead, so tasks may sprint and then rest.
    """

    _aims = "watts", "window"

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

    def choose(self, problem: Problem) -> Packing:
        if not problem.allowance.means:
            return fastest(problem)
        mean = max(min(watts for _, watts in problem.allowance.means), 1e-9)
        plans = trade_offs(problem, PRICES)
        return min(plans, key=lambda plan: max(plan.finish, plan.joules / mean))  # with its rests

    def __repr__(self) -> str:
        window = f", window={self.window:g}" if self.window else ""
        return f"{type(self).__name__}(watts={self.watts!r}{window})"


class _FastestCluster(Menus):
    def solos(self, node: Node, platform: Machine, costs: Costs) -> list[Solo]:
        if node.pinned:
            return super().solos(node, platform, costs)
        cpus = [device for device in platform.ready_devices if device.kind == CPU]
        clusters = [device for device in cpus if device.id != CPU] or cpus
        cluster = min(clusters, key=lambda device: costs.seconds(node, device.id, 1))
        power, counts = platform.power(cluster.id), core_counts(cluster)
        steps = power.frequencies or (None,)
        # Cores that a task cannot keep busy draw nothing, and must not cost it frequency.
        times = costs.demand(node, cluster.id, power.settings(counts, steps[:1])).seconds
        return [Solo(node, cluster, power.settings((counts[np.argmin(times)],), steps), costs)]


class Dvfs(PowerBudget):
    """A baseline: the fastest cluster, all cores that help, and the highest clock that fits."""

    def __init__(self, watts: Watts) -> None:
        super().__init__(watts)
        self._menus = _FastestCluster()
