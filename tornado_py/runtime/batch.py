"""Runs a list of calls that is known in advance."""

from __future__ import annotations

from contextlib import nullcontext, suppress
from dataclasses import replace

from tornado_py.core.graph import HOST, Choices
from tornado_py.core.plan import Plan
from tornado_py.core.report import Report
from tornado_py.devices.accelerator.generated import Script
from tornado_py.devices.memory import DeviceFaultError, borrowed
from tornado_py.policies.policy import Policy
from tornado_py.runtime import context
from tornado_py.runtime.compiled import CompiledJob
from tornado_py.runtime.definitions import Definition, Entry
from tornado_py.runtime.frame import Frame, conclude, uses_several_devices
from tornado_py.runtime.graphs import Call, Recording
from tornado_py.runtime.jobs import Job
from tornado_py.runtime.overrides import Overrides
from tornado_py.runtime.planner import Planner
from tornado_py.runtime.queued_call import QueuedCall
from tornado_py.runtime.replay import Replay, can_replay
from tornado_py.runtime.runtime import Runtime

_REVIEW_SECONDS = 1e-4  # of work, between two looks at whether devices or costs have changed


class Batch:
    """The entries bound to their arguments. Runs of one schedule take turns."""

    def __init__(self, name: str, entries: dict[str, Entry], planner: Planner) -> None:
        self._name, self._entries, self._planner = name, entries, planner
        self._revision = Definition.revision
        self._jobs = {name: self._bind(name) for name in entries}
        plain = [use.array for job in self._jobs.values() for use in job.uses if not use.storage]
        for job in self._jobs.values():
            for array in plain if job.opaque else ():
                job.arguments.use(array, written=True)
        self._uses = [use for job in self._jobs.values() for use in job.uses]
        self.uses = [replace(use) for use in self._uses]
        """Copies that other threads can read while a run lends storage to plain ndarrays."""
        self._recording = Recording(name)
        self._overridden: object = None
        self._replay: Replay | None = None
        self._replayed: object = None  # the setting that it was made in
        self._next_review = 0.0  # of the plan, in busy seconds
        self._queued_calls: dict[str, tuple[object, QueuedCall, Script]] = {}  # with settings

    def _bind(self, name: str) -> Job:
        entry = self._entries[name]
        return entry.definition.bind(entry.args, entry.kwargs)

    def is_current(self) -> bool:
        """Whether the jobs still are what the entries mean."""
        return self._revision == Definition.revision and all(
            job.is_current() for job in self._jobs.values()
        )

    def _overrides(self, policy: Policy | None, runtime: Runtime) -> Overrides:
        body = context.thread.body
        return Overrides(self._name, policy or (body and body.given_policy) or runtime.policy)

    def _plan(self, overrides: Overrides, frame: Frame, own_policy: bool) -> Plan:
        planner, policy, runtime = self._planner, overrides.policy, frame.runtime
        planner.limits = frame.warden.limits() if frame.warden else ()
        fresh = planner.is_fresh(policy, runtime)
        if not fresh or self._overridden != overrides.key or not planner.fits(self._recording):
            overrides.check_names(self._jobs, complete=True, own_policy=own_policy)
            self._recording = recording = Recording(self._name, self._uses)
            for name, job in self._jobs.items():
                pinned = overrides.pinned(name, job, self._entries[name].pinned, runtime.platform)
                recording.add(Call(name, job, pinned), alone=job.opaque)
            if not (fresh and planner.fits(recording)):
                self._overridden = None
                planner.replan(recording, policy, runtime)
            self._overridden = overrides.key
        return planner.plan

    def warm_up(self, policy: Policy | None, runtime: Runtime) -> None:
        with self._planner.lock:
            self._replay = None
            overrides = self._overrides(policy, runtime)
            frame = Frame(self._name, runtime, self._planner, overrides.policy)
            for name, choices in self._plan(overrides, frame, policy is not None).items():
                job = self._jobs[name]
                for choice in choices:
                    with suppress(DeviceFaultError):  # the run will report it, and go elsewhere
                        device = runtime.platform.device(choice.device)
                        job.code.prepare(device, len(choices) > 1 and job.division is not None)

    def _setting(self, overrides: Overrides) -> object:
        return (
            overrides.policy.revision,
            overrides.key,
            Definition.revision,
            self._planner.agreement,
        )

    def replay(self, policy: Policy | None, runtime: Runtime) -> Report | None:
        """Repeats the last run the short way, if nothing has changed."""
        planner, body = self._planner, context.thread.body
        with planner.lock:
            replay = self._replay
            if replay is None or replay.outdated or replay.runtime is not runtime:
                return None
            if runtime.budget or (body and body.frame.caps):
                return None
            overrides = self._overrides(policy, runtime)
            policy = overrides.policy
            if not planner.is_led_by(policy) or self._setting(overrides) != self._replayed:
                return None
            if planner.busy_seconds >= self._next_review:
                if not planner.is_fresh(policy, runtime):
                    return None
                self._next_review = planner.busy_seconds + _REVIEW_SECONDS
            if report := replay.run():
                conclude(report, report.seconds, runtime, planner, policy)
            return report

    def run(self, policy: Policy | None, runtime: Runtime) -> Report:
        with self._planner.lock:
            self._replay = None
            overrides = self._overrides(policy, runtime)
            frame = Frame(self._name, runtime, self._planner, overrides.policy)
            plan = self._plan(overrides, frame, policy is not None)
            steps = self._recording.steps
            self._carry_out(plan, frame)
            frame.prepare_in_background(plan, steps)
            report = frame.finish()
            if (
                overrides.policy.stable
                and not frame.warden
                and can_replay(self._jobs, plan, runtime)
            ):
                self._replay = Replay(self._name, self._jobs, plan, steps, runtime, self._bind)
                self._replayed, self._next_review = self._setting(overrides), 0.0
            return report

    def _carry_out(self, plan: Plan, frame: Frame) -> None:
        platform, steps = frame.runtime.platform, self._recording.steps
        on_host = all(platform.info(c.device).memory == HOST for name in plan for c in plan[name])
        uses_several = uses_several_devices(plan)
        queued = uses_several and not context.thread.in_task
        frame.report.plan.update(dict.fromkeys(self._jobs, ()))
        with nullcontext() if on_host else borrowed(self._uses, frame.journal("results")):
            try:
                for name in plan if queued else self._jobs:
                    if on_host or uses_several:
                        frame.defer(self._jobs[name], steps[name], plan[name], queued)
                    else:
                        self._on_an_accelerator(name, plan[name], frame)
            except BaseException:
                frame.abandon()
                raise
            frame.wait()

    def _on_an_accelerator(self, name: str, choices: Choices, frame: Frame) -> None:
        job, setting = self._jobs[name], (frame.runtime.platform, choices)
        known, call, script = self._queued_calls.get(name, (None, None, None))
        if call and known == setting and isinstance(job, CompiledJob):
            value = call.run(job.arguments.values, job.slot_uses, frame, True, script)
            if value is not NotImplemented:
                if value is not None:
                    frame.report.values[name] = job.arguments.result(value)
                return
        frame.defer(job, self._recording.steps[name], choices, queued=False)
        if call := QueuedCall.after(name, job, choices, frame):
            self._queued_calls[name] = setting, call, call.new_script()
