"""Builds IR, and optimises it on the way.

Every pass that changes a program builds it anew through this class, so all of them get constant
folding, range analysis, removal of repeated and loop-invariant work, and of needless checks.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from tornado_py.core.errors import Location
from tornado_py.jit import twins
from tornado_py.jit.aliasing import Aliasing
from tornado_py.jit.facts import Facts
from tornado_py.jit.ir import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Access,
    Address,
    Block,
    LoopInfo,
    Node,
    Site,
    Storage,
    Value,
    constant,
    undefined,
)
from tornado_py.jit.ops import CONVERSIONS, OPS, TWIN_LIMIT
from tornado_py.jit.polynomial import Polynomial, polynomial
from tornado_py.jit.real_ranges import real_range
from tornado_py.jit.simplify import simplify
from tornado_py.jit.types import BOOL, I64, Range, Type, hull, meet, pointer_to

_CHEAP_BRANCH = 12  # cost up to which both sides of a branch are simply computed
_PLAIN = Access()


def is_cheap(block: Block) -> bool:
    """Whether it is better computed than branched around."""
    cost = 0.0
    for node in block.nodes:
        if node.op == "check" and node.args[0] is FALSE:
            continue
        if node.op not in OPS:
            return False
        cost += OPS[node.op].cost
    return cost <= _CHEAP_BRANCH


class Scope:
    """A block under construction, with what is known in it."""

    def __init__(self, outer: Scope | None, repeats: bool = False) -> None:
        self.block: Block = Block(outer.block if outer else None)
        self.facts: Facts = Facts(outer.facts if outer else None)
        self.repeats = repeats
        self.known: dict[Hashable, Value] = {}
        self.chain: list[Scope] = [*(outer.chain if outer else []), self]
        self.bounds: list[Value] = []


class Builder:
    def __init__(self, aliasing: Aliasing, where: Location, reuse_loads: bool = True) -> None:
        self._reuse_loads = reuse_loads
        self.aliasing = aliasing
        self.where = where
        self.root = self.scope = Scope(None)
        self._clock = itertools.count(1)
        self._written: dict[Hashable, int] = {}
        self._pointers: dict[Value, None] = {}

    @property
    def facts(self) -> Facts:
        return self.scope.facts

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    def parameter(self, type: Type, values: Range | None = None) -> Value:
        value = Value(type, None, values)
        self.root.block.params.append(value)
        return value

    def sees(self, value: Value) -> bool:
        return value.block is None or value.block.encloses(self.scope.block)

    def append(
        self,
        op: str,
        args: Sequence[Value],
        types: Sequence[Type] = (),
        attr: object = None,
        scopes: Sequence[Scope] = (),
    ) -> Node:
        """Adds a node as it is."""
        block = self.scope.block
        node = Node(op, list(args), self.where, attr, [Value(type, block) for type in types])
        node.ranges = [self.facts.range(arg) for arg in args]
        node.blocks = [scope.block for scope in scopes]
        for result in node.results:
            result.node = node
        for inner in node.blocks:
            inner.owner = node
        block.nodes.append(node)
        return node

    def _recall(self, key: Hashable) -> Value | None:
        for scope in reversed(self.scope.chain):
            if key in scope.known:
                return scope.known[key]
        return None

    def sharpen(self, value: Value) -> Value:
        """The simplest form that the value has here."""
        if value.const is not None or value.type.kind in "fp":
            return value
        value = twins.resolve(self, value)
        low, high = self.facts.range(value)
        return constant(low, value.type) if low == high else value

    # Pure operations

    def op(self, op: str, *operands: Value, type: Type | None = None) -> Value:
        rule = OPS[op]
        args = [self.sharpen(operand) for operand in operands]
        if rule.compares:
            args = twins.comparable(self, args)
        if rule.commutes and args[0].const is not None:
            args.reverse()
        type = type or (BOOL if rule.compares else args[-1].type)
        simpler = simplify(self, op, args, type)
        if simpler is not None:
            return simpler
        here = self._bounds(op, args, type)
        if here and here[0] == here[1]:
            return constant(here[0], type)
        key = (op, type, *args)
        result = self._recall(key)
        if result is None:
            with self.inside(self._home(args)):
                result = self.scope.known[key] = self.append(op, args, [type]).result
                there = self._bounds(op, args, type)
                result.range, result.exact = there or type.range, there is not None
                if type.kind == "p" and op == "select":
                    result.range = hull(args[1].range, args[2].range)  # of the offsets from it
                if type.is_integer:
                    polynomial(result)  # now, while the recursion is shallow
                    result.twin = twins.derive(self, op, args, type)
        if here:
            self.facts.restrict(result, here)
        return self.sharpen(result)

    def _bounds(self, op: str, args: list[Value], type: Type) -> Range | None:
        """The result's range, if it has one and does not wrap around."""
        rule = OPS[op].bounds
        if op == "small_int" and (limits := real_range(args[0])):
            return meet((-TWIN_LIMIT, TWIN_LIMIT), (int(limits[0]), int(limits[1])))
        if not rule or type.kind in "fp" or (args[-1].type.kind in "fp" and op != "small_int"):
            return None
        values = rule(*(self.facts.range(arg) for arg in args))
        if values and type is BOOL:
            values = meet((0, 1), values)
        return values if values and type.holds(values) else None

    def _home(self, args: list[Value]) -> Scope:
        """Outside every loop that the operands do not depend on, but otherwise here."""
        chain = self.scope.chain
        depth = max((arg.block.depth for arg in args if arg.block), default=0)
        return next(
            (chain[d - 1] for d in range(depth + 1, len(chain)) if chain[d].repeats), chain[-1]
        )

    def cast(self, value: Value, type: Type) -> Value:
        if value.undefined:
            return undefined(type)
        if type is BOOL and value.type is not BOOL:
            return self.op("ne", value, constant(0, value.type))
        return value if value.type is type else self.op("cast", value, type=type)

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        return self.op("select", condition, a, b)

    def add(self, a: Value, b: Value | int) -> Value:
        return self.op("add", a, b if isinstance(b, Value) else constant(b, a.type))

    def mul(self, a: Value, b: Value | int) -> Value:
        return self.op("mul", a, b if isinstance(b, Value) else constant(b, a.type))

    def all(self, conditions: Iterable[Value]) -> Value:
        result = TRUE
        for condition in conditions:
            result = self.op("and", result, condition)
        return result

    def evaluate(self, p: Polynomial, value_of: Callable[[Value], Value]) -> Value:
        """Computes a polynomial, given a value for each of its symbols."""
        total = ZERO
        for monomial, factor in p.terms.items():
            term = ONE
            for symbol in monomial:
                term = self.mul(term, self.cast(value_of(symbol), I64))
            total = self.add(total, self.mul(term, (factor + 2**63) % 2**64 - 2**63))
        return total

    def repeat(self, node: Node, args: list[Value]) -> Value:
        """The pure operation of `node` on other operands."""
        return self.op(node.op, *args, type=node.result.type if node.op in CONVERSIONS else None)

    # Effects

    def check(self, condition: Value, site: Site, *numbers: Value) -> None:
        condition = self.sharpen(condition)
        if condition is not TRUE:
            shown = [number.twin[0] if number.twin else number for number in numbers]
            self.append("check", [condition, *shown], attr=site)
            if not site.is_warning:
                self.facts.assume(condition, True)

    def alloc(self, element: Type, count: Value, storage: Storage = Storage.HOST) -> Value:
        pointer = self.append("alloc", [count], [pointer_to(element)], storage).result
        pointer.range = (0, self.facts.range(count)[1])
        return pointer

    def _cell(self, address: Address) -> Hashable:
        """Names what an address holds now."""
        pointer, written = address.pointer, self._written
        self._pointers[pointer] = None
        fixed = all(index.const is not None for index in address.indices)
        last = written.get((pointer, address.indices if fixed else None))
        return address, written.get(pointer), last

    def _sharp(self, address: Address) -> Address:
        indices = tuple(self.sharpen(index) for index in address.indices)
        return Address(address.pointer, indices, address.strides, address.sizes)

    def load(self, address: Address, access: Access = _PLAIN) -> Value:
        address = self._sharp(address)
        cell = self._cell(address)
        value = self._recall(cell) if self._reuse_loads else None
        if value is None:
            value = self.append("load", address.args, [address.element], access).result
            self.scope.known[cell] = value
        return value

    def is_inside(self, address: Address) -> Value:
        axes = zip(address.indices, address.sizes, strict=True)
        return self.all(self.op("inside", *axis) for axis in axes)

    def load_early(self, address: Address) -> Value:
        """Ahead of the checks that make it safe. If they are going to fail, it is undefined."""
        is_safe = self.is_inside(address)
        if is_safe is TRUE:
            return self.load(address)
        return self.only_if(is_safe, lambda: [self.load(address)])[0]

    def store(self, address: Address, value: Value, access: Access = _PLAIN) -> None:
        address, value = self._sharp(address), self.sharpen(value)
        pointer = address.pointer
        if access.op and self._reuse_loads and (held := self._recall(self._cell(address))):
            value, access = self.op(access.op, held, value), Access(dense=access.dense)
        self.append("update" if access.op else "store", [*address.args, value], attr=access)
        fixed = all(index.const is not None for index in address.indices)
        if fixed and not self.aliasing.overlaps_itself(pointer):
            now = next(self._clock)
            self._written[pointer, address.indices] = self._written[pointer, None] = now
            self._forget([pointer], spare=pointer)
        else:
            self._forget([pointer])
        if not access.op:
            self.scope.known[self._cell(address)] = value

    def _forget(self, written: list[Value] | None, spare: Value | None = None) -> None:
        now = next(self._clock)
        self._pointers = {p: None for p in self._pointers if self._may_return_to(p)}
        for pointer in self._pointers:
            if pointer is not spare and (
                written is None or any(self.aliasing.may_alias(pointer, w) for w in written)
            ):
                self._written[pointer] = now

    @staticmethod
    def _may_return_to(pointer: Value) -> bool:
        return pointer.block is None or pointer.block.owner is None

    # Control flow

    def branch(self, condition: Value, truth: bool) -> Scope:
        scope = Scope(self.scope)
        scope.facts.assume(condition, truth)
        return scope

    def yields(self, values: Iterable[Value]) -> None:
        self.scope.block.yields = [self.sharpen(value) for value in values]

    def join(self, condition: Value, then: Scope, otherwise: Scope) -> list[Value]:
        """Adds an `if` over two finished branches, and gives what they yield."""
        pairs = list(zip(then.block.yields, otherwise.block.yields, strict=True))
        ranges = [
            hull(*(s.facts.range(v) for s, v in ((then, a), (otherwise, b)) if not v.undefined))
            if not (a.undefined and b.undefined)
            else a.range
            for a, b in pairs
        ]
        if is_cheap(then.block) and is_cheap(otherwise.block):
            moved = self._inline(then.block, self.op("not", condition))
            moved |= self._inline(otherwise.block, condition)
            results = [self.select(condition, moved.get(a, a), moved.get(b, b)) for a, b in pairs]
            for result, values, (a, b) in zip(results, ranges, pairs, strict=True):
                if result.type.is_integer and not (a.undefined or b.undefined):
                    self.facts.restrict(result, values)
            return results
        inner = [pair for pair in dict.fromkeys(pairs) if not all(map(self.sees, pair))]
        then.block.yields, otherwise.block.yields = [a for a, _ in inner], [b for _, b in inner]
        types = [a.type for a, _ in inner]
        node = self.append("if", [condition], types, scopes=[then, otherwise])
        joined = dict(zip(inner, node.results, strict=True))
        for pair, values in zip(pairs, ranges, strict=True):
            if pair in joined:
                joined[pair].range = values
        return [joined.get(pair) or self.select(condition, *pair) for pair in pairs]

    def _inline(self, block: Block, skipped: Value) -> dict[Value, Value]:
        """Repeats a cheap branch here. Its facts do not hold here, so it is built afresh."""
        moved: dict[Value, Value] = {}
        here = self.where
        for node in block.nodes:
            args = [moved.get(arg, arg) for arg in node.args]
            self.where = node.where
            if node.op == "check":
                self.check(skipped, node.attr, *args[1:])
            else:
                moved[node.result] = self.repeat(node, args)
        self.where = here
        return moved

    def open_loop(
        self,
        start: Value,
        stop: Value,
        initial: Sequence[Value] = (),
        ranges: Sequence[Range] | None = None,
        written: list[Value] | None = None,
    ) -> Scope:
        """The body of a new loop, which writes through the given pointers or else any."""
        start, stop = self.sharpen(start), self.sharpen(stop)
        scope = Scope(self.scope, repeats=True)
        scope.bounds = [start, stop, *(self.sharpen(value) for value in initial)]
        first, last = self.facts.range(start)[0], self.facts.range(stop)[1] - 1
        counter = Value(I64, scope.block, (first, max(first, last)))
        scope.facts.count(counter, start, stop)
        scope.facts.assume_nonnegative(polynomial(stop) - polynomial(start) - 1)
        scope.block.params = [counter] + [
            Value(value.type, scope.block, ranges[k] if ranges else None)
            for k, value in enumerate(initial)
        ]
        self._forget(written)
        return scope

    def close_loop(self, scope: Scope, info: LoopInfo, independent: Value = FALSE) -> list[Value]:
        start, stop, *initial = scope.bounds
        _, *outputs = scope.block.yields
        node = self.append(
            "loop", [start, stop, independent, *initial], [v.type for v in outputs], info, [scope]
        )
        before = itertools.chain(node.ranges[3:], itertools.repeat((0, 0)))
        for result, output, first in zip(node.results, outputs, before, strict=False):
            if result.type.kind not in "fp":
                result.range = hull(first, scope.facts.range(output))
        # A `break` and the end of a `while` often leave with the same value.
        count = len(initial)
        exits = dict(zip(outputs[count:], node.results[count:], strict=True))
        return node.results[:count] + [exits[output] for output in outputs[count:]]

    @contextmanager
    def counting(self, stop: Value, info: LoopInfo, start: Value = ZERO) -> Iterator[Value]:
        """A loop that carries nothing."""
        scope = self.open_loop(start, stop)
        with self.inside(scope):
            yield scope.block.params[0]
            self.yields([FALSE])
        self.close_loop(scope, info)

    @contextmanager
    def provided(self, condition: Value) -> Iterator[None]:
        """A branch that yields nothing."""
        scope = self.branch(condition, True)
        with self.inside(scope):
            yield
        self.join(condition, scope, self.branch(condition, False))

    def only_if(self, condition: Value, compute: Callable[[], list[Value]]) -> list[Value]:
        """A branch whose results are undefined if it is not taken."""
        then, otherwise = self.branch(condition, True), self.branch(condition, False)
        with self.inside(then):
            self.yields(compute())
        otherwise.block.yields = [undefined(value.type) for value in then.block.yields]
        return self.join(condition, then, otherwise)
