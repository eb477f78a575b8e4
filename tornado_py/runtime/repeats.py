"""The steady state of a function whose calls run on the CPU: each repeats one of the last run."""

from __future__ import annotations

from time import perf_counter
from typing import Any

from tornado_py.core.graph import Choices
from tornado_py.core.report import Event
from tornado_py.runtime.arguments import Arguments
from tornado_py.runtime.compiled import CompiledJob
from tornado_py.runtime.definitions import Entry
from tornado_py.runtime.frame import Frame
from tornado_py.runtime.runtime import Runtime
from tornado_py.runtime.shortcuts import Shortcut, Watch


class Repeat:
    """A call under its name in the schedule, and the choices that it ran with."""

    def __init__(
        self, name: str, entry: Entry, job: CompiledJob, choices: Choices, runtime: Runtime
    ) -> None:
        self._name, self._choices = name, choices
        self._definition, self._pinned = entry.definition, entry.pinned
        self._sizes = [array.nbytes for array in job.arguments.arrays]
        self._shortcut = Shortcut(job, runtime.platform, choices[0].cores)
        self._watch = Watch()

    def run(self, entry: Entry, frame: Frame, may_defer: bool) -> Any:
        """NotImplemented if the entry is unlike the call that was planned."""
        definition, args, kwargs, pinned = entry
        if definition is not self._definition or pinned != self._pinned:
            return NotImplemented
        arguments = definition.arguments(args, kwargs)
        if [array.nbytes for array in arguments.arrays] != self._sizes:
            return NotImplemented
        name, runtime, report = self._name, frame.runtime, frame.report
        start = perf_counter()
        try:
            value = self._shortcut.run(arguments)
        except Exception as error:
            job = CompiledJob(self._shortcut.version, arguments)
            report.plan[name] = self._choices
            return frame.fail(error, name, deferred=may_defer and job.can_be_deferred)
        end = perf_counter()
        if value is not NotImplemented:
            report.plan[name], report.values[name] = self._choices, value
            choice, epoch = self._choices[0], runtime.epoch
            frame.events.append(
                Event("task", name, choice.device, start - epoch, end - epoch, 0, "", choice.cores)
            )
            if self._watch.is_telling(end - start):
                self._learn(arguments, end - start, runtime)
        return value

    def _learn(self, arguments: Arguments, seconds: float, runtime: Runtime) -> None:
        version, cores = self._shortcut.version, self._choices[0].cores
        work, _ = version.measure(arguments.values)
        runtime.costs.record(version.key, runtime.platform.cpu.info, cores, work.size, seconds)
