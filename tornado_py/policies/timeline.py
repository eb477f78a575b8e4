"""Predicts when tasks would finish, as they are placed one after another."""

from __future__ import annotations

import bisect
import math
from dataclasses import dataclass
from operator import itemgetter

from tornado_py.core.graph import HOST, Choices, Graph, Node
from tornado_py.core.hardware import DeviceInfo, Overheads
from tornado_py.core.plan import Costs, Machine

_HANDOVER_SECONDS = Overheads().handover
_QUEUE_SECONDS = 3e-5  # what each task costs extra once a plan needs threads
_ONE_OFF = 1 / 16  # of a move that happens once, since a plan should last for some frames
_END = itemgetter(2)


@dataclass(frozen=True)
class Slot:
    choices: Choices
    busy: list[tuple[DeviceInfo, float, float]]
    finish: float


class Timeline:
    """For the `next_frame`, compiling and first moves count in full; else as in a long run."""

    def __init__(self, graph: Graph, platform: Machine, costs: Costs, next_frame: bool) -> None:
        self._graph, self._platform, self._costs = graph, platform, costs
        self._next_frame = next_frame
        self._one_off = 1.0 if next_frame else _ONE_OFF
        self._copies = [dict.fromkeys(buffer.locations, 0.0) for buffer in graph.buffers]
        self._unwritten = set(range(len(graph.buffers)))
        self._busy: list[tuple[DeviceInfo, float, float]] = []  # by their ends
        self._inherited: set[tuple[int, str]] = set()  # what the previous frame must leave where
        self.slots: dict[str, Slot] = {}

    def _arrival(self, buffer: int, memory: str, share: float = 1) -> float:
        copies, info = self._copies[buffer], self._graph.buffers[buffer]
        if memory in copies:
            return copies[memory]
        weight = self._one_off if buffer in self._unwritten and not info.from_host else 1
        moves = (
            since + weight * self._costs.transfer_seconds(int(info.bytes * share), source, memory)
            for source, since in copies.items()
        )
        return min(moves, default=0.0)

    def _earliest_gap(self, device: DeviceInfo, ready: float, length: float) -> float:
        later = self._busy[bisect.bisect_right(self._busy, ready, key=_END) :]
        for start, end in sorted((s, e) for other, s, e in later if device.competes_with(other)):
            if ready + length <= start:
                break
            ready = max(ready, end)
        return ready

    def trial(self, node: Node, choices: Choices) -> Slot:
        costs, busy = self._costs, []
        wholes = [
            costs.seconds(node, choice.device, choice.cores, choice.frequency) for choice in choices
        ]
        if math.inf in wholes:
            return Slot(choices, [], math.inf)
        for choice, whole in zip(choices, wholes, strict=True):
            device = self._platform.info(choice.device)
            share = choice.share or 1 / whole / sum(1 / other for other in wholes)
            ready = max(
                (
                    self.slots[name].finish
                    + _HANDOVER_SECONDS * (self.slots[name].choices != choices)
                    for name in node.after
                ),
                default=0.0,
            )
            moved = (
                max(
                    self._arrival(b, device.memory, share)
                    - max(self._copies[b].values(), default=0),
                    0,
                )
                for b in node.reads
            )
            length = sum(moved) + whole * share
            if self._next_frame:
                length += costs.compile_seconds(node, choice.device)
            if len(choices) > 1:  # the parts meet in the host's memory
                size = sum(self._graph.buffers[b].bytes for b in node.writes)
                length += 2 * _HANDOVER_SECONDS + costs.transfer_seconds(
                    int(size * share), device.memory, HOST
                )
            start = self._earliest_gap(device, ready, length)
            busy.append((device, start, start + length))
        return Slot(choices, busy, max(end for _, _, end in busy))

    def commit(self, node: Node, slot: Slot) -> None:
        self.slots[node.name] = slot
        for span in slot.busy:
            bisect.insort(self._busy, span, key=_END)
        memory = slot.busy[0][0].memory if len(slot.busy) == 1 else HOST
        for buffer in node.reads:
            self._copies[buffer].setdefault(memory, slot.finish)
            if buffer in self._unwritten and not self._graph.buffers[buffer].from_host:
                self._inherited.add((buffer, memory))
        for buffer in node.writes:
            self._copies[buffer] = {memory: slot.finish}
            self._unwritten.discard(buffer)

    def finish(self) -> float:
        """When the last task is done and the host has what it will read."""
        wanted = (k for k, buffer in enumerate(self._graph.buffers) if buffer.to_host)
        returns = sum(
            self._arrival(k, HOST) - min(self._copies[k].values(), default=0)
            for k in wanted
            if HOST not in self._copies[k]
        )
        # A buffer that ends the frame away from where the next one needs it moves every frame.
        returns += sum(
            self._costs.transfer_seconds(self._graph.buffers[k].bytes, min(self._copies[k]), memory)
            for k, memory in self._inherited
            if memory not in self._copies[k]
        )
        several = len({device.id for device, _, _ in self._busy}) > 1
        last = max((slot.finish for slot in self.slots.values()), default=0.0)
        return last + returns + several * _QUEUE_SECONDS * len(self.slots)
