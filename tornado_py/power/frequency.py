"""Sets clock frequencies through Linux's cpufreq and devfreq, and puts them back."""

from __future__ import annotations

import atexit
import os
import signal
import threading
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from tornado_py.core.errors import DeviceError
from tornado_py.power.sysfs import text

_STEPS = 8  # offered where a driver takes any frequency in a range


@dataclass(frozen=True)
class Scaler:
    """One clock. It is held by closing its limits, which works under every governor."""

    name: str
    lower: Path
    upper: Path
    per_mhz: int  # cpufreq counts in kHz, devfreq in Hz
    steps: tuple[int, ...]
    cpus: frozenset[int] = frozenset()

    @property
    def frequencies(self) -> tuple[float, ...]:
        return tuple(step / self.per_mhz for step in self.steps)

    def limits(self) -> tuple[int, int]:
        return int(self.lower.read_text()), int(self.upper.read_text())

    def limit(self, low: int, high: int) -> None:
        writes = [(self.lower, low), (self.upper, high)]
        rising = low > self.limits()[1]  # the lower limit must never pass the upper
        for file, value in reversed(writes) if rising else writes:
            file.write_text(str(value))


def _integers(file: Path) -> list[int]:
    return sorted({int(word) for word in text(file).split() if word.isdigit()})


def find_scalers(root: Path) -> list[Scaler]:
    found = []
    for folder in sorted(root.glob("sys/devices/system/cpu/cpufreq/policy*")):
        steps = _integers(folder / "scaling_available_frequencies")
        ends = _integers(folder / "cpuinfo_min_freq") + _integers(folder / "cpuinfo_max_freq")
        if not steps and len(ends) == 2:
            steps = sorted({ends[0] + (ends[1] - ends[0]) * k // _STEPS for k in range(_STEPS + 1)})
        files = folder / "scaling_min_freq", folder / "scaling_max_freq"
        cpus = frozenset(_integers(folder / "affected_cpus"))
        if cpus:
            found.append(Scaler(folder.name, *files, 10**3, tuple(steps), cpus))
    for folder in sorted(root.glob("sys/class/devfreq/*")):
        steps = _integers(folder / "available_frequencies")
        files = folder / "min_freq", folder / "max_freq"
        found.append(Scaler(folder.name, *files, 10**6, tuple(steps)))
    return [scaler for scaler in found if scaler.steps]


class FrequencyControl:
    """Holds clocks at chosen frequencies. It changes nothing until `set` is called.

    The old limits come back on leaving its `with` block, at exit and on SIGTERM. Make it on the
    main thread, since only that can handle signals. `root` is where `sys` is found.
    """

    def __init__(self, root: str | Path = "/") -> None:
        self.scalers = {scaler.name: scaler for scaler in find_scalers(Path(root))}
        if not self.scalers:
            raise DeviceError("frequencies cannot be set here: there is no cpufreq or devfreq")
        if threading.current_thread() is not threading.main_thread():
            raise DeviceError("ask for frequency control on the main thread, which sees SIGTERM")
        self._original: dict[Scaler, tuple[int, int]] = {}
        self._held: dict[Scaler, int] = {}
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._next_handler = signal.signal(signal.SIGTERM, self._terminate)
        atexit.register(self.restore)

    def set(self, name: str, mhz: float) -> float:
        """Holds a clock at its fastest step that is not above `mhz`, and returns that step."""
        if name not in self.scalers:
            raise DeviceError(f"there is no clock `{name}`. Choose from: {', '.join(self.scalers)}")
        scaler = self.scalers[name]
        allowed = (step for step in scaler.steps if step <= round(mhz * scaler.per_mhz))
        step = max(allowed, default=scaler.steps[0])
        with self._lock:
            if self._held.get(scaler) != step:
                try:
                    self._original.setdefault(scaler, scaler.limits())
                    scaler.limit(step, step)
                except (OSError, ValueError) as error:
                    advice = "; this needs root" * isinstance(error, PermissionError)
                    raise DeviceError(f"cannot set clock `{name}`: {error}{advice}") from None
                self._held[scaler] = step
        return step / scaler.per_mhz

    def release(self, name: str) -> None:
        """Gives one clock back to its governor."""
        scaler = self.scalers[name]
        with self._lock:
            limits = self._original.get(scaler)
            if limits and scaler.limits() != limits:
                scaler.limit(*limits)
            self._original.pop(scaler, None)
            self._held.pop(scaler, None)

    def restore(self) -> None:
        """Gives all clocks back."""
        if os.getpid() != self._process:  # not a forked child's job
            return
        failures = []
        for name in self.scalers:
            try:
                self.release(name)
            except (OSError, ValueError) as error:
                failures.append(f"`{name}` ({error})")
        if failures:
            raise DeviceError(f"cannot restore the limits of {', '.join(failures)}")

    def _terminate(self, number: int, frame: FrameType | None) -> None:
        with self._lock:  # so that no other thread sets a clock before the process ends
            try:
                self.restore()
            finally:
                if callable(self._next_handler):
                    self._next_handler(number, frame)
                elif self._next_handler != signal.SIG_IGN:
                    signal.signal(number, signal.SIG_DFL)
                    signal.raise_signal(number)

    def __enter__(self) -> FrequencyControl:
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()
