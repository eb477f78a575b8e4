"""Writes float arithmetic in the IR with Python's operators."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from tornado_py.jit.builder import Builder
from tornado_py.jit.ir import Value, constant
from tornado_py.jit.types import F32, I32, I64, Type


class Real:
    def __init__(self, b: Builder, value: Value) -> None:
        self.b = b
        self.value = value
        self.type = value.type
        self.single = value.type is F32
        self.bits_type = I32 if self.single else I64
        self.info = np.finfo(value.type.dtype)

    def like(self, other: Operand | Value) -> Real:
        if isinstance(other, Real):
            return other
        return Real(self.b, other if isinstance(other, Value) else constant(other, self.type))

    def op(self, op: str, *others: Operand) -> Real:
        return self.like(self.test(op, *others))

    def test(self, op: str, *others: Operand) -> Value:
        return self.b.op(op, self.value, *(self.like(other).value for other in others))

    def unless(self, condition: Value, other: Operand) -> Real:
        return self.like(self.b.select(condition, self.like(other).value, self.value))

    def within(self, low: float, high: float) -> Value:
        """Strictly, so not if it is NaN."""
        return self.b.op("and", self.like(low).test("lt", self), self.test("lt", high))

    def to(self, type: Type) -> Real:
        return self.like(self.b.cast(self.value, type))

    def series(self, coefficients: Sequence[float]) -> Real:
        total = self.like(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = total.op("fma", self, coefficient)
        return total

    def __neg__(self) -> Real:
        return self.op("neg")

    def __add__(self, other: Operand) -> Real:
        return self.op("add", other)

    def __sub__(self, other: Operand) -> Real:
        return self.op("sub", other)

    def __mul__(self, other: Operand) -> Real:
        return self.op("mul", other)

    def __truediv__(self, other: Operand) -> Real:
        return self.op("div", other)


Operand = Real | float


def pieces(exact: Fraction, x: Real, count: int) -> list[float]:
    """Floats that sum to a constant with more precision than one can hold."""
    found = []
    for _ in range(count):
        found.append(constant(float(exact), x.type).const)
        exact -= Fraction(found[-1])
    return found


def or_library(result: Real, usual: Value, op: str, *operands: Real) -> Real:
    """Leaves rare operands to the C library."""
    b = result.b
    unusual = b.op("not", usual)
    (called,) = b.only_if(unusual, lambda: [operands[0].op(op, *operands[1:]).value])
    return result.unless(unusual, result.like(called))
