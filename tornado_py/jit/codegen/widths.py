"""Picks the narrowest integer type that gives an operation's true result."""

from __future__ import annotations

from tornado_py.jit.ir import Node, Value
from tornado_py.jit.ops import OPS
from tornado_py.jit.types import U8, U32, Range, Type, hull, narrowest

_SIGNED_OPS = frozenset({"abs", "inside", "wrap"})


def _fitting(type: Type, values: Range, at_least: int) -> Type:
    """Hashes and random numbers mask Python ints to 32 bits, which only an unsigned type holds."""
    if at_least <= 8 < type.bits and U8.holds(values):
        return U8
    signed = narrowest(type, values, at_least)
    return U32 if signed.bits == 64 and at_least <= 32 and U32.holds(values) else signed


def storage_type(value: Value, at_least: int) -> Type:
    return _fitting(value.type, value.range, at_least) if value.type.is_integer else value.type


def working_type(node: Node, at_least: int) -> Type:
    """The type to convert the operands to. For conversions, that is the source type."""
    type, result = node.args[-1].type, node.result
    if not type.is_integer:
        return type
    if OPS[node.op].modular and result.type.is_integer and node.op != "cast":
        return storage_type(result, at_least)
    ranges = list(node.ranges)
    if node.op == "bitcast":
        return type
    if node.op in ("shl", "shr"):
        at_least = max(at_least, ranges[1][1] + 1)
    if result.type is type:
        ranges.append(result.range)
    fit = narrowest if node.op in _SIGNED_OPS else _fitting
    return fit(type, hull(*ranges), at_least)
