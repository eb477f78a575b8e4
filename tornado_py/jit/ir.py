"""The IR: typed values in single-assignment form, with loops and branches kept as a tree.

Besides the pure operations of `ops`, which never trap and can run anywhere, a node is one of:

load    (pointer, *indices, *strides, *sizes) -> element
store   (pointer, *indices, *strides, *sizes, value)
update  the same as store, but combines the value with the element
alloc   (count) -> pointer; `attr` is its `Storage`
check   (condition, *numbers) raises or warns as `attr`, a `Site`, says if the condition is false
if      (condition) -> what the block that ran yields
loop    (start, stop, independent, *initial) -> (*final, *exits); see `Loop`
launch  (count) runs its block on the worker pool for each index below count
offload (independent, shared trips, *grid sizes) -> what its last block yields; see `Offload`
extern  (*integers) -> integer: the machine-level operation or C function named by `attr`
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from tornado_py.core.errors import Location
from tornado_py.jit.types import BOOL, I64, Range, Type

if TYPE_CHECKING:
    from tornado_py.jit.polynomial import Polynomial

_serial = itertools.count()


class Value:
    """A constant, a block's parameter or a node's result.

    Constants and the program's parameters belong to no block. The range of a pointer bounds
    the offsets, in elements, that are used with it.
    """

    __slots__ = (
        "block",
        "const",
        "exact",
        "node",
        "polynomial",
        "range",
        "serial",
        "twin",
        "type",
        "undefined",
    )

    def __init__(self, type: Type, block: Block | None, values: Range | None = None) -> None:
        self.type = type
        self.block = block
        self.range = values or type.range
        self.serial = next(_serial)
        self.node: Node | None = None
        self.const: Any = None
        self.undefined = False
        self.exact = False  # the operation that gave it cannot have wrapped around
        self.polynomial: Polynomial | None = None
        self.twin: tuple[Value, int] | None = None  # see `twins`

    @property
    def op(self) -> str:
        return self.node.op if self.node else ""

    @property
    def args(self) -> list[Value]:
        return self.node.args if self.node else []

    def __repr__(self) -> str:
        return f"%{self.serial}" if self.const is None else repr(self.const)


_constants: dict[tuple[Type, str, bool], Value] = {}


def constant(number: Any, type: Type = I64, undefined: bool = False) -> Value:
    """The one value that stands for `number`, which must fit `type`."""
    number = float(type.dtype.type(number)) if type.is_float else int(number)
    key = (type, repr(number), undefined)
    if key not in _constants:
        value = Value(type, None, None if type.is_float else (number, number))
        value.const, value.undefined = number, undefined
        _constants.setdefault(key, value)
    return _constants[key]


def undefined(type: Type) -> Value:
    """What a branch yields for a result that is never looked at after that branch."""
    return constant(0, type, undefined=True)


TRUE, FALSE = constant(1, BOOL), constant(0, BOOL)
ZERO, ONE = constant(0), constant(1)
FOREVER = constant(2**63 - 1)


@dataclass(eq=False)
class Block:
    parent: Block | None = None
    owner: Node | None = None
    params: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    yields: list[Value] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.depth: int = self.parent.depth + 1 if self.parent else 0

    def walk(self) -> Iterator[Node]:
        """Every node in and under this block, in program order."""
        pending = self.nodes[::-1]
        while pending:
            node = pending.pop()
            yield node
            for block in reversed(node.blocks):
                pending += block.nodes[::-1]

    def encloses(self, other: Block | None) -> bool:
        while other is not None and other.depth > self.depth:
            other = other.parent
        return other is self

    def defines(self, value: Value) -> bool:
        return self.encloses(value.block)

    def uses(self) -> Iterator[Value]:
        yield from self.yields
        for node in self.walk():
            yield from node.args
            for block in node.blocks:
                yield from block.yields

    def written(self) -> list[Value]:
        """The pointers that it writes through, in program order."""
        return list(dict.fromkeys(node.args[0] for node in self.walk() if node.op in WRITE_OPS))

    def captures(self) -> list[Value]:
        """The values from outside that this block reads."""
        used = dict.fromkeys(self.uses())
        return [value for value in used if value.const is None and not self.defines(value)]


@dataclass(eq=False)
class Node:
    op: str
    args: list[Value]
    where: Location
    attr: Any = None
    results: list[Value] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)  # of the arguments, at this point

    @property
    def result(self) -> Value:
        return self.results[0]


LOCAL_ELEMENTS = 1024
"""The size up to which an array of fixed shape can be private to a parallel iteration."""
MEMORY_OPS = frozenset({"load", "store", "update"})
WRITE_OPS = frozenset({"store", "update"})


class Storage(Enum):
    HOST = auto()  # a NumPy array, which can be returned
    STACK = auto()
    HEAP = auto()  # the thread's own, until the node runs again or its function ends


@dataclass(frozen=True)
class Address:
    """One element: at `pointer`, plus each index times its stride."""

    pointer: Value
    indices: tuple[Value, ...]
    strides: tuple[Value, ...]
    sizes: tuple[Value, ...]

    @staticmethod
    def of(node: Node, args: list[Value] | None = None) -> Address:
        pointer, *rest = args or node.args
        n = len(rest) // 3
        return Address(pointer, tuple(rest[:n]), tuple(rest[n : 2 * n]), tuple(rest[2 * n : 3 * n]))

    @property
    def element(self) -> Type:
        assert self.pointer.type.element
        return self.pointer.type.element

    @property
    def args(self) -> list[Value]:
        return [self.pointer, *self.indices, *self.strides, *self.sizes]


@dataclass(frozen=True)
class Access:
    """The `attr` of a load, store or update."""

    op: str = ""  # of an update
    atomic: bool = False
    dense: bool = (
        False  # in a SIMD loop: indices linear in the lane are in range for idle lanes too
    )


@dataclass(frozen=True)
class Site:
    """What a failed check reports. `{0}` and `{1}` in the message stand for its numbers."""

    error: type[BaseException] | None  # None: the user turned the check off
    message: str
    where: Location
    is_warning: bool = False
    verbatim: bool = False  # the user wrote the message


@dataclass(frozen=True)
class LoopInfo:
    kind: str = "range"  # as written: range, prange, while, or array for a whole-array operation
    obstacle: str = ""  # why the iterations have to run in order
    reductions: tuple[str, ...] = ()  # the operation of each carried value, if independent
    proven: bool = False  # independence does not rest on the user's word
    scatters: bool = False
    threaded: bool = False
    planned_lanes: int = 0
    gain: float = 0  # the speed-up that is expected of them
    expected_trips: int = 0  # where a pass knows better than the usual guess
    tile: int = 1  # how many of the iterations as written each one runs
    lanes: int = 0  # set on the SIMD copy of a loop
    lane_bits: int = 32  # the width that most of its values have
    has_tail: bool = False  # its trip count may not be a multiple of `lanes`
    is_edge: bool = False  # the copy as written, for the iterations that a faster copy leaves
    axis: int | None = None  # of the device's grid
    shared: bool = False  # a team of work items may divide its iterations


@dataclass(frozen=True)
class Offload:
    """A kernel on a device. A reduction has a second block, which one item runs on the totals."""

    reductions: tuple[str, ...]  # how each work item's yields combine; none for a single item
    is_rare: bool = False


class Loop:
    """Names for the parts of a loop node.

    The counter runs from `start` up to `stop`. The body yields whether to leave early, the next
    carried values, and the exits. After leaving early only the exits mean anything; otherwise
    they are zero and the final values count. If `independent` is true, iterations can run in any
    order.
    """

    def __init__(self, node: Node) -> None:
        self.node = node
        self.info: LoopInfo = node.attr
        self.body = node.blocks[0]
        self.start, self.stop, self.independent, *self.initial = node.args
        self.counter, *self.carried = self.body.params
        count = len(self.carried)
        self.leave = self.body.yields[0]
        self.next = self.body.yields[1 : 1 + count]
        self.exits = self.body.yields[1 + count :]
        self.final = node.results[:count]
        self.exit_results = node.results[count:]

    @property
    def is_parallel(self) -> bool:
        return self.independent is not FALSE

    @property
    def most_trips(self) -> int:
        return max(0, self.node.ranges[1][1] - self.node.ranges[0][0])


def kernel_inputs(node: Node) -> list[Value]:
    """What an offload takes from the host."""
    return list(dict.fromkeys(value for block in node.blocks for value in block.captures()))


def all_loops(block: Block) -> Iterator[Loop]:
    return (Loop(node) for node in block.walk() if node.op == "loop")


def loops_in(block: Block) -> Iterator[Loop]:
    """The outermost loops under a block."""
    for node in block.nodes:
        if node.op == "loop":
            yield Loop(node)
        else:
            for inner in node.blocks:
                yield from loops_in(inner)


def dump(block: Block, indent: str = "") -> str:
    """The IR as text, for people who work on the compiler."""
    lines = [f"{indent}params {block.params}"] if block.params else []
    for node in block.nodes:
        results = ", ".join(f"{r}: {r.type}" for r in node.results)
        lines.append(f"{indent}{results and results + ' = '}{node.op} {node.args}")
        lines += [dump(inner, indent + "  ") for inner in node.blocks]
    return "\n".join([*lines, f"{indent}yield {block.yields}"])
