"""Python functions as compiled code: one version for each kind of arguments, built per device."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np

from tornado_py.core.errors import TornadoError
from tornado_py.core.graph import Choice, Node, Work
from tornado_py.core.power import Demand, Settings
from tornado_py.devices.cpu.entry import make_entry
from tornado_py.devices.device import Device, ForeignSource
from tornado_py.devices.memory import SMALL_BYTES, Journal, Use, address_of
from tornado_py.jit import cache
from tornado_py.jit.evaluate import Evaluator
from tornado_py.jit.passes.split import Division, Splitter
from tornado_py.jit.pipeline import analyse, compiling
from tornado_py.jit.program import ArraySlot, NDArray, Options, Program
from tornado_py.runtime.arguments import Arguments
from tornado_py.runtime.jobs import Code, Job

_MOST_VERSIONS = 64  # of one function, which a new lambda for each call would go past
_REMEMBERED_SIZES = 64


class Version(Code):
    """A function's program for one kind of arguments."""

    def __init__(self, program: Program, key: str, source: ForeignSource | None = None) -> None:
        self.program, self.key, self.source = program, key, source
        self._check = make_entry(program)
        self._built: dict[tuple[object, bool], Any] = {}
        self._refusals: dict[Device, str] = {}
        self._sizes: dict[Hashable, tuple[Work, bool]] = {}
        self._scalars_matter = False  # to the work or the division
        self._foreign: dict[ForeignSource, Version] = {}
        self.written = [slot.pointer in program.written for slot in program.array_slots]
        self.returns = program.returns_something
        items = program.arguments.items
        self._positions = [k for k, item in enumerate(items) if isinstance(item, ArraySlot)]

    def arrays(self, args: tuple[Any, ...]) -> list[NDArray]:
        """In the order of the program's slots."""
        if len(self._positions) == len(self.written):  # none is in a tuple or a global
            return [args[k] for k in self._positions]
        return [array for _, array in self.program.arrays(args)]

    def accepts(self, args: tuple[Any, ...]) -> bool:
        return self._check(args, None, 0) is None

    def with_source(self, source: ForeignSource) -> Version:
        if source not in self._foreign:
            self._foreign[source] = Version(self.program, cache.key(source.text)[:16], source)
        return self._foreign[source]

    @cached_property
    def splitter(self) -> Splitter:
        with compiling(self.program.name):
            return Splitter(self.program)

    def obstacle(self, device: Device) -> str:
        if self.source:
            return (
                ""
                if not self.program.returns_something
                else "an OpenCL C variant cannot return a value"
            )
        if device not in self._refusals:
            with compiling(self.program.name):
                self._refusals[device] = device.refusal(self.program)
        return self._refusals[device]

    def predict(self, device: Device, node: Node, settings: Settings) -> Demand | None:
        return device.predict(self.program, node, settings)

    def is_ready(self, device: Device) -> bool:
        return (device.code_key, False) in self._built

    def prepare(self, device: Device, ranged: bool = False) -> None:
        self.built(device, Journal(), ranged)

    def built(self, device: Device, journal: Journal, ranged: bool = False) -> Any:
        key = device.code_key, ranged
        if key not in self._built:
            with compiling(self.program.name), journal.timing("compile", device.id):
                if key not in self._built:
                    program = self.splitter.ranged() if ranged else self.program
                    self._built[key] = device.build(program, self.source)
        return self._built[key]

    def measure(self, args: tuple[Any, ...]) -> tuple[Work, bool]:
        """A call's work, and whether it is likely to be divisible."""
        sizes = (
            *[array.shape for array in self.arrays(args)],
            *(_numbers(args) if self._scalars_matter else ()),
        )
        found = self._sizes.get(sizes)
        if found is None:
            evaluator = Evaluator(self.program, args)
            with compiling(self.program.name):
                found = (
                    replace(evaluator.work(), arguments=(self.program, evaluator)),
                    not self.source and self.splitter.divide(evaluator) is not None,
                )
            if evaluator.used_scalars and not self._scalars_matter:
                self._scalars_matter = True
                self._sizes.clear()
                sizes = (*sizes, *_numbers(args))
            if len(self._sizes) >= _REMEMBERED_SIZES:
                self._sizes.clear()
            self._sizes[sizes] = found
        return found


