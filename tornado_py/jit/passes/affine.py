"""Bounds on index expressions over the iterations of the loops inside a given one."""

from __future__ import annotations

from collections.abc import Callable

from tornado_py.jit.ir import Loop, Value
from tornado_py.jit.polynomial import Polynomial, number

Limit = Callable[[Value, bool], Polynomial | None]
"""Given a symbol and whether an upper bound is wanted, a bound on the symbol."""


def loop_of_counter(value: Value) -> Loop | None:
    block = value.block
    if block and block.owner and block.owner.op == "loop" and block.params[0] is value:
        return Loop(block.owner)
    return None


def interval_limit(symbol: Value, upper: bool) -> Polynomial:
    return number(symbol.range[upper])


def eliminate(
    p: Polynomial,
    upper: bool,
    is_inner: Callable[[Value], bool],
    limit: Limit,
    needs: list[Polynomial] | None = None,
) -> Polynomial | None:
    """A bound on `p` that is free of inner symbols. It holds if all `needs` are at least zero."""
    while symbols := [symbol for symbol in p.symbols() if is_inner(symbol)]:
        newest = max(symbols, key=lambda symbol: symbol.serial)
        parts = p.split(newest)
        if parts is None:
            return None
        slope, rest = parts
        low, high = slope.bounds()
        if low < 0 < high:
            if needs is None or any(map(is_inner, slope.symbols())):
                return None
            needs.append(slope)
        bound = limit(newest, upper == (high > 0))
        if bound is None:
            return None
        p = rest + slope * bound
    return p
