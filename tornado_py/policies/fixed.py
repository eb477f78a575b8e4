"""Placement that the user gives."""

from __future__ import annotations

from collections.abc import Mapping

from tornado_py.core.graph import Choice, Choices, Graph, Node
from tornado_py.core.hardware import CPU
from tornado_py.core.placement_file import ANY, choices_for
from tornado_py.core.plan import Costs, Machine, Placement, Plan, State, as_choices
from tornado_py.policies.policy import Policy


class FixedTable(Policy):
    stable, adaptive = True, False
    _aims: tuple[str, ...] = ("_table",)

    def __init__(self, plan: Placement) -> None:
        by_task = plan if isinstance(plan, Mapping) else {ANY: plan}
        self._table: dict[str, Choices] = {
            str(getattr(task, "__name__", task)): as_choices(placement)
            for task, placement in by_task.items()
        }

    def table(self, schedule: str) -> dict[str, Choices]:
        """The placements for a schedule, by task name."""
        return self._table

    def plan(self, graph: Graph, platform: Machine, costs: Costs, state: State) -> Plan:
        table = self.table(graph.name)
        return Plan({node.name: place_by_table(node, table) or CPU for node in graph.nodes})

    def __repr__(self) -> str:
        return f"Fixed({self._table})"


def place_by_table(node: Node, table: Mapping[str, Choices]) -> Choices | None:
    """The entry for any task does not apply to those that cannot follow it."""
    choices = choices_for(node.name, table)
    if choices and choices is table.get(ANY):
        if node.host_only and any(choice.device.partition(":")[0] != CPU for choice in choices):
            return None
        if len(choices) > 1 and not node.splittable:
            return (Choice(choices[0].device),)
    return choices
