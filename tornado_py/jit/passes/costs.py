"""Rough counts of the work in a piece of IR, in scalar instructions."""

from __future__ import annotations

from collections.abc import Callable

from tornado_py.jit.ir import Block, Loop, Node, Value
from tornado_py.jit.ops import OPS
from tornado_py.jit.polynomial import polynomial

LONG_LOOP, SHORT_LOOP = 256, 12


def node_cost(node: Node) -> float:
    """Of the node itself, without what is under it."""
    if node.op in OPS:
        return OPS[node.op].cost
    return 0 if node.op == "check" and node.attr.error is None else 2


def block_cost(block: Block, trips: Callable[[Loop], float]) -> float:
    total = 0.0
    for node in block.nodes:
        inner = sum(block_cost(part, trips) for part in node.blocks)
        total += node_cost(node) + (trips(Loop(node)) * inner if node.op == "loop" else inner)
    return total


def fixed_trips(start: Value, stop: Value) -> int | None:
    count = (polynomial(stop) - polynomial(start)).const
    return None if count is None else max(count, 0)


def _loops_around(node: Node) -> int:
    block = node.blocks[0].parent
    owner = block.owner if block else None
    return _loops_around(owner) + (owner.op == "loop") if owner else 0


def likely_trips(loop: Loop) -> float:
    """A guess that depends on the code alone: windows and sparse rows are short, the rest long."""
    fixed = fixed_trips(loop.start, loop.stop)
    if loop.info.kind == "while":
        return SHORT_LOOP * 2
    if fixed is not None:
        return fixed
    span = polynomial(loop.stop) - polynomial(loop.start)
    from_data = any(symbol.op == "load" for symbol in span.symbols())
    is_window = all(factor == 2 for term, factor in span.terms.items() if term)
    # Unlike a size, an argument that is a number can be negative.
    from_numbers = all(symbol.block is None and symbol.range[0] < 0 for symbol in span.symbols())
    is_window |= from_numbers and bool(loop.carried) and _loops_around(loop.node) >= 2
    short = loop.info.kind != "prange" and (from_data or is_window)
    return min(loop.most_trips, SHORT_LOOP if short else LONG_LOOP)
