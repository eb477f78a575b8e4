"""Carries what an iteration stores to the next one's load of it, as in `a[i] = a[i - 1] + x`.

Through memory, each iteration would wait several times as long.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tornado_py.jit.ir import WRITE_OPS, Access, Address, Loop, Node, Value, all_loops, loops_in
from tornado_py.jit.passes.neighbours import unwrapped
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.polynomial import polynomial
from tornado_py.jit.program import Program


def forward_stores(program: Program) -> Program:
    loops = all_loops(program.body)
    pairs = {loop.node: found for loop in loops if (found := dict(_pairs(loop, program)))}
    return _Forwarder(program, pairs).run() if pairs else program


def _pairs(loop: Loop, program: Program) -> Iterator[tuple[Node, Node]]:
    """Loads, each with the write that always has just filled its element."""
    if loop.is_parallel or any(loops_in(loop.body)):
        return
    nodes, aliasing = list(loop.body.walk()), program.aliasing
    writes = [node for node in nodes if node.op in WRITE_OPS]
    for write in writes:
        pointer = write.args[0]
        is_plain = write in loop.body.nodes and not (
            write.attr.atomic or loop.body.defines(pointer)
        )
        if is_plain and sum(aliasing.may_alias(pointer, other.args[0]) for other in writes) == 1:
            for load in nodes[: nodes.index(write)]:
                if load.op == "load" and _trails(Address.of(load), Address.of(write), loop):
                    yield load, write


def _trails(load: Address, write: Address, loop: Loop) -> bool:
    """Whether the load is where the write was one iteration before."""
    if replace(load, indices=()) != replace(write, indices=()):
        return False
    for ours, theirs in zip(load.indices, write.indices, strict=True):
        index = polynomial(unwrapped(ours))
        line = index.split(loop.counter)
        if not line or any(loop.body.defines(s) for part in line for s in part.symbols()):
            return False
        if index + line[0] != polynomial(unwrapped(theirs)):
            return False
    return not any(map(loop.body.defines, load.strides + load.sizes))


class _Forwarder(Rewriter):
    def __init__(self, program: Program, pairs: dict[Node, dict[Node, Node]]) -> None:
        super().__init__(program)
        self._pairs = pairs
        self._writes: dict[Node, Node] = {}  # by load, in the loop that is being copied

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        b, self._writes = self.b, self._pairs.get(loop.node, {})
        self.copies[loop.counter] = args[0]
        for load, write in self._writes.items():
            old = Address.of(load)
            sizes = self.each(old.sizes)
            first = (b.evaluate(polynomial(unwrapped(i)), self.__getitem__) for i in old.indices)
            indices = (b.op("wrap", *axis) for axis in zip(first, sizes, strict=True))
            place = self[old.pointer], (*indices,), (*self.each(old.strides),), (*sizes,)
            self.state[write] = b.load_early(Address(*place))
        results = super().loop(loop, args)
        self.state, self._writes = {}, {}
        return results

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node in self._writes:
            return [self.state[self._writes[node]]]
        if node not in self.state:
            return super().node(node, args)
        b, address, value = self.b, Address.of(node, args), args[-1]
        if node.op == "update":
            value = b.op(node.attr.op, b.load(address), value)
        b.store(address, value, Access())
        self.state[node] = value
        return []
