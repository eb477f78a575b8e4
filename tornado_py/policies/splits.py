"""Learns from real runs where to cut a task's iterations, and which teams do not pay."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Hashable
from itertools import accumulate

import numpy as np

from tornado_py.core.graph import Choice, Choices, Graph, Node
from tornado_py.core.report import Report
from tornado_py.policies.menus import Menu
from tornado_py.policies.offers import Option, Team

_UNEVEN = 1.05  # the longest part of a split over the shortest
_TRIES = 3  # runs in a row that a team must lose, so that noise and a first cut are forgiven
_NOTABLE = 0.02  # change in a team's slowdown
_LESSONS = 16  # between two fresh starts, since noise would otherwise buy plans for ever
_FIRST_PATIENCE = 256  # runs until a fresh start; each later one takes four times as many
_REMEMBERED = 2048


class _Experience:
    """Of one task."""

    def __init__(self) -> None:
        self.slowdowns: dict[tuple[str, ...], float] = {}
        # Shares of the iterations, counted from the first, with the share of the work in them.
        self._curve = [(0.0, 0.0), (1.0, 1.0)]
        self._bent_by: object = None  # the team and setting whose runs gave its points
        # Real times over planned ones: of each team, and of the last run on one device.
        self._ratios: dict[tuple[str, ...], deque[float]] = {}
        self._alone = 1.0
        self._lessons = self._runs = 0
        self._patience = _FIRST_PATIENCE

    def cut(self, choices: Choices) -> Choices:
        """Turns shares of the work into shares of the iterations."""
        if self._bent_by is None:
            return choices
        iterations, work = zip(*self._curve, strict=True)
        edges = np.interp([0, *accumulate(c.share or 1 for c in choices)], work, iterations)
        shares = np.maximum(np.diff(edges), 1e-6).tolist()
        return tuple(
            Choice(c.device, share, c.cores, c.frequency)
            for c, share in zip(choices, shares, strict=True)
        )

    def note(self, option: Option, ran: Choices, times: list[float]) -> bool:
        """Says whether the task should be planned again."""
        offer, changed = option.offer, False
        self._runs += 1
        if self._runs > self._patience:  # the data may have changed since
            self._ratios, self._lessons, self._patience = {}, 0, 4 * self._patience
        if self._lessons >= _LESSONS:
            return False
        ratio = max(times) / offer.prices.seconds.item(option.row)
        if isinstance(offer, Team):
            self._ratios.setdefault(offer.devices, deque(maxlen=_TRIES)).append(ratio)
            changed = max(times) > _UNEVEN * min(times) and self._bend(
                offer, option.row, ran, times
            )
        else:
            self._alone = ratio
        slowdowns = {
            team: min(ratios) / self._alone
            for team, ratios in self._ratios.items()
            if len(ratios) == _TRIES and min(ratios) > self._alone
        }
        for team in {*slowdowns, *self.slowdowns}:
            old, new = self.slowdowns.get(team, 1), slowdowns.get(team, 1)
            if not math.isclose(old, new, rel_tol=_NOTABLE):
                self.slowdowns, changed = slowdowns, True
        self._lessons += changed
        return changed

    def _bend(self, team: Team, row: int, ran: Choices, times: list[float]) -> bool:
        """Adds what the parts showed to the curve, unless it already said so."""
        work = [
            max(time - m.fixed_seconds, 1e-9)
            / max(m.prices.seconds.item(own) - m.fixed_seconds, 1e-9)
            for (m, own), time in zip(team.parts(row), times, strict=True)
        ]
        edges = accumulate(choice.share or 1 for choice in ran[:-1])
        found = [(x, y / sum(work)) for x, y in zip(edges, accumulate(work), strict=False)]
        if all(point in self._curve for point in found):
            return False
        # Points also hold the errors of the devices' own times, so those of other settings mislead.
        old, self._bent_by = self._curve * (self._bent_by == (team, row)), (team, row)
        agreeing = [(a, b) for a, b in old if all((a - x) * (b - y) > 0 for x, y in found)]
        self._curve = sorted({(0.0, 0.0), *agreeing, *found, (1.0, 1.0)})
        return True


def _call(node: Node) -> Hashable:
    return node.name, node.work


class Splits:
    """The experience of all tasks that a policy has split."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, _Experience] = {}
        self._planned: dict[str, dict[str, tuple[_Experience, Option]]] = defaultdict(dict)

    def corrected(self, graph: Graph, menus: list[Menu]) -> list[Menu]:
        """The menus, with each team as slow as it has proved to be."""
        if not self._tasks:
            return menus
        known = [self._tasks.get(_call(node)) for node in graph.nodes]
        return [
            Menu(menu.offers, task.slowdowns) if task and task.slowdowns else menu
            for task, menu in zip(known, menus, strict=True)
        ]

    def choices(self, graph: Graph, node: Node, option: Option) -> Choices:
        """For an option that has been chosen, which `learn` will compare runs with."""
        choices, is_split = option.offer.choices(option.row), isinstance(option.offer, Team)
        task = self._tasks.get(_call(node))
        if is_split and task:
            choices = task.cut(choices)
        elif is_split:
            if len(self._tasks) > _REMEMBERED:
                self._tasks.clear()
                self._planned.clear()
            task = self._tasks[_call(node)] = _Experience()
        if task:
            self._planned[graph.name][node.name] = task, option
        elif self._planned:
            self._planned[graph.name].pop(node.name, None)
        return choices

    def learn(self, report: Report) -> bool:
        """Says whether the schedule should be planned again."""
        planned, changed = self._planned.get(report.name), False
        if not planned:
            return False
        spent: dict[tuple[str, str], float] = defaultdict(float)
        for event in report.events:
            spent[event.name, event.device] += event.seconds * (event.kind in ("task", "transfer"))
        for name, (task, option) in list(planned.items()):
            if (
                option.offer.tenant and option.offer.tenant.loading
            ):  # which is part of no task event
                continue
            ran = report.plan.get(name, ())
            times = [spent[name, choice.device] for choice in ran]
            if _settings(ran) == _settings(option.offer.choices(option.row)) and min(times) > 0:
                changed |= task.note(option, ran, times)
        return changed


def _settings(choices: Choices) -> list[object]:
    return [(choice.device, choice.cores, choice.frequency) for choice in choices]
