"""Leaves fewer and thinner branches, since SIMD lanes pay for a mask at each.

`if a: if b: ...` becomes `if a and b: ...`, and what both sides store is stored after them.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from tornado_py.jit.builder import Scope, is_cheap
from tornado_py.jit.ir import MEMORY_OPS, Address, Block, Node, Value
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program


def simplify_branches(program: Program) -> Program:
    wanted = any(
        node.op == "if" and (_nested(node) or all(map(_stores, node.blocks)))
        for node in program.body.walk()
    )
    return _Simplifier(program).run() if wanted else program


class _OneSided(NamedTuple):
    truth: bool  # of the condition, for `body` to run
    body: Block
    skipped: list[Value]  # the results otherwise


def _one_sided(node: Node) -> _OneSided | None:
    then, otherwise = node.blocks
    if bool(then.nodes) == bool(otherwise.nodes):
        return None
    body, empty = (then, otherwise) if then.nodes else (otherwise, then)
    return _OneSided(body is then, body, empty.yields)


def _nested(node: Node) -> Node | None:
    """The one-sided branch that ends a one-sided branch, after only a little arithmetic."""
    outer = _one_sided(node)
    if outer is None:
        return None
    *before, last = outer.body.nodes
    return last if last.op == "if" and _one_sided(last) and is_cheap(Block(nodes=before)) else None


def _stores(block: Block) -> bool:
    return any(node.op == "store" for node in block.walk())


class _Simplifier(Rewriter):
    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node.op == "if" and _nested(node) and self.b.sharpen(args[0]).const is None:
            return self._merged(node)
        return super().node(node, args)

    def _merged(self, node: Node) -> list[Value]:
        b, levels = self.b, []
        reached = None
        while True:
            side, inner = _one_sided(node), _nested(node)
            assert side
            own = self[node.args[0]] if side.truth else b.op("not", self[node.args[0]])
            reached = b.op("and", reached, own) if reached else own
            levels.append((node, own, side))
            if inner is None:
                break
            for step in side.body.nodes[:-1]:
                self._speculate(step, reached)
            node = inner
        scopes = b.branch(reached, True), b.branch(reached, False)
        with b.inside(scopes[0]):
            b.yields(self.block(side.body))
        skipped = self.each(side.skipped)
        with b.inside(scopes[1]):
            b.yields(skipped)
        results = b.join(reached, *scopes)
        settled = set(zip(results, skipped, strict=True))  # each with its value if not reached
        for (_, own, side), (inner, *_) in reversed(list(pairwise(levels))):
            self.copies.update(zip(inner.results, results, strict=True))
            pairs = zip(self.each(side.body.yields), self.each(side.skipped), strict=True)
            results = [pair[0] if pair in settled else b.select(own, *pair) for pair in pairs]
        return results

    def _speculate(self, node: Node, reached: Value) -> None:
        if node.op == "check":  # one that always fails
            self.b.where = node.where
            self.b.check(self.b.op("not", reached), node.attr, *self.each(node.args[1:]))
        else:
            self.visit(node)

    def join(self, condition: Value, then: Scope, otherwise: Scope) -> list[Value]:
        b, count = self.b, len(then.block.yields)
        shared: list[Node] = []
        for ours, theirs in zip(*map(self._last_stores, (then, otherwise)), strict=False):
            if ours.args[:-1] != theirs.args[:-1]:
                break
            shared.insert(0, ours)
            for scope, store in ((then, ours), (otherwise, theirs)):
                scope.block.nodes.remove(store)
                scope.block.yields.insert(count, store.args[-1])
        results = b.join(condition, then, otherwise)
        for store, value in zip(shared, results[count:], strict=True):
            b.where = store.where
            b.store(Address.of(store), value)
        return results[:count]

    def _last_stores(self, scope: Scope) -> list[Node]:
        """Backwards, those that nothing after them could notice being late."""
        found: list[Node] = []
        later: set[Value] = set()
        for node in reversed(scope.block.nodes):
            if node.op != "store":
                later.update(n.args[0] for n in Block(nodes=[node]).walk() if n.op in MEMORY_OPS)
            elif any(self.program.aliasing.may_alias(node.args[0], other) for other in later):
                break
            else:
                found.append(node)
        return found
