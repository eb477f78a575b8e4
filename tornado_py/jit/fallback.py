"""`fallback="numba"`: Numba's own compiler, for code outside the kernel language."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

from tornado_py.core.errors import CompileError
from tornado_py.core.loops import prange
from tornado_py.jit.program import Options


@cache
def _teach_numba_prange() -> None:
    from numba.extending import overload

    overload(prange)(lambda *bounds: lambda *bounds: range(*bounds))


def compile_with_numba(function: FunctionType, options: Options) -> Callable[..., Any]:
    import numba
    from numba.core.errors import NumbaError, UnsupportedBytecodeError

    _teach_numba_prange()
    compiled = numba.njit(
        boundscheck=options.boundscheck, fastmath=options.fastmath, nogil=True, error_model="numpy"
    )(function)

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return compiled(*args, **kwargs)
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise CompileError(
                f"Numba cannot compile `{function.__name__}` either; use tp.host(fn, writes=...) "
                f"to run it as Python.\n{error}"
            ) from None

    return call
