"""Loads and stores of SIMD values: whole registers where lanes are neighbours, else one by one."""

from __future__ import annotations

from collections.abc import Iterable

from tornado_py.jit.codegen.llvm_simd import Simd, Vector
from tornado_py.jit.codegen.llvm_text import memory_type
from tornado_py.jit.ir import Address, Node, Value
from tornado_py.jit.types import BOOL, I32, I64, Type

_LARGEST_INTERLEAVE = 4


class SimdMemory:
    def __init__(self, simd: Simd) -> None:
        self._simd, self._scalar, self._f = simd, simd.scalar, simd.f
        self._lanes, self._width = simd.lanes, simd.width
        self._masks_at_allocation: dict[Value, str | None] = {}
        self.owns_idle_lanes = False  # no other thread writes where idle lanes point
        self.known_full: tuple[str | None, str] = None, "true"  # a mask, and whether it is all on

    def _vector_type(self, element: Type, count: int | None = None) -> str:
        return f"<{count or self._width} x {memory_type(element)}>"

    def _from_memory(self, text: str, element: Type) -> str:
        if element is not BOOL:
            return text
        return self._simd.to_mask(
            self._f.let(f"icmp ne {self._vector_type(BOOL)} {text}, zeroinitializer")
        )

    def _to_memory(self, text: str, element: Type) -> str:
        simd = self._simd
        if element is not BOOL:
            return text
        return self._f.let(
            f"zext {simd.conditions} {simd.to_conditions(text)} to {self._vector_type(BOOL)}"
        )

    def allocate(self, node: Node) -> None:
        """Element `k` of all the lanes' private arrays lie side by side."""
        assert node.result.type.element
        count = node.args[0].const
        self._f.names[node.result] = self._f.slot(
            f"[{count} x {self._vector_type(node.result.type.element)}]"
        )
        self._masks_at_allocation[node.result] = self._simd.mask

    def _private_row(self, address: Address) -> str:
        f, scalar, offset = self._f, self._scalar, "0"
        for index, stride in zip(address.indices, address.strides, strict=True):
            offset = f.let(
                f"add i64 {offset}, {f.let(f'mul i64 {scalar[index]}, {scalar[stride]}')}"
            )
        return f.offset(self._vector_type(address.element), scalar[address.pointer], offset)

    def _run(self, node: Node) -> tuple[str, int] | None:
        """Where lane 0 is and how far apart the lanes are, if whole registers can move."""
        address, step = Address.of(node), self._lanes.element_step(node)
        if self._lanes.is_private(address.pointer):
            uniform = all(self._lanes.step(index) == 0 for index in address.indices)
            return (self._private_row(address), 1) if uniform else None
        if not step or abs(step) > (_LARGEST_INTERLEAVE if node.op == "load" else 1):
            return None
        return self._scalar.pointer(address), step

    def _lowest(self, element: Type, first: str, step: int) -> str:
        return (
            first
            if step > 0
            else self._f.offset(memory_type(element), first, step * (self._width - 1))
        )

    def _read_run(self, element: Type, first: str, step: int, notes: str = "") -> str:
        count = abs(step) * (self._width - 1) + 1
        text = self._vector_type(element, count)
        raw = self._f.let(
            f"load {text}, ptr {self._lowest(element, first, step)}, align {element.bits // 8}{notes}"
        )
        if step != 1:
            raw = self._simd.shuffle(text, raw, list(range(count))[::step])
        return self._from_memory(raw, element)

    def _write_run(self, element: Type, first: str, step: int, value: str) -> None:
        text, raw = self._vector_type(element), self._to_memory(value, element)
        if step < 0:
            raw = self._simd.shuffle(text, raw, list(range(self._width))[::-1])
        self._f.do(
            f"store {text} {raw}, ptr {self._lowest(element, first, step)}, align {element.bits // 8}"
        )

    def _offsets(self, address: Address) -> tuple[str, Vector]:
        """A base that is valid if any lane is on, and each lane's distance from it in elements."""
        simd, lanes = self._simd, self._lanes
        private = lanes.is_private(address.pointer)
        type = I32 if I32.holds(address.pointer.range) else I64

        def differs(index: Value, stride: Value) -> bool:
            return private or lanes.step(index) != 0 or lanes.step(stride) != 0

        total = None
        for index, stride in zip(address.indices, address.strides, strict=True):
            if differs(index, stride):
                term = simd.get(index, type)
                if stride.const != 1:
                    term = simd.compute("mul", type, [term, simd.get(stride, type)])
                total = simd.compute("add", type, [total, term]) if total else term
        total = total or simd.constant(0, type)
        if private:
            total = simd.compute("mul", type, [total, simd.constant(self._width, type)])
            total = simd.compute("add", type, [total, simd.ramp(type)])
        return self._scalar.pointer(address, skip=differs), Vector(total, type)

    def _is_regular(self, node: Node) -> bool:
        """Whether every lane's element exists, at equal distances."""
        address, lanes = Address.of(node), self._lanes
        steps = [lanes.step(index) for index in address.indices]
        plain = not lanes.is_private(address.pointer) and all(
            lanes.step(s) == 0 for s in address.strides
        )
        return plain and node.attr.dense and None not in steps and any(steps)

    def _lane_pointers(self, node: Node) -> list[str]:
        """An element for each lane that is safe to read."""
        f, simd, address = self._f, self._simd, Address.of(node)
        element = memory_type(address.element)
        if self._is_regular(node):
            distance = "0"
            for index, stride in zip(address.indices, address.strides, strict=True):
                part = f.let(f"mul i64 {self._scalar[stride]}, {self._lanes.step(index)}")
                distance = f.let(f"add i64 {distance}, {part}")
            pointers = [self._scalar.pointer(address)]
            while len(pointers) < self._width:
                pointers.append(f.offset(element, pointers[-1], distance))
            return pointers
        base, offsets = self._offsets(address)
        safe = simd.blend(simd.mask, offsets.type, offsets.text, "zeroinitializer")
        text, lane_type = simd.type(offsets.type), memory_type(offsets.type)
        return [
            f.let(
                f"getelementptr {element}, ptr {base}, {lane_type} {f.let(f'extractelement {text} {safe}, i32 {lane}')}"
            )
            for lane in range(self._width)
        ]

    def load(self, node: Node) -> Vector:
        f, address = self._f, Address.of(node)
        element, notes = address.element, self._scalar.load_notes(address.pointer)
        if run := self._run(node):
            return Vector(self._read_run(element, *run, notes), element)
        text, lane_type, raw = self._vector_type(element), memory_type(element), "poison"
        for lane, pointer in enumerate(self._lane_pointers(node)):
            item = f.let(f"load {lane_type}, ptr {pointer}{notes}")
            raw = f.let(f"insertelement {text} {raw}, {lane_type} {item}, i32 {lane}")
        return Vector(self._from_memory(raw, element), element)

    def store(self, node: Node) -> None:
        simd, address = self._simd, Address.of(node)
        element, mask, op = address.element, simd.mask, node.attr.op
        value = simd.get(node.args[-1])
        run = None if node.attr.atomic else self._run(node)
        if not (run or (self._is_regular(node) and not node.attr.atomic)):
            return self._scatter(node, value)
        new = (
            simd.compute(op, element, [self._read_run(element, *run), value])
            if run and op
            else value
        )
        if run and self._lanes.is_private(address.pointer):
            mask = None if mask == self._masks_at_allocation[address.pointer] else mask
            return self._write_run(element, *run, self._over(element, run, mask, new))
        for partial in self._either_partial_or_full():
            if run and (self.owns_idle_lanes or not partial):
                self._write_run(
                    element, *run, self._over(element, run, mask if partial else None, new)
                )
            elif partial:
                self._scatter(node, value)
            else:
                self._write_each(node, value)
        return None

    def _over(self, element: Type, run: tuple[str, int], mask: str | None, new: str) -> str:
        """The new values in the active lanes, and what memory holds in the others."""
        return self._simd.blend(mask, element, new, self._read_run(element, *run)) if mask else new

    def _either_partial_or_full(self) -> Iterable[bool]:
        simd, (usual_mask, is_full) = self._simd, self.known_full
        if simd.mask is None:
            return [False]
        if simd.mask == usual_mask:
            return self._f.either(self._f.let(f"xor i1 {is_full}, true"), rare=True)
        return self._f.either(simd.any(simd.invert(simd.mask)))

    def _item(self, raw: str, element: Type) -> str:
        return self._f.let(f"trunc i8 {raw} to i1") if element is BOOL else raw

    def _write_each(self, node: Node, value: str) -> None:
        element = Address.of(node).element
        text, raw = self._vector_type(element), self._to_memory(value, element)
        for lane, pointer in enumerate(self._lane_pointers(node)):
            item = self._f.let(f"extractelement {text} {raw}, i32 {lane}")
            self._scalar.modify(node, pointer, self._item(item, element))

    def _scatter(self, node: Node, value: str) -> None:
        """In the order of the lanes, so that they may share elements."""
        f, simd, address = self._f, self._simd, Address.of(node)
        element = memory_type(address.element)
        base, offsets = self._offsets(address)
        places = simd.spill(simd.type(offsets.type), offsets.text)
        items = simd.spill(
            self._vector_type(address.element), self._to_memory(value, address.element)
        )
        with simd.each_active_lane() as lane:
            offset = f.convert(
                simd.lane_of(places, memory_type(offsets.type), lane), offsets.type, I64
            )
            item = self._item(simd.lane_of(items, element, lane), address.element)
            self._scalar.modify(node, f.offset(element, base, offset), item)
