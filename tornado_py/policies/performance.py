"""Placement by earliest finish: HEFT (Topcuoglu, Hariri and Wu, 2002)."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from statistics import fmean

from tornado_py.core.graph import HOST, Choice, Choices, Graph, Node
from tornado_py.core.hardware import CPU, DeviceInfo
from tornado_py.core.plan import Costs, Machine, Plan, State
from tornado_py.policies.policy import Policy
from tornado_py.policies.timeline import Timeline

_WORTH_MOVING = 0.95  # a new plan must take less than this share of the old one's time
_WORTH_A_DRIVER_FRAME, _WORTH_A_DRIVER_TOTAL = 1e-3, 2.0  # seconds
_WORTH_WAITING = 1.0

Options = Callable[[Node], list[Choices]]


class Performance(Policy):
    """The shortest time for each frame, once everything is compiled. The default."""

    stable = yields = True

    def plan(self, graph: Graph, platform: Machine, costs: Costs, state: State) -> Plan:
        self._look_for_devices(graph, platform, costs, state)
        return _Search(graph, platform, costs, next_frame=False).best(state)

    def _look_for_devices(
        self, graph: Graph, platform: Machine, costs: Costs, state: State, wait: bool = True
    ) -> None:
        frame = sum(costs.seconds(node, CPU) for node in graph.nodes if not node.host_only)
        if wait and frame > _WORTH_WAITING:
            platform.devices  # noqa: B018
        elif frame > _WORTH_A_DRIVER_FRAME and frame + state.busy_seconds > _WORTH_A_DRIVER_TOTAL:
            platform.discover()


class Latency(Performance):
    """The soonest result: starts on what is ready, and compiles for better devices meanwhile."""

    def plan(self, graph: Graph, platform: Machine, costs: Costs, state: State) -> Plan:
        self._look_for_devices(graph, platform, costs, state, wait=False)
        nodes = {node.name: node for node in graph.nodes}
        ideal = _Search(graph, platform, costs, next_frame=False).best(state)
        wanted = [(name, choice.device) for name, choices in ideal.items() for choice in choices]
        missing = [
            (name, device) for name, device in wanted if costs.compile_seconds(nodes[name], device)
        ]
        if not missing:
            return ideal
        return Plan(_Search(graph, platform, costs, next_frame=True).best(state), missing)


class _Search:
    def __init__(self, graph: Graph, platform: Machine, costs: Costs, next_frame: bool) -> None:
        self._graph, self._costs = graph, costs
        self._devices = platform.ready_devices
        self._timeline = partial(Timeline, graph, platform, costs, next_frame)

    def best(self, state: State) -> Plan:
        """Greedy placement can lose to a single device, so each of those is tried as well."""
        if len(self._devices) == 1:
            return Plan({node.name: node.pinned or CPU for node in self._graph.nodes})
        order = self._by_rank()
        tried = [self._place(order, partial(self._only, device)) for device in self._devices]
        best = min([*tried, self._place(order, self._anywhere)], key=Timeline.finish)
        working = {device.id for device in self._devices}
        old = {
            name: c
            for name, c in state.previous.items()
            if all(choice.device in working for choice in c)
        }
        if old:
            kept = self._place(
                order, lambda node: [old[node.name]] if node.name in old else self._anywhere(node)
            )
            best = best if best.finish() < _WORTH_MOVING * kept.finish() else kept
        return Plan({name: slot.choices for name, slot in best.slots.items()})

    def _able(self, node: Node) -> list[DeviceInfo]:
        """Fastest first."""
        times = {device: self._costs.seconds(node, device.id) for device in self._devices}
        return sorted(
            (device for device in times if times[device] < math.inf), key=times.__getitem__
        )

    def _only(self, device: DeviceInfo, node: Node) -> list[Choices]:
        return [(Choice(device.id if self._costs.seconds(node, device.id) < math.inf else CPU),)]

    def _anywhere(self, node: Node) -> list[Choices]:
        able = self._able(node)
        options: list[Choices] = [(Choice(device.id),) for device in able]
        for leader in able if node.splittable else ():
            team = [leader]
            for device in able:
                if not any(map(device.competes_with, team)):
                    team.append(device)
                    options.append(
                        tuple(Choice(member.id) for member in sorted(team, key=self._devices.index))
                    )
        return options

    def _by_rank(self) -> list[Node]:
        """Longest remaining path first, which also respects the dependences."""
        graph, costs = self._graph, self._costs
        tails = {node.name: 0.0 for node in graph.nodes}
        ranks = {}
        for node in reversed(graph.nodes):
            able = self._able(node) or self._devices[:1]
            size = sum(graph.buffers[k].bytes for k in node.writes)
            moves = fmean(costs.transfer_seconds(size, device.memory, HOST) for device in able)
            ranks[node.name] = (
                fmean(costs.seconds(node, device.id) for device in able) + moves + tails[node.name]
            )
            for name in node.after:
                tails[name] = max(tails[name], ranks[node.name])
        return sorted(graph.nodes, key=lambda node: -ranks[node.name])

    def _place(self, order: list[Node], options: Options) -> Timeline:
        timeline = self._timeline()
        for node in order:
            slots = (
                timeline.trial(node, choices)
                for choices in ([node.pinned] if node.pinned else options(node))
            )
            timeline.commit(node, min(slots, key=lambda slot: slot.finish))
        return timeline
