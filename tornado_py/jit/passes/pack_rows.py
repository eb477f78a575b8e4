"""Lets SIMD lanes take different rows that are each compared with many others.

In `for i: for j: for k: ... a[i, k] ... b[j, k]`, lanes over `i` would gather `a[i, k]` for every
`j`. A private copy of the row is gathered once, and the lanes' copies lie side by side.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import (
    LOCAL_ELEMENTS,
    ONE,
    Address,
    Block,
    Loop,
    LoopInfo,
    Node,
    Storage,
    Value,
    all_loops,
    constant,
    loops_in,
)
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.passes.vector_axis import cheapest_plan
from tornado_py.jit.program import Program

_FEWEST_ROWS, _FEWEST_USES = 64, 4
_GAIN = 0.9  # of the cost without copies


class _Row(NamedTuple):
    load: Node
    reuser: Loop  # each of its iterations reads the same row
    along: Loop
    steps: list[Node]  # that compute the indices within `reuser`


def pack_rows(program: Program, target: Target) -> Program:
    loops = all_loops(program.body)
    rows = {loop.node: found for loop in loops if (found := list(_rows(loop, program)))}
    return _Packer(program, target, rows).run() if rows else program


def _rows(loop: Loop, program: Program) -> Iterator[_Row]:
    if not loop.is_parallel:
        return
    written = loop.body.written()
    for reuser in loops_in(loop.body):
        for along in loops_in(reuser.body):
            if along.info.kind == "while" or any(map(loop.body.defines, along.node.args[:2])):
                continue
            for node in along.body.nodes:
                if node.op != "load" or loop.body.defines(node.args[0]):
                    continue
                steps, sources = _derivation(node, reuser.body)
                inner = {source for source in sources if reuser.body.defines(source)}
                changes = any(program.aliasing.may_alias(node.args[0], w) for w in written)
                if inner == {along.counter} and any(map(loop.body.defines, sources - inner)):
                    if not changes:
                        yield _Row(node, reuser, along, steps)


def _derivation(load: Node, block: Block) -> tuple[list[Node], set[Value]]:
    """The arithmetic under the block that leads to a load, and what that starts from."""
    steps: dict[Value, Node] = {}
    sources, pending = set(), list(load.args)
    while pending:
        value = pending.pop()
        if not (value.node and value.op in OPS and block.defines(value)):
            sources.add(value)
        elif value not in steps:
            steps[value] = value.node
            pending += value.args
    return [steps[value] for value in sorted(steps, key=lambda value: value.serial)], sources


class _Packer(Rewriter):
    def __init__(self, program: Program, target: Target, rows: dict[Node, list[_Row]]) -> None:
        super().__init__(program)
        self._target, self._rows = target, rows
        self._packing: list[_Row] = []
        self._copies: dict[Node, tuple[Value, Loop]] = {}  # by load

    @property
    def _room(self) -> Value:
        return constant(LOCAL_ELEMENTS // len(self._packing))

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if self._packing:
            for row in self._packing:
                if row.reuser.node is loop.node:
                    self._pack(row)
        elif loop.node in self._rows:
            return self._either_way(loop, args)
        return super().loop(loop, args)

    def _either_way(self, loop: Loop, args: list[Value]) -> list[Value]:
        b = self.b
        self._packing = self._rows[loop.node]
        pays = b.all(self._conditions(loop))
        if pays.const == 0:
            self._packing = []
            return super().loop(loop, args)
        scopes = b.branch(pays, True), b.branch(pays, False)
        for scope in scopes:
            with b.inside(scope):
                b.yields(self.copy_loop(loop, args, replace(loop.info, is_edge=not self._packing)))
            self._packing, self._copies = [], {}
        (cost, plan), (usual, _) = (cheapest_plan(s.block, self._target) for s in scopes)
        if cost < _GAIN * usual and scopes[0].block.nodes[-1] in plan:
            return b.join(pays, *scopes)
        return super().loop(loop, args)

    def _conditions(self, loop: Loop) -> Iterator[Value]:
        def trips(other: Loop) -> Value:
            return self.b.op("sub", self[other.stop], self[other.start])

        yield self.b.op("le", constant(_FEWEST_ROWS), trips(loop))
        for _, reuser, along, _ in self._packing:
            yield self.b.op("le", trips(along), self._room)
            if reuser.info.kind != "while" and not any(
                map(loop.body.defines, reuser.node.args[:2])
            ):
                yield self.b.op("le", constant(_FEWEST_USES), trips(reuser))

    def _place(self, load: Node) -> Address:
        copy, along = self._copies[load]
        position = self.b.op("sub", self[along.counter], self[along.start])
        return Address(copy, (position,), (ONE,), (self._room,))

    def _pack(self, row: _Row) -> None:
        b, along = self.b, row.along
        self._copies[row.load] = b.alloc(row.load.result.type, self._room, Storage.STACK), along
        with b.counting(self[along.stop], LoopInfo("internal"), self[along.start]) as counter:
            self.copies[along.counter] = counter
            for step in row.steps:
                self.visit(step)
            source = Address.of(row.load, self.each(row.load.args))
            # Checks stay where they are, and may never be reached.
            with b.provided(b.is_inside(source)):
                b.store(self._place(row.load), b.load(source))

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node in self._copies:
            return [self.b.load(self._place(node))]
        return super().node(node, args)
