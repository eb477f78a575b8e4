"""The Python threads that let devices work at the same time."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

_PLENTY = 64  # threads start only when all the others are busy


@cache
def queue(name: str) -> ThreadPoolExecutor:
    """Runs its jobs one after another."""
    return ThreadPoolExecutor(1, f"tornado-py {name}")


@cache
def crew(name: str) -> ThreadPoolExecutor:
    """Runs its jobs at once."""
    return ThreadPoolExecutor(_PLENTY, f"tornado-py {name}")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=queue.cache_clear)
    os.register_at_fork(after_in_child=crew.cache_clear)
