"""A device with a memory of its own, which runs kernels from a queue."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from tornado_py.core.graph import Choice
from tornado_py.core.hardware import DeviceInfo, Speeds
from tornado_py.devices.accelerator.backlog import Backlog, Entry
from tornado_py.devices.accelerator.driver import Driver
from tornado_py.devices.accelerator.generated import GeneratedCode
from tornado_py.devices.accelerator.kernels import kernel_texts
from tornado_py.devices.device import Device, ForeignSource
from tornado_py.devices.memory import DeviceFaultError, Journal, Use, borrowed, claim_for_host
from tornado_py.jit.pipeline import for_accelerator
from tornado_py.jit.program import Program


class Accelerator(Device):
    """Its `run` takes one use for each of the program's array slots."""

    def __init__(self, info: DeviceInfo, driver: Driver, capacity: int) -> None:
        super().__init__(info)
        self.driver = driver
        self.largest_buffer = self.capacity = capacity
        self._idle: list[Backlog] = []

    def fits(self, sizes: list[int]) -> bool:
        return max(sizes, default=0) < self.largest_buffer - 8 and sum(sizes) < self.capacity

    def source(self, program: Program) -> str:
        kernels = kernel_texts(for_accelerator(program), self.driver.dialect)
        return "\n".join(kernel.text for kernel in kernels)

    def build(self, program: Program, source: ForeignSource | None = None) -> Any:
        return GeneratedCode(program, self.driver)

    def lend_backlog(self) -> Backlog:
        try:
            return self._idle.pop()
        except IndexError:
            return Backlog(self.driver)

    def take_back(self, backlog: Backlog) -> None:
        """Completes it first."""
        try:
            backlog.complete()
        finally:
            if not backlog.entries:
                self._idle.append(backlog)

    def run(
        self, code: Any, args: tuple[Any, ...], uses: list[Use], choice: Choice, journal: Journal
    ) -> Any:
        backlog = self.lend_backlog()
        try:
            return self.submit(code, args, uses, journal, backlog)
        finally:
            self.take_back(backlog)

    def submit(
        self,
        code: Any,
        args: tuple[Any, ...],
        uses: list[Use],
        journal: Journal,
        backlog: Backlog,
        expected: float = 1,
        wait: bool = True,
    ) -> Any:
        """Adds a task to the backlog. Without `wait`, it may still be running afterwards."""
        code, on_device = code.fitted(uses), uses
        changed = []
        if code.on_host:
            on_host = [uses[slot] for slot in code.on_host]
            on_device = [use for slot, use in enumerate(uses) if slot not in code.on_host]
            changed = [(use.array, use.array.copy()) for use in on_host if use.written]
            if changed:  # nothing must be written after an earlier task has failed
                backlog.complete()
            claim_for_host(on_host, journal)
        lends = None in [use.storage for use in on_device]
        try:
            with borrowed(on_device, journal) if lends else nullcontext():
                self._make_current(on_device, journal)
                entry = backlog.begin(code.executable, journal, expected)
                must_wait = wait or lends or bool(changed) or entry.on_overflow == "raise"
                return self._carry_out(code, args, uses, backlog, entry, must_wait)
        except DeviceFaultError:
            for array, before in changed:  # so that the task can run again elsewhere
                array[...] = before
            backlog.withdraw()
            raise

    def _make_current(self, uses: list[Use], journal: Journal) -> None:
        is_foreign = False
        for use in uses:
            assert use.storage
            is_foreign |= use.storage.home is not None
            if self.id not in use.storage.fresh:
                use.storage.on(self.driver, journal)
        if is_foreign:
            self.driver.await_others()

    def _carry_out(
        self,
        code: Any,
        args: tuple[Any, ...],
        uses: list[Use],
        backlog: Backlog,
        entry: Entry,
        wait: bool,
    ) -> Any:
        try:
            result = code.run(args, uses, backlog, entry)
            if wait:
                backlog.complete()
            else:
                backlog.leave(entry)
        except DeviceFaultError:
            backlog.withdraw()
            raise
        except BaseException:
            backlog.complete(failed=1)  # a kernel's error came first, and takes its place
            raise
        finally:
            for storage, array in entry.written.values():
                storage.written(self.id, array)
        return result


def gpu_speeds(lanes: int, hertz: float, memory: float, launch_seconds: float) -> Speeds:
    return Speeds(lanes * hertz, hertz / 8, memory, launch_seconds, 1.0, 6e9, 4e-5)
