"""Integer values as polynomials over the values that cannot be taken apart."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tornado_py.jit.ir import Value
from tornado_py.jit.types import Range, product_range

Monomial = tuple[Value, ...]
_MOST_TERMS = 24


class Polynomial:
    __slots__ = ("terms",)

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = {m: f for m, f in terms.items() if f} if 0 in terms.values() else terms

    def __add__(self, other: Polynomial | int) -> Polynomial:
        terms = dict(self.terms)
        for monomial, factor in _terms(other).items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return Polynomial(terms)

    def __neg__(self) -> Polynomial:
        return Polynomial({monomial: -factor for monomial, factor in self.terms.items()})

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial({monomial: factor * other for monomial, factor in self.terms.items()})
        terms: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                monomial = tuple(sorted(left + right, key=lambda symbol: symbol.serial))
                terms[monomial] = terms.get(monomial, 0) + a * b
        return Polynomial(terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    @property
    def offset(self) -> int:
        return self.terms.get((), 0)

    @property
    def const(self) -> int | None:
        return None if any(self.terms) else self.offset

    def symbols(self) -> Iterator[Value]:
        for monomial in self.terms:
            yield from monomial

    def split(self, symbol: Value) -> tuple[Polynomial, Polynomial] | None:
        """`a` and `b` of `a * symbol + b`, if it is linear in the symbol."""
        slope: dict[Monomial, int] = {}
        rest: dict[Monomial, int] = {}
        for monomial, factor in self.terms.items():
            if symbol not in monomial:
                rest[monomial] = factor
            elif monomial.count(symbol) > 1:
                return None
            else:
                place = monomial.index(symbol)
                slope[monomial[:place] + monomial[place + 1 :]] = factor
        return Polynomial(slope), Polynomial(rest)

    def bounds(self, range_of: Callable[[Value], Range] = lambda symbol: symbol.range) -> Range:
        low = high = 0
        for monomial, factor in self.terms.items():
            term = (factor, factor)
            for symbol in monomial:
                term = product_range(term, range_of(symbol))
            low, high = low + term[0], high + term[1]
        return low, high


def _terms(operand: Polynomial | int) -> dict[Monomial, int]:
    return operand.terms if isinstance(operand, Polynomial) else {(): operand}


def number(value: int) -> Polynomial:
    return Polynomial({(): value})


def symbol(value: Value) -> Polynomial:
    return Polynomial({(value,): 1})


def combine(op: str, operands: list[Polynomial]) -> Polynomial | None:
    if op == "add":
        result = operands[0] + operands[1]
    elif op == "sub":
        result = operands[0] - operands[1]
    elif op == "mul":
        result = operands[0] * operands[1]
    else:
        result = -operands[0] if op == "neg" else operands[0]
    small = len(result.terms) <= _MOST_TERMS and all(len(m) <= 4 for m in result.terms)
    return result if small else None


RING_OPS = frozenset({"add", "sub", "mul", "neg", "cast"})


def is_ring_op(value: Value) -> bool:
    return value.op in RING_OPS and value.args[0].type.is_integer


def polynomial(value: Value) -> Polynomial:
    """A polynomial that equals the value."""
    if value.polynomial is None:
        found = None
        if value.const is not None:
            found = number(value.const)
        elif value.exact and is_ring_op(value):
            found = combine(value.op, [polynomial(operand) for operand in value.args])
        value.polynomial = found or symbol(value)
    return value.polynomial


def index_polynomial(value: Value) -> Polynomial:
    """The same, taking it that 64-bit arithmetic does not overflow, as Python's would not."""
    if not value.exact and value.type.bits == 64 and value.op != "cast" and is_ring_op(value):
        found = combine(value.op, [index_polynomial(operand) for operand in value.args])
        return found or symbol(value)
    return polynomial(value)
