"""Runs a program whose host part is machine code that asks for each kernel in turn."""

from __future__ import annotations

import ctypes
import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tornado_py.devices.accelerator.backlog import Backlog, Entry
from tornado_py.devices.accelerator.driver import Driver
from tornado_py.devices.accelerator.kernels import Kernel, Launch, usual_layout
from tornado_py.devices.executable import Executable, Host
from tornado_py.devices.memory import SMALL_BYTES, Storage, Use, address_of
from tornado_py.jit.ir import Block, Value
from tornado_py.jit.pipeline import compiling, for_accelerator
from tornado_py.jit.program import NDArray, Program

_WORTH_A_WAIT = 2**24  # bytes of a scratch array that queued kernels keep alive
_LONGEST_SCRIPT = 64  # launches
_Step = tuple[Kernel, Launch, list[Storage], bytes]


class GeneratedCode:
    def __init__(self, program: Program, driver: Driver) -> None:
        self._program, self._driver = program, driver
        divided = for_accelerator(program)
        self.executable = Executable(divided)
        module, slots = self.executable.module, divided.array_slots
        self.on_host = [k for k, slot in enumerate(slots) if slot.pointer in divided.host_arrays]
        """The slots whose arrays the host part uses where they are."""
        self.kernels = {
            number: Kernel(request.node, divided, module.sites, driver)
            for number, request in enumerate(module.requests)
            if request.node.op == "offload"
        }
        on_device = Block(nodes=[kernel.node for kernel in self.kernels.values()])
        host_part = set(divided.body.walk()).difference(on_device.walk())
        self.is_foreseeable = not (
            self.on_host
            or divided.returns_something
            or any(kernel.results for kernel in self.kernels.values())
            or any(n.op == "alloc" or (n.op == "check" and n.attr.is_warning) for n in host_part)
        )
        """Whether the host part does nothing but launch what follows from the arguments."""
        for kernel in self.kernels.values():
            if not kernel.node.attr.is_rare:
                self._compile_for_the_first_call(kernel)

    def _compile_for_the_first_call(self, kernel: Kernel) -> None:
        call = self._program.first_call
        numbers = [call.value(arg) if call else None for arg in kernel.node.args]
        if None in numbers:
            kernel.built(usual_layout(kernel.node))
        else:
            targets = tuple(self._first_bytes(pointer) for pointer in kernel.targets)
            kernel.launch(targets, *map(int, numbers))  # type: ignore[arg-type]

    def _first_bytes(self, pointer: Value) -> int:
        call = self._program.first_call
        shapes = {slot.pointer: slot.sizes for slot in self._program.array_slots}
        assert call and pointer.type.element
        sizes = (int(call.value(size) or 0) for size in shapes.get(pointer, pointer.args[:1]))
        return math.prod(sizes) * pointer.type.element.dtype.itemsize

    def fitted(self, uses: list[Use]) -> GeneratedCode:
        """Itself, unless an array that it would use on the host is better off on the device."""
        for slot in self.on_host:
            storage = uses[slot].storage
            elsewhere = storage and (storage.lasts or not storage.is_on_host)
            is_shared = storage and sum(use.storage is storage for use in uses) > 1
            if elsewhere or is_shared or uses[slot].array.nbytes > SMALL_BYTES:
                return self._all_on_the_device
        return self

    @cached_property
    def _all_on_the_device(self) -> GeneratedCode:
        with compiling(self._program.name):
            return GeneratedCode(replace(self._program, host_arrays=frozenset()), self._driver)

    def run(self, args: tuple[Any, ...], uses: list[Use], backlog: Backlog, entry: Entry) -> Any:
        return self.executable.run(args, _Launcher(self, uses, backlog, entry))


