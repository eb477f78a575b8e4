"""Bounds the integers that a loop carries, such as counts, sums of bytes and best indices."""

from __future__ import annotations

from dataclasses import dataclass

from tornado_py.jit.facts import Facts
from tornado_py.jit.ir import Loop, Value
from tornado_py.jit.ops import OPS
from tornado_py.jit.types import Range, hull, magnitude, meet

_SEARCH_DEPTH = 3


@dataclass(frozen=True)
class _Change:
    """A value is the carried one plus something in `step`, or else lies in `fresh`."""

    step: Range | None = None
    fresh: Range | None = None

    def __or__(self, other: _Change) -> _Change:
        return _Change(_either(self.step, other.step), _either(self.fresh, other.fresh))

    def plus(self, amount: Range) -> _Change:
        step, fresh = (r and (r[0] + amount[0], r[1] + amount[1]) for r in (self.step, self.fresh))
        return _Change(step, fresh)

    def repeated(self, first: _Change, trips: int) -> _Change:
        low, high = hull(self.step or (0, 0), (0, 0))
        return (first | _Change(fresh=self.fresh)).plus((low * trips, high * trips))


def _either(a: Range | None, b: Range | None) -> Range | None:
    return hull(a, b) if a and b else a or b


class _Tracer:
    def __init__(self, carried: Value) -> None:
        self._carried = carried
        self.may_wrap = False
        self._known: dict[Value, _Change] = {carried: _Change(step=(0, 0))}

    def change(self, value: Value) -> _Change:
        if value not in self._known:
            found = self._trace(value) if value.serial > self._carried.serial else None
            safe = found and found.step and magnitude(found.step) < value.type.range[1] // 2
            fresh = _Change() if value.undefined else _Change(fresh=value.range)
            self._known[value] = found if found and safe else fresh
        return self._known[value]

    def _trace(self, value: Value) -> _Change | None:
        node = value.node
        if node is None:
            return None
        self.may_wrap |= node.op == "loop" or (node.op in ("add", "sub") and not value.exact)
        if node.op == "add":
            mine = int(self.change(node.args[0]).step is None)
            return self.change(node.args[mine]).plus(node.ranges[1 - mine])
        if node.op == "sub":
            return self.change(node.args[0]).plus((-node.ranges[1][1], -node.ranges[1][0]))
        if node.op in ("select", "min", "max"):
            return self.change(node.args[-2]) | self.change(node.args[-1])
        position = node.results.index(value)
        if node.op == "if":
            then, otherwise = (self.change(block.yields[position]) for block in node.blocks)
            return then | otherwise
        if node.op == "loop" and position < len(node.args) - 3:
            inner = Loop(node)
            each = _Tracer(inner.carried[position]).change(inner.next[position])
            return each.repeated(self.change(inner.initial[position]), inner.most_trips)
        return None


def carried_range(loop: Loop, position: int, first: Range, trips: int) -> Range:
    """For a copy of the loop that starts from a value in `first` and has at most `trips`."""
    carried, following = loop.carried[position], loop.next[position]
    type, values = carried.type, carried.type.range
    if type.kind == "i" and type.bits >= 32:
        tracer = _Tracer(carried)
        total = tracer.change(following).repeated(_Change(fresh=first), trips).fresh
        if total and magnitude(total) < type.range[1] // 2:
            values = total
        elif total and not tracer.may_wrap and not loop.info.reductions:
            values = meet(values, total)  # a count that a condition limits still has a start
    if type.is_integer and not loop.info.reductions:  # a reduction's copies start elsewhere
        values = meet(values, hull(first, _if_staying(loop, following)))
    return values


def _if_staying(loop: Loop, value: Value) -> Range:
    """The value's range in an iteration that does not leave early, as in `while count < 200`."""
    facts = Facts()
    facts.assume(loop.leave, False)

    def bounded(value: Value, depth: int) -> Range:
        known = facts.range(value)
        if not (depth and value.op in ("add", "sub", "select") and (rule := OPS[value.op].bounds)):
            return known
        found = rule(*(bounded(arg, depth - 1) for arg in value.args))
        return meet(known, found) if found and value.type.holds(found) else known

    return bounded(value, _SEARCH_DEPTH)
