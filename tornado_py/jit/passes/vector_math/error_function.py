"""The error function, whose tail has no usable Taylor series and so is interpolated."""

from __future__ import annotations

import itertools
import math
from decimal import Decimal, localcontext
from functools import cache

from tornado_py.jit.passes.vector_math.exponentials import exp
from tornado_py.jit.passes.vector_math.reals import Real

_TWO_OVER_ROOT_PI = Decimal("1.12837916709551257389615890312154517168810125865799771368817144")
_SATURATED = 6  # from here on it rounds to 1
_PIVOT = 3


def _scaled_tail(x: Decimal) -> Decimal:
    """`erfc(x) * exp(x * x)`."""
    term = total = x
    for k in range(1, 200):
        term *= 2 * x * x / (2 * k + 1)
        total += term
    return (x * x).exp() - _TWO_OVER_ROOT_PI * total


@cache
def _tail_polynomial(count: int) -> list[float]:
    """In `t = (x - pivot) / (x + pivot)`, through Chebyshev's nodes for x from 1 to saturation."""
    low, high = ((x - _PIVOT) / (x + _PIVOT) for x in (1, _SATURATED))
    shares = (round(math.sin((k + 0.5) * math.pi / 2 / count) ** 2, 4) for k in range(count))
    with localcontext() as context:
        context.prec = 60
        nodes = [Decimal(low + share * (high - low)) for share in shares]
        differences = [_scaled_tail(_PIVOT * (1 + t) / (1 - t)) for t in nodes]
        for order in range(1, count):
            pairs = zip(
                itertools.pairwise(differences[order - 1 :]), nodes, nodes[order:], strict=False
            )
            differences[order:] = [(b - a) / (last - first) for (a, b), first, last in pairs]
        powers: list[Decimal] = []
        for node, difference in zip(reversed(nodes), reversed(differences), strict=True):
            pairs_of_powers = itertools.pairwise([difference, *powers, Decimal(0)])
            powers = [lower - node * own for lower, own in pairs_of_powers]
        return list(map(float, powers))


def erf(x: Real) -> Real:
    size = x.op("abs").op("min", float(_SATURATED))
    square, terms = size * size, range(11 if x.single else 19)
    taylor = [_TWO_OVER_ROOT_PI * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in terms]
    near = size * square.series(list(map(float, taylor)))
    t = (size - float(_PIVOT)) / (size + float(_PIVOT))
    far = exp(-square).op("fma", -t.series(_tail_polynomial(8 if x.single else 16)), 1.0)
    return far.unless(size.test("lt", 1.0), near).op("copysign", x)