class Script:
    """Code for arguments that never change. It notes its launches, and then just repeats them."""

    on_host = ()  # or the code would not be foreseeable

    def __init__(self, code: GeneratedCode) -> None:
        self._code, self.executable = code, code.executable
        self._steps: list[_Step] | None = None
        self._written: dict[int, tuple[Storage, NDArray]] = {}

    def fitted(self, uses: list[Use]) -> Script | GeneratedCode:
        if self._steps is not None:
            return self
        code = self._code.fitted(uses)
        if not (code.is_foreseeable and all(use.storage and use.storage.lasts for use in uses)):
            return code
        self._code, self.executable = code, code.executable
        return self

    def run(self, args: tuple[Any, ...], uses: list[Use], backlog: Backlog, entry: Entry) -> None:
        if self._steps is None:
            steps: list[_Step] = []
            self.executable.run(args, _Launcher(self._code, uses, backlog, entry, steps))
            if len(steps) < _LONGEST_SCRIPT:
                self._steps, self._written = steps, entry.written.copy()
            return
        driver, journal = backlog.driver, entry.journal
        entry.written.update(self._written)
        for kernel, launch, storages, words in self._steps:
            backlog.launch(kernel, launch, [one.on(driver, journal) for one in storages], words)


class _Launcher(Host):
    def __init__(
        self,
        code: GeneratedCode,
        uses: list[Use],
        backlog: Backlog,
        entry: Entry,
        steps: list[_Step] | None = None,
    ) -> None:
        self._steps = steps
        super().__init__(code.executable, entry.journal)
        self._kernels, self._uses, self._backlog = code.kernels, uses, backlog
        self._written = entry.written
        self._scratch: dict[int, Use] = {}  # by address

    def release(self, address: int) -> None:
        super().release(address)
        if self._scratch.pop(address).array.nbytes >= _WORTH_A_WAIT:
            self._backlog.wait()

    def collect(self, address: int) -> None:
        super().collect(address)
        storage = self._scratch[address].storage
        assert storage
        self._backlog.wait()
        storage.to_host(self.journal)

    def serve(self, number: int, words: ctypes.Array[ctypes.c_int64]) -> None:
        kernel = self._kernels.get(number)
        if kernel is None:
            super().serve(number, words)
            array = self.allocations[words[0]][1]
            self._scratch[words[0]] = Use(array, True, Storage([array], blank=True))
            return
        driver, journal, storages, buffers = self._backlog.driver, self.journal, [], []
        written, targets = [], tuple[int, ...]()
        for word, slot, itemsize, writes in kernel.pointers:
            address = words[word]
            uses = self._starting_at(address) if slot is None else (self._uses[slot],)
            storage = uses[0].storage
            assert storage
            storages.append(storage)
            buffers.append(storage.on(driver, journal))
            words[word] = (address - storage.base) // itemsize
            if word in kernel.target_words:
                targets += (_dense_bytes(uses),)
            if writes and address in self._scratch:
                storage.written(driver.id, uses[0].array)
            elif writes:
                written += [(id(use), (storage, use.array)) for use in uses if use.written]
        launch = kernel.launch(targets, words[0] & 1, *words[1 : kernel.arguments])
        if launch is None:
            return
        given = bytes(words)[: kernel.size]
        if self._steps is not None and len(self._steps) < _LONGEST_SCRIPT:
            self._steps.append((kernel, launch, storages, given))
        self._written.update(written)
        if results := self._backlog.launch(kernel, launch, buffers, given):
            ctypes.memmove(words, results, len(results))

    def _starting_at(self, address: int) -> tuple[Use, ...]:
        """For a pointer that the program has allocated or chosen."""
        if address in self._scratch:
            return (self._scratch[address],)
        return self._arguments.get(address) or (Use(np.empty(0), False, Storage([np.empty(0)])),)

    @cached_property
    def _arguments(self) -> dict[int, tuple[Use, ...]]:
        found: dict[int, tuple[Use, ...]] = {}
        for use in sorted(self._uses, key=lambda use: not use.array.size):
            if use.storage:
                address = address_of(use.array) if use.address is None else use.address
                found[address] = (*found.get(address, ()), use)
        return found


def _dense_bytes(uses: tuple[Use, ...]) -> int:
    """Zero unless a pointer's offsets all lie within that many bytes after it."""
    use, *others = uses
    return use.array.nbytes * (use.array.flags.forc and use.address is None and not others)
