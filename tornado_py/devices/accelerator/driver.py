"""What the runtime needs from a device's driver."""

from __future__ import annotations

import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tornado_py.devices.memory import DeviceFaultError
from tornado_py.jit.codegen.c_dialects import Dialect
from tornado_py.jit.program import NDArray

if TYPE_CHECKING:
    from tornado_py.devices.accelerator.backlog import Backlog

_MOST_SPARE_BYTES = 2**27


@dataclass(frozen=True)
class Limits:
    units: int
    group_axes: Sequence[int]  # the most work items of a group, along each axis
    shared_bytes: int  # of a group
    is_cpu: bool = False


@dataclass(frozen=True, slots=True)
class Shape:
    """Work-groups along each axis, and the work items of each."""

    counts: tuple[int, ...]
    group: tuple[int, ...]
    shared_bytes: int = 0


class Buffer:
    """Memory on a device. It goes back to its driver, if it has one, once nothing refers to it."""

    __slots__ = ("_driver", "handle", "size")

    def __init__(self, handle: Any, size: int, driver: Driver | None = None) -> None:
        self.handle, self.size, self._driver = handle, size, driver

    def __del__(self) -> None:
        if self._driver:
            self._driver.recycle(self.handle, self.size)


class Driver(ABC):
    """All kernels go through one queue, in order. Driver errors become `DeviceFaultError`."""

    name: str
    dialect: Dialect
    limits: Limits

    def __init__(self, id: str, device: Any) -> None:
        self.id, self.device = id, device
        self.lock = threading.RLock()  # a kernel's arguments are shared state
        self.unwaited: set[Backlog] = set()  # backlogs whose arrays other threads may already use
        self.is_inherited = False
        _drivers.add(self)
        self._spares: list[tuple[int, Any]] = []  # allocating takes longer than most kernels

    def after_a_fork(self) -> DeviceFaultError:
        advice = f'{self.name} cannot be used after a fork; use the "spawn" start method'
        return DeviceFaultError(self.id, advice)

    def allocate(self, size: int) -> Buffer:
        for spare in self._spares.copy():
            if spare[0] == size and self._take(spare):
                return Buffer(spare[1], size, self)
        try:
            return Buffer(self._allocate(size), size, self)
        except DeviceFaultError:
            self._keep_spares(0)
            return Buffer(self._allocate(size), size, self)

    def recycle(self, handle: Any, size: int) -> None:
        """Takes no lock, since the garbage collector may call it at any moment."""
        self._spares.append((size, handle))
        with suppress(DeviceFaultError):
            self._keep_spares(_MOST_SPARE_BYTES)

    def _keep_spares(self, room: int) -> None:
        """Frees all but the latest. Small ones count as larger, which keeps them few."""
        for spare in self._spares[::-1]:
            room -= max(spare[0], _MOST_SPARE_BYTES // 64)
            if room < 0 and self._take(spare):
                self._free(spare[1])

    def _take(self, spare: tuple[int, Any]) -> bool:
        try:
            self._spares.remove(spare)
        except ValueError:  # another thread was quicker
            return False
        return True

    def _await_users(self, buffer: Buffer) -> None:
        if any(backlog.holds(buffer) for backlog in self.unwaited.copy()):
            self.finish()

    def upload(self, buffer: Buffer, offset: int, data: NDArray) -> None:
        """Like a download, it overlaps with the queued kernels that do not use the buffer."""
        self._await_users(buffer)
        self._upload(buffer, offset, data)

    def download(self, buffer: Buffer, offset: int, data: NDArray) -> None:
        self._await_users(buffer)
        self._download(buffer, offset, data)

    def pin(self, data: NDArray) -> object:
        """Speeds up the transfers of host memory for as long as the result is kept."""
        return None

    def await_others(self) -> None:  # noqa: B027
        """Waits for what other libraries have queued on the device."""

    def mailbox(self, size: int) -> Buffer:
        """A buffer for `collect`."""
        return self.allocate(size)

    @abstractmethod
    def _allocate(self, size: int) -> Any: ...

    @abstractmethod
    def _free(self, handle: Any) -> None: ...

    @abstractmethod
    def _upload(self, buffer: Buffer, offset: int, data: NDArray) -> None: ...

    @abstractmethod
    def _download(self, buffer: Buffer, offset: int, data: NDArray) -> None: ...

    @abstractmethod
    def clear(self, buffer: Buffer) -> None:
        """Fills it with zeros, in the kernels' queue."""

    @abstractmethod
    def compile(self, text: str, fastmath: bool) -> Any: ...

    @abstractmethod
    def group_limit(self, kernel: Any) -> int: ...

    @abstractmethod
    def launch(self, kernel: Any, buffers: list[Buffer], words: bytes, shape: Shape) -> None:
        """Queues a kernel. It takes the words, if there are any, as one parameter."""

    @abstractmethod
    def finish(self) -> None:
        """Waits for the kernels in the queue."""

    @abstractmethod
    def collect(self, mailbox: Buffer, size: int) -> bytes:
        """Waits for them too, and gives the start of the mailbox."""


_drivers: weakref.WeakSet[Driver] = weakref.WeakSet()


def _disown_drivers() -> None:
    for driver in _drivers:
        driver.is_inherited, driver.lock = True, threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_drivers)