def _numbers(args: tuple[Any, ...]) -> list[Any]:
    found = []
    for arg in args:
        if isinstance(arg, int | float | np.number):
            found.append(arg)
        elif isinstance(arg, tuple):
            found += _numbers(arg)
    return found


class Kernel:
    def __init__(self, function: FunctionType, options: Options) -> None:
        self.function, self.options = function, options
        self._versions: list[Version] = []  # replaced, never changed, since threads share it

    def version(self, arguments: Arguments) -> Version:
        args = arguments.values
        if found := self._find(args):
            return found
        name = self.function.__name__
        with compiling(name):
            if found := self._find(args):
                return found
            program = analyse(self.function, args, self.options)
            _require_writable(program, args)
            program.first_call = Evaluator(program, args)
            program.host_arrays = frozenset(
                slot.pointer
                for slot, array in program.arrays(args)
                if array.nbytes <= SMALL_BYTES and not arguments.is_managed(array)
            )
            code = self.function.__code__
            types = [value.type.name for value in program.body.params]
            version = Version(
                program, f"{name}-{cache.key(code.co_code.hex(), *code.co_names, *types)[:12]}"
            )
            if not version.accepts(args):
                raise TornadoError(
                    f"the arguments or globals of `{name}` changed while it was compiled"
                )
            current = [v for v in self._versions if all(b.holds() for b in v.program.bindings)]
            self._versions = [*current[1 - _MOST_VERSIONS :], version]
        return version

    def _find(self, args: tuple[Any, ...]) -> Version | None:
        for version in self._versions:
            if version.accepts(args):
                return version
        return None


def _require_writable(program: Program, args: tuple[Any, ...]) -> None:
    for slot, array in program.arrays(args):
        if slot.pointer in program.written and not array.flags.writeable:
            raise ValueError(f"task `{program.name}` writes to `{slot.name}`, which is read-only")


class CompiledJob(Job):
    def __init__(self, version: Version, arguments: Arguments) -> None:
        self.code = self.version = version
        self.arguments = arguments
        self.returns = version.returns
        self.slot_uses = list(map(arguments.use, version.arrays(arguments.values), version.written))

    def measure(self) -> tuple[Work, bool]:
        return self.version.measure(self.arguments.values)

    @cached_property
    def division(self) -> Division | None:  # type: ignore[override]
        return self.version.splitter.divide(Evaluator(self.version.program, self.arguments.values))

    @property
    def indivisible(self) -> str:  # type: ignore[override]
        return self.version.splitter.obstacle or "its iterations do not write separate slabs"

    def is_current(self) -> bool:
        return self.version.accepts(self.arguments.values)

    def run(self, device: Device, choice: Choice, journal: Journal) -> Any:
        code = self.version.built(device, journal)
        return device.run(code, self.arguments.values, self.slot_uses, choice, journal)

    def part_uses(self, first: int, last: int) -> list[Use]:
        assert self.division
        # Devices tell arrays by their addresses, so those that start together must move together.
        starts = Counter(address_of(use.array) for use in self.slot_uses)
        uses = []
        for slot, use in zip(self.version.program.array_slots, self.slot_uses, strict=True):
            window = self.division.windows.get(slot.pointer)
            if window and (use.written or starts[address_of(use.array)] == 1):
                uses.append(
                    Use(
                        use.array[window.index(first, last)],
                        use.written,
                        None,
                        address_of(use.array),
                    )
                )
            else:
                uses.append(Use(use.array, False, use.storage))
        return uses

    def run_part(
        self, device: Device, choice: Choice, journal: Journal, first: int, last: int
    ) -> None:
        code = self.version.built(device, journal, ranged=True)
        device.run(
            code,
            (*self.arguments.values, first, last),
            self.part_uses(first, last),
            choice,
            journal,
        )
