"""Prints a loop so that consecutive iterations run in SIMD lanes, under an execution mask."""

from __future__ import annotations

from itertools import product

from tornado_py.jit.aliasing import Aliasing
from tornado_py.jit.codegen.llvm_loads import Loads
from tornado_py.jit.codegen.llvm_scalar import ScalarPrinter, only_fails
from tornado_py.jit.codegen.llvm_simd import Simd, Vector
from tornado_py.jit.codegen.llvm_stores import Stores
from tornado_py.jit.codegen.llvm_text import scalar_type
from tornado_py.jit.codegen.target import Target
from tornado_py.jit.ir import FALSE, MEMORY_OPS, WRITE_OPS, Block, Loop, Node, Value
from tornado_py.jit.ops import OPS
from tornado_py.jit.passes.neighbours import (
    gather_groups,
    nearly_linear,
    pixel_stores,
    scatter_groups,
)
from tornado_py.jit.types import BOOL, I16, I32, I64, U8, hull, narrowest

_TINY_BODY = 32  # nodes


class _Variable:
    """Holds a result of a branch or loop, as a vector if it varies."""

    def __init__(self, simd: Simd, value: Value) -> None:
        self._simd = simd
        self._varies = simd.lanes.step(value) is None
        self._type = simd.storage(value) if self._varies else value.type
        self._text = simd.type(self._type) if self._varies else scalar_type(self._type)
        self._slot = simd.f.slot(self._text)
        simd.f.store(self._text, "zeroinitializer", self._slot)

    def set(self, value: Value, mask: str | None = None) -> None:
        simd, f = self._simd, self._simd.f
        if value.undefined:
            return
        new = simd.get(value, self._type) if self._varies else simd.scalar[value]
        if self._varies and mask:
            new = simd.blend(mask, self._type, new, f.load(self._text, self._slot))
        f.store(self._text, new, self._slot)

    def read(self) -> Vector:
        return Vector(self._simd.f.load(self._text, self._slot), self._type)

    def define(self, value: Value) -> None:
        if self._varies:
            self._simd.vectors[value] = self.read()
        else:
            self._simd.f.names[value] = self.read().text


