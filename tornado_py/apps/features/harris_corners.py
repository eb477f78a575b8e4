"""The corner response of Harris and Stephens (Alvey Vision Conference, 1988)."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

import tornado_py as tp
from tornado_py.apps.features.images import Grey, checked_grey, with_border
from tornado_py.apps.vectors import Floats

Taps = tuple[int, ...]

MAX_BLOCK = 31
RUN = 256  # pixels of a row whose partial sums stay in private memory between two filter passes
SOBEL: dict[int, tuple[Taps, Taps]] = {  # by size: smoothing across the slope, and the slope
    1: ((0, 1, 0), (-1, 0, 1)),
    3: ((1, 2, 1), (-1, 0, 1)),
    5: ((1, 4, 6, 4, 1), (-1, -2, 0, 2, 1)),
    7: ((1, 6, 15, 20, 15, 6, 1), (-1, -4, -5, 0, 5, 4, 1)),
}


@cache
def response_task(block: int, ksize: int) -> Callable[[Grey, float, Floats], None]:
    """The task for these sizes. They are compiled in, so that the filters' loops unroll."""
    smooth, slope = SOBEL[ksize]
    taps, scale = len(smooth), 1 / (255 * block * sum(smooth))

    @tp.task(precision="single")
    def harris_response(padded: Grey, k: float, response: Floats) -> None:
        height, width = response.shape
        rows, columns, reach = height + block - 1, width + block - 1, block // 2
        gradients = np.empty((rows, 2, columns), np.float32)
        for y in tp.prange(rows):
            for left in range(0, columns, RUN):
                run = min(RUN, columns - left)
                vertical = np.empty((2, RUN + MAX_BLOCK), np.float32)
                for x in tp.prange(run + taps - 1):
                    level = rise = 0
                    for i in range(taps):
                        level += smooth[i] * int(padded[y + i, left + x])
                        rise += slope[i] * int(padded[y + i, left + x])
                    vertical[0, x], vertical[1, x] = level, rise
                for x in tp.prange(run):
                    dx = dy = 0.0
                    for i in range(taps):
                        dx += slope[i] * vertical[0, x + i]
                        dy += smooth[i] * vertical[1, x + i]
                    # The border mirrors the gradients, but a mirrored image has them reversed.
                    dx *= scale if reach <= left + x < reach + width else -scale
                    dy *= scale if reach <= y < reach + height else -scale
                    gradients[y, 0, left + x], gradients[y, 1, left + x] = dx, dy

        for y in tp.prange(height):
            for left in range(0, width, RUN):
                run = min(RUN, width - left)
                moments = np.empty((3, RUN + MAX_BLOCK), np.float32)
                for x in tp.prange(run + block - 1):
                    xx = xy = yy = 0.0
                    for i in range(block):
                        dx, dy = gradients[y + i, 0, left + x], gradients[y + i, 1, left + x]
                        xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
                    moments[0, x], moments[1, x], moments[2, x] = xx, xy, yy
                for x in tp.prange(run):
                    xx = xy = yy = 0.0
                    for i in range(block):
                        xx += moments[0, x + i]
                        xy += moments[1, x + i]
                        yy += moments[2, x + i]
                    response[y, left + x] = xx * yy - xy * xy - k * (xx + yy) * (xx + yy)

    return harris_response


def harris(image: ArrayLike, block: int = 7, ksize: int = 7, k: float = 0.04) -> Floats:
    """The Harris response of each pixel, scaled as `cv2.cornerHarris` scales it.

    Gradients come from a Sobel filter of size `ksize` and are summed over `block` squared pixels.
    """
    grey = checked_grey(image)
    if block not in range(1, MAX_BLOCK + 1):
        raise ValueError(f"block must be a whole number from 1 to {MAX_BLOCK}, not {block!r}")
    if ksize not in SOBEL:
        raise ValueError(f"ksize must be 1, 3, 5 or 7, not {ksize!r}")
    if not math.isfinite(k):
        raise ValueError(f"k must be finite, not {k!r}")
    padded = with_border(grey, block // 2 + len(SOBEL[ksize][0]) // 2)
    response = np.empty(grey.shape, np.float32)
    response_task(int(block), int(ksize))(padded, float(k), response)
    return response
