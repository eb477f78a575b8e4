"""An FPGA whose regions each hold one kernel until it is replaced."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from tornado_py.core.graph import Node
from tornado_py.core.power import Amounts, Demand, Settings
from tornado_py.devices.simulated.board import Fpga
from tornado_py.devices.simulated.device import SimulatedDevice, Subject
from tornado_py.devices.simulated.fpga import fpga_refusal, synthesis_report
from tornado_py.devices.simulated.performance import Run
from tornado_py.devices.simulated.profile import Profile, kernel_of
from tornado_py.jit.evaluate import Evaluator
from tornado_py.jit.program import Program

_CROWDED_CALLS = 32
_FORGETTING = 63 / 64  # of past evictions, at each call


class FpgaDevice(SimulatedDevice):
    unit: Fpga
    _crowded = 0  # calls until the last eviction is forgotten
    _evictions = 0.0  # of late
    _contested = False  # more kernels have taken turns than one change of plan explains

    @cached_property
    def _resident(self) -> list[Hashable]:
        """The kernel that was used longest ago comes first."""
        return []

    @property
    def _loading_seconds(self) -> float:
        return self.unit.bitstream_mb / self.unit.regions / self.unit.reconfigure_mb_per_second

    def refusal(self, program: Program) -> str:
        return fpga_refusal(kernel_of(program), self.unit)

    def explain(self, program: Program, args: tuple[object, ...]) -> list[str]:
        lines = synthesis_report(self.profile(program, Evaluator(program, args)), self.unit)
        return [*lines, f"loading it takes {self._loading_seconds * 1e3:.1f} ms (simulated)"]

    def predict(self, what: Program | float | None, node: Node, settings: Settings) -> Demand:
        """Loading into a free region happens once. Any other load evicts a kernel that may return.

        A plan that keeps within the regions may discount that, until kernels are seen to compete
        for them. While they do, even a resident one is charged, so that those which gain little
        give up their regions.
        """
        demand = super().predict(what, node, settings)
        if not isinstance(what, Program):
            return demand
        design, full = kernel_of(what).identity, len(self._resident) == self.unit.regions
        loads = int(self._crowded > 0) if design in self._resident else 2 * full
        loading = loads * self._loading_seconds
        seconds = demand.seconds + loading
        return Demand(seconds, demand.watts, demand.most_watts, design, loading, self._contested)

    def _most_watts(self, subject: Subject, settings: Settings) -> Amounts:
        """A design's size is settled before any data arrives."""
        size, power = self._effort(subject, self.id).occupancy, self._power
        return power.memory_watts + power.domains[0].watts(size, settings.points({})[0])

    def _loading(self, subject: Subject) -> float:
        assert isinstance(subject, Profile)
        return self._loading_seconds * (subject.kernel.identity not in self._resident)

    def _set_up(self, subject: Subject, run: Run) -> list[tuple[str, float]]:
        assert isinstance(subject, Profile)
        steps, kernel = super()._set_up(subject, run), subject.kernel.identity
        self._crowded -= 1
        self._evictions *= _FORGETTING
        self._simulation.version += self._crowded == 0
        if kernel in self._resident:
            self._resident.remove(kernel)
        else:
            steps.append(("reconfigure", self._loading_seconds))
            self._simulation.version += 1
            if len(self._resident) == self.unit.regions:
                self._evictions += 1
                self._contested |= self._evictions > 2 * self.unit.regions
                self._crowded = _CROWDED_CALLS * self._contested
        self._resident[:] = [*self._resident, kernel][-self.unit.regions :]
        return steps
