"""The steady state of a function that calls tasks: each call repeats one of the last run."""

from __future__ import annotations

from time import perf_counter
from typing import Any

from tornado_py.core.graph import Choices
from tornado_py.core.report import Event
from tornado_py.runtime.arguments import Arguments
from tornado_py.runtime.bindings import Binding
from tornado_py.runtime.compiled import CompiledJob
from tornado_py.runtime.definitions import Entry
from tornado_py.runtime.frame import Frame
from tornado_py.runtime.queued_call import QueuedCall
from tornado_py.runtime.runtime import Runtime
from tornado_py.runtime.shortcuts import Shortcut, Watch, is_plain_cpu
from tornado_py.runtime.submission import in_flight


class Repeat:
    """A call that has gone the long way, and the short way to run one like it."""

    def __init__(self, entry: Entry, job: CompiledJob, way: _OnTheCpu | QueuedCall) -> None:
        self._definition, self._pinned, self._way = entry.definition, entry.pinned, way
        self._sizes = [array.nbytes for array in job.arguments.arrays]
        self._home = job.arguments.home
        self._binding: Binding | None = None

    @staticmethod
    def after(
        name: str, entry: Entry, job: CompiledJob, choices: Choices, frame: Frame
    ) -> Repeat | None:
        if is_plain_cpu(choices, frame.runtime.platform):
            return Repeat(entry, job, _OnTheCpu(name, job, choices, frame.runtime))
        queued = QueuedCall.after(name, job, choices, frame)
        return Repeat(entry, job, queued) if queued else None

    def run(self, entry: Entry, frame: Frame, may_defer: bool) -> Any:
        """NotImplemented if the entry is unlike the call that was planned."""
        definition, args, kwargs, pinned = entry
        if definition is not self._definition or pinned != self._pinned:
            return NotImplemented
        way, binding = self._way, self._binding
        if isinstance(way, _OnTheCpu):
            arguments = self._if_alike(definition.arguments(args, kwargs))
            return way.run(arguments, frame, may_defer) if arguments else NotImplemented
        if binding and not kwargs and (found := binding.match(args)):
            (values, uses, script), defers, arguments = found, binding.defers, None
            if not way.version.accepts(values):
                return NotImplemented
        else:
            arguments = self._if_alike(definition.arguments(args, kwargs))
            if not (arguments and way.version.accepts(arguments.values)):
                return NotImplemented
            job = CompiledJob(way.version, arguments)
            values, uses, script, defers = (
                arguments.values,
                job.slot_uses,
                None,
                job.can_be_deferred,
            )
            self._binding = None if kwargs else Binding(args, job, way.new_script())
        if in_flight:
            return NotImplemented
        value = way.run(values, uses, frame, may_defer and defers, script)
        if value is not None and type(value) is not int and value is not NotImplemented:
            arguments = arguments or definition.arguments(args, kwargs)
            value = frame.report.values[way.name] = arguments.result(value)
        return value

    def _if_alike(self, arguments: Arguments) -> Arguments | None:
        sizes = [array.nbytes for array in arguments.arrays]
        return arguments if sizes == self._sizes and arguments.home == self._home else None


class _OnTheCpu:
    def __init__(self, name: str, job: CompiledJob, choices: Choices, runtime: Runtime) -> None:
        self._name, self._choices = name, choices
        self._shortcut = Shortcut(job, runtime.platform, choices[0].cores)
        self._watch = Watch()

    def run(self, arguments: Arguments, frame: Frame, may_defer: bool) -> Any:
        if frame.queue:
            frame.settle()
            if not frame.is_clear:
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
