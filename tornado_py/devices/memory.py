"""Keeps track of which memories hold the current contents of a buffer."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tornado_py.core.errors import DeviceError
from tornado_py.core.graph import HOST, Node
from tornado_py.core.report import Event
from tornado_py.devices.ledger import Draw
from tornado_py.jit.program import NDArray

_ALIGNMENT = 8
_WORTH_PINNING = 2**18  # bytes
ONLY_HOST = {HOST}
SMALL_BYTES = 4096
"""A plain ndarray up to this size may be used where it is by a task on another device."""


class Flag:
    """A `threading.Event` that nobody waits for, and so is cheaper to make."""

    _raised = False

    def is_set(self) -> bool:
        return self._raised

    def set(self) -> None:
        self._raised = True

    def clear(self) -> None:
        self._raised = False


_NEVER = Flag()


class DataLostError(DeviceError):
    """A device failed while it held the only copy of an array."""

    def __init__(self, device: str, detail: str = "") -> None:
        super().__init__(
            f"the only copy of an array was lost when device `{device}` failed{detail}"
        )
        self.device = device


class DeviceFaultError(DeviceError):
    """A driver failed. The task itself is sound, and may run elsewhere."""

    def __init__(self, device: str, what: str) -> None:
        super().__init__(f"device `{device}` failed: {what}")
        self.device = device


@dataclass
class Journal:
    """Where a running task notes what happens, and learns that it should stop."""

    task: str = ""
    epoch: float = 0.0
    events: list[Event] = field(default_factory=list)
    cancelled: Flag = _NEVER  # set only where a frame gave its own
    clock: Callable[[], float] = time.perf_counter
    node: Node | None = None
    finishes: dict[str, float] = field(default_factory=dict)
    """When the frame's tasks will be done, of those that a device has put ahead of the clock."""
    draw: Draw | None = None
    """What the task asks of a power budget, if one covers it."""

    def apart(self) -> Journal:
        """The same, with events of its own."""
        return Journal(
            self.task, self.epoch, [], self.cancelled, self.clock, self.node, self.finishes
        )

    def now(self) -> float:
        return self.clock() - self.epoch

    def timing(
        self, kind: str, device: str, size: int = 0, detail: str = ""
    ) -> AbstractContextManager[None]:
        """Notes an event for the block, unless that fails."""
        return _Timing(self, (kind, self.task, device), (size, detail))


class _Timing:
    __slots__ = ("_head", "_journal", "_start", "_tail")

    def __init__(self, journal: Journal, head: tuple[str, str, str], tail: tuple[int, str]) -> None:
        self._journal, self._head, self._tail = journal, head, tail

    def __enter__(self) -> None:
        self._start = self._journal.now()

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            journal = self._journal
            journal.events.append(Event(*self._head, self._start, journal.now(), *self._tail))


class Memory(Protocol):
    """A device's own memory. It raises `DeviceFaultError`."""

    @property
    def id(self) -> str: ...

    def allocate(self, size: int) -> Any: ...

    def upload(self, buffer: Any, offset: int, data: NDArray) -> None: ...

    def download(self, buffer: Any, offset: int, data: NDArray) -> None: ...

    def pin(self, data: NDArray) -> object: ...


def address_of(array: NDArray) -> int:
    return array.ctypes.data


def view_at(address: int, like: NDArray, owner: object, **layout: Any) -> NDArray:
    """An array over memory that `owner` keeps alive."""
    interface = {"data": (address, False), "typestr": like.dtype.str, "version": 3}
    interface |= {"shape": like.shape, "strides": like.strides, **layout}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


_stranded: weakref.WeakSet[Storage] = weakref.WeakSet()  # those that the host lacks


