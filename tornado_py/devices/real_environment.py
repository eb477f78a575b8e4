"""The machine that this process runs on: its wall clock, its meters and its frequencies."""

from __future__ import annotations

import itertools
import os
import platform
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tornado_py.core.graph import Choice
from tornado_py.core.hardware import CPU, DeviceInfo
from tornado_py.core.power import Conditions, Domain, Energy, OperatingPoint, PowerModel
from tornado_py.core.report import Event
from tornado_py.devices.environment import Environment, joules_by_task
from tornado_py.devices.gate import Gate
from tornado_py.devices.ledger import Draw
from tornado_py.power.battery import charge_left
from tornado_py.power.discovery import Survey, find_meters
from tornado_py.power.meter import Meter, Utilisation
from tornado_py.power.sampler import Sampler
from tornado_py.power.sysfs import hottest_zone
from tornado_py.power.trace import Stretch

if TYPE_CHECKING:
    from tornado_py.devices.simulated.board import Board
    from tornado_py.power.frequency import FrequencyControl, Scaler

# Guesses, for a machine that has not been calibrated: idle, and each busy core.
_IS_ARM = platform.machine().lower().startswith(("arm", "aarch"))
_IDLE_WATTS, _CORE_WATTS = (2.0, 1.0) if _IS_ARM else (8.0, 5.0)
_GPU_WATTS = 40.0
_NOMINAL = OperatingPoint(1000, 1)
_LOWEST_VOLTS = 0.65  # of the highest
_STALE = 0.5  # seconds for which temperature and charge are not read again


