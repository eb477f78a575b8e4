"""Runs a list of calls that is known in advance."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from tornado_py.core.graph import HOST, Choices
from tornado_py.core.plan import Plan
from tornado_py.core.report import Report
from tornado_py.devices.memory import Use, borrowed
from tornado_py.policies.policy import Policy
from tornado_py.runtime import context, threads
from tornado_py.runtime.definitions import Definition
from tornado_py.runtime.frame import Frame, uses_several_devices
from tornado_py.runtime.graphs import Call, Recording
from tornado_py.runtime.overrides import Overrides
from tornado_py.runtime.planner import Planner
from tornado_py.runtime.runtime import Runtime


@dataclass(frozen=True)
class Entry:
    definition: Definition
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    pinned: Choices


class Batch:
    """The entries bound to their arguments. Runs of one schedule take turns."""

    def __init__(self, name: str, entries: dict[str, Entry], planner: Planner) -> None:
        self._name, self._entries, self._planner = name, entries, planner
        self._jobs = {name: e.definition.bind(e.args, e.kwargs) for name, e in entries.items()}
        self._variants = [(e.definition, e.definition.variants) for e in entries.values()]
        self.uses = [use for job in self._jobs.values() for use in job.uses]
        self.storages = list(dict.fromkeys(use.storage for use in self.uses if use.storage))
        self._recording = Recording(name)
        self._overridden: object = None

    def is_current(self) -> bool:
        same_variants = all(
            definition.variants is variants for definition, variants in self._variants
        )
        return same_variants and all(job.is_current() for job in self._jobs.values())

    def _plan(self, overrides: Overrides, runtime: Runtime) -> Plan:
        planner, policy = self._planner, overrides.policy
        fresh = planner.is_fresh(policy, runtime)
        if not fresh or self._overridden != overrides.key:
            overrides.check_names(self._jobs)
            self._recording = Recording(self._name, self.uses)
            for name, job in self._jobs.items():
                self._recording.add(
                    Call(name, job, overrides.pinned(name, job, self._entries[name].pinned))
                )
            if not (fresh and planner.fits(self._recording)):
                self._overridden = None
                planner.replan(self._recording, policy, runtime)
            self._overridden = overrides.key
        return planner.plan

    def warm_up(self, policy: Policy | None, runtime: Runtime) -> None:
        with self._planner.lock:
            for name, choices in self._plan(
                Overrides(self._name, policy or runtime.policy), runtime
            ).items():
                for choice in choices:
                    self._jobs[name].code.prepare(runtime.platform.device(choice.device))

    def run(self, policy: Policy | None, runtime: Runtime) -> Report:
        with self._planner.lock:
            overrides = Overrides(self._name, policy or runtime.policy)
            frame = Frame(self._name, runtime)
            plan, steps = self._plan(overrides, runtime), self._recording.steps
            memories = {
                runtime.platform.info(c.device).memory for choices in plan.values() for c in choices
            }
            queued = uses_several_devices(plan)
            frame.report.plan.update(dict.fromkeys(self._jobs, ()))
            with (
                borrowed(self.uses, frame.journal("results"))
                if memories - {HOST}
                else nullcontext()
            ):
                try:
                    for name in plan if queued else self._jobs:
                        frame.defer(self._jobs[name], steps[name], plan[name], queued)
                except BaseException:
                    frame.abandon()
                    raise
                frame.wait()
            frame.prepare_in_background(plan, steps)
            return frame.finish(self._planner, overrides.policy, context.thread.body)


_in_flight: dict[Future[Report], list[Use]] = {}
_submitting = threading.Lock()


def _conflict(ours: list[Use], theirs: list[Use]) -> bool:
    return any(
        np.may_share_memory(a.array, b.array) or (a.storage and a.storage is b.storage)
        for a in ours
        for b in theirs
        if a.written or b.written or a.storage
    )


def earlier_runs(batch: Batch) -> list[Future[Report]]:
    """The submitted runs that the batch has to wait for."""
    return [future for future, uses in list(_in_flight.items()) if _conflict(batch.uses, uses)]


def submit(batch: Batch, run: Callable[[], Report]) -> Future[Report]:
    future: Future[Report] = Future()
    future.set_running_or_notify_cancel()  # it owns its arrays from now on, so it cannot be withdrawn

    def work(earlier: list[Future[Report]]) -> None:
        wait(earlier)
        try:
            report = run()
        except BaseException as error:
            del _in_flight[future]
            future.set_exception(error)
        else:
            del _in_flight[future]
            future.set_result(report)

    with _submitting:
        earlier = earlier_runs(batch)
        _in_flight[future] = batch.uses
        for storage in batch.storages:
            storage.owner = future
        threads.crew("schedule").submit(work, earlier)
    return future