class Storage:
    """The stretch of host memory that some arrays span, and its copies on devices."""

    home: Any = None  # the driver of the device that it can never leave

    def __init__(self, arrays: list[NDArray], blank: bool = False, lasts: bool = False) -> None:
        self.lasts = lasts  # beyond one run, as an `Array`'s does
        bounds = [byte_bounds(array) for array in arrays]
        self._start, end = min(low for low, _ in bounds), max(high for _, high in bounds)
        self.size = end - self._start if any(array.size for array in arrays) else 0
        self.base = self._start - self._start % _ALIGNMENT  # the address of a device buffer's start
        self.fresh = {HOST}
        self.token = object()  # names it without keeping its memory alive
        self.host_reads = self.host_writes = 0
        self.owner: Any = None  # the submitted run that is using it
        self._arrays = arrays
        self._blank = blank
        self._last_writer = HOST
        self._copies: dict[str, tuple[Memory, Any]] = {}
        self._changed: dict[int, NDArray] = {}  # the views that devices have written
        self._lock = threading.Lock()
        self._transfers = 0
        self._pin: object = None

    @property
    def is_on_host(self) -> bool:
        return HOST in self.fresh

    @property
    def device_bytes(self) -> int:
        return self.size * len(self._copies)

    def _bytes(self) -> NDArray:
        return view_at(
            self._start,
            self._arrays[0],
            self._arrays,
            typestr="|u1",
            shape=(self.size,),
            strides=None,
        )

    def _count_transfer(self, memory: Memory) -> None:
        """Pinning takes longer than one transfer, so it waits for a habit."""
        self._transfers += 1
        if self._transfers == 3 and self.lasts and self.size >= _WORTH_PINNING:
            self._pin = memory.pin(self._bytes())

    def on(self, memory: Memory, journal: Journal) -> Any:
        """The device's buffer, brought up to date."""
        holder, buffer = self._copies.get(memory.id, (memory, None))
        if holder is memory and buffer is not None and memory.id in self.fresh:
            return buffer
        if holder is not memory:  # another platform's namesake
            self.to_host(journal)
            self.forget(memory.id)
        if memory.id not in self.fresh:
            self.to_host(journal)
        with self._lock:
            if memory.id not in self._copies:
                self._copies[memory.id] = memory, memory.allocate(self.size + _ALIGNMENT)
            buffer = self._copies[memory.id][1]
            if memory.id not in self.fresh and self.size and not self._blank:
                with journal.timing("transfer", memory.id, self.size, "to the device"):
                    self._count_transfer(memory)
                    memory.upload(buffer, self._start - self.base, self._bytes())
            self.fresh = self.fresh | {memory.id}
            return buffer

    def to_host(self, journal: Journal) -> None:
        if HOST in self.fresh:
            return
        with self._lock:
            if not self.fresh:
                raise DataLostError(self._last_writer)
            if HOST not in self.fresh:
                try:
                    self._download(*self._copies[next(iter(self.fresh))], journal)
                except DeviceFaultError as fault:
                    raise DataLostError(fault.device, f" ({fault})") from None
                self.fresh = self.fresh | {HOST}
                self._changed.clear()
                _stranded.discard(self)

    def _download(self, memory: Memory, buffer: Any, journal: Journal) -> None:
        changed = list(self._changed.values())
        whole = any(view.nbytes == self.size and view.flags.forc for view in changed)
        # The gaps between a view's elements are not ours to write.
        target = self._bytes() if whole else np.empty(self.size, np.uint8)
        if self.size:
            with journal.timing("transfer", memory.id, self.size, "to the host"):
                self._count_transfer(memory)
                memory.download(buffer, self._start - self.base, target)
        for view in changed if self.size and not whole else ():
            view[...] = view_at(address_of(target) + address_of(view) - self._start, view, target)

    def written(self, memory: str, view: NDArray) -> None:
        """Notes that one memory has changed. For the host, it must have been up to date."""
        self.fresh, self._blank, self._last_writer = {memory}, False, memory
        if memory != HOST:
            view = self._arrays[0] if len(self._arrays) == 1 else view
            self._changed[id(view)] = view
            _stranded.add(self)

    def overwritten(self) -> None:
        """Notes that the host has new values for every element."""
        self._changed.clear()
        self.fresh = {HOST}

    def forget(self, memory: str) -> None:
        with self._lock:
            self.fresh = self.fresh - {memory}
            self._copies.pop(memory, None)


class ForeignStorage(Storage):
    """Another library's memory on a device. `shadow` only gives it addresses on the host."""

    def __init__(self, shadow: NDArray, home: Any, buffer: Any) -> None:
        super().__init__([shadow], lasts=True)
        self.shadow, self.home, self._buffer = shadow, home, buffer
        self.fresh, self.size = {home.id}, 0  # it needs no room of ours

    def on(self, memory: Memory, journal: Journal) -> Any:
        if memory is not self.home:
            self.to_host(journal)
        return self._buffer

    def to_host(self, journal: Journal) -> None:
        raise DeviceError(f"an array in the memory of `{self.home.id}` can be used only there")

    def written(self, memory: str, view: NDArray) -> None:
        pass

    def forget(self, memory: str) -> None:
        pass


@dataclass(slots=True)
class Use:
    """An array that a call reads and perhaps writes."""

    array: NDArray
    written: bool
    storage: Storage | None = None  # a plain ndarray has one only while a device needs it
    address: int | None = None  # of the whole array, if `array` is a window on it


def span(use: Use) -> int:
    """The bytes that a device needs for it."""
    if use.storage:
        return use.storage.size
    low, high = byte_bounds(use.array)
    return high - low


def claim_for_host(uses: list[Use], journal: Journal) -> None:
    """Readies arrays for code that works in the host's memory."""
    for use in uses:
        if use.storage and use.storage.fresh != ONLY_HOST:
            use.storage.to_host(journal)
    for use in uses:  # only now that none is lost
        if use.written and use.storage and use.storage.fresh != ONLY_HOST:
            use.storage.written(HOST, use.array)


def overlapping(uses: Iterable[Use]) -> list[list[Use]]:
    """Groups the uses whose stretches of memory meet."""
    groups: list[list[Use]] = []
    reach = 0
    for (low, high), use in sorted(
        ((byte_bounds(u.array), u) for u in uses), key=lambda pair: pair[0]
    ):
        if not groups or low >= reach or not use.array.size:
            groups.insert(len(groups) if use.array.size else 0, [use])
        else:
            groups[-1].append(use)
        reach = max(reach, high) if use.array.size else reach
    return groups


@contextmanager
def borrowed(uses: list[Use], journal: Journal) -> Iterator[None]:
    """Gives storage to the uses of plain ndarrays, and leaves those up to date afterwards."""
    plain = [use for use in uses if use.storage is None]
    if not plain:
        yield
        return
    groups = overlapping(plain)
    storages = [Storage([use.array for use in group]) for group in groups]
    for group, storage in zip(groups, storages, strict=True):
        for use in group:
            use.storage = storage
    try:
        yield
    finally:
        for group in groups:
            for use in group:
                use.storage = None
        with ExitStack() as returns:  # one that is lost must not cost the others
            for storage in storages:
                returns.callback(storage.to_host, journal)


def _bring_everything_home() -> None:
    for storage in list(_stranded):
        with suppress(DeviceError):
            storage.to_host(Journal())


if hasattr(os, "register_at_fork"):  # a child cannot use its parent's devices
    os.register_at_fork(before=_bring_everything_home)