class RealEnvironment(Environment):
    """`board` is the power model. Without one, every core counts the same."""

    time_source = "measured"
    clock = staticmethod(time.perf_counter)

    def __init__(
        self,
        cpu: DeviceInfo,
        root: Path = Path("/"),
        board: Board | None = None,
        meter: Meter | None = None,
        control: FrequencyControl | None = None,
    ) -> None:
        self._cpu, self._root, self._board = cpu, root, board
        self._meter, self._control = meter, control
        self.idle_watts = board.idle_watts if board else _IDLE_WATTS
        self._models: dict[str, PowerModel] = {}
        self.frequencies = {}
        self._sampler: Sampler | None = None
        self._users = 0
        self._gates: dict[int, Gate] = {}
        self._lock = threading.Lock()
        self._conditions = -_STALE, Conditions()
        self._cpu_model = self.power(cpu)

    def wait_until(self, moment: float) -> None:
        time.sleep(max(moment - self.clock(), 0))

    def _scalers(self, device: DeviceInfo) -> list[Scaler]:
        scalers = self._control.scalers.values() if self._control else ()
        if device.is_gpu:
            return [s for s in scalers if any(word in s.name for word in ("gpu", "mali"))][:1]
        return [s for s in scalers if device.kind == CPU and s.cpus & device.hardware]

    def power(self, device: DeviceInfo) -> PowerModel:
        if device.id not in self._models:
            steps = tuple(sorted({f for s in self._scalers(device) for f in s.frequencies}))
            on_cpu = device.kind == CPU or device.competes_with(self._cpu)
            described: Mapping[str, PowerModel] = self._board.power_models if self._board else {}
            own = described.get(device.id) or described.get(CPU if on_cpu else "gpu")
            model = own or _guess(device, on_cpu, steps)
            self._models[device.id] = replace(model, frequencies=steps)
        return self._models[device.id]

    @property
    def _gate(self) -> Gate:
        process = os.getpid()  # a forked child must not wait for its parent's tasks
        return self._gates.get(process) or self._gates.setdefault(process, Gate(self.clock))

    def admitted(self, draw: Draw, events: Sequence[Event] = ()) -> AbstractContextManager[object]:
        return self._gate.admitted(draw, events)

    def worst_mean(self, window: float, start: float, end: float, scale: float) -> float:
        stretch = Stretch(window, start, end, self._gate.ledger.since)
        metered = (
            self._sampler.worst_mean(stretch, self.idle_watts * scale) if self._sampler else None
        )
        return metered or scale * (self.idle_watts + (self._gate.trace.worst_mean(stretch, 0) or 0))

    def tune(self, device: DeviceInfo, choice: Choice) -> None:
        if device.id not in self._models:
            self.power(device)  # its events will need the model
        if self._control:
            settings = self._models[device.id].settings((choice.cores,), (choice.frequency,))
            self.frequencies = self.frequencies | {name: f for name, f, _ in settings.clocks[0]}
            for scaler in self._scalers(device):
                if choice.frequency:
                    self._control.set(scaler.name, choice.frequency)
                else:
                    self._control.release(scaler.name)

    def conditions(self) -> Conditions:
        if self.clock() - self._conditions[0] >= _STALE:
            self._conditions = self.clock(), Conditions(hottest_zone(self._root), charge_left())
        return self._conditions[1]

    @cached_property
    def _stand_in(self) -> Meter:
        cores = self._cpu.cores
        return Utilisation(self.idle_watts, self._cpu_model.watts(cores) / cores)

    @cached_property
    def survey(self) -> Survey:
        """The meter in use, and what is wrong with the others."""
        return Survey(self._meter) if self._meter else find_meters(self._root, self._stand_in)

    def describe(self) -> list[str]:
        meter = self.survey.meter or self._stand_in
        problems = (f"Cannot read {problem}" for problem in self.survey.problems)
        return [f"Power is {meter.source}: {meter.name}.", *problems]

    @contextmanager
    def metering(self) -> Iterator[None]:
        with self._lock:
            if self._sampler is None and self.survey.meter:
                self._sampler = Sampler(self.survey.meter)
            self._users += 1
        try:
            with self._sampler or nullcontext():
                yield
        finally:
            with self._lock:
                self._users -= 1
                if self._control and not self._users:
                    self._control.restore()

    def _metered(self, start: float, end: float, modelled: Energy) -> Energy:
        """The meter's figures if it has any, shared among tasks as the model would."""
        reading = self._sampler and self._sampler.over(start, end)
        if not (self._sampler and reading and reading[0] > 0):
            return modelled
        ratio = reading[0] / modelled.joules if modelled.joules else 0
        by_task = {name: joules * ratio for name, joules in modelled.by_task.items()}
        return Energy(end - start, *reading, self._sampler.meter.source, by_task)

    def _watts(self, event: Event) -> float:
        if event.kind != "task":
            return 0
        return self._models[event.device].watts(event.cores, event.frequency)

    def energy(self, start: float, end: float, events: Sequence[Event], scale: float = 1) -> Energy:
        by_task = joules_by_task((e for e in events if e.kind == "task"), self._watts)
        steps = [
            (t, sign * self._watts(e)) for e in events for t, sign in ((e.start, 1), (e.end, -1))
        ]
        peak = max(itertools.accumulate(change for _, change in sorted(steps)), default=0)
        joules = self.idle_watts * (end - start) + scale * sum(by_task.values())
        return self._metered(
            start, end, Energy(end - start, joules, self.idle_watts + peak, "modelled", by_task)
        )

    def stopwatch(self) -> Callable[[], Energy]:
        start, before = self.clock(), self._stand_in.joules()

        def stop() -> Energy:
            joules, end = self._stand_in.joules() - before, self.clock()
            return self._metered(
                start, end, Energy(end - start, joules, joules / (end - start), "modelled")
            )

        return stop


def _guess(device: DeviceInfo, on_cpu: bool, steps: tuple[float, ...]) -> PowerModel:
    """Voltage is taken to rise in step with frequency."""
    points = tuple(
        OperatingPoint(mhz, _LOWEST_VOLTS + (1 - _LOWEST_VOLTS) * mhz / steps[-1]) for mhz in steps
    ) or (_NOMINAL,)
    cores, watts = (device.cores, _CORE_WATTS) if on_cpu else (1, _GPU_WATTS)
    return PowerModel((Domain(device.id, cores, points, 0, 0, watts * 1e6 / points[-1].mhz),))
