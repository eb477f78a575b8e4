"""Splits a program between the host and a device with its own memory.

Parallel loops become kernels over a grid. Other code that touches arrays becomes kernels of one
work item. What is left, such as time steps and arithmetic on arguments, stays on the host.

Waiting for a kernel's result costs far more than launching it. So a grid also takes in the loads
before its loop, and after a reduction the code that stores the totals. Small arrays in the host's
memory that no grid has to index are not moved at all: the host reads and writes them.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from tornado_py.jit.builder import Scope
from tornado_py.jit.ir import (
    MEMORY_OPS,
    TRUE,
    ZERO,
    Block,
    Loop,
    Node,
    Offload,
    Storage,
    Value,
    constant,
)
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes import grids
from tornado_py.jit.passes.costs import likely_trips
from tornado_py.jit.passes.dead_code import escaping_pointers
from tornado_py.jit.passes.reductions import seed
from tornado_py.jit.passes.rewrite import Rewriter
from tornado_py.jit.program import Program

_FEW_TRIPS = 16
_MOST_REPEATED = 200  # nodes that every work item runs before its iterations

Ending = Callable[[], list[Value]]
"""Copies what follows a loop whose results are known, and gives the values that live on."""


def offload(program: Program) -> Program:
    """Of the program's `host_arrays`, the result keeps those that the host now uses itself."""
    return _Offloader(replace(program, host_arrays=_host_arrays(program))).run()


def _is_kernel(loop: Loop, depth: int) -> bool:
    """Whether a loop under `depth` sequential ones is worth a launch of its own."""
    nested = any(node.op == "loop" for node in loop.body.walk())
    if not loop.is_parallel or (loop.most_trips <= _FEW_TRIPS and not nested):
        return False
    return depth < 2 or nested or loop.info.kind == "prange"


def _needs_host(node: Node, depth: int) -> bool:
    if node.op == "alloc":
        return node.attr is Storage.HOST
    if node.op == "loop" and _is_kernel(Loop(node), depth):
        return True
    inner = depth + (node.op == "loop")
    return any(_needs_host(other, inner) for block in node.blocks for other in block.nodes)


def _device_loops(block: Block, depth: int) -> Iterator[tuple[Loop, bool]]:
    """The outermost loops that the host does not run, and whether each is a grid."""
    for node in block.nodes:
        is_grid = node.op == "loop" and _is_kernel(Loop(node), depth)
        if is_grid or (node.op == "loop" and not _needs_host(node, depth)):
            yield Loop(node), is_grid
        else:
            for inner in node.blocks:
                yield from _device_loops(inner, depth + (node.op == "loop"))


def _host_arrays(program: Program) -> frozenset[Value]:
    loops = list(_device_loops(program.body, 0)) if program.host_arrays else []
    if not any(is_grid for _, is_grid in loops):
        return frozenset()
    unfit = escaping_pointers(program.body).union(*program.aliasing.overlaps)
    for loop, is_grid in loops:
        for node in grids.accesses(loop.body):
            if not is_grid or node.op != "load" or any(map(loop.body.defines, node.args)):
                unfit.add(node.args[0])
    return program.host_arrays - unfit


def _walk(nodes: Iterable[Node]) -> Iterator[Node]:
    return Block(nodes=list(nodes)).walk()


def _has_doubles(nodes: Iterable[Node]) -> bool:
    values = (value for node in _walk(nodes) for value in node.args + node.results)
    return any(value.type.is_float and value.type.bits == 64 for value in values)


