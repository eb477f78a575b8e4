"""Decides whether the iterations of a loop can touch the same element.

For one axis, let the indices that iteration `i` uses lie between `low + c*i` and `high + c*i`. Two
accesses never meet if, on some axis, one step of `c` carries each clear of the other. What cannot
be settled while compiling, such as the sign of an argument, is left as a condition for run time.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field

from tornado_py.jit.ir import MEMORY_OPS, Address, Loop, Node, Storage, Value
from tornado_py.jit.passes.affine import eliminate, interval_limit, loop_of_counter
from tornado_py.jit.polynomial import Polynomial, index_polynomial
from tornado_py.jit.program import Program

Needs = tuple[Polynomial, ...]
"""Polynomials that must all be at least zero."""
_TYPICAL = 1000


@dataclass
class Verdict:
    obstacle: str = ""
    needs: dict[Polynomial, None] = field(default_factory=dict)
    proven: bool = True
    scatters: set[Node] = field(default_factory=set)  # updates that iterations may share


@dataclass(frozen=True)
class Span:
    low: Polynomial
    high: Polynomial
    needs: Needs


def _plausible(need: Polynomial) -> bool:
    """Whether a condition holds for ordinary sizes, and not just when a loop is nearly empty."""

    def typical(symbol: Value) -> tuple[int, int]:
        value = min(max(_TYPICAL, symbol.range[0]), symbol.range[1])
        return value, value

    return need.bounds(typical)[0] >= 0


def _open_needs(needs: Needs) -> Needs | None:
    remaining = tuple(need for need in needs if need.bounds()[0] < 0)
    return remaining if all(map(_plausible, remaining)) else None


class Dependences:
    def __init__(self, program: Program, loop: Loop, stack_arrays: set[Value]) -> None:
        self._program = program
        self._stack_arrays = stack_arrays
        self._loop = loop
        self._spans: dict[Value, Span | None] = {}
        self._tests: dict[tuple[Value, Value], Needs | None] = {}
        self._origins: dict[Value, tuple[bool, bool]] = {loop.counter: (True, False)}

    def verdict(self) -> Verdict:
        body, verdict = self._loop.body, Verdict()
        groups: dict[Value, dict[object, list[Node]]] = {}
        for node in body.walk():
            if node.attr is Storage.HOST and node.result not in self._stack_arrays:
                return Verdict(
                    f"line {node.where.line} makes an array that is not small and fixed in size"
                )
            if node.op in MEMORY_OPS and not (
                node.args[0].op == "alloc" and body.defines(node.args[0])
            ):
                stored = node.args[-1] if node.op == "store" else None
                key = node.op, node.attr.op, Address.of(node), stored
                groups.setdefault(node.args[0], {}).setdefault(key, []).append(node)
        aliasing = self._program.aliasing
        for pointer, group in groups.items():
            writes = [nodes for nodes in group.values() if nodes[0].op != "load"]
            if not writes:
                continue
            line = writes[0][0].where.line
            shared = any(
                other is not pointer and aliasing.may_alias(pointer, other) for other in groups
            )
            if shared or body.defines(pointer) or aliasing.overlaps_itself(pointer):
                return Verdict(f"the array written on line {line} may overlap another")
            for first, second in itertools.product(writes, group.values()):
                if not self._settle(first, second, verdict):
                    lines = sorted({first[0].where.line, second[0].where.line})
                    where = "line" + "s" * (len(lines) > 1) + " " + " and ".join(map(str, lines))
                    return Verdict(f"iterations may use the same element on {where}")
        return verdict

    def _settle(self, writes: list[Node], others: list[Node], verdict: Verdict) -> bool:
        write, other = writes[0], others[0]
        a, b = Address.of(write), Address.of(other)
        options = [self._apart(x, y) for x, y in zip(a.indices, b.indices, strict=True)]
        if a == b and () not in options:
            options.append(self._identifies_iteration(a))
        found = [needs for needs in options if needs is not None]
        if found:
            fewest = min(found, key=len)
            verdict.needs |= dict.fromkeys(fewest)
            return True
        if write.op == other.op == "update" and write.attr.op == other.attr.op:
            verdict.scatters.update(writes, others)
            return True
        verdict.proven = False
        if write.op == other.op == "store" and write.args[-1] is other.args[-1]:
            if not self._loop.body.defines(write.args[-1]):
                return True  # whichever comes last, the value is the same
        rereads = a == b and write.op != other.op
        from_data = any(self._origin(index)[1] for index in a.indices + b.indices)
        return self._loop.info.kind == "prange" and from_data and not rereads

    def _origin(self, value: Value) -> tuple[bool, bool]:
        """Whether a value depends on the counter, and whether it does so through a load."""
        if value not in self._origins:
            self._origins[value] = False, False
            if value.block and self._loop.body.defines(value):
                inner = loop_of_counter(value)
                node = value.node or value.block.owner
                assert node
                sources = (
                    node.args[:2]
                    if inner
                    else node.args + [y for b in node.blocks for y in b.yields]
                )
                found = [self._origin(source) for source in sources]
                varies = any(counter for counter, _ in found)
                self._origins[value] = (
                    varies,
                    any(data for _, data in found) or (varies and node.op == "load"),
                )
        return self._origins[value]

    def _is_inner(self, symbol: Value) -> bool:
        return symbol is not self._loop.counter and self._loop.body.defines(symbol)

    def _bound(
        self, p: Polynomial, upper: bool, needs: list[Polynomial], whole_loop: bool = False
    ) -> Polynomial | None:
        def limit(symbol: Value, upper: bool) -> Polynomial | None:
            if inner := loop_of_counter(symbol):
                return index_polynomial(inner.stop) - 1 if upper else index_polynomial(inner.start)
            if symbol.op == "wrap":
                unwrapped = index_polynomial(symbol.args[0])
                least = self._bound(unwrapped, False, needs, whole_loop=True)
                if least is not None and _plausible(least):
                    needs.append(least)
                    return unwrapped
            if symbol.op == ("min" if upper else "max"):
                return index_polynomial(max(symbol.args, key=self._loop.body.defines))
            return interval_limit(symbol, upper)

        return eliminate(
            p, upper, self._loop.body.defines if whole_loop else self._is_inner, limit, needs
        )

    def span(self, index: Value) -> Span | None:
        if index not in self._spans:
            needs: list[Polynomial] = []
            low, high = (
                self._bound(index_polynomial(index), upper, needs) for upper in (False, True)
            )
            self._spans[index] = Span(low, high, tuple(needs)) if low and high else None
        return self._spans[index]

    def _apart(self, x: Value, y: Value) -> Needs | None:
        """What it takes for two indices never to be equal in different iterations."""
        if (x, y) not in self._tests:
            a, b = self.span(x), self.span(y)
            ways = self._ways_apart(a, b) if a and b else []
            options = [_open_needs(way + a.needs + b.needs) for way in ways if a and b]
            self._tests[x, y] = min((o for o in options if o is not None), key=len, default=None)
        return self._tests[x, y]

    def _ways_apart(self, a: Span, b: Span) -> list[Needs]:
        ways: list[Needs] = []
        splits = [p.split(self._loop.counter) for p in (a.low, a.high, b.low, b.high)]
        lines = [split for split in splits if split]
        if len(lines) == 4 and len({slope for slope, _ in lines}) == 1:
            step = lines[0][0]
            a_low, a_high, b_low, b_high = (rest for _, rest in lines)
            for stride in (step, -step):
                ways.append((stride - 1, stride + b_low - a_high - 1, stride + a_low - b_high - 1))
            gap = (a_low - b_low).const
            if (
                step.const
                and gap
                and a_low == a_high
                and b_low == b_high
                and math.gcd(gap, step.const) < abs(step.const)
            ):
                ways.append(())
        for first, second in ((a, b), (b, a)):
            needs: list[Polynomial] = []
            top = self._bound(first.high, True, needs, whole_loop=True)
            bottom = self._bound(second.low, False, needs, whole_loop=True)
            if top and bottom:
                ways.append((bottom - top - 1, *needs))
        return ways

    def _identifies_iteration(self, address: Address) -> Needs | None:
        """Handles a counter that is taken apart, as in `out[i // width, i % width]`, or rotated."""
        body, counter = self._loop.body, self._loop.counter
        needs: list[Polynomial] = []
        known: dict[Value, None] = dict.fromkeys(address.indices)
        size = 0
        while len(known) > size and counter not in known:
            size = len(known)
            for value in list(known):
                p = index_polynomial(value)
                unknown = [s for s in p.symbols() if body.defines(s) and s not in known]
                if len(unknown) == 1 and (parts := p.split(unknown[0])) and parts[0].const:
                    known[unknown[0]] = None
                elif value.op == "wrap" and self._is_natural(value.args[0], needs):
                    known[value.args[0]] = None
                elif value.op == "mod" and self._is_natural(value, needs):
                    if any(other.op == "floordiv" and other.args == value.args for other in known):
                        known[value.args[0]] = None
                    elif self._is_rotation(value, known):
                        trips = index_polynomial(self._loop.stop) - index_polynomial(
                            self._loop.start
                        )
                        needs.append(index_polynomial(value.args[1]) - trips)
                        known[counter] = None
        return _open_needs(tuple(needs)) if counter in known else None

    def _is_rotation(self, remainder: Value, known: dict[Value, None]) -> bool:
        """As `(i + shifts[k]) % n` is, if `k` is known."""

        def follows(value: Value) -> bool:
            if value in known or not self._loop.body.defines(value):
                return True
            if value.op == "load":
                writes = self._loop.body.written()
                if any(self._program.aliasing.may_alias(value.args[0], w) for w in writes):
                    return False
            return value.op in ("load", "cast", "wrap") and all(map(follows, value.args))

        line = index_polynomial(remainder.args[0]).split(self._loop.counter)
        if not line or line[0].const not in (1, -1) or self._loop.body.defines(remainder.args[1]):
            return False
        return all(map(follows, line[1].symbols()))

    def _is_natural(self, value: Value, needs: list[Polynomial]) -> bool:
        """Adds what it takes for the value not to be negative."""
        if value.op in ("mod", "floordiv") and not self._loop.body.defines(value.args[1]):
            needs.append(index_polynomial(value.args[1]) - 1)
            return value.op == "mod" or self._is_natural(value.args[0], needs)
        least = self._bound(index_polynomial(value), False, needs, whole_loop=True)
        needs += [least] if least else []
        return least is not None
