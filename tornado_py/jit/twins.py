"""32-bit stand-ins for Python ints that were made from floats.

`int(x)` needs 64 bits, which SIMD units handle badly, though it is nearly always compared with a
size and then used as an index. Its twin is `int(x)` clamped to 31 bits. Twin and value are equal
while the twin's magnitude is below a limit; beyond it, they share their sign and both are at least
that large. Wherever this makes them interchangeable the twin is used, and the 64-bit value usually
ends up unused.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tornado_py.jit.ir import Value, constant
from tornado_py.jit.ops import TWIN_LIMIT
from tornado_py.jit.types import I32, I64, Type, magnitude

if TYPE_CHECKING:
    from tornado_py.jit.builder import Builder


def resolve(b: Builder, value: Value) -> Value:
    if value.twin and magnitude(b.facts.range(value.twin[0])) < value.twin[1]:
        return value.twin[0]
    return value


def _stand_ins(args: list[Value]) -> list[Value]:
    return [arg.twin[0] if arg.twin else arg for arg in args]


def comparable(b: Builder, args: list[Value]) -> list[Value]:
    """Operands that compare as the given ones do."""
    for wide, other in (args, args[::-1]):
        if wide.twin and not other.twin and magnitude(b.facts.range(other)) < wide.twin[1]:
            return _stand_ins(args)
    return args


def derive(b: Builder, op: str, args: list[Value], type: Type) -> tuple[Value, int] | None:
    """The twin of an operation's result and its limit, if the promise can be kept."""
    if op == "cast" and type is I64 and args[0].type.is_float:
        low, high = (constant(sign * TWIN_LIMIT, args[0].type) for sign in (-1, 1))
        clamped = b.op("min", b.op("max", low, args[0]), high)
        return b.op("small_int", clamped, type=I64), TWIN_LIMIT
    limits = [arg.twin[1] for arg in args if arg.twin]
    if not limits:
        return None
    others = max((magnitude(arg.range) for arg in args if not arg.twin), default=0)
    if op in ("add", "sub", "wrap") and len(limits) == 1:
        limit = limits[0] - others
    elif op in ("min", "max", "select", "neg", "abs") and others < min(limits):
        limit = min(limits)
    else:
        return None
    twin = b.op(op, *_stand_ins(args))
    return (twin, limit) if limit > TWIN_LIMIT // 4 and I32.holds(twin.range) else None
