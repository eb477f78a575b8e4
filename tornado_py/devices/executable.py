"""A program that is ready to run, and the reading of what it leaves in its frame."""

from __future__ import annotations

import ctypes
import struct
import warnings
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any

import numpy as np

from tornado_py.core.errors import TornadoError
from tornado_py.devices.cpu.entry import make_entry
from tornado_py.devices.cpu.native import native_code
from tornado_py.devices.memory import Journal, address_of, view_at
from tornado_py.jit.codegen import frame
from tornado_py.jit.codegen.llvm_module import TaskModule
from tornado_py.jit.codegen.machine_code import MachineCode
from tornado_py.jit.codegen.target import host_target
from tornado_py.jit.ir import Site
from tornado_py.jit.ops import TWIN_LIMIT
from tornado_py.jit.program import ArraySlot, NDArray, Program, ScalarSlot, Slot, TupleSlot

_HEADER = struct.Struct(f"={frame.WARNED + 1}q")
_LARGEST_SPARE = 2**25  # bytes
_warning_registries: dict[str, dict[Any, Any]] = defaultdict(dict)


class Host:
    """Serves the requests of one run. This one allocates arrays in the host's memory."""

    def __init__(self, executable: Executable, journal: Journal) -> None:
        self.journal = journal
        self._requests, self._spares = executable.module.requests, executable.spares
        self._returned: set[int] = set()
        self.allocations: dict[int, tuple[int, NDArray]] = {}  # by address, with their request

    def __call__(self, number: int, address: int) -> None:
        if self.journal.cancelled.is_set():
            raise CancelledError
        if number == frame.POLL:
            return
        request = self._requests[number]
        words = (ctypes.c_int64 * max(len(request.inputs), len(request.node.results))).from_address(
            address
        )
        self.serve(number, words)

    def serve(self, number: int, words: ctypes.Array[ctypes.c_int64]) -> None:
        element = self._requests[number].node.result.type.element
        assert element
        count, *in_use = words
        for address, (origin, _) in list(self.allocations.items()):
            if origin == number and address not in in_use:
                self.release(address)
        array = self._spares.pop(number, None)
        if array is None or len(array) != max(count, 1):
            array = np.empty(max(count, 1), element.dtype)
        words[0] = address_of(array)
        self.allocations[words[0]] = number, array

    def release(self, address: int) -> None:
        number, array = self.allocations.pop(address)
        if array.nbytes <= _LARGEST_SPARE and address not in self._returned:
            self._spares[number] = array

    def collect(self, address: int) -> None:
        """Makes an array that is being returned readable on the host."""
        self._returned.add(address)


class Executable:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.module = TaskModule(program, host_target())
        native_code()
        code = MachineCode(self.module.text())
        self.enter = make_entry(program, code.address("main"), bool(self.module.requests), code)
        # For a call that was bound earlier, and so keeps the globals that it had then.
        self._enter_bound = make_entry(
            replace(program, bindings=[]), code.address("main"), owner=code
        )
        self.spares: dict[int, NDArray] = {}  # scratch arrays, since fresh pages are slow to touch
        self._results = frame.word_layout([value.type for value in program.body.yields])

    def run(self, args: tuple[Any, ...], host: Host, pool: int = 0) -> Any:
        outcome = self._enter_bound(args, host, pool)
        if outcome is NotImplemented:
            raise TornadoError(f"the arguments of `{self.program.name}` changed during its call")
        return self._conclude(outcome, args, host)

    def attempt(self, args: tuple[Any, ...], pool: int) -> Any:
        """Runs in the host's memory. NotImplemented if the arguments or globals do not fit."""
        host = Host(self, Journal()) if self.module.requests else None
        outcome = self.enter(args, host, pool)
        if outcome is NotImplemented or not (outcome or host):
            return outcome
        return self._conclude(outcome, args, host)

    def _conclude(self, outcome: bytes | None, args: tuple[Any, ...], host: Host | None) -> Any:
        result = None if outcome is None else self.read(outcome, args, host)
        if host:
            for address in list(host.allocations):
                host.release(address)
        return result

    def read(self, words: bytes, args: tuple[Any, ...], host: Host | None) -> Any:
        sites = self.module.sites
        status, first, second, warned = _HEADER.unpack_from(words)
        for number, site in enumerate(sites.warnings if warned else (), sites.first_warning):
            if words[number * frame.WORD]:
                self.report(site)
        if status:
            self.report(sites.all[status - 1], first, second)
        values = iter(self._results.unpack_from(words, sites.first_result * frame.WORD))
        return self._assemble(self.program.result, values, args, host)

    def report(self, site: Site, *numbers: int) -> None:
        """Raises the site's error or gives its warning."""
        assert site.error
        if site.is_warning:
            mode, where = np.geterr()["over"], site.where
            if mode == "raise":
                raise FloatingPointError(f"{site.message}\n  {where}")
            if mode != "ignore":
                registry = _warning_registries[where.file]
                warnings.warn_explicit(
                    site.message, RuntimeWarning, where.file, where.line, registry=registry
                )
            return
        # An integer made from a float is clamped near this limit before it gets here.
        shown = [f"{n} or beyond" if abs(abs(n) - TWIN_LIMIT) < 1024 else n for n in numbers]
        message, place = (
            site.message.format(*shown),
            f"in task `{self.program.name}`\n  {site.where}",
        )
        if not site.verbatim:
            raise site.error(f"{message}, {place}")
        error = site.error(message) if message else site.error()
        error.__notes__ = [f"Raised {place}"]  # type: ignore[attr-defined, unused-ignore]
        raise error

    def _assemble(
        self, slot: Slot, values: Iterator[Any], args: tuple[Any, ...], host: Host | None
    ) -> Any:
        if isinstance(slot, ScalarSlot):
            return slot.cls(next(values))
        if isinstance(slot, TupleSlot):
            items = [self._assemble(item, values, args, host) for item in slot.items]
            return slot.cls(items) if slot.cls in (tuple, list) else slot.cls(*items)
        if not isinstance(slot, ArraySlot):
            return slot.obj
        dtype = slot.element.dtype
        base, offset = next(values), next(values)
        shape = tuple(next(values) for _ in slot.sizes)
        strides = tuple(next(values) * dtype.itemsize for _ in slot.strides)
        if host and base in host.allocations:
            host.collect(base)
            memory = host.allocations[base][1]
            return np.ndarray(shape, dtype, memory, offset * dtype.itemsize * all(shape), strides)
        owners = [array for _, array in self.program.arrays(args) if address_of(array) == base]
        for owner in owners:
            same_steps = all(
                n < 2 or a == b for n, a, b in zip(shape, strides, owner.strides, strict=False)
            )
            if not offset and (owner.shape, owner.dtype) == (shape, dtype) and same_steps:
                return owner
        view = view_at(
            base + offset * dtype.itemsize,
            owners[0],
            owners,
            typestr=dtype.str,
            shape=shape,
            strides=strides,
        )
        if not all(owner.flags.writeable for owner in owners):
            view.flags.writeable = False
        return view
