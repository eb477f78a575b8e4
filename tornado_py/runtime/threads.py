"""The Python threads that let devices work at the same time."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from typing import Any

_PLENTY = 64  # threads start only when all the others are busy


@cache
def queue(name: str) -> ThreadPoolExecutor:
    """Runs its jobs one after another."""
    return ThreadPoolExecutor(1, f"tornado-py {name}")


@cache
def crew(name: str) -> ThreadPoolExecutor:
    """Runs its jobs at once."""
    return ThreadPoolExecutor(_PLENTY, f"tornado-py {name}")


class _InTurn(Executor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


IN_TURN = _InTurn()
"""Runs its jobs on the caller's thread, for devices that overlap without threads."""


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=queue.cache_clear)
    os.register_at_fork(after_in_child=crew.cache_clear)
