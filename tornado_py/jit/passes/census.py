"""What each block of a program does each time it runs, for the models of devices.

Nothing here depends on the machine that runs the compiler.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from tornado_py.jit.ir import MEMORY_OPS, Address, Block, Loop, Node, Value
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.affine import loop_of_counter
from tornado_py.jit.passes.grids import is_private
from tornado_py.jit.polynomial import Polynomial, index_polynomial, number, symbol
from tornado_py.jit.types import BOOL, narrowest

FLOAT_KINDS = ("fsimple", "fadd", "fmul", "fdiv", "sqrt", "libm")
_LONGEST_STEP = 4
_INTEGER_OPS = {"mul": "imul"} | dict.fromkeys(["quotient", "remainder", "floordiv", "mod"], "idiv")
_FLOAT_OPS = {"mul": "fmul", "fma": "fmul", "exact_fma": "fmul", "div": "fdiv", "sqrt": "sqrt"}
_FLOAT_OPS |= dict.fromkeys(["add", "sub"], "fadd") | dict.fromkeys(["floordiv", "mod"], "fdiv")


def kind_of(node: Node) -> str:
    """One of `FLOAT_KINDS`, logic, int, imul and idiv. Empty if it does no arithmetic."""
    op = node.attr.op if node.op == "update" else node.op
    if op not in OPS or op == "bitcast":
        return ""
    operand = node.args[-1].type
    if OPS[op].libm:
        return "libm"
    if op != "select" and any(value.type.is_float for value in (node.args[-1], *node.results)):
        return _FLOAT_OPS.get(op, "fsimple")
    if op == "cast":
        return ""  # widening and narrowing are part of loads, stores and wiring
    if op in _INTEGER_OPS and node.args[-1].const is not None:
        return "int"  # shifts and adds
    return "logic" if operand is BOOL else _INTEGER_OPS.get(op, "int")


def _bits(node: Node) -> int:
    """Integers count as 32 bits at most, which is what code for a board would use."""

    def width(value: Value) -> int:
        if not value.type.is_integer:
            return value.type.bits
        return min(narrowest(value.type, value.range, 16).bits, 32)

    return max(map(width, node.args[-1:] if node.op == "update" else node.args + node.results))


@dataclass(frozen=True)
class Touch:
    """A load, store or update."""

    node: Node
    indices: tuple[Polynomial, ...]  # as in the array's interior, without wrapping and clamping

    @property
    def pointer(self) -> Value:
        return self.node.args[0]

    @property
    def bytes(self) -> int:
        return Address.of(self.node).element.bits // 8

    @property
    def is_private(self) -> bool:
        return is_private(self.pointer)

    def axes_moved_by(self, loop: Loop) -> list[int]:
        """The axes whose index changes from one iteration of the loop to the next."""
        return [
            axis
            for axis, index in enumerate(self.indices)
            if any(follows(value, loop) for value in index.symbols())
        ]

    def is_regular(self, loop: Loop) -> bool:
        """Whether its indices move with counters alone, as far as this loop goes."""
        symbols = (value for index in self.indices for value in index.symbols())
        return all(loop_of_counter(value) or not follows(value, loop) for value in symbols)

    def is_sequential(self, loop: Loop) -> bool:
        """Whether the loop's iterations go through neighbouring elements, or small records."""
        axes = self.axes_moved_by(loop)
        if len(axes) != 1 or not self.is_regular(loop):
            return False
        line = self.indices[axes[0]].split(loop.counter)
        step = line[0].const if line else None
        in_record = all(index.const is not None for index in self.indices[axes[0] + 1 :])
        return step is not None and abs(step) <= _LONGEST_STEP and in_record


def follows(value: Value, loop: Loop) -> bool:
    """Whether a value can depend on the loop's iteration."""
    pending, seen = [value], set()
    while pending:
        current = pending.pop()
        if current not in seen and current.block and loop.body.defines(current):
            seen.add(current)
            if inner := loop_of_counter(current):
                if inner.node is loop.node:
                    return True
                pending.append(inner.start)
            elif current.node and current.op != "loop":
                pending += current.args
                pending += [value for block in current.node.blocks for value in block.yields]
            else:
                return True
    return False


@dataclass(eq=False)
class Region:
    """A block. `ops` are counted by kind and width, without those of the regions in it."""

    block: Block
    parent: Region | None
    loop: Loop | None  # if it is a loop's body
    ops: Counter[tuple[str, int]] = field(default_factory=Counter)
    touches: list[Touch] = field(default_factory=list)
    children: list[Region] = field(default_factory=list)

    def walk(self) -> Iterator[Region]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def nest(self) -> list[Region]:
        """The loop bodies that it is or lies in, outermost first."""
        return [*(self.parent.nest if self.parent else ()), *[self] * bool(self.loop)]

    @cached_property
    def loops(self) -> list[Loop]:
        return [body.loop for body in self.nest if body.loop]

    @cached_property
    def launch(self) -> Region | None:
        """The outermost parallel loop among those."""
        return next((body for body in self.nest if body.loop and body.loop.is_parallel), None)

    @cached_property
    def outer(self) -> Block:
        """The block that runs once for each time that this one's loop or branch is reached."""
        return (self.parent or self).block


def _interior(index: Value) -> Polynomial:
    total = number(0)
    for monomial, factor in index_polynomial(index).terms.items():
        term = number(factor)
        for value in monomial:
            term = term * _unclamped(value)
        total = total + term
    return total


def _unclamped(value: Value) -> Polynomial:
    if value.op == "wrap":
        return _interior(value.args[0])
    if value.op in ("min", "max"):
        moving = [arg for arg in value.args if _reads_counter(arg)]
        if len(moving) == 1:
            return _interior(moving[0])
    return symbol(value)


def _reads_counter(value: Value) -> bool:
    return any(
        loop_of_counter(part) or (part.op in ("min", "max") and any(map(_reads_counter, part.args)))
        for part in index_polynomial(value).symbols()
    )


def _regions(block: Block, parent: Region | None, loop: Loop | None) -> Region:
    region = Region(block, parent, loop)
    for node in block.nodes:
        if node.op in MEMORY_OPS:
            region.touches.append(Touch(node, tuple(map(_interior, Address.of(node).indices))))
        own = Loop(node) if node.op == "loop" else None
        region.children += [_regions(inner, region, own) for inner in node.blocks]
    return region


def _data_path(root: Region) -> set[Node]:
    """Leaves out bounds checks and regular addresses, which compilers move out of loops."""
    pending: list[Value] = []
    for region in root.walk():
        pending += region.block.yields
        pending += [arg for node in region.block.nodes if node.blocks for arg in node.args]
        for touch in region.touches:
            pending += touch.node.args[-1:] if touch.node.op != "load" else []
            if not all(map(touch.is_regular, region.loops)):
                pending += Address.of(touch.node).indices
    found: set[Node] = set()
    while pending:
        node = pending.pop().node
        if node and node.op in OPS and node not in found:
            found.add(node)
            pending += node.args
    return found


def take_census(body: Block) -> Region:
    root = _regions(body, None, None)
    needed = _data_path(root)
    for region in root.walk():
        nodes = (node for node in region.block.nodes if node in needed or node.op == "update")
        region.ops.update((kind, _bits(node)) for node in nodes if (kind := kind_of(node)))
    return root
