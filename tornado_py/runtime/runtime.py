"""What schedules share: a platform, a policy, a clock and a running report."""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from tornado_py.core.power import Energy
from tornado_py.core.report import Event, Report
from tornado_py.devices.platform import Platform, PlatformLike
from tornado_py.policies.budget import PowerBudget
from tornado_py.policies.policy import Policy
from tornado_py.runtime import context, variables
from tornado_py.runtime.cost_table import CostTable, shared_table
from tornado_py.runtime.margins import PowerScale, TimeMargins

KEPT_EVENTS = 10_000


def require_policy(policy: Any) -> None:
    if policy is not None and not isinstance(policy, Policy):
        raise TypeError(
            f"policy must be an instance of a Policy, such as tp.Performance(), not {policy!r}"
            + ". A board's name goes in `platform=`" * isinstance(policy, PlatformLike)
        )


def require_platform(platform: Any) -> None:
    if platform is not None and not isinstance(platform, PlatformLike):
        raise TypeError(
            f"platform must be a tp.Platform, or a board's name or path, not {platform!r}"
        )


@cache
def this_machine() -> Platform:
    return Platform.detect()


class Runtime:
    """A context manager. All schedules and threads under it share its platform and policy.

    `policy` serves the schedules that name none, and can be set at any time from any thread.
    """

    def __init__(self, platform: PlatformLike | None = None, policy: Policy | None = None) -> None:
        require_platform(platform)
        if isinstance(platform, str | Path):
            platform = Platform.load(platform)
        self.platform = platform or this_machine()
        self.environment = environment = self.platform.environment
        self.time_source = environment.time_source
        self.policy = policy
        self.costs = CostTable() if self.platform.is_simulated else shared_table()
        self.epoch = environment.clock()
        self.idle_seconds = 0.0
        self.power_scale, self.time_margins = PowerScale(), TimeMargins()
        self._total = Report("runtime", gauge=self)
        self._open: list[ExitStack] = []
        self._entered_at: float | None = None
        self._left_at: float | None = None
        self._runs: deque[tuple[Sequence[Event], float]] = deque()  # the latest, with seconds
        self._kept = 0
        self._is_unseen = False  # a default runtime, whose report nobody can ask for
        self.has_run = False
        """Whether any schedule has finished under it."""
        self._lock = threading.Lock()

    @property
    def policy(self) -> Policy | None:
        """The policy of schedules that have none of their own."""
        return self._policy

    @policy.setter
    def policy(self, policy: Policy | None) -> None:
        require_policy(policy)
        self._policy = policy
        self.budget = policy if isinstance(policy, PowerBudget) else None

    @cached_property
    def refitter(self) -> Policy:
        """Chooses anew for a task that another policy placed beyond the limits in force."""
        return PowerBudget(lambda state: math.inf)

    @property
    def now(self) -> float:
        """Seconds since the runtime was made."""
        return self.environment.clock() - self.epoch

    def idle(self, seconds: float) -> None:
        """Lets time pass, as between two frames of a camera."""
        if context.thread.body:
            context.thread.body.frame.wait()
        if seconds > 0:
            self.environment.wait_until(self.environment.clock() + seconds)
            self.idle_seconds += seconds

    def energy_of(self, report: Report) -> Energy:
        """For the reports of its schedules."""
        start = self.epoch + report.start
        return self.environment.energy(start, start + report.seconds, report.events)

    @property
    def report(self) -> Report:
        """Totals over everything that has run, with the latest placements and events.

        Its energy covers all the time in the runtime's `with` block, also between schedules.
        """
        with self._lock:
            total = self._total
            events = [event for run in self._runs for event in run[0]][-KEPT_EVENTS:]
            report = replace(total, plan=dict(total.plan), events=events)
            start, end = self._entered_at or 0.0, self._left_at or self.now
            kept = sum(seconds for _, seconds in self._runs)
        scale = total.seconds / kept if kept else 1
        report.energy = self.environment.energy(self.epoch + start, self.epoch + end, events, scale)
        return report

    def account(self, report: Report) -> None:
        """Adds a finished run to its own report."""
        self.has_run = self.has_run or bool(report.plan)
        if self._is_unseen:
            return
        with self._lock:
            self._total.seconds += report.seconds
            self._total.bytes_moved += report.bytes_moved
            if report.over_budget:
                self._total.over_budget = True
            if len(self._total.plan) > KEPT_EVENTS:
                self._total.plan.clear()
            self._total.plan.update(report.plan)
            if count := len(report.events):
                self._runs.append((report.events, report.seconds))
                self._kept += count
            while self._kept > KEPT_EVENTS and len(self._runs) > 1:
                self._kept -= len(self._runs.popleft()[0])

    def __enter__(self) -> Runtime:
        with ExitStack() as opened:
            opened.enter_context(self.environment.metering())
            self._open.append(opened.pop_all())
        if self._entered_at is None:
            self._entered_at = self.now
        self._left_at = None
        for stack in (context.scopes, context.runtimes, context.thread.runtimes):
            stack.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        context.scopes.remove(self)
        context.runtimes.remove(self)
        context.thread.runtimes.pop()
        self._left_at = self.now if len(self._open) == 1 else None
        self._open.pop().close()


def _unseen(platform: Platform) -> Runtime:
    runtime = Runtime(platform)
    runtime._is_unseen = True
    return runtime


@cache
def _default_runtime() -> Runtime:
    return _unseen(this_machine())


@lru_cache(maxsize=64)
def _named(board: str | Path, modified: int) -> Platform:
    """Schedules that name the same board share it, until its file is edited."""
    return Platform.load(board)


def current_runtime(platform: PlatformLike | None = None) -> Runtime:
    """The thread's own, else the latest that any thread has entered, else a default."""
    entered = context.runtimes and (context.thread.runtimes[-1:] or context.runtimes[-1:])
    runtime = entered[0] if entered else _default_runtime()
    if platform is None and not entered:
        platform = variables.platform() or None
    if platform is None or platform is runtime.platform or platform == runtime.platform.origin:
        return runtime
    require_platform(platform)
    if not isinstance(platform, Platform):
        file = Path(platform)
        platform = _named(platform, file.stat().st_mtime_ns if file.is_file() else 0)
    if platform.default_runtime is None:
        platform.default_runtime = _unseen(platform)
    own: Runtime = platform.default_runtime
    return own
