"""Exponentials, logarithms and powers."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction

from tornado_py.jit.ir import Value, constant
from tornado_py.jit.passes.vector_math.reals import Real, or_library, pieces
from tornado_py.jit.types import F32, F64, I64

_LN2 = Fraction("0.693147180559945309417232121458176568075500134360255")
_LN10 = Fraction("2.302585092994045684017991454684364207601101488628773")
_SAFE_TO_SQUARE = 2.0**60
_LARGEST_POWER = 16  # up to which a float64 power that can be exact is


def _ln2(x: Real) -> tuple[float, float]:
    """Two parts. The first is short, so that its product with any exponent is exact."""
    scale = 2 ** (15 if x.single else 40)
    high = Fraction(round(_LN2 * scale), scale)
    return float(high), float(_LN2 - high)


def _power_of_two(x: Real, exponent: Value) -> Real:
    b = x.b
    biased = b.cast(b.add(exponent, int(x.info.maxexp) - 1), x.bits_type)
    return x.like(b.op("bitcast", b.mul(biased, 2 ** int(x.info.nmant)), type=x.type))


def _beyond_linear(r: Real) -> Real:
    """`(exp(r) - 1 - r) / r**2`."""
    return r.series([1 / math.factorial(k) for k in range(2, 8 if r.single else 14)])


def _split_exponential(x: Real) -> tuple[Value, Real]:
    """`n` and `q` of `exp(x) = 2**n * (1 + q)`."""
    n = (x * math.log2(math.e)).op("rint")
    high, low = _ln2(x)
    r = n.op("fma", -low, n.op("fma", -high, x))
    return x.b.op("small_int", n.value, type=I64), (r * r).op("fma", _beyond_linear(r), r)


def exp(x: Real) -> Real:
    b, reach = x.b, 110.0 if x.single else 760.0
    n, q = _split_exponential(x.op("max", -reach).op("min", reach))
    half = b.op("shr", n, constant(1))  # in two steps, to reach subnormals and infinity
    scale = _power_of_two(x, half)
    # A product that underflows is slow on many processors, but one with zero is not.
    rest = _power_of_two(x, b.op("sub", n, half)).unless(
        x.test("lt", -104 if x.single else -746), 0
    )
    return q.op("fma", scale, scale) * rest


def _moderate(x: Real) -> Value:
    """Whether `exp(x)` is far from overflow and underflow."""
    return x.op("abs").test("lt", 80.0 if x.single else 700.0)


def _growth(x: Real) -> Real:
    """`exp(x) - 1`, for moderate arguments."""
    n, q = _split_exponential(x)
    scale = _power_of_two(x, n)
    return q.op("fma", scale, scale - 1.0)


def exp2(x: Real) -> Real:
    n = x.op("rint")
    r = (x - n) * float(_LN2)
    scale = _power_of_two(x, x.b.op("small_int", n.value, type=I64))
    result = (r * r).op("fma", _beyond_linear(r), r).op("fma", scale, scale)
    return or_library(result, _moderate(x), "exp2", x)


def expm1(x: Real) -> Real:
    return or_library(_growth(x).op("copysign", x), _moderate(x), "expm1", x)


def sinh(x: Real) -> Real:
    growth = _growth(x.op("abs"))
    result = ((growth + growth / (growth + 1.0)) * 0.5).op("copysign", x)
    return or_library(result, _moderate(x), "sinh", x)


def cosh(x: Real) -> Real:
    rising = exp(x.op("abs"))
    return or_library(rising.op("fma", 0.5, x.like(0.5) / rising), _moderate(x), "cosh", x)


def tanh(x: Real) -> Real:
    growth = _growth(x.op("abs").op("min", 20.0) * 2.0)
    return (growth / (growth + 2.0)).op("copysign", x)


def _take_apart(x: Real) -> tuple[Real, Real]:
    """`e` and a small `f` of `x = 2**e * (1 + f)`, for a normal number."""
    b, digits = x.b, int(x.info.nmant)
    bits = b.op("bitcast", x.value, type=x.bits_type)
    root_half = b.op("bitcast", x.like(math.sqrt(0.5)).value, type=x.bits_type)
    above = b.op("sub", bits, root_half)
    fraction = b.add(b.op("and", above, constant(2**digits - 1, x.bits_type)), root_half)
    e = x.like(b.cast(b.op("shr", above, constant(digits, x.bits_type)), x.type))
    return e, x.like(b.op("bitcast", fraction, type=x.type)) - 1.0


def _odd_powers(s: Real) -> Real:
    """`2 * atanh(s) / s - 2`."""
    return (s * s).series([2 / k for k in range(3, 11 if s.single else 25, 2)]) * (s * s)


def _logarithm(x: Real, finish: Callable[[Real, Real, Real], Real]) -> Real:
    """`finish` gets `e`, `f` and `c`, where `log(x) = e * log(2) + f - c`."""
    subnormal, digits = x.test("lt", float(x.info.tiny)), float(x.info.nmant)
    e, f = _take_apart(x.unless(subnormal, x * 2.0**digits))
    s, half_square = f / (f + 2.0), f * f * 0.5
    correction = half_square - s * (half_square + _odd_powers(s))
    result = finish(e.unless(subnormal, e - digits), f, correction)
    special = x.unless(x.test("lt", 0.0), math.nan).unless(x.test("eq", 0.0), -math.inf)
    return special.unless(x.within(0.0, math.inf), result)


def log(x: Real) -> Real:
    high, low = _ln2(x)
    return _logarithm(x, lambda e, f, c: e.op("fma", high, f - e.op("fma", -low, c)))


def log2(x: Real) -> Real:
    return _logarithm(x, lambda e, f, c: (f - c).op("fma", math.log2(math.e), e))


def log1p(x: Real) -> Real:
    rounded = x + 1.0
    result = (log(rounded) + (x - (rounded - 1.0)) / rounded).op("copysign", x)
    return or_library(result, x.within(-1.0, math.inf), "log1p", x)


def asinh(x: Real) -> Real:
    size, square = x.op("abs"), x * x
    result = log1p(size + square / ((square + 1.0).op("sqrt") + 1.0)).op("copysign", x)
    return or_library(result, size.test("lt", _SAFE_TO_SQUARE), "asinh", x)


def acosh(x: Real) -> Real:
    excess = x - 1.0
    result = log1p(excess + excess.op("fma", excess, excess * 2.0).op("sqrt"))
    return or_library(result, x.within(1.0, _SAFE_TO_SQUARE), "acosh", x)


def atanh(x: Real) -> Real:
    size = x.op("abs")
    return (log1p(size * 2.0 / (x.like(1.0) - size)) * 0.5).op("copysign", x)


def cbrt(x: Real) -> Real:
    """One step of Newton's method on an exact residual, so that the roots of cubes are exact."""
    size = x.op("abs")
    root = exp(log(size) * (1 / 3))
    square = root * root
    rest = root.op("exact_fma", root, -square).op("fma", root, square.op("exact_fma", root, -size))
    is_zero = x.test("eq", 0.0)
    result = (root - rest / (square * 3.0)).op("copysign", x).unless(is_zero, x)
    usual = size.within(1 / _SAFE_TO_SQUARE, _SAFE_TO_SQUARE)
    return or_library(result, x.b.op("or", usual, is_zero), "cbrt", x)


