"""Makes the Python callable that checks a program's assumptions and runs it."""

from __future__ import annotations

import ctypes
import itertools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tornado_py.core.errors import CompileError
from tornado_py.devices.cpu import native_entry as native
from tornado_py.devices.cpu.native import native_code
from tornado_py.jit.codegen import frame
from tornado_py.jit.codegen.llvm_module import Sites
from tornado_py.jit.ir import Value
from tornado_py.jit.program import ABSENT, ArraySlot, Program, ScalarSlot, Slot, TupleSlot
from tornado_py.jit.types import I64

Entry = Callable[[tuple[Any, ...], object, int], Any]
_METH_FASTCALL = 0x80
_ARRAY_REGISTERS = 4


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
_DEFINITION = _MethodDefinition(b"enter", None, _METH_FASTCALL, None)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_DEFINITION))


class _Guard:
    """Writes the records. `kept` holds every object whose address they contain."""

    def __init__(self, program: Program, first_register: int) -> None:
        self.records: list[int] = []
        self.kept: list[object] = []
        self.next_register = first_register + 1
        self._words = {value: k for k, value in enumerate(program.body.params, frame.HEADER)}
        self._arrays: dict[ArraySlot, int] = {}
        self._slot(program.arguments, first_register)
        for slot, array in program.global_arrays:
            register = self._registers(slot)
            self.add(native.CONSTANT, register, self._address(array))
            self._slot(slot, register)
        self._separate(program)
        for binding in program.bindings:
            op = native.DICT_ITEM if isinstance(binding.owner, dict) else native.ATTRIBUTE
            expected = 0 if binding.value is ABSENT else self._address(binding.value)
            self.add(
                op, self._address(binding.owner), self._address(sys.intern(binding.name)), expected
            )

    def add(self, *record: int) -> None:
        self.records += [*record, *[0] * (native.RECORD_WORDS - len(record))]

    def _address(self, obj: object) -> int:
        self.kept.append(obj)
        return id(obj)

    def _registers(self, slot: Slot) -> int:
        first = self.next_register
        self.next_register += _ARRAY_REGISTERS if isinstance(slot, ArraySlot) else 1
        return first

    def _range(self, value: Value) -> None:
        if value.range != value.type.range:
            limits = (
                value.range if value.type is I64 else [_low_bits(value, n) for n in value.range]
            )
            self.add(native.RANGE, self._words[value], *limits)

    def _slot(self, slot: Slot, register: int) -> None:
        if isinstance(slot, TupleSlot):
            self.add(native.TYPE, register, self._address(slot.cls))
            self.add(native.LENGTH, register, len(slot.items))
            for position, item in enumerate(slot.items):
                target = self._registers(item)
                self.add(native.ITEM, target, register, position)
                self._slot(item, target)
        elif isinstance(slot, ScalarSlot):
            op = (
                native.BOOL
                if slot.cls is bool
                else native.INT
                if issubclass(slot.cls, int)
                else native.BYTES
            )
            self.add(native.TYPE, register, self._address(slot.cls))
            self.add(op, register, self._words[slot.value], _low_bits(slot.value, -1))
            self._range(slot.value)
        elif isinstance(slot, ArraySlot):
            self._array(slot, register)
        else:
            self.add(native.IS, register, self._address(slot.obj))

    def _array(self, slot: ArraySlot, register: int) -> None:
        self._arrays[slot] = register
        dtype, words = slot.element.dtype, self._words
        shift = dtype.itemsize.bit_length() - 1
        self.add(native.TYPE, register, self._address(np.ndarray))
        self.add(
            native.ARRAY,
            register,
            words[slot.pointer],
            self._address(dtype),
            len(slot.sizes),
            shift,
        )
        self.add(native.RANGE, register + 3, 0, slot.pointer.range[1])
        for size, stride in zip(slot.sizes, slot.strides, strict=True):
            self._range(size)
            if stride.range[0] == stride.range[1]:
                self.add(native.STRIDE, words[stride], stride.range[0], words[size])

    def _separate(self, program: Program) -> None:
        written, overlap = program.written, program.aliasing.overlap
        for slot, register in self._arrays.items():
            if slot.pointer in written:
                allowed = overlap(slot.pointer, slot.pointer)
                self.add(
                    native.WRITABLE, register, self._words[slot.pointer], len(slot.sizes), allowed
                )
        for a, b in itertools.combinations(self._arrays, 2):
            if written & {a.pointer, b.pointer} and not overlap(a.pointer, b.pointer):
                self.add(native.DISJOINT, self._arrays[a], self._arrays[b])


def _low_bits(value: Value, number: int) -> int:
    """What the frame's word holds when the value is `number`."""
    return (number % (1 << value.type.bits) + 2**63) % 2**64 - 2**63


def make_entry(
    program: Program, main: int = 0, needs_host: bool = False, owner: object = None
) -> Entry:
    """Without code at `main` the entry only checks the arguments. It keeps `owner` alive."""
    sites = Sites(program)
    guard = _Guard(program, sites.frame_words)
    if needs_host:
        guard.add(native.HAS_HOST, frame.HOST)
    if guard.next_register > native.MOST_WORDS:
        raise CompileError(f"`{program.name}` has too many arguments and results. Use arrays")
    header = {
        native.MAIN: main,
        native.FIRST_WARNING: sites.first_warning,
        native.FRAME_WORDS: sites.frame_words,
        native.HAS_RESULTS: program.returns_something,
        native.RECORDS: len(guard.records) // native.RECORD_WORDS,
        native.PY_NONE: id(None),
        native.PY_TRUE: id(True),
        native.PY_MISMATCH: id(NotImplemented),
    }
    table = np.array(
        [header[word] for word in range(native.TABLE_HEADER)] + guard.records, np.int64
    )
    _DEFINITION.function = native_code().address("tornado_enter")
    entry: Entry = _new_builtin(
        ctypes.addressof(_DEFINITION), (table.ctypes.data, table, guard.kept, owner), None
    )
    return entry
