"""A task specialised for one kind of arguments: its IR, and what that IR assumes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tornado_py.core.errors import Location
from tornado_py.jit.aliasing import Aliasing, written_roots
from tornado_py.jit.ir import Block, Value
from tornado_py.jit.types import Type

if TYPE_CHECKING:
    from tornado_py.jit.evaluate import Evaluator

NDArray = np.ndarray[Any, np.dtype[Any]]


@dataclass(frozen=True)
class Options:
    fastmath: bool = False
    boundscheck: bool = True
    precision: str = "exact"

    def __post_init__(self) -> None:
        if self.precision not in ("exact", "single"):
            raise ValueError(f'precision must be "exact" or "single", not {self.precision!r}')


@dataclass(frozen=True, eq=False)
class ScalarSlot:
    cls: type
    value: Value


@dataclass(frozen=True, eq=False)
class ArraySlot:
    """As an argument its values are parameters. Strides count elements."""

    name: str
    pointer: Value
    sizes: tuple[Value, ...]
    strides: tuple[Value, ...]

    @property
    def element(self) -> Type:
        assert self.pointer.type.element
        return self.pointer.type.element


@dataclass(frozen=True, eq=False)
class TupleSlot:
    cls: type
    items: tuple[Slot, ...]


@dataclass(frozen=True, eq=False)
class FixedSlot:
    """An object that is compiled in, such as None, a dtype or a function."""

    obj: object


Slot = ScalarSlot | ArraySlot | TupleSlot | FixedSlot
"""How an argument or a result maps to IR values."""

ABSENT = object()


@dataclass(frozen=True, eq=False)
class Binding:
    """A name that was looked up while compiling, in a dict or as an attribute."""

    owner: object
    name: str
    value: object  # or ABSENT

    def holds(self) -> bool:
        if isinstance(self.owner, dict):
            return self.owner.get(self.name, ABSENT) is self.value
        return getattr(self.owner, self.name, ABSENT) is self.value


@dataclass(eq=False)
class Program:
    """The ranges of the body's parameters are assumptions too, to be checked at each call."""

    name: str
    where: Location
    options: Options
    body: Block
    aliasing: Aliasing
    arguments: TupleSlot
    global_arrays: list[tuple[ArraySlot, NDArray]]
    bindings: list[Binding]
    result: Slot  # the body yields its values in order; for an array, a pointer and an offset first
    notes: list[tuple[Location, str]] = field(default_factory=list)
    # Hints from the call that it was made for, which only make later calls like it faster:
    host_arrays: frozenset[Value] = frozenset()  # small, and in the host's memory
    first_call: Evaluator | None = None

    @cached_property
    def written(self) -> set[Value]:
        """The arguments and allocations that may be written."""
        return written_roots(self.body)

    @cached_property
    def array_slots(self) -> list[ArraySlot]:
        """In the order of `arrays`."""

        def within(slot: Slot) -> list[ArraySlot]:
            if isinstance(slot, TupleSlot):
                return [array for item in slot.items for array in within(item)]
            return [slot] if isinstance(slot, ArraySlot) else []

        return within(self.arguments) + [slot for slot, _ in self.global_arrays]

    @property
    def returns_something(self) -> bool:
        return not (isinstance(self.result, FixedSlot) and self.result.obj is None)

    def leaves(self, args: tuple[Any, ...]) -> Iterator[tuple[Slot, Any]]:
        """Each thing other than a tuple that a call with these arguments can reach."""
        pending: list[tuple[Slot, Any]] = [(self.arguments, args)]
        while pending:
            slot, obj = pending.pop()
            if isinstance(slot, TupleSlot):
                pending += list(zip(slot.items, obj, strict=True))[::-1]
            else:
                yield slot, obj
        yield from self.global_arrays

    def arrays(self, args: tuple[Any, ...]) -> list[tuple[ArraySlot, NDArray]]:
        return [(slot, obj) for slot, obj in self.leaves(args) if isinstance(slot, ArraySlot)]
