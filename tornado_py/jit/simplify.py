"""Algebra that the builder applies as it goes. Every rule keeps the result bit for bit."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tornado_py.jit.ir import FALSE, TRUE, Value, constant
from tornado_py.jit.ops import OPS, TWIN_LIMIT
from tornado_py.jit.polynomial import polynomial
from tornado_py.jit.real_ranges import real_range
from tornado_py.jit.types import BOOL, I64, Type, magnitude

if TYPE_CHECKING:
    from tornado_py.jit.builder import Builder

_NEGATED = {"lt": "le", "le": "lt", "eq": "ne", "ne": "eq"}
_ROUNDINGS = frozenset({"floor", "ceil", "trunc", "rint"})


def compute(op: str, numbers: list[Any], types: list[Type], type: Type) -> Any:
    with np.errstate(all="ignore"):
        operands = (t.dtype.type(number) for number, t in zip(numbers, types, strict=True))
        result = np.asarray(OPS[op].evaluate(*operands))
        return (result.view(type.dtype) if op == "bitcast" else result.astype(type.dtype)).item()


def fold(op: str, args: list[Value], type: Type) -> Value:
    return constant(
        compute(op, [arg.const for arg in args], [arg.type for arg in args], type), type
    )


def simplify(b: Builder, op: str, args: list[Value], type: Type) -> Value | None:
    """A simpler value that equals the operation, if there is one."""
    if op == "select":
        return _select(b, *args)
    if args[0].type.kind == "p":
        return None
    if all(arg.const is not None for arg in args):
        return fold(op, args, type)
    if op == "cast":
        return _cast(b, args[0], type)
    if args[0].type is BOOL:
        return _logic(b, op, *args)
    if len(args) != 2:
        return None
    return _real(b, op, *args) if args[0].type.is_float else _integer(b, op, *args)


def _is_small(value: Value) -> bool:
    """Whether a float surely has an integer part that 32-bit lanes can hold."""
    limits = real_range(value)
    return limits is not None and max(map(abs, limits)) < TWIN_LIMIT


def fits_64_bits(b: Builder, value: Value) -> Value:
    """Whether it is a float in the range of an int64, as `int(value)` makes sure."""
    if not value.type.is_float:
        return FALSE
    return b.op("le", b.op("abs", value), constant(2.0**63, value.type))


def _cast(b: Builder, value: Value, type: Type) -> Value | None:
    if value.type is type:
        return value
    if value.type.is_float and type.is_integer and _is_small(value):
        return b.cast(b.op("small_int", value, type=I64), type)
    if value.op == "cast":
        source = value.args[0]
        widened = (
            source.type.is_float and value.type.is_float and source.type.bits <= value.type.bits
        )
        if type.is_float and value.type is I64 and fits_64_bits(b, source) is TRUE:
            # SIMD units convert 64-bit integers lane by lane. Adding zero turns -0.0 into 0.0.
            whole = source if source.op in _ROUNDINGS else b.op("trunc", source)
            return b.cast(b.op("add", whole, constant(0, source.type)), type)
        if widened or (value.exact and not source.type.is_float):
            return b.cast(source, type)
    return None


def _logic(b: Builder, op: str, x: Value, y: Value | None = None) -> Value | None:
    if op == "not":
        if x.op == "not":
            return x.args[0]
        if x.op in _NEGATED and x.args[0].type.is_integer:
            return b.op(_NEGATED[x.op], x.args[1], x.args[0])
    elif op in ("eq", "ne") and y is not None:
        return b.op("xor", x, y) if op == "ne" else b.op("not", b.op("xor", x, y))
    elif op == "xor" and y is FALSE:
        return x
    elif op in ("and", "or") and y is not None:
        neutral, dominant = (TRUE, FALSE) if op == "and" else (FALSE, TRUE)
        if y is neutral or x is y:
            return x
        if (
            y is dominant
            or (x.op == "not" and x.args[0] is y)
            or (y.op == "not" and y.args[0] is x)
        ):
            return dominant
    return None


def _real(b: Builder, op: str, x: Value, y: Value) -> Value | None:
    if y.const is None:
        return None
    if op == "lt" and y.const >= TWIN_LIMIT and _is_small(x):  # as a conversion to an int asks
        return TRUE
    if op in ("mul", "div") and y.const == 1:
        return x
    if op == "add" and y is constant(-0.0, y.type):
        return x
    if op == "div" and 2**-100 < abs(y.const) < 2**100 and abs(math.frexp(y.const)[0]) == 0.5:
        return b.op("mul", x, constant(1 / y.const, y.type))
    return None


def _is_slight(term: Value) -> bool:
    return term.const is None and magnitude(term.range) < 2**26


def _integer(b: Builder, op: str, x: Value, y: Value) -> Value | None:
    type, known = x.type, b.facts
    if y.const == 0 and op in ("add", "sub", "or", "xor", "shl", "shr"):
        return x
    if y.const == 1 and op in ("mul", "floordiv", "quotient"):
        return x
    if op == "sub":
        if y.const is not None and type.kind == "i":
            return b.op("add", x, b.op("neg", y))
        difference = (polynomial(x) - polynomial(y)).const
        if difference is not None and type.holds((difference, difference)):
            return constant(difference, type)
    elif op == "add" and y.const is not None and x.op == "add" and x.args[1].const is not None:
        return b.op("add", x.args[0], b.op("add", x.args[1], y))
    elif op == "add" and x.op == "add" and _is_slight(y) and _is_slight(x.args[1]):
        if magnitude(x.args[0].range) > 2**31 and x.args[0].block:
            return b.op("add", x.args[0], b.op("add", x.args[1], y))  # in narrower lanes
    elif op == "shl" and y.const is not None and 0 < y.const < type.bits - 1:
        return b.op("mul", x, constant(1 << y.const, type))
    elif op in ("lt", "le"):
        gap = int(op == "lt")
        if known.at_most(x, y, gap):
            return TRUE
        if known.at_most(y, x, 1 - gap):
            return FALSE
    elif op in ("eq", "ne"):
        same = polynomial(x) == polynomial(y)
        if same or known.at_most(x, y, 1) or known.at_most(y, x, 1):
            return constant(same == (op == "eq"), BOOL)
    elif op in ("min", "max"):
        for low, high in ((x, y), (y, x)):
            if known.at_most(low, high):
                return low if op == "min" else high
    elif op in ("wrap", "inside", "mod") and known.at_most(constant(0, type), x):
        if op == "wrap":
            return x
        if known.at_most(x, y, 1):
            return TRUE if op == "inside" else x
    elif op == "wrap" and known.range(x)[1] < 0:
        return b.op("add", x, y)
    return None


def _select(b: Builder, condition: Value, x: Value, y: Value) -> Value | None:
    if x.undefined or y.undefined:
        return y if x.undefined else x
    if condition.const is not None or x is y:
        return x if condition.const else y
    if condition.op == "not":
        return b.select(condition.args[0], y, x)
    if x.op == "select" and x.args[0] is condition:
        return b.select(condition, x.args[1], y)
    if y.op == "select" and y.args[0] is condition:
        return b.select(condition, x, y.args[2])
    if x.type is BOOL:
        if x.const is not None:
            return b.op("or", condition, y) if x.const else b.op("and", b.op("not", condition), y)
        if y.const is not None:
            return b.op("or", b.op("not", condition), x) if y.const else b.op("and", condition, x)
    elif condition.op in ("lt", "le") and condition.args[0].type is x.type:
        return _extremum(b, condition, x, y)
    elif condition.op == "and" and y.block:  # as in `if is_valid and d < best: best = d`
        guard, test = condition.args
        if test.op in ("lt", "le") and set(test.args) == {x, y}:
            best = _extremum(b, test, x, y)
            return best and b.select(guard, best, y)
    return None


def _extremum(b: Builder, condition: Value, x: Value, y: Value) -> Value | None:
    """Recognises `x if x < y else y` and its kin."""
    low, high = condition.args
    if x.type.is_float:
        if condition.op == "lt" and {x, y} == {low, high}:
            return b.op("min" if x is low else "max", y, x)
        return None
    # The condition is `slack >= 0`, and may put the tie on either side.
    slack = polynomial(high) - polynomial(low) - int(condition.op == "lt")
    difference = polynomial(x) - polynomial(y)
    if (difference - slack).const in (0, 1):
        return b.op("max", x, y)
    if (-difference - slack).const in (0, 1):
        return b.op("min", x, y)
    return None
