"""Finds `a[i] += x` and its kin, and keeps such sums in registers where `i` stays the same."""

from __future__ import annotations

from collections import Counter

from tornado_py.jit.ir import MEMORY_OPS, Access, Address, Block, Loop, Node, Value
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.reductions import REDUCING_OPS, identity
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.polynomial import polynomial
from tornado_py.jit.program import Program

_MOST_PROMOTED = 128


def find_updates(program: Program) -> Program:
    """Replaces a load, an operation and a store to the same element by one `update`."""
    finder = _Finder(program)
    # In `a[at[i]] = max(a[at[i]], x)` the indices are seen to be equal only after one rewriting.
    return _Finder(finder.run()).run() if finder.indices_differ else finder.run()


def promote_updates(program: Program) -> Program:
    """Turns updates of fixed elements into values that the loop carries."""
    return _Promoter(program).run()


def _surely_apart(a: Address, b: Address) -> bool:
    if a.pointer is not b.pointer:
        return False
    pairs = zip(a.indices, b.indices, strict=True)
    return any((polynomial(x) - polynomial(y)).const for x, y in pairs)


class _Finder(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._uses = Counter(program.body.uses())
        self.indices_differ = False  # for some load and store that would otherwise match
        stores = (node for node in program.body.walk() if node.op == "store")
        self._operands = {node: found for node in stores if (found := self._operand(node))}
        self._absorbed = {
            value.node
            for store, operand in self._operands.items()
            for value in (store.args[-1], *store.args[-1].args)
            if value is not operand
        }

    def visit(self, node: Node) -> None:
        if node in self._operands:
            self.b.where = node.where
            op, value = node.args[-1].op, self[self._operands[node]]
            if op == "sub":
                op, value = "add", self.b.op("neg", value)
            self.b.store(Address.of(node, self.each(node.args[:-1])), value, Access(op))
        elif node not in self._absorbed:
            super().visit(node)

    def _operand(self, store: Node) -> Value | None:
        value, address = store.args[-1], Address.of(store)
        if value.op not in REDUCING_OPS or self._uses[value] > 1 or value.type.bits < 32:
            return None
        either = OPS[value.op].commutes or (value.op != "sub" and value.type.is_integer)
        for held, operand in (value.args, value.args[::-1])[: 1 + either]:
            load = held.node
            if load and load.op == "load" and self._uses[held] == 1:
                if Address.of(load) == address:
                    return operand if self._undisturbed(load, store, held.block) else None
                self.indices_differ |= load.args[0] is address.pointer
        return None

    def _undisturbed(self, load: Node, store: Node, block: Block | None) -> bool:
        if block is None or block is not store.args[-1].block or store not in block.nodes:
            return False
        address, aliasing = Address.of(store), self.program.aliasing
        between = Block(nodes=block.nodes[block.nodes.index(load) : block.nodes.index(store)])
        return not aliasing.overlaps_itself(address.pointer) and all(
            _surely_apart(Address.of(node), address)
            for node in between.walk()
            if node.op == "store" and aliasing.may_alias(node.args[0], address.pointer)
        )


class _Promoter(Rewriter):
    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node.op == "update" and (address := Address.of(node)) in self.state:
            self.state[address] = self.b.op(node.attr.op, self.state[address], args[-1])
            return []
        return super().node(node, args)

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        b = self.b
        promoted = self._promotable(loop)
        self.state |= {address: identity(op, address.element) for address, op in promoted.items()}
        results = super().loop(loop, args)
        for old, op in promoted.items():
            parts = (old.indices, old.strides, old.sizes)
            new = Address(self[old.pointer], *(tuple(self.each(part)) for part in parts))
            # The loop checks the indices only if it gets as far as the update.
            with b.provided(b.is_inside(new)):
                b.store(new, self.state.pop(old), Access(op))
        return results

    def _promotable(self, loop: Loop) -> dict[Address, str]:
        accesses = [node for node in loop.body.walk() if node.op in MEMORY_OPS]
        updates = [n for n in accesses if n.op == "update" and Address.of(n) not in self.state]
        found: dict[Address, str] = {}
        for pointer in dict.fromkeys(node.args[0] for node in updates):
            related = [n for n in accesses if self.program.aliasing.may_alias(n.args[0], pointer)]
            op = related[0].attr.op
            if all(
                node.op == "update"
                and node.attr.op == op
                and node.args[0] is pointer
                and not any(map(loop.body.defines, node.args[:-1]))
                for node in related
            ):
                found |= dict.fromkeys(map(Address.of, related), op)
        return found if len(found) <= _MOST_PROMOTED else {}
