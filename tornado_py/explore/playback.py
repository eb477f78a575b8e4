"""Sends a recording's calls through a runtime, which plans and times them but computes nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import numpy as np

import tornado_py as tp
from tornado_py.core.graph import Choice, Node, Work
from tornado_py.core.power import Demand, Settings
from tornado_py.devices.device import Device
from tornado_py.devices.memory import Journal, Storage, Use
from tornado_py.devices.simulated.device import Counted, SimulatedDevice
from tornado_py.explore import recording as tape
from tornado_py.explore.trial import Metrics
from tornado_py.jit.passes.split import Division
from tornado_py.jit.program import NDArray, Program
from tornado_py.runtime import context
from tornado_py.runtime.arguments import Arguments
from tornado_py.runtime.batch import Batch
from tornado_py.runtime.body import History, run_body, run_task
from tornado_py.runtime.definitions import Definition, Entry
from tornado_py.runtime.jobs import Code, HostCode, HostJob, Job
from tornado_py.runtime.overrides import note_schedule


class _RecordedCode(Code):
    def __init__(self, key: str, program: Program) -> None:
        self.key, self._program = key, program
        self._refusals: dict[Device, str] = {}

    def obstacle(self, device: Device) -> str:
        if device not in self._refusals:
            self._refusals[device] = device.refusal(self._program)
        return self._refusals[device]

    def predict(self, device: Device, node: Node, settings: Settings) -> Demand | None:
        return device.predict(self._program, node, settings)


class _RecordedJob(Job):
    indivisible = "its iterations are not proven to write apart"

    def __init__(self, call: tape.Call, counts: tape.Counts, code: Code, given: Arguments) -> None:
        self._call, self._counts = call, counts
        self.code, self.arguments, self.returns = code, given, call.returns
        self.division = None if call.trips is None else Division(call.trips, {})

    def measure(self) -> tuple[Work, bool]:
        return self._call.size

    def run(self, device: Device, choice: Choice, journal: Journal) -> None:
        self._charge(self._counts.code, self._counts.counters, device, choice, journal)

    def part_uses(self, first: int, last: int) -> list[Use]:
        return self.uses

    def run_part(
        self, device: Device, choice: Choice, journal: Journal, first: int, last: int
    ) -> None:
        if slices := self._counts.slices:
            self._charge(slices.code, slices.between(first, last), device, choice, journal)
        else:
            even = [count * (choice.share or 1) for count in self._counts.counters]
            self._charge(self._counts.code, even, device, choice, journal)

    def _charge(
        self, code: Counted, counters: list[Any], device: Device, choice: Choice, journal: Journal
    ) -> None:
        pointers = (slot.pointer for slot in code.program.array_slots)
        shapes = dict(zip(pointers, self._counts.shapes, strict=True))
        cast("SimulatedDevice", device).charge(code, shapes, counters, choice, journal)


class _Given(Definition):
    """Its argument is the job. It also makes a task's name known to fixed plans."""

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        return self.bind(args, kwargs).arguments

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Job:
        return cast("Job", args[0])


class _Player:
    def __init__(self, recording: tape.Recording, runtime: tp.Runtime) -> None:
        self._runtime = runtime
        self._definitions = {name: _Given(name) for name in recording.task_names}
        self._histories: dict[int, History] = {}
        self._storages: dict[int, Storage] = {}
        self._codes: dict[Program, Code] = {}

    def _history(self, owner: int, name: str) -> History:
        if owner not in self._histories:
            self._histories[owner] = History(name)
        return self._histories[owner]

    def play(self, items: list[tape.Item]) -> None:
        for item in items:
            if isinstance(item, tape.Lone):
                (entry,) = self._entries([item.call])
                run_task(self._history(item.owner, item.call.name), entry)
                continue
            if context.thread.body:
                context.thread.body.frame.wait()
            if item is not None:
                note_schedule(item.name)
                self._schedule(item, self._history(item.owner, item.name))

    def _schedule(self, item: tape.Body | tape.Listed, history: History) -> None:
        if isinstance(item, tape.Body):
            run_body(history, None, None, partial(self.play, item.items))
            return
        entries = dict(zip(item.names, self._entries(item.calls), strict=True))
        Batch(item.name, entries, history.planner).run(None, self._runtime)

    def _entries(self, calls: list[tape.Call]) -> Iterator[Entry]:
        # An array is one element, repeated. Those that overlapped share it, and so still overlap.
        widest = max((use.itemsize for call in calls for use in call.uses), default=1)
        cells: dict[int, NDArray] = defaultdict(partial(np.empty, widest, np.uint8))
        arrays: dict[int, NDArray] = {}
        for call in calls:
            given = Arguments(())
            for use in call.uses:
                if use.array not in arrays:
                    cell, strides = cells[use.memory], (0,) * len(use.shape)
                    arrays[use.array] = np.ndarray(use.shape, f"V{use.itemsize}", cell, 0, strides)
                array = arrays[use.array]
                given.uses[id(array)] = Use(array, use.written, self._storage(use, array))
            definition = self._definitions.get(call.name) or _Given(call.name)
            yield Entry(definition, (self._job(call, given),), {}, call.pinned)

    def _storage(self, use: tape.ArrayUse, array: NDArray) -> Storage | None:
        if use.storage is None:
            return None
        if use.memory not in self._storages:
            self._storages[use.memory] = Storage([array])
        storage = self._storages[use.memory]
        storage.size, storage.host_reads, storage.host_writes = use.storage
        return storage

    def _job(self, call: tape.Call, given: Arguments) -> Job:
        effort = call.effort
        if isinstance(effort, HostCode):
            return HostJob(effort, lambda: None, given, call.opaque)
        program = effort.code.program
        if program not in self._codes:
            self._codes[program] = _RecordedCode(effort.key, program)
        return _RecordedJob(call, effort, self._codes[program], given)


def replayed_frames(packed: bytes, runtime: tp.Runtime, metrics: Metrics) -> Iterator[None]:
    """Steps as `Workload.frames` did when it was recorded."""
    recording = tape.unpack(packed)
    player = _Player(recording, runtime)
    *frames, rest = recording.frames
    for items in frames:
        player.play(items)
        yield
    player.play(rest)
    metrics |= recording.metrics
