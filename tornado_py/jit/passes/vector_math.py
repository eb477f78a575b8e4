"""Elementary functions as straight-line arithmetic, which SIMD lanes can share.

Each reduces its argument to a short interval and sums a Taylor series there, with enough terms to
leave only rounding error.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from tornado_py.jit.builder import Builder
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import Node, Value, constant, undefined
from tornado_py.jit.types import F32, F64, I32, I64, Type

_LN2 = Fraction("0.693147180559945309417232121458176568075500134360255")
_HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687553")


class _Real:
    """A float in the IR, with Python's operators."""

    def __init__(self, b: Builder, value: Value) -> None:
        self.b = b
        self.value = value
        self.type = value.type
        self.single = value.type is F32
        self.bits_type = I32 if self.single else I64
        self.info = np.finfo(value.type.dtype)

    def like(self, other: Operand | Value) -> _Real:
        if isinstance(other, _Real):
            return other
        return _Real(self.b, other if isinstance(other, Value) else constant(other, self.type))

    def op(self, op: str, *others: Operand) -> _Real:
        return self.like(self.test(op, *others))

    def test(self, op: str, *others: Operand) -> Value:
        return self.b.op(op, self.value, *(self.like(other).value for other in others))

    def unless(self, condition: Value, other: Operand) -> _Real:
        return self.like(self.b.select(condition, self.like(other).value, self.value))

    def to(self, type: Type) -> _Real:
        return self.like(self.b.cast(self.value, type))

    def series(self, coefficients: Sequence[float]) -> _Real:
        total = self.like(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = total.op("fma", self, coefficient)
        return total

    def __add__(self, other: Operand) -> _Real:
        return self.op("add", other)

    def __sub__(self, other: Operand) -> _Real:
        return self.op("sub", other)

    def __mul__(self, other: Operand) -> _Real:
        return self.op("mul", other)

    def __truediv__(self, other: Operand) -> _Real:
        return self.op("div", other)


Operand = _Real | float


def _pieces(exact: Fraction, x: _Real, count: int) -> list[float]:
    """Floats that sum to a constant with more precision than one can hold."""
    pieces = []
    for _ in range(count):
        pieces.append(constant(float(exact), x.type).const)
        exact -= Fraction(pieces[-1])
    return pieces


def _ln2(x: _Real) -> tuple[float, float]:
    """Two parts. The first is short, so that its product with any exponent is exact."""
    scale = 2 ** (15 if x.single else 40)
    high = Fraction(round(_LN2 * scale), scale)
    return float(high), float(_LN2 - high)


def _power_of_two(x: _Real, exponent: Value) -> _Real:
    b = x.b
    biased = b.cast(b.add(exponent, int(x.info.maxexp) - 1), x.bits_type)
    return x.like(b.op("bitcast", b.mul(biased, 2 ** int(x.info.nmant)), type=x.type))


def _split_exponential(x: _Real) -> tuple[Value, _Real]:
    """`n` and `q` of `exp(x) = 2**n * (1 + q)`."""
    n = (x * math.log2(math.e)).op("rint")
    high, low = _ln2(x)
    r = n.op("fma", -low, n.op("fma", -high, x))
    tail = r.series([1 / math.factorial(k) for k in range(2, 8 if x.single else 14)])
    return x.b.op("small_int", n.value, type=I64), (r * r).op("fma", tail, r)


def _exp(x: _Real) -> _Real:
    b, reach = x.b, 110.0 if x.single else 760.0
    n, q = _split_exponential(x.op("max", -reach).op("min", reach))
    half = b.op("shr", n, constant(1))  # in two steps, to reach subnormals and infinity
    scale = _power_of_two(x, half)
    # A product that underflows is slow on many processors, but one with zero is not.
    rest = _power_of_two(x, b.op("sub", n, half)).unless(
        x.test("lt", -104 if x.single else -746), 0
    )
    return q.op("fma", scale, scale) * rest


def _tanh(x: _Real) -> _Real:
    n, q = _split_exponential(x.op("abs").op("min", 20.0) * 2.0)
    scale = _power_of_two(x, n)
    growth = q.op("fma", scale, scale - 1.0)
    return (growth / (growth + 2.0)).op("copysign", x)


def _logarithm(x: _Real, finish: Callable[[_Real, _Real, _Real], _Real]) -> _Real:
    """`finish` gets `e`, `f` and `c`, where `log(x) = e * log(2) + f - c`."""
    b, digits = x.b, int(x.info.nmant)
    subnormal = x.test("lt", float(x.info.tiny))
    bits = b.op("bitcast", x.unless(subnormal, x * 2.0**digits).value, type=x.bits_type)
    root_half = b.op("bitcast", x.like(math.sqrt(0.5)).value, type=x.bits_type)
    above = b.op("sub", bits, root_half)
    fraction = b.add(b.op("and", above, constant(2**digits - 1, x.bits_type)), root_half)
    e = x.like(b.cast(b.op("shr", above, constant(digits, x.bits_type)), x.type))
    f = x.like(b.op("bitcast", fraction, type=x.type)) - 1.0
    s, half_square = f / (f + 2.0), f * f * 0.5
    rest = (s * s).series([2 / k for k in range(3, 11 if x.single else 25, 2)]) * (s * s)
    result = finish(
        e.unless(subnormal, e - float(digits)), f, half_square - s * (half_square + rest)
    )
    special = x.unless(x.test("lt", 0.0), math.nan).unless(x.test("eq", 0.0), -math.inf)
    return special.unless(b.op("and", x.like(0.0).test("lt", x), x.test("lt", math.inf)), result)


def _log(x: _Real) -> _Real:
    high, low = _ln2(x)
    return _logarithm(x, lambda e, f, c: e.op("fma", high, f - e.op("fma", -low, c)))


def _log2(x: _Real) -> _Real:
    return _logarithm(x, lambda e, f, c: (f - c).op("fma", math.log2(math.e), e))


def _or_library(result: _Real, unusual: Value, op: str, *operands: _Real) -> _Real:
    """Leaves rare operands to the C library."""
    b = result.b
    then, otherwise = b.branch(unusual, True), b.branch(unusual, False)
    with b.inside(then):
        b.yields([operands[0].op(op, *operands[1:]).value])
    otherwise.block.yields = [undefined(result.type)]
    return result.unless(unusual, result.like(b.join(unusual, then, otherwise)[0]))


def _sine(op: str, x: _Real) -> _Real:
    b = x.b
    n, r = (x * (2 / math.pi)).op("rint"), x
    for piece in _pieces(_HALF_PI, x, 3):
        r = n.op("fma", -piece, r)
    z, terms = r * r, range(1, 5 if x.single else 9)
    sine = (z * r).op("fma", z.series([(-1) ** k / math.factorial(2 * k + 1) for k in terms]), r)
    cosine = z.series([(-1) ** k / math.factorial(2 * k) for k in range(terms.stop + 1)])
    quadrant = b.add(b.op("small_int", n.value, type=I64), int(op == "cos"))
    odd, negative = (
        b.op("ne", b.op("and", quadrant, constant(bit)), constant(0)) for bit in (1, 2)
    )
    result = sine.unless(odd, cosine)
    result = result.unless(negative, result.op("neg"))
    if op == "sin":
        result = result.unless(x.test("eq", 0.0), x)
    return _or_library(
        result, x.like(2.0 ** (17 if x.single else 26)).test("lt", x.op("abs")), op, x
    )


def _atan2(y: _Real, x: _Real) -> _Real:
    up, across = y.op("abs"), x.op("abs")
    steep = across.test("lt", up)
    ratio = up.unless(steep, across) / across.unless(steep, up)
    ratio = ratio.unless(up.test("eq", across), x.like(1.0).unless(up.test("eq", 0.0), 0.0))
    wide = x.like(math.sqrt(2) - 1).test("lt", ratio)
    t = ratio.unless(wide, (ratio - 1.0) / (ratio + 1.0))
    z = t * t
    tail = z.series([(-1) ** k / (2 * k + 1) for k in range(1, 10 if x.single else 21)])
    angle = (z * t).op("fma", tail, t)
    high, low = _pieces(_HALF_PI, x, 2)
    angle = angle.unless(wide, (angle + low / 2) + high / 2)
    angle = angle.unless(steep, (x.like(low) - angle) + high)
    behind = x.like(1.0).op("copysign", x).test("lt", 0.0)
    return angle.unless(behind, (x.like(2 * low) - angle) + 2 * high).op("copysign", y)


def _pow(x: _Real, y: _Real) -> _Real:
    b = x.b
    result = _exp(_log(x.to(F64)) * y.to(F64)).to(F32)
    finite = b.op("and", x.test("lt", math.inf), y.op("abs").test("lt", math.inf))
    usual = b.op("and", finite, x.like(0.0).test("lt", x))
    return _or_library(result, b.op("not", usual), "pow", x, y)


def _hypot(x: _Real, y: _Real) -> _Real:
    u, v = x.to(F64), y.to(F64)
    infinite = x.b.op("or", *(side.op("abs").test("eq", math.inf) for side in (x, y)))
    return (u * u + v * v).op("sqrt").to(F32).unless(infinite, math.inf)


_ANY_PRECISION: dict[str, Callable[..., _Real]] = {
    "exp": _exp,
    "log": _log,
    "tanh": _tanh,
    "sin": lambda x: _sine("sin", x),
    "cos": lambda x: _sine("cos", x),
    "atan": lambda x: _atan2(x, x.like(1.0)),
    "atan2": _atan2,
}
_SINGLE: dict[str, Callable[..., _Real]] = {
    **_ANY_PRECISION,
    "log2": _log2,
    "pow": _pow,
    "hypot": _hypot,
}


def has_vector_form(node: Node, target: Target) -> bool:
    if node.op in ("sin", "cos") and not target.has_fma:
        return False  # their argument reduction needs exact products
    return node.op in (_SINGLE if node.result.type is F32 else _ANY_PRECISION)


def vector_form(b: Builder, op: str, args: list[Value]) -> Value:
    return _SINGLE[op](*(_Real(b, arg) for arg in args)).value
