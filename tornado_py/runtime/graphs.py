"""Records calls, and infers their dependences from what they read and write."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

from tornado_py.core.graph import HOST, Buffer, Choices, Graph, Node
from tornado_py.devices.memory import Storage, Use, overlapping
from tornado_py.runtime.jobs import Code, Job

_HABIT = 2  # host accesses after which more are expected


@dataclass
class Call:
    name: str
    job: Job
    pinned: Choices = ()


@dataclass(frozen=True)
class Step:
    """What is kept of a call for planning."""

    node: Node
    code: Code
    sizes: tuple[int, ...]  # bytes, of each array
    position: int  # in the program

    @property
    def signature(self) -> Hashable:
        return self.code.key, self.sizes, self.node.pinned, self.node.splittable


class Names:
    """Numbers repeated calls: `smooth`, `smooth#2`."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}

    def upcoming(self, name: str) -> str:
        count = self._counts.get(name)
        return f"{name}#{count + 1}" if count else name

    def count(self, name: str) -> None:
        self._counts[name] = self._counts.get(name, 0) + 1

    def next(self, name: str) -> str:
        numbered = self.upcoming(name)
        self.count(name)
        return numbered


class Recording:
    """A graph that grows call by call. `known` are uses whose plain ndarrays may recur."""

    def __init__(self, name: str, known: list[Use] | None = None) -> None:
        self.name, self._in_order = name, known is None
        self.steps: dict[str, Step] = {}
        self._buffers: list[Buffer] = []
        self._numbers: dict[Hashable, int] = {}
        self._writer: dict[int, str] = {}
        self._readers: dict[int, list[str]] = {}
        self._barrier: list[str] = []  # what every later call must wait for
        self._since_barrier: list[str] = []
        self._last_host_task: list[str] = []
        for group in overlapping(use for use in known if use.storage is None) if known else ():
            number = self._new_buffer(
                Buffer(max(use.array.nbytes for use in group), frozenset({HOST}), True, True)
            )
            self._numbers.update(dict.fromkeys(map(id, group), number))

    def _new_buffer(self, buffer: Buffer) -> int:
        self._buffers.append(buffer)
        return len(self._buffers) - 1

    def _number(self, use: Use) -> int:
        storage = use.storage
        if storage is None:
            known = self._numbers.get(id(use))
            return (
                self._new_buffer(Buffer(use.array.nbytes, frozenset({HOST}), True, True))
                if known is None
                else known
            )
        if storage.token not in self._numbers:
            self._numbers[storage.token] = self._new_buffer(_describe(storage))
        return self._numbers[storage.token]

    def _raise_barrier(self) -> None:
        if self._since_barrier:
            self._barrier, self._since_barrier = self._since_barrier, []

    def add(self, call: Call, alone: bool = False) -> Step:
        """A call that runs `alone` follows all earlier ones, and all later ones follow it."""
        job, name = call.job, call.name
        if alone:
            self._raise_barrier()
        uses = job.uses
        numbers = list(map(self._number, uses))
        reads = tuple(dict.fromkeys(numbers))
        writes = {number: None for number, use in zip(numbers, uses, strict=True) if use.written}
        after = dict.fromkeys(self._barrier)
        if job.code.host_only:  # they may have other effects, so they keep their order
            after.update(dict.fromkeys(self._last_host_task))
            self._last_host_task = [name]
        for number in reads:
            if number in self._writer:
                after[self._writer[number]] = None
            if number in writes:
                after.update(dict.fromkeys(self._readers.pop(number, ())))
                self._writer[number] = name
            else:
                self._readers.setdefault(number, []).append(name)
        work, splittable = job.measure()
        node = Node(
            name,
            work,
            reads,
            tuple(writes),
            tuple(after),
            call.pinned,
            splittable,
            job.code.host_only,
        )
        self._since_barrier.append(name)
        if alone:
            self._raise_barrier()
        step = self.steps[name] = Step(
            node, job.code, tuple([use.array.nbytes for use in uses]), len(self.steps)
        )
        return step

    def graph(self) -> Graph:
        nodes = tuple([step.node for step in self.steps.values()])
        return Graph(self.name, nodes, tuple(self._buffers), self._in_order)

    def alone(self, step: Step) -> Graph:
        return Graph(self.name, (replace(step.node, after=()),), tuple(self._buffers), whole=False)


def _describe(storage: Storage) -> Buffer:
    return Buffer(
        storage.size,
        frozenset(storage.fresh),
        storage.host_writes >= _HABIT,
        storage.host_reads >= _HABIT,
    )
