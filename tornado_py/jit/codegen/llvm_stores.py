"""Stores of SIMD values: whole registers where lanes are neighbours, else lane by lane."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from tornado_py.jit.codegen.llvm_places import Places, Run
from tornado_py.jit.codegen.llvm_simd import Simd
from tornado_py.jit.codegen.llvm_text import memory_type
from tornado_py.jit.ir import Address, Node, Value
from tornado_py.jit.passes.neighbours import is_regular
from tornado_py.jit.types import BOOL, Type

_POINTERS_AHEAD = 8


class Stores(Places):
    def __init__(self, simd: Simd) -> None:
        super().__init__(simd)
        self._masks_at_allocation: dict[Value, str | None] = {}
        self.owns_idle_lanes = False  # no other thread writes where idle lanes point
        self.known_full: tuple[str | None, str] = None, "true"  # a mask, and whether it is all on

    def allocate(self, node: Node) -> None:
        assert node.result.type.element
        self.f.names[node.result] = self.f.slot(
            f"[{node.args[0].const} x {self.raw_type(node.result.type.element)}]"
        )
        self._masks_at_allocation[node.result] = self.simd.mask

    def store(self, node: Node) -> None:
        simd, address = self.simd, Address.of(node)
        element, mask, op = address.element, simd.mask, node.attr.op
        if node.attr.atomic:
            return self.scatter(node)
        run, regular = self.run(node), is_regular(self.lanes, node)
        new = simd.get(node.args[-1])
        if run and op:
            new = simd.compute(op, element, [self.read_run(element, run), new])
        if run and self.lanes.is_private(address.pointer):
            mask = None if mask == self._masks_at_allocation[address.pointer] else mask
            return self.write_run(element, run, self._over(element, run, mask, new))
        for partial in self._either_partial_or_full():
            if run and (self.owns_idle_lanes or not partial):
                self.write_run(
                    element, run, self._over(element, run, mask if partial else None, new)
                )
            elif partial:
                self.scatter(node)
            else:
                text, raw = self.raw_type(element), self.to_raw(new, element)
                find = self.regular_pointers if regular else self.scattered_pointers
                with simd.masked(None):
                    pointers = find(address)
                self._modify_all(
                    (node, pointer, self.f.let(f"extractelement {text} {raw}, i32 {lane}"))
                    for lane, pointer in enumerate(pointers)
                )
        return None

    def store_pixels(self, nodes: list[Node]) -> None:
        """Interleaves the values of one store for each channel."""
        f, simd, count = self.f, self.simd, len(nodes)
        address = Address.of(nodes[0])
        element, total = address.element, count * self.width
        rows = [self.to_raw(simd.get(node.args[-1]), element) for node in nodes]
        pointer, text = self.scalar.pointer(address), self.raw_type(element, total)
        for partial in self._either_partial_or_full():
            pixels = self._interleave(element, rows)  # LLVM knows this best right before a store
            if not partial:
                self.write(element, pointer, total, pixels)
            elif self.owns_idle_lanes and simd.mask:
                wanted = simd.shuffle(
                    simd.conditions,
                    simd.to_conditions(simd.mask),
                    [k // count for k in range(total)],
                )
                old = self.read(element, pointer, total)
                self.write(
                    element,
                    pointer,
                    total,
                    f.let(f"select <{total} x i1> {wanted}, {text} {pixels}, {text} {old}"),
                )
            else:
                self.scatter(*nodes)

    def _interleave(self, element: Type, rows: list[str]) -> str:
        simd, count, width = self.simd, len(rows), self.width
        lanes = self.triple_registers(element) if count == 3 else 0
        if not lanes:
            joined = self.concatenate(element, rows + ["poison"] * (4 - count), width)
            picks = [channel * width + lane for lane in range(width) for channel in range(count)]
            return simd.shuffle(self.raw_type(element, 4 * width), joined, picks)
        text, parts = self.raw_type(element, lanes), []
        for start in range(0, width, lanes):
            # Each value moves to the lane that it has in memory, so that blending does the rest.
            orders = [
                [k for _, k in sorted(((3 * k + c) % lanes, k) for k in range(lanes))]
                for c in range(3)
            ]
            moved = [
                simd.shuffle(self.raw_type(element), row, [start + k for k in order])
                for row, order in zip(rows, orders, strict=True)
            ]
            parts += [
                self.blend_three(text, moved, [(k * lanes + lane) % 3 for lane in range(lanes)])
                for k in range(3)
            ]
        joined = self.concatenate(element, parts + ["poison"] * (width // lanes), lanes)
        return simd.shuffle(self.raw_type(element, 4 * width), joined, list(range(3 * width)))

    def _over(self, element: Type, run: Run, mask: str | None, new: str) -> str:
        """The new values in the active lanes, and what memory holds in the others."""
        return self.simd.blend(mask, element, new, self.read_run(element, run)) if mask else new

    def _either_partial_or_full(self) -> Iterable[bool]:
        simd, (usual_mask, is_full) = self.simd, self.known_full
        if simd.mask is None:
            return [False]
        if simd.mask == usual_mask:
            return self.f.either(self.f.let(f"xor i1 {is_full}, true"), rare=True)
        return self.f.either(simd.any(simd.invert(simd.mask)))

    def _modify_all(self, changes: Iterator[tuple[Node, str, str]]) -> None:
        """Finds several pointers before it uses any: a load may wait for earlier stores' places."""
        while batch := list(islice(changes, _POINTERS_AHEAD)):
            for node, pointer, raw in batch:
                is_bool = node.args[-1].type is BOOL
                value = self.f.let(f"trunc i8 {raw} to i1") if is_bool else raw
                self.scalar.modify(node, pointer, value)

    def scatter(self, *nodes: Node) -> None:
        """In the order of the lanes, so that they may share elements.

        A lane does all its nodes before the next, which often has to wait for the same elements.
        """
        simd, waiting = self.simd, []
        for node in nodes:
            address = Address.of(node)
            raw = self.to_raw(simd.get(node.args[-1]), address.element)
            items = simd.spill(self.raw_type(address.element), raw)
            waiting.append((node, items, memory_type(address.element), self.locator(address)))
        with simd.each_active_lane() as lane:
            self._modify_all(
                (node, locate(lane), simd.lane_of(items, item_type, lane))
                for node, items, item_type, locate in waiting
            )
