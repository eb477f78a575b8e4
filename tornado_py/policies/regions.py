"""Gives the few regions of a reconfigurable device to the kernels that gain most from them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable

from tornado_py.core.graph import Graph
from tornado_py.policies.menus import Menu


def _gain(menu: Menu, peak: float) -> float:
    """The seconds that a region saves the task. Infinite if it cannot do without."""
    if menu.without_regions is menu:
        return math.inf
    best, otherwise = menu.fastest(peak), menu.without_regions.fastest(peak)
    return (otherwise[0].seconds if otherwise else math.inf) - best[0].seconds if best else 0


def share_regions(graph: Graph, menus: list[Menu], peak: float) -> list[Menu]:
    """Withdraws the offers that would make kernels evict each other in every run."""
    tenants = {menu: menu.tenant for menu in menus if menu.tenant}
    if not tenants:
        return menus
    if graph.whole:
        regions = next(iter(tenants.values())).device.regions
        gains: dict[Hashable, float] = defaultdict(float)
        if len({tenant.design for tenant in tenants.values()}) <= regions:
            return menus
        for menu, calls in Counter(menu for menu in menus if menu.tenant).items():
            gains[tenants[menu].design] += calls * _gain(menu, peak)
        housed = sorted(gains, key=gains.__getitem__, reverse=True)[:regions]
    else:  # a lone call knows nothing of the kernels that it would displace
        housed = [
            t.design for m, t in tenants.items() if not t.loading or _gain(m, peak) == math.inf
        ]
    return [
        menu.without_regions if menu.tenant and menu.tenant.design not in housed else menu
        for menu in menus
    ]
