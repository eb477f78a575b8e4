"""The tasks that one thread has launched on a device and has not yet waited for."""

from __future__ import annotations

import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tornado_py.core.report import Event
from tornado_py.devices.accelerator.driver import Buffer, Driver, Shape
from tornado_py.devices.accelerator.kernels import Kernel, Launch
from tornado_py.devices.executable import Executable
from tornado_py.devices.memory import DataLostError, DeviceFaultError, Journal, Storage
from tornado_py.jit.codegen.c_kernel import CONTROL_WORDS, FAILED_SITE, FIRST_FLAG, own_halt
from tornado_py.jit.codegen.frame import WORD
from tornado_py.jit.program import NDArray

_MOST_IN_FLIGHT = 64  # so that a long loop of launches can be interrupted
_USUAL_WORDS = 1024
_CONTROL = struct.Struct(f"={CONTROL_WORDS}q")
_QUEUED = "queued with others: their time is measured together, and its share is modelled"


class QueuedTaskError(Exception):
    """Carries the error of a task whose call has already returned."""

    def __init__(self, task: str, error: Exception) -> None:
        self.task, self.error = task, error


@dataclass(slots=True)
class Entry:
    executable: Executable | None
    journal: Journal
    expected: float  # seconds, when it runs alone
    start: float
    first_site: int
    written: dict[int, tuple[Storage, NDArray]] = field(default_factory=dict)
    has_returned: bool = False
    on_overflow: Any = None  # NumPy's setting when it was called


