"""Lets several applications run at once under one runtime."""

from __future__ import annotations

import heapq
import itertools
import threading
from collections.abc import Callable, Mapping
from typing import Any, cast

import tornado_py as tp
from tornado_py.core.report import Event
from tornado_py.devices.environment import Environment
from tornado_py.runtime.cost_table import CostTable

_TIMELINE_EVENTS = 120


class _Turns:
    """A board's environment, as threads see it that run one at a time, in order of virtual time.

    A thread that waits for its tasks hands over to the one that is due first, which may book
    other devices meanwhile. So the outcome never depends on the host's own scheduler.
    """

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._waiting: list[tuple[float, int, threading.Semaphore]] = []
        self._order = itertools.count()
        self._holder: threading.Thread | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._environment, name)

    def queue_up(self, moment: float) -> Callable[[], None]:
        """Call the result to wait for the turn."""
        gate = threading.Semaphore(0)
        heapq.heappush(self._waiting, (moment, next(self._order), gate))

        def wait() -> None:
            gate.acquire()
            self._holder = threading.current_thread()

        return wait

    def hand_over(self) -> None:
        self._holder = None
        if self._waiting:
            moment, _, gate = heapq.heappop(self._waiting)
            self._environment.wait_until(moment)
            gate.release()

    def wait_until(self, moment: float) -> None:
        if threading.current_thread() is not self._holder:
            self._environment.wait_until(moment)
            return
        wait = self.queue_up(moment)
        self.hand_over()
        wait()


class SharedRuntime(tp.Runtime):
    """It knows nothing of earlier runs, and keeps the first events of those that count."""

    def __init__(self, platform: tp.Platform) -> None:
        super().__init__(platform)
        self.costs = CostTable()
        self.first_events: list[tuple[str, Event]] = []  # each with its application
        self.complete_until = float("inf")  # from here on, `first_events` has gaps
        self.runs, self.over_budget = 0, False
        self._application = threading.local()
        self._counting = False
        self._busy, self._quiet_since = 0, 0.0
        self._tally = threading.Lock()

    def account(self, report: tp.Report) -> None:
        """Notes a finished run."""
        super().account(report)
        if not self._counting:
            return
        self.runs += bool(report.plan)
        self.over_budget |= report.over_budget
        if report.start < self.complete_until:
            name = getattr(self._application, "name", "")
            self.first_events += [(name, event) for event in report.events if event.seconds]
            if len(self.first_events) >= _TIMELINE_EVENTS:
                self.complete_until = min(self.complete_until, report.start + report.seconds)

    def rest_until(self, moment: float) -> None:
        """The runtime is idle only while all of its applications are."""
        if moment > self.now:
            self._note_busy(-1)
            self.environment.wait_until(self.epoch + moment)
            self._note_busy(1)

    def _note_busy(self, change: int) -> None:
        with self._tally:
            if not self._busy:
                self.idle_seconds += self.now - self._quiet_since
            self._busy, self._quiet_since = self._busy + change, self.now

    def run_together(self, applications: Mapping[str, Callable[[], None]]) -> None:
        """Returns when all have ended, or raises the first error."""
        self._counting, self._busy = True, len(applications)
        if len(applications) == 1:
            return next(iter(applications.values()))()
        turns = _Turns(self.environment) if self.platform.is_simulated else None
        errors: list[BaseException] = []

        def run(name: str, wait_for_turn: Callable[[], None] | None) -> None:
            if wait_for_turn:
                wait_for_turn()
            try:
                self._application.name = name
                applications[name]()
            except BaseException as error:
                errors.append(error)
            finally:
                self._note_busy(-1)
                if turns:
                    turns.hand_over()

        threads = [
            threading.Thread(target=run, args=(name, turns and turns.queue_up(0)), daemon=True)
            for name in applications
        ]
        if turns:
            self.environment = cast("Environment", turns)
            turns.hand_over()
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if errors:
            raise errors[0]
