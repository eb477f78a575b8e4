"""Holds one run to the power budgets over it, and judges afterwards whether it kept to them."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace

from tornado_py.core.graph import Choices
from tornado_py.core.limits import Limit
from tornado_py.core.plan import State
from tornado_py.core.report import Event, Report
from tornado_py.policies.budget import PowerBudget
from tornado_py.policies.policy import Policy
from tornado_py.runtime.graphs import Step
from tornado_py.runtime.permit import Permit
from tornado_py.runtime.planner import Planner
from tornado_py.runtime.runtime import Runtime

_ROUNDING = 1 + 1e-7


class Warden:
    """`caps` are the budgets of this schedule and its callers. The runtime's is read afresh."""

    def __init__(
        self,
        runtime: Runtime,
        planner: Planner,
        policy: Policy,
        caps: list[PowerBudget],
        nested: bool,
    ) -> None:
        self.under_way = False  # the schedule has run here before, so no budget may stop it
        self._runtime, self._planner, self._policy = runtime, planner, policy
        self._caps, self._nested = caps, nested
        self._permits: dict[str, Permit] = {}
        self._over = False
        # The highest watts that any task ran under: for the peak, and for each window.
        self._highest: dict[float | None, float] = {}

    def _budgets(self) -> list[PowerBudget]:
        shared = self._runtime.budget
        return self._caps if shared is None or shared in self._caps else [*self._caps, shared]

    def limits(self) -> tuple[Limit, ...]:
        """As they are now."""
        return self._limits([self._planner.state(self._runtime)])

    def _limits(self, states: list[State]) -> tuple[Limit, ...]:
        """The tightest over these states."""
        runtime, limits = self._runtime, []
        for budget in self._budgets():
            started = self.under_way or budget.has_run
            started |= budget is runtime.budget and runtime.has_run
            limits.append(Limit(min(map(budget.watts_in, states)), budget.window, not started))
        return tuple(limits)

    def admit(self, step: Step, choices: Choices, ahead: float) -> tuple[Choices, Permit]:
        """The choices, or others that fit. A task that is queued may start `ahead` seconds on."""
        runtime, policy = self._runtime, self._policy
        state = self._planner.state(runtime)
        limits = self._limits(
            [state, replace(state, now=state.now + ahead)] if ahead > 0 else [state]
        )
        permit = Permit(step, runtime, replace(state, limits=limits), self._nested)
        if policy.yields and limits:
            choices = permit.fitted(choices, policy if policy.tunes_pinned else runtime.refitter)
        self._over |= not permit.admits(choices)
        for window in {None, *(limit.window for limit in limits)}:
            watts = min((one.watts for one in limits if one.window == window), default=math.inf)
            self._highest[window] = max(watts, self._highest.get(window, watts))
        self._permits[step.node.name] = permit
        return choices, permit

    def close(self, report: Report) -> None:
        """Judges the run by the platform's own figures, and learns from them."""
        if not self._permits:
            return
        for budget in self._budgets():
            budget.has_run = True
        tasks: dict[str, list[Event]] = defaultdict(list)
        for event in report.events:
            if event.kind == "task" and event.name in self._permits:
                tasks[event.name].append(event)
        first = min(
            (event.start for events in tasks.values() for event in events), default=math.inf
        )
        report.over_budget |= self._over or any(
            self._drawn(report, window, first) > watts * _ROUNDING
            for window, watts in self._highest.items()
        )
        self._learn(report, tasks)

    def _drawn(self, report: Report, window: float | None, first: float) -> float:
        """The peak, or the worst mean of the windows that ended after the `first` task began."""
        if window is None:
            return report.peak_watts
        runtime, end = self._runtime, report.start + report.seconds
        moments = runtime.epoch + first, runtime.epoch + end
        return runtime.environment.worst_mean(window, *moments, runtime.power_scale.value)

    def _learn(self, report: Report, tasks: dict[str, list[Event]]) -> None:
        ratios: list[float] = []
        for name, events in tasks.items():
            permit = self._permits[name]
            permit.note_times(report.plan[name], events)
            if report.energy_source != "modelled":
                joules = report.energy.by_task.get(name, 0)
                ratios += permit.power_ratios(report.plan[name], events, joules)
        if ratios:
            self._runtime.power_scale.note(max(ratios), report.energy_source == "measured")
