"""`compiler_options`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from tornado_py.jit.program import Options
from tornado_py.runtime import context
from tornado_py.runtime.definitions import Definition, forced_options


@contextmanager
def compiler_options(
    *,
    fastmath: bool | None = None,
    boundscheck: bool | None = None,
    precision: Literal["exact", "single"] | None = None,
) -> Iterator[None]:
    """Replaces these options of every task, in all threads, until the block ends.

    Tasks keep their own values of the others, whatever an enclosing block has set.
    """
    given = {"fastmath": fastmath, "boundscheck": boundscheck, "precision": precision}
    forced: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    Options(**forced)  # refuses a bad value now, not at the first call
    if not (forced or forced_options):
        yield
        return
    context.scopes.append(forced)  # so that no task takes the shortcut to its earlier code
    forced_options.append(forced)
    Definition.revision += 1
    try:
        yield
    finally:
        forced_options[:] = [other for other in forced_options if other is not forced]
        context.scopes.remove(forced)
        Definition.revision += 1
