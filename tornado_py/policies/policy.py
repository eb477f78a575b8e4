"""The interface that every policy implements, built in or not."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping

from tornado_py.core.graph import Graph
from tornado_py.core.plan import Costs, Machine, Placement, State
from tornado_py.core.report import Report


class Policy(ABC):
    """Decides where the tasks of a schedule run."""

    stable = False
    """If true, a plan is kept until the graph, the devices or the costs change."""
    adaptive = True
    """If false, a kept plan also outlasts changes in cost."""
    revision = 0
    """A stable policy changes this to be asked again."""
    yields = False
    """If true, a choice that exceeds a budget over the schedule is replaced, not just recorded."""
    tunes_pinned = False
    """If true, it sets the cores and frequency that a pinned task leaves open."""

    _aims: tuple[str, ...] = ()  # the attributes that its user gave
    _lessons: tuple[str, ...] = ()  # those that it learns in
    _is_new = True

    @abstractmethod
    def plan(
        self, graph: Graph, platform: Machine, costs: Costs, state: State
    ) -> Mapping[str, Placement]:
        """A placement for each task of the graph, by name."""

    def observe(self, report: Report) -> None:  # noqa: B027
        """Called after each run of a schedule that this policy planned."""

    def takes_over(self, earlier: Policy | None) -> bool:
        """Whether an earlier policy's plan stands. A new built-in one also keeps what that learnt.

        So `schedule.execute(tp.Energy())` does not start afresh on every frame.
        """
        if not (self._is_new and type(self).__module__.startswith("tornado_py.")):
            return False
        self._is_new = False
        if type(earlier) is not type(self):
            return False
        for name in self._lessons:
            setattr(self, name, getattr(earlier, name))
        return all(getattr(self, name) == getattr(earlier, name) for name in self._aims)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