class _Offloader(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._uses = Counter(program.body.uses())
        self._on_device = False
        self._axes: dict[Node, int] = {}
        self._shared: set[Node] = set()
        self._shares_elements = False
        self._depth = 0

    def block(self, block: Block) -> list[Value]:
        if self._on_device:
            return super().block(block)
        nodes, waiting = deque(block.nodes), list[Node]()
        pending: set[Value] = set()
        while nodes:
            node = nodes.popleft()
            if _needs_host(node, self._depth) or self._host_accesses([node]):
                self._host_step(waiting, node, nodes)
                waiting, pending = [], set()
            else:
                self._sort(node, waiting, pending)
        self._single_item(waiting)
        return self.each(block.yields)

    def _sort(self, node: Node, waiting: list[Node], pending: set[Value]) -> None:
        """The node runs on the host now, or waits for a kernel."""
        alone = Block(nodes=[node])
        if (
            node.op == "alloc"
            or any(n.op in MEMORY_OPS for n in alone.walk())
            or not pending.isdisjoint(alone.uses())
        ):
            waiting.append(node)
            pending.update(node.results)
        else:
            self.visit(node)

    def _host_accesses(self, nodes: Iterable[Node]) -> list[Node]:
        on_host = self.program.host_arrays
        return [n for n in _walk(nodes) if n.op in MEMORY_OPS and n.args[0] in on_host]

    def visit(self, node: Node) -> None:
        # The host has already made a kernel's loads from its arrays.
        if not (self._on_device and node.op == "load" and node.args[0] in self.program.host_arrays):
            super().visit(node)

    def node(self, node: Node, args: list[Value]) -> list[Value]:
        if node.op == "alloc" and not self._on_device:
            node = replace(node, attr=Storage.HOST)
        elif node.op == "update" and not self._shares_elements:
            node = replace(node, attr=replace(node.attr, atomic=False))
        return super().node(node, args)

    def loop(self, loop: Loop, args: list[Value]) -> list[Value]:
        if not self._on_device:
            self._depth += 1
            results = super().loop(loop, args)
            self._depth -= 1
            return results
        if loop.node not in self._shared:
            return self.copy_loop(loop, args, replace(loop.info, axis=self._axes.get(loop.node)))
        ops, initial = loop.info.reductions, args[3:]
        seeded = [*args[:3], *map(seed, ops, initial)]
        totals = self.copy_loop(loop, seeded, replace(loop.info, shared=True))
        return list(map(self.b.op, ops, initial, totals))

    # Kernels of one work item

    def _outputs(self, nodes: list[Node], readers: Iterable[Node] = ()) -> list[Value]:
        """Their results that anything uses besides themselves and `readers`."""
        own_uses = Counter(Block(nodes=[*nodes, *readers]).uses())
        return [v for node in nodes for v in node.results if self._uses[v] > own_uses[v]]

    def _adopt(self, old: list[Value], new: list[Value]) -> None:
        for value, copy in zip(old, new, strict=True):
            self.copies[value] = copy
            if copy.op == "offload":
                copy.range = value.range

    def _on_the_device(self, scope: Scope, nodes: list[Node], ending: Ending) -> Scope:
        self._on_device = True
        with self.b.inside(scope):
            for node in nodes:
                self.visit(node)
            self.b.yields(ending())
        self._on_device = False
        return scope

    def _single_item(self, nodes: list[Node]) -> None:
        kept = self._outputs(nodes)
        for array in [value for value in kept if value.op == "alloc"]:
            assert array.node
            nodes.remove(array.node)
            kept.remove(array)
            self.visit(array.node)
        if any(value.type.kind == "p" for value in kept):
            self._piecemeal(nodes)
        elif nodes:
            b = self.b
            scope = self._on_the_device(Scope(b.scope), nodes, partial(self.each, kept))
            b.where = nodes[0].where
            node = b.append("offload", [TRUE, ZERO], [v.type for v in kept], Offload(()), [scope])
            self._adopt(kept, node.results)

    def _piecemeal(self, nodes: list[Node]) -> None:
        """Keeps choices between arrays on the host, which alone knows where arrays are."""
        waiting: list[Node] = []
        for node in nodes:
            if node.op != "alloc" and any(value.type.kind == "p" for value in node.results):
                self._single_item(waiting)
                waiting = []
                self.visit(node)
            else:
                waiting.append(node)
        self._single_item(waiting)

    # Kernels over a grid

    def _host_step(self, waiting: list[Node], node: Node, following: deque[Node]) -> None:
        loops = self._alternatives(node)
        if not (loops and self._can_repeat(waiting, node, loops)):
            self._single_item(waiting)
            waiting = []
        if not loops:
            return self.visit(node)
        after = self._take_ending(node, following)
        kept = self._outputs([node, *after])

        def ending() -> list[Value]:
            for later in after:
                self.visit(later)
            return self.each(kept)

        return self._adopt(kept, self._launch(waiting, node, ending, fused=bool(after)))

    def _alternatives(self, node: Node) -> list[Loop]:
        """The grids of which the node runs just one, if it does nothing else."""
        if node.op == "loop":
            return [Loop(node)] * _is_kernel(Loop(node), self._depth)
        sides = [
            self._alternatives(block.nodes[-1])
            if block.nodes and all(other.op in OPS for other in block.nodes[:-1])
            else []
            for block in node.blocks
        ]
        takes_arrays = any(value.type.kind == "p" for value in node.results)
        return [loop for side in sides for loop in side] if all(sides) and not takes_arrays else []

    def _can_repeat(self, before: list[Node], node: Node, loops: list[Loop]) -> bool:
        """Whether each work item can run these nodes for itself, ahead of its iterations."""
        aliasing, steps = self.program.aliasing, list(_walk(before))
        if len(steps) > _MOST_REPEATED or self._outputs(before, [node]):
            return False
        if any(step.op not in OPS and step.op not in ("load", "check", "if") for step in steps):
            return False
        made = {value for step in steps for value in step.results}
        written = Block(nodes=[node]).written()
        loaded = [step.args[0] for step in steps if step.op == "load"]
        if any(aliasing.may_alias(a, b) for a in loaded for b in written):
            return False
        inside = {n for loop in loops for n in loop.body.walk()}
        needed = [arg for access in self._host_accesses([node]) for arg in access.args]
        for loop in loops:
            needed += [a for level in grids.nest_of(loop, aliasing) for a in level.node.args[:3]]
        for other in _walk([node]):
            if other.op in OPS and not made.isdisjoint(other.args):
                made.add(other.result)
            elif other.op not in OPS and other not in inside:
                needed += other.args
                needed += [v for block in other.blocks if other.op == "if" for v in block.yields]
        return made.isdisjoint(needed) and all(value.type.kind != "p" for value in made)

    def _take_ending(self, node: Node, following: deque[Node]) -> list[Node]:
        """The nodes after a reduction that store its totals in the device's memory."""
        count = 0
        for seen, later in enumerate(following if node.results else (), 1):
            steps = list(_walk([later]))
            pointers = any(value.type.kind == "p" for step in steps for value in step.results)
            if pointers or any(step.op == "loop" for step in steps) or self._host_accesses([later]):
                break
            count = seen if any(step.op in MEMORY_OPS for step in steps) else count
        taken = [following[k] for k in range(count)]
        if _has_doubles(taken) and not _has_doubles([node]):  # the device may lack them
            return []
        after, pending = [], set(node.results)
        for later in taken:
            following.popleft()
            if later.op in OPS and pending.isdisjoint(later.args):
                self.visit(later)
            else:
                after.append(later)
                pending.update(later.results)
        return after

    def _launch(self, before: list[Node], node: Node, ending: Ending, fused: bool) -> list[Value]:
        if node.op == "loop":
            return self._grid(before, Loop(node), ending, fused)

        def side(block: Block) -> list[Value]:
            def leave() -> list[Value]:
                self.copies.update(zip(node.results, self.each(block.yields), strict=True))
                return ending()

            waiting, pending = before.copy(), {value for n in before for value in n.results}
            for other in block.nodes[:-1]:
                self._sort(other, waiting, pending)
            return self._launch(waiting, block.nodes[-1], leave, fused)

        b = self.b
        condition = b.sharpen(self[node.args[0]])
        if condition.const is not None:
            return side(node.blocks[0 if condition.const else 1])
        scopes = b.branch(condition, True), b.branch(condition, False)
        for scope, block in zip(scopes, node.blocks, strict=True):
            with b.inside(scope):
                b.yields(side(block))
        return b.join(condition, *scopes)

    def _grid(self, before: list[Node], loop: Loop, ending: Ending, fused: bool) -> list[Value]:
        b, ops, args = self.b, loop.info.reductions, self.each(loop.node.args)
        for load in self._host_accesses([loop.node]):
            self.load_early(load)
        nest = grids.nest_of(loop, self.program.aliasing)
        axes, shared = grids.in_axis_order(nest), grids.team_loops(nest[-1])
        self._axes = {level.node: axis for axis, level in enumerate(axes)}
        self._shared = {inner.node for inner in shared}
        sizes = [b.op("sub", self[level.stop], self[level.start]) for level in axes]
        independent = b.all(self[level.independent] for level in nest)
        made = {value for node in before for value in node.results}
        trips = self._trips(shared[0], loop, made) if shared else ZERO

        seeded = [*args[:3], *map(seed, ops, args[3:])]
        self._shares_elements = any(level.info.scatters for level in nest)
        scopes = [self._on_the_device(Scope(b.scope), before, partial(self.loop, loop, seeded))]
        self._shares_elements = False

        def conclude(totals: list[Value]) -> list[Value]:
            self.copies.update(zip(loop.final, map(b.op, ops, args[3:], totals), strict=True))
            return ending()

        if ops:
            last = Scope(b.scope)
            totals = last.block.params = [Value(v.type, last.block) for v in args[3:]]
            finish = partial(conclude, totals) if fused else totals.copy
            scopes.append(self._on_the_device(last, [], finish))
        b.where = loop.node.where
        types = [value.type for value in scopes[-1].block.yields]
        offloaded = Offload(ops, loop.info.is_edge)
        node = b.append("offload", [independent, trips, *sizes], types, offloaded, scopes)
        if fused and not ops:  # only the other side of a branch reduces
            scope = self._on_the_device(Scope(b.scope), [], partial(conclude, []))
            types = [value.type for value in scope.block.yields]
            node = b.append("offload", [TRUE, ZERO], types, offloaded, [scope])
        return node.results if fused else conclude(node.results)

    def _trips(self, inner: Loop, outermost: Loop, on_device: set[Value]) -> Value:
        """A guess, unless the host can tell."""
        limits = inner.start, inner.stop
        if any(outermost.body.defines(limit) or limit in on_device for limit in limits):
            return constant(int(likely_trips(inner)))
        return self.b.op("sub", self[inner.stop], self[inner.start])
