"""Owns the memory and the threads of a worker pool."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable

from tornado_py.devices.cpu import native_pool
from tornado_py.devices.cpu.native import native_code

_allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_int64)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int64, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)


def _held_lock() -> int:
    lock = int(_allocate_lock())
    _acquire_lock(lock, 0)
    return lock


class Pool:
    """The workers start with the first job that is large enough, and last as long as the process.

    `prepare` runs first in each of them.
    """

    def __init__(self, threads: int, prepare: Callable[[], object] = lambda: None) -> None:
        self.threads = threads
        self._prepare = prepare
        self._words = (ctypes.c_int64 * (native_pool.FIRST_WORKER + 2 * threads))()
        self.address = ctypes.addressof(self._words)
        self._starter = self._start
        self._reset()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))  # workers outlive Python's shutdown
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        ctypes.memset(self._words, 0, ctypes.sizeof(self._words))
        self._words[native_pool.STARTER] = id(self._starter)

    def _start(self, *_: int) -> None:
        words = self._words
        words[native_pool.STARTER] = 0
        words[native_pool.NAP_LOCK] = _held_lock()
        for worker in range(self.threads - 1):
            words[native_pool.FIRST_WORKER + 2 * worker + 1] = _held_lock()
            words[native_pool.WORKERS] = worker + 1
            name = f"tornado-py worker {worker}"
            threading.Thread(target=self._work, args=(worker,), name=name, daemon=True).start()

    def _work(self, worker: int) -> None:
        self._prepare()
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
        signature(native_code().address("tornado_work"))(self.address, worker)
