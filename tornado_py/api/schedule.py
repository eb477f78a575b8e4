"""`@schedule` and `TaskSchedule`."""

from __future__ import annotations

import functools
import inspect
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from tornado_py.api.task import Task
from tornado_py.core.errors import unknown_name
from tornado_py.core.plan import Placement, as_choices
from tornado_py.core.report import Report
from tornado_py.devices.platform import PlatformLike
from tornado_py.policies.policy import Policy
from tornado_py.runtime import context
from tornado_py.runtime.batch import Batch
from tornado_py.runtime.body import History, run_body
from tornado_py.runtime.definitions import Entry
from tornado_py.runtime.graphs import Names
from tornado_py.runtime.overrides import note_schedule
from tornado_py.runtime.planner import Planner
from tornado_py.runtime.runtime import Runtime, current_runtime, require_platform, require_policy
from tornado_py.runtime.submission import submit, wait_for_submitted

Params = ParamSpec("Params")
Rest = ParamSpec("Rest")
Result = TypeVar("Result")


class Schedule(Generic[Params, Result]):
    """A function whose task calls are planned together. `policy` and `platform` can be changed."""

    def __init__(
        self,
        function: Callable[Params, Result],
        policy: Policy | None,
        platform: PlatformLike | None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self.policy, self.platform = policy, platform
        self._history = History(function.__name__)
        self._histories: dict[int, History] = {}  # for a method, by instance

    @property
    def report(self) -> Report | None:
        """What the last call did."""
        return self._history.report

    def __call__(self, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        require_policy(self.policy)
        call = functools.partial(self._function, *args, **kwargs)
        result: Result = run_body(self._history, self.policy, self.platform, call)
        return result

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Schedule[Params, Result]: ...

    @overload
    def __get__(
        self: Schedule[Concatenate[Any, Rest], Result], instance: object, owner: type | None = None
    ) -> Schedule[Rest, Result]: ...

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """Each instance has its own plan, policy and report."""
        if instance is None:
            return self
        key = id(instance)
        if key not in self._histories:
            try:
                weakref.finalize(instance, self._histories.pop, key, None)
            except TypeError:  # instances with slots share one
                key = 0
            self._histories.setdefault(key, History(self._history.name))
        return _Method(self, instance, self._histories[key])

    def __reduce__(self) -> str:
        return self._function.__qualname__


class _Method:
    """A schedule bound to an instance. What is set on it stays with that instance."""

    __slots__ = ("__self__", "_history", "_schedule")

    def __init__(self, schedule: Schedule[..., Any], instance: object, history: History) -> None:
        self._schedule, self.__self__, self._history = schedule, instance, history

    @property
    def report(self) -> Report | None:
        return self._history.report

    @property
    def policy(self) -> Policy | None:
        return self._history.policy or self._schedule.policy

    @policy.setter
    def policy(self, policy: Policy | None) -> None:
        require_policy(policy)
        self._history.policy = policy

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call = functools.partial(self._schedule._function, self.__self__, *args, **kwargs)
        return run_body(self._history, self.policy, self._schedule.platform, call)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._schedule, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.__self__, self._history.name)


@overload
def schedule(function: Callable[Params, Result], /) -> Schedule[Params, Result]: ...


@overload
def schedule(
    *, policy: Policy | None = None, platform: PlatformLike | None = None
) -> Callable[[Callable[Params, Result]], Schedule[Params, Result]]: ...


def schedule(
    function: Any = None, /, *, policy: Policy | None = None, platform: PlatformLike | None = None
) -> Any:
    """Makes a function or method a schedule: ordinary Python whose task calls a policy places."""
    require_policy(policy)
    require_platform(platform)

    def decorate(function: Any) -> Schedule[..., Any]:
        if (
            not callable(function)
            or inspect.isgeneratorfunction(function)
            or inspect.iscoroutinefunction(function)
        ):
            raise TypeError(f"a schedule must be a plain function or method, not {function!r}")
        note_schedule(function.__name__)
        return Schedule(function, policy, platform)

    return decorate if function is None else decorate(function)


class TaskSchedule:
    """A list of task calls that is built once and executed every frame.

    It computes what the calls would in the order they were added.
    """

    def __init__(self, name: str = "schedule") -> None:
        note_schedule(name)
        self.name = name
        self.report: Report | None = None
        """What the last execution did."""
        self._entries: dict[str, Entry] = {}
        self._names = Names()
        self._planner = Planner()
        self._batch: Batch | None = None
        self._lock = threading.Lock()

    def task(
        self,
        function: Task[..., Any],
        /,
        *args: Any,
        name: str | None = None,
        device: Placement | None = None,
        **kwargs: Any,
    ) -> TaskSchedule:
        """Adds a call, pinned to `device` if that is given. Returns the schedule."""
        if not isinstance(function, Task):
            raise TypeError(
                f"{function!r} is not a task. Decorate it with @tp.task, or wrap it in tp.host"
            )
        with self._lock:
            if name in self._entries:
                raise ValueError(f"schedule `{self.name}` already has a task named `{name}`")
            while name is None or name in self._entries:
                name = self._names.next(function.__name__)
            pinned = function._pinned if device is None else as_choices(device)
            self._set(name, Entry(function._definition, args, kwargs, pinned))
        return self

    def update(self, name: str, /, *args: Any, **kwargs: Any) -> TaskSchedule:
        """Gives a call new arguments. Code and plan are reused where they still fit."""
        with self._lock:
            if name not in self._entries:
                raise unknown_name("task", name, self._entries)
            self._set(name, self._entries[name]._replace(args=args, kwargs=kwargs))
        return self

    def _set(self, name: str, entry: Entry) -> None:
        self._entries, self._batch = {**self._entries, name: entry}, None

    def _runtime(self, policy: Policy | None, platform: PlatformLike | None) -> Runtime:
        require_policy(policy)
        body = context.thread.body
        if body:
            body.frame.wait()
        return body.frame.runtime if body and not platform else current_runtime(platform)

    def _bound(self) -> Batch:
        with self._lock:
            if self._batch is None or not self._batch.is_current():
                self._batch = Batch(self.name, self._entries, self._planner)
            return self._batch

    def warmup(
        self, policy: Policy | None = None, platform: PlatformLike | None = None
    ) -> TaskSchedule:
        """Plans and compiles, without running."""
        if context.stand_in and context.stand_in.takes(policy, platform):
            return self
        self._bound().warm_up(policy, self._runtime(policy, platform))
        return self

    def execute(self, policy: Policy | None = None, platform: PlatformLike | None = None) -> Report:
        """Runs the calls. Plain ndarrays are up to date when it returns."""
        if context.stand_in and context.stand_in.takes(policy, platform):
            self.report = context.stand_in.run_batch(self, self.name, self._entries)
            return self.report
        runtime, batch, report = self._runtime(policy, platform), self._batch, None
        if batch:
            wait_for_submitted(batch.uses)
            report = batch.replay(policy, runtime)
        if report is None:
            batch = self._bound()
            wait_for_submitted(batch.uses)
            report = batch.run(policy, runtime)
        self.report = report
        return report

    def submit(
        self, policy: Policy | None = None, platform: PlatformLike | None = None
    ) -> Future[Report]:
        """Starts to run the calls, and owns their arrays until the future is done."""
        runtime, batch = self._runtime(policy, platform), self._bound()

        def run() -> Report:
            report = self.report = batch.replay(policy, runtime) or batch.run(policy, runtime)
            return report

        return submit(batch.uses, run)
