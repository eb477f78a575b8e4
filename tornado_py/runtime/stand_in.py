"""What can take the runtime's place, to learn a program's calls without planning them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from tornado_py.core.report import Report
from tornado_py.devices.platform import PlatformLike
from tornado_py.policies.policy import Policy
from tornado_py.runtime.body import History
from tornado_py.runtime.definitions import Entry


class StandIn(Protocol):
    """While it is `context.stand_in`, it carries out whatever it says that it takes."""

    def takes(self, policy: Policy | None = None, platform: PlatformLike | None = None) -> bool:
        """Whether it will run a call or schedule that names this policy and platform."""

    def run_task(self, history: History, entry: Entry) -> Any:
        """One call, alone or from a body."""

    def run_body(self, history: History, function: Callable[[], Any]) -> Any:
        """The body of a `@schedule`."""

    def run_batch(self, owner: object, name: str, entries: Mapping[str, Entry]) -> Report:
        """The calls of a `TaskSchedule`."""

    def wait(self) -> None:
        """The host needs what is pending to be complete."""
