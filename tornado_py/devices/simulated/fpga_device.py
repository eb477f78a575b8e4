"""An FPGA whose regions each hold one kernel until it is replaced."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from tornado_py.core.graph import Choice, Node
from tornado_py.core.power import Demand
from tornado_py.devices.simulated.board import Fpga
from tornado_py.devices.simulated.device import SimulatedDevice, Subject
from tornado_py.devices.simulated.fpga import fpga_refusal, synthesis_report
from tornado_py.devices.simulated.performance import Run
from tornado_py.devices.simulated.profile import Profile, kernel_of
from tornado_py.jit.evaluate import Evaluator
from tornado_py.jit.program import Program

_CROWDED_CALLS = 32


class FpgaDevice(SimulatedDevice):
    unit: Fpga
    _crowded = 0  # calls until the last eviction is forgotten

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

    def predict(self, what: Program | float | None, node: Node, choice: Choice) -> Demand:
        """Loading into a free region happens once. Any other load evicts a kernel that may return.

        While kernels are being evicted, even a resident one is charged, so that those which gain
        little give up their regions.
        """
        demand = super().predict(what, node, choice)
        if not isinstance(what, Program) or len(self._resident) < self.unit.regions:
            return demand
        loads = int(self._crowded > 0) if kernel_of(what).identity in self._resident else 2
        return demand._replace(seconds=demand.seconds + loads * self._loading_seconds)

    def _set_up(self, subject: Subject, run: Run) -> list[tuple[str, float]]:
        assert isinstance(subject, Profile)
        steps, kernel = super()._set_up(subject, run), subject.kernel.identity
        self._crowded -= 1
        if kernel in self._resident:
            self._resident.remove(kernel)
        else:
            steps.append(("reconfigure", self._loading_seconds))
            self._simulation.version += 1
            if len(self._resident) == self.unit.regions:
                self._crowded = _CROWDED_CALLS
        self._resident[:] = [*self._resident, kernel][-self.unit.regions :]
        return steps
