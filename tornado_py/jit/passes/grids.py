"""Chooses how the loops of a kernel lie on a device's grid.

A GPU wants neighbouring work items to touch neighbouring elements, and many items. So the nest's
axes are ordered by their strides, and a team of items may share a loop that cannot be an axis.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator

from tornado_py.jit.aliasing import Aliasing
from tornado_py.jit.ir import (
    MEMORY_OPS,
    WRITE_OPS,
    Address,
    Block,
    Loop,
    Node,
    Storage,
    Value,
    loops_in,
)
from tornado_py.jit.passes.costs import block_cost, likely_trips
from tornado_py.jit.polynomial import index_polynomial

_MOST_AXES = 3
_NEARBY = 4  # elements
_FEWEST_SHARED_TRIPS = 8
_SHARED_WORK = 0.6  # of an iteration, since each item of a team repeats the rest


class Reach(enum.IntEnum):
    """How far an access moves from one value of a counter to the next."""

    NONE = 0  # or unknown
    NEAR = 1
    FAR = 2


def is_private(pointer: Value) -> bool:
    return bool(pointer.node and pointer.node.attr is Storage.STACK)


def accesses(block: Block) -> list[Node]:
    """Those that reach the device's memory."""
    return [n for n in block.walk() if n.op in MEMORY_OPS and not is_private(n.args[0])]


def reach(access: Node, counter: Value) -> Reach:
    address = Address.of(access)
    pairs = zip(address.indices, address.strides, strict=True)
    return max((_reach(index, stride, counter) for index, stride in pairs), default=Reach.NONE)


def _reach(index: Value, stride: Value, counter: Value) -> Reach:
    if index.op in ("min", "max", "wrap"):
        return max(_reach(arg, stride, counter) for arg in index.args)
    line = index_polynomial(index).split(counter)
    slope = line[0].const if line else None
    if slope == 0:
        return Reach.NONE
    is_near = slope is not None and stride.const is not None
    return Reach.NEAR if is_near and abs(slope * stride.const) <= _NEARBY else Reach.FAR


def nest_of(loop: Loop, aliasing: Aliasing) -> list[Loop]:
    """The loops that become axes, outermost first."""
    nest = [loop]
    while len(nest) < _MOST_AXES and (inner := _next_axis(nest[-1], loop, aliasing)):
        nest.append(inner)
    return nest


def in_axis_order(nest: list[Loop]) -> list[Loop]:
    """The innermost comes first, unless another has fewer accesses that lie far apart."""
    found = accesses(nest[-1].body)

    def scatter(level: Loop) -> int:
        reaches = [reach(access, level.counter) for access in found]
        return reaches.count(Reach.FAR) if Reach.NEAR in reaches else len(found)

    first = min(reversed(nest), key=scatter)
    return [first, *(level for level in reversed(nest) if level is not first)]


def _next_axis(loop: Loop, outermost: Loop, aliasing: Aliasing) -> Loop | None:
    """The inner loop, if every work item may repeat the code around it."""
    inner = [Loop(node) for node in loop.body.nodes if node.op == "loop"]
    if len(inner) != 1 or not inner[0].is_parallel:
        return None
    candidate = inner[0]
    if any(map(outermost.body.defines, candidate.node.args[:3])):
        return None
    if set(zip(candidate.initial, candidate.final, strict=True)) != set(
        zip(loop.carried, loop.next, strict=True)
    ):
        return None
    around = Block(nodes=[node for node in loop.body.nodes if node is not candidate.node])
    written = candidate.body.written()
    for node in around.walk():
        private = (
            node.op in MEMORY_OPS and node.args[0].op == "alloc" and loop.body.defines(node.args[0])
        )
        if node.op == "loop" or (node.op in WRITE_OPS and not private):
            return None
        if node.op in MEMORY_OPS and any(aliasing.may_alias(node.args[0], w) for w in written):
            return None
        if node.op == "alloc" and node.result in written:
            return None
    return candidate


def team_loops(innermost: Loop) -> list[Loop]:
    """The loops under the last axis that a team may share, if they are most of its work."""
    found = list(_shareable(innermost.body))
    nodes = {loop.node for loop in found}
    whole = block_cost(innermost.body, likely_trips)
    rest = block_cost(innermost.body, lambda loop: likely_trips(loop) * (loop.node not in nodes))
    return found if whole - rest >= _SHARED_WORK * whole else []


def _shareable(block: Block) -> Iterator[Loop]:
    for loop in loops_in(block):
        written = loop.body.written()
        if (
            loop.is_parallel
            and not loop.info.scatters
            and likely_trips(loop) >= _FEWEST_SHARED_TRIPS
            and all(loop.body.defines(pointer) for pointer in written if is_private(pointer))
        ):
            yield loop
        else:
            yield from _shareable(loop.body)


def teams_touch_neighbours(shared: list[Loop], first_axis: Loop) -> bool:
    """Whether a team's accesses lie closer together than those of single items would."""
    votes = 0
    for loop in shared:
        start = index_polynomial(loop.start)
        ragged = loop.info.kind == "prange" or any(s.op == "load" for s in start.symbols())
        ragged &= first_axis.body.defines(loop.start)
        for access in accesses(loop.body):
            along, across = reach(access, loop.counter), reach(access, first_axis.counter)
            votes += along is Reach.NEAR and (across is Reach.FAR or ragged)
            votes -= along is Reach.FAR and across is not Reach.FAR
    return votes > 0


def teams_must_talk(shared: list[Loop], outermost: Loop, aliasing: Aliasing) -> bool:
    """Whether the items of a team need each other's results."""
    loop, *others = shared
    if others or loop.carried:
        return True
    around = [n for n in outermost.body.walk() if n.op == "loop" and n.attr.axis is None]
    if any(node.blocks[0].encloses(loop.body.parent) for node in around):
        return True
    inside = set(accesses(loop.body))
    written = [node.args[0] for node in accesses(outermost.body) if node.op in WRITE_OPS]
    outside = (node for node in accesses(outermost.body) if node not in inside)
    return any(aliasing.may_alias(node.args[0], other) for node in outside for other in written)
