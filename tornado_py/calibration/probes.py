"""Small tasks that each lean on one part of a processor."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tornado_py.api.task import task
from tornado_py.core.loops import prange

Floats = NDArray[np.float32]


@task
def polynomials(x: Floats, y: Floats) -> None:
    """Vector arithmetic."""
    for i in prange(x.shape[0]):
        even, odd = x[i], -x[i]
        for _round in range(20):
            for _ in range(16):  # unrolled, so that the loop's own cost does not count
                even, odd = even * x[i] + x[i], odd * x[i] + x[i]
        y[i] = even + odd


@task
def checksum(x: NDArray[np.int32]) -> int:
    """Scalar arithmetic, with some of it independent."""
    a, b = 1, 0
    for i in range(x.shape[0]):
        value = int(x[i])
        a = (a + (value ^ (value >> 3)) + ((value << 2) & 255)) & 65535
        b = (b + a) & 65535
    return a + b


@task
def scale(x: Floats, y: Floats) -> None:
    """Memory traffic."""
    for i in prange(x.shape[0]):
        y[i] = x[i] * np.float32(2)
