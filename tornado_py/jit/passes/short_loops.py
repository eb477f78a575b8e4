"""Gives a loop nest a second copy, for the window sizes and short rows of the first call.

In that copy they are constants, so short loops unroll. Other calls take the nest as it was.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tornado_py.jit.evaluate import Evaluator
from tornado_py.jit.ir import (
    FALSE,
    MEMORY_OPS,
    Address,
    Block,
    Loop,
    Node,
    Value,
    constant,
    loops_in,
)
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.affine import loop_of_counter
from tornado_py.jit.passes.branches import simplify_branches
from tornado_py.jit.passes.costs import SHORT_LOOP, spans
from tornado_py.jit.passes.neighbours import unwrapped
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.passes.unroll import unroll_loops
from tornado_py.jit.program import Program

_MOST_TRIPS = 32
_FEWEST_RUNS = 256  # of the short loop. In a smaller call, it may be short by chance
_MOST_NODES = 400  # a larger nest would take too long to compile twice
_Known = dict[Value, int]


def specialise_short_loops(program: Program) -> Program:
    call = program.first_call
    nests = {loop.node: _worth_knowing(loop, call) for loop in loops_in(program.body) if call}
    if not any(nests.values()):
        return program
    return simplify_branches(unroll_loops(_Specialiser(program, nests).run()))


def _limits(loop: Loop, call: Evaluator, runs: int) -> Iterator[Value]:
    """The values that make loops in and under this one short, if it runs that many times."""
    known = [(trips, span) for span in spans(loop) if (trips := call.polynomial(span)) is not None]
    trips, span = min(known, key=lambda pair: pair[0], default=(SHORT_LOOP, None))
    if loop.info.kind == "while":
        trips = SHORT_LOOP
    elif span and loop.leave is FALSE and 0 < trips <= _MOST_TRIPS and runs >= _FEWEST_RUNS:
        yield from span.symbols()
    if runs * trips >= _FEWEST_RUNS:
        for node in (node for node in loop.body.nodes if node.op in MEMORY_OPS):
            yield from _record_sizes(Address.of(node), loop, call)
    for inner in loops_in(loop.body):
        yield from _limits(inner, call, runs * trips)


def _record_sizes(address: Address, loop: Loop, call: Evaluator) -> Iterator[Value]:
    """For an access such as `poses[i, 5]`, which picks a field from each iteration's record."""
    if loop.counter in map(unwrapped, address.indices[:1]):
        for index, size in zip(address.indices[1:], address.sizes[1:], strict=True):
            if index.const is not None and size.const is None:
                yield from [size] * _is_small(call.value(size), _MOST_TRIPS)


def _worth_knowing(nest: Loop, call: Evaluator) -> _Known:
    wanted = list(_limits(nest, call, 1))
    if not wanted or sum(1 for _ in nest.body.walk()) > _MOST_NODES:
        return {}
    limits = set(wanted)
    addresses = (Address.of(node) for node in nest.body.walk() if node.op in MEMORY_OPS)
    for address in addresses:  # with their shapes known, small records lie at constant distances
        axes = zip(address.indices, address.strides, address.sizes, strict=True)
        for index, stride, size in reversed(list(axes)):
            wanted += [stride] * _is_small(call.value(stride), _MOST_TRIPS**2)
            if not (_is_small(call.value(size), _MOST_TRIPS) and _is_field(index, nest, limits)):
                break
            wanted.append(size)
    outside = {v for v in wanted if v.const is None and not nest.body.defines(v)}
    return {v: int(call.value(v)) for v in sorted(outside, key=lambda v: v.serial)}


def _is_field(index: Value, nest: Loop, limits: set[Value]) -> bool:
    """Whether only short loops move it. Any other axis may be small just for a warm-up."""
    seen, pending = {index}, [index]
    while pending:
        value = pending.pop()
        if not nest.body.defines(value):
            continue
        if loop := loop_of_counter(value):
            if not any(limits.issuperset(span.symbols()) for span in spans(loop)):
                return False
        elif value.op not in OPS:
            return False
        pending += set(value.args) - seen
        seen.update(value.args)
    return True


def _is_small(number: int | None, limit: int) -> bool:
    return number is not None and 0 < number <= limit


class _Specialiser(Rewriter):
    def __init__(self, program: Program, nests: dict[Node, _Known]) -> None:
        super().__init__(program)
        self._nests = nests

    def __getitem__(self, value: Value) -> Value:
        return self.copies.get(value, value)

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        b, known = self.b, self._nests.get(loop.node)
        if not known:
            return super().loop(loop, args)
        constants = {value: constant(number, value.type) for value, number in known.items()}
        same = b.all(b.op("eq", self[value], number) for value, number in constants.items())
        special, general, outer = b.branch(same, True), b.branch(same, False), self.copies
        with b.inside(special):
            self.copies = outer | constants
            done = set(known)
            for value in Block(nodes=[loop.node]).uses():
                if not loop.body.defines(value):
                    self._recompute(value, done)
            b.yields(self.copy_loop(loop, self.each(loop.node.args), loop.info))
        self.copies = outer
        with b.inside(general):
            b.yields(self.copy_loop(loop, args, replace(loop.info, is_edge=True)))
        return b.join(same, special, general)

    def _recompute(self, value: Value, done: set[Value]) -> None:
        """Folds the constants into arithmetic that was done before the nest."""
        if value.node and value.op in OPS and value not in done:
            done.add(value)
            for arg in value.args:
                self._recompute(arg, done)
            self.copies[value] = self.b.repeat(value.node, self.each(value.args))
