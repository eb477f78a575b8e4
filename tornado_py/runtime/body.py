"""Runs a function that calls tasks, planning it from the graph of its previous run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tornado_py.core.graph import Choices
from tornado_py.core.report import Report
from tornado_py.devices.platform import PlatformLike
from tornado_py.policies.fixed import FixedTable
from tornado_py.policies.policy import Policy
from tornado_py.runtime import context
from tornado_py.runtime.compiled import CompiledJob
from tornado_py.runtime.definitions import Definition, Entry
from tornado_py.runtime.frame import Frame, uses_several_devices
from tornado_py.runtime.graphs import Call, Names, Recording, Step
from tornado_py.runtime.jobs import Job
from tornado_py.runtime.overrides import Overrides
from tornado_py.runtime.planner import Agreement, Planner
from tornado_py.runtime.repeats import Repeat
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
        self.recorded_all = True  # the latest run took no shortcuts, which leave no record
        self.repeats: dict[str, Repeat] = {}  # by name, under the current plan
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
        self._is_schedule = is_schedule
        self._agreement = self._current_agreement()
        self._repeats = history.repeats
        self._has_repeated = self._outgrown = False
        several = not self._repeats and uses_several_devices(self._agreement.plan)
        self._queued = several and not context.thread.in_task
        self._may_repeat = self._overrides.policy.stable and not several

    def _current_agreement(self) -> Agreement:
        history, policy, runtime = self._history, self._overrides.policy, self.frame.runtime
        setting = runtime.platform, self._overrides.key, Definition.revision
        with history.planner.lock:
            if history.setting != setting:  # the recorded calls may be pinned to absent devices
                history.setting, history.recording, history.repeats = setting, None, {}
                history.planner.forget()
            if warden := self.frame.warden:
                warden.under_way = self._is_schedule and history.recording is not None
            history.planner.limits = warden.limits() if warden else ()
            # A body whose path varies outgrows every plan, and must not pay for one each time.
            due = history.outgrown and history.planner.can_afford_a_plan()
            stale = not history.planner.is_fresh(policy, runtime)
            if due or stale:
                history.repeats = {}
            if history.recording and (stale or (due and history.recorded_all)):
                known = {} if stale else history.planner.agreement.unforeseen
                history.planner.replan(history.recording, policy, runtime)
                history.planner.agreement.unforeseen.update(known)
                history.outgrown = history.outgrown and not history.recorded_all
            return history.planner.agreement

    def issue(self, entry: Entry) -> Any:
        frame, task = self.frame, entry.definition.name
        name = self.names.upcoming(task)
        repeat = self._repeats.get(name)
        if repeat and frame.is_clear:
            try:
                value = repeat.run(entry, frame, self._is_schedule)
            except Exception:
                self.names.count(task)
                raise
            if value is not NotImplemented:
                self.names.count(task)
                self._has_repeated = True
                return value
        job = entry.definition.bind(entry.args, entry.kwargs)
        value = self.call(task, job, entry.pinned)
        if self._may_repeat and isinstance(job, CompiledJob) and frame.is_clear:
            choices = self._agreed(self._recording.steps[name])
            if choices and (repeat := Repeat.after(name, entry, job, choices, frame)):
                self._repeats[name] = repeat
        return value

    def call(self, name: str, job: Job, pinned: Choices) -> Any:
        name, uses = self.names.next(name), job.uses
        deferred = self._is_schedule and job.can_be_deferred
        if not deferred:
            self.frame.wait()
        wait_for_submitted(uses)
        call = Call(
            name, job, self._overrides.pinned(name, job, pinned, self.frame.runtime.platform)
        )
        step = self._recording.add(call, alone=not deferred)
        choices = self._agreed(step) or self._place(step)
        if deferred:
            return self.frame.defer(job, step, choices, self._queued)
        return self.frame.run(job, step, choices)

    def _agreed(self, step: Step) -> Choices | None:
        name, agreement = step.node.name, self._agreement
        if agreement.covers(step):
            return agreement.plan[name]
        return agreement.unforeseen.get((name, step.signature))

    def _place(self, step: Step) -> Choices:
        graph, policy = self._recording.alone(step), self._overrides.policy
        choices = self._history.planner.place_unforeseen(
            graph, step, self._agreement, policy, self.frame.runtime
        )
        # A table would only give the same answer again.
        if not (isinstance(policy, FixedTable) and choices in self._agreement.plan.values()):
            self._history.outgrown = self._outgrown = True
        return choices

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
        history.recorded_all = not self._has_repeated
        if history.recorded_all and (self._outgrown or len(steps) >= len(self._agreement.plan)):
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
    if context.stand_in and context.stand_in.takes(policy, platform):
        return context.stand_in.run_body(history, function)
    return ScheduleBody(history, policy, platform, is_schedule=True).run(function)


def run_task(history: History, entry: Entry) -> Any:
    """A call from outside any schedule is a schedule of its own."""
    body = context.thread.body
    if body:
        return body.issue(entry)
    if context.stand_in and context.stand_in.takes():
        return context.stand_in.run_task(history, entry)
    own = ScheduleBody(history, None, None, is_schedule=False)
    return own.run(lambda: own.issue(entry))
