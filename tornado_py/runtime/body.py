"""Runs a function that calls tasks, planning it from the graph of its previous run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tornado_py.core.graph import Choices
from tornado_py.core.report import Report
from tornado_py.devices.platform import PlatformLike
from tornado_py.policies.policy import Policy
from tornado_py.runtime import context
from tornado_py.runtime.frame import Frame, uses_several_devices
from tornado_py.runtime.graphs import Call, Names, Recording, Step
from tornado_py.runtime.jobs import Job
from tornado_py.runtime.overrides import Overrides
from tornado_py.runtime.planner import Agreement, Planner
from tornado_py.runtime.runtime import current_runtime
from tornado_py.runtime.submission import wait_for_submitted


class History:
    """What is kept between the runs of one function."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.planner = Planner()
        self.recording: Recording | None = None
        self.setting: object = None  # the platform and overrides that it was recorded under
        self.outgrown = False  # a run has made calls that the plan did not foresee
        self.names_checked: object = None  # the overrides whose task names were found valid
        self.report: Report | None = None
        self.policy: Policy | None = None  # if one was set for one instance's method


class ScheduleBody:
    def __init__(
        self,
        history: History,
        policy: Policy | None,
        platform: PlatformLike | None,
        is_schedule: bool,
    ) -> None:
        self.outer = outer = context.thread.body
        runtime = outer.frame.runtime if outer and platform is None else current_runtime(platform)
        self.given_policy: Policy | None = policy or (outer.given_policy if outer else None)
        self._overrides = Overrides(history.name, self.given_policy or runtime.policy, is_schedule)
        self._history = history
        self._recording = Recording(history.name)
        self.frame: Frame = Frame(
            history.name, runtime, history.planner, self._overrides.policy, is_schedule
        )
        self.names = Names()
        self._outgrown = False
        self._is_schedule = is_schedule
        self._agreement = self._current_agreement()
        self._queued = uses_several_devices(self._agreement.plan) and not context.thread.in_task

    def _current_agreement(self) -> Agreement:
        history, policy, runtime = self._history, self._overrides.policy, self.frame.runtime
        setting = runtime.platform, self._overrides.key
        with history.planner.lock:
            if history.setting != setting:  # the recorded calls may be pinned to absent devices
                history.setting, history.recording = setting, None
                history.planner.forget()
            if warden := self.frame.warden:
                warden.under_way = self._is_schedule and history.recording is not None
            history.planner.limits = warden.limits() if warden else ()
            # A body whose path varies outgrows every plan, and must not pay for one each time.
            due = history.outgrown and history.planner.can_afford_a_plan()
            if history.recording and (due or not history.planner.is_fresh(policy, runtime)):
                history.planner.replan(history.recording, policy, runtime)
                history.outgrown = False
            return history.planner.agreement

    def call(self, name: str, job: Job, pinned: Choices) -> Any:
        name, uses = self.names.next(name), job.uses
        deferred = self._is_schedule and not job.returns and all(use.storage for use in uses)
        if not deferred:
            self.frame.wait()
        wait_for_submitted(uses)
        call = Call(name, job, self._overrides.pinned(name, job, pinned))
        step = self._recording.add(call, alone=not deferred)
        choices = self._choices(step)
        if deferred:
            return self.frame.defer(job, step, choices, self._queued)
        return self.frame.run(job, step, choices)

    def _choices(self, step: Step) -> Choices:
        name, agreement = step.node.name, self._agreement
        if agreement.covers(step):
            return agreement.plan[name]
        if known := agreement.unforeseen.get((name, step.signature)):
            return known
        self._history.outgrown = self._outgrown = True
        return self._history.planner.place_unforeseen(
            self._recording.alone(step), step, agreement, self._overrides.policy, self.frame.runtime
        )

    def run(self, function: Callable[[], Any]) -> Any:
        frame, history = self.frame, self._history
        if self.outer:
            self.outer.frame.wait()
        try:
            context.scopes.append(self)
            context.thread.body = self
            result = function()
        except KeyboardInterrupt:
            frame.abandon()
            raise
        finally:
            context.scopes.remove(self)
            context.thread.body = self.outer
            try:
                frame.wait()
            finally:
                history.report = frame.finish()
        self._remember()
        return result

    def _remember(self) -> None:
        history, overrides, steps = self._history, self._overrides, self._recording.steps
        # A shorter run, as when a loop ends early, teaches less.
        if self._outgrown or len(steps) >= len(self._agreement.plan):
            history.recording = self._recording
        if self._is_schedule and history.names_checked != (overrides.key, overrides.policy):
            # A task that this run did not call may still be called on another path.
            overrides.check_names(self.frame.report.plan, complete=False, own_policy=False)
            history.names_checked = overrides.key, overrides.policy
        self.frame.prepare_in_background(self._agreement.plan, steps)


def run_body(
    history: History,
    policy: Policy | None,
    platform: PlatformLike | None,
    function: Callable[[], Any],
) -> Any:
    return ScheduleBody(history, policy, platform, is_schedule=True).run(function)


def run_task(history: History, job: Job, pinned: Choices) -> Any:
    """A call from outside any schedule is a schedule of its own."""
    body = context.thread.body
    if body:
        return body.call(history.name, job, pinned)
    own = ScheduleBody(history, None, None, is_schedule=False)
    return own.run(lambda: own.call(history.name, job, pinned))
