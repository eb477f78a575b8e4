"""What a policy is asked to place: tasks, the buffers they use and the order they must keep."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

HOST = "host"
"""The name of the memory that Python and the CPU use."""


@dataclass(frozen=True)
class Choice:
    """Where a task, or a share of its iterations, runs.

    Without shares, a split task is divided by speed. Without `cores`, a device uses all of its own.
    `frequency`, in MHz, is rounded down to a step of each cluster; the default is the fastest.
    """

    device: str
    share: float | None = None
    cores: int | None = None
    frequency: float | None = None


Choices = tuple[Choice, ...]


@dataclass(frozen=True)
class Work:
    """The size of one call, counted from the task's IR and its arguments."""

    parallel: float = 0  # operations in parallel loops
    serial: float = 0
    bytes: int = 0  # of its arrays
    launches: float = 1  # parallel loops that it starts
    arguments: Any = field(
        default=None, compare=False, repr=False
    )  # their sizes, for device models

    @property
    def size(self) -> float:
        return 1 + self.parallel + self.serial + self.bytes


@dataclass(frozen=True)
class Buffer:
    bytes: int
    locations: frozenset[str]  # the memories that held it when the frame began
    from_host: bool  # Python writes it between frames, as it may any plain ndarray
    to_host: bool


@dataclass(frozen=True, eq=False)
class Node:
    """One call of a task."""

    name: str
    work: Work
    reads: tuple[int, ...] = ()  # positions in `Graph.buffers`; includes what it writes
    writes: tuple[int, ...] = ()
    after: tuple[str, ...] = ()  # the tasks that must have finished
    pinned: Choices = ()  # what the user chose, which holds whatever the plan says
    splittable: bool = False
    host_only: bool = False


@dataclass(frozen=True)
class Graph:
    name: str
    nodes: tuple[Node, ...]  # in program order
    buffers: tuple[Buffer, ...] = ()
    in_order: bool = False  # tasks are issued in program order, whatever the plan's
    whole: bool = True  # false for a single call that the schedule's plan did not foresee
