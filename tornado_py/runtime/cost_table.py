"""How long each task takes on each device, learnt from the runs that happen anyway."""

from __future__ import annotations

import atexit
import json
import math
import platform
import threading
from collections import Counter
from dataclasses import dataclass, field
from functools import cache

from tornado_py.core.graph import Work
from tornado_py.core.hardware import DeviceInfo
from tornado_py.jit import cache as disk

_FORMAT = "costs 1"
_SAMPLES = 5  # a median of these ignores a hiccup, and follows a real change within three runs
_DRIFT = 1.25
_NEGLIGIBLE = 5e-5  # seconds
_SLOWED = 1.5
_CRIPPLED = 3  # times its best, at which even a device that has never run the task may be better
_MOVING = 5e-4  # seconds that a task must have lost before a move to an untried device can pay
_FIRST_RETRY, _LAST_RETRY = 32, 4096  # runs elsewhere before a slowed device gets another try
_MOST_STORED = 5000


@dataclass
class _Entry:
    size: float
    believed: float
    best: float
    samples: list[float] = field(default_factory=list)
    unused: int = 0
    patience: int = _FIRST_RETRY


_ByDevice = dict[str, dict[int, _Entry]]


def _label(device: DeviceInfo, cores: int | None) -> str:
    return f"{device.id} {device.name} {sorted(map(str, device.hardware))} {cores or device.cores}"


def _bucket(size: float) -> int:
    return round(2 * math.log2(size))


class CostTable:
    """`version` changes whenever a plan might, and `major_version` when one likely should."""

    def __init__(self) -> None:
        self.version = self.major_version = 0
        self.revisions: Counter[str] = Counter()  # the changes to each task
        self._tasks: dict[str, _ByDevice] = {}
        self._labels: dict[tuple[object, ...], str] = {}
        self._lock = threading.Lock()
        self._changed = False
        self._warm: set[tuple[str, str]] = set()
        self._quick: set[tuple[str, str, int]] = set()  # whose latest runs were all negligible

    def _entries(self, task: str, device: DeviceInfo, cores: int | None) -> dict[int, _Entry]:
        key = device.id, device.name, device.hardware, cores or device.cores
        label = self._labels.get(key) or self._labels.setdefault(key, _label(device, cores))
        return self._tasks.setdefault(task, {}).setdefault(label, {})

    def measured(
        self, task: str, device: DeviceInfo, cores: int | None, work: Work
    ) -> tuple[float, float] | None:
        """The time as it is now and at its best, scaled from the nearest size that has run."""
        with self._lock:
            entries = self._entries(task, device, cores)
            if not entries:
                return None
            entry = entries[min(entries, key=lambda bucket: abs(bucket - _bucket(work.size)))]
        fixed = min(entry.best, 10 * device.speeds.launch_seconds * work.launches)
        now, best = (
            fixed + (seconds - fixed) * work.size / entry.size
            for seconds in (entry.believed, entry.best)
        )
        return max(now, 1e-7), max(best, 1e-7)

    def record(
        self,
        task: str,
        device: DeviceInfo,
        cores: int | None,
        size: float,
        seconds: float,
        compiled: bool = False,
        runs: int = 1,
    ) -> None:
        """Ignores first runs, since some drivers finish compiling only at the first launch.

        `runs` is how many this one stands for, if the others were not timed.
        """
        if compiled or (task, device.id) not in self._warm:
            self._warm.add((task, device.id))
            return
        bucket = _bucket(size)
        if seconds < _NEGLIGIBLE and (task, device.id, bucket) in self._quick:
            return
        with self._lock:
            entries = self._entries(task, device, cores)
            entry = entries.get(bucket)
            if entry is None:
                entry = entries[bucket] = _Entry(size, seconds, seconds)
                self.note_change(major=True, task=task)
            entry.samples = [*entry.samples[1 - _SAMPLES :], seconds * entry.size / size]
            entry.unused = 0
            # Noise only ever adds time, so of two middle runs the faster is the better guess.
            count = len(entry.samples)
            typical = sorted(entry.samples)[(count - 1) // 2]
            low, high = sorted((typical, entry.believed))
            if high > low * _DRIFT and high - low > _NEGLIGIBLE:
                slowed = typical > entry.believed * _SLOWED
                entry.believed, entry.best = typical, min(entry.best, typical)
                self.note_change(major=slowed and self._has_rival(task, entries, entry), task=task)
            quick = count == _SAMPLES and max(entry.samples) < _NEGLIGIBLE
            (self._quick.add if quick else self._quick.discard)((task, device.id, bucket))
            self._retry_others(task, entries, runs)

    def _has_rival(self, task: str, used: dict[int, _Entry], entry: _Entry) -> bool:
        """Whether another device may now be faster, or fast enough to take over some calls."""
        return entry.believed > _CRIPPLED * entry.best + _MOVING or any(
            other.believed / other.size < 2 * entry.believed / entry.size
            for entries in self._tasks[task].values()
            if entries is not used
            for other in entries.values()
        )

    def _retry_others(self, task: str, used: dict[int, _Entry], runs: int) -> None:
        """A device that was left for being slow may have recovered, which only a run can show."""
        for entries in self._tasks[task].values():
            for entry in entries.values() if entries is not used else ():
                if entry.believed > _SLOWED * entry.best:
                    entry.unused += runs
                    if entry.unused > entry.patience:
                        entry.believed, entry.samples, entry.unused = entry.best, [], 0
                        entry.patience = min(entry.patience * 4, _LAST_RETRY)
                        self.note_change(major=True, task=task)

    def note_change(self, major: bool, task: str = "") -> None:
        self.revisions[task] += 1
        self.version += 1
        self.major_version += major
        self._changed = True

    def load(self) -> None:
        for task, label, size, seconds in json.loads(disk.read(_file_key()) or "[]"):
            entries = self._tasks.setdefault(task, {}).setdefault(label, {})
            entries.setdefault(_bucket(size), _Entry(size, seconds, seconds))

    def save(self) -> None:
        """Keeps what other processes have learnt meanwhile, and drops the oldest."""
        if self._changed:
            with self._lock:
                self.load()
                rows = [
                    (
                        task,
                        label,
                        entry.size,
                        entry.believed if entry.believed < _SLOWED * entry.best else entry.best,
                        bool(entry.samples),
                    )
                    for task, devices in self._tasks.items()
                    for label, entries in devices.items()
                    for entry in entries.values()
                ]
                rows.sort(key=lambda row: row[-1])
                disk.write(
                    _file_key(), json.dumps([row[:-1] for row in rows[-_MOST_STORED:]]).encode()
                )
                self._changed = False


def _file_key() -> str:
    return disk.key(_FORMAT, platform.node())


@cache
def shared_table() -> CostTable:
    table = CostTable()
    table.load()
    atexit.register(table.save)
    return table
