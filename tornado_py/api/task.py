"""`@task` and `host`."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, Generic, Literal, ParamSpec, TypeVar, cast, overload

from tornado_py.core.errors import DeviceError, unknown_name
from tornado_py.core.graph import Choices
from tornado_py.core.hardware import CPU, KINDS
from tornado_py.core.plan import Placement, as_choices
from tornado_py.devices.device import Device, ForeignSource
from tornado_py.devices.executable import Executable
from tornado_py.devices.memory import Journal
from tornado_py.jit.frontend.source import plain_function
from tornado_py.jit.program import Options
from tornado_py.runtime import context, inspection
from tornado_py.runtime.body import History, run_task
from tornado_py.runtime.claims import Claim
from tornado_py.runtime.compiled import CompiledJob
from tornado_py.runtime.definitions import CompiledDefinition, Definition, Entry, HostDefinition
from tornado_py.runtime.jobs import Job
from tornado_py.runtime.overrides import Overrides, any_overrides
from tornado_py.runtime.runtime import current_runtime, this_machine
from tornado_py.runtime.shortcuts import Shortcut
from tornado_py.runtime.submission import wait_for_submitted

Params = ParamSpec("Params")
Result = TypeVar("Result")
Variant = TypeVar("Variant")
_scopes = context.scopes
_ON_CPU = as_choices(CPU)
_NO_CODE = (lambda *_: NotImplemented), 0, None
_MOST_SHORTCUTS = 8


class Task(Generic[Params, Result]):
    """A function that the runtime compiles and places. Call it as you would the function."""

    py_func: Callable[Params, Result]
    """The function as it was written."""
    __name__: str
    __qualname__: str

    def __init__(
        self, function: Callable[Params, Result], definition: Definition, pinned: Choices = ()
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.__name__ = definition.name
        self.py_func = function
        self._definition, self._pinned = definition, pinned
        definition.tasks.add(self)
        self._history = History(definition.name)
        self._placed: dict[Choices, Task[Params, Result]] = {}
        self._shortcuts: list[Shortcut] = []  # for plain calls on the CPU, the latest first
        self._latest: tuple[Callable[..., Any], int, Executable | None] = _NO_CODE

    def __call__(self, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        if not (kwargs or _scopes):
            enter, pool, executable = self._latest
            outcome = enter(args, None, pool)
            if outcome is None:
                return None  # type: ignore[return-value]
            if outcome is not NotImplemented and executable:
                return executable.read(outcome, args, None)  # type: ignore[no-any-return]
        return self._call(args, kwargs)  # type: ignore[no-any-return]

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        definition = self._definition
        if _scopes or self._pinned not in ((), _ON_CPU) or any_overrides():
            return run_task(self._history, Entry(definition, args, kwargs, self._pinned))
        if self._shortcuts:
            arguments = definition.arguments(args, kwargs)
            for shortcut in self._shortcuts:
                if (result := shortcut.run(arguments)) is not NotImplemented:
                    return result
        job, platform = definition.bind(args, kwargs), this_machine()
        if job.arguments.home:
            return run_task(self._history, Entry(definition, args, kwargs, self._pinned))
        wait_for_submitted(job.uses)
        if isinstance(job, CompiledJob):
            self._remember(Shortcut(job, platform))
        with Claim.of(job.uses, on_host=True):
            return job.arguments.result(job.run(platform.cpu, _ON_CPU[0], Journal()))

    def _remember(self, shortcut: Shortcut) -> None:
        others = [old for old in self._shortcuts if old.version is not shortcut.version]
        self._shortcuts = [shortcut, *others[: _MOST_SHORTCUTS - 1]]
        if cast("CompiledDefinition", self._definition).parameters.arity is not None:
            self._latest = shortcut.executable.enter, shortcut.pool, shortcut.executable

    def on(self, device: Placement) -> Task[Params, Result]:
        """The same task, pinned to a device. A list of devices splits it between them."""
        pinned = as_choices(device)
        if pinned not in self._placed:
            self._placed[pinned] = Task(self.py_func, self._definition, pinned)
        return self._placed[pinned]

    def _targets(self, job: Job) -> list[Device]:
        runtime = current_runtime()
        pinned = Overrides(self.__name__, runtime.policy, is_schedule=False).pinned(
            self.__name__, job, self._pinned, runtime.platform
        )
        return [runtime.platform.device(choice.device) for choice in pinned] or [
            runtime.platform.cpu
        ]

    def warmup(self, *args: Params.args, **kwargs: Params.kwargs) -> Task[Params, Result]:
        """Compiles for arguments like these, without running."""
        job = self._definition.bind(args, kwargs)
        targets = self._targets(job)
        for device in targets:
            if reason := job.code.refusal(device):
                raise DeviceError(
                    f"`{device.id}` cannot run task `{self.__name__}`, because {reason}"
                )
            job.code.prepare(device, len(targets) > 1 and job.division is not None)
        return self

    def explain(self, *args: Params.args, **kwargs: Params.kwargs) -> str:
        """What becomes of each loop for arguments like these, and which devices can run it."""
        return inspection.explain(
            self.__name__, self._definition.bind(args, kwargs), current_runtime().platform
        )

    def source(self, device: str, *args: Params.args, **kwargs: Params.kwargs) -> str:
        """The code that is generated for a device: LLVM for a CPU, OpenCL C or CUDA C++."""
        job = self._definition.bind(args, kwargs)
        return inspection.source(self.__name__, job, current_runtime().platform.device(device))

    def variant(
        self, kind: str, *, global_size: Callable[..., Any] | None = None
    ) -> Callable[[Variant], Variant]:
        """A decorator that registers another implementation for a kind of device.

        It takes a Python function, a `host` task, or OpenCL C text. For text, `global_size` gives
        the grid from the call's arguments; the default is the first output's shape, reversed.
        """
        definition = self._definition
        if not isinstance(definition, CompiledDefinition):
            raise TypeError(
                "a host task cannot have variants; make it a variant of a compiled task"
            )
        if kind.partition(":")[0] not in KINDS:
            raise unknown_name("kind of device", kind, KINDS)

        def register(implementation: Variant) -> Variant:
            variant: Definition | ForeignSource
            if isinstance(implementation, str):
                if kind.partition(":")[0] not in ("opencl", "gpu"):
                    raise TypeError("only a variant for `opencl` or `gpu` can be OpenCL C text")
                variant = ForeignSource(implementation, global_size)
            elif isinstance(implementation, Task):
                variant = implementation._definition
            else:
                variant = _define(implementation, definition.kernel.options, None)
            definition.variants = {**definition.variants, kind: variant}
            Definition.revision += 1
            for sibling in definition.tasks:
                sibling._shortcuts, sibling._latest = [], _NO_CODE
            return implementation

        return register

    def __reduce__(self) -> Any:
        """Pickles by name, as functions do."""
        named: Any = importlib.import_module(self.__module__)
        for name in self.__qualname__.split("."):
            named = getattr(named, name, None)
        if named is self:
            return self.__qualname__
        if isinstance(named, Task) and named._definition is self._definition:
            return Task.on, (named, self._pinned)
        definition = self._definition
        if isinstance(definition, HostDefinition):
            return host, (self.py_func, definition.writes, definition.seconds)
        assert isinstance(definition, CompiledDefinition)
        options = {
            **vars(definition.kernel.options),
            "fallback": definition.fallback,
            "device": self._pinned or None,
        }
        return functools.partial(task, **options), (self.py_func,)

    def __repr__(self) -> str:
        place = " + ".join(choice.device for choice in self._pinned)
        return f"<task {self.__name__}{place and ' on ' + place}>"


def _define(function: Any, options: Options, fallback: str | None) -> CompiledDefinition:
    plain = plain_function(function)
    if plain is None:
        raise TypeError(
            f"a task must be a Python function, not {function!r}. For other callables use tp.host"
        )
    return CompiledDefinition(plain, options, fallback)


@overload
def task(function: Callable[Params, Result], /) -> Task[Params, Result]: ...


@overload
def task(
    *,
    device: Placement | None = None,
    fastmath: bool = False,
    boundscheck: bool = True,
    precision: Literal["exact", "single"] = "exact",
    fallback: Literal["numba"] | None = None,
) -> Callable[[Callable[Params, Result]], Task[Params, Result]]: ...


def task(
    function: Any = None,
    /,
    *,
    device: Placement | None = None,
    fastmath: bool = False,
    boundscheck: bool = True,
    precision: str = "exact",
    fallback: str | None = None,
    **unknown: Any,
) -> Any:
    """Makes a function a task, compiled on first use, which gives plain Python's result.

    `device` pins it. `fastmath` lets float arithmetic be rearranged. `boundscheck=False` trusts all
    indices. `precision="single"` makes Python floats inside loops float32. `fallback="numba"` hands
    code outside the kernel language to Numba.
    """
    if unknown or isinstance(function, str | list):
        raise TypeError(
            f"tp.task does not take `{next(iter(unknown), function)}`. Its options are device, "
            "fastmath, boundscheck, precision and fallback. Numba's signatures, parallel, nogil "
            "and cache are not needed"
        )
    options = Options(bool(fastmath), bool(boundscheck), precision)
    if fallback not in (None, "numba"):
        raise ValueError(f'fallback must be None or "numba", not {fallback!r}')
    pinned = () if device is None else as_choices(device)

    def decorate(function: Any) -> Task[..., Any]:
        definition = _define(function, options, fallback)
        return Task(definition.kernel.function, definition, pinned)

    return decorate if function is None else decorate(function)


def host(
    function: Callable[Params, Result],
    writes: int | str | Iterable[int | str] | None = None,
    seconds: float | None = None,
) -> Task[Params, Result]:
    """Makes any callable a task that runs on the CPU as it is.

    `writes` gives the positions or names of the arrays that it changes; the others are passed
    read-only. By default it may change any. `seconds` is its cost on a simulated board, on one
    core at the fastest clock; without it, it costs only the time to stream its arrays.
    """
    if seconds is not None and not (isinstance(seconds, Real) and 0 <= seconds < math.inf):
        raise ValueError(f"seconds must be a number that is not negative, not {seconds!r}")
    if not callable(function):
        raise TypeError(f"a host task must be callable, not {function!r}")
    return Task(
        function,
        HostDefinition(function, [writes] if isinstance(writes, int | str) else writes, seconds),
    )
