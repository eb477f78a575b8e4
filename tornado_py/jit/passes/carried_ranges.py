"""Bounds the integers that a loop carries, such as counts, sums of bytes and best indices."""

from __future__ import annotations

from dataclasses import dataclass

from tornado_py.jit.facts import Facts
from tornado_py.jit.ir import Loop, Value
from tornado_py.jit.ops import OPS
from tornado_py.jit.types import I32, U32, Range, hull, magnitude, meet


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


def carried_ranges(loop: Loop, firsts: list[Range], trips: int) -> list[Range]:
    """For a copy of the loop that starts from values in `firsts` and has at most `trips`."""
    ranges = [_by_steps(loop, position, first, trips) for position, first in enumerate(firsts)]
    if loop.info.reductions:  # whose copies start elsewhere
        return ranges
    integers = [k for k, carried in enumerate(loop.carried) if carried.type.is_integer]
    for k in integers:
        ranges[k] = meet(ranges[k], hull(firsts[k], loop.next[k].range))
    wide = [k for k in integers if not (I32.holds(ranges[k]) or U32.holds(ranges[k]))]
    if wide:
        following = _Staying(loop, {})
        for k in wide:
            ranges[k] = meet(ranges[k], hull(firsts[k], following.range(loop.next[k])))
        for k, closed in _closed(loop, {k: firsts[k] for k in wide}).items():
            ranges[k] = meet(ranges[k], closed)
    return ranges


def _by_steps(loop: Loop, position: int, first: Range, trips: int) -> Range:
    carried, following = loop.carried[position], loop.next[position]
    type, values = carried.type, carried.type.range
    if type.kind == "i" and type.bits >= 32:
        tracer = _Tracer(carried)
        total = tracer.change(following).repeated(_Change(fresh=first), trips).fresh
        if total and magnitude(total) < type.range[1] // 2:
            return total
        if total and not tracer.may_wrap and not loop.info.reductions:
            return meet(values, total)  # a count that a condition limits still has a start
    return values


def _closed(loop: Loop, firsts: dict[int, Range]) -> dict[int, Range]:
    """Ranges that no iteration leaves, as for the state of a hash or the ends of a bisection."""
    narrow = [k for k, first in firsts.items() if magnitude(first) < 2**32]
    if not narrow:
        return {}
    low, high = hull((0, 0), *(firsts[k] for k in narrow))
    guess = -(1 << (-low).bit_length()) * (low < 0), (1 << high.bit_length()) - 1
    while narrow:
        following = _Staying(loop, {loop.carried[k]: guess for k in narrow})
        kept = [k for k in narrow if hull(guess, following.range(loop.next[k])) == guess]
        if kept == narrow:
            break
        narrow = kept
    return dict.fromkeys(narrow, guess)


class _Staying:
    """Ranges in an iteration that does not leave early, as under `while count < 200`."""

    def __init__(self, loop: Loop, assumed: dict[Value, Range]) -> None:
        self._body, self._facts = loop.body, Facts()
        self._known: dict[Value, Range] = {}
        self._facts.assume(loop.leave, False)
        for value, values in assumed.items():
            self._facts.restrict(value, values)

    def range(self, value: Value) -> Range:
        if value not in self._known:
            found = self._derive(value) if self._body.defines(value) else None
            known = self._facts.range(value)
            self._known[value] = meet(known, found) if found and value.type.holds(found) else known
        return self._known[value]

    def _derive(self, value: Value) -> Range | None:
        node = value.node
        if node is None or not value.type.is_integer:
            return None
        if node.op == "if":
            sides = [block.yields[node.results.index(value)] for block in node.blocks]
            found = [self.range(side) for side in sides if not side.undefined]
            return hull(*found) if found else None
        rule = OPS[node.op].bounds if node.op in OPS else None
        return rule(*map(self.range, node.args)) if rule and node.args[-1].type.is_integer else None
