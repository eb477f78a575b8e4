"""Keeps threads from changing one buffer in two memories at once.

Threads may work on separate views of one array, but a buffer moves as a whole, so one copy's
changes would replace the other's.
"""

from __future__ import annotations

import os
import threading

from tornado_py.devices.memory import Storage, Use

_held: list[Claim] = []
_waiting: list[Claim] = []
_turn = threading.Condition()


class Claim:
    """A context manager that waits for the other threads' claims that it conflicts with."""

    __slots__ = ("_on_host", "_thread", "_used", "_written")

    def __init__(self, used: list[Storage], written: list[Storage], on_host: bool) -> None:
        self._used, self._written, self._on_host = used, written, on_host
        self._thread = threading.get_ident()

    @staticmethod
    def of(uses: list[Use], on_host: bool) -> Claim:
        used = [use.storage for use in uses if use.storage]
        return Claim(used, [use.storage for use in uses if use.storage and use.written], on_host)

    def _conflicts(self, other: Claim) -> bool:
        if other._thread == self._thread or (self._on_host and other._on_host):
            return False
        return not (
            set(self._written).isdisjoint(other._used)
            and set(other._written).isdisjoint(self._used)
        )

    def __enter__(self) -> None:
        _held.append(self)
        if len(_held) > 1:  # of two that arrive together, at least one sees the other
            self._queue_up()

    def _queue_up(self) -> None:
        with _turn:
            _waiting.append(self)
            try:
                while any(map(self._conflicts, _held.copy())):
                    _held.remove(self)
                    _turn.wait_for(lambda: not any(map(self._conflicts, _held.copy())))
                    _held.append(self)
            finally:
                _waiting.remove(self)

    def __exit__(self, *_: object) -> None:
        _held.remove(self)
        if _waiting:
            with _turn:
                _turn.notify_all()


def _forget_other_threads() -> None:
    global _turn
    _turn = threading.Condition()
    _waiting.clear()
    _held[:] = [claim for claim in _held if claim._thread == threading.get_ident()]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