class VectorPrinter:
    def __init__(
        self, scalar: ScalarPrinter, loop: Loop, target: Target, aliasing: Aliasing
    ) -> None:
        self._scalar, self._f, self._loop = scalar, scalar.f, loop
        self._simd = Simd(scalar, loop, target)
        self._lanes = self._simd.lanes
        self._loads, self._stores = Loads(self._simd), Stores(self._simd)
        self._aliasing = aliasing
        self._postpone_indices()
        threaded = [outer for outer in (*scalar.open_loops, loop) if outer.info.threaded]
        self._stores.owns_idle_lanes = all(outer.info.proven for outer in threaded)

    def print(self) -> None:
        f, scalar, simd, loop = self._f, self._scalar, self._simd, self._loop
        partials = self._start(loop)
        position = f.slot("i64")
        f.store("i64", scalar[loop.start], position)
        is_tiny = len(loop.body.nodes) <= _TINY_BODY and not any(n.blocks for n in loop.body.nodes)
        if is_tiny or not loop.info.has_tail:  # a tiny body would notice the tail's bookkeeping
            self._vectors(position, partials, to_the_end=False)
        if loop.info.has_tail:
            self._vectors(position, partials, to_the_end=True)
        for op, variable, final in zip(loop.info.reductions, partials, loop.final, strict=True):
            vector = variable.read()
            wide = Vector(f.convert(vector.text, vector.type, final.type, simd.width), final.type)
            f.names[final] = simd.reduce(op, wide)
        scalar.count_loop(loop, f.let(f"sub i64 {f.load('i64', position)}, {scalar[loop.start]}"))

    def _vectors(self, position: str, partials: list[_Variable], to_the_end: bool) -> None:
        """To reach the end, the last vector steps back, and masks what it must not repeat."""
        f, scalar, simd, loop = self._f, self._scalar, self._simd, self._loop
        last = f.let(f"sub i64 {scalar[loop.stop]}, {simd.width}")
        with simd.looping(loop) as done:
            first = wanted = f.load("i64", position)
            if to_the_end:
                f.leave_if(f.let(f"icmp sge i64 {wanted}, {scalar[loop.stop]}"), done)
                first = scalar.compute("min", I64, [wanted, last])
                if not self._is_repeatable():
                    repeated = f.let(f"sub i64 {wanted}, {first}")
                    type = I16 if loop.info.lane_bits <= 16 else I32
                    count = simd.spread(f.convert(repeated, I64, type), type)
                    simd.mask = simd.compute("le", type, [count, simd.ramp(type)])
                    self._stores.known_full = simd.mask, f.let(f"icmp sle i64 {wanted}, {last}")
            else:
                f.leave_if(f.let(f"icmp sgt i64 {wanted}, {last}"), done)
            f.names[loop.counter] = first
            for variable, carried in zip(partials, loop.carried, strict=True):
                variable.define(carried)
            self._block(loop.body)
            for variable, value in zip(partials, loop.next, strict=True):
                variable.set(value, simd.mask)
            f.store("i64", f.let(f"add nsw i64 {wanted}, {simd.width}"), position)
            scalar.count_iteration(loop)

    def _is_repeatable(self) -> bool:
        """Whether running an iteration twice does no harm, since it reads nothing that it wrote."""
        shared = [
            node
            for node in self._loop.body.walk()
            if node.op in MEMORY_OPS and not self._lanes.is_private(node.args[0])
        ]
        read = {node.args[0] for node in shared if node.op != "store"}
        written = {node.args[0] for node in shared if node.op != "load"}
        return not self._loop.carried and not any(
            self._aliasing.may_alias(*pair) for pair in product(read, written)
        )

    def _start(self, loop: Loop) -> list[_Variable]:
        variables = [_Variable(self._simd, carried) for carried in loop.carried]
        for variable, value in zip(variables, loop.initial, strict=True):
            variable.set(value)
        return variables

    def _postpone_indices(self) -> None:
        """Leaves the arithmetic of index checks to the rare paths that need it."""
        for node in self._loop.body.walk():
            if node.op == "inside" and self._lanes.step(node.result) is None:
                index = node.args[0]
                linear = nearly_linear(self._lanes, index)
                chain = linear.through if linear else [index] * (index.op == "wrap")
                self._simd.postponed.update([node.result, *chain])

    def _block(self, block: Block) -> None:
        simd, lanes = self._simd, self._lanes
        gathers = gather_groups(block, lanes, self._scalar.is_constant)
        pixels, scatters = (
            find(block, lanes, self._aliasing.may_alias) for find in (pixel_stores, scatter_groups)
        )
        groups = (*gathers.values(), *pixels.values(), *scatters.values())
        together = {node for group in groups for node in group}
        checked: list[Value] = []
        for node in block.nodes:
            if node in gathers:
                simd.vectors |= self._loads.load_group(gathers[node])
            elif node in pixels:
                self._stores.store_pixels(pixels[node])
            elif node in scatters:
                self._stores.scatter(*scatters[node])
            elif node in together:
                continue
            elif node.op == "if":
                self._branches(node)
            elif node.op == "loop":
                self._inner_loop(Loop(node))
            elif node.op == "alloc":
                self._stores.allocate(node)
            elif node.op in WRITE_OPS:
                self._stores.store(node)
            elif node.op == "check":
                self._check(node, checked)
            elif lanes.step(node.result) is not None:
                self._scalar.node(node)
            elif node.result not in simd.postponed:
                simd.vectors[node.result] = (
                    simd.operation(node) if node.op in OPS else self._loads.load(node)
                )
        for index in checked:
            del simd.vectors[index]

    def _check(self, node: Node, checked: list[Value]) -> None:
        """Adds to `checked` an index that now has a value, which holds for the active lanes."""
        f, simd, condition = self._f, self._simd, node.args[0]
        if node.attr.error is None or all(self._lanes.step(arg) == 0 for arg in node.args):
            return self._scalar.node(node)
        if condition.op != "inside" or self._lanes.step(condition.args[1]) != 0:
            return self._report_failure(node)
        index, size = condition.args
        if size.range[1] < 2**31 and (linear := nearly_linear(self._lanes, index)):
            with f.when(self._loads.run_start(linear, size)[1], rare=True):
                self._report_failure(node)
        elif U8.holds(index.range):  # a table usually has room for any byte
            with f.when(f.let(f"icmp sle i64 {self._scalar[size]}, {index.range[1]}")):
                self._report_failure(node)
        elif (
            index.node
            and index.op == "wrap"
            and index in simd.postponed
            and index not in simd.vectors
        ):
            type = narrowest(I64, hull(*index.node.ranges, size.range), 32)
            raw = simd.get(index.args[0], type)
            inside = simd.compute("inside", type, [raw, simd.get(size, type)])
            wrapped = simd.spill(simd.type(type), raw)
            with f.when(simd.any(simd.active(simd.invert(inside))), rare=True):
                self._report_failure(node)
                f.store(simd.type(type), simd.get(index, type), wrapped)
            simd.vectors[index] = Vector(f.load(simd.type(type), wrapped), type)
            checked.append(index)
        else:
            self._report_failure(node)
        return None

    def _report_failure(self, node: Node) -> None:
        simd = self._simd
        failed = simd.active(simd.invert(simd.get(node.args[0])))
        with self._f.when(simd.any(failed), rare=True):
            lane = simd.first_lane(simd.bits(failed))
            self._scalar.report(
                node.attr, [simd.number_at(number, lane) for number in node.args[1:]]
            )

    def _branches(self, node: Node) -> None:
        f, simd, condition = self._f, self._simd, node.args[0]
        results = [_Variable(simd, result) for result in node.results]
        if self._lanes.step(condition) == 0:
            for taken in f.either(self._scalar[condition]):
                self._branch(node.blocks[not taken], results, [None] * len(results))
        else:
            truth = simd.get(condition)
            sides = [(node.blocks[0], truth), (node.blocks[1], simd.invert(truth))]
            sides.sort(key=lambda side: bool(side[0].nodes))  # an empty side just sets the results
            for order, (block, side) in enumerate(sides):
                masks = [side if order and not v.undefined else None for v in sides[0][0].yields]
                if not block.nodes:
                    self._branch(block, results, masks)
                    continue
                mask = simd.active(side)
                with f.when(simd.any(mask), rare=only_fails(block)), simd.masked(mask):
                    self._branch(block, results, masks)
        for variable, result in zip(results, node.results, strict=True):
            variable.define(result)

    def _branch(self, block: Block, results: list[_Variable], masks: list[str | None]) -> None:
        self._block(block)
        for variable, value, mask in zip(results, block.yields, masks, strict=True):
            variable.set(value, mask)

    def _inner_loop(self, loop: Loop) -> None:
        f, scalar, simd, lanes = self._f, self._scalar, self._simd, self._lanes
        together, diverges = lanes.same_trips(loop), lanes.diverges(loop)
        state, exits = self._start(loop), [_Variable(simd, result) for result in loop.exit_results]
        trips, mask_type = f.slot("i64"), simd.type(BOOL)
        f.store("i64", "0", trips)
        running = simd.spill(mask_type, simd.mask or simd.constant(1, BOOL))
        owned = self._stores.owns_idle_lanes
        self._stores.owns_idle_lanes &= together
        with simd.looping(loop) as done:
            count = f.load("i64", trips)
            mask = f.load(mask_type, running) if diverges else simd.mask
            with simd.masked(mask):
                more = self._advance(loop, count)
                if together:
                    f.leave_if(f.let(f"xor i1 {more}, true"), done)
                else:
                    mask = simd.active(more)
                    f.leave_if(f.let(f"xor i1 {simd.any(mask)}, true"), done)
            with simd.masked(mask):
                for variable, carried in zip(state, loop.carried, strict=True):
                    variable.define(carried)
                self._block(loop.body)
                if loop.leave is not FALSE:
                    mask = self._leave(loop, exits, done)
            for variable, value in zip(state, loop.next, strict=True):
                variable.set(value, None if together else mask)
            if mask and diverges:
                f.store(mask_type, mask, running)
            f.store("i64", f.let(f"add nsw i64 {count}, 1"), trips)
            scalar.count_iteration(loop)
        self._stores.owns_idle_lanes = owned
        for variable, result in zip(state + exits, loop.node.results, strict=True):
            variable.define(result)
        scalar.count_loop(loop, f.load("i64", trips))

    def _advance(self, loop: Loop, count: str) -> str:
        """Defines the counter. Gives whether it is in range: for all lanes at once, or a mask."""
        f, scalar, simd = self._f, self._scalar, self._simd
        if self._lanes.step(loop.start) is not None:
            f.names[loop.counter] = f.let(f"add i64 {scalar[loop.start]}, {count}")
        if self._lanes.same_trips(loop):
            if loop.info.kind == "while":
                return "true"
            if self._lanes.step(loop.start) == 0:
                return f.let(f"icmp slt i64 {scalar[loop.counter]}, {scalar[loop.stop]}")
            trips = f.let(f"sub i64 {scalar[loop.stop]}, {scalar[loop.start]}")
            return f.let(f"icmp slt i64 {count}, {trips}")
        type = narrowest(I64, hull(*loop.node.ranges[:2]), 32)
        counter = simd.compute(
            "add",
            type,
            [simd.get(loop.start, type), simd.spread(f.convert(count, I64, type), type)],
        )
        simd.vectors[loop.counter] = Vector(counter, type)
        return simd.compute("lt", type, [counter, simd.get(loop.stop, type)])

    def _leave(self, loop: Loop, exits: list[_Variable], done: str) -> str | None:
        """Records the exits of the lanes that leave. Gives the mask of those that stay."""
        f, simd = self._f, self._simd
        if not self._lanes.diverges(loop):
            with f.when(self._scalar[loop.leave]):
                for variable, value in zip(exits, loop.exits, strict=True):
                    variable.set(value)
                f.leave_if("true", done)
            return simd.mask
        leave = simd.get(loop.leave)
        leaving, staying = simd.active(leave), simd.active(simd.invert(leave))
        for variable, value in zip(exits, loop.exits, strict=True):
            variable.set(value, leaving)
        f.leave_if(f.let(f"xor i1 {simd.any(staying)}, true"), done)
        return staying
