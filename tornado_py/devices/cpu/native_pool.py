"""The worker pool, and the other services that compiled tasks call. Runs without the GIL.

One word holds a job's number of blocks and how many have been claimed from each end. The caller
starts on the first half and workers on the second, so each tends to meet the data that it had last
time. The caller waits only for blocks that were claimed, never for a worker to arrive.
"""

from tornado_py.jit.codegen.frame import (
    FRAME,
    FUEL,
    FULL_TANK,
    HOST,
    IS_CALLER,
    NUMBERS,
    POLL,
    POOL,
    PYTHON_ERROR,
    STATUS,
    THREAD_STATE,
    THREAD_WORDS,
    WORD,
)
from tornado_py.jit.machine import (
    atomic_add,
    atomic_load,
    atomic_swap,
    call,
    call_c,
    call_c_int,
    compare_and_swap,
    load,
    pause,
    stack,
    store,
)

# A pool's words. Those that different threads write lie in different cache lines.
CLAIMS = 0
JOB_FUNCTION, JOB_CAPTURES, JOB_FRAME = 1, 2, 3
FINISHED = 16
BUSY = 32
WORKERS = 33
STARTER = 34  # a Python callable that starts the workers, until it has
NAP_LOCK = 35  # always held, so that waiting for it is a portable sleep
FIRST_WORKER = 48  # then for each: whether it sleeps, and the lock that wakes it

_FIELD = 20
_MASK = (1 << _FIELD) - 1
_SPINS = 40_000  # under a millisecond: enough to bridge the Python between two tasks
_NAP_MICROSECONDS = 100
_NAPS_BETWEEN_POLLS = 300


def at(base: int, word: int) -> int:
    return base + WORD * word


def _unclaimed(claims: int) -> int:
    return (claims >> 2 * _FIELD) - (claims & _MASK) - (claims >> _FIELD & _MASK)


def _block_at(place: int, count: int) -> int:
    """The second half lies reversed, so that claims from the back also go up through memory."""
    half = (count + 1) >> 1
    return place if place < half else half + count - 1 - place


def _call_python(frame: int, function: int, first: int, second: int) -> int:
    """Calls `function(first, second)`, or looks for signals if it is null. Keeps any exception."""
    call_c("PyEval_RestoreThread", load(at(frame, THREAD_STATE)))
    if function:
        arguments = call_c("PyTuple_New", 2)
        call_c_int("PyTuple_SetItem", arguments, 0, call_c("PyLong_FromLongLong", first))
        call_c_int("PyTuple_SetItem", arguments, 1, call_c("PyLong_FromLongLong", second))
        result = call_c("PyObject_CallObject", function, arguments)
        call_c("Py_DecRef", arguments)
        call_c("Py_DecRef", result)
        failed = result == 0
    else:
        failed = call_c_int("PyErr_CheckSignals") != 0
    call_c("PyEval_SaveThread")
    if failed:
        atomic_swap(at(frame, STATUS), PYTHON_ERROR)
    return atomic_load(at(frame, STATUS))


def tornado_fail(thread: int, status: int, first: int, second: int) -> int:
    frame = load(at(thread, FRAME))
    if compare_and_swap(at(frame, STATUS), 0, status) == 0:
        store(at(frame, NUMBERS), first)
        store(at(frame, NUMBERS + 1), second)
    return 0


def tornado_poll(thread: int) -> int:
    frame = load(at(thread, FRAME))
    store(at(thread, FUEL), FULL_TANK)
    status = atomic_load(at(frame, STATUS))
    if status == 0 and load(at(thread, IS_CALLER)):
        return _call_python(frame, load(at(frame, HOST)), POLL, 0)
    return status


def tornado_request(thread: int, number: int, words: int) -> int:
    frame = load(at(thread, FRAME))
    return _call_python(frame, load(at(frame, HOST)), number, words)


def _run_block(thread: int, function: int, captures: int, index: int) -> None:
    if atomic_load(at(load(at(thread, FRAME)), STATUS)) == 0:
        call(function, thread, captures, index)
        if load(at(thread, FUEL)) < 0:
            tornado_poll(thread)


def _wake_workers(pool: int, count: int) -> None:
    for worker in range(min(count, load(at(pool, WORKERS)))):
        asleep = at(pool, FIRST_WORKER + 2 * worker)
        if atomic_load(asleep) and atomic_swap(asleep, 0):
            call_c("PyThread_release_lock", load(asleep + WORD))


def _wait_for_workers(thread: int, pool: int, count: int) -> None:
    spins = naps = 0
    while atomic_load(at(pool, FINISHED)) < count:
        spins += 1
        pause()
        if spins > _SPINS:
            call_c_int(
                "PyThread_acquire_lock_timed", load(at(pool, NAP_LOCK)), _NAP_MICROSECONDS, 0
            )
            naps += 1
            if naps == _NAPS_BETWEEN_POLLS:
                naps = 0
                tornado_poll(thread)


def tornado_launch(thread: int, function: int, captures: int, count: int) -> int:
    frame = load(at(thread, FRAME))
    pool = load(at(frame, POOL))
    if count < 2 or atomic_swap(at(pool, BUSY), 1):
        for index in range(count):
            _run_block(thread, function, captures, index)
        return atomic_load(at(frame, STATUS))
    if load(at(pool, STARTER)):
        _call_python(frame, load(at(pool, STARTER)), 0, 0)
    store(at(pool, JOB_FUNCTION), function)
    store(at(pool, JOB_CAPTURES), captures)
    store(at(pool, JOB_FRAME), frame)
    store(at(pool, FINISHED), 0)
    atomic_swap(at(pool, CLAIMS), count << 2 * _FIELD)
    _wake_workers(pool, count - 1)
    own = 0
    while _unclaimed(atomic_add(at(pool, CLAIMS), 1)) > 0:
        _run_block(thread, function, captures, _block_at(own, count))
        own += 1
    _wait_for_workers(thread, pool, count - own)
    atomic_swap(at(pool, BUSY), 0)
    return atomic_load(at(frame, STATUS))


def _wait_for_work(pool: int, asleep: int) -> None:
    spins = 0
    while _unclaimed(atomic_load(at(pool, CLAIMS))) <= 0:
        spins += 1
        pause()
        if spins > _SPINS:
            spins = 0
            atomic_swap(asleep, 1)
            # If a job came just now and its caller saw the flag, the wake-up must still be taken.
            if _unclaimed(atomic_load(at(pool, CLAIMS))) <= 0 or not atomic_swap(asleep, 0):
                call_c_int("PyThread_acquire_lock", load(asleep + WORD), 1)


def tornado_work(pool: int, worker: int) -> int:
    thread = stack(THREAD_WORDS)
    store(at(thread, FUEL), FULL_TANK)
    store(at(thread, IS_CALLER), 0)
    while load(at(pool, WORKERS)) > worker:
        _wait_for_work(pool, at(pool, FIRST_WORKER + 2 * worker))
        claims = atomic_add(at(pool, CLAIMS), 1 << _FIELD)
        if _unclaimed(claims) > 0:  # the job cannot end now, so its description holds still
            count = claims >> 2 * _FIELD
            index = _block_at(count - 1 - (claims >> _FIELD & _MASK), count)
            store(at(thread, FRAME), load(at(pool, JOB_FRAME)))
            _run_block(thread, load(at(pool, JOB_FUNCTION)), load(at(pool, JOB_CAPTURES)), index)
            atomic_add(at(pool, FINISHED), 1)
    return 0
