"""Elementary functions as straight-line arithmetic, which SIMD lanes can share.

Each reduces its argument to a short interval and sums a series there, with enough terms to leave
only rounding error.
"""

from __future__ import annotations

from collections.abc import Callable

from tornado_py.jit.builder import Builder
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import Node, Value
from tornado_py.jit.passes.vector_math import angles, error_function, exponentials
from tornado_py.jit.passes.vector_math.reals import Real
from tornado_py.jit.types import F32

_FORMS: dict[str, Callable[..., Real]] = {
    "acos": angles.acos,
    "acosh": exponentials.acosh,
    "asin": angles.asin,
    "asinh": exponentials.asinh,
    "atan": angles.atan,
    "atan2": angles.atan2,
    "atanh": exponentials.atanh,
    "cbrt": exponentials.cbrt,
    "cos": angles.cos,
    "cosh": exponentials.cosh,
    "erf": error_function.erf,
    "exp": exponentials.exp,
    "exp2": exponentials.exp2,
    "expm1": exponentials.expm1,
    "hypot": angles.hypot,
    "log": exponentials.log,
    "log10": exponentials.log10,
    "log1p": exponentials.log1p,
    "log2": exponentials.log2,
    "pow": exponentials.power,
    "sin": angles.sin,
    "sinh": exponentials.sinh,
    "tan": angles.tan,
    "tanh": exponentials.tanh,
}
_WITH_EXACT_PRODUCTS = frozenset({"acos", "asin", "cbrt", "cos", "log10", "sin", "tan"})
_WITH_EXACT_PRODUCTS_IN_FLOAT64 = _WITH_EXACT_PRODUCTS | {"pow"}


def has_vector_form(node: Node, target: Target) -> bool:
    single = node.result.type is F32
    fused = _WITH_EXACT_PRODUCTS if single else _WITH_EXACT_PRODUCTS_IN_FLOAT64
    return node.op in _FORMS and (target.has_fma or node.op not in fused)


def vector_form(b: Builder, op: str, args: list[Value]) -> Value:
    return _FORMS[op](*(Real(b, arg) for arg in args)).value
