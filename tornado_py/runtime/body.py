"""Runs a function that calls tasks, planning it from the graph of its previous run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tornado_py.core.graph import Choices
from tornado_py.core.plan import Plan
from tornado_py.core.report import Report
from tornado_py.devices.platform import Platform
from tornado_py.policies.policy import Policy
from tornado_py.runtime import context
from tornado_py.runtime.definitions import all_definitions
from tornado_py.runtime.frame import Frame, uses_several_devices
from tornado_py.runtime.graphs import Call, Names, Recording, Step
from tornado_py.runtime.jobs import Job
from tornado_py.runtime.overrides import Overrides
from tornado_py.runtime.planner import Planner, checked
from tornado_py.runtime.runtime import current_runtime


class History:
    """What is kept between the runs of one function."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.planner = Planner()
        self.recording: Recording | None = None
        self.outgrown = False  # the last run made calls that the plan did not foresee
        self.report: Report | None = None
        self.policy: Policy | None = None  # if one was set for one instance's method


class ScheduleBody:
    def __init__(
        self, history: History, policy: Policy | None, platform: Platform | None, is_schedule: bool
    ) -> None:
        self.outer = outer = context.thread.body
        runtime = outer.frame.runtime if outer and platform is None else current_runtime(platform)
        self.given_policy: Policy | None = policy or (outer.given_policy if outer else None)
        self._overrides = Overrides(history.name, self.given_policy or runtime.policy, is_schedule)
        self._history = history
        self._recording = Recording(history.name)
        self.frame = Frame(history.name, runtime, failover=is_schedule)
        self.names = Names()
        self._is_schedule = is_schedule
        self._plan = self._current_plan()
        self._queued = uses_several_devices(self._plan)

    def _current_plan(self) -> Plan:
        history, policy, runtime = self._history, self._overrides.policy, self.frame.runtime
        if history.recording and (
            history.outgrown or not history.planner.is_fresh(policy, runtime)
        ):
            history.outgrown = False
            return history.planner.replan(history.recording, policy, runtime)
        return history.planner.plan

    def call(self, name: str, job: Job, pinned: Choices) -> Any:
        name, uses = self.names.next(name), job.uses
        deferred = self._is_schedule and not job.returns and all(use.storage for use in uses)
        if not deferred:
            self.frame.wait()
            self._recording.barrier()
        for use in uses:
            if use.storage and use.storage.owner:
                context.wait_for_owner(use.storage)
        step = self._recording.add(Call(name, job, self._overrides.pinned(name, job, pinned)))
        choices = self._choices(step)
        if deferred:
            return self.frame.defer(job, step, choices, self._queued)
        self._recording.barrier()
        return self.frame.run(job, step, choices)

    def _choices(self, step: Step) -> Choices:
        name, planner, runtime = step.node.name, self._history.planner, self.frame.runtime
        if name in self._plan and planner.covers(step):
            return self._plan[name]
        self._history.outgrown = True
        if step.node.pinned:
            return checked(step, step.node.pinned, runtime.platform)
        return planner.ask(
            self._recording.alone(step), {name: step}, self._overrides.policy, runtime
        )[name]

    @contextmanager
    def running(self) -> Iterator[None]:
        frame, history = self.frame, self._history
        if self.outer:
            self.outer.frame.wait()
        context.thread.body = self
        context.scopes.append(self)
        try:
            yield
        except KeyboardInterrupt:
            frame.abandon()
            raise
        finally:
            context.scopes.remove(self)
            context.thread.body = self.outer
            try:
                frame.wait()
            finally:
                history.report = frame.finish(history.planner, self._overrides.policy, self.outer)
        if history.outgrown or len(self._recording.steps) >= len(self._plan):
            history.recording = (
                self._recording
            )  # a shorter run, as when a loop ends early, teaches less
        if history.outgrown and self._is_schedule:
            # A task that this run did not call may still be called on another path.
            self._overrides.check_names(
                [*self._recording.steps, *sorted(d.name for d in all_definitions)]
            )
        frame.prepare_in_background(self._plan, self._recording.steps)


def run_body(
    history: History, policy: Policy | None, platform: Platform | None, function: Callable[[], Any]
) -> Any:
    with ScheduleBody(history, policy, platform, is_schedule=True).running():
        return function()


def run_task(history: History, job: Job, pinned: Choices) -> Any:
    """A call from outside any schedule is a schedule of its own."""
    body = context.thread.body
    if body:
        return body.call(history.name, job, pinned)
    body = ScheduleBody(history, None, None, is_schedule=False)
    with body.running():
        return body.call(history.name, job, pinned)
