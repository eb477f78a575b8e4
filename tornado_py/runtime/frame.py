"""One run of a schedule."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from tornado_py.core.errors import TornadoError
from tornado_py.core.graph import Choices, Node
from tornado_py.core.plan import Plan
from tornado_py.core.report import Event, Report
from tornado_py.devices.accelerator.backlog import Backlog, QueuedTaskError
from tornado_py.devices.accelerator.device import Accelerator
from tornado_py.devices.memory import DataLostError, Flag, Journal
from tornado_py.policies.budget import PowerBudget
from tornado_py.policies.policy import Policy
from tornado_py.runtime import context, threads
from tornado_py.runtime.execution import Execution
from tornado_py.runtime.graphs import Step
from tornado_py.runtime.jobs import Job
from tornado_py.runtime.planner import Planner
from tornado_py.runtime.runtime import Runtime
from tornado_py.runtime.warden import Warden


def uses_several_devices(plan: Mapping[str, Choices]) -> bool:
    return len({choices[0].device for choices in plan.values()}) > 1


class Frame:
    """Runs calls at once or from their devices' queues, and gathers the report."""

    def __init__(
        self,
        name: str,
        runtime: Runtime,
        planner: Planner,
        policy: Policy,
        is_schedule: bool = True,
    ) -> None:
        self.runtime, self._planner, self._policy = runtime, planner, policy
        self._nested, outer = context.thread.in_task, context.thread.body
        self.caps: list[PowerBudget] = outer.frame.caps if outer else []
        if policy.tunes_pinned and isinstance(policy, PowerBudget):
            self.caps = [*self.caps, policy]
        self.warden = self._new_warden() if self.caps or runtime.budget else None
        self.events: list[Event] = []
        self._start = runtime.now
        self.report = Report(name, events=self.events, start=self._start, gauge=runtime)
        self._is_schedule = is_schedule
        self._finishes: dict[str, float] = {}
        self._cancelled = Flag()
        self._pending: dict[str, Future[None]] = {}
        self._failures: dict[int, Exception] = {}  # by position in the program
        self.queue: tuple[Accelerator, Backlog] | None = None
        """Where calls that have returned may still be running."""

    def _new_warden(self) -> Warden:
        return Warden(self.runtime, self._planner, self._policy, self.caps, self._nested)

    def journal(self, task: str, node: Node | None = None) -> Journal:
        epoch, clock = self.runtime.epoch, self.runtime.environment.clock
        return Journal(task, epoch, self.events, self._cancelled, clock, node, self._finishes)

    def run(self, job: Job, step: Step, choices: Choices) -> Any:
        """Returns once the call is done."""
        value = self._issue(job, step, choices)
        if self._finishes:
            self._catch_up()
        return value

    def _catch_up(self) -> None:
        self.runtime.environment.wait_until(max(self._finishes.values()))
        self._finishes.clear()

    def _issue(self, job: Job, step: Step, choices: Choices) -> Any:
        name, permit = step.node.name, None
        if self.warden or self.runtime.budget:  # which another thread may just have set
            self.warden = self.warden or self._new_warden()
            ahead = max(self._finishes.values(), default=0) - self.runtime.environment.clock()
            choices, permit = self.warden.admit(step, choices, ahead)
        self.report.plan[name] = choices
        # A lone call that is pinned to a device is meant for that device or none.
        failover = self._is_schedule or not step.node.pinned
        journal = self.journal(name, step.node)
        execution = Execution(job, step, self.runtime, journal, failover, permit)
        try:
            value = execution.run(choices)
        except Exception as error:
            if self._is_schedule:
                name_the_call(error, name, self.report.name)
            raise
        except BaseException:
            if not self._pending:
                self._cancelled.clear()  # a split has stopped its parts, and the body may go on
            raise
        self.report.plan[name] = execution.ran
        self.report.values[name] = value
        return value

    @property
    def is_clear(self) -> bool:
        """Whether a call could start now, with nothing to wait for and no budget to ask."""
        return not (self._pending or self._failures or self.warden or self.runtime.budget)

    def fail(self, error: Exception, name: str, deferred: bool) -> None:
        """For a call that ran while the frame was clear."""
        if isinstance(error, QueuedTaskError):
            name, error = error.task, error.error
            self.report.values.pop(name, None)
        if isinstance(error, DataLostError):
            self.runtime.platform.faults.setdefault(error.device, str(error))
        if self._is_schedule:
            name_the_call(error, name, self.report.name)
        if not deferred:
            raise error from None
        self._failures[-1] = error

    def backlog_on(self, device: Accelerator) -> Backlog:
        if self.queue is None or self.queue[0] is not device:
            self.settle()
            self.queue = device, device.lend_backlog()
        return self.queue[1]

    def settle(self) -> None:
        """Waits for the queue. Any error waits for `wait`."""
        if self.queue:
            (device, backlog), self.queue = self.queue, None
            last = backlog.entries[-1].journal.task if backlog.entries else ""
            try:
                device.take_back(backlog)
            except Exception as error:
                self.fail(error, last, deferred=True)

    def defer(self, job: Job, step: Step, choices: Choices, queued: bool) -> None:
        """Any error waits for `wait`, so that it does not matter where the call ran."""
        self.settle()
        self.report.plan[step.node.name] = choices
        if queued and self.runtime.environment.threaded:
            needed = [self._pending[name] for name in step.node.after if name in self._pending]
            self._pending[step.node.name] = threads.queue(choices[0].device).submit(
                self._attempt, job, step, choices, needed
            )
        else:
            self._attempt(job, step, choices, [])

    def _attempt(self, job: Job, step: Step, choices: Choices, needed: list[Future[None]]) -> None:
        for future in needed:
            future.result()
        # What precedes a failure in the program must still run, and what follows it need not.
        if self._cancelled.is_set() or (self._failures and min(self._failures) < step.position):
            return
        try:
            self._issue(job, step, choices)
        except Exception as error:
            self._failures[step.position] = error

    def wait(self) -> None:
        """Completes what is pending, and raises its first error."""
        try:
            self.settle()
            for future in self._pending.values():
                future.result()
        except BaseException:
            self.abandon()
            raise
        self._pending.clear()
        if self._finishes:
            self._catch_up()
        if self._failures:
            failures, self._failures = self._failures, {}
            raise failures[min(failures)]

    def abandon(self) -> None:
        """Stops what is running, as after Ctrl-C."""
        self._cancelled.set()
        self.settle()
        wait(self._pending.values())
        self._pending.clear()
        self._failures.clear()
        self._cancelled.clear()

    def absorb(self, inner: Report, rename: Callable[[str], str]) -> None:
        """Adds what a schedule did that this one called."""
        names = {name: rename(name.partition("#")[0]) for name in inner.plan}
        self.report.plan.update({names[name]: choices for name, choices in inner.plan.items()})
        self.report.over_budget |= inner.over_budget
        self.report.inner_plans |= inner.inner_plans | {inner.name: inner.plan}
        self.report.values.update({names[name]: value for name, value in inner.values.items()})
        self.events += [
            event._replace(name=names.get(event.name, event.name)) for event in inner.events
        ]

    def finish(self) -> Report:
        report = self.report
        report.seconds = self.runtime.now - self._start
        compiling = 0.0
        for event in self.events:
            report.bytes_moved += event.bytes
            if event.kind == "compile":
                compiling += event.seconds
        if self.warden:
            self.warden.close(report)
        conclude(report, report.seconds - compiling, self.runtime, self._planner, self._policy)
        return report

    def prepare_in_background(self, plan: Plan, steps: Mapping[str, Step]) -> None:
        runtime = self.runtime

        def prepare(step: Step, device: str) -> None:
            with suppress(TornadoError):  # running it there will report this
                found = runtime.platform.device(device)
                if not step.code.is_ready(found):
                    if step.node.splittable:
                        step.code.prepare(found, ranged=True)
                    step.code.prepare(found)
                    runtime.costs.note_change(major=True)

        wanted, plan.prepare = plan.prepare, ()
        for name, device in wanted:
            if name in steps:
                threads.queue("compiler").submit(prepare, steps[name], device)


def conclude(
    report: Report, busy_seconds: float, runtime: Runtime, planner: Planner, policy: Policy
) -> None:
    """Hands a finished run's report to all who keep count."""
    planner.frames += 1
    planner.busy_seconds += busy_seconds
    outer = context.thread.body
    if outer and outer.frame.runtime is runtime:
        outer.frame.absorb(report, outer.names.next)
    else:
        runtime.account(report)
    policy.observe(report)


def name_the_call(error: Exception, name: str, schedule: str) -> None:
    place = f"call `{name}` of schedule `{schedule}`"
    text = error.args[0] if len(error.args) == 1 else None
    if isinstance(text, str) and ", in task `" in text:  # our own wording, not the user's
        error.args = (f"{text}\n  in {place}",)
    else:
        error.__notes__ = [*getattr(error, "__notes__", ()), f"In {place}"]  # type: ignore[attr-defined, unused-ignore]