class Backlog:
    """A kernel that fails halts those after it, and the error is raised at the next wait."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.entries: list[Entry] = []
        self._held: list[list[Buffer]] = []  # which must not be reused yet
        self._earlier = self._sites = 0
        self._may_have_news = False
        self._status = self._mailbox = self._partials = Buffer(None, 0)

    def begin(self, executable: Executable | None, journal: Journal, expected: float) -> Entry:
        sites = len(executable.module.sites.all) if executable else 0
        if WORD * (FIRST_FLAG + self._sites + sites) > self._status.size:
            self.complete()
            self._status = self._cleared(self.driver.allocate(WORD * (_USUAL_WORDS + sites)))
        entry = Entry(executable, journal, expected, journal.now(), self._sites)
        if executable and executable.module.sites.warnings:
            entry.on_overflow = np.geterr()["over"]
        self.entries.append(entry)
        self._sites += sites
        return entry

    def leave(self, entry: Entry) -> None:
        """Lets the task's call return while its kernels run."""
        entry.has_returned = True
        self.driver.unwaited.add(self)

    def holds(self, buffer: Buffer) -> bool:
        return any(buffer in buffers for buffers in self._held.copy())

    def _cleared(self, buffer: Buffer) -> Buffer:
        self.driver.clear(buffer)
        return buffer

    def launch(self, kernel: Kernel, launch: Launch, buffers: list[Buffer], words: bytes) -> bytes:
        """Waits only for a kernel that has results, and gives those."""
        driver, size = self.driver, WORD * (1 + kernel.results)
        if size > self._mailbox.size:
            self.wait()
            self._mailbox = self._cleared(driver.mailbox(WORD * _USUAL_WORDS + size))
        if self._earlier and not launch.can_halt:
            self.wait()
        if launch.partial_bytes >= self._partials.size:
            self._partials = driver.allocate(2 * launch.partial_bytes + WORD)
        buffers += self._status, self._mailbox, self._partials
        self._queue(kernel, launch, launch.shape, buffers, words, 0)
        if launch.groups:
            self._queue(kernel, launch, launch.gathering, buffers, words, launch.groups)
        if kernel.results:
            return self.wait(size)[WORD:]
        if kernel.guards_the_host or len(self._held) >= _MOST_IN_FLIGHT:
            self.wait()
        return b""

    def _queue(
        self,
        kernel: Kernel,
        launch: Launch,
        shape: Shape,
        buffers: list[Buffer],
        words: bytes,
        gathered: int,
    ) -> None:
        words += _CONTROL.pack(self._earlier, self.entries[-1].first_site, gathered)
        if not kernel.by_value:
            buffers = [*buffers, self.driver.allocate(len(words))]
            self.driver.upload(buffers[-1], 0, np.frombuffer(words, np.uint8))
        self._held.append(buffers)
        self.driver.launch(launch.kernel, buffers, words if kernel.by_value else b"", shape)
        self._may_have_news |= kernel.reports
        if kernel.can_fail:
            self._earlier = own_halt(self._earlier)

    def wait(self, size: int = 0) -> bytes:
        """Waits for the kernels, raises their first error, and gives the start of the mailbox."""
        mail = b""
        if size or self._may_have_news:
            mail = self.driver.collect(self._mailbox, size or WORD)
        else:
            self.driver.finish()
        self._held.clear()
        self._earlier, self._may_have_news = 0, False
        if mail and mail[0]:
            self._report()
        return mail

    def _report(self) -> None:
        status = np.empty(self._status.size // WORD, np.int64)
        self.driver.download(self._status, 0, status)
        self._cleared(self._status)
        self._cleared(self._mailbox)
        failed, *numbers = status[FAILED_SITE:FIRST_FLAG].tolist()
        has_failed = status[:FAILED_SITE].any()
        for entry in self.entries:
            if entry.executable is None:
                continue
            sites, first = entry.executable.module.sites.all, entry.first_site
            try:
                for number in np.flatnonzero(status[FIRST_FLAG + first :][: len(sites)]):
                    with np.errstate(over=entry.on_overflow):
                        entry.executable.report(sites[number])
                if has_failed and failed - first in range(len(sites)):
                    entry.executable.report(sites[failed - first], *numbers)
            except Exception as error:
                if entry.has_returned:
                    raise QueuedTaskError(entry.journal.task, error) from None
                raise

    def complete(self, failed: int = 0) -> None:
        """Waits for the tasks, and notes the events of all but the last `failed`."""
        if not self.entries:
            return
        try:
            if self._held:
                self.wait()
        except DeviceFaultError as fault:
            self._give_up(fault)
            raise
        except Exception:
            self._forget()
            raise
        if done := self.entries[: len(self.entries) - failed]:
            self._note_events(done)
        self._forget()

    def _note_events(self, entries: list[Entry]) -> None:
        """Timing each task on the device would cost as much as launching it."""
        end = entries[-1].journal.now()
        first, detail = entries[0].start, _QUEUED * (len(entries) > 1)
        pace = (end - first) / sum([entry.expected for entry in entries])
        for entry in entries:
            last = end if entry is entries[-1] else first + pace * entry.expected
            journal = entry.journal
            journal.events.append(
                Event("task", journal.task, self.driver.id, first, last, 0, detail)
            )
            first = last

    def _forget(self) -> None:
        self.entries, self._sites = [], 0
        self.driver.unwaited.discard(self)

    def _void(self, entries: list[Entry]) -> None:
        """What kernels may have half written is void. Any older copy elsewhere still holds."""
        for entry in entries:
            for storage, _ in entry.written.values():
                storage.forget(self.driver.id)
            entry.written.clear()

    def withdraw(self) -> None:
        """After a fault while a task was being added. Those before it may well be sound."""
        unfinished = [entry for entry in self.entries if not entry.has_returned]
        self._void(unfinished)
        self.complete(failed=len(unfinished))

    def _give_up(self, fault: DeviceFaultError) -> None:
        entries = self.entries
        self._void(entries)
        self._forget()
        self._held.clear()
        self._earlier, self._may_have_news = 0, False
        self._status = self._mailbox = Buffer(None, 0)
        if any(entry.has_returned for entry in entries):
            raise DataLostError(fault.device, f" ({fault})") from None
