"""Policies that spend the fewest joules."""

from __future__ import annotations

from collections import defaultdict, deque
from functools import partial

import numpy as np

from tornado_py.core.limits import positive
from tornado_py.core.report import Report
from tornado_py.policies.fastest import fastest
from tornado_py.policies.packing import Packing, Problem, pack
from tornado_py.policies.tuning import PRICES, Tuning, trade_offs

_OVERLAPS = (1, 0.5, 0.25)  # the share of the idle power that falls to a task beside others
_RECENT = 8  # frames
_MARGIN = 1.02
_RELAXED = 0.95  # frames must be this much faster than allowed for before the plan slows down


class Energy(Tuning):
    """The fewest joules for each run, with the idle power for as long as it lasts."""

    def choose(self, problem: Problem) -> Packing:
        idle = problem.idle_watts
        plans = trade_offs(problem, [idle * share for share in _OVERLAPS])
        return min(plans, key=lambda plan: plan.joules + idle * plan.finish)


class Deadline(Tuning):
    """The fewest joules over a period of `seconds` in which each run ends.

    It does not sleep; `Runtime.idle` does. `misses` counts the runs that were late.
    """

    _aims = ("seconds",)
    _lessons = *Tuning._lessons, "_planned", "_ratios", "_stretch"

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = positive("seconds", seconds)
        self.misses = 0
        # By schedule: the planned time, and by what factors real runs have exceeded theirs.
        self._planned: dict[str, float] = {}
        self._ratios: dict[str, deque[float]] = defaultdict(partial(deque, maxlen=_RECENT))
        self._stretch: dict[str, float] = {}

    def choose(self, problem: Problem) -> Packing:
        graph = problem.graph
        # The idle energy of a period is the same for every plan that meets it.
        period = self.seconds / self._stretch.get(graph.name, _MARGIN)
        plans = list(trade_offs(problem, PRICES))
        if not problem.allowance.means:
            plans.append(fastest(problem))
        timely = [plan for plan in plans if plan.finish <= period]
        if not (timely and graph.whole):  # a call that was not foreseen has no time set aside
            best = min(plans, key=lambda plan: plan.finish)
        else:
            best = _use_slack(min(timely, key=lambda p: p.joules), period)
        if graph.whole:
            self._planned[graph.name] = best.finish
        return best

    def observe(self, report: Report) -> None:
        super().observe(report)
        report.missed_deadline = report.seconds > self.seconds
        self.misses += report.missed_deadline
        planned = self._planned.get(report.name)
        if not planned or any(event.kind == "compile" for event in report.events):
            return
        ratios, stretch = self._ratios[report.name], self._stretch.get(report.name, _MARGIN)
        ratios.append(report.seconds / planned)
        wanted = max(max(ratios) * _MARGIN, 1e-3)
        relaxed = len(ratios) == _RECENT and wanted < _RELAXED * stretch
        if max(ratios) > stretch or relaxed:
            self._stretch[report.name] = wanted
            self.revision += 1

    def __repr__(self) -> str:
        return f"Deadline(seconds={self.seconds:g})"


def _use_slack(plan: Packing, period: float) -> Packing:
    """Gives the time that is left to the tasks that save most with it, costliest first."""
    problem, chosen, slack = plan.problem, dict(plan.chosen), period - plan.finish
    for task, old in sorted(plan.chosen.items(), key=lambda turn: -turn[1].joules):
        menu = problem.menus[task]
        seconds, watts, joules = menu.prices
        fits = problem.allowance.admits(watts, seconds) & (seconds <= old.seconds + slack)
        row = int(np.where(fits, joules, np.inf).argmin())
        if fits[row] and joules[row] < old.joules:
            chosen[task] = menu.option(row)
            slack -= chosen[task].seconds - old.seconds
    slower = pack(problem, list(chosen.items()))
    return slower if slower.finish <= period else plan
