"""What schedules share: a platform, a policy, a clock and a running report."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from tornado_py.core.report import Event, Report
from tornado_py.devices.platform import Platform
from tornado_py.policies.policy import Policy
from tornado_py.runtime import context
from tornado_py.runtime.cost_table import shared_table

KEPT_EVENTS = 10_000


def require_policy(policy: Any) -> None:
    if policy is not None and not isinstance(policy, Policy):
        raise TypeError(
            f"policy must be an instance of a Policy, such as tp.Performance(), not {policy!r}"
        )


def require_platform(platform: Any) -> None:
    if platform is not None and not isinstance(platform, Platform):
        raise TypeError(
            f"platform must be a Platform, such as tp.Platform.detect(), not {platform!r}"
        )


@cache
def this_machine() -> Platform:
    return Platform.detect()


class Runtime:
    """A context manager. All schedules and threads under it share its platform and policy.

    `policy` serves the schedules that name none, and can be set at any time from any thread.
    """

    def __init__(self, platform: Platform | None = None, policy: Policy | None = None) -> None:
        require_platform(platform)
        self.platform = platform or this_machine()
        self.policy = policy
        self.costs = shared_table()
        self.epoch = time.perf_counter()
        self._total = Report("runtime")
        self._runs: deque[Sequence[Event]] = deque()  # the latest ones' events
        self._kept = 0
        self._lock = threading.Lock()

    @property
    def policy(self) -> Policy | None:
        """The policy of schedules that have none of their own."""
        return self._policy

    @policy.setter
    def policy(self, policy: Policy | None) -> None:
        require_policy(policy)
        self._policy = policy

    @property
    def now(self) -> float:
        """Seconds since the runtime was made."""
        return time.perf_counter() - self.epoch

    def idle(self, seconds: float) -> None:
        """Lets time pass, as between two frames of a camera."""
        time.sleep(max(seconds, 0))

    @property
    def report(self) -> Report:
        """Totals over everything that has run, with the latest placements and events."""
        with self._lock:
            total = self._total
            events = [event for run in self._runs for event in run][-KEPT_EVENTS:]
            return replace(total, plan=dict(total.plan), events=events)

    def account(self, report: Report) -> None:
        with self._lock:
            self._total.seconds += report.seconds
            self._total.bytes_moved += report.bytes_moved
            if len(self._total.plan) > KEPT_EVENTS:
                self._total.plan.clear()
            self._total.plan.update(report.plan)
            if count := len(report.events):
                self._runs.append(report.events)
                self._kept += count
            while self._kept > KEPT_EVENTS and len(self._runs) > 1:
                self._kept -= len(self._runs.popleft())

    def __enter__(self) -> Runtime:
        for stack in (context.scopes, context.runtimes, context.thread.runtimes):
            stack.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        context.scopes.remove(self)
        context.runtimes.remove(self)
        context.thread.runtimes.pop()


@cache
def _default_runtime() -> Runtime:
    return Runtime()


def current_runtime(platform: Platform | None = None) -> Runtime:
    """The thread's own, else the latest that any thread has entered, else a default."""
    entered = context.thread.runtimes[-1:] or context.runtimes[-1:]
    runtime = entered[0] if entered else _default_runtime()
    if platform is None or platform is runtime.platform:
        return runtime
    require_platform(platform)
    if platform.default_runtime is None:
        platform.default_runtime = Runtime(platform)
    own: Runtime = platform.default_runtime
    return own
