"""Grey images and their mirrored borders."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

import tornado_py as tp

Grey = NDArray[np.uint8]

MAX_PIXELS = 2**26


def checked_grey(image: ArrayLike) -> Grey:
    """`image` as a contiguous 2-D array of uint8, or an error that says what it is instead."""
    pixels = np.asarray(image)
    if pixels.ndim != 2 or pixels.dtype != np.uint8:
        raise ValueError(
            f"expected a grey image, a 2-D array of uint8, not {pixels.dtype} of {pixels.shape}"
        )
    if not 0 < pixels.size <= MAX_PIXELS:
        raise ValueError(f"an image must have 1 to {MAX_PIXELS:,} pixels, not {pixels.size:,}")
    return np.ascontiguousarray(pixels)


def blend(a: float, b: float, share: float) -> float:
    return a + share * (b - a)


def mirrored(index: int, size: int) -> int:
    """The index inside 0..size-1 that a mirror on the first and last pixel shows at `index`."""
    period = max(2 * size - 2, 1)
    phase = index % period
    return min(phase, period - phase)


@tp.task
def mirror_border(image: Grey, padded: Grey, margin: int) -> None:
    """Copy an image into the middle of a larger one, and mirror it into the margin."""
    height, width = image.shape
    for y in tp.prange(padded.shape[0]):
        row = image[mirrored(y - margin, height)]
        for x in tp.prange(width):
            padded[y, margin + x] = row[x]
        if margin < width:  # one reflection is enough, which spares the divisions
            for x in range(margin):
                padded[y, x] = row[margin - x]
                padded[y, margin + width + x] = row[width - 2 - x]
        else:
            for x in range(padded.shape[1]):
                padded[y, x] = row[mirrored(x - margin, width)]


def with_border(image: Grey, margin: int) -> Grey:
    """A copy with a mirrored margin, which lets filters read past the edges with plain loads."""
    padded = np.empty((image.shape[0] + 2 * margin, image.shape[1] + 2 * margin), np.uint8)
    mirror_border(image, padded, margin)
    return padded
