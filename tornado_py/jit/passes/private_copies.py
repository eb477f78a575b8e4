"""Gives each block of a threaded loop its own copy of a small array that iterations update."""

from __future__ import annotations

from tornado_py.jit.builder import Builder
from tornado_py.jit.ir import (
    MEMORY_OPS,
    ONE,
    ZERO,
    Access,
    Address,
    Loop,
    LoopInfo,
    Node,
    Storage,
    Value,
    constant,
)
from tornado_py.jit.passes.reductions import identity

MOST_ELEMENTS = 4096
_MOST_ARRAYS = 8
_INTERNAL = LoopInfo("internal")


def shared_arrays(loop: Loop) -> list[Node] | None:
    """An update of each array that iterations share, if copies could replace them all."""
    accesses = [node for node in loop.body.walk() if node.op in MEMORY_OPS]
    shared = {n.args[0]: n for n in accesses if n.attr.atomic and not loop.body.defines(n.args[0])}
    alike = all(
        node.attr.op == shared[node.args[0]].attr.op for node in accesses if node.args[0] in shared
    )
    return list(shared.values()) if alike and len(shared) <= _MOST_ARRAYS else None


def element_count(b: Builder, sizes: tuple[Value, ...]) -> Value:
    """Exact up to just beyond the limit."""
    count = ONE
    for size in sizes:
        limit = constant(MOST_ELEMENTS + 1)
        count = b.op("min", b.mul(count, b.op("min", size, limit)), limit)
    return count


class PrivateCopy:
    """Stands for the array within one block, if `is_used`. Otherwise there is only one block."""

    def __init__(self, b: Builder, array: Address, op: str, is_used: Value) -> None:
        self._b, self._array, self._op, self._is_used = b, array, op, is_used
        own = b.alloc(array.element, constant(MOST_ELEMENTS), Storage.STACK)
        packed = (element_count(b, array.sizes[axis + 1 :]) for axis in range(len(array.sizes)))
        self._copy = Address(own, (), tuple(packed), array.sizes)
        self.pointer = b.select(is_used, own, array.pointer)
        self.strides = tuple(
            b.select(is_used, *pair) for pair in zip(self._copy.strides, array.strides, strict=True)
        )
        count = b.select(is_used, element_count(b, array.sizes), ZERO)
        with b.counting(count, _INTERNAL) as index:
            b.store(Address(own, (index,), (ONE,), (count,)), identity(op, array.element))

    def merge(self) -> None:
        with self._b.provided(self._is_used):
            self._merge(())

    def _merge(self, indices: tuple[Value, ...]) -> None:
        b, array, copy = self._b, self._array, self._copy
        if len(indices) < len(array.sizes):
            with b.counting(array.sizes[len(indices)], _INTERNAL) as index:
                self._merge((*indices, index))
            return
        value = b.load(Address(copy.pointer, indices, copy.strides, copy.sizes))
        with b.provided(b.op("ne", value, identity(self._op, value.type))):
            b.store(
                Address(array.pointer, indices, array.strides, array.sizes),
                value,
                Access(self._op, atomic=True),
            )
