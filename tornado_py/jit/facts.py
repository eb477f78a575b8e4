"""What is known about integers and bools at one point of a program."""

from __future__ import annotations

from tornado_py.jit.ir import Value
from tornado_py.jit.polynomial import Polynomial, polynomial
from tornado_py.jit.types import Range, meet

_PROOF_DEPTH = 4


class Facts:
    """Ranges of values and polynomials known not to be negative, on top of outer facts."""

    def __init__(self, outer: Facts | None = None) -> None:
        self._ranges: dict[Value, Range] = {}
        self._at_least: dict[Polynomial, int] = {}
        self._counters: dict[Value, tuple[Polynomial, Polynomial]] = {}
        self._chain: list[Facts] = [self, *(outer._chain if outer else [])]

    def range(self, value: Value) -> Range:
        if value.const is not None:
            return value.range
        known = value.range
        for facts in self._chain:
            if value in facts._ranges:
                known = meet(known, facts._ranges[value])
        if value.exact and value.op == "cast":
            known = meet(known, self.range(value.args[0]))
        return known

    def restrict(self, value: Value, values: Range) -> None:
        before = self.range(value)
        low, high = meet(before, values)
        if (low, high) == before:
            return
        self._ranges[value] = low, high
        if value.exact and value.op == "cast":
            self.restrict(value.args[0], (low, high))
        elif value.exact and value.op == "add" and (shift := value.args[1].const) is not None:
            self.restrict(value.args[0], (low - shift, high - shift))

    def count(self, counter: Value, start: Value, stop: Value) -> None:
        self._counters[counter] = polynomial(start), polynomial(stop) - 1

    def assume(self, condition: Value, truth: bool) -> None:
        if condition.const is not None or self._ranges.get(condition) == (truth, truth):
            return
        self._ranges[condition] = (int(truth), int(truth))
        op, operands = condition.op, condition.args
        if op == "not":
            self.assume(operands[0], not truth)
        elif op == ("and" if truth else "or"):
            for operand in operands:
                self.assume(operand, truth)
        elif op == "if" and condition.node:  # as for `a and b`, when `b` cannot be computed early
            position = condition.node.results.index(condition)
            outcomes = [block.yields[position] for block in condition.node.blocks]
            for taken, (outcome, other) in zip(
                (True, False), (outcomes, outcomes[::-1]), strict=True
            ):
                if other.const == (not truth) and not other.undefined:
                    self.assume(operands[0], taken)
                    self.assume(outcome, truth)
        elif op in ("lt", "le", "eq", "ne", "inside") and operands[0].type.is_integer:
            self._assume_relation(op, truth, *operands)

    def _assume_relation(self, op: str, truth: bool, a: Value, b: Value) -> None:
        if op in ("lt", "le"):
            self._order(*((a, b) if truth else (b, a)), gap=int((op == "lt") == truth))
        elif op == "inside":
            if truth:
                self.restrict(a, (0, a.type.range[1]))
                self._order(a, b, gap=1)
        elif (op == "eq") == truth:
            self._order(a, b, gap=0)
            self._order(b, a, gap=0)
        elif self.at_most(a, b):
            self._order(a, b, gap=1)
        elif self.at_most(b, a):
            self._order(b, a, gap=1)

    def _order(self, low: Value, high: Value, gap: int) -> None:
        self.restrict(low, (low.type.range[0], self.range(high)[1] - gap))
        self.restrict(high, (self.range(low)[0] + gap, high.type.range[1]))
        self.assume_nonnegative(polynomial(high) - polynomial(low) - gap)

    def assume_nonnegative(self, p: Polynomial) -> None:
        key = p - p.offset
        self._at_least[key] = max(-p.offset, self._at_least.get(key, -p.offset))

    def at_most(self, a: Value, b: Value, gap: int = 0) -> bool:
        """Whether `a + gap <= b` is certain."""
        left, right = self.range(a), self.range(b)
        if left[1] + gap <= right[0]:
            return True
        return left[0] + gap <= right[1] and self.proves(polynomial(b) - polynomial(a) - gap)

    def proves(self, p: Polynomial, depth: int = _PROOF_DEPTH) -> bool:
        """Whether `p >= 0` is certain."""
        low, high = p.bounds(self.range)
        if low >= 0 or high < 0:
            return low >= 0
        key = p - p.offset
        if any(key in f._at_least and f._at_least[key] + p.offset >= 0 for f in self._chain):
            return True
        if not depth:
            return False
        for symbol in sorted(p.symbols(), key=lambda symbol: -symbol.serial):
            parts = p.split(symbol)
            if not parts or (slope := parts[0].const) is None:
                continue
            if limits := self._limits(symbol, lower=slope > 0):
                options, any_will_do = limits
                proofs = (self.proves(parts[1] + limit * slope, depth - 1) for limit in options)
                return any(proofs) if any_will_do else all(proofs)
        return False

    def _limits(self, symbol: Value, lower: bool) -> tuple[list[Polynomial], bool] | None:
        """Bounds on a symbol, and whether each holds or just one of them."""
        if symbol.op in ("min", "max"):
            return [polynomial(arg) for arg in symbol.args], lower == (symbol.op == "max")
        if symbol.op == "mod" and not lower and self.range(symbol.args[1])[0] > 0:
            return [polynomial(symbol.args[1]) - 1], True
        for facts in self._chain:
            if symbol in facts._counters:
                return [facts._counters[symbol][0 if lower else 1]], True
        return None
