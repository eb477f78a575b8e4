"""The longest chains of dependent operations in a loop, which bound how it can be pipelined."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tornado_py.jit.ir import FALSE, WRITE_OPS, Block, Loop, Node, Value
from tornado_py.jit.passes.costs import fixed_trips

Latency = Callable[[Node], float]
_Times = dict[Value | Node, float]


def unrolled_trips(loop: Loop) -> int:
    """The copies of its body that a loop would become."""
    fixed = fixed_trips(loop.start, loop.stop)
    return loop.most_trips if fixed is None else fixed


def _latest(items: Iterable[Value | Node], times: _Times) -> float | None:
    return max((times[item] for item in items if item in times), default=None)


def _trace(block: Block, latency: Latency, times: _Times, floor: float | None) -> None:
    """Notes when each node that depends on `times` is done. With a `floor`, all nodes count.

    Both sides of a branch are computed, and an inner loop is unrolled.
    """
    for node in block.nodes:
        start = _latest(node.args, times)
        start = floor if start is None else start
        for inner in node.blocks:
            if node.op == "loop" and start is not None:
                times.update(dict.fromkeys(inner.params, start))
            _trace(inner, latency, times, floor)
        if node.op == "loop" and start is not None:
            start += recurrence(Loop(node), latency) * unrolled_trips(Loop(node))
        yielded = _latest((value for inner in node.blocks for value in inner.yields), times)
        if known := [time for time in (start, yielded, times.get(node)) if time is not None]:
            times[node] = max(known) + latency(node)
            times.update(dict.fromkeys(node.results, times[node]))


def depth(loop: Loop, latency: Latency) -> float:
    """The cycles from the start of an iteration to its end."""
    times: _Times = {}
    _trace(loop.body, latency, times, 0)
    return max(times.values(), default=0)


def recurrence(loop: Loop, latency: Latency) -> float:
    """The cycles that an iteration has to wait for the one before it."""

    def chain(sources: Iterable[Value | Node], sinks: Iterable[Value | Node]) -> float:
        times: _Times = dict.fromkeys(sources, 0)
        _trace(loop.body, latency, times, None)
        return _latest(sinks, times) or 0

    chains = [chain([own], [new]) for own, new in zip(loop.carried, loop.next, strict=True)]
    if loop.leave is not FALSE and loop.carried:
        chains.append(chain(loop.carried, [loop.leave]))
    nodes = list(loop.body.walk())
    writes = [node for node in nodes if node.op in WRITE_OPS]
    for pointer in dict.fromkeys(node.args[0] for node in writes):
        if not loop.body.defines(pointer) and (not loop.is_parallel or loop.info.scatters):
            reads = [n for n in nodes if n.op in ("load", "update") and n.args[0] is pointer]
            chains.append(chain(reads, (node for node in writes if node.args[0] is pointer)))
    return max(chains, default=0)
