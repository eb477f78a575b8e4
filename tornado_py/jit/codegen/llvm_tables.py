"""Looks bytes up in a table of 256, by shuffling registers. For x86 with AVX2."""

from __future__ import annotations

from tornado_py.jit.codegen.llvm_places import Places
from tornado_py.jit.ir import Address
from tornado_py.jit.types import U8

_ROW = 16  # the bytes that one shuffle picks from
_SHUFFLES = {16: "llvm.x86.ssse3.pshuf.b.128", 32: "llvm.x86.avx2.pshuf.b"}


def look_up(places: Places, address: Address, notes: str) -> str:
    """The last axis must have all 256 elements."""
    simd, lanes = places.simd, min(places.width, max(_SHUFFLES))
    table = places.scalar.pointer(address, skip=lambda index, _: places.lanes.step(index) is None)
    starts = (places.f.offset("i8", table, start) for start in range(0, 256, _ROW))
    rows = [
        simd.shuffle(
            places.raw_type(U8, _ROW),
            places.read(U8, start, _ROW, notes),
            [lane % _ROW for lane in range(lanes)],
        )
        for start in starts
    ]
    indices = simd.get(address.indices[-1], U8)
    parts = (
        simd.shuffle(places.raw_type(U8), indices, [*range(first, first + lanes)])
        for first in range(0, places.width, lanes)
    )
    return places.concatenate(U8, [_pick(places, rows, part, lanes) for part in parts], lanes)


def _pick(places: Places, rows: list[str], indices: str, lanes: int) -> str:
    f, text = places.f, places.raw_type(U8, lanes)

    def shuffle(row: str, picks: str) -> str:
        return f.let(f"call {text} @{_SHUFFLES[lanes]}({text} {row}, {text} {picks})")

    # A shuffle gives zero where the top bit is set, which chooses between the table's halves.
    flipped = f.let(f"xor {text} {indices}, splat (i8 -128)")
    found = [
        f.let(f"or {text} {shuffle(low, indices)}, {shuffle(high, flipped)}")
        for low, high in zip(rows[:8], rows[8:], strict=True)
    ]
    while len(found) > 1:  # and the next three bits choose the row
        indices = f.let(f"add {text} {indices}, {indices}")
        later, half = f.let(f"icmp slt {text} {indices}, zeroinitializer"), len(found) // 2
        found = [
            f.let(f"select <{lanes} x i1> {later}, {text} {high}, {text} {low}")
            for low, high in zip(found[:half], found[half:], strict=True)
        ]
    return found[0]
