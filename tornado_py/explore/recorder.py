"""Computes a workload once, and notes what a board would need to know of it."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Hashable, Mapping
from itertools import pairwise
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

import tornado_py as tp
from tornado_py.core.graph import Choice, Choices
from tornado_py.core.hardware import CPU
from tornado_py.devices.memory import Journal, Use, overlapping
from tornado_py.devices.platform import PlatformLike
from tornado_py.devices.simulated.device import Counted, Counting, SimulatedDevice
from tornado_py.explore import recording as tape
from tornado_py.explore.errors import described
from tornado_py.explore.trial import Workload, seed_globally
from tornado_py.jit.passes.counting import counted_nodes
from tornado_py.jit.program import Program
from tornado_py.runtime import context
from tornado_py.runtime.body import History
from tornado_py.runtime.compiled import CompiledJob
from tornado_py.runtime.definitions import Entry, all_definitions
from tornado_py.runtime.jobs import HostJob, Job
from tornado_py.runtime.runtime import current_runtime, this_machine

_SLICES = 32
_ANY_BOARD = "odroid-xu3"  # counts are the same on all


class NotReplayableError(Exception):
    """What the workload does may depend on the board, so each trial has to compute it."""


class _UnknownReport:
    """Stands for a report, of which only the values are known without a board."""

    def __init__(self, recorder: _Recorder, values: dict[str, Any] | None = None) -> None:
        self._recorder = recorder
        if values is not None:
            self.values = values

    def __getattr__(self, name: str) -> Any:
        self._recorder.give_up("it reads a report")
        return getattr(tp.Report(""), name)

    def __repr__(self) -> str:
        return repr(self.name)


class _Recorder:
    """A `StandIn`. Once it has given up, the workload finishes its frame on a real runtime."""

    def __init__(self, runtime: tp.Runtime) -> None:
        self.recording, self.obstacle = tape.Recording(), ""
        self.items: list[tape.Item] = []
        self._runtime, self._thread = runtime, threading.current_thread()
        self._device = cast("SimulatedDevice", runtime.platform.cpu)
        self._numbers: dict[Hashable, int] = {}
        self._tokens = WeakKeyDictionary[object, object]()  # schedules would keep arrays alive
        self._depth = 0  # of the bodies that are running
        clock = runtime.environment.clock

        # Whatever reaches the runtime other than through this class reads its clock.
        def watched_clock() -> float:
            self.give_up("it reads the clock, or submits a schedule")
            return clock()

        runtime.environment.clock = watched_clock

    def give_up(self, reason: str) -> None:
        self.obstacle = self.obstacle or reason

    def takes(self, policy: tp.Policy | None = None, platform: PlatformLike | None = None) -> bool:
        if context.thread.body:  # of a schedule that runs on another platform
            return False
        if threading.current_thread() is not self._thread:
            self.give_up("it calls tasks from several threads")
        elif context.thread.in_task:
            self.give_up("a host task calls tasks")
        elif (platform or not self._depth) and current_runtime(platform) is not self._runtime:
            self.wait()
            return False
        elif policy:
            self.give_up("a schedule has a policy of its own")
        return not self.obstacle

    def wait(self) -> None:
        if self._depth and self.items[-1:] != [None]:
            self.items.append(None)

    def run_task(self, history: History, entry: Entry) -> Any:
        job = entry.definition.bind(entry.args, entry.kwargs)
        (uses,) = self._uses([job])
        value, call = self._run(history.name, job, entry.pinned, uses)
        self.items.append(tape.Lone(self._number(history), call))
        return value

    def run_body(self, history: History, function: Callable[[], Any]) -> Any:
        outer, self.items = self.items, []
        outer.append(tape.Body(self._number(history), history.name, self.items))
        self._depth += 1
        try:
            return function()
        finally:
            self._depth -= 1
            self.items, history.report = outer, cast("tp.Report", _UnknownReport(self))

    def run_batch(self, owner: object, name: str, entries: Mapping[str, Entry]) -> tp.Report:
        jobs = [entry.definition.bind(entry.args, entry.kwargs) for entry in entries.values()]
        values, calls = {}, []
        for (task, entry), job, uses in zip(entries.items(), jobs, self._uses(jobs), strict=True):
            values[task], call = self._run(entry.definition.name, job, entry.pinned, uses)
            calls.append(call)
        self.items.append(
            tape.Listed(
                self._number(self._tokens.setdefault(owner, object())), name, calls, list(entries)
            )
        )
        return cast("tp.Report", _UnknownReport(self, values))

    def _number(self, thing: Hashable) -> int:
        return self._numbers.setdefault(thing, len(self._numbers))

    def _uses(self, jobs: list[Job]) -> list[list[tape.ArrayUse]]:
        """Plain ndarrays are told apart only among the calls that are planned together."""
        plain = overlapping(use for job in jobs for use in job.uses if not use.storage)
        groups = {id(use): n for n, group in enumerate(plain) for use in group}
        arrays: dict[int, int] = {}

        def describe(use: Use) -> tape.ArrayUse:
            array, storage = use.array, use.storage
            return tape.ArrayUse(
                arrays.setdefault(id(array), len(arrays)),
                self._number(storage.token) if storage else groups[id(use)],
                array.shape,
                array.itemsize,
                use.written,
                (storage.size, storage.host_reads, storage.host_writes) if storage else None,
            )

        return [list(map(describe, job.uses)) for job in jobs]

    def _run(
        self, name: str, job: Job, pinned: Choices, uses: list[tape.ArrayUse]
    ) -> tuple[Any, tape.Call]:
        size, trips = job.measure(), job.division.trips if job.division else None
        effort: Any = job.code
        try:
            if type(job) is CompiledJob:
                value, effort = self._count(job)
            else:
                if not isinstance(job, HostJob):
                    self.give_up(f"task `{name}` cannot be recorded, because {job.indivisible}")
                value = job.run(this_machine().cpu, Choice(CPU), Journal())
        except Exception:  # which the workload may catch, and go on
            self.give_up(f"task `{name}` raises an error")
            raise
        call = tape.Call(name, pinned, uses, effort, size, trips, job.returns, job.opaque)
        return job.arguments.result(value), call

    def _count(self, job: CompiledJob) -> tuple[Any, tape.Counts]:
        version, args, value = job.version, job.arguments.values, None
        whole = self._without_code(version.program)
        if slices := self._in_slices(job, whole):
            counters = slices.between(0, slices.edges[-1])
        else:
            code = version.built(self._device, Journal())
            value, *counters = self._device.count(code, args, job.uses, Journal())
        shapes = [array.shape for array in version.arrays(args)]
        return value, tape.Counts(version.key, whole, shapes, counters, slices)

    def _in_slices(self, job: CompiledJob, whole: Counted) -> tape.Slices | None:
        """Runs it, if the counters of its slices add up to those of the whole."""
        if not (job.division and job.division.trips):
            return None
        code: Counting = job.version.built(self._device, Journal(), ranged=True)
        if _outline(code) != _outline(whole):
            return None
        trips = job.division.trips
        edges = sorted({trips * n // _SLICES for n in range(_SLICES + 1)})
        counters = [
            self._device.count(code, (*job.arguments.values, *limits), job.uses, Journal())[1:]
            for limits in pairwise(edges)
        ]
        loop = next(node for node in code.program.body.nodes if node.op == "loop")
        in_loop = [node is loop or loop.blocks[0].encloses(node.blocks[0]) for node in code.counted]
        return tape.Slices(self._without_code(code.program), edges, np.array(counters), in_loop)

    def _without_code(self, program: Program) -> Counted:
        programs = self.recording.programs
        if program not in programs:
            programs[program] = Counted(program, counted_nodes(program.body))
        return programs[program]


def _outline(code: Counted) -> list[Hashable]:
    return [(node.op, node.where, node.blocks[0].depth) for node in code.counted]


def record(workload: Workload) -> bytes:
    """Its packed recording. Raises `NotReplayableError`, with the reason."""
    runtime = tp.Runtime(_ANY_BOARD)
    runtime.platform.origin = None
    try:
        seed_globally(workload.seed)
        function = workload.function()
        seed_globally(workload.seed)  # as a trial does, once its files are loaded
        if "runtime" in inspect.signature(function).parameters:
            raise NotReplayableError("it takes the runtime")
        with tp.compiler_options(**workload.compiler.model_dump()), runtime:
            return tape.pack(_follow(workload, function, runtime))
    except NotReplayableError:
        raise
    except (Exception, SystemExit) as error:  # each trial finds out whether it fails there too
        raise NotReplayableError(f"recording it gave {described(error)}") from error


def _follow(workload: Workload, function: Any, runtime: tp.Runtime) -> tape.Recording:
    context.stand_in = recorder = _Recorder(runtime)
    recording = recorder.recording
    try:
        for _ in workload.frames(function, runtime, recording.metrics):
            if recorder.obstacle:
                break
            recording.frames.append(recorder.items)
            recorder.items = []
    finally:
        context.stand_in = None
        if recorder.obstacle:  # which explains any error that followed
            raise NotReplayableError(recorder.obstacle)
    recording.frames.append(recorder.items)
    recording.task_names = sorted({definition.name for definition in all_definitions})
    return recording
