"""Placement on CPU clusters by slack."""

from __future__ import annotations

from tornado_py.core.graph import Choice, Choices, Graph, Node
from tornado_py.core.hardware import CPU
from tornado_py.core.plan import Costs, Machine, Plan, State
from tornado_py.policies.policy import Policy
from tornado_py.policies.timeline import Timeline


class BigLittle(Policy):
    """The critical path on big cores, tasks with slack on little ones, loops split by speed."""

    stable = yields = True

    def plan(self, graph: Graph, platform: Machine, costs: Costs, state: State) -> Plan:
        clusters = [d.id for d in platform.ready_devices if d.kind == CPU and d.id != CPU]
        if len(clusters) < 2:
            return Plan({node.name: CPU for node in graph.nodes})
        big, little = (Choice(clusters[0]),), (Choice(clusters[-1]),)
        tails = dict.fromkeys((node.name for node in graph.nodes), 0.0)
        paths = {}
        for node in reversed(graph.nodes):
            paths[node.name] = tails[node.name] + costs.seconds(node, clusters[0])
            for name in node.after:
                tails[name] = max(tails[name], paths[node.name])
        order = sorted(graph.nodes, key=lambda node: -paths[node.name])
        horizon = max(paths.values(), default=0.0)

        def place(spread: bool) -> Timeline:
            timeline, end = Timeline(graph, platform, costs, next_frame=False), horizon
            for node in order:
                slot = timeline.trial(node, node.pinned or little)
                if not node.pinned and slot.finish + tails[node.name] > end:
                    options = [big, little, *[_everywhere(node, clusters)] * spread]
                    slots = (timeline.trial(node, choices) for choices in options)
                    slot = min(slots, key=lambda slot: slot.finish)
                timeline.commit(node, slot)
                end = max(end, slot.finish + tails[node.name])
            return timeline

        # Spreading the critical path takes the little cores from the tasks with slack.
        best = min(place(spread=False), place(spread=True), key=Timeline.finish)
        return Plan({name: slot.choices for name, slot in best.slots.items()})


def _everywhere(node: Node, clusters: list[str]) -> Choices:
    return tuple(map(Choice, clusters)) if node.splittable else (Choice(CPU),)
