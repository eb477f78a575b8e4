"""The steady state of a list of compiled calls that all run on the CPU: little but native calls."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from time import perf_counter
from typing import Any, cast

from tornado_py.core.graph import Choices
from tornado_py.core.report import Event, Report
from tornado_py.devices.cpu.device import CpuDevice
from tornado_py.devices.memory import Journal, Storage, Use, claim_for_host
from tornado_py.runtime.claims import Claim
from tornado_py.runtime.compiled import CompiledJob
from tornado_py.runtime.frame import name_the_call
from tornado_py.runtime.graphs import Step
from tornado_py.runtime.jobs import Job
from tornado_py.runtime.runtime import Runtime

# Recording times would cost more than small tasks do, so it waits for a frame that is long or slow.
_LONG_TASK, _HICCUP = 2e-4, 1e-4  # seconds
_FRAMES_TO_LEARN = 5


class _Events(Sequence[Event]):
    """Makes events of the times between calls, if anyone looks."""

    def __init__(
        self, names: Mapping[str, Choices], device: str, stamps: list[float], epoch: float
    ) -> None:
        self._names, self._device, self._stamps, self._epoch = names, device, stamps, epoch

    @cached_property
    def _list(self) -> list[Event]:
        times = [stamp - self._epoch for stamp in self._stamps]
        spans = zip(self._names, times, times[1:], strict=False)
        return [
            Event("task", name, self._device, start, end, cores=self._names[name][0].cores)
            for name, start, end in spans
        ]

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Event]:
        return iter(self._list)

    def __getitem__(self, index: Any) -> Any:
        return self._list[index]


def can_replay(jobs: Mapping[str, Job], plan: Mapping[str, Choices], runtime: Runtime) -> bool:
    cpu = runtime.platform.cpu
    if type(cpu) is not CpuDevice or runtime.platform.power(cpu.id).frequencies:
        return False
    return all(
        isinstance(job, CompiledJob)
        and [choice.device for choice in plan[name]] == [cpu.id]
        and not job.version.built(cpu, Journal()).module.requests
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
        self._cpu = cpu = cast("CpuDevice", runtime.platform.cpu)
        self._jobs = {call: job for call, job in jobs.items() if isinstance(job, CompiledJob)}
        self._names = list(jobs)
        self._plan = {call: plan[call] for call in jobs}
        self._no_values: dict[str, Any] = dict.fromkeys(jobs)
        self._calls = [
            (
                job.version.built(cpu, Journal()).enter,
                job.arguments.values,
                cpu.pool(plan[call][0].cores).address,
            )
            for call, job in self._jobs.items()
        ]
        owned: dict[Storage, Use] = {}
        for job in jobs.values():
            for use in job.uses:
                if use.storage and (use.written or use.storage not in owned):
                    owned[use.storage] = use
        self._owned = list(owned.values())
        self._fastest = math.inf
        self._frames_to_learn = _FRAMES_TO_LEARN

    def needs_transfers(self) -> bool:
        return not all(use.storage.is_on_host for use in self._owned if use.storage)

    def run(self) -> Report:
        values = self._no_values.copy()
        with Claim(self._owned, on_host=True):
            if self._owned:
                claim_for_host(self._owned, Journal())
            stamps = [perf_counter()]
            for enter, args, pool in self._calls:
                outcome = enter(args, None, pool)
                if outcome is not None:
                    call = self._names[len(stamps) - 1]
                    values[call] = self._conclude(call, outcome)
                stamps.append(perf_counter())
        seconds = stamps[-1] - stamps[0]
        events = _Events(self._plan, self._cpu.id, stamps, self.runtime.epoch)
        if seconds < self._fastest:
            self._fastest = seconds
        if seconds > 2 * self._fastest + _HICCUP or seconds > _LONG_TASK * len(stamps):
            self._frames_to_learn = _FRAMES_TO_LEARN
        if self._frames_to_learn and not self.outdated:
            self._learn(events)
        start = stamps[0] - self.runtime.epoch
        return Report(
            self._name, seconds, 0, self._plan.copy(), values, events, start, self.runtime
        )

    def _conclude(self, call: str, outcome: Any) -> Any:
        """The value of a call that returned one, failed, or refused to start."""
        job, cpu = self._jobs[call], self._cpu
        try:
            if outcome is NotImplemented:
                self.outdated = True
                fresh = self._rebind(call)
                return fresh.arguments.result(fresh.run(cpu, self._plan[call][0], Journal()))
            executable = job.version.built(cpu, Journal())
            return job.arguments.result(executable.read(outcome, job.arguments.values, None))
        except Exception as error:
            name_the_call(error, call, self._name)
            raise

    def _learn(self, events: _Events) -> None:
        self._frames_to_learn -= 1
        for event in events:
            step, cores = self._steps[event.name], self._plan[event.name][0].cores
            self.runtime.costs.record(
                step.code.key, self._cpu.info, cores, step.node.work.size, event.seconds
            )
