"""The table of pure operations: for each, its meaning, range, cost and lowerings.

Operands share one type, which is also the result's, except that comparisons give a bool, `select`
takes one first and conversions name theirs. A lowering is keyed by the kinds of type it serves.
In templates `{0}` and `{1}` are operands, `{T}` is their type and `{S}` the suffix of an LLVM
intrinsic; `{last}` and `{before}` are the results of earlier steps, `{B}` the type of a condition,
`{F}` the suffix of a C function.
Operations with no lowering are rewritten into others by `passes.expand`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from tornado_py.jit.types import Range, hull, magnitude, product_range

TWIN_LIMIT = 2**30


@dataclass(frozen=True)
class Op:
    evaluate: Callable[..., Any]  # on NumPy scalars
    llvm: dict[str, str] = field(default_factory=dict)
    c: dict[str, str] = field(default_factory=dict)
    bounds: Callable[..., Range | None] | None = None  # of the result, before it wraps around
    cost: float = 1  # roughly, in scalar instructions
    modular: bool = False  # low bits of the result depend on low bits of the operands alone
    commutes: bool = False
    compares: bool = False
    libm: bool = False  # a C library function, called for one element at a time


def lowering(table: dict[str, str], kind: str) -> str:
    return next(text for kinds, text in table.items() if kind in kinds)


def _corners(function: Callable[[int, int], int], a: Range, b: Range) -> Range:
    values = [function(x, y) for x in a for y in b]
    return min(values), max(values)


def _all_bits(a: Range, b: Range) -> Range:
    top = 1 << max(magnitude(a), magnitude(b)).bit_length()
    return (0 if min(a[0], b[0]) >= 0 else -top), top - 1


def _and_bounds(a: Range, b: Range) -> Range:
    limits = [r[1] for r in (a, b) if r[0] >= 0]
    return (0, min(limits)) if limits else _all_bits(a, b)


def _floordiv_bounds(a: Range, b: Range) -> Range:
    if b[0] > 0:
        return _corners(lambda x, y: x // y, a, b)
    return hull(a, (0, 0)) if b[0] == 0 else (-magnitude(a), magnitude(a))


def _quotient_bounds(a: Range, b: Range) -> Range:
    if b[0] > 0:
        return _corners(lambda x, y: abs(x) // y * (1 if x > 0 else -1), a, b)
    return _floordiv_bounds(a, b)


def _remainder_bounds(a: Range, b: Range) -> Range:
    most = max(magnitude(b) - 1, 0)
    return max(min(a[0], 0), -most), min(max(a[1], 0), most)


def _exact_fma(*operands: Any) -> Any:
    a, b, c = map(float, operands)
    finite = all(map(math.isfinite, (a * b, c)))
    return float(Fraction(a) * Fraction(b) + Fraction(c)) if finite else a * b + c


def _safe(divisor: Any) -> Any:
    return divisor.dtype.type(1) if int(divisor) in (0, -1) else divisor


def _shift_bounds(shift: Callable[[int, int], int]) -> Callable[[Range, Range], Range | None]:
    return lambda a, b: _corners(shift, a, b) if b[0] >= 0 and b[1] < 64 else None


def _wrap_bounds(index: Range, size: Range) -> Range:
    wrapped = (index[0] + size[0], min(index[1], -1) + size[1])
    return hull(wrapped, (0, max(index[1], 0))) if index[0] < 0 else index


def _less(a: Range, b: Range) -> Range:
    return int(a[1] < b[0]), int(a[0] < b[1])


def _equal(a: Range, b: Range) -> Range:
    return int(a[0] == a[1] == b[0] == b[1]), int(a[0] <= b[1] and b[0] <= a[1])


def _opposite(truth: Range) -> Range:
    return 1 - truth[1], 1 - truth[0]


def _binary(**opcodes: str) -> dict[str, str]:
    return {kinds: opcode + " {T} {0}, {1}" for kinds, opcode in opcodes.items()}


def _intrinsic(name: str, arity: int = 1, extra: str = "") -> str:
    operands = ", ".join(f"{{T}} {{{k}}}" for k in range(arity))
    return f"call {{T}} @llvm.{name}.{{S}}({operands}{extra})"


def _arithmetic(function: Any, name: str, sign: str, bounds: Any, commutes: bool = True) -> Op:
    llvm = _binary(iu=name, f=f"f{name} {{flags}}")
    return Op(function, llvm, {"iuf": f"{{0}} {sign} {{1}}"}, bounds, 1, True, commutes)


def _bitwise(function: Any, name: str, sign: str, bounds: Any) -> Op:
    return Op(function, _binary(biu=name), {"biu": f"{{0}} {sign} {{1}}"}, bounds, 1, True, True)


def _comparison(function: Any, sign: str, signed: str, unsigned: str, real: str, bounds: Any) -> Op:
    llvm = _binary(i=f"icmp {signed}", bup=f"icmp {unsigned}", f=f"fcmp {real}")
    c = {"biufp": f"{{0}} {sign} {{1}}"}
    return Op(function, llvm, c, bounds, commutes=signed == unsigned, compares=True)


def _extremum(function: Any, sign: str, predicate: str) -> Op:
    """Python's own: the first operand, unless the second compares as better."""
    name = function.__name__
    llvm = {
        "i": _intrinsic(f"s{name}", 2),
        "u": _intrinsic(f"u{name}", 2),
        "f": f"fcmp {predicate} {{T}} {{1}}, {{0}}; "
        "select {B} {last}, {T} {1}, {T} {0}",
    }
    c = {"iuf": f"{{1}} {sign} {{0}} ? {{1}} : {{0}}"}
    return Op(function, llvm, c, lambda a, b: (function(a[0], b[0]), function(a[1], b[1])))


