"""Where in memory the lanes of an access lie, and moves of whole registers."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tornado_py.jit.codegen.llvm_simd import Simd, Vector
from tornado_py.jit.codegen.llvm_text import memory_type
from tornado_py.jit.ir import Address, Node, Value
from tornado_py.jit.passes.neighbours import LARGEST_GROUP, longest_step
from tornado_py.jit.types import BOOL, I32, I64, Type

_ROW_BYTES = 16
Run = tuple[str, int]
"""Where lane 0 is, and how many elements apart the lanes are."""


class Places:
    """A raw vector is in the form that memory has, in which a bool is a byte."""

    def __init__(self, simd: Simd) -> None:
        self.simd, self.scalar, self.f = simd, simd.scalar, simd.f
        self.lanes, self.width = simd.lanes, simd.width

    def raw_type(self, element: Type, count: int | None = None) -> str:
        return f"<{count or self.width} x {memory_type(element)}>"

    def from_raw(self, raw: str, element: Type) -> str:
        if element is not BOOL:
            return raw
        return self.simd.to_mask(
            self.f.let(f"icmp ne {self.raw_type(BOOL)} {raw}, zeroinitializer")
        )

    def to_raw(self, value: str, element: Type) -> str:
        if element is not BOOL:
            return value
        conditions = self.simd.to_conditions(value)
        return self.f.let(f"zext {self.simd.conditions} {conditions} to {self.raw_type(BOOL)}")

    def read(self, element: Type, pointer: str, count: int, notes: str = "") -> str:
        text = self.raw_type(element, count)
        return self.f.let(f"load {text}, ptr {pointer}, align {element.bits // 8}{notes}")

    def write(self, element: Type, pointer: str, count: int, raw: str) -> None:
        self.f.do(
            f"store {self.raw_type(element, count)} {raw}, ptr {pointer}, align {element.bits // 8}"
        )

    def run(self, node: Node) -> Run | None:
        """None unless whole registers can move."""
        address, step = Address.of(node), self.lanes.element_step(node)
        if self.lanes.is_private(address.pointer):
            uniform = all(self.lanes.step(index) == 0 for index in address.indices)
            return (self._private_row(address), 1) if uniform else None
        if not step or abs(step) > longest_step(node):
            return None
        return self.scalar.pointer(address), step

    def _private_row(self, address: Address) -> str:
        """Element `k` of all the lanes' private arrays lie side by side."""
        f, scalar, offset = self.f, self.scalar, "0"
        for index, stride in zip(address.indices, address.strides, strict=True):
            term = f.let(f"mul i64 {scalar[index]}, {scalar[stride]}")
            offset = f.let(f"add i64 {offset}, {term}")
        return f.offset(self.raw_type(address.element), scalar[address.pointer], offset)

    def _lowest(self, element: Type, run: Run) -> str:
        first, step = run
        return self.f.offset(memory_type(element), first, min(step, 0) * (self.width - 1))

    def read_run(self, element: Type, run: Run, notes: str = "") -> str:
        step = run[1]
        count = abs(step) * (self.width - 1) + 1
        lowest, picks = self._lowest(element, run), list(range(count))[::step]
        if abs(step) > LARGEST_GROUP:
            return self.from_raw(self._pick_bytes(element, lowest, picks, notes), element)
        raw = self.read(element, lowest, count, notes)
        if step != 1:
            raw = self.simd.shuffle(self.raw_type(element, count), raw, picks)
        return self.from_raw(raw, element)

    def _pick_bytes(self, element: Type, lowest: str, picks: list[int], notes: str) -> str:
        """One shuffle for each 128 bits. Given one long shuffle, LLVM would move single bytes."""
        f, parts, lanes = self.f, [], min(self.width, _ROW_BYTES)
        size = min(_ROW_BYTES, max(picks) + 1)
        for first in range(0, self.width, lanes):
            wanted, total = picks[first : first + lanes], "zeroinitializer"
            for start in range(min(wanted), max(wanted) + 1, size):
                start = min(start, max(picks) + 1 - size)
                row = self.read(element, f.offset("i8", lowest, start), size, notes)
                order = [k - start if 0 <= k - start < size else size for k in wanted]
                own = self.simd.shuffle(self.raw_type(element, size), row, order, "zeroinitializer")
                total = f.let(f"or {self.raw_type(element, lanes)} {total}, {own}")
            parts.append(total)
        return self.concatenate(element, parts, lanes)

    def write_run(self, element: Type, run: Run, value: str) -> None:
        raw = self.to_raw(value, element)
        if run[1] < 0:
            raw = self.simd.shuffle(self.raw_type(element), raw, list(range(self.width))[::-1])
        self.write(element, self._lowest(element, run), self.width, raw)

    def triple_registers(self, element: Type) -> int:
        """The lanes of one register, if triples are best sorted by blending whole registers."""
        lanes = self.simd.register_bits // element.bits
        return lanes if element.bits >= 32 and self.width % lanes == 0 else 0

    def blend_three(self, text: str, registers: list[str], choices: list[int]) -> str:
        """Each lane from the same lane of the register that is chosen for it."""
        lanes, result = len(choices), registers[0]
        for number in (1, 2):
            picks = [lane + lanes * (choice == number) for lane, choice in enumerate(choices)]
            result = self.simd.shuffle(text, result, picks, registers[number])
        return result

    def concatenate(self, element: Type, parts: list[str], lanes: int) -> str:
        """Of a power of two of vectors."""
        while len(parts) > 1:
            text, lanes = self.raw_type(element, lanes), 2 * lanes
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [self.simd.shuffle(text, a, list(range(lanes)), b) for a, b in pairs]
        return parts[0]

    def first_pixel(self, address: Address) -> str:
        """Channel 0 of lane 0."""
        return self.f.offset(
            memory_type(address.element), self.scalar.pointer(address), -address.indices[-1].const
        )

    def offset_type(self, address: Address) -> Type:
        return I32 if I32.holds(address.pointer.range) else I64

    def offsets(self, address: Address, last: str | None = None) -> tuple[str, Vector]:
        """A base that is valid if any lane is on, and each lane's distance from it in elements.

        `last` replaces the last index, whose stride must then be 1.
        """
        simd, lanes, type = self.simd, self.lanes, self.offset_type(address)
        private = lanes.is_private(address.pointer)
        if last:
            address = Address(address.pointer, address.indices[:-1], address.strides[:-1], ())

        def differs(index: Value, stride: Value) -> bool:
            return private or lanes.step(index) != 0 or lanes.step(stride) != 0

        total = None
        for index, stride in zip(address.indices, address.strides, strict=True):
            if differs(index, stride):
                term = simd.get(index, type)
                if stride.const != 1:
                    term = simd.compute("mul", type, [term, simd.get(stride, type)])
                total = simd.compute("add", type, [total, term]) if total else term
        if last:
            total = simd.compute("add", type, [total, last]) if total else last
        total = total or simd.constant(0, type)
        if private:
            total = simd.compute("mul", type, [total, simd.constant(self.width, type)])
            total = simd.compute("add", type, [total, simd.ramp(type)])
        return self.scalar.pointer(address, skip=differs), Vector(total, type)

    def regular_pointers(self, address: Address) -> Iterator[str]:
        f, distance = self.f, "0"
        for index, stride in zip(address.indices, address.strides, strict=True):
            part = f.let(f"mul i64 {self.scalar[stride]}, {self.lanes.step(index)}")
            distance = f.let(f"add i64 {distance}, {part}")
        pointer = self.scalar.pointer(address)
        for _ in range(self.width):
            yield pointer
            pointer = f.offset(memory_type(address.element), pointer, distance)

    def scattered_pointers(self, address: Address, last: str | None = None) -> Iterator[str]:
        """Idle lanes point at the base. Use each before the next, or they outnumber registers."""
        f, simd = self.f, self.simd
        base, offsets = self.offsets(address, last)
        safe = simd.blend(simd.mask, offsets.type, offsets.text, "zeroinitializer")
        slot, lane_type = simd.spill(simd.type(offsets.type), safe), memory_type(offsets.type)
        # Volatile, since reading lanes back from memory is cheaper than extracting them.
        numbers = (
            f.let(f"load volatile {lane_type}, ptr {f.offset(lane_type, slot, lane)}")
            for lane in range(self.width)
        )
        element = memory_type(address.element)
        return (
            f.let(f"getelementptr {element}, ptr {base}, {lane_type} {number}")
            for number in numbers
        )

    def locator(self, address: Address, last: str | None = None) -> Callable[[str], str]:
        """Gives the pointer of a lane, within a loop over lanes."""
        f, simd = self.f, self.simd
        base, offsets = self.offsets(address, last)
        slot = simd.spill(simd.type(offsets.type), offsets.text)

        def locate(lane: str) -> str:
            offset = simd.lane_of(slot, memory_type(offsets.type), lane)
            element = memory_type(address.element)
            return f.offset(element, base, f.convert(offset, offsets.type, I64))

        return locate
