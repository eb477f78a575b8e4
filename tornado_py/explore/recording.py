"""A workload's calls and what they counted, in a form that travels between worker processes.

It holds no array's contents, and is never written to a file.
"""

from __future__ import annotations

import io
import pickle
import zlib
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from tornado_py.core.graph import Choices, Work
from tornado_py.devices.simulated.device import Counted
from tornado_py.devices.simulated.profile import adopt_kernel, kernel_of
from tornado_py.explore.trial import Metrics
from tornado_py.jit import ir, types
from tornado_py.jit.program import FixedSlot, Program, TupleSlot
from tornado_py.runtime.jobs import HostCode


class ArrayUse(NamedTuple):
    """An argument. `array` and `memory` tell which of them are the same, and which overlap."""

    array: int
    memory: int
    shape: tuple[int, ...]
    itemsize: int
    written: bool
    storage: tuple[int, int, int] | None  # of a `tp.Array`: bytes, host reads and host writes


class Slices(NamedTuple):
    """What the slices of a call's outermost loop counted, for a plan that splits it."""

    code: Counted
    edges: list[int]
    counters: NDArray[np.int64]  # for each slice
    in_loop: list[bool]  # for each counter; the others are the same in every slice

    def between(self, first: int, last: int) -> list[Any]:
        """The counters of any range, taking the iterations of one slice to be alike."""
        edges = np.array(self.edges)
        overlap = np.minimum(edges[1:], last) - np.maximum(edges[:-1], first)
        summed = overlap.clip(0) / np.diff(edges) @ self.counters
        return list(np.where(self.in_loop, summed, self.counters[0]).tolist())


class Counts(NamedTuple):
    """What a compiled call did."""

    key: str
    code: Counted
    shapes: list[tuple[int, ...]]
    counters: list[Any]
    slices: Slices | None


class Call(NamedTuple):
    """One call of a task."""

    name: str
    pinned: Choices
    uses: list[ArrayUse]
    effort: Counts | HostCode
    size: tuple[Work, bool]
    trips: int | None  # if it can be divided
    returns: bool
    opaque: bool


class Lone(NamedTuple):
    """A call outside any `TaskSchedule`. Items with the same `owner` share a planner."""

    owner: int
    call: Call


class Body(NamedTuple):
    """A run of a `@schedule`."""

    owner: int
    name: str
    items: list[Item]


class Listed(NamedTuple):
    """A run of a `TaskSchedule`."""

    owner: int
    name: str
    calls: list[Call]
    names: list[str]  # of the calls, in this schedule


Item = Lone | Body | Listed | None
"""None is the host waiting for what is pending."""


@dataclass
class Recording:
    """The last of `frames` is what ran after the last frame."""

    frames: list[list[Item]] = field(default_factory=list)
    metrics: Metrics = field(default_factory=dict)
    programs: dict[Program, Counted] = field(default_factory=dict)
    task_names: list[str] = field(default_factory=list)  # also of those that it never called


def _scalar_type(name: str) -> types.Type:
    return next(t for t in (*types.BY_DTYPE.values(), types.PYFLOAT) if t.name == name)


class _Packer(pickle.Pickler):
    """Keeps unique objects unique, and leaves out whatever refers to the user's code or data."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, types.Type):
            return (
                (types.pointer_to, (obj.element,)) if obj.element else (_scalar_type, (obj.name,))
            )
        if isinstance(obj, ir.Value) and obj.const is not None:
            return ir.constant, (obj.const, obj.type, obj.undefined)
        if isinstance(obj, ir.Site):
            bare_site = replace(obj, error=obj.error and Exception)
            return object.__new__, (ir.Site,), vars(bare_site)
        if isinstance(obj, Program):
            arrays = TupleSlot(tuple, tuple(obj.array_slots))
            bare = replace(
                obj, arguments=arrays, global_arrays=[], bindings=[], result=FixedSlot(None)
            )
            return object.__new__, (Program,), vars(bare)
        return NotImplemented


def pack(recording: Recording) -> bytes:
    """For `unpack`, in any process that runs the same code."""
    packed = io.BytesIO()
    # Bodies come first: in program order, values are met before their uses, which bounds the depth.
    bodies = [program.body for program in recording.programs]
    _Packer(packed).dump((bodies, list(map(kernel_of, recording.programs)), recording))
    return zlib.compress(packed.getvalue(), 1)


@lru_cache(maxsize=4)
def unpack(packed: bytes) -> Recording:
    """Only for what `pack` gave a worker of this run."""
    _, kernels, recording = pickle.loads(zlib.decompress(packed))
    for program, kernel in zip(recording.programs, kernels, strict=True):
        adopt_kernel(program, kernel)
    return cast("Recording", recording)