def _nan_extremum(function: Any, sign: str, predicate: str) -> Op:
    """NumPy's: NaN if either operand is."""
    llvm = (
        f"fcmp {predicate} {{T}} {{0}}, {{1}}; select {{B}} {{last}}, {{T}} {{0}}, {{T}} {{1}}; "
        "fcmp uno {T} {0}, {0}; select {B} {last}, {T} {0}, {T} {before}"
    )
    c = f"{{0}} {sign} {{1}} || {{0}} != {{0}} ? {{0}} : {{1}}"
    return Op(function, {"f": llvm}, {"f": c}, cost=3, commutes=True)


def _instruction(function: Any, name: str, arity: int = 1, cost: float = 1, llvm: str = "") -> Op:
    c = f"INSTRUCTION({name}, {{F}})({', '.join(f'{{{k}}}' for k in range(arity))})"
    return Op(function, {"f": _intrinsic(llvm or name, arity)}, {"f": c}, cost=cost)


def _libm(function: Any, name: str, arity: int = 1, cost: float = 40) -> Op:
    c = f"{name}({', '.join(f'{{{k}}}' for k in range(arity))})"

    def evaluate(*operands: Any) -> Any:
        return function(*(np.float64(x) for x in operands))

    return Op(evaluate, {"f": name}, {"f": c}, cost=cost, libm=True)


