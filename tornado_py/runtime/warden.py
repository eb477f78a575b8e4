"""Holds one run to the power budgets over it, and learns how wrong the power model is."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from dataclasses import replace
from typing import TYPE_CHECKING

from tornado_py.core.graph import Choice, Choices, Graph
from tornado_py.core.hardware import CPU
from tornado_py.core.limits import SLACK, Allowance, Limit
from tornado_py.core.plan import State, as_choices
from tornado_py.core.report import Report
from tornado_py.devices.ledger import Draw
from tornado_py.policies.budget import PowerBudget
from tornado_py.policies.policy import Policy
from tornado_py.runtime.estimates import Estimates
from tornado_py.runtime.graphs import Step

if TYPE_CHECKING:
    from tornado_py.runtime.planner import Planner
    from tornado_py.runtime.runtime import Runtime

_REMEMBERED_RUNS = 64
_SCALE_STEP = 0.02  # a margin, which also keeps noise from changing plans


class PowerScale:
    """How many times its model's power a platform draws: the worst of the latest runs."""

    def __init__(self) -> None:
        self.value = 1.0
        self._ratios: deque[float] = deque(maxlen=_REMEMBERED_RUNS)

    def note(self, ratio: float, trusted: bool) -> None:
        """Only a `trusted` ratio may show that the model is too high."""
        self._ratios.append(ratio if trusted else max(ratio, 1))
        worst = max(self._ratios.copy())
        exact = math.isclose(worst, 1, rel_tol=1e-6)
        self.value = 1.0 if exact else (math.floor(worst / _SCALE_STEP) + 1) * _SCALE_STEP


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
        self.caps, self.nested = caps, nested
        self.under_way = False  # the schedule has run here before, so no budget may stop it
        self._runtime, self._planner, self._policy = runtime, planner, policy
        self._steps: dict[str, Step] = {}
        self._over = False
        self._highest = 0.0  # of the budgets for the peak that tasks ran under

    def _budgets(self) -> list[PowerBudget]:
        shared = self._runtime.budget
        return self.caps if shared is None or shared in self.caps else [*self.caps, shared]

    def limits(self, ahead: float = 0) -> tuple[Limit, ...]:
        """The tighter of now and `ahead` seconds on, when a task that is queued may start."""
        runtime, limits = self._runtime, []
        state = self._planner.state(runtime)
        states = [state, replace(state, now=state.now + ahead)] if ahead > 0 else [state]
        for budget in self._budgets():
            started = self.under_way or budget.has_run
            started |= budget is runtime.budget and runtime.has_run
            limits.append(Limit(min(map(budget.watts_in, states)), budget.window, not started))
        return tuple(limits)

    def admit(self, step: Step, choices: Choices, ahead: float) -> tuple[Choices, Permit]:
        """The choices as they are, or others if the budget no longer has room for them."""
        runtime, limits = self._runtime, self.limits(ahead)
        permit = Permit(step, runtime, limits, self.nested, self._planner.state(runtime))
        lost = any(choice.device in runtime.platform.faults for choice in choices)
        if self._policy.yields and limits and not permit.admits(choices):
            choices = permit.refit(self._chooser(), step.node.pinned)
        elif self._policy.yields and limits and lost and not step.node.pinned:
            choices = permit.refit(self._chooser(), ())
        self._over |= not permit.admits(choices)
        peaks = (limit.watts for limit in limits if not limit.window)
        self._highest = max(self._highest, min(peaks, default=math.inf))
        self._steps[step.node.name] = step
        return choices, permit

    def _chooser(self) -> Policy:
        return self._policy if self._policy.tunes_pinned else self._runtime.refitter

    def close(self, report: Report) -> None:
        """Judges the run by the platform's own figures, and learns from them."""
        if not self._steps:
            return
        for budget in self._budgets():
            budget.has_run = True
        report.over_budget |= self._over or report.peak_watts > self._highest + 2 * SLACK
        if report.energy_source != "modelled" and (ratios := self._ratios(report)):
            self._runtime.power_scale.note(max(ratios), report.energy_source == "measured")

    def _ratios(self, report: Report) -> list[float]:
        runtime, steps = self._runtime, self._steps
        costs = Estimates(steps, runtime.platform, runtime.costs)
        expected: dict[str, float] = defaultdict(float)
        ratios: dict[str, float] = {}
        excesses = []
        for event in report.events:
            if event.name not in steps or event.kind != "task":
                continue
            for c in (c for c in report.plan[event.name] if c.device == event.device):
                setting = steps[event.name].node, c.device, c.cores, c.frequency
                watts = costs.watts(*setting)
                if watts and event.watts is None:
                    expected[event.name] += watts * event.seconds
                elif watts and event.watts:
                    # Uneven data makes some parts of a split draw more, and a wrong model all.
                    ratios[event.name] = min(event.watts / watts, ratios.get(event.name, math.inf))
                    excesses.append(event.watts / costs.most_watts(*setting))
        drawn = report.energy.by_task
        metered = (drawn[name] / joules for name, joules in expected.items() if joules)
        return [*ratios.values(), *excesses, *metered]


class Permit:
    """The limits for one call."""

    def __init__(
        self, step: Step, runtime: Runtime, limits: tuple[Limit, ...], nested: bool, state: State
    ) -> None:
        self._node, self._runtime, self._nested = step.node, runtime, nested
        self._state = replace(state, limits=limits)
        self._costs = Estimates({step.node.name: step}, runtime.platform, runtime.costs)
        self._allowance = Allowance.of(limits, runtime.platform.idle_watts, state.power_scale)

    def draw(self, choice: Choice, share: float) -> Draw:
        setting = self._node, choice.device, choice.cores, choice.frequency
        watts, seconds = self._costs.most_watts(*setting), self._costs.seconds(*setting) * share
        return Draw(watts, seconds, self._allowance, self._state.power_scale, self._nested)

    def admits(self, choices: Choices) -> bool:
        """Whether each part fits on its own. Parts that do not fit together take turns."""
        draws = (self.draw(choice, choice.share or 1 / len(choices)) for choice in choices)
        return all(self._allowance.admits(draw.watts, draw.seconds) for draw in draws)

    def refit(self, policy: Policy, pinned: Choices) -> Choices:
        node = replace(self._node, after=(), pinned=pinned)
        graph = Graph("", (node,), whole=False)
        plan = policy.plan(graph, self._runtime.platform, self._costs, self._state)
        return as_choices(plan[node.name])

    def fallback(self) -> Choice:
        """For a call whose device has just failed."""
        return self.refit(self._runtime.refitter, (Choice(CPU),))[0]
