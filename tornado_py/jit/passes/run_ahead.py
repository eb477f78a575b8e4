"""Gives SIMD lanes the part of an ordered loop that does not depend on earlier iterations.

For each batch of iterations, one loop does that part and keeps its results. A second does the rest
in order: the test against a z-buffer, say, or the append to a list.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Address,
    Block,
    Loop,
    LoopInfo,
    Node,
    Storage,
    Value,
    constant,
    undefined,
)
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.batches import Batches, batch_if_cheaper, ordered_loops
from tornado_py.jit.passes.costs import LONG_LOOP, likely_trips, node_cost
from tornado_py.jit.passes.dependence import Dependences, Verdict
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program
from tornado_py.jit.types import I32, I64, Type

_BATCH = constant(LONG_LOOP)
_MOST_KEPT = 12  # values for each iteration, so that a batch's stay in the first-level cache
_LEAST_SAVED = 12  # cost, which must pay for writing them


def run_ahead(program: Program, target: Target) -> Program:
    parts = {loop.node: _Parts(loop, program) for loop in ordered_loops(program.body)}
    parts = {node: found for node, found in parts.items() if found.is_promising}
    return batch_if_cheaper(program, target, parts, lambda *args: _Splitter(*args).run())


def _keeps_apart(loop: Loop, program: Program) -> bool:
    return Dependences(program, loop, set()).verdict() == Verdict()


class _Parts:
    """Which nodes of a loop can run ahead, and which of their results the others need."""

    def __init__(self, loop: Loop, program: Program) -> None:
        self.loop, self._aliasing = loop, program.aliasing
        # If iterations keep to their own elements, a load has to wait only for its own stores.
        self._written = set() if _keeps_apart(loop, program) else set(loop.body.written())
        self._ordered = set(loop.carried)
        self._is_unchecked = False  # a check has stayed behind, which later nodes may rely on
        self._cheap = {loop.counter}  # computed again rather than kept
        self.ahead: set[Node] = set()
        self.unchecked: set[Node] = set()  # those in and under them that follow such a check
        self.shared: set[Node] = set()  # cheap ones, and branches with nodes of both kinds
        self.blocks: set[Block] = set()  # whose nodes have been sorted
        self._sort(loop.body)
        self.kept = [
            value
            for value in dict.fromkeys(self._needed(loop.body))
            if loop.body.defines(value) and value not in self._ordered | self._cheap
        ]

    @property
    def is_promising(self) -> bool:
        saved = sum(
            node_cost(node) * (LONG_LOOP if node.op == "loop" else 1) for node in self.ahead
        )
        return saved >= _LEAST_SAVED and 0 < len(self.kept) <= _MOST_KEPT

    def _is_free(self, node: Node) -> bool:
        whole = Block(nodes=[node])
        return self._ordered.isdisjoint(whole.uses()) and all(map(self._is_pure, whole.walk()))

    def _is_pure(self, node: Node) -> bool:
        if node.op == "load":
            return not any(self._aliasing.may_alias(node.args[0], w) for w in self._written)
        if node.op in ("check", "loop") and self._is_unchecked:
            return False
        is_known = node.op in OPS or node.op in ("check", "if", "loop")
        return is_known and all(result.type.kind != "p" for result in node.results)

    def _sort(self, block: Block) -> None:
        self.blocks.add(block)
        for node in block.nodes:
            if node.op in ("add", "sub", "mul") and node.result.type is I64:
                if all(arg in self._cheap or not self.loop.body.defines(arg) for arg in node.args):
                    self._cheap.add(node.result)
                    self.shared.add(node)
                    continue
            if self._is_free(node):
                self.ahead.add(node)
                self.unchecked.update(Block(nodes=[node]).walk() if self._is_unchecked else ())
                continue
            self._ordered.update(node.results)
            if node.op == "if" and node.args[0] not in self._ordered:
                self.shared.add(node)
                for branch in node.blocks:
                    self._sort(branch)
            else:
                self._written.update(Block(nodes=[node]).written())
                for inner in Block(nodes=[node]).walk():
                    self._is_unchecked |= inner.op == "check"
                    self._ordered.update(inner.results, *(part.params for part in inner.blocks))

    def _needed(self, block: Block) -> Iterator[Value]:
        yield from block.yields
        for node in block.nodes:
            if node in self.shared:
                yield from node.args
                for branch in node.blocks:
                    yield from self._needed(branch)
            elif node not in self.ahead:
                yield from Block(nodes=[node]).uses()


def _kept_type(value: Value) -> Type:
    return I32 if value.type is I64 and I32.holds(value.range) else value.type


class _Splitter(Rewriter):
    def __init__(self, program: Program, parts: dict[Node, _Parts]) -> None:
        super().__init__(program)
        self._all_parts = parts
        self._parts: _Parts | None = None  # of the loop that is being split
        self._lists: dict[Value, Value] = {}  # of each kept value
        self._first = ZERO
        self._is_ahead = False

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if self._parts or loop.node not in self._all_parts:
            return super().loop(loop, args)
        b, (start, stop, _, *initial) = self.b, args
        self._parts = self._all_parts[loop.node]
        batches, ranges = Batches(b, start, stop, _BATCH), [v.range for v in loop.carried]
        scope = b.open_loop(ZERO, batches.count, initial, ranges, self.written(loop))
        with b.inside(scope):
            number, *carried = scope.block.params
            self._first, end = batches.limits(number)
            self._lists = {
                v: b.alloc(_kept_type(v), _BATCH, Storage.STACK) for v in self._parts.kept
            }
            self._fill_lists(loop, end)
            b.yields([FALSE, *self.copy_loop(loop, [self._first, end, FALSE, *carried], loop.info)])
        self._parts = None
        return b.close_loop(
            scope, LoopInfo("internal", expected_trips=math.ceil(likely_trips(loop) / LONG_LOOP))
        )

    def _place(self, value: Value, position: Value) -> Address:
        return Address(self._lists[value], (position,), (ONE,), (_BATCH,))

    def _fill_lists(self, loop: Loop, end: Value) -> None:
        b, trips = self.b, int(likely_trips(loop))
        scope = b.open_loop(ZERO, b.op("min", b.op("sub", end, self._first), _BATCH), written=[])
        (position,) = scope.block.params
        self.state = {value: undefined(value.type) for value in self._lists}
        self._is_ahead = True
        with b.inside(scope):
            self.copies[loop.counter] = counter = b.add(self._first, position)
            b.facts.restrict(counter, loop.counter.range)
            b.facts.assume(b.op("lt", counter, self[loop.stop]), True)
            self.block(loop.body)
            for value in self._lists:
                b.store(self._place(value, position), b.cast(self.state[value], _kept_type(value)))
            b.yields([FALSE])
        self._is_ahead, self.state, b.where = False, {}, loop.node.where
        b.close_loop(scope, replace(loop.info, proven=True, expected_trips=trips), TRUE)

    def block(self, block: Block) -> list[Value]:
        if not self._parts or block not in self._parts.blocks:
            return super().block(block)
        for node in block.nodes:
            (self._visit_ahead if self._is_ahead else self._visit_in_order)(node, self._parts)
        if self._is_ahead:
            return [undefined(value.type) for value in block.yields]
        return self.each(block.yields)

    def _visit_ahead(self, node: Node, parts: _Parts) -> None:
        if node in parts.shared:
            self.visit(node)
        elif node in parts.ahead:
            found, self.state = self.state, {}  # which its own loops need not carry
            self.visit(node)
            self.state = found | {v: self[v] for v in node.results if v in found}

    def _visit_in_order(self, node: Node, parts: _Parts) -> None:
        if node not in parts.ahead:
            return self.visit(node)
        for value in filter(self._lists.__contains__, node.results):
            place = self._place(value, self.b.op("sub", self[parts.loop.counter], self._first))
            self.copies[value] = self.b.cast(self.b.load(place), value.type)

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node.op == "load" and self._parts and node in self._parts.unchecked:
            return [self.b.load_early(Address.of(node, args))]
        return super().node(node, args)
