"""Classic schedulers and a governor, to compare other policies with."""

from __future__ import annotations

from collections.abc import Iterable

from tornado_py.core.graph import Choice, Graph, Node
from tornado_py.core.hardware import CPU
from tornado_py.core.plan import Costs, Machine, Plan, State
from tornado_py.policies.policy import Policy
from tornado_py.policies.timeline import Timeline

_UP_THRESHOLD = 0.8  # Linux's
_SAMPLING_SECONDS = 0.01


class Met(Policy):
    """Minimum execution time: each task on its fastest device, however busy that is."""

    stable = yields = True

    def plan(self, graph: Graph, platform: Machine, costs: Costs, state: State) -> Plan:
        ids = [device.id for device in platform.devices]
        return Plan({n.name: min(ids, key=lambda id: costs.seconds(n, id)) for n in graph.nodes})


class Eft(Policy):
    """Earliest finish time: in program order, each task where it would end first."""

    stable = yields = True

    def _candidates(self, waiting: list[Node], timeline: Timeline) -> Iterable[Node]:
        return waiting[:1]

    def plan(self, graph: Graph, platform: Machine, costs: Costs, state: State) -> Plan:
        anywhere = [(Choice(device.id),) for device in platform.devices]
        timeline, waiting = Timeline(graph, platform, costs, next_frame=False), list(graph.nodes)
        while waiting:
            trials = (
                (node, timeline.trial(node, choices))
                for node in self._candidates(waiting, timeline)
                for choices in ([node.pinned] if node.pinned else anywhere)
            )
            node, slot = min(trials, key=lambda trial: trial[1].finish)
            timeline.commit(node, slot)
            waiting.remove(node)
        return Plan({name: slot.choices for name, slot in timeline.slots.items()})


class Etf(Eft):
    """Earliest task first: of all ready tasks and devices, the pair that would end first."""

    def _candidates(self, waiting: list[Node], timeline: Timeline) -> Iterable[Node]:
        return [node for node in waiting if all(name in timeline.slots for name in node.after)]


class Ondemand(Policy):
    """Linux's governor, on all CPU cores: the top clock above 80% load, else one in proportion.

    The load is the share of the time that was not spent in `Runtime.idle`.
    """

    yields = True
    _lessons = "_sampled", "_load"

    def __init__(self) -> None:
        self._sampled, self._load = (0.0, 0.0), 1.0

    def plan(self, graph: Graph, platform: Machine, costs: Costs, state: State) -> Plan:
        elapsed, idle = state.now - self._sampled[0], state.idle_seconds - self._sampled[1]
        if not 0 <= elapsed < _SAMPLING_SECONDS:  # below 0 under a new runtime
            self._sampled = state.now, state.idle_seconds
            self._load = 1 - idle / elapsed if elapsed > 0 else 1
        steps, mhz = platform.power(CPU).frequencies, None
        if steps and self._load <= _UP_THRESHOLD:
            wanted = steps[0] + self._load * (steps[-1] - steps[0])
            mhz = min(steps, key=lambda step: abs(step - wanted))
        return Plan({node.name: Choice(CPU, frequency=mhz) for node in graph.nodes})