def _long_logarithm(x: Real) -> tuple[Real, Real]:
    """Of a normal float64, as a sum of two with about 60 good bits."""
    e, f = _take_apart(x)
    divisor = f + 2.0
    s = f / divisor
    s_low = (-s).op("fma", f - (divisor - 2.0), (-s).op("exact_fma", divisor, f)) / divisor
    high, low = _ln2(x)
    whole, twice = e * high, s + s  # both exact
    head = whole + twice
    small = s_low.op("fma", (s * s).op("fma", 2.0, 2.0), e.op("fma", low, (whole - head) + twice))
    tail = s.op("fma", _odd_powers(s), small)
    total = head + tail
    return total, (head - total) + tail


def _is_normal(x: Real) -> Value:
    return x.within(float(x.info.tiny), math.inf)


def log10(x: Real) -> Real:
    """Exact at powers of ten."""
    if x.single:
        (high, low), scale = pieces(_LN2 / _LN10, x, 2), float(1 / _LN10)
        return _logarithm(
            x, lambda e, f, c: e.op("exact_fma", high, (f - c).op("fma", scale, e * low))
        )
    head, tail = _long_logarithm(x)
    high, low = pieces(1 / _LN10, x, 2)
    result = head.op("exact_fma", high, head.op("fma", low, tail * high))
    return or_library(result, _is_normal(x), "log10", x)


def _single_power(x: Real, y: Real) -> Real:
    """In float64, with only the terms that 32 good bits need."""
    b, (e, f) = x.b, (part.to(F64) for part in _take_apart(x))
    s = f / (f + 2.0)
    series = (s * s).series([2 / k / math.log(2) for k in range(1, 15, 2)])
    exponent = s.op("fma", series, e) * y.to(F64)
    n = exponent.op("rint")
    near = (exponent - n).series([math.log(2) ** k / math.factorial(k) for k in range(9)])
    result = near.to(F32) * _power_of_two(x, b.op("small_int", n.value, type=I64))
    moderate = exponent.to(F32).op("abs").test("lt", 120.0)
    return or_library(result, b.op("and", _is_normal(x), moderate), "pow", x, y)


def power(x: Real, y: Real) -> Real:
    b = x.b
    if x.single:
        return _single_power(x, y)
    head, tail = _long_logarithm(x)
    product = y * head
    n = (product * math.log2(math.e)).op("rint")
    high, low = _ln2(x)
    r = n.op("exact_fma", -high, product)
    r_low = n.op("fma", -low, y.op("fma", tail, y.op("exact_fma", head, -product)))
    first = r + 1.0
    rest = (r * r).op("fma", _beyond_linear(r), (x.like(1.0) - first) + r)
    near = first + r_low.op("fma", first + rest, rest)
    result = near * _power_of_two(x, b.op("small_int", n.value, type=I64))
    usual = b.all([_is_normal(x), y.op("abs").test("le", _LARGEST_POWER), _moderate(product)])
    return or_library(result, usual, "pow", x, y)
