"""Makes jobs from functions and arguments."""

from __future__ import annotations

import inspect
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from tornado_py.core.errors import CompileError, warn
from tornado_py.core.graph import Choices
from tornado_py.devices.device import ForeignSource
from tornado_py.jit.fallback import compile_with_numba
from tornado_py.jit.frontend.inputs import is_addressable
from tornado_py.jit.frontend.source import NoSourceError, remember
from tornado_py.jit.program import NDArray, Options
from tornado_py.runtime import variables
from tornado_py.runtime.arguments import Arguments
from tornado_py.runtime.compiled import CompiledJob, Kernel
from tornado_py.runtime.jobs import HostCode, HostJob, Job, map_arrays, written_anywhere
from tornado_py.runtime.parameters import Parameters
from tornado_py.runtime.wrapped_jobs import OPENCL_GPU, StagedJob, VariantJob

all_definitions: weakref.WeakSet[Definition] = weakref.WeakSet()
forced_options: list[dict[str, Any]] = []  # the last replaces options of every task


class Definition(ABC):
    revision = 0  # rises whenever any definition gains a variant

    def __init__(self, name: str) -> None:
        self.name = name
        self.variants: dict[str, Definition | ForeignSource] = {}
        self.tasks: weakref.WeakSet[Any] = weakref.WeakSet()  # that call it
        all_definitions.add(self)

    @abstractmethod
    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments: ...

    @abstractmethod
    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Job: ...


class Entry(NamedTuple):
    """A call as the user wrote it."""

    definition: Definition
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    pinned: Choices


def _label(function: Callable[..., Any]) -> str:
    name = getattr(function, "__qualname__", type(function).__name__)
    return f"{getattr(function, '__module__', '')}.{name}"


def _only_numbers(value: Any) -> bool:
    """Whether no array can hide in it, as one could in a list or an object."""
    if isinstance(value, tuple):
        return all(map(_only_numbers, value))
    return isinstance(value, np.ndarray | np.generic | int | float | complex | str | None)


class CompiledDefinition(Definition):
    def __init__(self, function: FunctionType, options: Options, fallback: str | None) -> None:
        super().__init__(function.__name__)
        remember(function)
        self.kernel = Kernel(function, options)
        self._kernels = {options: self.kernel}
        self.fallback = fallback
        self.parameters = Parameters(function)
        self._interpreted = ""  # why it runs as plain Python
        self._for_numba: dict[Hashable, str] = {}

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        return Arguments(self.parameters.flatten(args, kwargs))

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Job:
        arguments = self.arguments(args, kwargs)
        if variables.disable_jit() not in (None, "", "0"):
            return self._on_host(
                self.kernel.function, arguments, "TORNADO_PY_DISABLE_JIT is set", True
            )
        for use in arguments.uses.values():
            if not (use.storage or is_addressable(use.array)):  # an `Array` always is
                return StagedJob(arguments, self._with_variants)
        return self._with_variants(arguments)

    def _with_variants(self, arguments: Arguments) -> Job:
        default = self.job(arguments)
        if not self.variants:
            return default
        jobs: dict[str, Job] = {}
        for kind, variant in self.variants.items():
            if isinstance(variant, CompiledDefinition | HostDefinition):
                jobs[kind] = variant.job(arguments)
            elif isinstance(variant, ForeignSource) and isinstance(default, CompiledJob):
                job = CompiledJob(default.version.with_source(variant), arguments)
                jobs[OPENCL_GPU if kind == "gpu" else kind] = job
        return VariantJob(default, jobs)

    def job(self, arguments: Arguments) -> Job:
        kinds = self.fallback and map_arrays(lambda a: (a.dtype, a.ndim), arguments.values)
        kinds = kinds and tuple(
            kind if isinstance(value, np.ndarray) else type(value)
            for kind, value in zip(kinds, arguments.values, strict=True)
        )
        if not self._interpreted and kinds not in self._for_numba:
            try:
                return CompiledJob(self._kernel_in_force().version(arguments), arguments)
            except CompileError as error:
                if self.fallback:
                    self._for_numba[kinds] = str(error).partition("\n")[0]
                elif isinstance(error, NoSourceError):
                    self._interpreted = str(error)
                    message = (
                        f"task `{self.name}` runs as plain Python, because {error}. "
                        "Define it in a file or a notebook"
                    )
                    warn(message)
                else:
                    raise error.with_traceback(None) from None
        if self._interpreted:
            return self._on_host(self.kernel.function, arguments, self._interpreted, True)
        return self._on_host(
            self._numba, arguments, f"it falls back to Numba ({self._for_numba[kinds]})"
        )

    def _kernel_in_force(self) -> Kernel:
        if not forced_options:
            return self.kernel
        options = replace(self.kernel.options, **forced_options[-1])
        known = self._kernels.get(options)
        return known or self._kernels.setdefault(options, Kernel(self.kernel.function, options))

    @cached_property
    def _numba(self) -> Callable[..., Any]:
        return compile_with_numba(self.kernel.function, self.kernel.options)

    def _on_host(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        reason: str,
        stands_in: bool = False,
    ) -> Job:
        bound = self.parameters.signature.bind_partial()
        bound.arguments.update(zip(bound.signature.parameters, arguments.values, strict=True))
        code = HostCode(_label(self.kernel.function), reason, stands_in)
        return HostJob(
            code, partial(function, *bound.args, **bound.kwargs), written_anywhere(arguments), True
        )


class HostDefinition(Definition):
    def __init__(
        self,
        function: Callable[..., Any],
        writes: Iterable[int | str] | None,
        seconds: float | None = None,
    ) -> None:
        super().__init__(getattr(function, "__name__", type(function).__name__))
        self._function = function
        self._code = HostCode(_label(function), "it is a host task", seconds=seconds)
        self.seconds = seconds
        self.writes = None if writes is None else self._with_aliases(set(writes))

    def _with_aliases(self, writes: set[int | str]) -> set[int | str]:
        """Adds the name of each position and the position of each name."""
        try:
            parameters = inspect.signature(
                getattr(self._function, "py_func", self._function)
            ).parameters
        except ValueError:  # many extension functions do not tell
            return writes
        open_ended = any(p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in parameters.values())
        for item in writes:
            if not open_ended and item not in parameters and item not in range(len(parameters)):
                raise TypeError(
                    f"`{self.name}` has no parameter {item!r}. It has: {', '.join(parameters)}"
                )
        return writes.union(*(pair for pair in enumerate(parameters) if writes.intersection(pair)))

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        return Arguments((*args, *kwargs.values()), convert=False)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Job:
        return self.job(self.arguments(args, kwargs), list(kwargs))

    def job(self, arguments: Arguments, keywords: Iterable[str] = ()) -> Job:
        keywords = list(keywords)
        count = len(arguments.values) - len(keywords)
        values = []
        for key, value in zip([*range(count), *keywords], arguments.values, strict=True):
            written = self.writes is None or key in self.writes
            values.append(map_arrays(partial(self._declare, arguments, written), value))
        function = partial(
            self._function, *values[:count], **dict(zip(keywords, values[count:], strict=True))
        )
        opaque = self.writes is None or not _only_numbers(arguments.values)
        return HostJob(self._code, function, arguments, opaque)

    @staticmethod
    def _declare(arguments: Arguments, written: bool, array: NDArray) -> NDArray:
        if written:
            arguments.use(array, array.flags.writeable)
            return array
        view = array.view()
        view.flags.writeable = False  # so that a write that was not declared fails, and is not lost
        return view
