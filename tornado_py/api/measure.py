"""`measure`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tornado_py.core.errors import TornadoError
from tornado_py.core.power import Energy, EnergyFigures, Source
from tornado_py.devices.platform import Platform, PlatformLike
from tornado_py.power.meter import Meter
from tornado_py.runtime import context
from tornado_py.runtime.runtime import current_runtime


@dataclass(repr=False)
class Measurement(EnergyFigures):
    """What a block of code took. It is filled in when the block ends."""

    time_source: Source
    seconds: float = 0.0
    _energy: Energy | None = None

    @property
    def energy(self) -> Energy:
        """All its figures of energy."""
        if self._energy is None:
            raise TornadoError("a measurement can be read once its `with` block has ended")
        return self._energy

    def __repr__(self) -> str:
        if self._energy is None:
            return "<measuring>"
        return f"{self.seconds * 1e3:.3f} ms ({self.time_source}), {self.energy}"


def _complete_pending() -> None:
    if context.thread.body:
        context.thread.body.frame.wait()


@contextmanager
def measure(
    platform: PlatformLike | None = None, *, meter: Meter | None = None
) -> Iterator[Measurement]:
    """Gives the time and the whole platform's energy for any block of code.

    The platform is by default the current runtime's. `meter` reads this machine with that meter.
    """
    if platform and meter:
        raise TypeError("give a platform or a meter; tp.Platform.detect(meter=) joins the two")
    body = context.thread.body
    if meter:
        chosen = Platform.detect(meter=meter)
    else:
        chosen = (
            body.frame.runtime if body and not platform else current_runtime(platform)
        ).platform
    environment = chosen.environment
    measurement = Measurement(environment.time_source)
    _complete_pending()
    with environment.metering():
        start, stop = environment.clock(), environment.stopwatch()
        try:
            yield measurement
            _complete_pending()
        finally:
            measurement.seconds = environment.clock() - start
            measurement._energy = stop()
