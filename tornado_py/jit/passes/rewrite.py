"""The base of passes that build a changed copy of a program."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace

from tornado_py.jit.builder import Builder, Scope
from tornado_py.jit.ir import FALSE, WRITE_OPS, Address, Block, Loop, LoopInfo, Node, Value
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.carried_ranges import carried_ranges
from tornado_py.jit.passes.dead_code import remove_dead_code
from tornado_py.jit.program import Program


class Rewriter:
    """Copies a program. A subclass overrides `node` or `loop` to change parts of it."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.b = Builder(program.aliasing, program.where)
        self.copies: dict[Value, Value] = {}
        self.state: dict[Hashable, Value] = {}  # variables of the pass, kept up across control flow

    def run(self) -> Program:
        body = self.b.root.block
        body.params = self.program.body.params
        self.b.yields(self.block(self.program.body))
        remove_dead_code(body)
        return replace(self.program, body=body)

    def __getitem__(self, value: Value) -> Value:
        return self.copies[value] if value.block else value

    def each(self, values: Iterable[Value]) -> list[Value]:
        return [self[value] for value in values]

    def block(self, block: Block) -> list[Value]:
        for node in block.nodes:
            self.visit(node)
        return self.each(block.yields)

    def visit(self, node: Node) -> None:
        self.b.where = node.where
        self.copies.update(zip(node.results, self.node(node, self.each(node.args)), strict=True))

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        b = self.b
        if node.op in OPS:
            return [b.repeat(node, args)]
        if node.op == "load":
            return [b.load(Address.of(node, args), node.attr)]
        if node.op == "alloc":
            assert node.result.type.element
            return [b.alloc(node.result.type.element, args[0], node.attr)]
        if node.op == "if":
            return self._branches(node, b.sharpen(args[0]))
        if node.op == "loop":
            return self.loop(Loop(node), args)
        if node.op in WRITE_OPS:
            b.store(Address.of(node, args), args[-1], node.attr)
        elif node.op == "check":
            b.check(args[0], node.attr, *args[1:])
        else:
            scopes = [self._region(block) for block in node.blocks]
            b.where = node.where
            return b.append(
                node.op, args, [r.type for r in node.results], node.attr, scopes
            ).results
        return []

    def _region(self, block: Block) -> Scope:
        scope = Scope(self.b.scope)
        scope.block.params = [Value(p.type, scope.block, p.range) for p in block.params]
        self.copies.update(zip(block.params, scope.block.params, strict=True))
        with self.b.inside(scope):
            self.b.yields(self.block(block))
        return scope

    def _branches(self, node: Node, condition: Value) -> list[Value]:
        b, before = self.b, dict(self.state)
        if condition.const is not None:
            return self.block(node.blocks[0 if condition.const else 1])
        scopes = b.branch(condition, True), b.branch(condition, False)
        for scope, block in zip(scopes, node.blocks, strict=True):
            self.state = dict(before)
            with b.inside(scope):
                b.yields([*self.block(block), *self.state.values()])
        b.where = node.where
        results = self.join(condition, *scopes)
        self.state = dict(zip(before, results[len(node.results) :], strict=True))
        return results[: len(node.results)]

    def join(self, condition: Value, then: Scope, otherwise: Scope) -> list[Value]:
        """Called with the finished copies of a branch's sides."""
        return self.b.join(condition, then, otherwise)

    def load_early(self, load: Node) -> None:
        """Copies a load to where the checks that it relies on have not been made."""
        self.b.where = load.where
        self.copies[load.result] = self.b.load_early(Address.of(load, self.each(load.args)))

    def enter(self, loop: Loop, scope: Scope) -> None:
        """Called in the copy of a loop's body, before its first node."""

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        return self.copy_loop(loop, args, loop.info)

    def copy_loop(self, loop: Loop, args: list[Value], info: LoopInfo) -> list[Value]:
        """`args` may select some of the iterations, and give reductions other initial values."""
        b, keys = self.b, list(self.state)
        start, stop, independent, *initial = args
        trips = min(loop.most_trips, max(0, b.facts.range(stop)[1] - b.facts.range(start)[0]))
        ranges = carried_ranges(loop, [b.facts.range(value) for value in initial], trips)
        ranges += [value.type.range for value in self.state.values()]
        scope = b.open_loop(
            start, stop, [*initial, *self.state.values()], ranges, self.written(loop)
        )
        counter, *carried = scope.block.params
        scope.facts.restrict(counter, loop.counter.range)
        counter.range = scope.facts.range(counter)
        count = len(initial)
        constants = [
            following in (own, first) and first.type.kind != "p"
            for own, first, following in zip(loop.carried, loop.initial, loop.next, strict=True)
        ]
        self.copies[loop.counter] = counter
        for k, own in enumerate(loop.carried):
            self.copies[own] = initial[k] if constants[k] else carried[k]
        self.state = dict(zip(keys, carried[count:], strict=True))
        with b.inside(scope):
            self.enter(loop, scope)
            leave, *outputs = self.block(loop.body)
            state = list(self.state.values())
            on_leaving = [leave, *state] if state and leave is not FALSE else []
            b.yields([leave, *outputs[:count], *state, *outputs[count:], *on_leaving])
        b.where = loop.node.where
        results = b.close_loop(scope, info, independent)
        state, exits = results[count : count + len(keys)], results[count + len(keys) :]
        if on_leaving:
            left, *then = exits[len(loop.exits) :]
            state = [b.select(left, *pair) for pair in zip(then, state, strict=True)]
        self.state = dict(zip(keys, state, strict=True))
        finals = [initial[k] if constants[k] else results[k] for k in range(count)]
        return finals + exits[: len(loop.exits)]

    def written(self, loop: Loop) -> list[Value] | None:
        """The copies of the pointers that it writes through, unless it chooses them itself."""
        pointers = loop.body.written()
        inside = [pointer for pointer in pointers if loop.body.defines(pointer)]
        if any(pointer.op != "alloc" for pointer in inside):
            return None
        return self.each(pointer for pointer in pointers if pointer not in inside)
