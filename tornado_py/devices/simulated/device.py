"""A device of a simulated board: the host computes the results, and a model the cost."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tornado_py.core.graph import Choice, Node
from tornado_py.core.hardware import CPU, DeviceInfo
from tornado_py.core.power import Amounts, Demand, Settings
from tornado_py.core.report import Event
from tornado_py.devices.cpu.device import CpuDevice
from tornado_py.devices.device import Device, ForeignSource
from tornado_py.devices.executable import Executable
from tornado_py.devices.memory import Journal, Use
from tornado_py.devices.simulated.board import Accelerator, Cluster, Dsp, Fpga, Gpu, Unit
from tornado_py.devices.simulated.dsp import on_dsp
from tornado_py.devices.simulated.envelope import Envelope
from tornado_py.devices.simulated.fpga import on_fpga
from tornado_py.devices.simulated.performance import Part, Run
from tornado_py.devices.simulated.processors import gpu_refusal, on_cpu, on_gpu
from tornado_py.devices.simulated.profile import Effort, Profile, kernel_of, shapes_of
from tornado_py.devices.simulated.simulation import Booking, Simulation
from tornado_py.jit import ir
from tornado_py.jit.evaluate import Evaluator
from tornado_py.jit.passes.counting import count_blocks, counted_nodes, guess_counts, read_counts
from tornado_py.jit.program import Program

_MODELS: dict[type[Unit], Callable[[Profile, Any], Effort]] = {
    Cluster: on_cpu,
    Gpu: on_gpu,
    Dsp: on_dsp,
    Fpga: on_fpga,
}
_REMEMBERED_CALLS = 4096
_TYPICAL_ELEMENT = 8  # bytes


@dataclass(frozen=True)
class Counted:
    """A program, with the loops and branches that its counters stand for."""

    program: Program
    counted: list[ir.Node]


@dataclass(frozen=True)
class Counting(Counted):
    """Host code that also counts what the program does."""

    executable: Executable


@dataclass(frozen=True)
class Opaque:
    """A call that cannot be looked into."""

    seconds: float | None  # on one core at its fastest
    bytes: int
    elements: int  # of its largest array


Subject = Profile | Opaque


class SimulatedDevice(Device):
    """`profiles`, shared by a board's devices, holds what the latest runs of tasks counted."""

    def __init__(
        self,
        info: DeviceInfo,
        simulation: Simulation,
        host: CpuDevice,
        profiles: dict[Hashable, Profile],
    ) -> None:
        super().__init__(info)
        self._simulation, self._host, self._profiles = simulation, host, profiles
        self._board = simulation.board
        self._units = self._board.devices[info.id]
        self._power = simulation.power(info)
        self.unit = next(iter(self._units.values()))
        self.needs_variant = isinstance(self.unit, Accelerator)
        self.runs_python = info.kind == CPU or self.needs_variant

    @property
    def code_key(self) -> object:
        return Counting

    def refusal(self, program: Program) -> str:
        return gpu_refusal(kernel_of(program), self.unit) if isinstance(self.unit, Gpu) else ""

    def source(self, program: Program) -> str:
        return ir.dump(program.body)

    def build(self, program: Program, source: ForeignSource | None = None) -> Counting:
        """OpenCL C cannot be counted, so the Python that it stands for runs instead."""
        return Counting(
            program, counted_nodes(program.body), self._host.build(count_blocks(program))
        )

    def run(
        self, code: Any, args: tuple[Any, ...], uses: list[Use], choice: Choice, journal: Journal
    ) -> Any:
        result, *counters = self.count(code, args, uses, journal)
        shapes = {slot.pointer: array.shape for slot, array in code.program.arrays(args)}
        self.charge(code, shapes, counters, choice, journal)
        return result

    def count(
        self, code: Counting, args: tuple[Any, ...], uses: list[Use], journal: Journal
    ) -> Any:
        """Computes on the host, at no cost to the board. Gives the result, then the counters."""
        aside = Journal(journal.task, cancelled=journal.cancelled)
        return self._host.run(code.executable, args, uses, Choice(CPU), aside)

    def charge(
        self, code: Counted, shapes: Any, counters: list[int], choice: Choice, journal: Journal
    ) -> None:
        """Spends the time and energy of a run that gave these counters."""
        program, share = code.program, choice.share or 1
        profile = self._counted(code, shapes, counters, share)
        if journal.node:
            whole = profile
            if share < 1:  # parts differ in their data, so planners are told of all together
                parts = self._simulation.parts
                earlier = parts.get(program) if journal.task in journal.finishes else None
                if earlier:
                    counters = [a + b for a, b in zip(counters, earlier[0], strict=True)]
                    share += earlier[1]
                parts[program] = counters, share
                whole = self._counted(code, shapes, counters, share)
            key = _call_key(program, journal.node)
            self._simulation.recounts[journal.task] += self._profiles.get(key) is not whole
            self._remember(key, whole)
        self._spend(profile, choice, journal)

    def _counted(self, code: Counted, shapes: Any, counters: list[int], share: float) -> Profile:
        program = code.program
        # Most tasks do the same from frame to frame, and then the models have nothing new to say.
        seen = program, share, *shapes.values(), *counters
        if (profile := self._profiles.get(seen)) is None:
            # A part stands for the whole call, so that it tells planners about any other share.
            counts = read_counts(program.body, code.counted, [count / share for count in counters])
            self._remember(seen, profile := Profile(kernel_of(program), counts, shapes))
        return profile

    def call(
        self,
        function: Callable[[], Any],
        uses: list[Use],
        journal: Journal,
        choice: Choice,
        seconds: float | None = None,
    ) -> Any:
        aside = Journal(journal.task, cancelled=journal.cancelled)
        result = self._host.call(function, uses, aside, Choice(CPU))
        arrays = [use.array for use in uses]
        size, largest = sum(a.nbytes for a in arrays), max((a.size for a in arrays), default=0)
        self._spend(Opaque(seconds, size, largest), choice, journal)
        return result

    def _remember(self, key: Hashable, profile: Profile) -> None:
        with self._simulation.lock:
            self._profiles.pop(key, None)
            self._profiles[key] = profile
            if len(self._profiles) > _REMEMBERED_CALLS:
                del self._profiles[next(iter(self._profiles))]

    def profile(self, program: Program, evaluator: Evaluator) -> Profile:
        """Before any run, from the arguments alone."""
        kernel = kernel_of(program)
        return Profile(kernel, guess_counts(program, evaluator), shapes_of(kernel, evaluator))

    def predict(self, what: Program | float | None, node: Node, settings: Settings) -> Demand:
        subject: Subject | None
        if isinstance(what, Program) and node.work.arguments:
            key = _call_key(what, node)
            if (subject := self._profiles.get(key)) is None:
                # Until a variant has run, the task's own code stands for it.
                self._remember(key, subject := self.profile(*node.work.arguments))
        else:
            subject = Opaque(
                None if isinstance(what, Program) else what,
                node.work.bytes,
                node.work.bytes // _TYPICAL_ELEMENT,
            )
        simulation = self._simulation
        seconds, watts = self._run(subject, settings, simulation.caps(simulation.clock())).cost()
        most = self._most_watts(subject, settings) - self._spare_watts(what, node, settings)
        slower, hungrier = self._as_measured(subject, node.name)
        return Demand(seconds * slower, watts * hungrier, most * max(hungrier, 1))

    def _most_watts(self, subject: Subject, settings: Settings) -> Amounts:
        """With the logic flat out, and as much traffic as the device can cause."""
        return settings.most_watts

    def _spare_watts(self, what: Program | float | None, node: Node, settings: Settings) -> Amounts:
        """How much of the DRAM's power the call cannot draw, whatever its data."""
        if isinstance(what, int | float):  # the user's word for its time stands for all of it
            return self._power.memory_watts
        if self.needs_variant or not node.work.arguments or what is not node.work.arguments[0]:
            return 0
        program, evaluator = node.work.arguments
        envelopes = self._simulation.envelopes
        if (envelope := envelopes.get(evaluator)) is None:
            envelope = envelopes[evaluator] = Envelope(kernel_of(program), evaluator)
        traffic = self._effort(envelope.most, next(iter(self._units))).traffic
        megabytes = sum(
            cores * point.mhz * envelope.bytes_per_cycle(id, unit, traffic, self._effort)
            for (id, unit), cores, point in zip(
                self._units.items(), settings.cores, settings.points({}), strict=False
            )
        )
        watts = megabytes * (self._board.memory.joules_per_gb / 1e3)
        return np.maximum(self._power.memory_watts - watts, 0)

    def _effort(self, subject: Subject, id: str) -> Effort:
        unit = self._units[id]
        if isinstance(subject, Opaque):
            if subject.seconds is not None:
                return Effort(0, subject.seconds * unit.points[-1][0] * 1e6, launches=0)
            subject_cycles = subject.elements / getattr(unit, "elements_per_cycle", math.inf)
            return Effort(0, subject_cycles, subject.bytes)
        if isinstance(unit, Accelerator):
            largest = max(map(math.prod, subject.shapes.values()), default=0)
            return self._effort(Opaque(None, sum(subject.sizes.values()), largest), id)
        return subject.derive(id, lambda: _MODELS[type(unit)](subject, unit))

    def _settings(self, cores: int | None, mhz: float | None) -> Settings:
        return self._power.settings((cores,), (mhz,))

    def _run(
        self, subject: Subject, settings: Settings, caps: Mapping[str, float], share: float = 1
    ) -> Run:
        domains, parts = self._power.domains, []
        wanted = max(math.ceil(self._effort(subject, domains[0].name).width * share), 1)
        for domain, cores, point in zip(
            domains, settings.cores, settings.points(caps), strict=False
        ):
            if wanted > 0:
                unit, effort = self._units[domain.name], self._effort(subject, domain.name)
                working = cores if wanted >= domain.cores else np.minimum(cores, wanted)
                parts.append(Part(unit, domain, working, point, effort))
            wanted -= domain.cores
        return Run(self._board, parts, share)

    def _as_measured(self, subject: Subject, call: str) -> tuple[float, float]:
        """Factors on time and power that make the model agree with the board file's `tasks`."""
        names = call, call.partition("#")[0]
        costs = (self._board.tasks.get(name, {}).get(self.id) for name in names)
        measured = next(filter(None, costs), None)
        if measured is None:
            return 1, 1
        seconds, watts = self._run(subject, self._settings(None, measured.mhz), {}).cost()
        hungrier = measured.watts / watts if measured.watts is not None and watts else 1
        return measured.seconds / seconds, hungrier

    def _errors(self, call: str) -> tuple[float, float]:
        """The factors by which this task's time and power differ from the model's."""
        error = self._board.error
        if not error.spread:
            return error.time, error.power
        dice = random.Random(f"{error.seed} {call.partition('#')[0]} {self.id}")
        time, power = (dice.lognormvariate(0, error.spread) for _ in range(2))
        return error.time * time, error.power * power

    def _loading(self, subject: Subject) -> float:
        """The seconds for which it would draw power before the task starts."""
        return 0

    def _set_up(self, subject: Subject, run: Run) -> list[tuple[str, float]]:
        """What has to happen before the task can start, and for how many seconds."""
        frequencies, seconds = self._simulation.frequencies, 0.0
        for part in run.parts:
            if frequencies[part.domain.name] != part.point.mhz:
                frequencies[part.domain.name] = part.point.mhz
                seconds = max(seconds, part.unit.switch_seconds)
        return [("switch", seconds)] if seconds else []

    def _spend(self, subject: Subject, choice: Choice, journal: Journal) -> None:
        simulation, finishes = self._simulation, journal.finishes
        with simulation.lock:
            if journal.task not in finishes:  # the parts of a split are issued together
                simulation.wait_until(simulation.clock() + self._board.host_seconds)
            settings = self._settings(choice.cores, choice.frequency)
            held = [domain for domain, _, _ in settings.clocks[0]]
            start = max(
                simulation.clock(),
                *(finishes.get(name, 0) for name in (journal.node.after if journal.node else ())),
                *(simulation.free_at[name] for name in held),
            )
            if draw := journal.draw:
                longest = draw.seconds + self._loading(subject)
                start = simulation.ledger.earliest(draw._replace(seconds=longest), start)
            admitted, earlier = start, len(journal.events)
            run = self._run(subject, settings, simulation.caps(start), choice.share or 1)
            first = run.parts[0]
            note = partial(self._note, journal)
            for kind, seconds in self._set_up(subject, run):
                watts = first.domain.watts(0, first.point) * (kind != "switch")
                note(kind, Booking(start, start + seconds, watts * self._board.error.power))
                start += seconds
            waiting = simulation.transfer_seconds(start, run.traffic, float(run.bandwidth))
            factors = self._as_measured(subject, journal.task), self._errors(journal.task)
            figures = zip(run.cost(waiting), *factors, strict=True)
            seconds, watts = (float(math.prod(figure)) for figure in figures)
            note(
                "task",
                Booking(start, start + seconds, watts, run.traffic / seconds),
                bytes=round(run.traffic) if self.info.kind not in (CPU, "gpu") else 0,
                cores=round(sum(part.cores for part in run.parts)),
                frequency=first.point.mhz,
            )
            ledger, end = simulation.ledger, start + seconds
            if draw:
                ledger.holds.append((admitted, end, draw.watts, draw.allowance.peak))
            joules = sum(e.seconds * (e.watts or 0) for e in journal.events[earlier:])
            ledger.record(admitted, end, joules / (draw.scale if draw else 1), simulation.clock())
            simulation.free_at.update(dict.fromkeys(held, end))
            finishes[journal.task] = max(finishes.get(journal.task, 0), end)

    def _note(self, journal: Journal, kind: str, booking: Booking, **more: Any) -> None:
        self._simulation.book(booking)
        start, end = booking.start - journal.epoch, booking.end - journal.epoch
        event = Event(kind, journal.task, self.id, start, end, watts=booking.watts, **more)
        journal.events.append(event)


def _call_key(program: Program, node: Node) -> Hashable:
    """Calls with the same key are expected to do the same."""
    return program.where, node.name, node.work
