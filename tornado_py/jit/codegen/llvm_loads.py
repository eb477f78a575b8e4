"""Loads of SIMD values: whole registers where lanes are neighbours, else lane by lane."""

from __future__ import annotations

from collections.abc import Iterable

from tornado_py.jit.codegen.llvm_places import Places
from tornado_py.jit.codegen.llvm_simd import Vector
from tornado_py.jit.codegen.llvm_tables import look_up
from tornado_py.jit.codegen.llvm_text import memory_type
from tornado_py.jit.ir import Address, Node, Value
from tornado_py.jit.passes.neighbours import (
    NearlyLinear,
    channel_count,
    halved,
    is_nearly_a_run,
    is_regular,
    is_table_lookup,
    nearly_linear,
    unwrapped,
)
from tornado_py.jit.types import I64, Type, hull, narrowest

_ROW_BITS = 128


class Loads(Places):
    def load(self, node: Node) -> Vector:
        address = Address.of(node)
        element, notes = address.element, self.scalar.load_notes(address.pointer)
        if count := channel_count(self.lanes, node):
            raw = self._channel(address, count, notes)
        elif run := self.run(node):
            value = self.read_run(element, run, notes)
            return Vector(self.scalar.settled(address, self.simd.type(element), value), element)
        elif is_nearly_a_run(self.lanes, node):
            raw = self._hoping_for_a_run(address, notes)
        elif found := halved(self.lanes, node):
            raw = self._hoping_for_pairs(address, *found, notes)
        elif is_table_lookup(self.lanes, node, self.width, self.simd.target):
            raw = self._hoping_for_a_whole_table(address, notes)
        else:
            pointers = (
                self.regular_pointers(address)
                if is_regular(self.lanes, node)
                else self.scattered_pointers(address)
            )
            (raw,) = self._gather(address, pointers, 1)
        return Vector(self.from_raw(raw, element), element)

    def _channel(self, address: Address, count: int, notes: str) -> str:
        """Every channel reads the same registers, so that LLVM merges the loads."""
        element, channel, first = (
            address.element,
            address.indices[-1].const,
            self.first_pixel(address),
        )
        if count % (row := _ROW_BITS // element.bits) == 0 and self.width % row == 0:
            starts = range(channel - channel % row, count * self.width, count)
            places = (self.f.offset(memory_type(element), first, start) for start in starts)
            rows = [self.read(element, place, row, notes) for place in places]
            return self._transpose(element, rows)[int(channel) % row]
        lanes = self.triple_registers(element) if count == 3 else 0
        if not lanes:
            total = count * self.width
            pixels = self.read(element, first, total, notes)
            return self.simd.shuffle(
                self.raw_type(element, total), pixels, list(range(channel, total, count))
            )
        text, parts = self.raw_type(element, lanes), []
        wanted = range(channel, 3 * lanes, 3)  # no two of them lie in the same lane
        for start in range(0, 3 * self.width, 3 * lanes):
            places = (
                self.f.offset(memory_type(element), first, start + k * lanes) for k in range(3)
            )
            registers = [self.read(element, place, lanes, notes) for place in places]
            choices = [item // lanes for item in sorted(wanted, key=lambda item: item % lanes)]
            parts.append(
                self.simd.shuffle(
                    text,
                    self.blend_three(text, registers, choices),
                    [item % lanes for item in wanted],
                )
            )
        return self.concatenate(element, parts, lanes)

    def _gather_slowly(self, address: Address, last: str | None = None) -> str:
        """As a loop, which is less to compile."""
        f, text, item_type = self.f, self.raw_type(address.element), memory_type(address.element)
        slot = self.simd.spill(text, "zeroinitializer")
        locate = self.locator(address, last)
        with self.simd.each_active_lane() as lane:
            f.store(item_type, f.load(item_type, locate(lane)), f.offset(item_type, slot, lane))
        return f.load(text, slot)

    def run_start(self, index: NearlyLinear, size: Value) -> tuple[str, str]:
        """Lane 0's index, and whether any lane's is clamped or out of range."""
        f, first = self.f, "0"
        for sign, value in index.terms:
            term = f.convert(self.scalar[value], value.type, I64)
            first = f.let(f"{'add' if sign > 0 else 'sub'} i64 {first}, {term}")
        room = f.let(f"sub i64 {self.scalar[size]}, {self.width - 1}")
        strays = f.let(f"icmp uge i64 {first}, {self.scalar.compute('max', I64, [room, '0'])}")
        for op, value in index.clamps:
            bound = f.convert(self.scalar[value], value.type, I64)
            lane = first if op == "max" else f.let(f"add i64 {first}, {self.width - 1}")
            clamped = f.let(f"icmp {'slt' if op == 'max' else 'sgt'} i64 {lane}, {bound}")
            strays = f.let(f"or i1 {strays}, {clamped}")
        return first, strays

    def _hoping_for_a_run(self, address: Address, notes: str) -> str:
        f, element, text = self.f, address.element, self.raw_type(address.element)
        index = nearly_linear(self.lanes, address.indices[-1])
        assert index
        first, strays = self.run_start(index, address.sizes[-1])
        result = f.slot(text)
        for slowly in f.either(strays, rare=True):
            if slowly:
                raw = self._gather_slowly(address)
            else:
                row = self.scalar.pointer(
                    address, skip=lambda index, _: self.lanes.step(index) != 0
                )
                raw = self.read(
                    element, f.offset(memory_type(element), row, first), self.width, notes
                )
            f.store(text, raw, result)
        return f.load(text, result)

    def _hoping_for_pairs(self, address: Address, axis: int, double: Value, notes: str) -> str:
        """The even lanes are one run and the odd lanes another, wherever a pair begins."""
        f, element, text = self.f, address.element, self.raw_type(address.element)
        stride, size = address.strides[axis].const, self.scalar[address.sizes[axis]]
        even, odd, last = (
            f.let(f"ashr i64 {f.let(f'add i64 {self.scalar[double]}, {lane}')}, 1")
            for lane in (0, 1, self.width - 1)
        )
        ends = (f.let(f"icmp uge i64 {index}, {size}") for index in (even, last))
        channel = address.indices[-1].const or 0
        result, count = f.slot(text), self.width // 2 * stride
        for slowly in f.either(f.let("or i1 {}, {}".format(*ends)), rare=True):
            if slowly:
                raw = self._gather_slowly(address)
            else:
                parts = address.indices, address.strides, address.sizes
                row = self.scalar.pointer(Address(address.pointer, *(p[:axis] for p in parts)))
                starts = (f.let(f"mul i64 {index}, {stride}") for index in (even, odd))
                places = (f.offset(memory_type(element), row, start) for start in starts)
                first, second = (self.read(element, place, count, notes) for place in places)
                picks = [k // 2 * stride + channel + k % 2 * count for k in range(self.width)]
                raw = self.simd.shuffle(self.raw_type(element, count), first, picks, second)
            f.store(text, raw, result)
        return f.load(text, result)

    def _hoping_for_a_whole_table(self, address: Address, notes: str) -> str:
        f, text = self.f, self.raw_type(address.element)
        result = f.slot(text)
        for whole in f.either(f.let(f"icmp sge i64 {self.scalar[address.sizes[-1]]}, 256")):
            if whole:
                raw = look_up(self, address, notes)
            else:
                (raw,) = self._gather(address, self.scattered_pointers(address), 1)
            f.store(text, raw, result)
        return f.load(text, result)

    def load_group(self, members: dict[Node, int]) -> dict[Value, Vector]:
        """Gathers neighbours together, when only the first has been checked."""
        f, simd = self.f, self.simd
        address = Address.of(next(iter(members)))
        element, text = address.element, self.raw_type(address.element)
        raw_index, size = unwrapped(address.indices[-1]), address.sizes[-1]
        low, span = min(members.values()), max(members.values()) - min(members.values()) + 1
        if is_regular(self.lanes, next(iter(members))):
            starts = (
                f.offset(memory_type(element), p, low) for p in self.regular_pointers(address)
            )
            columns = self._gather(address, starts, span)
            return {
                node.result: Vector(self.from_raw(columns[distance - low], element), element)
                for node, distance in members.items()
            }
        type = narrowest(
            I64, hull((raw_index.range[0] - span, raw_index.range[1] + span), size.range), 32
        )
        narrow = self.offset_type(address)

        def shifted(value: Value, by: int) -> str:
            return simd.compute("add", type, [simd.get(value, type), simd.constant(by, type)])

        def as_offset(index: str) -> str:
            return f.convert(index, type, narrow, self.width)

        first, zero = shifted(raw_index, low), simd.constant(0, type)
        room = simd.compute("max", type, [shifted(size, 1 - span), zero])
        strays = simd.any(simd.active(simd.invert(simd.compute("inside", type, [first, room]))))
        results = {node: f.slot(text) for node in members}
        for slowly in f.either(strays, rare=True):
            if not slowly:
                columns = self._gather(
                    address, self.scattered_pointers(address, as_offset(first)), span
                )
            for node, distance in members.items():
                if slowly:  # an index out of range is reported by its own check, later
                    index = simd.compute(
                        "wrap", type, [shifted(raw_index, distance), simd.get(size, type)]
                    )
                    index = simd.compute(
                        "max", type, [simd.compute("min", type, [index, shifted(size, -1)]), zero]
                    )
                f.store(
                    text,
                    self._gather_slowly(address, as_offset(index))
                    if slowly
                    else columns[distance - low],
                    results[node],
                )
        return {
            node.result: Vector(self.from_raw(f.load(text, slot), element), element)
            for node, slot in results.items()
        }

    def _gather(self, address: Address, pointers: Iterable[str], span: int) -> list[str]:
        """Reads `span` elements for each lane, in few loads. Gives a vector of each."""
        f, element, notes = self.f, address.element, self.scalar.load_notes(address.pointer)
        can_transpose = element.bits >= 32 and self.width * element.bits >= _ROW_BITS
        most = (_ROW_BITS if can_transpose else 64) // element.bits
        words: list[tuple[int, int, str]] = []  # first element, number of elements, type
        while left := span - (done := sum(count for _, count, _ in words)):
            count = min(1 << (left.bit_length() - 1), most)
            bits = count * element.bits
            names = {32: "float", 64: "double", _ROW_BITS: self.raw_type(element, count)}
            several = names.get(bits, f"i{bits}")
            words.append((done, count, several if count > 1 else memory_type(element)))
        vectors, rows = ["poison"] * len(words), [list[str]() for _ in words]
        for lane, pointer in enumerate(pointers):
            for k, (first, count, word) in enumerate(words):
                place = f.offset(memory_type(element), pointer, first) if first else pointer
                item = f.let(f"load {word}, ptr {place}, align {element.bits // 8}{notes}")
                if count * element.bits == _ROW_BITS:
                    rows[k].append(item)
                else:
                    into = f"<{self.width} x {word}> {vectors[k]}"
                    vectors[k] = f.let(f"insertelement {into}, {word} {item}, i32 {lane}")
        columns: list[str] = []
        for (_, count, word), vector, own in zip(words, vectors, rows, strict=True):
            if own:
                columns += self._transpose(element, own)
                continue
            total = count * self.width
            text = self.raw_type(element, total)
            items = f.let(f"bitcast <{self.width} x {word}> {vector} to {text}")
            picks = (list(range(k, total, count)) for k in range(count))
            columns += [self.simd.shuffle(text, items, each) for each in picks]
        return columns

    def _transpose(self, element: Type, rows: list[str]) -> list[str]:
        """From a row for each lane to columns, by shuffles that stay within 128 bits."""
        count, text = _ROW_BITS // element.bits, self.raw_type(element)
        vectors = [self.concatenate(element, rows[k::count], count) for k in range(count)]
        half = count // 2
        low = [
            start + k + second
            for start in range(0, self.width, count)
            for k in range(half)
            for second in (0, self.width)
        ]
        for _ in range(count.bit_length() - 1):
            vectors = [
                self.simd.shuffle(text, a, [pick + shift for pick in low], b)
                for a, b in zip(vectors[:half], vectors[half:], strict=True)
                for shift in (0, half)
            ]
        return vectors
