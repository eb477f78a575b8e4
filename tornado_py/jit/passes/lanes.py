"""How each value differs between the lanes when a loop runs as SIMD.

A value is uniform (step 0), linear in the lane (a constant step), or varying (no step).
"""

from __future__ import annotations

from tornado_py.jit.ir import Address, Block, Loop, Node, Value
from tornado_py.jit.ops import OPS
from tornado_py.jit.types import I64

Step = int | None
_LARGEST_STEP = 2**20


class Lanes:
    def __init__(self, loop: Loop) -> None:
        self._steps: dict[Value, Step] = {loop.counter: 1, **dict.fromkeys(loop.carried)}
        self._block(loop.body)

    def step(self, value: Value) -> Step:
        return self._steps.get(value, 0)

    def same_trips(self, loop: Loop) -> bool:
        return self.step(loop.start) is not None and self.step(loop.start) == self.step(loop.stop)

    def diverges(self, loop: Loop) -> bool:
        return not self.same_trips(loop) or self.step(loop.leave) != 0

    def is_private(self, pointer: Value) -> bool:
        """Whether each lane has its own copy of the array."""
        return pointer.op == "alloc" and pointer in self._steps

    def is_dense(self, node: Node) -> bool:
        return bool(node.attr.dense)

    def element_step(self, node: Node) -> Step:
        """How many elements apart the lanes access, if that is a constant and all may."""
        address, total = Address.of(node), 0
        if any(self.step(value) != 0 for value in address.strides):
            return None
        for index, stride in zip(address.indices, address.strides, strict=True):
            step = self.step(index)
            if step is None or (step and (stride.const is None or not self.is_dense(node))):
                return None
            total += step * stride.const if step else 0
        return total

    def _merge(self, *values: Value) -> Step:
        steps = {self.step(value) for value in values if not value.undefined}
        return (steps.pop() if steps else 0) if len(steps) < 2 else None

    def _block(self, block: Block) -> None:
        steps = self._steps
        for node in block.nodes:
            if node.op == "loop":
                self._loop(Loop(node))
            elif node.op == "if":
                for branch in node.blocks:
                    self._block(branch)
                for result, *pair in zip(
                    node.results, *(b.yields for b in node.blocks), strict=True
                ):
                    agreed = self.step(node.args[0]) == 0 or any(value.undefined for value in pair)
                    steps[result] = self._merge(*pair) if agreed else None
            elif node.op == "load":
                uniform = all(self.step(arg) == 0 for arg in node.args)
                steps[node.result] = 0 if uniform else None
            elif node.results:
                steps[node.result] = self._operation(node) if node.op in OPS else None

    def _operation(self, node: Node) -> Step:
        known = [each for each in map(self.step, node.args) if each is not None]
        if len(known) < len(node.args):
            return None
        if not any(known):
            return 0
        step: Step = None
        if node.result.type is I64:
            if node.op in ("add", "sub"):
                step = known[0] + known[1] if node.op == "add" else known[0] - known[1]
            elif node.op == "neg":
                step = -known[0]
            elif node.op == "mul" and node.args[1].const is not None:
                step = known[0] * node.args[1].const
            elif node.op == "select" and not known[0]:
                step = self._merge(*node.args[1:])
        return step if step is not None and abs(step) <= _LARGEST_STEP else None

    def _loop(self, loop: Loop) -> None:
        steps, together = self._steps, self.same_trips(loop)
        steps[loop.counter] = self.step(loop.start)
        for carried, first in zip(loop.carried, loop.initial, strict=True):
            # What an earlier round found to vary still does, which keeps nested loops cheap.
            varies = not together or steps.get(carried, 0) is None
            steps[carried] = None if varies else self.step(first)
        while True:
            self._block(loop.body)
            pairs = zip(loop.carried, loop.next, strict=True)
            changed = [own for own, new in pairs if steps[own] not in (None, self._merge(own, new))]
            if not changed:
                break
            steps.update(dict.fromkeys(changed))
        steps.update(zip(loop.final, [steps[own] for own in loop.carried], strict=True))
        for result, value in zip(loop.exit_results, loop.exits, strict=True):
            steps[result] = None if self.diverges(loop) else self.step(value)
