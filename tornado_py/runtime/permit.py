"""What the budgets in force allow one call, and what that call then shows of the models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tornado_py.core.graph import Choice, Choices, Graph
from tornado_py.core.hardware import CPU
from tornado_py.core.limits import Allowance, Limit
from tornado_py.core.plan import State, as_choices
from tornado_py.core.report import Event
from tornado_py.devices.ledger import Draw
from tornado_py.policies.policy import Policy
from tornado_py.runtime.estimates import Estimates
from tornado_py.runtime.graphs import Step
from tornado_py.runtime.runtime import Runtime


class Permit:
    """`state` has the limits. A `nested` call is made by a host task."""

    def __init__(self, step: Step, runtime: Runtime, state: State, nested: bool) -> None:
        self._step, self._runtime, self._state, self._nested = step, runtime, state, nested
        self._costs = self._estimates()
        self._allowance = Allowance.of(state.limits, runtime.platform.idle_watts, state.power_scale)
        self._call = step.code.key, step.node.name, step.node.work
        self._margin = (
            runtime.time_margins.of(self._call, self._seconds) if self._allowance.means else 1
        )

    def _estimates(self) -> Estimates:
        step, runtime = self._step, self._runtime
        return Estimates({step.node.name: step}, runtime.platform, runtime.costs)

    def _seconds(self, choice: Choice, share: float | None = None) -> float:
        whole = self._costs.seconds(self._step.node, choice.device, choice.cores, choice.frequency)
        return whole * (share or choice.share or 1)

    def _watts(self, choice: Choice) -> float:
        return self._costs.most_watts(
            self._step.node, choice.device, choice.cores, choice.frequency
        )

    def draw(self, choice: Choice, share: float) -> Draw:
        """For a share of the iterations that is about to run."""
        longest, scale = self._seconds(choice, share) * self._margin, self._state.power_scale
        return Draw(self._watts(choice), longest, self._allowance, scale, self._nested)

    def admits(self, choices: Choices, margin: float = 1) -> bool:
        """Whether each part fits on its own. Parts that do not fit together take turns."""
        even = 1 / len(choices)
        return all(
            self._allowance.admits(self._watts(c), self._seconds(c, c.share or even) * margin)
            for c in choices
        )

    def fitted(self, choices: Choices, policy: Policy) -> Choices:
        """These choices, or the policy's answer to the limits if they do not fit."""
        pinned, limits = self._step.node.pinned, self._state.limits
        faults = self._runtime.platform.faults
        lost = not pinned and any(choice.device in faults for choice in choices)
        if lost or not self.admits(choices):
            choices = self._ask(policy, pinned, limits)
        if self._margin == 1 or self.admits(choices, self._margin):
            return choices
        # Running late in a window is like running on time in a shorter one.
        shorter = [Limit(watts, window and window / self._margin) for watts, window, _ in limits]
        safer = self._ask(policy, pinned, shorter)
        return safer if self.admits(safer) else choices

    def fallback(self) -> Choice:
        """For a call whose device has just failed."""
        return self._ask(self._runtime.refitter, (Choice(CPU),), self._state.limits)[0]

    def _ask(self, policy: Policy, pinned: Choices, limits: Sequence[Limit]) -> Choices:
        node = replace(self._step.node, after=(), pinned=pinned)
        graph, state = Graph("", (node,), whole=False), replace(self._state, limits=tuple(limits))
        return as_choices(policy.plan(graph, self._runtime.platform, self._costs, state)[node.name])

    def note_times(self, ran: Choices, events: Sequence[Event]) -> None:
        """Learns from the call's task events how late it can be."""
        for choice in ran if self._allowance.means else ():
            spent = sum(event.seconds for event in events if event.device == choice.device)
            self._runtime.time_margins.note(self._call, choice, spent)

    def power_ratios(self, ran: Choices, events: Sequence[Event], joules: float) -> Iterator[float]:
        """Of real power to the model's: from simulated events, or else the metered `joules`."""
        costs, modelled, parts = self._estimates(), 0.0, []  # which now know what the call did
        for event, c in ((e, c) for e in events for c in ran if c.device == e.device):
            setting = self._step.node, c.device, c.cores, c.frequency
            watts = costs.watts(*setting)
            if event.watts is None:
                modelled += watts * event.seconds
            elif watts and event.watts:
                parts.append(event.watts / watts)
                yield event.watts / costs.most_watts(*setting)
        if parts:  # uneven data makes some parts of a split draw more, and a wrong model all
            yield min(parts)
        if modelled:
            yield joules / modelled
