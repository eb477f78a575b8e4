"""The environment variables that are looked at on every run."""

from __future__ import annotations

import os
from collections.abc import Callable


def _reader(name: str) -> Callable[[], str | None]:
    # `os.environ.get` takes longer to miss than a small task takes to run.
    encoded, key = vars(os.environ)["_data"], os.environ.encodekey(name)
    return lambda: os.environ.get(name) if key in encoded else None


device = _reader("TORNADO_PY_DEVICE")
platform = _reader("TORNADO_PY_PLATFORM")
placement = _reader("TORNADO_PY_PLACEMENT")
disable_jit = _reader("TORNADO_PY_DISABLE_JIT")