OPS: dict[str, Op] = {
    "add": _arithmetic(np.add, "add", "+", lambda a, b: (a[0] + b[0], a[1] + b[1])),
    "sub": _arithmetic(np.subtract, "sub", "-", lambda a, b: (a[0] - b[1], a[1] - b[0]), False),
    "mul": _arithmetic(np.multiply, "mul", "*", product_range),
    "div": Op(np.divide, _binary(f="fdiv {flags}"), {"f": "{0} / {1}"}, cost=4),
    "neg": Op(
        np.negative,
        {"iu": "sub {T} zeroinitializer, {0}", "f": "fneg {T} {0}"},
        {"iuf": "-{0}"},
        lambda a: (-a[1], -a[0]),
        modular=True,
    ),
    "abs": Op(
        np.abs,
        {"i": _intrinsic("abs", extra=", i1 false"), "f": _intrinsic("fabs")},
        {"i": "{0} < 0 ? -(u{T}){0} : (u{T}){0}", "f": "INSTRUCTION(fabs, {F})({0})"},
        lambda a: (max(0, a[0], -a[1]), magnitude(a)),
    ),
    # These two round towards zero, and take the divisors 0 and -1, which could trap, as 1.
    "quotient": Op(
        lambda a, b: (a - np.fmod(a, _safe(b))) // _safe(b),
        _binary(i="sdiv", u="udiv"),
        {"iu": "{0} / {1}"},
        _quotient_bounds,
        cost=6,
    ),
    "remainder": Op(
        lambda a, b: np.fmod(a, _safe(b)),
        _binary(i="srem", u="urem"),
        {"iu": "{0} % {1}"},
        _remainder_bounds,
        cost=6,
    ),
    "floordiv": Op(np.floor_divide, bounds=_floordiv_bounds, cost=10),
    "mod": Op(np.mod, bounds=lambda a, b: (min(b[0] + 1, 0), max(b[1] - 1, 0)), cost=10),
    "and": _bitwise(np.bitwise_and, "and", "&", _and_bounds),
    "or": _bitwise(np.bitwise_or, "or", "|", _all_bits),
    "xor": _bitwise(np.bitwise_xor, "xor", "^", _all_bits),
    "not": Op(np.logical_not, {"b": "xor {T} {0}, {true}"}, {"b": "!{0}"}, _opposite),
    "popcount": Op(  # of an unsigned integer
        np.bitwise_count,
        {"iu": _intrinsic("ctpop")},
        {"iu": "popcount({0})"},
        lambda a: (0, a[1].bit_length()),
        cost=2,
    ),
    # A count beyond the type's width gives an unspecified result.
    "shl": Op(
        np.left_shift,
        {"iu": "shl {T} {0}, {1}; freeze {T} {last}"},
        {"iu": "{0} << {1}"},
        _shift_bounds(int.__lshift__),
    ),
    "shr": Op(
        np.right_shift,
        {"i": "ashr {T} {0}, {1}; freeze {T} {last}", "u": "lshr {T} {0}, {1}; freeze {T} {last}"},
        {"iu": "{0} >> {1}"},
        _shift_bounds(int.__rshift__),
    ),
    "lt": _comparison(np.less, "<", "slt", "ult", "olt", _less),
    "le": _comparison(
        np.less_equal, "<=", "sle", "ule", "ole", lambda a, b: _opposite(_less(b, a))
    ),
    "eq": _comparison(np.equal, "==", "eq", "eq", "oeq", _equal),
    "ne": _comparison(np.not_equal, "!=", "ne", "ne", "une", lambda a, b: _opposite(_equal(a, b))),
    "inside": Op(
        lambda index, size: 0 <= index < size,
        _binary(i="icmp ult"),
        {"i": "(u{T}){0} < (u{T}){1}"},
        lambda a, n: (int(a[0] >= 0 and a[1] < n[0]), int(a[1] >= 0 and max(a[0], 0) < n[1])),
        compares=True,
    ),
    "wrap": Op(
        lambda index, size: index + size if index < 0 else index,
        {
            "i": "icmp slt {T} {0}, zeroinitializer; "
            "select {B} {last}, {T} {1}, {T} zeroinitializer; add {T} {0}, {last}"
        },
        {"i": "{0} < 0 ? {0} + {1} : {0}"},
        _wrap_bounds,
        cost=2,
    ),
    "min": _extremum(min, "<", "olt"),
    "max": _extremum(max, ">", "ogt"),
    "minimum": _nan_extremum(np.minimum, "<", "olt"),
    "maximum": _nan_extremum(np.maximum, ">", "ogt"),
    "select": Op(
        lambda condition, a, b: a if condition else b,
        {"biufp": "select {B} {0}, {T} {1}, {T} {2}"},
        {"biufp": "{0} ? {1} : {2}"},
        lambda _, a, b: hull(a, b),
        modular=True,
    ),
    # The printers spell conversions out, since they depend on two types.
    "cast": Op(lambda a: a, bounds=lambda a: a, modular=True),
    "small_int": Op(np.trunc, bounds=lambda _: (-TWIN_LIMIT, TWIN_LIMIT)),  # of a float that fits
    "bitcast": Op(lambda a: a, cost=0),
    "fma": _instruction(lambda a, b, c: a * b + c, "fma", 3, llvm="fmuladd"),
    "exact_fma": _instruction(_exact_fma, "fma", 3),
    "sqrt": _instruction(np.sqrt, "sqrt", cost=5),
    "floor": _instruction(np.floor, "floor"),
    "ceil": _instruction(np.ceil, "ceil"),
    "trunc": _instruction(np.trunc, "trunc"),
    "rint": _instruction(np.rint, "rint"),
    "copysign": _instruction(np.copysign, "copysign", 2),
    "pow": _libm(np.power, "pow", 2, cost=70),
    "atan2": _libm(np.arctan2, "atan2", 2, cost=70),
    "hypot": _libm(np.hypot, "hypot", 2),
    "fmod": _libm(np.fmod, "fmod", 2),
    "erf": _libm(math.erf, "erf"),
    "erfc": _libm(math.erfc, "erfc"),
}
for _name in "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan sinh cosh tanh".split():
    OPS[_name] = _libm(getattr(np, _name), _name)
for _name in "asin acos atan asinh acosh atanh".split():
    OPS[_name] = _libm(getattr(np, "arc" + _name[1:]), _name)

DIVISIONS = frozenset({"quotient", "remainder"})
CONVERSIONS = frozenset({"cast", "small_int", "bitcast"})
