"""The steady state of a list of compiled calls that all run on the CPU: little but native calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from time import perf_counter
from typing import Any

from tornado_py.core.graph import Choices
from tornado_py.core.report import Event, Report
from tornado_py.devices.memory import ONLY_HOST, Journal, Storage, Use, claim_for_host
from tornado_py.runtime.claims import Claim
from tornado_py.runtime.compiled import CompiledJob
from tornado_py.runtime.frame import name_the_call
from tornado_py.runtime.graphs import Step
from tornado_py.runtime.jobs import Job
from tornado_py.runtime.runtime import Runtime
from tornado_py.runtime.shortcuts import Shortcut, Watch, is_plain_cpu


class _Events(Sequence[Event]):
    """Makes events of the times between calls, if anyone looks."""

    def __init__(self, plan: Mapping[str, Choices], stamps: list[float], epoch: float) -> None:
        self._plan, self._stamps, self._epoch = plan, stamps, epoch

    @cached_property
    def _list(self) -> list[Event]:
        times = [stamp - self._epoch for stamp in self._stamps]
        spans = zip(self._plan.items(), times, times[1:], strict=False)
        return [
            Event("task", name, choice.device, start, end, cores=choice.cores)
            for (name, (choice,)), start, end in spans
        ]

    def __len__(self) -> int:
        return len(self._plan)

    def __iter__(self) -> Iterator[Event]:
        return iter(self._list)

    def __getitem__(self, index: Any) -> Any:
        return self._list[index]


def can_replay(jobs: Mapping[str, Job], plan: Mapping[str, Choices], runtime: Runtime) -> bool:
    return all(
        isinstance(job, CompiledJob) and is_plain_cpu(plan[name], runtime.platform)
        for name, job in jobs.items()
    )


class Replay:
    """`rebind` gives a call's job anew, after a global that it was compiled with has changed."""

    def __init__(
        self,
        name: str,
        jobs: Mapping[str, Job],
        plan: Mapping[str, Choices],
        steps: Mapping[str, Step],
        runtime: Runtime,
        rebind: Callable[[str], Job],
    ) -> None:
        self.runtime = runtime
        self.outdated = False
        self._name, self._steps, self._rebind = name, steps, rebind
        self._plan = {call: plan[call] for call in jobs}
        self._no_values: dict[str, Any] = dict.fromkeys(jobs)
        self._shortcuts = [
            (call, job.arguments, Shortcut(job, runtime.platform, plan[call][0].cores))
            for call, job in jobs.items()
            if isinstance(job, CompiledJob)
        ]
        self._calls = [
            (shortcut.executable.enter, arguments.values, shortcut.pool)
            for _, arguments, shortcut in self._shortcuts
        ]
        owned: dict[Storage, Use] = {}
        for job in jobs.values():
            for use in job.uses:
                if use.storage and (use.written or use.storage not in owned):
                    owned[use.storage] = use
        self._owned = list(owned.values())
        self._used = list(owned)
        self._written = [storage for storage, use in owned.items() if use.written]
        self._watch = Watch(len(jobs))

    def run(self) -> Report | None:
        """None if an array has to come back from a device first."""
        if not self._used:
            return self._run()
        with Claim(self._used, self._written, True):
            for storage in self._used:
                if storage.fresh != ONLY_HOST:
                    if not all(storage.is_on_host for storage in self._used):
                        return None
                    claim_for_host(self._owned, Journal())
                    break
            return self._run()

    def _run(self) -> Report:
        values, runtime = self._no_values.copy(), self.runtime
        stamps = [perf_counter()]
        for enter, args, pool in self._calls:
            outcome = enter(args, None, pool)
            if outcome is not None:
                self._conclude(len(stamps) - 1, outcome, values)
            stamps.append(perf_counter())
        seconds, start = stamps[-1] - stamps[0], stamps[0] - runtime.epoch
        events = _Events(self._plan, stamps, runtime.epoch)
        if self._watch.is_telling(seconds) and not self.outdated:
            self._learn(events)
        return Report(self._name, seconds, 0, self._plan.copy(), values, events, start, runtime)

    def _conclude(self, position: int, outcome: Any, values: dict[str, Any]) -> None:
        """For a call that returned a value, failed, or needs more than its bare entry."""
        call, arguments, shortcut = self._shortcuts[position]
        try:
            if outcome is NotImplemented:
                result = shortcut.executable.attempt(arguments.values, shortcut.pool)
            else:
                result = shortcut.executable.read(outcome, arguments.values, None)
            if result is NotImplemented:
                self.outdated = True
                fresh, cpu = self._rebind(call), self.runtime.platform.cpu
                arguments, result = fresh.arguments, fresh.run(cpu, self._plan[call][0], Journal())
            values[call] = arguments.result(result)
        except Exception as error:
            name_the_call(error, call, self._name)
            raise

    def _learn(self, events: _Events) -> None:
        cpu = self.runtime.platform.cpu.info
        for event in events:
            step = self._steps[event.name]
            size = step.node.work.size
            self.runtime.costs.record(step.code.key, cpu, event.cores, size, event.seconds)
