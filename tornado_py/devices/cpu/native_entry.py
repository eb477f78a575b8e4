"""The way from Python into a compiled task: checks its assumptions, fills its frame, runs it.

A table describes each task. After its header come records of an operation and five operands, most
of which are word numbers in the frame. Words past the task's own serve as registers.
"""

from tornado_py.devices.cpu.native_pool import at
from tornado_py.jit.codegen.frame import (
    FRAME,
    FUEL,
    FULL_TANK,
    HOST,
    IS_CALLER,
    POOL,
    PYTHON_ERROR,
    STATUS,
    THREAD_STATE,
    THREAD_WORDS,
    WARNED,
    WORD,
)
from tornado_py.jit.machine import call, call_c, load, load_int32, stack, store

MOST_WORDS = 8192
RECORD_WORDS = 6

# The header of a table
MAIN, FIRST_WARNING, FRAME_WORDS, HAS_RESULTS, RECORDS = range(5)
PY_NONE, PY_TRUE, PY_MISMATCH, TABLE_HEADER = range(5, 9)

# Operations
CONSTANT, ITEM, IS, TYPE, LENGTH, INT, BOOL, BYTES, RANGE = range(9)
ARRAY, STRIDE, WRITABLE, DISJOINT, DICT_ITEM, ATTRIBUTE, HAS_HOST = range(9, 16)

# Byte offsets in CPython's and NumPy's objects
_BODY = object.__basicsize__
_TYPE = _BODY - WORD
TUPLE_ITEMS = tuple.__basicsize__
_RANK, _SIZES, _STRIDES, _DTYPE, _FLAGS = (_BODY + WORD * k for k in (1, 2, 3, 5, 6))
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x3, 0x100, 0x400


def _read_array(register: int, words: int, dtype: int, rank: int, shift: int) -> bool:
    """Also leaves the array's first byte and its end in the two registers that follow."""
    array = load(register)
    if load(array + _DTYPE) != dtype or load_int32(array + _RANK) != rank:
        return False
    low = load(array + _BODY)
    high, empty, stray = low + (1 << shift), False, 0
    store(words, low)
    for axis in range(rank):
        size = load(at(load(array + _SIZES), axis))
        stride = load(at(load(array + _STRIDES), axis)) if size > 1 else 0
        low += min(stride * (size - 1), 0)
        high += max(stride * (size - 1), 0)
        empty |= size == 0
        stray |= stride
        store(at(words, 1 + axis), size)
        store(at(words, 1 + rank + axis), stride >> shift)
    store(at(register, 1), low)
    store(at(register, 2), low if empty else high)
    store(at(register, 3), (high - low) >> shift)
    return load_int32(array + _FLAGS) & _ALIGNED != 0 and stray & ((1 << shift) - 1) == 0


def _overlaps_itself(words: int, rank: int) -> bool:
    for axis in range(rank):
        stride, reach = abs(load(at(words, 1 + rank + axis))), 1
        for other in range(rank):
            step = abs(load(at(words, 1 + rank + other)))
            if step < stride or (step == stride and other < axis):
                reach += step * (load(at(words, 1 + other)) - 1)
        if stride < reach and load(at(words, 1 + axis)) > 1:
            return True
    return False


def _holds(table: int, frame: int, record: int) -> bool:
    op, a, b, c = load(record), load(at(record, 1)), load(at(record, 2)), load(at(record, 3))
    if op == DICT_ITEM:
        return call_c("PyDict_GetItem", a, b) == c
    if op == ATTRIBUTE:
        found = call_c("PyObject_GetAttr", a, b)
        call_c("Py_DecRef", found)
        if not found:
            call_c("PyErr_Clear")
        return found == c
    word = at(frame, a)
    if op == ITEM:
        store(word, load(at(load(at(frame, b)) + TUPLE_ITEMS, c)))
        return True
    if op == CONSTANT:
        store(word, b)
        return True
    value = load(word)
    if op == TYPE:
        return load(value + _TYPE) == b
    if op == RANGE:
        return b <= value <= c
    if op == STRIDE:
        return value == b or load(at(frame, c)) <= 1
    if op == ARRAY:
        return _read_array(word, at(frame, b), c, load(at(record, 4)), load(at(record, 5)) & 3)
    if op == DISJOINT:
        low = max(load(at(word, 1)), load(at(frame, b + 1)))
        return low >= min(load(at(word, 2)), load(at(frame, b + 2)))
    if op == WRITABLE:
        flags = load_int32(value + _FLAGS)
        simple = flags & _CONTIGUOUS != 0 or load(at(record, 4)) != 0
        return flags & _WRITEABLE != 0 and (simple or not _overlaps_itself(at(frame, b), c))
    if op == LENGTH:
        return load(value + _BODY) == b
    if op == IS:
        return value == b
    if op == HAS_HOST:
        return value != load(at(table, PY_NONE))
    if op == INT:
        overflow = stack(1)
        store(at(frame, b), call_c("PyLong_AsLongLongAndOverflow", value, overflow))
        return load_int32(overflow) == 0
    if op == BOOL:
        store(at(frame, b), int(value == load(at(table, PY_TRUE))))
    else:
        store(at(frame, b), load(value + _BODY) & c)
    return True


def _answer(table: int, word: int) -> int:
    answer = load(at(table, word))
    call_c("Py_IncRef", answer)
    return answer


def tornado_enter(holder: int, operands: int, count: int) -> int:
    """`enter(args, host, pool)` gives NotImplemented if the arguments do not fit.

    Otherwise it runs the table's code, if there is any, and gives its frame as bytes if there is
    anything to read there.
    """
    table = call_c("PyLong_AsLongLong", load(holder + TUPLE_ITEMS))
    frame, size = stack(MOST_WORDS), load(at(table, FRAME_WORDS))
    store(at(frame, size), load(operands))
    store(at(frame, HOST), load(at(operands, 1)))
    for number in range(load(at(table, RECORDS))):
        if not _holds(table, frame, at(table, TABLE_HEADER + RECORD_WORDS * number)):
            return _answer(table, PY_MISMATCH)
    if not load(at(table, MAIN)):
        return _answer(table, PY_NONE)
    for word in range(load(at(table, FIRST_WARNING)), size):
        store(at(frame, word), 0)
    if load(at(frame, HOST)) == load(at(table, PY_NONE)):
        store(at(frame, HOST), 0)
    store(at(frame, STATUS), 0)
    store(at(frame, WARNED), 0)
    store(at(frame, POOL), call_c("PyLong_AsLongLong", load(at(operands, 2))))
    thread = stack(THREAD_WORDS)
    store(at(thread, FRAME), frame)
    store(at(thread, FUEL), FULL_TANK)
    store(at(thread, IS_CALLER), 1)

    store(at(frame, THREAD_STATE), call_c("PyEval_SaveThread"))
    call(load(at(table, MAIN)), thread, frame)
    call_c("PyEval_RestoreThread", load(at(frame, THREAD_STATE)))

    status = load(at(frame, STATUS))
    if status == PYTHON_ERROR:
        return 0
    if status or load(at(frame, WARNED)) or load(at(table, HAS_RESULTS)):
        return call_c("PyBytes_FromStringAndSize", frame, WORD * size)
    return _answer(table, PY_NONE)
