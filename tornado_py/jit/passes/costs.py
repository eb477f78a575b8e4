"""Rough counts of the work in a piece of IR, in scalar instructions."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

from tornado_py.jit.ir import Block, Loop, Node, Value
from tornado_py.jit.ops import OPS
from tornado_py.jit.polynomial import Polynomial, polynomial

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


def loops_around(node: Node) -> int:
    block = node.blocks[0].parent
    owner = block.owner if block else None
    return loops_around(owner) + (owner.op == "loop") if owner else 0


def _meanings(limit: Value, clamp: str | None, depth: int = 4) -> list[Polynomial]:
    """What a loop's limit may be, if nothing wraps around and either side of a clamp holds."""
    is_cast = limit.op == "cast" and limit.args[0].type.is_integer
    if depth and (is_cast or limit.op in (clamp, "add", "sub")):
        clamps = clamp, None if limit.op == "sub" else clamp
        sides = [_meanings(*pair, depth - 1) for pair in zip(limit.args, clamps, strict=False)]
        if limit.op in ("add", "sub"):
            return [a + b if limit.op == "add" else a - b for a, b in product(*sides)][:4]
        return [meaning for side in sides for meaning in side]
    return [polynomial(limit)]


def spans(loop: Loop) -> list[Polynomial]:
    """What its number of trips may be."""
    pairs = product(
        [*_meanings(loop.start, "max"), polynomial(loop.start)], _meanings(loop.stop, "min")
    )
    return [stop - start for start, stop in pairs]


def likely_most_trips(loop: Loop) -> int:
    """Unlike `most_trips`, it sees that `range(max(x - 3, 0), min(x + 4, n))` has 7."""
    return min([loop.most_trips, *(max(s.const, 0) for s in spans(loop) if s.const is not None)])


def surely_most_trips(loop: Loop) -> int:
    """Sees through a clamped stop, as a batch has, but not past a sum that may wrap around."""
    stops = loop.stop.args if loop.stop.op == "min" else [loop.stop]
    counts = (fixed_trips(loop.start, stop) for stop in stops)
    return min([loop.most_trips, *(count for count in counts if count is not None)])


def likely_trips(loop: Loop) -> float:
    """Unless a pass knows better, windows and sparse rows are short, and the rest long."""
    if loop.info.expected_trips:
        return loop.info.expected_trips
    if loop.info.kind == "while":
        return SHORT_LOOP * 2
    options = spans(loop)
    if any(span.const is not None for span in options):
        return likely_most_trips(loop)
    short = loop.info.kind != "prange" and any(_is_short(span, loop) for span in options)
    return min(loop.most_trips, SHORT_LOOP if short else LONG_LOOP)


def _is_short(span: Polynomial, loop: Loop) -> bool:
    from_data = any(symbol.op == "load" for symbol in span.symbols())
    is_window = all(factor == 2 for term, factor in span.terms.items() if term)
    is_window &= span.offset != 0 or loop.start.const != 0  # unlike `range(2 * width)`
    # Unlike a size, an argument that is a number can be negative.
    from_numbers = all(symbol.block is None and symbol.range[0] < 0 for symbol in span.symbols())
    is_window |= from_numbers and bool(loop.carried) and loops_around(loop.node) >= 2
    return from_data or is_window
