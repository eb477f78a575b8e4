"""Recognises carried values that only accumulate, so that the order does not matter."""

from __future__ import annotations

import math
from collections import defaultdict

from tornado_py.jit.ir import Loop, Node, Value, constant
from tornado_py.jit.types import Type

REDUCING_OPS = frozenset("add sub mul and or xor min max minimum maximum".split())
_IDEMPOTENT = frozenset("and or min max minimum maximum".split())


def identity(op: str, type: Type) -> Value:
    low, high = (-math.inf, math.inf) if type.is_float else type.range
    if op == "and":
        return constant(-1 if type.kind == "i" else high, type)
    neutral = {"add": -0.0, "mul": 1, "min": high, "minimum": high, "max": low, "maximum": low}
    return constant(neutral.get(op, 0), type)


def seed(op: str, initial: Value) -> Value:
    """What each partial result starts from. The initial value keeps integer ranges narrow."""
    return (
        initial if op in _IDEMPOTENT and not initial.type.is_float else identity(op, initial.type)
    )


def find_reductions(loop: Loop) -> tuple[str, ...] | None:
    """The operation of each carried value, or None if one of them is not a reduction."""
    if not loop.carried:
        return ()
    users: dict[Value, list[Node]] = defaultdict(list)
    for node in [loop.node, *loop.body.walk()]:
        used = [] if node is loop.node else list(node.args)
        for value in {*used, *(value for block in node.blocks for value in block.yields)}:
            users[value].append(node)
    ops = [_reduction(loop, position, users) for position in range(len(loop.carried))]
    return None if None in ops else tuple(op for op in ops if op)


def _links(node: Node) -> list[tuple[list[Value], list[Value]]]:
    """Groups of values that flow unchanged into others."""
    if node.op == "select":
        return [(node.args[1:], node.results)]
    if node.op == "if":
        columns = zip(node.results, *(block.yields for block in node.blocks), strict=True)
        return [(sources, [result]) for result, *sources in columns]
    if node.op != "loop":
        return []
    loop = Loop(node)
    carried = zip(loop.initial, loop.next, loop.carried, loop.final, strict=True)
    exits = zip(loop.exits, loop.exit_results, strict=True)
    return [([a, b], [c, d]) for a, b, c, d in carried] + [([a], [b]) for a, b in exits]


def _reduction(loop: Loop, position: int, users: dict[Value, list[Node]]) -> str | None:
    partials = {loop.carried[position]}
    pending, touched = list(partials), set()
    while pending:
        value = pending.pop()
        for node in users[value]:
            if node is not loop.node:
                touched.add(node)
                targets = [t for sources, group in _links(node) if value in sources for t in group]
                fresh = set(node.results if node.op in REDUCING_OPS else targets) - partials
                partials |= fresh
                pending += fresh
    if [value in partials for value in loop.body.yields] != [
        k == position + 1 for k in range(len(loop.body.yields))
    ]:
        return None
    ops = set()
    for node in touched:
        if node.op in REDUCING_OPS:
            first, second = (arg in partials for arg in node.args)
            ordered = node.op == "sub" or (node.op in ("min", "max") and node.result.type.is_float)
            if first == second or (second and ordered):
                return None
            ops.add("add" if node.op == "sub" else node.op)
        elif not _only_passes_on(node, partials):
            return None
    return ops.pop() if len(ops) == 1 else None


def _only_passes_on(node: Node, partials: set[Value]) -> bool:
    if node.op not in ("select", "if", "loop"):
        return False
    controls = [*node.args[:3], Loop(node).leave] if node.op == "loop" else node.args[:1]
    return partials.isdisjoint(controls) and all(
        all(source in partials or source.undefined for source in sources)
        for sources, _ in _links(node)
        if not partials.isdisjoint(sources)
    )
