"""Trigonometric functions and their inverses."""

from __future__ import annotations

import math
from fractions import Fraction

from tornado_py.jit.ir import ZERO, Value, constant
from tornado_py.jit.passes.vector_math.reals import Real, or_library, pieces
from tornado_py.jit.types import F32, F64, I64

_HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687553")


def _sine(x: Real, quarters_ahead: int) -> Real:
    b = x.b
    n, r = (x * (2 / math.pi)).op("rint"), x
    for piece in pieces(_HALF_PI, x, 3):
        r = n.op("fma", -piece, r)
    z, terms = r * r, range(1, 5 if x.single else 9)
    sine = (z * r).op("fma", z.series([(-1) ** k / math.factorial(2 * k + 1) for k in terms]), r)
    cosine = z.series([(-1) ** k / math.factorial(2 * k) for k in range(terms.stop + 1)])
    quadrant = b.add(b.op("small_int", n.value, type=I64), quarters_ahead)
    odd, negative = (b.op("ne", b.op("and", quadrant, constant(bit)), ZERO) for bit in (1, 2))
    result = sine.unless(odd, cosine)
    result = result.unless(negative, -result)
    return result if quarters_ahead else result.unless(x.test("eq", 0.0), x)


def _is_reducible(x: Real) -> Value:
    return x.op("abs").test("le", 2.0 ** (17 if x.single else 26))


def sin(x: Real) -> Real:
    return or_library(_sine(x, 0), _is_reducible(x), "sin", x)


def cos(x: Real) -> Real:
    return or_library(_sine(x, 1), _is_reducible(x), "cos", x)


def tan(x: Real) -> Real:
    return or_library(_sine(x, 0) / _sine(x, 1), _is_reducible(x), "tan", x)


def atan2(y: Real, x: Real) -> Real:
    up, across = y.op("abs"), x.op("abs")
    steep = across.test("lt", up)
    ratio = up.unless(steep, across) / across.unless(steep, up)
    ratio = ratio.unless(up.test("eq", across), x.like(1.0).unless(up.test("eq", 0.0), 0.0))
    wide = x.like(math.sqrt(2) - 1).test("lt", ratio)
    t = ratio.unless(wide, (ratio - 1.0) / (ratio + 1.0))
    z = t * t
    tail = z.series([(-1) ** k / (2 * k + 1) for k in range(1, 10 if x.single else 21)])
    angle = (z * t).op("fma", tail, t)
    high, low = pieces(_HALF_PI, x, 2)
    angle = angle.unless(wide, (angle + low / 2) + high / 2)
    angle = angle.unless(steep, (x.like(low) - angle) + high)
    behind = x.like(1.0).op("copysign", x).test("lt", 0.0)
    return angle.unless(behind, (x.like(2 * low) - angle) + 2 * high).op("copysign", y)


def atan(x: Real) -> Real:
    return atan2(x, x.like(1.0))


def _other_side(x: Real) -> Real:
    """Of a right triangle whose longest is 1."""
    return (-x).op("exact_fma", x, 1.0).op("sqrt")


def asin(x: Real) -> Real:
    return atan2(x, _other_side(x))


def acos(x: Real) -> Real:
    return atan2(_other_side(x), x)


def hypot(x: Real, y: Real) -> Real:
    b, u, v = x.b, x.to(F64), y.to(F64)
    length = (u * u + v * v).op("sqrt")
    if x.single:
        infinite = b.op("or", *(side.op("abs").test("eq", math.inf) for side in (x, y)))
        return length.to(F32).unless(infinite, math.inf)
    at_origin = b.op("and", x.test("eq", 0.0), y.test("eq", 0.0))
    return or_library(length, b.op("or", at_origin, length.within(1e-140, 1e140)), "hypot", x, y)
