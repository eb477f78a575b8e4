"""Lets SIMD lanes search for where a least or greatest value is, as in `if d < best: ...`.

The best value of each batch is a plain reduction. Only the batch that wins runs as written.
"""

from __future__ import annotations

import math
from dataclasses import replace

from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import (
    FALSE,
    ONE,
    ZERO,
    Address,
    Block,
    Loop,
    LoopInfo,
    Node,
    Storage,
    Value,
    constant,
)
from tornado_py.jit.passes.batches import Batches, batch_if_cheaper, ordered_loops
from tornado_py.jit.passes.costs import likely_trips
from tornado_py.jit.passes.parallelise import find_parallel_loops
from tornado_py.jit.passes.reductions import seed
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program

_MOST_BATCHES, _SHORTEST_BATCH = 128, 64
_Pair = tuple[Value, Value]  # a best value so far, and something that is recorded with it


def search_in_batches(program: Program, target: Target) -> Program:
    loops = ordered_loops(program.body)
    searches = {loop.node: found for loop in loops if (found := _search(loop))}
    return batch_if_cheaper(
        program, target, searches, lambda *args: find_parallel_loops(_Batcher(*args).run())
    )


def _search(loop: Loop) -> _Search | None:
    if len(loop.carried) < 2 or loop.body.written():
        return None
    searches = (_Search(loop, key) for key in range(len(loop.carried)))
    return next((search for search in searches if search.holds()), None)


def _choice(value: Value) -> list[Value] | None:
    """A condition, and the value if it holds and if not."""
    if value.node and value.op == "if":
        position = value.node.results.index(value)
        return [*value.args, *(block.yields[position] for block in value.node.blocks)]
    return value.args if value.op == "select" else None


def _conjuncts(condition: Value) -> set[Value]:
    return set().union(*map(_conjuncts, condition.args)) if condition.op == "and" else {condition}


def _sources(value: Value) -> list[Value]:
    node = value.node or (value.block.owner if value.block else None)
    return [*node.args, *(v for block in node.blocks for v in block.yields)] if node else []


class _Search:
    """Tests whether the other carried values change just when the one at `key` gets better."""

    def __init__(self, loop: Loop, key: int) -> None:
        self._loop, self.key = loop, key
        self._ops: set[str] = set()
        self._proven: set[_Pair] = set()
        self.is_nested = False  # the comparisons are in an inner loop

    @property
    def op(self) -> str:
        return min(self._ops)

    def holds(self) -> bool:
        others = (k for k in range(len(self._loop.carried)) if k != self.key)
        follow = all(self._keeps(self._loop, self.key, k) for k in others)
        return follow and len(self._ops) == 1 and self._fails_alike(self._loop.body, [])

    def _fails_alike(self, block: Block, controls: list[Value]) -> bool:
        """Whether errors are the same for a batch that knows nothing of those before it."""
        for node in block.nodes:
            own = controls + node.args[: 2 if node.op == "loop" else None]
            own += [Loop(node).leave] if node.op == "loop" else []
            if node.op in ("check", "loop") and not self._is_fresh(*own):
                return False
            if not all(self._fails_alike(inner, own) for inner in node.blocks):
                return False
        return True

    def _keeps(self, loop: Loop, key: int, other: int) -> bool:
        self._proven.add((loop.carried[key], loop.carried[other]))
        return loop.leave is FALSE and self._follows(loop.next[key], loop.next[other])

    def _is_fresh(self, *values: Value) -> bool:
        """Whether they owe nothing to earlier iterations."""
        seen, pending = set(values), list(values)
        while pending:
            value = pending.pop()
            if value in self._loop.carried:
                return False
            if value is not self._loop.counter and self._loop.body.defines(value):
                is_counter = value.node is None and value.block and value is value.block.params[0]
                found = set(_sources(value)[: 2 if is_counter else None]) - seen
                seen |= found
                pending += found
        return True

    def _follows(self, best: Value, record: Value) -> bool:
        if (best, record) not in self._proven and self._derive(best, record):
            self._proven.add((best, record))
        return (best, record) in self._proven

    def _derive(self, best: Value, record: Value) -> bool:
        if not self._loop.body.defines(best):
            return False
        if best.node and best.op == "loop" and best.node is record.node:
            inner, self.is_nested = Loop(best.node), True
            if best not in inner.final or record not in inner.final:
                return False
            key, other = inner.final.index(best), inner.final.index(record)
            return (
                self._is_fresh(inner.start, inner.stop)
                and self._follows(inner.initial[key], inner.initial[other])
                and self._keeps(inner, key, other)
            )
        guard, choice = _choice(best), _choice(record)
        if not choice or (guard and not self._is_fresh(guard[0])):
            return False
        if guard and guard[0] is choice[0]:
            return all(map(self._follows, guard[1:], choice[1:]))
        tests = _conjuncts(choice[0])
        guards = _conjuncts(guard[0]) if guard else set()
        better = guard[1] if guard else best
        if better.op not in ("min", "max") or len(tests - guards) != 1 or guards - tests:
            return False
        (test,) = tests - guards
        if test.op != "lt" or set(test.args) != set(better.args):
            return False
        new, old = test.args if better.op == "min" else test.args[::-1]
        self._ops.add(better.op)
        return (
            (old is better.args[0] or old.type.is_integer)  # or else NaN could win
            and (not guard or guard[2] is old)
            and self._is_fresh(new, choice[1])
            and self._follows(old, choice[2])
        )


class _Batcher(Rewriter):
    def __init__(self, program: Program, searches: dict[Node, _Search]) -> None:
        super().__init__(program)
        self._searches = searches
        self._is_within = False

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if self._is_within or loop.node not in self._searches:
            return super().loop(loop, args)
        b, search, (start, stop, _, *initial) = self.b, self._searches[loop.node], args
        least = 1 if search.is_nested else _SHORTEST_BATCH
        room = constant(_MOST_BATCHES)
        size = b.add(b.op("floordiv", b.op("sub", stop, start), room), 1)
        batches = Batches(b, start, stop, b.op("max", size, constant(least)))
        count, before = b.op("min", batches.count, room), initial[search.key]
        bests = b.alloc(before.type, room, Storage.STACK)
        self._is_within = True

        def run(number: Value, values: list[Value], info: LoopInfo) -> list[Value]:
            limits = batches.limits(number)
            return self.copy_loop(
                loop, [*limits, FALSE, *values], replace(info, expected_trips=least)
            )

        each = LoopInfo("internal", expected_trips=math.ceil(likely_trips(loop) / least))
        with b.counting(count, each) as number:
            seeds = [*initial[: search.key], seed(search.op, before), *initial[search.key + 1 :]]
            best = run(number, seeds, loop.info)[search.key]
            b.store(Address(bests, (number,), (ONE,), (room,)), best)

        scope = b.open_loop(ZERO, count, [before, ZERO], written=[])
        with b.inside(scope):
            number, best, winner = scope.block.params
            own = b.load(Address(bests, (number,), (ONE,), (room,)))
            wins = b.op("lt", *((own, best) if search.op == "min" else (best, own)))
            b.yields([FALSE, b.select(wins, own, best), b.select(wins, number, winner)])
        results = run(b.close_loop(scope, each)[1], initial, replace(loop.info, is_edge=True))
        self._is_within = False
        return results
