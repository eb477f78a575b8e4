"""Chooses which loop of each nest runs in SIMD lanes, and in how many."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from functools import lru_cache

from tornado_py.jit.codegen.target import Target
from tornado_py.jit.codegen.widths import storage_type
from tornado_py.jit.ir import (
    MEMORY_OPS,
    Address,
    Block,
    Loop,
    LoopInfo,
    Node,
    Storage,
    Value,
    loops_in,
)
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.costs import likely_most_trips, likely_trips, loops_around, node_cost
from tornado_py.jit.passes.interior import Interior
from tornado_py.jit.passes.lanes import Lanes
from tornado_py.jit.passes.neighbours import (
    LARGEST_GROUP,
    channel_count,
    halved,
    is_nearly_a_run,
    is_regular,
    is_table_lookup,
    longest_step,
)
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.passes.vector_math import has_vector_form
from tornado_py.jit.program import Program
from tornado_py.jit.types import BOOL

_LOOKUP, _FIELD, _GATHER, _SCATTER = 1.5, 2.5, 4.0, 7.0  # per lane
_RECORD_BITS = 4096
_CACHE_WAYS = 8
_DIVERGENCE = 1.9
_LOOP_OVERHEAD, _REDUCTION_OVERHEAD = 30, 10
_LIGHT_BODY = 24  # varying operations
_LONG_SUM, _LIGHT_TERM = 8, 8  # terms, and varying operations for each
_FEW_CARRIED, _MANY_CARRIED = 3, 8
_FEW_LANES = 8
_MOST_PRIVATE_BYTES = 2**13  # per lane


def plan_vectors(program: Program, target: Target) -> Program:
    return _Planner(program, whole_plan(program.body, target)[1]).run()


@lru_cache(maxsize=2)
def whole_plan(body: Block, target: Target) -> tuple[float, dict[Node, LoopInfo]]:
    """Remembered, since passes that weigh a changed program against its original ask first."""
    return cheapest_plan(body, target)


class _Planner(Rewriter):
    def __init__(self, program: Program, chosen: dict[Node, LoopInfo]) -> None:
        super().__init__(program)
        self._chosen = chosen

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        return self.copy_loop(loop, args, self._chosen.get(loop.node, loop.info))


def cheapest_plan(block: Block, target: Target) -> tuple[float, dict[Node, LoopInfo]]:
    """Its cost, and the loops that it runs in lanes."""
    total, chosen = 0.0, dict[Node, LoopInfo]()
    for node in block.nodes:
        parts = [cheapest_plan(inner, target) for inner in node.blocks]
        cost = sum(part for part, _ in parts)
        plan = {loop: info for _, found in parts for loop, info in found.items()}
        if node.op == "loop":
            loop = Loop(node)
            cost *= likely_trips(loop)
            option = _Estimate(loop, target) if loop.is_parallel else None
            if option and option.cost < cost:
                cost, plan = option.cost, {node: replace(option.info, gain=cost / option.cost)}
        total += _cost(node) + cost
        chosen |= plan
    return total, chosen


def _cost(node: Node) -> float:
    """Most index checks end up outside the loop, and the rest as one predictable branch."""
    return {"wrap": 0, "inside": 0, "check": 0.5}.get(node.op, node_cost(node))


def _bits(value: Value) -> int:
    return storage_type(value, 16).bits


def _is_invariant_load(node: Node, loop: Loop) -> bool:
    return node.op == "load" and not any(map(loop.body.defines, node.args))


def _is_wasteful(trips: int, lanes: int) -> bool:
    """Whether a loop is too short for these many lanes, or leaves a third of them idle."""
    return trips < lanes or 3 * (-trips % lanes) > trips + -trips % lanes


def _innermost(loop: Loop) -> list[Loop]:
    return [found for inner in loops_in(loop.body) for found in _innermost(inner)] or [loop]


def _is_mostly_sums(values: list[Value]) -> bool:
    """As an unrolled window is, in which each addition waits for the one before."""
    terms: dict[Value, int] = {}
    for value in values:
        if value.op == "add" and value.type.is_float:
            terms[value] = 1 + max(terms.get(arg, 0) for arg in value.args)
    longest = max(terms.values(), default=0)
    return longest >= _LONG_SUM and len(values) <= _LIGHT_TERM * longest


class _Estimate:
    def __init__(self, loop: Loop, target: Target) -> None:
        self._target = target
        self._lanes = _OptimisticLanes(loop)
        nodes = list(loop.body.walk())
        varying = [v for node in nodes for v in node.results if self._lanes.step(v) is None]
        stored = [node.args[-1] for node in nodes if node.op in ("store", "update")]
        self._count, lane_bits = self._width(
            loop, [v for v in varying + stored if v.type.kind != "p"], nodes
        )
        light = len(varying) <= _LIGHT_BODY and not any(node.op == "loop" for node in nodes)
        # Masking the last vector would slow a light reduction more than a few scalar steps do.
        has_tail = not (loop.carried and light and self._count <= _FEW_LANES)
        self.info = replace(
            loop.info, planned_lanes=self._count, lane_bits=lane_bits, has_tail=has_tail
        )
        trips = likely_trips(loop)
        self.cost = math.inf
        if trips >= self._count and self._is_possible(nodes):
            overhead = _LOOP_OVERHEAD + _REDUCTION_OVERHEAD * len(loop.carried)
            self.cost = overhead + (trips + -trips % self._count) * self._block(loop.body)

    def _width(self, loop: Loop, values: list[Value], nodes: list[Node]) -> tuple[int, int]:
        widths = Counter(max(_bits(v), 16) for v in values if v.type is not BOOL)
        bits = 64 if widths[64] > widths[32] + widths[16] else 16 if set(widths) == {16} else 32
        chains = loop.carried or any(node.op == "loop" and node.results for node in nodes)
        diverges = any(node.op == "loop" and self._lanes.diverges(Loop(node)) for node in nodes)
        is_chain = bits > 16 and not diverges and _is_mostly_sums(values)
        waits = all(map(self._has_functions, _innermost(loop)))
        registers = 2
        if len(loop.carried) >= _MANY_CARRIED:
            registers = 1
        elif chains and len(values) <= _LIGHT_BODY and bits > 16 and not diverges:
            # Short dependent chains need more work in flight, but deep loops tend to be short.
            is_deep = loop.info.kind == "range" and loops_around(loop.node) >= 2
            registers = 2 if is_deep or len(loop.carried) > _FEW_CARRIED else 4
        elif is_chain or (self._target.vector_bits <= 256 and waits):
            registers = 4
        count = min(registers * self._target.vector_bits // bits, 64)
        busiest = (node for inner in _innermost(loop) for node in inner.body.walk())
        if any(node.op == "store" and self._is_in_a_column(node) for node in busiest):
            # Rows whose length is a power of two compete for one set of the cache.
            count = min(count, max(_CACHE_WAYS, self._target.vector_bits // bits))
        trips = loop.info.expected_trips or likely_most_trips(loop)
        while count * bits > self._target.vector_bits and _is_wasteful(trips, count):
            count //= 2
        is_bytes = bits == 16 and all(storage_type(v, 8).bits <= 8 for v in values)
        return count, 8 if is_bytes and count * 8 >= self._target.vector_bits else bits

    def _is_in_a_column(self, access: Node) -> bool:
        step, bits = self._lanes.element_step(access), Address.of(access).element.bits
        return is_regular(self._lanes, access) and (not step or abs(step) * bits > _RECORD_BITS)

    def _has_functions(self, loop: Loop) -> bool:
        """Elementary ones, which are long chains."""
        functions = (node for node in loop.body.walk() if node.op in OPS and OPS[node.op].libm)
        return any(self._lanes.step(node.result) is None for node in functions)

    def _is_possible(self, nodes: list[Node]) -> bool:
        if any(node.attr is Storage.HEAP for node in nodes):
            return False
        private = sum(n.args[0].range[1] * 8 for n in nodes if n.op == "alloc")
        pointers = [v for n in nodes if n.op != "alloc" for v in n.results if v.type.kind == "p"]
        return private <= _MOST_PRIVATE_BYTES and all(self._lanes.step(p) == 0 for p in pointers)

    def _block(self, block: Block) -> float:
        """The cost per lane."""
        total, lanes = 0.0, self._lanes
        for node in block.nodes:
            inner = sum(map(self._block, node.blocks))
            if node.op == "loop":
                loop = Loop(node)
                hoisted = sum(self._node(n) for n in loop.body.nodes if _is_invariant_load(n, loop))
                trips = likely_trips(loop) * (_DIVERGENCE if lanes.diverges(loop) else 1)
                inner = hoisted + (inner - hoisted) * trips
            total += inner + self._node(node)
        return total

    def _node(self, node: Node) -> float:
        lanes, cost = self._lanes, _cost(node)
        moving = [arg for arg in node.args if lanes.step(arg) != 0]
        if node.op in MEMORY_OPS:
            step = lanes.element_step(node)
            if node.op == "load" and not moving:
                return cost / self._count
            share = cost * Address.of(node).element.bits / self._target.vector_bits
            if step == 0 and lanes.is_private(node.args[0]):
                return share
            if step and abs(step) <= longest_step(node):
                return share * abs(step)
            if channel_count(lanes, node) or is_nearly_a_run(lanes, node) or halved(lanes, node):
                return share * LARGEST_GROUP
            if is_table_lookup(lanes, node, self._count, self._target):
                return _LOOKUP
            if not is_regular(lanes, node):
                return _GATHER if node.op == "load" else _SCATTER
            return _GATHER if self._is_in_a_column(node) else _FIELD
        if not moving or (node.results and lanes.step(node.result) is not None):
            return cost / self._count
        if node.op in OPS and OPS[node.op].libm and not has_vector_form(node, self._target):
            return cost + _SCATTER
        return cost * max(_bits(arg) for arg in moving) / self._target.vector_bits


class _OptimisticLanes(Lanes):
    """The lanes as they will be in the loop's interior."""

    def __init__(self, loop: Loop) -> None:
        self._interior = Interior(loop)
        super().__init__(loop)

    def _operation(self, node: Node) -> int | None:
        shortcut = self._interior.shortcuts.get(node.result)
        return self.step(shortcut) if shortcut else super()._operation(node)

    def is_dense(self, node: Node) -> bool:
        return node in self._interior.dense
